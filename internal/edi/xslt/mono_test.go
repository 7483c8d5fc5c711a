package xslt

import (
	"fmt"
	"html"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/edi/xslt/monotest"
)

func scripted(code string) string {
	return `<msxsl:script language="C#" implements-prefix="userCSharp"><msxsl:using namespace="System.Globalization"/><![CDATA[` + code + `]]></msxsl:script>`
}

// compareWithMono evaluates each expression at each input, with this package and with Mono.
func compareWithMono(t *testing.T, declarations string, expressions, inputs []string) {
	t.Helper()
	var content, source strings.Builder
	for _, e := range expressions {
		if !strings.HasPrefix(e, "<") {
			e = `<xsl:value-of select="` + html.EscapeString(e) + `"/>`
		}
		content.WriteString(`<xsl:for-each select="a/s">` + e + `¶</xsl:for-each>`)
	}
	for _, s := range inputs {
		source.WriteString("<s>" + html.EscapeString(s) + "</s>")
	}
	dir, src := t.TempDir(), "<a>"+source.String()+"</a>"
	file := editest.Write(t, dir, "map.xsl", stylesheet(`<xsl:output method="text"/>`+declarations+forRoot(content.String())))
	theirs := monotest.Apply(t, monotest.Case{Map: file, Source: editest.Write(t, dir, "source.xml", src)})[0]
	ours, err := applyFile(t, file, src)
	got, want := strings.Split(ours, "¶"), strings.Split(theirs, "¶")
	if err != nil || len(got) != len(want) || len(got) != len(expressions)*len(inputs)+1 {
		t.Fatalf("got %d results and %v; Mono gives %d: %.300s", len(got), err, len(want), theirs)
	}
	for i := range got {
		if got[i] != want[i] {
			t.Errorf("%.90s of %q\n got %q\nMono %q", expressions[i/len(inputs)], inputs[i%len(inputs)], got[i], want[i])
		}
	}
}

func TestScriptsAgreeWithMono(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/scripts.txtar")
	if err != nil {
		t.Fatal(err)
	}
	lines := func(f txtar.File) []string { return strings.Split(strings.TrimSuffix(string(f.Data), "\n"), "\n") }
	catches := ""
	for class := range strings.FieldsSeq("Format Overflow DivideByZero ArgumentOutOfRange Argument IndexOutOfRange InvalidCast") {
		catches += fmt.Sprintf(`catch (%sException) { return "%[1]s"; }`, class)
	}
	for i := 0; i < len(archive.Files); i += 2 {
		inputs, c := archive.Files[i], archive.Files[i+1]
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			code, calls := string(c.Data), []string{"userCSharp:Run(.)"}
			if !strings.Contains(code, " Run(") {
				code, calls = "", nil
				for n, e := range lines(c) {
					code += fmt.Sprintf("public string F%d(string s) { try { return \"\" + (%s); } %s }\n", n, e, catches)
					calls = append(calls, fmt.Sprintf("userCSharp:F%d(.)", n))
				}
			}
			compareWithMono(t, scripted(code), calls, lines(inputs))
		})
	}
}

func TestValuesCrossToScriptsAsInMono(t *testing.T) {
	t.Parallel()
	code := `int n; public int Next() { return ++n; } public void Skip() { n += 10; }
		public int Int(int x) { return x; } public long Long(long x) { return x; } public decimal Decimal(decimal x) { return x / 3; }
		public float Float(float x) { return x; } public bool Bool(bool x) { return x; } public string Text(string x) { return x; }
		public object Object(object x) { return x; } public DateTime Date(DateTime x) { return x.AddHours(1.5); }`
	var calls []string
	for call := range strings.FieldsSeq("Next() Skip() Next() Int(.) Long(.) Decimal(.) Float(.) Bool(.) Bool(0) Bool('false') Text(.*0.1) Text(1=1) Text(none) " +
		"Object(number(.)) Object(string(.)) Object(.>1) Date('2027-01-31') Date('2027-01-31T10:00:00.25Z') Date('2027-01-31T10:00:00+02:00')") {
		calls = append(calls, "userCSharp:"+call)
	}
	calls = append(calls, "function-available('userCSharp:Next')", "function-available('userCSharp:None')")
	compareWithMono(t, scripted(code)+`<xsl:variable name="unused" select="userCSharp:Next()"/>`, calls, []string{"1", "2.5", "3.5", "-1.9", "0.1"})
}

func TestNumbersAgreeWithMono(t *testing.T) {
	t.Parallel()
	g := generator{rand.New(rand.NewPCG(3, 3))}
	inputs := strings.Fields("0 -0 9.95 42.50 1.005 0.5 -0.001 0.0000001 123456789012345678901234 x 1e3 +1")
	for range 100 {
		inputs = append(inputs, fmt.Sprintf("%s%d.%03d", g.pick("", "", "-"), g.IntN(1<<g.IntN(17)), g.IntN(1000)))
	}
	expressions := []string{". * 1", ". * 0.19", ". + 0.2", "1 div .", "round(.)", "format-number(1 div ., '0.0 kg')"}
	for _, whole := range []string{"0", "#", "#,##0", "000", "#,###", "EUR 0", ""} {
		for _, rest := range []string{"", ".", ".00", ".##", ".0##%", ".0 kg", ".00;(0.0)", ".0;-#"} {
			if whole != "" || len(rest) > 1 {
				expressions = append(expressions, "format-number(. * 0.19, '"+whole+rest+"')")
			}
		}
	}
	compareWithMono(t, "", expressions, inputs)
}

func TestSortingAgreesWithMono(t *testing.T) {
	t.Parallel()
	words := strings.Split("b|A|a|B|Ä|ä|Z|é|e|f|coop|co-op|con|a b|ab|a_b|a.b|10|9|-5|5|Müller|Muller|Mueller|O'Neil|Oneil|Straße|Strasse|Strata|Ørn|Oz|(x)|+1|#1|", "|")
	sorted := func(options string) string {
		return `<xsl:if test="position() = 1"><xsl:for-each select="../s"><xsl:sort ` + options + `/><xsl:value-of select="."/>|</xsl:for-each></xsl:if>`
	}
	compareWithMono(t, "", []string{sorted(""), sorted(`order="descending"`), sorted(`case-order="upper-first"`)}, words)
}

// dotnetMark ends the name of a written case in which xsltproc is not the judge.
const dotnetMark = "(.NET)"

func TestWrittenMapsAgreeWithMono(t *testing.T) {
	t.Parallel()
	var cases []monotest.Case
	for _, c := range writtenCases(t) {
		if strings.HasSuffix(c.Name, dotnetMark) {
			file := editest.Write(t, t.TempDir(), "map.xsl", stylesheet(string(c.Data)))
			cases = append(cases, monotest.Case{Map: file, Source: "testdata/source.xml"})
		}
	}
	source, err := os.ReadFile("testdata/source.xml")
	if err != nil {
		t.Fatal(err)
	}
	for i, theirs := range monotest.Apply(t, cases...) {
		ours, err := applyFile(t, cases[i].Map, string(source))
		if err != nil || ours != strings.ReplaceAll(theirs, " />", "/>")+"\n" {
			t.Errorf("got %v and\n%s\nMono gives\n%s", err, ours, theirs)
		}
	}
}
