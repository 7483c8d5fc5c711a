package connector

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coder/websocket"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// A hub is one address that connectors dial in to.
type hub struct {
	address     string
	certificate certificate
	log         *slog.Logger
	// server is nil in a guest, whose host has the address. door is nil unless the hub takes guests.
	server *http.Server
	door   *door
	host   *host

	mu    sync.Mutex
	links []*link
	jobs  map[string][]admission // by the job's file
	// refusals has when each was last logged.
	refusals map[refusal]time.Time
}

// An admission is one token that leads to a link.
type admission struct {
	link   *link
	digest digest
}

// A digest stands for a token. Digests have one length, so comparing them tells nothing of it.
type digest [sha256.Size]byte

func digestOf(token string) digest { return sha256.Sum256([]byte(token)) }

func newHub(address string, c certificate, log *slog.Logger) *hub {
	return &hub{address: address, certificate: c, log: log, jobs: map[string][]admission{}, refusals: map[refusal]time.Time{}}
}

// A certificate is the paths of one and of its key, or nothing for a hub on loopback.
type certificate struct{ cert, key string }

// load reads the files for each handshake, so a renewed certificate needs no restart.
func (c certificate) load(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.cert, c.key)
	return &pair, err
}

// greeting is how long a stranger may take to say who it is.
const greeting = 10 * time.Second

func (h *hub) listen(settings *job.Hub) error {
	listener, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		e := &fault.Error{Class: fault.Invalid, Pos: settings.At("listen"), Msg: "the hub cannot listen", Err: err}
		if errors.Is(err, syscall.EADDRINUSE) {
			e.Class, e.Fix = fault.Busy, "wait for the command that has the port, or give this job another"
		}
		return e
	}
	if h.certificate != (certificate{}) {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: h.certificate.load, MinVersion: tls.VersionTLS12})
	}
	h.server = serve(listener, h)
	return nil
}

func serve(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: greeting, ReadTimeout: greeting, MaxHeaderBytes: 16 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // every port scan would be in it
	}
	server.SetKeepAlivesEnabled(false)
	go server.Serve(listener)
	return server
}

// admit sets a job's connectors, and returns how many the hub has in all.
func (h *hub) admit(file string, connectors []job.Admission) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	var admitted []admission
	for _, a := range connectors {
		l := h.match(a.Name, a.Tokens...)
		if l == nil {
			l = newLink(a.Name, h.address, h.log)
			h.links = append(h.links, l)
			if h.host != nil {
				go h.host.attend(l, a)
			}
		}
		for _, token := range a.Tokens {
			admitted = append(admitted, admission{l, digestOf(string(token))})
		}
	}
	h.jobs[file] = admitted
	h.turnOut()
	return len(h.links)
}

// turnOut ends the links, and the sessions, whose tokens no job has any more.
func (h *hub) turnOut() {
	tokens := map[*link][]digest{}
	for _, admitted := range h.jobs {
		for _, a := range admitted {
			tokens[a.link] = append(tokens[a.link], a.digest)
		}
	}
	for _, l := range h.links {
		l.allow(tokens[l])
	}
	h.links = slices.DeleteFunc(h.links, func(l *link) bool { return tokens[l] == nil })
}

func (h *hub) serves(file string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.jobs[file] != nil
}

// find returns the link of the connector with that name and one of the tokens, or nil.
func (h *hub) find(name string, tokens ...job.Secret) *link {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.match(name, tokens...)
}

func (h *hub) match(name string, tokens ...job.Secret) (found *link) {
	for _, token := range tokens {
		given := digestOf(string(token))
		for _, admitted := range h.jobs {
			for _, a := range admitted {
				if subtle.ConstantTimeCompare(given[:], a.digest[:]) == 1 && a.link.name == name {
					found = a.link
				}
			}
		}
	}
	return found
}

func (h *hub) all() []*link {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.links)
}

func (h *hub) connectors() (all []Status) {
	for _, l := range h.all() {
		all = append(all, l.status())
	}
	return all
}

func (h *hub) close() {
	if h.server != nil {
		h.server.Close()
	}
	if h.door != nil {
		h.door.server.Close()
	}
	if h.host != nil {
		h.host.leave()
	}
	for _, l := range h.all() {
		l.allow(nil)
	}
}

func tokenOf(r *http.Request) job.Secret {
	return job.Secret(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// ServeHTTP tells a caller nothing until it has shown a token.
func (h *hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.door != nil && h.find(r.Header.Get(guestHeader), tokenOf(r)) != nil {
		h.door.show(w)
		return
	}
	name := r.Header.Get(wire.NameHeader)
	l := h.find(name, tokenOf(r))
	if l == nil {
		h.refuseStranger(r, name)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	w.Header().Set(wire.VersionHeader, strconv.Itoa(wire.Version))
	if version, _ := strconv.Atoi(r.Header.Get(wire.VersionHeader)); version != wire.Version {
		l.refuse(wire.Mismatch(wire.Version, version))
		h.logRefusal(r, refusal{name, wire.Mismatch(wire.Version, version)})
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	}
	if l.taken() {
		h.logRefusal(r, refusal{name, "a connector of this name is there already"})
		w.WriteHeader(http.StatusConflict)
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err == nil { // otherwise it has answered
		l.hold(wire.NewSession(socket, false), digestOf(string(tokenOf(r))), r.RemoteAddr)
	}
}

func (h *hub) refuseStranger(r *http.Request, name string) {
	if name == "" { // it is no connector
		return
	}
	why := refusal{why: "no job has a connector of this name"}
	for _, namesake := range h.all() {
		if namesake.name == name {
			namesake.impostor.Store(true)
			why = refusal{name, "its token is wrong"}
		}
	}
	h.logRefusal(r, why)
}

// A refusal is why a connector was turned away. Those of unknown names count as one, so that nobody can fill the log.
type refusal struct{ connector, why string }

// logRefusal logs the same refusal once a minute, since a connector keeps trying.
func (h *hub) logRefusal(r *http.Request, refused refusal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.refusals[refused]) < time.Minute {
		return
	}
	h.refusals[refused] = time.Now()
	name := fmt.Sprintf("%.40s", r.Header.Get(wire.NameHeader))
	h.log.Warn("connector refused", "connector", name, "from", r.RemoteAddr, "why", refused.why)
}
