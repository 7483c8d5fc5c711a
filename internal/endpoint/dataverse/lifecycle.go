package dataverse

import "slices"

// A status is a row's state, and its status reason within that state.
type status struct{ state, reason int64 }

// A lifeCycle is what Dataverse's own logic asks of a table's states, which no
// metadata tells. State 0 is always open.
type lifeCycle struct {
	// locked are the states in which a row takes no edit until it is reopened.
	locked []int64
	// draft is the state of a new row, if the table has it.
	draft int64
	// via gives the state that a row must be in before it can reach another.
	via map[int64]int64
	// messages gives the message that leads to a state, where no update can.
	messages map[int64]string
	// activity is the message's parameter that records the closing, and link its property that leads to the row.
	activity, link string
	// outcome has the columns that closing sets and reopening may clear, each with its name in that activity.
	outcome map[string]string
	// outcomeWaits sends them only together with the state.
	outcomeWaits bool
}

var lifeCycles = map[string]lifeCycle{
	"opportunity": {
		locked: []int64{1, 2}, messages: map[int64]string{1: "WinOpportunity", 2: "LoseOpportunity"},
		activity: "OpportunityClose", link: "opportunityid",
		outcome: map[string]string{"actualvalue": "actualrevenue", "actualclosedate": "actualend"}, outcomeWaits: true,
	},
	"incident": {
		locked: []int64{1, 2}, messages: map[int64]string{1: "CloseIncident"},
		activity: "IncidentResolution", link: "incidentid",
	},
	"quote": {
		locked: []int64{1, 2, 3}, messages: map[int64]string{2: "WinQuote", 3: "CloseQuote"}, via: map[int64]int64{2: 1, 3: 1},
		activity: "QuoteClose", link: "quoteid",
	},
	"salesorder": {
		locked: []int64{1, 2, 3, 4}, messages: map[int64]string{2: "CancelSalesOrder", 3: "FulfillSalesOrder"},
		activity: "OrderClose", link: "salesorderid", outcome: map[string]string{"datefulfilled": "actualend"},
	},
	"lead":    {locked: []int64{1, 2}},
	"product": {locked: []int64{1}, draft: 2, via: map[int64]int64{1: 0, 3: 0}},
}

var activityLifeCycle = lifeCycle{locked: []int64{1, 2}, outcome: map[string]string{"actualend": ""}}

func (e entity) lifeCycle() lifeCycle {
	if e.PrimaryIdAttribute == "activityid" {
		return activityLifeCycle
	}
	return lifeCycles[e.LogicalName]
}

func (l lifeCycle) locks(s status) bool { return slices.Contains(l.locked, s.state) }

// waits reports whether a state is to be set last, once the rows around its row are loaded.
func (l lifeCycle) waits(state int64) bool { return state != 0 && state != l.draft }

// A passage is the steps by which one row takes a write, in order.
type passage struct {
	// reopen, if set, is the status that the row is given so that it can be edited.
	reopen *status
	// edit sends the row's cells, and with them the status with, if that is set.
	edit bool
	with *status
	// then are the statuses that it goes through afterwards.
	then []status
}

// single reports whether the passage takes one plain request at most, as a bulk message needs.
func (p passage) single() bool { return p.reopen == nil && p.then == nil }

// empty reports whether the row is already as it is wanted.
func (p passage) empty() bool { return p.single() && !p.edit && p.with == nil }

// passage returns the way from a row's status to the one wanted. edits is set if other cells change too.
func (t *table) passage(now, want status, edits bool) passage {
	life, p := t.life, passage{edit: edits}
	via, hasVia := life.via[want.state]
	isOnTheWay := now == want || hasVia && via == now.state
	if life.locks(now) && (edits || !isOnTheWay) {
		now = t.firstStatus(0)
		if want.state == 0 {
			now = want
		}
		p.reopen, p.edit = new(now), true
	}
	switch steps := t.steps(now, want); {
	case len(steps) == 1 && life.messages[want.state] == "":
		p.with = &want
	default:
		p.then = steps
	}
	return p
}

// steps returns the statuses that lead from one to another.
func (t *table) steps(now, want status) []status {
	via, hasVia := t.life.via[want.state]
	switch {
	case now == want:
		return nil
	case hasVia && now.state != via && now.state != want.state:
		return []status{t.firstStatus(via), want}
	}
	return []status{want}
}

// firstStatus returns a state with its default reason.
func (t *table) firstStatus(state int64) status {
	reason := t.column(stateColumn).option(state).DefaultStatus
	reasons := t.column(statusColumn).detail.OptionSet.Options
	isDefault := func(o option) bool { return o.State == state && o.Value == reason }
	if first := slices.IndexFunc(reasons, func(o option) bool { return o.State == state }); first >= 0 && !slices.ContainsFunc(reasons, isDefault) {
		reason = reasons[first].Value
	}
	return status{state, reason}
}

// hasStates reports whether the table's rows have a state and a status reason.
func (t *table) hasStates() bool { return t.has(stateColumn) && t.has(statusColumn) }

// startsAsDraft reports whether a new row may be in a state other than 0.
func (t *table) startsAsDraft() bool {
	return t.life.draft != 0 && t.hasStates() && t.column(stateColumn).option(t.life.draft).Value == t.life.draft
}
