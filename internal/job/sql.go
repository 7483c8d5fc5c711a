package job

// What a transfer into SQL does with a column that its table lacks.
const (
	StopAtColumns = "stop"
	AddColumns    = "add"
	IgnoreColumns = "ignore"
)

// sql checks the settings of a transfer that only a SQL database takes.
func (c *Checker) sql(t *Transfer) {
	c.OneOf(t.Located, "maintain", t.Maintain, "report", "repair", "off")
	c.OneOf(t.Located, "new_columns", t.NewColumns, StopAtColumns, AddColumns, IgnoreColumns)
	if t.To.File != "" || t.To.Connection != "" && !c.takes(t.To.End, "new_columns") {
		c.onlyFor(t.Located, "a SQL destination", map[string]bool{"new_columns": t.NewColumns != ""})
	}
}

// fileOptions reports those that a source which is no file does not take.
func (c *Checker) fileOptions(from From) {
	set := from.set()
	if set["nulls"] && !c.takes(from.End, "nulls") {
		c.Fail(from.At("nulls"), "nulls applies only to files and SQL databases")
	}
	delete(set, "nulls")
	c.onlyFor(from.Located, "files", set)
}
