package convert

import (
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

const secondsPerDay = 24 * 60 * 60

// A moment is a time as it was written.
type moment struct {
	wall   int64 // the wall clock, in seconds since 1970
	nanos  int
	offset int // seconds east of UTC
	zoned  bool
}

var (
	// ErrNoZone rejects a wall clock that is bound for a column of instants.
	ErrNoZone = &fault.Error{
		Class: fault.BadRow, Msg: "the time has no zone, and the column holds instants",
		Fix: "set timezone on the transfer (--timezone for copy), such as UTC or Europe/Berlin",
	}
	errHasZone = &fault.Error{
		Class: fault.BadRow, Msg: "the time has an offset, which the column cannot keep",
		Fix: "set timezone on the transfer to store the clock time of that zone",
	}
	errTimeOfDay = fault.Rowf("the value has a time of day, and the column holds dates only")
	errSkipped   = fault.Rowf("the clocks skipped this time when they went forward")
	errRepeated  = &fault.Error{
		Class: fault.BadRow, Msg: "the clocks showed this time twice when they went back",
		Fix: "write it with its offset",
	}
)

func (c *Converter) toTime(v data.Value) (data.Value, error) {
	m, err := c.momentOf(v)
	if err != nil {
		return v, err
	}
	const noon = secondsPerDay / 2
	switch kind := c.to.Kind; {
	case c.to.NoonDates && kind == data.Instant && !m.zoned && m.wall%secondsPerDay == 0:
		m.wall += noon
	case c.to.NoonDates && kind == data.Date && m.zoned && m.offset == 0 && (m.wall-noon)%secondsPerDay == 0:
		m.wall -= noon
	case kind == data.Instant && m.zoned:
		m.wall -= int64(m.offset)
	case kind == data.Instant && c.opts.Zone == nil:
		return v, ErrNoZone
	case kind == data.Instant:
		if m.wall, err = InstantOf(m.wall, c.opts.Zone); err != nil {
			return v, err
		}
	case !m.zoned, kind == data.Date && m.wall%secondsPerDay == 0:
		// Midnight is the day that it spells, whatever its zone.
	case c.opts.Zone != nil:
		m.wall -= int64(m.offset)
		m.wall += offsetAt(m.wall, c.opts.Zone)
	case m.offset != 0 && kind == data.DateTime:
		return v, errHasZone
	}

	if c.to.Kind == data.Date && (m.wall%secondsPerDay != 0 || m.nanos != 0) {
		return v, errTimeOfDay
	}
	if c.to.DropsFraction {
		m.nanos = 0
	}
	if tick := c.to.Tick; tick > 0 && (time.Duration(m.wall%secondsPerDay)*time.Second+time.Duration(m.nanos))%tick != 0 {
		return v, fault.Rowf("the time is finer than the column, which keeps steps of %v", tick)
	}
	return data.UnixValue(c.to.Kind, m.wall, m.nanos), nil
}

func (c *Converter) momentOf(v data.Value) (moment, error) {
	if v.Kind() == data.Text {
		return readTime(v.Raw(), c.opts.DateOrder)
	}
	sec, nanos := v.Unix()
	return moment{wall: sec, nanos: nanos, zoned: v.Kind() == data.Instant}, nil
}

// InstantOf returns when the clocks of the zone showed wall, both in seconds
// since 1970. It fails if they never did, or did so twice.
func InstantOf(wall int64, zone *time.Location) (int64, error) {
	before, after := offsetAt(wall-secondsPerDay, zone), offsetAt(wall+secondsPerDay, zone)
	if before == after {
		return wall - before, nil
	}
	fitsBefore, fitsAfter := offsetAt(wall-before, zone) == before, offsetAt(wall-after, zone) == after
	switch {
	case fitsBefore && fitsAfter:
		return 0, errRepeated
	case fitsBefore:
		return wall - before, nil
	case fitsAfter:
		return wall - after, nil
	}
	return 0, errSkipped
}

func offsetAt(sec int64, zone *time.Location) int64 {
	_, offset := time.Unix(sec, 0).In(zone).Zone()
	return int64(offset)
}
