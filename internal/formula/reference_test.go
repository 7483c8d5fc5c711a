package formula

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/manual"
)

const referenceIntro = `# Functions

` + manual.Notice + `

These are the functions of [formulas](formulas.md). Names ignore letter case. An argument in [brackets] may be left out,
and one before ... may be repeated. A null argument gives null, unless the function says otherwise. Text is read as a
number or a date where one is needed, and the row is rejected if it is none.

In the examples the run began at 09:30 UTC on 3 April 2026, and the transfer sets no timezone.
`

func reference() string {
	var b strings.Builder
	b.WriteString(referenceIntro)
	for _, chapter := range chapters {
		fmt.Fprintf(&b, "\n## %s\n\n| Function | Gives | Examples |\n|---|---|---|\n", chapter.title)
		for _, fn := range chapter.functions {
			var examples []string
			for _, e := range fn.examples {
				examples = append(examples, fmt.Sprintf("`%s` → `%s`", e.formula, e.result))
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", fn.signature(), fn.doc, strings.Join(examples, "<br>"))
		}
	}
	return b.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	manual.Current(t, "docs/reference/functions.md", reference())
}

func TestReferenceExamples(t *testing.T) {
	for _, chapter := range chapters {
		for _, fn := range chapter.functions {
			t.Run(fn.name, func(t *testing.T) {
				if len(fn.examples) == 0 {
					t.Error("it has no example")
				}
				for _, e := range fn.examples {
					expect(t, e.formula, results(t, oneRow, e.formula), e.result)
				}
			})
		}
	}
}
