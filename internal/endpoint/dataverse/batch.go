package dataverse

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A call is one request inside a $batch.
type call struct {
	method, path string
	header       string // lines, each with its end
	body         []byte
	// nests marks a call that may write several rows. Only a changeset is documented to make that atomic.
	nests bool
}

// firstRow, as a path, is the row that the first call of the same changeset has created.
const firstRow = "$"

// writeBatch sends each row's calls inside one $batch; several are one transaction,
// and a row with none is done. author may be empty. judge gives each row's error, from its reply.
func (c *Client) writeBatch(ctx context.Context, w endpoint.Write, author string, calls func(row int) []call, judge func(row int, got reply) error) (endpoint.Result, error) {
	var rows []int
	var groups [][]call
	total := 0
	for i := range w.Rows.Len() {
		if group := calls(i); group != nil {
			rows, groups, total = append(rows, i), append(groups, group), total+len(group)
		}
	}
	if rows == nil {
		return endpoint.Result{}, nil
	}
	boundary := "batch_" + rand.Text()
	header, outer := c.writeHeader(author), c.writeHeader(author)
	outer.Set("Prefer", "odata.continue-on-error")
	got, err := c.send(ctx, w.User, request{
		method: http.MethodPost, path: "$batch", header: outer,
		contentType: `multipart/mixed; boundary="` + boundary + `"`, body: batchBody(groups, header, boundary),
	})
	if err != nil {
		return endpoint.Result{}, err
	}
	mediaType, params, _ := mime.ParseMediaType(got.header.Get("Content-Type"))
	if mediaType != "multipart/mixed" {
		return endpoint.Result{}, batchFailure(got, total, author != "")
	}
	parts, err := readParts(bytes.NewReader(got.body), params["boundary"], true)
	// A $batch that stops may list the failed part alone, without saying which it was.
	misaligned := len(parts) > len(rows) || len(parts) < min(len(rows), 2) && (got.status != http.StatusOK || len(parts) == 0)
	if err != nil || misaligned {
		return endpoint.Result{}, &fault.Error{
			Class: fault.Unknown, Msg: "the answer to a $batch does not account for its requests", Wait: retryAfter(got.header), Err: err,
		}
	}

	var result endpoint.Result
	for k, row := range rows {
		err := errUnanswered
		if k < len(parts) {
			err = judge(row, parts[k])
		}
		if err == nil {
			continue
		}
		if e := fault.As(err); e.Class == fault.Throttled {
			e.Wait = cmp.Or(e.Wait, retryAfter(got.header))
		}
		result.Failed = append(result.Failed, endpoint.Failure{Row: row, Err: err})
	}
	return result, nil
}

var errUnanswered error = &fault.Error{Class: fault.Unknown, Msg: "a $batch stopped before its end"}

// batchFailure is the error of a $batch that was not taken apart. No row is to
// blame for that, unless the rows name an author.
func batchFailure(got reply, calls int, authored bool) error {
	err := got.failure()
	if err == nil {
		return errUnanswered
	}
	switch e := fault.As(err); {
	case got.status == http.StatusBadRequest && calls > maxParts:
		e.Class = fault.TooLarge
	case e.Class == fault.BadRow && !authored:
		e.Class = fault.Fatal
	}
	return err
}

func batchBody(groups [][]call, header http.Header, boundary string) []byte {
	// Which headers count in a part, and which on the outer request, is not documented.
	var shared strings.Builder
	_ = header.Write(&shared) // a Builder cannot fail
	var b []byte
	ids, first := 0, 0 // the last Content-ID, and that of the changeset's first call
	add := func(boundary, id string, c call) {
		target := apiPath + c.path
		if c.path == firstRow {
			target = firstRow + strconv.Itoa(first)
		}
		b = append(b, "--"+boundary+"\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n"+id+"\r\n"...)
		b = append(b, c.method+" "+target+" HTTP/1.1\r\n"+shared.String()+c.header...)
		if c.body != nil {
			b = append(b, "Content-Type: application/json; type=entry\r\n"...)
		}
		b = append(append(append(b, "\r\n"...), c.body...), "\r\n"...)
	}
	for i, all := range groups {
		if len(all) == 1 && !all[0].nests {
			add(boundary, "", all[0])
			continue
		}
		changeset := fmt.Sprintf("changeset_%d_%s", i, boundary)
		b = append(b, "--"+boundary+"\r\nContent-Type: multipart/mixed; boundary=\""+changeset+"\"\r\n\r\n"...)
		first = ids + 1
		for _, c := range all {
			ids++
			add(changeset, fmt.Sprintf("Content-ID: %d\r\n", ids), c)
		}
		b = append(b, "--"+changeset+"--\r\n"...)
	}
	return append(b, "--"+boundary+"--\r\n"...)
}

// readParts splits the answer to a $batch. A changeset counts as one part: its
// failure if it has one. Changesets are read only at the top.
func readParts(body io.Reader, boundary string, top bool) ([]reply, error) {
	var parts []reply
	in := multipart.NewReader(body, boundary)
	buffered := bufio.NewReader(nil)
	for {
		part, err := in.NextRawPart()
		if err == io.EOF {
			return parts, nil
		} else if err != nil {
			return nil, err
		}
		if mediaType, params, _ := mime.ParseMediaType(part.Header.Get("Content-Type")); top && mediaType == "multipart/mixed" {
			inner, err := readParts(part, params["boundary"], false)
			if err != nil || len(inner) == 0 {
				return nil, cmp.Or(err, io.ErrUnexpectedEOF)
			}
			parts = append(parts, slices.MaxFunc(inner, func(a, b reply) int { return a.status - b.status }))
			continue
		}
		// The blank line after the headers may have been taken as part of the boundary.
		buffered.Reset(io.MultiReader(part, strings.NewReader("\r\n\r\n")))
		resp, err := http.ReadResponse(buffered, nil)
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(resp.Body)
		if err != nil {
			return nil, err
		}
		parts = append(parts, reply{resp.StatusCode, resp.Header, content})
	}
}
