package job

import (
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A Link says that a row is known by the id which it has in its source.
type Link struct {
	Located
	System string     `job:"system" help:"The name of the system that the ids come from. Another name makes other rows. = salesforce"`
	ID     Expression `job:"id" help:"The source column or formula that gives the id."`
}

// LinkKey is the key of a transfer with a link. The plan puts a column in its place.
const LinkKey = "(link)"

// keyLinks gives each transfer with a link its key.
func (d *decoder) keyLinks(j *Job) {
	for i := range j.Transfers {
		t := &j.Transfers[i]
		if t.Link == nil {
			continue
		}
		if t.Key != nil {
			d.problems = append(d.problems, fault.Invalidf(t.At("link"), "a transfer takes key or link, not both"))
		}
		t.Key = []string{LinkKey}
	}
}

func (c *Checker) link(t *Transfer) {
	at := t.At("link")
	switch {
	case t.Link.System == "" || t.Link.ID.Text == "":
		c.Missing(at, "link needs system and id").WithFix("write link: {system: salesforce, id: Id}")
	case t.To.File != "" || t.To.Relationship != "":
		c.Fail(at, "link applies only to a table").WithFix("use key")
	case t.Mode == endpoint.Replace || t.Mode == endpoint.Append:
		c.Fail(at, "mode %s cannot go with link", t.Mode)
	case t.KeyCase != "":
		c.Fail(t.At("key_case"), "a link is compared exactly, so key_case does not apply")
	}
}
