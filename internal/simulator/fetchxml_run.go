package simulator

import (
	"iter"
	"slices"
)

const (
	pagingCookie = namespace + "fetchxmlpagingcookie"
	moreRecords  = namespace + "morerecords"
)

func (f *fetch) answer(tx *txn) (*reply, error) {
	root := f.sources[0]
	cursor := root.Text
	all := root.table.sorted(cursor, f.after != "", root.candidates(), f.order)
	page, more := f.cut(f.tuples(f.order.after(all, f.after)))

	body := appendText([]byte{'{'}, "@odata.context", f.context)
	if more {
		if f.order != nil {
			root.table.keep(cursor, all)
		}
		if f.include(pagingCookie) {
			body = appendText(body, "@"+pagingCookie, f.cookie(page[0][0], page[len(page)-1][0]))
		}
		if f.include(moreRecords) {
			body = append(appendName(body, "@"+moreRecords), "true"...)
		}
	}
	body = append(appendName(body, "value"), '[')
	for _, t := range page {
		body = f.appendTuple(body, t)
	}
	tx.returned += len(page)
	return f.reply(append(body, ']')), nil
}

// cut takes the page that was asked for, and reports whether another follows.
func (f *fetch) cut(tuples iter.Seq[tuple]) (page []tuple, more bool) {
	skip := 0
	if f.after == "" {
		skip = (f.page - 1) * f.size
	}
	seen := map[string]bool{}
	for t := range tuples {
		if f.distinct {
			key := string(f.appendTuple([]byte{'['}, t))
			if seen[key] {
				continue
			}
			seen[key] = true
		}
		skip--
		if skip >= 0 {
			continue
		}
		if len(page) == f.size {
			// Where pages by number end, the service says that there are no more rows.
			return page, !f.top && (f.after != "" || f.page*f.size < maxSimplePaging)
		}
		page = append(page, t)
	}
	return page, false
}

// tuples joins the entity's rows. If they are already in order, it joins no more
// of them than are asked for.
func (f *fetch) tuples(rows []row) iter.Seq[tuple] {
	joined := func(yield func(tuple) bool) {
		t := make(tuple, len(f.sources))
		for _, r := range rows {
			// The row may have changed since the first page.
			t[0] = f.sources[0].table.get(r.id())
			if t[0] != "" && !f.join(t, 1, yield) {
				return
			}
		}
	}
	if f.order != nil {
		return joined
	}
	return slices.Values(slices.SortedStableFunc(joined, func(a, b tuple) int {
		for _, o := range f.orders {
			if c := o.compare(a[o.source], b[o.source]); c != 0 {
				return c
			}
		}
		return 0
	}))
}

// join yields each way of filling in t from source i on. A link-entity's filter
// is part of its join, while the entity's own is applied last.
func (f *fetch) join(t tuple, i int, yield func(tuple) bool) bool {
	if i == len(f.sources) {
		return !f.sources[0].passes(t) || yield(slices.Clone(t))
	}
	src, matched := f.sources[i], false
	if v := t[src.parent].get(src.to); !v.null {
		for _, t[i] = range src.table.having(cell{column: src.from, text: v.text}) {
			if src.passes(t) {
				matched = true
				if !f.join(t, i+1, yield) {
					return false
				}
			}
		}
	}
	t[i] = ""
	return matched || src.LinkType != "outer" || f.join(t, i+1, yield)
}

// appendTuple leaves out what is null.
func (f *fetch) appendTuple(buf []byte, t tuple) []byte {
	buf = openItem(buf)
	if !f.distinct {
		buf = appendText(buf, "@odata.etag", t[0].etag())
	}
	for _, fd := range f.fields {
		r := t[fd.source]
		if r.visible(fd.column).null {
			continue
		}
		if fd.aliased && f.include(attributeName) {
			buf = appendText(buf, fd.name+"@"+attributeName, fd.column.Name)
		}
		buf = f.appendValue(buf, fd.name, f.sources[fd.source].table, fd.column, r)
	}
	return append(buf, '}')
}
