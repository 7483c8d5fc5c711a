//go:build unix

package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/internal/testserver/browser"
	"github.com/sluice/sluice/internal/testserver/worker"
)

// A hook is a webhook that checks signatures, and keeps each alert by its number.
type hook struct {
	mu     sync.Mutex
	alerts map[int]string
	// head is the settings of a job that posts to it.
	head string
}

func newHook(t *testing.T) *hook {
	h := &hook{alerts: map[int]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		signature := hmac.New(sha256.New, []byte("s3cret"))
		signature.Write(body)
		var a struct {
			Number int
			Event  string
		}
		if json.Unmarshal(body, &a) != nil || r.Header.Get("Sluice-Signature") != fmt.Sprintf("sha256=%x", signature.Sum(nil)) {
			t.Errorf("%s is signed as %q", body, r.Header.Get("Sluice-Signature"))
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.alerts[a.Number] = a.Event
	}))
	t.Cleanup(server.Close)
	h.head = "webhook: " + server.URL + "\nwebhook_secret: s3cret\n"
	return h
}

// await waits for just those events, numbered from 1.
func (h *hook) await(t *testing.T, events ...string) {
	t.Helper()
	want := map[int]string{}
	for i, event := range events {
		want[i+1] = event
	}
	worker.Await(t, fmt.Sprint("the alerts ", want), func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return maps.Equal(h.alerts, want)
	})
}

func (w *workspace) awaitHealth(s *worker.Worker, health string) {
	w.t.Helper()
	w.await("the job to be "+health, func() bool { return strings.Contains(s.Get("/api/jobs"), `"health":"`+health+`"`) })
}

func (w *workspace) awaitText(b *browser.Browser, phrases ...string) {
	w.t.Helper()
	w.await(fmt.Sprintf("the page to show %q", phrases), func() bool {
		text := b.Text()
		return !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(text, p) })
	})
}

func TestARunThatGetsNoAnswerIsStalled(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"silent Dataverse", "failing Dataverse", "silent PostgreSQL"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, h := newWorkspace(t), newHook(t)
			crm, _ := serveDataverse(t, simulator.Config{})
			var mended atomic.Bool
			front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				for kind == "silent Dataverse" && !mended.Load() && t.Context().Err() == nil {
					time.Sleep(10 * time.Millisecond)
				}
				if mended.Load() {
					crm.ServeHTTP(w, r)
				} else {
					w.WriteHeader(http.StatusBadGateway)
				}
			}))
			t.Cleanup(front.Close)
			location, reason := "dataverse+"+front.URL, "no answer from "+front.Listener.Addr().String()
			switch kind {
			case "failing Dataverse":
				reason = "retrying"
			case "silent PostgreSQL":
				relay, url := testserver.Postgres(t).Relayed()
				relay.MuteAll()
				location, reason = url, "no answer from postgres://"+relay.Address
			}
			w.write("in.csv", "name\nFjord\n")
			w.write("job.yaml", h.head+"connections: {c: {url: '"+location+"', timeout: 8s}}\ntransfers: {t: {from: in.csv, to: {connection: c, table: account}, key: name}}")
			s := w.serve("job.yaml")
			s.Act("job", "run")
			w.awaitHealth(s, "stalled")
			if page := s.Get("/"); !strings.Contains(page, reason) || !strings.Contains(page, `"headline mixed"`) || s.Metric(`sluice_job_stalled{job_name="job"}`) != 1 {
				t.Errorf("the console lacks %q, or the metric is 0: %s", reason, s.Get("/api/jobs"))
			}
			h.await(t, "stalled")
			if kind != "silent PostgreSQL" {
				mended.Store(true)
				h.await(t, "stalled", "recovered")
				w.awaitHealth(s, "healthy")
			}
		})
	}
}

func TestTheConsoleKnowsWhatIsDoneByHand(t *testing.T) {
	t.Parallel()
	w, db, h := newWorkspace(t), testserver.Postgres(t), newHook(t)
	db.Run("CREATE TABLE t (k int PRIMARY KEY, v int)")
	w.sqlJob("job.yaml", db, h.head+"transfers:\n  t: {from: in.csv, to: {connection: db, table: t}, key: k}\n  other: {from: other.csv, to: out.csv}")
	w.write("other.csv", "k\n1\n")
	s := w.serve("job.yaml", "--state", db.URL)
	w.env = append(w.env, "SLUICE_STATE="+db.URL)
	s.Run("job")
	w.run(0, "run", "job.yaml", "other")
	w.awaitHealth(s, "failing") // t has still not been loaded

	w.write("in.csv", "k,v\n1,1\n2,x\n3,x\n")
	w.run(3, "run", "job.yaml", "t")
	h.await(t, "failed", "recovered", "rejects")
	w.awaitHealth(s, "rejects")
	if s.Metric(`sluice_job_open_rejects{job_name="job"}`) != 2 || s.Metric(`sluice_job_last_success_timestamp_seconds{job_name="job"}`) == 0 ||
		s.Metric(`sluice_runs_total{job_name="job",status="ok"}`) != 2 {
		t.Errorf("the metrics are\n%s", s.Get("/metrics"))
	}
	w.write("in.csv", "k,v\n1,1\n2,2\n3,3\n")
	w.run(0, "run", "job.yaml")
	w.awaitHealth(s, "healthy")

	db.Run("DELETE FROM t WHERE k = 1")
	s.Act("job", "verify")
	h.await(t, "failed", "recovered", "rejects", "differs")
	if !strings.Contains(s.Get("/"), ">Differs<") || !strings.Contains(s.Get("/jobs/job/report"), "differs from the source in 1 row of t") {
		t.Errorf("after a verification: %s", s.Get("/api/jobs"))
	}
}

func TestAJobKeepsItsIdentityWhateverItsNeighbours(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	const text = "schedule: '@daily'\ntransfers: {t: {from: ../in.csv, to: out.csv}}"
	w.write("in.csv", "k\n1\n")
	w.write("erp/job.yaml", text)
	w.write("shop/job.yaml", text)
	s := w.serve("erp/job.yaml")
	run := s.Run("job").Run
	s.Act("job", "pause")
	s.Stop()
	w.run(2, "serve", "erp/job.yaml", "shop/job.yaml").says("needs a name of its own", "name: erp-job and name: shop-job")

	w.write("erp/job.yaml", "name: erp\n"+text)
	s = w.serve("erp/job.yaml", "shop/job.yaml")
	if s.Metric(`sluice_job_paused{job_name="erp"}`) != 1 || s.Metric(`sluice_job_paused{job_name="job"}`) != 0 || !strings.Contains(s.Get("/jobs/erp"), run) {
		t.Errorf("after it was named: %s", s.Get("/api/jobs"))
	}
	w.run(0, "report", "erp/job.yaml", "--run", run)
}

func TestAnOperatorFindsRejectsAndGivesADecision(t *testing.T) {
	t.Parallel()
	w, db, b := newWorkspace(t), testserver.Postgres(t), browser.Start(t)
	db.Run("CREATE TABLE t (k int PRIMARY KEY, v int)", "CREATE TABLE log (v text)")
	rows := func(n int) string {
		csv := "k,v\n"
		for i := range n {
			csv += fmt.Sprintf("%d,0\n%d,=bad %d.\n", 2*i, 2*i+1, i)
		}
		return csv
	}
	w.write("in.csv", rows(120))
	w.write("log.csv", "v\na\nb\n")
	w.sqlJob("job.yaml", db, `transfers:
  t: {from: in.csv, to: {connection: db, table: t}, key: k, mirror: true, deletes: true}
  log: {from: log.csv, to: {connection: db, table: log}}`)
	s := w.serve("job.yaml")
	b.Open(s.URL)
	b.Value(`[0, 150].map(ms => setTimeout(() => fetch('/jobs/job/run', {method: 'POST'}), ms))`) // a double click
	w.awaitText(b, "Has rejects", "Rows written, at most 122")

	b.Submit(`a[href$="/rejects"]`)
	w.awaitText(b, "120 open rejects", "Page 1 of 3", "=bad 49.")
	b.Submit("[rel=next]")
	w.awaitText(b, "Page 2 of 3", "=bad 50.")
	b.CheckLayout("console-rejects-paged")
	b.Value(`document.querySelector('[name=q]').value = 'BAD 11'`)
	b.Submit(".search button")
	w.awaitText(b, "Found: 11 of 120")
	if csv := s.Get("/jobs/job/rejects.csv?q=bad+11"); strings.Count(csv, ",v,'=bad 11") != 11 || strings.Count(csv, ",'=bad 11") != 22 || !strings.HasPrefix(s.Get("/jobs/job/rejects.xlsx"), "PK") {
		t.Errorf("the download is\n%s", csv)
	}
	if runs := s.Runs(); len(runs) != 1 {
		t.Errorf("a double click made %d runs", len(runs))
	}

	// The file loses its last rows, which holds their deletes back.
	w.write("in.csv", rows(117))
	s.Run("job")
	w.awaitText(b, "Found: 8 of 120")
	give := func(flag, previewed string) {
		t.Helper()
		b.Open(s.URL)
		b.CheckLayout("console-asks")
		b.Submit("[name=preview-" + flag + "]")
		w.awaitText(b, previewed)
		b.CheckLayout("console-decision")
		before := len(s.Runs())
		b.Submit("[name=confirm]")
		if status := b.Value(`(r => (r.open('POST', '/jobs/job/decisions/` + flag + `?confirm', false), r.send(), r.status))(new XMLHttpRequest)`); status != "400" {
			t.Errorf("a second confirmation got %s", status)
		}
		s.Ended(before + 1)
	}
	const counts = "SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM log)"
	db.Want(counts, "120|2")
	give("allow-deletes", "117\t3")
	db.Want(counts, "117|2")

	w.write("log.csv", "v\na\nb\nc\n")
	if page := s.Get("/jobs/job/runs/" + s.Run("job").Run); strings.Contains(page, "resumes it") || !strings.Contains(page, "The run of log failed") {
		t.Errorf("the failed run's page is\n%s", page)
	}
	give("resume", "log\t3\t1\t0\t2")
	db.Want(counts, "117|3")

	b.Open(s.URL + "/jobs/job")
	b.Submit("[name=verify]")
	w.await("the verification", func() bool { return strings.Contains(s.Get("/api/jobs"), `"transfers":2,"wrong_rows":0`) })
	b.CheckLayout("console-job")
	for _, path := range []string{"/nope", "/jobs/nope", "/jobs/job/runs/nope"} {
		b.Open(s.URL + path)
		b.Submit(`main a[href="/"]`)
		w.awaitText(b, "Run now")
	}
}

func TestTheConsoleSaysWhenItsTokenHasChanged(t *testing.T) {
	t.Parallel()
	w, b := newWorkspace(t), browser.Start(t)
	w.write("job.yaml", "transfers: {t: {from: in.csv, to: out.csv}}")
	s := w.serve("job.yaml")
	b.Open(s.URL)
	s.Stop()
	w.env = append(w.env, "SLUICE_TOKEN=another")
	t.Cleanup(w.start("serve", "job.yaml", "--listen", strings.TrimPrefix(s.URL, "http://")).kill)
	w.awaitText(b, "The token has changed")
}

// writeCertificate writes cert.pem and key.pem, for 127.0.0.1, and returns a client that trusts them.
func (w *workspace) writeCertificate() *http.Client {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		w.t.Fatal(err)
	}
	w.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	w.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return server.Client()
}

func TestTheConsoleSpeaksTLS(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	client := w.writeCertificate()
	w.write("job.yaml", "transfers: {t: {from: in.csv, to: out.csv}}")
	w.run(2, "serve", "job.yaml", "--tls-cert", "cert.pem").says("needs both")
	w.run(2, "serve", "job.yaml", "--tls-cert", "key.pem", "--tls-key", "cert.pem").says("both in PEM")
	s := w.serve("job.yaml", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	response, err := client.Get(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.TLS == nil || response.StatusCode != http.StatusOK {
		t.Errorf("%s answered %s", s.URL, response.Status)
	}
}

func TestAnOverdueAcknowledgementRaisesOneAlert(t *testing.T) {
	t.Parallel()
	w, h := newOutbound(t, testserver.SQLite(t), ""), newHook(t)
	w.write("job.yaml", h.head+strings.Replace(w.read("job.yaml"), "x12", "x12, ack_within: 1ms", 1))
	w.invoice(1, 2)
	w.run(0, "run", "job.yaml")
	s := w.serve("job.yaml")
	h.await(t, "unacknowledged")
	w.awaitHealth(s, "overdue")
	s.Stop()

	w.invoice(3, 3)
	w.run(0, "run", "job.yaml")
	w.serve("job.yaml")
	h.await(t, "unacknowledged", "unacknowledged")
}
