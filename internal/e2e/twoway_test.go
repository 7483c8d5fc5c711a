package e2e

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
)

var (
	syncEdits = flag.Int("sync-edits", 200, "how many edits TestSyncSoak makes")
	syncKills = flag.Int("sync-kills", 5, "how many runs TestSyncSoak kills")
	syncSeed  = flag.Uint64("sync-seed", 1, "fixes the edits of TestSyncSoak")
)

const (
	syncedTable = `CREATE SEQUENCE numbers;
		CREATE TABLE customer (no varchar(20) PRIMARY KEY DEFAULT 'C' || nextval('numbers'), tag text, name text, phone text, city text)`
	syncedFields = `
syncs:
  customers:
    between: {erp: customer, crm: account}
    pair: {erp: no, crm: accountnumber}
    fields: [{erp: tag, crm: description}, {erp: name, crm: name}, {erp: phone, crm: telephone1}, {erp: city, crm: address1_city}]
`
)

// editedColumns are those that people edit, in the database and in Dataverse.
var editedColumns = [][2]string{{"name", "name"}, {"phone", "telephone1"}, {"city", "address1_city"}, {"no", "accountnumber"}}

// editors edit both sides of a sync, and know which of their edits nobody has replaced. A record is known by its tag.
type editors struct {
	*workspace
	db     *testserver.DB
	crm    *simulator.Server
	random *rand.Rand
	// standing has, for each record and column, the values that no person has overwritten.
	standing [][]map[string]bool
	edits    int
}

func (e *editors) nextValue() string {
	e.edits++
	return fmt.Sprint("e", e.edits)
}

func (e *editors) act() {
	if len(e.standing) < 20 || e.random.IntN(25) == 0 {
		e.create()
		return
	}
	record, column, value := e.random.IntN(len(e.standing)), e.random.IntN(len(editedColumns)-1), e.nextValue()
	edit := e.editDatabase
	if e.random.IntN(2) == 0 {
		edit = e.editDataverse
		if e.random.IntN(20) == 0 {
			column = len(editedColumns) - 1
		}
	}
	if old, found := edit(fmt.Sprint("t", record), column, value); found {
		delete(e.standing[record][column], old)
		e.standing[record][column][value] = true
	} else {
		e.edits-- // the row has not reached that side yet
	}
}

func (e *editors) create() {
	tag, name := fmt.Sprint("t", len(e.standing)), e.nextValue()
	e.standing = append(e.standing, []map[string]bool{{name: true}, {}, {}, {}})
	if e.random.IntN(2) == 0 {
		e.db.Run(fmt.Sprintf("INSERT INTO customer (tag, name) VALUES ('%s', '%s')", tag, name))
	} else if _, err := e.crm.Put("account", map[string]any{"description": tag, "name": name}); err != nil {
		e.t.Error(err)
	}
}

func (e *editors) editDatabase(tag string, column int, value string) (old string, found bool) {
	name := editedColumns[column][0]
	err := e.db.QueryRow(fmt.Sprintf(`UPDATE customer c SET %[1]s = $1 FROM (SELECT no, %[1]s AS old FROM customer WHERE tag = $2 FOR UPDATE) was
		WHERE c.no = was.no RETURNING coalesce(was.old, '')`, name), value, tag).Scan(&old)
	if err != nil && err != sql.ErrNoRows {
		e.t.Error(err)
	}
	return old, err == nil
}

// editDataverse reads a row and writes it on that condition, so that it knows which value it has replaced.
func (e *editors) editDataverse(tag string, column int, value string) (old string, found bool) {
	name := editedColumns[column][1]
	for {
		var page struct{ Value []map[string]any }
		got := e.request(http.MethodGet, "accounts?$filter=description%20eq%20'"+tag+"'", "", "")
		if err := json.Unmarshal(got.Body.Bytes(), &page); err != nil || len(page.Value) == 0 {
			return "", false
		}
		row := page.Value[0]
		old, _ = row[name].(string)
		if old == "" && name == "accountnumber" { // it is for the database to assign
			return "", false
		}
		got = e.request(http.MethodPatch, fmt.Sprintf("accounts(%s)", row["accountid"]), row["@odata.etag"].(string), fmt.Sprintf("{%q: %q}", name, value))
		if got.Code == http.StatusNoContent {
			return old, true
		}
	}
}

func (e *editors) request(method, path, version, body string) *httptest.ResponseRecorder {
	r, got := httptest.NewRequest(method, "/api/data/v9.2/"+path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header = http.Header{"Authorization": {"Bearer person"}, "Content-Type": {"application/json"}}
	if version != "" {
		r.Header.Set("If-Match", version)
	}
	e.crm.ServeHTTP(got, r)
	return got
}

// rows returns each side's values of the edited columns, by tag. It fails if a record has no row on a side, or several.
func (e *editors) rows() (sides [2]map[string][]string) {
	sides = [2]map[string][]string{{}, {}}
	lines := [2][]string{strings.Fields(e.db.Text("SELECT string_agg(concat(tag, ',', name, ',', phone, ',', city, ',', no), ' ') FROM customer"))}
	for _, row := range e.crm.Rows("account") {
		line := fmt.Sprint(row["description"])
		for _, column := range editedColumns {
			value, _ := row[column[1]].(string)
			line += "," + value
		}
		lines[1] = append(lines[1], line)
	}
	for s := range lines {
		for _, line := range lines[s] {
			cells := strings.Split(line, ",")
			sides[s][cells[0]] = cells[1:]
		}
		if len(lines[s]) != len(e.standing) || len(sides[s]) != len(e.standing) {
			e.t.Fatalf("side %d has %d rows for %d of the %d records", s, len(lines[s]), len(sides[s]), len(e.standing))
		}
	}
	return sides
}

// check fails if an edit is on neither side, or if the sides differ and that is not a listed conflict. It counts the conflicts.
func (e *editors) check() (conflicts int) {
	sides, listed := e.rows(), e.run(0, "rejects", "job.yaml", "--json").stdout.String()
	for record, columns := range e.standing {
		tag := fmt.Sprint("t", record)
		for c, standing := range columns {
			erp, crm := sides[0][tag][c], sides[1][tag][c]
			for value := range standing {
				if value != erp && value != crm {
					e.t.Errorf("%s of %s: the edit to %s is lost; the sides have %q and %q", editedColumns[c][0], tag, value, erp, crm)
				}
			}
			if erp == crm {
				continue
			}
			conflicts++
			if !strings.Contains(listed, cmp.Or(erp, crm)+`\"`) {
				e.t.Errorf("%s of %s: the sides have %q and %q, and no conflict is listed", editedColumns[c][0], tag, erp, crm)
			}
		}
	}
	return conflicts
}

// settle runs the sync to its end, checks it, and has every conflict settled for one side.
func (e *editors) settle() (conflicts int) {
	p := e.start("run", "job.yaml")
	_ = p.Wait() // its rejects are checked
	conflicts = e.check()
	if want := min(conflicts, 1) * 3; p.ProcessState.ExitCode() != want {
		e.t.Fatalf("exit %d with %d conflicts\n%s%s", p.ProcessState.ExitCode(), conflicts, &p.stdout, &p.stderr)
	}
	if conflicts == 0 {
		return 0
	}
	winner := e.random.IntN(2)
	for tag, row := range e.rows()[winner] {
		record, _ := strconv.Atoi(tag[1:])
		for c, value := range row {
			e.standing[record][c] = map[string]bool{value: true}
		}
	}
	e.run(0, "resolve", "job.yaml", "customers", "--all", "--side", []string{"erp", "crm"}[winner])
	e.run(0, "run", "job.yaml")
	return conflicts
}

// TestSyncSoak edits both sides all the while, kills the sync at any moment, and breaks its requests.
func TestSyncSoak(t *testing.T) {
	for name, settings := range map[string]string{"read whole": "", "by their changes": "    changes: [erp, crm]\n"} {
		t.Run(name, func(t *testing.T) {
			e := &editors{workspace: newWorkspace(t), db: testserver.Postgres(t), random: rand.New(rand.NewPCG(*syncSeed, 0))}
			var unreliable *unreliableWrites
			e.crm, unreliable = serveUnreliably(t, *syncSeed)
			e.db.Run(syncedTable)
			e.write("job.yaml", fmt.Sprintf("connections: {erp: %q, crm: {url: %q, users: {token: t}}}", e.db.URL, unreliable.location)+syncedFields+settings)
			defer e.run(0, "forget", "job.yaml", "--yes")
			conflicts, began := 0, time.Now()
			e.run(0, "run", "job.yaml")
			span := 3 * time.Since(began) // about as long as a run with work takes
			for kills := 0; kills < *syncKills && !t.Failed(); {
				p, ended := e.start("run", "job.yaml"), make(chan struct{})
				killer := time.AfterFunc(time.Duration(e.random.Float64()*float64(span)), func() { _ = p.Process.Kill() })
				go func() {
					_ = p.Wait()
					close(ended)
				}()
				for goal := *syncEdits * (kills + 1) / *syncKills; e.edits < goal; {
					e.act()
					time.Sleep(span * time.Duration(*syncKills) / time.Duration(2**syncEdits))
				}
				<-ended
				killer.Stop()
				switch code := p.ProcessState.ExitCode(); code {
				case -1:
					kills++
					span += span / 10
					if kills%10 == 0 {
						conflicts += e.settle()
					}
				case 0, 3:
					span -= span / 5
				default:
					t.Fatalf("exit %d\n%s", code, &p.stderr)
				}
			}
			conflicts += e.settle()
			if e.check() != 0 {
				t.Error("conflicts remain")
			}
			e.run(0, "verify", "job.yaml")
			t.Logf("%d edits of %d records, %d kills, %d lost replies, %d conflicts", e.edits, len(e.standing), *syncKills, unreliable.lost.Load(), conflicts)
		})
	}
}

// unreliableWrites is a way to a simulator on which one write in eight gets no reply, whether or not it was carried out.
type unreliableWrites struct {
	location string
	lost     atomic.Int64
}

func serveUnreliably(t *testing.T, seed uint64) (*simulator.Server, *unreliableWrites) {
	crm, _ := serveDataverse(t, simulator.Config{})
	u, random := new(unreliableWrites), rand.New(rand.NewPCG(seed, 1))
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		fate := random.IntN(16)
		mu.Unlock()
		if r.Method == http.MethodGet || fate > 1 {
			crm.ServeHTTP(w, r)
			return
		}
		if fate == 0 {
			crm.ServeHTTP(httptest.NewRecorder(), r)
		}
		u.lost.Add(1)
		w.WriteHeader(http.StatusGatewayTimeout)
	}))
	t.Cleanup(server.Close)
	u.location = "dataverse+" + server.URL
	return crm, u
}

func TestASyncRunsThroughAConnector(t *testing.T) {
	w, db := newWorkspace(t), testserver.Postgres(t)
	crm, location := serveDataverse(t, simulator.Config{})
	db.Run(syncedTable, "INSERT INTO customer (name, phone) VALUES ('Alpha', '111'), ('Beta', '222')")
	p := newPlant(w, db, "tables: customer, write: true")
	w.write("job.yaml", strings.Replace(p.head, "db:", "erp:", 1)+fmt.Sprintf("  crm: {url: %q, users: {token: t}}", location)+syncedFields+"    deletes: true\n")
	w.run(0, "run", "job.yaml")
	for _, row := range crm.Rows("account") {
		id := row["accountid"].(string)
		err := crm.Edit("account", id, map[string]any{"telephone1": "new", "accountnumber": "X" + row["name"].(string)})
		if row["name"] == "Beta" {
			err = crm.Delete("account", id)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := crm.Put("account", map[string]any{"name": "Gamma"}); err != nil {
		t.Fatal(err)
	}
	w.run(0, "run", "job.yaml")
	db.Want("SELECT string_agg(concat_ws(' ', no, name, phone), ', ' ORDER BY name) FROM customer", "XAlpha Alpha new, C3 Gamma")
	w.run(0, "verify", "job.yaml")
}

func TestASyncIsFollowed(t *testing.T) {
	w, erp, shop := newWorkspace(t), testserver.Postgres(t), testserver.Postgres(t)
	erp.Run("CREATE TABLE a (no text PRIMARY KEY, name text, phone text)", "INSERT INTO a VALUES ('C1', 'Alpha', '111')")
	shop.Run("CREATE TABLE b (id serial PRIMARY KEY, code text, title text, tel text)")
	w.write("job.yaml", fmt.Sprintf(`connections: {erp: %q, shop: %q}
syncs:
  customers: {between: {erp: a, shop: b}, pair: {erp: no, shop: code}, fields: [{erp: name, shop: title}, {erp: phone, shop: tel}], changes: [erp, shop]}`, erp.URL, shop.URL))
	follower := w.start("run", "job.yaml", "--follow")
	await := func(db *testserver.DB, query, want string) {
		t.Helper()
		for deadline := time.Now().Add(30 * time.Second); db.Text(query) != want; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				follower.kill()
				t.Fatalf("%s gives %q, want %q\n%s", query, db.Text(query), want, &follower.stderr)
			}
		}
	}
	await(shop, "SELECT count(*) FROM b", "1")
	shop.Run("UPDATE b SET tel = 'shop'")
	await(erp, "SELECT phone FROM a", "shop")
	erp.Run("UPDATE a SET name = 'Alpha Ltd'")
	await(shop, "SELECT title || ' ' || tel FROM b", "Alpha Ltd shop")
	follower.kill()
	w.run(0, "forget", "job.yaml", "--yes")
	erp.Want("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0")
}

func TestTheTwoWayExample(t *testing.T) {
	w := newWorkspace(t)
	if err := os.CopyFS(w.dir, os.DirFS("../../examples/two-way")); err != nil {
		t.Fatal(err)
	}
	w.run(0, "check", "job.yaml")
	w.run(0, "run", "job.yaml")
	w.write("crm.csv", strings.Replace(w.read("crm.csv"), "555-0101", "555-0199", 1))
	w.write("erp.csv", strings.Replace(w.read("erp.csv"), "Ski House", "Ski Lodge", 1))
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml", "customers")
	testserver.Connect(t, "sqlite:"+w.path("erp.db")).Want("SELECT group_concat(name || ' ' || phone, ', ') FROM customer WHERE no LIKE '%001'",
		"Alpine Ski Lodge 555-0199, Fourth Coffee 555-0201")
}
