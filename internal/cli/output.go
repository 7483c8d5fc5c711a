package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

func printJSON(w io.Writer, v any) error {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	return out.Encode(v)
}

// A table is a name and some counts in each row.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer, headings ...string) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)}
	fmt.Fprintln(t, strings.Join(headings, "\t")+"\t")
	return t
}

func (t table) row(name string, cells ...any) {
	fmt.Fprintf(t, "%s\t", words.Printable(name))
	for _, cell := range cells {
		if n, ok := cell.(int64); ok {
			cell = words.Grouped(n)
		}
		fmt.Fprint(t, cell, "\t")
	}
	fmt.Fprintln(t)
}

func printSummary(w io.Writer, s runner.Summary) {
	table := newTable(w, "transfer", "read", "created", "updated", "unchanged", "superseded", "filtered", "rejected", "deleted", "seconds")
	for _, t := range s.Transfers {
		table.row(t.Name, t.Read, t.Created, t.Updated, t.Unchanged, t.Superseded, t.Filtered, t.Rejected, t.Deleted, fmt.Sprintf("%.1f", t.Seconds))
	}
	table.Flush()

	for _, t := range s.Transfers {
		say := func(format string, args ...any) {
			fmt.Fprintln(w, words.Printable(t.Name+": "+fmt.Sprintf(format, args...)))
		}
		if t.DeletesHeld > 0 && t.Pending == 0 {
			say("%s held back", words.Plural(t.DeletesHeld, "delete"))
		} else if t.Status != runner.OK && t.Pending == 0 {
			say("%s", t.Status)
		} else if t.Status != runner.OK {
			say("%s, with %s still to settle", t.Status, words.Plural(t.Pending, "row"))
		}
		for _, column := range slices.Sorted(maps.Keys(t.Adjusted)) {
			say("%s of %s lost a fraction of a second, which the destination does not keep", words.Plural(t.Adjusted[column], "value"), column)
		}
		if t.Operations != nil {
			say("about %s would count against the daily entitlement, and any that plug-ins add", words.Plural(*t.Operations, "operation"))
		}
		if t.Throttled > 0 {
			say("%s of %s were throttled and sent again", words.Grouped(t.Throttled), words.Plural(t.Requests, "request"))
		}
		for _, l := range t.Lookups {
			say("lookup in %s by (%s): %s, %s from the cache, %s with no match, %s", strings.TrimSpace(l.Connection+" "+l.Table),
				strings.Join(l.Keys, ", "), words.Plural(l.Calls, "call"), words.Grouped(l.CacheHits), words.Grouped(l.NoMatch), words.Plural(l.Queries, "query"))
		}
		for _, note := range t.Notes {
			say("%s", note)
		}
	}
	if s.DryRun {
		fmt.Fprintln(w, "This was a dry run: nothing was written.")
	}
	for _, v := range s.Views {
		if v.Exists {
			fmt.Fprintf(w, "view %s: %s waiting for a parent\n", v.Name, words.Plural(v.Waiting, "row"))
		} else {
			fmt.Fprintf(w, "view %s: not made yet, as one of its tables is missing; %s waiting for a parent\n", v.Name, words.Plural(v.Waiting, "row"))
		}
	}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
