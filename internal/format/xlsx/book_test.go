package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

// respelled returns a workbook with each of its parts changed.
func respelled(workbook string, change func(name, content string) (string, string)) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, f := range must(zip.NewReader(strings.NewReader(workbook), int64(len(workbook)))).File {
		name, content := change(f.Name, string(must(io.ReadAll(must(f.Open())))))
		io.WriteString(must(archive.Create(name)), content)
	}
	archive.Close()
	return out.String()
}

func withPart(workbook, part, content string) string {
	return respelled(workbook, func(name, old string) (string, string) {
		if name == part {
			return name, content
		}
		return name, old
	})
}

func TestWorkbooksAsOtherProgramsSaveThem(t *testing.T) {
	plain := saved(nil, []any{"a", "b"}, []any{"é", 1})
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, change := range map[string]func(name, content string) (string, string){
		"byte order marks": func(name, content string) (string, string) { return name, "\ufeff" + content },
		"UTF-16":           func(name, content string) (string, string) { return name, must(utf16.String(content)) },
		"backslashes":      func(name, content string) (string, string) { return strings.ReplaceAll(name, "/", `\`), content },
		"capitals":         func(name, content string) (string, string) { return "/" + strings.ToUpper(name), content },
	} {
		formattest.Run(t, Open, []formattest.Case{{Name: name, In: respelled(plain, change), Want: "a|b:integer / 2: é|1"}})
	}
}

func TestBuiltInFormatsOfOtherCountries(t *testing.T) {
	for _, tc := range []struct {
		id     string
		serial float64
		want   string
	}{
		{"71", 45761, "2025-04-14"},
		{"81", 45761, "2025-04-14"},
		{"77", 45761, "2025-04-14T00:00:00"},
		{"75", 0.5, "12:00:00"},
		{"79", 1.5, "36:00:00"},
		{"55", 0.5, "12:00:00"},
		{"55", 45761, "2025-04-14"},
		{"59", 7, "7"},
	} {
		if got := new(book).number(fmt.Append(nil, tc.serial), new(builtinStyle(tc.id))); got.String() != tc.want {
			t.Errorf("%v in format %s is %s, want %s", tc.serial, tc.id, got, tc.want)
		}
	}
}

func merging(areas ...string) func(*excelize.File) {
	return func(f *excelize.File) {
		for _, a := range areas {
			from, to, _ := strings.Cut(a, ":")
			f.MergeCell("Sheet1", from, to)
		}
	}
}

func declaring(areas ...string) func(*excelize.File) {
	return func(f *excelize.File) {
		for _, a := range areas {
			f.AddTable("Sheet1", &excelize.Table{Range: a})
		}
	}
}

func TestMergedCellsAndDeclaredTables(t *testing.T) {
	type r = []any
	withTotals := respelled(saved(declaring("A1:B3"), r{"Firm", "Due"}, r{"Alder", 5}, r{"All", "five"}), func(name, content string) (string, string) {
		return name, strings.Replace(content, "<table ", `<table totalsRowCount="1" `, 1)
	})
	twoRows := []r{{"No", "Address"}, {nil, "City", "Zip"}, {"A", "Oslo", "0150"}}
	formattest.Run(t, Open, []formattest.Case{
		{Name: "down", In: saved(merging("A2:A3"), r{"Firm", "Person"}, r{7, "Ann"}, r{nil, "Bob"}, r{nil, "Cy"}), Want: "Firm:integer|Person / 2: 7|Ann / 3: 7|Bob / 4: ∅|Cy"},
		{Name: "across", In: saved(merging("B2:C2"), r{"a", "b", "c"}, r{"x", "closed"}), Want: "a|b|c / 2: x|closed|closed"},
		{Name: "a tall record is one", In: saved(merging("A2:A3", "B2:B3"), r{"a", "b"}, r{"x", "y"}), Want: "a|b / 2: x|y"},
		{Name: "a wide column is one", In: saved(merging("A1:B1", "A2:B2"), r{"a", nil, "c"}, r{"x", nil, "y"}), Want: "a|c / 2: x|y"},
		{
			Name: "a heading among the records", In: saved(merging("A2:B2"), r{"a", "b"}, r{"North"}, r{"x", 1}),
			Want: "a|b:integer / 3: x|1 / 2 rejected: the row is one cell, merged across all the columns",
		},
		{Name: "a banner", In: saved(merging("A1:B1"), r{"Staff"}, r{"Name", "City"}, r{"Ann", "Oslo"}), Want: "Name|City / 3: Ann|Oslo"},
		{Name: "a header of two rows", In: saved(merging("A1:A2", "B1:C1"), twoRows...), Want: "No|Address City|Address Zip / 3: A|Oslo|0150"},
		{Name: "by header_row", In: saved(merging("B1:C1"), twoRows...), Options: format.Options{HeaderRow: 1, HeaderEnd: 2}, Want: "No|Address City|Address Zip / 3: A|Oslo|0150"},
		{Name: "a totals row", In: withTotals, Want: "Firm|Due:integer / 2: Alder|5", Note: "line 3 is left out, as the totals row"},
		{Name: "a table under notes", In: saved(declaring("A2:B3"), r{"some", "notes"}, r{"a", "b"}, r{"x", "y"}), Want: "a|b / 3: x|y", Note: "line 1"},
		{Name: "records added under it", In: saved(declaring("A1:B2"), r{"a", "b"}, r{"x", "y"}, r{"z", "w"}), Want: "a|b / 2: x|y / 3: z|w"},
		{Name: "notes under it", In: saved(declaring("A1:B2"), r{"a", "b"}, r{"x", "y"}, r{"Thanks"}), Err: "footer_rows: 1"},
		{Name: "two tables", In: saved(declaring("A1:B2", "A4:B5"), r{"a", "b"}, r{"x", "y"}, nil, r{"c", "d"}, r{"z", "w"}), Err: "holds several tables"},
	})
}

func TestTextThatWouldFillTheMemoryIsRefused(t *testing.T) {
	shared := func(text string, rows, columns int) string {
		workbook := withPart(saved(nil, []any{"a"}), "xl/sharedStrings.xml", "<sst><si><t>"+text+"</t></si></sst>")
		row := "<row>" + strings.Repeat(`<c t="s"><v>0</v></c>`, columns) + "</row>"
		return withPart(workbook, sheetPart(0), `<worksheet><sheetData><row><c t="str"><v>a</v></c></row>`+strings.Repeat(row, rows)+"</sheetData></worksheet>")
	}
	long := strings.Repeat("x", maxCellBytes)
	formattest.Run(t, Open, []formattest.Case{
		{Name: "in a cell", In: shared(long+"x", 1, 1), Err: "a cell has more text than the limit"},
		{Name: "in a row", In: shared(long, 1, 5), Err: "the row has more text than the limit"},
		{Name: "in all", In: shared(long[:30_000], 10_000, 1), Err: "unzips to more than the limit"},
	})

	content := shared(long[:30_000], 500, 1)
	f := format.File{Content: strings.NewReader(content), Size: int64(len(content))}
	err := must(Open(f)).Each(f, []int{0}, func(b *data.Batch) error {
		if b.Size() > 2<<20 {
			return fmt.Errorf("a batch of shared text takes %d bytes", b.Size())
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

// write returns the workbook with a sheet of one column written anew.
func write(workbook, sheet string, values ...data.Value) (string, error) {
	kept, err := Keep(format.File{Name: "in", Content: strings.NewReader(workbook), Size: int64(len(workbook)), Options: format.Options{Sheet: sheet}})
	if err != nil {
		return "", err
	}
	rows := data.NewBatch(1)
	for _, v := range values {
		rows.Append(data.Origin{}, []data.Value{v})
	}
	var out bytes.Buffer
	w := must(kept.NewWriter(&out, []string{"n"}, sheet))
	if err := w.Write(rows); err != nil {
		return "", err
	}
	err = w.Finish()
	return out.String(), err
}

func TestWritingASheetKeepsTheOthers(t *testing.T) {
	workbook := "no workbook yet"
	for i, sheet := range []string{"A", "B", "C", "b"} {
		workbook = must(write(workbook, sheet, data.IntValue(int64(i))))
	}
	f := must(excelize.OpenReader(strings.NewReader(workbook)))
	defer f.Close()
	got := ""
	for _, sheet := range f.GetSheetList() {
		got += fmt.Sprint(sheet, must(f.GetRows(sheet)))
	}
	if want := "A[[n] [0]]b[[n] [3]]C[[n] [2]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	foreign := saved(func(f *excelize.File) { must(f.NewSheet("Empty")) }, []any{"theirs"})
	for _, tc := range []struct{ workbook, sheet, want string }{
		{workbook, "", "has 3 sheets"},
		{foreign, "Ours", `sheet "Sheet1" was saved by another program`},
		{"\xd0\xcf\x11\xe0", "", "has a password"},
		{foreign, "Sheet1", "<nil>"},
		{foreign, "", "<nil>"},
	} {
		if _, err := write(tc.workbook, tc.sheet); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("writing sheet %q gave %v, want %s", tc.sheet, err, tc.want)
		}
	}
}

func TestEveryRowThatWeWroteIsARecord(t *testing.T) {
	workbook := must(write("", "", data.Value{}, data.TextValue("-----"), data.TextValue(" "), data.Value{}))
	formattest.Run(t, Open, []formattest.Case{{In: workbook, Want: "n / 2: ∅ / 3: ----- / 4:   / 5: ∅"}})
}

func FuzzSheet(f *testing.F) {
	f.Add(`<sheetData><row r="1"><c t="str"><v>a</v></c><c t="str"><v>b</v></c></row><row><c s="1"><v>7</v></c></row><row><c r="B3"><v>7</v></c></row></sheetData>`+
		`<mergeCells><mergeCell ref="A2:A3"/><mergeCell ref="A1:B1"/></mergeCells>`, `[<=9]00;000-0`)
	plain := withSheet("")
	f.Fuzz(func(t *testing.T, sheet, code string) {
		workbook := withPart(plain, sheetPart(0), "<worksheet>"+sheet+"</worksheet>")
		formattest.Survive(t, Open, withPart(workbook, "xl/styles.xml", strings.Replace(styles, `yyyy\-mm\-dd"`, code+`"`, 1)))
	})
}
