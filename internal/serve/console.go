package serve

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/connector"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

//go:embed console.html messages.html console.css console.js
var assets embed.FS

// The console is the report's templates, and pages around them. Its script only fetches the page again.
type console struct {
	server    *Server
	templates *template.Template
}

func newConsole(s *Server) console {
	style, _ := assets.ReadFile("console.css") // it is embedded
	return console{s, template.Must(report.Templates().Funcs(template.FuncMap{
		"consoleCSS": func() template.CSS { return template.CSS(style) },
		"path":       jobPath,
		"ago":        func(t time.Time) string { return roughly(time.Since(t).Seconds()) + " ago" },
		"megabytes":  megabytes,
		"within":     within,
		"roughly":    roughly,
		"seen":       func(t runner.TransferSummary) int64 { return t.Read + t.Pending },
	}).ParseFS(assets, "messages.html", "console.html"))}
}

func jobPath(name string) string { return "/jobs/" + url.PathEscape(name) }

func roughly(seconds float64) string {
	if seconds >= 600 {
		seconds = float64(int(seconds) / 60 * 60)
	}
	return report.Seconds(float64(max(int(seconds), 0)))
}

func within(t time.Time) string {
	if passed(t) {
		return "due now"
	}
	return "in " + roughly(time.Until(t).Seconds()+1)
}

// A page is what the frame shows, and its template the rest.
type page struct {
	Title, Worker string
	// Live pages keep themselves up to date.
	Live bool
	Body any
}

func (c console) render(w http.ResponseWriter, name string, p page) error {
	var b bytes.Buffer
	p.Worker = c.server.name
	if err := c.templates.ExecuteTemplate(&b, name, p); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = b.WriteTo(w) // the client has gone
	return nil
}

// page answers a failure with a page too, which leads home.
func (c console) page(show answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := show(w, r)
		if err == nil {
			return
		}
		text, code := statusOfError(err)
		if strings.HasPrefix(r.URL.Path, "/api/") {
			http.Error(w, text, code)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(code)
		_ = c.render(w, "problem", page{Title: http.StatusText(code), Body: text}) // the status says enough
	}
}

// A verdict is a few words, and whether they are good, mixed, bad or soft.
type verdict struct{ Text, Tone string }

// Verdict returns what most needs to be known of the job.
func (s status) Verdict() verdict {
	switch {
	case s.Stall != "":
		return verdict{"Stalled", "mixed"}
	case s.Failing():
		return verdict{"Failing", "bad"}
	case s.Overdue:
		return verdict{"Overdue", "bad"}
	case s.Backlogged:
		return verdict{"Log held back", "bad"}
	case len(s.Interchanges) > 0:
		return verdict{"Not acknowledged", "bad"}
	case s.FileError != "":
		return verdict{"Edit refused", "bad"}
	case s.Verification.Wrong > 0:
		return verdict{"Differs", "bad"}
	case s.Paused:
		return verdict{"Paused", "mixed"}
	case s.OpenRejects > 0:
		return verdict{"Has rejects", "mixed"}
	case s.Caveat != "":
		return verdict{"Incomplete", "mixed"}
	case s.VerifyError != "":
		return verdict{"Not verified", "mixed"}
	case s.LastRun.Run == "":
		return verdict{"No run yet", "soft"}
	}
	return verdict{"Healthy", "good"}
}

func headline(jobs []status, connectors []connector.Status) verdict {
	count := map[string]int{}
	for _, s := range jobs {
		count[s.Verdict().Tone]++
	}
	wanting := fmt.Sprintf("Needing attention: %d of %s.", count["bad"]+count["mixed"], words.Plural(len(jobs), "job"))
	switch offline := slices.IndexFunc(connectors, func(c connector.Status) bool { return !c.Online }); {
	case offline >= 0:
		return verdict{"Connector " + connectors[offline].Name + " is offline.", "bad"}
	case count["bad"] > 0:
		return verdict{wanting, "bad"}
	case count["mixed"] > 0:
		return verdict{wanting, "mixed"}
	case count["good"] == 0:
		return verdict{"No run has ended yet.", "soft"}
	}
	return verdict{"All is well.", "good"}
}

func (c console) overview(w http.ResponseWriter, r *http.Request) error {
	jobs, err := c.server.statuses(r.Context())
	if err != nil {
		return err
	}
	connectors := c.server.hubs.Connectors()
	return c.render(w, "overview", page{Title: "Jobs", Live: true, Body: map[string]any{"Headline": headline(jobs, connectors), "Jobs": jobs, "Connectors": connectors}})
}

func (c console) job(w http.ResponseWriter, r *http.Request) error {
	j, err := c.server.requested(r)
	if err != nil {
		return err
	}
	limit, err := limitOf(r, "25")
	if err != nil {
		return err
	}
	s, err := j.status(r.Context())
	if err != nil {
		return err
	}
	runs, err := endedRuns(r.Context(), j.history(), limit)
	if err != nil {
		return err
	}
	messages, err := j.hasMessages(r.Context())
	if err != nil {
		return err
	}
	return c.render(w, "job", page{Title: j.name, Live: true, Body: map[string]any{"Job": s, "Messages": messages, "Runs": runs, "More": len(runs) == limit, "Limit": 4 * limit}})
}

// run shows the report after one run or, if the path names none, after the latest.
func (c console) run(w http.ResponseWriter, r *http.Request) error {
	j, err := c.server.requested(r)
	if err != nil {
		return err
	}
	s, err := j.status(r.Context())
	if err != nil {
		return err
	}
	// The history is read last, so that a run which ends in between is shown as ended.
	record, err := j.history().Find(r.Context(), r.PathValue("run"))
	if fault.Is(err, fault.Invalid) {
		return errNotFound
	} else if err != nil {
		return err
	}
	id := record.Summary.Run
	if record.Summary.Status == runner.Running && s.live.Summary.Run == id {
		record = s.live
	}
	body, err := report.NewPage(r.Context(), j.history(), record)
	if err != nil {
		return err
	}
	live := record.Summary.Status == runner.Running || s.Verifying
	return c.render(w, "one-run", page{Title: j.name + ": run " + id, Live: live, Body: body})
}

// requestedDecision returns the job and the decision that a request's path names.
func (c console) requestedDecision(r *http.Request) (*served, decision, error) {
	j, err := c.server.requested(r)
	if err != nil {
		return nil, decision{}, err
	}
	d, err := j.openDecision(r.Context(), r.PathValue("flag"))
	return j, d, err
}

// decision shows what a decision would do.
func (c console) decision(w http.ResponseWriter, r *http.Request) error {
	j, d, err := c.requestedDecision(r)
	if err != nil {
		return err
	}
	running := j.previewing.running.Load()
	return c.render(w, "decision", page{Title: j.name + ": --" + d.Flag, Live: running, Body: map[string]any{
		"Job": j.name, "Decision": d, "Running": running, "Preview": j.previewOf(d), "Problem": j.previewing.failure(),
	}})
}

// decide previews a decision or, once that has been confirmed, gives it.
func (c console) decide(w http.ResponseWriter, r *http.Request) error {
	j, d, err := c.requestedDecision(r)
	if err != nil {
		return err
	}
	if !r.URL.Query().Has("confirm") {
		j.startPreview(d)
		http.Redirect(w, r, r.URL.EscapedPath(), http.StatusSeeOther)
		return nil
	}
	if err := j.decide(r.Context(), d); err != nil {
		return err
	}
	j.acted(r, "run --"+d.Flag)
	http.Redirect(w, r, jobPath(j.name), http.StatusSeeOther)
	return nil
}

// act performs a form's action, and goes back to the page that it was on.
func (c console) act(w http.ResponseWriter, r *http.Request) error {
	if err := c.server.perform(r, true); err != nil {
		return err
	}
	back := jobPath(r.PathValue("job"))
	if from, err := url.Parse(r.Referer()); err != nil || from.EscapedPath() != back {
		back = "/"
	}
	http.Redirect(w, r, back, http.StatusSeeOther)
	return nil
}
