package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
)

// A plant is a database behind a connector, which reaches its hub through a relay.
type plant struct {
	*workspace
	db   *testserver.DB
	link *testserver.Relay
	// head starts a job that has the database as its connection db.
	head      string
	connector *process
}

func newPlant(w *workspace, db *testserver.DB, offer string) *plant {
	hub := testserver.FreeAddress(w.t)
	p := &plant{workspace: w, db: db, link: testserver.NewRelay(w.t, hub)}
	p.head = fmt.Sprintf("hub: {listen: %q, connectors: {plant: sesame}}\nconnections:\n  db: connector://plant/erp\n", hub)
	w.write("connector.yaml", fmt.Sprintf("hub: ws://%s\nname: plant\ntoken: sesame\nconnections: {erp: {url: %q, %s}}", p.link.Address, db.URL, offer))
	p.connector = w.start("connector", "connector.yaml")
	w.t.Cleanup(func() { p.connector.kill() })
	return p
}

// await returns once so many bytes have crossed the link.
func (p *plant) await(bytes int64) {
	for deadline := time.Now().Add(30 * time.Second); p.link.Up.Load()+p.link.Down.Load() < bytes; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatal("nothing crosses the link")
		}
	}
}

// mishaps each run job.yaml to its end, with something going wrong once that many bytes have crossed.
var mishaps = map[string]func(p *plant, after int64){
	"the link is cut": func(p *plant, after int64) {
		p.link.CutAfter(after, after/2, 1500, after)
		p.run(0, "run", "job.yaml")
		if p.link.Cuts.Load() != 4 {
			p.t.Errorf("the link was cut %d times", p.link.Cuts.Load())
		}
	},
	"the connector is killed": func(p *plant, after int64) {
		run := p.start("run", "job.yaml")
		p.await(after)
		p.connector.kill()
		p.connector = p.start("connector", "connector.yaml")
		run.ends(0)
	},
	"the hub is killed": func(p *plant, after int64) {
		run := p.start("run", "job.yaml")
		p.await(after)
		run.kill()
		p.run(0, "run", "job.yaml")
	},
}

func eachMishap(t *testing.T, test func(t *testing.T, mode string, happen func(*plant, int64))) {
	for name, happen := range mishaps {
		for _, mode := range interruptedModes {
			t.Run(name+"/"+mode, func(t *testing.T) { test(t, mode, happen) })
		}
	}
}

func TestReadingThroughAConnectorLosesAndDoublesNothing(t *testing.T) {
	eachMishap(t, func(t *testing.T, mode string, happen func(*plant, int64)) {
		from, to := testserver.Postgres(t), testserver.SQLite(t)
		from.Run(fmt.Sprintf("CREATE TABLE t AS SELECT md5(v::text) AS k, v FROM generate_series(0, %d) v; CREATE INDEX ON t (k)", loadRows-1))
		p := newPlant(newWorkspace(t), from, "tables: t")
		p.write("job.yaml", p.head+fmt.Sprintf(`  here: %q
transfers:
  t:
    from: {connection: db, table: t}
    to: {connection: here, table: t}
    fields:
      k: k
      v: =DBLookup('SOURCEDS', 't', 'k', k, 'v')
    %s`, to.URL, mode))
		happen(p, 100_000)
		to.Want(totals, loadTotals)
	})
}

func TestWritingThroughAConnectorLosesAndDoublesNothing(t *testing.T) {
	eachMishap(t, func(t *testing.T, mode string, happen func(*plant, int64)) {
		db := testserver.Postgres(t)
		db.Run("CREATE TABLE t (k text, v int)")
		p := newPlant(newWorkspace(t), db, "tables: t, write: true")
		var csv strings.Builder
		csv.WriteString("k,v\n")
		for i := range loadRows {
			fmt.Fprintf(&csv, "key %d,%[1]d\n", i)
		}
		p.write("rows.csv", csv.String())
		p.write("job.yaml", p.head+"transfers: {t: {from: rows.csv, to: {connection: db, table: t}, batch_size: 500, "+mode+"}}")
		happen(p, 20_000)
		db.Want(totals, loadTotals)
	})
}

func TestAReplacementThatLosesItsLinkLeavesTheTableAsItWas(t *testing.T) {
	db := testserver.Postgres(t)
	db.Run(fmt.Sprintf("CREATE TABLE s AS SELECT md5(v::text) AS k, v FROM generate_series(0, %d) v", loadRows-1), "CREATE TABLE t AS SELECT * FROM s WHERE v = 7")
	p := newPlant(newWorkspace(t), db, "tables: t, write: true")
	p.write("job.yaml", p.head+fmt.Sprintf("  here: %q\n", db.URL)+
		"transfers: {t: {from: {connection: here, table: s}, to: {connection: db, table: t}, batch_size: 500, mode: replace}}")
	p.link.CutAfter(100_000)
	p.run(1, "run", "job.yaml").says("the link to the connector was lost", "run again")
	db.Want(totals, "1|1|7")
	p.run(0, "run", "job.yaml")
	db.Want(totals, loadTotals)
}

func TestARemoteTableRefusesTheRowsThatALocalOneWould(t *testing.T) {
	for _, mode := range interruptedModes {
		db := testserver.Postgres(t)
		db.Run("CREATE TABLE t (k int, v jsonb CHECK (v <> '13'))")
		p := newPlant(newWorkspace(t), db, "tables: t, write: true")
		p.write("rows.csv", "k,v\n1,[1]\n2,{broken\n3,13\n4,\"[4,4]\"\n")
		p.write("job.yaml", p.head+"transfers: {t: {from: rows.csv, to: {connection: db, table: t}, "+mode+"}}")
		p.wantSQLCounts(3, "job.yaml", "read 4, created 2, updated 0, rejected 2")
		db.Want("SELECT k, v FROM t ORDER BY k", "1|[1] 4|[4, 4]")
		if out := p.run(0, "rejects", "job.yaml").stdout.String(); !strings.Contains(out, "rows.csv:3") || !strings.Contains(out, "JSON") {
			t.Errorf("the rejects are:\n%s", out)
		}
	}
}

func TestAJobMovesBehindAConnectorWithOneEdit(t *testing.T) {
	from, to := testserver.SQLite(t), testserver.SQLite(t)
	from.Run("CREATE TABLE item (no integer PRIMARY KEY, name text, unit text, version integer)", "CREATE TABLE unit (code text, label text)",
		"INSERT INTO item VALUES (1, 'bolt', 'p', 1), (2, 'wire', 'm', 2), (3, 'old', 'p', 3)", "INSERT INTO unit VALUES ('p', 'piece'), ('m', 'metre')")
	to.Run("CREATE TABLE units (label text, id integer)", "INSERT INTO units VALUES ('piece', 10), ('metre', 20)")
	p := newPlant(newWorkspace(t), from, "tables: [item, unit]")
	rest := fmt.Sprintf(`  here: %q
transfers:
  all:
    from: {connection: db, table: item}
    to: {connection: here, table: items}
    key: no
    mirror: true
    deletes: true
    max_deletes: 1
    where: =name <> 'old'
    fields:
      no: no
      name: =Upper(name)
      unit: =DBLookup('DESTDS', 'units', 'label', DBLookup('SOURCEDS', 'unit', 'code', unit, 'label'), 'id')
      first: =DBLookup('DESTDS', 'units', 'id', no, 'label')
  new:
    from: {connection: db, table: item, watermark: version}
    to: {connection: here, table: names}
    key: no
    fields: {no: no, name: =Lower(name)}
`, to.URL)
	counts := func(want string) {
		t.Helper()
		s := p.run(0, "run", "job.yaml", "--json").summary()
		all := s.Transfers[0]
		if got := fmt.Sprintf("%d written, %d unchanged, %d deleted; %d read", all.Created+all.Updated, all.Unchanged, all.Deleted, s.Transfers[1].Read); got != want {
			t.Errorf("%s; want %s", got, want)
		}
	}
	p.write("job.yaml", fmt.Sprintf("connections:\n  db: %q\n", from.URL)+rest)
	counts("2 written, 0 unchanged, 0 deleted; 3 read")

	p.write("job.yaml", p.head+rest)
	plan := p.run(0, "check", "job.yaml").stdout.String()
	for _, line := range []string{
		"where name <> 'old'  [runs on the connector]", "=Upper(name)  [runs on the connector]",
		"'id')  [starts on the connector, is finished centrally]", "'label')  [runs centrally]",
	} {
		if !strings.Contains(plan, line) {
			t.Errorf("the plan lacks %q:\n%s", line, plan)
		}
	}
	counts("0 written, 2 unchanged, 0 deleted; 3 read")
	counts("0 written, 2 unchanged, 0 deleted; 1 read")
	from.Run("DELETE FROM item WHERE no = 1", "INSERT INTO item VALUES (4, 'nut', 'p', 4)")
	p.run(0, "run", "job.yaml", "--dry-run")
	counts("1 written, 1 unchanged, 1 deleted; 2 read")
	to.Want("SELECT no, name, unit FROM items ORDER BY no", "2|WIRE|20 4|NUT|10")
	p.run(0, "verify", "job.yaml", "all")
	from.Run("INSERT INTO item VALUES (5, 'oil', 'litre', 5)")
	p.run(0, "run", "job.yaml", "all").mentions(`"litre" (1)`)

	if err := p.connector.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.connector.ends(0).says("connected")
}

func TestTablesReferencesAndAViewAreMadeBehindAConnector(t *testing.T) {
	db := testserver.Postgres(t)
	db.Run("CREATE TABLE parcels (id serial PRIMARY KEY, parcel text UNIQUE, city char(6), opens time)")
	p := newPlant(newWorkspace(t), db, "tables: [parcels, events, log], write: true")
	p.write("parcels.csv", "parcel,city,opens\nA,Lyon,08:30\nB,Porto,09:00:00\n")
	p.write("events.csv", "no,parcel\n1,A\n2,B\n3,A\n")
	p.write("job.yaml", p.head+`transfers:
  parcels: {from: parcels.csv, to: {connection: db, table: parcels}, key: parcel}
  events:
    from: events.csv
    to: {connection: db, table: events}
    key: no
    fields: {no: no, parcel: parcel, parcel_id: {ref: parcels, key: parcel}}
views:
  log: {child: events, parent: parcels, join: parcel, columns: {event: child.no, id: child.parcel_id, opens: parent.opens}}`)
	p.run(0, "run", "job.yaml", "--dry-run")
	p.wantSQLCounts(0, "job.yaml", "read 2, created 2, updated 0, rejected 0")
	p.wantSQLCounts(0, "job.yaml", "read 2, created 0, updated 0, rejected 0")
	db.Want("SELECT event, id, opens::text FROM log ORDER BY 1", "1|1|08:30:00 2|2|09:00:00 3|1|08:30:00")
	p.run(0, "verify", "job.yaml")
	db.Run("UPDATE parcels SET city = 'Oslo' WHERE parcel = 'A'")
	p.run(3, "verify", "job.yaml")
}

func TestEveryTypeCrossesTheLinkUnchanged(t *testing.T) {
	for name, c := range map[string]struct {
		open   func(testing.TB) *testserver.DB
		create string
	}{
		"PostgreSQL": {testserver.Postgres, `CREATE TABLE t AS SELECT 1 AS k, -0.50::numeric(9,3) AS a, 1e40::numeric AS b, 'NaN'::numeric AS c, 0.1::real AS d,
			'0001-01-01 BC'::date AS e, '1969-12-31 23:59:59.000001+02'::timestamptz AS f, gen_random_uuid() AS g, '\x00ff'::bytea AS h, ARRAY['é'] AS i, 1.5::numeric::money AS j
			UNION ALL SELECT 2, 0, 1e-30, 0, 'Infinity', '2024-02-29', now(), NULL, '', NULL, NULL`},
		"MySQL": {testserver.MySQL, `CREATE TABLE t AS SELECT 1 AS k, CAST(18446744073709551615 AS UNSIGNED) AS a, CAST(-0.5 AS decimal(9,3)) AS b, CAST('25:00:01' AS time) AS c, x'ff00' AS d, 1 = 1 AS e`},
		"SQLite": {testserver.SQLite, `CREATE TABLE t (k integer, a, b DECIMAL_TEXT(9,2), c text, d boolean);
			INSERT INTO t VALUES (1, 1.5, '.5', 'é', 1), (2, x'ff', '+1e2', CAST(x'ff' AS text), 0), (3, 'x', 'many', '', 7)`},
	} {
		t.Run(name, func(t *testing.T) {
			db := c.open(t)
			db.Run(c.create)
			p := newPlant(newWorkspace(t), db, "tables: t")
			read := func(head string) string {
				p.write("job.yaml", head+"transfers: {t: {from: {connection: db, table: t}, to: out.jsonl}}")
				run := p.start("run", "job.yaml", "--rejects", "rejects.csv")
				_ = run.Wait() // its code is compared
				return fmt.Sprint(run.ProcessState.ExitCode(), p.read("out.jsonl"), p.read("rejects.csv"))
			}
			if local, remote := read(fmt.Sprintf("connections: {db: %q}\n", db.URL)), read(p.head); local != remote || !strings.Contains(local, `"k":`) {
				t.Errorf("locally\n%s\nand through the connector\n%s", local, remote)
			}
		})
	}
}

func TestMistakesWithAConnectorAreNamed(t *testing.T) {
	db := testserver.SQLite(t)
	db.Run("CREATE TABLE t (k int)")
	p := newPlant(newWorkspace(t), db, "tables: t")
	p.write("rows.csv", "k\n1\n")
	p.write("job.yaml", p.head+"transfers: {t: {from: rows.csv, to: {connection: db, table: t}}}")
	p.run(2, "run", "job.yaml").says("job.yaml:4", "set write: true")
	p.run(2, "init", "rows.csv", "connector://plant/erp").says("hub")
	p.run(2, "copy", "rows.csv", "connector://plant/erp", "--table", "t").says("hub")

	p.write("open.yaml", strings.Replace(p.read("job.yaml"), "127.0.0.1", "0.0.0.0", 1))
	p.run(2, "check", "open.yaml").says("open.yaml:1", "needs TLS")
	p.write("plain.yaml", "hub: ws://sync.invalid\nname: a b\ntoken: t\nconnections: {erp: 'sqlite:erp.db', files: {url: data/, tables: x}}")
	p.run(2, "connector", "plain.yaml").says("use wss://", "plain.yaml:2", "lists no tables", "databases only")
}

func TestTheConnectorGuide(t *testing.T) {
	w, address := newWorkspace(t).withExample("connector"), testserver.FreeAddress(t)
	for _, name := range []string{"examples/connector/job.yaml", "examples/connector/connector.yaml"} {
		w.write(name, strings.Replace(w.read(name), "127.0.0.1:8443", address, 1))
	}
	if out := followGuide(t, w, "reference/connector.md"); !strings.Contains(out, "where blocked = 0  [runs on the connector]") {
		t.Errorf("the guide prints:\n%s", out)
	}
	testserver.Connect(t, "sqlite:"+w.path("examples/connector/crm.db")).Want("SELECT number, country FROM accounts ORDER BY 1", "1|Denmark 2|Norway")
}
