package jsonl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

// A large file is surveyed in blocks, and must give what a small one of the same lines does.
func TestALargeFileIsSurveyedAsASmallOneIs(t *testing.T) {
	filler := `{"a":1,"pad":"` + strings.Repeat("x", 1000) + "\"}\n"
	named := format.Options{Columns: []format.Column{{Name: "first", Path: "list[0]"}, {Name: "all", Path: "o"}}}
	for _, c := range []struct {
		middle, last string
		options      format.Options
	}{
		{`{"o":{"y":true},"a":1.5}`, `{"b":"x","o":{"x":1,"y":2}}`, format.Options{}},
		{`{"b":1`, `{"c":null,"b":"\u00e9"}`, format.Options{}},
		{`{"long":"` + strings.Repeat("y", 2*blockBytes) + `"}`, `{"b":1}`, format.Options{}},
		{`{"list":[1,2]}`, `{"list":[0.5],"o":{"x":1}}`, named},
	} {
		var schemas []string
		for _, lines := range []int{1, 2 * blockBytes / len(filler)} {
			fill := strings.Repeat(filler, lines)
			content := fill + c.middle + "\n" + fill + c.last
			table, err := Open(format.File{Content: strings.NewReader(content), Size: int64(len(content)), Options: c.options})
			if err != nil {
				t.Fatal(err)
			}
			schema := ""
			for _, f := range table.Schema {
				schema += fmt.Sprintf("%s:%s ", f.Name, f.Kind)
			}
			schemas = append(schemas, schema)
		}
		if schemas[0] != schemas[1] {
			t.Errorf("%s: the small file has %s, and the large one %s", c.last, schemas[0], schemas[1])
		}
	}
}

func TestAFaultLateInALargeFileHasItsLine(t *testing.T) {
	const lines = blockBytes / 2
	_, err := formattest.Read(Open, strings.Repeat("{\"a\":1}\n", lines)+"{\"a\":\"\xff\"}\n", format.Options{})
	if want := fmt.Sprintf(":%d: the text is not valid UTF-8", lines+1); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
