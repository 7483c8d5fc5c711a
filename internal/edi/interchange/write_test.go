package interchange

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/edi/xmltree"
)

var usual = Style{Sender: Party{"US", "14"}, Recipient: Party{ID: "THEM"}}

// write returns the interchange of some documents, or else the first fault.
func write(t testing.TB, o Options, s Style, documents ...string) (text string, faulty bool) {
	t.Helper()
	encoder, w := NewEncoder(o.Catalog, s), NewWriter(s, 9, stamped)
	for _, document := range documents {
		doc, err := new(xmltree.Parser).Parse([]byte(document))
		if err != nil {
			return err.Error(), true
		}
		var d Draft
		faults, err := encoder.Encode(doc, &d)
		if faults != nil {
			return faults[0].String(), true
		}
		if err == nil {
			_, err = w.Add(&d)
		}
		if err != nil {
			return err.Error(), true
		}
	}
	return string(w.Finish()), false
}

func xmlOf(messages []seen) (documents []string) {
	for _, m := range messages {
		documents = append(documents, m.xml)
	}
	return documents
}

func wantRoundTrip(t *testing.T, text string, o Options, s Style) string {
	t.Helper()
	messages, _ := readFrom(t, strings.NewReader(text), o)
	written, faulty := write(t, o, s, xmlOf(messages)...)
	again, summary := readFrom(t, strings.NewReader(written), o)
	if got, want := strings.Join(xmlOf(again), "\n"), strings.Join(xmlOf(messages), "\n"); faulty || summary.Refused || got != want {
		t.Fatalf("wrote %.900s\ngot  %.900s\nwant %.900s", written, got, want)
	}
	return written
}

func TestWritingUndoesSplitting(t *testing.T) {
	wantRoundTrip(t, editest.Orders(20, 3), builtIn(t), usual)
	wantRoundTrip(t, interchange(message("1", "ORDCHG:D:96A:UN:EAN005", "FOO++A::C'")), builtIn(t), usual)
	wantRoundTrip(t, acknowledge(t, interchange(order("1", "LIN+X'")), builtIn(t)), builtIn(t), usual)
	wantRoundTrip(t, editest.X12(1, purchase("0001", begin+"N1*ST~REF*A*>C~PO1*1~PID*F~")), withLoops(t), usual)
	repeated := strings.NewReplacer("*U*00401*", "*^*00501*", "004010", "005010").Replace(editest.X12(1, purchase("0001", "REF*A^B>C*D~")))
	wantRoundTrip(t, repeated, builtIn(t), usual)
}

func TestPublicSamplesCanBeWrittenBack(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(editest.Shared(t, "edifact"), "*", "*"))
	style, written := usual, 0
	style.Charset, style.Version = "UNOY", "4"
	for _, file := range files {
		text, _ := os.ReadFile(file)
		messages, s := read(t, string(text))
		if len(messages) == 1 && !s.Refused && !messages[0].rejected {
			if out, faulty := write(t, builtIn(t), style, messages[0].xml); !faulty {
				again, _ := read(t, out)
				written++
				if len(again) != 1 || again[0].rejected {
					t.Errorf("%s became %s", file, out)
				}
			}
		}
	}
	if written < 10 {
		t.Errorf("only %d were written", written)
	}
}

func TestNodeX12AcceptsWhatIsWritten(t *testing.T) {
	orders := editest.PurchaseOrders(3, 2)
	for want, text := range map[string]string{"3\n": wantRoundTrip(t, orders, builtIn(t), usual), "1\n": acknowledge(t, orders, withLoops(t))} {
		out, err := editest.NodeX12(t, editest.Write(t, t.TempDir(), "a.edi", text)).CombinedOutput()
		if err != nil || string(out) != want {
			t.Errorf("%v: %.400s\n%s", err, out, text)
		}
	}
}

func TestWhatAMapMayWrite(t *testing.T) {
	const start = `<BGM><BGM02>7</BGM02></BGM><DTM><C507><C50701>137</C50701></C507></DTM>`
	orders := func(body string) string {
		return "<EFACT_D96A_ORDERS>" + start + body + "<UNS><UNS01>S</UNS01></UNS></EFACT_D96A_ORDERS>"
	}
	text := func(s string) string {
		return orders("<FTX><FTX01>AAI</FTX01><C108><C10802>" + s + "</C10802><C10801/></C108></FTX>")
	}
	free := func(s string) string {
		return orders("<FTX><FTX01>AAI</FTX01><C108><C10801>" + s + "</C10801></C108></FTX>")
	}
	for _, tc := range []struct{ name, charset, xml, want string }{
		{"the envelope and header are derived", "", orders(""), "UNA:+.? 'UNB+UNOC:3+US:14+THEM+260106:1030+9'UNH+1+ORDERS:D:96A:UN'BGM++7'DTM+137'UNS+S'UNT+5+1'UNZ+1+9'\n"},
		{"separators are released", "", free("a+b:c?d'e*"), "FTX+AAI+++a?+b?:c??d?'e*'"},
		{"UNOC is Latin-1", "", free("Grün"), "Gr\xfcn'"},
		{"UNOD is Latin-2", "UNOD", free("Łódź"), "\xa3\xf3d\xbc'"},
		{"what the character set lacks is refused", "", free("5 €"), "C10801 holds a character that UNOC lacks"},
		{"UNOA has no small letters", "UNOA", free("a"), "UNOA lacks"},
		{"a line break would be lost", "", free("a&#10;b"), "UNOC lacks"},
		{"husks are left out", "", orders("<FTX><C108><C10801/></C108></FTX><LINLoop1><LIN/></LINLoop1>"), "DTM+137'UNS+S'UNT+5"},
		{"a wrong count is mended", "", strings.Replace(orders(""), "</EFACT", "<UNT><UNT1>99</UNT1></UNT></EFACT", 1), "UNT+5+1'"},
		{"it is validated", "", free(strings.Repeat("x", 71)), "C10801 is longer than 70"},
		{"elements keep their order", "", text("x"), "C108 has no C10801 at that place"},
		{"no element is dropped", "", orders("<FTX><Text>x</Text></FTX>"), "FTX has no Text"},
		{"no text is dropped", "", orders("<FTX>x</FTX>"), "FTX holds text"},
		{"a segment stays in its loop", "", orders("<LINLoop1><LIN><LIN01>1</LIN01></LIN></LINLoop1><DTM><C507><C50701>2</C50701></C507></DTM>"), "part of another loop"},
		{"a loop of one segment needs no element", "", orders("<NAD><NAD01>BY</NAD01></NAD><LINLoop1><LIN><LIN01>1</LIN01></LIN></LINLoop1>"), "NAD+BY'LIN+1'"},
		{"the root names the message", "", "<Order/>", "the root element is not named like"},
		{"X12 has no release character", "", "<X12_00401_810><BIG><BIG02>a*b</BIG02></BIG></X12_00401_810>", "X12 cannot release"},
		{"X12 is enveloped", "", "<X12_00401_810><BIG><BIG02>7</BIG02></BIG></X12_00401_810>", "*U*00401*000000009*0*P*>~GS*IN*US*THEM*20260106*1030*9*X*004010~ST*810*0001~BIG**7~SE*3*0001~GE*1*9~IEA*1*000000009~\n"},
	} {
		style := usual
		style.Charset = tc.charset
		if got, _ := write(t, builtIn(t), style, tc.xml); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q", tc.name, got)
		}
	}
}

// FuzzWrite holds that whatever is written is a valid interchange.
func FuzzWrite(f *testing.F) {
	o := withLoops(f)
	messages, _ := readFrom(f, strings.NewReader(editest.Orders(1, 1)+editest.X12(1, purchase("0001", begin+"REF*A*B>C~"))), o)
	for _, m := range messages {
		f.Add(m.xml)
	}
	f.Fuzz(func(t *testing.T, document string) {
		text, faulty := write(t, o, usual, document)
		if faulty {
			return
		}
		if again, s := readFrom(t, strings.NewReader(text), o); s.Refused || len(again) != 1 || again[0].rejected {
			t.Fatalf("%q is faulty: %v %v", text, s.Faults, again)
		}
	})
}
