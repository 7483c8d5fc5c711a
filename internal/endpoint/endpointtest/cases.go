package endpointtest

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/progress"
)

type counts = progress.Counts

var cases = []struct {
	name string
	mode endpoint.Mode // that the destination must take
	test func(*subject)
}{
	{"every type is stored exactly by an upsert", endpoint.Upsert, func(s *subject) { everyType(s, byCode(endpoint.Upsert)) }},
	{"every type is stored exactly by a replace", endpoint.Replace, func(s *subject) { everyType(s, job.Transfer{Mode: endpoint.Replace}) }},
	{"an upsert changes only the rows that differ", endpoint.Upsert, upsert},
	{"insert and update leave the other rows alone", endpoint.InsertOnly, insertAndUpdate},
	{"the newest row wins, against the destination too", endpoint.Upsert, newest},
	{"a composite key needs all its parts", endpoint.Upsert, compositeKey},
	{"a row that does not fit is rejected alone", endpoint.Upsert, misfit},
	{"an unset cell leaves its column alone", endpoint.Upsert, unset},
	{"an append adds a source once", endpoint.Append, appendOnce},
	{"a replace leaves the new rows and no others", endpoint.Replace, replace},
	{"the mirror sends only changes, and deletes what is gone", endpoint.Upsert, mirrored},
	{"shards load every row once between them", endpoint.Upsert, shards},
	{"a look finds each match of each key", endpoint.Append, look},
}

// byCode compares with the destination itself, with no mirror in between.
func byCode(mode endpoint.Mode) job.Transfer {
	return job.Transfer{Key: []string{"new_code"}, Mode: mode, Mirror: new(false)}
}

func everyType(s *subject, t job.Transfer) {
	rows := Rows{
		{"new_code", "new_name", "new_quantity", "new_big", "new_amount", "new_ratio", "new_flag", "new_day", "new_clock", "new_instant", "new_guid", "new_blob"},
		{"00417", "O'Mara, \"Ünal\"\r\n\t\\N; 東京 🚢 ", "-2147483648", "9007199254740993", "12345678901.125", "0.1", "true", "1753-01-01", "2024-03-31T02:30:00.123456", "2024-03-31T00:30:00.5+02:00", "00112233-4455-6677-8899-aabbccddeeff", "AAH/"},
		{"417", "", "2147483647", "-9223372036854775807", "-0.001", "-1234.5", "false", "9999-12-31", "1969-12-31T23:59:59", "1969-12-31T23:59:59Z", "ffffffff-ffff-ffff-ffff-ffffffffffff", ""},
		{"2024/117 <a&b> 100%", "=1+1", "0", "0", "0", "0", "false", "2024-02-29", "2000-01-01T00:00:00", "2000-01-01T00:00:00Z", "00000000-0000-0000-0000-000000000001", "XHgwMA=="},
		{"'; DROP TABLE x; --", Null, Null, Null, Null, Null, Null, Null, Null, Null, Null, Null},
	}
	for c := len(rows[0]) - 1; c >= 0 && s.table.Schema != nil; c-- {
		if s.table.Schema.Index(rows[0][c]) < 0 {
			s.Logf("the table has no column %s", rows[0][c])
			for i := range rows {
				rows[i] = slices.Delete(rows[i], c, c+1)
			}
		}
	}
	s.load(rows, t, counts{Created: 4})
	s.expect(rows)
	if t.Mode == endpoint.Upsert {
		s.load(rows, t, counts{Unchanged: 4})
	}
}

var header = []string{"new_code", "new_name"}

func upsert(s *subject) {
	s.load(Rows{header, {"a", "old"}, {"b", "same"}, {"c", "case"}, {"d", "set"}, {"e", "kept"}}, byCode(endpoint.Upsert), counts{Created: 5})
	changed := Rows{header, {"a", "first"}, {"a", "new"}, {"b", "same"}, {"c", "CASE"}, {"d", Null}, {"f", "added"}}
	s.load(changed, byCode(endpoint.Upsert), counts{Created: 1, Updated: 3, Unchanged: 1, Superseded: 1})
	s.expect(append(slices.Delete(changed, 1, 2), []string{"e", "kept"}))
}

func insertAndUpdate(s *subject) {
	s.load(Rows{header, {"a", "1"}}, byCode(endpoint.InsertOnly), counts{Created: 1})
	s.load(Rows{header, {"a", "2"}, {"b", "2"}}, byCode(endpoint.InsertOnly), counts{Created: 1, Filtered: 1})
	s.load(Rows{header, {"b", "3"}, {"c", "3"}}, byCode(endpoint.UpdateOnly), counts{Updated: 1, Filtered: 1})
	s.expect(Rows{header, {"a", "1"}, {"b", "3"}})
}

func newest(s *subject) {
	header := []string{"new_code", "new_name", "new_quantity"}
	t := byCode(endpoint.Upsert)
	t.Newest = "new_quantity"
	s.load(Rows{header, {"a", "ten", "10"}, {"a", "nine", "9"}, {"b", "x", "5"}, {"c", "x", "5"}}, t, counts{Created: 3, Superseded: 1})
	s.load(Rows{header, {"a", "older", "9"}, {"b", "tie", "5"}, {"c", "newer", "10"}, {"d", "none", Null}}, t, counts{Updated: 2, Superseded: 1, Rejected: 1})
	s.expect(Rows{header, {"a", "ten", "10"}, {"b", "tie", "5"}, {"c", "newer", "10"}})
}

func compositeKey(s *subject) {
	header := []string{"new_code", "new_quantity", "new_day", "new_name"}
	t := byCode(endpoint.Upsert)
	t.Key = header[:3]
	s.load(Rows{header, {"a", "1", "2026-01-01", "x"}, {"b", "2", "2026-01-01", "x"}}, t, counts{Created: 2})
	s.load(Rows{header, {"a", "2", "2026-01-01", "y"}, {"b", "2", "2026-01-01", "y"}, {"b", Null, "2026-01-01", "y"}}, t, counts{Created: 1, Updated: 1, Rejected: 1})
	s.expect(Rows{header, {"a", "1", "2026-01-01", "x"}, {"a", "2", "2026-01-01", "y"}, {"b", "2", "2026-01-01", "y"}})
}

func misfit(s *subject) {
	header := []string{"new_code", "new_quantity", "new_amount"}
	s.load(Rows{header, {"a", "1", "1.5"}}, byCode(endpoint.Upsert), counts{Created: 1})
	s.load(Rows{header, {"a", "many", "2"}, {"b", "2", "0.0005"}, {"c", "3", "3"}}, byCode(endpoint.Upsert), counts{Created: 1, Rejected: 2})
	s.expect(Rows{header, {"a", "1", "1.5"}, {"c", "3", "3"}})
	rejects, err := s.Rejects(s.Context(), "", false)
	if err != nil || len(rejects) != 2 || rejects[0].Column != "new_quantity" || rejects[1].Origin.Line != 3 || rejects[1].Value != "0.0005" {
		s.Errorf("rejects = %+v, %v", rejects, err)
	}
}

func unset(s *subject) {
	s.load(Rows{header, {"a", "kept"}, {"b", "old"}}, byCode(endpoint.Upsert), counts{Created: 2})
	t := byCode(endpoint.Upsert)
	t.Fields = []job.Field{
		{Name: "new_code", Value: job.Expression{Text: "new_code"}},
		{Name: "new_name", Value: job.Expression{Text: `If("new_name" = 'skip', SkipField(), "new_name")`, Formula: true}},
	}
	s.load(Rows{header, {"a", "skip"}, {"b", "new"}, {"c", "skip"}}, t, counts{Created: 1, Updated: 1, Unchanged: 1})
	s.expect(Rows{header, {"a", "kept"}, {"b", "new"}, {"c", Null}})
}

func appendOnce(s *subject) {
	t := job.Transfer{Mode: endpoint.Append}
	first := Rows{header, {"a", "twice"}, {"a", "twice"}, {"b", "once"}}
	s.load(first, t, counts{Created: 3})
	s.load(first, t, counts{Unchanged: 3})
	s.load(Rows{header, {"c", "next"}, {"b", "once"}}, t, counts{Created: 2})
	s.load(first, t, counts{Unchanged: 3})
	s.expect(append(first, []string{"c", "next"}, []string{"b", "once"}))

	if _, err := s.try(Rows{header, {"d", "more"}}, job.Transfer{Name: "another", Timezone: "UTC"}, engine.Options{}); !fault.Is(err, fault.Invalid) {
		s.Errorf("a load with no key and no mode into a table with other rows: %v; want it refused", err)
	}
}

func replace(s *subject) {
	t := job.Transfer{Mode: endpoint.Replace}
	s.load(Rows{header, {"a", "1"}, {"b", "1"}}, t, counts{Created: 2})
	rows := Rows{header, {"b", "2"}, {"c", "2"}, {"c", "2"}}
	s.load(rows, t, counts{Created: 3})
	s.expect(rows)
}

func numbered(n int) Rows {
	rows := Rows{header}
	for i := range n {
		rows = append(rows, []string{fmt.Sprintf("k%05d", i*7919%n), strconv.Itoa(i)})
	}
	return rows
}

func mirrored(s *subject) {
	t := job.Transfer{Key: []string{"new_code"}, Mirror: new(true), Deletes: true}
	rows := numbered(3000)
	s.load(rows, t, counts{Created: 3000})
	s.load(rows, t, counts{Unchanged: 3000})
	rows = rows[:len(rows)-20]
	rows[1][1] = "changed"
	s.load(rows, t, counts{Updated: 1, Unchanged: 2979, Deleted: 20})
	s.load(rows, t, counts{Unchanged: 2980})
	s.expect(rows)
}

func shards(s *subject) {
	rows := numbered(300)
	created := int64(0)
	for i := range 3 {
		s.Shard = data.Shard{Index: i, Count: 3}
		got, err := s.try(rows, byCode(endpoint.Upsert), engine.Options{})
		created += got.Created
		if err != nil || got.Read != got.Created || got.Read < 50 {
			s.Fatalf("shard %d: %+v, %v", i, got, err)
		}
	}
	s.expect(rows)
	if created != 300 {
		s.Errorf("the shards created %d rows between them, want 300", created)
	}
}

func look(s *subject) {
	if empty, err := s.destination().Features().Finder.Empty(s.Context()); err != nil || !empty {
		s.Fatalf("Empty before the load = %t, %v", empty, err)
	}
	s.load(Rows{header, {"a", "1"}, {"a", "2"}, {"o'b", "3"}, {"other", "4"}}, job.Transfer{Mode: endpoint.Append}, counts{Created: 4})
	if empty, err := s.destination().Features().Finder.Empty(s.Context()); err != nil || empty {
		s.Fatalf("Empty after the load = %t, %v", empty, err)
	}
	matches := s.look([]string{"none", "o'b", "a", "o'b", "%"}, []string{"new_name"})
	var got []string
	for row, key := range matches.Keys {
		got = append(got, fmt.Sprintf("%d:%s", key, matches.Rows.Cols[0].At(row)))
	}
	slices.Sort(got)
	if !slices.Equal(got, []string{"1:3", "2:1", "2:2", "3:3"}) {
		s.Errorf("matches = %v", got)
	}
}
