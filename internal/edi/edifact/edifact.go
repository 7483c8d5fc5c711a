// Package edifact reads UN/EDIFACT interchanges of syntax versions 1 to 4.
//
// It streams: memory depends on the largest message, not on the file. A fault
// in an envelope shows only at its trailer, so a caller that must deliver
// nothing from a broken file calls [Survey] first, and then [Each].
//
// The passwords in UNB and UNG are masked as a header is read. Nothing that
// this package returns has ever held one.
package edifact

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
	// Catalog gives the message definitions.
	Catalog *Catalog
	// Encoding, unless it is nil, overrides the character set that UNB declares.
	Encoding encoding.Encoding
	// Lenient accepts faulty envelopes and messages. Their faults are still listed.
	Lenient bool
}

// A Summary is what a whole file turned out to hold.
type Summary struct {
	Interchanges, Messages int
	// Segments counts all but UNA.
	Segments int
	// Definitions are those that the messages call for, each once.
	Definitions []*Definition
	// Faults are those of the envelopes.
	Faults []Fault
	// Refused is set if they bar the whole file from delivery.
	Refused bool
}
