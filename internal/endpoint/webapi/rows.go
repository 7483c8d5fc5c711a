package webapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

// EachRow calls visit with each row of a query's answer. It costs far less than [Client.Pages], as a row lasts only until visit returns.
func (c *Client) EachRow(ctx context.Context, path string, header http.Header, visit func(Record) error) error {
	rows := &rowVisitor{visit: visit, record: Record{}}
	for _, err := range c.pages(ctx, path, header, rows.decodePage) {
		if rows.failure != nil {
			return rows.failure
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A rowVisitor passes each row on as it is decoded.
type rowVisitor struct {
	visit func(Record) error
	// failure is that of visit.
	failure error
	// body is the page's, and found is set once it has shown a list of rows.
	body  []byte
	found bool

	record Record
	// The last row's properties, in order, as they were spelled and as they are named. The next row's are usually the same.
	spellings, names []string
}

// decodePage returns a page with no rows.
func (v *rowVisitor) decodePage(got Reply) (*Page, error) {
	v.body, v.found = got.Body, false
	page := struct {
		Rows        *rowVisitor `json:"value"`
		Next        string      `json:"@odata.nextLink"`
		Annotations Record      `json:",embed"`
	}{Rows: v}
	err := got.Decode(&page)
	if err == nil && !v.found {
		err = errNoRows
	}
	return &Page{Next: page.Next, Annotations: page.Annotations}, err
}

var errNotRows = errors.New("its value is not a list of rows")

func expect(dec *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := dec.ReadToken()
	if err == nil && token.Kind() != kind {
		return errNotRows
	}
	return err
}

// UnmarshalJSONFrom reads the list of rows.
func (v *rowVisitor) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v.found = true
	if err := expect(dec, '['); err != nil {
		return err
	}
	for dec.PeekKind() != ']' {
		if err := v.decodeRow(dec); err != nil {
			return err
		}
		v.failure = v.visit(v.record)
		if v.failure != nil {
			return v.failure
		}
	}
	return expect(dec, ']')
}

func (v *rowVisitor) decodeRow(dec *jsontext.Decoder) error {
	if err := expect(dec, '{'); err != nil {
		return err
	}
	clear(v.record)
	for i := 0; dec.PeekKind() != '}'; i++ {
		spelling, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if i == len(v.names) || v.spellings[i] != string(spelling) {
			name, _ := jsontext.AppendUnquote(nil, spelling) // the decoder has checked it
			v.spellings, v.names = append(v.spellings[:i], string(spelling)), append(v.names[:i], string(name))
		}
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		// The decoder's own bytes last only until its next call.
		end := int(dec.InputOffset())
		v.record[v.names[i]] = v.body[end-len(value) : end]
	}
	return expect(dec, '}')
}
