//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/edi/editest"
)

func TestEDIWrite(t *testing.T) {
	b := newEDIBench(t, ediOrders, ediLines)
	split, xml := b.edi("split")
	b.file = editest.Write(t, b.dir, "orders.xml", string(xml))
	write, written := b.edi("write", "--sender", "SENDER:14", "--recipient", "RECEIVER:14")
	if got := bytes.Count(written, []byte("'UNT+")); got != ediOrders {
		t.Fatalf("%d messages were written", got)
	}
	ratio := write.wall.Seconds() / split.wall.Seconds()
	row("Work", "Write", "Split", "Ratio", "Target")
	row("---", "---", "---", "--:", "--:")
	row("13,000 orders", write, split, fmt.Sprintf("%.2f", ratio), "under 2")
	if ratio >= 2 {
		t.Errorf("writing takes %.2f times as long as splitting, and the target is under 2", ratio)
	}
}

func TestX12Split(t *testing.T) {
	dir := t.TempDir()
	b := ediBench{T: t, dir: dir, file: editest.Write(t, dir, "orders.edi", editest.PurchaseOrders(ediOrders, ediLines))}
	ours, xml := b.edi("split", "--schema", orPanic(filepath.Abs("../examples/x12/850.yaml")))
	theirs, count := b.time(func() *exec.Cmd { return editest.NodeX12(t, b.file) })
	if bytes.Count(xml, []byte("\n")) != ediOrders || string(count) != fmt.Sprintln(ediOrders) {
		t.Fatalf("got %d documents, and node-x12 %s", bytes.Count(xml, []byte("\n")), count)
	}
	b.versus("Split, validate and nest X12, to XML", "node-x12, parsing alone", ours, theirs, 5)
}

// A copy keeps no ledger, so a job that does the same work shows what the ledger costs.
func TestEDILedger(t *testing.T) {
	const messages, each, lines = 1_000_000, 1000, 2
	dir, one := t.TempDir(), editest.Orders(each, lines)
	interchanges := func(from, count int) string {
		var all strings.Builder
		for i := from; i < from+count; i++ {
			all.WriteString(strings.NewReplacer("+R1", fmt.Sprint("+R", i), "+PO", fmt.Sprint("+", i, "-")).Replace(one))
		}
		return all.String()
	}
	editest.Write(t, dir, "in/year.edi", interchanges(0, messages/each))
	editest.Write(t, dir, "job.yaml", "connections: {shop: sqlite:shop.db}\ntransfers:\n"+
		"  lines: {from: {file: in/*.edi, rows: LINLoop1}, to: {connection: shop, table: lines}, key: [number, position]}\n")
	load := func(rows int64, remove []string, args ...string) usage {
		return median(func() usage {
			for _, pattern := range remove {
				for _, name := range orPanic(filepath.Glob(filepath.Join(dir, pattern))) {
					os.RemoveAll(name)
				}
			}
			u := measure(t, sluice(t, dir, append(args, "--json")...))
			if created := u.summary(t).Total().Created; created != rows {
				t.Fatalf("%v created %d rows", args, created)
			}
			return u
		})
	}
	afresh := []string{"shop.db*", "state", ".sluice"}
	without := load(messages*lines, afresh, "copy", "in/*.edi", "sqlite:shop.db", "--table", "lines", "--rows", "LINLoop1", "--key", "number,position")
	with := load(messages*lines, afresh, "run", "job.yaml")

	os.Remove(filepath.Join(dir, "in/year.edi"))
	const day = ediOrders / each
	var full, empty usage
	for i, u := range []*usage{&full, &empty} {
		next := messages / each
		*u = median(func() usage {
			editest.Write(t, dir, "in/day.edi", interchanges(next, day))
			next += day
			os.RemoveAll(filepath.Join(dir, "empty"))
			for _, name := range orPanic(filepath.Glob(filepath.Join(dir, "shop.db*"))) {
				os.Remove(name)
			}
			return measure(t, sluice(t, dir, "run", "job.yaml", "--state", []string{".sluice", "empty"}[i]))
		})
	}

	row("Work", "With", "Without", "Cost", "Target")
	row("---", "---", "---", "--:", "--:")
	for _, c := range []struct {
		work          string
		with, without usage
	}{{"Recording a million messages", with, without}, {"13,000 more, with a million on record", full, empty}} {
		cost := c.with.wall.Seconds()/c.without.wall.Seconds() - 1
		row(c.work, c.with, c.without, fmt.Sprintf("%.0f%%", 100*cost), "under 10%")
		if cost >= 0.1 {
			t.Errorf("%s costs %.0f%%, and the target is under 10%%", c.work, 100*cost)
		}
	}
}
