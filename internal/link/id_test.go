package link

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
)

func TestWhichIDsAreOneLink(t *testing.T) {
	for _, tc := range []struct {
		name   string
		system System
		a, b   string
		same   bool
	}{
		{"15 and 18 characters", "salesforce", "001A0000006Vm9r", "001A0000006Vm9rIAC", true},
		{"18 characters in capitals", "Salesforce", "001A0000006VM9RIAC", "001A0000006Vm9r", true},
		{"15 characters that differ in case", "salesforce", "001A0000006Vm9r", "001A0000006VM9R", false},
		{"a suffix that is not the id's", "salesforce", "001A0000006Vm9rAAA", "001A0000006Vm9r", false},
		{"another system's ids are only themselves", "erp", "001A0000006Vm9r", "001A0000006Vm9rIAC", false},
		{"spaces count", "erp", "7", "7 ", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			derive := tc.system.Deriver("account")
			if same := derive(data.TextValue(tc.a)).Equal(derive(data.TextValue(tc.b))); same != tc.same {
				t.Errorf("%s and %s are one: %t", tc.a, tc.b, same)
			}
		})
	}
}

// A change to this would load every linked row a second time.
func TestADerivedIDStaysAsItWasReleased(t *testing.T) {
	const want = "108e2b65-cc72-5f9f-91f4-ff030fa1eaf0"
	if got := System("erp").Deriver("Account")(data.IntValue(7)); got.String() != want {
		t.Errorf("the id is %s, want %s", got, want)
	}
	if got := System("erp").Deriver("contact")(data.IntValue(7)); got.String() == want {
		t.Error("another table has the same id")
	}
}

func TestEverySpellingOfASalesforceIDIsOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		short := rapid.StringMatching(`[0-9A-Za-z]{15}`).Draw(t, "id")
		long := LongSalesforceID(short)
		for _, spelling := range []string{long, strings.ToUpper(long), strings.ToLower(long)} {
			if got := LongSalesforceID(spelling); got != long || got[:15] != short {
				t.Fatalf("%s became %s, want %s", spelling, got, long)
			}
		}
	})
}
