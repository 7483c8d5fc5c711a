package job

import "slices"

// A ValueMap gives one value for another, from a file or from its own list.
type ValueMap struct {
	Located
	Name string `job:",name"`
	File string `job:"file,short"`
	FileOptions
	Values  []MapValue `job:"values"`
	Missing string     `job:"missing" help:"What a value that the map lacks comes to. The default is reject. = reject null keep"`
}

// A MapValue is one entry of a ValueMap.
type MapValue struct {
	Located
	From string `job:",name"`
	To   string `job:",short"`
}

// Map returns the value map of that name, or nil.
func (j *Job) Map(name string) *ValueMap {
	i := slices.IndexFunc(j.Maps, func(m ValueMap) bool { return m.Name == name })
	if i < 0 {
		return nil
	}
	return &j.Maps[i]
}

// MapNames returns the names of the value maps, in file order.
func (j *Job) MapNames() (names []string) {
	for _, m := range j.Maps {
		names = append(names, m.Name)
	}
	return names
}

func (c *Checker) valueMap(m *ValueMap) {
	c.OneOf(m.Located, "missing", m.Missing, "reject", "null", "keep")
	_, hasValues := m.keys["values"]
	switch {
	case m.File == "" && !hasValues:
		c.Missing(m.Pos, "map %s needs file or values", m.Name)
	case m.File != "" && hasValues:
		c.Fail(m.Pos, "map %s takes file or values, not both", m.Name)
	case m.File == "":
		c.onlyFor(m.Located, "a map in a file", m.set())
	case m.File == Stdio || !SyntaxOf(m.File).Files:
		c.Fail(m.At("file"), "map %s needs the path of a file", m.Name)
	}
}
