package odatatest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
)

// batch answers a $batch. Business Central takes only JSON, and the others only multipart.
func (s *Server) batch(r request) response {
	mediaType, params, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	var groups [][]request
	var err error
	limit, write := 5000, writeMultipart
	switch isCentral := s.Product == BusinessCentral; {
	case isCentral && mediaType == "application/json":
		groups, err = readJSON(r.body)
		limit, write = 100, writeJSON
	case !isCentral && mediaType == "multipart/mixed":
		groups, err = readMultipart(bytes.NewReader(r.body), params["boundary"])
	default:
		return s.failure(http.StatusUnsupportedMediaType, "BadRequest", "The content type is not supported.")
	}
	calls := slices.Concat(groups...)
	if err != nil || len(calls) > cmp.Or(s.MaxCalls, limit) {
		return s.failure(http.StatusBadRequest, "BadRequest", "The batch is too long, or not valid.")
	}
	s.announce(calls)
	answers, writes := s.runGroups(r, groups)
	if r.cut {
		answers = answers[:len(answers)-1]
	}
	if s.Shuffles && s.Product == BusinessCentral {
		slices.Reverse(answers)
	}
	got := write(answers)
	got.writes = writes
	return got
}

func (s *Server) runGroups(outer request, groups [][]request) (answers [][]response, writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.undo = nil
	isolated := s.RollsBack || outer.header.Get("Isolation") == "snapshot"
	continues := !isolated && !s.StopsAtError && strings.Contains(outer.header.Get("Prefer"), "odata.continue-on-error")
	for _, group := range groups {
		for i := range group {
			group[i].host = outer.host
		}
		got := s.changeset(group)
		answers = append(answers, got)
		for _, r := range got {
			writes += r.writes
		}
		if got[0].failed() && isolated {
			s.rollBack(0)
		}
		if got[0].failed() && !continues {
			break
		}
	}
	return answers, writes
}

// readJSON makes a group of each request: that Business Central honours atomicity groups is not documented.
func readJSON(body []byte) (groups [][]request, err error) {
	var batch struct {
		Requests []struct {
			ID, Method, URL string
			Headers         map[string]string
			Body            json.RawMessage
		}
	}
	err = json.Unmarshal(body, &batch)
	for _, r := range batch.Requests {
		header := http.Header{}
		for name, value := range r.Headers {
			header.Set(name, value)
		}
		groups = append(groups, []request{{method: r.Method, url: r.URL, header: header, body: r.Body, id: r.ID}})
	}
	return groups, err
}

func writeJSON(answers [][]response) response {
	parts := []map[string]any{}
	for _, r := range slices.Concat(answers...) {
		part := map[string]any{"id": r.id, "status": r.status, "headers": map[string]string{"location": r.header.Get("Location")}}
		if r.body != nil {
			part["body"] = json.RawMessage(r.body)
		}
		parts = append(parts, part)
	}
	return jsonResponse(http.StatusOK, map[string]any{"responses": parts})
}

func readMultipart(body io.Reader, boundary string) (groups [][]request, _ error) {
	in := multipart.NewReader(body, boundary)
	for {
		part, err := in.NextRawPart()
		if err == io.EOF {
			return groups, nil
		} else if err != nil {
			return nil, err
		}
		mediaType, params, _ := mime.ParseMediaType(part.Header.Get("Content-Type"))
		if mediaType == "multipart/mixed" {
			inner, err := readMultipart(part, params["boundary"])
			if err != nil {
				return nil, err
			}
			groups = append(groups, slices.Concat(inner...))
			continue
		}
		r, err := readPart(part)
		if err != nil {
			return nil, err
		}
		groups = append(groups, []request{r})
	}
}

func readPart(part *multipart.Part) (r request, err error) {
	in := textproto.NewReader(bufio.NewReaderSize(part, 512))
	line, err := in.ReadLine()
	fields := strings.Fields(line)
	if err != nil || len(fields) != 3 {
		return r, fmt.Errorf("not a request: %q", line)
	}
	header, err := in.ReadMIMEHeader()
	if err != nil {
		return r, err
	}
	body, err := io.ReadAll(in.R)
	return request{method: fields[0], url: fields[1], header: http.Header(header), body: body, id: part.Header.Get("Content-ID")}, err
}

// writeMultipart gives a changeset that failed as one part with no id, as the standard allows.
func writeMultipart(answers [][]response) response {
	var b bytes.Buffer
	write := func(boundary, id string, r response) {
		fmt.Fprintf(&b, "--%s\r\nContent-Type: application/http\r\n%s\r\nHTTP/1.1 %d %s\r\n", boundary, id, r.status, http.StatusText(r.status))
		_ = r.header.Write(&b) // a Buffer cannot fail
		fmt.Fprintf(&b, "\r\n%s\r\n", r.body)
	}
	for _, group := range answers {
		if group[0].failed() {
			write("batchresponse", "", group[0])
			continue
		}
		b.WriteString("--batchresponse\r\nContent-Type: multipart/mixed; boundary=changesetresponse\r\n\r\n")
		for _, r := range group {
			write("changesetresponse", "Content-ID: "+r.id+"\r\n", r)
		}
		b.WriteString("--changesetresponse--\r\n")
	}
	b.WriteString("--batchresponse--\r\n")
	return response{status: http.StatusOK, header: http.Header{"Content-Type": {"multipart/mixed; boundary=batchresponse"}}, body: b.Bytes()}
}
