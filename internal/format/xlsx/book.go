package xlsx

import (
	"archive/zip"
	"errors"
	"io"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/xml"
	"github.com/sluice/sluice/internal/words"
)

const (
	// maxElements bounds the parts that list sheets, styles and the like. Excel itself has at most 65,490 styles.
	maxElements = 2 << 20
	maxSheets   = 4096
	what        = "Excel workbook (.xlsx)"
)

// A book is what is needed to make sense of a sheet's cells.
type book struct {
	format.File
	zip      *zip.Reader
	parts    map[string]*zip.File // by partKey
	sheets   []sheet
	from1904 bool
	shared   sharedText
	styles   []style
	// stylesPart and sharedPart may name parts that are missing.
	stylesPart, sharedPart string
}

type sheet struct {
	name, part string
	hidden     bool
	noCells    bool // as a chart has none
}

func (s sheet) is(name string) bool {
	return strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(name))
}

// openBook reads all of a workbook but its sheets.
func openBook(f format.File) (*book, error) {
	b, err := listSheets(f)
	if err != nil {
		return nil, err
	}
	if b.find(b.stylesPart) != nil {
		if err := b.readStyles(b.stylesPart); err != nil {
			return nil, err
		}
	}
	if part := b.find(b.sharedPart); part != nil {
		return b, b.readShared(part)
	}
	return b, nil
}

// isLocked reports whether the file is in the container of .xls, which a workbook with a password uses too.
func isLocked(f format.File) bool {
	start, _ := io.ReadAll(io.LimitReader(f.Bytes(), 4)) // the zip reader reports any failure
	return string(start) == "\xd0\xcf\x11\xe0"
}

// listSheets reads as much of a workbook as names its sheets.
func listSheets(f format.File) (*book, error) {
	if isLocked(f) {
		return nil, f.Errorf(0, "the workbook has a password, or is in the old format .xls").WithFix("save it as .xlsx with no password")
	}
	archive, err := zip.NewReader(f.Content, f.Size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, f.Damaged(what, err)
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	b := &book{File: f, zip: archive, parts: map[string]*zip.File{}}
	for _, part := range archive.File {
		b.parts[partKey(part.Name)] = part
	}
	roots, err := b.relations("")
	if err != nil {
		return nil, err
	}
	workbook := roots.first("officeDocument")
	related, err := b.relations(workbook)
	if err != nil {
		return nil, err
	}
	b.stylesPart, b.sharedPart = related.first("styles"), related.first("sharedStrings")
	return b, b.readWorkbook(workbook, related)
}

// partKey is the same for all the ways in which writers spell one part's name.
func partKey(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	return path.Join("/", strings.ToLower(strings.ReplaceAll(name, `\`, "/")))
}

func (b *book) find(part string) *zip.File { return b.parts[partKey(part)] }

// open returns the bytes of a part.
func (b *book) open(part string) (io.ReadCloser, error) {
	f := b.find(part)
	if f == nil {
		return nil, b.Damaged(what, errors.New("it lacks the part "+strconv.Quote(part)))
	}
	// The zip reader gives no more than the size that is declared.
	if err := b.CheckUnzipped(f.UncompressedSize64); err != nil {
		return nil, err
	}
	in, err := f.Open()
	if err != nil {
		return nil, b.Damaged(what, err)
	}
	return in, nil
}

// scan hands each token of a part to visit, with the local name of an element.
func (b *book) scan(part string, visit func(s *xml.Scanner, token xml.Token, name []byte) error) error {
	in, err := b.open(part)
	if err != nil {
		return err
	}
	defer in.Close()
	within := format.File{Name: b.Name + ": " + part}
	text, err := within.Decode(in)
	if err != nil {
		return b.Damaged(what, err)
	}
	s := xml.NewScanner(within, text)
	for {
		token, err := s.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return b.Damaged(what, err)
		}
		if err := visit(s, token, xml.Local(s.Name)); err != nil {
			return err
		}
	}
}

// elements is scan for a part that says everything in attributes.
func (b *book) elements(part string, visit func(s *xml.Scanner, name string)) error {
	count := 0
	return b.scan(part, func(s *xml.Scanner, token xml.Token, name []byte) error {
		if token != xml.Start {
			return nil
		}
		count++
		if count > maxElements {
			return b.tooMany("elements in "+part, maxElements)
		}
		visit(s, string(name))
		return nil
	})
}

func (b *book) tooMany(things string, limit int) error {
	return b.Errorf(0, "the workbook has more %s than the limit of %s", things, words.Grouped(int64(limit)))
}

// A relation leads from one part to another.
type relation struct{ id, kind, part string }

type relationList []relation

// first returns the part of the first relation of that kind, or "".
func (l relationList) first(kind string) string {
	for _, r := range l {
		if r.kind == kind {
			return r.part
		}
	}
	return ""
}

func relationsPart(part string) string {
	folder, base := path.Split(part)
	return folder + "_rels/" + base + ".rels"
}

// relations returns the parts that a part refers to, or that the package does if part is empty.
func (b *book) relations(part string) (list relationList, err error) {
	err = b.elements(relationsPart(part), func(s *xml.Scanner, _ string) {
		if s.Attr("Target") == nil || string(s.Attr("TargetMode")) == "External" {
			return
		}
		target, absolute := strings.CutPrefix(strings.ReplaceAll(string(s.Attr("Target")), `\`, "/"), "/")
		if !absolute {
			target = path.Join(path.Dir(part), target)
		}
		list = append(list, relation{id: string(s.Attr("Id")), kind: path.Base(string(s.Attr("Type"))), part: target})
	})
	return list, err
}

func (b *book) readWorkbook(part string, related relationList) error {
	byID := map[string]relation{}
	for _, r := range related {
		byID[r.id] = r
	}
	err := b.elements(part, func(s *xml.Scanner, element string) {
		if system := s.Attr("date1904"); element == "workbookPr" && system != nil {
			b.from1904 = string(system) == "1" || string(system) == "true"
		}
		if element == "sheet" && len(b.sheets) <= maxSheets {
			r, state := byID[string(s.Attr("id"))], string(s.Attr("state"))
			name := string(unescape(s.Attr("name")))
			b.sheets = append(b.sheets, sheet{name: name, part: r.part, hidden: state == "hidden" || state == "veryHidden", noCells: r.kind != "worksheet"})
		}
	})
	if err == nil && len(b.sheets) > maxSheets {
		return b.tooMany("sheets", maxSheets)
	}
	return err
}

func (b *book) readStyles(part string) error {
	custom, section := map[string]style{}, ""
	return b.elements(part, func(s *xml.Scanner, element string) {
		switch id := string(s.Attr("numFmtId")); {
		case s.Depth() == 2:
			section = element
		case section == "numFmts":
			custom[id] = styleOf(string(s.Attr("formatCode")))
		case section == "cellXfs" && element == "xf":
			style, ok := custom[id]
			if !ok {
				style = builtinStyle(id)
			}
			b.styles = append(b.styles, style)
		}
	})
}
