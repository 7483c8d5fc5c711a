package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/verify"
)

// A Verification is how a job's destinations compare with its sources.
type Verification struct {
	// Run is the job's last, which keeps the verification for its report.
	Run       string            `json:"run,omitempty"`
	Status    Status            `json:"status"`
	Error     string            `json:"error,omitempty"`
	Started   time.Time         `json:"started"`
	Seconds   float64           `json:"seconds"`
	Transfers []TransferVerdict `json:"transfers"`
}

// A TransferVerdict is the verification of one transfer.
type TransferVerdict struct {
	Name string `json:"name"`
	// Time is when it began to be read.
	Time time.Time `json:"time,omitzero"`
	verify.Verdict
	// Repaired rows were missing or different, and no longer are.
	Repaired int64  `json:"repaired"`
	Mapping  string `json:"mapping,omitempty"`
	// Samples are the first differences of each kind.
	Samples []verify.Difference `json:"samples,omitempty"`
	Notes   []string            `json:"notes,omitempty"`
}

// Wrong counts the rows that are missing, different or extra.
func (t TransferVerdict) Wrong() int64 { return t.Missing + t.Different + t.Extra }

// Compared reports whether the destination could be read back, and had a source to be compared with.
func (t TransferVerdict) Compared() bool { return t.Mapping != "" }

// Clean reports whether nothing is missing, different or extra.
func (v Verification) Clean() bool {
	return v.Status == OK && !slices.ContainsFunc(v.Transfers, func(t TransferVerdict) bool { return t.Wrong() > 0 })
}

// sampledDifferences is how many of each kind a verdict keeps.
const sampledDifferences = 20

// Found is told of every difference.
type Found func(transfer string, d verify.Difference) error

// Verify reads the destinations back and compares them with the mapped sources.
// With repair it first rewrites what is missing or different. found may be nil.
func Verify(ctx context.Context, j *job.Job, opts Options, repair bool, found Found) (Verification, error) {
	v := Verification{Started: time.Now().UTC().Truncate(time.Millisecond), Transfers: []TransferVerdict{}}
	var before []TransferVerdict
	var err error
	if repair {
		before, err = verifyAll(ctx, j, opts, nil)
		if err == nil {
			err = mend(ctx, j, opts, before)
		}
	}
	if err == nil {
		v.Transfers, err = verifyAll(ctx, j, opts, found)
	}
	for i := range min(len(before), len(v.Transfers)) {
		t := &v.Transfers[i]
		t.Repaired = max(before[i].Missing+before[i].Different-t.Missing-t.Different, 0)
	}
	v.Status, v.Seconds = statusOf(ctx, err), rounded(time.Since(v.Started).Seconds())
	if err != nil {
		v.Error = err.Error()
		return v, err
	}
	return v, v.store(ctx, j, opts.State)
}

// store adds the verification to the job's last run, if it has one.
func (v *Verification) store(ctx context.Context, j *job.Job, location string) error {
	store, err := ReadState(ctx, j, location)
	if err != nil {
		return err
	}
	defer store.Close()
	last, err := History{store, j}.Find(ctx, "")
	if fault.Is(err, fault.Invalid) {
		return nil
	} else if err != nil {
		return err
	}
	v.Run = last.Summary.Run
	all := *v
	if last.Verification != nil { // of other transfers, perhaps
		all.Transfers = slices.Concat(slices.DeleteFunc(last.Verification.Transfers, func(old TransferVerdict) bool {
			return slices.ContainsFunc(v.Transfers, func(t TransferVerdict) bool { return t.Name == old.Name })
		}), v.Transfers)
	}
	encoded, err := json.Marshal(all)
	if err != nil {
		return err
	}
	return store.RecordVerification(ctx, v.Run, encoded)
}

// mend runs again the transfers that are not as they should be, comparing every row and deleting none.
func mend(ctx context.Context, j *job.Job, opts Options, verdicts []TransferVerdict) error {
	opts.Transfers, opts.Full, opts.KeepRows = nil, true, true
	mended := map[string]bool{}
	for _, v := range verdicts {
		t := j.Transfer(v.Name)
		// A row may have been rejected for want of a parent, and a later transfer must again have the last word.
		address := j.Address(t.Destination())
		if wrong := v.Missing+v.Different > 0; mendable(t) && (wrong || len(mended) > 0 && v.Rejected > 0 || mended[address]) {
			opts.Transfers, mended[address] = append(opts.Transfers, v.Name), true
		}
	}
	if opts.Transfers == nil {
		return nil
	}
	r, err := Prepare(ctx, j, opts)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = r.Execute(ctx)
	return err
}

// mendable reports whether running a transfer again adds no row twice.
func mendable(t *job.Transfer) bool {
	return len(t.Key) > 0 || t.To.Relationship != "" || t.Mode == endpoint.Replace || t.To.File != "" && !strings.HasSuffix(t.To.File, "/")
}

// A verifier compares the destinations of planned transfers with their sources.
type verifier struct {
	job       *job.Job
	selection *selection
	opener    *opener
	planner   *planner
	forEngine func(*Transfer) engine.Transfer
	// lacking counts, for each row of a table, the transfers so far whose sources lack it.
	lacking map[endpoint.Place]map[data.Key]int
}

func verifyAll(ctx context.Context, j *job.Job, opts Options, found Found) (verdicts []TransferVerdict, err error) {
	r, err := inspect(ctx, j, opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	scratch, err := state.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()

	vf := &verifier{
		job: r.job, selection: r.selection, opener: r.opener, planner: r.planner, forEngine: r.loader.forEngine,
		lacking: map[endpoint.Place]map[data.Key]int{},
	}
	synced, err := r.inspector().verifySyncs(ctx, found)
	if err != nil {
		return nil, err
	}
	for _, t := range r.Transfers {
		if t.sync != nil {
			verdicts = append(verdicts, *synced[t.Job.Name])
			continue
		}
		v := TransferVerdict{Name: t.Job.Name, Time: time.Now().UTC()}
		t.stream, err = scratch.Claim(ctx, r.session.claim(t))
		if err == nil {
			err = vf.verify(ctx, t, &v, found)
		}
		verdicts = append(verdicts, v)
		if err != nil {
			return verdicts, fmt.Errorf("%s: %w", t.Job.Name, cmp.Or(context.Cause(ctx), err))
		}
	}
	return verdicts, nil
}

func (vf *verifier) verify(ctx context.Context, t *Transfer, v *TransferVerdict, found Found) (err error) {
	if t.Plan == nil {
		if err := vf.planner.plan(ctx, t, false); err != nil || t.Plan == nil {
			return err
		}
	}
	defer t.inputs.close()
	sampled := map[string]int{}
	labels := &labeller{connections: vf.opener.connections, plan: t.Plan, labelled: func(d verify.Difference) error {
		d = discreet(t.Plan, d)
		sampled[d.Kind]++
		if sampled[d.Kind] <= sampledDifferences {
			v.Samples = append(v.Samples, d)
		}
		if found == nil {
			return nil
		}
		return found(v.Name, d)
	}}
	met := map[string]int{}
	c := verify.Check{Found: func(d verify.Difference) error {
		met[d.Kind]++
		if found == nil && met[d.Kind] > sampledDifferences {
			return nil // nobody will see it
		}
		return labels.add(ctx, d)
	}}
	c.Reader, err = vf.readBack(t)
	if c.Reader == nil {
		v.Notes = append(v.Notes, "not verified: "+t.To+" cannot be read back")
		return err
	}
	vf.shareExtras(t, &c, v)
	v.Verdict, err = verify.Run(ctx, vf.forEngine(t), c)
	if v.Missing > 0 && !mendable(t.Job) {
		v.Notes = append(v.Notes, "with no key, a row that was changed counts as missing and as extra, and cannot be repaired")
	}
	if err == nil {
		err = labels.flush(ctx)
	}
	v.Mapping = t.mapping()
	slices.SortStableFunc(v.Samples, func(a, b verify.Difference) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Key, b.Key))
	})
	return err
}

// shareExtras makes a row extra only if every transfer into its table lacks it. The last of them reports it.
func (vf *verifier) shareExtras(t *Transfer, c *verify.Check, v *TransferVerdict) {
	address, table := vf.job.Address(t.Job.Destination()), t.destination.Describe()
	c.IsExtra = func(data.Key) bool { return false }
	var sharing []*Transfer
	for _, other := range vf.job.Transfers {
		i := slices.IndexFunc(vf.selection.transfers, func(o *Transfer) bool { return o.Job.Name == other.Name })
		switch {
		case !strings.EqualFold(vf.job.Address(other.Destination()), address), other.Mode == endpoint.UpdateOnly, job.OtherSheets(other.To.Sheet, t.Job.To.Sheet):
		case i < 0 || vf.selection.transfers[i].Plan == nil:
			v.Notes = append(v.Notes, "extra rows were not looked for, since "+other.Name+" loads the same table")
			return
		default:
			sharing = append(sharing, vf.selection.transfers[i])
		}
	}
	if !slices.Contains(sharing, t) { // it only updates, so other rows are none of its business
		return
	}
	for i := 0; len(sharing) > 1 && i < len(sharing); i++ {
		l := sharing[i].Plan.Load
		if len(l.Key) > 0 {
			l.Schema = l.Schema.Project(l.Key)
		}
		c.Identity = append(c.Identity, l.Schema.Names()...)
	}
	if vf.lacking[table.Place] == nil {
		vf.lacking[table.Place] = map[data.Key]int{}
	}
	lacks, turn := vf.lacking[table.Place], slices.Index(sharing, t)
	c.IsExtra = func(row data.Key) bool {
		if lacks[row] == turn && turn < len(sharing)-1 {
			lacks[row]++
			return false
		}
		return lacks[row] == turn
	}
}

// readBack returns the reader of a transfer's destination, or nil if it has none.
func (vf *verifier) readBack(t *Transfer) (endpoint.Reader, error) {
	to := t.Job.To
	if reader := t.destination.Features().Reader; reader != nil {
		return reader, nil
	}
	if to.File == "" {
		return nil, nil
	}
	return vf.opener.files.ReadBack(to), nil
}
