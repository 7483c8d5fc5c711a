package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/runner"
)

// answerWithin is how long a request waits for a state that is away.
const answerWithin = 5 * time.Second

var errNotFound = errors.New("there is no such page, job, run or action")

func (s *Server) handler() http.Handler {
	c, guarded := newConsole(s), http.NewServeMux()
	guarded.Handle("GET /", c.page(func(http.ResponseWriter, *http.Request) error { return errNotFound }))
	guarded.Handle("GET /{$}", c.page(c.overview))
	guarded.Handle("GET /jobs/{job}", c.page(c.job))
	guarded.Handle("GET /jobs/{job}/rejects", c.page(c.rejects))
	for extension := range downloads {
		guarded.Handle("GET /jobs/{job}/rejects"+extension, c.page(c.downloadRejects))
	}
	guarded.Handle("GET /jobs/{job}/explain", c.page(c.explainRow))
	guarded.Handle("GET /jobs/{job}/messages", c.page(c.messages))
	guarded.Handle("GET /jobs/{job}/messages/{interchange}/{place}", c.page(c.message))
	guarded.Handle("GET /jobs/{job}/report", c.page(c.run))
	guarded.Handle("GET /jobs/{job}/runs/{run}", c.page(c.run))
	guarded.Handle("GET /jobs/{job}/decisions/{flag}", c.page(c.decision))
	guarded.Handle("POST /jobs/{job}/decisions/{flag}", c.page(c.decide))
	guarded.Handle("POST /jobs/{job}/conflicts", c.page(c.resolve))
	guarded.Handle("POST /jobs/{job}/{action}", c.page(c.act))
	guarded.Handle("GET /console.js", http.FileServerFS(assets))
	guarded.Handle("GET /api/jobs", answer(s.listJobs))
	guarded.Handle("GET /api/runs", answer(s.listRuns))
	guarded.Handle("POST /api/jobs/{job}/{action}", answer(s.acceptAction))
	guarded.Handle("GET /metrics", s.metrics.handler)

	mux := http.NewServeMux()
	mux.Handle("/", guard(s.token, guarded))
	mux.HandleFunc("GET /healthz", s.health) // a probe has no token, and learns nothing
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy",
			"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
		defer cancel()
		mux.ServeHTTP(w, r.WithContext(ctx))
	})
}

// An answer is a handler that has written nothing if it fails.
type answer func(http.ResponseWriter, *http.Request) error

func (a answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := a(w, r); err != nil {
		text, code := statusOfError(err)
		http.Error(w, text, code)
	}
}

func statusOfError(err error) (text string, code int) {
	switch {
	case err == errNotFound:
		return err.Error(), http.StatusNotFound
	case fault.Is(err, fault.Invalid):
		return err.Error(), http.StatusBadRequest
	}
	return "cannot read the state: " + fault.Brief(err), http.StatusServiceUnavailable
}

// health is about the worker. A job that fails is no reason to restart it.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	for _, store := range s.stores.Values() {
		if store.Ping(r.Context()) != nil {
			http.Error(w, "the state does not answer", http.StatusServiceUnavailable)
			return
		}
	}
	_, _ = io.WriteString(w, "ok\n") // the client has gone
}

func writeJSON(w http.ResponseWriter, v any) error {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // the client has gone
	return nil
}

func (s *Server) listJobs(w http.ResponseWriter, r *http.Request) error {
	statuses, err := s.statuses(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, statuses)
}

// limitOf returns how many runs a request asks for.
func limitOf(r *http.Request, byDefault string) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), byDefault))
	if err != nil || limit < 1 {
		return 0, fault.Invalidf(fault.Pos{}, "limit takes a number of runs, 1 or more")
	}
	return limit, nil
}

func (s *Server) listRuns(w http.ResponseWriter, r *http.Request) error {
	limit, err := limitOf(r, "100")
	if err != nil {
		return err
	}
	jobs := s.jobs
	if name := r.URL.Query().Get("job"); name != "" {
		jobs = []*served{s.job(name)}
		if jobs[0] == nil {
			return errNotFound
		}
	}
	summaries := []runner.Summary{}
	for _, j := range jobs {
		records, err := endedRuns(r.Context(), j.history(), limit)
		if err != nil {
			return err
		}
		for _, record := range records {
			summaries = append(summaries, record.Summary)
		}
	}
	slices.SortStableFunc(summaries, func(a, b runner.Summary) int { return b.Started.Compare(a.Started) })
	return writeJSON(w, summaries[:min(len(summaries), limit)])
}

// requested returns the job that a request's path names.
func (s *Server) requested(r *http.Request) (*served, error) {
	if j := s.job(r.PathValue("job")); j != nil {
		return j, nil
	}
	return nil, errNotFound
}

func (s *Server) acceptAction(w http.ResponseWriter, r *http.Request) error {
	err := s.perform(r, false)
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}
