package serve

import (
	"net/http"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/twoway"
)

// A choice is how a conflict in the list of rejects can be settled.
type choice struct {
	Sync, Conflict string
	Sides          []job.Side
}

// choiceOf returns nil unless the reject is a conflict of a sync.
func choiceOf(j *job.Job, transfer string, r data.Reject) *choice {
	t := j.Transfer(transfer)
	if t == nil || t.Sync == nil || !twoway.IsConflict(r) {
		return nil
	}
	return &choice{Sync: t.Sync.Name, Conflict: twoway.Fingerprint(r), Sides: t.Sync.Between}
}

// resolve settles one conflict, as it was shown, and asks for the run that writes it.
func (c console) resolve(w http.ResponseWriter, r *http.Request) error {
	j, err := c.server.requested(r)
	if err != nil {
		return err
	}
	current := j.job()
	s := current.Sync(r.FormValue("sync"))
	if s == nil {
		return errNotFound
	}
	picked, err := runner.Resolve(r.Context(), j.store, current, s, r.FormValue("side"), func(reject data.Reject) bool {
		return twoway.Fingerprint(reject) == r.FormValue("conflict")
	})
	if err == nil && picked != nil {
		err = j.change(r.Context(), func(s *standing) { s.Wanted = true })
		j.acted(r, "resolve")
	}
	if err != nil {
		return err
	}
	http.Redirect(w, r, jobPath(j.name)+"/rejects", http.StatusSeeOther)
	return nil
}
