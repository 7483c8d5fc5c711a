package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/loads"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/words"
)

// An append has no key. Its rows are known by their content, and by how often
// that content came before, within one load. A load is known by its source's content.

// An appendIntake decides which load each of an append's sources belongs to.
type appendIntake struct{ *intake }

// An arrival is a source, or a file that is taken once, as it stands to the loads before it.
type arrival struct {
	tally
	file File // zero for a whole source
	loads.Lineage
	// load is what its rows belong to, once that is decided. It is new if it has just begun.
	load  *loads.Load
	isNew bool
	// changed are the loads to store.
	changed []*loads.Load
}

func (a *arrival) what() string { return cmp.Or(a.file.Origin, "the source") }

// beginAppend decides which load each arrival is, and joins its rows to those that have landed.
// It returns nil if the source has been appended before, and another since.
func (in appendIntake) beginAppend(ctx context.Context, s *scanned, rows *rowFile, planner *mirror.ChangePlanner) (*mirror.Result, error) {
	hadOwn := in.book.HasOwn()
	arrivals := in.arrivals(s)
	var undecided []*arrival
	for _, a := range arrivals {
		repeated, err := in.recognise(ctx, a, rows, hadOwn)
		if repeated || err != nil {
			return nil, err
		}
		if a.load == nil || in.joinsLate(a) {
			undecided = append(undecided, a)
		}
	}
	undecided, err := in.beginAdded(ctx, undecided, rows)
	if err != nil {
		return nil, err
	}
	var compared []*loads.Load
	for _, a := range undecided {
		compared = append(compared, in.comparedWith(a)...)
	}
	var result *mirror.Result
	if compared != nil {
		if result, err = in.join(ctx, planner, compared); err != nil {
			return nil, err
		}
	}
	for _, a := range undecided {
		if err := in.decide(a, result); err != nil {
			return nil, err
		}
	}
	if repeated, err := in.askRegister(ctx, arrivals); repeated || err != nil {
		return nil, err
	}
	if err := idSeeder(in).seedIDs(ctx, arrivals, rows, hadOwn); err != nil {
		return nil, err
	}
	ours := hadOwn || slices.ContainsFunc(arrivals, func(a *arrival) bool { return !a.isNew || a.load.Found })
	if in.Plan.Guarded && !ours && (!in.empty || in.Preceded) {
		return nil, in.errNotOurs()
	}
	if in.probing {
		return nil, nil
	}

	var changed, landed []*loads.Load
	for _, a := range arrivals {
		in.taking[a.file.Origin], in.found = a.load, in.found || a.load.Found
		changed, landed = append(changed, in.supersede(a)...), append(landed, in.skipped(a)...)
	}
	if err := in.save(ctx, append(changed, in.forgetChunks(in.taking)...)); err != nil {
		return nil, err
	}
	if err := in.tellRegister(ctx, changed); err != nil {
		return nil, err
	}
	// The first join serves if it matched no row, and has no ids in doubt to lend them.
	if result != nil && landed == nil && result.Held == result.Missing && !in.Plan.Matches {
		return result, nil
	}
	return in.join(ctx, planner, landed)
}

func (in appendIntake) join(ctx context.Context, planner *mirror.ChangePlanner, of []*loads.Load) (*mirror.Result, error) {
	known, err := in.landed(ctx, of)
	if err != nil {
		return nil, err
	}
	return planner.Resolve(ctx, known, true, nil)
}

func (in appendIntake) arrivals(s *scanned) (arrivals []*arrival) {
	if in.Once == nil {
		whole := &arrival{Lineage: in.book.Lineage("")}
		for _, t := range s.files {
			whole.content, whole.passed = whole.content.Plus(t.content), whole.passed+t.passed
		}
		return []*arrival{whole}
	}
	byFile := map[string]*tally{}
	for _, t := range s.files {
		byFile[t.file] = t
	}
	for _, f := range in.Once {
		arrivals = append(arrivals, &arrival{tally: *cmp.Or(byFile[f.Origin], new(tally)), file: f, Lineage: in.book.Lineage(f.Name)})
	}
	return arrivals
}

// recognise settles an arrival that its content alone decides. repeated means that there is nothing to do.
func (in appendIntake) recognise(ctx context.Context, a *arrival, rows *rowFile, hadOwn bool) (repeated bool, err error) {
	current, once := a.Current, in.Once != nil
	same := func(l *loads.Load) bool {
		// Version 2 of the state did not keep the content of a file.
		return l.Source == a.content && l.Append || once && l.Source.Rows == 0 && (l.File.Digest == a.file.Digest || isOldVersion(l, &a.file))
	}
	if in.Full {
		if current != nil && same(current) && current.Again && !current.Joined {
			in.goOn(a, current) // another shard of this run has begun it
		} else {
			in.begin(a).Again = true
		}
		return false, nil
	}
	if a.content.Rows == 0 && !once {
		return true, nil
	}
	known := slices.Concat(a.Others, a.Own)
	if current != nil {
		known = append(known, current)
	}
	for _, l := range slices.Backward(known) {
		stranger := !in.book.IsOwn(l) && l.By.Rules != in.book.Rules
		switch {
		case !same(l), stranger && hadOwn:
		case stranger && !in.Resume:
			return false, in.stop("%s has been appended to %s before, by transfer %s, with other settings", a.what(), in.place(), l.By.Transfer).WithFix(resumeOrFull)
		case l.Clean && !once && (l != current || l.Forgotten):
			lost, err := idSeeder(in).lost(ctx, a, l, rows)
			if !lost {
				return true, err
			}
			in.Progress.Warn(noteRestored)
			in.goOn(a, l)
			return false, nil
		case !l.Forgotten || l.Seed != uuid.Nil:
			in.goOn(a, l)
			return false, nil
		case !l.Clean:
			return false, in.errPartlyAppended(a)
		}
	}
	if current == nil {
		in.begin(a)
	}
	return false, nil
}

// joinsLate reports whether this shard's rows are yet to be compared with those of earlier loads.
func (in appendIntake) joinsLate(a *arrival) bool {
	l := a.load
	return in.Plan.Guarded && !a.isNew && !l.Joined && l.Revision == 0 && !l.Again && !in.Resume
}

// comparedWith returns the loads whose rows decide what an arrival is, the current one last.
func (in appendIntake) comparedWith(a *arrival) []*loads.Load {
	var all []*loads.Load
	if in.Plan.Guarded {
		all = slices.DeleteFunc(slices.Clone(a.Own), func(l *loads.Load) bool { return l == a.Current })
	}
	return listed(append(all, a.Current))
}

// decide settles an arrival whose content is not that of the current load.
func (in appendIntake) decide(a *arrival, rows *mirror.Result) error {
	current, once := a.Current, in.Once != nil
	var last mirror.Tally
	repeats := 0
	for _, l := range in.comparedWith(a) {
		t := *cmp.Or(rows.ByHash[l.Tag()], new(mirror.Tally))
		repeats += t.Held - t.Missing
		if l == current {
			last = t
		}
	}
	kept := last.Held - last.Missing
	hasAll, hasNoMore := last.Held > 0 && last.Missing == 0, kept > 0 && kept >= a.passed
	grown := a.file.Grown && int64(kept) >= min(int64(last.Held), current.Source.Rows)
	sameFile := once && a.file.Digest == current.File.Digest

	switch {
	case a.load != nil && repeats > kept:
		return in.errRepeats(a, repeats-kept)
	case a.load != nil:
	case current.Forgotten && a.file.Size > current.File.Size && current.File.Digest == "":
		return in.stop("%s has changed since an earlier version of Sluice took it, which did not record its rows", a.what()).
			WithFix("move the rows that are new to a file with a new name, and remove this one")
	case current.Forgotten:
		in.begin(a)
	case once && (grown || hasNoMore || a.content.Rows == 0 || hasAll && (current.Clean || a.content.Rows > current.Source.Rows)):
		in.correct(a)
	case in.Resume && kept == 0 && (repeats > 0 || once && current.Clean && !sameFile):
		in.begin(a).Revision = 1 // so that no shard asks again
	case in.Resume:
		return in.resume(a, last)
	case a.file.Torn:
		return in.stop("%s has grown, and its last row was only half written when it was taken", a.what()).
			WithFix("remove that row from %s, then run with --resume to add it whole, and the rows after it", in.place())
	case !current.Clean || sameFile || a.file.Grown:
		return in.stop("%s has changed, and its last load is unfinished or has rejects", a.what()).WithFix(resumeOrFull)
	case slices.ContainsFunc(a.Own, func(l *loads.Load) bool { return slices.Contains(l.Earlier, a.content) }):
		return in.errPartlyAppended(a)
	case hasAll && in.Plan.Guarded:
		return in.stop("the source has all the rows that were last appended, and more").WithFix(keyOrAppend + "; or run with --resume to add only the new rows")
	case hasAll:
		return in.stop("the source has all the rows that were last appended, and more").WithFix(resumeOrFull)
	case repeats > 0 && in.Plan.Guarded:
		return in.errRepeats(a, repeats)
	case hasNoMore:
		return in.stop("the source has only rows that were last appended, and may be part of the same data").WithFix(resumeOrFull)
	default:
		in.begin(a)
	}
	return nil
}

// resume takes the arrival as a correction of the current load, unless it is plainly another.
func (in appendIntake) resume(a *arrival, last mirror.Tally) error {
	const few = 2
	if last.Missing > few && 2*last.Missing > last.Held {
		return in.stop("%d of the %d rows that have landed are not in this source, so resuming would add them again in their new form", last.Missing, last.Held).
			WithFix("correct only the rejected rows of the original, or run with --full if this is new data")
	}
	if last.Missing > 0 {
		in.Progress.Note(fmt.Sprintf("%d rows that had landed are no longer in the source as they were; they stay in the destination", last.Missing))
	}
	in.correct(a)
	return nil
}

func (in appendIntake) begin(a *arrival) *loads.Load {
	a.load, a.isNew = in.book.Begin(in.Run, a.file.File, a.content), true
	a.load.Append = true
	a.changed = append(a.changed, a.load)
	return a.load
}

// goOn makes the arrival part of a load with the same content.
func (in appendIntake) goOn(a *arrival, l *loads.Load) {
	a.load = l
	if l != a.Current {
		in.book.Revise(l)
	}
	if l != a.Current || !l.Joined || l.File != a.file.File || l.Source != a.content {
		a.changed = append(a.changed, l)
	}
	l.File, l.Source, l.Found, l.Forgotten = a.file.File, a.content, l.Found || l.Forgotten, false
}

// correct makes the arrival a later version of the current load.
func (in appendIntake) correct(a *arrival) {
	const mostKept = 16
	l := a.Current
	in.book.Revise(l)
	l.Earlier = append(l.Earlier[max(len(l.Earlier)-mostKept, 0):], l.Source)
	l.Run, l.File, l.Source = in.Run, a.file.File, a.content
	a.load, a.changed = l, append(a.changed, l)
}

// supersede forgets the rows of the loads before an arrival's, and returns all that it has changed.
// An append that the job did not ask for keeps them, to notice a source that repeats one.
func (in appendIntake) supersede(a *arrival) []*loads.Load {
	for _, l := range listed(a.Own) {
		if l != a.load && (l == a.Current || l.By.Stream == in.book.Stream) && (!in.Plan.Guarded || a.load.Again && l.Source == a.content) {
			l.Forgotten, a.changed = true, append(a.changed, l)
		}
	}
	return a.changed
}

// skipped returns the loads whose rows an arrival does not add again.
func (in appendIntake) skipped(a *arrival) []*loads.Load {
	switch {
	case in.Plan.Guarded && !a.load.Again && a.load.Revision > 0:
		return append(slices.DeleteFunc(listed(a.Own), func(l *loads.Load) bool { return l == a.load }), a.load)
	case a.isNew:
		return nil
	}
	return []*loads.Load{a.load}
}

const (
	resumeOrFull = "run with --resume if it is the same data corrected or extended, to add only the rows that have not landed; or with --full if it is new data, to add every row"
	keyOrAppend  = "set key (--key for copy), or mode: append (--mode append) to add the rows anyway"
)

func (in *intake) stop(format string, args ...any) *fault.Error {
	return fault.Invalidf(in.Plan.Job.Pos, format, args...)
}

func (in appendIntake) errRepeats(a *arrival, rows int) error {
	return in.stop("%s repeats %s that %s has been given before, and with no key they would be there twice", a.what(), words.Plural(rows, "row"), in.place()).
		WithFix(keyOrAppend)
}

func (in appendIntake) errPartlyAppended(a *arrival) error {
	return in.stop("part of %s was appended before another took its place", strings.Replace(a.what(), "the source", "this source", 1)).
		WithFix("run with --full to add every row of it again")
}

func (in appendIntake) errNotOurs() error {
	holds := "holds"
	if in.empty {
		holds = "will hold, from an earlier transfer,"
	}
	return in.stop("%s %s rows that this transfer did not write, and with no key Sluice cannot tell whether the source repeats them", in.place(), holds).
		WithFix(keyOrAppend)
}
