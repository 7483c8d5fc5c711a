package dataverse

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"html"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

const (
	pageRows        = 5000
	elasticPageRows = 500
	// maxNumberedRows is how far pages reach by their number alone.
	maxNumberedRows = 50_000
)

// A fetchEntity is the entity of a FetchXML query, or one that it links to. It
// keeps what it does not know, so that it can be written out again.
type fetchEntity struct {
	Name       string           `xml:"name,attr"`
	Alias      string           `xml:"alias,attr,omitempty"`
	From       string           `xml:"from,attr,omitempty"`
	LinkType   string           `xml:"link-type,attr,omitempty"`
	Other      []xml.Attr       `xml:",any,attr"`
	All        *struct{}        `xml:"all-attributes"`
	Attributes []fetchAttribute `xml:"attribute"`
	Orders     []fetchOrder     `xml:"order"`
	Filters    []struct {
		XMLName xml.Name
		Other   []xml.Attr `xml:",any,attr"`
		Inner   string     `xml:",innerxml"`
	} `xml:",any"`
	Links []fetchEntity `xml:"link-entity"`
}

type fetchAttribute struct {
	Name  string     `xml:"name,attr"`
	Alias string     `xml:"alias,attr,omitempty"`
	Other []xml.Attr `xml:",any,attr"`
}

type fetchDocument struct {
	XMLName xml.Name    `xml:"fetch"`
	Attrs   []xml.Attr  `xml:",any,attr"`
	Entity  fetchEntity `xml:"entity"`
	Inner   string      `xml:",innerxml"`
}

// A fetch is a FetchXML query as a source.
type fetch struct {
	rows
	// start is its first tag, open for more attributes, and rest what follows that.
	start, rest string
	paged       bool
	// byCookie is set if a page can start after the last row of the one before.
	byCookie bool
}

func (c *Client) openFetch(ctx context.Context, query string) (endpoint.Source, error) {
	var doc fetchDocument
	if err := xml.Unmarshal([]byte(query), &doc); err != nil || doc.Entity.Name == "" {
		return nil, &fault.Error{Class: fault.Invalid, Msg: "the query is not FetchXML with an entity", Err: err}
	}
	f := &fetch{start: "<fetch", rest: ">" + doc.Inner + "</fetch>", paged: true}
	for _, a := range doc.Attrs {
		switch name := a.Name.Local; {
		case name == "aggregate" && a.Value != "false":
			return nil, fault.Invalidf(fault.Pos{}, "an aggregate query cannot be a source").WithFix("load the rows, and aggregate in the destination")
		case name != "count" && name != "page" && name != "paging-cookie":
			f.start, f.paged = fmt.Sprintf(`%s %s="%s"`, f.start, name, html.EscapeString(a.Value)), f.paged && name != "top"
		}
	}
	var err error
	if f.table, err = c.table(ctx, doc.Entity.Name); err != nil {
		return nil, err
	}
	if err := f.describe(ctx, doc.Entity, true); err != nil || !f.paged {
		return f, err
	}
	return f, f.order(ctx, doc.Entity, slices.ContainsFunc(doc.Attrs, func(a xml.Attr) bool {
		return a.Name.Local == "distinct" && (a.Value == "true" || a.Value == "1")
	}))
}

// describe adds the columns of an entity and of those that it links to.
func (f *fetch) describe(ctx context.Context, e fetchEntity, root bool) error {
	t, err := f.Client.table(ctx, e.Name)
	if err != nil {
		return err
	}
	add := func(c *column, alias string, named bool) error {
		var all []reading
		switch {
		case !c.selectable() || c.isFile():
			return fault.Invalidf(fault.Pos{}, "a query cannot read column %s of %s", c.Name, e.Name).WithFix("leave it out")
		case alias != "":
			all = readings(c, alias, alias)
		case root:
			all = readings(c, c.Name, c.property)
		case e.Alias == "":
			return fault.Invalidf(fault.Pos{}, "the link to %s gives columns, so it needs an alias to name them by", e.Name)
		default: // older versions spell the dot as an escape
			all = readings(c, e.Alias+"."+c.Name, e.Alias+"."+c.Name, e.Alias+"_x002e_"+c.Name)
		}
		if !named {
			all = t.unasked(ctx, all)
		}
		f.add(all...)
		return nil
	}
	for i := 0; i < len(t.columns) && (e.All != nil || root && e.Attributes == nil); i++ {
		if t.columns[i].readable() {
			err = cmp.Or(err, add(&t.columns[i], "", false))
		}
	}
	for _, a := range e.Attributes {
		if !t.has(a.Name) {
			return fault.NoSuch(fault.Pos{}, "table "+e.Name, "column", a.Name, t.schema.Names())
		}
		err = cmp.Or(err, add(t.column(a.Name), a.Alias, true))
	}
	for _, link := range e.Links {
		err = cmp.Or(err, f.describe(ctx, link, false))
	}
	return err
}

func (f *fetch) Place() endpoint.Place { return endpoint.Place{Store: f.api.Name} }

func (f *fetch) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{}
}

// What a page of FetchXML says of the next.
const (
	cookieAnnotation = "@Microsoft.Dynamics.CRM.fetchxmlpagingcookie"
	moreAnnotation   = "@Microsoft.Dynamics.CRM.morerecords"
)

var errBeyondPages error = &fault.Error{
	Msg: "the query has 50,000 rows or more, and Dataverse gives no more of one that is distinct, joins several rows to one, or is ordered by a link",
	Fix: "make the table with the most rows the query's entity, include its id, and order only by its columns",
}

func (f *fetch) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	header := http.Header{"Prefer": {preferAnnotations}}
	count := pageRows
	if f.elastic() {
		count = elasticPageRows
	}
	return f.batches(ctx, func(yield func(*webapi.Page, error) bool) {
		for number, cookie := 1, ""; ; number++ {
			paging := ""
			if f.paged {
				paging = fmt.Sprintf(` count="%d" page="%d"%s`, count, number, cookie)
			}
			p := new(webapi.Page)
			err := f.api.Read(ctx, f.EntitySetName+"?fetchXml="+webapi.Escape(f.start+paging+f.rest), header, p)
			if !yield(p, err) || err != nil || !f.paged {
				return
			}
			// On the last page that a number can reach, the service says that no rows follow, whether or not they do.
			more := p.Annotations[moreAnnotation].Kind() == 't'
			mayBeCut := more || cookie == "" && len(p.Rows) == count
			cookie = ""
			if f.byCookie && more {
				cookie = cookieAttribute(p.Annotations.Text(cookieAnnotation))
			}
			if mayBeCut && cookie == "" && number*count >= maxNumberedRows {
				yield(nil, errBeyondPages)
				return
			}
			if !more {
				return
			}
		}
	}, scan.Columns)
}

// cookieAttribute returns what continues a query after a page, or "" if only the page's number can.
func cookieAttribute(annotation string) string {
	var cookie struct {
		Value string `xml:"pagingcookie,attr"`
	}
	err := xml.Unmarshal([]byte(annotation), &cookie)
	for range 2 { // it is encoded twice
		if err == nil {
			cookie.Value, err = url.QueryUnescape(cookie.Value)
		}
	}
	if err != nil || strings.TrimSpace(cookie.Value) == "" {
		return ""
	}
	return ` paging-cookie="` + html.EscapeString(cookie.Value) + `"`
}
