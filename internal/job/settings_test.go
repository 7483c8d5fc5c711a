package job

import "testing"

func TestSettingsChangeWithEachSettingAndNothingElse(t *testing.T) {
	settings := func(transfer string) string {
		t.Helper()
		j, err := Parse("job.yaml", []byte("transfers:\n"+transfer), nil)
		if err != nil {
			t.Fatal(err)
		}
		return j.Transfers[0].Settings("to")
	}
	plain := settings("  a: {from: {file: in.xml, rows: r, columns: {id: '@id'}}, to: a.csv, fields: {x: id, y: =1}}")
	if got := settings("\n  b: {to: b.csv, fields: {y: =1, x: id}, from: {rows: r, columns: {id: '@id'}, file: in.xml}}"); got != plain {
		t.Errorf("renamed and reordered:\n%s\n%s", got, plain)
	}
	for _, transfer := range []string{
		"from: {file: in.xml, rows: q, columns: {id: '@id'}}, fields: {x: id, y: =1}",
		"from: {file: in.xml, rows: r, columns: {id: '@no'}}, fields: {x: id, y: =1}",
		"from: {file: in.xml, rows: r, columns: {id: '@id'}, encoding: utf-16}, fields: {x: id, y: =1}",
		"from: {file: in.xml, rows: r, columns: {id: '@id'}}, fields: {x: id, z: =1}",
		"from: {file: in.xml, rows: r, columns: {id: '@id'}}, fields: {x: id, y: '1'}",
	} {
		if settings("  a: {to: a.csv, "+transfer+"}") == plain {
			t.Errorf("%s changes nothing", transfer)
		}
	}
}
