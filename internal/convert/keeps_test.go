package convert

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
)

func TestWhatAConverterKeepsItWouldNotChange(t *testing.T) {
	refuse := func(v data.Value) (data.Value, error) { return v, errNull }
	types := []data.Type{
		{},
		{Length: 2},
		{EmptyIsNull: true},
		{Check: refuse},
		{Precision: 2},
		{Tick: time.Second},
		{DropsFraction: true},
		{Max: data.IntValue(1)},
		{Choices: []data.Choice{{Number: 7, Labels: []string{"seven"}}}},
	}
	values := []data.Value{
		{},
		data.TextValue(""), data.TextValue(" abc"), data.IntValue(1234), data.BoolValue(true), data.DecimalValue("1.50"),
		data.UnixValue(data.DateTime, 90, 5), data.UnixValue(data.Instant, 90, 5), data.BadValue("why", "what"),
	}
	kept := 0
	for _, to := range types {
		for to.Kind = data.Text; to.Kind < data.Bad; to.Kind++ {
			for _, v := range values {
				for _, notNull := range []bool{false, true} {
					var cells data.Column
					cells.Append(v)
					c := New(data.Field{Type: to, NotNull: notNull}, Options{Zone: time.FixedZone("east", 3600)})
					if !c.Keeps(&cells) {
						continue
					}
					kept++
					if got, err := c.Convert(v); err != nil || got != v {
						t.Errorf("%+v is said to keep the %s %q, but gives %q, %v", to, v.Kind(), v, got, err)
					}
				}
			}
		}
	}
	if kept == 0 {
		t.Error("nothing is kept")
	}
}
