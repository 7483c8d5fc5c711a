package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/formula"
)

// An Outline is what a run would do.
type Outline struct {
	Status    Status            `json:"status"`
	Transfers []TransferOutline `json:"transfers"`
	Views     []string          `json:"views,omitempty"`
}

// A TransferOutline is the plan of one transfer.
type TransferOutline struct {
	Name  string   `json:"name"`
	From  string   `json:"from"`
	To    string   `json:"to"`
	After []string `json:"after,omitempty"`
	// SecondPass sets the Deferred references and any final states, after SecondAfter.
	SecondPass  bool           `json:"second_pass"`
	Deferred    []string       `json:"deferred,omitempty"`
	SecondAfter []string       `json:"second_pass_after,omitempty"`
	Mode        endpoint.Mode  `json:"mode,omitempty"`
	Key         []string       `json:"key,omitempty"`
	Newest      string         `json:"newest,omitempty"`
	Where       string         `json:"where,omitempty"`
	WhereRuns   Site           `json:"where_runs,omitempty"`
	Watermark   string         `json:"watermark,omitempty"`
	Mirror      bool           `json:"mirror"`
	Deletes     bool           `json:"deletes"`
	Creates     bool           `json:"creates"`
	Fields      []FieldOutline `json:"fields,omitempty"`
	Lookups     []string       `json:"lookups,omitempty"`
	Notes       []string       `json:"notes,omitempty"`
}

// A FieldOutline is one destination column and what fills it.
type FieldOutline struct {
	Name string `json:"name"`
	Type string `json:"type"`
	From string `json:"from"`
	Runs Site   `json:"runs,omitempty"`
}

// A Site is where a formula runs, in a transfer that reads through a connector.
type Site string

// The sites. A split formula starts on the connector, and is finished centrally.
const (
	Central     Site = "central"
	Split       Site = "split"
	OnConnector Site = "connector"
)

var sites = map[formula.Extent]Site{formula.None: Central, formula.Some: Split, formula.All: OnConnector}

// Outline describes the plan.
func (r *Run) Outline() Outline {
	o := Outline{Status: OK, Views: r.ViewNames()}
	for _, t := range r.Transfers {
		o.Transfers = append(o.Transfers, t.outline())
	}
	return o
}

func names(waits []wait) (names []string) {
	for _, w := range waits {
		if !slices.Contains(names, w.Job.Name) {
			names = append(names, w.Job.Name)
		}
	}
	return names
}

func (t *Transfer) outline() TransferOutline {
	j, p := t.Job, t.Plan
	o := TransferOutline{
		Name: j.Name, From: t.From, To: t.To, Key: j.Key, Newest: j.Newest, Where: j.Where.Text, Watermark: j.From.Watermark,
		Deletes: j.Deletes, Creates: j.To.File == "" && j.Sync == nil && t.destination.Describe().Schema == nil,
	}
	o.After, o.Deferred = names(t.waits[0]), t.Deferred
	if t.Deferred != nil || p != nil && t.destination.Describe().Rules.AnyWaits(p.Load.Schema) {
		o.SecondPass, o.SecondAfter = true, names(t.waits[1])
	}
	for _, c := range t.children {
		o.Notes = append(o.Notes, "each new row is created together with its rows of "+c.Job.Name)
	}
	if t.sync != nil {
		o.Mode = "sync"
		for _, f := range t.sync.Outline(j.To.Connection) {
			o.Fields = append(o.Fields, FieldOutline{Name: f.Column.Name, Type: f.Column.Type.String(), From: f.From})
		}
		return o
	}
	if p == nil {
		o.Key, o.Notes = nil, append(o.Notes, "its columns are checked when it starts, since what it needs is not there yet")
		return o
	}
	o.Mode, o.Mirror, o.Notes = p.Load.Mode, p.Mirror, append(o.Notes, p.Notes...)
	o.Key = p.Load.Schema.Project(p.Load.Key).Names()
	remote := t.inputs.remote != nil
	if remote && o.Where != "" {
		o.WhereRuns = sites[p.Share.Where()]
	}
	for i, f := range p.Fields {
		field := FieldOutline{Name: p.Load.Schema[i].Name, Type: p.Load.Schema[i].Type.String(), From: f.Written.Text}
		if f.Written.Formula {
			field.From = "=" + strings.TrimSpace(field.From)
		}
		if f.Written.Formula && remote {
			field.Runs = sites[p.Share.Field(f.Formula)]
		}
		o.Fields = append(o.Fields, field)
	}
	if p.Formulas != nil {
		for _, g := range p.Formulas.Groups() {
			o.Lookups = append(o.Lookups, fmt.Sprintf("%s in %s by (%s)", strings.Join(g.Fields, ", "), g.Table, strings.Join(g.Keys.Names(), ", ")))
		}
	}
	return o
}
