package runner

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/simulator"
)

// eachAppend runs a test for every kind of destination that takes rows with no key. rows counts those that it holds.
func eachAppend(t *testing.T, test func(w *world, to string, rows func(want int))) {
	for name, to := range map[string]string{"Dataverse": contacts, "SQL": "to: {connection: db, table: t}", "chunks": "to: out/"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, simulator.Config{}, func(w *world) {
				w.sql("CREATE TABLE t (lastname text, firstname text)")
				test(w, to, func(want int) {
					w.Helper()
					if name == "SQL" {
						w.selects("SELECT count(*) FROM t", fmt.Sprint(want))
					} else if got := w.crm.Count("contact") + w.rowsInChunks(); got != want {
						w.Fatalf("%d rows, want %d", got, want)
					}
				})
			})
		})
	}
}

func (w *world) rowsInChunks() (rows int) {
	chunks, _ := filepath.Glob(filepath.Join(w.dir, "out", "chunk-*"))
	for _, chunk := range chunks {
		content, err := os.ReadFile(chunk)
		if err != nil {
			w.Fatal(err)
		}
		rows += bytes.Count(content, []byte("\n")) - 1
	}
	return rows
}

func TestAnAppendAddsASourceOnceWhateverBecomesOfTheState(t *testing.T) {
	eachAppend(t, func(w *world, to string, rows func(int)) {
		w.transfer = to + ", mode: append"
		w.write("lastname", "A", "A", "B")
		w.run(counts{Created: 3})
		backup := w.copyOfState()
		w.write("lastname", "B", "C")
		w.run(counts{Created: 2})

		w.stateDir = backup
		w.run(counts{Unchanged: 2})
		w.loseState()
		w.transfers = " {renamed: {from: in.csv, " + w.transfer + "}}"
		w.run(counts{Unchanged: 2})
		w.loseState()
		w.write("lastname", "B", "A", "A")
		w.run(counts{Unchanged: 3})
		rows(5)
	})
}

func TestAnEarlierSourceThatDataverseHasLostIsAppendedAgain(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = "to: {connection: crm, table: contact}, mode: append"
		w.write("lastname", "A", "A", "B")
		w.run(counts{Created: 3})
		lost := w.crm.Rows("contact")
		w.write("lastname", "C", "D")
		w.run(counts{Created: 2})

		w.write("lastname", "A", "A", "B")
		for i, row := range lost {
			w.run(counts{Unchanged: 3}) // a person may have deleted some
			if err := w.crm.Delete("contact", row["contactid"].(string)); err != nil {
				w.Fatal(i, err)
			}
		}
		w.run(counts{Created: 3})
		w.run(counts{Unchanged: 3})
		if rows := w.crm.Rows("contact"); len(rows) != 5 {
			w.Errorf("Dataverse has %d rows, want 5", len(rows))
		}
	})
}

func TestAKeylessLoadThatRepeatsAnyEarlierRowAsks(t *testing.T) {
	eachAppend(t, func(w *world, to string, rows func(int)) {
		w.transfer = to
		if to == "to: out/" {
			w.Skip("a folder of chunks is there to be added to")
		}
		w.write("lastname", "A", "B")
		w.run(counts{Created: 2})
		w.write("lastname", "C", "D")
		w.run(counts{Created: 2})
		w.write("lastname", "A", "Edited")
		w.fails("repeats 1 row")
		w.loseState()
		w.fails("mode: append")
		rows(4)
	})
}

func TestAFileIsKnownByItsNameAndContent(t *testing.T) {
	eachAppend(t, func(w *world, to string, rows func(int)) {
		w.transfers = " {people: {from: {file: '*.csv', once: true}, " + to + "}}"
		w.file("1.csv", "lastname", "A", "B")
		w.run(counts{Created: 2})
		w.file("1.csv", "lastname", "A", "B") // a later time
		w.file("2.csv", "lastname", "A", "B")
		w.run(counts{Created: 2})
		w.file("1.csv", "lastname", "A", "B", "A")
		w.file("3.csv", "lastname,firstname", "C,Cy")
		w.run(counts{Created: 2, Unchanged: 2})
		w.loseState()
		if s, err := w.try(w.Context(), Options{}); err != nil || s.Created > 0 {
			w.Fatal(s, err)
		}
		rows(6)
	})
}

func TestARowThatWasTakenHalfWrittenIsNotAddedBesideItsWhole(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = `
  people: {from: {file: '*.csv', once: true}, to: {connection: db, table: keyed}, key: id}
  log: {from: {file: '*.csv', once: true}, to: {connection: db, table: log}}`
		w.binary("1.csv", "id,amount\n1,100\n2,2")
		w.finish(engine.Options{})
		w.binary("1.csv", "id,amount\n1,100\n2,200\n3,300\n")
		w.fails("only half written")
		w.sql("DELETE FROM log WHERE id = '2'")
		w.runAll(resume, counts{Created: 1, Updated: 1}, counts{Created: 2, Unchanged: 1})
		w.selects("SELECT sum(amount) FROM log UNION ALL SELECT sum(amount) FROM keyed", "600 600")
	})
}

func TestACorrectedAppendIsNotAddedAgainByALostState(t *testing.T) {
	inWorld(t, simulator.Config{Plugin: simulator.RefuseContaining("lastname", "Bad")}, func(w *world) {
		w.transfer = contacts + ", mode: append"
		w.write("lastname", "A", "Bad")
		w.run(counts{Created: 1, Rejected: 1})
		w.write("lastname", "A", "Good")
		w.run(counts{Created: 1, Unchanged: 1}, resume)
		w.loseState()
		w.fails("under a state that is gone")
	})
}

func TestTwoTransfersMayAppendOneSource(t *testing.T) {
	eachAppend(t, func(w *world, to string, rows func(int)) {
		w.transfers = `
  debit: {from: in.csv, mode: append, fields: {lastname: debit}, ` + to + `}
  credit: {from: in.csv, mode: append, fields: {lastname: credit}, ` + to + `}`
		w.write("debit,credit", "A,B")
		w.runAll(engine.Options{}, counts{Created: 1}, counts{Created: 1})
		w.loseState()
		w.runAll(engine.Options{}, counts{Unchanged: 1}, counts{Unchanged: 1})
		rows(2)
	})
}

func TestWhatWouldStopALaterTransferStopsTheRunBeforeAnyWrite(t *testing.T) {
	for phrase, later := range map[string]string{
		"timezone":                 "{from: in.csv, to: {connection: crm, table: task}, key: subject, fields: {subject: name, scheduledstart: at}}",
		"date_order":               "{from: in.csv, to: {connection: db, table: t}, key: name, types: {day: date}}",
		"from an earlier transfer": "{from: in.csv, " + contacts + ", fields: {firstname: name}}",
	} {
		inWorld(t, simulator.Config{}, func(w *world) {
			w.transfers = "\n  first: {from: in.csv, " + contacts + ", fields: {lastname: name}}\n  later: " + later
			w.write("name,at,day", "A,2026-01-01 10:00,03/04/2026")
			w.fails(phrase)
			if w.writes() > 0 {
				w.Errorf("%s: %d rows were written", phrase, w.writes())
			}
		})
	}
}

func TestASourceTablesPrimaryKeyIsTheKey(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.sql("CREATE TABLE s (id integer PRIMARY KEY, v text)", "INSERT INTO s VALUES (1, 'a'), (2, 'b')", "CREATE TABLE loose (id integer, v text)")
		w.transfers = `
  people: {from: {connection: db, table: s}, to: {connection: db, table: fresh}}`
		w.run(counts{Created: 2})
		w.sql("UPDATE s SET v = 'c' WHERE id = 1")
		w.run(counts{Updated: 1, Unchanged: 1})
		w.transfers = strings.Replace(w.transfers, "fresh", "loose", 1)
		w.run(counts{Created: 2})
		w.sql("UPDATE s SET v = 'd' WHERE id = 1")
		w.fails("repeats 1 row")
	})
}

func TestAWatermarkMissesNeitherALookupNorTheRepeatedHour(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.sql("CREATE TABLE s (id integer PRIMARY KEY, code text, at text)", "CREATE TABLE c (code text, name text)",
			"INSERT INTO s VALUES (1, 'DE', '1999-10-30 12:00:00'), (2, 'DE', '1999-10-31 02:50:00')", "INSERT INTO c VALUES ('DE', 'Germny')")
		const transfer = ` {people: {from: {connection: db, table: s, watermark: at}, to: {connection: db, table: t}, key: id,
  fields: {id: id, country: "=DBLookup('SOURCEDS', 'c', 'code', code, 'name')"}`
		w.transfers = transfer + "}}"
		w.run(counts{Created: 2})
		w.sql("INSERT INTO s VALUES (3, 'DE', '1999-10-31 02:10:00')")
		w.run(counts{Created: 1, Unchanged: 1})
		w.sql("UPDATE c SET name = 'Germany'")
		w.run(counts{Updated: 3})
		w.transfers = transfer + ", stale_lookups: true}}"
		w.sql("UPDATE c SET name = 'Deutschland'")
		w.run(counts{Updated: 2})
	})
}
