package connector_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/formula/formulatest"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testserver"
)

// erp has the tables that generated formulas read, with every mix of their values in source.
func erp(t *testing.T) *testserver.DB {
	db := testserver.SQLite(t)
	db.Run(
		"CREATE TABLE Country (Code text, Name text); INSERT INTO Country VALUES ('DK', 'Denmark'), ('NO', 'Norway'), ('CG', 'Congo'), ('CG', 'Zaire')",
		"CREATE TABLE Party (Id text, Address text); INSERT INTO Party VALUES ('1', '10'), ('2', '20'), ('3', NULL), ('a', '1'), ('10', 'DK')",
		"CREATE TABLE Address (Id integer, City text, Country text); INSERT INTO Address VALUES (10, 'Aarhus', 'DK'), (20, 'Oslo', 'NO')",
		"CREATE TABLE Setup (Currency text); INSERT INTO Setup VALUES ('EUR')",
		`CREATE TABLE source (id integer PRIMARY KEY, s text, n integer, mixed);
		INSERT INTO source (s, n, mixed) SELECT * FROM (VALUES (NULL), ('1'), ('a'), ('DK'), ('CG')), (VALUES (NULL), (0), (2), (10)), (VALUES (NULL), ('DK'), (1), (2.5))`)
	return db
}

// outcome runs a job that writes to standard output, and returns the rows, the counts, the rejects and any error.
func (s *site) outcome(text string) (string, *runner.Summary) {
	var out bytes.Buffer
	dir, ctx := s.t.TempDir(), s.t.Context()
	run, err := runner.Prepare(ctx, s.job(text), runner.Options{Resources: []driver.Resource{s.hubs}, State: dir, Stdout: &out})
	if err != nil {
		return "invalid", nil
	}
	defer run.Close()
	summary, err := run.Execute(ctx)
	c := summary.Transfers[0]
	fmt.Fprintf(&out, "read %d, created %d, filtered %d, rejected %d: %v\n", c.Read, c.Created, c.Filtered, c.Rejected, err)
	rejects, err := run.Rejects(ctx, run.Transfers[0])
	fmt.Fprintln(&out, rejects, err)
	return out.String(), &summary
}

func TestRemoteResultsEqualLocalOnes(t *testing.T) {
	db, s := erp(t), newSite(t)
	s.reading("plant/erp")
	log := s.start("hub: ws://%s\nname: plant\ntoken: %s\nconnections: {erp: {url: %q, tables: '*'}}", s.address, token, db.URL)
	rapid.Check(t, func(t *rapid.T) {
		draw := func(kind rune, depth int) string {
			return formulatest.Scatter(t, formulatest.Draw(t, kind, depth), "here")
		}
		transfer := "transfers:\n  t:\n    from: {connection: x, table: source}\n    to: {file: '-', format: jsonl}\n    key: id\n"
		if rapid.Bool().Draw(t, "filtered") {
			transfer += fmt.Sprintf("    where: %q\n", "="+strings.ReplaceAll(draw('B', 2), "SkipField()", "null"))
		}
		transfer += "    fields:\n      id: id\n      plain: " + rapid.SampledFrom([]string{"id", "s", "mixed"}).Draw(t, "plain") + "\n"
		for i, kind := range "TNB" {
			transfer += fmt.Sprintf("      f%d: %q\n", i, "="+draw(kind, 3))
		}
		with := func(x string) string {
			text, _ := s.outcome(fmt.Sprintf("connections: {x: %s, here: %q}\n%s", x, db.URL, transfer))
			return text
		}
		local := with(fmt.Sprintf("%q", db.URL))
		if local == "invalid" {
			t.Skip("such as a literal that is no number")
		}
		for _, x := range []string{"'connector://plant/erp'", "{url: 'connector://plant/erp', formulas: central}"} {
			if remote := with(x); remote != local {
				t.Fatalf("%s\nthrough %s gives\n%s\nand locally\n%s", transfer, x, remote, local)
			}
		}
	})
	if strings.Contains(log.String(), "leaving the formulas to the hub") {
		t.Errorf("not all was computed on the connector:\n%s", log)
	}
}

func TestWhatIsComputedOrFilteredOnTheConnectorDoesNotCrossTheLink(t *testing.T) {
	db, s := testserver.SQLite(t), newSite(t)
	db.Run(`CREATE TABLE t (id integer PRIMARY KEY, note text, scan text);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 5000) INSERT INTO t SELECT i, hex(randomblob(200)), hex(randomblob(200)) FROM n`)
	s.reading("plant/erp")
	link := testserver.NewRelay(t, s.address)
	s.start("hub: ws://%s\nname: plant\ntoken: %s\nconnections: {erp: {url: %q, tables: t}}", link.Address, token, db.URL)
	cost := func(formulas string) (rows string, sent int64, lookups runner.LookupSummary) {
		before := link.Up.Load()
		rows, summary := s.outcome(`connections: {x: {url: 'connector://plant/erp', formulas: ` + formulas + `}}
transfers:
  t:
    from: {connection: x, table: t}
    to: {file: '-', format: csv}
    where: =Mod(id, 100) = 0
    fields:
      note: note
      size: =Len(scan) + Len(DBLookup('SOURCEDS', 't', 'id', id + 1, 'scan'))`)
		return rows, link.Up.Load() - before, summary.Transfers[0].Lookups[0]
	}
	central, all, _ := cost("central")
	beside, few, lookups := cost("connector")
	if beside != central || few*20 > all || lookups.Calls != 50 || lookups.NoMatch != 1 {
		t.Errorf("sent %d bytes against %d, looked up %+v, and the rows are the same: %t", few, all, lookups, beside == central)
	}
}

func TestTextWithTwoReadingsIsSettledAsItIsLocally(t *testing.T) {
	db, s := testserver.SQLite(t), newSite(t)
	db.Run(`CREATE TABLE t (settled text, open text);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 3000) INSERT INTO t SELECT '03/04/2026', '03/04/2026' FROM n;
		INSERT INTO t VALUES ('25/12/2026', NULL)`)
	s.serve(db, "tables: t")
	for column, want := range map[string]string{"settled": "2026-04-03", "open": "date_order"} {
		transfer := "\ntransfers: {t: {from: {connection: x, table: t}, to: {file: '-', format: csv}, fields: {day: '=ToDate(" + column + ")'}}}"
		local, _ := s.outcome(fmt.Sprintf("connections: {x: %q}", db.URL) + transfer)
		remote, _ := s.outcome("connections: {x: 'connector://plant/erp'}" + transfer)
		if remote != local || !strings.Contains(remote, want) {
			t.Errorf("%s gives\n%.300s\nand locally\n%.300s", column, remote, local)
		}
	}
}
