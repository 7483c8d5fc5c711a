package interchange

import (
	"cmp"
	"strconv"
	"strings"
)

// An Answer is what a partner's acknowledgement says of an interchange of ours.
type Answer struct {
	// Reference is that of the interchange or, in a 997 or 999, of its group.
	Reference string
	// Partial is set if it says only that the interchange arrived, unless it refuses it.
	Partial bool
	// Refused is set if it refuses all the messages, for that Reason.
	Refused bool
	Reason  string
	// Messages has the reason for each message that is refused by itself, by its reference.
	Messages map[string]string
}

func (a *Answer) refuse(message, reason string) {
	if a.Messages == nil {
		a.Messages = map[string]string{}
	}
	a.Messages[message] = strings.Trim(a.Messages[message]+"; "+reason, "; ")
}

// answers reads a CONTRL, a 997 or a 999.
func (t *tokens) answers(standard Standard) []Answer {
	var a Answer
	if standard == X12 {
		a = t.x12Answer()
	} else {
		a = t.contrlAnswer()
	}
	if a.Reference == "" {
		return nil
	}
	return []Answer{a}
}

func (t *tokens) contrlAnswer() (a Answer) {
	var message, segment string
	for _, s := range t.segments {
		value := func(element int) string { return string(t.find(s, element, 1)) }
		switch name := s.tag.String(); {
		case name == "UCI":
			a = Answer{Reference: value(1), Partial: value(4) == received, Refused: value(4) == rejected, Reason: explainContrl(value(5))}
		case name == "UCF" && value(4) == rejected:
			a.Refused, a.Reason = true, explainContrl(value(5))
		case name == "UCM" && value(3) == rejected:
			message = value(1)
			a.refuse(message, explainContrl(value(4)))
		case name == "UCM":
			message = ""
		case name == "UCS" && message != "":
			segment = "segment " + value(1)
			if value(2) != "" {
				a.refuse(message, segment+": "+explainContrl(value(2)))
			}
		case name == "UCD" && message != "":
			a.refuse(message, segment+": "+explainContrl(value(1)))
		}
	}
	return a
}

func (t *tokens) x12Answer() (a Answer) {
	var (
		message, segment string
		details          []string
	)
	for _, s := range t.segments {
		value := func(element int) string { return string(t.find(s, element, 1)) }
		switch s.tag.String() {
		case "AK1":
			a.Reference = value(2)
		case "AK2":
			message, details = value(2), nil
		case "AK3", "IK3":
			segment = value(1) + " at segment " + value(2)
			details = append(details, segment+": "+explainX12("AK3", value(4)))
		case "AK4", "IK4":
			details = append(details, segment+", element "+value(1)+": "+explainX12("AK4", value(3)))
		case "AK5", "IK5":
			if !accepts(value(1)) {
				a.refuse(message, cmp.Or(strings.Join(details, "; "), explainX12("AK5", value(2))))
			}
		case "AK9":
			// A group that is partly accepted, with no set named, leaves every set in doubt.
			a.Refused = !accepts(value(1)) && (value(1) != "P" || a.Messages == nil)
			a.Reason = explainX12("AK9", value(5))
		}
	}
	return a
}

func accepts(status string) bool { return status == "A" || status == "E" }

var contrlMeanings = map[Code]string{
	BadVersion: "the syntax version is not supported", WrongRecipient: "the recipient is wrong", InvalidValue: "a value is invalid",
	Missing: "something is missing", Unsupported: "a value is not supported", OutOfPlace: "something is out of place",
	TooManyParts: "too many elements", 17: "there is no agreement", Unspecified: "an unspecified fault", BadSeparator: "a separator is invalid",
	InvalidCharacter: "a character is invalid", 23: "the sender is unknown", 24: "it is too old", TestUnwanted: "tests are not taken",
	Duplicate: "it is a duplicate", WrongReference: "the references differ", WrongCount: "the count is wrong",
	TooManyRepeats: "too many repeats", TooManyGroups: "too many repeats of a group", WrongClass: "the wrong type of character",
	TooLong: "a value is too long", TooShort: "a value is too short",
}

// x12Meanings are by the segment that gives the code.
var x12Meanings = map[string]map[Code]string{
	"TA1": {
		1: "the control numbers differ", 6: "the sender is invalid", 9: "the receiver is unknown", 14: "the date is invalid",
		20: "tests are not taken", 21: "the count of groups is wrong", 22: "the structure is invalid", 23: "it is cut short", 25: "it is a duplicate",
	},
	"AK3": {1: "unknown", 2: "unexpected", 3: "missing", 4: "too many loops", 5: "too many repeats", 6: "not in this set", 7: "out of order", 8: "faulty elements"},
	"AK4": {1: "missing", 2: "missing", 3: "too many elements", 4: "too short", 5: "too long", 6: "a bad character", 7: "a bad code", 8: "a bad date", 9: "a bad time"},
	"AK5": {1: "the set is not supported", 2: "no trailer", 3: "the control numbers differ", 4: "the count is wrong", 5: "faulty segments", 7: "a bad control number"},
	"AK9": {1: "the group is not supported", 2: "the version is not supported", 3: "no trailer", 4: "the control numbers differ", 5: "the count is wrong", 6: "a bad or repeated control number"},
}

func explainContrl(code string) string { return explainCode(contrlMeanings, code) }

func explainX12(segment, code string) string { return explainCode(x12Meanings[segment], code) }

func explainCode(meanings map[Code]string, code string) string {
	n, _ := strconv.Atoi(code) // what is no number has no meaning
	if code == "" {
		return ""
	}
	return strings.TrimSpace(meanings[Code(n)] + " (code " + clip(code) + ")")
}
