package webapi

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/fault"
)

func connect(t *testing.T, user signin.User, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	root, _ := url.Parse(server.URL + "/root/?tenant=one")
	failure := func(r Reply) *fault.Error {
		return &fault.Error{Detail: string(r.Body), Err: &Refusal{Status: r.Status}}
	}
	c, err := New(Service{Name: "it", Root: root, Failure: failure}, Config{Users: []signin.User{user}})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// elsewhere returns the address of a server that must get no request.
func elsewhere(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request went to another host") }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestANextLinkIsFollowedOnTheServicesOwnHost(t *testing.T) {
	other := elsewhere(t)
	for link, want := range map[string]string{
		other + "/root/a(1)/rows?$skiptoken=x%2Fy":       "/root/a(1)/rows?$skiptoken=x%2Fy&tenant=one",
		other + "/behind/a/gateway/rows?tenant=one&at=2": "/root/a(1)/rows?tenant=one&at=2",
		strings.TrimPrefix(other, "http:") + "/x?at=2":   "/root/a(1)/rows?at=2&tenant=one",
		"rows?at=a b":      "/root/a(1)/rows?at=a%20b&tenant=one",
		"a(1)/rows?at=2":   "/root/a(1)/rows?at=2&tenant=one",
		"/root/cursors/17": "/root/cursors/17?tenant=one",
	} {
		var asked []string
		c := connect(t, signin.User{Token: "t"}, func(w http.ResponseWriter, r *http.Request) {
			asked = append(asked, r.RequestURI)
			if len(asked) > 1 {
				link = ""
			}
			fmt.Fprintf(w, `{"value":[{}],"@odata.nextLink":%q}`, link)
		})
		for _, err := range c.Pages(t.Context(), "a(1)/rows", nil) {
			if err != nil {
				t.Fatal(err)
			}
		}
		if len(asked) != 2 || asked[1] != want {
			t.Errorf("asked for %q, want %s second", asked, want)
		}
	}
}

func TestAnAnswerThatIsNoPageIsNoEmptyTable(t *testing.T) {
	for body, want := range map[string]string{
		`{}`: "no list of rows", `<html>`: "cannot be read", `{"value":[],"@nextLink":"rows?again"}`: "has been read",
	} {
		c := connect(t, signin.User{}, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		var err error
		for _, err = range c.Pages(t.Context(), "rows", nil) {
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	other := elsewhere(t)
	c := connect(t, signin.User{Token: "t"}, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other, http.StatusTemporaryRedirect)
	})
	if _, err := c.Get(t.Context(), "rows", nil); Refused(err).Status != http.StatusTemporaryRedirect {
		t.Errorf("got %v", err)
	}
}

func TestARefusedCredentialIsInvalidAndStaysSecret(t *testing.T) {
	for requests, user := range map[int]signin.User{3: {Token: "hunter2-wrong"}, 1: {Name: "ann", Password: "hunter2-wrong"}} {
		status, asked := http.StatusUnauthorized, 0
		c := connect(t, user, func(w http.ResponseWriter, r *http.Request) {
			asked++
			_, password, _ := r.BasicAuth()
			http.Error(w, r.Header.Get("Authorization")+" "+password, status)
		})
		_, err := c.Get(t.Context(), "rows", nil)
		if !fault.Is(err, fault.Invalid) || asked != requests {
			t.Errorf("%d requests, want %d: %v", asked, requests, err)
		}
		status = http.StatusBadRequest
		_, err = c.Get(t.Context(), "rows", nil)
		if text := err.Error(); strings.Contains(text, "hunter2") || !strings.Contains(text, "[token]") {
			t.Errorf("got %s", text)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	wait := func(text string) time.Duration { return Reply{Header: http.Header{"Retry-After": {text}}}.RetryAfter() }
	for text, want := range map[string]time.Duration{"30": 30 * time.Second, "0.25": 250 * time.Millisecond, "": 0, "-1": 0, "NaN": 0, "1e30": maxWait} {
		if got := wait(text); got != want {
			t.Errorf("%q = %v, want %v", text, got, want)
		}
	}
	if got := wait(time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)); got < 30*time.Second || got > time.Minute {
		t.Errorf("a date a minute on = %v", got)
	}
}

func TestASearchAsksForEachKeyOnceAndMatchesWholeKeys(t *testing.T) {
	keys := data.NewBatch(2)
	for i := range 7 {
		keys.Append(data.Origin{}, []data.Value{data.IntValue(int64(i)), data.IntValue(int64(i % 2))})
	}
	s := Search{
		By: data.Schema{{Name: "a"}, {Name: "b"}}, MaxTerms: 3, MaxBytes: 100,
		Terms: func(terms []string, _ int, v data.Value) []string { return append(terms, v.String()) },
	}
	sets := slices.Collect(s.Sets(keys))
	if len(sets) != 3 || fmt.Sprint(sets[1].Terms) != "[[3 4 5] [1 0]]" {
		t.Fatalf("%d sets, the second with %v", len(sets), sets[1].Terms)
	}
	asked, crossed := sets[1].Match(keys.Row(4, nil)), sets[1].Match([]data.Value{data.IntValue(4), data.IntValue(1)})
	if !slices.Equal(asked, []int{4}) || crossed != nil {
		t.Errorf("a key matches %v, and a mix of two %v", asked, crossed)
	}
}

func FuzzReadParts(f *testing.F) {
	f.Add([]byte("--b\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 400 Bad\r\n\r\n{}\r\n--b--\r\n"))
	f.Fuzz(func(t *testing.T, body []byte) {
		parts, _ := readParts(bytes.NewReader(body), "b", true)
		for _, p := range parts {
			if p.Replies < 1 || len(p.Body) > len(body)+4 {
				t.Errorf("a part of %d replies and %d bytes came of %d bytes", p.Replies, len(p.Body), len(body))
			}
		}
	})
}

// No group may count as done unless a part of the answer says so.
func TestPartsAreMatchedByTheirIDsOrElseInOrder(t *testing.T) {
	batch := Batch{Groups: [][]Call{{{}}, {{}, {}}, {{}}}}
	part := func(id, status int) Part { return Part{Reply: Reply{Status: status}, ContentID: id, Replies: 1} }
	for _, tc := range []struct {
		name  string
		parts []Part
		want  string
	}{
		{"in any order", []Part{part(4, 204), part(3, 400), part(2, 424), part(1, 201)}, "[201 400 204]"},
		{"a failure with no id among others", []Part{part(1, 201), part(0, 400), part(4, 204)}, "[201 400 204]"},
		{"it stops", []Part{part(1, 400)}, "[400 0 0]"},
		{"it stops at a part with no id", []Part{part(0, 400)}, "[400 0 0]"},
		{"an id twice", []Part{part(1, 201), part(1, 201)}, ""},
		{"an id that was not sent", []Part{part(5, 201)}, ""},
		{"a part too many", slices.Repeat([]Part{part(0, 204)}, 4), ""},
	} {
		byGroup, ok := batch.Match(tc.parts)
		var statuses []int
		for _, p := range byGroup {
			statuses = append(statuses, p.Status)
		}
		if ok != (tc.want != "") || ok && fmt.Sprint(statuses) != tc.want {
			t.Errorf("%s: %v, %t", tc.name, statuses, ok)
		}
	}
}

func TestRowsAreVisitedWithOnlyTheirOwnProperties(t *testing.T) {
	for body, want := range map[string]string{
		`{"value": [ {"a": "x", "b" : "\u00e9"}, {"\u0062":"y"}, {}, {"b":{"a":1},"a":"z"} ], "@odata.nextLink":"more"}`: "x,é ,y , z, more",
		`{"value":[]}`:                  "",
		`{"value":null}`:                "failed",
		`{"error":{}}`:                  "failed",
		`{"value":[1]}`:                 "failed",
		`{"value":[{"a":"x"},{"a":"y"`:  "x, failed",
		`{"value":[{"a":"x","a":"y"}]}`: "failed",
	} {
		got := ""
		rows := &rowVisitor{record: Record{}, visit: func(r Record) error {
			got += r.Text("a") + "," + r.Text("b") + " "
			return nil
		}}
		page, err := rows.decodePage(Reply{Body: []byte(body)})
		got += page.Next
		if err != nil {
			got += "failed"
		}
		if got != want {
			t.Errorf("%s gave %q, want %q", body, got, want)
		}
	}
}
