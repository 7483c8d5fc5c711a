package job

// What a transfer into SQL does with a column that its table lacks.
const (
	StopAtColumns = "stop"
	AddColumns    = "add"
	IgnoreColumns = "ignore"
)

// sql checks the settings of a transfer that only a SQL database takes.
func (c *checker) sql(t *Transfer) {
	c.oneOf(t.Located, "maintain", t.Maintain, "report", "repair", "off")
	c.oneOf(t.Located, "new_columns", t.NewColumns, StopAtColumns, AddColumns, IgnoreColumns)
	if conn := c.job.Connection(t.To.Connection); t.To.File != "" || conn != nil && conn.Kind() == Dataverse {
		c.onlyFor(t.Located, "a SQL destination", map[string]bool{"new_columns": t.NewColumns != ""})
	}
}

// fileOptions reports those that a source which is no file does not take.
func (c *checker) fileOptions(from From) {
	set := from.set()
	if set["nulls"] && c.isDataverse(from.End) {
		c.fail(from.At("nulls"), "nulls applies only to files and SQL databases")
	}
	delete(set, "nulls")
	c.onlyFor(from.Located, "files", set)
}
