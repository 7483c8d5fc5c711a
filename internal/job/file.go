package job

import (
	"reflect"
	"strings"
)

// FileOptions say how to read a file where its name and content do not.
//
// A field here is all that declares a setting. The job file, its JSON Schema, the flags of copy and
// init, and drafts follow from its tags. In a flag's usage, braces mark the name of the value.
// Add new fields at the end: their order is part of the hash of a mapping.
type FileOptions struct {
	Format     string   `job:"format" help:"The format, where the name does not tell. = csv tsv json jsonl xml xlsx parquet edi" flag:"the source's {FORMAT}, where its name does not tell"`
	Delimiter  string   `job:"delimiter" help:"The text between fields." flag:"the {TEXT} between a source file's fields"`
	Escape     string   `job:"escape" help:"The character that comes before a quote inside a quoted field." flag:"the {CHARACTER} that comes before a quote inside a quoted field"`
	Encoding   string   `job:"encoding" help:"The character set. = utf-8 windows-1252 utf-16" flag:"the source file's {ENCODING} (default: UTF-8, or what its byte order mark says)"`
	Nulls      []string `job:"nulls" help:"Words that mean null, in a file or a SQL database." flag:"{WORDS} that mean null in the source file or database"`
	Quote      string   `job:"quote" help:"The character round a quoted field, or none if every quote is text. = none \" '" flag:"the {CHARACTER} round a quoted field, or none if every quote is text"`
	HeaderRow  string   `job:"header_row" help:"The line of the header, several lines, or none. = 1 1-2 none" flag:"the {LINE} of the source file's header, several such as 1-2, or none"`
	Names      []string `job:"names" help:"The names of a file's columns, in order." flag:"the {NAMES} of the source file's columns, in order"`
	FooterRows *int     `job:"footer_rows" help:"How many rows at the end of a file are not records." flag:"leave out the last {ROWS} of the source file; 0 says that all are records"`
	Sheet      string   `job:"sheet" help:"The sheet of a workbook." flag:"the source workbook's {SHEET}"`
	Rows       string   `job:"rows" help:"The path of what gives a row, in XML, JSON or EDIFACT." flag:"the {PATH} of what gives a row, in XML, JSON or EDIFACT"`
	Columns    []Column `job:"columns" help:"Each column and the path that it comes from."`
}

// A Column gives a name to what lies at a path.
type Column struct {
	Located
	Name string `job:",name"`
	Path string `job:",short"`
}

// A FileSetting is one field of FileOptions.
type FileSetting struct {
	Key string
	// Usage describes its flag. It is empty if there is none.
	Usage string
	// Value points to the field: a *string, *[]string, **int or *[]Column.
	Value any
	// Given is set unless the field is zero, and Empty if it is zero or a list of nothing.
	Given, Empty bool
	help         string
}

// Settings returns each setting, whether or not it is given.
func (o *FileOptions) Settings() (all []FileSetting) {
	for f, v := range reflect.ValueOf(o).Elem().Fields() {
		all = append(all, FileSetting{
			Key: keyOf(f), Usage: f.Tag.Get("flag"), help: f.Tag.Get("help"), Value: v.Addr().Interface(),
			Given: !v.IsZero(), Empty: v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0,
		})
	}
	return all
}

// set says of each key whether it is set.
func (o FileOptions) set() map[string]bool {
	set := map[string]bool{}
	for _, s := range o.Settings() {
		set[s.Key] = s.Given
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
