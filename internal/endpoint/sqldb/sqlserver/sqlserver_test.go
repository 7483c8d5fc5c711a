package sqlserver

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/sqlc-dev/teesql/parser"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace/stall"
)

// These tests need no server. Those in package sqldb also run against one, if SLUICE_TEST_SQLSERVER names it.

const guid = "00112233-4455-6677-8899-aabbccddeeff"

var columnCases = []struct {
	info    typeInfo
	text    string   // a value that the column holds
	sent    string   // its Go type and value, as the driver gets it
	refused []string // values that bulk copy would damage, or fail on
}{
	{typeInfo{name: "tinyint"}, "255", "int64 255", []string{"300", "-1", "1.5"}},
	{typeInfo{name: "smallint"}, "-32768", "int64 -32768", []string{"32768"}},
	{typeInfo{name: "int"}, "1e3", "int64 1000", []string{"2147483648"}},
	{typeInfo{name: "bit"}, "1", "bool true", []string{"2"}},
	{typeInfo{name: "decimal", precision: 10, scale: 2}, "5", "string 5", []string{"1.005", "100000000"}},
	{typeInfo{name: "numeric", precision: 10, scale: 2}, "1.25000", "string 1.25", nil},
	{typeInfo{name: "money"}, "-922337203685477.5808", "string -922337203685477.5808", []string{"922337203685477.5808", "0.00001"}},
	{typeInfo{name: "smallmoney"}, "1.5", "string 1.5", []string{"500000"}},
	{typeInfo{name: "real"}, "0.5", "float64 0.5", []string{"16777217", "1e39"}},
	{typeInfo{name: "nvarchar", length: 2}, "12", "string 12", []string{"abc", "😀a"}},
	{typeInfo{name: "nvarchar"}, "", "string ", nil},
	{typeInfo{name: "nchar", length: 4}, "ab  ", "string ab", []string{"abcde"}},
	{typeInfo{name: "varchar", length: 2, collation: "Latin1_General_CI_AS", codePage: 1252}, "é€", "string é€", []string{"Ж", "abc"}},
	{typeInfo{name: "varchar", length: 4, codePage: 932}, "東京", "string 東京", []string{"東京都"}},
	{typeInfo{name: "varchar", length: 3, codePage: 850}, "é", "string é", []string{"€"}},
	{typeInfo{name: "varchar", length: 3, codePage: utf8CodePage}, "éa", "string éa", []string{"éé"}},
	{typeInfo{name: "text", length: 16, codePage: 1}, "more than sixteen bytes", "string more than sixteen bytes", []string{"é"}},
	{typeInfo{name: "xml"}, `<a encoding="x"/>`, `string <a encoding="x"/>`, nil},
	{typeInfo{name: "xml"}, `<?xml version="1.0" encoding='UTF-8' standalone="yes"?><a/>`, `string <?xml version="1.0" standalone="yes"?><a/>`, nil},
	{typeInfo{name: "uniqueidentifier"}, guid, "mssql.UniqueIdentifier " + strings.ToUpper(guid), []string{"0011"}},
	{typeInfo{name: "binary", length: 2}, `\x0001`, "[]uint8 [0 1]", []string{`\x00`, `\x000102`}},
	{typeInfo{name: "geography"}, `\x01`, "[]uint8 [1]", nil},
	{typeInfo{name: "date"}, "0001-01-01", "time.Time 0001-01-01 00:00:00 +0000 UTC", []string{"2026-01-01 10:00"}},
	{typeInfo{name: "datetime"}, "2026-12-31 23:59:59.997", "time.Time 2026-12-31 23:59:59.997 +0000 UTC", []string{"1752-12-31", "2026-12-31 23:59:59.999"}},
	{typeInfo{name: "smalldatetime"}, "2079-06-06 23:59", "time.Time 2079-06-06 23:59:00 +0000 UTC", []string{"1899-12-31", "2079-06-07", "2026-01-01 10:00:30"}},
	{typeInfo{name: "datetime2", scale: 7}, "2026-01-01 10:00:00.1234567", "time.Time 2026-01-01 10:00:00.1234567 +0000 UTC", []string{"2026-01-01 10:00:00.12345678"}},
	{typeInfo{name: "datetimeoffset"}, "2026-01-01T10:00:00+02:00", "time.Time 2026-01-01 08:00:00 +0000 UTC", []string{"0001-01-01T00:00:00+01:00", "2026-01-01T10:00:00.5Z"}},
	{typeInfo{name: "time", scale: 3}, "9:30", "string 09:30:00", []string{"10:00:00.0001", "24:00"}},
}

func TestBulkCopyGetsOnlyValuesThatItDoesNotDamage(t *testing.T) {
	for _, tc := range columnCases {
		converter := convert.New(describe("v", tc.info).Field, convert.Options{DecimalMark: '.'})
		v, err := converter.Convert(data.TextValue(tc.text))
		if sent := fmt.Sprintf("%T %[1]v", encode(v)); err != nil || sent != tc.sent {
			t.Errorf("%s sends %q as %s (%v), want %s", tc.info.name, tc.text, sent, err, tc.sent)
		}
		for _, text := range tc.refused {
			if v, err := converter.Convert(data.TextValue(text)); !fault.Is(err, fault.BadRow) {
				t.Errorf("%s takes %q as %q (%v)", tc.info.name, text, v, err)
			}
		}
	}
	if _, err := describe("v", typeInfo{name: "float"}).Check(data.FloatValue(math.NaN())); err == nil {
		t.Error("float takes NaN")
	}
	if empty, _ := encode(data.BytesValue(nil)).([]byte); empty == nil {
		t.Error("no bytes are sent as null")
	}
}

func TestAGUIDIsReadInItsOwnByteOrder(t *testing.T) {
	wire := []byte{0x33, 0x22, 0x11, 0x00, 0x55, 0x44, 0x77, 0x66, 0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff}
	c := describe("v", typeInfo{name: "uniqueidentifier"})
	if got := decode(&c, wire).String(); got != guid {
		t.Errorf("got %s, want %s", got, guid)
	}
}

func TestACLRTypeInAQueryIsReadAsBytes(t *testing.T) {
	for typeName, want := range map[driver.Value]data.Kind{nil: data.Bytes, "nvarchar(446)": data.Text} {
		c := describeResult([]driver.Value{false, int64(1), "node", true, int64(240), typeName, int64(892), int64(0), int64(0)})
		if got := decode(&c, []byte{0x58}).Kind(); c.Kind != want || got != want {
			t.Errorf("type %v is described as %s and read as %s, want %s", typeName, c.Kind, got, want)
		}
	}
}

func TestKeysCompareAsTheirCollationSays(t *testing.T) {
	for collation, want := range map[string]string{
		"SQL_Latin1_General_CP1_CI_AS": "true true", "Latin1_General_CS_AI": "false true", "Turkish_CI_AS": "false true", keyCollation: "false false",
	} {
		if c := describe("v", typeInfo{name: "nvarchar", collation: collation}); fmt.Sprint(c.FoldsCase, c.Loose) != want || !c.PadsSpace {
			t.Errorf("%s: folds case %t, loose %t, pads %t; want %s true", collation, c.FoldsCase, c.Loose, c.PadsSpace, want)
		}
	}
}

// The parser does not know a primary key that is added with no name, so AddKey is left out.
func TestStatementsAreValidTSQL(t *testing.T) {
	table := dialect.NewTable("sales", "odd]name", false, quote)
	columns := []dialect.Column{declare(data.Field{Name: "k", Type: data.Type{Kind: data.Text}}, 1)}
	for i, tc := range columnCases {
		columns = append(columns, describe(fmt.Sprint("v ", i), tc.info))
	}
	columns[1].Identity = true
	rebuild, _ := remedy(table, "ix", smallPages, 50, true, true)
	reorganise, _ := remedy(table, "ix", smallPages, 50, false, false)
	statements := []string{
		fmt.Sprintf(settings, 1000), sessionQuery, requestQuery, syntax.Origin, originQuery, statisticsQuery,
		refresh(table, [][]string{{"pk", "0"}, {"by hand", "1"}}),
		getLock, tablesQuery, schemasQuery, tableQuery, columnsQuery, indexesQuery, parentsQuery, referrersQuery,
		foreignKeysQuery, tryJSON, openTransactions, recoveryFork, fragmentationQuery, rebuild, reorganise,
		createWriteTable(columns), insert(table, nil, ""),
		syntax.First(1, "w.n", keyList(columns)+" w"), uncastable(describe("v", typeInfo{name: "xml"}), writeTable),
	}
	for i, c := range columns {
		condition := differs(c, "t."+quote(c.Name), c.Staged(i))
		statements = append(statements, syntax.First(1, c.Select.Of("t.v"), syntax.Join(table, writeTable, condition, true)+" WHERE t.v >= "+syntax.Param(c, 1)))
	}
	ignoring := *table
	ignoring.Indirect = true
	for _, from := range []string{writeTable, oneRow} {
		for _, change := range []string{insert(table, columns, from), insert(&ignoring, columns, from), syntax.Update(table, "[v] = w.c1", from, "t.k = w.c0"), syntax.Delete(table, from, "t.k = w.c0")} {
			statements = append(statements, change, fmt.Sprintf(eachLoop, change))
		}
	}
	for _, statement := range statements {
		if script, err := parser.Parse(t.Context(), strings.NewReader(statement)); err != nil || len(script.Batches) == 0 {
			t.Errorf("%v in:\n%s", err, statement)
		}
	}
}

func TestARowThatAnIndexDropsIsADuplicate(t *testing.T) {
	table, columns := dialect.NewTable("dbo", "t", true, quote), []dialect.Column{describe("v", typeInfo{name: "int"})}
	for _, table.Indirect = range []bool{false, true} {
		if statement := insert(table, columns, writeTable); strings.Contains(statement, fmt.Sprint("THROW ", ignoredDuplicate)) != table.Indirect {
			t.Errorf("with such an index %t: %s", table.Indirect, statement)
		}
	}
	if e := classifyServer(mssql.Error{Number: ignoredDuplicate}, true); e.Class != fault.BadRow || e.Msg != dialect.Duplicate {
		t.Errorf("got %v", e)
	}
}

func TestAMaskedColumnIsNotWritten(t *testing.T) {
	column := describe("salary", typeInfo{name: "int"})
	column.Native = masked
	if _, err := new(conn).Stage(t.Context(), dialect.Rows{Columns: []dialect.Column{column}}); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), "salary") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsAreClassifiedByNumber(t *testing.T) {
	chain := func(numbers ...int32) error {
		var all []mssql.Error
		for _, n := range numbers {
			all = append(all, mssql.Error{Number: n})
		}
		return fmt.Errorf("wrapped: %w", mssql.Error{Number: numbers[len(numbers)-1], All: all})
	}
	for _, tc := range []struct {
		name    string
		err     error
		reached bool
		want    fault.Class
	}{
		{"a failover", chain(40613), false, fault.Transient},
		{"throttling", chain(10928), true, fault.Throttled},
		{"a transaction killed for its log", chain(40552), true, fault.TooLarge},
		{"a full database", chain(40544), true, fault.Fatal},
		{"a secondary that is not readable", chain(976), true, fault.Transient},
		{"a replica whose role is resolving", chain(983), true, fault.Transient},
		{"a database in recovery", chain(922), false, fault.Transient},
		{"a server that is being upgraded", chain(18401), false, fault.Transient},
		{"a temporal row that a later transaction changed", chain(13535), true, fault.Contended},
		{"a deadlock", chain(1205), true, fault.Contended},
		{"a duplicate, then the end of its statement", chain(2627, 3621), true, fault.BadRow},
		{"a trigger's own error", chain(50001), true, fault.BadRow},
		{"a database that was never opened", chain(4060, 18456), false, fault.Invalid},
		{"one that was", chain(4060, 18456), true, fault.Transient},
		{"a wrong password", chain(18456), false, fault.Invalid},
		{"a dropped link", io.EOF, true, fault.Transient},
		{"an unknown certificate", errors.New("TLS Handshake failed: x509: certificate signed by unknown authority"), false, fault.Invalid},
	} {
		if got := fault.As(classify(tc.err, new(url.URL), tc.reached)).Class; got != tc.want {
			t.Errorf("%s is of class %d, want %d", tc.name, got, tc.want)
		}
	}
}

func TestWhatASessionWaitsFor(t *testing.T) {
	for name, tc := range map[string]struct {
		rows [][]string
		want stall.Report
	}{
		"the user may not see":       {nil, stall.Report{State: stall.Unknown}},
		"it has no request":          {[][]string{{"", "", ""}}, stall.Report{State: stall.Silent}},
		"its answer does not arrive": {[][]string{{"52", "ASYNC_NETWORK_IO", "0"}}, stall.Report{State: stall.Silent}},
		"a lock":                     {[][]string{{"52", "LCK_M_X", "61"}}, stall.Report{State: stall.Locked, Holder: "session 61"}},
		"the log":                    {[][]string{{"52", "LOG_RATE_GOVERNOR", "0"}}, stall.Report{State: stall.Working}},
	} {
		if got := reportOf(tc.rows); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
	d := &database{server: &stall.Server{Name: "dw", Timeout: time.Minute}}
	if err := d.classify(mssql.Error{Number: lockTimedOut}); !fault.Is(err, fault.Fatal) || !strings.Contains(err.Error(), "a lock in dw") {
		t.Errorf("the server's own timeout gives %v", err)
	}
}

func TestStatisticsThatAreKeptByHandStaySo(t *testing.T) {
	table := dialect.NewTable("dbo", "t", true, quote)
	for want, statistics := range map[string][][]string{
		"UPDATE STATISTICS [dbo].[t]":                                                                {{"a", "0"}},
		"UPDATE STATISTICS [dbo].[t] ([a]) WITH NORECOMPUTE":                                         {{"a", "1"}},
		"UPDATE STATISTICS [dbo].[t] ([b]) WITH NORECOMPUTE; UPDATE STATISTICS [dbo].[t] ([a], [c])": {{"a", "0"}, {"b", "1"}, {"c", "0"}},
	} {
		if got := refresh(table, statistics); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBinaryKeysOfAnyLengthCompareLoosely(t *testing.T) {
	for name, want := range map[string]bool{"varbinary": true, "binary": false} {
		if c := describe("k", typeInfo{name: name, length: 2}); c.Loose != want || c.Insensitive != want {
			t.Errorf("%s is loose: %t", name, c.Loose)
		}
	}
}

func TestANewColumnCanBeIndexedIfItHasALength(t *testing.T) {
	for _, tc := range []struct {
		typ  string
		keys int
		want string
	}{
		{"text", 0, "nvarchar(max)"},
		{"text(20)", 0, "nvarchar(20)"},
		{"text(4001)", 0, "nvarchar(max)"},
		{"text", 2, "nvarchar(225) COLLATE " + keyCollation},
		{"text(400)", 2, "nvarchar(400) COLLATE " + keyCollation},
	} {
		typ, _ := data.ParseType(tc.typ)
		proposed := declare(data.Field{Name: "v", Type: typ}, tc.keys)
		for _, c := range []dialect.Column{proposed, declare(proposed.Field, tc.keys)} {
			if got := strings.TrimSpace(c.SQL + " " + c.Collation); got != tc.want {
				t.Errorf("%s in a key of %d is %s, want %s", tc.typ, tc.keys, got, tc.want)
			}
		}
	}
	for want, parent := range map[string]typeInfo{"varchar(20)": {name: "varchar", length: 20}, "decimal(9,2)": {name: "numeric", precision: 9, scale: 2}, "": {name: "xml"}} {
		if got := describe("v", parent).Definition; got != want {
			t.Errorf("a column like a %s is %q, want %q", parent.name, got, want)
		}
	}
}
