package serve

import (
	"net/http"
	"time"
)

// doubleClick is how soon after a request for a run another is taken for the same.
const doubleClick = 750 * time.Millisecond

// perform does what a request's path names. A click is one that came from a page.
func (s *Server) perform(r *http.Request, click bool) error {
	j, err := s.requested(r)
	if err != nil {
		return err
	}
	action := r.PathValue("action")
	switch action {
	case "run":
		err = j.change(r.Context(), func(s *standing) { s.ask(click) })
	case "pause":
		err = j.change(r.Context(), func(s *standing) { s.Paused = true })
	case "resume":
		err = j.change(r.Context(), (*standing).resume)
	case "verify":
		j.startVerifying()
	default:
		return errNotFound
	}
	if err == nil {
		j.acted(r, action)
	}
	return err
}

func (j *served) acted(r *http.Request, action string) {
	j.log.Info("action taken", "action", action, "from", r.RemoteAddr)
	j.changed.send()
}

// ask asks for a run. A script that has seen its run end may ask again at once, and a hand cannot have.
func (s *standing) ask(click bool) {
	if repeated := time.Since(s.Asked).Abs() < doubleClick && (click || s.Run != ""); !repeated {
		s.Wanted, s.Asked = true, time.Now()
	}
}

func (s *standing) resume() {
	if s.Paused { // what fell due meanwhile was meant to be left out
		s.Paused, s.Since = false, time.Now()
	}
}
