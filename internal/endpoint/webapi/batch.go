package webapi

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// A Call is one request inside a $batch.
type Call struct {
	Method string
	// Path is below the root, or starts with [FirstRow].
	Path string
	// IfMatch and Prefer are headers, unless they are empty.
	IfMatch, Prefer string
	Body            []byte
	// Atomic gives a call a changeset even if it is alone. Only that is sure to make one that writes several rows atomic.
	Atomic bool
}

// FirstRow, at the start of a path, is the row that the first call of the same group has created.
const FirstRow = "$"

// A Batch is groups of calls. Each group is one transaction, and one that fails does not stop the others.
type Batch struct {
	Groups [][]Call
	// Header goes with each call, and with the whole: which of them counts is not documented.
	Header http.Header
	// Base is put before each path.
	Base string
}

// target returns the address of a call, given the id of its group's first.
func (b Batch) target(c Call, first int) string {
	rest, isRelative := strings.CutPrefix(c.Path, FirstRow)
	if isRelative {
		return FirstRow + strconv.Itoa(first) + rest
	}
	return b.Base + c.Path
}

func (b Batch) request(contentType string, body []byte) Request {
	header := http.Header{"Prefer": {"odata.continue-on-error"}}
	maps.Copy(header, b.Header)
	return Request{Method: http.MethodPost, Path: "$batch", Header: header, ContentType: contentType, Body: body}
}

// Multipart returns the request in the format of OData 4.0. entryType is the content type of each body.
func (b Batch) Multipart(entryType string) Request {
	var shared strings.Builder
	_ = b.Header.Write(&shared) // a Builder cannot fail
	const usualBytes = 256      // of a call, apart from its body
	out := make([]byte, 0, len(b.Groups)*(usualBytes+shared.Len()))
	write := func(texts ...string) {
		for _, text := range texts {
			out = append(out, text...)
		}
	}
	header := func(name, value string) {
		if value != "" {
			write(name, ": ", value, "\r\n")
		}
	}
	ids, first := 0, 0 // the last Content-ID, and that of the changeset's first call
	add := func(boundary, id string, c Call) {
		write("--", boundary, "\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n")
		header("Content-ID", id)
		write("\r\n", c.Method, " ", b.target(c, first), " HTTP/1.1\r\n", shared.String())
		header("If-Match", c.IfMatch)
		header("Prefer", c.Prefer)
		if c.Body != nil {
			header("Content-Type", entryType)
		}
		out = append(append(append(out, "\r\n"...), c.Body...), "\r\n"...)
	}
	unique := rand.Text()
	boundary := "batch_" + unique
	for i, group := range b.Groups {
		if len(group) == 1 && !group[0].Atomic {
			add(boundary, "", group[0])
			continue
		}
		changeset := fmt.Sprintf("changeset_%d_%s", i, unique)
		out = append(out, "--"+boundary+"\r\nContent-Type: multipart/mixed; boundary="+changeset+"\r\n\r\n"...)
		first = ids + 1
		for _, c := range group {
			ids++
			add(changeset, strconv.Itoa(ids), c)
		}
		out = append(out, "--"+changeset+"--\r\n"...)
	}
	return b.request("multipart/mixed; boundary="+boundary, append(out, "--"+boundary+"--\r\n"...))
}

// A Part is the answer to one group: its failure if it has one, or else the reply to its first call.
type Part struct {
	Reply
	// ContentID is that of the call, or 0 if the answer does not say. Calls in changesets count from 1.
	ContentID int
	// Replies counts those that the group was given.
	Replies int
}

// Parts takes apart the answer to a multipart $batch. isBatch is false if it is something else.
func (r Reply) Parts() (parts []Part, isBatch bool, err error) {
	boundary, isBatch := boundaryOf(r.Header.Get("Content-Type"))
	if !isBatch {
		return nil, false, nil
	}
	parts, err = readParts(bytes.NewReader(r.Body), boundary, true)
	return parts, true, err
}

// readParts reads changesets only at the top.
func readParts(body io.Reader, boundary string, top bool) ([]Part, error) {
	var parts []Part
	in := multipart.NewReader(body, boundary)
	buffered := bufio.NewReader(nil)
	var raw bytes.Buffer
	var lastRaw []byte
	var reply Reply
	for {
		part, err := in.NextRawPart()
		if err == io.EOF {
			return parts, nil
		} else if err != nil {
			return nil, err
		}
		if boundary, isChangeset := boundaryOf(part.Header.Get("Content-Type")); top && isChangeset {
			inner, err := readParts(part, boundary, false)
			if err != nil || len(inner) == 0 {
				return nil, cmp.Or(err, io.ErrUnexpectedEOF)
			}
			parts = append(parts, summary(inner))
			continue
		}
		raw.Reset()
		if _, err := raw.ReadFrom(part); err != nil {
			return nil, err
		}
		// The replies to deletes are all alike.
		if reply.Status == 0 || !bytes.Equal(raw.Bytes(), lastRaw) {
			lastRaw = append(lastRaw[:0], raw.Bytes()...)
			// The blank line after the headers may have been taken as part of the boundary.
			raw.WriteString("\r\n\r\n")
			buffered.Reset(&raw)
			reply, err = readReply(buffered)
			if err != nil {
				return nil, err
			}
		}
		id := 0
		if text := cmp.Or(part.Header.Get("Content-Id"), reply.Header.Get("Content-Id")); text != "" {
			id, _ = strconv.Atoi(text)
		}
		parts = append(parts, Part{reply, id, 1})
	}
}

func readReply(in *bufio.Reader) (Reply, error) {
	resp, err := http.ReadResponse(in, nil)
	if err != nil {
		return Reply{}, err
	}
	content, err := io.ReadAll(resp.Body)
	return Reply{resp.StatusCode, resp.Header, content}, err
}

// boundaryOf returns that of a multipart content type.
func boundaryOf(contentType string) (boundary string, isMultipart bool) {
	if contentType == "application/http" { // which spares parsing that of each reply
		return "", false
	}
	mediaType, params, _ := mime.ParseMediaType(contentType)
	return params["boundary"], mediaType == "multipart/mixed"
}

// summary returns the part that speaks for a group's replies, which may come in any order.
func summary(replies []Part) Part {
	// A call that failed only because another did has status 424.
	weight := func(p Part) int {
		switch {
		case p.OK():
			return 2
		case p.Status == http.StatusFailedDependency:
			return 1
		}
		return 0
	}
	part := slices.MinFunc(replies, func(a, b Part) int { return cmp.Or(weight(a)-weight(b), a.ContentID-b.ContentID) })
	part.Replies = 0
	for _, p := range replies {
		part.Replies += p.Replies
	}
	return part
}
