package files

import (
	"testing"

	"github.com/sluice/sluice/internal/data"
)

func TestPartitionsAreColumns(t *testing.T) {
	everywhere(t, func(f folder) {
		f.put("in/_SUCCESS", "")
		f.put("in/_committed_42", "{}")
		f.put("in/firm=A%2FS/day=1/part.csv", "id\n1\n")
		f.put("in/firm="+hiveNull+"/day=2/part.csv", "id,day\n2,own\n")
		f.expect(f.file("in/"), "id|firm|day / 2: 1|A/S|1 / 2: 2|∅|own")
		f.expect(f.file("in/*/day=1/*.csv"), "id|firm / 2: 1|A/S")
	})
}

func TestAMarkerIsNamedAndAFileIsRead(t *testing.T) {
	f := onDisk(t)
	f.put("in/_manifest", "x")
	f.put("in/_old.csv", "id\n1\n")
	file, noted := f.file("in/"), ""
	file.Note = func(note string) { noted += note }
	f.expect(file, "id / 2: 1")
	if want := "in/_manifest is left out, as another program's marker"; noted != want {
		t.Errorf("noted %q, want %q", noted, want)
	}
}

func TestAMissingColumnCanBeLeftUnset(t *testing.T) {
	f := onDisk(t)
	f.put("1.csv", "id\n1\n")
	f.put("2.jsonl", `{"id":"2"}`)
	f.put("3.jsonl", `{"id":"3"}`+"\n"+`{"id":"4","fax":"555"}`)
	s, err := openAll(t.Context(), f.file("*"))
	f.must(err)
	defer s.Close()
	LeaveMissingUnset(s, "FAX <> ''")
	_, err = scan(t.Context(), s, "fax")
	f.refuses(err, `1.csv: the file has no column "fax"`)

	LeaveMissingUnset(s, "id <> 'fax'")
	got, err := scan(t.Context(), s, "fax")
	f.must(err)
	for i, want := range []data.Kind{data.Unset, data.Unset, data.Null, data.Text} {
		if kind := got.Cols[0].At(i).Kind(); kind != want {
			t.Errorf("row %d is %s, want %s", i+1, kind, want)
		}
	}
}
