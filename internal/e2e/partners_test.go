package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/testserver"
)

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// killAfter kills a process at some part of the time that a whole run took.
func killAfter(p *process, whole time.Duration, part float64) {
	time.Sleep(time.Duration(float64(whole) * part))
	p.kill()
}

// mentions checks that standard output holds each of the phrases.
func (p *process) mentions(phrases ...string) {
	p.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.stdout.String(), phrase) {
			p.t.Errorf("%v does not print %q:\n%s", p.Args, phrase, &p.stdout)
		}
	}
}

func TestTheEDIFACTExampleIsAWholeExchange(t *testing.T) {
	w := exampleWorkspace(t, "edifact")
	w.run(0, "check", "job.yaml")
	w.run(0, "run", "job.yaml", "--dry-run")
	w.run(0, "run", "job.yaml")
	sent := visible(t, w.path("out/northmart"))
	if len(sent) != 2 || !strings.Contains(sent[0], "UCI+1001+5412345000013:14+4012345500004:14+7'") ||
		!strings.Contains(sent[1], "LIN+1++4000862141404:EN'IMD+F++:::Baker?'s twine'QTY+47:48'PRI+AAA:1.25'LIN+2") || !strings.Contains(sent[1], "MOA+79:76.00'") {
		t.Fatalf("got %q", sent)
	}
	w.run(0, "edi", "check", "out/northmart/*.edi").mentions("3 messages, 0 rejected")
	w.run(0, "edi", "status", "job.yaml").mentions("awaited", "interchange 2")
	w.write("in/contrl.edi", w.read("later/contrl.edi"))
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml")
	w.run(0, "edi", "status", "job.yaml").mentions("nothing is outstanding")
	if again := visible(t, w.path("out/northmart")); !slices.Equal(again, sent) {
		t.Errorf("the second run left %q", again)
	}
	w.run(0, "edi", "split", "in/orders.edi", "--map", "order.xsl").mentions(`amount="209.40"`)

	console := w.serve("job.yaml")
	get := func(path string, want ...string) string {
		t.Helper()
		page := console.Get(path)
		for _, phrase := range want {
			if !strings.Contains(page, phrase) || strings.Contains(page, "LETMEIN") {
				t.Errorf("%s lacks %q, or has the password: %s", path, phrase, page[max(strings.Index(page, "<main"), 0):])
			}
		}
		return page
	}
	link := regexp.MustCompile(`/jobs/job/messages/\d+/\d+`)
	get("/jobs/job", "/jobs/job/messages")
	for query, count := range map[string]int{"NorthMart": 6, "invoic": 2, "orders+po-4712": 1, "1002": 1, "%25": 0} {
		if found := link.FindAllString(get("/jobs/job/messages?q="+query), -1); len(found) != count {
			t.Errorf("%s finds %v", query, found)
		}
	}
	get(link.FindString(get("/jobs/job/messages?q=orders+4711")), ">accepted<", "Nuts &amp; washers", "UCI&#43;1001")
	get(link.FindString(get("/jobs/job/messages?q=INV-PO-4712")), ">acknowledged<", "Pine shelf", "UCI&#43;2&#43;")
}

func TestTheX12Example(t *testing.T) {
	w := exampleWorkspace(t, "x12")
	w.run(0, "run", "job.yaml")
	w.write("in/resent.edi", w.read("in/order.edi"))
	w.write("in/second.edi", strings.NewReplacer("101", "102", "BEG*00", "BEG*05", "PO1*2*200*EA*0.08**UP*012345678912~\nPID*F****Nuts & washers~\n", "", "SE*12", "SE*10").Replace(w.read("in/order.edi")))
	w.run(0, "run", "job.yaml")
	testserver.Connect(t, "sqlite:"+w.path("orders.db")).Want("SELECT number, line, description FROM order_lines JOIN orders USING (number)", "PO-8801|1|Baker's twine")
	if acks := visible(t, w.path("out/southmart")); len(acks) != 3 || !strings.Contains(acks[0], "AK1*PO*101~AK2*850*0001~AK5*A~") || !strings.Contains(acks[1], "*R*025~") {
		t.Errorf("got %q", acks)
	}
}

func TestEDIWrite(t *testing.T) {
	w := newWorkspace(t)
	for _, text := range []string{editest.Orders(400, 8), editest.PurchaseOrders(5, 2)} {
		w.write("a.edi", text)
		split := w.run(0, "edi", "split", "a.edi").stdout.String()
		w.write("a.xml", split)
		w.write("b.edi", w.run(0, "edi", "write", "a.xml", "--sender", "A:ZZ", "--recipient", "BB", "--reference", "12").stdout.String())
		if w.run(0, "edi", "split", "b.edi").stdout.String() != split {
			t.Errorf("%.300s was written as %.300s", text, w.read("b.edi"))
		}
	}
	w.write("pretty.xml", "<?xml version=\"1.0\"?>\n<!-- <a> -->\n<X12_00401_810>\n  <BIG>\n    <BIG02>7</BIG02>\n  </BIG>\n</X12_00401_810>")
	w.run(0, "edi", "write", "pretty.xml", "--sender", "AA", "--recipient", "BB").mentions("BIG**7~")
	w.write("a.xml", w.read("a.xml")+"<X12_00401_850><BEG><BEG01>~</BEG01></BEG></X12_00401_850>\n")
	if p := w.run(3, "edi", "write", "a.xml", "--sender", "AA", "--recipient", "BB").says("a.xml:6:", "nothing was written"); p.stdout.Len() > 0 {
		t.Errorf("got %s", &p.stdout)
	}
	w.run(2, "edi", "write", "pretty.xml").says("--sender")
}

const outboundJob = `
connections: {shop: "%s"}
edi:
  us: {id: RECEIVER}
  partners:
    north: {id: SENDER, syntax: x12}
transfers:
  answers: {from: {file: in/*.edi, once: true, type: "997"}, to: {connection: shop, table: answers}, key: [interchange, message]}
  invoices:
    from: {connection: shop, table: invoices, nest: {line: {table: lines, match: invoice=number}}}
    to: {partner: north, file: out/, map: 810.xsl}
    key: [number]
`

var invoiceMap = ediMap(`<xsl:template match="/*"><X12_00401_810><BIG><BIG02><xsl:value-of select="number"/></BIG02></BIG>
	<xsl:for-each select="line"><IT1><IT107><xsl:value-of select="item"/></IT107></IT1></xsl:for-each></X12_00401_810></xsl:template>`)

// An outbound is a job that sends invoices, with a partner who collects them.
type outbound struct {
	*workspace
	db        *testserver.DB
	collected []string
}

func newOutbound(t *testing.T, db *testserver.DB, more string) *outbound {
	w := &outbound{workspace: newWorkspace(t), db: db}
	w.write("job.yaml", fmt.Sprintf(outboundJob, db.URL)+more)
	w.write("810.xsl", invoiceMap)
	db.Run("CREATE TABLE invoices (number int PRIMARY KEY, paid int)", "CREATE TABLE lines (invoice int, line int, item text, PRIMARY KEY (invoice, line))")
	return w
}

func (w *outbound) invoice(from, to int) {
	for n := from; n <= to; n++ {
		w.db.Run(fmt.Sprintf("INSERT INTO invoices VALUES (%d, 0)", n), fmt.Sprintf("INSERT INTO lines VALUES (%d, 10, 'B'), (%[1]d, 9, 'A')", n))
	}
}

func (w *outbound) collect() {
	w.collected = append(w.collected, visible(w.t, w.path("out"))...)
	names, _ := filepath.Glob(w.path("out/[^.]*"))
	for _, name := range names {
		os.Remove(name)
	}
}

// wantSent checks the numbers of all the invoices so far, and that control numbers have no gap or repeat.
func (w *outbound) wantSent(want ...int) {
	w.t.Helper()
	w.collect()
	all := strings.Join(w.collected, "")
	numbers := func(pattern string) (found []int) {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(all, -1) {
			var n int
			fmt.Sscanf(m[1], "%d", &n)
			found = append(found, n)
		}
		return slices.Sorted(slices.Values(found))
	}
	if got, references := numbers(`BIG\*\*(\d+)~`), numbers(`IEA\*1\*(\d+)~`); !slices.Equal(got, want) || !slices.Equal(references, upTo(len(w.collected))) {
		w.t.Fatalf("sent %v, want %v, in the interchanges %v", got, want, references)
	}
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i+1)
	}
	return numbers
}

func TestEachKeyIsSentOnce(t *testing.T) {
	w := newOutbound(t, testserver.SQLite(t), "")
	w.invoice(1, 3)
	w.db.Run("UPDATE lines SET item = 'A*' WHERE invoice = 3")
	if s := w.run(3, "run", "job.yaml", "--dry-run", "--json").summary(); s.Transfers[1].Created != 2 {
		t.Errorf("the dry run gave %+v", s.Transfers[1])
	}
	w.wantSent()
	w.run(3, "run", "job.yaml").mentions("IT107 holds a separator")
	w.wantSent(1, 2)
	if !strings.Contains(w.collected[0], "ST*810*0002~BIG**2~IT1*******A~IT1*******B~SE*5*0002~") {
		t.Errorf("got %s", w.collected[0])
	}

	w.db.Run("UPDATE lines SET item = 'C' WHERE invoice > 1", "UPDATE invoices SET paid = 1")
	if s := w.run(3, "run", "job.yaml", "--full", "--json").summary(); s.Transfers[1].Rejected != 1 {
		t.Errorf("got %+v", s.Transfers[1])
	}
	w.run(3, "run", "job.yaml").mentions("changed since it was sent", "key 2")
	w.run(0, "edi", "dismiss", "job.yaml", "invoices", "--key", "2")
	w.run(0, "forget", "job.yaml", "--yes")
	w.write("job.yaml", strings.Replace(w.read("job.yaml"), "  invoices:", "  bills:", 1))
	w.run(0, "run", "job.yaml")
	w.wantSent(1, 2, 3)
}

func TestWhatIsRefusedOrOverdueIsShown(t *testing.T) {
	w := newOutbound(t, testserver.SQLite(t), "")
	w.invoice(1, 2)
	w.run(0, "run", "job.yaml")
	w.write("job.yaml", strings.Replace(w.read("job.yaml"), "x12", "x12, ack_within: 1ms", 1))
	w.run(0, "run", "job.yaml").mentions("interchange 1", "overdue")
	w.run(3, "edi", "status", "job.yaml").mentions("overdue")

	w.write("in/997.edi", strings.Replace(editest.X12(8, editest.Set("997", "0001", "AK1*IN*1~AK2*810*0002~AK3*BIG*2**8~AK5*R*5~AK9*P*2*2*1~")), "GS*PO", "GS*FA", 1))
	w.run(3, "run", "job.yaml").mentions("the partner refused the message", "key 2", "BIG at segment 2")
	w.run(3, "edi", "status", "job.yaml", "--json").mentions(`"refused"`)
	w.run(0, "edi", "resend", "job.yaml", "invoices", "--reference", "1").mentions("1 message will")
	w.run(0, "run", "job.yaml")
	w.wantSent(1, 2, 2)
}

func TestALostOrOlderStateSendsNothing(t *testing.T) {
	w := newOutbound(t, testserver.SQLite(t), "")
	w.invoice(1, 1)
	w.run(0, "run", "job.yaml")
	if err := os.CopyFS(w.path("backup"), os.DirFS(w.path(".sluice"))); err != nil {
		t.Fatal(err)
	}
	w.invoice(2, 2)
	w.run(0, "run", "job.yaml")
	w.wantSent(1, 2)
	for _, state := range []string{"backup", "lost"} {
		w.run(2, "run", "job.yaml", "--state", state).says("has been sent interchange 2", "sluice edi adopt")
	}
	w.run(2, "edi", "adopt", "job.yaml", "--state", "backup").mentions("1 more row would")
	w.run(0, "edi", "adopt", "job.yaml", "--state", "backup", "--yes")
	w.invoice(3, 3)
	w.run(0, "run", "job.yaml", "--state", "backup")
	w.run(2, "run", "job.yaml")
	w.write("job.yaml", strings.Replace(w.read("job.yaml"), "key: [number]", "key: [number, paid]", 1))
	w.run(2, "run", "job.yaml", "--state", "backup").says("every row would go again")
	w.wantSent(1, 2, 3)
}

func TestKilledWorkersLeaveNoGapAndNoRepeat(t *testing.T) {
	db := testserver.Postgres(t)
	for name, state := range map[string]string{"SQLite": ".sluice", "PostgreSQL": db.URL} {
		t.Run(name, func(t *testing.T) {
			w := newOutbound(t, testserver.SQLite(t), "    batch_size: 2\n")
			shard := func(i int) *process {
				return w.start("run", "job.yaml", "invoices", "--state", state, "--shard", fmt.Sprint(i, "/2"))
			}
			finish := func() {
				for _, p := range []*process{shard(0), shard(1)} {
					p.ends(0)
				}
			}
			const each, rounds = 12, 8
			finish() // which sets the state up, and so takes longer than the runs that are killed
			w.invoice(1, each)
			took := timed(finish)
			for i := 1; i <= rounds; i++ {
				w.invoice(i*each+1, (i+1)*each)
				first, second := shard(0), shard(1)
				killAfter(first, took, 0.2+0.8*float64(i)/float64(rounds))
				second.kill()
				w.collect()
			}
			finish()
			w.wantSent(upTo((rounds + 1) * each)...)
		})
	}
}

func TestMessagesFromXMLFiles(t *testing.T) {
	w := newOutbound(t, testserver.SQLite(t), "")
	w.write("job.yaml", regexp.MustCompile(`from: \{connection.*`).ReplaceAllString(w.read("job.yaml"), "from: xml/*.xml"))
	w.write("xml/a.xml", "<invoice>\n  <number>1</number>\n  <line><item>A &amp; B</item></line>\n</invoice>\n")
	w.write("xml/b.xml", "<invoice><number>2</number></invoice>\n<invoice><number>3</numb></invoice>\n")
	w.run(3, "run", "job.yaml").mentions("xml/b.xml:2")
	w.run(3, "run", "job.yaml")
	w.wantSent(1, 2)
}
