package format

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
