package runner

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

func defective(d simulator.Defects) simulator.Config {
	return simulator.Config{Quirks: simulator.Quirks{Defects: d}}
}

// staff writes a source of n contacts, all with the same values in the other columns.
func (w *world) staff(n int, columns, values string) {
	lines := people(n)
	for i := range lines {
		lines[i] += "," + values
	}
	lines[0] = people(0)[0] + "," + columns
	w.write(lines...)
}

const (
	firm  = "00000000-0000-0000-0000-0000000000f1"
	bruno = "5151ce00-0000-4000-8000-000000000002"
)

func TestABrokenAssumptionStopsTheRunAtItsFirstBatches(t *testing.T) {
	const rows = 3000
	for _, tc := range []struct {
		defects               simulator.Defects
		column, first, second string
		want                  string
	}{
		{simulator.Defects{IgnoreIDs: true}, "jobtitle", "", "x", "a new row keeps the id"},
		{simulator.Defects{IgnoreAuthors: true}, "createdby", "", bruno, "on behalf of its author"},
		{simulator.Defects{IgnoreUpdates: true}, "jobtitle", "x", "y", "an update changes its row"},
		{simulator.Defects{IgnoreStates: true}, "statecode", "0", "1", "takes the state"},
		{simulator.Defects{KeepLookups: true}, "parentcustomerid", firm, "", "a null clears a lookup"},
	} {
		for _, noBulk := range []bool{false, true} {
			t.Run(fmt.Sprint(tc.want, " ", noBulk), func(t *testing.T) {
				config := defective(tc.defects)
				config.Quirks.RefuseBulk, config.Profile = noBulk, capacity.Contact()
				inWorld(t, config, func(w *world) {
					w.transfer = byEmail
					w.put("account", map[string]any{"accountid": firm})
					if tc.first != "" {
						w.staff(rows, tc.column, tc.first)
						w.run(counts{Created: rows})
					}
					before := w.crm.Stats().Created + w.crm.Stats().Updated
					w.staff(rows, tc.column, tc.second)
					w.fails(tc.want)
					if n := w.crm.Stats().Created + w.crm.Stats().Updated - before; n > rows/2 {
						w.Errorf("it stopped only after %d writes", n)
					}
					if n := w.crm.Count("contact"); tc.defects.IgnoreIDs && n > 0 {
						w.Errorf("%d rows were left under ids that no run knows", n)
					}
				})
			})
		}
	}
}

func TestLinksAndNestedRowsAreReadBack(t *testing.T) {
	inWorld(t, defective(simulator.Defects{IgnoreLinks: true}), func(w *world) {
		w.transfer = `to: {connection: crm, relationship: teammembership_association},
  fields: {team: {table: team, match: name, key: Team}, systemuser: {table: systemuser, match: lastname, key: User}}`
		w.write("Team,User", "Sales,Weir")
		w.fails("a link is made")
	})
	inWorld(t, defective(simulator.Defects{DropNested: true}), func(w *world) {
		w.transfers = `
  orders: {from: in.csv, ` + into("salesorder", "name") + `, fields: {name: Order}}
  lines: {from: in.csv, ` + into("salesorderdetail", "description") + `, fields: {description: Line, salesorderid: {ref: orders, key: Order, together: true}}}`
		w.write("Order,Line", "A,1")
		w.fails("nested in a new one")
	})
	inWorld(t, defective(simulator.Defects{DropNested: true}), func(w *world) {
		w.transfer = into("email", "subject") + ", fields: {subject: Subject, to: {table: systemuser, match: lastname, key: To}}"
		w.write("Subject,To", "A,Weir")
		w.fails("a reference that is sent is stored")
	})
}

func TestWhatCanBeSentAnotherWayEndsInTheRightRows(t *testing.T) {
	const rows = 700
	for name, defects := range map[string]simulator.Defects{
		"rows start inactive":         {StartInactive: true},
		"bulk messages drop lookups":  {BulkNoLookups: true},
		"a refusal does not say when": {NoRetryAfter: true},
	} {
		for _, state := range []string{"statecode", "statuscode"} {
			t.Run(name+", "+state, func(t *testing.T) {
				config := defective(defects)
				config.Profile = capacity.Contact()
				config.Faults.InnerThrottle = 0.01
				inWorld(t, config, func(w *world) {
					w.transfer = byEmail
					w.put("account", map[string]any{"accountid": firm})
					w.staff(rows, state+",parentcustomerid", "Active,"+firm)
					w.run(counts{Created: rows})
					w.verifies("")
					w.staff(rows, state+",parentcustomerid", "Active,")
					w.run(counts{Updated: rows})
					w.verifies("")
				})
			})
		}
	}
}

func TestAValueThatAPlugInChangedIsOnlyReported(t *testing.T) {
	inWorld(t, defective(simulator.Defects{RewriteNames: true}), func(w *world) {
		w.transfer = into("account", "accountnumber")
		w.write("accountnumber,name", "A,Tern")
		notes := w.run(counts{Created: 1}).Notes
		if len(notes) != 1 || !strings.Contains(notes[0], "column name") || strings.Contains(strings.ToLower(notes[0]), "tern") {
			w.Errorf("notes: %q", notes)
		}
		w.write("accountnumber,name", "A,Skua")
		if notes := w.run(counts{Updated: 1, Overwritten: 1}).Notes; len(notes) != 2 {
			w.Errorf("notes: %q", notes)
		}
	})
}

// answering lets a test answer some requests in the environment's place. A status of 0 passes one on.
func (w *world) answering(status func(*http.Request) int) {
	next := w.transport
	w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
		if code := status(r); code != 0 {
			return &http.Response{StatusCode: code, Body: http.NoBody, Header: http.Header{}}, nil
		}
		return next.RoundTrip(r)
	})
}

func isByID(r *http.Request) bool { return strings.Contains(r.URL.RawQuery, "%27contactid%27") }

func TestAReadBackThatFailsIsMadeUpForAtTheEnd(t *testing.T) {
	inWorld(t, defective(simulator.Defects{BulkNoLookups: true}), func(w *world) {
		w.transfer = byEmail
		w.put("account", map[string]any{"accountid": firm})
		w.staff(5, "parentcustomerid", firm)
		throttled := false
		w.answering(func(r *http.Request) int {
			if throttled || !isByID(r) {
				return 0
			}
			throttled = true
			return http.StatusTooManyRequests
		})
		w.fails("--full")
		w.run(counts{Updated: 5}, full)
		w.verifies("")
	})
}

func TestAReadBackThatIsRefusedStopsNothing(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer, w.connection = byEmail, "undo_days: 0"
		w.answering(func(r *http.Request) int {
			if isByID(r) {
				return http.StatusBadRequest
			}
			return 0
		})
		w.write(people(5)...)
		w.run(counts{Created: 5})
	})
}

func TestReadingBackCostsUnderAHundredthOfTheServersTime(t *testing.T) {
	for _, rows := range []int{1000, 20_000} {
		inWorld(t, simulator.Config{Profile: capacity.Contact()}, func(w *world) {
			w.transfer, w.connection = byEmail, "undo_days: 0" // so that nothing else asks by id
			w.put("account", map[string]any{"accountid": firm})
			var cost atomic.Int64
			next, price := w.transport, capacity.Contact().Read
			w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
				answer, err := next.RoundTrip(r)
				if err == nil && isByID(r) && answer.StatusCode == http.StatusOK {
					body, _ := io.ReadAll(answer.Body) // it is in memory
					cost.Add(int64(price.Request + price.Row*time.Duration(bytes.Count(body, []byte("@odata.etag")))))
					answer.Body = io.NopCloser(bytes.NewReader(body))
				}
				return answer, err
			})
			// The second load also asks for the present target of each lookup that it clears.
			for _, parent := range []string{firm, ""} {
				before := w.crm.Stats().Execution
				w.staff(rows, "parentcustomerid", parent)
				w.finish(plain)
				reading, total := time.Duration(cost.Swap(0)), w.crm.Stats().Execution-before
				w.Logf("%d rows, parent %q: %v of %v", rows, parent, reading, total)
				if reading == 0 || reading*100 > total {
					w.Errorf("reading back took %v of %v", reading, total)
				}
			}
		})
	}
}

func TestACustomerIsClearedWhateverItPointsTo(t *testing.T) {
	eachQuirk(t, func(w *world) {
		w.transfer = byEmail
		w.put("account", map[string]any{"accountid": firm})
		w.put("contact", map[string]any{"contactid": bruno, "emailaddress1": "boss@x"})
		w.write("emailaddress1,parentcustomerid,preferredsystemuserid", "a@x,"+firm+","+bruno, "b@x,"+bruno+",")
		w.run(counts{Created: 2})
		w.write("emailaddress1,parentcustomerid,preferredsystemuserid", "a@x,,", "b@x,,")
		w.run(counts{Updated: 2})
		w.expect("-/- -/- -/-", "contact", "parentcustomerid", "preferredsystemuserid")
	})
}

func TestAUserWhoCannotHaveARowCostsThatRow(t *testing.T) {
	for _, tc := range []struct {
		name, column string
		noRole       []string
		disabled     bool
		foreseen     int64
	}{
		{"an owner with no role", "ownerid", []string{"Bruno Weir"}, false, 0},
		{"a disabled owner", "ownerid", nil, true, 0},
		{"an author with no role", "createdby", []string{"bruno.weir@example.com"}, false, 0},
		{"a disabled author", "createdby", nil, true, 2},
	} {
		for _, quirks := range []simulator.Quirks{{RefuseDisabledOwners: true}, simulator.AllQuirks()} {
			t.Run(tc.name, func(t *testing.T) {
				inWorld(t, simulator.Config{NoRole: tc.noRole, Quirks: quirks}, func(w *world) {
					w.transfer = into("account", "name") + ", fields: {name: Name, " + tc.column + ": {table: systemuser, match: lastname, key: By}}"
					w.change("systemuser", "lastname", "Weir", map[string]any{"isdisabled": tc.disabled})
					w.write("Name,By", "A,Marsh", "B,Weir", "C,Locke", "D,Weir")
					if s, err := w.try(w.Context(), Options{DryRun: true}); err != nil || s.Rejected != tc.foreseen {
						w.Errorf("the dry run gave %+v, %v", s.Counts, err)
					}
					w.run(counts{Created: 2, Rejected: 2})
					w.expectReject("people", 0, "in.csv:3", tc.column+"=")

					// One who leaves afterwards keeps their rows, which can still be updated.
					w.change("systemuser", "lastname", "Locke", map[string]any{"isdisabled": true})
					w.run(counts{Unchanged: 2, Rejected: 2}, full)
				})
			})
		}
	}
}

func TestADenialStopsTheRunOnlyIfItConcernsItsOwnUser(t *testing.T) {
	for _, tc := range []struct {
		name, code string
		namesOwner bool
		stops      bool
	}{
		{"the owner lacks a privilege", "0x80040220", true, false},
		{"our user lacks one", "0x80040220", false, true},
		{"the owner has no role", "0x80042f09", true, false},
		{"our user is disabled", "0x80040225", false, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inWorld(t, simulator.Config{}, func(w *world) {
				w.transfer = into("account", "name") + ", fields: {name: Name, ownerid: {table: systemuser, key: Owner}}"
				w.write("Name,Owner", "A,"+bruno)
				next, user := w.transport, bruno
				w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
					if r.Method == http.MethodPost {
						body := fmt.Sprintf(`{"error":{"code":%q,"message":"Principal user (Id=%s) may not."}}`, tc.code, user)
						return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader(body))}, nil
					}
					answer, err := next.RoundTrip(r)
					if err == nil && !tc.namesOwner && strings.HasSuffix(r.URL.Path, "WhoAmI") {
						user = firm
						answer.Body = io.NopCloser(strings.NewReader(`{"UserId":"` + user + `"}`))
					}
					return answer, err
				})
				if s, err := w.try(w.Context(), Options{}); (err != nil) != tc.stops || !tc.stops && s.Rejected != 1 {
					w.Errorf("%+v, %v", s.Counts, err)
				}
			})
		})
	}
}
