package serve

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/sluice/sluice/internal/job"
)

// An alert is what a webhook is sent. It holds no value of a row.
type alert struct {
	// Number counts the job's alerts from 1, so that a receiver can order them and drop one that comes twice.
	Number int64     `json:"number" river:"unique"`
	Event  string    `json:"event" river:"unique"`
	Job    string    `json:"job" river:"unique"`
	Run    string    `json:"run,omitempty" river:"unique"`
	Time   time.Time `json:"time" river:"unique"`
	// Text says it all in a sentence, under the name that chat services look for.
	Text string `json:"text"`

	Error       string    `json:"error,omitempty"`
	Reason      string    `json:"reason,omitempty"`
	Partner     string    `json:"partner,omitempty"`
	Reference   string    `json:"reference,omitempty"`
	Slot        string    `json:"slot,omitempty"`
	HeldBytes   int64     `json:"held_bytes,omitempty"`
	WrongRows   int64     `json:"wrong_rows,omitempty"`
	NewRejects  int64     `json:"new_rejects,omitempty"`
	OpenRejects int64     `json:"open_rejects,omitempty"`
	LastSuccess time.Time `json:"last_success,omitzero"`
}

func (alert) Kind() string { return "alert" }

// maxPosts is how often a webhook is tried, which with River's waits is for about four hours.
const maxPosts = 10

// raise numbers an alert, whose text goes on from the job's name, and puts it in the outbox.
func (j *served) raise(s *standing, a alert) {
	if j.job().Webhook == "" {
		return
	}
	s.Alerts++
	a.Number, a.Job, a.Text = s.Alerts, j.name, "Sluice job "+j.name+" "+a.Text
	s.Outbox = append(s.Outbox, a)
}

// queueAlert moves an alert from the outbox to the queue, which takes it only once.
func (j *served) queueAlert(ctx context.Context, a alert) error {
	_, err := j.server.queue.Insert(ctx, a, &river.InsertOpts{Queue: urgentOf(j.name), MaxAttempts: maxPosts, UniqueOpts: river.UniqueOpts{ByArgs: true}})
	if err != nil {
		return err
	}
	return j.change(ctx, func(s *standing) {
		s.Outbox = slices.DeleteFunc(s.Outbox, func(other alert) bool { return other.Number == a.Number })
	})
}

// webhooks follows no redirect, which would turn the request into a GET, and lose the alert.
var webhooks = &http.Client{Timeout: 15 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post makes one attempt to deliver an alert.
func (j *served) post(ctx context.Context, a alert, attempt int) error {
	current := j.job()
	if current.Webhook == "" {
		return nil
	}
	err := postJSON(ctx, current.Webhook, current.WebhookSecret, encode(a))
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the URL is the webhook's secret
	}
	if err != nil {
		j.server.metrics.webhookFailures.WithLabelValues(j.name).Inc()
		j.log.Warn("webhook failed", "event", a.Event, "attempt", attempt, "of", maxPosts, "error", err.Error())
	}
	return err
}

func postJSON(ctx context.Context, address, secret job.Secret, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(address), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if secret != "" {
		signature := hmac.New(sha256.New, []byte(secret))
		signature.Write(body)
		request.Header.Set("Sluice-Signature", "sha256="+hex.EncodeToString(signature.Sum(nil)))
	}
	response, err := webhooks.Do(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}
