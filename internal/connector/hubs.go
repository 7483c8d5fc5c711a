// Package connector is the hub's side of a remote connection: it admits the
// connectors that dial in, and makes each of their databases an [endpoint.Store].
// Package agent is the other side, and package wire lies between them.
package connector

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// Hubs are the addresses that a process listens on for connectors. Jobs that
// name the same address share it. It is safe for concurrent use.
type Hubs struct {
	log *slog.Logger
	// lasting hubs take guests. The others are guests where a lasting one has the address.
	lasting bool

	mu        sync.Mutex
	byAddress map[string]*hub
}

// NewHubs returns the Hubs of one command, which listen nowhere yet.
func NewHubs() *Hubs { return &Hubs{log: slog.New(slog.DiscardHandler), byAddress: map[string]*hub{}} }

// NewLastingHubs returns those of a server. They log the connectors that come and go,
// and let the commands on this machine reach them.
func NewLastingHubs(log *slog.Logger) *Hubs {
	return &Hubs{log: log, lasting: true, byAddress: map[string]*hub{}}
}

// Admit listens for the job's connectors. It takes the place of any earlier
// version of the job, so a connector whose token has gone is turned out.
func (h *Hubs) Admit(j *job.Job) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.admit(j)
}

func (h *Hubs) admit(j *job.Job) error {
	var wanted certificate
	if j.Hub != nil && j.Hub.Cert != "" {
		wanted = certificate{j.Path(j.Hub.Cert), j.Path(j.Hub.Key)}
		if _, err := wanted.load(nil); err != nil {
			return fault.Invalidf(j.Hub.At("cert"), "cannot use the hub's cert and key: %v", err)
		}
	}
	for address, old := range h.byAddress {
		if stays := j.Hub != nil && address == j.Hub.Listen && old.certificate == wanted; !stays && old.admit(j.File, nil) == 0 {
			old.close()
			delete(h.byAddress, address)
		}
	}
	if j.Hub == nil {
		return nil
	}
	own := h.byAddress[j.Hub.Listen]
	if own == nil {
		var err error
		own, err = h.open(j.Hub, wanted)
		if err != nil {
			return err
		}
		h.byAddress[j.Hub.Listen] = own
	}
	if own.certificate != wanted {
		return fault.Invalidf(j.Hub.At("listen"), "another job has a hub at %s with a different certificate", j.Hub.Listen).
			WithFix("give both the same cert and key, or each its own port")
	}
	own.admit(j.File, j.Hub.Connectors)
	return nil
}

// open takes an address or, for a command, finds the server that has it.
func (h *Hubs) open(settings *job.Hub, c certificate) (*hub, error) {
	own := newHub(settings.Listen, c, h.log)
	var err error
	if h.lasting {
		own.door, err = openDoor(own)
	}
	if err == nil {
		err = own.listen(settings)
	}
	if fault.Is(err, fault.Busy) && !h.lasting {
		own.host = findHost(settings, c)
	}
	if err != nil && own.host == nil {
		own.close()
		return nil, err
	}
	return own, nil
}

// link returns the link to one of a job's connectors, and listens for it if nothing does yet.
func (h *Hubs) link(j *job.Job, name string) (*link, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	known := slices.ContainsFunc(slices.Collect(maps.Values(h.byAddress)), func(own *hub) bool { return own.serves(j.File) })
	if !known {
		if err := h.admit(j); err != nil {
			return nil, err
		}
	}
	if own := h.byAddress[j.Hub.Listen]; own != nil {
		if l := own.find(name, j.Hub.Tokens(name)...); l != nil {
			return l, nil
		}
	}
	return nil, &fault.Error{Msg: "the job's hub was changed while it ran", Fix: "run it again"}
}

// A Status says whether a connector is there.
type Status struct {
	Name   string
	Online bool
	// Since is when it came or went, or else when the hub began to wait for it.
	Since time.Time
}

// Connectors returns every connector that is admitted, by name.
func (h *Hubs) Connectors() (all []Status) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, own := range h.byAddress {
		all = append(all, own.connectors()...)
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Close stops listening, and ends every session.
func (h *Hubs) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, own := range h.byAddress {
		own.close()
	}
	clear(h.byAddress)
}
