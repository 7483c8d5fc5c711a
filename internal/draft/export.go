package draft

import (
	"regexp"

	"github.com/sluice/sluice/internal/data"
)

// exportMark starts the names of the three columns that "Export to Excel" in
// Dynamics 365 puts first: the row's id, a checksum and the time of its last change.
var exportMark = regexp.MustCompile(`(?i)^\((do not modify|nicht ändern|ne pas modifier|no modificar|niet wijzigen|non modificare)\) *(.*)`)

// exportedID returns the id column of such an export and the label of its table, or -1.
func exportedID(columns data.Schema) (index int, table string) {
	for i, f := range columns {
		m := exportMark.FindStringSubmatch(f.Name)
		if m != nil && fold(m[2]) != "rowchecksum" && fold(m[2]) != "modifiedon" {
			return i, m[2]
		}
	}
	return -1, ""
}

func (t *transfer) exportedID() *column {
	i, _ := exportedID(t.source.Schema())
	if i < 0 {
		return nil
	}
	return t.column(t.source.Schema()[i].Name)
}
