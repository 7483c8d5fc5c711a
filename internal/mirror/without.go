package mirror

import "github.com/sluice/sluice/internal/data"

// Without returns a copy of the set that lacks those columns.
func (f Fields) Without(columns []string) Fields {
	rest := append(Fields(nil), f...)
	for _, name := range columns {
		tag := NewFieldHasher(data.Schema{{Name: name}}).sum(0, data.Value{})[:tagSize]
		if at := rest.find(tag, 0); at >= 0 {
			rest = append(rest[:at], rest[at+fieldSize:]...)
		}
	}
	return rest
}
