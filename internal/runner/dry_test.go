package runner

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/simulator"
)

// company is a job with a cycle, a hierarchy, states, links and deep insert.
const company = `
  accounts:
    from: accounts.csv
    to: {connection: crm, table: account}
    key: accountnumber
    deletes: ${DELETES}
    fields:
      accountnumber: No
      name: Name
      revenue: Revenue
      parentaccountid: {ref: accounts, key: Parent}
      primarycontactid: {ref: contacts, key: Main}
      statuscode: Status
  contacts:
    from: contacts.csv
    to: {connection: crm, table: contact}
    key: emailaddress1
    fields: {emailaddress1: Mail, lastname: Name, parentcustomerid: {ref: accounts, key: Account}}
  vessels:
    from: vessels.csv
    to: {connection: crm, table: new_vessel}
    key: new_hull
    fields: {new_hull: Hull, new_operator: {ref: accounts, key: Account}}
  crew:
    from: vessels.csv
    to: {connection: crm, relationship: new_vessel_crew}
    fields: {new_vessel: {ref: vessels, key: Hull}, contact: {ref: contacts, key: Sailor}}
  orders:
    from: orders.csv
    to: {connection: crm, table: salesorder}
    key: ordernumber
    fields: {ordernumber: No, name: Name, customerid: {ref: accounts, key: Account}}
  lines:
    from: orders.csv
    to: {connection: crm, table: salesorderdetail}
    key: [salesorderid, lineitemnumber]
    fields: {salesorderid: {ref: orders, key: No, together: true}, lineitemnumber: Line, productdescription: Name}
`

// populate writes the company's sources. With flaws, some rows are repeated, invalid or orphaned.
func (w *world) populate(random *rand.Rand, size int, flaws bool) {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	other := func(format string, below int) string {
		switch {
		case flaws && random.IntN(15) == 0:
			return fmt.Sprintf(format, 9999)
		case below == 0 || random.IntN(4) == 0:
			return ""
		}
		return fmt.Sprintf(format, random.IntN(below))
	}
	name := func() string {
		if flaws && random.IntN(15) == 0 {
			return strings.Repeat("x", 400)
		}
		return pick("Ash", "Birch", "A name that is too long to be kept whole")
	}
	accounts, contacts := []string{"No,Name,Revenue,Parent,Main,Status"}, []string{"Mail,Name,Account"}
	vessels, orders := []string{"Hull,Account,Sailor"}, []string{"No,Name,Account,Line"}
	for i := range size {
		if flaws && random.IntN(10) == 0 {
			i = random.IntN(size)
		}
		accounts = append(accounts, fmt.Sprintf("A%d,%s,%s,%s,%s,%s", i, name(), pick("1.50", "20", ""), other("A%d", i), other("c%d@x", size), pick("Active", "Active", "Inactive")))
		contacts = append(contacts, fmt.Sprintf("c%d@x,%s,%s", i, name(), other("A%d", size)))
		vessels = append(vessels, fmt.Sprintf("H%d,%s,c%d@x", i, other("A%d", size), random.IntN(size)))
		orders = append(orders, fmt.Sprintf("O%d,Order,A%d,%d", i/2, i/2, i%2+1))
	}
	w.file("accounts.csv", accounts...)
	w.file("contacts.csv", contacts...)
	w.file("vessels.csv", vessels...)
	w.file("orders.csv", orders...)
}

// fingerprint spells every file of the state, and of the job's folder.
func (w *world) fingerprint() (all string) {
	for _, dir := range []string{w.stateDir, w.dir} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path)
			all += fmt.Sprintf("%s %x\n", path, sha256.Sum256(content))
			return nil
		})
	}
	return all
}

// dryThenReal checks that a dry run writes nothing, and that the run then gives its counts.
func (w *world) dryThenReal(o Options) (dry Summary) {
	w.Helper()
	files, writes := w.fingerprint(), w.writes()
	o.DryRun = true
	dry, dryErr := w.tryAll(w.Context(), o)
	if after := w.fingerprint(); after != files || w.writes() != writes {
		w.Fatalf("the dry run wrote:\n%s\n%s", files, after)
	}
	o.DryRun = false
	real, err := w.tryAll(w.Context(), o)
	if (err == nil) != (dryErr == nil) {
		w.Fatalf("the dry run gave %v, and the run %v", dryErr, err)
	}
	for i, t := range real.Transfers {
		got, want := dry.Transfers[i].Counts, t.Counts
		got.Requests, want.Requests = 0, 0
		if got != want || !reflect.DeepEqual(dry.Transfers[i].Causes, t.Causes) {
			w.Fatalf("%s:\n dry %+v %v\nreal %+v %v", t.Name, got, dry.Transfers[i].Causes, want, t.Causes)
		}
	}
	return dry
}

func eachCalmSeed(t *testing.T, test func(*world, *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			inWorld(t, simulator.Config{}, func(w *world) { test(w, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func TestADryRunGivesTheCountsOfADataverseRun(t *testing.T) {
	eachCalmSeed(t, func(w *world, random *rand.Rand) {
		w.transfers = strings.Replace(company, "${DELETES}", "false", 1)
		for round := range 4 {
			w.populate(random, 20+5*round, true)
			w.dryThenReal(Options{Options: engine.Options{Full: round == 2}})
		}
	})
}

func TestADryRunGivesTheCountsOfASQLRun(t *testing.T) {
	eachCalmSeed(t, func(w *world, random *rand.Rand) {
		for range 6 {
			mirror := random.IntN(2) == 0
			mode := []string{"upsert", "upsert", "insert", "update"}[random.IntN(4)]
			w.transfers = fmt.Sprintf(`
  items: {from: a.csv, to: {connection: db, table: items}, key: id, types: {id: int, v: int, amount: "decimal(6,2)"}, mirror: %t, deletes: %[1]t, where: '="id" <> 7'}
  later: {from: b.csv, to: {connection: db, table: items}, key: id, newest: v, mode: %s}
  kids: {from: b.csv, to: {connection: db, table: kids}, key: id, fields: {id: id, item: {ref: items, key: v}}}
  onward: {from: {connection: db, table: items}, to: {connection: db, table: again}, key: id}
  whole: {from: {connection: db, table: again}, to: {connection: db, table: whole}, mode: replace}
  out: {from: {connection: db, table: whole}, to: out.csv}
`, mirror, mode)
			for _, name := range []string{"a.csv", "b.csv"} {
				lines := []string{"id,v,amount"}
				for range 40 {
					lines = append(lines, fmt.Sprintf("%d,%d,%s", random.IntN(15), random.IntN(18), []string{"1.5", "1.50", "2", "", "1.234"}[random.IntN(5)]))
				}
				w.file(name, lines...)
			}
			w.dryThenReal(Options{})
		}
	})
}

func TestADryRunCountsTheOperations(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write(people(1000)...)
		if got := *w.dryThenReal(Options{}).Transfers[0].Operations; got < 1001 || got > 1010 {
			t.Errorf("1,000 new rows would take %d operations", got)
		}
		w.transfer = contacts + ", mode: append"
		w.dryThenReal(Options{})
		w.dryThenReal(Options{})
	})
}
