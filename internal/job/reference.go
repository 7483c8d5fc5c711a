package job

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fault"
)

func (c *Checker) reference(t *Transfer, f Field, r Reference) {
	if r.File.Text != "" {
		if len(f.Options) > 1 || len(r.keys) > 1 {
			c.Fail(r.Pos, "a field that reads a file takes no other setting")
		}
		return
	}
	c.OneOf(r.Located, "missing", r.Missing, "reject", "null", "address")
	c.OneOf(r.Located, "ambiguous", r.Ambiguous, "reject", "null")
	if r.When.Text != "" && !r.When.Formula {
		c.Fail(r.When.Pos, "when takes a formula").WithFix("start it with =")
	}
	if r.Default != nil && len(r.Default) != len(r.Key) {
		c.Fail(r.At("default"), "default takes as many values as key")
	}

	columns := r.Match
	switch target := c.job.Transfer(r.Ref); {
	case len(r.Key) == 0:
		c.Missing(r.Pos, "the reference in %s needs key", f.Name).WithFix("name the source columns that identify the row")
		return
	case (r.Ref == "") == (r.Table == ""), r.Ref != "" && r.Match != nil:
		c.Missing(r.Pos, "a reference takes either ref, or table and match")
		return
	case r.Ref == "":
		if t.To.Connection == "" {
			c.Fail(r.At("table"), "table looks in the destination, which is a file").WithFix("use DBLookup")
		}
	case target == nil:
		c.problems = append(c.problems, fault.NoSuch(r.At("ref"), "the job", "transfer", r.Ref, c.job.TransferNames()))
		return
	case len(target.Key) == 0 || target.To.Table == "":
		c.Missing(r.At("ref"), "transfer %s has no key and table to find its rows by", r.Ref)
		return
	default:
		columns = target.Key
	}
	if n := max(len(columns), 1); n != len(r.Key) {
		c.Fail(r.At("key"), "key has %d values, and the row is found by %d", len(r.Key), n)
	}
	if r.Together && (r.Ref == "" || r.Ref == t.Name || len(f.Options) > 1 || len(t.Key) == 0 || r.Missing != "" || r.Default != nil || r.When.Text != "") {
		c.Fail(r.At("together"), "together needs a plain ref to another transfer, and a key on this one")
	}
}

// Target returns the table that a reference of the transfer looks in, and the
// columns that it goes by. With none, it goes by the row's id.
func (j *Job) Target(t *Transfer, r Reference) (End, []string) {
	if target := j.Transfer(r.Ref); target != nil {
		return target.To.End, target.Key
	}
	return End{Connection: t.To.Connection, Table: r.Table}, r.Match
}

// KeyedBy returns a transfer into a table whose key is those columns, or nil.
func (j *Job) KeyedBy(table End, columns []string) *Transfer {
	for i, t := range j.Transfers {
		sameTable := t.To.Connection == table.Connection && strings.EqualFold(t.To.Table, table.Table)
		if sameTable && len(columns) > 0 && slices.EqualFunc(t.Key, columns, strings.EqualFold) {
			return &j.Transfers[i]
		}
	}
	return nil
}

// Destination returns the transfer's destination, with a relationship as its table.
func (t *Transfer) Destination() End {
	e := t.To.End
	if t.To.Relationship != "" {
		e.Table = t.To.Relationship
	}
	return e
}
