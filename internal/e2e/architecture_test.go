package e2e

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

// TestImportsPointDownTheTableOfPackages holds docs/internals/architecture.md and the code to each other.
func TestImportsPointDownTheTableOfPackages(t *testing.T) {
	page, err := os.ReadFile("../../docs/internals/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	levels := map[string]int{}
	for level, row := range regexp.MustCompile("(?m)^\\| (`[^|]*)\\|").FindAllSubmatch(page, -1) {
		for name := range strings.SplitSeq(string(row[1]), ",") {
			levels[strings.Trim(name, "` ")] = level + 1
		}
	}
	// A package that is not listed is part of its parent.
	levelOf := func(name string) int {
		for levels[name] == 0 && name != "." {
			name = path.Dir(name)
		}
		return levels[name]
	}

	const prefix = "github.com/sluice/sluice/internal/"
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../../cmd/sluice").Output()
	if err != nil {
		t.Fatal(err)
	}
	built := map[string]bool{}
	for line := range strings.Lines(string(listed)) {
		imports := strings.Fields(line)
		name, ours := strings.CutPrefix(imports[0], prefix)
		built[name] = true
		if ours && levelOf(name) == 0 {
			t.Errorf("%s is not in the table", name)
		}
		for _, imported := range imports[1:] {
			if imported, internal := strings.CutPrefix(imported, prefix); ours && internal && levelOf(imported) < levelOf(name) {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
	}
	for name := range levels {
		if !built[name] {
			t.Errorf("%s is in the table, and not in the binary", name)
		}
	}
}

// A package that cannot reach an endpoint, even through others, cannot assert one of its types either.
func TestTheCoreKnowsNoEndpoint(t *testing.T) {
	endpoints := regexp.MustCompile(`(?m)/internal/(endpoint/(all|dataverse|odata|webapi|sqldb|files|jobfiles|edi)|connector|simulator)(/.*)?$`)
	for _, name := range []string{"runner", "job", "plan", "engine", "undo", "verify", "draft", "endpoint/driver"} {
		dependencies, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../"+name).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range endpoints.FindAll(dependencies, -1) {
			t.Errorf("%s depends on %s", name, found)
		}
	}
}
