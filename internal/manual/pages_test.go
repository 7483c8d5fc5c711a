package manual

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	repository = os.DirFS(Path("."))

	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`([^`\n]+)`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

// filesMatching returns the text of the repository's files whose paths match, by path.
func filesMatching(t *testing.T, pattern string) map[string]string {
	t.Helper()
	matches, texts := regexp.MustCompile(pattern).MatchString, map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".sluice", "dist"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && matches(name):
			texts[name] = string(read(t, Path(name)))
		}
		return nil
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("%d files match %s: %v", len(texts), pattern, err)
	}
	return texts
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, h := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return all
}

// linksOf returns the path and the anchor of each link to something in the repository.
func linksOf(name, page string) (all [][2]string) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), "")
	for _, found := range link.FindAllStringSubmatch(prose, -1) {
		file, anchor, _ := strings.Cut(found[1], "#")
		switch {
		case file == "":
			all = append(all, [2]string{name, anchor})
		case !strings.Contains(file, "://"):
			all = append(all, [2]string{path.Join(path.Dir(name), file), anchor})
		}
	}
	return all
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := filesMatching(t, `\.md$`)
	for name, page := range pages {
		for _, to := range linksOf(name, page) {
			file, anchor := to[0], to[1]
			if _, err := fs.Stat(repository, file); err != nil {
				t.Errorf("%s links to %s, which is not there", name, file)
			} else if anchor != "" && !slices.Contains(anchors(pages[file]), anchor) {
				t.Errorf("%s links to %s#%s, and that page has no such heading", name, file, anchor)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	pages := filesMatching(t, `^docs/.*\.md$`)
	listed := linksOf(index, pages[index])
	for name := range pages {
		if name != index && !slices.Contains(listed, [2]string{name, ""}) {
			t.Errorf("%s does not list %s", index, name)
		}
	}
}

func TestEveryPageThatIsNamedExists(t *testing.T) {
	mention := regexp.MustCompile(`\bdocs/[\w/.-]+\.(md|json|svg|png)\b`)
	for name, text := range filesMatching(t, `\.(go|yaml|txt|txtar|html|md)$|^release/|^\.ci/`) {
		if name == "THIRD-PARTY-NOTICES.md" {
			continue
		}
		for _, page := range mention.FindAllString(text, -1) {
			if _, err := fs.Stat(repository, page); err != nil {
				t.Errorf("%s names %s, which is not there", name, page)
			}
		}
	}
}

func TestEveryTestThatIsNamedExists(t *testing.T) {
	var declared []string
	declaration := regexp.MustCompile(`(?m)^func ((Test|Fuzz)\w+)`)
	for _, source := range filesMatching(t, `_test\.go$`) {
		for _, found := range declaration.FindAllStringSubmatch(source, -1) {
			declared = append(declared, found[1])
		}
	}
	mention := regexp.MustCompile("`(?:\\w+\\.)?((Test|Fuzz)[A-Z]\\w+)")
	for name, page := range filesMatching(t, `^docs/.*\.md$`) {
		for _, found := range mention.FindAllStringSubmatch(page, -1) {
			// A page may name several by how they start, as go test -run does.
			if !slices.ContainsFunc(declared, func(test string) bool { return strings.HasPrefix(test, found[1]) }) {
				t.Errorf("%s names %s, and there is no such test", name, found[1])
			}
		}
	}
}

// productStrings returns every string in the product's code, each on a line of its own.
func productStrings(t *testing.T) string {
	standIn := regexp.MustCompile(`_test\.go$|^internal/(simulator|testserver)/|test/`)
	var all strings.Builder
	for name, source := range filesMatching(t, `^internal/.*\.go$`) {
		if standIn.MatchString(name) {
			continue
		}
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(name, -1, len(source)), []byte(source), nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if kind == token.STRING {
				text, _ := strconv.Unquote(literal) // the compiler has accepted it
				all.WriteString(text + "\n")
			}
		}
	}
	return all.String()
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	code, page := productStrings(t), string(read(t, Path("docs/guides/troubleshooting.md")))
	quoted := 0
	for _, table := range regexp.MustCompile(`(?m)^\| Message \|.*\n(\|.*\n)+`).FindAllString(page, -1) {
		for row := range strings.Lines(table) {
			for _, message := range codeSpan.FindAllStringSubmatch(strings.Split(row, "|")[1], -1) {
				quoted++
				if !regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(message[1]), "…", ".*")).MatchString(code) {
					t.Errorf("no message says %q", message[1])
				}
			}
		}
	}
	if quoted == 0 {
		t.Error("the page has no table of messages")
	}
}
