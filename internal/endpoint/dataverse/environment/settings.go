package environment

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/job"
)

// Settings are the keys that only a connection to Dataverse has.
type Settings struct {
	signin.Settings
	Bypass   []string `job:"bypass" help:"The custom logic to skip: plug-ins and workflows, or Power Automate flows. The default is none. = plugins flows"`
	OwnRows  bool     `job:"own_rows" help:"Load by key although the users may read only some rows. A row that they cannot read is created again. The default is false."`
	UndoDays *int     `job:"undo_days" help:"How many days what a run overwrites is kept for undo. The default is 35, and 0 keeps nothing."`
}

func checkConnection(check *job.Checker, c *job.Connection) {
	settings := job.SettingsOf[Settings](c)
	for _, name := range settings.Bypass {
		check.OneOf(c.Located, "bypass", name, "plugins", "flows")
	}
	settings.Check(check, false)
}

// defaultUndoDays outlasts the first month's end after a cutover.
const defaultUndoDays = 35

func undoFor(c *job.Connection) time.Duration {
	const century = 36500 // well within a Duration
	days := cmp.Or(job.SettingsOf[Settings](c).UndoDays, new(defaultUndoDays))
	return time.Duration(min(*days, century)) * 24 * time.Hour
}

func certificates(j *job.Job, c *job.Connection) (paths []string, use string) {
	return job.SettingsOf[Settings](c).Certificates(j, c)
}
