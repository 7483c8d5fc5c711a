package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/testserver/worker"
)

func TestServeFollowsALiveJob(t *testing.T) {
	s := newShop(t, "id")
	var alerts sync.Map
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var alert struct{ Event, Text string }
		if json.NewDecoder(r.Body).Decode(&alert) == nil {
			alerts.Store(alert.Event, alert.Text)
		}
	}))
	defer hook.Close()
	alerted := func(event string) {
		t.Helper()
		s.await("an alert of "+event, func() bool {
			_, ok := alerts.LoadAndDelete(event)
			return ok
		})
	}
	s.write("job.yaml", fmt.Sprintf("schedule: live\nmax_backlog_mb: 1\nwebhook: %s\n%s", hook.URL, s.read("job.yaml")))
	first := s.serve("job.yaml", "--state", s.to.URL)
	s.arrives("")
	second := s.serve("job.yaml", "--state", s.to.URL)
	s.arrives("UPDATE addresses SET city = 'Moved' WHERE id = 7")
	first.Stop()
	s.arrives("UPDATE customers SET name = 'taken over' WHERE id = 1")

	s.from.Run("ALTER TABLE customers RENAME name TO title", "UPDATE customers SET title = 'renamed' WHERE id = 1")
	alerted("failed")
	s.arrives("ALTER TABLE customers RENAME title TO name")
	alerted("recovered")

	second.Act("job", "run")
	s.await("the run that was asked for", func() bool { return strings.Contains(second.Log(), "run ended") })
	s.arrives("DELETE FROM customers WHERE id = 2")
	s.await("the metrics", func() bool {
		return second.Metric(`sluice_rows_total{job_name="job",outcome="deleted",transfer="customers"}`) == 1
	})

	stops := strings.Count(second.Log(), "following stopped")
	second.Act("job", "pause")
	worker.Await(t, "the pause", func() bool { return strings.Count(second.Log(), "following stopped") > stops })
	s.from.Run("UPDATE customers SET name = 'paused' WHERE id = 1", "CREATE TABLE other AS SELECT md5(n::text) FROM generate_series(1, 50000) n")
	alerted("backlog")
	for path, want := range map[string]string{"/metrics": `sluice_slot_held_bytes{job_name="job",slot="sluice_customers_`, "/api/jobs": `"held_bytes"`, "/": "Log held back"} {
		if page := second.Get(path); !strings.Contains(page, want) {
			t.Errorf("%s does not show %s", path, want)
		}
	}
	s.to.Want("SELECT name FROM copy WHERE id = 1", "renamed")
	second.Act("job", "resume")
	s.arrives("")
	second.Stop()
}
