package runner

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
)

func TestAllOfNorthwindSurvivesKillsAndFaults(t *testing.T) {
	source := readNorthwind(t)
	transfers, err := os.ReadFile("testdata/northwind/transfers.yaml")
	if err != nil {
		t.Fatal(err)
	}
	// The first history is as documented, and the second has every quirk.
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			config := stormy(seed)
			config.Tables, config.Dir = northwindTables(), t.TempDir()
			inWorld(t, config, func(w *world) {
				w.transfers, w.connection = strings.ReplaceAll("\n"+string(transfers), "\n", "\n  "), "batch_size: 25"
				loadNorthwind(w, source, rand.New(rand.NewPCG(seed, 0)))
			})
			if t.Failed() {
				return
			}
			// A process cannot join virtual time, so a calm server reopens the rows for it.
			t.Run("read back by dynamics-web-api", func(t *testing.T) {
				readBack(t, simulator.Config{Tables: config.Tables, Dir: config.Dir}).expect(t, source)
			})
		})
	}
}

// northwind holds the records of each table, with its header first.
type northwind map[string][][]string

// readNorthwind skips the test where the public data is not beside the project.
func readNorthwind(t *testing.T) northwind {
	dir := filepath.Join("..", "..", "..", "shared", "data", "northwind", "csv")
	files, err := os.ReadDir(dir)
	if err != nil {
		t.Skipf("the public data northwind is not at %s", dir)
	}
	source := northwind{}
	for _, f := range files {
		content, err := os.ReadFile(filepath.Join(dir, f.Name()))
		if err == nil {
			source[strings.TrimSuffix(f.Name(), ".csv")], err = csv.NewReader(bytes.NewReader(content)).ReadAll()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return source
}

// northwindTables adds what Northwind needs and the built-in tables lack.
func northwindTables() []simulator.Table {
	type column = simulator.Column
	text := func(name string) column { return column{Name: name, Type: simulator.Text, MaxLength: 100} }
	lookup := func(name, target string) column {
		return column{Name: name, Type: simulator.Lookup, Targets: []string{target}}
	}
	custom := func(name, set string, columns ...column) simulator.Table {
		return simulator.Table{Name: name, Set: set, PrimaryName: "nw_name", Columns: append(columns, text("nw_code"), text("nw_name"))}
	}
	territory := custom("nw_territory", "nw_territories", lookup("nw_region", "nw_region"))
	territory.ManyToMany = []simulator.ManyToMany{{Name: "nw_territory_employees", Other: "contact"}}
	tables := []simulator.Table{
		territory,
		custom("nw_region", "nw_regions"),
		custom("nw_shipper", "nw_shippers", text("nw_phone")),
		custom("nw_category", "nw_categories", text("nw_description")),
	}
	added := map[string][]column{
		"account":          {text("nw_contacttitle")},
		"contact":          {lookup("nw_reportsto", "contact")},
		"salesorder":       {lookup("nw_employee", "contact"), lookup("nw_shipper", "nw_shipper")},
		"salesorderdetail": {{Name: "nw_discount", Type: simulator.Decimal, Precision: 2}},
		"product": {
			lookup("nw_supplier", "account"), lookup("nw_category", "nw_category"),
			{Name: "nw_onorder", Type: simulator.Integer},
			{Name: "nw_reorderlevel", Type: simulator.Integer},
		},
	}
	for _, t := range simulator.BuiltinTables() {
		t.Columns = append(t.Columns, added[t.Name]...)
		tables = append(tables, t)
	}
	return tables
}

func loadNorthwind(w *world, source northwind, random *rand.Rand) {
	shuffle := func() {
		for _, name := range slices.Sorted(maps.Keys(source)) {
			records := slices.Clone(source[name])
			rows := records[1:]
			random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			var b strings.Builder
			if err := csv.NewWriter(&b).WriteAll(records); err != nil {
				w.Fatal(err)
			}
			w.file(name+".csv", strings.TrimSuffix(b.String(), "\n"))
		}
	}
	linesOf := map[any]int{}
	for _, line := range source["OrderDetails"][1:] {
		linesOf[line[0]]++
	}

	// Each run lives longer than the last, until two have died among the orders.
	orders, life := len(source["Orders"])-1, 8*time.Second
	for amongOrders := 0; amongOrders < 2; {
		shuffle()
		before := w.crm.Count("salesorder")
		w.kill(life+time.Duration(random.Int64N(int64(life/4))), Options{})
		switch after := w.crm.Count("salesorder"); {
		case w.Failed():
			return
		case after == orders || life > time.Hour:
			w.Fatalf("only %d kills fell among the orders, of which %d are there", amongOrders, after)
		case after > before:
			amongOrders++
		default:
			life += life / 5
		}
		held := map[any]int{}
		for _, line := range w.crm.Rows("salesorderdetail") {
			held[line["salesorderid"]]++
		}
		for _, order := range w.crm.Rows("salesorder") {
			if got, want := held[order["salesorderid"]], linesOf[order["ordernumber"]]; got != want {
				w.Fatalf("after a kill, order %s has %d of its %d lines", order["ordernumber"], got, want)
			}
		}
	}
	w.finish(plain)

	before := w.crm.Stats()
	if len(before.Faults) < 5 {
		w.Errorf("too few faults struck: %v", before.Faults)
	}
	shuffle()
	w.finish(plain)
	w.finish(full)
	if s := w.crm.Stats(); s.Created != before.Created || s.Updated != before.Updated || s.Deleted != 0 || s.Associated != before.Associated {
		w.Errorf("a rerun wrote:\nbefore %+v\n after %+v", before, s)
	}
}

// A reading is the output of read.cjs. Its tables have no headers, and its money totals are in cents.
type reading struct {
	Tables map[string][][]string
	Totals totals
}

type totals struct{ Freight, Quantity, Gross int }

func readBack(t *testing.T, config simulator.Config) (r reading) {
	modules := os.Getenv("SLUICE_TEST_NODE_MODULES")
	_, noPackage := os.Stat(filepath.Join(modules, "dynamics-web-api"))
	node, noNode := exec.LookPath("node")
	if modules == "" || noPackage != nil || noNode != nil {
		const need = "needs node, and SLUICE_TEST_NODE_MODULES naming a node_modules folder with dynamics-web-api 2.5.0"
		if os.Getenv("CI") == "true" {
			t.Fatal(need)
		}
		t.Skip(need)
	}
	crm, err := simulator.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer crm.Close()
	web := httptest.NewServer(crm)
	defer web.Close()

	cmd := exec.CommandContext(t.Context(), node, filepath.Join("testdata", "northwind", "read.cjs"), web.URL)
	// The client would send even loopback requests to a proxy.
	cmd.Env, cmd.Stderr = append(os.Environ(), "NODE_PATH="+modules, "http_proxy=", "https_proxy="), t.Output()
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r reading) expect(t *testing.T, source northwind) {
	for name, records := range source {
		got := slices.SortedFunc(slices.Values(r.Tables[name]), slices.Compare)
		want := slices.SortedFunc(slices.Values(records[1:]), slices.Compare)
		// The source writes some freights as 51.30, which JSON calls 51.3.
		if c := slices.Index(records[0], "Freight"); c >= 0 {
			for i, row := range want {
				want[i] = slices.Clone(row)
				if strings.Contains(row[c], ".") {
					want[i][c] = strings.TrimSuffix(strings.TrimRight(row[c], "0"), ".")
				}
			}
		}
		if len(got) != len(want) {
			t.Errorf("%s has %d rows, want %d", name, len(got), len(want))
			continue
		}
		for i := range want {
			if !slices.Equal(got[i], want[i]) {
				t.Errorf("%s:\n got %q\nwant %q", name, got[i], want[i])
				break
			}
		}
	}

	scaled := func(table string, row []string, column string, by float64) int {
		n, err := strconv.ParseFloat(row[slices.Index(source[table][0], column)], 64)
		if err != nil {
			t.Fatal(err)
		}
		return int(math.Round(n * by))
	}
	var want totals
	for _, order := range source["Orders"][1:] {
		want.Freight += scaled("Orders", order, "Freight", 100)
	}
	for _, line := range source["OrderDetails"][1:] {
		quantity := scaled("OrderDetails", line, "Quantity", 1)
		want.Quantity += quantity
		want.Gross += quantity * scaled("OrderDetails", line, "UnitPrice", 100)
	}
	if r.Totals != want {
		t.Errorf("totals = %+v, want %+v", r.Totals, want)
	}
}
