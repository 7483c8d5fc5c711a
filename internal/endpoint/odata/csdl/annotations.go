package csdl

import "strings"

func (p *Property) annotate(e *element) {
	mayCreate := false
	for term, a := range e.annotations() {
		switch term {
		case "Computed", "IsReadOnly":
			p.NoCreate, p.NoUpdate = p.NoCreate || a.isTrue(), p.NoUpdate || a.isTrue()
		case "Permissions":
			readOnly := !strings.Contains(a.value("EnumMember"), "Write")
			p.NoCreate, p.NoUpdate = p.NoCreate || readOnly, p.NoUpdate || readOnly
		case "Immutable":
			p.NoUpdate = p.NoUpdate || a.isTrue()
		case "AllowEditOnCreate":
			mayCreate = a.isTrue()
			p.NoCreate = p.NoCreate || !mayCreate
		case "AXType":
			p.DateOnly = strings.HasSuffix(a.value("EnumMember"), "/Date")
		}
	}
	for term, a := range e.annotations() {
		if term == "AllowEdit" && !a.isTrue() {
			// Business Central says when a field that cannot be edited can be given to a new row. Finance & Operations says when it cannot.
			isCentral := strings.Contains(a.attribute("Term"), "NAV.")
			p.NoUpdate, p.NoCreate = true, p.NoCreate || isCentral && !mayCreate
		}
	}
}

func (t *Type) annotate(e *element) {
	for term, a := range e.annotations() {
		switch term {
		case "IsReadOnly":
			t.ReadOnly = a.isTrue()
		case "AlternateKeys":
			t.AlternateKeys = append(t.AlternateKeys, alternateKeys(a)...)
		}
	}
}

func (s *Set) annotate(e *element) {
	for term, a := range e.annotations() {
		switch term {
		case "InsertRestrictions":
			s.NoInsert, s.NotInserted = restriction(a, "Insertable")
		case "UpdateRestrictions":
			s.NoUpdate, s.NotUpdated = restriction(a, "Updatable")
		case "DeleteRestrictions":
			s.NoDelete, _ = restriction(a, "Deletable")
		case "AlternateKeys":
			s.AlternateKeys = append(s.AlternateKeys, alternateKeys(a)...)
		}
	}
}

func restriction(a *element, ability string) (refused bool, properties []string) {
	for _, path := range a.field("Non"+ability+"Properties").all("Collection", "PropertyPath") {
		properties = append(properties, path.text)
	}
	return a.field(ability).value("Bool") == "false", properties
}

func alternateKeys(a *element) (keys [][]string) {
	for _, parts := range a.all("Collection", "Record", "PropertyValue", "Collection") {
		var key []string
		for _, part := range parts.all("Record", "PropertyValue") {
			if part.attribute("Property") == "Name" {
				key = append(key, part.value("PropertyPath"))
			}
		}
		if key != nil {
			keys = append(keys, key)
		}
	}
	return keys
}
