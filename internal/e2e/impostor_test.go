package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

// repoint replaces the plant's connector with one of the same name and token.
func (p *plant) repoint(connections string) {
	p.connector.kill()
	p.write("connector.yaml", fmt.Sprintf("hub: ws://%s\nname: plant\ntoken: sesame\nconnections: {%s}", p.link.Address, connections))
	p.connector = p.start("connector", "connector.yaml")
}

func TestAConnectorInFrontOfAnotherDatabaseStopsTheJob(t *testing.T) {
	for role, transfer := range map[string]string{
		"source":      "from: {connection: db, table: t}, to: {connection: here, table: t}, key: k",
		"lookup":      `from: in.csv, to: {connection: here, table: t}, key: k, fields: {k: k, v: "=DBLookup('db', 't', 'k', k, 'v')"}`,
		"destination": "from: in.csv, to: {connection: db, table: u}, key: k",
	} {
		t.Run(role, func(t *testing.T) {
			live, test, here := testserver.Postgres(t), testserver.Postgres(t), testserver.SQLite(t)
			live.Run("CREATE TABLE t AS SELECT 'a' AS k, 'live' AS v")
			test.Run("CREATE TABLE t AS SELECT 'a' AS k, 'test' AS v")
			here.Run("CREATE TABLE t (k text, v text)")
			offer := func(location string) string {
				return fmt.Sprintf("erp: {url: %q, tables: [t, u], write: true}", location)
			}
			p := newPlant(newWorkspace(t), live, "tables: [t, u], write: true")
			p.write("in.csv", "k\na\n")
			text := p.head + fmt.Sprintf("  here: %q\ntransfers: {t: {%s}}", here.URL, transfer)
			p.write("job.yaml", text)
			p.run(0, "run", "job.yaml")

			p.repoint(offer(strings.Replace(live.URL, "127.0.0.1", "localhost", 1)))
			p.run(0, "run", "job.yaml")

			p.repoint(offer(test.URL))
			p.write("other.yaml", text)
			for _, command := range [][]string{{"run", "job.yaml"}, {"run", "job.yaml", "--full"}, {"check", "job.yaml"}, {"run", "other.yaml"}} {
				p.run(2, command...).says("connector://plant/erp leads to another database", "--accept-database")
			}
			p.run(0, "run", "job.yaml", "--accept-database", "--dry-run")
			p.run(2, "run", "job.yaml")
			here.Want("SELECT count(*) FROM t WHERE v = 'test'", "0")
			test.Want("SELECT to_regclass('u')", "NULL")

			p.run(0, "run", "job.yaml", "--accept-database")
			p.run(0, "run", "job.yaml")
			p.repoint(offer(live.URL))
			p.run(2, "run", "job.yaml")
		})
	}
}

func TestAConnectorThatTakesOverInMidRunGivesNoRow(t *testing.T) {
	live, test, here := testserver.Postgres(t), testserver.Postgres(t), testserver.SQLite(t)
	live.Run("CREATE VIEW t AS SELECT 'live' || pg_sleep(60)::text AS k")
	test.Run("CREATE TABLE t AS SELECT 'test' AS k")
	here.Run("CREATE TABLE t (k text)")
	p := newPlant(newWorkspace(t), live, "tables: t")
	p.write("job.yaml", p.head+fmt.Sprintf("  here: %q\ntransfers: {t: {from: {connection: db, table: t}, to: {connection: here, table: t}, key: k}}", here.URL))
	run := p.start("run", "job.yaml")
	for live.Text("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'") == "0" {
		p.await(1)
	}
	p.repoint(fmt.Sprintf("erp: {url: %q, tables: t}", test.URL))
	run.ends(2).says("connector://plant/erp leads to another database")
	here.Want("SELECT count(*) FROM t", "0")
}
