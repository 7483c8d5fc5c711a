package environment

import (
	"os"
	"testing"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

func TestOnlyARealRunLeavesASimulatorOnDisk(t *testing.T) {
	for name, tc := range map[string]struct {
		env  driver.Env
		kept int
	}{"check": {driver.Env{Inspecting: true}, 0}, "dry run": {driver.Env{Rehearsing: true}, 0}, "run": {driver.Env{}, 1}} {
		tc.env.Job, tc.env.Dir, tc.env.Peers = new(job.Job), t.TempDir(), func(string) int { return 1 }
		opened, err := open(t.Context(), tc.env, &job.Connection{URL: "dataverse+sim:demo"})
		if err != nil {
			t.Fatal(err)
		}
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
		if left, _ := os.ReadDir(tc.env.Dir); len(left) != tc.kept {
			t.Errorf("a %s left %v", name, left)
		}
	}
}

func TestASimulatorsNameIsNoPath(t *testing.T) {
	for _, location := range []job.Secret{"dataverse+sim:", "dataverse+sim:../up", "dataverse+sim:a/b", "dataverse+sim:a?speed=fast"} {
		if _, err := open(t.Context(), driver.Env{Job: new(job.Job), Dir: t.TempDir()}, &job.Connection{URL: location}); !fault.Is(err, fault.Invalid) {
			t.Errorf("%s gave %v", string(location), err)
		}
	}
}

func TestOnlyLoopbackNeedsNoUser(t *testing.T) {
	for _, name := range []string{"DATAVERSE_TOKEN", "AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"} {
		t.Setenv(name, "")
	}
	if _, err := userFromEnvironment(false); !fault.Is(err, fault.Invalid) {
		t.Errorf("got %v", err)
	}
	if user, err := userFromEnvironment(true); err != nil || user.Token == "" {
		t.Errorf("got %v, %v", user, err)
	}
}
