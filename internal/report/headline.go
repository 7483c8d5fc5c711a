package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// A Finding is one statement about a job or a transfer.
type Finding struct {
	Tone Tone
	Text string
}

// findings returns the sentences of a headline, the gravest first. There is at least one.
func findings(run runner.Record, transfers []Transfer) []Finding {
	h := &headline{transfers: transfers}
	h.addRuns(run)
	h.addDifferences()
	h.addRejects()
	h.addUnverified()
	h.addMatch()
	h.addSetAside()
	slices.SortStableFunc(h.findings, func(a, b Finding) int { return cmp.Compare(b.Tone, a.Tone) })
	return h.findings
}

type headline struct {
	transfers []Transfer
	findings  []Finding
}

func (h *headline) add(tone Tone, format string, args ...any) {
	h.findings = append(h.findings, Finding{tone, fmt.Sprintf(format, args...)})
}

// each adds a sentence for each distinct text, with the transfers that give it in the place of its %s.
func (h *headline) each(tone Tone, text func(Transfer) string) {
	var texts []string
	names := map[string][]string{}
	for _, t := range h.transfers {
		s := text(t)
		if s != "" && names[s] == nil {
			texts = append(texts, s)
		}
		names[s] = append(names[s], t.Name)
	}
	for _, s := range texts {
		h.add(tone, s, strings.Join(names[s], ", "))
	}
}

// sum adds up a count, and lists the transfers that have any.
func (h *headline) sum(count func(Transfer) int64) (total int64, names string) {
	var listed []string
	for _, t := range h.transfers {
		if n := count(t); n > 0 {
			total, listed = total+n, append(listed, t.Name)
		}
	}
	return total, strings.Join(listed, ", ")
}

func (h *headline) addRuns(run runner.Record) {
	switch failedByItself := !slices.ContainsFunc(run.Summary.Transfers, func(s runner.TransferSummary) bool { return s.Status != runner.OK }); {
	case run.Stall != "":
		h.add(Mixed, "The run has stalled: %s.", run.Stall)
	case run.Summary.Status == runner.Running:
		h.add(Mixed, "The run is under way.")
	case run.Undone:
		h.add(Bad, "This run has been undone, in whole or in part.")
	case run.Summary.Status != runner.OK && failedByItself && len(run.Transfers) > 0:
		h.add(Bad, "The run failed after it had loaded its rows.")
	}
	h.each(Bad, func(t Transfer) string {
		switch {
		case t.Undone != nil && t.Undone.Summary.Run != run.Summary.Run:
			return "What the run of " + moment(t.Undone.Summary.Started) + " wrote for %s has been undone."
		case t.Run == nil, t.underWay(), t.Summary.Status == runner.OK:
			return ""
		case t.Summary.Status == runner.Interrupted:
			return "The run of %s was cut off on " + moment(t.Run.Ended) + "."
		case t.Summary.Status == runner.Skipped:
			return "The run of " + moment(t.Run.Ended) + " never got to %s."
		}
		return "The run of %s failed on " + moment(t.Run.Ended) + "."
	})
	h.each(Mixed, func(t Transfer) string {
		switch {
		case t.Run == nil:
			return "Not run: %s."
		case t.IsPartial():
			return "The last run of %s took " + t.Partial + "."
		}
		return ""
	})
	if doubled, names := h.sum(func(t Transfer) int64 { return t.Summary.Doubled }); doubled > 0 {
		h.add(Mixed, "Somebody else has created %s of %s too.", words.Plural(doubled, "row"), names)
	}
}

func (h *headline) addDifferences() {
	if wrong, names := h.sum(Transfer.Wrong); wrong > 0 {
		h.add(Bad, "The destination differs from the source in %s of %s, as verified %s.", words.Plural(wrong, "row"), names, h.whenVerified())
	}
}

func (h *headline) addRejects() {
	if open, names := h.sum(Transfer.Open); open > 0 {
		h.add(Mixed, "Rejected: %s of %s, listed below.", words.Plural(open, "row"), names)
	}
	// The source may have gained a bad row since the run.
	unseen, names := h.sum(func(t Transfer) int64 {
		if !t.Verified() {
			return 0
		}
		return t.Verdict.Rejected - t.Open()
	})
	if unseen > 0 {
		h.add(Mixed, "The verification met %s of %s that a run would reject.", words.Plural(unseen, "more row"), names)
	}
}

func (h *headline) addUnverified() {
	h.each(Mixed, func(t Transfer) string {
		switch {
		case t.Run == nil, t.underWay(), t.Verified():
			return ""
		case t.Verdict == nil:
			return "Not verified: %s."
		case t.Supersedes != nil:
			return "Not verified since the run of " + moment(t.Supersedes.Ended) + ", which superseded the last verification: %s."
		}
		return "Not verified, as there was nothing that could be read back or compared: %s."
	})
}

// addMatch says that the destination matches, if every transfer has been verified and nothing has gone wrong since.
func (h *headline) addMatch() {
	worst := Good
	for _, f := range h.findings {
		worst = max(worst, f.Tone)
	}
	switch {
	case worst == Bad || slices.ContainsFunc(h.transfers, func(t Transfer) bool { return !t.Verified() }):
	case worst == Mixed:
		h.add(Good, "Apart from that, the destination matches the source, as verified %s.", h.whenVerified())
	default:
		h.add(Good, "Every row is accounted for, and the destination matches the source, as verified %s. No row is rejected.", h.whenVerified())
	}
}

// addSetAside says what a match leaves out.
func (h *headline) addSetAside() {
	superseded, names := h.sum(func(t Transfer) int64 {
		if t.Verified() {
			return t.Verdict.Superseded
		}
		return t.Summary.Superseded
	})
	if superseded > 0 {
		h.add(Good, "Superseded by another row with the same key: %s of %s.", words.Plural(superseded, "row"), names)
	}
	var unchecked []string
	for _, t := range h.transfers {
		if !t.Verified() {
			continue
		}
		if t.Verdict.Kept > 0 {
			h.add(Good, "Kept as the destination has them, as the job asks: %s of %s.", words.Plural(t.Verdict.Kept, "row"), t.Name)
		}
		for _, column := range t.Verdict.Unchecked {
			unchecked = append(unchecked, t.Name+"."+column)
		}
	}
	if unchecked != nil {
		h.add(Good, "Not compared: %s.", strings.Join(unchecked, ", "))
	}
}

// whenVerified spells the time, or the span, of the verdicts that hold. There must be one.
func (h *headline) whenVerified() string {
	var times []time.Time
	for _, t := range h.transfers {
		if t.Verified() {
			times = append(times, t.Verdict.Time)
		}
	}
	first, last := slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
	if last.Sub(first) < time.Minute {
		return "on " + moment(first)
	}
	return "between " + moment(first) + " and " + moment(last)
}
