package simulator

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

func TestAllQuirksMissesNone(t *testing.T) {
	for field, value := range reflect.ValueOf(AllQuirks()).Fields() {
		equal(t, field.Name, value.IsZero(), field.Name == "Defects")
	}
}

func TestQuirksReverseTheDefaults(t *testing.T) {
	const rows = maxPage + 1
	vessels := func(n int) string { return targets(slices.Repeat([]string{`"new_tons":1`}, n)...) }
	for _, tc := range []struct {
		quirks        Quirks
		line, body    string
		plain, quirky string
	}{
		{Quirks{NullKeysClash: true}, message("CreateMultiple"), vessels(2), "200", "412 0x80060892"},
		{Quirks{UncappedCount: true}, "GET new_vessels?$count=true&$top=0", "", `"@odata.count":5000`, `"@odata.count":5001`},
		{Quirks{LongSegments: true}, "GET new_vessels(new_hull='" + strings.Repeat("x", maxSegment) + "')", "", "400 0x80060888", "404 0x80060891"},
		{Quirks{SQLErrorsAre400: true}, message("CreateMultiple"), vessels(rows + 1), "500 0x80044151", "400 0x80044151"},
		{Quirks{UpperCaseCodes: true}, "POST new_vessels", `{"new_tons":-1}`, "400 0x8004432f", "400 0x8004432F"},
	} {
		for quirks, want := range map[Quirks]string{{}: tc.plain, tc.quirks: tc.quirky} {
			c := start(t, Config{Quirks: quirks, Profile: capacity.Profile{TimeoutAbove: rows}})
			if tc.quirks.UncappedCount {
				c.do(message("CreateMultiple"), vessels(rows)).check(t, "200")
			}
			c.do(tc.line, tc.body).check(t, want)
		}
	}
}

func TestAConnectionMayStayWithOneServer(t *testing.T) {
	for sticky, want := range map[bool]int{false: 3, true: 1} {
		c := start(t, Config{Quirks: Quirks{StickyConnections: sticky}, Profile: capacity.Profile{Servers: 3, MaxRequests: 1, Window: time.Hour}})
		for range 50 {
			r := httptest.NewRequest(http.MethodGet, api+"WhoAmI", nil)
			r.Header.Set("Authorization", "Bearer test")
			c.ServeHTTP(httptest.NewRecorder(), r)
		}
		equal(t, "requests admitted, one by each server reached", c.Stats().ByKind["WhoAmI"], want)
	}
}
