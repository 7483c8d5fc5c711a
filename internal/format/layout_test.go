package format_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/csv"
	"github.com/sluice/sluice/internal/format/formattest"
	"github.com/sluice/sluice/internal/format/xlsx"
)

type options = format.Options

// A grid has a slash between rows and a bar between cells.
func grid(text string) (rows [][]string, width int) {
	for line := range strings.SplitSeq(text, "/") {
		rows = append(rows, strings.Split(strings.ReplaceAll(line, "÷", "/"), "|"))
		width = max(width, len(rows[len(rows)-1]))
	}
	return rows, width
}

// asCSV saves a grid as a spreadsheet does, with every row as wide as the widest.
func asCSV(text string) (content string) {
	rows, width := grid(text)
	for _, row := range rows {
		content += strings.Join(append(row, make([]string, width-len(row))...), ";") + "\r\n"
	}
	return content
}

func asWorkbook(text string) string {
	f := excelize.NewFile()
	defer f.Close()
	rows, _ := grid(text)
	for r, row := range rows {
		for c, cell := range row {
			if cell != "" {
				f.SetCellStr("Sheet1", fmt.Sprintf("%c%d", 'A'+c, r+1), cell)
			}
		}
	}
	saved, _ := f.WriteToBuffer()
	return saved.String()
}

const (
	askTitle  = "could be a title, or the header; set header_row"
	askHeader = "first record of a file that has none; set header_row: none"
	askUnits  = "set header_row: 1-2"
)

var layouts = []formattest.Case{
	// Above the header.
	{Name: "a title", In: "Debtors//No|Due/A1|5", Want: "No|Due / 4: A1|5", Note: "line 1, above the header, is left out"},
	{Name: "a title directly above words", In: "List of firms/Name|City/Alder|Oslo", Want: "Name|City / 3: Alder|Oslo"},
	{Name: "a label block", In: "Company|Example/Period|January//No|Name|Due/A1|Alder|5", Want: "No|Name|Due / 5: A1|Alder|5", Note: "lines 1 to 2"},
	{Name: "a label block above words", In: "Report/Company|Example//Name|City|Land/Alder|Oslo|NO", Want: "Name|City|Land / 5: Alder|Oslo|NO"},
	{Name: "a label block with numbers", In: "Year|2026/Rows|1//No|Name|Due/A1|Alder|5", Want: "No|Name|Due / 5: A1|Alder|5"},
	{Name: "labels with colons, as wide as the table", In: "Company:|Example/Period:|May//Name|Due/Alder|5", Want: "Name|Due / 5: Alder|5"},
	{Name: "labels as wide as the table", In: "Company|Example/Period|May//Name|Due/Alder|5/Birch|6", Err: askTitle},
	{Name: "labels as wide as a table of words", In: "Company:|Example/Period:|May//Name|City/Alder|Oslo", Want: "Name|City / 5: Alder|Oslo"},
	{Name: "labels directly above", In: "Company|Example/Period|May/No|Name|Due/A1|Alder|5", Err: askTitle},
	{Name: "group names above the names", In: "Firm||Amounts/Name|City|Due/Alder|Oslo|5/Birch|Graz|6", Err: askTitle},
	{Name: "a header that lacks most names", In: "id/A1|Ann|Oslo/A2|Bob|Rome", Err: askTitle},
	{Name: "such a header above words", In: "id/x|Ann|Oslo/y|Bob|Rome", Err: askTitle},

	// A wide record.
	{Name: "remarks beside a record", In: "Name|City/Ann|Oslo/Bob|Rome|left|ask Cy/Cy|Graz", Want: "Name|City|column3|column4 / 2: Ann|Oslo|∅|∅ / 3: Bob|Rome|left|ask Cy / 4: Cy|Graz|∅|∅"},
	{Name: "remarks beside the first", In: "Name|City/Bob|Rome|left|ask/Cy|Graz", Want: "Name|City|column3|column4 / 2: Bob|Rome|left|ask / 3: Cy|Graz|∅|∅"},
	{Name: "remarks beside the last", In: "Name|City/Cy|Graz/Bob|Rome|left|ask", Err: askTitle},
	{Name: "remarks under a title", In: "Staff list//Name|Age/Ann|31/Bob|40|left|ask|soon/Cy|52", Want: "Name|Age|column3|column4|column5 / 4: Ann|31|∅|∅|∅ / 5: Bob|40|left|ask|soon / 6: Cy|52|∅|∅|∅"},
	{Name: "remarks after an empty row", In: "Name|City/Ann|Oslo//Bob|Rome|left|ask/Cy|Graz", Err: askTitle},
	{Name: "remarks beside one column", In: "Name/Ann/Bob|left|ask/Cy", Err: askTitle},
	{Name: "remarks beside most", In: "Name|Mail/Ann|a@x.test|left|ask/Bob|b@x.test|new|ask", Err: askTitle},

	// No header.
	{Name: "numbers and dates", In: "1|Ann|2026-01-02/2|Bob|2026-01-03", Err: askHeader},
	{Name: "codes", In: "C001|Alder/C002|Birch", Err: askHeader},
	{Name: "addresses", In: "Ann|ann@x.test/Bob|bob@x.test", Err: askHeader},
	{Name: "a null in the first record", In: "1|Ann|NULL/2|Bob|5", Err: askHeader},
	{Name: "numbers like years", In: "2001|Ann/2002|Bob", Err: askHeader},
	{Name: "true and false", In: "Ann|true/Bob|false", Err: askHeader},
	{Name: "one record", In: "17|Ann", Err: askHeader},
	{Name: "words that come again in their column", In: "Ann|Oslo/Bob|Rome/Cy|Oslo", Err: askHeader},
	{Name: "a name that is also a value", In: "Name|Fax/Bob|Fax/Cy|Post", Want: "Name|Fax / 2: Bob|Fax / 3: Cy|Post"},
	{Name: "none", In: "1|Ann/2|Bob", Options: options{Headless: true}, Want: "column1|column2 / 1: 1|Ann / 2: 2|Bob"},
	{Name: "none, with names", In: "|x|Ann/|y|Bob", Options: options{Headless: true, Names: []string{"id", "name"}}, Want: "id|name / 1: x|Ann / 2: y|Bob"},
	{Name: "names alone, above records", In: "1|Ann/2|Bob", Options: options{Names: []string{"id", "name"}}, Want: "id|name / 1: 1|Ann / 2: 2|Bob"},
	{Name: "names alone, above a header", In: "No|No/1|2", Options: options{Names: []string{"a", "b"}}, Want: "a|b / 2: 1|2"},
	{Name: "names alone, above words", In: "Ann|Oslo/Bob|Rome", Options: options{Names: []string{"name", "city"}}, Err: askHeader},
	{Name: "too few names", In: "1|2|3", Options: options{Headless: true, Names: []string{"a", "b"}}, Err: "names lists 2 columns, and the file has 3"},
	{Name: "a header of numbers, when told", In: "1|2/3|4", Options: options{HeaderRow: 1}, Want: "1|2 / 2: 3|4"},
	{Name: "years are names", In: "Region|2025|2026/North|1500|80", Want: "Region|2025|2026 / 2: North|1500|80"},
	{Name: "so are sizes", In: "Style|36|38|40/Loose|1|0|7", Want: "Style|36|38|40 / 2: Loose|1|0|7"},
	{Name: "and months and ages", In: "Firm|2026-01|0-30|Q1/Alder|1|2|3", Want: "Firm|2026-01|0-30|Q1 / 2: Alder|1|2|3"},

	// Under the header.
	{Name: "units", In: "item|weight|amount/|kg|EUR/A|1|10/B|2|20", Err: askUnits},
	{Name: "units with a label", In: "item|weight|amount/Unit|kg|EUR/A|1|10", Err: askUnits},
	{Name: "units of our own", In: "item|load/|pallets/A|1/B|2", Err: askUnits},
	{Name: "some of them known", In: "item|length|amount/unit|furlong|EUR/A|1|10/B|2|20", Err: askUnits},
	{Name: "the rest of the header", In: "No|Address|/|City|Land/A|Oslo|NO/B|Graz|AT", Err: askUnits},
	{Name: "joined to it", In: "item|weight/|kg/A|1", Options: options{HeaderRow: 1, HeaderEnd: 2}, Want: "item|weight kg / 3: A|1"},
	{Name: "or a record", In: "item|weight/|kg/A|1/B|2", Options: options{HeaderRow: 1}, Want: "item|weight / 2: ∅|kg / 3: A|1 / 4: B|2"},
	{Name: "a bad first value is a record's", In: "item|weight/A|unknown/B|1/C|5", Want: "item|weight / 2: A|unknown / 3: B|1 / 4: C|5"},
	{Name: "a size is no unit", In: "item|size/A|M/B|38/C|40", Want: "item|size / 2: A|M / 3: B|38 / 4: C|40"},

	// Among the records.
	{Name: "dashes", In: "No|N/--|-/C1|A/-----|-----/C2|B", Want: "No|N / 3: C1|A / 5: C2|B", Note: "line 2 is left out, as a line of dashes, and 1 more"},
	{Name: "a dash is a value", In: "No|Name/-|-/C1|--", Want: "No|Name / 2: -|- / 3: C1|--"},
	{Name: "the header again", In: "No|Name/1|A/No|Name/2|No", Want: "No|Name / 2: 1|A / 4: 2|No", Note: "line 3 is left out, as a repeat of the header"},
	{Name: "in capitals", In: "No|Name/1|A/NO|NAME/2|B", Want: "No|Name / 2: 1|A / 4: 2|B"},
	{Name: "letters are values", In: "a|b|c/A|B|C/c|b|a", Want: "a|b|c / 2: A|B|C / 3: c|b|a"},
	{Name: "in another order", In: "No|Name|City/1|A|x/Name|No|City/B|2|y", Err: "in:3: the header comes again"},
	{Name: "a value that is its column's name", In: "word/word/deed", Want: "word / 2: word / 3: deed"},
	{Name: "a count of the rows", In: "No|Name/1|A//(1 row affected)", Want: "No|Name / 2: 1|A", Note: "a count of the rows"},

	// Subtotals.
	{Name: "a subtotal", In: "item|due/A|10/B|20/Subtotal|30/C|5", Want: "item|due / 2: A|10 / 3: B|20 / 5: C|5", Note: "line 4 is left out, as a subtotal"},
	{Name: "as Excel adds them", In: "area|item|due/N|A|10/N|B|20/N Total||30/S|C|5/S Total||5/E|D|7/E Total||7/Grand Total||42", Options: options{FooterRows: new(1)}, Want: "area|item|due / 2: N|A|10 / 3: N|B|20 / 5: S|C|5 / 7: E|D|7", Note: "and 2 more"},
	{Name: "after the name of the group", In: "area|item|due/N|A|10/N|B|20/N|Total|30/S|C|5/S|D|6/S|Total|11", Options: options{FooterRows: new(1)}, Want: "area|item|due / 2: N|A|10 / 3: N|B|20 / 5: S|C|5 / 6: S|D|6", Note: "a subtotal"},
	{Name: "on two levels", In: "no|item|due/1|A|1,50/2|B|2/|Summe|3,50/3|C|5/|Summe|5/|Summe Nord|8,50/4|D|9", Want: "no|item|due / 2: 1|A|1,50 / 3: 2|B|2 / 5: 3|C|5 / 8: 4|D|9", Note: "and 2 more"},
	{Name: "without labels", In: "no|item|due/1|A|10/2|B|20/||30/3|C|5/4|D|6/||11/5|E|1", Want: "no|item|due / 2: 1|A|10 / 3: 2|B|20 / 5: 3|C|5 / 6: 4|D|6 / 8: 5|E|1", Note: "a subtotal"},
	{Name: "one that could be a firm", In: "firm|due/Shell|10/BP|20/Total|30/Esso|5", Err: "in:4: this row could be a subtotal"},
	{Name: "totals that a table lists", In: "order|line|due/A|Item|10/A|Item|20/A|Subtotal|30/B|Item|5", Err: "in:4: this row could be a subtotal"},
	{Name: "under ids", In: "id|line|due/1|Item|10/2|Item|20/3|Subtotal|30", Want: "id|line|due / 2: 1|Item|10 / 3: 2|Item|20 / 4: 3|Subtotal|30"},
	{Name: "one that does not add up, among others", In: "area|item|due/N|A|10/N|B|20/Total||30/S|C|5/Total||9/E|D|7", Err: "in:6: this row could be a subtotal"},
	{Name: "one of nothing", In: "item|due/A|1/B|4/Total|5/C|0/Total|0/D|2/E|6/Total|8/F|9", Want: "item|due / 2: A|1 / 3: B|4 / 5: C|0 / 7: D|2 / 8: E|6 / 10: F|9", Note: "and 2 more"},
	{Name: "one that is wrong", In: "item|due/A|1/B|4/Total|5/C|2/D|6/Total|8/E|7/F|2/Total|9/G|1/Total|2/H|3", Err: "in:12: this row could be a subtotal"},
	{Name: "subtotals that are wanted", In: "item|due/A|10/Subtotal|10/C|5", Options: options{FooterRows: new(0)}, Want: "item|due / 2: A|10 / 3: Subtotal|10 / 4: C|5"},
	{Name: "a firm called Total, in between", In: "firm|city|due/Shell|x|10/BP|y|20/Total||35/Esso|z|5", Want: "firm|city|due / 2: Shell|x|10 / 3: BP|y|20 / 4: Total|∅|35 / 5: Esso|z|5"},
	{Name: "numbered as the third", In: "firm|no/Shell|1/BP|2/Total|3/Esso|4", Want: "firm|no / 2: Shell|1 / 3: BP|2 / 4: Total|3 / 5: Esso|4"},

	// At the end.
	{Name: "a total", In: "item|due/A|10/B|20/Total|30", Err: "in:4: this row could be a total of the rows above it, or a record; set footer_rows: 1"},
	{Name: "in German", In: "Art|Betrag/A|1.000,50/B|20/Summe:|1.020,50", Err: "footer_rows: 1"},
	{Name: "in a later column", In: "no|item|due/7|A|10/9|B|20/|Grand total|30", Err: "footer_rows: 1"},
	{Name: "that does not add up, but stands apart", In: "item|due/A|10/B|20//Total|99", Err: "footer_rows: 1"},
	{Name: "with no label", In: "item|due/A|10/B|20/C|15/|45", Err: "footer_rows: 1"},
	{Name: "of two rows, and nothing else", In: "id|item|due/1|A|10/2|B|20/||30", Err: "footer_rows: 1"},
	{Name: "with a label of its own", In: "item|city|due/A|x|10/B|y|20/C|z|15/All regions||45", Err: "footer_rows: 1"},
	{Name: "after subtotals", In: "item|due/A|10/B|20/Subtotal|30/C|5/Subtotal|5/Total|35", Err: "footer_rows"},
	{Name: "that counts the rows", In: "id|name/7|A/9|B/Total|2", Err: "footer_rows: 1"},
	{Name: "in a sentence", In: "name|city/A|x/B|y/Total: 2 rows", Err: "footer_rows: 1"},
	{Name: "with notes under it", In: "item|due/A|10/B|20/Total|30//Printed by Ann", Err: "in:4: this row could be a total of the rows above it, or a record; set footer_rows: 2"},
	{Name: "notes alone", In: "item|city|due/A|x|10/B|y|20//Printed by Ann/Page 1", Err: "a note under the table, or a record; set footer_rows: 2"},
	{Name: "left out", In: "item|due/A|10//Total|10//Printed", Options: options{FooterRows: new(2)}, Want: "item|due / 2: A|10", Note: "lines 4 to 6, in the footer"},
	{Name: "or loaded", In: "item|due/A|10/Total|10", Options: options{FooterRows: new(0)}, Want: "item|due / 2: A|10 / 3: Total|10"},
	{Name: "more than there are", In: "item|due/A|10", Options: options{FooterRows: new(2)}, Err: "only 1"},
	{Name: "a firm called Total", In: "firm|due/Shell|10/BP|20/Total|35", Want: "firm|due / 2: Shell|10 / 3: BP|20 / 4: Total|35"},
	{Name: "as the third", In: "id|firm/1|Shell/2|BP/3|Total", Want: "id|firm / 2: 1|Shell / 3: 2|BP / 4: 3|Total"},
	{Name: "three follows one and two", In: "id|n/A|1/B|2/|3", Want: "id|n / 2: A|1 / 3: B|2 / 4: ∅|3"},
}

func TestCSVAndExcelKeepTheSameRules(t *testing.T) {
	saved := func(as func(string) string) []formattest.Case {
		cases := slices.Clone(layouts)
		for i := range cases {
			cases[i].In = as(cases[i].In)
		}
		return cases
	}
	t.Run("csv", func(t *testing.T) { formattest.Run(t, csv.Open, saved(asCSV)) })
	t.Run("xlsx", func(t *testing.T) { formattest.Run(t, xlsx.Open, saved(asWorkbook)) })
}

func TestATotalIsFoundAtTheEndOfALongFile(t *testing.T) {
	const rows = 200_000
	content := "item,due\n" + strings.Repeat("\"a\nb\",2\n", rows) + "Total," + strconv.Itoa(2*rows) + "\n"
	formattest.Run(t, csv.Open, []formattest.Case{
		{Name: "from its end", In: content, Err: "footer_rows: 1"},
		{Name: "on the way through", In: content, Options: options{Encoding: "latin1"}, Err: "footer_rows: 1"},
	})
}

func TestASubtotalIsFoundFarFromBothEnds(t *testing.T) {
	group := strings.Repeat("A|2/", 500)
	content := "item|due/" + group + "Subtotal|1000/" + group + "B|1"
	for name, read := range map[string]func() (formattest.Result, error){
		"csv":  func() (formattest.Result, error) { return formattest.Read(csv.Open, asCSV(content), options{}) },
		"xlsx": func() (formattest.Result, error) { return formattest.Read(xlsx.Open, asWorkbook(content), options{}) },
	} {
		got, err := read()
		if err != nil || got.Len() != 1001 {
			t.Errorf("%s: %v, with the notes %q", name, err, got.Notes)
		}
	}
}

// drawTable returns an ordinary table: a header, and records whose first column is always
// filled. None of its numbers is the sum of others.
func drawTable(t *rapid.T) (header []string, records [][]string) {
	kinds := []*rapid.Generator[string]{
		rapid.StringMatching(`[5-9]\d{3}`), rapid.StringMatching(`[6-9]\d\.\d\d`), rapid.StringMatching(`20[12]\d-0[1-9]-1\d`),
		rapid.StringMatching(`[A-C]\d{1,3}`), rapid.StringMatching(`[a-z]{3}@x\.test`),
		rapid.SampledFrom([]string{"Ann", "Bob Lee", "Oslo", "Total Care", "n÷a", "EUR", "yes", "M", "Main St 5"}),
	}
	names := rapid.Permutation([]string{"id", "Name", "Due date", "total", "address1", "Q1", "weight (kg)"}).Draw(t, "names")
	header = names[:rapid.IntRange(2, len(names)).Draw(t, "width")]
	records = make([][]string, rapid.IntRange(1, 14).Draw(t, "rows"))
	for c := range header {
		values := rapid.SampledFrom(kinds).Draw(t, "kind")
		for r := range records {
			cell := ""
			if c == 0 || rapid.IntRange(0, 4).Draw(t, "filled") > 0 {
				cell = values.Draw(t, "cell")
			}
			records[r] = append(records[r], cell)
		}
	}
	return header, records
}

func spell(rows ...[]string) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "/")
}

func TestAnOrdinaryTableIsNeverQuestioned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		header, records := drawTable(t)
		content := asCSV(spell(header) + "/" + spell(records...))
		got, err := formattest.Read(csv.Open, content, options{})
		if err != nil || got.Len() != len(records) || got.Notes != nil {
			t.Fatalf("%q gave %v, %v", content, got.Notes, err)
		}
	})
}

// Small quantities often add up by chance.
func TestAFirmCalledTotalIsNeverLeftOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		withCode := rapid.Bool().Draw(t, "with a code")
		lines := rapid.SliceOfN(rapid.StringMatching(`(Shell|BP|Total Care)\|[1-4]`), 1, 40).Draw(t, "lines")
		content := "firm|quantity/" + strings.Join(lines, "/")
		if withCode {
			content = "code|" + strings.ReplaceAll(content, "/", "/A|")
		}
		got, err := formattest.Read(csv.Open, asCSV(content), options{})
		asks := !withCode && fault.Is(err, fault.Invalid)
		if !asks && (err != nil || got.Len() != len(lines)) {
			t.Fatalf("%q gave %v, %v", content, got.Notes, err)
		}
	})
}

func TestRemarksAndTitlesNeverCostARecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		header, records := drawTable(t)
		wide := rapid.IntRange(0, len(records)-1).Draw(t, "wide")
		records[wide] = append(records[wide], slices.Repeat([]string{"ask Cy"}, rapid.IntRange(0, 9).Draw(t, "remarks"))...)
		above := rapid.SampledFrom([]string{"", "Open items//", "Open items/", "Company:|Example/Period:|May//"}).Draw(t, "above")
		content := asCSV(above + spell(header) + "/" + spell(records...))
		got, err := formattest.Read(csv.Open, content, options{})
		if fault.Is(err, fault.Invalid) && strings.Contains(err.Error(), "header_row") {
			return
		}
		if err != nil || got.Len() != len(records) || got.Schema[0].Name != header[0] {
			t.Fatalf("%q gave %v, %v", content, got.Schema.Names(), err)
		}
	})
}
