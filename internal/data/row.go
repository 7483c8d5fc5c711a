package data

// Span returns the indexes from one up to another, as of a row's columns or a batch's rows.
func Span(from, to int) []int {
	indexes := make([]int, to-from)
	for i := range indexes {
		indexes[i] = from + i
	}
	return indexes
}

// KeyText spells a row's key for people.
func KeyText(row []Value, key []int) string {
	var b []byte
	for i, c := range key {
		if i > 0 {
			b = append(b, ", "...)
		}
		if label := row[c].Label(); label != "" {
			b = append(b, label...)
		} else {
			b = row[c].AppendText(b)
		}
	}
	return string(b)
}

// EncodeKey returns a row's key as [DecodeRow] reads it.
func EncodeKey(row []Value, key []int) string {
	var b []byte
	for _, c := range key {
		b = AppendValue(b, row[c])
	}
	return string(b)
}
