package data

import (
	"strconv"
	"strings"
)

// Labels returns the labels of one choice's number, or of several that commas join. A number with none stays.
func (t Type) Labels(numbers string) string {
	labels := strings.Split(numbers, ",")
	for i, number := range labels {
		for _, c := range t.Choices {
			if strconv.FormatInt(c.Number, 10) == number && len(c.Labels) > 0 {
				labels[i] = c.Labels[0]
			}
		}
	}
	return strings.Join(labels, "; ")
}
