package draft

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/link"
)

// An object is one file of a Salesforce export, and what its rows have in common.
type object struct {
	name    string
	file    File
	rows    int64
	columns []*objectColumn
	// ids has the hash of each row's id, sorted, and prefix is how they start.
	ids    []uint64
	prefix string
	// users has the rows of User.
	users []user
}

type user struct{ id, email, name string }

type objectColumn struct {
	name    string
	filled  int64
	longest int
	// values counts the first of its different values. many is set if there are more.
	values map[string]int64
	many   bool
	// ids has, by their first three characters, the hashes of its values. It is nil unless every one is an id.
	ids map[string][]uint64
	// places is the most decimal places that a value has.
	places int
}

// maxValues is more than a picklist has.
const maxValues = 1000

func (o *object) column(name string) *objectColumn {
	i := slices.IndexFunc(o.columns, func(c *objectColumn) bool { return strings.EqualFold(c.name, name) })
	if i < 0 {
		return nil
	}
	return o.columns[i]
}

// lacks reports whether any of some ids is not one of its rows'.
func (o *object) lacks(ids []uint64) bool {
	return slices.ContainsFunc(ids, func(id uint64) bool {
		_, found := slices.BinarySearch(o.ids, id)
		return !found
	})
}

func (c *objectColumn) see(text string) {
	if text == noSalesforceID || strings.TrimSpace(text) == "" {
		return
	}
	c.filled++
	if len(text) > c.longest {
		c.longest = max(c.longest, len(utf16.Encode([]rune(text))))
	}
	switch _, known := c.values[text]; {
	case known || len(c.values) < maxValues && len(text) <= maxValues:
		c.values[strings.Clone(text)]++
	default:
		c.many = true
	}
	if _, fraction, has := strings.Cut(text, "."); has && plainNumber.MatchString(text) {
		c.places = max(c.places, len(strings.TrimRight(fraction, "0")))
	}
	if c.ids == nil || !link.IsSalesforceID(text) {
		c.ids = nil
		return
	}
	prefix := strings.Clone(text[:3])
	c.ids[prefix] = append(c.ids[prefix], xxh3.HashString(link.LongSalesforceID(text)))
}

// readObject reads every row of a file. It returns nil if the file is not one of a Salesforce export, or has no rows.
func (d *drafter) readObject(ctx context.Context, file File) (*object, error) {
	source, err := d.OpenFile(file, func(string) {})
	if err != nil {
		return nil, err
	}
	defer source.Close()
	o := &object{name: (&transfer{file: file}).title(), file: file}
	schema := source.Schema()
	id, email, name := schema.Index("Id"), schema.Index("Email"), schema.Index("Username")
	if id < 0 {
		return nil, nil
	}
	for _, f := range schema {
		o.columns = append(o.columns, &objectColumn{name: f.Name, values: map[string]int64{}, ids: map[string][]uint64{}})
	}
	for b, err := range source.Read(ctx, endpoint.Scan{Columns: data.Span(0, len(schema))}) {
		if err != nil {
			return nil, err
		}
		o.rows += int64(b.Len() + len(b.Rejects))
		for i, c := range o.columns {
			for row := range b.Len() {
				c.see(b.Cols[i].At(row).String())
			}
		}
		if len(o.columns[id].ids) != 1 && o.columns[id].filled > 0 {
			return nil, nil
		}
		for row := 0; strings.EqualFold(o.name, "User") && email >= 0 && row < b.Len(); row++ {
			cell := func(column int) string { return strings.Clone(b.Cols[column].At(row).String()) }
			o.users = append(o.users, user{cell(id), cell(email), cell(max(name, 0))})
		}
	}
	for o.prefix, o.ids = range o.columns[id].ids {
		slices.Sort(o.ids)
	}
	if o.ids == nil {
		return nil, nil
	}
	return o, nil
}

// standardPrefixes are how the ids of Salesforce's standard objects start, in every organisation.
var standardPrefixes = map[string]string{
	"account": "001", "note": "002", "contact": "003", "user": "005", "opportunity": "006", "lead": "00Q", "task": "00T", "event": "00U", "case": "500", "product2": "01t",
}

// salesforceEncoding is what the data export writes unless it is told otherwise.
const salesforceEncoding = "iso-8859-1"

// readExport reads the files as a Salesforce export. It returns nothing if they are none.
func (d *drafter) readExport(ctx context.Context) (objects []*object, leftOut []string, err error) {
	isStandard := func(f File) bool { return standardPrefixes[strings.ToLower(stem(f.Path))] != "" }
	if !slices.ContainsFunc(d.Files, isStandard) {
		return nil, nil, nil
	}
	objects, leftOut, err = d.readObjects(ctx, "")
	if err == nil && d.Encoding == "" && slices.ContainsFunc(leftOut, func(why string) bool { return strings.Contains(why, "UTF-8") }) {
		objects, leftOut, err = d.readObjects(ctx, salesforceEncoding)
	}
	if !slices.ContainsFunc(objects, func(o *object) bool { return standardPrefixes[strings.ToLower(o.name)] == o.prefix }) {
		return nil, nil, err
	}
	return objects, leftOut, err
}

func (d *drafter) readObjects(ctx context.Context, encoding string) (objects []*object, leftOut []string, _ error) {
	var empty []string
	for _, file := range d.Files {
		file.Encoding = cmp.Or(file.Encoding, encoding)
		o, err := d.readObject(ctx, file)
		switch {
		case ctx.Err() != nil:
			return nil, nil, context.Cause(ctx)
		case err != nil:
			leftOut = append(leftOut, (&transfer{file: file}).about(err))
		case o == nil:
			empty = append(empty, stem(file.Path))
		default:
			objects = append(objects, o)
		}
	}
	if empty != nil {
		leftOut = append(leftOut, strings.Join(empty, ", ")+", with no rows that have Salesforce ids")
	}
	return objects, leftOut, nil
}
