// Package interchange reads, acknowledges and writes interchanges: UN/EDIFACT of
// syntax versions 1 to 4, and X12. One scanner, validator and writer serve both,
// and the code calls a service segment by EDIFACT's name for its part.
//
// It streams: memory depends on the largest message, not on the file. A fault
// in an envelope shows only at its trailer, so a caller that must deliver
// nothing from a broken file calls [Survey] first, and then [Each].
//
// The passwords in UNB, UNG and ISA are masked as a header is read. Nothing that
// this package returns has ever held one.
package interchange

import "golang.org/x/text/encoding"

// The limits on input. A message that breaks one is rejected, however lenient the reader.
const (
	MaxSegment = 64 << 10 // bytes
	MaxMessage = 64 << 20 // bytes
)

// The most faults that are listed. After a few, the rest are mostly echoes.
const (
	maxMessageFaults  = 20
	maxEnvelopeFaults = 1000
)

// Options say how to read a file.
type Options struct {
	// Catalog gives the message definitions. [Survey] can do without.
	Catalog *Catalog
	// Encoding, unless it is nil, overrides the character set that UNB declares.
	Encoding encoding.Encoding
	// Lenient accepts faulty envelopes and messages. Their faults are still listed.
	Lenient bool
	// Skip, unless it is nil, picks the messages that [Each] passes over, by their numbers.
	Skip func(number int) bool
}

// A Summary is what a whole file turned out to hold.
type Summary struct {
	Interchanges, Messages int
	// Segments counts all but UNA.
	Segments int
	// Definitions are those that the messages call for, each once.
	Definitions []*Definition
	// Envelopes are the interchanges. They are listed only where that is said.
	Envelopes []*Envelope
	// Faults are those of the envelopes.
	Faults []Fault
	// Refused is set if they bar the whole file from delivery.
	Refused bool
}
