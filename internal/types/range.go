package types

import (
	"math"
	"time"
)

// Lengths of time in microseconds, which is how times are stored.
const (
	Millisecond int64 = 1000
	Second            = 1000 * Millisecond
	Minute            = 60 * Second
	Hour              = 60 * Minute
	Day               = 24 * Hour
)

// The first and last instants of the years 0000 to 9999, which are the years that text can spell.
const (
	MinTimestamp = -719528 * Day
	MaxTimestamp = 2932897*Day - 1
)

// Range returns the least and greatest value of a type with StoreInt.
func (t Type) Range() (least, greatest int64) {
	switch t.Kind {
	case KindTinyInt:
		return math.MinInt8, math.MaxInt8
	case KindSmallInt:
		return math.MinInt16, math.MaxInt16
	case KindInt, KindMonthInterval:
		return math.MinInt32, math.MaxInt32
	default:
		return math.MinInt64, math.MaxInt64
	}
}

// Bits returns the width of FLOAT or DOUBLE.
func (t Type) Bits() int {
	if t.Kind == KindFloat {
		return 32
	}
	return 64
}

var ticks = [MaxTimePrecision + 1]int64{Second, 100_000, 10_000, Millisecond, 100, 10, 1}

// Tick returns the microseconds between two values of a time type with that many fractional digits.
func Tick(precision int) int64 { return ticks[precision] }

// FloorTo rounds a time down to a multiple of unit, before 1970 too.
func FloorTo(micros, unit int64) int64 {
	rest := micros % unit
	if rest < 0 {
		rest += unit
	}
	return micros - rest
}

// WallClock returns what clocks in a zone show at an instant. A nil zone is UTC.
func WallClock(instant int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return instant
	}
	_, offset := time.UnixMicro(instant).In(zone).Zone()
	return instant + int64(offset)*Second
}

// Instant returns when clocks in a zone show a time. A time that they show twice is the earlier
// one, and a time that they skip moves forward by the length of the gap. A nil zone is UTC.
func Instant(wallClock int64, zone *time.Location) int64 {
	earlier, _ := instants(wallClock, zone)
	return earlier
}

// LaterInstant is Instant, except that a time that clocks show twice is the later one.
func LaterInstant(wallClock int64, zone *time.Location) int64 {
	_, later := instants(wallClock, zone)
	return later
}

// instants tries the zone's offsets of a day before and a day after. Both results are the same, unless the zone
// repeats the time.
func instants(wallClock int64, zone *time.Location) (earlier, later int64) {
	if zone == nil || zone == time.UTC {
		return wallClock, wallClock
	}
	byOffsetAt := func(instant int64) int64 { return wallClock - (WallClock(instant, zone) - instant) }
	before, after := byOffsetAt(wallClock-Day), byOffsetAt(wallClock+Day)
	switch {
	case before == after, WallClock(after, zone) != wallClock:
		return before, before
	case WallClock(before, zone) != wallClock:
		return after, after
	default:
		return before, after
	}
}
