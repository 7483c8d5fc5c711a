package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

func TestAWideTableHasItsFirstAndItsIndexedColumnsAnalysed(t *testing.T) {
	table := &dialect.Table{SQL: "t", Indexes: []dialect.Index{{Columns: []string{"c150"}}}}
	for i := range 200 {
		table.Columns = append(table.Columns, dialect.Column{Field: data.Field{Name: fmt.Sprint("c", i)}})
		if i < analyzedColumns && analyze(table) != "ANALYZE t" {
			t.Fatalf("with %d columns: %s", i+1, analyze(table))
		}
	}
	if got := analyze(table); !strings.HasPrefix(got, `ANALYZE t ("c0", `) || !strings.HasSuffix(got, `"c19", "c150")`) {
		t.Error(got)
	}
}
