package simulator

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A view writes rows as a request asked to see them.
type view struct {
	style
	table      *table
	columns    []*column
	expansions []expansion
	context    string
}

// An expansion is one item of $expand.
type expansion struct {
	name    string
	via     *navigation
	view    *view // nil for an owner, of which only the id is shown
	matcher *matcher
}

func newView(r *request, t *table) (*view, error) {
	v := &view{style: newStyle(r), table: t, context: r.root + "$metadata#" + t.Set}
	if names := r.options.list("$select"); names != nil {
		v.context += "(" + strings.Join(names, ",") + ")"
	}
	return v, v.choose(r.options)
}

// listed returns the columns that a query gives if it names none.
func (t *table) listed() []*column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.NoRead || c.Type == Image })
}

// choose reads $select and $expand.
func (v *view) choose(o options) error {
	t := v.table
	if names := o.list("$select"); names == nil {
		v.columns = t.listed()
	} else {
		for _, name := range append(names, t.ID) {
			c, err := t.property(name)
			if err != nil {
				return err
			}
			if !slices.Contains(v.columns, c) {
				v.columns = append(v.columns, c)
			}
		}
	}
	for _, item := range o.list("$expand") {
		if err := v.expand(item, o); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) expand(item string, outer options) (err error) {
	name, nested, _ := cutArguments(item)
	e := expansion{name: name, via: v.table.navigations[name]}
	if e.via == nil {
		return noProperty(v.table.Name, name)
	}
	if slices.ContainsFunc(v.expansions, func(o expansion) bool { return o.name == name }) {
		return badURL.errorf("The property '%s' is expanded more than once.", name)
	}
	o := outer.nested(nested)
	if err := o.allow("$select", "$filter", "$expand"); err != nil {
		return err
	}
	if e.matcher, err = newMatcher(e.via.far(), o); err != nil {
		return err
	}
	if e.via.Target != principal {
		e.view = &view{style: v.style, table: e.via.far()}
		err = e.view.choose(o)
	}
	v.expansions = append(v.expansions, e)
	return err
}

// open starts a reply's object.
func (v *view) open(suffix string) []byte {
	return appendText([]byte{'{'}, "@odata.context", v.context+suffix)
}

// reply closes a reply's object.
func (s style) reply(body []byte) *reply {
	rep := newReply(http.StatusOK, jsonType, append(body, '}'))
	if s.annotations != "" {
		rep.header.Add("Preference-Applied", `odata.include-annotations="`+string(s.annotations)+`"`)
	}
	return rep
}

func (v *view) rowReply(tx *txn, r row) *reply {
	rep := v.reply(v.appendMembers(tx, v.open("/$entity"), r))
	rep.header.Set("ETag", r.etag())
	return rep
}

func (v *view) appendRow(tx *txn, buf []byte, r row) []byte {
	return append(v.appendMembers(tx, openItem(buf), r), '}')
}

func (v *view) appendMembers(tx *txn, buf []byte, r row) []byte {
	tx.returned++
	buf = appendText(buf, "@odata.etag", r.etag())
	for _, c := range v.columns {
		buf = v.appendValue(buf, c.property, v.table, c, r)
	}
	for _, e := range v.expansions {
		rows := slices.DeleteFunc(e.via.follow(v.table, r), func(r row) bool { return !e.matcher.test(r) })
		buf = e.appendRows(tx, appendName(buf, e.name), rows)
	}
	return buf
}

func (e expansion) appendRows(tx *txn, buf []byte, rows []row) []byte {
	switch {
	case e.via.many:
		buf = append(buf, '[')
		for _, r := range rows {
			buf = e.view.appendRow(tx, buf, r)
		}
		return append(buf, ']')
	case len(rows) == 0:
		return append(buf, "null"...)
	case e.view == nil:
		return append(appendText(openItem(buf), "ownerid", rows[0].id().String()), '}')
	}
	return e.view.appendRow(tx, buf, rows[0])
}

func (c cell) appendJSON(buf []byte) []byte {
	switch col := c.column; {
	case c.null:
		return append(buf, "null"...)
	case col.isFile():
		return appendQuoted(buf, c.summary())
	case col.Type == Money:
		return appendPadded(buf, c.text, 4)
	case col.Type == Decimal:
		return appendPadded(buf, c.text, 10)
	case col.form == wholeForm || col.form == decimalForm || col.form == boolForm:
		return append(buf, c.text...)
	}
	return appendQuoted(buf, c.text)
}

// appendPadded adds the trailing zeros with which the service writes exact numbers.
func appendPadded(buf []byte, number string, places int) []byte {
	buf = append(buf, number...)
	_, fraction, found := strings.Cut(number, ".")
	if !found {
		buf = append(buf, '.')
	}
	return append(buf, strings.Repeat("0", max(0, places-len(fraction)))...)
}

// separate adds a comma, unless what follows is the first of its object or array.
func separate(buf []byte) []byte {
	if last := buf[len(buf)-1]; last == '{' || last == '[' || last == ':' {
		return buf
	}
	return append(buf, ',')
}

func openItem(buf []byte) []byte { return append(separate(buf), '{') }

func appendName(buf []byte, name string) []byte {
	return append(appendQuoted(separate(buf), name), ':')
}

func appendText(buf []byte, name, text string) []byte {
	return appendQuoted(appendName(buf, name), text)
}

func appendQuoted(buf []byte, text string) []byte {
	quoted, err := jsontext.AppendQuote(buf, text)
	if err != nil {
		return appendHalves(buf, text)
	}
	return quoted
}
