package job

// FileOptions say how to read a file where its name and content do not.
type FileOptions struct {
	Format    string   `job:"format"`
	Delimiter string   `job:"delimiter"`
	Escape    string   `job:"escape"`
	Encoding  string   `job:"encoding"`
	Nulls     []string `job:"nulls"`
	Quote     string   `job:"quote"`
	// HeaderRow is a line, several such as 1-2, or none.
	HeaderRow  string   `job:"header_row"`
	Names      []string `job:"names"`
	FooterRows *int     `job:"footer_rows"`
	Sheet      string   `job:"sheet"`
	// Rows names the part of a nested format that gives a row, and Columns the paths within it.
	Rows    string   `job:"rows"`
	Columns []Column `job:"columns"`
}

// A Column gives a name to what lies at a path.
type Column struct {
	Located
	Name string `job:",name"`
	Path string `job:",short"`
}

func (o FileOptions) set() map[string]bool {
	return map[string]bool{
		"format": o.Format != "", "delimiter": o.Delimiter != "", "escape": o.Escape != "",
		"encoding": o.Encoding != "", "nulls": o.Nulls != nil, "header_row": o.HeaderRow != "",
		"quote": o.Quote != "", "names": o.Names != nil, "footer_rows": o.FooterRows != nil,
		"sheet": o.Sheet != "", "rows": o.Rows != "", "columns": o.Columns != nil,
	}
}
