package simulator

import (
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

const (
	affinityCookie = "ARRAffinity"
	tenant         = "7e4a47a0-0000-4000-8000-000000000001"
)

// exchange takes a request over the network and through the gateway, and the
// reply back. A nil reply is a dropped connection.
func (s *Server) exchange(r *request) *reply {
	oneWay := s.config.Profile.RTT / 2
	if !s.sleep(oneWay) {
		return nil
	}
	s.record(func(st *Stats) { st.Requests++ })
	rep := s.gateway(r)
	if !s.sleep(oneWay) {
		return nil
	}
	return rep
}

// serve is a web server's part: sign-in, the limits, and then the work.
// It returns nil if the simulator closed meanwhile.
func (s *Server) serve(r *request) *reply {
	if !s.authenticate(r) {
		return &reply{status: http.StatusUnauthorized, header: http.Header{"Www-Authenticate": {
			"Bearer authorization_uri=https://login.microsoftonline.com/" + tenant + "/oauth2/authorize, resource_id=" + r.origin + "/",
		}}}
	}
	j := s.plan(r)
	pinned := s.pinnedServer(r)
	ticket, refusal := s.model.Admit(capacity.Request{User: r.user, Server: pinned, Kind: j.cost, Rows: j.rows})
	if refusal != nil {
		s.record(func(st *Stats) { st.Refused[refusal.Limit]++ })
		return s.sign(s.throttleReply(refusal.Limit, refusal.RetryAfter), pinned, refusal.Server)
	}

	s.record(func(st *Stats) { st.begin(j) })
	rep := s.run(j, ticket)
	ticket.Done()
	s.record(func(st *Stats) { st.end(ticket) })
	if rep == nil {
		return nil
	}
	if p := &s.config.Profile; p.MaxRequests > 0 && p.MaxExecution > 0 {
		rep.header.Set("x-ms-ratelimit-burst-remaining-xrm-requests", strconv.Itoa(ticket.RequestsLeft))
		rep.header.Set("x-ms-ratelimit-time-remaining-xrm-requests", groupedSeconds(ticket.ExecutionLeft))
	}
	return s.sign(rep, pinned, ticket.Server)
}

func (s *Server) authenticate(r *request) (ok bool) {
	scheme, token, _ := strings.Cut(r.header.Get("Authorization"), " ")
	r.user = strings.TrimSpace(token)
	ok = strings.EqualFold(scheme, "Bearer") && r.user != ""
	if ok && s.config.User != nil {
		r.user, ok = s.config.User(r.user)
	} else {
		r.user = subject(r.user)
	}
	return ok && !s.tokenExpires(r)
}

// pinnedServer is the web server that a request is tied to, or zero.
func (s *Server) pinnedServer(r *request) int {
	if c, err := (&http.Request{Header: r.header}).Cookie(affinityCookie); err == nil {
		if n, err := strconv.Atoi(c.Value); err == nil {
			return n
		}
	}
	if s.config.Quirks.StickyConnections && r.connection != "" {
		return 1 + int(maphash.String(hashSeed, r.connection)%uint64(max(1, s.config.Profile.Servers)))
	}
	return 0
}

// sign adds the headers that a web server puts on all its replies.
func (s *Server) sign(rep *reply, pinned, server int) *reply {
	id := randomGUID().String()
	rep.header.Set("REQ_ID", id)
	rep.header.Set("x-ms-service-request-id", id)
	if hint := s.config.Profile.Hint; hint > 0 {
		rep.header.Set("x-ms-dop-hint", strconv.Itoa(hint))
	}
	if pinned != server {
		rep.header.Set("Set-Cookie", fmt.Sprintf("%s=%d; path=/; HttpOnly", affinityCookie, server))
	}
	return rep
}

// throttleReply asks for whole seconds unless the profile's clock is scaled.
func (s *Server) throttleReply(limit capacity.Limit, wait time.Duration) *reply {
	rep := s.errorReply(throttled[limit].errorf("The service protection limit on %s was exceeded.", limit))
	if !s.config.Quirks.Defects.NoRetryAfter {
		rep.header.Set("Retry-After", strconv.FormatFloat(float64(wait)/float64(time.Second), 'f', -1, 64))
	}
	return rep
}

// groupedSeconds writes 1,200.00, as the service does.
func groupedSeconds(d time.Duration) string {
	text := strconv.FormatFloat(d.Seconds(), 'f', 2, 64)
	for i := len(text) - len("000.00"); i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func (s *Server) whoAmI(r *request) *reply {
	organization := s.store.organization.String()
	who := map[string]string{
		"@odata.context": r.root + "$metadata#" + namespace + "WhoAmIResponse",
		"OrganizationId": organization,
		"BusinessUnitId": namedGUID(organization, "business unit").String(),
		"UserId":         s.store.userID(r),
	}
	if s.config.Speed > 0 { // so that a rehearsal can say how long it would really have taken
		who["@Sluice.speed"] = strconv.FormatFloat(s.config.Speed, 'g', -1, 64)
	}
	return jsonReply(http.StatusOK, who)
}

// namedGUID always gives the same id for the same names.
func namedGUID(names ...string) guid {
	sum := sha256.Sum256([]byte(strings.Join(names, "\x00")))
	return guid(sum[:16])
}
