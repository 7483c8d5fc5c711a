package simulator

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A decoder reads rows from a JSON body. Values are slices of the body wherever
// they can be, which spares an allocation for each.
type decoder struct {
	body          string
	json          *jsontext.Decoder
	quotedNumbers bool
	request       *request
	inBulk        bool   // the rows are the targets of a bulk message
	direct        bool   // a lookup may be an id under its logical name; needs the store's lock
	cells         []cell // the values of the objects being read, innermost last
}

// A payload is one row as a client sent it.
type payload struct {
	cells     []cell
	binds     []bind
	families  []family
	id        guid
	odataType string
	odataID   string
	err       error // on an elastic table, a value that fails only this row
}

func newDecoder(r *request, quotedNumbers bool) *decoder {
	return &decoder{request: r, body: r.body, json: jsontext.NewDecoder(strings.NewReader(r.body), anyBytes), quotedNumbers: quotedNumbers}
}

func (r *request) decoder(q *Quirks) (*decoder, error) {
	params, err := mediaType(r.header, "application/json")
	if err == nil && !utf8.ValidString(r.body) {
		err = badPayload.errorf("The payload is not UTF-8.")
	}
	return newDecoder(r, q.QuotedNumbers || strings.EqualFold(params["ieee754compatible"], "true")), err
}

func unreadable(err error) error {
	return badPayload.errorf("An error occurred while validating input parameters: %v", err)
}

func (d *decoder) expect(kind jsontext.Kind) error {
	token, err := d.json.ReadToken()
	if err != nil {
		return unreadable(err)
	}
	if token.Kind() != kind {
		return badPayload.errorf("The payload has %v where %v was expected.", token.Kind(), kind)
	}
	return nil
}

func (d *decoder) end() error {
	if _, err := d.json.ReadToken(); !errors.Is(err, io.EOF) {
		return badPayload.errorf("The payload goes on after its end.")
	}
	return nil
}

// next reads a name or a value. Strings come unquoted.
func (d *decoder) next() (kind jsontext.Kind, text string, err error) {
	raw, err := d.json.ReadValue()
	if err != nil {
		return 0, "", unreadable(err)
	}
	end := int(d.json.InputOffset())
	kind, text = raw.Kind(), d.body[end-len(raw):end]
	switch {
	case kind != '"':
		return kind, text, nil
	case !strings.Contains(text, `\`):
		return kind, text[1 : len(text)-1], nil
	}
	unquoted, err := jsontext.AppendUnquote(nil, text)
	if err != nil {
		return kind, unquoteHalves(text), nil
	}
	return kind, string(unquoted), nil
}

// members reads an object, and leaves each member's value to read.
func (d *decoder) members(read func(name string) error) error {
	if err := d.expect('{'); err != nil {
		return err
	}
	for d.json.PeekKind() != '}' {
		_, name, err := d.next()
		if err != nil {
			return err
		}
		if err := read(name); err != nil {
			return err
		}
	}
	return d.expect('}')
}

// array reads an array, and leaves each item to read.
func (d *decoder) array(read func() error) error {
	if err := d.expect('['); err != nil {
		return err
	}
	for d.json.PeekKind() != ']' {
		if err := read(); err != nil {
			return err
		}
	}
	return d.expect(']')
}

// object reads one row of t.
func (d *decoder) object(t *table) (p payload, err error) {
	start := len(d.cells)
	err = d.members(func(name string) error { return d.member(&p, t, name) })
	// Each bind is to become a value, or two.
	p.cells = append(make([]cell, 0, len(d.cells)-start+2*len(p.binds)), d.cells[start:]...)
	d.cells = d.cells[:start]
	return p, err
}

func (d *decoder) member(p *payload, t *table, name string) error {
	c := t.byName[name]
	switch {
	case c != nil && !c.isLookup():
		v, err := d.parse(c)
		if err != nil {
			return err
		}
		if !v.null {
			v, err = c.accept(v.text)
		}
		if t.Elastic {
			p.err, err = cmp.Or(p.err, err), nil
		}
		if c == t.id {
			p.id, _ = parseGUID(v.text)
		} else {
			d.cells = append(d.cells, v)
		}
		return err
	case c != nil && d.direct:
		return d.lookupByID(p, c)
	case c != nil || t.navigations[name] != nil || strings.HasSuffix(name, "@odata.bind"):
		return d.related(p, t, name)
	}
	_, text, err := d.next()
	if err != nil {
		return err
	}
	switch name {
	case "@odata.type":
		p.odataType = strings.TrimPrefix(text, "#")
		if logical, _ := strings.CutPrefix(p.odataType, namespace); logical != t.Name || logical == p.odataType {
			return badPayload.errorf("The type '%s' is not %s%s.", text, namespace, t.Name)
		}
	case "@odata.id":
		p.odataID = text
	case "@odata.etag", "@odata.context":
	default:
		return unknownProperty.errorf("The property '%s' does not exist on type '%s%s', or cannot be written.", name, namespace, t.Name)
	}
	return nil
}

// parse reads a value of c's type, without judging it.
func (d *decoder) parse(c *column) (cell, error) {
	kind, text, err := d.next()
	if err != nil {
		return cell{}, err
	}
	if kind == 'n' {
		return cell{column: c, null: true}, nil
	}
	fits := kind == '"'
	switch c.form {
	case boolForm:
		fits = kind == 't' || kind == 'f'
	case wholeForm, decimalForm:
		fits = kind == '0' || fits && d.quotedNumbers && (c.Type == BigInt || c.Type == Decimal || c.Type == Money)
	}
	canonical, ok := c.parse(text)
	if !fits || !ok {
		p := badPayload
		if fits && c.Type == DateTime {
			p = badDate
		}
		return cell{}, p.errorf("Cannot convert the literal '%s' to the type of '%s', which is %s.", text, c.Name, c.Type)
	}
	return cell{column: c, text: canonical}, nil
}

// only reads a body that is one row.
func (d *decoder) only(t *table) (payload, error) {
	p, err := d.object(t)
	if err != nil {
		return p, err
	}
	return p, d.end()
}

// parameters reads a body whose members are those named, each once.
func (d *decoder) parameters(read func(name string) error, names ...string) error {
	missing := len(names)
	err := d.members(func(name string) error {
		missing--
		if !slices.Contains(names, name) {
			return badPayload.errorf("The parameter '%s' in the request payload is not valid for this operation.", name)
		}
		return read(name)
	})
	switch {
	case err != nil:
		return err
	case missing > 0:
		return badPayload.errorf("The payload must hold %s.", strings.Join(names, " and "))
	}
	return d.end()
}

// targets reads the body of a bulk message, and gives each row to add.
func (d *decoder) targets(t *table, add func(payload) error) error {
	d.inBulk = true
	target := func() error {
		p, err := d.object(t)
		if err != nil {
			return err
		}
		if p.odataType == "" {
			return badPayload.errorf("Each of the Targets must have an @odata.type.")
		}
		return add(p)
	}
	return d.parameters(func(string) error { return d.array(target) }, "Targets")
}
