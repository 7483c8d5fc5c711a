package connector_test

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/sluice/sluice/internal/connector"
	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testserver"
)

const anyOffer = "connections: {erp: {url: 'sqlite:erp.db', tables: t}}"

// dial greets the site's hub as a connector would.
func (s *site) dial(name, token string, version int) (*websocket.Conn, *http.Response, error) {
	return websocket.Dial(s.t.Context(), "ws://"+s.address, &websocket.DialOptions{HTTPHeader: http.Header{
		"Authorization": {"Bearer " + token}, wire.NameHeader: {name}, wire.VersionHeader: {strconv.Itoa(version)},
	}})
}

func TestAWrongTokenGetsNothing(t *testing.T) {
	s := newSite(t)
	s.settings = ", wait: 100ms"
	s.reading("plant/erp")
	for _, c := range [][2]string{{"plant", ""}, {"plant", token[:5]}, {"plant", token + "x"}, {"plant", "other"}, {"nobody", token}, {"", ""}} {
		_, answer, err := s.dial(c[0], c[1], wire.Version)
		if err == nil || answer.StatusCode != http.StatusUnauthorized || answer.ContentLength != 0 || answer.Header.Get(wire.VersionHeader) != "" {
			t.Errorf("%q got %+v, %v", c, answer, err)
		}
	}
	s.start("hub: ws://%s\nname: plant\ntoken: stale\n"+anyOffer, s.address).await("does not know this name and token")
	_, err := s.open("plant/erp")
	wantError(t, err, "within 100ms: one of that name was turned away for a wrong token", token, "stale")
}

func TestEndsOfDifferentVersionsSayWhichToUpgrade(t *testing.T) {
	for version, older := range map[int]string{wire.Version - 1: "connector", wire.Version + 1: "hub"} {
		s := newSite(t)
		s.reading("plant/erp")
		if _, _, err := s.dial("plant", token, version); err == nil {
			t.Error("it was let in")
		}
		_, err := s.open("plant/erp")
		wantError(t, err, "upgrade Sluice on the "+older)
	}
	newer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(wire.VersionHeader, strconv.Itoa(wire.Version+1))
		w.WriteHeader(http.StatusUpgradeRequired)
	}))
	t.Cleanup(newer.Close)
	newSite(t).start("hub: ws://%s\nname: plant\ntoken: t\n"+anyOffer, newer.Listener.Addr()).await("upgrade Sluice on the connector")
}

func TestASecondConnectorOfOneNameIsRefused(t *testing.T) {
	s := newSite(t)
	store := s.serve(testserver.SQLite(t), "tables: t")
	s.start("hub: ws://%s\nname: plant\ntoken: %s\n"+anyOffer, s.address, token).await("has a connector of this name already")
	if _, err := store.Destination(t.Context(), "t"); err != nil {
		t.Error(err)
	}
}

func TestGarbageEndsThatConnectionOnly(t *testing.T) {
	s := newSite(t)
	store := s.serve(testserver.SQLite(t), "tables: t")
	before := s.hubs.Connectors()[1]
	openStream := []byte{0, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0}
	for name, garbage := range map[string][]byte{"noise": []byte("GET / HTTP/1.1\r\n\r\n"), "a call": openStream, "a flood": bytes.Repeat([]byte{0xff}, 8<<20)} {
		socket, _, err := s.dial("depot", "other", wire.Version)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		_ = socket.Write(t.Context(), websocket.MessageBinary, garbage) // it may be cut off
		for err == nil {
			_, _, err = socket.Read(t.Context())
		}
	}
	if _, err := store.Destination(t.Context(), "t"); err != nil || s.hubs.Connectors()[1] != before || !before.Online {
		t.Errorf("the other connector is %+v, and was %+v: %v", s.hubs.Connectors()[1], before, err)
	}
}

func TestAConnectorIsTurnedOutWithItsToken(t *testing.T) {
	s := newSite(t)
	store := s.serve(testserver.SQLite(t), "tables: t")
	j := s.reading("plant/erp")
	j.Hub.Connectors[0].Tokens = []job.Secret{"rotated"}
	if err := s.hubs.Admit(j); err != nil {
		t.Fatal(err)
	}
	_, err := store.Destination(t.Context(), "t")
	wantError(t, err, "the hub admits it no more")
}

func TestAPortThatIsTakenMeansBusy(t *testing.T) {
	if err := connector.NewHubs().Admit(newSite(t).reading("plant/erp")); !fault.Is(err, fault.Busy) {
		t.Error(err)
	}
}

// secure gives the site's hub the certificate that httptest has for loopback.
func (s *site) secure() {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	err = cmp.Or(err,
		os.WriteFile(filepath.Join(s.dir, "hub.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600),
		os.WriteFile(filepath.Join(s.dir, "hub.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	if err != nil {
		s.t.Fatal(err)
	}
	s.settings = ", cert: hub.pem, key: hub.key"
}

func TestTLSThroughAProxy(t *testing.T) {
	s := newSite(t)
	s.secure()
	s.reading("plant/erp")
	s.start("hub: wss://%s\nname: depot\ntoken: other\n"+anyOffer, s.address).await("name the hub's certificate, or its authority's, under ca")

	var tunnels atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		login := "Basic " + base64.StdEncoding.EncodeToString([]byte("gate:sesame"))
		if r.Method != http.MethodConnect || r.Host != s.address || r.Header.Get("Proxy-Authorization") != login || r.Header.Get("Authorization") != "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		hub, err := net.Dial("tcp", s.address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer hub.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		tunnels.Add(1)
		io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(client, hub)
		io.Copy(hub, client)
	}))
	t.Cleanup(proxy.Close)
	s.start("hub: wss://%s\nca: hub.pem\nproxy: http://gate:sesame@%s\nname: plant\ntoken: %s\n"+anyOffer, s.address, proxy.Listener.Addr(), token)
	if _, err := s.open("plant/erp"); err != nil || tunnels.Load() != 1 || s.hubs.Connectors()[0].Online {
		t.Errorf("%v, through %d tunnels, with %+v", err, tunnels.Load(), s.hubs.Connectors())
	}
}
