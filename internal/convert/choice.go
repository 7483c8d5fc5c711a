package convert

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// choices finds the options of a choice column by label or by number.
type choices struct {
	numbers map[string][]int64 // by each name in lower case; several if the name is ambiguous
	labels  []string
}

func newChoices(options []data.Choice) *choices {
	c := &choices{numbers: map[string][]int64{}}
	for _, o := range options {
		c.labels = append(c.labels, o.Labels...)
		for _, name := range append([]string{strconv.FormatInt(o.Number, 10)}, o.Labels...) {
			name = strings.ToLower(strings.TrimSpace(name))
			if !slices.Contains(c.numbers[name], o.Number) {
				c.numbers[name] = append(c.numbers[name], o.Number)
			}
		}
	}
	return c
}

func (c *choices) one(text string) (data.Value, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	found := c.numbers[name]
	if digits, ok := plainDigits(name); ok && found == nil {
		found = c.numbers[data.TrimZeros(digits)]
	}
	switch len(found) {
	case 0:
		return data.Value{}, c.errNoChoice(text)
	case 1:
		return data.IntValue(found[0]), nil
	}
	return data.Value{}, detailed(fault.Rowf("several choices go by this name"), "their numbers are %v", found)
}

// separators stand between the choices of one cell. Dynamics' own exports use the semicolon.
const separators = ",;"

// firstLabel returns the length of the first label in a list. A label may itself
// hold separators, so the longest one that fits is taken.
func (c *choices) firstLabel(list string) int {
	end := len(list)
	for strings.ContainsAny(list[:end], separators) && c.numbers[strings.ToLower(strings.TrimSpace(list[:end]))] == nil {
		end = strings.LastIndexAny(list[:end], separators)
	}
	return end
}

func (c *choices) errNoChoice(values ...string) error {
	for i, v := range values {
		values[i] = strings.TrimSpace(v)
	}
	return detailed(because(fault.Rowf("not a choice of this column"), NoChoice{values}), "%s", fault.Suggest(values[0], c.labels))
}

func (c *choices) split(text, separator string) (labels []string) {
	// A source that is Dataverse itself gives numbers and commas, whatever the job says.
	if separator != "" && (strings.Contains(text, separator) || strings.Trim(text, "0123456789,") != "") {
		return strings.Split(text, separator)
	}
	for start := 0; start <= len(text); {
		end := start + c.firstLabel(text[start:])
		labels, start = append(labels, text[start:end]), end+1
	}
	return labels
}

func (c *choices) several(text, separator string) (data.Value, error) {
	var numbers []int64
	var unknown []string
	for _, label := range c.split(text, separator) {
		v, err := c.one(label)
		_, isUnknown := errors.AsType[NoChoice](err)
		switch {
		case isUnknown:
			unknown = append(unknown, label)
		case err != nil:
			return v, err
		}
		numbers = append(numbers, v.Int())
	}
	if unknown != nil {
		return data.Value{}, c.errNoChoice(unknown...)
	}
	slices.Sort(numbers)
	var b []byte
	for i, n := range slices.Compact(numbers) {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, n, 10)
	}
	return data.Borrow(data.Text, b), nil
}
