package runner

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/simulator"
)

func (w *world) tryUndo(ctx context.Context, o UndoOptions) (Undoing, error) {
	j, err := w.job()
	if err != nil {
		return Undoing{}, err
	}
	return Undo(ctx, j, Options{State: w.stateDir, Transport: w.transport, Prompt: func(string) {}}, o)
}

// undo returns, for each transfer, the rows deleted, restored, left and lost.
func (w *world) undo(o UndoOptions, want string) Undoing {
	w.Helper()
	u, err := w.tryUndo(w.Context(), o)
	var got []string
	for _, t := range u.Transfers {
		got = append(got, fmt.Sprintf("%s %d/%d/%d/%d", t.Name, t.Deleted, t.Restored, t.Left, t.Lost))
	}
	if err != nil || want != "" && strings.Join(got, " ") != want {
		w.Fatalf("undo gave %q, %v; want %q\n%+v", got, err, want, u)
	}
	return u
}

var apply = UndoOptions{Apply: true}

// everything spells the environment's rows and links, less what changes with every write.
func (w *world) everything() string {
	var rows []string
	for _, table := range []string{"account", "contact", "new_vessel", "salesorder", "salesorderdetail", "email"} {
		for _, row := range w.crm.Rows(table) {
			maps.DeleteFunc(row, func(name string, v any) bool {
				return v == nil || slices.Contains([]string{"versionnumber", "modifiedon", "@odata.etag", "_transactioncurrencyid_value", "transactioncurrencyid"}, name)
			})
			rows = append(rows, fmt.Sprint(row))
		}
	}
	for _, link := range w.crm.Links("new_vessel_crew") {
		rows = append(rows, fmt.Sprint(link))
	}
	slices.Sort(rows)
	return strings.Join(rows, "\n")
}

func (w *world) isAsItWas(before string) {
	w.Helper()
	now, was := strings.Split(w.everything(), "\n"), strings.Split(before, "\n")
	for i := range max(len(now), len(was)) {
		if i >= len(now) || i >= len(was) || now[i] != was[i] {
			w.Fatalf("%d rows, and there were %d; they part at\n%v\n%v", len(now), len(was), now[i:min(i+1, len(now))], was[i:min(i+1, len(was))])
		}
	}
}

func TestUndoTakesBackRunAfterRunThroughKillsAndFaults(t *testing.T) {
	eachSeed(t, func(w *world, random *rand.Rand) {
		w.transfers = strings.Replace(company, "${DELETES}", "false", 1)
		var before, runs []string
		for round := range 2 {
			before = append(before, w.everything())
			w.populate(random, 10+5*round, false)
			w.kill(time.Duration(random.IntN(60))*time.Second, Options{})
			time.Sleep(time.Duration(random.IntN(3)) * time.Minute)
			if round == 0 || random.IntN(3) > 0 {
				w.finish(plain)
			}
			if u, _ := w.tryUndo(w.Context(), UndoOptions{}); !slices.Contains(runs, u.Run) { // it may have died before it wrote
				runs = append(runs, u.Run)
			}
		}
		for i := len(runs) - 1; i >= 0; i-- {
			o := UndoOptions{Run: runs[i], Apply: true}
			for range 2 {
				w.killWhile(time.Duration(random.IntN(200))*time.Second, func(ctx context.Context) error {
					_, err := w.tryUndo(ctx, o)
					return err
				})
			}
			u := w.undo(o, "")
			time.Sleep(time.Hour)
			for _, a := range u.Transfers {
				if a.Left > 0 {
					w.Errorf("run %d left rows of %s: %v", i, a.Name, a.Rows)
				}
			}
			w.isAsItWas(before[i])
		}
		w.finish(plain)
		w.verifies("")
	})
}

func TestUndoLeavesWhatPeopleHaveTouched(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = `
  accounts: {from: accounts.csv, to: {connection: crm, table: account}, key: accountnumber}
  contacts: {from: contacts.csv, ` + byEmail + `, fields: {emailaddress1: Mail, lastname: Name, parentcustomerid: {ref: accounts, key: Account}}}`
		w.file("accounts.csv", "accountnumber", "A", "B", "C")
		w.file("contacts.csv", "Mail,Name,Account", "a@x,A,A", "b@x,B,B", "c@x,C,C", "d@x,D,")
		w.finish(plain)
		w.edit("a@x", map[string]any{"jobtitle": "A column that the run did not write"})
		w.edit("d@x", nil)
		b := w.crm.Rows("account")[slices.IndexFunc(w.crm.Rows("account"), func(r map[string]any) bool { return r["accountnumber"] == "B" })]
		if _, err := w.crm.Put("contact", map[string]any{"emailaddress1": "new@x", "parentcustomerid_account@odata.bind": "/accounts(" + b["accountid"].(string) + ")"}); err != nil {
			t.Fatal(err)
		}

		before := w.everything()
		w.undo(UndoOptions{}, "accounts 1/0/2/0 contacts 2/0/1/0")
		w.isAsItWas(before)
		w.undo(apply, "accounts 1/0/2/0 contacts 2/0/1/0")
		w.undo(apply, "accounts 0/0/2/0 contacts 0/0/1/0")
		if got := w.show("account", "accountnumber") + " " + w.show("contact", "emailaddress1"); !regexp.MustCompile(`^A\W+B\W+a@x\W+new@x$`).MatchString(got) {
			t.Errorf("left: %s", got)
		}
		w.undo(UndoOptions{Apply: true, Force: true}, "accounts 1/0/1/0 contacts 1/0/0/0")
		w.runAll(plain, counts{Created: 2, Unchanged: 1}, counts{Created: 4})
	})
}

func TestUndoNamesWhatWasDeletedAndRewindsTheWatermark(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail + ", deletes: true, max_deletes: 5"
		w.write("emailaddress1,lastname", "b@x,B", "a@x,A")
		w.run(counts{Created: 2})
		w.write("emailaddress1,lastname", "a@x,Z")
		w.run(counts{Updated: 1, Deleted: 1})
		w.run(counts{Unchanged: 1}) // which wrote nothing, and so is passed over
		if u := w.undo(apply, "people 0/1/0/1"); u.Transfers[0].Rows[0].Key != "b@x" || w.contact("a@x")["lastname"] != "A" {
			t.Errorf("%+v", u)
		}
		w.run(counts{Updated: 1})

		for _, from := range []string{"{file: in.csv, watermark: numberofchildren}, " + byEmail, "{file: in.csv, once: true}, " + byEmail, "in.csv, mode: append, " + contacts} {
			w.transfers = " {again: {from: " + from + "}}"
			w.write("emailaddress1,numberofchildren", "m@x,1", "n@x,2", "o@x,3")
			for range 2 {
				w.run(counts{Created: 3})
				w.undo(apply, "again 3/0/0/0")
			}
		}
	})
}

func TestUndoRestoresPartiesAndReopensARow(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = `
  contacts: {from: contacts.csv, ` + byEmail + `}
  mail: {from: mail.csv, to: {connection: crm, table: email}, key: subject, fields: {subject: Subject, statuscode: Status, to: {ref: contacts, key: To, split: ";"}}}`
		w.file("contacts.csv", "emailaddress1", "a@x")
		w.file("mail.csv", "Subject,To,Status", "Hello,a@x,Draft")
		w.finish(plain)
		w.file("contacts.csv", "emailaddress1", "a@x", "b@x")
		w.file("mail.csv", "Subject,To,Status", "Hello,b@x,Sent", "Again,b@x,Sent")
		w.finish(plain)
		u := w.undo(apply, "contacts 1/0/0/0 mail 1/1/0/0")
		w.file("contacts.csv", "emailaddress1", "a@x")
		w.file("mail.csv", "Subject,To,Status", "Hello,a@x,Draft")
		w.verifies("")
		w.undo(UndoOptions{Run: u.Earlier, Apply: true}, "contacts 1/0/0/0 mail 1/0/0/0")
	})
}

func TestOldValuesArePruned(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer, w.connection = byEmail, "undo_days: 2"
		w.write("emailaddress1,lastname", "a@x,Confidential")
		w.run(counts{Created: 1})
		w.write("emailaddress1,lastname", "a@x,B")
		w.run(counts{Updated: 1})
		holds := func() bool {
			stored, _ := os.ReadFile(filepath.Join(w.stateDir, "state.db"))
			return bytes.Contains(stored, []byte("Confidential"))
		}
		time.Sleep(47 * time.Hour)
		if !holds() || w.undo(UndoOptions{}, "people 0/1/0/0").Earlier == "" {
			t.Error("the old value went early")
		}
		time.Sleep(2 * time.Hour)
		w.run(counts{Unchanged: 1})
		if _, err := w.tryUndo(w.Context(), apply); holds() || !fault.Is(err, fault.Invalid) {
			t.Errorf("the old value is still there: %v", err)
		}
	})
}

// killOnceWritten ends a run as its first write lands, so that it neither hears the answer nor reads any version back.
func (w *world) killOnceWritten() {
	w.Helper()
	next := w.transport
	w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
		answer, err := next.RoundTrip(r)
		if r.Method == http.MethodPost {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}
		return answer, err
	})
	w.kill(10*time.Second, Options{})
}

// editAs sends a person's edit of a contact under a token.
func (w *world) editAs(token, email string) {
	w.Helper()
	url := "https://crm.example/api/data/v9.2/contacts(" + w.contact(email)["contactid"].(string) + ")"
	r := httptest.NewRequest(http.MethodPatch, url, strings.NewReader(`{"jobtitle":"Typed by a person"}`))
	r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	answer := httptest.NewRecorder()
	w.crm.ServeHTTP(answer, r)
	if answer.Code != http.StatusNoContent {
		w.Fatal(answer.Body)
	}
}

func TestUndoOfAKilledRunLeavesWhatAPersonEdited(t *testing.T) {
	for _, tc := range []struct {
		name, token string
		updates     bool
		want        string
	}{
		{"a new row", "person", false, "people 2/0/1/0"},
		{"a new row, by the run's own user", "t", false, "people 2/0/1/0"},
		{"an updated row", "person", true, "people 0/2/1/0"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inWorld(t, simulator.Config{}, func(w *world) {
				w.transfer = byEmail
				if tc.updates {
					w.write("emailaddress1,lastname", "a@x,Old", "b@x,Old", "c@x,Old")
					w.finish(plain)
				}
				w.write("emailaddress1,lastname", "a@x,A", "b@x,B", "c@x,C")
				w.killOnceWritten()
				w.editAs(tc.token, "b@x")
				w.undo(apply, tc.want)
				if w.contact("b@x")["lastname"] != "B" {
					w.Errorf("the edited row is now %v", w.contact("b@x"))
				}
			})
		})
	}
}

func TestUndoLeavesARowThatWasEditedWhileTheRunLasted(t *testing.T) {
	for name, status := range map[string]string{"after its last write": "Active", "between its two writes": "Inactive"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, simulator.Config{}, func(w *world) {
				w.transfer = byEmail
				w.write("emailaddress1,statecode", "a@x,"+status, "b@x,"+status)
				next := w.transport
				w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
					answer, err := next.RoundTrip(r)
					if strings.HasSuffix(r.URL.Path, "CreateMultiple") {
						w.editAs("person", "b@x")
					}
					return answer, err
				})
				w.finish(plain)
				w.undo(apply, "people 1/0/1/0")
			})
		})
	}
}

func TestAnotherUserCanUndoARun(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write("emailaddress1,lastname", "a@x,Old")
		w.finish(plain)
		w.write("emailaddress1,lastname", "a@x,A", "b@x,B")
		w.finish(plain)
		next := w.transport
		w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			r.Header.Set("Authorization", "Bearer administrator")
			return next.RoundTrip(r)
		})
		w.undo(apply, "people 1/1/0/0")
	})
}

func TestResumingAKilledRunDoesNotHideAnEditFromItsUndo(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write("emailaddress1,lastname", "a@x,Old", "b@x,Old")
		w.killOnceWritten()
		w.editAs("person", "b@x")
		w.write("emailaddress1,lastname", "a@x,A", "b@x,B")
		w.finish(plain)
		w.undo(apply, "people 1/0/1/0") // the second run has resumed the first
		w.expect("b@x/Typed by a person", "contact", "emailaddress1", "jobtitle")
	})
}

func TestARunAfterAnUndoSendsOnlyWhatWasUndone(t *testing.T) {
	for name, editsFirst := range map[string]bool{"an edit before the run": true, "an edit after the undo": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, simulator.Config{}, func(w *world) {
				w.transfer = byEmail
				w.write("emailaddress1,lastname,jobtitle", "a@x,Old,Cook")
				w.run(counts{Created: 1})
				if editsFirst {
					w.editAs("person", "a@x")
				}
				w.write("emailaddress1,lastname,jobtitle", "a@x,New,Cook")
				w.run(counts{Updated: 1})
				w.undo(apply, "people 0/1/0/0")
				if !editsFirst {
					w.editAs("person", "a@x")
				}
				w.expect("Old/Typed by a person", "contact", "lastname", "jobtitle")
				w.run(counts{Updated: 1})
				w.expect("New/Typed by a person", "contact", "lastname", "jobtitle")
				w.run(counts{Unchanged: 1})
			})
		})
	}
}

func TestUndoOfManyRowsAsksOnlyTheTablesThatHaveParents(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = " {accounts: {from: accounts.csv, to: {connection: crm, table: account}, key: accountnumber}}"
		lines := []string{"accountnumber"}
		for n := range 2100 {
			lines = append(lines, fmt.Sprint("A", n))
		}
		w.file("accounts.csv", lines...)
		w.finish(plain)
		parent := "/accounts(" + w.crm.Rows("account")[2050]["accountid"].(string) + ")"
		if _, err := w.crm.Put("contact", map[string]any{"parentcustomerid_account@odata.bind": parent}); err != nil {
			t.Fatal(err)
		}
		var asked atomic.Int64
		next := w.transport
		w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			if strings.Contains(r.URL.RawQuery, "parentaccountid") {
				asked.Add(1)
			}
			return next.RoundTrip(r)
		})
		w.undo(UndoOptions{}, "accounts 2099/0/1/0")
		if asked.Load() > 3 {
			t.Errorf("%d queries for a parent account, which no row has", asked.Load())
		}
	})
}

func TestUndoLeavesARowThatIsEditedJustBeforeItsDelete(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write("emailaddress1,lastname", "a@x,A", "b@x,B")
		w.finish(plain)
		var edit sync.Once
		next := w.transport
		w.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			answer, err := next.RoundTrip(r)
			if strings.Contains(r.URL.RawQuery, "lastname") {
				edit.Do(func() { w.editAs("t", "b@x") })
			}
			return answer, err
		})
		w.undo(apply, "people 1/0/1/0")
	})
}
