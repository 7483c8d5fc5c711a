package simulator

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	maxElasticPage = 500
	partitionID    = "partitionid"
	bulkDetails    = "Microsoft.PowerApps.CDS.ErrorDetails.Plugin.BulkApiErrorDetails"
)

// partitioned adds what every elastic table has.
func partitioned(def Table) Table {
	def.Columns = append([]Column{{Name: partitionID, Label: "Partition Id", Type: Text, MaxLength: 100, NoUpdate: true}}, def.Columns...)
	def.Keys = append([]Key{{Name: "keyfornosqlentitywithpkpartitionid", Columns: []string{def.ID, partitionID}}}, def.Keys...)
	return def
}

func (sc *schema) pageLimit() int {
	if sc.Elastic {
		return maxElasticPage
	}
	return maxPage
}

// inPartition is what an elastic row is stored under. One id may be in several
// partitions, so the id that clients see is a value like any other.
func inPartition(id guid, partition string) guid {
	if partition == "" {
		return id
	}
	return namedGUID(id.String(), partition)
}

// partitionAddress adds to an id the partition that a URL's query names.
func (t *table) partitionAddress(at address, o options) address {
	partition, ok := o["partitionId"]
	if !t.Elastic || !ok {
		return at
	}
	delete(o, "partitionId")
	if at.key != nil {
		return at
	}
	key := t.keys[0]
	return address{key: key, values: []cell{{column: t.id, text: at.id.String()}, {column: key.columns[1], text: partition}}}
}

// partition addresses w by its id and partition, wherever the request gave them.
func (w *write) partition() {
	t := w.table
	id, partition := w.at.id, draft(w.cells).get(t.byName[partitionID])
	if w.at.key == t.keys[0] {
		id, _ = parseGUID(w.at.values[0].text)
		partition = w.at.values[1]
	}
	if id == (guid{}) {
		id = randomGUID()
	}
	w.at = address{id: inPartition(id, partition.text)}
	w.identifiers = []cell{{column: t.id, text: id.String()}, partition}
}

// A failure is one target's entry in Plugin.BulkApiErrorDetails.
type failure struct {
	RequestIndex int
	ID           string `json:"Id"`
	StatusCode   int
}

// applyEach applies the targets of a bulk message to an elastic table, where each
// stands or falls alone. It returns the reply if any fell.
func (s *Server) applyEach(tx *txn, op *operation) *reply {
	var failures []failure
	var first error
	for i := range op.writes {
		w, before := &op.writes[i], tx.savepoint()
		err := w.err
		if err == nil {
			err = tx.applyAll(op.writes[i : i+1])
		}
		if err != nil {
			tx.rollback(before)
			first = cmp.Or(first, err)
			failures = append(failures, failure{i, w.identifiers[0].text, storageStatus(err)})
		} else if w.table.quirks.ListAllTargets {
			failures = append(failures, failure{i, w.identifiers[0].text, http.StatusOK})
		}
	}
	if first == nil {
		return nil
	}
	for i := 0; s.config.Quirks.ListAllTargets && i < len(failures); i++ {
		failures[i].RequestIndex++
	}
	details := map[string]string{}
	if op.request.annotations().include(bulkDetails) {
		text, _ := json.Marshal(failures) // numbers and ids cannot fail to encode
		details["@"+bulkDetails] = string(text)
	}
	return s.detailedErrorReply(first, details)
}

// storageStatus is the status that the store behind elastic tables gives for an error.
func storageStatus(err error) int {
	e, ok := errors.AsType[*apiError](err)
	switch {
	case !ok:
		return http.StatusInternalServerError
	case e.problem == duplicateID:
		return http.StatusConflict
	}
	return e.status
}

const sessionPrefix = "0:-1#"

// giveSession marks the reply to a write of an elastic table with the version
// that a later read can ask to see.
func (tx *txn) giveSession(op *operation, rep *reply) {
	if len(op.writes) > 0 && op.writes[0].table.Elastic {
		rep.header.Set("x-ms-session-token", sessionPrefix+strconv.FormatUint(tx.store.version, 10))
	}
}

// checkSession refuses a session token that was never given. Reads here are
// never stale, so a sound one changes nothing.
func (tx *txn) checkSession(r *request) error {
	token := r.header.Get("MSCRM.SessionToken")
	if token == "" {
		return nil
	}
	digits, ok := strings.CutPrefix(token, sessionPrefix)
	if version, err := strconv.ParseUint(digits, 10, 64); !ok || err != nil || version > tx.store.version {
		return badArgument.errorf("The session token '%s' is not one that the service gave.", token)
	}
	return nil
}
