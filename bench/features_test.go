//go:build bench && linux

package bench

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/testserver"
)

// A feature is a job that uses one of Sluice's guards or readers, and the counts that show it to have done so.
type feature struct {
	name string
	// prepare makes the source, and returns the job's transfers.
	prepare func(s *site) string
	// change, unless nil, comes between a first run and the one that is timed.
	change func(s *site)
	// want gives the rows created, updated, deleted and rejected, in hundredths of the size.
	want [4]int
}

const (
	intoRows   = "to: {connection: db, table: new_rows}"
	keyedRows  = intoRows + ", key: code"
	linesEach  = 10
	fileShares = 100
)

var features = []feature{
	{name: "A plain load", want: [4]int{100}, prepare: func(s *site) string {
		s.writeRows("in.csv", everyRow)
		return "t: {from: in.csv, " + keyedRows + "}"
	}},
	{name: "An append of the same source", prepare: func(s *site) string {
		s.writeRows("in.csv", everyRow)
		return "t: {from: in.csv, " + intoRows + ", mode: append}"
	}, change: func(s *site) { s.writeRows("in.csv", everyRow) }},
	{name: "`once`: a new file among 99 that were taken", want: [4]int{1}, prepare: func(s *site) string {
		s.writeShares(0, fileShares-1)
		return "t: {from: {file: in/*.csv, once: true}, " + intoRows + ", mode: append}"
	}, change: func(s *site) { s.writeShares(fileShares-1, fileShares) }},
	{name: "A delta of one field in 10%", want: [4]int{0, 10}, prepare: mirrored(""), change: func(s *site) {
		s.writeRows("in.csv", func(n int, line string) string {
			if n%10 == 3 {
				return strings.Replace(line, "ref ", "new ", 1)
			}
			return line
		})
	}},
	{name: "Deletes of 5%", want: [4]int{0, 0, 5}, prepare: mirrored(", deletes: true"), change: func(s *site) {
		s.writeRows("in.csv", func(n int, line string) string {
			if n%20 == 3 {
				return ""
			}
			return line
		})
	}},
	{name: "A refill after a restore", want: [4]int{50}, prepare: mirrored(""), change: func(s *site) {
		s.db.Run(fmt.Sprintf("DELETE FROM new_rows WHERE code IN (SELECT code FROM new_rows LIMIT %d)", s.rows/2), "DELETE FROM sluice_ledger")
	}},
	{name: "A title, repeated headers and a footer", want: [4]int{100}, prepare: func(s *site) string {
		header := names(usualShape(0).columns)
		s.writeRows("in.csv", func(n int, line string) string {
			if n%50 == 49 {
				return header + "\n" + line
			}
			return line
		})
		s.write("in.csv", "Parcels by depot\n\n"+string(orPanic(os.ReadFile(s.path("in.csv"))))+"End of report\n")
		return "t: {from: {file: in.csv, footer_rows: 1}, " + keyedRows + "}"
	}},
	{name: "A file over SFTP", want: [4]int{100}, prepare: func(s *site) string {
		server := testserver.OpenSSH(s.T)
		s.writeRows("in.csv", everyRow)
		noError(os.Rename(s.path("in.csv"), filepath.Join(server.Dir, "in.csv")))
		s.connections = fmt.Sprintf(", partner: {url: %q, private_key: %q, host_key: %q}", server.URL, server.PrivateKey, server.HostKey)
		return "t: {from: {connection: partner, file: in.csv}, " + keyedRows + "}"
	}},
	{name: "A watermark with a lookup, 1% changed", want: [4]int{0, 1}, prepare: followed("version"), change: changeCustomers},
	{name: "The log of changes, 1% changed", want: [4]int{0, 1}, prepare: followed("changes"), change: changeCustomers},
	{name: "Closed opportunities, 10% edited", want: [4]int{0, 10}, prepare: func(s *site) string {
		s.db.Run(fmt.Sprintf("CREATE TABLE deals AS SELECT 'Deal ' || n AS name, n AS actualvalue, 'Won' AS statuscode, date '2026-01-05' AS actualclosedate FROM generate_series(1, %d) n", s.rows))
		s.connections = fmt.Sprintf(", crm: %q", usualShape(0).environment(s.T))
		return "t: {from: {connection: db, table: deals}, to: {connection: crm, table: opportunity}, key: name}"
	}, change: func(s *site) { s.db.Run("UPDATE deals SET actualvalue = 0 WHERE actualvalue % 10 = 0") }},
	{name: "XML files through a map", want: [4]int{100}, prepare: func(s *site) string {
		s.write("lines.xsl", linesMap)
		for first := 0; first < s.rows; first += fileShares {
			var lines strings.Builder
			for n := first; n < first+fileShares; n++ {
				fmt.Fprintf(&lines, `<item code="%s" count="%d" price="%d.25"/>`, trackingNumber(n), 1+n%9, n%500)
			}
			s.write(fmt.Sprintf("in/%d.xml", first), "<order>"+lines.String()+"</order>")
		}
		return "t: {from: {file: in/*.xml, map: lines.xsl, rows: line}, to: {connection: db, table: lines}, key: code}"
	}},
	{name: "Orders and their lines, acknowledged", want: [4]int{110}, prepare: takeOrders},
	{name: "The same interchange again", prepare: takeOrders, change: func(s *site) {
		noError(os.Rename(s.path("in/1.edi"), s.path("in/2.edi")))
		s.write("in/2.edi", editest.Orders(s.rows/linesEach, linesEach)+"\n")
	}},
	{name: "Invoices out, with their lines", want: [4]int{10}, prepare: func(s *site) string {
		s.db.Run(fmt.Sprintf("CREATE TABLE invoices AS SELECT n AS number, date '2026-01-05' AS ordered, '5412345000013' AS buyer, 'EUR' AS currency FROM generate_series(1, %d) n", s.rows/linesEach),
			fmt.Sprintf("CREATE TABLE lines AS SELECT number, line, 4000000000000 + number AS item, 'HEX BOLT' AS description, line AS quantity, 1.25 AS price FROM invoices, generate_series(1, %d) line", linesEach),
			"ALTER TABLE invoices ADD PRIMARY KEY (number)", "ALTER TABLE lines ADD PRIMARY KEY (number, line)", "ANALYZE")
		s.write("invoic.xsl", string(orPanic(os.ReadFile("../examples/edifact/invoic.xsl"))))
		return "t: {from: {connection: db, table: invoices, nest: {line: {table: lines, match: number}}}, to: {partner: shop, file: out/, map: invoic.xsl}, key: number}"
	}},
}

const linesMap = `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"><xsl:template match="/order"><lines>
<xsl:for-each select="item"><line><code><xsl:value-of select="@code"/></code><amount><xsl:value-of select="format-number(@count * @price, '0.00')"/></amount></line></xsl:for-each>
</lines></xsl:template></xsl:stylesheet>`

func mirrored(settings string) func(*site) string {
	return func(s *site) string {
		s.writeRows("in.csv", everyRow)
		return "t: {from: in.csv, " + keyedRows + ", mirror: true" + settings + "}"
	}
}

func followed(watermark string) func(*site) string {
	return func(s *site) string {
		s.db.Run("CREATE TABLE regions AS SELECT n AS id, 'Region ' || n AS name FROM generate_series(0, 999) n", "ALTER TABLE regions ADD PRIMARY KEY (id)",
			fmt.Sprintf("CREATE TABLE customers AS SELECT n AS id, 'Customer ' || n AS name, n %% 1000 AS region, n AS version FROM generate_series(1, %d) n", s.rows),
			"ALTER TABLE customers ADD PRIMARY KEY (id)", "CREATE INDEX ON customers (version)", "ANALYZE")
		return "t: {from: {connection: db, table: customers, watermark: " + watermark + "}, to: {connection: db, table: accounts}, key: id, " +
			`fields: {id: id, name: name, region: "=DBLookup('SOURCEDS', 'regions', 'id', region, 'name')"}}`
	}
}

func changeCustomers(s *site) {
	s.db.Run(fmt.Sprintf("UPDATE customers SET name = 'Renamed', version = version + %d WHERE id %% 100 = 0", s.rows))
}

func takeOrders(s *site) string {
	s.write("in/1.edi", editest.Orders(s.rows/linesEach, linesEach))
	return `orders: {from: {file: in/*.edi, once: true, type: ORDERS, columns: {number: BGM/BGM02}}, to: {connection: db, table: orders}, key: number},
  lines: {from: {file: in/*.edi, once: true, type: ORDERS, rows: LINLoop1, columns: {number: ../BGM/BGM02, line: LIN/LIN01, item: LIN/C212/C21201}},
    to: {connection: db, table: lines}, key: [number, line]}`
}

func everyRow(_ int, line string) string { return line }

// writeRows writes the usual shape, with each line as edit returns it. An empty one is left out.
func (s *site) writeRows(name string, edit func(n int, line string) string) {
	noError(os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	lines := s.lines()
	generate(s.T, s.path(name), func(w *bufio.Writer) {
		fmt.Fprintln(w, lines[0])
		for n, line := range lines[1:] {
			if edited := edit(n, line); edited != "" {
				fmt.Fprintln(w, edited)
			}
		}
	})
	s.age(name)
}

// writeShares writes some of the hundred files that the usual shape is dealt out to.
func (s *site) writeShares(from, to int) {
	for share := from; share < to; share++ {
		s.writeRows(fmt.Sprintf("in/%d.csv", share), func(n int, line string) string {
			if n%fileShares != share {
				return ""
			}
			return line
		})
	}
}

// linesOf has the usual shape's header and rows, by their number.
var linesOf = map[int][]string{}

func (s *site) lines() []string {
	if linesOf[s.rows] == nil {
		text := orPanic(os.ReadFile(filepath.Join(usualShape(s.rows).file(s.T), "in.csv")))
		linesOf[s.rows] = strings.Split(strings.TrimSpace(string(text)), "\n")
	}
	return linesOf[s.rows]
}
