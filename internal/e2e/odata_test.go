package e2e

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
)

// Nothing in the service keeps two customers from having one e-mail address.
func TestRealKillsDoubleNoRowOfAnODataService(t *testing.T) {
	t.Parallel()
	faults := map[int]odatatest.Fault{3: odatatest.LoseReply, 11: odatatest.LandLate, 17: odatatest.FailAfter, 23: odatatest.LoseRequest}
	erp := odatatest.Start(t, odatatest.Config{
		Product: odatatest.BusinessCentral, Costs: odatatest.Costs{PerWrite: time.Millisecond},
		Fault: func(n int) odatatest.Fault { return faults[n%40] },
	})
	w := newWorkspace(t)
	w.write("job.yaml", fmt.Sprintf(`
connections: {erp: {url: %q, timeout: 3s}}
transfers:
  customers: {from: in.csv, to: {connection: erp, table: customers}, key: email, batch_size: 20, deletes: true, max_deletes: 1000}`, erp.URL))
	random, names := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	edit := func() (lines []string) {
		for range 400 {
			email := fmt.Sprintf("p%d@example.com", random.IntN(1000))
			names[email] = fmt.Sprint("Name", random.IntN(2))
		}
		for _, email := range slices.Sorted(maps.Keys(names)) {
			lines = append(lines, email+","+names[email])
		}
		w.write("in.csv", "email,displayName\n"+strings.Join(lines, "\n")+"\n")
		return lines
	}
	for range 6 {
		edit()
		requests := erp.Requests() + 12 + random.IntN(12)
		running := w.start("run", "job.yaml")
		for deadline := time.Now().Add(time.Minute); erp.Requests() < requests && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		running.kill()
	}
	want := edit()
	w.finish()
	erp.Wait()
	var got []string
	for _, row := range erp.Rows("customers") {
		got = append(got, fmt.Sprint(row["email"], ",", row["displayName"]))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the service has %d rows, which are not the source's %d", len(got), len(want))
	}
	w.run(0, "verify", "job.yaml")
}

func TestEachCommandWorksOnAnODataService(t *testing.T) {
	t.Parallel()
	erp := odatatest.Start(t, odatatest.Config{Product: odatatest.BusinessCentral, Token: "let-me-in"})
	w := newWorkspace(t)
	w.write("customers.csv", "Number,Display Name,Country,Credit Limit\nc1,Ann,dk,\nc2,Bo,,10.5\n")
	w.run(2, "init", "customers.csv", erp.URL).says("HTTP 401", "list a user")
	w.env = []string{"ODATA_TOKEN=let-me-in"}
	w.write("job.yaml", w.run(0, "init", "customers.csv", erp.URL).stdout.String())
	w.run(0, "check", "job.yaml")
	if dry := w.run(0, "run", "job.yaml", "--dry-run", "--json").summary(); dry.Transfers[0].Created != 2 || erp.Count("customers") != 0 {
		t.Fatalf("the dry run gave %+v, and left %d rows", dry, erp.Count("customers"))
	}
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml")
	if out := w.run(0, "explain", "job.yaml", "customers", "--key", "c1").stdout.String(); !strings.Contains(out, "DK") {
		t.Errorf("explain does not show what the service holds:\n%s", out)
	}

	erp.Edit("customers", "number", "C2", odatatest.Row{"displayName": "edited"})
	w.run(3, "verify", "job.yaml")
	w.run(0, "copy", erp.URL, "out.csv", "--table", "customers")
	if out := w.read("out.csv"); !strings.Contains(out, "C2,edited") {
		t.Errorf("copied:\n%s", out)
	}
}

func TestTheUserDecidesOnARowThatMayHaveBeenCreated(t *testing.T) {
	t.Parallel()
	erp := odatatest.Start(t, odatatest.Config{Product: odatatest.BusinessCentral, Fault: func(n int) odatatest.Fault {
		return map[int]odatatest.Fault{2: odatatest.LoseReply}[n]
	}})
	w := newWorkspace(t)
	w.write("in.csv", "displayName,country,creditLimit\nAnn,dk,\nBo,se,1\nCy,,2\n")
	w.write("job.yaml", fmt.Sprintf("connections: {erp: %q}\ntransfers: {customers: {from: in.csv, to: {connection: erp, table: customers}}}", erp.URL))
	w.run(3, "run", "job.yaml")
	w.run(3, "run", "job.yaml")
	if out := w.run(0, "rejects", "job.yaml").stdout.String(); !strings.Contains(out, "may have been created") || !strings.Contains(out, "--in-doubt skip") {
		t.Errorf("the rejects do not say what to do:\n%s", out)
	}
	w.run(2, "run", "job.yaml", "--in-doubt", "maybe").says("resend")
	w.run(0, "run", "job.yaml", "--in-doubt", "skip")
	w.run(0, "verify", "job.yaml")
	if n := erp.Count("customers"); n != 3 {
		t.Errorf("%d rows", n)
	}
}

// independentService starts SAP's mock server, and returns its location.
func independentService(t *testing.T) string {
	modules := os.Getenv("SLUICE_TEST_NODE_MODULES")
	_, noPackage := os.Stat(filepath.Join(modules, "@sap-ux", "fe-mockserver-core"))
	node, noNode := exec.LookPath("node")
	if noPackage != nil || noNode != nil {
		const need = "needs node, and SLUICE_TEST_NODE_MODULES naming a node_modules folder with @sap-ux/fe-mockserver-core"
		if os.Getenv("CI") == "true" {
			t.Fatal(need)
		}
		t.Skip(need)
	}
	cmd := exec.CommandContext(t.Context(), node, filepath.Join("testdata", "odata", "server.cjs"))
	cmd.Env = []string{"NODE_PATH=" + modules}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			go io.Copy(io.Discard, out)
			return "odata+http://127.0.0.1:" + port + "/shop"
		}
	}
	t.Fatal("the server did not start")
	return ""
}

// That server cannot parse a quote in a filter, so the keys here have none. It also ignores the rows inside a new one.
func TestAnIndependentODataServerIsWrittenAndRead(t *testing.T) {
	t.Parallel()
	location, w := independentService(t), newWorkspace(t)
	w.write("job.yaml", fmt.Sprintf(`
connections: {erp: {url: %q, timeout: 20s}}
transfers:
  products: {from: products.csv, to: {connection: erp, table: Products}, key: Code, deletes: true}
  orders: {from: orders.csv, to: {connection: erp, table: Orders}, key: ID}
  lines:
    from: lines.csv
    to: {connection: erp, table: Lines}
    key: [OrderID, Position]
    fields: {OrderID: {ref: orders, key: ref, together: true}, Position: n, Product: {ref: products, key: product}}`, location))
	products := "Code,Name,Price,Since,Active\nA/1 é,\"O'Mara, \"\"Ünal\"\"\",,,\n"
	for i := range 300 {
		products += fmt.Sprintf("P%03d,Name %[1]d,%[1]d.25,2024-02-29,true\n", i)
	}
	w.write("products.csv", products)
	ids := strings.NewReplacer("#1", uuid.NewString(), "#2", uuid.NewString())
	w.write("orders.csv", ids.Replace("ID,Reference\n#1,web1\n#2,web2\n"))
	w.write("lines.csv", ids.Replace("ref,n,product\n#1,1,P001\n#1,2,P002\n#2,1,P003\n"))
	expect := func(want string, flags ...string) {
		t.Helper()
		var got []string
		for _, s := range w.run(0, append([]string{"run", "job.yaml", "--json"}, flags...)...).summary().Transfers {
			got = append(got, fmt.Sprint(s.Created, s.Updated, s.Deleted))
		}
		if strings.Join(got, ", ") != want {
			t.Fatalf("created, updated and deleted: %q, want %s", got, want)
		}
	}
	expect("301 0 0, 2 0 0, 3 0 0")
	products = strings.NewReplacer("Name 7,7.25", "Seven,", "P009,Name 9,9.25,2024-02-29,true\n", "", "O'Mara", "Mara").Replace(products)
	w.write("products.csv", products)
	expect("0 2 1, 0 0 0, 0 0 0")
	expect("0 0 0, 0 0 0, 0 0 0", "--full")
	w.run(0, "verify", "job.yaml")
	w.run(0, "copy", location, "out.csv", "--table", "Products")
	if out := strings.ReplaceAll(w.read("out.csv"), "\r", ""); out != products {
		t.Errorf("read back:\n%.400s", out)
	}
}
