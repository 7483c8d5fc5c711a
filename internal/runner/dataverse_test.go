package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

var (
	full   = engine.Options{Full: true}
	resume = engine.Options{Resume: true}
)

func (w *world) rejects() []data.Reject { return w.rejectsOf("people") }

func TestARerunWritesNothing(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write(append(people(200), "P7@EXAMPLE.COM ,Later")...)
		w.run(counts{Created: 200, Superseded: 1})
		w.edit("p1@example.com", map[string]any{"lastname": "Edited on Monday"})
		w.edit("p199@example.com", nil)
		before := w.writes()
		w.run(counts{Unchanged: 200, Superseded: 1})
		if w.writes() != before {
			w.Errorf("it wrote %d rows", w.writes()-before)
		}
		w.run(counts{Created: 1, Updated: 1, Unchanged: 198, Superseded: 1}, full)
		if got := w.contact("p1@example.com")["lastname"]; got != "Name1" {
			w.Errorf("after --full the name is %q", got)
		}
	})
}

func TestTheOrderOfColumnsIsNoChange(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write("emailaddress1,lastname,annualincome", "a@example.com,A,12.50")
		w.run(counts{Created: 1})
		w.edit("a@example.com", map[string]any{"lastname": "Edited"})
		w.write("AnnualIncome;LastName;emailaddress1", "12,5;A;a@example.com")
		w.run(counts{Unchanged: 1})
	})
}

func TestOnlyChangedFieldsAreSent(t *testing.T) {
	var sent []string
	config := simulator.Config{Plugin: func(_ string, row map[string]any) error {
		sent = append(sent, fmt.Sprint(row["firstname"], row["lastname"]))
		return nil
	}}
	inWorld(t, config, func(w *world) {
		w.transfer = byEmail
		w.write("emailaddress1,firstname,lastname", "a@example.com,Mira,Old")
		w.run(counts{Created: 1})
		w.write("emailaddress1,firstname,lastname", "a@example.com,Mira,New")
		w.run(counts{Updated: 1})
		if !slices.Equal(sent, []string{"MiraOld", "<nil>New"}) {
			w.Errorf("the plug-in saw %q", sent)
		}
	})
}

func TestADestinationThatLostRowsIsRefilled(t *testing.T) {
	truncate := func(w *world) {
		if err := w.crm.Truncate("contact"); err != nil {
			w.Fatal(err)
		}
	}
	swap := func(w *world) {
		truncate(w)
		if _, err := w.crm.Put("contact", map[string]any{"lastname": "Somebody else"}); err != nil {
			w.Fatal(err)
		}
	}
	restoreEarly := func(w *world) {
		for i := 297; i < 300; i++ {
			w.edit(fmt.Sprintf("p%d@example.com", i), nil)
		}
	}
	for _, tc := range []struct {
		name, transfer string
		lose           func(*world)
		lost           int64
	}{
		{"emptied", byEmail, truncate, 300},
		{"swapped", byEmail, swap, 300},
		{"restored to before the last rows", byEmail + ", parallel: 1", restoreEarly, 3},
		{"emptied under an append", contacts, truncate, 300},
		{"swapped under an append", contacts + ", mode: append", swap, 300},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inWorld(t, simulator.Config{}, func(w *world) {
				w.transfer = tc.transfer
				w.write(people(300)...)
				w.run(counts{Created: 300})
				tc.lose(w)
				if s := w.run(counts{Created: tc.lost, Unchanged: 300 - tc.lost}); len(s.Notes) != 1 {
					w.Errorf("notes = %q", s.Notes)
				}
				w.run(counts{Unchanged: 300})
			})
		})
	}
}

func TestARestoreOfOldValuesIsMendedAndEditsAreKept(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		lines := people(300)
		w.write(lines...)
		w.run(counts{Created: 300})
		lines[5], lines[9] = lines[5]+" Jr", lines[9]+" Jr"
		w.write(lines...)
		w.run(counts{Updated: 2, Unchanged: 298})
		w.edit("p4@example.com", map[string]any{"lastname": "Name4"})
		w.edit("p8@example.com", map[string]any{"lastname": "Name8"})
		w.edit("p20@example.com", map[string]any{"lastname": "Edited"})
		w.run(counts{Updated: 2, Unchanged: 298})
	})
}

func TestARefusedRowIsRejectedAloneAndRetriedFromTheSource(t *testing.T) {
	inWorld(t, simulator.Config{Plugin: simulator.RefuseContaining("lastname", "Bad")}, func(w *world) {
		w.transfer = byEmail
		lines := people(500)
		lines[123], lines[400] = "p122@example.com,Bad", "p399@example.com,"+strings.Repeat("🚢", 26)
		w.write(lines...)
		w.run(counts{Created: 498, Rejected: 2})
		w.run(counts{Unchanged: 498, Rejected: 2})
		r := w.rejects()
		if len(r) != 2 || r[0].Origin.String() != "in.csv:124" || r[0].Column != "lastname" || r[0].Value != "Bad" || r[0].Key != "p122@example.com" ||
			!strings.Contains(r[0].Cause, "plug-in") || !strings.Contains(r[1].Reason(), "holds 50 characters: it has 52") {
			w.Fatalf("rejects = %+v", r)
		}
		w.write(people(500)...)
		w.run(counts{Created: 2, Unchanged: 498})
		if len(w.rejects()) != 0 {
			w.Errorf("rejects = %+v", w.rejects())
		}
	})
}

func TestIsolatingBadRowsCostsLittle(t *testing.T) {
	const rows = 6000
	// As multiples of the server time for a clean load in bulk. By $batch alone that would be 5.
	for every, most := range map[int]float64{3000: 1.5, 200: 2.5, 10: 6} {
		t.Run(fmt.Sprint("one row in ", every), func(t *testing.T) {
			p := capacity.Contact()
			inWorld(t, simulator.Config{Profile: p, Plugin: simulator.RefuseContaining("lastname", "Bad")}, func(w *world) {
				w.transfer = byEmail
				lines := people(rows)
				for i := 1 + every/2; i < len(lines); i += every {
					lines[i] += "Bad"
				}
				w.write(lines...)
				w.run(counts{Created: int64(rows - rows/every), Rejected: int64(rows / every)})
				if cost := float64(w.crm.Stats().Execution) / float64(rows*p.CreateMultiple.Row); cost > most {
					w.Errorf("it cost %.1f times a clean load", cost)
				}
			})
		})
	}
}

func TestAThousandRejectsInARowStopTheRun(t *testing.T) {
	inWorld(t, simulator.Config{Plugin: simulator.RefuseContaining("lastname", "Name")}, func(w *world) {
		w.transfer = byEmail
		w.write(people(20_000)...)
		w.fails("rows in a row were rejected")
		if n := len(w.rejects()); n < 1000 || n > 5000 {
			w.Errorf("it stopped after %d rejects", n)
		}
	})
}

func TestScatteredRejectsAreNoStreakOnARerun(t *testing.T) {
	inWorld(t, simulator.Config{Plugin: simulator.RefuseContaining("lastname", "Bad")}, func(w *world) {
		w.transfer = byEmail
		lines := people(3600)
		for i := 1; i < len(lines); i += 3 {
			lines[i] += "Bad"
		}
		w.write(lines...)
		w.run(counts{Created: 2400, Rejected: 1200})
		w.run(counts{Unchanged: 2400, Rejected: 1200})
	})
}

func TestAKeyThatMatchesSeveralRowsIsRejected(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		for _, email := range []string{"p0@example.com", "P0@example.com", "p1@example.com"} {
			if _, err := w.crm.Put("contact", map[string]any{"emailaddress1": email}); err != nil {
				w.Fatal(err)
			}
		}
		w.transfer = byEmail
		w.write(people(3)...)
		w.run(counts{Created: 1, Updated: 1, Rejected: 1})
	})
}

func TestTimeoutsShrinkTheBatchesAndDoubleNothing(t *testing.T) {
	tooLarge, tooSlow := capacity.Contact(), capacity.Contact()
	tooLarge.TimeoutAbove = 30
	tooSlow.CreateMultiple.Row = 2 * time.Second // the client gives up, and the server goes on to commit
	for name, p := range map[string]capacity.Profile{"the server's": tooLarge, "our own": tooSlow} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, simulator.Config{Profile: p}, func(w *world) {
				w.transfer = byEmail
				w.write(people(2000)...)
				w.run(counts{Created: 2000})
				time.Sleep(time.Hour)
				if w.crm.Count("contact") != 2000 {
					w.Errorf("%d rows", w.crm.Count("contact"))
				}
			})
		})
	}
}

func TestATableWithoutBulkMessagesGoesByBatch(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.connection, w.transfer = "bypass: [plugins, flows]", "to: {connection: crm, table: systemuser}, key: internalemailaddress"
		lines := people(120)
		lines[0] = "internalemailaddress,lastname"
		w.write(lines...)
		w.run(counts{Created: 120})
		s := w.crm.Stats()
		if s.ByKind["Batch"] > 3 || s.ByKind["CreateMultiple"] > 0 || s.Bypass["MSCRM.BypassBusinessLogicExecution: CustomSync,CustomAsync"] < 120 ||
			s.Bypass["MSCRM.SuppressCallbackRegistrationExpanderJob: true"] < 120 {
			w.Errorf("requests %v, bypass %v", s.ByKind, s.Bypass)
		}
	})
}

func TestNothingIsBypassedUnlessNamed(t *testing.T) {
	inWorld(t, simulator.Config{Plugin: simulator.RefuseContaining("lastname", "Name")}, func(w *world) {
		w.transfer = byEmail
		w.write(people(2)...)
		w.run(counts{Rejected: 2})
		if len(w.crm.Stats().Bypass) > 0 {
			w.Errorf("bypass = %v", w.crm.Stats().Bypass)
		}
		w.connection = "bypass: plugins"
		w.run(counts{Created: 2})
	})
}

func TestPinsHold(t *testing.T) {
	inWorld(t, simulator.Config{Profile: capacity.Custom()}, func(w *world) {
		w.transfer = byEmail + ", batch_size: 7, parallel: 2"
		w.write(people(700)...)
		w.run(counts{Created: 700})
		if s := w.crm.Stats(); s.ByKind["CreateMultiple"] != 100 || s.PeakInFlight != 2 {
			w.Errorf("%v, with %d in flight", s.ByKind, s.PeakInFlight)
		}
	})
}

func TestEveryScalarType(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = "to: {connection: crm, table: new_vessel}, key: new_vesselid, timezone: Europe/Oslo"
		cells := [][3]string{ // column, as given, as stored
			{"new_vesselid", "{00112233-4455-6677-8899-AABBCCDDEEFF}", "00112233-4455-6677-8899-aabbccddeeff"},
			{"new_name", `""`, "<nil>"},
			{"new_tons", "1 200", "1200"},
			{"new_serial", "9007199254740993", "9007199254740993"},
			{"new_length", "12.3750", "12.375"},
			{"new_latitude", "5.7e-4", "0.00057"},
			{"new_value", `"1,250.50"`, "1250.5"},
			{"new_seaworthy", "Yes", "true"},
			{"new_rig", " ketch", "100000001"},
			{"new_cargo", `"Coal, 100000000,coal"`, "100000000,100000003"},
			{"new_launched", "29 Feb 1988", "1988-02-29"},
			{"new_lastseen", "2024-07-01 12:00:00.9", "2024-07-01T10:00:00Z"},
			{"new_departs", "2024-03-31T02:30:00", "2024-03-31T02:30:00Z"},
		}
		var header, row []string
		for _, c := range cells {
			header, row = append(header, c[0]), append(row, c[1])
		}
		w.write(strings.Join(header, ","), strings.Join(row, ","))
		w.run(counts{Created: 1})
		w.run(counts{Unchanged: 1}, full)
		for _, c := range cells {
			if got := fmt.Sprint(w.crm.Rows("new_vessel")[0][c[0]]); got != c[2] {
				w.Errorf("%s = %s, want %s", c[0], got, c[2])
			}
		}
	})
}

func TestNewIDsRiseInSQLServersOrder(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write(people(300)...)
		w.run(counts{Created: 300})
		last := ""
		for i := range 300 {
			groups := strings.Split(w.contact(fmt.Sprintf("p%d@example.com", i))["contactid"].(string), "-")
			if next := groups[4] + groups[3]; next <= last {
				w.Fatalf("row %d has %s after %s", i, next, last)
			} else {
				last = next
			}
		}
	})
}

func TestAChangedAppendAsksWhatItIs(t *testing.T) {
	inWorld(t, simulator.Config{Plugin: simulator.RefuseContaining("lastname", "Bad")}, func(w *world) {
		w.transfer = contacts
		w.write("lastname", "A", "A", "Bad", "C")
		w.run(counts{Created: 2}, engine.Options{Limit: 2})
		w.run(counts{Created: 1, Unchanged: 2, Rejected: 1})
		w.write("lastname", "A", "A", "Good", "C")
		w.fails("--resume")
		w.run(counts{Created: 1, Unchanged: 3}, resume)
		w.run(counts{Unchanged: 4})

		w.write("lastname", "A", "A", "Good", "C", "Grown")
		w.fails("has all the rows that were last appended")
		w.write("lastname", "All", "other", "rows")
		w.fails("would add them again", resume)
		w.run(counts{Created: 3})
		w.run(counts{Created: 3}, full)
		if w.crm.Count("contact") != 10 {
			w.Errorf("%d rows", w.crm.Count("contact"))
		}
	})
}

func TestDeletesNeedACompleteScanAndAreCapped(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		if _, err := w.crm.Put("contact", map[string]any{"emailaddress1": "not.ours@example.com"}); err != nil {
			w.Fatal(err)
		}
		w.transfer = byEmail + `, deletes: true, where: "=lastname <> 'Left'"`
		lines := people(100)
		w.write(lines...)
		w.run(counts{Created: 100})

		w.write(lines[0])
		w.fails("the source is empty")
		w.write(lines[:90]...)
		w.fails("11 of the 100 rows")
		w.write(lines[:96]...)
		w.run(counts{Unchanged: 50}, engine.Options{Limit: 50})
		w.write(append(slices.Clone(lines[:96]), "cut short")...)
		w.holds("in.csv:97 cannot be read", counts{Unchanged: 95, Rejected: 1, DeletesHeld: 5})
		w.write(append(slices.Clone(lines[:96]), ",No key")...)
		w.holds("in.csv:97 cannot be read", counts{Unchanged: 95, Rejected: 1, DeletesHeld: 5})

		w.edit("p99@example.com", map[string]any{"emailaddress1": "taken.over@example.com"})
		w.write(append(slices.Clone(lines[:96]), "p95@example.com,Left", "p96@example.com,"+strings.Repeat("x", 51))...)
		w.run(counts{Unchanged: 95, Filtered: 1, Rejected: 1, Deleted: 2})
		if w.crm.Count("contact") != 99 {
			w.Errorf("%d rows are left", w.crm.Count("contact"))
		}
	})
}

func TestAStopDrainsTheWritesInFlight(t *testing.T) {
	inWorld(t, simulator.Config{Profile: capacity.Contact()}, func(w *world) {
		w.transfer = byEmail
		w.write(people(5000)...)
		stop := errors.New("stop")
		ctx, cancel := context.WithTimeoutCause(w.Context(), 8*time.Second, stop)
		defer cancel()
		s, err := w.try(ctx, Options{})
		time.Sleep(time.Hour)
		if err != stop || s.Status != Interrupted || s.Created == 0 || s.Created+s.Pending != 5000 || w.crm.Count("contact") != int(s.Created) {
			w.Fatalf("%+v, %v, with %d rows there", s, err, w.crm.Count("contact"))
		}
		w.run(counts{Created: s.Pending, Unchanged: s.Created})
	})
}

func TestAWrongNameStopsBeforeAnyWriteAndNamesTheNearest(t *testing.T) {
	for transfer, want := range map[string]string{
		"to: {connection: crm, table: contacts}":                                `did you mean "contact"?`,
		contacts + ", fields: {lastnam: lastname}":                              `did you mean "lastname"?`,
		contacts + ", fields: {lastname: surname}":                              `the source has no column "surname"`,
		contacts + ", key: emailadress1":                                        `did you mean "emailaddress1"?`,
		contacts + ", key: firstname":                                           "no field gives a value to firstname",
		contacts + ", fields: {fullname: lastname}":                             "cannot be written",
		contacts + ", mode: replace":                                            "does not take mode replace",
		contacts + ", fields: {lastname: \"=DBLookup('crm','acount','name')\"}": `did you mean "account"?`,
	} {
		inWorld(t, simulator.Config{}, func(w *world) {
			w.transfer = transfer
			w.write(people(1)...)
			if _, err := w.try(w.Context(), Options{}); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "job.yaml:2:") {
				w.Errorf("%s: %v", transfer, err)
			}
		})
	}
}

func TestLookupsInDataverseAreBatched(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		lines := []string{"email,company"}
		for i := range 900 {
			if _, err := w.crm.Put("account", map[string]any{"accountnumber": fmt.Sprintf("2024/%d", i), "name": fmt.Sprint("Firm ", i)}); err != nil {
				w.Fatal(err)
			}
			lines = append(lines, fmt.Sprintf("p%d@example.com,2024/%d", i, i+1))
		}
		w.write(lines...)
		w.transfer = byEmail + `, fields: {emailaddress1: email, jobtitle: "=DBLookup('DESTDS', 'account', 'accountnumber', company, 'name')"}`
		queries := w.countRequests("/accounts")
		s := w.run(counts{Created: 900})
		if l := s.Lookups[0]; w.contact("p7@example.com")["jobtitle"] != "Firm 8" || l.NoMatch != 1 || queries.Load() > 3 {
			w.Errorf("%+v, in %d queries", l, queries.Load())
		}
	})
}

func TestAChangedMappingAppendsNothingAgain(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.write("name", "Short", strings.Repeat("Long", 20))
		w.transfer = contacts + ", fields: {lastname: name}"
		w.run(counts{Created: 1, Rejected: 1})
		w.transfer = contacts + `, fields: {lastname: "=Upper(Left(name, 50))"}`
		w.run(counts{Created: 1, Unchanged: 1})
	})
}
