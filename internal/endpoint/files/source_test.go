package files

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// Each file in testdata is modelled on one that another loader misread.
func TestFilesThatBrokeOtherLoaders(t *testing.T) {
	expected, _ := filepath.Glob("testdata/*.expected.json")
	if len(expected) != 15 {
		t.Fatalf("found %d cases", len(expected))
	}
	for _, path := range expected {
		name := strings.TrimSuffix(filepath.Base(path), ".expected.json")
		t.Run(name, func(t *testing.T) {
			f := folder{t, "testdata"}
			file := f.file(name + ".[cjx][sl]*")
			switch name {
			case "backslash_quote":
				file.Escape = `\`
			case "double_delimiter":
				file.Delimiter = ";;"
			}
			var got, want []map[string]any
			content, err := os.ReadFile(path)
			f.must(err)
			f.must(json.Unmarshal(content, &want))
			rows, err := read(t.Context(), file)
			f.must(err)
			for i := range rows.Len() {
				row := map[string]any{}
				for c, v := range rows.Row(i, nil) {
					row[rows.Schema[c].Name] = v.String()
					if v.Absent() {
						row[rows.Schema[c].Name] = nil
					}
				}
				got = append(got, row)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("\n got %.500s\nwant %.500s", fmt.Sprint(got), fmt.Sprint(want))
			}
			if name == "ragged_row" {
				r := rows.Rejects
				if len(r) != 1 || r[0].Origin.String() != "ragged_row.csv:3" || r[0].Detail != "it has 4 and the header has 3" {
					t.Errorf("rejects: %+v", r)
				}
			} else if rows.Rejects != nil {
				t.Errorf("rejects: %+v", rows.Rejects)
			}
		})
	}
}

func TestListingOrder(t *testing.T) {
	everywhere(t, func(f folder) {
		for _, name := range strings.Fields("d10/a.csv d9/p10.csv d9/p9.csv d9/.hidden.csv d9/~$p9.csv d9/p11.csv.part d9/deep/p1.csv") {
			f.put(name, "id\n")
		}
		for pattern, want := range map[string]string{
			"d*/*":       "d9/p9.csv d9/p10.csv d10/a.csv",
			"d9/":        "d9/p9.csv d9/p10.csv",
			"d9/p?.csv":  "d9/p9.csv",
			"d9/p9.csv":  "d9/p9.csv",
			"d9/no.csv":  "",
			"none/*.csv": "",
		} {
			if got := strings.Join(f.list(pattern, false), " "); got != want {
				f.Errorf("%s lists %q, want %q", pattern, got, want)
			}
		}
		_, err := read(f.Context(), f.file("none/*.csv"))
		f.refuses(err, "no file matches none/*.csv")
	})
}

func TestBracketsInAFoldersNameAreNoPattern(t *testing.T) {
	f := folder{t, filepath.Join(t.TempDir(), "export [old]")}
	f.put("a [1].csv", "id\n1\n")
	f.expect(f.file("*.csv"), "id / 2: 1")
	f.expect(f.file("a [1].csv"), "id / 2: 1")
}

func TestAFolderOnDiskNeedsNoSlash(t *testing.T) {
	f := onDisk(t)
	f.put("in/a.csv", "id\n1\n")
	f.expect(f.file("in"), "id / 2: 1")
}

func TestAGrowingFileHoldsBackThoseAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := onDisk(t)
		for _, name := range []string{"1.csv", "2.csv", "3.csv"} {
			f.put(name, "id\n")
		}
		time.AfterFunc(time.Second/2, func() { f.put("2.csv", "id\n1\n") })
		if got := f.list("*.csv", true); !slices.Equal(got, []string{"1.csv"}) {
			t.Errorf("while 2.csv grows: %v", got)
		}
		if got := f.list("*.csv", true); len(got) != 3 {
			t.Errorf("once it is still: %v", got)
		}
	})
}

func TestAFileOpenForWritingIsLeftAlone(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	synctest.Test(t, func(t *testing.T) {
		f := onDisk(t)
		stalled, err := os.Create(f.file("a.csv").Path)
		f.must(err)
		during := f.list("*.csv", true)
		f.must(stalled.Close())
		if after := f.list("*.csv", true); during != nil || after == nil {
			t.Errorf("listed %v while it was open, and %v afterwards", during, after)
		}
	})
}

func TestColumnsAreMatchedAcrossFiles(t *testing.T) {
	everywhere(t, func(f folder) {
		f.put("1.csv", "id,name\n1,Mira\n")
		f.put("2.csv.gz", " NAME ;fax;ID\nTeo;555;2\n")
		f.expect(f.file("*.csv*"), "name|id|id / 2: Mira|1|1 / 2: Teo|2|2", "name", "id", "id")
		_, err := read(f.Context(), f.file("*.csv*"))
		f.refuses(err, `1.csv: the file has no column "fax", which 2.csv.gz has`)

		f.put("1.jsonl", `{"a":1,"b":null,"c":1}`)
		f.put("2.jsonl", `{"A":"x","a":2.5,"b":true,"c":"x"}`)
		f.expect(f.file("*.jsonl"), "a:decimal|b:bool|c:any|A / 1: 1|∅|1|∅ / 1: 2.5|true|x|x")
	})
}

func TestAPathThatNoRowHas(t *testing.T) {
	f := onDisk(t)
	f.put("0.json", "[]")
	f.put("1.json", `[{"id":"1"}]`)
	file := f.file("*.json")
	file.Columns = []Column{{Name: "fax", Path: "fax"}, {Name: "key", Path: "id"}}
	_, err := read(t.Context(), file)
	f.refuses(err, `1.json: no row has anything at "fax"`)
	file.Columns[0].Path = "fax?"
	f.expect(file, "fax|key / 1: ∅|1")
}

func TestAFileThatChangesFailsTheScan(t *testing.T) {
	everywhere(t, func(f folder) {
		for i := range maxHeld + 1 {
			f.put(fmt.Sprint(i, ".csv"), "id\n1\n")
		}
		s, err := openAll(f.Context(), f.file("*.csv"))
		f.must(err)
		defer s.Close()
		f.put("0.csv", "id\nanother file has taken the name\n")
		if rows, err := scan(f.Context(), s); err != nil || strings.Count(rows.String(), ": 1") != maxHeld+1 {
			f.Errorf("a file that is held open: %v, %v", rows, err)
		}
		f.put(fmt.Sprint(maxHeld, ".csv"), "id\n22\n")
		if _, err := scan(f.Context(), s); err == nil || !strings.Contains(err.Error(), "changed while it was being read") {
			f.Errorf("one that is opened again: %v", err)
		}
	})
}

func TestLocalGivesThePlainContent(t *testing.T) {
	everywhere(t, func(f folder) {
		f.put("a.edi", "UNB")
		f.put("b.edi.gz", "UNB")
		parts, err := List(f.Context(), f.file("*"), false)
		f.must(err)
		dir := f.TempDir()
		for _, p := range parts {
			path, remove, err := p.Local(f.Context(), dir)
			f.must(err)
			if content, err := os.ReadFile(path); string(content) != "UNB" {
				f.Errorf("%s holds %q, %v", p.Name, content, err)
			}
			remove()
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 || len(f.list("*", false)) != 2 {
			f.Errorf("remove left %v, or took an original", left)
		}
	})
}
