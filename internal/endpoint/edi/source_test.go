package edi

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

var (
	envelope = editest.Interchange
	order    = editest.Order
)

const twoLines = "LIN+1++A:EN'QTY+21:2,5'QTY+59:12'PRI+AAA:3'LIN+2++B:EN'QTY+21:4'"

// over returns options for files a.edi, b.edi and so on, with columns written as name=path.
func over(t *testing.T, texts []string, rows string, columns ...string) SourceOptions {
	dir := filepath.Join(t.TempDir(), "drop [1]")
	editest.Write(t, dir, ".uploading.edi", "UNB")
	for i, text := range texts {
		editest.Write(t, dir, string(rune('a'+i))+".edi", text)
	}
	o := SourceOptions{Options: Options{Parts: list(t, filepath.Join(dir, "*.edi"))}, Rows: rows, Transfer: &job.Transfer{Name: "test"}}
	for i, c := range columns {
		name, path, _ := strings.Cut(c, "=")
		o.Columns = append(o.Columns, Column{name, path, fault.Pos{File: "job.yaml", Line: i + 1}})
	}
	return o
}

// list names the files that a path matches without their folder.
func list(t testing.TB, path string) []files.Part {
	t.Helper()
	parts, err := files.List(t.Context(), files.File{Path: path, Name: filepath.Base(path)}, false)
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

func newDesk(t testing.TB) *Desk {
	d := &Desk{Job: &job.Job{}}
	t.Cleanup(func() { d.Close() })
	return d
}

func openSource(t testing.TB, o SourceOptions) *Source {
	t.Helper()
	s, err := newDesk(t).OpenSource(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// scan returns the rows, each as its values between bars, and the rejects.
func scan(t *testing.T, s *Source, names ...string) (rows []string, rejects []data.Reject) {
	t.Helper()
	if names == nil {
		names = s.Schema().Names()
	}
	var columns []int
	for _, name := range names {
		columns = append(columns, s.Schema().Index(name))
	}
	for b, err := range s.Read(t.Context(), endpoint.Scan{Columns: columns}) {
		if err != nil {
			t.Fatal(err)
		}
		for i := range b.Len() {
			var cells []string
			for _, v := range b.Row(i, nil) {
				if v.Kind() == data.Text {
					cells = append(cells, v.String())
				} else {
					cells = append(cells, "<"+v.Kind().String()+">")
				}
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
		rejects = append(rejects, b.Rejects...)
	}
	return rows, rejects
}

func wantRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLinesReachTheirMessageAndEnvelope(t *testing.T) {
	s := openSource(t, over(t, []string{envelope(order("1", twoLines)), strings.ReplaceAll(envelope(order("2", "LIN+9'"), order("3", "")), "R1", "R2")}, "LINLoop1",
		"file=$file", "from=$UNB2_1", "secret=$UNB6_1", "order=../BGM/BGM02", "n=position()",
		"quantity=QTY/C186[C18601 = '21']/C18602", "any=QTY_3/C186_3/C18602", "price=.//C50902"))
	for range 2 {
		rows, _ := scan(t, s)
		wantRows(t, rows,
			"a.edi|SENDER|####|PO1|1|2.5|<bad value>|3", "a.edi|SENDER|####|PO1|2|4|4|<null>", "b.edi|SENDER|####|PO2|1|<null>|<null>|<null>")
	}
}

func TestDefaultColumns(t *testing.T) {
	later := editest.Message("2", "ORDERS:D:01B:UN", "BGM+220+PO2'DTM+137:20260106:102'UNS+S'")
	files := []string{envelope(order("1", twoLines), later)}
	rows, _ := scan(t, openSource(t, over(t, files, "")), "sender", "recipient", "interchange", "message", "type", "number", "date")
	wantRows(t, rows, "SENDER|RECEIVER|R1|1|ORDERS|PO1|20260105", "SENDER|RECEIVER|R1|2|ORDERS|PO2|20260106")
	rows, _ = scan(t, openSource(t, over(t, files, "LINLoop1")), "number", "position", "LIN01", "C21201", "quantity", "price")
	wantRows(t, rows, "PO1|1|1|A|2.5|3", "PO1|2|2|B|4|<null>")
	rows, _ = scan(t, openSource(t, over(t, files, "DTM")), "number", "C50702")
	wantRows(t, rows, "PO1|20260105", "PO2|20260106")
}

func TestAFaultyMessageIsAReject(t *testing.T) {
	unknown := editest.Message("4", "ORDERS:D:03B:UN", "LIN+1'")
	o := over(t, []string{envelope(order("1", "LIN+1'"), "\n"+order("2", "LIN+2'QTY+21:two'"), order("3", "LIN+3'"), unknown)}, "LINLoop1", "n=LIN/LIN01")
	rows, rejects := scan(t, openSource(t, o))
	wantRows(t, rows, "1", "3")
	want := data.Reject{
		Origin: data.Origin{File: "a.edi", Line: 2}, Key: "2", Column: "QTY",
		Cause: "C18602 is not a number", Detail: `"two" (message 2, segment 5, element 1.2, code 37)`,
	}
	if len(rejects) != 2 || rejects[0] != want || !strings.Contains(rejects[1].Cause, "no definition of EFACT_D03B_ORDERS") {
		t.Errorf("got %+v", rejects)
	}

	var warnings []string
	o.Lenient, o.Warn = true, func(s string) { warnings = append(warnings, s) }
	rows, _ = scan(t, openSource(t, o))
	wantRows(t, rows, "1", "2", "3")
	if !strings.Contains(fmt.Sprint(warnings), "a.edi:2: C18602 is not a number") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestAFileWithAFaultyEnvelopeIsOneReject(t *testing.T) {
	cut := strings.TrimSuffix(envelope(order("1", ""), order("2", "")), "UNZ+2+R1'")
	rows, rejects := scan(t, openSource(t, over(t, []string{cut, envelope(order("3", ""))}, "")), "number")
	wantRows(t, rows, "PO3")
	if len(rejects) != 1 || rejects[0].Origin.File != "a.edi" || rejects[0].Cause != "UNZ is missing" {
		t.Errorf("got %+v", rejects)
	}
}

func TestAFileThatChangesIsNotDelivered(t *testing.T) {
	o := over(t, []string{envelope(order("1", ""))}, "")
	s := openSource(t, o)
	editest.Write(t, filepath.Dir(s.surveys[0].path), "a.edi", order("1", ""))
	var errs []error
	for _, err := range s.Read(t.Context(), endpoint.Scan{}) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || !strings.Contains(fmt.Sprint(errs), "changed while it was being read") {
		t.Errorf("got %v", errs)
	}
}

func TestAScanCanStopEarly(t *testing.T) {
	s := openSource(t, over(t, []string{editest.Orders(1, 5000)}, "LINLoop1", "n=LIN/LIN01"))
	for b, err := range s.Read(t.Context(), endpoint.Scan{Columns: []int{0}}) {
		if err != nil || b.Len() == 0 || b.Len() == 5000 {
			t.Errorf("the first batch has %d rows: %v", b.Len(), err)
		}
		break
	}
}

func TestAMisspeltPathIsInvalid(t *testing.T) {
	for _, tc := range []struct{ rows, column, want string }{
		{"LINLoop", "a=.", `no LINLoop at that place; did you mean "LINLoop1"?`},
		{"1 +", "a=.", `rows cannot be "1 +"`},
		{"LINLoop1", "a=LIN/LIN1", `job.yaml:1: the messages have no LIN1 at that place; did you mean "LIN01"?`},
		{"LINLoop1", "a=PRI/C509/C50902", "no PRI at that place"},
		{"message", "a=NADLoop1/NAD[NAD1 = 'BY']/NAD06", "no NAD1 at that place"},
		{"message", "a=$UNB", "job.yaml:1: column a: there is no variable $UNB"},
		{"message", "a=document('a.xml')", "document() is not supported"},
	} {
		_, err := newDesk(t).OpenSource(t.Context(), over(t, []string{envelope(order("1", ""))}, tc.rows, tc.column))
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s of %s gave %v", tc.column, tc.rows, err)
		}
	}
}

func TestAFolderTakesOnlyPlainNamesAndEachOnce(t *testing.T) {
	parent := t.TempDir()
	folder, err := OpenFolder(nil, filepath.Join(parent, "out"))
	if err != nil {
		t.Fatal(err)
	}
	sink, err := (&Destination{folder}).Open(t.Context(), endpoint.Load{Schema: data.Schema{{Name: nameColumn}, {Name: documentColumn}}})
	if err != nil {
		t.Fatal(err)
	}
	rows := data.NewBatch(2)
	for _, name := range []string{"a.xml", "A.XML", "../b.xml", "sub/c.xml", `..\d.xml`, filepath.Join(parent, "e.xml"), "", ".f"} {
		rows.Append(data.Origin{}, []data.Value{data.TextValue(name), data.TextValue("<" + name)})
	}
	res, err := sink.Write(t.Context(), endpoint.Write{Rows: rows})
	if err != nil || sink.Close() != nil || res.Created != 1 || len(res.Failed) != rows.Len()-1 {
		t.Fatalf("got %+v, %v", res, err)
	}
	beside, _ := filepath.Glob(filepath.Join(parent, "*"))
	inside, _ := filepath.Glob(filepath.Join(parent, "out", "*"))
	if content, _ := os.ReadFile(inside[0]); len(beside) != 1 || len(inside) != 1 || string(content) != "<a.xml" {
		t.Errorf("found %v and %v, holding %q", beside, inside, content)
	}
}
