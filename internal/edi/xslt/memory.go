package xslt

import (
	"fmt"
	"runtime/debug"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// heavyBytes is far more than a map takes for an ordinary document. Runs that
// take more go one at a time, so that the limits hold however many run at once.
const heavyBytes = 32 << 20

func (r *Runner) checkSize() {
	if r.held+r.out.Bytes() > heavyBytes {
		r.checkHeavy()
	}
}

func (r *Runner) checkHeavy() {
	switch {
	case r.out.Bytes() > MaxResult:
		r.tooLarge("the result", MaxResult)
	case r.held > MaxHeld:
		r.tooLarge("what the map holds in strings and variables", MaxHeld)
	case r.light:
		r.m.heavy.Lock()
		r.light, r.heavy = false, true
	}
	if r.out == r.result && r.result.Bytes() > heavyBytes {
		r.result.Reserve(MaxResult + heavyBytes) // the limit is checked only between instructions
	}
}

// endTurn lets go of what a heavy run held, and lets the next one go on.
func (r *Runner) endTurn(failed bool) {
	r.light = false
	if !r.heavy {
		return
	}
	r.heavy, r.scratch, r.stack, r.frame, r.arguments = false, scratch{}, nil, nil, nil
	if failed {
		r.result = xmltree.New()
		r.out = r.result
		debug.FreeOSMemory() // the next document is likely to need as much
	}
	r.m.heavy.Unlock()
}

// hold counts memory that stays in use until the body at work ends. A template
// that calls itself keeps that of every call.
func (r *Runner) hold(bytes int) {
	r.held += bytes
	r.checkSize()
}

// made returns a string that has just been given memory of its own.
func (r *Runner) made(s string) value {
	// Short ones do no harm at any depth, and a predicate may make millions.
	const short = 256
	if len(s) > short {
		r.hold(len(s))
	}
	return textValue(s)
}

func (r *Runner) tooLarge(what string, limit int) {
	r.fail(fmt.Sprintf("%s is over the limit of %d MiB", what, limit>>20), "")
}
