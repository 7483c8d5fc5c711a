package interchange

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

const (
	loops = "850: [BEG!, REF, N1Loop1: [N1, REF_2], PO1Loop1: [PO1, PIDLoop1: [PID_2]], CTT]\nBEG: 00|05! an2! an..22! an..30 date!\n"
	begin = "BEG*00*SA*PO1**20260105~"
)

func purchase(reference, body string) string { return editest.Set("850", reference, body) }

func withLoops(t testing.TB) Options {
	catalog, err := NewCatalog(editest.Write(t, t.TempDir(), "850.yaml", loops))
	if err != nil {
		t.Fatal(err)
	}
	return Options{Catalog: catalog}
}

func TestASetHasBizTalksNames(t *testing.T) {
	text := editest.X12(1, purchase("0001", begin+"N1*ST~REF*A*B>C~PO1*1~PID*F~"))
	messages, _ := readFrom(t, strings.NewReader(text), withLoops(t))
	const want = `<ns0:X12_00401_850 xmlns:ns0="` + X12Namespace + `"><ST><ST01>850</ST01><ST02>0001</ST02></ST>` +
		`<ns0:BEG><BEG01>00</BEG01><BEG02>SA</BEG02><BEG03>PO1</BEG03><BEG05>20260105</BEG05></ns0:BEG>` +
		`<ns0:N1Loop1><ns0:N1><N101>ST</N101></ns0:N1><ns0:REF_2><REF01>A</REF01><REF02><REF02.1>B</REF02.1><REF02.2>C</REF02.2></REF02></ns0:REF_2></ns0:N1Loop1>` +
		`<ns0:PO1Loop1><ns0:PO1><PO101>1</PO101></ns0:PO1><ns0:PIDLoop1><ns0:PID_2><PID01>F</PID01></ns0:PID_2></ns0:PIDLoop1></ns0:PO1Loop1>` +
		`<SE><SE01>7</SE01><SE02>0001</SE02></SE></ns0:X12_00401_850>`
	if messages[0].xml != want || messages[0].rejected {
		t.Errorf("got %s, %v", messages[0].xml, messages[0].faults)
	}
	if flat := readOne(t, text); !strings.Contains(flat.xml, `definition="none"><ST>`) || !strings.Contains(flat.xml, "</ns0:N1><ns0:REF>") {
		t.Errorf("with no loops it is %s", flat.xml)
	}
}

func TestTheSameX12HoweverItIsSaved(t *testing.T) {
	plain := editest.X12(1, purchase("0001", begin+"REF*A*B>C~"))
	want := readOne(t, plain).xml
	for name, text := range map[string]string{
		"a segment a line":       strings.ReplaceAll(plain, "~", "~\r\n"),
		"a line feed ends each":  strings.ReplaceAll(plain, "~", "\n"),
		"CR LF ends each":        strings.ReplaceAll(plain, "~", "\r\n"),
		"other separators":       strings.NewReplacer("*", "|", ">", ":", "~", "\x85").Replace(plain),
		"wrapped":                wrap(plain, 80),
		"wrapped before its end": wrap(plain, 105),
		"no padding":             strings.ReplaceAll(plain, "  ", ""),
		"a byte order mark":      byteOrderMark + plain + "\r\n\x1a",
	} {
		messages, s := readFrom(t, iotest.OneByteReader(strings.NewReader(text)), builtIn(t))
		if len(messages) != 1 || messages[0].xml != want || s.Refused {
			t.Errorf("%s: got %v, %v", name, messages, s.Faults)
		}
	}
}

func TestNoCutOfX12PassesOrShowsItsPassword(t *testing.T) {
	text := editest.X12(1, purchase("0001", begin))
	for end := range len(text) {
		messages, s := read(t, text[:end])
		if said := fmt.Sprint(messages, s.Faults, acknowledge(t, text[:end], builtIn(t))); !s.Refused || strings.Contains(said, editest.Password[:4]) {
			t.Fatalf("cut at %d: %s", end, said)
		}
	}
}

func TestX12Acknowledgements(t *testing.T) {
	good := purchase("0001", begin)
	one := editest.X12(5, good)
	for _, tc := range []struct{ name, text, want string }{
		{"all is well", one, "ST*997*0001~AK1*PO*5~AK2*850*0001~AK5*A~AK9*A*1*1*1~SE*6*0001~GE*1*7~IEA*1*000000007~"},
		{
			"a code, a date and a segment are wrong", editest.X12(5, good, purchase("0002", "BEG*99*SA*P**20261340~ZZZ*1~")),
			"AK2*850*0002~AK3*BEG*2**8~AK4*1**7~AK4*5**8~AK3*ZZZ*3**2~AK5*R*5~AK9*P*2*2*1~",
		},
		{"a set's count is wrong", strings.Replace(one, "SE*3", "SE*4", 1), "AK5*R*4~AK9*R*1*1*0~"},
		{"a group's count is wrong", strings.Replace(one, "GE*1", "GE*2", 1), "AK1*PO*5~AK9*R*2*1*0*5~"},
		{"it is cut short", strings.TrimSuffix(one, "IEA*1*000000005~"), "*>~TA1*000000005*260105*0900*R*023~IEA*0*000000007~"},
		{"its date is no date", strings.Replace(one, "*260105*", "*261305*", 1), "*R*014~"},
		{"it asks for a TA1", strings.Replace(one, "*0*P*", "*1*P*", 1), "*A*000~IEA*0*000000007~\nISA"},
		{"it is for health care", strings.Replace(one, "004010", "005010X222A1", 1), "ST*999*0001*005010X231A1~AK1*PO*5*005010X222A1~AK2*850*0001~IK5*A~"},
	} {
		got := acknowledge(t, tc.text, withLoops(t))
		if !strings.Contains(got, tc.want) || !strings.Contains(got, "*ZZ*RECEIVER       *ZZ*SENDER         *260106*1030*") {
			t.Errorf("%s: got %s", tc.name, got)
		}
		if _, s := read(t, got); s.Refused || acknowledge(t, got, builtIn(t)) != "" {
			t.Errorf("%s: the answer is faulty, or is answered: %v", tc.name, s.Faults)
		}
	}
}

func TestAnswersAreRead(t *testing.T) {
	for text, want := range map[string]string{
		interchange(order("1", ""), order("2", "LIN+X'")):                      "[{R1 false false  map[2:segment 4: the wrong type of character (code 37)]}]",
		strings.Replace(interchange(order("1", "")), "UNZ+1", "UNZ+2", 1):      "[{R1 false true the count is wrong (code 29) map[]}]",
		editest.X12(5, purchase("0001", begin), purchase("0002", begin+"ZZ~")): "[{5 false false  map[0002:ZZ at segment 3: unexpected (code 2)]}]",
		strings.TrimSuffix(editest.X12(5, purchase("0001", begin)), "5~"):      "[{000000005 true true it is cut short (code 023) map[]}]",
	} {
		s, err := Survey(t.Context(), strings.NewReader(acknowledge(t, text, withLoops(t))), Options{}, func(*Sighting) error { return nil })
		if got := fmt.Sprint(s.Envelopes[0].Answers); err != nil || got != want {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
}

func TestAFaultyFileOfLoopsNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"850:\n  - BEG\n  - beg":     `:3: "beg" is not a segment`,
		"850: [N1: [N1]]":            "is not a loop",
		"850: [Loop: []]":            "a list of segments",
		"850: [BEG]\nBEG: an..":      `:2: "an.." is not a format`,
		"orders: [BEG]":              "neither a set nor a segment",
		"850: &a [BEG, Loop1: *a]\n": "a list of segments",
		"- BEG":                      "not a file of X12 loops",
	} {
		_, err := NewCatalog(editest.Write(t, t.TempDir(), "loops.yaml", text))
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzReadX12(f *testing.F) {
	f.Add(editest.PurchaseOrders(2, 2))
	f.Add(wrap(editest.X12(1, purchase("0001", begin+"REF*A*B>C~")), 80))
	f.Add(strings.NewReplacer("*U*00401*", "*^*00501*", "~", "\n").Replace(editest.X12(1, purchase("0001", begin+"REF*A^B~"))))
	f.Add(acknowledge(f, strings.Replace(editest.X12(1, purchase("0001", "BEG*9~")), "*0*P*", "*1*P*", 1), withLoops(f)))
	strict := withLoops(f)
	lenient := Options{Catalog: strict.Catalog, Lenient: true}
	f.Fuzz(func(t *testing.T, text string) {
		messages, s := readFrom(t, strings.NewReader(text), lenient)
		for _, m := range messages {
			if _, err := xmltree.Parse("message", []byte(m.xml)); err != nil {
				t.Fatalf("%v in %s", err, m.xml)
			}
		}
		surveyed, err := Survey(t.Context(), iotest.HalfReader(strings.NewReader(text)), lenient, func(*Sighting) error { return nil })
		if err != nil || surveyed.Segments != s.Segments || !slices.Equal(surveyed.Faults, s.Faults) {
			t.Fatalf("the survey gave %+v, %v, and the reading %+v", surveyed, err, s)
		}
		acknowledge(t, text, strict)
	})
}

func FuzzLoops(f *testing.F) {
	f.Add(loops)
	f.Fuzz(func(t *testing.T, text string) {
		catalog, _ := NewCatalog("")
		if catalog.addLoops("loops.yaml", []byte(text)) == nil {
			readFrom(t, strings.NewReader(editest.PurchaseOrders(1, 1)), Options{Catalog: catalog})
		}
	})
}
