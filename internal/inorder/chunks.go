package inorder

import "iter"

// Chunks gathers elements into sets of that size.
func Chunks[T any](elements iter.Seq[T], size int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var chunk []T
		for e := range elements {
			chunk = append(chunk, e)
			if len(chunk) < size {
				continue
			}
			if !yield(chunk) {
				return
			}
			chunk = make([]T, 0, size)
		}
		if len(chunk) > 0 {
			yield(chunk)
		}
	}
}
