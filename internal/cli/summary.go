package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// A long summary hides what matters in it. Unless it is verbose, it keeps to these.
const (
	fewCauses   = 3  // each comes with all its samples
	mostCauses  = 20 // each comes with one
	fewDetails  = 8
	valuesShown = 8
)

// A summaryPrinter prints a run: first what needs attention, then the counts, then the rest.
type summaryPrinter struct {
	w io.Writer
	runner.Summary
	records []runner.TransferRecord
	verbose bool
}

func printSummary(w io.Writer, s runner.Summary, records []runner.TransferRecord, verbose bool) {
	var attention bytes.Buffer
	p := summaryPrinter{&attention, s, records, verbose}
	p.stops()
	if s.Rejected() {
		p.causes()
	}
	p.misses()
	if attention.Len() > 0 {
		fmt.Fprintf(w, "%s\n%s\n", p.headline(), &attention)
	}
	p.w = w
	p.counts()
	p.notes()
	p.details()
	p.ending()
}

func (p summaryPrinter) say(transfer, format string, args ...any) {
	fmt.Fprintln(p.w, words.Printable(transfer+": "+fmt.Sprintf(format, args...)))
}

func (p summaryPrinter) headline() string {
	total := p.Total()
	if total.Rejected == 0 {
		return "Needs attention:"
	}
	return fmt.Sprintf("Needs attention: %s of %s rejected.", words.Grouped(total.Rejected), words.Plural(total.Read, "row"))
}

func (p summaryPrinter) stops() {
	for _, t := range p.Transfers {
		switch {
		case t.DeletesHeld > 0 && t.Pending == 0:
			p.say(t.Name, "%s held back", words.Plural(t.DeletesHeld, "delete"))
		case t.Status != runner.OK && t.Pending == 0:
			p.say(t.Name, "%s", t.Status)
		case t.Status != runner.OK:
			p.say(t.Name, "%s, with %s still to settle", t.Status, words.Plural(t.Pending, "row"))
		}
	}
}

// causes lists those of the rejects, the commonest first. Rows that only wait for another come last, since they need no mending.
func (p summaryPrinter) causes() {
	type transferCause struct {
		transfer string
		runner.Cause
	}
	var own, waiting []transferCause
	for i, record := range p.records {
		for _, c := range record.Causes {
			if strings.HasPrefix(c.Cause, progress.CauseWaiting) {
				waiting = append(waiting, transferCause{p.Transfers[i].Name, c})
			} else {
				own = append(own, transferCause{p.Transfers[i].Name, c})
			}
		}
	}
	slices.SortStableFunc(own, func(a, b transferCause) int { return cmp.Compare(b.Rows, a.Rows) })
	if p.verbose || len(own)+len(waiting) <= fewCauses {
		for _, c := range slices.Concat(own, waiting) {
			printCause(p.w, c.transfer, c.Cause, "rejected", len(c.Samples))
		}
		return
	}
	for _, c := range own[:min(len(own), mostCauses)] {
		printCause(p.w, c.transfer, c.Cause, "rejected", 1)
	}
	if len(own) > mostCauses {
		fmt.Fprintf(p.w, "There are %s more.\n", words.Plural(len(own)-mostCauses, "cause"))
	}
	var rows int64
	var transfers []string
	for _, c := range waiting {
		rows, transfers = rows+c.Rows, append(transfers, c.transfer)
	}
	if waiting != nil {
		p.say(strings.Join(slices.Compact(transfers), ", "), "%s waiting for a row that was rejected, and will follow it", words.Plural(rows, "row"))
	}
	fmt.Fprintln(p.w, "--verbose shows more of each, and --rejects FILE exports them all.")
}

// misses lists the values that missed. Transfers that share a map or a column share a line.
func (p summaryPrinter) misses() {
	var lists []misses.List
	missedBy := map[misses.Place][]string{}
	for _, t := range p.Transfers {
		lists = append(lists, t.Missed...)
		for _, l := range t.Missed {
			missedBy[l.Place] = append(missedBy[l.Place], t.Name)
		}
	}
	for _, l := range misses.Merge(lists...) {
		shown := valuesShown
		if p.verbose {
			shown = len(l.Values)
		}
		p.say(strings.Join(missedBy[l.Place], ", "), "%s %s: %s", words.Plural(l.Count, "value"), l.What(), l.Spell(shown))
	}
	if lists != nil {
		fmt.Fprintln(p.w, "--misses DIR writes these values out, as maps to fill in.")
	}
}

func (p summaryPrinter) counts() {
	table := newTable(p.w, "transfer", "read", "created", "updated", "unchanged", "superseded", "filtered", "rejected", "deleted", "seconds")
	for _, t := range p.Transfers {
		table.row(t.Name, t.Read, t.Created, t.Updated, t.Unchanged, t.Superseded, t.Filtered, t.Rejected, t.Deleted, fmt.Sprintf("%.1f", t.Seconds))
	}
	table.Flush()
}

func (p summaryPrinter) notes() {
	for _, t := range p.Transfers {
		var adjusted []string
		for _, column := range slices.Sorted(maps.Keys(t.Adjusted)) {
			adjusted = append(adjusted, words.Plural(t.Adjusted[column], "value")+" of "+column+" "+t.Adjustment(column))
		}
		if adjusted != nil {
			p.say(t.Name, "adjusted: %s", strings.Join(adjusted, ", "))
		}
		for _, note := range t.Notes {
			p.say(t.Name, "%s", note)
		}
	}
}

// details are what the run cost. A large job gets only their sums.
func (p summaryPrinter) details() {
	var lines bytes.Buffer
	each := summaryPrinter{w: &lines}
	var operations int64
	for _, t := range p.Transfers {
		if t.Operations != nil {
			operations += *t.Operations
		}
		each.costs(t.Name, t.Operations, t.Counts)
		for _, l := range t.Lookups {
			each.say(t.Name, "lookup in %s by (%s): %s, %s from the cache, %s with no match, %s", strings.TrimSpace(l.Connection+" "+l.Table),
				strings.Join(l.Keys, ", "), words.Plural(l.Calls, "call"), words.Grouped(l.CacheHits), words.Grouped(l.NoMatch), words.Plural(l.Queries, "query"))
		}
	}
	switch {
	case p.verbose || bytes.Count(lines.Bytes(), []byte("\n")) <= fewDetails:
		fmt.Fprint(p.w, &lines)
	case operations > 0:
		p.costs("in all", &operations, p.Total())
	default:
		p.costs("in all", nil, p.Total())
	}
}

func (p summaryPrinter) costs(name string, operations *int64, c progress.Counts) {
	if operations != nil {
		p.say(name, "about %s would count against the daily entitlement, and any that plug-ins add", words.Plural(*operations, "operation"))
	}
	if c.Throttled > 0 {
		p.say(name, "%s of %s were throttled and sent again", words.Grouped(c.Throttled), words.Plural(c.Requests, "request"))
	}
}

func (p summaryPrinter) ending() {
	if p.RealSeconds > 0 {
		fmt.Fprintf(p.w, "This was a rehearsal in a simulator that runs fast. At the service's own speed it would have taken about %s.\n", report.Seconds(p.RealSeconds))
	}
	if p.DryRun {
		fmt.Fprintln(p.w, "This was a dry run: nothing was written.")
	}
	for _, v := range p.Views {
		if v.Exists {
			fmt.Fprintf(p.w, "view %s: %s waiting for a parent\n", v.Name, words.Plural(v.Waiting, "row"))
		} else {
			fmt.Fprintf(p.w, "view %s: not made yet, as one of its tables is missing; %s waiting for a parent\n", v.Name, words.Plural(v.Waiting, "row"))
		}
	}
}
