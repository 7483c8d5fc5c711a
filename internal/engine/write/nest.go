package write

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
)

// A ChildConfig is a transfer whose rows are created together with their parent's.
type ChildConfig struct {
	mapper.Config
	// Field is its reference to the parent.
	Field    int
	Journal  *journal.Journal
	Progress *progress.Tracker
}

// A Nest holds one child transfer's rows, by parent.
type Nest struct {
	ChildConfig
	sink     endpoint.Sink
	rules    []endpoint.ColumnRule
	file     *spill.File
	children map[uuid.UUID][]childRow // by the parent's key
	// broken has the parents that have a rejected child.
	broken map[uuid.UUID]error
	ids    endpoint.IDSeries
}

type childRow struct {
	key  data.Key
	rank data.Rank
	id   uuid.UUID
	row  spill.Block
}

// OpenNest reads a child's source, and keeps its rows in file.
func OpenNest(ctx context.Context, child ChildConfig, file *spill.File) (*Nest, error) {
	sink, err := child.Plan.Destination.Open(ctx, child.Plan.Load)
	if err != nil {
		return nil, err
	}
	n := &Nest{ChildConfig: child, sink: sink, file: file, children: map[uuid.UUID][]childRow{}, broken: map[uuid.UUID]error{}}
	n.ids = NewIDs(child.Plan)
	n.rules = child.Plan.Destination.Describe().Rules.Of(child.Plan.Load.Schema)
	if err := n.fill(ctx); err != nil {
		sink.Close()
		return nil, fmt.Errorf("reading %s: %w", child.Plan.Job.Name, err)
	}
	return n, nil
}

// Close closes the child's sink.
func (n *Nest) Close() error { return n.sink.Close() }

func (n *Nest) fill(ctx context.Context) error {
	m := mapper.NewNested(n.Config, n.Field)
	for b, err := range n.Plan.Source.Read(ctx, endpoint.Scan{Columns: n.Plan.Columns, Computed: true}) {
		if err != nil {
			return err
		}
		p, err := m.Begin(ctx, b)
		if err != nil {
			return err
		}
		var keepErr error
		err = p.Each(ctx, func(o *mapper.Outcome) {
			parent := p.Derived(n.Field).UUID()
			if o.Reject != nil {
				n.broken[parent] = &fault.Error{
					Class: fault.BadRow, Msg: "one of its rows in " + n.Plan.Job.Name + " was rejected, and they are created together",
					Detail: o.Reject.Origin.String() + ": " + o.Reject.Reason(),
				}
			} else if !o.Filtered && keepErr == nil {
				keepErr = n.keep(parent, o)
			}
		})
		if err != nil || keepErr != nil {
			return errors.Join(err, keepErr)
		}
	}
	return nil
}

// keep stores a row, less what it cannot be created with, unless another has won its key.
func (n *Nest) keep(parent uuid.UUID, o *mapper.Outcome) error {
	columns := n.Plan.Load.Schema
	var encoded []byte
	for c, v := range o.Row {
		if c == n.Field || columns[c].UpdateOnly || n.rules[c].Waits != nil && n.rules[c].Waits(v) {
			v = data.UnsetValue()
		}
		encoded = data.AppendValue(encoded, v)
	}
	block, err := n.file.Put(encoded)
	siblings, kept := n.children[parent], childRow{key: o.Key, rank: o.Rank, row: block}
	if n.Plan.IDIsKey {
		kept.id = o.Row[n.Plan.Load.Key[0]].UUID()
	} else if n.Plan.ID != "" {
		kept.id = n.ids.Next()
	}
	if i := slices.IndexFunc(siblings, func(s childRow) bool { return s.key == o.Key }); i < 0 {
		n.children[parent] = append(siblings, kept)
	} else if o.Rank.Compare(siblings[i].rank) >= 0 {
		siblings[i] = kept
	}
	return err
}

// of returns the children of a batch's rows.
func (n *Nest) of(p *Batch) (endpoint.Children, error) {
	c := endpoint.Children{Sink: n.sink, Column: n.Field, Rows: make([]*data.Batch, p.Len()), IDs: make([][]uuid.UUID, p.Len())}
	c.Gives = n.Plan.Lookups[n.Plan.Fields[n.Field].Reference.Options[0].Group].Fields[0]
	var buf []byte
	row := make([]data.Value, len(n.Plan.Load.Schema))
	for i, t := range p.States {
		c.Rows[i] = data.NewBatch(len(row))
		for _, child := range n.children[mapper.KeyAsID(t.Key)] {
			encoded, err := n.file.Get(child.row, &buf)
			if err == nil {
				_, err = data.DecodeRow(row, encoded)
			}
			if err != nil {
				return c, err
			}
			c.Rows[i].Append(data.Origin{}, row)
			c.IDs[i] = append(c.IDs[i], child.id)
		}
	}
	return c, nil
}
