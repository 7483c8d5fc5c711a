package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// saved returns a workbook as another library writes it.
func saved(edit func(f *excelize.File), rows ...[]any) string {
	f := excelize.NewFile()
	defer f.Close()
	for i, row := range rows {
		f.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row)
	}
	if edit != nil {
		edit(f)
	}
	return must(f.WriteToBuffer()).String()
}

// formatted returns a workbook with one number in that format.
func formatted(number float64, code string, from1904 bool) string {
	return saved(func(f *excelize.File) {
		f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904})
		f.SetCellStyle("Sheet1", "A2", "A2", must(f.NewStyle(&excelize.Style{CustomNumFmt: &code})))
	}, []any{"a"}, []any{number})
}

// withSheet returns a workbook whose second row has those cells, under the header a, b.
func withSheet(cells string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	header := `<row><c t="str"><v>a</v></c><c t="str"><v>b</v></c></row>`
	for _, part := range append([][2]string{{sheetPart(0), "<worksheet><sheetData>" + header + "<row>" + cells + "</row></sheetData></worksheet>"}}, otherParts("Sheet1")...) {
		io.WriteString(must(archive.CreateHeader(&zip.FileHeader{Name: part[0]})), part[1])
	}
	archive.Close()
	return out.String()
}

// bomb returns a workbook that declares a huge part.
func bomb() string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	must(archive.CreateRaw(&zip.FileHeader{Name: "_rels/.rels", Method: zip.Deflate, UncompressedSize64: 1 << 30}))
	archive.Close()
	return out.String()
}

var cellSamples = []struct{ name, cells, want string }{
	{"the noise of arithmetic", `<c><v>0.30000000000000004</v></c><c><v>0.3333333333333333</v></c>`, "a:decimal|b:decimal / 2: 0.3|0.3333333333333333"},
	{"long and short numbers", `<c><v>9007199254740993</v></c><c><v>1.5E-7</v></c>`, "a:integer|b:decimal / 2: 9007199254740993|0.00000015"},
	{"a formula gives its result", `<c><f>1+1</f><v>2</v></c><c t="str"><f>""</f><v></v></c>`, "a:integer|b / 2: 2|"},
	{"errors, and a formula with no result", `<c t="e"><v>#N/A</v></c><c><f>1+1</f><v/></c>`, "a:null|b:null / 2: !#N/A|!"},
	{"runs of text", `<c r="B2" t="inlineStr"><is><r><t>x_x000D_</t></r> <r><t>y</t></r><rPh><t>z</t></rPh></is></c>`, "a:null|b / 2: ∅|x\ry"},
	{"strict dates", `<c t="d" s="1"><v>2024-03-05T00:00:00</v></c><c t="d" s="2"><v>2024-03-05T09:14:21Z</v></c>`, "a:date|b:timestamp / 2: 2024-03-05|2024-03-05T09:14:21"},
	{"inline text with a value beside it", `<c t="inlineStr"><v>417</v><is><t>00417</t></is></c><c t="inlineStr"><is><t>x</t></is><v>0</v></c>`, "a|b / 2: 00417|x"},
	{"references that are numbers", `<c r="0"><v>1</v></c><c r="1"><v>2</v></c>`, "a:integer|b:integer / 2: 1|2"},
	{"cells out of order", `<c r="B2"><v>2</v></c><c r="A2"><v>1</v></c>`, "a:integer|b:integer / 2: 1|2"},
	{"a row element for each cell", `<c r="A2"><v>1</v></c></row><row r="2"><c r="B2"><v>2</v></c>`, "a:integer|b:integer / 2: 1|2"},
	{"strict times", `<c t="d"><v>10:59:59.9999999999984025</v></c><c t="d"><v>P1DT12H0M1.500S</v></c>`, "a|b / 2: 11:00:00|36:00:01.5"},
	{"text that the workbook lacks", `<c t="s"><v>9</v></c><c t="b"><v>1</v></c>`, "a:null|b:bool / 2: !9|true"},
}

func TestRead(t *testing.T) {
	twoSheets := saved(func(f *excelize.File) {
		f.SetActiveSheet(must(f.NewSheet("Orders")))
		f.SetCellValue("Orders", "A1", "second")
		f.SetSheetVisible("Sheet1", false)
	}, []any{"first"})
	table := func(f *excelize.File) {
		must(f.NewSheet("Data"))
		f.SetSheetRow("Data", "A1", &[]any{"a", "b"})
	}
	late := append([][]any{{"a"}}, make([][]any, 2*format.SampleRows)...)
	cases := []formattest.Case{
		{Name: "a title and empty rows", In: saved(nil, []any{"Sales"}, nil, []any{nil, " a ", "b"}, []any{nil, "007", 1}, nil, []any{nil, "x", 2.5}), Want: "a|b:decimal / 4: 007|1 / 6: x|2.5"},
		{Name: "header_row", In: saved(nil, []any{"x"}, []any{"a"}, []any{1}, []any{"y"}), Options: format.Options{HeaderRow: 2}, Want: "a:any / 3: 1 / 4: y"},
		{Name: "null words", In: saved(nil, append(late, []any{"n/a"}, []any{1})...), Options: format.Options{Nulls: []string{"n/a"}}, Want: "a:integer / 123: 1"},
		{Name: "the first sheet that shows", In: twoSheets, Want: "second:null"},
		{Name: "a cover sheet", In: saved(table, []any{"Exported on Monday"}), Want: "a:null|b:null"},
		{Name: "notes, or a list", In: saved(table, []any{"Notes"}, []any{"None"}), Err: `or notes in front of sheet "Data"`},
		{Name: "a sheet by name", In: twoSheets, Options: format.Options{Sheet: "sheet1"}, Want: "first:null"},
		{Name: "a sheet mistyped", In: twoSheets, Options: format.Options{Sheet: "Order"}, Err: `did you mean "Orders"`},
		{Name: "a date", In: formatted(45356, `[$-407]d/\ mmm\ yy;@`, false), Want: "a:date / 2: 2024-03-05"},
		{Name: "the 1904 system", In: formatted(43894, "m/d/yy", true), Want: "a:date / 2: 2024-03-05"},
		{Name: "a time that the format hides", In: formatted(45356.5, "m/d/yy", false), Want: "a:timestamp / 2: 2024-03-05T12:00:00"},
		{Name: "before the false leap day", In: formatted(59, "d-m-y", false), Want: "a:date / 2: 1900-02-28"},
		{Name: "the false leap day", In: formatted(60, "d-m-y", false), Want: "a:null / 2: !60"},
		{Name: "a time of day", In: formatted(0.385, "h:mm AM/PM", false), Want: "a / 2: 09:14:24"},
		{Name: "a duration", In: formatted(1.5, "[h]:mm", false), Want: "a / 2: 36:00:00"},
		{Name: "letters that are no date", In: formatted(12.5, `[Red]0.0 "days"\h`, false), Want: "a:decimal / 2: 12.5"},
		{Name: "a postcode", In: formatted(1067, "00000", false), Want: "a / 2: 01067"},
		{Name: "with punctuation", In: formatted(21341234, `00000\-0000`, false), Want: "a / 2: 021341234"},
		{Name: "short or long", In: formatted(2134, `[<=99999]00000;00000\-0000`, false), Want: "a / 2: 02134"},
		{Name: "with points", In: formatted(1234567890, `000\.000\.000\-00`, false), Want: "a / 2: 01234567890"},
		{Name: "a phone number", In: formatted(612345678, `0#" "##" "##" "##" "##`, false), Want: "a / 2: 0612345678"},
		{Name: "an amount is no code", In: formatted(7, `00.00`, false), Want: "a:integer / 2: 7"},
		{Name: "nor is a power of ten", In: formatted(7, `0E+00`, false), Want: "a:integer / 2: 7"},
		{Name: "a date that the format hides", In: formatted(45761.5, "h:mm", false), Want: "a:timestamp / 2: 2025-04-14T12:00:00"},
		{Name: "a long duration", In: formatted(400, "[h]:mm", false), Want: "a / 2: 9600:00:00"},
		{Name: "a negative one", In: formatted(-0.5, "[h]:mm", true), Want: "a / 2: -12:00:00"},
		{Name: "the year of an era", In: formatted(45761, `[$-411]ggge"年"`, false), Want: "a:date / 2: 2025-04-14"},
		{Name: "Thai letters", In: formatted(45761, "ว/ดด/ปปปป", false), Want: "a:date / 2: 2025-04-14"},
		{Name: "two cells in one place", In: withSheet(`<c r="A2"><v>1</v></c><c r="A2"><v>2</v></c>`), Err: "two cells have the reference A2"},
		{Name: "a sheet that is not read", In: saved(table, []any{"x", "y"}), Want: "x:null|y:null", Note: `left out: sheet "Data"; only "Sheet1" is read`},
		{Name: "an empty sheet", In: saved(nil), Err: "no header row"},
		{Name: "not a workbook", In: "a,b\n1,2\n", Err: "not a complete Excel workbook"},
		{Name: "an old or locked one", In: "\xd0\xcf\x11\xe0" + strings.Repeat("\x00", 600), Err: "has a password"},
		{Name: "a bomb", In: bomb(), Err: "unzips to more than the limit"},
		{Name: "too wide", In: withSheet(`<c r="XFD2"><v>1</v></c>`), Err: "more columns than the limit"},
	}
	for _, s := range cellSamples {
		cases = append(cases, formattest.Case{Name: s.name, In: withSheet(s.cells), Want: s.want})
	}
	formattest.Run(t, Open, cases)
}

func TestLateValueWithNoColumnRejectsItsRow(t *testing.T) {
	cells := strings.Repeat(`<c><v>1</v></c></row><row>`, format.SampleRows) + `<c><v>1</v></c><c r="D1"><v>2</v></c>`
	got, err := formattest.Read(Open, withSheet(cells), format.Options{})
	if want := "62 rejected: " + format.CauseUnnamed + ": it is in column D"; err != nil || !strings.HasSuffix(got.String(), want) {
		t.Errorf("got %+v, %v", got.Rejects, err)
	}
}

func TestAnotherLibraryReadsOursAndFindsNoFormula(t *testing.T) {
	row := []data.Value{
		data.TextValue("=1+1"), data.IntValue(1 << 60), data.DecimalValue("12.5"),
		data.TimeValue(data.Date, time.Date(2024, 3, 5, 0, 0, 0, 0, time.UTC)), data.TimeValue(data.Date, time.Date(1850, 1, 1, 0, 0, 0, 0, time.UTC)),
	}
	rows := data.NewBatch(len(row))
	rows.Append(data.Origin{}, row)
	var out bytes.Buffer
	w := must(NewWriter(&out, []string{"=a", "b", "c", "d", "e"}, "R&D"))
	if err := w.Write(rows); err != nil || w.Finish() != nil {
		t.Fatal(err)
	}
	f := must(excelize.OpenReader(&out))
	defer f.Close()
	if got := fmt.Sprint(must(f.GetRows("R&D"))); got != "[[=a b c d e] [=1+1 1152921504606846976 12.5 2024-03-05 1850-01-01]]" {
		t.Error(got)
	}
	if formula := must(f.GetCellFormula("R&D", "A2")); formula != "" {
		t.Errorf("text became the formula %q", formula)
	}
}

func TestExcelsLimitsAreKept(t *testing.T) {
	if _, err := Check(data.TextValue(strings.Repeat("🚢", maxCharacters/2+1))); !fault.Is(err, fault.BadRow) {
		t.Errorf("text that is too long: %v", err)
	}
	if _, err := NewWriter(io.Discard, nil, "2026/03"); !fault.Is(err, fault.Invalid) {
		t.Errorf("a sheet's name with a slash: %v", err)
	}
	w := must(NewWriter(io.Discard, nil, ""))
	if err := w.Write(&data.Batch{Origins: make([]data.Origin, maxRows)}); !fault.Is(err, fault.Invalid) {
		t.Errorf("too many rows: %v", err)
	}
}

func TestOwnOutputReadsBack(t *testing.T) {
	const from, to = -2203891200_000, 253402300799_999 // March 1900, and the end of 9999
	rapid.Check(t, func(t *rapid.T) {
		rows := formattest.DrawRows(t, rapid.Map(rapid.Int64Range(-1e14, 1e14), data.IntValue), rapid.Map(formattest.AwkwardText, data.TextValue),
			rapid.Map(rapid.StringMatching(`-?[1-9]\d{0,7}\.\d{0,6}[1-9]`), data.DecimalValue), rapid.Map(rapid.Bool(), data.BoolValue),
			rapid.Map(rapid.Int64Range(from, to), func(ms int64) data.Value { return data.TimeValue(data.DateTime, time.UnixMilli(ms).UTC()) }))
		formattest.RoundTrip(t, rows, func(out *bytes.Buffer) format.Writer {
			return must(NewWriter(out, []string{"a", "b", "c", "d", "e"}, ""))
		}, Open)
	})
}

func FuzzCells(f *testing.F) {
	for _, s := range cellSamples {
		f.Add(s.cells)
	}
	f.Fuzz(func(t *testing.T, cells string) { formattest.Survive(t, Open, withSheet(cells)) })
}
