package simulator

import (
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// A lifeCycle is the rules for a table's states. The first state is 0.
type lifeCycle struct {
	draft  int   // the state of a new row
	locked []int // the states in which a row refuses edits, and can only go back to the first
	// moves has the states that an update may lead to, for those from which it is not any.
	moves    map[int][]int
	closings []closing
	cleared  []string // the columns that reopening clears, under a quirk
}

// A closing is a message that takes a row to a state that no update can.
type closing struct {
	message     string
	from, state int
	closed      problem // for a row in another state than from

	// The message carries an activity, which records it and points at the row.
	parameter, activity, lookup string
	copies                      map[string]string // from the activity's columns to the row's
}

// closingNamed finds a message and the table that it closes.
func (s *store) closingNamed(message string) (*table, *closing) {
	for _, t := range s.byName {
		if i := slices.IndexFunc(t.life.closings, func(c closing) bool { return c.message == message }); i >= 0 {
			return t, &t.life.closings[i]
		}
	}
	return nil, nil
}

func (s *store) planClosing(op *operation, t *table, c *closing) error {
	op.name, op.cost, op.answer = c.message, capacity.Single, answerNothing
	d, err := op.request.decoder(t.quirks)
	if err != nil {
		return err
	}
	activities := s.byName[c.activity]
	var activity payload
	var status cell
	err = d.parameters(func(name string) (err error) {
		if name == c.parameter {
			activity, err = d.object(activities)
		} else {
			status, err = d.parse(t.status)
		}
		return err
	}, c.parameter, "Status")
	if err != nil {
		return err
	}
	i := slices.IndexFunc(activity.binds, func(b bind) bool { return b.column.Name == c.lookup && b.to.table == t && !b.to.nested })
	if i < 0 {
		return badArgument.errorf("The %s of %s is missing.", c.lookup, c.parameter)
	}
	row := activity.binds[i].to
	w := write{table: t, verb: update, at: row.at, earlier: row.write, closing: c}
	w.cells = []cell{{column: t.state, text: strconv.Itoa(c.state)}}
	if !status.null && status.text != "-1" { // which asks for the state's default
		if _, ok := t.status.choice(status.text); !ok {
			return badStatus.errorf("%s is not a valid status code on %s.", status.text, t.Name)
		}
		w.cells = append(w.cells, status)
	}
	for _, v := range activity.cells {
		if to := t.byName[c.copies[v.column.Name]]; to != nil && !v.null {
			w.cells = append(w.cells, cell{column: to, text: to.narrow(v.text)})
		}
	}
	op.writes = []write{w, newWrite(activities, create, activity)}
	return nil
}

// narrow drops the time from what is copied to a date-only column.
func (c *column) narrow(text string) string {
	when, err := time.Parse(time.RFC3339, text)
	if c.Behavior != DateOnly || err != nil {
		return text
	}
	if c.quirks.LocalCloseDates {
		when = when.Add(-8 * time.Hour)
	}
	return when.Format(time.DateOnly)
}

// firstState is that of a new row. A table from saved metadata may lack the draft state.
func (t *table) firstState() int {
	_, hasDraft := t.state.choice(strconv.Itoa(t.life.draft))
	switch {
	case t.quirks.Defects.StartInactive && len(t.state.Choices) > 1:
		return t.state.Choices[1].Value
	case hasDraft && !t.quirks.ActiveProducts:
		return t.life.draft
	}
	return t.state.Choices[0].Value
}

// followLifeCycle refuses what a table's life cycle forbids w to do to old.
func (t *table) followLifeCycle(w *write, old row) error {
	if t.state == nil || old == "" {
		return nil
	}
	from, _ := strconv.Atoi(old.get(t.state).text) // it is one of the choices
	if w.closing != nil {
		if from != w.closing.from {
			return w.closing.closed.errorf("The %s is not in a state in which it can be closed.", t.Name)
		}
		return nil
	}
	to, edits := from, len(w.families) > 0
	for _, v := range w.cells {
		if v.column == t.state && !v.null {
			to, _ = strconv.Atoi(v.text)
		}
		edits = edits || v.column != t.state && v.column != t.status
	}
	locked := slices.Contains(t.life.locked, from)
	if locked && (edits || to != from && to != 0) {
		return readOnlyRow.errorf("The object cannot be updated because it is read-only.")
	}
	if to == from {
		return nil
	}
	if i := slices.IndexFunc(t.life.closings, func(c closing) bool { return c.state == to }); i >= 0 {
		return unexpected.errorf("This message can not be used to set the state of %s to %d. Use the %s message instead.", t.Name, to, t.life.closings[i].message)
	}
	if allowed, limited := t.life.moves[from]; limited && !slices.Contains(allowed, to) {
		return wrongState.errorf("The %s cannot go from state %d to state %d.", t.Name, from, to)
	}
	for _, name := range t.life.cleared {
		if c := t.byName[name]; c != nil && locked && t.quirks.ReopenClears {
			w.cells = append(w.cells, cell{column: c, null: true})
		}
	}
	return nil
}
