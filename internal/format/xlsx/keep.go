package xlsx

import (
	"archive/zip"
	"io"
	"slices"

	"github.com/sluice/sluice/internal/format"
)

// Kept is the sheets of a workbook that stay when one is written anew.
type Kept struct {
	names []string
	parts []*zip.File
	// place is where among them the new sheet goes.
	place int
}

// Keep returns what must stay of the workbook f when the sheet f.Sheet is
// written. f must stay open until the writer has been made.
//
// Sheets that another program saved lean on its styles, texts and formulas.
// Keep refuses those rather than damage them.
func Keep(f format.File) (*Kept, error) {
	_, err := zip.NewReader(f.Content, f.Size)
	if err == zip.ErrFormat && !isLocked(f) {
		return &Kept{}, nil // it is no workbook
	}
	b, err := openBook(f)
	if err != nil {
		return nil, err
	}
	own := b.startsWith(b.stylesPart, declaration+styles) && len(b.zip.File) == len(otherParts())+len(b.sheets)
	sheets := slices.DeleteFunc(b.sheets, func(s sheet) bool { return !own && !s.noCells && !b.holdsCells(s) })
	if f.Sheet == "" && len(sheets) > 1 {
		return nil, f.Errorf(0, "the workbook has %d sheets, which writing it anew would destroy", len(sheets)).
			WithFix("set sheet to the one to write (--sheet for copy), or write to another file")
	}
	k := &Kept{place: -1}
	for _, s := range sheets {
		switch {
		case f.Sheet == "" || s.is(f.Sheet):
			k.place = len(k.names)
		case !own || b.find(s.part) == nil:
			return nil, f.Errorf(0, "sheet %q was saved by another program, and cannot be kept when %q is written", s.name, f.Sheet).
				WithFix("write to a workbook that only Sluice saves, or move this one away")
		default:
			k.names, k.parts = append(k.names, s.name), append(k.parts, b.find(s.part))
		}
	}
	if k.place < 0 {
		k.place = len(k.names)
	}
	return k, nil
}

// copyTo copies the sheets without unzipping them.
func (k *Kept) copyTo(archive *zip.Writer) error {
	for i, part := range k.parts {
		renamed := *part
		renamed.Name = sheetPart(i)
		if i >= k.place {
			renamed.Name = sheetPart(i + 1)
		}
		if err := archive.Copy(&renamed); err != nil {
			return err
		}
	}
	return nil
}

// isOwn reports whether a sheet is just as Sluice wrote it.
func (b *book) isOwn(s sheet) bool { return b.startsWith(s.part, ownStart) }

func (b *book) startsWith(part, text string) bool {
	in, err := b.open(part)
	if err != nil {
		return false
	}
	defer in.Close()
	start, err := io.ReadAll(io.LimitReader(in, int64(len(text))))
	return err == nil && string(start) == text
}
