package format

import "encoding/binary"

// These search eight bytes at once, in a word that has the first of them lowest. They mark a byte by its top bit.

// eachByte times a byte repeats it through a word.
const eachByte = 0x0101010101010101

// Below marks the word's first byte that is less than n, and none before it. n is at most 128.
func Below(word uint64, n byte) uint64 {
	return (word - uint64(n)*eachByte) &^ word & (0x80 * eachByte)
}

// First marks the word's first byte that is c, and none before it.
func First(word uint64, c byte) uint64 { return Below(word^uint64(c)*eachByte, 1) }

// All marks each of the word's bytes that is c, and no other.
func All(word uint64, c byte) uint64 {
	const low = 0x7f * eachByte
	word ^= uint64(c) * eachByte
	return ^((word&low + low) | word | low)
}

// IsASCII reports whether all the word's bytes are.
func IsASCII(word uint64) bool { return word&(0x80*eachByte) == 0 }

// BlockBytes is how many bytes [Places] searches.
const BlockBytes = 64

// Places has a bit for each of the block's bytes, the first lowest, which is set if that byte is c.
func Places(block *[BlockBytes]byte, c byte) uint64 {
	// The product gathers a word's eight marks in its top byte.
	const gather = 0x0002040810204081
	le := binary.LittleEndian
	return All(le.Uint64(block[0:]), c)*gather>>56 |
		All(le.Uint64(block[8:]), c)*gather>>56<<8 |
		All(le.Uint64(block[16:]), c)*gather>>56<<16 |
		All(le.Uint64(block[24:]), c)*gather>>56<<24 |
		All(le.Uint64(block[32:]), c)*gather>>56<<32 |
		All(le.Uint64(block[40:]), c)*gather>>56<<40 |
		All(le.Uint64(block[48:]), c)*gather>>56<<48 |
		All(le.Uint64(block[56:]), c)*gather>>56<<56
}
