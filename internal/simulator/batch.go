package simulator

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

const (
	maxBatch      = 1000
	maxSmallBatch = 250
)

// planBatch fails only if the batch as a whole is unreadable. What is wrong
// with a single request in it is that part's answer.
func (s *Server) planBatch(outer *request) (*job, error) {
	parts, err := splitParts(outer.header, outer.body)
	if err != nil {
		return nil, err
	}
	j := &job{name: "Batch", cost: capacity.Read, batch: true}
	preference, ok := outer.preference("odata.continue-on-error")
	j.continueOnError = ok && preference != "false"
	room := maxBatch
	if s.config.Quirks.SmallBatches {
		room = maxSmallBatch
	}
	limit := room
	for _, part := range parts {
		st, err := s.planStep(outer, part)
		if err != nil {
			return nil, err
		}
		room -= len(st.operations)
		if room < 0 {
			return nil, badPayload.errorf("The current batch message contains too many parts. Only batch messages with a maximum number of '%d' query operations and change sets are allowed.", limit)
		}
		for _, op := range st.operations {
			if op.cost != capacity.Read {
				j.cost, j.rows = capacity.Batch, j.rows+max(1, op.rows())
			}
		}
		if len(st.operations) > 0 {
			j.steps = append(j.steps, st)
		}
	}
	return j, nil
}

func (s *Server) planStep(outer *request, part string) (st step, err error) {
	header, content, err := cutHeader(part)
	if err != nil {
		return st, err
	}
	parts := []string{part}
	st.changeset = strings.HasPrefix(header.Get("Content-Type"), "multipart/")
	if st.changeset {
		// The line end after the closing delimiter went to the batch's next one.
		if parts, err = splitParts(header, content+crlf); err != nil {
			return st, err
		}
	}
	for _, part := range parts {
		r, err := s.innerRequest(outer, part)
		switch {
		case err != nil:
			return st, err
		case st.changeset && r.method == http.MethodGet:
			return st, badPayload.errorf("A changeset may not hold a GET.")
		case st.find(r.contentID) != nil:
			return st, badPayload.errorf("The Content-ID '%s' is used twice in one changeset.", r.contentID)
		}
		st.operations = append(st.operations, s.planInner(r, st))
	}
	return st, nil
}

func (s *Server) innerRequest(outer *request, part string) (*request, error) {
	header, content, err := cutHeader(part)
	if err != nil {
		return nil, err
	}
	r, err := parseInner(header, content)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(r.target, "$batch") {
		return nil, badPayload.errorf("A batch may not hold another batch.")
	}
	r.origin, r.root, r.user = outer.origin, outer.root, outer.user
	if s.config.Quirks.InheritHeaders {
		for name, values := range outer.header {
			if r.header[name] == nil && !strings.HasPrefix(name, "Content-") {
				r.header[name] = values
			}
		}
	}
	if s.config.Quirks.OuterCaller {
		for _, name := range []string{"CallerObjectId", "MSCRMCallerID"} {
			r.header.Set(name, outer.header.Get(name))
		}
	}
	return r, nil
}

// planInner plans one request of a step, in which $n names an earlier one's row.
func (s *Server) planInner(r *request, st step) *operation {
	r.changeset = st
	err := r.parseTarget(&s.config.Quirks)
	if err != nil || !strings.HasPrefix(r.target, "$") {
		return s.planOperation(r, err)
	}
	op := s.planOperation(r, badMethod.errorf("%s is not allowed on a row.", r.method))
	ref, err := st.reference(r.segments[0])
	verb, ok := map[string]verb{http.MethodPatch: upsert, http.MethodDelete: remove}[r.method]
	switch {
	case err != nil:
		op.err = err
	case len(r.segments) > 1:
		op.err = planRelated(op, ref, r.segments[1:])
	case ok:
		op.err = planWrite(op, write{table: ref.table, verb: verb, earlier: ref.write})
	}
	return op
}

// reference reads $n, the row written by the operation whose Content-ID is n.
func (st step) reference(text string) (reference, error) {
	op := st.find(text[1:])
	if op == nil || len(op.writes) != 1 || op.writes[0].table.joins != nil {
		return reference{}, badPayload.errorf("Content-ID Reference: '%s' does not exist in the batch context.", text)
	}
	return reference{table: op.writes[0].table, write: &op.writes[0]}, nil
}

func (st step) find(contentID string) *operation {
	i := slices.IndexFunc(st.operations, func(op *operation) bool { return op.request.contentID == contentID })
	if i < 0 || contentID == "" {
		return nil
	}
	return st.operations[i]
}

func (s *Server) batchReply(j *job, outcomes []outcome) *reply {
	q, status := &s.config.Quirks, http.StatusOK
	if last := len(outcomes) - 1; last >= 0 && outcomes[last].culprit != nil && !j.continueOnError {
		status = outcomes[last].replies[0].status
		if q.OmitEarlierParts {
			outcomes = outcomes[last:]
		}
	}
	batch := newMultipart("batchresponse_")
	for _, out := range outcomes {
		answered := out.step.operations
		if out.culprit != nil {
			answered = []*operation{out.culprit}
		}
		into := batch
		if out.step.changeset && (out.culprit == nil || !q.BareChangesetError) {
			into = newMultipart("changesetresponse_")
		}
		for i, op := range answered {
			into.addReply(out.replies[i], op.request.contentID)
		}
		if into != batch {
			batch.addNested(into)
		}
	}
	rep := newReply(status, batch.contentType(), batch.close())
	if j.continueOnError {
		rep.header.Set("Preference-Applied", "odata.continue-on-error")
	}
	return rep
}
