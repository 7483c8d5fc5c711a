package job

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/sluice/sluice/internal/endpoint"
)

// MaxShards keeps the shards even: each has many of a key's buckets.
const MaxShards = 1024

// parseSchedule reads a schedule in UTC unless it names its zone, so that workers agree wherever they are.
func parseSchedule(text string) (cron.Schedule, error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "CRON_TZ=") && !strings.HasPrefix(text, "TZ=") {
		text = "CRON_TZ=UTC " + text
	}
	return cron.StandardParser().WithMinEveryInterval(10 * time.Millisecond).Parse(text)
}

// Live reports whether serve is to follow the job, as run --follow does.
func (j *Job) Live() bool { return strings.EqualFold(strings.TrimSpace(j.Schedule), "live") }

// BacklogLimit returns how many bytes of its log a source may hold back for a transfer, before serve reports it.
func (j *Job) BacklogLimit() int64 { return int64(cmp.Or(j.MaxBacklog, 1024)) << 20 }

// NextRun returns the schedule's first time after t, or zero if there is none.
func (j *Job) NextRun(t time.Time) time.Time {
	schedule, err := parseSchedule(j.Schedule)
	if err != nil {
		return time.Time{}
	}
	return schedule.Next(t)
}

// serving checks the settings that only sluice serve uses.
func (c *Checker) serving() {
	j := c.job
	const examples = `write five cron fields, such as "*/5 * * * *", an interval, such as "@every 30s", or live`
	timed := j.Schedule != "" && !j.Live()
	if _, err := parseSchedule(j.Schedule); timed && err != nil {
		c.Fail(j.At("schedule"), "the schedule cannot be read: %v", err).Fix = examples
	} else if timed && j.NextRun(time.Now()).IsZero() {
		c.Fail(j.At("schedule"), "the schedule names no time to come").Fix = examples
	}
	if u, err := url.Parse(string(j.Webhook)); j.Webhook != "" && (err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "") {
		c.Fail(j.At("webhook"), "the webhook is not an https:// or http:// URL")
	}
	if j.WebhookSecret != "" && j.Webhook == "" {
		c.Fail(j.At("webhook_secret"), "webhook_secret signs what is posted to the webhook, and the job has none").Fix = "set webhook"
	}
	for _, t := range j.Transfers {
		switch oneFile := t.To.File != "" && !strings.HasSuffix(t.To.File, "/"); {
		case t.Shards > MaxShards:
			c.Fail(t.At("shards"), "shards can be at most %d", MaxShards)
		case t.Shards > 1 && (t.Mode == endpoint.Replace || oneFile):
			c.Fail(t.At("shards"), "a destination that is written anew cannot have shards: each would replace the others' rows").Fix = "remove shards"
		}
	}
}
