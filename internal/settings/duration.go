package settings

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

var durationUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "nano": time.Nanosecond, "nanosecond": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "micro": time.Microsecond, "microsecond": time.Microsecond,
	"": time.Millisecond, "ms": time.Millisecond, "milli": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour,
}

// ParseDuration reads a length of time as Flink spells it, such as '10 s', '5min' or '2 days'.
// A bare number counts milliseconds.
func ParseDuration(text string) (time.Duration, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	suffix := strings.TrimLeft(lower, "0123456789.")
	count, err := strconv.ParseFloat(strings.TrimSuffix(lower, suffix), 64)
	suffix = strings.TrimSpace(suffix)
	unit, known := durationUnits[suffix]
	if !known {
		unit, known = durationUnits[strings.TrimSuffix(suffix, "s")]
	}
	if err != nil || !known || count*float64(unit) >= math.MaxInt64 {
		return 0, fmt.Errorf("'%s' is not a length of time such as '500 ms', '10 s' or '2 h'", text)
	}
	return time.Duration(math.Round(count * float64(unit))), nil
}

// FormatDuration spells a length of time as ParseDuration reads it, in the largest unit that is exact.
func FormatDuration(d time.Duration) string {
	if d == 0 {
		return "0 s"
	}
	for _, name := range []string{"d", "h", "min", "s", "ms", "us"} {
		if unit := durationUnits[name]; d%unit == 0 {
			return fmt.Sprintf("%d %s", d/unit, name)
		}
	}
	return fmt.Sprintf("%d ns", d)
}
