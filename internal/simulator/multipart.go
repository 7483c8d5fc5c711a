package simulator

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// The multipart reader is written here because mime/multipart forgives bare
// line feeds, which the service does not.

const crlf = "\r\n"

var errStream = badPayload.errorf("Stream was not readable: every line of a batch must end in CRLF, the closing delimiter too.")

// splitParts returns the parts of a multipart body. Like the service, it finds
// none, and no fault, in a body that uses some other boundary.
func splitParts(header http.Header, body string) ([]string, error) {
	params, err := mediaType(header, "multipart/mixed")
	if err != nil {
		return nil, err
	}
	if params["boundary"] == "" {
		return nil, badPayload.errorf("The Content-Type of a batch must name a boundary.")
	}
	var parts []string
	delimiter, start, offset := "--"+params["boundary"], -1, 0
	for line := range strings.Lines(body) {
		mark, isDelimiter := strings.CutPrefix(strings.TrimRight(line, " \t\r\n"), delimiter)
		if isDelimiter && (mark == "" || mark == "--") {
			if !strings.HasSuffix(line, crlf) || offset > 0 && !strings.HasSuffix(body[:offset], crlf) {
				return nil, errStream
			}
			if start >= 0 {
				parts = append(parts, strings.TrimSuffix(body[start:offset], crlf))
			}
			if mark == "--" {
				return parts, nil
			}
			start = offset + len(line)
		}
		offset += len(line)
	}
	if start >= 0 {
		return nil, errStream
	}
	return nil, nil
}

func cutLine(s string) (line, rest string, err error) {
	line, rest, _ = strings.Cut(s, crlf)
	if strings.ContainsAny(line, crlf) {
		return "", "", errStream
	}
	return line, rest, nil
}

// cutHeader reads header lines up to an empty line or the end.
func cutHeader(s string) (header http.Header, rest string, err error) {
	header = http.Header{}
	for {
		var line string
		line, s, err = cutLine(s)
		if line == "" {
			return header, s, err
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok || name == "" || strings.ContainsAny(name, " \t{\"") {
			return nil, "", badPayload.errorf("The batch has '%.60s' where a header was expected.", line)
		}
		header.Add(name, strings.TrimSpace(value))
	}
}

// parseInner reads the HTTP request that a part holds.
func parseInner(partHeader http.Header, content string) (*request, error) {
	if _, err := mediaType(partHeader, "application/http"); err != nil || partHeader.Get("Content-Transfer-Encoding") != "binary" {
		return nil, badPayload.errorf("A part of a batch must be application/http with Content-Transfer-Encoding: binary.")
	}
	line, rest, err := cutLine(content)
	if err != nil {
		return nil, err
	}
	words := strings.Split(line, " ")
	if len(words) != 3 || words[2] != "HTTP/1.1" {
		return nil, badPayload.errorf("The batch has '%.60s' where a request line was expected.", line)
	}
	r := &request{method: words[0], inner: true, contentID: partHeader.Get("Content-ID")}
	r.target, _, _ = strings.Cut(words[1], "#")
	r.header, r.body, err = cutHeader(rest)
	return r, err
}

// A multipart is a reply being written part by part.
type multipart struct {
	boundary string
	body     []byte
}

func newMultipart(prefix string) *multipart {
	return &multipart{boundary: prefix + randomGUID().String()}
}

func (m *multipart) contentType() string { return "multipart/mixed; boundary=" + m.boundary }

// spellings restores the names that http.Header folds, for clients that match them exactly.
var spellings = strings.NewReplacer("Odata-Version", "OData-Version", "Odata-Entityid", "OData-EntityId", "Etag", "ETag")

// addReply leaves out Content-Length, as the service does.
func (m *multipart) addReply(rep *reply, contentID string) {
	m.body = fmt.Appendf(m.body, "--%s\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n", m.boundary)
	if contentID != "" {
		m.body = fmt.Appendf(m.body, "Content-ID: %s\r\n", contentID)
	}
	m.body = fmt.Appendf(m.body, "\r\nHTTP/1.1 %s\r\n", rep.statusLine())
	for _, name := range slices.Sorted(maps.Keys(rep.header)) {
		m.body = fmt.Appendf(m.body, "%s: %s\r\n", spellings.Replace(name), strings.Join(rep.header[name], ","))
	}
	m.body = fmt.Appendf(m.body, "\r\n%s\r\n", rep.body)
}

func (m *multipart) addNested(inner *multipart) {
	m.body = fmt.Appendf(m.body, "--%s\r\nContent-Type: %s\r\n\r\n%s", m.boundary, inner.contentType(), inner.close())
}

func (m *multipart) close() []byte { return fmt.Appendf(m.body, "--%s--\r\n", m.boundary) }
