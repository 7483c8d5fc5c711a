package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/edi/editest"
)

// ediWorkspace holds orders.edi, whose second order of three has a quantity that is not a number.
func ediWorkspace(t *testing.T) *workspace {
	w := newWorkspace(t)
	w.write("orders.edi", editest.Interchange(
		editest.Order("1", "LIN+1'QTY+21:2,5'"), editest.Order("2", "LIN+1'QTY+21:two'"), editest.Order("3", "")))
	return w
}

func ediMap(content string) string {
	return `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">` + "\n" + content + `</xsl:stylesheet>`
}

// folder returns the content of each file in a folder, in the order of their names.
func (w *workspace) folder(name string) (contents []string) {
	w.t.Helper()
	entries, err := os.ReadDir(w.path(name))
	if err != nil {
		w.t.Fatal(err)
	}
	for _, e := range entries {
		contents = append(contents, w.read(name+"/"+e.Name()))
	}
	return contents
}

func TestEDISplitRejectsAFaultyMessageAlone(t *testing.T) {
	w := ediWorkspace(t)
	p := w.run(3, "edi", "split", "orders.edi").says(`orders.edi:1: C18602 is not a number: "two" (message 2, segment 5, element 1.2, code 37)`)
	lines := strings.Split(strings.TrimSuffix(p.stdout.String(), "\n"), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], "<C18602>2,5</C18602>") || !strings.HasPrefix(lines[1], "<ns0:EFACT_D96A_ORDERS") {
		t.Errorf("got %q", lines)
	}
	p = w.run(0, "edi", "split", "--lenient", "--decimal-point", "orders.edi").says("warning: orders.edi:1: C18602")
	if out := p.stdout.String(); strings.Count(out, "\n") != 3 || !strings.Contains(out, "<C18602>2.5</C18602>") {
		t.Errorf("a lenient split gave %s", out)
	}
}

func TestEDISplitDeliversNothingFromACutFile(t *testing.T) {
	w := newWorkspace(t)
	whole := editest.Orders(300, 8)
	w.write("cut.edi", whole[:len(whole)-100])
	w.write("whole.edi", editest.Orders(2, 1))
	w.run(3, "edi", "split", "cut.edi", "whole.edi", "--out", "out").says("cut.edi:1: UNZ is missing")
	if files := w.folder("out"); len(files) != 2 {
		t.Errorf("got %d files, want only those of whole.edi", len(files))
	}
	p := w.command("edi", "split", "-")
	p.Stdin = strings.NewReader(whole[:len(whole)-1])
	if p.Start() != nil || p.ends(3).stdout.Len() > 0 {
		t.Errorf("standard input gave %d bytes", p.stdout.Len())
	}
}

func TestEDIFilesNeverCollide(t *testing.T) {
	w := newWorkspace(t)
	twin := editest.Order("../../x", "")
	w.write("monday/orders.edi", editest.Interchange(twin, twin))
	w.write("tuesday/orders.edi", editest.Interchange(editest.Order("../../x", "LIN+1'")))
	for _, day := range []string{"monday", "tuesday", "monday"} {
		w.run(0, "edi", "split", day+"/orders.edi", "--out", "out")
	}
	files := w.folder("out")
	if len(files) != 3 || !strings.HasPrefix(files[0], "<?xml") || !strings.HasSuffix(files[0], "</ns0:EFACT_D96A_ORDERS>\n") {
		t.Errorf("got %q", files)
	}
}

func TestEDIMaps(t *testing.T) {
	w := ediWorkspace(t)
	w.write("map.xsl", ediMap(`<xsl:param name="UNB_Segment"/><xsl:output indent="yes"/><xsl:template match="/*">
		<xsl:if test="UNH/UNH1 = 3"><xsl:message terminate="yes">no lines</xsl:message></xsl:if>
		<o><n><xsl:value-of select="concat(UNH/UNH1, '&#10;', $UNB_Segment)"/></n></o></xsl:template>`))
	p := w.run(3, "edi", "split", "orders.edi", "--map", "map.xsl").says("map.xsl:3: the map stopped with xsl:message: no lines (message 3", "2 rejected")
	if got := p.stdout.String(); got != "<o><n>1&#10;UNB+UNOC:3+SENDER:14+RECEIVER:14+260105:0900+R1+####:####'</n></o>\n" {
		t.Errorf("got %q", got)
	}

	w.write("code.xsl", ediMap(`<msxsl:script xmlns:msxsl="urn:schemas-microsoft-com:xslt" language="VB" implements-prefix="msxsl"/>`))
	w.run(2, "edi", "split", "orders.edi", "--map", "code.xsl", "--out", "out").says("code.xsl:2: msxsl:script holds VB code")
	if _, err := os.Stat(w.path("out")); err == nil {
		t.Error("a map that does not compile left a folder")
	}
}

func TestEDICheckAndAck(t *testing.T) {
	w := ediWorkspace(t)
	var report struct {
		Interchanges, Messages int
		Faults                 []struct {
			Message                string
			Segment, Element, Code int
		}
	}
	if err := json.Unmarshal(w.run(3, "edi", "check", "--json", "orders.edi").stdout.Bytes(), &report); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(report); got != "{1 3 [{2 5 1 37}]}" {
		t.Errorf("got %s", got)
	}

	ack := w.run(3, "edi", "ack", "orders.edi", "--reference", "42").stdout.String()
	if !strings.HasSuffix(ack, "+7'UCM+2+ORDERS:D:96A:UN+4'UCS+5'UCD+37+2:2'UNT+6+1'UNZ+1+42'\n") || strings.Contains(ack, editest.Password) {
		t.Errorf("got %s", ack)
	}
	w.write("ack.edi", w.run(3, "edi", "ack", "orders.edi").stdout.String())
	if got := w.run(0, "edi", "check", "--json", "ack.edi").stdout.String(); !strings.Contains(got, `"faults":[]`) {
		t.Errorf("got %s", got)
	}
}

func TestEDIWarnsOfAWrongLabel(t *testing.T) {
	w := newWorkspace(t)
	w.write("a.edi", editest.Interchange(editest.Order("1", "FTX+AAI+++Größe'")))
	w.run(0, "edi", "split", "a.edi").says("a.edi looks like UTF-8")
	if p := w.run(0, "edi", "split", "a.edi", "--encoding", "utf-8"); !strings.Contains(p.stdout.String(), "Größe") || p.stderr.Len() > 0 {
		t.Errorf("got %s%s", &p.stdout, &p.stderr)
	}
}

func TestEDIMistakesExitWith2(t *testing.T) {
	w := ediWorkspace(t)
	for want, args := range map[string]string{
		"use split, check, ack or write": "",
		"cannot read none.edi":           "check none.edi",
		"no file matches":                "check *.txt",
		"unknown encoding":               "check orders.edi --encoding none",
		"cannot read the schema":         "ack orders.edi --schema none.xsd",
		"none.xsl":                       "split orders.edi --map none.xsl",
		"orders.edi is a file":           "split orders.edi --out orders.edi",
	} {
		w.run(2, strings.Fields("edi "+args)...).says(want)
	}
}
