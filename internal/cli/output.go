package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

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

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
