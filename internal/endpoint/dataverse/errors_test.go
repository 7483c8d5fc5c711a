package dataverse

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/endpoint/webapi/signin"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/simulator"
)

func errorBody(code string) string { return `{"error":{"code":"` + code + `","message":"m"}}` }

func TestTheCodeDecidesBeforeTheStatus(t *testing.T) {
	for _, tc := range []struct {
		status int
		body   string
		want   fault.Class
	}{
		{429, "", fault.Throttled},
		{400, errorBody("429"), fault.Throttled},
		{400, errorBody("0x80072323"), fault.Throttled},
		{400, errorBody("0x80072325"), fault.Fatal},
		{500, errorBody("0x80040333"), fault.BadRow},
		{400, errorBody("0x8004432F"), fault.BadRow},
		{400, errorBody("0x80044150"), fault.Contended},
		{500, errorBody("0x80044151"), fault.TimedOut},
		{400, errorBody("0x80040216"), fault.BadRow},
		{500, errorBody("0x80040216"), fault.Unknown},
		{400, errorBody("0x0"), fault.Fatal},
		{500, errorBody("0x0"), fault.Unknown},
		{403, errorBody("0x80048306"), fault.BadRow},
		{403, errorBody("0x80040220"), fault.Invalid},
		{413, "", fault.TooLarge},
		{502, "<html>", fault.Unknown},
		{302, "", fault.Fatal},
		{404, "<html>", fault.Fatal},
	} {
		if err := failure(webapi.Reply{Status: tc.status, Body: []byte(tc.body)}); !fault.Is(err, tc.want) {
			t.Errorf("%d %s: class %d, want %d", tc.status, tc.body, fault.As(err).Class, tc.want)
		}
	}
}

// No row may count as written unless a part of the answer says so.
func TestABatchAnswerMustAccountForEachRow(t *testing.T) {
	part := func(status int, body string) string {
		return fmt.Sprintf("--b\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 %d X\r\n\r\n%s\r\n", status, body)
	}
	done, throttled := part(204, ""), part(429, errorBody("0x80072321"))
	for _, tc := range []struct {
		name   string
		status int
		parts  string
		failed []int // nil if the whole write is unknown
	}{
		{"it succeeds having done nothing", 200, "", nil},
		{"it stops, and lists only the part that failed", 429, throttled, nil},
		{"it has a part too many", 200, done + done + done + done, nil},
		{"it stops, and lists the parts so far", 429, done + throttled, []int{1, 2}},
		{"one part is throttled", 200, done + throttled + done, []int{1}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			environment, _ := serve(t, simulator.Config{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					environment.ServeHTTP(w, r)
					return
				}
				w.Header().Set("Content-Type", "multipart/mixed; boundary=b")
				w.Header().Set("Retry-After", "9")
				w.WriteHeader(tc.status)
				fmt.Fprint(w, tc.parts+"--b--\r\n")
			}))
			defer server.Close()
			c, err := Open(t.Context(), Config{URL: "dataverse+" + server.URL, Config: webapi.Config{Users: []signin.User{{Token: "t"}}}})
			if err != nil {
				t.Fatal(err)
			}
			table, err := c.Destination(t.Context(), "contact")
			if err != nil {
				t.Fatal(err)
			}
			sink, err := table.Open(t.Context(), endpoint.Load{})
			if err != nil {
				t.Fatal(err)
			}
			result, err := sink.Write(t.Context(), endpoint.Write{
				Op: endpoint.Create, Each: true, Rows: &data.Batch{Origins: make([]data.Origin, 3)}, IDs: make([]uuid.UUID, 3),
			})
			var failed []int
			for _, f := range result.Failed {
				failed = append(failed, f.Row)
			}
			if !slices.Equal(failed, tc.failed) || fault.Is(err, fault.Unknown) != (tc.failed == nil) {
				t.Fatalf("rows %v failed, %v", failed, err)
			}
			if failed != nil && fault.As(result.Failed[0].Err).Wait != 9*time.Second {
				t.Errorf("the outer Retry-After was not passed on: %+v", result.Failed[0].Err)
			}
		})
	}
}

func TestABatchThatIsRefusedWholeBlamesOnlyRowsWithAnAuthor(t *testing.T) {
	for authored, want := range map[bool]fault.Class{false: fault.Fatal, true: fault.BadRow} {
		if err := batchFailure(webapi.Reply{Status: 404, Body: []byte(errorBody(codeNotFound))}, 3, authored); !fault.Is(err, want) {
			t.Errorf("with an author %t: class %d, want %d", authored, fault.As(err).Class, want)
		}
	}
}
