package manual

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const noticesIntro = `# Third-party notices

` + Notice + `

The binary includes the work below, unchanged, under the terms that follow each list of names. The source of a
module is at the address that its name gives, under the version shown, and ` + "`go mod download MODULE@VERSION`" + ` fetches it.
`

var noticeName = regexp.MustCompile(`(?i)^(.*[-_])?((un)?licen[cs]e|copying|notice|patents)([-_][^.]*)?(\.(txt|md|mit|bsd|apache2?))?$`)

// notices lists, for each text, the names of the works that carry it.
type notices map[string][]string

func (n notices) add(name string, text []byte) {
	lines := regexp.MustCompile(`(?m)[ \t\r]+$`).ReplaceAll(text, nil)
	key := strings.Trim(strings.ToValidUTF8(string(lines), "?"), "\n\ufeff")
	if !slices.Contains(n[key], name) {
		n[key] = append(n[key], name)
	}
}

// addPackage adds the notices in a package's folder and in those above it, up to its module's.
func (n notices) addPackage(t *testing.T, module, root, dir string) {
	found := false
	for ; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			if !entry.IsDir() && noticeName.MatchString(entry.Name()) {
				n.add(module, read(t, filepath.Join(dir, entry.Name())))
				found = true
			}
		}
	}
	if !found {
		t.Errorf("%s has no licence", module)
	}
}

func (n notices) String() string {
	var sections []string
	for text, names := range n {
		slices.Sort(names)
		sections = append(sections, fmt.Sprintf("\n---\n\n- %s\n\n````text\n%s\n````\n", strings.Join(names, "\n- "), text))
	}
	slices.Sort(sections)
	return strings.Join(sections, "")
}

// linkedPackages returns "MODULE VERSION|MODULE'S FOLDER|FOLDER" for each package of another module in any system's binary.
func linkedPackages(t *testing.T) []string {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}`
	linked := map[string]bool{}
	for _, system := range []string{"linux", "windows", "darwin"} {
		for _, processor := range []string{"amd64", "arm64"} {
			list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", format, Path("cmd/sluice"))
			list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"), t.Output()
			out, err := list.Output()
			if err != nil {
				t.Fatal(err)
			}
			for line := range strings.Lines(string(out)) {
				linked[strings.TrimSpace(line)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(linked))
}

func TestThePageOfNoticesIsCurrent(t *testing.T) {
	all := notices{}
	for _, line := range linkedPackages(t) {
		fields := strings.Split(line, "|")
		all.addPackage(t, fields[0], fields[1], fields[2])
		// Go's own terms are those of its x modules. Not every installation of Go has the files.
		if strings.HasPrefix(fields[0], "golang.org/x/sys ") {
			all.addPackage(t, "The Go runtime and standard library", fields[1], fields[1])
		}
	}
	_, terms, found := bytes.Cut(read(t, Path("internal/edi/interchange/directory/README.md")), []byte("carry this notice:\n"))
	if !found {
		t.Fatal("the notice of the EDIFACT definitions has moved")
	}
	all.add("The structure of the EDIFACT messages, from github.com/microsoft/Integration", bytes.ReplaceAll(terms, []byte("\n    "), []byte("\n")))
	Current(t, "THIRD-PARTY-NOTICES.md", noticesIntro+all.String())
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}
