package e2e

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/testserver"
)

// bizTalkMap wraps the content of the template for a root element, which starts on line 3, as BizTalk's mapper does.
func bizTalkMap(root, content, code string) string {
	return `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:msxsl="urn:schemas-microsoft-com:xslt"` +
		` xmlns:s0="http://schemas.microsoft.com/BizTalk/EDI/EDIFACT/2006" xmlns:userCSharp="urn:script"` +
		` xmlns:ScriptNS0="http://schemas.microsoft.com/BizTalk/2003/ScriptNS0" exclude-result-prefixes="msxsl s0 userCSharp ScriptNS0">` + "\n" +
		`<xsl:template match="/"><xsl:apply-templates select="/` + root + `"/></xsl:template><xsl:template match="/` + root + `">` + "\n" +
		content + "</xsl:template>\n" + `<msxsl:script language="C#" implements-prefix="userCSharp"><![CDATA[` + "\n" + code + `]]></msxsl:script></xsl:stylesheet>`
}

// mapWorkspace holds a map, two files that it takes, and three that fail between them.
func mapWorkspace(t *testing.T) *workspace {
	w := newWorkspace(t)
	w.write("map.xsl", bizTalkMap("order",
		`<rows><xsl:for-each select="n"><row><id><xsl:value-of select="."/></id><sum><xsl:value-of select="userCSharp:Add(string(.))"/></sum></row></xsl:for-each></rows>`,
		`int sum; public int Add(string n) { return sum += int.Parse(n); }`))
	w.write("in/a.xml", "<order><n>1</n><n>2</n></order>")
	w.write("in/b.xml", "<order>\n<n>1</order>")
	w.write("in/c.xml", "<invoice/>")
	w.write("in/d.xml", "<order><n>x</n></order>")
	w.write("in/e.xml", "<order><n>5</n></order>")
	return w
}

func (w *workspace) wantRejects(job string, phrases ...string) {
	w.t.Helper()
	listed := w.run(0, "rejects", job).stdout.String()
	for _, phrase := range phrases {
		if !strings.Contains(listed, phrase) {
			w.t.Errorf("the rejects lack %q:\n%s", phrase, listed)
		}
	}
}

func TestMapNamesEachFileThatFails(t *testing.T) {
	w := mapWorkspace(t)
	w.run(0, "map", "map.xsl")
	p := w.run(3, "map", "map.xsl", "in/*.xml").says(
		"in/b.xml: the file cannot be read as XML: line 2", "in/c.xml: map.xsl: no template of the map matches the root element: invoice",
		"in/d.xml: map.xsl:5: the script threw FormatException", "5 files, 3 failed")
	want := "<rows><row><id>1</id><sum>1</sum></row><row><id>2</id><sum>3</sum></row></rows>\n<rows><row><id>5</id><sum>5</sum></row></rows>\n"
	if got := p.stdout.String(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestMapListsEveryCallToAnAssembly(t *testing.T) {
	w := newWorkspace(t)
	w.write("map.xsl", bizTalkMap("a", `<xsl:value-of select="ScriptNS0:Outer(ScriptNS0:Inner())"/>`, `void F() { System.IO.File.Delete("x"); }`))
	w.run(2, "map", "map.xsl").says("map.xsl:3: ScriptNS0:Outer() calls a .NET assembly", "map.xsl:3: ScriptNS0:Inner()", "map.xsl:5: System.IO.File.Delete")
}

func TestMapOnAnXMLSource(t *testing.T) {
	w, db := mapWorkspace(t), testserver.SQLite(t)
	w.sqlJob("job.yaml", db, "transfers: {t: {from: {file: in/*.xml, map: map.xsl, rows: row}, to: {connection: db, table: t}, key: [id]}}")
	w.wantSQLCounts(3, "job.yaml", "read 6, created 3, updated 0, rejected 3")
	w.wantRejects("job.yaml", "in/b.xml", "in/c.xml", "in/d.xml")

	w.write("map.xsl", strings.Replace(w.read("map.xsl"), "int sum;", "int sum = 100;", 1))
	w.wantSQLCounts(3, "job.yaml", "read 6, created 0, updated 3, rejected 3")
}

func TestAFileThatAMapRejectsHoldsUpNoOther(t *testing.T) {
	w, db := mapWorkspace(t), testserver.SQLite(t)
	w.write("in/z.xml", "<invoice/>")
	w.sqlJob("job.yaml", db, "transfers: {t: {from: {file: in/*.xml, once: true, map: map.xsl, rows: row}, to: {connection: db, table: t}}}")
	w.wantSQLCounts(3, "job.yaml", "read 7, created 3, updated 0, rejected 4")
	w.wantSQLCounts(0, "job.yaml", "read 0, created 0, updated 0, rejected 0")
}

func TestAMessageOfAnotherTypeIsRejected(t *testing.T) {
	w := newWorkspace(t)
	w.write("orders.edi", editest.Orders(1, 1))
	w.write("generated.xsl", bizTalkMap("s0:EFACT_D01B_ORDERS", "<o/>", ""))
	w.write("written.xsl", ediMap(`<xsl:template match="/Order"><o/></xsl:template><xsl:template match="UNH"><h/></xsl:template>`))
	for _, file := range []string{"generated.xsl", "written.xsl"} {
		p := w.run(3, "edi", "split", "orders.edi", "--map", file).says("no template of the map matches the root element: EFACT_D96A_ORDERS")
		if p.stdout.Len() > 0 {
			t.Errorf("%s gave %q", file, p.stdout.String())
		}
	}
}

func TestAPathThatTheDefinitionLacksGetsAWarning(t *testing.T) {
	w := newWorkspace(t)
	w.write("orders.edi", editest.Orders(1, 1))
	for content, stray := range map[string]string{
		`<xsl:value-of select="s0:LINLoop1/s0:QTY_2/s0:C186_2/C18602"/>`:                                                   "s0:QTY_2 under LINLoop1",
		`<xsl:for-each select="s0:LINLoop1"><xsl:if test="false() and string(s0:QTY_2/text())"/></xsl:for-each>`:           "s0:QTY_2 under LINLoop1",
		`<xsl:value-of select="s0:DTM[s0:C507/C50709 = 2]"/>`:                                                              "C50709 under C507",
		`<xsl:value-of select="s0:BGM/s0:C106 | s0:BGM/BGM02"/>`:                                                           "",
		`<xsl:for-each select="//s0:LIN"><xsl:value-of select="../following-sibling::s0:LINLoop1/s0:LIN"/></xsl:for-each>`: "",
	} {
		w.write("map.xsl", bizTalkMap("s0:EFACT_D96A_ORDERS", "<o>"+content+"</o>", ""))
		p := w.run(0, "edi", "split", "orders.edi", "--map", "map.xsl")
		if stray != "" {
			p.says("map.xsl:3: the messages have no " + stray)
		} else if p.stderr.Len() > 0 {
			t.Errorf("%s: %s", content, p.stderr.String())
		}
	}
}

func TestDatabaseFunctoidsUseTheJobsConnections(t *testing.T) {
	onSQL(t, func(t *testing.T, w *workspace, db *testserver.DB) {
		db.Exec("CREATE TABLE items (code text, name text)")
		db.Exec("INSERT INTO items VALUES ('1', 'bolt'), ('3', 'nut'), ('3', 'washer')")
		lookUp := func(table, value string) string {
			return `<rows><row><xsl:variable name="v" select="ScriptNS0:DBLookup(0, string(` + value + `), 'Initial Catalog=Erp;Password=hunter2', '` + table + `', 'Code')"/>` +
				`<id><xsl:value-of select="` + value + `"/></id><name><xsl:value-of select="ScriptNS0:DBValueExtract(string($v), 'NAME')"/>` +
				`<xsl:value-of select="concat(ScriptNS0:DBErrorExtract($v), ScriptNS0:DBLookupShutdown())"/>.</name></row></rows>`
		}
		w.write("map.xsl", bizTalkMap("n", lookUp("[dbo].[items]", "."), ""))
		for name, code := range map[string]string{"a": "1", "b": "x' OR '1' = '1", "c": "3"} {
			w.write("in/"+name+".xml", "<n>"+code+"</n>")
		}
		w.sqlJob("job.yaml", db, "transfers: {t: {from: {file: in/*.xml, map: map.xsl, rows: row}, to: out.csv}}")
		w.run(3, "run", "job.yaml")
		w.wantRejects("job.yaml", "matches several rows of dbo.items")
		if got := w.read("out.csv"); got != "id,name\n1,bolt.\nx' OR '1' = '1,.\n" {
			t.Errorf("got %q", got)
		}
		w.run(2, "map", "map.xsl", "in/a.xml").says("needs the connections of a job")

		w.write("map.xsl", bizTalkMap("n", lookUp("none", "."), ""))
		p := w.run(2, "run", "job.yaml").says("map.xsl:3: the map looks up table none")
		if strings.Contains(p.stderr.String(), "hunter2") {
			t.Error("the error shows the map's password")
		}

		w.write("orders.edi", editest.Orders(1, 1))
		w.write("map.xsl", bizTalkMap("s0:EFACT_D96A_ORDERS", lookUp("items", "UNH/UNH1"), ""))
		w.sqlJob("edi.yaml", db, "transfers: {t: {from: {file: orders.edi, map: map.xsl, columns: {xml: $document}}, to: edi.csv}}")
		w.run(0, "run", "edi.yaml")
		if got := w.read("edi.csv"); !strings.Contains(got, "<name>bolt.</name>") {
			t.Errorf("got %q", got)
		}
	})
}
