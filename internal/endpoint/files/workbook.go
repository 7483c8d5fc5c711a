package files

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/xlsx"
)

// KeepsSheets reports whether the file is a workbook, whose other sheets stay when one is written.
func (f File) KeepsSheets() bool {
	name, gzip := f.formatAt(bare(f.Path))
	return name == "xlsx" && !gzip && f.Path != Stdio
}

// CheckOverwrite refuses a destination that cannot be written without destroying other sheets. It writes nothing.
func CheckOverwrite(ctx context.Context, f File) error {
	destination, err := NewDestination(f, nil)
	d, ok := destination.(*single)
	if err != nil || !ok || !d.isWorkbook {
		return err
	}
	if err := xlsx.CheckSheetName(f.Sheet); err != nil {
		return err
	}
	old, err := d.existing(ctx)
	if err != nil {
		return err
	}
	return d.keep(ctx, old, func(*xlsx.Kept) error { return nil })
}

// existing returns the file as it is now, or the zero Entry if there is none.
func (d *single) existing(ctx context.Context) (storage.Entry, error) {
	if info, err := os.Stat(d.path); err == nil && !info.Mode().IsRegular() {
		return storage.Entry{}, nil // reading a pipe would take what is meant for another
	}
	entries, err := d.store.Glob(ctx, d.path)
	for _, e := range entries {
		if e.Path == d.path {
			return e, nil
		}
	}
	return storage.Entry{}, unreadable(d.name, err)
}

// keep calls use with the sheets of the old workbook that must stay.
func (d *single) keep(ctx context.Context, old storage.Entry, use func(*xlsx.Kept) error) error {
	if old.Size == 0 {
		return use(new(xlsx.Kept))
	}
	object, err := d.store.Open(old)
	if err != nil {
		return unreadable(d.name, err)
	}
	defer object.Close()
	f := Part{Name: d.name}.file(ctx, object, false)
	f.Sheet = d.options.Sheet
	kept, err := xlsx.Keep(f)
	if err != nil {
		return err
	}
	return use(kept)
}

// openSheet starts a draft of the workbook that has its other sheets already.
func (d *single) openSheet(ctx context.Context, s *singleSink, l endpoint.Load) error {
	old, err := d.existing(ctx)
	if err != nil {
		return err
	}
	if d.options.Sheet != "" {
		s.unchanged = func(ctx context.Context) error {
			now, err := d.existing(ctx)
			if err == nil && now.Version != old.Version {
				return fmt.Errorf("%s was saved by something else while sheet %q was being written, and is left as it is; run again", d.name, d.options.Sheet)
			}
			return err
		}
	}
	return d.keep(ctx, old, func(kept *xlsx.Kept) (err error) {
		t := d.target
		t.codec.write = func(w io.Writer, columns data.Schema, o format.Options) (format.Writer, error) {
			return kept.NewWriter(w, columns.Names(), o.Sheet)
		}
		s.draft, s.writer, err = t.create(ctx, d.path, l)
		return err
	})
}

// Sheets returns the names of a workbook's sheets that have values: those that show, and those that are hidden.
func Sheets(ctx context.Context, part Part) (shown, hidden []string, err error) {
	p := &openPart{Part: part, unzip: part.gzip}
	err = p.use(ctx, func(f format.File) (err error) {
		shown, hidden, err = xlsx.Sheets(f)
		return err
	})
	return shown, hidden, err
}
