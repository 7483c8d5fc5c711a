package record

import "testing"

func TestWhatBecomesOfAField(t *testing.T) {
	const a, b, c Hash = 10, 11, 12
	free, agreed := Rule{Owner: Neither, Winner: Neither}, Base{Agreed, [2]Hash{a, a}}
	owned, ruled, pairs := Rule{Owner: Left, Winner: Neither}, Rule{Owner: Neither, Winner: Right}, Rule{Owner: Neither, Winner: Neither, Pairs: true}
	for _, tc := range []struct {
		name string
		base Base
		rule Rule
		now  [2]Hash
		want Verdict
	}{
		{"a rounded value at its base stays", Base{Agreed, [2]Hash{a, b}}, owned, [2]Hash{a, b}, Verdict{}},
		{"an edit is copied", agreed, free, [2]Hash{a, b}, Verdict{Copy, Right, false}},
		{"so is a clearing", agreed, free, [2]Hash{Null, a}, Verdict{Copy, Left, false}},
		{"the same edit on both sides needs nothing", agreed, free, [2]Hash{b, b}, Verdict{}},
		{"two edits are a conflict", agreed, free, [2]Hash{b, c}, Verdict{Action: Conflict}},
		{"unless a side wins", agreed, ruled, [2]Hash{b, c}, Verdict{Copy, Right, true}},
		{"which does not stop the loser's lone edit", agreed, ruled, [2]Hash{b, a}, Verdict{Copy, Left, false}},
		{"an owned field is put back", agreed, owned, [2]Hash{a, b}, Verdict{Copy, Left, true}},
		{"at first a blank takes the other's value", Base{}, ruled, [2]Hash{a, Null}, Verdict{Copy, Left, false}},
		{"at first two values are a conflict", Base{}, free, [2]Hash{a, b}, Verdict{Action: Conflict}},
		{"with no base a blank may be an edit", Base{Standing: Lost}, free, [2]Hash{a, Null}, Verdict{Action: Conflict}},
		{"with no base nobody wins", Base{Standing: Lost}, ruled, [2]Hash{a, b}, Verdict{Action: Conflict}},
		{"with no base an owner still owns", Base{Standing: Lost}, owned, [2]Hash{a, b}, Verdict{Copy, Left, true}},
		{"a cleared number is put back", agreed, pairs, [2]Hash{a, Null}, Verdict{Copy, Left, true}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := tc.base.Decide(tc.rule, tc.now, tc.now[Left] == tc.now[Right]); got != tc.want {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}
