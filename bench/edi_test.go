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
	"github.com/sluice/sluice/internal/edi/xslt/monotest"
)

// An interchange of this many orders, of this many lines each, takes 12 MB.
const ediOrders, ediLines = 13_000, 8

// An ediBench is a folder that holds one interchange.
type ediBench struct {
	*testing.T
	dir, file string
	bytes     int
}

func newEDIBench(t *testing.T, orders, lines int) ediBench {
	dir, text := t.TempDir(), editest.Orders(orders, lines)
	return ediBench{t, dir, editest.Write(t, dir, "orders.edi", text), len(text)}
}

func (b ediBench) testdata(name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		b.Fatal(err)
	}
	return path
}

// time returns the median of a command that writes its output to a file, and that output.
func (b ediBench) time(command func() *exec.Cmd) (usage, []byte) {
	path := filepath.Join(b.dir, "output")
	u := median(func() usage {
		out, err := os.Create(path)
		if err != nil {
			b.Fatal(err)
		}
		defer out.Close()
		cmd := command()
		cmd.Stdout = out
		u := measure(b.T, cmd)
		if code := cmd.ProcessState.ExitCode(); code != 0 {
			b.Fatalf("%v ended with %d", cmd.Args, code)
		}
		return u
	})
	output, err := os.ReadFile(path)
	if err != nil {
		b.Fatal(err)
	}
	return u, output
}

func (b ediBench) edi(args ...string) (usage, []byte) {
	return b.time(func() *exec.Cmd { return sluice(b.T, b.dir, append([]string{"edi"}, append(args, b.file)...)...) })
}

func (b ediBench) mapped() (usage, []byte) {
	return b.edi("split", "--map", b.testdata("edi-orders.xsl"))
}

func (b ediBench) versus(work, peer string, ours, theirs usage, target float64) {
	speed := theirs.wall.Seconds() / ours.wall.Seconds()
	row("Work", "Sluice", peer, "Speed", "Target")
	row("---", "---", "---", "--:", "--:")
	row(work, ours, theirs, fmt.Sprintf("%.1f times", speed), target)
	if speed < target {
		b.Errorf("%.1f times the speed of %s, and the target is %v", speed, peer, target)
	}
}

// documents splits the interchange into the folder xml, and returns the names of the files.
func (b ediBench) documents() (names []string) {
	measure(b.T, sluice(b.T, b.dir, "edi", "split", b.file, "--out", "xml"))
	files, err := os.ReadDir(filepath.Join(b.dir, "xml"))
	if err != nil || len(files) != ediOrders {
		b.Fatalf("got %d files: %v", len(files), err)
	}
	for _, f := range files {
		names = append(names, f.Name())
	}
	return names
}

func TestEDIFunctoids(t *testing.T) {
	judge, b := monotest.Build(t), newEDIBench(t, ediOrders, ediLines)
	file := b.testdata("edi-functoids.xsl")
	var cases []monotest.Case
	for _, name := range b.documents() {
		cases = append(cases, monotest.Case{Map: file, Source: filepath.Join(b.dir, "xml", name)})
	}
	theirs, want := b.time(func() *exec.Cmd { return monotest.Command(judge, cases) })
	want = []byte(strings.NewReplacer("\x00", "\n", " />", "/>").Replace(string(want)))
	compare := func(work string, ours usage, got []byte) {
		if !bytes.Equal(got, want) {
			t.Errorf("the outputs differ: %d bytes, and %d from Mono", len(got), len(want))
		}
		b.versus(work, "Mono, the map alone, compiled once", ours, theirs, 5)
	}
	ours, got := b.edi("split", "--map", file)
	compare("Split, validate, mask and map with functoids", ours, got)
	ours, got = b.time(func() *exec.Cmd { return sluice(t, b.dir, "map", file, "xml/") })
	compare("Map XML files with functoids", ours, got)
}

func TestEDIMap(t *testing.T) {
	editest.Need(t, "xsltproc")
	b := newEDIBench(t, ediOrders, ediLines)
	args := append([]string{b.testdata("edi-orders.xsl")}, b.documents()...)
	// One process takes all the files, so it too compiles the map only once.
	theirs, want := b.time(func() *exec.Cmd {
		cmd := exec.Command("xsltproc", args...)
		cmd.Dir = filepath.Join(b.dir, "xml")
		return cmd
	})
	ours, got := b.mapped()
	if !bytes.Equal(got, want) {
		t.Errorf("the outputs differ: %d bytes, and %d from xsltproc", len(got), len(want))
	}
	b.versus("Split, validate, mask and map", "xsltproc, the map alone", ours, theirs, 6)
}

func TestEDISplit(t *testing.T) {
	modules := os.Getenv("SLUICE_TEST_NODE_MODULES")
	if _, err := os.Stat(filepath.Join(modules, "edifact")); err != nil {
		t.Skip("this benchmark needs npm edifact 1.2.12, in the node_modules that SLUICE_TEST_NODE_MODULES names")
	}
	b := newEDIBench(t, ediOrders, ediLines)
	theirs, json := b.time(func() *exec.Cmd {
		cmd := exec.Command("node", b.testdata("edi-split.cjs"), b.file)
		cmd.Env = append(os.Environ(), "NODE_PATH="+modules)
		return cmd
	})
	ours, xml := b.edi("split")
	if x, j := bytes.Count(xml, []byte("\n")), bytes.Count(json, []byte("\n")); x != ediOrders || j != ediOrders {
		t.Errorf("got %d documents, and %d from npm edifact", x, j)
	}
	b.versus("Split, validate and nest, to XML", "npm edifact, flat JSON", ours, theirs, 3)
}

func TestEDICheck(t *testing.T) {
	b := newEDIBench(t, ediOrders, ediLines)
	u, _ := b.edi("check")
	rate := float64(b.bytes) / 1e6 / u.wall.Seconds()
	row("Work", "Sluice", "Rate", "Target")
	row("---", "---", "--:", "--:")
	row(fmt.Sprintf("Check %.1f MB", float64(b.bytes)/1e6), u, fmt.Sprintf("%.0f MB/s", rate), 100)
	if rate < 100 {
		t.Errorf("checked %.0f MB/s", rate)
	}
}

func TestEDIScale(t *testing.T) {
	row("Split and map", "Size", "Ten times the size", "CPU", "Target")
	row("---", "---", "---", "--:", "--:")
	tenfold := func(work string, small, large ediBench) usage {
		before, _ := small.mapped()
		after, _ := large.mapped()
		growth := after.cpu.Seconds() / before.cpu.Seconds()
		row(work, before, after, fmt.Sprintf("%.1f times", growth), "at most 12")
		if growth > 12 {
			t.Errorf("%s took %.1f times the CPU", work, growth)
		}
		return after
	}
	many := tenfold("13,000 and 130,000 messages", newEDIBench(t, ediOrders, ediLines), newEDIBench(t, 10*ediOrders, ediLines))
	if many.megabytes >= 80 {
		t.Errorf("130,000 messages took %.0f MB, and the target is under 80", many.megabytes)
	}
	tenfold("One message of 10,000 and 100,000 lines", newEDIBench(t, 1, 10_000), newEDIBench(t, 1, 100_000))
}
