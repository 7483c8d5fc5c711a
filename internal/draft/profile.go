package draft

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A column is a source column, what all its values have in common, and where it goes.
type column struct {
	data.Field
	index int

	filled, unreadable int64
	// blank counts the filled values that are empty text, or only spaces.
	blank   int64
	longest int
	// fits has the readings that every value so far survives. The first is the narrowest.
	fits []*reading
	// whole and places are the most digits before and after the point.
	whole, places int
	// distinctive is set if some value is more than a number, or is a long one.
	distinctive bool
	// dayInDoubt is set if a value starts with a day or a month, rather than a year.
	dayInDoubt bool

	// to is its column in a table that exists, or nil. why then says why not.
	to  *data.Field
	why string
	// refusals counts the values that to would not take, by cause.
	refusals map[string]int64
	parent   *reference
}

// name returns what the destination calls the column, or "" if it is left out.
func (c *column) name(t *transfer) string {
	switch {
	case t.to.Schema == nil:
		return c.Name
	case c.to != nil:
		return c.to.Name
	}
	return ""
}

// A reading is one way to take a column as a type.
type reading struct {
	*convert.Converter
	kind data.Kind
	// keeps reports whether the value still says all that the text did.
	keeps func(text string, v data.Value) bool
}

var (
	plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	commaNumber = regexp.MustCompile(`^-?(0|[1-9]\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$`)
	fullDate    = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})`)
)

func readings(commaLikely bool) (all []*reading) {
	add := func(kind data.Kind, o convert.Options, keeps func(string, data.Value) bool) {
		all = append(all, &reading{convert.New(data.Field{Type: data.Type{Kind: kind}}, o), kind, keeps})
	}
	sameText := func(text string, v data.Value) bool { return strings.EqualFold(text, v.String()) }
	point := convert.Options{DecimalMark: '.'}
	add(data.Int, point, sameText)
	add(data.Decimal, point, func(text string, _ data.Value) bool { return plainNumber.MatchString(text) })
	if commaLikely {
		add(data.Decimal, convert.Options{DecimalMark: ','}, func(text string, _ data.Value) bool { return commaNumber.MatchString(text) })
	}
	add(data.Bool, point, sameText)
	add(data.UUID, point, sameText)
	for _, kind := range []data.Kind{data.Date, data.Instant, data.DateTime} {
		for _, order := range []convert.DateOrder{convert.DayFirst, convert.MonthFirst} {
			add(kind, convert.Options{DateOrder: order}, func(text string, v data.Value) bool {
				_, nanos := v.Unix()
				return fullDate.MatchString(text) && nanos%1000 == 0 // which every database keeps
			})
		}
	}
	return all
}

func (c *column) see(v data.Value) {
	switch v.Kind() {
	case data.Null, data.Unset:
		return
	case data.Bad:
		c.unreadable++
		return
	}
	c.filled++
	if v.Kind() == data.Bytes {
		c.fits = nil
		return
	}
	text := v.String()
	if strings.TrimSpace(text) == "" {
		c.blank++
	}
	if len(text) > c.longest {
		c.longest = max(c.longest, utf8.RuneCountInString(text))
	}
	c.distinctive = c.distinctive || len(text) > 1 && (len(text) > 5 || !plainNumber.MatchString(text))
	c.dayInDoubt = c.dayInDoubt || strings.ContainsAny(text[:min(len(text), 3)], "-/.")
	c.fits = slices.DeleteFunc(c.fits, func(r *reading) bool {
		typed, err := r.Convert(data.TextValue(text))
		if err == nil && r.kind == data.Decimal {
			whole, fraction, _ := strings.Cut(strings.TrimPrefix(typed.Raw(), "-"), ".")
			c.whole, c.places = max(c.whole, len(whole)), max(c.places, len(fraction))
			if mark := strings.LastIndexByte(text, r.Options().DecimalMark); mark >= 0 {
				c.places = max(c.places, len(text)-mark-1) // with its zeros
			}
		}
		return err != nil || typed.Absent() || !r.keeps(text, typed)
	})
}

// profile reads every row.
func (t *transfer) profile(ctx context.Context) error {
	converters := make([]*convert.Converter, len(t.columns))
	for i, c := range t.columns {
		c.refusals = map[string]int64{}
		if c.to != nil && c.to.Targets == nil {
			converters[i] = convert.New(*c.to, convert.Options{})
		}
		if untyped := c.Kind == data.Any || c.Kind == data.Text && t.isFile() || c.Kind == data.Decimal && c.Precision == 0; untyped && t.to.Schema == nil {
			c.fits = readings(c.CommaLikely)
		}
	}
	for b, err := range t.read(ctx, t.columns) {
		if err != nil {
			return err
		}
		t.rows, t.unsplit = t.rows+int64(b.Len()), t.unsplit+int64(len(b.Rejects))
		var wg sync.WaitGroup
		for i, c := range t.columns {
			wg.Go(func() {
				for row := range b.Len() {
					v := b.Cols[i].At(row)
					c.see(v)
					if converters[i] == nil || v.Kind() == data.Bad {
						continue
					}
					if _, err := converters[i].Convert(v); fault.Is(err, fault.BadRow) {
						c.refusals[fault.As(err).Msg]++
					}
				}
			})
		}
		wg.Wait()
	}
	return nil
}

func (t *transfer) read(ctx context.Context, columns []*column) iter.Seq2[*data.Batch, error] {
	var scan endpoint.Scan
	for _, c := range columns {
		scan.Columns = append(scan.Columns, c.index)
	}
	return t.source.Read(ctx, scan)
}

// proposedType returns the type for a column of a new table, or "" to leave it
// as it is. doubt, if set, is why a type that would fit is not proposed.
func (c *column) proposedType(isKey bool) (name, doubt string) {
	fits := slices.DeleteFunc(slices.Clone(c.fits), func(r *reading) bool {
		// As keys, 1.1 and 1.10 are two.
		return c.Kind == data.Decimal && r.kind != data.Decimal || isKey && r.kind == data.Decimal && c.Kind != data.Decimal
	})
	if c.filled == 0 || len(fits) == 0 {
		return "", ""
	}
	first, twoWays := fits[0], len(fits) > 1 && fits[1].kind == fits[0].kind
	const mostDigits, usualDigits = 38, 18
	switch {
	case twoWays && first.kind == data.Decimal && c.places > 0:
		return "", "its numbers can be read in two ways; set decimal to give it a type"
	case twoWays && first.kind.IsTime() && c.dayInDoubt:
		return "", "its dates can be read in two ways; set date_order to give it a type"
	case first.kind == data.Int:
		return "bigint", ""
	case first.kind != data.Decimal:
		return first.kind.String(), ""
	case c.whole+c.places > mostDigits || c.places == 0 && c.Kind == data.Text:
		return "", "" // so many digits are a code
	}
	return fmt.Sprintf("decimal(%d,%d)", min(max(c.whole+c.places+2, usualDigits), mostDigits), c.places), ""
}
