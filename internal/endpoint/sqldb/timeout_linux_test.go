package sqldb_test

import (
	"strconv"
	"syscall"
	"testing"
	"time"
)

func TestAFrozenBackendIsGivenUp(t *testing.T) {
	impatient(t, []string{postgres}, func(f *fixture) {
		src := f.source("", "SELECT pg_sleep(600)::text AS v")
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			f.givesUp("is silent", reading(src))
		}()
		sleeper := ""
		for sleeper == "" {
			time.Sleep(10 * time.Millisecond)
			sleeper = f.Text("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")
		}
		pid, err := strconv.Atoi(sleeper)
		f.must(err)
		f.must(syscall.Kill(pid, syscall.SIGSTOP))
		<-ended
		f.must(syscall.Kill(pid, syscall.SIGCONT))
	})
}
