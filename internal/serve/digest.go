package serve

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
)

// A digest has a hash for each open reject. A rejected row is tried again by
// every run, so only a comparison of two digests tells which rejects are new.
type digest []byte

const hashSize = 8

func (d digest) add(transfer string, rejects []data.Reject) digest {
	for _, r := range rejects {
		if r.Key != "" { // it is the same row on another line
			r.Origin = data.Origin{}
		}
		d = binary.LittleEndian.AppendUint64(d, xxh3.HashString(fmt.Sprintf("%q", []string{transfer, r.Origin.String(), r.Key, r.Column, r.Cause})))
	}
	return d
}

func (d digest) count() int64 { return int64(len(d) / hashSize) }

func (d digest) countNew(before digest) (n int64) {
	known := map[[hashSize]byte]bool{}
	for hash := range slices.Chunk(before, hashSize) {
		known[[hashSize]byte(hash)] = true
	}
	for hash := range slices.Chunk(d, hashSize) {
		if !known[[hashSize]byte(hash)] {
			n++
		}
	}
	return n
}
