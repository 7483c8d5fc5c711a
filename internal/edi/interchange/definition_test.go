package interchange

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/fault"
)

// describe lists an item and all that is under it, a line each.
func describe(it *item, indent string) []string {
	required := it.required && it.tag != unh && it.tag != unt // the schemas call these two optional
	lines := []string{fmt.Sprint(indent, it.name.Space, " ", it.name.Qualified, " ", it.tag, it.group, required, it.repeats, it.class, it.shortest, it.longest)}
	for i := range it.parts {
		lines = append(lines, describe(&it.parts[i], indent+" ")...)
	}
	return lines
}

// fullMessage returns the segments of a message that has every part of its
// definition, with the first code that the schema lists for each coded value.
func fullMessage(it *item, codes map[string]string) string {
	var parts []string
	for i := range it.parts {
		if p := &it.parts[i]; p.tag != unh && p.tag != unt {
			parts = append(parts, fullMessage(p, codes))
		}
	}
	switch code := codes[it.name.Local]; {
	case it.group:
		return strings.Join(parts, "")
	case it.tag == dtm:
		return "DTM+137:20260105:102'"
	case it.tag != 0:
		return it.tag.String() + "+" + strings.Join(parts, "+") + "'"
	case parts != nil:
		return strings.Join(parts, ":")
	case code != "":
		return code
	case it.class == numeric:
		return strings.Repeat("9", it.longest)
	}
	return strings.Repeat("X", it.longest)
}

func firstCodes(xsd string) map[string]string {
	byType, byElement := map[string]string{}, map[string]string{}
	for _, m := range regexp.MustCompile(`name="(EDIFACT_ID_\w+)">\s*<xs:restriction[^>]*>\s*<xs:enumeration value="(\w+)"`).FindAllStringSubmatch(xsd, -1) {
		byType[m[1]] = m[2]
	}
	for _, m := range regexp.MustCompile(`name="(\w+)" type="(EDIFACT_ID_\w+)"`).FindAllStringSubmatch(xsd, -1) {
		byElement[m[1]] = byType[m[2]]
	}
	return byElement
}

func TestBuiltInDefinitionsAreMicrosofts(t *testing.T) {
	dir := editest.Shared(t, "biztalk-xsd")
	theirs, err := NewCatalog(dir)
	files, _ := filepath.Glob(filepath.Join(dir, "*", "EFACT_*.xsd"))
	if err != nil || len(files) != 22 {
		t.Fatalf("found %d schemas: %v", len(files), err)
	}
	for _, file := range files {
		name := strings.Split(strings.TrimSuffix(filepath.Base(file), ".xsd"), "_")
		release, kind := name[1], name[2]
		ours, _ := builtIn(t).Catalog.Find(kind, release, "")
		t.Run("the table of "+ours.Name(), func(t *testing.T) {
			loaded, err := theirs.Find(kind, release, "")
			if err != nil || loaded.File != file {
				t.Fatalf("loaded %v: %v", loaded, err)
			}
			got, want := describe(&ours.root, ""), describe(&loaded.root, "")
			if !slices.Equal(got, want) {
				i := 0
				for i < min(len(got), len(want))-1 && got[i] == want[i] {
					i++
				}
				t.Errorf("built in: %s\nschema:   %s", got[i], want[i])
			}
		})
		t.Run("the XML of "+ours.Name(), func(t *testing.T) {
			editest.Need(t, "xmllint")
			body := fullMessage(&ours.root, firstCodes(load(t, file)))
			m := readOne(t, interchange(message("1", kind+":D:"+release[1:]+":UN", body)))
			lint := exec.Command("xmllint", "--nonet", "--noout", "--schema", file, "-")
			lint.Stdin = strings.NewReader(m.xml)
			if out, err := lint.CombinedOutput(); err != nil {
				t.Errorf("%v: %.600s", err, out)
			}
		})
	}
}

func ownSchema(root, entries string) string {
	return `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns="urn:own" targetNamespace="urn:own">
	<xs:element name="` + root + `"><xs:complexType><xs:sequence>` + entries + `</xs:sequence></xs:complexType></xs:element>
	<xs:element name="BGMLoop1"><xs:complexType><xs:sequence><xs:element ref="BGM_2"/></xs:sequence></xs:complexType></xs:element>
	<xs:element name="BGM_2"><xs:complexType><xs:sequence><xs:element name="BGM01" type="Short"/></xs:sequence></xs:complexType></xs:element>
	<xs:element name="Endless"><xs:complexType><xs:sequence><xs:element ref="BGM_2"/><xs:element ref="Endless"/></xs:sequence></xs:complexType></xs:element>
	<xs:simpleType name="Short"><xs:restriction base="EDIFACT_N"><xs:length value="2"/></xs:restriction></xs:simpleType></xs:schema>`
}

func TestAUsersSchemaComesFirst(t *testing.T) {
	dir := t.TempDir()
	editest.Write(t, dir, "deep/any name.XSD", ownSchema("EFACT_D96A_ORDERS_EAN008", `<xs:element ref="BGMLoop1" maxOccurs="unbounded"/>`))
	catalog, err := NewCatalog(dir)
	if err != nil {
		t.Fatal(err)
	}
	const special = "ORDERS:D:96A:UN:EAN008"
	text := interchange(message("1", special, "BGM+11'BGM+22'"), message("2", special, "BGM+1'"), order("3", ""))
	m, _ := readFrom(t, strings.NewReader(text), Options{Catalog: catalog})
	if m[0].rejected || !strings.HasPrefix(m[0].xml, `<ns0:EFACT_D96A_ORDERS_EAN008 xmlns:ns0="urn:own">`) ||
		!strings.Contains(m[0].xml, "</ns0:BGMLoop1><ns0:BGMLoop1><ns0:BGM_2><BGM01>22</BGM01>") {
		t.Errorf("got %s, with the faults %v", m[0].xml, m[0].faults)
	}
	if len(m[1].faults) != 1 || m[1].faults[0].Code != TooShort {
		t.Errorf("a short value gave %v", m[1].faults)
	}
	if m[2].rejected || !strings.Contains(m[2].xml, Namespace) {
		t.Errorf("a message with no association code gave %s", m[2].xml)
	}
}

func TestAFaultySchemaIsInvalid(t *testing.T) {
	const root = "EFACT_D96A_ORDERS"
	for want, src := range map[string]string{
		"no BizTalk EDIFACT schema":  "<a/>",
		"own.xsd:2: the element XYZ": ownSchema(root, `<xs:element ref="XYZ"/>`),
		"xs:choice is not supported": ownSchema(root, `<xs:choice/>`),
		"nests more than":            ownSchema(root, `<xs:element ref="Endless"/>`),
		"neither a segment nor":      ownSchema(root, `<xs:element name="Other"/>`),
		`"many" is not a count`:      ownSchema(root, `<xs:element ref="BGM_2" maxOccurs="many"/>`),
		"not well-formed":            ownSchema(root, `<xs:element>`),
	} {
		catalog, err := NewCatalog(editest.Write(t, t.TempDir(), "own.xsd", src))
		if err == nil {
			_, err = catalog.Find("ORDERS", "D96A", "")
		}
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCodesAreCheckedOnlyByASchemaThatListsThem(t *testing.T) {
	catalog, err := NewCatalog(editest.Shared(t, "biztalk-xsd/D96A/EFACT_D96A_ORDERS.xsd"))
	if err != nil {
		t.Fatal(err)
	}
	text := interchange(order("1", "NAD+BY'"), order("2", "NAD+Q9Q'"))
	listed, _ := readFrom(t, strings.NewReader(text), Options{Catalog: catalog})
	if plain, _ := read(t, text); plain[1].rejected || listed[0].rejected || !listed[1].rejected || listed[1].faults[0].Number() != int(InvalidValue) {
		t.Errorf("got %v and %v", listed[0].faults, listed[1].faults)
	}
}
