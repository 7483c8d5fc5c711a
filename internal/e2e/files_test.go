package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
)

// onStorage runs a test with its files in a folder, and in blob storage. root ends in a slash.
func onStorage(t *testing.T, test func(t *testing.T, w *workspace, root string)) {
	t.Run("disk", func(t *testing.T) { test(t, newWorkspace(t), "spool/") })
	t.Run("blobs", func(t *testing.T) {
		w, container := newWorkspace(t), testserver.Blobs(t)
		w.env = append(w.env, "AZURE_STORAGE_CONNECTION_STRING="+container.ConnectionString)
		test(t, w, container.Location+"/")
	})
}

func (p *process) prints(want string) {
	p.t.Helper()
	if p.stdout.String() != want {
		p.t.Errorf("%v printed\n%.2000s\nwant\n%.2000s", p.Args, &p.stdout, want)
	}
}

func TestRowsPassThroughEveryFormatUnchanged(t *testing.T) {
	const rows = "id,name,note\n007,\"Quillon, Mira\",=1+1\n1.50,\"\",\n-0,\"two\r\nlines\", 東京 \"\"\n"
	want := strings.Replace(rows, ` 東京 ""`, `" 東京 """""`, 1)
	onStorage(t, func(t *testing.T, w *workspace, root string) {
		from := "in.csv"
		w.write(from, rows)
		for extension := range strings.FieldsSeq("tsv json jsonl.gz xlsx parquet csv.gz") {
			w.run(0, "copy", from, root+"rows."+extension)
			from = root + "rows." + extension
		}
		w.run(0, "copy", from, "-").prints(want)
	})
}

func TestAWorkbookThroughAPipe(t *testing.T) {
	w := newWorkspace(t)
	w.write("in.jsonl", `{"id":1,"price":2.5,"sold":true}`+"\n")
	workbook := w.run(0, "copy", "in.jsonl", "-", "--to-format", "xlsx").stdout
	p := w.command("copy", "-", "-", "--format", "xlsx", "--to-format", "jsonl")
	p.Stdin = &workbook
	if p.Start() != nil {
		t.Fatal("sluice did not start")
	}
	p.ends(0).prints(w.read("in.jsonl"))
}

func TestNestedFilesAsSourceAndLookup(t *testing.T) {
	w := newWorkspace(t)
	w.write("orders.xml", `<orders><order no="7"><line><sku>a</sku><qty>1.234,5</qty></line><line><sku>b</sku></line></order></orders>`)
	w.write("items.json", `{"count": 1, "items": [{"sku": "a", "names": {"en": "Anvil"}}]}`)
	w.write("job.yaml", `
connections:
  items: {url: items.json, rows: items, columns: {sku: sku, name: names.en}}
transfers:
  lines:
    from: {file: orders.xml, rows: order/line, columns: {order: ../@no, sku: sku, qty: qty}}
    to: {file: "-", format: jsonl}
    fields:
      order: order
      qty: qty
      name: =DBLookup('items', '', 'sku', "sku", 'name')
    types: {order: int, qty: "decimal(9,1)"}
`)
	w.run(0, "run", "job.yaml").prints(`{"order":7,"qty":1234.5,"name":"Anvil"}` + "\n" + `{"order":7,"qty":null,"name":null}` + "\n")
}

func TestAFileThatCannotBeReadLeavesTheDestinationAlone(t *testing.T) {
	w := newWorkspace(t)
	w.write("out.csv", "as it was")
	w.write("in.csv", "id,name\n"+strings.Repeat("1,Mira\n", 5000)+"2,\"Teo\n3,Oda\n")
	w.run(2, "copy", "in.csv", "out.csv").says("in.csv:5002", "a quote opens")
	if drafts, _ := filepath.Glob(w.path(".out*")); w.read("out.csv") != "as it was" || drafts != nil {
		t.Errorf("out.csv holds %.20q, beside %v", w.read("out.csv"), drafts)
	}
}

func TestSpoolExample(t *testing.T) {
	onStorage(t, func(t *testing.T, w *workspace, root string) {
		for _, name := range []string{"produce.yaml", "load.yaml", "packages.csv", "events.csv"} {
			content, err := os.ReadFile("../../examples/spool/" + name)
			if err != nil {
				t.Fatal(err)
			}
			w.write(name, strings.ReplaceAll(string(content), "file: spool/", "file: "+root))
		}
		load := func(want int64, flags ...string) {
			t.Helper()
			if got := w.run(0, append([]string{"run", "load.yaml", "--json"}, flags...)...).summary().Transfers[0].Read; got != want {
				t.Errorf("the loader read %d packages, want %d", got, want)
			}
		}
		load(0)
		w.run(0, "run", "produce.yaml")
		load(6)
		w.run(0, "run", "produce.yaml")
		load(0)
		db := testserver.Connect(t, "sqlite:"+w.path("warehouse.db"))
		const log = "SELECT group_concat(event_id || ' ' || status, ', ') FROM (SELECT * FROM tracking_log ORDER BY event_id)"
		db.Want(log, "1 delivered, 2 in transit, 3 delivered, 4 delivered")

		w.write("packages.csv", "tracking_number,status,weight,updated_at\n1Z0004,accepted,1,2027-01-05 15:20:00\n")
		w.run(0, "run", "produce.yaml")
		load(1)
		db.Run("DELETE FROM packages")
		load(7, "--full")
		db.Want(log, "1 delivered, 2 in transit, 3 delivered, 4 delivered, 5 accepted")
	})
}

func TestASpoolSurvivesKillsWhileItIsLoaded(t *testing.T) {
	onStorage(t, func(t *testing.T, w *workspace, root string) {
		const rows, chunkRows = 3000, 50
		var source strings.Builder
		source.WriteString("id\n")
		for i := range rows {
			fmt.Fprintln(&source, i)
		}
		w.write("in.csv", source.String())
		produce := []string{"copy", "in.csv", root, "--chunk-rows", fmt.Sprint(chunkRows)}
		load := []string{"copy", root + "*.csv", "sqlite:out.db", "--table", "t", "--once"}

		// Each producer lives a little longer than the last, until one finishes.
		for life := 20 * time.Millisecond; ; life += life / 3 {
			producer, loader := w.start(produce...), w.start(load...)
			time.Sleep(life)
			producer.kill()
			loader.ends(0)
			if producer.ProcessState.Success() {
				break
			} else if producer.ProcessState.Exited() {
				t.Fatalf("the producer failed: %s", &producer.stderr)
			}
		}
		w.run(0, load...)
		w.run(0, "copy", "sqlite:out.db", "-", "--query", "SELECT id FROM t ORDER BY rowid").prints(source.String())
	})
}

func TestOnlyWhatChangedGoesToTheSpool(t *testing.T) {
	for name, settings := range map[string][2]string{"mirror": {"", ", mirror: true"}, "watermark": {", watermark: version", ""}} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.write("job.yaml", fmt.Sprintf("transfers:\n  t: {from: {file: in.csv%s}, to: spool/, key: [id]%s}\n", settings[0], settings[1]))
			w.write("in.csv", "id,version\na,1\nb,2\n")
			w.run(0, "run", "job.yaml")
			w.write("in.csv", "id,version\na,1\nb,3\n")
			w.run(0, "run", "job.yaml")
			w.run(0, "run", "job.yaml")
			w.run(0, "copy", "spool/", "-").prints("id,version\na,1\nb,2\nb,3\n")
		})
	}
}
