package webapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/pace"
)

// Get fetches a resource, trying again as long as the pacer allows. Under [pace.InSlot] it makes one attempt.
func (c *Client) Get(ctx context.Context, path string, header http.Header) (got Reply, err error) {
	attempt := func(user int) (err error) {
		got, err = c.Call(ctx, user, Request{Method: http.MethodGet, Path: path, Header: header})
		return err
	}
	user, inSlot := pace.Slot(ctx)
	if inSlot {
		err = attempt(user)
	} else {
		err = c.reads.Do(ctx, 0, attempt)
	}
	return got, err
}

// Read fetches JSON into v.
func (c *Client) Read(ctx context.Context, path string, header http.Header, v any) error {
	got, err := c.Get(ctx, path, header)
	if err != nil {
		return err
	}
	err = got.Decode(v)
	if err != nil {
		return c.unreadable(path, err)
	}
	return nil
}

func (c *Client) unreadable(path string, cause error) error {
	resource, _, _ := strings.Cut(path, "?")
	return fmt.Errorf("%s gave an answer for %s that cannot be read: %w", c.Name, resource, cause)
}

// A Page is part of a query's answer.
type Page struct {
	Rows  []Record `json:"value"`
	Next  string   `json:"@odata.nextLink"`
	Delta string   `json:"@odata.deltaLink"`
	// Annotations are its other members.
	Annotations Record `json:",embed"`
}

// A Record is one row of an answer, by property.
type Record map[string]jsontext.Value

// Text returns a property's text. Anything else counts as none.
func (r Record) Text(property string) string {
	if r[property].Kind() != jsontext.KindString {
		return ""
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, 64), r[property])
	if err != nil {
		return ""
	}
	return string(text)
}

// ID returns the nil id for anything that is none.
func (r Record) ID(property string) uuid.UUID {
	id, _ := uuid.Parse(r.Text(property))
	return id
}

// Annotation returns the text of a member such as @odata.etag, which OData 4.01 may call @etag.
func (r Record) Annotation(name string) string {
	if _, ok := r["@odata."+name]; ok {
		return r.Text("@odata." + name)
	}
	return r.Text("@" + name)
}

// Pages yields a query's answer. The page is not nil even with an error.
func (c *Client) Pages(ctx context.Context, path string, header http.Header) iter.Seq2[*Page, error] {
	return c.pages(ctx, path, header, decodePage)
}

func decodePage(got Reply) (*Page, error) {
	p := new(Page)
	err := got.Decode(p)
	if err == nil && p.Rows == nil { // it must not pass for an empty table
		err = errNoRows
	}
	return p, err
}

func (c *Client) pages(ctx context.Context, path string, header http.Header, decode func(Reply) (*Page, error)) iter.Seq2[*Page, error] {
	return func(yield func(*Page, error) bool) {
		followed := map[string]bool{}
		for path != "" {
			followed[path] = true
			p, next, err := c.page(ctx, path, header, decode)
			if err == nil && followed[next] {
				err = c.unreadable(path, errLoop)
			}
			if !yield(p, err) || err != nil {
				return
			}
			path = next
		}
	}
}

var (
	errNoRows = errors.New("it has no list of rows")
	errLoop   = errors.New("its next link leads to a page that has been read")
)

// page returns one page and the path of the next, if there is one.
func (c *Client) page(ctx context.Context, path string, header http.Header, decode func(Reply) (*Page, error)) (p *Page, next string, err error) {
	got, err := c.Get(ctx, path, header)
	if err != nil {
		return new(Page), "", err
	}
	p, err = decode(got)
	if err != nil {
		return p, "", c.unreadable(path, err)
	}
	link := cmp.Or(p.Next, p.Annotations.Annotation("nextLink"))
	if link == "" {
		return p, "", nil
	}
	next, err = c.follow(path, link)
	if err != nil {
		return p, "", c.unreadable(path, errors.New("its next link is no address"))
	}
	return p, next, nil
}

// follow returns the path for a link in the answer to another path. A service behind a
// gateway names itself in its links, and then only their query can be trusted to mean the same.
func (c *Client) follow(path, link string) (string, error) {
	from, err := url.Parse(c.URL(path))
	if err != nil {
		return "", err
	}
	to, err := from.Parse(strings.ReplaceAll(link, " ", "%20"))
	if err != nil {
		return "", err
	}
	underRoot := strings.HasPrefix(strings.ToLower(to.Path), strings.ToLower(c.Root.Path))
	// Some services write a relative link from the root, and not from the request.
	fromRoot := !strings.HasPrefix(link, "/") && strings.HasPrefix(c.URL(link), from.Scheme+"://"+from.Host+from.EscapedPath()+"?")
	if !underRoot || fromRoot {
		to.Path, to.RawPath = from.Path, from.RawPath
	}
	return to.RequestURI(), nil
}
