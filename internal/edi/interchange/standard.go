package interchange

import (
	"fmt"
	"strings"
)

// A Standard is a family of envelopes and messages.
type Standard uint8

// The standards.
const (
	EDIFACT Standard = iota
	X12
)

func (s Standard) String() string {
	if s == X12 {
		return "X12"
	}
	return "EDIFACT"
}

// own returns the standard's tag for the part that an EDIFACT service segment plays.
func (s Standard) own(t tag) tag {
	if s == EDIFACT {
		return t
	}
	switch t {
	case unb:
		return isa
	case ung:
		return gs
	case unh:
		return st
	case unt:
		return se
	case une:
		return ge
	case unz:
		return iea
	}
	return t
}

// A Party is a sender or a recipient.
type Party struct{ ID, Qualifier string }

// ParseParty reads ID or ID:QUALIFIER.
func ParseParty(text string) Party {
	i := strings.LastIndexByte(text, ':')
	if i < 0 {
		return Party{ID: text}
	}
	return Party{ID: text[:i], Qualifier: text[i+1:]}
}

func (p Party) String() string { return strings.TrimSuffix(p.ID+":"+p.Qualifier, ":") }

// Is reports whether two parties are one. A qualifier counts only if both have one.
func (p Party) Is(other Party) bool {
	return p.ID == other.ID && (p.Qualifier == other.Qualifier || p.Qualifier == "" || other.Qualifier == "")
}

// A Kind is what a message says that it is.
type Kind struct {
	Standard Standard
	// Type is such as ORDERS or 850.
	Type string
	// Version and Release are such as D and 96A. In X12, Version is such as 004010VICS.
	Version, Release    string
	Agency, Association string
}

// IsAcknowledgement reports whether it answers an interchange. It is never answered itself.
func (k *Kind) IsAcknowledgement() bool {
	return k.Type == "CONTRL" || k.Type == "997" || k.Type == "999"
}

// isChange reports whether a message of this kind lists only what differs from an earlier one.
func (k *Kind) isChange() bool { return k.Type == "ORDCHG" || k.Type == "860" || k.Type == "865" }

func (k *Kind) identifier() []string {
	return []string{k.Type, k.Version, k.Release, k.Agency, k.Association}
}

func (s Standard) elementName(t tag, n int) string {
	if s == X12 {
		return fmt.Sprintf("%v%02d", t, n)
	}
	return fmt.Sprintf("%v%d", t, n)
}
