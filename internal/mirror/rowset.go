package mirror

// A RowSet is some of a source's rows, by their numbers. It takes a bit for each row.
type RowSet []uint64

// Add adds a row.
func (s *RowSet) Add(row int) {
	for len(*s) <= row/64 {
		*s = append(*s, 0)
	}
	(*s)[row/64] |= 1 << (row % 64)
}

// Has reports whether a row is in the set.
func (s RowSet) Has(row int) bool { return row/64 < len(s) && s[row/64]>>(row%64)&1 == 1 }
