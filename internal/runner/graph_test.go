package runner

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/state"
)

// runAll runs the job, whose transfers must finish with those counts.
func (w *world) runAll(o engine.Options, want ...counts) {
	w.Helper()
	s, err := w.tryAll(w.Context(), Options{Options: o})
	if err != nil {
		w.Fatal(err)
	}
	for i, t := range s.Transfers {
		got := t.Counts
		got.Read, got.Requests, got.Throttled = 0, 0, 0
		if got != want[i] {
			w.Fatalf("%s:\n got %+v\nwant %+v\n%+v", t.Name, got, want[i], w.rejectsOf(t.Name))
		}
	}
}

var plain engine.Options

// rejectsOf returns a transfer's rejects, whatever its destination.
func (w *world) rejectsOf(transfer string) []data.Reject {
	w.Helper()
	j, err := w.job()
	if err != nil {
		w.Fatal(err)
	}
	store, err := state.OpenExisting(w.Context(), w.stateDir)
	if err != nil {
		w.Fatal(err)
	}
	defer store.Close()
	rejects, err := Rejects(w.Context(), store, j, j.Transfer(transfer), false)
	if err != nil {
		w.Fatal(err)
	}
	return rejects
}

func (w *world) expectReject(transfer string, i int, phrases ...string) {
	w.Helper()
	r := w.rejectsOf(transfer)[i]
	for _, phrase := range phrases {
		if text := fmt.Sprintf("%s %s=%s %s", r.Origin, r.Column, r.Value, r.Reason()); !strings.Contains(text, phrase) {
			w.Errorf("reject %d of %s is %q, and lacks %q", i, transfer, text, phrase)
		}
	}
}

// show spells a table's rows in order, with each id replaced by its row's name, and "-" for null.
func (w *world) show(table string, columns ...string) string {
	names := map[any]any{}
	for _, t := range simulator.BuiltinTables() {
		for _, row := range w.crm.Rows(t.Name) {
			for _, name := range []string{t.PrimaryName, "lastname", "isocurrencycode", "accountnumber"} {
				if row[name] != nil {
					names[row[t.Name+"id"]] = row[name]
				}
			}
		}
	}
	delete(names, nil)
	var rows []string
	for _, row := range w.crm.Rows(table) {
		var cells []string
		for _, c := range columns {
			v := row[c]
			if name, ok := names[v]; ok {
				v = name
			} else if v == nil {
				v = "-"
			}
			cells = append(cells, fmt.Sprint(v))
		}
		rows = append(rows, strings.Join(cells, "/"))
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

func (w *world) expect(want, table string, columns ...string) {
	w.Helper()
	if got := w.show(table, columns...); got != want {
		w.Errorf("%s:\n got %s\nwant %s", table, got, want)
	}
}

// The contacts stand first, although they must be loaded second.
const crmJob = `
  contacts:
    from: contacts.csv
    to: {connection: crm, table: contact}
    key: lastname
    fields: {lastname: Name, parentcustomerid: {ref: accounts, key: Firm}}
  accounts:
    from: accounts.csv
    to: {connection: crm, table: account}
    key: accountnumber
    fields:
      accountnumber: No
      statuscode: Status
      parentaccountid: {ref: accounts, key: Parent}
      primarycontactid: {ref: contacts, key: Main}
`

var accountColumns = []string{"accountnumber", "parentaccountid", "primarycontactid", "statecode"}

func TestChainsAndCyclesTakeTheFewestWrites(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = crmJob
		w.file("accounts.csv", "No,Parent,Main,Status", "C,B,Teo,Inactive", "B,A,,Active", "A,,,Active")
		w.file("contacts.csv", "Name,Firm", "Teo,C", "Oda,")
		w.runAll(plain, counts{Created: 2}, counts{Created: 3})
		w.expect("A/-/-/0 B/A/-/0 C/B/Teo/1", "account", accountColumns...)
		w.expect("Oda/- Teo/C", "contact", "lastname", "parentcustomerid")
		w.runAll(plain, counts{Unchanged: 2}, counts{Unchanged: 3})
		if w.writes() != 5+2 {
			w.Errorf("%d writes", w.writes())
		}
		w.runAll(full, counts{Unchanged: 2}, counts{Unchanged: 3})

		// A row that is there needs no second write, and a reference can be cleared.
		w.file("accounts.csv", "No,Parent,Main,Status", "C,,Teo,Active", "B,A,Mira,Active", "A,,,Active", "D,A,Oda,Active")
		w.file("contacts.csv", "Name,Firm", "Teo,C", "Oda,", "Mira,D")
		w.runAll(plain, counts{Created: 1, Unchanged: 2}, counts{Created: 1, Updated: 2, Unchanged: 1})
		w.expect("A/-/-/0 B/A/Mira/0 C/-/Teo/0 D/A/Oda/0", "account", accountColumns...)
		if w.writes() != 7+4 {
			w.Errorf("%d writes", w.writes())
		}
	})
}

func TestBrokenReferencesAreRejectsAndLoadOnceMended(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = crmJob
		w.file("accounts.csv", "No,Parent,Main,Status", "A,,,Dormant", "B,A,,Active", "C,,Nobody,Active", "X,Y,,Active", "Y,X,,Active", "Z,Z,,Active")
		w.file("contacts.csv", "Name,Firm", "Teo,A", "Oda,Q")
		w.runAll(plain, counts{Rejected: 2}, counts{Rejected: 6})
		w.expectReject("contacts", 0, "contacts.csv:2 parentcustomerid=A waiting for its row in accounts, which was rejected")
		w.expectReject("contacts", 1, "no row of account has this key")
		w.expectReject("accounts", 1, "parentaccountid=A waiting for")
		w.expectReject("accounts", 2, "primarycontactid=Nobody no row of contact")
		w.expectReject("accounts", 3, "its own ancestor: accounts.csv:5 -> accounts.csv:6 -> accounts.csv:5")
		w.expectReject("accounts", 5, "accounts.csv:7 -> accounts.csv:7")

		w.file("accounts.csv", "No,Parent,Main,Status", "A,,,Active", "B,A,,Active", "C,,Teo,Active")
		w.runAll(plain, counts{Created: 1, Rejected: 1}, counts{Created: 1, Updated: 2})
		w.expect("A/-/-/0 B/A/-/0 C/-/Teo/0", "account", accountColumns...)
	})
}

func TestAReferenceFindsRowsThatRanEarlier(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = crmJob
		for _, number := range []string{"A", "Twice", "twice"} {
			if _, err := w.crm.Put("account", map[string]any{"accountnumber": number}); err != nil {
				w.Fatal(err)
			}
		}
		w.file("contacts.csv", "Name,Firm", "Teo,A", "Oda,Twice")
		if s, err := w.try(w.Context(), Options{Transfers: []string{"contacts"}}); err != nil || s.Created != 1 || s.LookupQueries != 1 {
			w.Fatalf("%+v, %v", s, err)
		}
		w.expectReject("contacts", 0, "contacts.csv:3", "several rows of account")
	})
}

func TestAMissingRowCanBeNullOrADefaultUntilItComes(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = `to: {connection: crm, table: account}, key: accountnumber, fields: {accountnumber: No, name: No,
			parentaccountid: {ref: people, key: Parent, missing: null},
			ownerid: {table: systemuser, match: lastname, key: Owner, default: Marsh}}`
		w.write("No,Parent,Owner", "B,A,Left", "C,A,")
		w.run(counts{Created: 2})
		w.expect("B/-/Marsh C/-/Marsh", "account", "accountnumber", "parentaccountid", "ownerid")
		for _, row := range w.crm.Rows("account") {
			if err := w.crm.Edit("account", row["accountid"].(string), map[string]any{"name": "Edited"}); err != nil {
				w.Fatal(err)
			}
		}
		w.run(counts{Unchanged: 2})
		w.write("No,Parent,Owner", "B,A,Left", "C,A,", "A,,")
		w.run(counts{Created: 1, Updated: 2})
		w.expect("A/- B/A C/A", "account", "accountnumber", "parentaccountid")
	})
}

func TestKillsAndFaultsLeaveTheGraphWhole(t *testing.T) {
	eachSeed(t, func(w *world, random *rand.Rand) {
		w.transfers, w.connection = crmJob, "batch_size: 10"
		var want []string
		edit := func() {
			accounts, contacts := []string{"No,Parent,Main,Status"}, []string{"Name,Firm"}
			want = nil
			for _, i := range random.Perm(40) {
				parent, main, state := fmt.Sprint("A", random.IntN(max(i, 1))), fmt.Sprint("C", random.IntN(2)+i/2), random.IntN(2)
				if i == 0 {
					parent = "-"
				}
				accounts = append(accounts, fmt.Sprintf("A%d,%s,%s,%d", i, strings.Trim(parent, "-"), main, state+1))
				contacts = append(contacts, fmt.Sprintf("C%d,A%d", i, random.IntN(40)))
				want = append(want, fmt.Sprintf("A%d/%s/%s/%d", i, parent, main, state))
			}
			w.file("accounts.csv", accounts...)
			w.file("contacts.csv", contacts...)
			slices.Sort(want)
		}
		for range 4 {
			edit()
			w.kill(time.Duration(random.Int64N(int64(25*time.Second))), Options{})
		}
		edit()
		w.finish(plain)
		w.expect(strings.Join(want, " "), "account", accountColumns...)
		if w.crm.Count("contact") != 40 {
			w.Errorf("%d contacts", w.crm.Count("contact"))
		}
		w.runAll(plain, counts{Unchanged: 40}, counts{Unchanged: 40})
	})
}

func eachQuirk(t *testing.T, test func(*world)) {
	inBulk := simulator.AllQuirks()
	inBulk.RefuseBulk, inBulk.NullKeysClash = false, false
	for name, quirks := range map[string]simulator.Quirks{"as documented": {}, "every quirk": inBulk} {
		t.Run(name, func(t *testing.T) { inWorld(t, simulator.Config{Quirks: quirks}, test) })
	}
}

func TestManyToManyLinks(t *testing.T) {
	eachQuirk(t, func(w *world) {
		w.transfers = `
  crew:
    from: in.csv
    to: {connection: crm, relationship: new_vessel_crew}
    deletes: true
    fields:
      contact: {ref: people, key: Name}
      new_vessel: {table: new_vessel, match: new_hull, key: Hull}
  people: {from: in.csv, to: {connection: crm, table: contact}, key: lastname, key_case: ignore, fields: {lastname: Name}}
  vessels: {from: in.csv, to: {connection: crm, table: new_vessel}, key: new_hull, fields: {new_hull: Hull}}`
		w.write("Name,Hull", "Teo,H/1", "Oda,H/1", "Teo,H/2", "teo,H/2")
		w.runAll(plain, counts{Created: 3, Superseded: 1}, counts{Created: 2, Superseded: 2}, counts{Created: 2, Superseded: 2})
		w.runAll(full, counts{Unchanged: 3, Superseded: 1}, counts{Unchanged: 2, Superseded: 2}, counts{Unchanged: 2, Superseded: 2})
		w.write("Name,Hull", "Oda,H/1", "teo,H/2")
		w.runAll(plain, counts{Unchanged: 2, Deleted: 1}, counts{Unchanged: 2}, counts{Unchanged: 2})
		if s := w.crm.Stats(); len(w.crm.Links("new_vessel_crew")) != 2 || s.Associated != 3 {
			w.Errorf("links %v, after %d associations", w.crm.Links("new_vessel_crew"), s.Associated)
		}
	})
}

const ordersJob = `
  firms: {from: orders.csv, to: {connection: crm, table: account}, key: accountnumber, fields: {accountnumber: Firm}}
  orders:
    from: orders.csv
    to: {connection: crm, table: salesorder}
    key: ordernumber
    fields: {ordernumber: No, name: No, customerid: {ref: firms, key: Firm}}
  lines:
    from: lines.csv
    to: {connection: crm, table: salesorderdetail}
    key: [salesorderid, lineitemnumber]
    fields:
      salesorderid: {ref: orders, key: Order, together: true}
      lineitemnumber: Line
      quantity: Qty
      productid: {ref: products, key: Product}
  products: {from: lines.csv, to: {connection: crm, table: product}, key: productnumber, fields: {productnumber: Product, name: Product}}
`

func TestAnOrderAndItsLinesAreCreatedTogether(t *testing.T) {
	eachQuirk(t, func(w *world) {
		w.transfers = ordersJob
		w.file("orders.csv", "No,Firm", "O1,A", "O2,A", "O3,A")
		w.file("lines.csv", "Order,Line,Product,Qty", "O1,1,P,9", "O2,1,P,1", "O1,2,P,2", "O1,1,P,1", "O2,2,P,many")
		firm, product := counts{Created: 1, Superseded: 2}, counts{Created: 1, Superseded: 4}
		w.runAll(plain, firm, counts{Created: 2, Rejected: 1}, counts{Created: 2, Superseded: 1, Rejected: 2}, product)
		w.expectReject("orders", 0, "one of its rows in lines was rejected", "lines.csv:6")
		w.expect("O1/1/P/1 O1/2/P/2", "salesorderdetail", "salesorderid", "lineitemnumber", "productid", "quantity")
		if s := w.crm.Stats(); s.ByKind["Batch"] != 1 || s.ByKind["CreateMultiple"] != 2 {
			w.Errorf("requests = %v", s.ByKind)
		}

		w.file("lines.csv", "Order,Line,Product,Qty", "O1,1,P,5", "O2,1,P,1", "O1,2,P,2", "O1,3,P,3", "O2,2,P,4")
		firm, product = counts{Unchanged: 1, Superseded: 2}, counts{Unchanged: 1, Superseded: 4}
		w.runAll(plain, firm, counts{Created: 1, Unchanged: 2}, counts{Created: 3, Updated: 1, Unchanged: 1}, product)
	})
}

func TestNoKillLeavesAnOrderWithoutItsLines(t *testing.T) {
	eachSeed(t, func(w *world, random *rand.Rand) {
		w.transfers, w.connection = ordersJob, "batch_size: 4"
		orders, lines := []string{"No,Firm"}, []string{"Order,Line,Product,Qty"}
		for i := range 60 {
			orders, lines = append(orders, fmt.Sprintf("O%d,A", i)), append(lines, fmt.Sprintf("O%d,1,P,1", i), fmt.Sprintf("O%d,2,P,1", i))
		}
		w.file("orders.csv", orders...)
		w.file("lines.csv", lines...)
		for range 5 {
			w.kill(time.Duration(random.Int64N(int64(20*time.Second))), Options{})
			if o, l := w.crm.Count("salesorder"), w.crm.Count("salesorderdetail"); l != 2*o {
				w.Fatalf("%d orders have %d lines", o, l)
			}
		}
		w.finish(plain)
		if w.crm.Count("salesorder") != 60 || w.crm.Count("salesorderdetail") != 120 {
			w.Errorf("%d orders have %d lines", w.crm.Count("salesorder"), w.crm.Count("salesorderdetail"))
		}
	})
}

func TestOpportunitiesAndCasesAreClosedLast(t *testing.T) {
	eachSeed(t, func(w *world, _ *rand.Rand) {
		w.transfers = `
  firms: {from: in.csv, to: {connection: crm, table: account}, key: accountnumber, fields: {accountnumber: Name}}
  deals:
    from: in.csv
    to: {connection: crm, table: opportunity}
    key: name
    fields: {name: Name, statuscode: Status, actualvalue: Value, actualclosedate: Day, customerid: {ref: firms, key: Name}}
  cases:
    from: in.csv
    to: {connection: crm, table: incident}
    key: title
    fields: {title: Name, statecode: State, customerid: {ref: firms, key: Name}}`
		w.write("Name,Status,Value,Day,State", "A,Won,12.5,2020-01-02,1", "B,Out-Sold,0,2020-01-03,2", "C,On Hold,,,0")
		w.runAll(plain, counts{Created: 3}, counts{Created: 3}, counts{Created: 3})
		time.Sleep(time.Hour)
		w.expect("A/1/3/12.5/2020-01-02 B/2/5/0/2020-01-03 C/0/2/-/-", "opportunity", "name", "statecode", "statuscode", "actualvalue", "actualclosedate")
		w.expect("A/1 B/2 C/0", "incident", "title", "statecode")
		w.runAll(full, counts{Unchanged: 3}, counts{Unchanged: 3}, counts{Unchanged: 3})
	})
}

func TestActivitiesNotesAuthorsAndCurrencies(t *testing.T) {
	eachQuirk(t, func(w *world) {
		users := w.crm.Rows("systemuser")
		w.transfers = `
  people: {from: people.csv, to: {connection: crm, table: contact}, key: emailaddress1}
  firms: {from: in.csv, to: {connection: crm, table: account}, key: accountnumber, fields: {accountnumber: Subject}}
  mails:
    from: in.csv
    to: {connection: crm, table: email}
    key: subject
    fields:
      subject: Subject
      overriddencreatedon: Sent
      createdby: {table: systemuser, match: lastname, key: Author}
      regardingobjectid:
        - {ref: firms, key: About, when: "=Kind = 'firm'"}
        - {ref: people, key: About}
      from: {table: systemuser, match: lastname, key: Author}
      to: {ref: people, key: To, split: ";", missing: address}
  notes:
    from: in.csv
    to: {connection: crm, table: annotation}
    key: subject
    fields: {subject: Subject, objectid: {ref: mails, key: Subject}, documentbody: {file: File}}
  products:
    from: in.csv
    to: {connection: crm, table: product}
    key: name
    fields: {name: Subject, price: Price, transactioncurrencyid: {table: transactioncurrency, match: isocurrencycode, key: Currency}}`
		w.file("people.csv", "emailaddress1,lastname", "t@example.com,Teo", "o@example.com,Oda")
		w.file("offer.txt", "hello")
		w.write("Subject,Sent,Author,Kind,About,To,File,Price,Currency",
			fmt.Sprintf("One,1999-01-02T03:04:05Z,%s,firm,Two,t@example.com; x@elsewhere.example,offer.txt,1.125,KWD", users[0]["lastname"]),
			fmt.Sprintf("Two,1998-01-02T03:04:05Z,%s,person,o@example.com,,../offer.txt,1.5,JPY", users[1]["lastname"]))
		two, one := counts{Created: 2}, counts{Created: 1, Rejected: 1}
		w.runAll(plain, two, two, two, one, one)
		w.expect(fmt.Sprintf("One/1999-01-02T03:04:05Z/%s/Two Two/1998-01-02T03:04:05Z/%s/Oda", users[0]["lastname"], users[1]["lastname"]),
			"email", "subject", "createdon", "createdby", "regardingobjectid")
		w.expect("One/aGVsbG8K", "annotation", "subject", "documentbody")
		w.expect("One/1.125/KWD", "product", "name", "price", "transactioncurrencyid")
		w.expectReject("notes", 0, "cannot read the file in the job's folder")
		w.expectReject("products", 0, "price=1.5", "than its currency's 0")
		if parties := w.show("activityparty", "participationtypemask", "partyid", "addressused"); !strings.Contains(parties, "2/-/x@elsewhere.example") || !strings.Contains(parties, "2/Teo/") {
			w.Errorf("parties = %s", parties)
		}
		two, one = counts{Unchanged: 2}, counts{Unchanged: 1, Rejected: 1}
		w.runAll(full, two, two, two, one, one)
	})
}

func TestAnElasticTableKeepsTheRowsThatSucceed(t *testing.T) {
	inWorld(t, simulator.Config{Plugin: simulator.RefuseContaining("new_sensor", "Bad")}, func(w *world) {
		w.transfer = "to: {connection: crm, table: new_reading}, key: [partitionid, new_name], deletes: true"
		lines := []string{"partitionid,new_name,new_sensor"}
		for i := range 700 {
			lines = append(lines, fmt.Sprintf("p%d,r%d,S", i%3, i))
		}
		lines[50] += "Bad"
		w.write(lines...)
		w.run(counts{Created: 699, Rejected: 1})
		lines[50], lines[51], lines[52] = strings.TrimSuffix(lines[50], "Bad"), lines[51]+"2", lines[52]+"Bad"
		w.write(slices.Delete(lines, 690, 695)...)
		w.run(counts{Created: 1, Updated: 1, Unchanged: 692, Rejected: 1, Deleted: 5})
		if w.crm.Count("new_reading") != 695 {
			w.Errorf("%d rows", w.crm.Count("new_reading"))
		}
	})
}

func TestReferencesThatCannotWork(t *testing.T) {
	for fields, want := range map[string]string{
		"parentcustomerid: {ref: acounts, key: lastname}":                `the job has no transfer "acounts"`,
		"parentcustomerid: {table: team, match: name, key: lastname}":    "cannot point to team",
		"parentcustomerid: {table: account, match: nme, key: lastname}":  `did you mean "name"?`,
		"parentcustomerid: {ref: people, key: [lastname, lastname]}":     "key has 2 values",
		"createdby: {ref: people, key: lastname}":                        "cannot point to contact",
		"parentcustomerid: {table: account, key: lastname, split: ';'}":  "for a list of parties",
		"parentcustomerid: {ref: people, key: lastname, together: true}": "together needs",
	} {
		inWorld(t, simulator.Config{}, func(w *world) {
			w.transfer = byEmail + ", fields: {emailaddress1: emailaddress1, " + fields + "}"
			w.write(people(1)...)
			w.fails(want)
			w.fails("job.yaml:2:")
		})
	}
}

func TestAttachmentsAreBatchedByBytes(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = "to: {connection: crm, table: annotation}, key: subject, fields: {subject: Subject, documentbody: {file: File}}"
		w.file("scan.txt", strings.Repeat("x", 1<<20))
		w.file("huge.txt", strings.Repeat("x", 6<<20)) // more than the environment takes
		lines := []string{"Subject,File", "Huge,huge.txt"}
		for i := range 16 {
			lines = append(lines, fmt.Sprintf("N%d,scan.txt", i))
		}
		w.write(lines...)
		w.run(counts{Created: 16, Rejected: 1})
		w.expectReject("people", 0, "in.csv:2")
		if s := w.crm.Stats(); s.ByKind["CreateMultiple"]+s.ByKind["Batch"] < 4 {
			w.Errorf("16 MB went in too few requests: %v", s.ByKind)
		}
	})
}
