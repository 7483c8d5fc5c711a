package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/job"
)

// spelledOut are the settings that Mapping has spelled since state was first stored.
var spelledOut = []string{
	"from.file", "from.connection", "from.table", "from.query", "from.filter", "from.watermark", "from.nulls",
	"where", "mode", "key", "newest", "timezone", "date_order", "decimal", "fields", "types",
}

// neutral are the settings that have no bearing on which rows are read, or on what they become.
var neutral = []string{
	"from.once", "to", "mirror", "deletes", "max_deletes", "cascade", "stale_lookups", "key_case", "maintain", "new_columns", "shards", "batch_size", "parallel",
}

// Mapping describes everything that decides which rows are read and what they
// become. While it stays the same, so does the meaning of a watermark.
func (t *Transfer) Mapping() string {
	var b strings.Builder
	j := t.Job
	fmt.Fprintf(&b, "%q %q %q %q %q %q %q %q %q %q %q", t.Source.Place(), j.From.Query+j.From.Filter, j.From.Watermark, j.From.Nulls,
		j.Where.Text, t.Load.Mode, j.Key, j.Newest, j.Timezone, j.DateOrder, j.Decimal)
	for i, f := range t.Fields {
		fmt.Fprintf(&b, " %q=%q", t.Load.Schema[i].Name, f.Written.Text)
		if f.Mask != nil {
			fmt.Fprintf(&b, " masked %q", f.Mask.Fingerprint())
		}
	}
	for _, declared := range j.Types {
		fmt.Fprintf(&b, " %q:%q", declared.Name, declared.Type)
	}
	for i := 0; t.Formulas != nil && i < len(t.Formulas.Maps()); i++ {
		fmt.Fprintf(&b, " map %x", t.Formulas.Maps()[i].Digest())
	}
	// A setting counts unless it is known not to, so a new one cannot be forgotten.
	return b.String() + j.Settings(slices.Concat(spelledOut, neutral)...)
}

// Rules describes what a transfer makes of a source, wherever that is.
func Rules(t *job.Transfer) string {
	return t.Settings(slices.Concat(neutral, []string{"from.file", "from.connection", "mode"})...)
}
