package dataverse

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format/jsonl"
)

func (a *attempt) sendBulk(ctx context.Context) error {
	op, body := a.operations[a.w.Op], a.bulkBody()
	if body == nil {
		return nil
	}
	got, err := a.api.Call(ctx, a.w.User, webapi.Request{
		Method: http.MethodPost, Path: a.EntitySetName + "/Microsoft.Dynamics.CRM." + op.message,
		Header: a.writeHeader(a.author()), ContentType: "application/json", Body: body,
	})
	if lacksMessage(err) {
		op.inBulk.Store(false)
		return &fault.Error{Class: fault.Rerouted, Msg: "the table does not support " + op.message}
	}
	if err == nil && a.w.Op == endpoint.Create {
		return a.removeStrays(ctx, otherIDs(got, a.w.IDs))
	}
	err = a.explain(err, 0, a.w.Rows.Len())
	if err != nil && a.elastic() {
		return partly(err, a.w)
	}
	return err
}

// bulkBody returns nil if no row has anything to send.
func (a *attempt) bulkBody() []byte {
	const open = `{"Targets":[`
	w, start := a.w, `{"@odata.type":"Microsoft.Dynamics.CRM.`+a.LogicalName+`"`
	body := append(make([]byte, 0, w.Rows.Size()+w.Rows.Len()*(2*len(start)+16*len(a.loaded))), open...)
	for i := range w.Rows.Len() {
		if w.Op == endpoint.Update && a.passages[i].empty() {
			continue
		}
		body = a.appendID(append(appendComma(body), start...), w.IDs[i])
		if w.Op != endpoint.Delete {
			body = a.appendRow(body, i)
		} else if k := slices.Index(a.key, partitionColumn); k >= 0 {
			body = jsonl.AppendValue(appendName(body, partitionColumn), w.Rows.Cols[k].At(i))
		}
		body = append(body, '}')
	}
	if len(body) == len(open) {
		return nil
	}
	return append(body, "]}"...)
}

// partly reclassifies the error of an elastic table, which has no transaction
// to undo the other rows. Which rows failed is told in a form that is not
// documented, so the engine finds out by reading.
func partly(err error, w endpoint.Write) error {
	switch e := fault.As(err); {
	case w.Op == endpoint.Delete && w.Rows.Len() == 1 && webapi.Refused(err).Code == codeNotFound:
		return nil
	case e.Class == fault.BadRow:
		e.Class = fault.Partial
	case e.Class == fault.Contended, webapi.Refused(err).Code == "429":
		e.Class = fault.Unknown
	}
	return err
}

// lacksMessage recognises the answers of tables that have no bulk messages.
// Some are known only by their words.
func lacksMessage(err error) bool {
	if err == nil {
		return false
	}
	detail := fault.As(err).Detail
	return webapi.Refused(err).Code == codeUnsupported ||
		strings.Contains(detail, "is not enabled on the entity") || strings.Contains(detail, "does not support entities of type")
}
