package simulator

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestParseOptions(t *testing.T) {
	c, err := ParseOptions(map[string]string{
		"profile": "custom", "speed": "10", "servers": "7", "hint": "", "rtt": "1s", "bulk-cost": "0.5", "seed": "9",
		"faults": "0.1,deadlock=0.5", "quirks": "all,-refuse-bulk", "refuse": "name:a:b",
	})
	if err != nil {
		t.Fatal(err)
	}
	p := c.Profile
	equal(t, "counts", [...]int{p.Servers, p.Hint, int(c.Seed)}, [...]int{7, 4, 9})
	equal(t, "times", [...]time.Duration{p.RTT, p.Window, p.CreateMultiple.Row, c.Faults.LateBy},
		[...]time.Duration{100 * time.Millisecond, 30 * time.Second, 1900 * time.Microsecond, 500 * time.Millisecond})
	equal(t, "faults", [...]float64{c.Faults.DropReply, c.Faults.Deadlock}, [...]float64{0.1, 0.5})
	equal(t, "quirks", [...]bool{c.Quirks.CapIn, c.Quirks.RefuseBulk}, [...]bool{true, false})
	equal(t, "the plug-in refuses", c.Plugin("account", map[string]any{"name": "xa:by"}) != nil, true)
}

func TestBadOptionsSayWhatIsWanted(t *testing.T) {
	for option, want := range map[string]string{
		"sped=2":           `no simulator option is named "sped"; choose from profile,`,
		"profile=fast":     "choose from contact, custom, 2012, free",
		"speed=0":          "speed=0: want a number from 0.01 to 1000000",
		"speed=NaN":        "want a number",
		"servers=0":        "want a whole number from 1",
		"rtt=80":           "want a time",
		"seed=-1":          "not negative",
		"faults=2":         "from 0 to 1",
		"faults=flood=0.1": `no fault is named "flood"`,
		"quirks=odd":       `no quirk is named "odd"`,
		"refuse=name":      "want COLUMN:TEXT",
	} {
		name, value, _ := strings.Cut(option, "=")
		if _, err := ParseOptions(map[string]string{name: value}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", option, err, want)
		}
	}
}

// The options are flags, which the generated reference of commands lists.
func TestTheManualNamesEveryFaultAndQuirk(t *testing.T) {
	manual, err := os.ReadFile("../../docs/internals/simulator.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, f := range new(Faults).named() {
		names = append(names, f.name)
	}
	for name := range new(Quirks).named() {
		names = append(names, name)
	}
	for name := range new(Defects).named() {
		names = append(names, name)
	}
	for _, name := range names {
		equal(t, name+" is documented", strings.Contains(string(manual), "`"+name+"`"), true)
	}
}
