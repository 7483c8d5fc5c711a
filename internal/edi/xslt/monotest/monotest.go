// Package monotest applies maps with Mono, whose XSLT and C# are those of the
// .NET Framework, so that tests can hold Sluice to them.
package monotest

import (
	_ "embed"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/edi/editest"
)

//go:embed judge.cs
var judge string

// A Case is the file of a map, and the XML file to apply it to.
type Case struct{ Map, Source string }

// Build compiles the judge, and returns its file. Without Mono it ends the test.
func Build(t *testing.T) string {
	t.Helper()
	editest.Need(t, "mcs")
	dir := t.TempDir()
	out, err := exec.Command("mcs", "-optimize", editest.Write(t, dir, "judge.cs", judge)).CombinedOutput()
	if err != nil {
		t.Fatalf("mcs: %v\n%s", err, out)
	}
	return filepath.Join(dir, "judge.exe")
}

// Command returns the process that works through the cases. It ends each result with a zero byte.
func Command(judge string, cases []Case) *exec.Cmd {
	var lines strings.Builder
	for _, c := range cases {
		lines.WriteString(c.Map + "\t" + c.Source + "\n")
	}
	cmd := exec.Command("mono", judge)
	cmd.Stdin = strings.NewReader(lines.String())
	return cmd
}

// Apply returns the result of each case, or else "failed: " and the reason.
func Apply(t *testing.T, cases ...Case) []string {
	t.Helper()
	out, err := Command(Build(t), cases).Output()
	results := strings.Split(string(out), "\x00")
	if err != nil || len(results) != len(cases)+1 {
		t.Fatalf("mono gave %d results for %d cases: %v", len(results)-1, len(cases), err)
	}
	return results[:len(cases)]
}
