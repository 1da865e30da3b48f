package expr

import (
	"math"
	"time"

	"github.com/streamsql/streamsql/internal/types"
)

// unit is a length of time in microseconds, or in months.
type unit struct {
	length int64
	of     types.Type
}

var units = map[string]unit{
	"MICROSECOND": {1, types.Interval}, "MILLISECOND": {types.Millisecond, types.Interval},
	"SECOND": {types.Second, types.Interval}, "MINUTE": {types.Minute, types.Interval},
	"HOUR": {types.Hour, types.Interval}, "DAY": {types.Day, types.Interval}, "WEEK": {7 * types.Day, types.Interval},
	"MONTH": {1, types.MonthInterval}, "QUARTER": {3, types.MonthInterval}, "YEAR": {12, types.MonthInterval},
}

func (u unit) inMonths() bool { return u.of.Kind == types.KindMonthInterval }

// resolveTimeArithmetic types an operator that has a time or an interval on some side. It puts a
// time before an interval, and an interval before a number.
func resolveTimeArithmetic(c *Call) (Expr, error) {
	a, b := c.Args[0].Type(), c.Args[1].Type()
	if c.Name == Add && isTemporal(b) && !isTemporal(a) || c.Name == Multiply && isInterval(b) {
		c.Args[0], c.Args[1], a, b = c.Args[1], c.Args[0], b, a
	}
	switch additive := c.Name == Add || c.Name == Subtract; {
	case a.Kind == types.KindNull || b.Kind == types.KindNull:
		return Null(orIfNull(a, b)), nil
	case additive && isTemporal(a) && b.Kind == types.KindInterval:
		return typed(c, fineEnoughFor(a, granularity(c.Args[1])))
	case additive && isDated(a) && b.Kind == types.KindMonthInterval, additive && isInterval(a) && a.Kind == b.Kind:
		return typed(c, a)
	case c.Name == Subtract && !isInterval(a) && !isInterval(b) && !a.IsNumeric() && !b.IsNumeric():
		if err := makeComparable(c); err != nil {
			return nil, err
		}
		return typed(c, types.Interval)
	case (c.Name == Multiply || c.Name == Divide) && isInterval(a) && b.IsInteger():
		return typed(c, a)
	case (c.Name == Multiply || c.Name == Divide) && isInterval(a) && b.IsNumeric():
		return returns(a, "value, double")(c)
	default:
		return nil, cannotApply(c).WithHint("add or subtract an interval, such as INTERVAL '1' DAY")
	}
}

// granularity returns a number of microseconds that divides every value of an interval expression,
// so that adding it to a time widens the time's type no more than it must.
func granularity(e Expr) int64 {
	if literal, ok := e.(*Literal); ok {
		return literal.Value.Int
	}
	switch call, _ := e.(*Call); {
	case e.Type().Kind == types.KindDate:
		return types.Day
	case isTemporal(e.Type()):
		return types.Tick(e.Type().Precision)
	case call == nil:
		return 1
	case call.Name == Negate, call.Name == "ABS", call.Name == Multiply && call.Args[1].Type().IsInteger():
		return granularity(call.Args[0])
	case call.Name == Add, call.Name == Subtract:
		a, b := granularity(call.Args[0]), granularity(call.Args[1])
		for b != 0 {
			a, b = b, a%b
		}
		return a
	default:
		return 1
	}
}

// calendarArithmetic returns how to compute an operator on times that is not plain integer
// arithmetic, or else nil.
func calendarArithmetic(c *Call) rowFunc {
	sign := 1 - 2*bit(c.Name == Subtract)
	switch second := c.Args[1].Type(); {
	case c.Of.Kind == types.KindTime:
		return func(r *row) error { return r.putInt(timeOfDay(r.int(0) + sign*(r.int(1)%types.Day))) }
	case isDated(c.Of) && second.Kind == types.KindMonthInterval:
		return func(r *row) error {
			const mostMonths = 12 * 10000
			if months := r.int(1); months > mostMonths || months < -mostMonths {
				return r.overflow()
			}
			return r.putWallClock(addMonths(r.wallClock(0), sign*r.int(1)))
		}
	case isInterval(c.Of) && second.Kind == types.KindDouble:
		return scaleInterval
	default:
		return nil
	}
}

func scaleInterval(r *row) error {
	length := float64(r.int(0)) * r.float(1)
	if r.call.Name == Divide {
		if r.float(1) == 0 {
			return r.divisionByZero()
		}
		length = float64(r.int(0)) / r.float(1)
	}
	return r.putChecked(int64(math.Round(length)), math.Abs(length) < math.MaxInt64)
}

func timeOfDay(micros int64) int64 { return micros - types.FloorTo(micros, types.Day) }

func civil(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// monthNumber counts the months from the start of year 0.
func monthNumber(micros int64) int64 {
	year, month, _ := civil(micros).Date()
	return int64(year)*12 + int64(month) - 1
}

func monthStart(number int64) int64 {
	return time.Date(0, time.Month(number+1), 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// addMonths keeps the day of the month, or moves it back to the month's last.
func addMonths(micros, months int64) int64 {
	target := monthNumber(micros) + months
	day := monthStart(target) + int64(civil(micros).Day()-1)*types.Day
	return min(day, monthStart(target+1)-types.Day) + timeOfDay(micros)
}

// wallClock returns a time argument as clocks in the session's zone show it.
func (r *row) wallClock(k int) int64 {
	if r.env.TimeZone != nil && r.call.Args[k].Type().Kind == types.KindTimestampLTZ {
		return types.WallClock(r.int(k), r.env.TimeZone)
	}
	return r.int(k)
}

// putWallClock undoes wallClock for the call's type. The first argument's own wall clock gives that argument, even
// in an hour that the zone repeats.
func (r *row) putWallClock(micros int64) error {
	if r.call.Of.Kind != types.KindTimestampLTZ {
		return r.putInt(micros)
	}
	if micros == r.wallClock(0) {
		return r.putArg(0)
	}
	return r.putInt(types.Instant(micros, r.env.TimeZone))
}
