package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// blocksOf returns the code blocks of one language in a page under docs.
func blocksOf(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

// followGuide runs the sh blocks of a page, in one shell. A line that ends in "# exits N" must.
// The commands must print what the page's text blocks show.
func followGuide(t *testing.T, w *workspace, page string) string {
	t.Helper()
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("this test needs sh")
	}
	commands := strings.Join(blocksOf(t, page, "sh"), "")
	commands = regexp.MustCompile(`(?m)^(.*?) +# exits (\d).*$`).ReplaceAllString(commands, `code=0; $1 || code=$$?; test $$code = $2`)
	p := w.command()
	p.Path, p.Args = shell, []string{"sh", "-x", "-e", "-c", commands}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	out := p.ends(0).stdout.String()
	expectSamples(t, page, "text", out)
	return out
}

// expectSamples checks that each block of a language in a page has lines of the original, in their order.
// Spacing may differ, and so may the seconds that end a row of a summary.
func expectSamples(t *testing.T, page, language, original string) {
	t.Helper()
	seconds, spaces := regexp.MustCompile(`(?m) +\d+\.\d$`), regexp.MustCompile(`[ ]+`)
	plain := func(text string) string { return spaces.ReplaceAllString(seconds.ReplaceAllString(text, ""), " ") }
	for _, block := range blocksOf(t, page, language) {
		rest := plain(original)
		for line := range strings.Lines(plain(block)) {
			_, after, found := strings.Cut(rest, strings.TrimSpace(line)+"\n")
			if !found {
				t.Fatalf("%s shows %q, which is not in:\n%s", page, line, original)
			}
			rest = after
		}
	}
}

// withExample copies an example to where the guides expect it.
func (w *workspace) withExample(name string) *workspace {
	w.t.Helper()
	dir := w.path("examples/" + name)
	if err := os.CopyFS(dir, os.DirFS("../../examples/"+name)); err != nil {
		w.t.Fatal(err)
	}
	_ = os.RemoveAll(filepath.Join(dir, ".sluice")) // a developer may have run it in place
	return w
}

// exampleJobs returns the text of every job in the examples.
func (w *workspace) exampleJobs() string {
	names, _ := filepath.Glob(w.path("examples/*/*.yaml")) // the pattern is valid
	var all strings.Builder
	for _, name := range names {
		all.WriteString(w.read(strings.TrimPrefix(name, w.dir)))
	}
	return all.String()
}

func TestTheGuidesWorkWordForWord(t *testing.T) {
	for _, tc := range []struct {
		page     string
		examples []string
		// quotedIn is a page of reference whose samples come from this guide's commands.
		quotedIn string
	}{
		{"install.md", []string{"quickstart"}, ""},
		{"migration.md", []string{"cutover"}, "reference/results.md"},
		{"erp-and-crm.md", []string{"erp-sync", "two-way"}, "reference/two-way.md"},
		{"warehouse.md", []string{"spool"}, ""},
		{"biztalk.md", []string{"edifact"}, ""},
	} {
		t.Run(tc.page, func(t *testing.T) {
			t.Parallel()
			w, page := newWorkspace(t), "guides/"+tc.page
			for _, name := range tc.examples {
				w.withExample(name)
			}
			out := followGuide(t, w, page)
			expectSamples(t, page, "yaml", w.exampleJobs())
			if tc.quotedIn != "" {
				expectSamples(t, tc.quotedIn, "text", out)
			}
			if tc.page == "migration.md" && !strings.Contains(w.read("examples/cutover/sign-off.html"), "the destination matches the source") {
				t.Error("the report cannot be signed")
			}
		})
	}
}

func TestTheCommandsOfTheEDIPagesWork(t *testing.T) {
	for _, standard := range []string{"edifact", "x12"} {
		followGuide(t, newWorkspace(t).withExample(standard), "reference/"+standard+".md")
	}
}

func TestTheREADMEShowsTheQuickStart(t *testing.T) {
	w := newWorkspace(t).withExample("quickstart")
	expectSamples(t, "../README.md", "yaml", w.exampleJobs())
	expectSamples(t, "../README.md", "text", w.run(0, "run", "examples/quickstart/job.yaml").stdout.String())
}

func TestTheEDICommandsTakeAnEnvironment(t *testing.T) {
	w := exampleWorkspace(t, "edifact")
	w.write("job.yaml", w.read("job.yaml")+"environments: {test: {connections: {shop: 'sqlite:test.db'}}}\n")
	w.run(0, "run", "job.yaml", "--env", "test")
	if out := w.run(0, "edi", "status", "job.yaml", "--env", "test").stdout.String(); !strings.Contains(out, "awaits the acknowledgement") {
		t.Errorf("the status is:\n%s", out)
	}
}
