package script

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sluice/sluice/internal/fault"
)

// What scripts give is compared with Mono in package xslt. These tests are of what Mono cannot judge.

func compile(code string) (*Program, []*fault.Error) {
	return Compile([]Source{{Text: code, At: fault.Pos{File: "map.xsl", Line: 10}}})
}

// start returns a machine for a script, and a function that calls its method F.
func start(t *testing.T, code string) (*Machine, func(string) (Value, error)) {
	t.Helper()
	p, problems := compile(code)
	if problems != nil {
		t.Fatal(problems)
	}
	f, err := p.Function("F", 1)
	if err != nil {
		t.Fatal(err)
	}
	m := p.NewMachine()
	return m, func(s string) (Value, error) { return m.Call(f, []Value{TextValue(s)}) }
}

func TestEveryMemberOfTheLibraryHasKnownTypes(t *testing.T) {
	c := newCompiler()
	owner := c.types.instance("Dictionary", stringType, intType)
	for key, definitions := range standard() {
		for _, d := range definitions {
			for _, m := range c.overloads(d, owner) {
				known := m.result != nil
				for _, p := range m.params {
					known = known && p.typ != nil
				}
				if !known {
					t.Errorf("%s names a type that there is not: %s %q", key, d.result, d.params)
				}
			}
		}
	}
}

func TestWhatIsLackingIsRefusedWithItsLine(t *testing.T) {
	for statement, want := range map[string]string{
		`System.IO.File.Delete(s);`:                      "System.IO.File.Delete is not supported",
		`new System.Net.WebClient();`:                    "the type System.Net.WebClient is not supported",
		`System.Diagnostics.Process.Start(s);`:           "System.Diagnostics.Process.Start is not supported",
		`Environment.GetEnvironmentVariable(s);`:         "Environment.GetEnvironmentVariable is not supported",
		`s.GetType();`:                                   "string.GetType is not supported",
		`s.Normalize();`:                                 "string.Normalize is not supported",
		`s.Substring("1");`:                              "string.Substring(string) is not supported",
		`new System.Globalization.CultureInfo("ja-JP");`: "the culture ja-JP is not supported",
		`Regex.IsMatch(s, "(");`:                         "the regular expression is not valid",
		`uint n = 1;`:                                    "the type uint is not supported",
		`int? n = 1;`:                                    "the type int? is not supported",
		`int n = s;`:                                     "string stands where int is needed",
		`s = s + new int[1];`:                            "+ is not supported between string and int[]",
		`goto end;`:                                      `"goto" is not supported`,
		`s.Length = 1;`:                                  "setting Length is not supported",
		`break;`:                                         "this break cannot stand here",
		`G();`:                                           "the script has no method G",
		`s = $"{s}";`:                                    `unexpected "$"`,
		"s = " + strings.Repeat("(", 10_000):             "nests more than",
		"s = s" + strings.Repeat(" + s", 10_000) + ";":    "nests more than",
		"s = s" + strings.Repeat(".Trim()", 10_000) + ";": "nests more than",
	} {
		_, problems := compile("void F(string s) {\n" + statement + "\n}")
		if len(problems) != 1 || problems[0].Pos.Line != 11 || !strings.Contains(problems[0].Msg, want) {
			t.Errorf("%.50s: got %v, want %s", statement, problems, want)
		}
	}
}

func TestEachProblemIsListedOnce(t *testing.T) {
	_, problems := compile("void F(string s) {\nUri u = null;\nu.A();\ns.B();\n}\nvoid G() { Math.C(); }")
	if len(problems) != 3 {
		t.Errorf("got %v", problems)
	}
}

func TestLimitsCannotBeCaught(t *testing.T) {
	for statement, want := range map[string]string{
		`while (true) {}`: "million steps",
		`DateTime.Now.ToString("D", new CultureInfo("de-DE"));`: "only in the invariant culture",
		`F(s);`:                    "more than 1000 deep",
		`while (true) s += s;`:     "over the limit of 16 MiB",
		`s.PadLeft(int.MaxValue);`: "over the limit of 16 MiB",
		`s = s.PadLeft(9999); s.Replace(" ", s);`:                       "over the limit of 16 MiB",
		`s = s.PadLeft(9999); Regex.Replace(s, " ", "$_");`:             "over the limit of 16 MiB",
		`var a = new int[int.MaxValue];`:                                "million steps",
		`var l = new ArrayList(); for (;;) l.Add(s);`:                   "million steps",
		`var b = new StringBuilder(); for (;;) b.Append("0123456789");`: "over the limit of 16 MiB",
		`Regex.IsMatch("".PadLeft(64, 'a') + "!", "^(a+)+$");`:          "a regular expression takes more than",
		`"😀".Substring(1);`:                                             "in half",
		`DateTime.Parse("1 -- 2 -- 2027");`:                             "use ParseExact",
	} {
		t.Run(statement, func(t *testing.T) {
			t.Parallel()
			_, call := start(t, "void F(string s) { try { "+statement+" } catch {} }")
			_, err := call("x")
			if !fault.Is(err, fault.BadRow) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

func TestFieldsCannotGrowWithoutEnd(t *testing.T) {
	_, call := start(t, `List<string> kept = new List<string>(); void F(string s) { kept.Add(s.PadLeft(1 << 20)); }`)
	var err error
	for i := 0; i < 2*MaxKept>>20 && err == nil; i++ {
		_, err = call("x")
	}
	if err == nil || !strings.Contains(err.Error(), "keeps in its fields") {
		t.Errorf("got %v", err)
	}
}

func TestFieldsLastUntilReset(t *testing.T) {
	m, call := start(t, `string all = "<"; static int n; string F(string s) { all += s; return all + ++n; }`)
	var got []string
	for _, s := range []string{"a", "b", "reset", "c"} {
		if s == "reset" {
			m.Reset()
			continue
		}
		v, err := call(s)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, v.Text())
	}
	if strings.Join(got, " ") != "<a1 <ab2 <c1" {
		t.Errorf("got %q", got)
	}
}

// FuzzScript checks that no script, however it is written, crashes the compiler or the machine.
func FuzzScript(f *testing.F) {
	src, err := os.ReadFile("../xslt/testdata/scripts.txtar")
	if err != nil {
		f.Fatal(err)
	}
	for _, file := range txtar.Parse(src).Files {
		switch {
		case file.Name == "statements":
			f.Add(string(file.Data), "b,a")
		case !strings.Contains(file.Name, "."):
			for line := range strings.Lines(string(file.Data)) {
				f.Add("object Run(string s) { return "+line+"; }", "1.5")
			}
		}
	}
	f.Fuzz(func(t *testing.T, code, argument string) {
		p, problems := compile(code)
		run, err := p.Function("Run", 1)
		if problems != nil || err != nil || run.Parameters[0] != Text {
			return
		}
		_, err = p.NewMachine().Call(run, []Value{TextValue(strings.ToValidUTF8(argument, "?"))})
		if err != nil && !fault.Is(err, fault.BadRow) {
			t.Errorf("a failure is not a BadRow: %v", err)
		}
	})
}
