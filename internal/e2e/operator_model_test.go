package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

var (
	regions        = []string{"north", "south"}
	contactColumns = map[string]string{"name": "lastname", "city": "address1_city", "title": "jobtitle"}
)

// The destinations of people and notes.
const (
	database = iota
	crm
)

// editPrefix starts each value that a person types into a destination.
const editPrefix = "edit-"

// A model is the sources, and what else decides what the destinations must hold.
type model struct {
	people []*person
	drops  []*drop
	batch  []string
	in     [2]*expectation
	// synced has each cell as the source had it when the job last settled, and dirty those that have changed since.
	synced map[cell]string
	dirty  map[cell]bool
	// These explain a stop. A batch is pending until the job has settled.
	lostTail, unfinishedBatch, batchPending bool
}

type person struct {
	email, region string
	cells         map[string]string
}

type drop struct {
	name string
	rows []string
}

type cell struct{ email, field string }

// An expectation is what one destination holds beyond its sources.
type expectation struct {
	// edits must stay until their source changes. In the loose cells, an edit may stay or go.
	edits    map[cell]string
	loose    map[cell]bool
	allLoose bool
	// notes must be there, and no note may be there twice.
	notes map[string]bool
	// extras allows the rows that only a lost state had loaded. unsure allows a run to hold rows back.
	extras, unsure bool
	// restored allows one missing row for each transfer, which a person may just as well have deleted.
	restored bool
}

func newModel() model {
	m := model{synced: map[cell]string{}, dirty: map[cell]bool{}}
	for i := range m.in {
		m.in[i] = &expectation{edits: map[cell]string{}, loose: map[cell]bool{}, notes: map[string]bool{}}
	}
	return m
}

func (e *expectation) loosen() { e.allLoose, e.edits = true, map[cell]string{} }

func (e *expectation) loosenRow(email string) {
	for field := range contactColumns {
		e.loose[cell{email, field}] = true
		delete(e.edits, cell{email, field})
	}
	e.loose[cell{email, ""}] = true
}

func (m *model) changed(c cell) { m.dirty[c] = true }

func (m *model) edited(to int, c cell, value string) {
	e := m.in[to]
	_, known := m.synced[c]
	if m.dirty[c] || !known || e.allLoose || e.loose[cell{c.email, ""}] {
		e.loose[c] = true // a killed run may have written it, or be about to
		delete(e.edits, c)
	} else {
		e.edits[c] = value
	}
}

// held returns a destination's people: email, name, city, title and region.
func (o *operator) held(to int) (rows [][]string) {
	if to == database {
		for _, line := range sortedLines(o.warehouse.Text("SELECT email, name, city, coalesce(title, '-'), region FROM people")) {
			rows = append(rows, strings.Split(line, "|"))
		}
		return rows
	}
	for _, c := range o.crm.Load().Rows("contact") {
		var row []string
		for _, column := range []string{"emailaddress1", "lastname", "address1_city", "jobtitle", "department"} {
			row = append(row, fmt.Sprint(c[column]))
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func (o *operator) rows(to int) string { return fmt.Sprint(o.held(to)) }

var heldFields = []string{1: "name", 2: "city", 3: "title"}

// expectEdits checks the edits whose source has not changed.
func (o *operator) expectEdits(to int) {
	for _, row := range o.held(to) {
		for i, field := range heldFields {
			c := cell{row[0], field}
			if want := o.in[to].edits[c]; want != "" && !o.dirty[c] && row[i] != want {
				o.t.Errorf("destination %d: %v has lost the edit %s", to, row, want)
			}
		}
	}
}

// compare checks every destination against the model, which then moves on.
func (o *operator) compare() {
	for to := range o.in {
		o.comparePeople(to)
		o.compareNotes(to)
	}
	clear(o.dirty)
	for _, p := range o.people {
		for field, value := range p.cells {
			o.synced[cell{p.email, field}] = value
		}
	}
	o.lostTail, o.unfinishedBatch, o.batchPending = false, false, false

	var events []string
	latest := map[string]string{}
	for _, f := range o.drops {
		for _, row := range f.rows {
			id, _, _ := strings.Cut(row, ",")
			events, latest[id] = append(events, row), row
		}
	}
	o.expectLines("events", o.warehouse.Text("SELECT id || ',' || event FROM events"), events)
	o.expectLines("latest", o.warehouse.Text("SELECT id || ',' || event FROM latest"), slices.Collect(maps.Values(latest)))
	o.expectLines("orders", o.warehouse.Text("SELECT no, amount, country FROM orders"),
		strings.Fields(o.erp.Text("SELECT no, amount, name FROM orders JOIN countries ON code = country")))
}

func (o *operator) expectLines(what, text string, want []string) {
	counts := map[string]int{}
	for _, line := range want {
		counts[line]--
	}
	for line := range strings.FieldsSeq(text) {
		counts[line]++
	}
	maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
	if len(counts) > 0 {
		o.t.Errorf("%s has too many or too few of %.400s", what, fmt.Sprint(counts))
	}
}

func (o *operator) comparePeople(to int) {
	e, missing := o.in[to], map[string]*person{}
	for _, p := range o.people {
		missing[p.email] = p
	}
	o.expectEdits(to)
	edits := map[cell]string{}
	for _, row := range o.held(to) {
		p := missing[row[0]]
		delete(missing, row[0])
		if p == nil {
			o.removeExtra(to, row[0])
			continue
		}
		if row[4] != p.region {
			o.t.Errorf("destination %d: %v is in the %s", to, row, p.region)
		}
		for i, field := range heldFields {
			c := cell{p.email, field}
			mayStay := e.allLoose || e.loose[c] || p.cells[field] == o.synced[c]
			switch {
			case field == "", field == "title" && !o.titles, row[i] == p.cells[field]:
			case strings.HasPrefix(row[i], editPrefix) && mayStay:
				edits[c] = row[i]
			default:
				o.t.Errorf("destination %d: %v should have %s", to, row, p.cells[field])
			}
		}
	}
	if len(missing) > 0 {
		o.refill(to, missing)
		edits = map[cell]string{}
	}
	*e = expectation{edits: edits, loose: map[cell]bool{}, notes: e.notes}
}

// removeExtra deletes by hand a row that only a lost state had loaded.
func (o *operator) removeExtra(to int, email string) {
	if !o.in[to].extras || slices.ContainsFunc(o.people, func(p *person) bool { return p.email == email }) {
		o.t.Errorf("destination %d has %s, and should not or not twice", to, email)
	}
	o.did("extra row after a lost state")
	if to == database {
		o.warehouse.Run("DELETE FROM people WHERE email = '" + email + "'")
		return
	}
	for _, row := range o.crm.Load().Rows("contact") {
		if row["emailaddress1"] == email {
			o.must(o.crm.Load().Delete("contact", row["contactid"].(string)))
		}
	}
}

func (o *operator) refill(to int, missing map[string]*person) {
	byRegion := map[string]int{}
	for _, p := range missing {
		byRegion[p.region]++
	}
	if !o.in[to].restored || max(byRegion["north"], byRegion["south"]) > 1 {
		o.t.Errorf("destination %d lacks %v", to, slices.Sorted(maps.Keys(missing)))
	}
	o.did("one row missing after a restore")
	o.attempt("--full", o.transfer("crm_north"), o.transfer("crm_south"))
}

func (o *operator) compareNotes(to int) {
	held := strings.Fields(o.warehouse.Text("SELECT subject FROM notes"))
	if to == crm {
		held = nil
		for _, row := range o.crm.Load().Rows("annotation") {
			held = append(held, fmt.Sprint(row["subject"]))
		}
	}
	want := o.in[to].notes
	for _, note := range o.batch {
		want[note] = true
	}
	all := maps.Clone(want)
	for _, note := range held {
		all[note] = true // part of a batch may have landed before the next took its place
	}
	o.expectLines(fmt.Sprint("the notes of destination ", to), strings.Join(held, " "), slices.Collect(maps.Keys(all)))
}
