package serve

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/internal/runner"
)

// jobLabel is not "job", which Prometheus gives to every target.
const jobLabel = "job_name"

// metrics count what this worker has done. The gauges come from the state, so every worker has the same.
type metrics struct {
	handler                                          http.Handler
	runs, rows, requests, throttled, webhookFailures *prometheus.CounterVec
	seconds                                          *prometheus.HistogramVec
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	prefixed := prometheus.WrapRegistererWithPrefix("sluice_", registry)
	prefixed.MustRegister(gauges{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(prefixed).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{jobLabel}, labels...))
	}
	m := &metrics{
		handler:         promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}),
		runs:            counter("runs_total", "Runs that have ended.", "status"),
		rows:            counter("rows_total", "Rows by their outcome.", "transfer", "outcome"),
		requests:        counter("requests_total", "Requests made for a transfer.", "transfer"),
		throttled:       counter("throttled_total", "Requests that were refused, and sent again.", "transfer"),
		webhookFailures: counter("webhook_failures_total", "Attempts to post an alert that failed."),
		seconds: promauto.With(prefixed).NewHistogramVec(prometheus.HistogramOpts{
			Name: "run_duration_seconds", Help: "How long runs took.", Buckets: prometheus.ExponentialBuckets(0.25, 4, 10),
		}, []string{jobLabel}),
	}
	// A counter that first appears at 1 shows no increase.
	for _, j := range s.jobs {
		m.runs.WithLabelValues(j.name, string(runner.OK))
		m.runs.WithLabelValues(j.name, string(runner.Failed))
		m.webhookFailures.WithLabelValues(j.name)
	}
	return m
}

func (m *metrics) countRun(s runner.Summary) {
	m.runs.WithLabelValues(s.Job, string(s.Status)).Inc()
	m.seconds.WithLabelValues(s.Job).Observe(s.Seconds)
}

func (m *metrics) countRows(s runner.Summary) {
	for _, t := range s.Transfers {
		for outcome, rows := range map[string]int64{
			"created": t.Created, "updated": t.Updated, "unchanged": t.Unchanged, "superseded": t.Superseded,
			"filtered": t.Filtered, "rejected": t.Rejected, "deleted": t.Deleted,
		} {
			m.rows.WithLabelValues(s.Job, t.Name, outcome).Add(float64(rows))
		}
		m.requests.WithLabelValues(s.Job, t.Name).Add(float64(t.Requests))
		m.throttled.WithLabelValues(s.Job, t.Name).Add(float64(t.Throttled))
	}
}

// gauges is a [prometheus.Collector] of how the jobs stand.
type gauges struct{ *Server }

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), answerWithin)
	defer cancel()
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	online := map[string]bool{} // two hubs may each have a connector of one name
	for _, c := range g.hubs.Connectors() {
		others, seen := online[c.Name]
		online[c.Name] = c.Online && (others || !seen)
	}
	for name, online := range online {
		gauge("connector_online", "Whether the connector has a link to this worker.", flag(online), prometheus.Labels{"connector": name})
	}
	statuses, err := g.statuses(ctx)
	gauge("state_up", "Whether the state can be read.", flag(err == nil), nil)
	if err != nil {
		return
	}
	for _, s := range statuses {
		job := prometheus.Labels{jobLabel: s.Name}
		gauge("job_running", "Whether a run is under way.", flag(s.Running != nil), job)
		gauge("job_paused", "Whether the schedule is paused.", flag(s.Paused), job)
		gauge("job_overdue", "Whether a success is overdue.", flag(s.Overdue), job)
		gauge("job_failing", "Whether the last run failed.", flag(s.Failing()), job)
		gauge("job_stalled", "Whether the run under way has had no answer, or is retrying.", flag(s.Stall != ""), job)
		gauge("job_file_refused", "Whether the job file's latest edit was refused.", flag(s.FileError != ""), job)
		gauge("job_open_rejects", "Rejects that are open.", float64(s.OpenRejects), job)
		if s.Verification.Transfers > 0 {
			gauge("job_wrong_rows", "Rows that the last verification found missing, different or extra.", float64(s.Verification.Wrong), job)
		}
		for _, b := range s.Slots {
			slot := prometheus.Labels{jobLabel: s.Name, "transfer": b.Transfer, "slot": b.Slot}
			gauge("slot_held_bytes", "Log that a replication slot holds back in its source.", float64(b.Bytes), slot)
			gauge("slot_lost", "Whether the source has given up on a replication slot.", flag(b.Lost), slot)
		}
		for _, v := range s.Views {
			gauge("view_waiting_rows", "Children that wait for a parent.", float64(v.Waiting), prometheus.Labels{jobLabel: s.Name, "view": v.Name})
		}
		if s.LastSuccess.Run != "" {
			gauge("job_last_success_timestamp_seconds", "When the last successful run ended.", unix(s.LastSuccess.Ended), job)
			gauge("job_lag_seconds", "Time since the last successful run began, or since a live job was last caught up.", s.Lag, job)
		}
		if !s.NextRun.IsZero() {
			gauge("job_next_run_timestamp_seconds", "When the next run is due.", unix(s.NextRun), job)
		}
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func unix(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
