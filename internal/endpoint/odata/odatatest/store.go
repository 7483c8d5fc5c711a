package odatatest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// A Row has strings, [json.Number], booleans and nil, by property.
type Row map[string]any

const etag = "@odata.etag"

// A record is a row that is stored. Its cells are replaced, never changed.
type record struct {
	cells   Row
	company string
	number  int
}

// A table is the rows of one set.
type table struct {
	*Set
	rows map[int]*record
	// index has them under each of their unique values.
	index map[string]*record
}

// A store is guarded by the server's mutex.
type store struct {
	config *Config
	tables map[string]*table
	// counter gives versions, series and the order of rows.
	counter int
	// undo takes back the open transaction, last first.
	undo []func()
}

func newStore(c *Config) store {
	s := store{config: c, tables: map[string]*table{}}
	for i := range c.Sets {
		s.tables[c.Sets[i].Name] = &table{Set: &c.Sets[i], rows: map[int]*record{}, index: map[string]*record{}}
	}
	return s
}

// A refusal is an error, before a product has spelled it.
type refusal struct {
	status        int
	code, message string
}

func refuse(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// identity spells some values of a row in a way that is equal where the product holds them equal.
func (s *store) identity(company string, cells Row, names ...string) string {
	text := company
	for _, name := range names {
		text += fmt.Sprintf("\x00%s=%v", name, cells[name])
	}
	if s.config.Product == Finance {
		return strings.ToLower(text)
	}
	return text
}

func (s *store) identities(t *table, r *record) []string {
	all := []string{s.identity(r.company, r.cells, t.Key...)}
	for _, p := range t.Properties {
		if p.Unique {
			all = append(all, s.identity(r.company, r.cells, p.Name))
		}
	}
	return all
}

// replace puts one record in the place of another. Either may be nil.
func (s *store) replace(t *table, old, r *record) *refusal {
	if r != nil && slices.ContainsFunc(s.identities(t, r), func(id string) bool { return t.index[id] != nil && t.index[id] != old }) {
		return refuse("Internal_EntityWithSameKeyExists", "The record already exists.")
	}
	s.swap(t, old, r)
	s.undo = append(s.undo, func() { s.swap(t, r, old) })
	return nil
}

func (s *store) swap(t *table, old, r *record) {
	if old != nil {
		delete(t.rows, old.number)
		for _, id := range s.identities(t, old) {
			delete(t.index, id)
		}
	}
	if r != nil {
		t.rows[r.number] = r
		for _, id := range s.identities(t, r) {
			t.index[id] = r
		}
	}
}

func (s *store) rollBack(to int) {
	for _, undo := range slices.Backward(s.undo[to:]) {
		undo()
	}
	s.undo = s.undo[:to]
}

func (s *store) create(t *table, company string, sent Row) (*record, *refusal) {
	s.counter++
	r := &record{cells: Row{}, company: company, number: s.counter}
	if named, ok := sent[area].(string); ok {
		r.company = strings.ToLower(named)
	}
	for _, p := range t.Properties {
		r.cells[p.Name] = s.blank(p)
	}
	if err := s.assign(t, r.cells, sent); err != nil {
		return nil, err
	}
	for _, p := range t.Properties {
		switch given := sent[p.Name] != nil && sent[p.Name] != ""; {
		case p.Name == area:
			r.cells[area] = r.company
		case given && !p.Forced:
		case p.Series != "":
			r.cells[p.Name] = fmt.Sprintf("%s%06d", p.Series, r.number)
		case p.Type == "Guid" && slices.Contains(t.Key, p.Name):
			r.cells[p.Name] = uuid.NewString()
		}
	}
	return r, s.replace(t, nil, r)
}

func (s *store) update(t *table, old *record, sent Row) (*record, *refusal) {
	r := &record{cells: maps.Clone(old.cells), company: old.company, number: old.number}
	if err := s.assign(t, r.cells, sent); err != nil {
		return nil, err
	}
	return r, s.replace(t, old, r)
}

// assign stores the values that were sent as the product would, and moves the row's version.
func (s *store) assign(t *table, cells, sent Row) *refusal {
	s.counter++
	cells[etag] = fmt.Sprintf(`W/"%d"`, s.counter)
	for _, p := range t.Properties {
		if p.Stamp {
			cells[p.Name] = time.Now().UTC().Format(time.RFC3339)
		}
	}
	for name, v := range sent {
		p := t.property(name)
		if p == nil {
			return refuse("BadRequest", "The property '%s' does not exist.", name)
		}
		stored, err := s.coerce(p, v)
		if err != nil {
			return err
		}
		cells[name] = stored
	}
	return nil
}

func (s *store) coerce(p *Property, v any) (any, *refusal) {
	text, isText := v.(string)
	_, isNumber := v.(json.Number)
	switch wantsNumber := strings.HasPrefix(p.Type, "Int") || p.Type == "Decimal" || p.Type == "Double"; {
	case v == nil && s.config.Product != Standard, v != nil && isNumber != wantsNumber:
		return nil, refuse("BadRequest", "Cannot convert the value of %s.", p.Name)
	case !isText:
		return v, nil
	case text == Refused:
		return nil, refuse("Application_DialogException", "The value of %s is not allowed.", p.Name)
	case p.Members != nil && !slices.Contains(p.Members, text):
		return nil, refuse("BadRequest", "'%s' is not an option.", text)
	case p.MaxLength > 0 && len([]rune(text)) > p.MaxLength:
		return nil, refuse("Application_StringExceededLength", "The length of the string is too long.")
	case p.Code:
		return strings.ToUpper(strings.TrimSpace(text)), nil
	case p.DateOnly:
		return text[:min(len(text), len(time.DateOnly))] + "T12:00:00Z", nil
	}
	return text, nil
}

// blank returns what a property holds until it is given a value.
func (s *store) blank(p Property) any {
	switch product := s.config.Product; {
	case product == Standard:
		return nil
	case p.Members != nil:
		return p.Members[0]
	case p.DateOnly:
		return "1900-01-01T12:00:00Z"
	case p.Type == "DateTimeOffset" && product == Finance:
		return "1900-01-01T00:00:00Z"
	}
	blanks := map[string]any{"": "", "Binary": "", "Boolean": false, "Guid": uuid.Nil.String(), "Date": "0001-01-01", "DateTimeOffset": "0001-01-01T00:00:00Z"}
	return cmp.Or(blanks[p.Type], any(json.Number("0")))
}

// sorted returns the records that keep picks, oldest first.
func (t *table) sorted(keep func(*record) bool) (records []*record) {
	for _, r := range t.rows {
		if keep(r) {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *record) int { return a.number - b.number })
	return records
}

// Rows returns the rows of a set in [Company], oldest first.
func (s *Server) Rows(set string) []Row { return s.RowsIn(Company, set) }

// RowsIn returns the rows of a set in one company.
func (s *Server) RowsIn(company, set string) (rows []Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.tables[set].sorted(func(r *record) bool { return r.company == company }) {
		rows = append(rows, maps.Clone(r.cells))
	}
	return rows
}

// Count returns the number of rows of a set, in every company.
func (s *Server) Count(set string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tables[set].rows)
}

// Put creates a row in [Company], as a person would, and returns it. It may give read-only properties.
func (s *Server) Put(set string, row Row) Row { return s.PutIn(Company, set, row) }

// PutIn creates a row in one company.
func (s *Server) PutIn(company, set string, row Row) Row {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.create(s.tables[set], company, row)
	if err != nil {
		panic(err.message)
	}
	return maps.Clone(r.cells)
}

// Edit changes the rows of [Company] whose property has that value or, with a nil change, deletes them. It counts them.
func (s *Server) Edit(set, property string, value any, change Row) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[set]
	found := t.sorted(func(r *record) bool { return r.company == Company && r.cells[property] == value })
	for _, r := range found {
		if change == nil {
			s.swap(t, r, nil)
		} else if _, err := s.update(t, r, change); err != nil {
			panic(err.message)
		}
	}
	return len(found)
}
