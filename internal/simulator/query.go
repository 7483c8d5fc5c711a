package simulator

import (
	"encoding/base64"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const maxPage = 5000

// A query reads one page of a table.
type query struct {
	request *request
	table   *table
	view    *view
	matcher *matcher
	order   order
	size    int
	top     bool // size came from $top, so there is no next page
	sized   bool // size came from the Prefer header
	count   bool
	after   row // the mark of the last row of the page before

	// If via is set, only the rows that it leads to from parent are read.
	via    *navigation
	parent reference
}

func planRetrieve(op *operation, t *table, at address) error {
	op.name = "Retrieve"
	if err := op.request.options.allow("$select", "$expand"); err != nil {
		return err
	}
	v, err := newView(op.request, t)
	op.answer = func(tx *txn) (*reply, error) {
		r := t.find(at)
		if r == "" {
			return nil, t.notFound(at)
		}
		return v.rowReply(tx, r), nil
	}
	return err
}

func planQuery(op *operation, q *query) (err error) {
	r, t := op.request, q.table
	q.request, op.name, op.answer = r, "Query", q.answer
	if q.view, err = newView(r, t); err != nil {
		return err
	}
	if q.via == nil && r.tracksChanges() {
		return planChanges(op, q)
	}
	if err := r.options.allow("$select", "$expand", "$filter", "$orderby", "$top", "$count", "$skiptoken"); err != nil {
		return err
	}
	if q.matcher, err = newMatcher(t, r.options); err != nil {
		return err
	}
	for _, item := range r.options.list("$orderby") {
		name, direction, _ := strings.Cut(item, " ")
		c, err := t.property(name)
		if err != nil {
			return err
		}
		if direction != "" && direction != "asc" && direction != "desc" {
			return badURL.errorf("Syntax error in $orderby at '%s'.", direction)
		}
		q.order = append(q.order, ordering{c, direction == "desc"})
	}
	return q.parsePaging()
}

func (q *query) parseSize() error {
	size, sized := q.request.preference("odata.maxpagesize")
	q.sized = sized
	if !sized {
		size, q.top = q.request.options["$top"]
	}
	limit := q.table.pageLimit()
	q.size = limit
	if q.sized || q.top {
		n, err := strconv.Atoi(size)
		if err != nil || n < 0 || q.sized && n == 0 || q.top && n > limit {
			return badURL.errorf("'%s' is not a valid number of rows; a page holds at most %d.", size, limit)
		}
		q.size = min(n, limit)
	}
	return nil
}

func (q *query) parsePaging() error {
	o := q.request.options
	if count, ok := o["$count"]; ok && count != "false" {
		q.count = count == "true"
		if !q.count {
			return badURL.errorf("'%s' is not a valid value for $count.", count)
		}
	}
	if token, ok := o["$skiptoken"]; ok {
		after, err := base64.RawURLEncoding.DecodeString(token)
		q.after = row(after)
		if err != nil || !q.order.isMark(q.after) {
			return badURL.errorf("The $skiptoken is not one that the service gave.")
		}
	}
	return q.parseSize()
}

// rows yields the matching rows in no particular order.
func (q *query) rows(s *store) (iter.Seq[row], error) {
	candidates := q.matcher.candidates()
	if q.via != nil {
		parent := q.parent.table.find(q.parent.at)
		if parent == "" {
			return nil, q.parent.table.notFound(q.parent.at)
		}
		candidates = slices.Values(q.via.follow(q.parent.table, parent))
	}
	anyWillDo := q.top && q.order == nil && !q.count
	return func(yield func(row) bool) {
		n := 0
		for r := range candidates {
			if q.matcher.test(r) && s.shows(q.request, q.table, r) {
				n++
				if anyWillDo && n > q.size || !yield(r) {
					return
				}
			}
		}
	}, nil
}

func (q *query) answer(tx *txn) (*reply, error) {
	rows, err := q.rows(tx.store)
	if err != nil {
		return nil, err
	}
	t, link := q.table, q.link()
	all := t.sorted(link, q.after != "", rows, q.order)
	body := q.view.open("")
	if n := len(all); q.count {
		if !t.quirks.UncappedCount {
			n = min(n, t.pageLimit())
		}
		body = strconv.AppendInt(appendName(body, "@odata.count"), int64(n), 10)
	}

	rest, next := q.order.after(all, q.after), 0
	body = append(appendName(body, "value"), '[')
	for n := 0; n < q.size && next < len(rest); next++ {
		// The row may have changed since the first page.
		if r := t.get(rest[next].id()); r != "" && q.matcher.test(r) {
			body = q.view.appendRow(tx, body, r)
			n++
		}
	}
	body = append(body, ']')
	if next < len(rest) && !q.top {
		t.keep(link, all)
		token := base64.RawURLEncoding.EncodeToString([]byte(q.order.mark(rest[next-1])))
		body = appendText(body, "@odata.nextLink", link+"$skiptoken="+token)
	}
	return q.reply(body), nil
}

func (q *query) reply(body []byte) *reply {
	rep := q.view.reply(body)
	if q.sized {
		rep.header.Add("Preference-Applied", "odata.maxpagesize="+strconv.Itoa(q.size))
	}
	return rep
}

// link is the query's URL, ready for a token to be added.
func (q *query) link() string {
	r := q.request
	path, _, _ := strings.Cut(r.target, "?")
	link := r.root + relative(path) + "?"
	for _, name := range slices.Sorted(maps.Keys(r.options)) {
		if name != "$skiptoken" && name != "$deltatoken" {
			link += name + "=" + url.QueryEscape(r.options[name]) + "&"
		}
	}
	return link
}
