package job

// FileOptions say how to read a file where its name and content do not.
type FileOptions struct {
	Format    string   `job:"format"`
	Delimiter string   `job:"delimiter"`
	Escape    string   `job:"escape"`
	Encoding  string   `job:"encoding"`
	Nulls     []string `job:"nulls"`
	HeaderRow int      `job:"header_row"`
	Sheet     string   `job:"sheet"`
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
		"encoding": o.Encoding != "", "nulls": o.Nulls != nil, "header_row": o.HeaderRow != 0,
		"sheet": o.Sheet != "", "rows": o.Rows != "", "columns": o.Columns != nil,
	}
}
