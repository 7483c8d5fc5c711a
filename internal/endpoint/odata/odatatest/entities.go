package odatatest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
)

type request struct {
	method, url, host string
	header            http.Header
	body              []byte
	// id is its name inside a $batch, and cut asks a $batch to leave out its last answer.
	id  string
	cut bool
}

type response struct {
	status int
	header http.Header
	body   []byte
	// id is that of its request, and writes counts the rows that it has cost.
	id     string
	writes int
}

func (r response) failed() bool { return r.status >= http.StatusBadRequest }

func jsonResponse(status int, v any) response {
	body, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return response{status: status, header: http.Header{"Content-Type": {"application/json"}}, body: body}
}

// failure spells an error as the product does.
func (s *Server) failure(status int, code, message string) response {
	complaint := map[string]any{"code": code, "message": message}
	switch {
	case s.Product == BusinessCentral:
		complaint["message"] = message + "  CorrelationId:  " + uuid.NewString() + "."
	case s.Product == Finance && strings.HasPrefix(code, "Application_"):
		status, complaint = http.StatusInternalServerError, map[string]any{"code": "", "message": "An error has occurred.", "innererror": map[string]any{
			"message": "Write failed for table row. Infolog: Warning: " + message, "type": "Microsoft.Dynamics.Platform.Integration.Services.OData.AxODataWriteException",
		}}
	case s.Product == Finance:
		complaint = map[string]any{"code": "", "message": "An error has occurred.", "innererror": map[string]any{"message": message}}
	}
	return jsonResponse(status, map[string]any{"error": complaint})
}

// transaction carries out all the requests or none. If one fails, it returns that one's answer alone.
func (s *Server) transaction(requests []request) []response {
	s.announce(requests)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.undo = nil
	return s.changeset(requests)
}

func (s *Server) announce(requests []request) {
	for _, r := range requests {
		call := Call{r.method, r.url, r.header.Get("If-Match"), string(r.body)}
		if s.BeforeCall != nil {
			s.BeforeCall(call)
		}
		s.mu.Lock()
		if s.Costs == (Costs{}) { // a benchmark makes too many to keep
			s.calls = append(s.calls, call)
		}
		s.mu.Unlock()
	}
}

func (s *Server) changeset(requests []request) (answers []response) {
	start, created := len(s.undo), map[string]string{}
	for _, r := range requests {
		if id, rest, ok := strings.Cut(r.url, "/"); ok && strings.HasPrefix(id, "$") {
			r.url = created[id[1:]] + "/" + rest
		}
		got, err := s.call(r)
		if err != nil {
			got = s.failure(err.status, err.code, err.message)
		}
		got.id = r.id
		if r.method != http.MethodGet {
			got.writes++
		}
		if got.failed() {
			s.rollBack(start)
			return []response{got}
		}
		created[r.id], answers = got.header.Get("Location"), append(answers, got)
	}
	return answers
}

// A target is what an address leads to.
type target struct {
	*table
	// base is the address of the set, and company the one that it names, or the default.
	base, company string
	options       url.Values
	// key is empty for the whole set, and link is set for a row's lines.
	key, link string
}

var (
	resource    = regexp.MustCompile(`^(companies\(([^)]*)\)/)?(\w+)(?:\(([^/]*)\))?(?:/(\w+))?$`)
	errNotFound = &refusal{http.StatusNotFound, "BadRequest_ResourceNotFound", "Resource not found."}
)

func companyID(name string) string { return uuid.NewSHA1(uuid.Nil, []byte(name)).String() }

func (s *Server) call(r request) (response, *refusal) {
	u, err := url.Parse(r.url)
	if err != nil || strings.Contains(r.url, " ") {
		return response{}, refuse("BadRequest", "The address is not valid.")
	}
	path := strings.TrimPrefix(u.EscapedPath(), s.Root()+"/")
	if path == "companies" && s.Product == BusinessCentral {
		return jsonResponse(http.StatusOK, map[string]any{"value": []Row{{"id": companyID(Company), "name": Company}, {"id": companyID(OtherCompany), "name": OtherCompany}}}), nil
	}
	m := resource.FindStringSubmatch(path)
	if m == nil || s.tables[m[3]] == nil {
		return response{}, errNotFound
	}
	to := target{table: s.tables[m[3]], base: "http://" + r.host + s.Root() + "/" + m[1] + m[3], company: Company, options: u.Query(), key: m[4], link: m[5]}
	switch {
	case s.Product == Finance, m[2] == companyID(OtherCompany):
		to.company = OtherCompany
	case s.Product == BusinessCentral && m[2] != companyID(Company):
		return response{}, refuse("Internal_CompanyNotFound", "The default company cannot be found.")
	}
	switch {
	case to.key != "":
		return s.callRow(r, to)
	case r.method == http.MethodGet:
		return s.list(r, to, func(*record) bool { return true })
	case r.method == http.MethodPost:
		return s.post(r, to, nil)
	}
	return response{}, &refusal{http.StatusMethodNotAllowed, "BadRequest_MethodNotAllowed", "The method is not allowed."}
}

var keyPart = regexp.MustCompile(`(?:(\w+)=)?('(?:[^']|'')*'|[^,]+)`)

func (s *Server) find(to target) *record {
	predicate, _ := url.PathUnescape(to.key)
	key, company := Row{}, to.company
	for _, m := range keyPart.FindAllStringSubmatch(predicate, -1) {
		key[cmp.Or(m[1], to.Key[0])] = unquote(m[2])
	}
	if named, ok := key[area].(string); ok && to.options.Get("cross-company") == "true" {
		company = named
	}
	return to.index[s.identity(company, key, to.Key...)]
}

func (s *Server) callRow(r request, to target) (response, *refusal) {
	held, version := s.find(to), r.header.Get("If-Match")
	switch {
	case held == nil, to.link != "" && to.link != to.Lines:
		return response{}, errNotFound
	case to.link != "":
		lines, parent := to, to.parentOf(held)
		lines.table, lines.company = s.tables[to.Lines], held.company
		if r.method == http.MethodPost {
			return s.post(r, lines, parent)
		}
		return s.list(r, lines, func(line *record) bool { return line.cells[to.Parent] == parent[to.Parent] })
	case r.method == http.MethodGet:
		return jsonResponse(http.StatusOK, s.show(to.table, held, nil)), nil
	case version == "" && s.Product == BusinessCentral:
		return response{}, refuse("BadRequest_InvalidToken", "Could not validate the client concurrency token.")
	case version != "" && version != "*" && version != held.cells[etag] && s.Product == BusinessCentral:
		return response{}, &refusal{http.StatusConflict, "Request_EntityChanged", "Another user has already changed the record."}
	case version != "" && version != "*" && version != held.cells[etag]:
		return response{}, &refusal{http.StatusPreconditionFailed, "", "The ETag does not match."}
	case r.method == http.MethodDelete:
		return response{status: http.StatusNoContent}, s.replace(to.table, held, nil)
	}
	sent, err := readRow(r.body, to.table, func(p *Property) bool { return p.ReadOnly || p.CreateOnly || slices.Contains(to.Key, p.Name) })
	if err == nil && !s.IgnoresUpdates {
		held, err = s.update(to.table, held, sent)
	}
	if err != nil || s.Product != BusinessCentral || s.Minimal {
		return response{status: http.StatusNoContent}, err
	}
	return jsonResponse(http.StatusOK, s.show(to.table, held, nil)), nil
}

// parentOf returns what the lines of a row hold of it.
func (t *table) parentOf(r *record) Row { return Row{t.Parent: r.cells[t.Key[len(t.Key)-1]]} }

func readRow(body []byte, t *table, locked func(*Property) bool) (row Row, _ *refusal) {
	in := json.NewDecoder(bytes.NewReader(body))
	in.UseNumber()
	if err := in.Decode(&row); err != nil || row == nil {
		return nil, refuse("BadRequest", "The body is not valid.")
	}
	for name := range row {
		if p := t.property(name); p != nil && locked(p) {
			return nil, refuse("BadRequest_InvalidOperation", "Control '%s' is read-only.", name)
		}
	}
	return row, nil
}

func (s *Server) post(r request, to target, given Row) (response, *refusal) {
	sent, err := readRow(r.body, to.table, func(p *Property) bool { return p.ReadOnly })
	if err != nil {
		return response{}, err
	}
	maps.Copy(sent, given)
	if named, ok := sent[area].(string); ok && !strings.EqualFold(named, to.company) && to.options.Get("cross-company") != "true" {
		return response{}, refuse("BadRequest", "The company is not the user's.")
	}
	lines, _ := sent[to.Lines].([]any)
	if s.Product != Finance {
		delete(sent, to.Lines)
	}
	made, err := s.create(to.table, to.company, sent)
	for i := 0; i < len(lines) && err == nil && !s.IgnoresNested; i++ {
		line, _ := lines[i].(map[string]any)
		maps.Copy(line, to.parentOf(made))
		_, err = s.create(s.tables[to.Lines], made.company, line)
	}
	if err != nil {
		return response{}, err
	}
	got := response{status: http.StatusNoContent, header: http.Header{}}
	if !s.Minimal {
		got = jsonResponse(http.StatusCreated, s.show(to.table, made, nil))
	}
	got.header.Set("Location", to.base+"("+to.predicate(made)+")")
	got.writes = len(lines)
	return got, nil
}

func (t *table) predicate(r *record) string {
	var parts []string
	for _, name := range t.Key {
		value := text(r.cells[name])
		if t.property(name).Type == "" {
			value = "'" + url.PathEscape(strings.ReplaceAll(value, "'", "''")) + "'"
		}
		parts = append(parts, name+"="+value)
	}
	return strings.Join(parts, ",")
}

// show returns those properties of a record, or all.
func (s *Server) show(t *table, r *record, names []string) Row {
	row := Row{etag: r.cells[etag]}
	for _, p := range t.Properties {
		if names != nil && !slices.Contains(names, p.Name) {
			continue
		}
		row[p.Name] = r.cells[p.Name]
		if number, ok := row[p.Name].(json.Number); ok && s.QuotesNumbers && (p.Type == "Decimal" || p.Type == "Int64") {
			row[p.Name] = string(number)
		}
	}
	return row
}
