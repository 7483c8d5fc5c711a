package job

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/fault"
)

func parse(text string) (*Job, error) {
	env := map[string]string{"PASSWORD": "p@ss: /w#rd", "PORT": "5433", "TRICK": "x\ntransfers: {}"}
	return Parse("/jobs/job.yaml", []byte(text), func(name string) (string, bool) {
		v, ok := env[name]
		return v, ok
	})
}

// firstToken goes by reflection, since this package cannot import the driver whose settings it reads.
func firstToken(c Connection) string {
	return reflect.ValueOf(c.Settings).FieldByName("Users").Index(0).FieldByName("Token").String()
}

func TestAJobIsReadAsTyped(t *testing.T) {
	j, err := parse(`
connections:
  dw: postgres://loader:${PASSWORD}@dw.example:${PORT}/dw
  erp: sqlserver://erp.example:${PORT}?password=${PASSWORD}&database=erp
  local: sqlite:data/app.db
  crm: {url: "dataverse://crm.example", timeout: 90s, users: [{token: "${TRICK}"}]}
transfers:
  first: &base
    from: in.csv
    to: {connection: dw, table: "$${NOT}"}
    key: No
    fields:
      No: 1.10
      total: =Qty * 2 # doubled
  second:
    <<: *base
    key: [a, b]
    mirror: yes
`)
	if err != nil {
		t.Fatal(err)
	}
	first, second := j.Transfers[0], j.Transfers[1]
	for _, pair := range [][2]any{
		{string(j.Connections[0].URL), "postgres://loader:p%40ss%3A%20%2Fw%23rd@dw.example:5433/dw"},
		{string(j.Connections[1].URL), "sqlserver://erp.example:5433?password=p%40ss%3A%20%2Fw%23rd&database=erp"},
		{j.Location(&j.Connections[2]), "sqlite:/jobs/data/app.db"},
		{firstToken(j.Connections[3]), "x\ntransfers: {}"},
		{j.Connections[3].Timeout, 90 * time.Second},
		{j.Address(first.To.End), "${NOT} in postgres://dw.example:5433/dw"},
		{first.Key[0] + " " + first.Fields[0].Value.Text, "No 1.10"},
		{first.Fields[1].Value, Expression{"Qty * 2", true, fault.Pos{File: "/jobs/job.yaml", Line: 14, Col: 15}, "# doubled"}},
		{fmt.Sprint(second.Name, second.Key, *second.Mirror, second.From.File), "second[a b] truein.csv"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %#v, want %#v", pair[0], pair[1])
		}
	}
	if printed := fmt.Sprintf("%v %+v %#v", j.Connections, j.Connections, j.Connections); strings.Contains(printed, "p%40ss") {
		t.Errorf("a secret prints: %s", printed)
	}
}

func TestEveryProblemIsReportedWithItsLine(t *testing.T) {
	_, err := parse(`connections:
  dw: postgress://u:hunter2@dw.example/dw
  crm: {url: "dataverse://crm.example", timeout: 5, users: [{token: "${UNSET}"}]}
transfers:
  a:
    from: {file: in.csv}
    to: {connection: crn, table: t}
    keys: [id]
    mode: upsrt
    mode: insert
    types: {n: integer}
    timezone: Mars/Olympus
`)
	want := []string{
		`:2:3: unknown kind of location "postgress"; did you mean "postgres"?`,
		`:3:50: timeout takes a length of time`,
		`:3:69: the environment variable UNSET is not set`,
		`:7:22: the job has no connection "crn"; did you mean "crm"?`,
		`:8:5: unknown key "keys" in a; did you mean "key"?`,
		`:9:11: mode cannot be "upsrt"; did you mean "upsert"?`,
		`:10:5: "mode" is given twice, here and on line 9`,
		`:11:13: unknown type "integer" for n`,
		`:12:15: unknown time zone`,
	}
	got := strings.Split(fmt.Sprint(err), "\n")
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || !strings.Contains(got[i], want[i]) || strings.Contains(got[i], "hunter2") {
			t.Fatalf("problem %d is not as wanted:\n%v", i, err)
		}
	}
}

func TestJobsThatAreRefused(t *testing.T) {
	const ends = "connections: {db: 'sqlite:x.db'}\ntransfers:\n  a:\n    from: in.csv\n    to: {connection: db, table: t}\n    "
	bomb := "transfers:\n  a: &a {<<: *a}\n"
	for text, want := range map[string]string{
		"":                                    "is empty",
		"transfers:\n":                        "no transfers",
		"transfers:\n\ta: b":                  "job.yaml:2:1: not valid YAML",
		"- a":                                 "takes settings",
		"transfers: {}\n---\ntransfers: {}":   "one YAML document",
		bomb:                                  "more than",
		ends + "mode: upsert":                 "needs a key",
		ends + "newest: at":                   "needs a key",
		ends + "key: id\n    mode: append":    "takes no key",
		ends + "key: id\n    max_deletes: 1":  "needs deletes",
		ends + "where: Blocked":               "start it with =",
		ends + "parallel: 4":                  "only to Dataverse",
		ends + "types: {n: decimal(9,2)}":     "in quotes",
		ends + "fields: {n: =If(a, 'x: y')}":  "not valid YAML",
		ends + "fields:\n      n: {ref: b}\n": "needs key",
	} {
		if _, err := parse(text); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("connections: {db: 'sqlite:x.db'}\ntransfers: {a: &a {from: in.csv, to: {connection: db, table: t}, fields: {a: =b}}, b: {<<: [*a]}}")
	f.Fuzz(func(t *testing.T, text string) {
		if j, err := parse(text); err != nil && !fault.Is(err, fault.Invalid) || err == nil && len(j.Transfers) == 0 {
			t.Errorf("Parse = %v, %v", j, err)
		}
	})
}
