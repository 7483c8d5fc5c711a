package serve

import (
	"bytes"
	"context"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
)

// eachRejects visits the open rejects of each transfer that has any.
func (j *served) eachRejects(ctx context.Context, visit func(transfer string, rejects []data.Reject)) error {
	current := j.job()
	for _, t := range current.Transfers {
		rejects, err := runner.Rejects(ctx, j.store, current, &t, false)
		if err != nil {
			return err
		}
		if len(rejects) > 0 {
			visit(t.Name, rejects)
		}
	}
	return nil
}

// A rejectSearch is the open rejects that hold some text.
type rejectSearch struct {
	Job, Text string
	// Open counts them all, whatever they hold.
	Open   int64
	Found  []transferReject
	Causes []transferCause
}

type transferReject struct {
	Transfer string
	data.Reject
	Choice *choice
}

type transferCause struct {
	Transfer string
	runner.Cause
}

// searchRejects looks in every cell, in any letter case.
func (c console) searchRejects(r *http.Request) (rejectSearch, error) {
	j, err := c.server.requested(r)
	if err != nil {
		return rejectSearch{}, err
	}
	s := rejectSearch{Job: j.name, Text: strings.TrimSpace(r.FormValue("q"))}
	wanted := strings.ToLower(s.Text)
	holds := func(cell string) bool { return strings.Contains(strings.ToLower(cell), wanted) }
	err = j.eachRejects(r.Context(), func(transfer string, rejects []data.Reject) {
		s.Open += int64(len(rejects))
		rejects = slices.DeleteFunc(rejects, func(reject data.Reject) bool {
			return wanted != "" && !slices.ContainsFunc(report.RejectCells(transfer, reject), holds)
		})
		for _, reject := range rejects {
			s.Found = append(s.Found, transferReject{transfer, reject, choiceOf(j.job(), transfer, reject)})
		}
		for _, cause := range runner.Causes(rejects) {
			s.Causes = append(s.Causes, transferCause{transfer, cause})
		}
	})
	return s, err
}

const (
	rejectsOnAPage = 50
	causesShown    = 20
)

func (c console) rejects(w http.ResponseWriter, r *http.Request) error {
	s, err := c.searchRejects(r)
	if err != nil {
		return err
	}
	pages := max((len(s.Found)+rejectsOnAPage-1)/rejectsOnAPage, 1)
	number, _ := strconv.Atoi(r.FormValue("page")) // any other text means the first
	number = min(max(number, 1), pages)
	first := (number - 1) * rejectsOnAPage
	s.Causes = s.Causes[:min(len(s.Causes), causesShown)]
	return c.render(w, "rejects", page{Title: "Rejects of " + s.Job, Live: true, Body: map[string]any{
		"Search": s, "Matches": int64(len(s.Found)), "Rows": s.Found[first:min(first+rejectsOnAPage, len(s.Found))],
		"Page": number, "Pages": pages, "Previous": number - 1, "Next": number + 1,
	}})
}

// downloadRejects answers with the rejects that a search finds, in the format that the path ends in.
func (c console) downloadRejects(w http.ResponseWriter, r *http.Request) error {
	s, err := c.searchRejects(r)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	extension := path.Ext(r.URL.Path)
	ctx, done := patiently(r)
	defer done()
	columns, rows := report.RejectTable(c.server.job(s.Job).withSourceLines(ctx, s.Found))
	export, err := report.ExportTo(&file, extension, columns...)
	if err == nil {
		err = export.AddAll(rows)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", downloads[extension])
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": s.Job + "-rejects" + extension}))
	_, _ = file.WriteTo(w) // the client has gone
	return nil
}

// downloads has the media type of each format.
var downloads = map[string]string{
	".csv":  "text/csv; charset=utf-8",
	".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
