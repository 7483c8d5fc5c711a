package runner

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
)

func into(table, key string) string {
	return "to: {connection: crm, table: " + table + "}, key: " + key + ", timezone: UTC"
}

// idOf returns the id of the row that holds a value.
func (w *world) idOf(table, column string, value any) string {
	w.Helper()
	for _, row := range w.crm.Rows(table) {
		if id, isActivity := row["activityid"].(string); row[column] == value && isActivity {
			return id
		} else if row[column] == value {
			return row[table+"id"].(string)
		}
	}
	w.Fatalf("no row of %s has %s %v", table, column, value)
	return ""
}

// change edits a row as a person would.
func (w *world) change(table, column string, value any, values map[string]any) {
	w.Helper()
	if err := w.crm.Edit(table, w.idOf(table, column, value), values); err != nil {
		w.Fatal(err)
	}
}

func TestADeltaAndItsUndoReachClosedRows(t *testing.T) {
	for _, tc := range []struct {
		table, columns string
		before, after  []string
	}{
		{
			"opportunity", "name,statuscode,actualvalue,actualclosedate,description",
			[]string{"A/3/10/2026-01-01/x", "B/3/10/2026-01-01/x", "C/3/10/2026-01-01/x", "D/1/-/-/x", "E/3/10/2026-01-01/x", "F/4/-/2026-01-01/x", "G/3/10/2026-01-01/x"},
			[]string{"A/1/-/-/x", "B/4/-/2026-01-01/x", "C/3/20/2026-01-01/x", "D/3/10/2026-01-01/x", "E/3/10/2026-01-01/y", "F/5/-/2026-01-01/x", "G/2/10/2026-01-01/y"},
		},
		{"incident", "title,statuscode,description", []string{"A/5/x", "B/5/x", "C/6/x", "D/5/x"}, []string{"A/1000/y", "B/6/x", "C/5/y", "D/2/y"}},
		{
			"task", "subject,statecode,actualend,description",
			[]string{"A/1/2020-01-02T03:04:05Z/x", "B/1/-/x", "C/2/-/x"},
			[]string{"A/1/2020-01-02T03:04:05Z/y", "B/2/-/x", "C/0/-/y"},
		},
		{"appointment", "subject,statuscode,location", []string{"A/5/x", "B/3/x"}, []string{"A/3/y", "B/5/y"}},
		{"lead", "lastname,statuscode,jobtitle", []string{"A/3/x", "B/4/x"}, []string{"A/3/y", "B/3/x"}},
		{"quote", "name,statuscode,description", []string{"A/4/x", "B/3/x", "C/5/x", "D/1/x", "E/3/x"}, []string{"A/4/y", "B/4/x", "C/4/x", "D/6/y", "E/3/y"}},
		{
			"salesorder", "name,statuscode,datefulfilled,description",
			[]string{"A/100001/2020-01-02T03:04:05Z/x", "B/4/-/x", "C/3/-/x"},
			[]string{"A/100001/2020-01-02T03:04:05Z/y", "B/100002/2021-01-02T03:04:05Z/x", "C/4/-/x"},
		},
		{"product", "name,statuscode,size", []string{"A/1/x", "B/2/x", "C/2/x", "D/3/x"}, []string{"A/2/y", "B/2/y", "C/1/x", "D/1/x"}},
	} {
		t.Run(tc.table, func(t *testing.T) {
			eachQuirk(t, func(w *world) {
				columns, n := strings.Split(tc.columns, ","), int64(len(tc.before))
				w.transfer = into(tc.table, columns[0])
				load := func(rows []string, want counts) {
					w.Helper()
					w.write(tc.columns, strings.NewReplacer("/-", ",", "/", ",").Replace(strings.Join(rows, "\n")))
					if s := w.run(want); s.Notes != nil {
						w.Errorf("notes: %q", s.Notes)
					}
					w.expect(strings.Join(rows, " "), tc.table, columns...)
				}
				load(tc.before, counts{Created: n})
				load(tc.after, counts{Updated: n})
				w.verifies("")
				w.undo(apply, fmt.Sprintf("people 0/%d/0/0", n))
				w.expect(strings.Join(tc.before, " "), tc.table, columns...)
			})
		})
	}
}

func TestARowThatAPersonClosedStaysClosedThroughAnEdit(t *testing.T) {
	eachQuirk(t, func(w *world) {
		w.transfer = into("task", "subject")
		w.write("subject,description", "A,x")
		w.run(counts{Created: 1})
		w.change("task", "subject", "A", map[string]any{"statecode": 2, "actualend": "2020-01-02T03:04:05Z"})
		w.write("subject,description", "A,y")
		w.run(counts{Updated: 1})
		w.expect("y/2/6/2020-01-02T03:04:05Z", "task", "description", "statecode", "statuscode", "actualend")
	})
}

func TestNoKillLeavesARowReopened(t *testing.T) {
	eachSeed(t, func(w *world, random *rand.Rand) {
		w.transfer = into("opportunity", "name") + ", batch_size: 3"
		source := func(description string) {
			lines := []string{"name,statuscode,actualvalue,description"}
			for i := range 20 {
				lines = append(lines, fmt.Sprintf("O%d,Won,5,%s", i, description))
			}
			w.write(lines...)
		}
		source("x")
		w.finish(plain)
		source("y")
		for range 4 {
			w.kill(time.Duration(random.Int64N(int64(15*time.Second))), Options{})
			if got := w.show("opportunity", "statecode", "actualvalue"); strings.Count(got, "1/5") != 20 {
				w.Fatalf("after a kill: %s", got)
			}
		}
		w.finish(plain)
		w.verifies("")
	})
}

func TestAProductIsPublishedAsItIsCreated(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = into("product", "name")
		w.write("name,statecode", "A,Active", "B,Draft", "C,Retired")
		w.run(counts{Created: 3})
		w.expect("A/0/1 B/2/0 C/1/2", "product", "name", "statecode", "statuscode")
		w.write("name", "D")
		w.run(counts{Created: 1})
		w.expect("A/0 B/2 C/1 D/2", "product", "name", "statecode")
	})
}

func TestAStatusOfAnotherStateIsRejectedBeforeTheRowIsCreated(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = into("account", "name")
		w.write("name,statecode,statuscode", "A,Inactive,Active", "B,Active,Inactive", "C,Inactive,Inactive")
		if s, err := w.try(w.Context(), Options{DryRun: true}); err != nil || s.Rejected != 2 {
			w.Errorf("the dry run gave %+v, %v", s.Counts, err)
		}
		w.run(counts{Created: 1, Rejected: 2})
		w.expect("C/1", "account", "name", "statecode")
		w.expectReject("people", 0, "statuscode", "does not belong to the state")
	})
}

func TestListsGainAndLoseMembers(t *testing.T) {
	eachQuirk(t, func(w *world) {
		w.transfers = `
  lists: {from: in.csv, ` + into("list", "listname") + `, fields: {listname: List}}
  leads: {from: in.csv, ` + into("lead", "lastname") + `, fields: {lastname: Name}}
  members:
    from: in.csv
    to: {connection: crm, relationship: listlead_association}
    deletes: true
    max_deletes: 5
    fields: {list: {ref: lists, key: List}, lead: {ref: leads, key: Name}}`
		w.write("List,Name", "News,A", "Fair,B", "Gala,C")
		w.runAll(plain, counts{Created: 3}, counts{Created: 3}, counts{Created: 3})
		w.write("List,Name", "News,B", "Fair,A", "Gala,C")
		w.runAll(plain, counts{Unchanged: 3}, counts{Unchanged: 3}, counts{Created: 2, Deleted: 2, Unchanged: 1})
		w.verifies("")
		u := w.undo(apply, "members 2/0/0/2")
		w.undo(UndoOptions{Run: u.Earlier, Apply: true}, "lists 3/0/0/0 leads 3/0/0/0 members 1/0/0/0")
	})
}

func TestListsTakeMembersWhereTheirMessagesAreMissing(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.put("list", map[string]any{"listid": firm})
		w.put("contact", map[string]any{"contactid": bruno})
		next := w.transport
		w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			body, _ := io.ReadAll(r.Body) // it is in memory
			r.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), "AddMemberList", "NoSuchMessage")))
			return next.RoundTrip(r)
		})
		w.transfer = "to: {connection: crm, relationship: listcontact_association}"
		w.write("list,contact", firm+","+bruno)
		w.run(counts{Created: 1})
		w.verifies("")
	})
}
