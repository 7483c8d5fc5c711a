package formula

// The limits that docs/reference/formulas.md states.
const (
	maxLength    = 10_000    // characters in a formula
	maxDepth     = 100       // brackets, calls and signs inside one another
	maxText      = 4 << 20   // bytes in a text that a formula makes
	maxDigits    = 1000      // characters in a number that arithmetic takes or gives
	maxBatchText = 256 << 20 // bytes of text that all formulas make for one batch
)
