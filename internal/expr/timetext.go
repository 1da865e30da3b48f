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
		"DATE_FORMAT": withLayout(resolveDateFormat, func(r *row, layout text.Layout) error {
			return putFormatted(r, layout, r.int(0), r.call.Args[0].Type().Kind == types.KindTimestampLTZ)
		}),
		"FROM_UNIXTIME": withLayout(returns(types.String, "integer, text?"), func(r *row, layout text.Layout) error {
			micros, ok := multiplyInts(r.int(0), types.Second)
			if !ok || !isSpellable(micros) {
				return r.putNull()
			}
			return putFormatted(r, layout, micros, true)
		}),
		"TO_DATE":        withLayout(returns(types.Date, "text, text?"), readingTime(types.Day)),
		"TO_TIMESTAMP":   withLayout(returns(types.Timestamp(3), "text, text?"), readingTime(types.Millisecond)),
		"UNIX_TIMESTAMP": withLayout(resolveUnixTimestamp, readUnixTimestamp),
		"DATE":           {resolve: matching("value", func(c *Call) (Expr, error) { return NewCast(c.Args[0], types.Date, false) })},
		"CONVERT_TZ":     fallible(types.String, "printable, text, text", convertZone),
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
	return withPattern(resolve, 1, func(_ *Call, pattern string) (text.Layout, error) { return text.NewLayout(pattern) }, compute)
}

func resolveDateFormat(c *Call) (_ Expr, err error) {
	if readsText(c) {
		if c.Args[0], err = NewCast(c.Args[0], types.Timestamp(types.MaxTimePrecision), true); err != nil {
			return nil, err
		}
	}
	return returns(types.String, "time, text")(c)
}

func putFormatted(r *row, layout text.Layout, micros int64, isInstant bool) error {
	t := civil(micros)
	if isInstant && r.env.TimeZone != nil {
		t = t.In(r.env.TimeZone)
	}
	if layout == nil {
		return r.putData(t.AppendFormat(r.out.Data, time.DateTime))
	}
	return r.putData(layout.Append(r.out.Data, t))
}

// readTime reads the first argument by the layout or, failing that, as a timestamp. An instant is in
// zone unless it has an offset.
func readTime(r *row, layout text.Layout, zone *time.Location) (int64, bool) {
	spelling := bytes.TrimSpace(r.bytes(0))
	if parsed, ok := layout.Parse(spelling); ok && layout != nil && len(parsed.Rest) == 0 {
		if r.call.Of.Kind != types.KindTimestampLTZ {
			return parsed.WallClock, true
		}
		return parsed.Instant(zone), true
	}
	return text.ParseTimestamp(spelling, types.MaxTimePrecision, zone)
}

func (r *row) putTime(micros int64, ok bool, tick int64) error {
	if !ok || !isSpellable(micros) {
		return r.putNull()
	}
	return r.putInt(types.FloorTo(micros, tick))
}

func readingTime(tick int64) func(*row, text.Layout) error {
	return func(r *row, layout text.Layout) error {
		micros, ok := readTime(r, layout, nil)
		return r.putTime(micros, ok, tick)
	}
}

func readInstant(r *row, layout text.Layout) (err error) {
	zone := r.env.TimeZone
	if len(r.args) == 3 {
		if zone, err = text.Zone(r.text(2)); err != nil {
			return err
		}
	}
	micros, ok := readTime(r, layout, zone)
	return r.putTime(micros, ok, types.Millisecond)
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

// readUnixTimestamp ignores text after the pattern's end.
func readUnixTimestamp(r *row, layout text.Layout) error {
	if parsed, ok := layout.Parse(bytes.TrimSpace(r.bytes(0))); ok && layout != nil {
		return r.putInt(civil(parsed.Instant(r.env.TimeZone)).Unix())
	}
	micros, ok := readTime(r, layout, r.env.TimeZone)
	if !ok {
		return r.putNull()
	}
	return r.putInt(civil(micros).Unix())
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
		var err error
		if zones[k], err = text.Zone(r.text(k + 1)); err != nil {
			return fmt.Errorf("CONVERT_TZ: %w", err)
		}
	}
	micros, ok := readTime(r, nil, zones[0])
	if !ok {
		return r.putNull()
	}
	return r.putData(text.AppendTimestamp(r.out.Data, types.WallClock(micros, zones[1]), 0))
}
