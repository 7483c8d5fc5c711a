package job

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// A Syntax is what a job file needs to know of a driver, without opening anything.
type Syntax struct {
	// Name is what messages call it, as in "filter applies only to Dataverse".
	Name string
	// Schemes start its locations. A plain path has the scheme "".
	Schemes []string
	// PathSchemes are those of them that a file's path follows, and no address.
	PathSchemes []string
	// Settings, if set, is the struct that a connection's further keys are read into. See [SettingsOf].
	// Its fields are tagged as a job's are, and each has its description in a help tag.
	Settings reflect.Type
	// Takes lists those that it takes of the keys filter, relationship, parallel, nulls and new_columns.
	Takes []string

	// Files is set if its locations are files, and not tables.
	Files bool
	// SQL is set for a database, which takes queries and views.
	SQL bool
	// Remote is set if it is reached through the job's hub.
	Remote bool
	// Metered is set if the service counts each row that is written against an allowance.
	Metered bool

	// The functions may be nil.

	// Check reports what is wrong with a connection.
	Check func(*Checker, *Connection)
	// TakesSetting reports whether a file setting applies to the format of a file.
	TakesSetting func(location string, o FileOptions, key string) bool
	// Locate spells a location as the driver opens it, such as with its path made absolute.
	Locate func(j *Job, location string) string
	// LocalFiles returns the files that a connection needs, which nothing may overwrite, and what they are to it.
	LocalFiles func(*Job, *Connection) (paths []string, use string)
	// UndoFor returns how long to keep what a run overwrites. Without it, writes cannot be undone.
	UndoFor func(*Connection) time.Duration
}

var (
	syntaxes []*Syntax
	unknown  = new(Syntax)
)

// Register makes a driver's schemes known to job files. It is for use while the program starts.
func Register(s *Syntax) {
	for _, scheme := range s.Schemes {
		if slices.Contains(schemes(), scheme) {
			panic("two drivers have the scheme " + scheme)
		}
	}
	syntaxes = append(syntaxes, s)
}

// SyntaxOf returns that of a location, and never nil. Another tool's connection
// string is not known, so that no file is made with a password for its name.
func SyntaxOf(location string) *Syntax {
	if IsConnectionString(location) {
		return unknown
	}
	return syntaxFor(Scheme(location))
}

func syntaxFor(scheme string) *Syntax {
	for _, s := range syntaxes {
		if slices.Contains(s.Schemes, scheme) {
			return s
		}
	}
	return unknown
}

// Known reports whether it belongs to a driver.
func (s *Syntax) Known() bool { return s != unknown }

// HasTables reports whether its locations are databases or services.
func (s *Syntax) HasTables() bool { return s.Known() && !s.Files }

// Syntax returns that of the connection's driver. A nil connection has none that is known.
func (c *Connection) Syntax() *Syntax {
	if c == nil {
		return unknown
	}
	return SyntaxOf(string(c.URL))
}

// UndoFor returns how long what a run overwrites in the connection is kept. It is 0 if nothing is.
func (c *Connection) UndoFor() time.Duration {
	undoFor := c.Syntax().UndoFor
	if undoFor == nil {
		return 0
	}
	return undoFor(c)
}

// SettingsOf returns the settings that a connection has for its driver. One that was made in code has none set.
func SettingsOf[T any](c *Connection) T {
	settings, _ := c.Settings.(T)
	return settings
}

// schemes returns those of all drivers, in order.
func schemes() (all []string) {
	for _, s := range syntaxes {
		all = append(all, s.Schemes...)
	}
	slices.Sort(all)
	return all
}

// settingFields returns the fields of its settings.
func (s *Syntax) settingFields() []reflect.StructField {
	if s.Settings == nil {
		return nil
	}
	return reflect.VisibleFields(s.Settings)
}

// setting finds the field that a key is read into.
func (s *Syntax) setting(key string) (reflect.StructField, bool) {
	for _, f := range s.settingFields() {
		if keyOf(f) == key {
			return f, true
		}
	}
	return reflect.StructField{}, false
}

func (s *Syntax) takes(key string) bool {
	_, isSetting := s.setting(key)
	return isSetting || slices.Contains(s.Takes, key)
}

// takersOf names the drivers that take a key.
func takersOf(key string) string {
	var names []string
	for _, s := range syntaxes {
		if s.takes(key) {
			names = append(names, s.Name)
		}
	}
	return strings.Join(names, " and ")
}

// driverFields returns the settings of every driver if the part is a connection, and otherwise none.
func driverFields(part reflect.Type) (fields []reflect.StructField) {
	if part != reflect.TypeFor[Connection]() {
		return nil
	}
	for _, s := range syntaxes {
		fields = append(fields, s.settingFields()...)
	}
	return fields
}
