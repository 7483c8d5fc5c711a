//go:build bench

package bench

import (
	"bufio"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"
	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
)

// These loops are each library at its plainest and fastest. They know the
// columns beforehand, treat every value as text, and check nothing.

const loopVariable = "SLUICE_BENCH_LIBRARY_LOOP"

func init() {
	if os.Getenv(loopVariable) != "" {
		shipmentColumns = strings.Split(os.Getenv(loopVariable), ",")
		copyByLibrary(os.Args[1], os.Args[2])
		os.Exit(0)
	}
}

var shipmentColumns = []string{"id", "tracking", "origin", "destination", "postcode", "weight", "updated", "signed", "note", "customer"}

// records are rows without their header. Each lasts until the next.
type records = iter.Seq[[]string]

func noError(err error) {
	if err != nil {
		panic(err)
	}
}

func orPanic[T any](v T, err error) T {
	noError(err)
	return v
}

func copyByLibrary(from, to string) {
	in, file := orPanic(os.Open(from)), orPanic(os.Create(to))
	defer in.Close()
	rows := map[string]records{
		".csv": readDelimited(in, ','), ".tsv": readDelimited(in, '\t'), ".gz": readZipped(in),
		".jsonl": readJSON(in), ".json": readJSON(in), ".xml": readXML(in), ".xlsx": readExcel(in), ".parquet": readParquet(in),
	}[filepath.Ext(from)]

	out := bufio.NewWriterSize(file, 256<<10)
	switch filepath.Ext(to) {
	case ".csv":
		writeDelimited(out, ',', rows)
	case ".tsv":
		writeDelimited(out, '\t', rows)
	case ".gz":
		zipped := gzip.NewWriter(out)
		writeDelimited(zipped, ',', rows)
		noError(zipped.Close())
	case ".jsonl", ".json":
		writeJSON(out, filepath.Ext(to) == ".json", rows)
	case ".xml":
		writeXML(out, rows)
	case ".xlsx":
		writeExcel(out, rows)
	case ".parquet":
		writeParquet(out, rows)
	}
	noError(out.Flush())
	noError(file.Sync()) // as Sluice does
	noError(file.Close())
}

func readDelimited(in io.Reader, delimiter rune) records {
	return func(yield func([]string) bool) {
		r := csv.NewReader(bufio.NewReaderSize(in, 256<<10))
		r.Comma, r.ReuseRecord = delimiter, true
		orPanic(r.Read())
		for record, err := r.Read(); err != io.EOF && yield(orPanic(record, err)); {
			record, err = r.Read()
		}
	}
}

func readZipped(in io.Reader) records {
	return func(yield func([]string) bool) { readDelimited(orPanic(gzip.NewReader(in)), ',')(yield) }
}

func writeDelimited(out io.Writer, delimiter rune, rows records) {
	w := csv.NewWriter(out)
	w.Comma = delimiter
	noError(w.Write(shipmentColumns))
	for record := range rows {
		noError(w.Write(record))
	}
	w.Flush()
}

func readJSON(in io.Reader) records {
	return func(yield func([]string) bool) {
		d, record := jsontext.NewDecoder(in), make([]string, len(shipmentColumns))
		if d.PeekKind() == '[' {
			orPanic(d.ReadToken())
		}
		for d.PeekKind() == '{' {
			orPanic(d.ReadToken())
			for i := range record {
				orPanic(d.ReadToken())
				if token := orPanic(d.ReadToken()); token.Kind() == 'n' {
					record[i] = ""
				} else {
					record[i] = token.String()
				}
			}
			orPanic(d.ReadToken())
			if !yield(record) {
				return
			}
		}
	}
}

func writeJSON(out io.Writer, array bool, rows records) {
	e := jsontext.NewEncoder(out)
	if array {
		noError(e.WriteToken(jsontext.BeginArray))
		defer e.WriteToken(jsontext.EndArray)
	}
	for record := range rows {
		noError(e.WriteToken(jsontext.BeginObject))
		for i, value := range record {
			noError(e.WriteToken(jsontext.String(shipmentColumns[i])))
			noError(e.WriteToken(jsontext.String(value)))
		}
		noError(e.WriteToken(jsontext.EndObject))
	}
}

func readXML(in io.Reader) records {
	return func(yield func([]string) bool) {
		d, record := xml.NewDecoder(bufio.NewReaderSize(in, 256<<10)), make([]string, 0, len(shipmentColumns))
		for depth := 0; ; {
			token, err := d.RawToken()
			if err == io.EOF {
				return
			}
			switch token := orPanic(token, err).(type) {
			case xml.StartElement:
				depth++
				if depth == 3 {
					record = append(record, "")
				}
			case xml.CharData:
				if depth == 3 {
					record[len(record)-1] = string(token)
				}
			case xml.EndElement:
				depth--
				if depth == 1 {
					yield(record)
					record = record[:0]
				}
			}
		}
	}
}

func writeXML(out *bufio.Writer, rows records) {
	out.WriteString("<shipments>\n")
	for record := range rows {
		out.WriteString("<shipment>")
		for i, value := range record {
			out.WriteString("<" + shipmentColumns[i] + ">")
			noError(xml.EscapeText(out, []byte(value)))
			out.WriteString("</" + shipmentColumns[i] + ">")
		}
		out.WriteString("</shipment>\n")
	}
	out.WriteString("</shipments>\n")
}

func readExcel(in io.Reader) records {
	return func(yield func([]string) bool) {
		book := orPanic(excelize.OpenReader(in))
		defer book.Close()
		rows := orPanic(book.Rows("Sheet1"))
		for rows.Next(); rows.Next(); {
			yield(orPanic(rows.Columns(excelize.Options{RawCellValue: true})))
		}
	}
}

func writeExcel(out io.Writer, rows records) {
	book := excelize.NewFile()
	defer book.Close()
	sheet, cells, n := orPanic(book.NewStreamWriter("Sheet1")), make([]any, len(shipmentColumns)), 0
	add := func(record []string) bool {
		for i, value := range record {
			cells[i] = value
		}
		n++
		noError(sheet.SetRow("A"+strconv.Itoa(n), cells))
		return true
	}
	add(shipmentColumns)
	rows(add)
	noError(sheet.Flush())
	noError(book.Write(out))
}

type shipment struct {
	ID          string `parquet:"id"`
	Tracking    string `parquet:"tracking"`
	Origin      string `parquet:"origin"`
	Destination string `parquet:"destination"`
	Postcode    string `parquet:"postcode"`
	Weight      string `parquet:"weight"`
	Updated     string `parquet:"updated"`
	Signed      string `parquet:"signed"`
	Note        string `parquet:"note"`
	Customer    string `parquet:"customer"`
}

func readParquet(in *os.File) records {
	return func(yield func([]string) bool) {
		r, rows, record := parquet.NewReader(in), make([]parquet.Row, 256), make([]string, len(shipmentColumns))
		defer r.Close()
		for {
			n, err := r.ReadRows(rows)
			for _, values := range rows[:n] {
				for i, v := range values {
					record[i] = string(v.ByteArray())
				}
				yield(record)
			}
			if err == io.EOF {
				return
			}
			noError(err)
		}
	}
}

// writeAnyParquet is for rows that are not shipments.
func writeAnyParquet(out io.Writer, rows records) {
	group := parquet.Group{}
	for i, name := range shipmentColumns {
		group[fmt.Sprintf("%03d %s", i, name)] = parquet.String() // a group sorts its columns
	}
	w := parquet.NewWriter(out, parquet.NewSchema("rows", group), parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(250_000))
	row := make(parquet.Row, len(group))
	for r := range rows {
		for i, text := range r {
			row[i] = parquet.ByteArrayValue([]byte(text)).Level(0, 0, i)
		}
		orPanic(w.WriteRows([]parquet.Row{row}))
	}
	noError(w.Close())
}

func writeParquet(out io.Writer, rows records) {
	if len(shipmentColumns) != reflect.TypeFor[shipment]().NumField() {
		writeAnyParquet(out, rows)
		return
	}
	w := parquet.NewGenericWriter[shipment](out, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(250_000))
	var batch []shipment
	for r := range rows {
		batch = append(batch, shipment{r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9]})
		if len(batch) == 1024 {
			orPanic(w.Write(batch))
			batch = batch[:0]
		}
	}
	orPanic(w.Write(batch))
	noError(w.Close())
}
