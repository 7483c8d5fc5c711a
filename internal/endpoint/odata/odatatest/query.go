package odatatest

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// list answers a query with one page.
func (s *Server) list(r request, to target, belongs func(*record) bool) (response, *refusal) {
	options := to.options
	f := &filter{product: s.Product, set: to.Set, tokens: token.FindAllString(options.Get("$filter"), -1), used: map[string]bool{}}
	passes, err := f.parse()
	if err != nil {
		return response{}, err
	}
	if s.Product == BusinessCentral && to.Name == "salesOrderLines" && to.link == "" && !f.used["documentId"] && !f.used["id"] {
		return response{}, refuse("Application_DialogException", "You must specify an Id or a Document Id to get the lines.")
	}
	if s.NoSorting && options.Has("$orderby") {
		return response{}, &refusal{http.StatusNotImplemented, "", "Sorting is not supported."}
	}
	everyCompany := s.Product == Finance && options.Get("cross-company") == "true"
	found := to.sorted(func(r *record) bool {
		return (everyCompany || r.company == to.company) && belongs(r) && passes(r.cells)
	})
	s.order(found, to.Set, options.Get("$orderby"))

	size := cmp.Or(s.PageSize, 10_000)
	if _, preferred, ok := strings.Cut(r.header.Get("Prefer"), "odata.maxpagesize="); ok && s.Product != Finance {
		n, _ := strconv.Atoi(preferred)
		size = min(size, n)
	}
	if top, err := strconv.Atoi(options.Get("$top")); err == nil {
		found = found[:min(top, len(found))]
	}
	skip, _ := strconv.Atoi(options.Get("$skiptoken"))
	found = found[min(skip, len(found)):]

	var selected []string
	if options.Has("$select") {
		selected = strings.Split(options.Get("$select"), ",")
	}
	rows, page := []Row{}, map[string]any{}
	for _, r := range found[:min(size, len(found))] {
		row := s.show(to.table, r, selected)
		if options.Has("$expand") {
			row[to.Lines] = s.linesOf(to.table, r)
		}
		rows = append(rows, row)
	}
	if len(found) > size {
		next := maps.Clone(options)
		next.Set("$skiptoken", strconv.Itoa(skip+size))
		page["@odata.nextLink"] = to.base + "?" + strings.ReplaceAll(next.Encode(), "+", "%20")
	}
	page["value"] = rows
	return jsonResponse(http.StatusOK, page), nil
}

func (s *Server) linesOf(t *table, parent *record) []Row {
	rows, lines := []Row{}, s.tables[t.Lines]
	for _, line := range lines.sorted(func(line *record) bool { return line.cells[t.Parent] == t.parentOf(parent)[t.Parent] }) {
		rows = append(rows, s.show(lines, line, nil))
	}
	return rows
}

// order sorts as asked. Unasked, only Business Central keeps an order from page to page.
func (s *Server) order(records []*record, set *Set, by string) {
	if by == "" && s.Product != BusinessCentral && !s.NoSorting {
		rand.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	}
	for _, term := range slices.Backward(strings.FieldsFunc(by, func(r rune) bool { return r == ',' })) {
		name, descending := strings.CutSuffix(term, " desc")
		p := set.property(name)
		slices.SortStableFunc(records, func(a, b *record) int {
			if descending {
				a, b = b, a
			}
			return compare(p, text(a.cells[name]), text(b.cells[name]))
		})
	}
}

func text(v any) string {
	if s, ok := v.(string); ok {
		return s
	} else if v == nil {
		return "null"
	}
	return fmt.Sprint(v)
}

func compare(p *Property, a, b string) int {
	switch p.Type {
	case "DateTimeOffset":
		x, _ := time.Parse(time.RFC3339, a)
		y, _ := time.Parse(time.RFC3339, b)
		return x.Compare(y)
	case "Int32", "Int64", "Decimal", "Double":
		x, isX := new(big.Rat).SetString(a)
		y, isY := new(big.Rat).SetString(b)
		if isX && isY {
			return x.Cmp(y)
		}
	}
	return strings.Compare(a, b)
}

var token = regexp.MustCompile(`[\w.]*'(?:[^']|'')*'|[()]|[^\s()]+`)

func unquote(literal string) string {
	_, quoted, isText := strings.Cut(literal, "'")
	if !isText {
		return literal
	}
	return strings.ReplaceAll(strings.TrimSuffix(quoted, "'"), "''", "'")
}

// A filter is a $filter that is being parsed.
type filter struct {
	product Product
	set     *Set
	tokens  []string
	// used has the properties that it has named since the last or.
	used map[string]bool
	err  *refusal
}

type condition func(Row) bool

func (f *filter) parse() (condition, *refusal) {
	if f.tokens == nil {
		return func(Row) bool { return true }, nil
	}
	c := f.or()
	if len(f.tokens) > 0 {
		f.fail(refuse("BadRequest", "Syntax error at '%s'.", f.tokens[0]))
	}
	return c, f.err
}

func (f *filter) fail(err *refusal) { f.err, f.tokens = cmp.Or(f.err, err), nil }

func (f *filter) next() (t string) {
	if len(f.tokens) > 0 {
		t, f.tokens = f.tokens[0], f.tokens[1:]
	}
	return t
}

func (f *filter) take(t string) bool {
	return len(f.tokens) > 0 && f.tokens[0] == t && f.next() == t
}

func (f *filter) or() condition {
	outer := f.used
	f.used = map[string]bool{}
	terms := []condition{f.and()}
	for f.take("or") {
		terms = append(terms, f.and())
	}
	if f.product == BusinessCentral && len(terms) > 1 && len(f.used) > 1 {
		f.fail(&refusal{http.StatusNotImplemented, "BadRequest_MethodNotImplemented", "The 'OR' operator is not supported on distinct fields."})
	}
	maps.Copy(f.used, outer)
	return func(r Row) bool { return slices.ContainsFunc(terms, func(c condition) bool { return c(r) }) }
}

func (f *filter) and() condition {
	left := f.comparison()
	if !f.take("and") {
		return left
	}
	right := f.and()
	return func(r Row) bool { return left(r) && right(r) }
}

// outcomes has, for each operator, the results of a comparison that it accepts.
var outcomes = map[string][]int{"eq": {0}, "ne": {-1, 1}, "lt": {-1}, "le": {-1, 0}, "gt": {1}, "ge": {0, 1}}

func (f *filter) comparison() condition {
	if f.take("(") {
		inner := f.or()
		f.take(")")
		return inner
	}
	name, operator, literal := f.next(), f.next(), f.next()
	p, value, accepted := f.set.property(name), unquote(literal), outcomes[operator]
	f.used[name] = true
	isQuoted, isQualified := strings.HasSuffix(literal, "'"), !strings.HasPrefix(literal, "'")
	switch {
	case p == nil:
		f.fail(refuse("BadRequest", "Could not find a property named '%s'.", name))
	case accepted == nil:
		f.fail(&refusal{http.StatusNotImplemented, "BadRequest_MethodNotImplemented", "The operator is not supported."})
	case literal != "null" && isQuoted != (p.Type == "" || p.Members != nil), p.Members != nil && isQualified == (f.product == BusinessCentral):
		f.fail(refuse("BadRequest", "A binary operator with incompatible types was detected."))
	case f.product == BusinessCentral && p.MaxLength > 0 && len([]rune(value)) > p.MaxLength:
		f.fail(refuse("Application_FilterErrorException", "The filter is not valid for the field."))
	case f.product == Finance && isQuoted && operator == "eq":
		prefix, _, isPattern := strings.Cut(value, "*")
		return func(r Row) bool {
			held := text(r[name])
			return strings.EqualFold(held, value) || isPattern && strings.HasPrefix(held, prefix)
		}
	}
	return func(r Row) bool {
		if r[name] == nil || literal == "null" {
			return operator == "eq" && r[name] == nil && literal == "null" || operator == "ne" && (r[name] == nil) != (literal == "null")
		}
		return slices.Contains(accepted, compare(p, text(r[name]), value))
	}
}
