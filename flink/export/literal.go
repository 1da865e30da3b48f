package export

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// literal spells a constant so that Flink gives it the same type.
func (s *speller) literal(l *expr.Literal) string {
	t := l.Of
	if t.Kind == types.KindNull {
		t = types.String // Flink has no use for a NULL without a type
	}
	if l.Value.Null {
		return cast("NULL", t)
	}
	switch spelling := text.Format(t, l.Value, s.settings.TimeZone); t.Kind {
	case types.KindBoolean:
		return strings.ToUpper(spelling)
	case types.KindInt, types.KindBytes:
		return spelling
	case types.KindString:
		return quoteText(spelling)
	case types.KindFloat, types.KindDouble:
		if f := l.Value.Float; t.Kind == types.KindDouble && !math.IsNaN(f) && !math.IsInf(f, 0) {
			spelling = strconv.FormatFloat(f, 'G', -1, 64)
			if !strings.Contains(spelling, "E") {
				spelling += "E0"
			}
			return spelling
		}
		return cast(quoteText(spelling), t)
	case types.KindDate, types.KindTime, types.KindTimestamp:
		return t.Kind.String() + " " + quoteText(spelling)
	case types.KindTimestampLTZ:
		// In an hour that the zone repeats, the cast gives the first of the two instants.
		zone := s.settings.TimeZone
		first := cast("TIMESTAMP "+quoteText(spelling), t)
		if later := l.Value.Int - types.Instant(types.WallClock(l.Value.Int, zone), zone); later != 0 {
			return "(" + first + " + " + s.interval(later) + ")"
		}
		return first
	case types.KindInterval:
		return s.interval(l.Value.Int)
	case types.KindMonthInterval:
		return inUnits(l.Value.Int, "MONTH")
	case types.KindArray, types.KindMap, types.KindMultiset:
		return s.spell(l.Constructor(), nil)
	case types.KindRow:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = s.literal(&expr.Literal{Value: l.Value.Fields[i], Of: field.Type})
		}
		return cast("ROW("+strings.Join(fields, ", ")+")", t)
	default:
		return cast(spelling, t)
	}
}

func cast(value string, t types.Type) string {
	return "CAST(" + value + " AS " + cleanName(t.String()) + ")"
}

// mostUnits is the most that Flink lets the leading field of an interval count.
const mostUnits = 999

// interval spells a length of time in the largest unit that it is a whole number of.
func (s *speller) interval(micros int64) string {
	if micros%types.Millisecond != 0 {
		s.refuse("Flink has no interval finer than a millisecond")
	}
	length, sign := micros, ""
	if micros < 0 {
		length, sign = -micros, "-"
	}
	for _, unit := range []struct {
		name   string
		length int64
	}{{"DAY", types.Day}, {"HOUR", types.Hour}, {"MINUTE", types.Minute}, {"SECOND", types.Second}} {
		if length%unit.length == 0 && (length/unit.length <= mostUnits || length/types.Day > mostUnits) {
			return inUnits(micros/unit.length, unit.name)
		}
	}
	switch clock := string(text.AppendTime(nil, length%types.Day, 3)); {
	case length < types.Minute:
		return fmt.Sprintf("INTERVAL '%s%d.%03d' SECOND",
			sign, length/types.Second, length%types.Second/types.Millisecond)
	case length/types.Day <= mostUnits:
		return fmt.Sprintf("INTERVAL '%s%d %s' DAY(3) TO SECOND", sign, length/types.Day, clock)
	default:
		return fmt.Sprintf("(INTERVAL '0.001' SECOND * %d)", micros/types.Millisecond)
	}
}

func inUnits(n int64, unit string) string {
	switch size := max(n, -n); {
	case size > mostUnits:
		return fmt.Sprintf("(INTERVAL '1' %s * %d)", unit, n)
	case size > 99:
		unit += "(3)"
	}
	return fmt.Sprintf("INTERVAL '%d' %s", n, unit)
}

// shifted spells a time moved by an offset.
func (s *speller) shifted(t string, offset time.Duration) string {
	switch {
	case offset > 0:
		return t + " + " + s.interval(offset.Microseconds())
	case offset < 0:
		return t + " - " + s.interval(-offset.Microseconds())
	default:
		return t
	}
}
