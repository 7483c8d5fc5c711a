package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/testserver"
)

const deskJob = `
connections: {shop: "%s"}
edi:
  us: {id: RECEIVER, qualifier: "14"}
  partners:
    north: {id: SENDER, qualifier: "14", acks: acks/}
transfers:
  orders:
    from: {file: in/*.edi, once: true, columns: {sender: $UNB2_1, number: BGM/BGM02}}
    to: {connection: shop, table: orders}
    key: [sender, number]
  lines:
    from:
      file: in/*.edi
      once: true
      rows: LINLoop1
      columns: {sender: $UNB2_1, number: ../BGM/BGM02, line: LIN/LIN01, quantity: QTY/C186/C18602}
    to: {connection: shop, table: lines}
    key: [sender, number, line]
    types: {line: int, quantity: int}
`

// An inbound is a job that loads orders and their lines, and acknowledges them.
type inbound struct {
	*workspace
	db *testserver.DB
	// collected counts the acknowledgements that have been looked at.
	collected int
}

func newInbound(t *testing.T, db *testserver.DB, edits ...string) *inbound {
	w := &inbound{workspace: newWorkspace(t), db: db}
	w.write("job.yaml", strings.NewReplacer(edits...).Replace(fmt.Sprintf(deskJob, db.URL)))
	return w
}

// onEachDatabase runs a test on SQLite, and with both the tables and the state in PostgreSQL.
func onEachDatabase(t *testing.T, test func(*testing.T, *inbound)) {
	t.Run("SQLite", func(t *testing.T) { test(t, newInbound(t, testserver.SQLite(t))) })
	t.Run("PostgreSQL", func(t *testing.T) {
		w := newInbound(t, testserver.Postgres(t))
		w.env = []string{"SLUICE_STATE=" + w.db.URL}
		test(t, w)
	})
}

// orderOf returns an order with a line for each quantity. Its function is 9 for an original, 5 for a replacement and 4 for a change.
func orderOf(number string, function int, quantities ...string) string {
	body := fmt.Sprintf("BGM+220+%s+%d'DTM+137:20270102:102'", number, function)
	for i, quantity := range quantities {
		body += fmt.Sprintf("LIN+%d'QTY+21:%s'", i+1, quantity)
	}
	return editest.Message("M"+number, "ORDERS:D:96A:UN", body+"UNS+S'")
}

func numbered(reference string, messages ...string) string {
	return strings.ReplaceAll(editest.Interchange(messages...), "+R1", "+"+reference)
}

// take drops a file, and runs the job.
func (w *inbound) take(code int, name, text string, flags ...string) *process {
	w.t.Helper()
	w.write("in/"+name, text)
	return w.run(code, append([]string{"run", "job.yaml"}, flags...)...)
}

func (w *inbound) want(orders, lines string) {
	w.t.Helper()
	w.db.Want("SELECT number FROM orders ORDER BY 1", orders)
	w.db.Want("SELECT number, line, quantity FROM lines ORDER BY 1, 2", lines)
}

// visible returns the content of a folder's interchanges, in the order of their names.
func visible(t *testing.T, dir string) (contents []string) {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(dir, "[^.]*"))
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		contents = append(contents, string(content))
	}
	return contents
}

// wantAcks checks the acknowledgements since the last call, each by what follows its UCI's parties.
func (w *inbound) wantAcks(want ...string) {
	w.t.Helper()
	var got []string
	for _, ack := range visible(w.t, w.path("acks"))[w.collected:] {
		w.collected++
		_, verdict, _ := strings.Cut(ack, "SENDER:14+RECEIVER:14+")
		verdict, _, _ = strings.Cut(verdict, "'UNT")
		got = append(got, strings.ReplaceAll(verdict, "ORDERS:D:96A:UN+", ""))
		if !strings.HasSuffix(ack, fmt.Sprintf("UNZ+1+%d'\n", w.collected)) {
			w.t.Errorf("acknowledgement %d is %s", w.collected, ack)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Errorf("the acknowledgements say %q, want %q", got, want)
	}
}

func TestAResentInterchangeChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *inbound) {
		first := numbered("100", orderOf("A", 9, "400"))
		w.take(0, "1.edi", first)
		w.take(0, "2.edi", numbered("101", orderOf("A", 4, "4")))
		w.take(0, "3.edi", first).mentions("interchange 100 from north is a duplicate")
		w.want("A", "A|1|4")
		w.run(0, "run", "job.yaml", "--full")
		w.run(0, "verify", "job.yaml")
		w.want("A", "A|1|4")
		w.wantAcks("7", "7", "4+26")

		w.take(3, "4.edi", numbered("100", orderOf("B", 9, "1"))).mentions("reuses a control reference", "--resume")
		w.want("A", "A|1|4")
		w.run(0, "run", "job.yaml", "--resume")
		w.want("A B", "A|1|4 B|1|1")
		w.wantAcks("4+26", "7")
	})
}

func TestADuplicateIsNoticedHoweverTheFilesAreKept(t *testing.T) {
	first, second := numbered("100", orderOf("A", 9, "400")), numbered("101", orderOf("A", 4, "4"))
	t.Run("under one name", func(t *testing.T) {
		w := newInbound(t, testserver.SQLite(t))
		for _, text := range []string{first, second, first} {
			w.take(0, "orders.edi", text)
		}
		w.want("A", "A|1|4")
		w.wantAcks("7", "7", "4+26")
	})
	t.Run("all in one run, and read again by each", func(t *testing.T) {
		w := newInbound(t, testserver.SQLite(t), "once: true", "once: false")
		w.write("in/1.edi", first+second)
		w.take(0, "2.edi", first)
		w.run(0, "run", "job.yaml")
		w.want("A", "A|1|4")
		w.wantAcks("7", "7", "4+26")
	})
	t.Run("after the state is lost", func(t *testing.T) {
		w := newInbound(t, testserver.SQLite(t), ", acks: acks/", "")
		w.write("in/1.edi", first)
		w.take(0, "2.edi", second)
		os.RemoveAll(w.path(".sluice"))
		w.take(0, "3.edi", first)
		w.want("A", "A|1|4")
	})
}

func TestAMessageLoadsWholeOrNotAtAll(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *inbound) {
		w.db.Run("CREATE TABLE orders (sender text, number text, PRIMARY KEY (sender, number))",
			`CREATE TABLE lines (sender text, number text, line int, quantity int CHECK (quantity < 100), PRIMARY KEY (sender, number, line),
			FOREIGN KEY (sender, number) REFERENCES orders)`)
		a, unconvertible, refused := orderOf("A", 9, "1"), orderOf("B", 9, "1", "2.5"), orderOf("C", 9, "1", "100")
		w.take(3, "1.edi", numbered("1", a, unconvertible, refused), "--dry-run")
		w.want("", "")
		w.run(3, "run", "job.yaml", "lines").mentions("its message is rejected whole", "quantity")
		w.want("A", "A|1|1")
		w.wantAcks("7'UCM+MB+4+18'UCM+MC+4+18")

		// Only what was accepted counts as seen.
		w.take(0, "2.edi", numbered("2", orderOf("A", 4, "7")))
		w.take(0, "3.edi", numbered("1", a, orderOf("B", 9, "1", "2"), orderOf("C", 9, "1", "99")))
		w.want("A B C", "A|1|7 B|1|1 B|2|2 C|1|1 C|2|99")
		w.wantAcks("7", "7")
	})
}

func TestARefusedMessageLeavesNoRowInANewTableOrAFolder(t *testing.T) {
	w := newInbound(t, testserver.SQLite(t), "    key: [sender, number]\n", "",
		"transfers:", "transfers:\n  documents: {from: {file: in/*.edi, once: true}, to: {file: xml/, format: xml}}")
	w.take(3, "1.edi", numbered("1", orderOf("A", 9, "1", "2.5"), orderOf("B", 9, "3")))
	w.run(3, "run", "job.yaml", "--resume")
	w.want("B", "B|1|3")
	if documents := w.folder("xml"); len(documents) != 1 || !strings.Contains(documents[0], "<BGM02>B<") {
		t.Errorf("got %q", documents)
	}
	w.wantAcks("7'UCM+MA+4+18")
}

func TestAMessageThatLandsInPartIsNotAccepted(t *testing.T) {
	w := newInbound(t, testserver.SQLite(t), "    types: {line", "    mode: replace\n    types: {line")
	w.db.Run("CREATE TABLE lines (sender text, number text, line int, quantity int CHECK (quantity < 100))")
	w.take(3, "1.edi", numbered("1", orderOf("A", 9, "1", "100"))).mentions("may have been loaded in part")
	w.wantAcks("7'UCM+MA+4+18")
}

func TestAReplacementRemovesTheLinesThatItLacks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *inbound) {
		w.take(0, "1.edi", numbered("1", orderOf("A", 9, "1", "2", "3"), orderOf("AB", 9, "1", "2"), orderOf("C", 9, "1")))
		w.take(0, "2.edi", numbered("2", orderOf("A", 4, "5")))
		w.want("A AB C", "A|1|5 A|2|2 A|3|3 AB|1|1 AB|2|2 C|1|1")
		w.take(3, "3.edi", numbered("3", orderOf("A", 5, "6"), orderOf("AB", 5, "0.5"), orderOf("C", 5)))
		w.want("A AB C", "A|1|6 AB|1|1 AB|2|2")
		// In one run, what came before the replacement goes, and what came after it stays.
		w.take(0, "4.edi", numbered("4", orderOf("D", 9, "1", "2", "3"))+numbered("5", orderOf("D", 5, "4"))+numbered("6", orderOf("D", 4, "4", "5")))
		w.want("A AB C D", "A|1|6 AB|1|1 AB|2|2 D|1|4 D|2|5")
		w.run(3, "run", "job.yaml", "--full")
		w.want("A AB C D", "A|1|6 AB|1|1 AB|2|2 D|1|4 D|2|5")
	})
}

func TestAReplacementFindsLinesByTheirReference(t *testing.T) {
	w := newInbound(t, testserver.SQLite(t), "key: [sender, number, line]\n    types: {line: int, quantity: int}",
		"key: [owner, line]\n    mirror: true\n    fields: {owner: {ref: orders, key: [sender, number]}, line: line}")
	w.db.Run("CREATE TABLE orders (id INTEGER PRIMARY KEY, sender text, number text, UNIQUE (sender, number))", "CREATE TABLE lines (owner int REFERENCES orders, line int)")
	for i, step := range []struct{ order, want string }{
		{orderOf("A", 9, "1", "2") + orderOf("B", 9, "1", "2"), "1|1 1|2 2|1 2|2"},
		{orderOf("A", 5, "1") + orderOf("C", 9), "1|1 2|1 2|2"},
		{orderOf("A", 5, "1", "2") + orderOf("D", 9), "1|1 1|2 2|1 2|2"},
	} {
		w.take(0, fmt.Sprint(i, ".edi"), numbered(fmt.Sprint(i), step.order, ""))
		w.db.Want("SELECT owner, line FROM lines ORDER BY 1, 2", step.want)
	}
}

func TestWhatIsKeptOutStopsNobodyElse(t *testing.T) {
	w := newInbound(t, testserver.SQLite(t))
	cut := numbered("1", orderOf("A", 9, "1"))
	w.write("in/1.edi", cut[:120])
	w.write("in/2.edi", strings.Replace(numbered("2", orderOf("T", 9, "1")), ":BB'", ":BB+++++1'", 1))
	w.write("in/3.edi", strings.Replace(numbered("3", orderOf("X", 9, "1")), "RECEIVER", "OTHER", 1))
	w.write("in/5.edi", "not an interchange")
	w.take(3, "4.edi", numbered("4", orderOf("B", 9, "1")), "--verbose").mentions("UNZ is missing", "marked as a test", "addressed to somebody else")
	w.want("B", "B|1|1")
	w.wantAcks("4+13+UNZ", "4+25", "", "7")

	w.write("job.yaml", strings.Replace(w.read("job.yaml"), "acks/", "acks/, test: true", 1))
	w.take(3, "1.edi", cut, "--resume")
	w.want("A B T", "A|1|1 B|1|1 T|1|1")
	w.wantAcks("7", "7")
}

func TestASecondTypeStopsATransferThatNamesNone(t *testing.T) {
	w := newInbound(t, testserver.SQLite(t))
	w.take(0, "1.edi", numbered("1", orderOf("A", 9, "1")))
	os.Remove(w.path("in/1.edi"))
	invoice := editest.Message("1", "INVOIC:D:96A:UN", "BGM+380+I+9'DTM+137:20270102:102'UNS+S'MOA+86:1'")
	w.take(2, "2.edi", numbered("2", invoice)).says("type: ORDERS")
	w.run(2, "check", "job.yaml")
	w.write("job.yaml", strings.ReplaceAll(w.read("job.yaml"), "file: in/*.edi,", "file: in/*.edi, type: ORDERS,"))
	w.write("job.yaml", strings.ReplaceAll(w.read("job.yaml"), "      rows:", "      type: orders\n      rows:"))
	w.take(0, "3.edi", numbered("3", invoice, orderOf("B", 9, "1"))).mentions("no transfer takes the type INVOIC, so 2 messages stayed out")
	w.want("A B", "A|1|1 B|1|1")
	w.wantAcks("7", "7'UCM+1+INVOIC:D:96A:UN+4+14")
}

func TestMessagesLoadWholeInTheFirstShard(t *testing.T) {
	w := newInbound(t, testserver.SQLite(t))
	w.take(0, "1.edi", numbered("1", orderOf("A", 9, "1", "2", "3")), "--shard", "1/2")
	w.run(0, "run", "job.yaml", "--shard", "0/2")
	w.want("A", "A|1|1 A|2|2 A|3|3")
	w.wantAcks("7")
}

func TestKillsLeaveNoHalfOrderAndOneAnswerEach(t *testing.T) {
	w := newInbound(t, testserver.SQLite(t))
	w.take(0, "0.edi", numbered("0", orderOf("0", 9, "1", "2")))
	const files = 12
	took := timed(func() { w.take(0, "1.edi", numbered("1", orderOf("1", 9, "1", "2"))) })
	for i := 2; i < files; i++ {
		w.write(fmt.Sprint("in/", i, ".edi"), numbered(fmt.Sprint(i), orderOf(fmt.Sprint(i), 9, "1", "2")))
		killAfter(w.start("run", "job.yaml"), took, float64(i)/files)
		w.db.Want("SELECT 2 * (SELECT count(*) FROM orders) - count(*) FROM lines", "0")
	}
	w.run(0, "run", "job.yaml")
	w.db.Want("SELECT count(*) FROM orders", fmt.Sprint(files))
	w.wantAcks(strings.Fields(strings.Repeat("7 ", files))...)
}

func TestAnExchangeOverSFTP(t *testing.T) {
	server := testserver.OpenSSH(t)
	connection := fmt.Sprintf("connections: {partner: {url: %q, private_key: %q, known_hosts: hosts}, ", server.URL, server.PrivateKey)
	w := newInbound(t, testserver.SQLite(t), "connections: {", connection, "acks: acks/", "acks: {connection: partner, file: acks/}",
		"{file: in/", "{connection: partner, file: in/", "  file: in/", "  connection: partner\n      file: in/")
	second := numbered("2", orderOf("B", 9, "2"))
	editest.Write(t, server.Dir, "in/1.edi", second[:100])
	editest.Write(t, server.Dir, "in/2.edi", numbered("1", orderOf("A", 9, "1")))
	w.run(2, "run", "job.yaml").says("host key", "SHA256:")

	w.write("hosts", server.Address+" "+server.HostKey+"\n")
	w.run(0, "run", "job.yaml")
	w.want("A", "A|1|1")
	editest.Write(t, server.Dir, "in/1.edi", second)
	w.run(0, "run", "job.yaml")
	w.want("A B", "A|1|1 B|1|2")
	if acks := visible(t, filepath.Join(server.Dir, "acks")); len(acks) != 2 || strings.Contains(fmt.Sprint(acks), "+4+") {
		t.Errorf("got %q", acks)
	}
}

func TestAnUploadThatHasPausedIsLeft(t *testing.T) {
	t.Parallel()
	server, db, w := testserver.OpenSSH(t), testserver.SQLite(t), newWorkspace(t)
	w.write("job.yaml", fmt.Sprintf(`connections: {db: %q, partner: {url: %q, private_key: %q, host_key: %q}}
transfers:
  taken: {from: {connection: partner, file: "*.csv", once: true}, to: {connection: db, table: taken}}
  replaced: {from: {connection: partner, file: b.csv}, to: {connection: db, table: replaced}, mode: replace}`,
		db.URL, server.URL, server.PrivateKey, server.HostKey))
	w.env = append(w.env, "SLUICE_FILE_QUIET=")
	editest.Write(t, server.Dir, "a.csv", "k,v\n1,100\n")
	editest.Write(t, server.Dir, "b.csv", "k,v\n2,200\n3,3")
	w.run(0, "run", "job.yaml", "taken")
	db.Want("SELECT v FROM taken", "100")
	w.run(1, "run", "job.yaml", "replaced").says("b.csv", "its upload may not have ended")
	editest.Write(t, server.Dir, "b.csv", "k,v\n"+strings.Repeat("2,2\n", 32<<10/4-1))
	w.run(1, "run", "job.yaml", "replaced").says("b.csv", "at the end of a block")

	editest.Write(t, server.Dir, "b.csv", "k,v\n2,200\n3,300")
	longAgo := time.Now().Add(-11 * time.Minute)
	if err := os.Chtimes(filepath.Join(server.Dir, "b.csv"), longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	w.run(0, "run", "job.yaml")
	db.Want("SELECT (SELECT sum(v) FROM taken), (SELECT sum(v) FROM replaced)", "600|500")
}

func TestARenamedInterchangeRefillsALostTable(t *testing.T) {
	t.Parallel()
	w := newInbound(t, testserver.SQLite(t), "    key: [sender, number, line]\n", "    mode: append\n")
	order := numbered("1", orderOf("A", 9, "1", "2"))
	w.take(0, "1.edi", order)
	if err := os.Rename(w.path("in/1.edi"), w.path("in/renamed.edi")); err != nil {
		t.Fatal(err)
	}
	w.take(0, "resent.edi", order).mentions("duplicate")
	w.db.Run("DROP TABLE orders", "DROP TABLE lines")
	w.run(0, "run", "job.yaml").mentions("in place of in/1.edi")
	w.want("A", "A|1|1 A|2|2")

	w.db.Run("DELETE FROM orders", "DELETE FROM lines")
	w.run(0, "run", "job.yaml", "--full")
	w.want("A", "A|1|1 A|2|2")
	w.wantAcks("7", "4+26", "4+26")
}

func TestAFollowedJobTakesEachFileAsItComes(t *testing.T) {
	w := newInbound(t, testserver.SQLite(t))
	first := numbered("1", orderOf("A", 9, "1", "2"))
	w.take(0, "1.edi", first)
	defer w.start("run", "job.yaml", "--follow").kill()
	for i, text := range []string{numbered("2", orderOf("A", 5, "3")), first} {
		w.replace(fmt.Sprint("in/", i+2, ".edi"), text)
		w.await("the acknowledgement", func() bool { return len(visible(t, w.path("acks"))) == i+2 })
	}
	w.want("A", "A|1|3")
	w.wantAcks("7", "7", "4+26")
}
