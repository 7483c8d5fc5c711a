package interchange

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAFaultyMessageIsRejectedAlone(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(order("2", ""), old, with, 1) }
	const orders = "ORDERS:D:96A:UN"
	for _, tc := range []struct{ name, sent, want string }{
		{"a mandatory segment is missing", message("2", orders, "BGM+220'UNS+S'"), "DTM segment 2, code 13"},
		{"the last mandatory segment is missing", message("2", orders, "BGM+220'DTM+137'"), "UNS segment 3, code 13"},
		{"a segment is unknown", order("2", "XYZ+1'"), "XYZ segment 4, code 15"},
		{"a segment comes too late", order("2", "LIN+1'BGM+220'"), "BGM segment 5, code 15"},
		{"a segment has no tag", order("2", "no tag'"), " segment 4, code 12"},
		{"a segment repeats too often", order("2", strings.Repeat("DTM+2'", 40)), "DTM segment 38, code 35"},
		{"a group repeats too often", order("2", strings.Repeat("RFF+ON'", 11)), "RFF segment 14, code 36"},
		{"a mandatory element is missing", order("2", "NAD++1'"), "NAD segment 4, element 1, code 13"},
		{"a mandatory component is missing", order("2", "LIN+1'QTY+21'"), "QTY segment 5, element 1.2, code 13"},
		{"a value is too long", edit("PO2", strings.Repeat("X", 36)), "BGM segment 2, element 2, code 39"},
		{"a number is too long", order("2", "LIN+1234567'"), "LIN segment 4, element 1, code 39"},
		{"a number is not one", order("2", "LIN+1'QTY+21:1.000.5'"), "QTY segment 5, element 1.2, code 37"},
		{"a letter is a digit", edit("UNS+S", "UNS+1"), "UNS segment 4, element 1, code 37"},
		{"an element is one too many", edit("UNS+S", "UNS+S+X"), "UNS segment 4, element 2, code 16"},
		{"a component is one too many", edit("PO2", "PO2:X"), "BGM segment 2, element 2.2, code 16"},
		{"a value holds a control character", edit("PO2", "P\x01"), "BGM segment 2, element 2, code 21"},
		{"UNT counts wrongly", edit("UNT+5", "UNT+6"), "UNT segment 5, element 1, code 29"},
		{"UNT names another message", edit("UNT+5+2", "UNT+5+02"), "UNT segment 5, element 2, code 28"},
		{"UNT is missing", edit("UNT+5+2'", ""), "UNT segment 4, code 13"},
		{"a segment is over the limit", order("2", "FTX+"+strings.Repeat("X", 3*MaxSegment)+"'"), "FTX segment 4, code 39"},
		{"a message is over the limit", order("2", strings.Repeat("FTX+"+strings.Repeat("X", 1<<15-5)+"'", MaxMessage>>15)), " segment 2051, code 39"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			messages, s := read(t, interchange(order("1", ""), tc.sent, order("3", "")))
			if len(messages) != 3 || s.Refused || messages[0].rejected || !messages[1].rejected || messages[2].rejected {
				t.Fatalf("got %d messages, with the envelope faults %v", len(messages), s.Faults)
			}
			faults := messages[1].faults
			if got := faults[0].Tag + strings.TrimPrefix(faults[0].Place(), "message 2,"); got != tc.want || len(faults) > 1 {
				t.Errorf("got %v, want only %s", faults, tc.want)
			}
		})
	}
}

func TestLengthsCountCharactersAndDigits(t *testing.T) {
	m := readOne(t, interchange(order("1", "RFF+ON:"+strings.Repeat("\xe5?+", 17)+"X'LIN+1'QTY+21:-1234567890.12345'")))
	if got := m.values["RFF#1/1"][0][1]; got != strings.Repeat("å+", 17)+"X" {
		t.Errorf("got %s", got)
	}
}

func TestUNAFixesTheDecimalMarkUpToVersion3(t *testing.T) {
	text := "UNA:+.? '" + interchange(order("1", "LIN+1'QTY+21:2,5'"))
	v3, _ := read(t, text)
	v4, _ := read(t, strings.Replace(text, "UNOC:3", "UNOC:4", 1))
	if !v3[0].rejected || v4[0].rejected {
		t.Errorf("version 3 found %v, and version 4 %v", v3[0].faults, v4[0].faults)
	}
}

func TestAFaultyEnvelopeRefusesTheFile(t *testing.T) {
	one := order("1", "")
	plain, grouped := interchange(one), interchange(group("G1", one))
	edit := func(text, old, with string) string { return strings.Replace(text, old, with, 1) }
	for _, tc := range []struct {
		name, text, want string
		messages         int // that a lenient reader finds
	}{
		{"an empty file", "", "UNB 13", 0},
		{"another format", "a,b\n1,2\n", " 33", 0},
		{"a private header", "MAILBOX 7\n" + plain, " 33", 1},
		{"text after UNZ", plain + "END", " 33", 1},
		{"a bare message", one, "UNB 13", 1},
		{"a separator with two jobs", "UNA++.? '" + plain, "UNA 20", 1},
		{"an unknown version", edit(plain, "UNOC:3", "UNOC:9"), "UNB 2", 1},
		{"no sender", edit(plain, "SENDER", ""), "UNB 13", 1},
		{"no UNZ", edit(plain, "UNZ+1+R1'", ""), "UNZ 13", 1},
		{"no UNZ before the next interchange", edit(plain, "UNZ+1+R1'", "") + plain, "UNZ 13", 2},
		{"a wrong count", edit(plain, "UNZ+1", "UNZ+2"), "UNZ 29", 1},
		{"a wrong reference", edit(plain, "UNZ+1+R1", "UNZ+1+R2"), "UNZ 28", 1},
		{"no message", interchange(), "UNZ 32", 0},
		{"a segment between messages", edit(plain, "UNZ", "DTM+1'UNZ"), " 33", 1},
		{"no UNE", edit(grouped, "UNE+1+G1'", ""), "UNE 13", 1},
		{"a wrong count in UNE", edit(grouped, "UNE+1", "UNE+0"), "UNE 29", 1},
		{"groups mixed with messages", edit(grouped, "UNZ", one+"UNZ"), " 30", 2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := builtIn(t)
			s, err := Survey(t.Context(), strings.NewReader(tc.text), o, nil)
			if err != nil || !s.Refused || fmt.Sprint(s.Faults[0].Tag, " ", s.Faults[0].Code) != tc.want {
				t.Fatalf("got %v, %v; want %s", s.Faults, err, tc.want)
			}
			o.Lenient = true
			if messages, s := readFrom(t, strings.NewReader(tc.text), o); len(messages) != tc.messages || tc.messages > 0 && s.Refused {
				t.Errorf("a lenient reader found %d messages: %+v", len(messages), s)
			}
		})
	}
}

func TestALenientReaderKeepsWhatHasNoPlace(t *testing.T) {
	o := builtIn(t)
	o.Lenient = true
	messages, _ := readFrom(t, strings.NewReader(interchange(order("1", "LIN+1:X'XYZ++A:B'QTY+21:2+C'"))), o)
	const want = "<ns0:LINLoop1><ns0:LIN><LIN01>1</LIN01><LIN01.2>X</LIN01.2></ns0:LIN>" +
		"<ns0:XYZ><XYZ02><XYZ02.1>A</XYZ02.1><XYZ02.2>B</XYZ02.2></XYZ02></ns0:XYZ>" +
		"<ns0:QTY_3><ns0:C186_3><C18601>21</C18601><C18602>2</C18602></ns0:C186_3><QTY02><QTY02.1>C</QTY02.1></QTY02></ns0:QTY_3></ns0:LINLoop1>"
	if m := messages[0]; m.rejected || len(m.faults) != 3 || !strings.Contains(m.xml, want) {
		t.Errorf("got %v and %s", m.faults, m.xml)
	}
}

func TestAMessageWithNoDefinitionIsFlat(t *testing.T) {
	xml := readOne(t, interchange(message("1", "ORDERS:D:./<:UN", "BGM+220'"))).xml
	if !strings.HasPrefix(xml, `<ns0:EFACT_D---_ORDERS xmlns:ns0="`+Namespace+`" definition="none"><UNH>`) ||
		!strings.Contains(xml, "</UNH><ns0:BGM><BGM01><BGM01.1>220</BGM01.1></BGM01></ns0:BGM><UNT>") {
		t.Errorf("got %s", xml)
	}
}

func acknowledge(t testing.TB, text string, o Options) string {
	t.Helper()
	receipt, err := Acknowledge(t.Context(), strings.NewReader(text), o)
	if err != nil {
		t.Fatal(err)
	}
	var answers []byte
	for _, reply := range receipt.Replies {
		answers = append(answers, slices.Concat(reply.Interchanges(Stamp{Now: stamped, Next: func() uint64 { return 7 }})...)...)
	}
	return string(answers)
}

var stamped = time.Date(2026, 1, 6, 10, 30, 0, 0, time.UTC)

func TestAcknowledgements(t *testing.T) {
	good := order("1", "")
	miscounted := strings.Replace(order("2", ""), "UNT+5", "UNT+4", 1)
	const uci = "UCI+R1+SENDER:14+RECEIVER:14"
	for _, tc := range []struct {
		name, text string
		want       []string // for each interchange, what stands between UNH and UNT
	}{
		{"all is well", interchange(good), []string{uci + "+7'"}},
		{"a trailer is wrong", interchange(good, miscounted), []string{uci + "+7'UCM+2+ORDERS:D:96A:UN+4+29+UNT+2'"}},
		{
			"segments and elements are wrong", interchange(order("A?+B", "XYZ'LIN+X'QTY+2121:Y'")),
			[]string{uci + "+7'UCM+A?+B+ORDERS:D:96A:UN+4'UCS+4+15'UCS+5'UCD+37+2'UCS+6'UCD+39+2:1'UCD+37+2:2'"},
		},
		{
			"groups", interchange(group("G1", good), group("G2", miscounted)),
			[]string{uci + "+7'UCF+G1+APP1+APP2+7'UCF+G2+APP1+APP2+7'UCM+2+ORDERS:D:96A:UN+4+29+UNT+2'"},
		},
		{
			"one bad envelope refuses the whole file", interchange(good) + strings.Replace(interchange(good), "UNZ+1", "UNZ+2", 1),
			[]string{uci + "+4+18'", uci + "+4+29+UNZ+2'"},
		},
		{"there is nobody to answer", good, nil},
		{"an acknowledgement is not answered", interchange(message("1", "CONTRL:D:3:UN", uci+"+7'")), nil},
		{"nothing could be validated", interchange(message("1", "ORDCHG:D:96A:UN", "FOO+1'")), []string{uci + "+4+14'"}},
		{"one could not be validated", interchange(good, message("2", "ORDCHG:D:96A:UN", "FOO+1'")), []string{uci + "+7'UCM+2+ORDCHG:D:96A:UN+4+14+UNH+3'"}},
		{"the envelope's date is no date", strings.Replace(interchange(good), "260105:0900", "279999:9999", 1), []string{uci + "+4+12+UNB+5'"}},
		{"a message's date is no date", interchange(order("1", "DTM+2:20270229:102'")), []string{uci + "+7'UCM+1+ORDERS:D:96A:UN+4'UCS+4'UCD+12+2:2'"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			want := ""
			for _, body := range tc.want {
				want += "UNA:+.? 'UNB+UNOC:3+RECEIVER:14+SENDER:14+260106:1030+7'" + message("1", "CONTRL:D:3:UN", body) + "UNZ+1+7'\n"
			}
			if got := acknowledge(t, tc.text, builtIn(t)); got != want {
				t.Errorf("got  %swant %s", got, want)
			}
		})
	}
}

func TestAnAcknowledgementKeepsTheVersionAndCharacterSet(t *testing.T) {
	text := strings.NewReplacer("UNOC:3", "UNOC:4", "SENDER", "S\xd8N?*").Replace(interchange(order("1", "")))
	const want = "UNA:+.?*'UNB+UNOC:4+RECEIVER:14+S\xd8N?*:14+20260106:1030+7'UNH+1+CONTRL:4:1:UN'"
	if got := acknowledge(t, text, builtIn(t)); !strings.HasPrefix(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDatesAreCheckedInTheirFormat(t *testing.T) {
	for date, real := range map[string]bool{
		"20280229:102": true, "21000229:102": false, "2027010:102": false, "270102:101": true, "202701022400:203": true, "202701021260:203": false,
		"2027010220270131:718": true, "20270102-20270132:718": false, "202701021200?+01:303": true, "202754:616": false, "soon:ZZZ": true,
	} {
		if messages, _ := read(t, interchange(order("1", "DTM+2:"+date+"'"))); messages[0].rejected == real {
			t.Errorf("%s: got %v", date, messages[0].faults)
		}
	}
}
