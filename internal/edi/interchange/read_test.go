package interchange

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/edi/xmltree"
)

var (
	interchange = editest.Interchange
	order       = editest.Order
	message     = editest.Message
)

// A seen is what a test keeps of a message.
type seen struct {
	xml, viaTree, envelopes string
	faults                  []Fault
	rejected                bool
	// values are keyed like FTX#2/4, and hold each occurrence's components.
	values map[string][][]string
}

func see(m *Message, out *seen) {
	doc := xmltree.New()
	m.Tree(doc, false)
	var stream xmltree.Stream
	m.Build(&stream, false)
	*out = seen{
		xml: string(stream.Bytes), viaTree: string(xmltree.Format{OneLine: true}.Append(nil, doc)),
		faults: m.Faults, rejected: m.Rejected(), values: map[string][][]string{},
		envelopes: m.Property(Property{tag: "UNB"}) + m.Property(Property{tag: "UNG"}),
	}
	for i, element := range m.Interchange.Header {
		out.values[fmt.Sprintf("UNB#1/%d", i+1)] = [][]string{element}
	}
	count := map[tag]int{}
	for _, s := range m.segments {
		count[s.tag]++
		for _, v := range m.valuesOf(s) {
			key := fmt.Sprintf("%v#%d/%d", s.tag, count[s.tag], v.element)
			e := out.values[key]
			e = append(e, make([][]string, int(v.repeat)+1-min(len(e), int(v.repeat)+1))...)
			e[v.repeat] = append(append(e[v.repeat], make([]string, int(v.component)-len(e[v.repeat]))...), string(m.bytes(&v)))
			out.values[key] = e
		}
	}
}

func builtIn(t testing.TB) Options {
	catalog, err := NewCatalog("")
	if err != nil {
		t.Fatal(err)
	}
	return Options{Catalog: catalog}
}

func readFrom(t testing.TB, r io.Reader, o Options) (messages []seen, s Summary) {
	t.Helper()
	s, err := Each(t.Context(), r, o, func() func(*Message, *seen) { return see }, func(m *seen) error {
		if m.xml != m.viaTree {
			t.Errorf("a stream gave %s, and a tree %s", m.xml, m.viaTree)
		}
		messages = append(messages, *m)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return messages, s
}

func read(t testing.TB, text string) ([]seen, Summary) {
	t.Helper()
	return readFrom(t, strings.NewReader(text), builtIn(t))
}

// readOne returns the only message of a faultless file.
func readOne(t *testing.T, text string) seen {
	t.Helper()
	messages, s := read(t, text)
	if len(messages) != 1 || len(s.Faults)+len(messages[0].faults) > 0 {
		t.Fatalf("got %v, with the envelope faults %v", messages, s.Faults)
	}
	return messages[0]
}

func load(t testing.TB, path ...string) string {
	t.Helper()
	b, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func TestInterchangesThatBrokeOtherParsers(t *testing.T) {
	var cases map[string][]struct {
		Tag                 string
		Occurrence, Element int
		Value               json.RawMessage
	}
	if err := json.Unmarshal([]byte(load(t, "testdata/cases/expected.json")), &cases); err != nil {
		t.Fatal(err)
	}
	for name, expected := range cases {
		t.Run(name, func(t *testing.T) {
			m := readOne(t, load(t, "testdata/cases", name))
			for _, e := range expected {
				var want [][]string
				if json.Unmarshal(e.Value, &want) != nil {
					want = make([][]string, 1)
					_ = json.Unmarshal(e.Value, &want[0])
				}
				if key := fmt.Sprintf("%s#%d/%d", e.Tag, e.Occurrence, e.Element); !reflect.DeepEqual(m.values[key], want) {
					t.Errorf("%s = %q, want %q", key, m.values[key], want)
				}
			}
		})
	}
}

func TestPositionAloneDecidesTheGroup(t *testing.T) {
	xml := readOne(t, load(t, "testdata/cases/summary-section.edi")).xml
	for _, want := range []string{
		"</ns0:DTM><ns0:TAXLoop1>", "</ns0:TAXLoop3></ns0:LINLoop1><ns0:UNS>", "</ns0:UNS><ns0:CNT>", "</ns0:TAXLoop5><UNT>",
	} {
		if !strings.Contains(xml, want) {
			t.Errorf("%s is not in %s", want, xml)
		}
	}
}

func wrap(text string, width int) string {
	var b strings.Builder
	for line := range slices.Chunk([]byte(text), width) {
		b.WriteString(string(line) + "\r\n")
	}
	return b.String()
}

func TestTheSameInterchangeHoweverItIsSaved(t *testing.T) {
	plain := interchange(order("1", "FTX+AAI+++IT?'S 2?+2??:GR\xdcN'"))
	inUTF8 := strings.ReplaceAll(plain, "\xdc", "Ü")
	inUTF16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(inUTF8)
	terminators := func(to string) string { return strings.NewReplacer("?'", "?'", "??", "??", "'", to).Replace(plain) }
	variants := map[string]string{
		"with UNA":                   "UNA:+.? '" + plain,
		"indented, a segment a line": terminators("' \r\n\t"),
		"ended by line feeds":        "UNA:+.? \n" + terminators("\n"),
		"ended by CRLF":              "UNA:+.? \r\n" + terminators("\r\n"),
		"padded":                     "\n\n" + plain + "  \x00\x00\x1a",
		"UTF-8 with a mark":          byteOrderMark + inUTF8,
		"UTF-8 as declared":          strings.Replace(inUTF8, "UNOC", "UNOY", 1),
		"UTF-8 under an ASCII label": strings.Replace(inUTF8, "UNOC", "UNOA", 1),
		"UTF-16":                     inUTF16,
		"trailing separators":        strings.Replace(plain, "+9'", "+9:++'", 1),
	}
	for width := 1; width <= 20; width++ {
		variants[fmt.Sprint("wrapped at ", width)] = wrap("UNA:+.? '"+plain, width)
	}
	want := readOne(t, plain)
	if !strings.Contains(want.xml, "<C10801>IT'S 2+2?</C10801><C10802>GRÜN</C10802>") {
		t.Fatalf("got %s", want.xml)
	}
	for name, text := range variants {
		t.Run(name, func(t *testing.T) {
			if got := readOne(t, text); got.xml != want.xml {
				t.Errorf("got %s", got.xml)
			}
			if got, _ := readFrom(t, iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(text))), builtIn(t)); got[0].xml != want.xml {
				t.Errorf("a byte at a time, got %s", got[0].xml)
			}
		})
	}
}

func TestCharacterSets(t *testing.T) {
	// In ISO 2022 these characters hold the bytes of + : ' and ?.
	kanji, _ := japanese.ISO2022JP.NewEncoder().String("東京ЖかсьたЯ実")
	for _, tc := range []struct{ label, sent, want string }{
		{"UNOC", "\x80 \xe5", "€ å"},
		{"UNOD", "\xa3\xf3d\xbc", "Łódź"},
		{"UNOE", "\xbc\xd8\xe0", "Мир"},
		{"UNOF", "\xd9", "Ω"},
		{"UNOK", "\xf0", "ğ"},
		{"KECA", "\xc7\xd1", "한"},
		{"UNOX", kanji, "東京ЖかсьたЯ実"},
	} {
		text := strings.NewReplacer("UNOC", tc.label, "TEXT", tc.sent).Replace(interchange(order("1", "FTX+AAI+++TEXT'")))
		if got := readOne(t, text).values["FTX#1/4"][0][0]; got != tc.want {
			t.Errorf("%s gave %q, want %q", tc.label, got, tc.want)
		}
	}
}

func TestAnEncodingOverridesTheLabel(t *testing.T) {
	text, _ := charmap.CodePage037.NewEncoder().String(interchange(order("1", "FTX+AAI+++GRÜN'")))
	o := builtIn(t)
	o.Encoding = charmap.CodePage037
	if got, _ := readFrom(t, strings.NewReader(text), o); len(got) != 1 || got[0].values["FTX#1/4"][0][0] != "GRÜN" {
		t.Errorf("got %v", got)
	}
}

func TestEachInterchangeHasItsOwnSeparators(t *testing.T) {
	plain := interchange(order("1", ""))
	other := "UNA=*.? ~" + strings.NewReplacer(":", "=", "+", "*", "'", "~").Replace(plain)
	messages, s := read(t, other+byteOrderMark+plain+other)
	if s.Interchanges != 3 || len(s.Faults) > 0 || messages[0].xml != messages[1].xml || messages[1].xml != messages[2].xml {
		t.Errorf("got %+v and %v", s, messages)
	}
}

func group(reference string, messages ...string) string {
	return fmt.Sprintf("UNG+ORDERS+APP1+APP2+260105:0900+%s+UN+D:96A+%s'%sUNE+%d+%[1]s'", reference, editest.Password, strings.Join(messages, ""), len(messages))
}

func TestPasswordsAreMasked(t *testing.T) {
	const want = "UNB+UNOC:3+SENDER:14+RECEIVER:14+260105:0900+R1+####:####'UNG+ORDERS+APP1+APP2+260105:0900+G1+UN+D:96A+####'"
	if got := readOne(t, interchange(group("G1", order("1", "")))).envelopes; got != want {
		t.Errorf("got %s", got)
	}
}

func TestNoCutOfAFilePassesOrShowsItsPassword(t *testing.T) {
	whole := "UNA:+.? '" + interchange(group("G1", order("1", ""), order("2", "")))
	for n := range len(whole) {
		for _, text := range []string{whole[:n], whole[n+1:]} {
			messages, s := read(t, text)
			if text == whole[:n] && !s.Refused {
				t.Errorf("%q was accepted", text)
			}
			if all := fmt.Sprint(messages, s.Faults); strings.Contains(all, editest.Password[1:6]) {
				t.Errorf("%q shows its password: %s", text, all)
			}
		}
	}
}

func TestMessagesComeInTheirOrder(t *testing.T) {
	messages, s := read(t, editest.Orders(1000, 2))
	for i, m := range messages {
		if got := m.values["UNH#1/1"][0][0]; got != fmt.Sprint(i+1) || m.rejected {
			t.Fatalf("message %d is %s, with the faults %v", i+1, got, m.faults)
		}
	}
	if len(messages) != 1000 || s.Messages != 1000 {
		t.Errorf("got %d messages, and counted %d", len(messages), s.Messages)
	}
}

func TestPublicSamplesGiveTheCountsInTheirIndex(t *testing.T) {
	dir := editest.Shared(t, "edifact")
	for _, line := range strings.Split(strings.TrimSpace(load(t, dir, "INDEX.tsv")), "\n")[1:] {
		f := strings.Split(line, "\t")
		t.Run(f[0], func(t *testing.T) {
			messages, s := read(t, load(t, dir, f[0]))
			if got, want := fmt.Sprint(s.Interchanges, s.Messages, s.Segments), strings.Join(f[1:4], " "); got != want {
				t.Errorf("interchanges, messages and segments are %s, want %s", got, want)
			}
			faults := s.Faults
			for _, m := range messages {
				faults = append(faults, slices.DeleteFunc(m.faults, func(f Fault) bool { return f.Code != WrongCount && f.Code != WrongReference })...)
			}
			if (len(faults) == 0) != (f[5] == "yes") {
				t.Errorf("found %v, and the index says %q", faults, f[6])
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	cases, _ := filepath.Glob("testdata/cases/*.edi")
	for _, name := range cases {
		f.Add(load(f, name))
	}
	f.Add(interchange(group("G1", order("1", "XYZ+1:2'"), message("2", "X:Y", "ABC+1'"))))
	f.Add(strings.Replace(interchange(order("1", "FTX+AAI+++\x1b$B0'\x1b(B'")), "UNOC", "UNOX", 1))
	o := builtIn(f)
	o.Lenient = true
	f.Fuzz(func(t *testing.T, text string) {
		messages, s := readFrom(t, strings.NewReader(text), o)
		for _, m := range messages {
			if _, err := xmltree.Parse("message", []byte(m.xml)); err != nil {
				t.Fatalf("%v in %s", err, m.xml)
			}
		}
		surveyed, err := Survey(t.Context(), iotest.HalfReader(strings.NewReader(text)), o, nil)
		if err != nil || surveyed.Segments != s.Segments || !slices.Equal(surveyed.Faults, s.Faults) {
			t.Fatalf("the survey gave %+v, %v, and the reading %+v", surveyed, err, s)
		}
		acknowledge(t, text, builtIn(t))
	})
}
