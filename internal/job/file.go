package job

import (
	"reflect"
	"strings"
)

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

// set says of each key whether it is set.
func (o FileOptions) set() map[string]bool {
	set := map[string]bool{}
	for f, v := range reflect.ValueOf(o).Fields() {
		set[f.Tag.Get("job")] = !v.IsZero()
	}
	return set
}

// Any reports whether any is set.
func (o FileOptions) Any() bool { return !reflect.ValueOf(o).IsZero() }

// Only returns the options whose keys are wanted.
func (o FileOptions) Only(wanted func(key string) bool) FileOptions {
	for f, v := range reflect.ValueOf(&o).Elem().Fields() {
		if !wanted(f.Tag.Get("job")) {
			v.SetZero()
		}
	}
	return o
}

// Stdio is the path of standard input and output.
const Stdio = "-"

// FileOptions returns those of a destination that is a file.
func (to To) FileOptions() FileOptions {
	return FileOptions{Format: to.Format, Delimiter: to.Delimiter, Sheet: to.Sheet}
}

// OtherSheets reports whether both name a sheet, and not the same.
func OtherSheets(a, b string) bool {
	return a != "" && b != "" && !strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}
