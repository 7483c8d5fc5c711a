package xslt

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

// stylesheet wraps declarations, which start on line 2.
func stylesheet(content string) string {
	imports, rest := "", content
	if strings.HasPrefix(content, "<xsl:import") {
		imports, rest, _ = strings.Cut(content, "\n")
	}
	return `<xsl:stylesheet version="1.0" xmlns:xsl="` + xslSpace + `" xmlns:p="urn:p" xmlns:exsl="http://exslt.org/common"` +
		` xmlns:msxsl="urn:schemas-microsoft-com:xslt" xmlns:userCSharp="http://schemas.microsoft.com/BizTalk/2003/userCSharp"` +
		` exclude-result-prefixes="p exsl msxsl userCSharp">` + imports + `<xsl:output omit-xml-declaration="yes" encoding="UTF-8"/>` +
		"\n" + rest + `</xsl:stylesheet>`
}

func forRoot(content string) string { return `<xsl:template match="/">` + content + `</xsl:template>` }

func parse(t testing.TB, src string) *xmltree.Document {
	t.Helper()
	root, err := xmltree.Parse("source.xml", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	doc := xmltree.New()
	doc.Copy(root)
	return doc
}

// applyFile runs a map twice with one runner, since the second run reuses the memory of the first.
func applyFile(t *testing.T, file, source string) (string, error) {
	t.Helper()
	m, err := Compile(file)
	if err != nil {
		return "", err
	}
	r, doc := m.NewRunner(), parse(t, source)
	var outputs [2]string
	for i := range outputs {
		var result *xmltree.Document
		result, err = r.Run(t.Context(), doc, nil)
		if err == nil {
			outputs[i] = string(m.AppendFile(nil, result))
		}
	}
	if outputs[0] != outputs[1] {
		t.Errorf("the first run gave %q, and the second %q", outputs[0], outputs[1])
	}
	return outputs[1], err
}

func applyMap(t *testing.T, content, source string) (string, error) {
	t.Helper()
	out, err := applyFile(t, editest.Write(t, t.TempDir(), "map.xsl", stylesheet(content)), source)
	return strings.TrimSuffix(out, "\n"), err
}

func TestWhatXsltprocCannotJudge(t *testing.T) {
	const source = `<a k="1"><w>b</w><w>Ä</w><w>B</w><w>a</w></a>`
	for _, tc := range []struct{ name, content, want string }{
		{"msxsl has node-set too", `<xsl:variable name="t"><n/><n/></xsl:variable><xsl:value-of select="count(msxsl:node-set($t)/n)"/>`, "2"},
		{"numbers have no exponent", `<xsl:value-of select="concat(4000000000 * 1000000000000, ' ', 1 div 10000000, ' ', 5412345000013)"/>`, "4000000000000000000000 0.0000001 5412345000013"},
		{"an exponent is not a number", `<xsl:value-of select="number('1e3')"/>`, "NaN"},
		{"an attribute is followed by its element's content", `<xsl:value-of select="count(a/@k/following::w)"/>`, "4"},
		{"a language sorts its letters together", `<xsl:for-each select="//w"><xsl:sort lang="de"/><xsl:value-of select="."/></xsl:for-each>`, "aÄbB"},
		{"capitals can come first", `<xsl:for-each select="//w"><xsl:sort case-order="upper-first"/><xsl:value-of select="."/></xsl:for-each>`, "aÄBb"},
		{"a price keeps its digits", `<xsl:value-of select="9.95 * 1"/>`, "9.95"},
		{"half a cent rounds up", `<xsl:value-of select="concat(format-number(42.50 * 0.19, '0.00'), ' ', format-number(1.005, '0.00'))"/>`, "8.08 1.01"},
		{"counting starts below from", `<xsl:for-each select="a | a/w[1]">[<xsl:number level="multiple" from="a" count="*"/>]</xsl:for-each>`, "[][1]"},
		{"a result whose root is html is HTML", `<html><br/><script/></html>`, "<html><br><script></script></html>"},
		{"a comment is kept well-formed", `<xsl:comment>a---b-</xsl:comment>`, "<!--a- - -b- -->"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got, err := applyMap(t, forRoot(tc.content), source); got != tc.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
		})
	}
}

func TestProblemsAreNamedWithTheirLine(t *testing.T) {
	for _, tc := range []struct{ content, want string }{
		{`<msxsl:script language="VB" implements-prefix="userCSharp"/>`, "msxsl:script holds VB code"},
		{scripted(`string F() { return System.IO.File.ReadAllText("x"); }`), "System.IO.File.ReadAllText is not supported"},
		{scripted(`void F() {}`) + forRoot(`<xsl:value-of select="userCSharp:G()"/>`), "userCSharp:G() cannot be called: the script has no such method"},
		{scripted(`void F(int a) {} void F(string a) {}`) + forRoot(`<xsl:value-of select="userCSharp:F(1)"/>`), "several of its overloads"},
		{forRoot(`<xsl:value-of select="userCSharp:StringConcat(a)"/>`), "no msxsl:script implements its prefix"},
		{forRoot(`<xsl:if test="false()"><a b="{upper-case(.)}"/></xsl:if>`), "upper-case() is not supported"},
		{forRoot(`<xsl:for-each-group select="a"/>`), "xsl:for-each-group is not part of XSLT 1.0"},
		{forRoot(`<xsl:value-of select="a" separator=","/>`), "no attribute separator"},
		{forRoot(`<exsl:document xsl:extension-element-prefixes="exsl" href="x"/>`), "exsl:document is not supported"},
		{`stray`, `cannot hold the text "stray"`},
		{`<xsl:output method="xhtml"/>`, `method="xhtml" is not supported`},
		{forRoot(`<xsl:value-of select="$none"/>`), "no variable $none"},
		{forRoot(`<a><xsl:variable name="v"/></a><xsl:value-of select="$v"/>`), "no variable $v"},
		{forRoot(`<xsl:call-template name="none"/>`), "no template named none"},
		{forRoot(`<xsl:value-of select="key('none', 1)"/>`), `no key "none"`},
		{forRoot(`<xsl:value-of select="s0:BGM"/>`), "prefix s0 is not declared"},
		{forRoot(`<xsl:value-of select="a[1"/>`), "ends too soon"},
		{forRoot(`<xsl:value-of select="count('a')"/>`), "a string stands where a node-set is needed"},
		{forRoot(`<xsl:value-of select="concat(1)"/>`), "cannot take 1 arguments"},
		{forRoot(`<xsl:value-of/>`), "needs the attribute select"},
		{forRoot(`<a b="{1"/>`), "brace has no partner"},
		{forRoot(`<a/><xsl:param name="late"/>`), "xsl:param cannot stand inside"},
		{forRoot(`<xsl:value-of select="` + strings.Repeat("(", 5000) + `"/>`), "nests more than"},
		{`<xsl:template match="../a"/>`, "is not a pattern"},
		{`<xsl:include href="map.xsl"/>`, "includes itself"},
		{`<xsl:include href="none.xsl"/>`, "cannot read"},
		{`<xsl:template match="/"><a></b></xsl:template>`, "does not close"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, err := applyMap(t, tc.content, "<a/>")
			if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), "map.xsl:2: ") || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := applyMap(t, forRoot(`<xsl:value-of select="userCSharp:F()"/>`)+"\n"+scripted("Uri u;"), "<a/>")
	if lines := strings.Split(err.Error(), "\n"); len(lines) != 2 || !strings.Contains(lines[0], ":2: ") || !strings.Contains(lines[1], ":3: ") {
		t.Errorf("got %v", err)
	}
}

func TestAMapStaysInItsFolder(t *testing.T) {
	dir := t.TempDir()
	secret := editest.Write(t, dir, "secret.xml", stylesheet(""))
	editest.Write(t, dir, "maps/own.xml", "<own/>")
	hrefs := []string{"../secret.xml", `..\secret.xml`, "%2e%2e/secret.xml", filepath.ToSlash(secret), "file://" + filepath.ToSlash(secret)}
	if os.Symlink(secret, filepath.Join(dir, "maps", "link.xml")) == nil {
		hrefs = append(hrefs, "link.xml")
	}
	for _, href := range hrefs {
		for _, content := range []string{
			`<xsl:include href="` + href + `"/>`,
			forRoot(`<xsl:copy-of select="document('` + href + `')"/>`),
			forRoot(`<xsl:copy-of select="document(a)"/>`),
		} {
			out, err := applyFile(t, editest.Write(t, dir, "maps/map.xsl", stylesheet(content)), "<a>"+href+"</a>")
			if err == nil || !strings.Contains(err.Error(), "outside the map's folder") && !strings.Contains(err.Error(), "escapes") {
				t.Errorf("%s with %s gave %q, %v", content, href, out, err)
			}
		}
	}
	// Nothing is opened here: only the name is judged.
	for _, href := range []string{"http://example.invalid/a.xsl", "//example.invalid/a.xsl", `\\example.invalid\a.xsl`} {
		if file, err := locate("map.xsl", href); err == nil {
			t.Errorf("%s was taken for the file %s", href, file)
		}
	}
}

func TestAFailureAtWorkNamesItsCause(t *testing.T) {
	again := func(argument string) string {
		return `<xsl:template match="/" name="t"><xsl:param name="s" select="'0123456789abcdef'"/><xsl:call-template name="t">` + argument + `</xsl:call-template></xsl:template>`
	}
	for _, tc := range []struct{ content, want string }{
		{again(""), "more than 10000 deep"},
		{again(`<xsl:with-param name="s" select="concat($s, $s)"/>`), "a string is over the limit of 64 MiB"},
		{again(`<xsl:with-param name="s" select="concat($s, '` + strings.Repeat("y", 200) + `')"/>`), "holds in strings and variables is over the limit"},
		{again(`<xsl:with-param name="s"><xsl:value-of select="$s"/>` + strings.Repeat("y", 200) + `</xsl:with-param>`), "holds in strings and variables is over the limit"},
		{`<xsl:variable name="a" select="$b"/><xsl:variable name="b" select="$a"/>` + forRoot(`<xsl:value-of select="$a"/>`), "defined by itself"},
		{`<xsl:key name="k" match="a" use="key('k', 1)"/>` + forRoot(`<xsl:value-of select="key('k', 1)"/>`), "defined by itself"},
		{forRoot(`<xsl:variable name="t"><n/></xsl:variable><xsl:value-of select="$t/n"/>`), "msxsl:node-set"},
		{forRoot(`<xsl:message terminate="yes">no <xsl:value-of select="name(*)"/></xsl:message>`), "xsl:message: no a"},
		{forRoot(`<a><xsl:attribute name="b">x<c/></xsl:attribute></a>`), "an element is made inside an attribute"},
		{scripted(`string F() { return null; }`) + forRoot(`<xsl:value-of select="userCSharp:F()"/>`), "returns null"},
		{scripted(`int F() { return int.Parse("x"); }`) + forRoot(`<xsl:value-of select="userCSharp:F()"/>`), "the script threw FormatException"},
		{forRoot(`<xsl:element name="{1 + 2}"/>`), "name is not valid"},
		{forRoot(`<a>x<xsl:attribute name="b"/></a>`), "after an element's content"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, err := applyMap(t, tc.content, "<a/>")
			if !fault.Is(err, fault.BadRow) || !strings.Contains(err.Error(), "map.xsl:2: ") || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func compile(t *testing.T, content string) *Map {
	t.Helper()
	m, err := Compile(editest.Write(t, t.TempDir(), "map.xsl", stylesheet(content)))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAnEndlessMapCanBeInterrupted(t *testing.T) {
	m := compile(t, `<xsl:template match="/" name="t"><xsl:param name="n" select="0"/><xsl:for-each select="//*[$n &lt; 100]">
		<xsl:call-template name="t"><xsl:with-param name="n" select="$n + 1"/></xsl:call-template></xsl:for-each></xsl:template>`)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.NewRunner().Run(ctx, parse(t, "<a><b/></a>"), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRunnersShareAMap(t *testing.T) {
	m := compile(t, `<xsl:param name="who"/><xsl:key name="k" match="b" use="."/><p:own>!</p:own>`+
		forRoot(`<xsl:value-of select="concat($who, key('k', $who), document(a/@none | a/@self)/*/p:own)"/>`))
	var running sync.WaitGroup
	for _, who := range []string{"x", "y", "z"} {
		doc := parse(t, `<a self=""><b>`+who+`</b></a>`)
		running.Go(func() {
			r := m.NewRunner()
			for range 100 {
				result, err := r.Run(t.Context(), doc, func(string) (string, bool) { return who, true })
				if err != nil || string(m.AppendLine(nil, result)) != who+who+"!\n" {
					t.Errorf("the runner for %s went wrong: %v", who, err)
					return
				}
			}
		})
	}
	running.Wait()
}

// A wide node's searches are remembered, which must not show in the results.
func TestPathsFromEachChildOfAWideNode(t *testing.T) {
	source := "<a><h>1</h><h>2</h>" + strings.Repeat("<l>1</l><l>2</l>", wide) + "</a>"
	got, err := applyMap(t, forRoot(`<xsl:apply-templates select="a/l"/>`)+`<xsl:template match="l[last()]">end</xsl:template>
		<xsl:template match="l"><xsl:variable name="v" select="."/><xsl:variable name="n"><xsl:number/></xsl:variable>
		<xsl:value-of select="concat(../h[. = $v], //h[. = current()][1], ../h[2], count(../l) - 4096, $n - position(), ' ')"/></xsl:template>`, source)
	if want := strings.Repeat("11200 22200 ", wide-1) + "11200 end"; got != want || err != nil {
		t.Errorf("got %.60q, %v", got, err)
	}
}

func FuzzCompile(f *testing.F) {
	for _, c := range writtenCases(f) {
		f.Add(string(c.Data))
	}
	src, _ := os.ReadFile("testdata/source.xml")
	doc, dir := parse(f, string(src)), f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		m, err := Compile(editest.Write(t, dir, "map.xsl", stylesheet(content)))
		if err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Fatalf("a problem is not Invalid: %v", err)
			}
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second) // a valid map may never end
		defer cancel()
		result, err := m.NewRunner().Run(ctx, doc, nil)
		if err != nil || m.Method(result) != "xml" || strings.Contains(content, "disable-output-escaping") {
			return
		}
		if line := m.AppendLine(nil, result); strings.Count(string(line), "\n") != 1 {
			t.Fatalf("the result is not one line: %q", line)
		}
	})
}

// FuzzExpression reaches far more of XPath than FuzzCompile can, since it needs no file.
func FuzzExpression(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(4, 4))}
	for i := range 40 {
		f.Add(strings.ReplaceAll(g.of("NSFB"[i%4], 2), "&lt;", "<"))
	}
	f.Add("namespace::*/following::node()/preceding::*[lang('en')]/@*/ancestor-or-self::node() | id(.)")
	root := parse(f, `<shop xmlns:p="urn:p"><item id="1"><name>ö</name></item><!--c--><p:qty>2</p:qty></shop>`).Root()
	f.Fuzz(func(t *testing.T, source string) {
		q, err := CompileQuery(source, func(string) bool { return true })
		if err != nil || len(source) > 200 { // nested paths take exponential time
			return
		}
		nodes, _ := NewEvaluator(func(string) (string, bool) { return "1", true }).Rows(q, root)
		for i := 1; i < len(nodes); i++ {
			if xmltree.Compare(nodes[i-1], nodes[i]) >= 0 {
				t.Fatalf("nodes %d and %d are out of order", i-1, i)
			}
		}
	})
}
