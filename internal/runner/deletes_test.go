package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/simulator"
)

const syncedTable = "to: {connection: db, table: t}, key: id, mirror: true, deletes: true"

// numbered returns a source with the ids from 1 to n, but for some.
func numbered(n int, but ...int) []string {
	lines := []string{"id,amount"}
	for id := 1; id <= n; id++ {
		if !slices.Contains(but, id) {
			lines = append(lines, fmt.Sprint(id, ",12345"))
		}
	}
	return lines
}

func inTable(t *testing.T, rows int, test func(*world)) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = syncedTable
		w.write(numbered(rows)...)
		w.run(counts{Created: int64(rows)})
		test(w)
	})
}

func TestOnlyTheLostTailOfAFileIsHeldBack(t *testing.T) {
	for _, rows := range []int{100, 20_000} {
		inTable(t, rows, func(w *world) {
			n := int64(rows)
			w.write(numbered(rows-4, 7)...)
			w.holds("last rows of in.csv", counts{Unchanged: n - 5, Deleted: 1, DeletesHeld: 4})
			w.holds("last rows of in.csv", counts{Unchanged: n - 5, DeletesHeld: 4})
			w.expectReject("people", 3, "delete held back")

			// A file that regains some of them was cut indeed, and may still be.
			w.write(numbered(rows-2, 7)...)
			w.holds("last rows of in.csv", counts{Unchanged: n - 3, DeletesHeld: 2})
			w.write(numbered(rows-2, 7, 8)...)
			w.run(counts{Unchanged: n - 4, Deleted: 3})
			if rejects := w.rejects(); len(rejects) > 0 {
				w.Errorf("still listed: %v", rejects)
			}
		})
	}
}

func TestTrueDeletesNeedNobody(t *testing.T) {
	inTable(t, 5000, func(w *world) {
		w.write(numbered(5003, 10, 5000)...) // new rows follow where the last one was
		w.run(counts{Created: 3, Unchanged: 4998, Deleted: 2})
		reversed := numbered(5003, 10, 5000, 20, 4990)
		slices.Reverse(reversed[1:])
		w.write(reversed...)
		if _, err := w.try(w.Context(), Options{}); stops(err) {
			w.Fatal(err)
		}
		w.write(slices.Delete(reversed, 100, 101)...)
		if s, err := w.try(w.Context(), Options{}); err != nil || s.DeletesHeld > 0 {
			w.Fatal(s, err)
		}
		w.selects("SELECT count(*) FROM t", "4998")
	})
}

func TestAFileThatEndsWithinALineChangesNothing(t *testing.T) {
	for _, kept := range []int{100, 95, 50} {
		inTable(t, 100, func(w *world) {
			text := strings.Join(numbered(kept, 7), "\n")
			if err := os.WriteFile(filepath.Join(w.dir, "in.csv"), []byte(text[:len(text)-3]), 0o666); err != nil {
				w.Fatal(err)
			}
			for range 2 {
				w.holds("in", counts{Unchanged: int64(kept) - 2, Rejected: 1, DeletesHeld: 101 - int64(kept)})
			}
			w.selects("SELECT count(*), min(amount) FROM t", "100|12345")
		})
	}
}

func TestAllowingDeletesReleasesThoseThatWereHeldAndNoOthers(t *testing.T) {
	inTable(t, 100, func(w *world) {
		w.write(numbered(80)...)
		w.holds("max_deletes allows 10", counts{Unchanged: 80, DeletesHeld: 20})
		w.write(numbered(50)...)
		w.holds("max_deletes allows 10", counts{Unchanged: 50, Deleted: 20, DeletesHeld: 30}, allowDeletes)
		w.run(counts{Unchanged: 50, Deleted: 30}, allowDeletes)
	})
}

func TestARetypedKeyKeepsItsRows(t *testing.T) {
	inTable(t, 100, func(w *world) {
		w.sql("CREATE TABLE typed (id integer PRIMARY KEY, amount text)", "INSERT INTO typed SELECT * FROM t", "DROP TABLE t", "ALTER TABLE typed RENAME TO t")
		w.write(numbered(100, 7)...)
		if s := w.run(counts{Unchanged: 99, Deleted: 1}); s.Notes != nil {
			w.Errorf("notes: %q", s.Notes)
		}
	})
}

func TestARowThatMovesBetweenTransfersStays(t *testing.T) {
	for _, to := range []string{byEmail, "to: {connection: db, table: t}, key: emailaddress1, mirror: true"} {
		inWorld(t, simulator.Config{}, func(w *world) {
			w.transfers = fmt.Sprintf("\n  north: {from: n.csv, deletes: true, %s}\n  south: {from: s.csv, deletes: true, %[1]s}", to)
			const header = "emailaddress1,department"
			w.file("n.csv", header, "a@x,N", "b@x,N")
			w.file("s.csv", header, "c@x,S", "d@x,S")
			w.runAll(engine.Options{}, counts{Created: 2}, counts{Created: 2})
			w.file("n.csv", header, "c@x,N", "b@x,N")
			w.file("s.csv", header, "a@x,S", "d@x,S")
			w.runAll(engine.Options{}, counts{Updated: 1, Unchanged: 1}, counts{Updated: 1, Unchanged: 1})
			w.file("n.csv", header, "a@x,N", "b@x,N")
			w.file("s.csv", header, "d@x,S")
			w.runAll(engine.Options{}, counts{Updated: 1, Unchanged: 1, Deleted: 1}, counts{Unchanged: 1})
		})
	}
}

func TestARowThatAFilterSendsToAndFroIsWrittenEachTime(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = fmt.Sprintf(`
  north: {from: in.csv, where: "=amount = 'N'", %s}
  south: {from: in.csv, where: "=amount = 'S'", %[1]s}`, syncedTable)
		for _, region := range []string{"N", "S", "N"} {
			w.write("id,amount", "1,"+region)
			w.finish(engine.Options{})
			w.selects("SELECT amount FROM t", region)
		}
	})
}

func TestADeleteTakesOnlyOurOwnRowsWithIt(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.sql("CREATE TABLE t (id text PRIMARY KEY, amount text)", "CREATE TABLE lines (no text PRIMARY KEY, id text REFERENCES t ON DELETE CASCADE)")
		job := func(more string) {
			w.transfers = "\n  people: {from: in.csv, " + syncedTable + more + "}\n  lines: {from: lines.csv, to: {connection: db, table: lines}, key: no}"
		}
		job("")
		w.write(numbered(40)...)
		w.file("lines.csv", "no,id", "a,1", "b,2")
		w.finish(engine.Options{})
		w.sql("INSERT INTO lines VALUES ('theirs', '2')")
		w.write(numbered(40, 1, 2, 3)...)
		w.file("lines.csv", "no,id")
		w.holds("rows of lines that Sluice did not load", counts{Unchanged: 37, Deleted: 2, DeletesHeld: 1})
		w.selects("SELECT no FROM lines ORDER BY no", "b theirs")
		job(", cascade: lines")
		w.run(counts{Unchanged: 37, Deleted: 1})
	})
}

func TestADeleteInDataverseSparesAParentWithOthersRows(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = `
  people: {from: in.csv, to: {connection: crm, table: salesorder}, key: ordernumber, deletes: true, max_deletes: 9}
  lines: {from: lines.csv, to: {connection: crm, table: salesorderdetail}, key: [salesorderid, lineitemnumber], fields: {salesorderid: {ref: people, key: no}, lineitemnumber: line}}`
		w.write("ordernumber", "A", "B", "C")
		w.file("lines.csv", "no,line", "A,1", "B,1")
		w.finish(engine.Options{})
		w.put("salesorderdetail", map[string]any{"salesorderid": w.idOf("salesorder", "ordernumber", "B"), "lineitemnumber": 2})
		w.write("ordernumber", "C")
		w.file("lines.csv", "no,line")
		w.holds("rows of salesorderdetail", counts{Unchanged: 1, Deleted: 1, DeletesHeld: 1})
		w.run(counts{Unchanged: 1, Deleted: 1}, allowDeletes)
	})
}

func TestAnOrphanHoldsBackOnlyWhatItMayBe(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = `
  people: {from: in.csv, to: {connection: crm, table: salesorderdetail}, key: [salesorderid, lineitemnumber], deletes: true, max_deletes: 9,
    fields: {salesorderid: {table: salesorder, match: ordernumber, key: no}, lineitemnumber: line}}`
		for _, number := range []string{"A", "B", "C", "D", "Z"} {
			w.put("salesorder", map[string]any{"ordernumber": number})
		}
		w.write("no,line", "A,1", "B,1", "B,2", "C,1", "D,3", "Z,9")
		w.run(counts{Created: 6})
		if err := w.crm.Delete("salesorder", w.idOf("salesorder", "ordernumber", "A")); err != nil {
			w.Fatal(err)
		}
		w.write("no,line", "A,1", "B,2", "C,1", "D,3", "Z,9")
		w.run(counts{Unchanged: 4, Rejected: 1, Deleted: 1})

		// An order that somebody has renumbered keeps its lines, and the others go on.
		w.change("salesorder", "ordernumber", "D", map[string]any{"ordernumber": "E"})
		w.write("no,line", "A,1", "C,1", "D,3", "Z,9")
		w.holds("in.csv:4 cannot be read", counts{Unchanged: 2, Rejected: 2, Deleted: 1, DeletesHeld: 1})
		w.write("no,line", "A,1", "D,3", "Z,9")
		w.holds("in.csv:4 cannot be read", counts{Unchanged: 1, Rejected: 2, Deleted: 1, DeletesHeld: 1})
	})
}
