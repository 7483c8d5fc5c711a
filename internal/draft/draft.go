// Package draft proposes a job for a source and a destination.
//
// It reads every row, and proposes a key or a type only if every row bears it
// out. What it is not sure of, it leaves out and says so in a comment.
package draft

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
)

// The names of a draft's connections.
const (
	From = "source"
	To   = "destination"
)

// Ends are what a draft is made from.
type Ends struct {
	From, To End
	// Files are the source if it has no store.
	Files []File
	// OpenFile tells note of what the file holds and does not give.
	OpenFile func(f File, note func(string)) (endpoint.Source, error)
	// LeftOut says what else is there, and has no transfer.
	LeftOut []string
}

// A File is a source as a job would name it.
type File = driver.FileTable

// An End is a location as it was typed in Dir.
type End struct {
	Location, Dir string
	Syntax        *job.Syntax
	Store         endpoint.Store
}

// isService reports whether it has a fixed set of tables, which may be hundreds.
func (e End) isService() bool { return e.Syntax.HasTables() && !e.Syntax.SQL }

// Options narrow a draft.
type Options struct {
	// FromTables are the source's tables to take. With none, all are.
	FromTables []string
	// Tables say where rows go, as SOURCE=TABLE, or as TABLE for a lone source.
	Tables []string
	// Dir, if set, is the folder that the draft will be kept in. Otherwise its paths are absolute.
	Dir string
	// SaveMap, if set, keeps a value map as a file, and returns its path from Dir. Otherwise the draft lists its values.
	SaveMap func(name string, rows []valuemap.Row) (path string, err error)
	// FileOptions say how to read the source's files.
	job.FileOptions
}

// A transfer is one source on its way into the draft.
type transfer struct {
	name string
	// The source is one of these.
	table   string
	file    File
	source  endpoint.Source
	outline endpoint.Outline
	rows    int64
	unsplit int64
	columns []*column

	to        endpoint.Description
	toOutline endpoint.Outline
	key       []*column
	// linked is set if the key is the source's own id, which no column of the destination takes.
	linked bool
	// keys has the hash of each key, sorted, if there is a key of one column in a file.
	keys  []uint64
	notes []string
}

// title is what the source calls the table.
func (t *transfer) title() string {
	if t.file.OneOfSeveral {
		return t.file.Sheet
	}
	return cmp.Or(t.table, stem(t.file.Path))
}

func (t *transfer) isFile() bool { return t.file.Path != "" }

// note adds a comment, once.
func (t *transfer) note(text string) {
	if !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

func stem(file string) string {
	name, _, _ := strings.Cut(path.Base(filepath.ToSlash(job.WithoutQuery(file))), ".")
	return cmp.Or(strings.Trim(name, "*?[]-_ "), "rows")
}

type drafter struct {
	Ends
	Options
	transfers []*transfer
}

// Write returns the text of a draft.
func Write(ctx context.Context, ends Ends, o Options) ([]byte, error) {
	d := &drafter{Ends: ends, Options: o}
	defer func() {
		for _, t := range d.transfers {
			t.source.Close()
		}
	}()
	if ends.To.Syntax.Metered { // only Dataverse has the tables that the recipes name
		objects, leftOut, err := d.readExport(ctx)
		if err != nil {
			return nil, err
		}
		if objects != nil {
			return (&migration{drafter: d, objects: objects, leftOut: leftOut, users: map[string]bool{}}).draft(ctx)
		}
	}
	if err := d.pair(ctx); err != nil {
		return nil, err
	}
	for _, t := range d.transfers {
		t.matchColumns()
		if err := t.profile(ctx); err != nil {
			return nil, err
		}
		if err := t.chooseKey(ctx); err != nil {
			return nil, err
		}
	}
	if err := d.link(ctx); err != nil {
		return nil, err
	}
	return d.text(), nil
}

// sources lists what there is to load.
func (d *drafter) sources(ctx context.Context) (all []*transfer, err error) {
	for _, file := range d.Files {
		all = append(all, &transfer{file: file})
	}
	for _, name := range d.FromTables {
		if d.From.Store == nil {
			return nil, fault.Invalidf(fault.Pos{}, "--from-table applies only to a database or an environment")
		}
		all = append(all, &transfer{table: name})
	}
	if all != nil {
		return all, nil
	}
	if d.From.isService() {
		return nil, fault.Invalidf(fault.Pos{}, "an environment has hundreds of tables").WithFix("name those to take with --from-table")
	}
	tables, err := d.From.Store.Features().Catalog.Tables(ctx)
	for _, t := range tables {
		all = append(all, &transfer{table: t.Name})
	}
	if err == nil && all == nil {
		err = fault.Invalidf(fault.Pos{}, "the source has no tables")
	}
	return all, err
}

// pair opens each source, and finds its destination.
func (d *drafter) pair(ctx context.Context) error {
	all, err := d.sources(ctx)
	if err != nil {
		return err
	}
	told, err := d.toldTables(all)
	if err != nil {
		return err
	}
	tables, err := d.To.Store.Features().Catalog.Tables(ctx)
	if err != nil && d.To.isService() { // a database file may be yet to come
		return err
	}
	for _, t := range all {
		err := d.openSource(ctx, t)
		if fault.Is(err, fault.Invalid) && t.isFile() && len(all) > 1 {
			d.LeftOut = append(d.LeftOut, t.about(err))
			continue
		} else if err != nil {
			return err
		}
		_, local := splitTable(t.title())
		if t.isFile() {
			local = strings.ReplaceAll(t.title(), ".", "_") // a sheet's name has no schema
		}
		name := cmp.Or(told[t], matchTable(local, tables))
		if _, entity := exportedID(t.source.Schema()); name == "" && entity != "" {
			name = matchTable(entity, tables)
		}
		if isUsers(name) && d.To.isService() {
			t.source.Close()
			d.LeftOut = append(d.LeftOut, t.title()+", since "+errUsers.Error())
			continue
		}
		if name == "" && d.To.isService() {
			t.source.Close()
			d.LeftOut = append(d.LeftOut, fmt.Sprintf("%s matches no table; name one with --table %q", t.title(), t.title()+"=TABLE"))
			continue
		}
		if err := d.add(ctx, t, cmp.Or(name, local)); err != nil {
			return err
		}
	}
	if d.transfers == nil {
		return fault.Invalidf(fault.Pos{}, "there is nothing to draft: %s", strings.Join(d.LeftOut, "; "))
	}
	return nil
}

// splitTable parts a table's name from its schema, which a destination need not have.
func splitTable(name string) (schema, local string) {
	if schema, local, ok := strings.Cut(name, "."); ok && !strings.ContainsAny(name, "\"[`") {
		return schema, local
	}
	return "", name
}

func (d *drafter) toldTables(all []*transfer) (map[*transfer]string, error) {
	told := map[*transfer]string{}
	var titles []string
	for _, t := range all {
		titles = append(titles, t.title())
	}
	for _, pair := range d.Tables {
		from, to, named := strings.Cut(pair, "=")
		i := slices.IndexFunc(titles, func(title string) bool { return strings.EqualFold(title, from) })
		if i < 0 { // a workbook's name stands for its first sheet
			i = slices.IndexFunc(all, func(t *transfer) bool { return t.isFile() && strings.EqualFold(stem(t.file.Path), from) })
		}
		switch {
		case !named && (len(all) == 1 || isOneWorkbook(all)):
			told[all[0]] = pair
		case !named:
			return nil, fault.Invalidf(fault.Pos{}, "there are %d sources, so --table must say which goes to %s", len(all), pair).WithFix("write --table SOURCE=%s", pair)
		case i < 0:
			return nil, fault.NoSuch(fault.Pos{}, "the source", "table or file", from, titles)
		default:
			told[all[i]] = to
		}
	}
	return told, nil
}

func isOneWorkbook(all []*transfer) bool {
	return !slices.ContainsFunc(all, func(t *transfer) bool { return !t.isFile() || t.file.Path != all[0].file.Path })
}

// about says why a file cannot be read.
func (t *transfer) about(err error) string {
	text := strings.ReplaceAll(err.Error(), "\n", "; ")
	if t.file.OneOfSeveral {
		return fmt.Sprintf("sheet %q: %s", t.file.Sheet, text)
	}
	return text
}

func (d *drafter) openSource(ctx context.Context, t *transfer) (err error) {
	if t.isFile() {
		t.source, err = d.OpenFile(t.file, t.note)
		return err
	}
	if t.source, err = d.From.Store.Source(ctx, t.table, ""); err != nil {
		return err
	}
	t.table = t.source.Place().Table
	if t.outline, err = d.From.Store.Features().Catalog.Outline(ctx, t.table); err != nil {
		t.source.Close()
	}
	return err
}

// add takes a source that is open into the draft, on its way to that table.
func (d *drafter) add(ctx context.Context, t *transfer, table string) error {
	t.name = d.freeName(t.title())
	d.transfers = append(d.transfers, t)

	destination, err := d.To.Store.Destination(ctx, table)
	if err != nil {
		return err
	}
	t.to = destination.Describe()
	// Tables of one name in two schemas, or sheets in two workbooks, must not end up as one.
	if t.to.Schema == nil && (t.table != "" || t.file.OneOfSeveral) && slices.ContainsFunc(d.transfers, func(o *transfer) bool { return o != t && o.to.Place == t.to.Place }) {
		t.to.Place.Table = t.name
	}
	if t.to.Schema != nil {
		t.toOutline, err = d.To.Store.Features().Catalog.Outline(ctx, table)
	}
	return err
}

// freeName returns a name for a transfer that is easy to type, and not taken.
func (d *drafter) freeName(title string) string {
	base := cmp.Or(strings.Join(strings.FieldsFunc(strings.ToLower(title), isPunctuation), "_"), "rows")
	name := base
	for n := 2; slices.ContainsFunc(d.transfers, func(t *transfer) bool { return t.name == name }); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	return name
}
