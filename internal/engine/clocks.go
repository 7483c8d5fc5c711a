package engine

import (
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
)

// clockRules has a zone for each way in which clocks are put back. A column of
// clock times does not say which applies, and reading an hour twice costs little.
var clockRules = sync.OnceValue(func() (zones []*time.Location) {
	for name := range strings.FieldsSeq(`Europe/Berlin Europe/London Europe/Helsinki Atlantic/Azores America/Nuuk America/New_York
		America/Havana America/Santiago Africa/Cairo Africa/Casablanca Asia/Beirut Asia/Gaza Asia/Jerusalem
		Australia/Sydney Australia/Lord_Howe Pacific/Auckland Pacific/Chatham Local`) {
		if zone, err := time.LoadLocation(name); err == nil {
			zones = append(zones, zone)
		}
	}
	return zones
})

// beforeRepeatedHour moves a clock time that comes twice to the start of its
// hour, since a row from the second time round may lie before it. own may be nil.
func beforeRepeatedHour(mark data.Value, own *time.Location) data.Value {
	isClock := mark.Kind() == data.DateTime || mark.Kind() == data.Text && strings.Contains(mark.Raw(), ":")
	rank, ok := convert.Rank(mark)
	if !isClock || !ok {
		return mark
	}
	zones := clockRules()
	if own != nil {
		zones = append([]*time.Location{own}, zones...)
	}
	const day = 24 * 60 * 60
	for _, zone := range zones {
		before := time.Unix(rank.Whole-day, 0).In(zone)
		_, change := before.ZoneBounds()
		_, summer := before.Zone()
		_, winter := change.Zone()
		start, end := change.Unix()+int64(winter), change.Unix()+int64(summer)
		if !change.IsZero() && start <= rank.Whole && rank.Whole < end {
			rank.Whole, mark = start, data.UnixValue(data.DateTime, start, 0)
		}
	}
	return mark
}
