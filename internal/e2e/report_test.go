//go:build unix

package e2e

import (
	"fmt"
	"html"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/internal/testserver/browser"
)

var headlinePattern = regexp.MustCompile(`<p class="headline (\w+)">(.*)</p>`)

// wantHeadline checks the colour of job.yaml's report, and that its headline has the phrases.
func (w *workspace) wantHeadline(tone string, phrases ...string) (page string) {
	w.t.Helper()
	w.run(0, "report", "job.yaml", "--out", "report.html")
	page = w.read("report.html")
	found := headlinePattern.FindStringSubmatch(page)
	lacks := func(phrase string) bool { return !strings.Contains(html.UnescapeString(found[2]), phrase) }
	if found[1] != tone || slices.ContainsFunc(phrases, lacks) {
		w.t.Errorf("the headline is %s: %s\nwant %s, with %q", found[1], found[2], tone, phrases)
	}
	return page
}

func withMigration(t *testing.T) *workspace {
	w := newWorkspace(t)
	if err := os.CopyFS(w.dir, os.DirFS("../../examples/crm-migration")); err != nil {
		t.Fatal(err)
	}
	os.RemoveAll(w.path(".sluice")) // of somebody who has tried the example
	w.write("job.yaml", "name: Contoso \"EU\" <CRM>\n"+w.read("job.yaml"))
	return w
}

func (w *workspace) edit(name, old, replacement string) {
	w.t.Helper()
	if !strings.Contains(w.read(name), old) {
		w.t.Fatalf("%s lacks %q:\n%s", name, old, w.read(name))
	}
	w.write(name, strings.Replace(w.read(name), old, replacement, 1))
}

func TestTheReportIsAboutTheJobAndNotItsLastRun(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", `connections: {crm: "dataverse+sim:crm"}
transfers:
  people: {from: people.csv, to: {connection: crm, table: contact}, key: lastname}
  firms: {from: firms.csv, to: {connection: crm, table: account}, key: name}`)
	w.write("people.csv", "lastname,numberofchildren\nAho,0\nAho,1\nBerg,2\nCruz,3\n")
	w.write("firms.csv", "name\nFjord\n")
	w.run(0, "run", "job.yaml", "people", "--limit", "2")
	w.wantHeadline("mixed", "Not run: firms", "people took only the first 2 rows")
	first := w.run(0, "run", "job.yaml", "--json").summary().Run
	w.wantHeadline("mixed", "Not verified: people, firms")
	w.run(0, "verify", "job.yaml", "firms")
	w.wantHeadline("mixed", "Not verified: people.")
	w.run(0, "verify", "job.yaml")
	w.run(0, "run", "job.yaml") // it writes nothing, so the verification holds
	w.wantHeadline("good", "the destination matches the source", "Superseded by another row with the same key: 1 row of people")

	w.edit("people.csv", "Berg,2", "Berg,5")
	w.run(0, "run", "job.yaml", "firms")
	w.run(3, "verify", "job.yaml")
	w.wantHeadline("bad", "differs from the source in 1 row of people")
	w.run(0, "run", "job.yaml", "firms")
	w.wantHeadline("bad", "differs from the source in 1 row of people")
	w.run(0, "run", "job.yaml", "people")
	w.wantHeadline("mixed", "which superseded the last verification: people")

	// A repair runs only people, and leaves the extra firm.
	w.edit("people.csv", "Berg,5", "Berg,6")
	w.edit("firms.csv", "Fjord", "Holm")
	w.run(0, "run", "job.yaml", "firms")
	w.run(3, "verify", "job.yaml", "--repair")
	w.wantHeadline("bad", "differs from the source in 1 row of firms")

	w.edit("firms.csv", "Holm", "Holm\nFjord")
	w.edit("people.csv", "Cruz,3", "Cruz,many")
	w.run(3, "run", "job.yaml")
	w.run(0, "run", "job.yaml", "firms")
	w.run(0, "verify", "job.yaml")
	w.wantHeadline("mixed", "Rejected: 1 row of people")

	w.edit("people.csv", "Cruz,many", "Cruz,4")
	w.run(0, "run", "job.yaml")
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml")
	w.wantHeadline("good")
	w.run(0, "undo", "job.yaml", "--yes")
	w.wantHeadline("bad", "wrote for people has been undone")
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml")
	w.wantHeadline("good")

	if page := w.run(0, "report", "job.yaml", "--run", first).stdout.String(); !strings.Contains(page, "The job has run since") || strings.Contains(page, "Rejected:") {
		t.Errorf("the report of the first run is\n%s", page)
	}
}

func TestCountsAddUpOverTheAttemptsOfARun(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"key: k", "mode: append"} {
		w, db := newWorkspace(t), testserver.Postgres(t)
		g := newGatedTable(w, db)
		w.sqlJob("job.yaml", db, "transfers: {t: {from: rows.csv, to: {connection: db, table: t}, batch_size: 20, "+settings+"}}")
		counts := func(read, created int) string {
			return fmt.Sprintf("<td>%d</td><td>%d</td><td>0</td><td>0</td>", read, created)
		}
		run := w.start("run", "job.yaml")
		g.reached()
		w.await("the progress to be stored", func() bool {
			return strings.Contains(w.wantHeadline("mixed", "under way"), counts(gatedRows/2, gatedRows/2))
		})
		run.kill()
		if page := w.wantHeadline("bad", "was cut off"); !strings.Contains(page, counts(gatedRows/2, gatedRows/2)) {
			t.Errorf("%s: the run that was cut off shows\n%s", settings, page)
		}
		g.open()
		w.run(0, "run", "job.yaml")
		if page := w.wantHeadline("mixed", "Not verified"); !strings.Contains(page, counts(gatedRows, gatedRows)) || !strings.Contains(page, "in 2 attempts") {
			t.Errorf("%s: the resumed run shows\n%s", settings, page)
		}
	}
}

func TestARowThatLandsAfterAKillCountsAsCreated(t *testing.T) {
	t.Parallel()
	var held atomic.Bool
	killed := make(chan struct{})
	land := sync.OnceFunc(func() { close(killed) })
	defer land()
	crm, location := serveDataverse(t, simulator.Config{Plugin: func(string, map[string]any) error {
		held.Store(true)
		<-killed
		return nil
	}})
	w := newWorkspace(t)
	w.write("in.csv", "lastname\nAho\nBerg\nCruz\n")
	w.write("job.yaml", "connections: {crm: '"+location+"'}\ntransfers: {t: {from: in.csv, to: {connection: crm, table: contact}, key: lastname}}")
	run := w.start("run", "job.yaml")
	w.await("the request", held.Load)
	run.kill()
	land()
	w.await("its rows", func() bool { return len(crm.Rows("contact")) > 0 })
	w.run(0, "run", "job.yaml")
	if page := w.wantHeadline("mixed"); !strings.Contains(page, "<td>3</td><td>3</td><td>0</td><td>0</td>") {
		t.Errorf("the report is\n%s", page)
	}
}

func TestTheReportNamesThingsAsACustomerKnowsThem(t *testing.T) {
	t.Parallel()
	w, b := withMigration(t), browser.Start(t)
	w.run(0, "run", "job.yaml")
	w.write("order_lines.csv", w.read("order_lines.csv")+"SO-1001,3,Chain,many,1\n")
	w.run(3, "run", "job.yaml")
	w.edit("opportunities.csv", "A-200,9500,Out-Sold", "A-300,1234567.5,Canceled")
	w.edit("order_lines.csv", "Fender,9", "Fender,10")
	out := w.run(3, "verify", "job.yaml", "--out", "wrong.csv").stdout.String()
	w.wantHeadline("bad")
	b.Open("file://" + w.path("report.html"))
	guid := regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-`)
	for _, text := range []string{out, b.Text(), w.read("wrong.csv")} {
		for _, phrase := range []string{"Brelmoor Paper (A-200)", "Quillfen Dyeworks (A-300)", "Out-Sold", "Canceled", "1,234,567.50", "9,500.00", "Fleet refit (SO-1001), 2"} {
			if !strings.Contains(text, phrase) || guid.MatchString(text) {
				t.Errorf("this lacks %q, or has a GUID:\n%s", phrase, text)
			}
		}
	}
	const looks = `[document.querySelector('h1').textContent, document.querySelectorAll('.node.good').length, document.querySelectorAll('.node.bad').length,
		document.querySelectorAll('.edge').length, document.querySelectorAll('line.mean').length, getComputedStyle(document.querySelector('.sign-off')).breakInside,
		document.querySelector('.sign-off').innerText.includes('differs from the source'), document.styleSheets[1].cssRules[0].cssRules[0].style.content]`
	if got, want := b.Value(looks), `Contoso "EU" <CRM>,5,2,8,3,avoid,true,"Contoso \"EU\" <CRM>"`; got != want {
		t.Errorf("the title, good and bad transfers, references, means, sign-off and printed header are\n%s, want\n%s", got, want)
	}
	b.CheckLayout("report-migration")
}
