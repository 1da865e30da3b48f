package expr

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func init() {
	for name, field := range map[string]string{
		"YEAR": "YEAR", "QUARTER": "QUARTER", "MONTH": "MONTH", "WEEK": "WEEK", "DAY": "DAY", "DAYOFMONTH": "DAY",
		"DAYOFYEAR": "DOY", "DAYOFWEEK": "DOW", "HOUR": "HOUR", "MINUTE": "MINUTE", "SECOND": "SECOND",
	} {
		functions[name] = function{resolve: matching("value", func(c *Call) (Expr, error) {
			return NewCall("EXTRACT", Text(field), c.Args[0])
		})}
	}
	define(map[string]function{
		"EXTRACT":       {resolve: resolveExtract, kernel: extract},
		"TIMESTAMPDIFF": {resolve: matching("unit, time, time", resolveDifference), kernel: difference},
		"TIMESTAMPADD":  {resolve: matching("unit, integer, time", resolveAddition)},
		"DATE_TRUNC": {resolve: matching("unit, time", func(c *Call) (Expr, error) {
			return NewCall("FLOOR", c.Args[1], c.Args[0])
		})},
		"LAST_DAY": plain(types.Date, "time", func(r *row) error {
			return r.putInt(monthStart(monthNumber(r.wallClock(0))+1) - types.Day)
		}),

		"CURRENT_TIMESTAMP":     clock(types.TimestampLTZ(3)),
		"CURRENT_ROW_TIMESTAMP": clock(types.TimestampLTZ(3)),
		"NOW":                   clock(types.TimestampLTZ(3)),
		"PROCTIME":              clock(types.TimestampLTZ(3)),
		"LOCALTIMESTAMP":        clock(types.Timestamp(3)),
		"CURRENT_DATE":          clock(types.Date),
		"CURRENT_TIME":          clock(types.Time(0)),
		"LOCALTIME":             clock(types.Time(0)),
	})
}

// clock defines a function that gives the processing time.
func clock(t types.Type) function {
	return function{resolve: returns(t, ""), volatile: true, kernel: func(_ *Call, env Env) (kernel, error) {
		convert, now := betweenTimes(types.TimestampLTZ(types.MaxTimePrecision), t, env.TimeZone), env.Now
		if now == nil {
			now = time.Now
		}
		return func(in *input) (*vector.Vector, error) {
			one := vector.New(t, 1)
			convert(one, vector.FromInts([]int64{now().UnixMicro()}), 0)
			return operand{Vector: one}.expand(in.n), nil
		}, nil
	}}
}

// resolveUnit puts argument k, a text literal, in upper case, and checks that table has it.
func resolveUnit[T any](c *Call, k int, table map[string]T) (T, error) {
	name := strings.ToUpper(unitName(c, k))
	entry, ok := table[name]
	if !ok {
		names := slices.Sorted(maps.Keys(table))
		return entry, diag.Errorf(0, "%s has no unit %q", c.Name, name).
			WithHint("its units are %s", strings.Join(names, ", "))
	}
	c.Args[k] = Text(name)
	return entry, nil
}

func unitName(c *Call, k int) string { return c.Args[k].(*Literal).Value.Bytes }

// cyclic returns the field that counts units within a period.
func cyclic(unit, period int64) func(int64) int64 {
	return func(micros int64) int64 { return (micros - types.FloorTo(micros, period)) / unit }
}

func yearOf(micros int64) int64 { return int64(civil(micros).Year()) }

// timeFields read a wall clock, except for EPOCH.
var timeFields = map[string]func(micros int64) int64{
	"MILLENNIUM": func(t int64) int64 { return (yearOf(t) + 999) / 1000 },
	"CENTURY":    func(t int64) int64 { return (yearOf(t) + 99) / 100 },
	"DECADE":     func(t int64) int64 { return yearOf(t) / 10 },
	"YEAR":       yearOf,
	"ISOYEAR":    func(t int64) int64 { year, _ := civil(t).ISOWeek(); return int64(year) },
	"QUARTER":    func(t int64) int64 { return int64(civil(t).Month()+2) / 3 },
	"MONTH":      func(t int64) int64 { return int64(civil(t).Month()) },
	"WEEK":       func(t int64) int64 { _, week := civil(t).ISOWeek(); return int64(week) },
	"DOY":        func(t int64) int64 { return int64(civil(t).YearDay()) },
	"DAY":        func(t int64) int64 { return int64(civil(t).Day()) },
	"DOW":        func(t int64) int64 { return int64(civil(t).Weekday()) + 1 },
	"ISODOW":     func(t int64) int64 { return int64(civil(t).Weekday()+6)%7 + 1 },
	"HOUR":       cyclic(types.Hour, types.Day), "MINUTE": cyclic(types.Minute, types.Hour),
	"SECOND":      cyclic(types.Second, types.Minute),
	"MILLISECOND": cyclic(types.Millisecond, types.Second), "MICROSECOND": cyclic(1, types.Second),
	"NANOSECOND": func(t int64) int64 { return int64(civil(t).Nanosecond()) },
	"EPOCH":      func(t int64) int64 { return civil(t).Unix() },
}

// intervalField returns the field that counts units within a period, and has the interval's sign.
func intervalField(unit, period int64) func(int64) int64 {
	return func(length int64) int64 { return length % period / unit }
}

var intervalFields = map[types.Kind]map[string]func(length int64) int64{
	types.KindInterval: {
		"DAY":  func(length int64) int64 { return length / types.Day },
		"HOUR": intervalField(types.Hour, types.Day), "MINUTE": intervalField(types.Minute, types.Hour),
		"SECOND":      intervalField(types.Second, types.Minute),
		"MILLISECOND": intervalField(types.Millisecond, types.Second),
		"MICROSECOND": intervalField(1, types.Second),
		"EPOCH":       func(length int64) int64 { return length / types.Second },
	},
	types.KindMonthInterval: {"YEAR": func(months int64) int64 { return months / 12 }, "MONTH": intervalField(1, 12)},
}

func fieldsOf(t types.Type) map[string]func(int64) int64 {
	if isInterval(t) {
		return intervalFields[t.Kind]
	}
	return timeFields
}

func resolveExtract(c *Call) (Expr, error) {
	signature := "unit, time"
	if len(c.Args) == 2 && isInterval(c.Args[1].Type()) {
		signature = "unit, value"
	}
	if err := match(c, signature); err != nil {
		return nil, err
	}
	if _, err := resolveUnit(c, 0, fieldsOf(c.Args[1].Type())); err != nil {
		return nil, err
	}
	return typed(c, types.BigInt)
}

func extract(c *Call, env Env) (kernel, error) {
	field := fieldsOf(c.Args[1].Type())[unitName(c, 0)]
	if unitName(c, 0) == "EPOCH" {
		env.TimeZone = nil
	}
	return each(func(r *row) error { return r.putInt(field(r.wallClock(1))) })(c, env)
}

// orToUnit lets FLOOR or CEIL also take a time and a unit.
func orToUnit(ofNumber function, up bool) function {
	return function{
		resolve: func(c *Call) (Expr, error) {
			if len(c.Args) != 2 {
				return ofNumber.resolve(c)
			}
			if err := match(c, "time, unit"); err != nil {
				return nil, err
			}
			if _, err := resolveUnit(c, 1, units); err != nil {
				return nil, err
			}
			return keepsType(c)
		},
		kernel: func(c *Call, env Env) (kernel, error) {
			if len(c.Args) != 2 {
				return ofNumber.kernel(c, env)
			}
			u := units[unitName(c, 1)]
			return each(func(r *row) error { return roundTime(r, u, up) })(c, env)
		},
	}
}

func roundTime(r *row, u unit, up bool) error {
	t := r.wallClock(0)
	rounded, next := u.around(t)
	if up && rounded != t {
		rounded = next
	}
	switch {
	case r.call.Of.Kind == types.KindTime:
		return r.putInt(timeOfDay(rounded))
	case !u.inMonths() && u.length < types.Day:
		// Keeping the offset tells apart the two passes of an hour that clocks repeat.
		return r.putInt(r.int(0) + rounded - t)
	default:
		return r.putWallClock(rounded)
	}
}

// around returns the start of the unit that holds a time, and of the next. Weeks start on Sunday.
func (u unit) around(micros int64) (start, next int64) {
	if u.inMonths() {
		month := types.FloorTo(monthNumber(micros), u.length)
		return monthStart(month), monthStart(month + u.length)
	}
	const aSunday = 3 * types.Day
	start = types.FloorTo(micros-aSunday, u.length) + aSunday
	return start, start + u.length
}

func resolveDifference(c *Call) (Expr, error) {
	if _, err := resolveUnit(c, 0, units); err != nil {
		return nil, err
	}
	if err := makeComparable(&Call{Name: c.Name, Args: c.Args[1:]}); err != nil {
		return nil, err
	}
	return typed(c, types.BigInt)
}

// difference counts the whole units from one time to another.
func difference(c *Call, env Env) (kernel, error) {
	u := units[unitName(c, 0)]
	if u.inMonths() {
		return each(func(r *row) error {
			return r.putInt(monthsBetween(r.wallClock(1), r.wallClock(2)) / u.length)
		})(c, env)
	}
	return func(in *input) (*vector.Vector, error) {
		from, to, out := in.args[1], in.args[2], make([]int64, in.n)
		for i := range out {
			out[i] = (to.Ints[i&to.mask] - from.Ints[i&from.mask]) / u.length
		}
		return in.ints(out), nil
	}, nil
}

func monthsBetween(from, to int64) int64 {
	if to < from {
		return -monthsBetween(to, from)
	}
	months := monthNumber(to) - monthNumber(from)
	return months - bit(addMonths(from, months) > to)
}

func resolveAddition(c *Call) (Expr, error) {
	u, err := resolveUnit(c, 0, units)
	if err != nil {
		return nil, err
	}
	interval, err := NewCall(Multiply, &Literal{Value: types.Value{Int: u.length}, Of: u.of}, c.Args[1])
	if err != nil {
		return nil, err
	}
	return NewCall(Add, c.Args[2], Fold(interval, Env{}))
}
