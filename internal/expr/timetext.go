package expr

import (
	"bytes"
	"fmt"
	"time"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// The functions that read a time give NULL for text that is not one.
func init() {
	instantFromText := withLayout(returns(types.TimestampLTZ(3), "text, text?, text?"), readInstant)
	define(map[string]function{
		"DATE_FORMAT":    withLayout(resolveDateFormat, formatTime),
		"FROM_UNIXTIME":  withLayout(returns(types.String, "integer, text?"), formatUnixTime),
		"TO_DATE":        withLayout(returns(types.Date, "text, text?"), readDate),
		"TO_TIMESTAMP":   withLayout(returns(types.Timestamp(3), "text, text?"), readTimestamp),
		"UNIX_TIMESTAMP": withLayout(resolveUnixTimestamp, readUnixTimestamp),
		"CONVERT_TZ":     fallible(types.String, "printable, text, text", convertZone),
		"DATE": {resolve: matching("value", func(c *Call) (Expr, error) {
			return NewCast(c.Args[0], types.Date, false)
		})},
		"TO_TIMESTAMP_LTZ": {
			resolve: func(c *Call) (Expr, error) {
				if readsText(c) {
					return instantFromText.resolve(c)
				}
				return matching("number, integer?", resolveEpoch)(c)
			},
			kernel: func(c *Call, env Env) (kernel, error) {
				if readsText(c) {
					return instantFromText.kernel(c, env)
				}
				return each(fromEpoch)(c, env)
			},
			canFail: readsText,
		},
	})
}

func readsText(c *Call) bool { return len(c.Args) > 0 && c.Args[0].Type().Kind == types.KindString }

func isSpellable(micros int64) bool {
	return micros >= types.MinTimestamp && micros <= types.MaxTimestamp
}

// withLayout defines a function whose second argument is a date pattern. Without one the layout is nil.
func withLayout(resolve resolver, compute func(*row, text.Layout) error) function {
	return withPattern(resolve, 1, func(c *Call, pattern string) (text.Layout, error) {
		return text.NewLayout(pattern, dialectOf(c))
	}, compute)
}

// dialectOf says which of Java's classes Flink gives a call's date pattern to.
func dialectOf(c *Call) text.Dialect {
	if c.Of.IsTimestamp() || isTemporal(c.Args[0].Type()) {
		return text.DateTimeFormatter
	}
	return text.SimpleDateFormat
}

func resolveDateFormat(c *Call) (Expr, error) {
	if readsText(c) {
		return returns(types.String, "text, text")(c)
	}
	return returns(types.String, "time, text")(c)
}

// formatTime takes text to be in UTC, as Flink does, and a time without a zone to be in the session's.
func formatTime(r *row, layout text.Layout) error {
	switch r.call.Args[0].Type().Kind {
	case types.KindString:
		micros, ok := text.ParseTimestamp(bytes.TrimSpace(r.bytes(0)), types.MaxTimePrecision, nil)
		if !ok {
			return r.putNull()
		}
		return r.putData(layout.Append(r.out.Data, micros, civil(micros)))
	case types.KindTimestampLTZ:
		return r.putData(layout.Append(r.out.Data, r.wallClock(0), r.zoned(r.int(0))))
	}
	var zoned time.Time
	if layout.HasZone() {
		zoned = r.zoned(types.Instant(r.int(0), r.env.TimeZone))
	}
	return r.putData(layout.Append(r.out.Data, r.int(0), zoned))
}

// zoned returns an instant in the session's zone.
func (r *row) zoned(instant int64) time.Time {
	if r.env.TimeZone == nil {
		return civil(instant)
	}
	return time.UnixMicro(instant).In(r.env.TimeZone)
}

func formatUnixTime(r *row, layout text.Layout) error {
	instant, ok := multiplyInts(r.int(0), types.Second)
	if !ok || !isSpellable(instant) {
		return r.putNull()
	}
	wallClock := types.WallClock(instant, r.env.TimeZone)
	if layout == nil {
		return r.putData(text.AppendTimestamp(r.out.Data, wallClock, 0))
	}
	return r.putData(layout.Append(r.out.Data, wallClock, r.zoned(instant)))
}

// parseTime reads the first argument by the layout or, failing that, as a timestamp. SimpleDateFormat ignores text
// after the pattern's end.
func parseTime(r *row, layout text.Layout) (text.Parsed, bool) {
	spelling := bytes.TrimSpace(r.bytes(0))
	if layout != nil {
		parsed, ok := layout.Parse(spelling)
		if ok && (len(parsed.Rest) == 0 || dialectOf(r.call) == text.SimpleDateFormat) {
			return parsed, true
		}
	}
	return text.ParseWritten(spelling, types.MaxTimePrecision)
}

// instantOf returns a parsed time, which is in zone unless it was written with an offset. Of the two instants in an
// hour that the zone repeats, the dialect decides which is meant.
func instantOf(parsed text.Parsed, zone *time.Location, dialect text.Dialect) int64 {
	switch {
	case parsed.HasOffset:
		return parsed.WallClock - parsed.Offset
	case dialect == text.SimpleDateFormat:
		return types.LaterInstant(parsed.WallClock, zone)
	default:
		return types.Instant(parsed.WallClock, zone)
	}
}

func (r *row) putTime(micros int64, ok bool, tick int64) error {
	if !ok || !isSpellable(micros) {
		return r.putNull()
	}
	return r.putInt(types.FloorTo(micros, tick))
}

// readDate gives the day in UTC if its pattern reads an offset, and otherwise the day as it is written.
func readDate(r *row, layout text.Layout) error {
	parsed, ok := parseTime(r, layout)
	if layout.HasZone() {
		parsed.WallClock -= parsed.Offset
	}
	return r.putTime(parsed.WallClock, ok, types.Day)
}

// readTimestamp ignores an offset that its pattern reads. Any other gives the time in UTC, as in a cast.
func readTimestamp(r *row, layout text.Layout) error {
	parsed, ok := parseTime(r, layout)
	if parsed.HasOffset && !layout.HasZone() {
		parsed.WallClock -= parsed.Offset
	}
	return r.putTime(parsed.WallClock, ok, types.Millisecond)
}

func readInstant(r *row, layout text.Layout) (err error) {
	zone := r.env.TimeZone
	if len(r.args) == 3 {
		zone, err = text.Zone(r.text(2))
		if err != nil {
			return err
		}
	}
	parsed, ok := parseTime(r, layout)
	return r.putTime(instantOf(parsed, zone, text.DateTimeFormatter), ok, types.Millisecond)
}

func resolveUnixTimestamp(c *Call) (Expr, error) {
	var instant Expr
	var err error
	switch {
	case len(c.Args) == 0:
		instant, err = NewCall("NOW")
	case len(c.Args) == 1 && isDated(c.Args[0].Type()):
		instant, err = NewCast(c.Args[0], types.TimestampLTZ(0), false)
	default:
		return returns(types.BigInt, "text, text?")(c)
	}
	if err != nil {
		return nil, err
	}
	return NewCall("EXTRACT", Text("EPOCH"), instant)
}

func readUnixTimestamp(r *row, layout text.Layout) error {
	parsed, ok := parseTime(r, layout)
	if !ok {
		return r.putNull()
	}
	return r.putInt(civil(instantOf(parsed, r.env.TimeZone, text.SimpleDateFormat)).Unix())
}

// resolveEpoch counts in milliseconds unless it is given another number of digits.
func resolveEpoch(c *Call) (Expr, error) {
	if len(c.Args) == 1 {
		c.Args = append(c.Args, Int(3))
	}
	digits, ok := known(c.Args[1])
	if !ok && !isNullLiteral(c.Args[1]) || digits.Int < 0 || digits.Int > 9 {
		return nil, diag.Errorf(0, "the precision of %s must be a constant from 0 to 9", c.Name).
			WithHint("write 0 for seconds since 1970, or 3 for milliseconds")
	}
	return typed(c, types.TimestampLTZ(int(min(max(digits.Int, 3), types.MaxTimePrecision))))
}

func fromEpoch(r *row) error {
	v, i := r.at(0)
	t := r.call.Args[0].Type()
	digits := types.MaxTimePrecision - int(r.int(1))
	var scaled decimal.Int128
	var ok bool
	if v.Storage == types.StoreInt && digits < 0 {
		scaled, ok = decimal.Shift(decimal.FromInt64(v.Ints[i]), digits, decimal.Floor)
	} else {
		scaled, ok = rescaled(v, i, t.Bits(), digits-t.Scale)
	}
	micros, fits := scaled.Int64()
	return r.putTime(micros, ok && fits, types.Tick(r.call.Of.Precision))
}

func convertZone(r *row) error {
	var zones [2]*time.Location
	for k := range zones {
		zone, err := text.Zone(r.text(k + 1))
		if err != nil {
			return fmt.Errorf("CONVERT_TZ: %w", err)
		}
		zones[k] = zone
	}
	parsed, ok := parseTime(r, nil)
	if !ok {
		return r.putNull()
	}
	instant := instantOf(parsed, zones[0], text.SimpleDateFormat)
	return r.putData(text.AppendTimestamp(r.out.Data, types.WallClock(instant, zones[1]), 0))
}
