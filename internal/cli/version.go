package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/connector/wire"
)

// version is the newest in CHANGELOG.md.
const version = "0.2.0"

// commit returns what the binary was built from, if the Go tool recorded that.
func commit() string {
	settings := map[string]string{"vcs.revision": "unknown"}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			settings[s.Key] = s.Value
		}
	}
	revision := fmt.Sprintf("%.12s", settings["vcs.revision"])
	if settings["vcs.modified"] == "true" {
		return revision + " with changes"
	}
	return revision
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(a.stdout, "sluice %s (commit %s, %s, %s/%s, connector protocol %d)\n",
				version, commit(), runtime.Version(), runtime.GOOS, runtime.GOARCH, wire.Version)
			return err
		},
	}
}
