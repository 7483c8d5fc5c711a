package xlsx

import (
	"archive/zip"
	"cmp"
	"fmt"
	"html"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

// Excel's own limits.
const (
	maxRows       = 1 << 20
	maxCharacters = 32767
)

var errLong = fault.Rowf("the text is too long for a cell of Excel, which holds %d characters", maxCharacters)

// Check refuses a value that no cell can hold.
func Check(v data.Value) (data.Value, error) {
	if len(v.Raw()) > maxCharacters/2 && len(utf16.Encode([]rune(v.String()))) > maxCharacters {
		return v, errLong
	}
	return v, nil
}

const (
	declaration   = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	mainSpace     = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
	relationSpace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	relations     = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`
	contentType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."
	// ownStart begins each sheet that Sluice writes. No program that saves the workbook again keeps it.
	ownStart = declaration + "<!--Written by Sluice-->"

	// Indexes into the cellXfs of the styles.
	dateStyle, timeStyle, headerStyle = ` s="1"`, ` s="2"`, ` s="3"`
)

func sheetPart(i int) string { return fmt.Sprintf("xl/worksheets/sheet%d.xml", i+1) }

// otherParts returns all of a workbook but its sheets, which have those names.
func otherParts(sheets ...string) [][2]string {
	var types, related, listed string
	for i, name := range sheets {
		types += `<Override PartName="/` + sheetPart(i) + `" ContentType="` + contentType + `worksheet+xml"/>`
		related += fmt.Sprintf(`<Relationship Id="rId%d" Type="%s/worksheet" Target="%s"/>`, i+1, relationSpace, strings.TrimPrefix(sheetPart(i), "xl/"))
		listed += fmt.Sprintf(`<sheet name="%s" sheetId="%d" r:id="rId%[2]d"/>`, html.EscapeString(name), i+1)
	}
	related += fmt.Sprintf(`<Relationship Id="rId%d" Type="%s/styles" Target="styles.xml"/>`, len(sheets)+1, relationSpace)
	return [][2]string{
		{"[Content_Types].xml", `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
			`<Default Extension="xml" ContentType="application/xml"/>` +
			`<Override PartName="/xl/workbook.xml" ContentType="` + contentType + `sheet.main+xml"/>` +
			`<Override PartName="/xl/styles.xml" ContentType="` + contentType + `styles+xml"/>` + types + `</Types>`},
		{"_rels/.rels", relations + `<Relationship Id="rId1" Type="` + relationSpace + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
		{"xl/_rels/workbook.xml.rels", relations + related + `</Relationships>`},
		{"xl/styles.xml", styles},
		{"xl/workbook.xml", `<workbook ` + mainSpace + ` xmlns:r="` + relationSpace + `"><sheets>` + listed + `</sheets></workbook>`},
	}
}

const styles = `<styleSheet ` + mainSpace + `>` +
	`<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy\-mm\-dd"/><numFmt numFmtId="165" formatCode="yyyy\-mm\-dd\ hh:mm:ss"/></numFmts>` +
	`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
	`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
	`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
	`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs><cellXfs count="4">` +
	`<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>` +
	`<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>` +
	`<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>` +
	`<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1"/></cellXfs>` +
	`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`

// sheetName takes half a millisecond to compile, which most runs need not pay.
var sheetName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[^:\\/?*[\]\pC]{0,31}$`) })

// CheckSheetName refuses a name that Excel does not take.
func CheckSheetName(sheet string) error {
	if !sheetName().MatchString(sheet) {
		return fault.Invalidf(fault.Pos{}, "Excel takes no sheet named %q", sheet).WithFix(`use at most 31 characters, and none of : \ / ? * [ ]`)
	}
	return nil
}

type writer struct {
	format.Writer // of the sheet
	zip           *zip.Writer
	encoder       *encoder
}

// NewWriter starts a workbook of one sheet, for values that have passed [Check].
func NewWriter(w io.Writer, names []string, sheet string) (format.Writer, error) {
	return new(Kept).NewWriter(w, names, sheet)
}

// NewWriter starts a workbook of the sheets that are kept, and that one.
func (k *Kept) NewWriter(w io.Writer, names []string, sheet string) (format.Writer, error) {
	if err := CheckSheetName(sheet); err != nil {
		return nil, err
	}
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 3) })
	for _, part := range otherParts(slices.Insert(slices.Clone(k.names), k.place, cmp.Or(sheet, "Sheet1"))...) {
		out, err := archive.Create(part[0])
		if err == nil {
			_, err = io.WriteString(out, declaration+part[1])
		}
		if err != nil {
			return nil, err
		}
	}
	if err := k.copyTo(archive); err != nil {
		return nil, err
	}
	cells, err := archive.Create(sheetPart(k.place))
	e := &encoder{names: names}
	for i := range names {
		e.letters = append(e.letters, columnName(i))
	}
	return &writer{Writer: format.NewTextWriter(cells, e), zip: archive, encoder: e}, err
}

func (w *writer) Write(rows *data.Batch) error {
	if w.encoder.rows+rows.Len() > maxRows {
		return fault.Invalidf(fault.Pos{}, "there are more rows than the %d that a sheet of Excel holds under its header", maxRows-1).
			WithFix("write another format, or a folder of chunks")
	}
	return w.Writer.Write(rows)
}

func (w *writer) Finish() error {
	if err := w.Writer.Finish(); err != nil {
		return err
	}
	return w.zip.Close()
}

// An encoder spells a sheet.
type encoder struct {
	names, letters []string
	rows           int
	number         []byte // of the current row
}

func (e *encoder) AppendStart(b []byte) []byte {
	// A column too narrow for its dates would show them as ####.
	b = append(b, ownStart+`<worksheet `+mainSpace+`><sheetFormatPr defaultColWidth="20" defaultRowHeight="15"/><sheetData>`...)
	b = e.startRow(b)
	for c, name := range e.names {
		b = appendText(append(e.startCell(b, c), headerStyle...), name)
	}
	return append(b, "</row>"...)
}

func (e *encoder) AppendEnd(b []byte) []byte { return append(b, "</sheetData></worksheet>"...) }

func (e *encoder) AppendRow(b []byte, rows *data.Batch, i int) []byte {
	b = e.startRow(b)
	for c := range rows.Cols {
		if v := rows.Cols[c].At(i); !v.Absent() {
			b = appendValue(e.startCell(b, c), v)
		}
	}
	return append(b, "</row>"...)
}

func (e *encoder) startRow(b []byte) []byte {
	e.rows++
	e.number = strconv.AppendInt(e.number[:0], int64(e.rows), 10)
	return append(append(append(b, `<row r="`...), e.number...), `">`...)
}

func (e *encoder) startCell(b []byte, column int) []byte {
	return append(append(append(append(b, `<c r="`...), e.letters[column]...), e.number...), '"')
}

// appendValue completes a cell. What Excel would not keep exactly is written as text.
func appendValue(b []byte, v data.Value) []byte {
	switch k := v.Kind(); {
	case k == data.Bool:
		b = strconv.AppendInt(append(b, ` t="b"><v>`...), v.Int(), 10)
	case k == data.Float && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0),
		k == data.Int && v.Int() < 1e15 && v.Int() > -1e15,
		k == data.Decimal && significant(v.Raw()) <= keptDigits && len(v.Raw()) <= 2*keptDigits:
		b = v.AppendText(append(b, "><v>"...))
	case k == data.Date || k == data.DateTime:
		seconds, nanos := v.Unix()
		serial := (float64(seconds+epoch1900*secondsPerDay) + float64(nanos)/1e9) / secondsPerDay
		if serial < leapSerial+1 || serial >= endSerial || nanos%int(time.Millisecond) != 0 {
			return appendText(b, v.String())
		}
		style := timeStyle
		if k == data.Date {
			style = dateStyle
		}
		b = strconv.AppendFloat(append(append(b, style...), "><v>"...), serial, 'f', -1, 64)
	default:
		return appendText(b, v.String())
	}
	return append(b, "</v></c>"...)
}

func appendText(b []byte, s string) []byte {
	b = append(b, ` t="inlineStr"><is><t`...)
	if strings.TrimSpace(s) != s || strings.Contains(s, "\n") {
		b = append(b, ` xml:space="preserve"`...)
	}
	b = append(b, '>')
	for i, r := range s {
		switch {
		case r == '&':
			b = append(b, "&amp;"...)
		case r == '<':
			b = append(b, "&lt;"...)
		case r == '>':
			b = append(b, "&gt;"...)
		case r == '\r':
			b = append(b, "&#13;"...)
		case r < ' ' && r != '\n' && r != '\t', r == 0xfffe, r == 0xffff, r == '_' && startsEscape(s[i:]):
			b = fmt.Appendf(b, "_x%04X_", r)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, "</t></is></c>"...)
}

// startsEscape reports whether a reader could take the start of s for an escape, whatever follows it.
func startsEscape(s string) bool {
	return len(s) > len("_x0000") && s[1] == 'x' && escapes.MatchString(s[:len("_x0000")]+"_")
}
