package serve

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTheGuardLetsInOnlyTheConsolesOwnUsers(t *testing.T) {
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
	}
	type header = map[string]string
	for _, tc := range []struct {
		name, token, host string
		header            header
		want              int
	}{
		{"a script on this machine", "", "127.0.0.1:8080", nil, 200},
		{"as localhost", "", "localhost", nil, 200},
		{"over IPv6", "", "[::1]:8080", nil, 200},
		{"the console's own form", "", "localhost:8080", header{"Sec-Fetch-Site": "same-origin", "Origin": "http://localhost:8080"}, 200},
		{"a form on another site", "", "localhost:8080", header{"Sec-Fetch-Site": "cross-site"}, 403},
		{"a form on another port", "", "localhost:8080", header{"Origin": "http://localhost:9090"}, 403},
		{"a name that was pointed at loopback", "", "localhost.example:8080", header{"Sec-Fetch-Site": "same-origin"}, 403},
		{"no token, even on loopback", "s3cret", "localhost", nil, 401},
		{"a wrong token", "s3cret", "sync.example", header{"Authorization": "Bearer s3cre"}, 401},
		{"an empty password", "s3cret", "sync.example", header{"Authorization": basic("")}, 401},
		{"a bearer token", "s3cret", "sync.example", header{"Authorization": "Bearer s3cret"}, 200},
		{"the token as a password", "s3cret", "sync.example", header{"Authorization": basic("s3cret")}, 200},
		{"a signed-in browser on another site", "s3cret", "sync.example", header{"Authorization": basic("s3cret"), "Origin": "https://other.example"}, 403},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r, w, reached := httptest.NewRequest(http.MethodPost, "http://"+tc.host+"/jobs/job/run", nil), httptest.NewRecorder(), false
			for name, value := range tc.header {
				r.Header.Set(name, value)
			}
			guard(tc.token, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true })).ServeHTTP(w, r)
			if w.Code != tc.want || reached != (tc.want == 200) {
				t.Errorf("answered %d, want %d; let in: %t", w.Code, tc.want, reached)
			}
		})
	}
}

func TestOnlyTheHealthCheckNeedsNoToken(t *testing.T) {
	s := &Server{token: "s3cret"}
	s.metrics = newMetrics(s)
	for path, want := range map[string]int{"/healthz": 200, "/": 401, "/metrics": 401, "/api/runs": 401, "/api/jobs": 401, "/jobs/job/rejects": 401} {
		w := httptest.NewRecorder()
		s.handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if w.Code != want {
			t.Errorf("%s answered %d, want %d", path, w.Code, want)
		}
	}
}
