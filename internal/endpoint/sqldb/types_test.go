package sqldb_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/testserver"
)

// A sample is values that a type holds exactly, and values that it must refuse before they are sent.
type sample struct {
	typ           string
	holds, refuse []string
}

func holds(typ string, values ...string) sample { return sample{typ: typ, holds: values} }

func (s sample) not(values ...string) sample {
	s.refuse = values
	return s
}

// roundTrip loads the values twice and reads them back, by a scan and by each value as a key.
func (f *fixture) roundTrip(j job, s sample) {
	f.Helper()
	rows := []string{"0|NULL"}
	for i, v := range s.holds {
		rows = append(rows, fmt.Sprint(i+1, "|", v))
	}
	f.equal(s.typ+", first load", f.load(j, rows...), fmt.Sprint("created ", len(rows)))
	f.equal(s.typ+", second load", f.load(j, rows...), fmt.Sprint("unchanged ", len(rows)))
	f.equal(s.typ+", read", f.read(j.table), sorted(rows))

	field := f.destination(j.table).Describe().Schema[1]
	if !strings.Contains("json xml text ntext image", s.typ) || f.server != sqlServer && s.typ == "text" { // which have no equality
		for i, v := range s.holds {
			f.equal(s.typ+", look up "+v, f.look(j.table, "v", "k", v), fmt.Sprint("0:", i+1))
		}
	}
	for _, text := range s.refuse {
		if v, err := parse(field, text); !fault.Is(err, fault.BadRow) {
			f.Errorf("%s takes %q as %q (%v)", s.typ, text, v, err)
		}
	}
}

const guid = "00112233-4455-6677-8899-aabbccddeeff"

func TestEveryTypeOfANewTableIsExact(t *testing.T) {
	on(t, writable, func(f *fixture) {
		for i, s := range []sample{
			holds("text", "", "00417", "417", "a,b\t\"c\"\r\n\\N {x}", "Zoë 😀"),
			holds("int", "-2147483648", "2147483647"),
			holds("bigint", "-9223372036854775808", "9223372036854775807", "9007199254740993"),
			holds("decimal(38,10)", "0", "5", "-0.0000000001", "10000.0001", "1234567890123456789012345678.0123456789").not("0.00000000001"),
			holds("float", "0.1", "-1e-300", "1.7976931348623157e+308"),
			holds("bool", "true", "false"),
			holds("date", "0001-01-01", "1969-12-31", "9999-12-31"),
			holds("timestamp", "0001-01-01T00:00:00", "1969-12-31T23:59:59.999999", "9999-12-31T23:59:59.5"),
			holds("timestamptz", "1999-12-31T23:59:59.000001Z", "2026-03-29T01:30:00Z"),
			holds("uuid", guid),
			holds("bytes", "", "AAH/", "AAH/AA=="),
		} {
			f.roundTrip(job{table: fmt.Sprint("t", i), columns: "k:int v:" + s.typ, key: "k"}, s)
		}
		cast := map[string]string{sqlite: "v", postgres: "v::text", sqlServer: "LOWER(CAST(v AS nvarchar(36)))"}[f.server]
		f.Want("SELECT "+cast+" FROM t9 WHERE k = 1", guid)
	})
}

var ownTypes = map[string][]sample{
	sqlite: {
		holds("NUMERIC", "9223372036854775807", "0.1", "123456789.012345").not("1234567890.1234567891", "9223372036854775809"),
		holds("DECIMAL(5,2)", "999.99").not("0.001", "1000"),
		holds("REAL", "0.1").not("9007199254740993"),
		holds("VARCHAR(3)", "007", "äöü").not("abcd"),
		holds("STRING", "abc", "12").not("007", "1.50", "1e3"),
		holds("", "007", "x"),
	},
	postgres: {
		holds("smallint", "-32768", "32767").not("32768"),
		holds("numeric", "0.00001", "-100000000", "123456789012345678901234567890123456789012345.6789"),
		holds("numeric(4,-2)", "0", "123400").not("150", "1234500"),
		holds("real", "0.1", "16777216").not("16777217"),
		holds("money", "-12.34").not("0.001"),
		holds("text", "a").not("a\x00b"),
		holds("varchar(3)", "äöü", "a ").not("abcd", "abc "),
		holds("char(4)", "ab").not("abcde"),
		holds("timestamp(0)", "2026-01-01T10:00:01").not("2026-01-01T10:00:01.5"),
		holds("timestamptz", "2026-01-01T10:00:01.000001Z").not("2026-01-01T10:00:01.0000001Z", "2026-01-01T10:00:00"),
		holds("time(3)", "23:59:59.999", "24:00:00").not("10:00:00.0001", "noon", "24:00:01"),
		holds("json", `{"b":1,  "a":2}`).not("{"),
		holds("jsonb", `{"a": [1.10]}`).not("nope"),
		holds("mood", "glad").not("Glad"),
		holds("code", "ab").not("abc"),
		holds("citext", "Ann"),
		holds("int[]", "{1,NULL,3}"),
		holds("interval", "1 day 02:00:00", "00:00:00.000001").not("0.0000001 seconds", "1.55 years", "P1.55Y", "1.5 microseconds"),
		holds("numeric(5,2)[]", "{{1.50,NULL},{NaN,-999.99}}", "[0:0]={1.00}", "{}").not("{1.005}", `{1,"1.001"}`, "{1000}"),
		holds("price[]", "{1.50}").not("{1.005}"),
		holds("real[]", "{0.1,1e+30,-Infinity}").not("{16777217}"),
		holds("money[]", "{12.34}").not("{0.001}"),
		holds("date[]", `{2026-04-03,infinity,"0044-03-15 BC"}`).not("{03/04/2026}", `{"2026-04-03 10:00"}`, "{today}"),
		holds("time(0)[]", "{10:00:00,24:00:00}").not("{10:00:00.5}"),
		holds("timestamp(0)[]", `{"2026-04-03 10:00:00"}`).not(`{"2026-04-03 10:00:00.5"}`),
		holds("daterange", "[2026-04-03,)", "empty").not("[03/04/2026,)"),
		holds("tstzrange", `["2026-04-03 10:00:00.5+00",)`).not(`["2026-04-03 10:00:00",)`, `["2026-04-03 10:00:00.0000001+00",)`),
		holds("datemultirange", "{[2026-04-03,2026-04-05)}").not("{[03/04/2026,)}"),
	},
	sqlServer: {
		holds("tinyint", "0", "255").not("300", "-1"),
		holds("money", "-922337203685477.5808", "0.0001").not("922337203685477.5808", "0.00001"),
		holds("smallmoney", "214748.3647").not("500000"),
		holds("real", "0.1").not("16777217"),
		holds("nvarchar(2)", "😀", "12").not("😀a"),
		holds("nchar(4)", "ab"),
		holds("varchar(3) COLLATE Latin1_General_CI_AS", "é€").not("Ж"),
		holds("nvarchar(max)", strings.Repeat("long ", 20_000)+"text"),
		holds("binary(3)", "AAH/").not("AA=="),
		holds("datetime", "1753-01-01T00:00:00", "2026-12-31T23:59:59.997").not("1752-12-31", "2026-12-31T23:59:59.999"),
		holds("smalldatetime", "2079-06-06T23:59:00").not("2079-06-07", "2026-01-01T10:00:30"),
		holds("datetime2(3)", "2026-01-01T10:00:00.123").not("2026-01-01T10:00:00.1234"),
		holds("time(3)", "23:59:59.999").not("10:00:00.0001"),
		holds("xml", "<a>é</a>"),
		holds("ntext", "é"),
	},
}

func TestEachDatabasesOwnTypesAreExact(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.sql(map[string][]string{postgres: {
			"CREATE TYPE mood AS ENUM ('sad', 'glad')", "CREATE DOMAIN short AS varchar(2)", "CREATE DOMAIN code AS short", "CREATE EXTENSION citext",
			"CREATE DOMAIN price AS numeric(5,2)",
		}})
		for i, s := range ownTypes[f.server] {
			f.T.Run(s.typ, func(t *testing.T) {
				f := &fixture{T: t, DB: testserver.Connect(t, f.URL), server: f.server, store: f.store}
				table := fmt.Sprint("t", i)
				f.DB.Run("CREATE TABLE " + table + " (k int PRIMARY KEY, v " + s.typ + ")")
				f.roundTrip(job{table: table, columns: "k v", key: "k"}, s)
			})
		}
	})
}

func TestPostgresRefusesWhatItsEncodingOrIndexCannotHold(t *testing.T) {
	f := &fixture{T: t, DB: testserver.PostgresWith(t, "ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")}
	f.store = f.open(f.URL)
	_, l := f.plan(kv)
	_, err := parse(l.Schema[0], strings.Repeat("k", 3000))
	f.fails(err, fault.BadRow, "too long for an index")

	f.DB.Run("CREATE TABLE latin (k int, v text)")
	f.roundTrip(job{table: "latin", columns: "k v", key: "k"}, holds("text", "Zoë").not("€"))
}

func TestSQLiteValuesThatAreSpelledAnotherWay(t *testing.T) {
	f := newFixture(t, sqlite)
	f.DB.Run("CREATE TABLE t (day DATE PRIMARY KEY, at DATETIME, amount DECIMAL_TEXT, id UUID)",
		"INSERT INTO t VALUES ('2026-01-01 00:00:00.000', '2026-01-01 10:00:00.500', '1.50', '"+strings.ToUpper(guid)+"')")
	j := job{columns: "day at amount id", key: "day", newest: "at"}
	f.equal("the same row", f.load(j, "2026-01-01|2026-01-01T10:00:00.5|1.5|"+guid), "unchanged 1")
	f.equal("an older row", f.load(j, "2026-01-01|2026-01-01T09:00:00|2|"+guid), "superseded [0]")
	f.equal("a newer row", f.load(j, "2026-01-01|2026-01-01T11:00:00|2|"+guid), "updated 1")
	f.equal("look", f.look("t", "day", "amount", "2026-01-01"), "0:2")
}

func TestCellsThatDoNotFitTheirColumnsType(t *testing.T) {
	for server, tc := range map[string]struct{ columns, values, want, kinds string }{
		sqlite: {
			"a INTEGER, b DATE, c DATETIME, d DATETIME, e TEXT, f",
			"'n/a', 'soon', '2026-01-01 12:00:00+02:00', 1767225600, CAST(x'ff' AS TEXT), 1.5",
			"BAD(n/a)|BAD(soon)|2026-01-01T10:00:00Z|1767225600|BAD(\ufffd)|1.5", "bigint date timestamptz any text any",
		},
		postgres: {
			"a numeric, b date, c timestamptz", "'NaN', 'infinity', '-infinity'", "BAD(NaN)|BAD(infinity)|BAD(-infinity)", "decimal date timestamptz",
		},
		mySQL: {
			"a date, b datetime, c date", "'0000-00-00', '0000-00-00 00:00:00', '2026-00-00'", "NULL|NULL|BAD(2026-00-00)", "date timestamp date",
		},
	} {
		on(t, []string{server}, func(f *fixture) {
			f.DB.Run("CREATE TABLE t ("+tc.columns+")", "INSERT INTO t VALUES ("+tc.values+")")
			f.equal("cells", f.read("t"), tc.want)
			f.equal("types", typeNames(f.source("t", "").Schema()), tc.kinds)
		})
	}
}

func typeNames(schema data.Schema) string {
	var names []string
	for _, field := range schema {
		names = append(names, field.Type.String())
	}
	return strings.Join(names, " ")
}

func TestMySQLIsReadExactly(t *testing.T) {
	f := newFixture(t, mySQL)
	cells := []struct{ typ, literal, want string }{
		{"bigint unsigned", "18446744073709551615", "18446744073709551615"},
		{"bigint unsigned", "7", "7"},
		{"int unsigned", "4294967295", "4294967295"},
		{"tinyint(1)", "2", "2"},
		{"decimal(30,10)", "-12345678901234567890.0123456789", "-12345678901234567890.0123456789"},
		{"decimal(6,2) zerofill", "1.5", "1.5"},
		{"double", "0.1", "0.1"},
		{"bit(12)", "b'100000000001'", "2049"},
		{"datetime(6)", "'2026-01-01 10:00:00.000001'", "2026-01-01T10:00:00.000001"},
		{"timestamp", "FROM_UNIXTIME(1767225600)", "2026-01-01T00:00:00Z"},
		{"time", "'-100:00:00'", "-100:00:00"},
		{"year", "2026", "2026"},
		{"varchar(9) CHARACTER SET latin1", "'Zoë'", "Zoë"},
		{"text", "'😀'", "😀"},
		{"enum('a', 'b')", "'b'", "b"},
		{"varbinary(9)", "x'0001ff'", "AAH/"},
		{"float", "0.5", "0.5"},
		{"float(10,2)", "262144.31", "262144.31"},
		{"float(10,2)", "-1234567.88", "-1234567.88"},
		{"float(10,0)", "123456792", "123456792"},
	}
	for i, c := range cells {
		table := fmt.Sprint("t", i)
		f.DB.Run("CREATE TABLE "+table+" (v "+c.typ+")", "INSERT INTO "+table+" VALUES ("+c.literal+")")
		f.equal(c.typ+", table", f.read(table), c.want)
		f.equal(c.typ+", query", sorted(f.scan(f.source("", "SELECT v FROM "+table), endpoint.Scan{})), c.want)
		f.equal(c.typ+", look", f.look(table, "v", "v", c.want), "0:"+c.want)
	}
}

func TestNoSettingOfPostgresChangesAValue(t *testing.T) {
	const row = `1|{2026-04-03}|-1 days -02:00:00|{0.12345678901234566}|{"\\x00ff"}|{NULL,a}|["2026-04-03 10:00:00+00",)|{"a": 1}`
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k int, days date[], iv interval, f float8[], b bytea[], words text[], stay tstzrange, j jsonb)",
		"CREATE TABLE u (LIKE t, noted timestamp DEFAULT timestamptz '2026-01-01 00:00Z')",
		`INSERT INTO t VALUES (1, '{2026-04-03}', '-1 day -2 hours', '{0.12345678901234567}', '{"\\x00ff"}', '{NULL,a}', '[2026-04-03 10:00Z,)', '{"a": 1}')`)
	name := f.Text("SELECT current_database()")
	for _, setting := range []string{
		"DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard", "extra_float_digits = -3", "bytea_output = escape",
		"array_nulls = off", "TimeZone = 'Asia/Kolkata'", "quote_all_identifiers = on",
	} {
		f.DB.Run("ALTER DATABASE " + name + " SET " + setting)
	}
	f.store = f.open(f.URL)
	f.equal("read", f.read("t"), row)
	j := job{table: "u", columns: "k days iv f b words stay j", key: "k"}
	f.equal("first load", f.load(j, row), "created 1")
	f.equal("second load", f.load(j, row), "unchanged 1")
	f.Want("SELECT count(*) FROM t NATURAL JOIN u", "1")
	f.equal("a default keeps the database's zone", f.read("u"), row+"|2026-01-01T05:30:00")
	f.equal("and a query its order of day and month", sorted(f.scan(f.source("", "SELECT date '03/04/2026' AS day"), endpoint.Scan{})), "2026-04-03")

	f.equal("a date that has one reading", f.load(job{table: "u", columns: "k days", key: "k"}, "1|{04/13/2026}"), "updated 1")
	f.Want("SELECT days[1] = '2026-04-13' FROM u", "true")
}

func TestAnIntervalThatItsColumnWouldRoundFailsAlone(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, a interval(0), b interval day, c interval(1)[], d timetz(0))")
	const unfit = ": a value does not fit its column"
	rows := []string{
		"1|2 seconds|3 days|{0.5 seconds}|10:00:01+02", "2|1.6 seconds|NULL|NULL|NULL", "3|NULL|3 days 4 hours|NULL|NULL",
		"4|NULL|NULL|{0.55 seconds}|NULL", "5|NULL|NULL|NULL|10:00:00.5+02",
	}
	const failed = "failed [1" + unfit + "; 2" + unfit + "; 3" + unfit + "; 4" + unfit + "]"
	f.equal("first load", f.load(job{columns: "k a b c d", key: "k"}, rows...), "created 1, "+failed)
	f.equal("second load", f.load(job{columns: "k a b c d", key: "k"}, rows...), "unchanged 1, "+failed)
	f.equal("rows", f.read("t"), "1|00:00:02|3 days|{00:00:00.5}|10:00:01+02")
}

func TestNoSettingOfMySQLChangesAValue(t *testing.T) {
	f := newFixture(t, mySQL)
	f.DB.Run("CREATE TABLE t (v char(4))", "INSERT INTO t VALUES ('é'), ('ø')",
		"CREATE USER limited@'127.0.0.1' IDENTIFIED BY 'x'", "GRANT SELECT ON t TO limited@'127.0.0.1'",
		// The server runs this for every user but an administrator.
		`SET GLOBAL init_connect = "SET NAMES latin1, sql_select_limit = 1, sql_mode = 'ANSI_QUOTES,PAD_CHAR_TO_FULL_LENGTH,NO_ZERO_DATE'"`)
	defer f.DB.Run("SET GLOBAL init_connect = ''", "DROP USER limited@'127.0.0.1'")
	f.store = f.open(strings.Replace(f.URL, "sluice:"+testserver.Password, "limited:x", 1))
	f.equal("rows", f.read("t"), "é ø")
	f.equal("look", f.look("t", "v", "v", "é"), "0:é")
}
