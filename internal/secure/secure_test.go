package secure

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Nothing is dialled here: the driver only says what it would do.
func TestPostgresOffThisMachineIsVerifiedUnlessAModeIsChosen(t *testing.T) {
	verifies := func(location string) bool {
		config, err := pgconn.ParseConfig(Postgres(location))
		if err != nil {
			t.Fatal(err)
		}
		plain := config.TLSConfig == nil || config.TLSConfig.InsecureSkipVerify
		for _, other := range config.Fallbacks {
			plain = plain || other.TLSConfig == nil
		}
		return !plain
	}
	for _, name := range []string{"PGSSLMODE", "PGSERVICE", "PGHOST"} {
		t.Setenv(name, "")
	}
	for location, want := range map[string]bool{
		"postgres://u:p@db.invalid/dw":                   true,
		"postgres://db.invalid/dw?application_name=x":    true,
		"postgres://localhost:5432,db.invalid:5432/dw":   true,
		"postgres:///dw?host=db.invalid":                 true,
		"postgres://db.invalid/dw?sslmode=prefer":        false,
		"postgres://db.invalid/dw?sslmode=disable":       false,
		"postgres://localhost/dw":                        false,
		"postgres://[::1]/dw":                            false,
		"postgres:///dw?host=/var/run/postgresql&user=x": false,
	} {
		if got := verifies(location); got != want {
			t.Errorf("%s is verified: %t", location, got)
		}
	}
	t.Setenv("PGHOST", "db.invalid")
	if !verifies("postgres:///dw") {
		t.Error("a host from the environment is not verified")
	}
	t.Setenv("PGSSLMODE", "require")
	if verifies("postgres:///dw") {
		t.Error("the environment's mode is overridden")
	}
}
