package record

// A Rule is what the job says of a field.
type Rule struct {
	// Owner has the last word, and Winner has it if both sides were edited. Either may be Neither.
	Owner, Winner Side
	// Pairs marks a field that tells which rows are one record. A blank in it never replaces a value.
	Pairs bool
}

// An Action is what to do about a field.
type Action uint8

const (
	// Keep leaves both sides as they are.
	Keep Action = iota
	// Copy writes one side's value to the other.
	Copy
	// Conflict leaves both sides as they are, although they differ.
	Conflict
)

// A Verdict is an Action and, for Copy, its direction.
type Verdict struct {
	Action Action
	From   Side
	// Overwrites is set if an edit is replaced.
	Overwrites bool
}

// Untouched reports whether both sides are at the base, so that there is nothing to decide.
func (b Base) Untouched(now [2]Hash) bool { return b.Standing == Agreed && b.Held == now }

// Decide chooses what to do about a field. alike says whether its two values mean the same; the base then moves to them.
func (b *Base) Decide(rule Rule, now [2]Hash, alike bool) Verdict {
	if b.Untouched(now) {
		return Verdict{}
	}
	fills := b.Standing == Fresh || rule.Pairs
	if alike || fills && now[Left].Blank() && now[Right].Blank() {
		*b = Base{Agreed, now}
		return Verdict{}
	}
	filled := Neither // the one side that has a value, if a blank is to take it
	for _, s := range Sides {
		if fills && now[s.Other()].Blank() {
			filled = s
		}
	}
	overrule := func(from Side) Verdict {
		return Verdict{Copy, from, filled != from && b.Edited(from.Other(), now[from.Other()])}
	}
	switch {
	case rule.Pairs && filled != Neither:
		return Verdict{Copy, filled, b.Standing == Agreed && !b.Held[filled.Other()].Blank()}
	case rule.Owner != Neither:
		return overrule(rule.Owner)
	case filled != Neither:
		return Verdict{Action: Copy, From: filled}
	case !b.Edited(Right, now[Right]):
		return Verdict{Action: Copy, From: Left}
	case !b.Edited(Left, now[Left]):
		return Verdict{Action: Copy, From: Right}
	case rule.Winner != Neither && b.Standing != Lost:
		return overrule(rule.Winner)
	}
	if b.Standing == Fresh {
		b.Standing = Contested // so that a side which is cleared is not filled again
	}
	return Verdict{Action: Conflict}
}

// EditedOn reports whether any field of a row may have been edited.
func (r *Record) EditedOn(s Side, row *View) bool {
	for f, b := range r.Bases {
		if b.Edited(s, row.Fields[f]) {
			return true
		}
	}
	return false
}
