package xslt

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sluice/sluice/internal/edi/editest"
)

// both applies a stylesheet to testdata/source.xml as edited, with this package and with xsltproc.
func both(t *testing.T, content string, edit *strings.Replacer) (ours, theirs string) {
	t.Helper()
	editest.Need(t, "xsltproc")
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	original, _ := os.ReadFile("testdata/source.xml")
	src := edit.Replace(string(original))
	file, source := editest.Write(t, dir, "map.xsl", stylesheet(content)), editest.Write(t, dir, "source.xml", src)
	out, err := exec.Command("xsltproc", "--nonet", file, source).Output()
	if err != nil {
		t.Fatalf("xsltproc: %v", err)
	}
	ours, err = applyFile(t, file, src)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(ours, "\n"), strings.TrimSuffix(string(out), "\n")
}

func writtenCases(t testing.TB) []txtar.File {
	archive, err := txtar.ParseFile("testdata/cases.txtar")
	if err != nil {
		t.Fatal(err)
	}
	declares := regexp.MustCompile(`(?m)^<xsl:template`)
	for i, f := range archive.Files {
		if !declares.Match(f.Data) {
			archive.Files[i].Data = fmt.Appendf(nil, `<xsl:template match="/"><xsl:for-each select="shop"><r>%s</r></xsl:for-each></xsl:template>`, f.Data)
		}
	}
	return archive.Files
}

func TestWrittenMapsAgreeWithXsltproc(t *testing.T) {
	for _, c := range writtenCases(t) {
		if strings.HasSuffix(c.Name, dotnetMark) {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			if ours, theirs := both(t, string(c.Data), strings.NewReplacer()); ours != theirs {
				t.Errorf("got\n%s\nxsltproc gives\n%s", ours, theirs)
			}
		})
	}
}

// A generator writes random expressions and patterns over the names in source.xml.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// expand replaces N, S, F and B in braces with a node-set, string, figure or boolean.
func (g generator) expand(depth int, leaves, branches []string) string {
	if depth == 0 || g.IntN(5) == 0 {
		return g.pick(leaves...)
	}
	return placeholder.ReplaceAllStringFunc(g.pick(branches...), func(p string) string { return g.of(p[1], depth-1) })
}

var placeholder = regexp.MustCompile(`\{.\}`)

func (g generator) of(sort byte, depth int) string {
	split := func(s string) []string { return strings.Split(s, "; ") }
	switch sort {
	case 'T': // a step. libxml2 strays from the standard on following and preceding from an attribute, so none leads to one.
		axis := g.pick("", "", "descendant::", "descendant-or-self::", "ancestor::", "ancestor-or-self::", "parent::", "self::",
			"following::", "preceding::", "following-sibling::", "preceding-sibling::")
		return axis + g.pick("*", "*", "node()", "text()", "item", "name", "qty", "part", "p:*", "comment()") + g.of('P', depth)
	case 'P':
		return g.expand(depth, split("; ; [1]; [2]; [last()]"), split("; [{B}]; [{N}]; [{F} > position()]; [{B}][1]; [2][{B}]; [last() - 1]"))
	case 'N':
		return g.expand(depth, split(".; ..; *; //item; //qty; /*; $all; current()"),
			split("{T}; {N}/{T}; {N}/{T}; {N}//{T}; //{T}; ({N} | {N}); ({N}){P}; key('kind', {S})"))
	case 'S':
		return g.expand(depth, split("'tool'; ''; '3'; ' a  b '; string(@kind); string(); name()"),
			split("string({N}); string({N}/@price); name({N}); local-name({N}); namespace-uri({N}); concat({S}, {B}, round({F})); normalize-space({S}); "+
				"substring({S}, {F}); substring({S}, {F}, {F}); substring-before({S}, {S}); substring-after({S}, 'a'); translate({S}, 'ao ', {S})"))
	case 'F':
		return g.expand(depth, split("0; 1; 2; 3; 2.5; position(); last(); number(@id)"),
			split("count({N}); sum({N}/@id); string-length({S}); number({N}/@id); ({F} + {F}); ({F} - {F}); ({F} * {F}); ({F} mod {F}); "+
				"floor({F} div {F}); ceiling({F}); round({F}); -{F}; number({B})"))
	case 'A':
		return g.of("NSFB"[g.IntN(4)], depth)
	case 'O':
		return g.pick("=", "=", "!=", "&lt;", "&lt;=", ">", ">=")
	case 'M': // a pattern. libxslt miscounts positions for node(), so that takes no predicate.
		return g.expand(depth, split("item; name; *; text(); node(); qty; part; p:tag"),
			split("{M}/name{P}; {M}/*{P}; {M}//*{P}; {M}//text(){P}; item{P}; *{P}; /shop/item{P}; //qty{P}"))
	}
	return g.expand(depth, split("true(); false(); boolean(@kind); not(*)"),
		split("({A} {O} {A}); ({N} {O} {A}); ({N}/@price {O} {F}); ({B} and {B}); ({B} or {B}); not({A}); contains({S}, {S}); starts-with({S}, {S})"))
}

const generatedPrelude = `<xsl:output method="text"/><xsl:key name="kind" match="item" use="@kind"/><xsl:variable name="all" select="//name"/>`

func compareLines(t *testing.T, content string, cases []string) {
	t.Helper()
	// libxml2 sorts text that follows an element before that element's children, so the indentation has to go.
	ours, theirs := both(t, generatedPrelude+content, strings.NewReplacer("\n  ", "", "\n", ""))
	got, want := strings.Split(ours, "¶"), strings.Split(theirs, "¶")
	if len(got) != len(cases)+1 || len(want) != len(got) {
		t.Fatalf("%d cases gave %d results, and %d from xsltproc", len(cases), len(got)-1, len(want)-1)
	}
	for i, c := range cases {
		if got[i] != want[i] {
			t.Errorf("%s\ngot      %q\nxsltproc %q", c, got[i], want[i])
		}
	}
}

func TestGeneratedExpressionsAgreeWithXsltproc(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 1))}
	var (
		cases   []string
		content strings.Builder
	)
	for i := range 4000 {
		sort := "NNSFB"[i%5]
		e := g.of(sort, 3)
		show := `<xsl:value-of select="%s"/>`
		if sort == 'N' {
			show = `<xsl:for-each select="%s"><xsl:value-of select="count(ancestor::node() | preceding::node()[ancestor::*])"/>,</xsl:for-each>`
		}
		cases = append(cases, e)
		fmt.Fprintf(&content, `<xsl:for-each select="//item[@id != 2] | //part/name">`+show+";</xsl:for-each>¶", e)
	}
	compareLines(t, `<xsl:template match="/">`+content.String()+`</xsl:template>`, cases)
}

func TestGeneratedPatternsAgreeWithXsltproc(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(2, 2))}
	var (
		cases        []string
		rules, calls strings.Builder
	)
	for len(cases) < 500 {
		// XSLT allows neither variables nor current() in a pattern.
		if p := g.of('M', 2); !strings.Contains(p, "$") && !strings.Contains(p, "current") {
			fmt.Fprintf(&rules, `<xsl:template match="node()" mode="m%d" priority="-9">-</xsl:template><xsl:template match="%s" mode="m%[1]d">X</xsl:template>`, len(cases), p)
			fmt.Fprintf(&calls, `<xsl:apply-templates select="/*//node()" mode="m%d"/>¶`, len(cases))
			cases = append(cases, p)
		}
	}
	compareLines(t, rules.String()+`<xsl:template match="/">`+calls.String()+`</xsl:template>`, cases)
}
