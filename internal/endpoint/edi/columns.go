package edi

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/fault"
)

// A Column is a name, and the path from a row's element to its value.
type Column struct {
	Name, Path string
	// Pos is where the job gives the path.
	Pos fault.Pos
}

// These are variables in paths, and the default columns that hold them.
const (
	fileColumn     = "file"
	nameColumn     = "file_name"
	documentColumn = "document"
)

// aboutMessage are the variables that mean the same in either standard, and the default columns that hold them.
var aboutMessage = map[string]func(*interchange.Message) string{
	"sender":      func(m *interchange.Message) string { return m.Interchange.Sender().ID },
	"recipient":   func(m *interchange.Message) string { return m.Interchange.Recipient().ID },
	"interchange": func(m *interchange.Message) string { return m.Interchange.Reference() },
	"message":     func(m *interchange.Message) string { return m.Reference },
	"type":        func(m *interchange.Message) string { return m.Kind.Type },
	"number":      (*interchange.Message).Document,
}

// defaultColumns say whose message a row is from. For a message they add its
// document, and for a group the values of the segment that opens it.
func defaultColumns(group xmltree.Node, perMessage bool) []Column {
	var columns []Column
	add := func(name, path string) { columns = append(columns, Column{Name: name, Path: path}) }
	add(fileColumn, "$"+fileColumn)
	for _, name := range []string{"sender", "recipient", "interchange", "message", "type", "number"} {
		add(name, "$"+name)
	}
	if perMessage {
		add("date", "(DTM/C507[C50701 = '137']/C50702 | BEG/BEG05 | BIG/BIG01 | BAK/BAK04 | BSN/BSN03)[1]")
		add(nameColumn, "$"+nameColumn)
		add(documentColumn, "$"+documentColumn)
		return columns
	}
	add("position", "position()")
	if !group.Exists() {
		return columns
	}
	segment, path := group, "."
	if isLoop(group) {
		segment, path = group.FirstChild(), "*[1]"
	}
	for element := range segment.Children() {
		name := element.Name().Local
		if !element.FirstChild().Exists() || group.Name().Space == interchange.X12Namespace {
			add(name, path+"/"+name)
			continue
		}
		for component := range element.Children() {
			// A segment may hold one composite several times, and the first serves.
			if leaf := component.Name().Local; !slices.ContainsFunc(columns, func(c Column) bool { return c.Name == leaf }) {
				add(leaf, path+"/*[local-name() = '"+name+"'][1]/"+leaf)
			}
		}
	}
	if segment.Name().Local == "LIN" && isLoop(group) {
		add("quantity", "(.//C18602)[1]")
		add("price", "(.//C50902)[1]")
	}
	return columns
}

// isLoop tells a group from a segment, whose name is a tag with perhaps a suffix.
func isLoop(n xmltree.Node) bool {
	id, _, _ := strings.Cut(n.Name().Local, "_")
	return len(id) > len("TAG")
}

func perMessage(rows string) bool { return rows == "" || rows == "message" }

// A table is how messages become rows.
type table struct {
	perMessage bool
	rows       *xslt.Query
	columns    []Column
	paths      []*xslt.Query // of the columns
	// way leads to a row, in a message that has none.
	way []*xmltree.Name
}

// newTable compiles the paths, and tries them on the definitions in use, since
// a misspelt one would silently give nulls. With none in use, the likely ones give the default columns.
func newTable(o SourceOptions, definitions []*interchange.Definition, likely func() []*interchange.Definition) (*table, error) {
	t := &table{perMessage: perMessage(o.Rows), columns: o.Columns}
	usesDocument := false
	known := func(name string) bool {
		_, isProperty := interchange.ParseProperty(name)
		usesDocument = usesDocument || name == documentColumn
		return isProperty || aboutMessage[name] != nil || name == fileColumn || name == nameColumn || name == documentColumn
	}
	rows := "//" + o.Rows
	if t.perMessage {
		rows = "*"
	}
	var err error
	t.rows, err = xslt.CompileQuery(rows, known)
	if err != nil || !t.rows.SelectsNodes() {
		return nil, fault.Invalidf(o.RowsPos, "rows cannot be %q", o.Rows).WithFix("use message, or the name of a group such as LINLoop1")
	}

	// A flat message can hold anything, so with one present nothing is certainly misspelt.
	certain := !slices.ContainsFunc(definitions, func(d *interchange.Definition) bool { return d.Flat })
	if definitions == nil && !t.perMessage {
		definitions, certain = likely(), false
	}
	var outlines []xmltree.Node
	for _, d := range definitions {
		outlines = append(outlines, d.Outline())
	}
	samples, err := probe(t.rows, outlines, o.RowsPos)
	if err != nil && certain {
		return nil, err
	}
	t.way = wayTo(cmp.Or(samples...))
	if len(t.columns) == 0 {
		t.columns, certain = defaultColumns(cmp.Or(samples...), t.perMessage), false
	}

	var problems []error
	for _, c := range t.columns {
		q, err := xslt.CompileQuery(c.Path, known)
		if err != nil {
			problems = append(problems, fault.Invalidf(c.Pos, "column %s: %v", c.Name, err))
		} else if _, err := probe(q, samples, c.Pos); err != nil && certain {
			problems = append(problems, err)
		}
		t.paths = append(t.paths, q)
	}
	if o.Map != "" && !usesDocument {
		problems = append(problems, fault.Invalidf(o.RowsPos, "the map is not used, since no column holds its result").
			WithFix("add a column whose path is $%s", documentColumn))
	}
	return t, errors.Join(problems...)
}

// probe returns what a query selects from nodes of outlines. It fails if the
// query has a name that cannot match, wherever it starts.
func probe(q *xslt.Query, from []xmltree.Node, at fault.Pos) (selected []xmltree.Node, err error) {
	var (
		first xslt.Unmatched
		fits  = len(from) == 0
	)
	for _, n := range from {
		nodes, unmatched := q.Probe(n)
		selected = append(selected, nodes...)
		// Of two alternatives, such as for two releases, one is enough.
		if len(unmatched) == 0 || len(nodes) > 0 && q.HasAlternatives() {
			fits = true
		} else if first.Name == "" {
			first = unmatched[0]
		}
	}
	if fits {
		return selected, nil
	}
	e := fault.Invalidf(at, "the messages have no %s at that place", first.Name)
	e.Fix = fault.Suggest(first.Name, first.Instead)
	return selected, e
}
