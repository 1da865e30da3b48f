// Package timebound reads, from a condition, how much later than one time another can be.
package timebound

import (
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// Tick is the finest difference between two times, by which a strict bound differs from an inclusive one.
const Tick = time.Microsecond

// longest is the longest length of time that counts as a bound. Sums of a few cannot overflow.
const longest = 50 * 365 * 24 * time.Hour

// Bound says that Time <= Base + Offset.
type Bound struct {
	Time, Base expr.Expr
	Offset     time.Duration
}

// Latest returns the greatest value that Time can have.
func (b Bound) Latest() expr.Expr { return Shift(b.Base, b.Offset) }

// EarliestBase returns the least value that Base can have.
func (b Bound) EarliestBase() expr.Expr { return Shift(b.Time, -b.Offset) }

// Shift returns a time moved by an offset.
func Shift(t expr.Expr, offset time.Duration) expr.Expr {
	switch {
	case offset > 0:
		return add(expr.Add, t, expr.Interval(offset))
	case offset < 0:
		return add(expr.Subtract, t, expr.Interval(-offset))
	default:
		return t
	}
}

func add(operator string, t, interval expr.Expr) expr.Expr {
	of := types.Timestamp(types.MaxTimePrecision)
	if t.Type().Kind == types.KindTimestampLTZ {
		of.Kind = types.KindTimestampLTZ
	}
	return &expr.Call{Name: operator, Args: []expr.Expr{t, interval}, Of: of}
}

// Split takes the constant offsets off a time. It undoes Shift.
func Split(t expr.Expr) (base expr.Expr, offset time.Duration) {
	call, ok := t.(*expr.Call)
	switch {
	case !ok:
	case Widens(call):
		return Split(call.Args[0])
	case call.Name == expr.Add || call.Name == expr.Subtract:
		length, ok := constant(call.Args[1], Tick)
		if call.Name == expr.Subtract {
			length = -length
		}
		base, offset = Split(call.Args[0])
		if ok && (offset+length).Abs() <= longest {
			return base, offset + length
		}
	}
	return t, 0
}

// Widens reports whether a call is a cast that only adds digits to a time, and so keeps its value.
func Widens(call *expr.Call) bool {
	if call.Name != expr.Cast {
		return false
	}
	from := call.Args[0].Type()
	return from.IsTimestamp() && from.Kind == call.Of.Kind && from.Precision <= call.Of.Precision
}

// constant returns the length of a literal number of units, or with Tick, of a literal interval.
func constant(e expr.Expr, unit time.Duration) (time.Duration, bool) {
	n, ok := expr.IntValue(e)
	if most := int64(longest / unit); !ok || n > most || n < -most {
		return 0, false
	}
	return time.Duration(n) * unit, true
}

// Implied returns the bounds that hold whenever a condition, which is not an AND, is true.
func Implied(condition expr.Expr) []Bound {
	c, ok := expr.AsComparison(condition)
	if !ok || !expr.Deterministic(condition) {
		return nil
	}
	switch c.Operator {
	case expr.Less, expr.LessOrEqual:
		return atMost(c.Left, c.Right, c.Operator == expr.Less)
	case expr.Greater, expr.GreaterOrEqual:
		return atMost(c.Right, c.Left, c.Operator == expr.Greater)
	case expr.Equal:
		return append(atMost(c.Left, c.Right, false), atMost(c.Right, c.Left, false)...)
	default:
		return nil
	}
}

// atMost returns the bounds that follow from small <= large, or with strict, small < large.
func atMost(small, large expr.Expr, strict bool) []Bound {
	if small.Type().IsTimestamp() && large.Type().IsTimestamp() {
		return difference{small, large, Tick}.atMost(expr.Interval(0), strict)
	}
	if call, ok := small.(*expr.Call); ok && call.Name == "ABS" {
		if d, ok := asDifference(call.Args[0]); ok {
			return append(d.atMost(large, strict), d.negated().atMost(large, strict)...)
		}
	}
	if d, ok := asDifference(small); ok {
		return d.atMost(large, strict)
	}
	if d, ok := asDifference(large); ok {
		return d.negated().atMost(negate(small), strict)
	}
	return nil
}

func negate(e expr.Expr) expr.Expr {
	return expr.Fold(&expr.Call{Name: expr.Negate, Args: []expr.Expr{e}, Of: e.Type()}, expr.Env{})
}

// difference is to - from, in whole units, rounded towards zero.
type difference struct {
	to, from expr.Expr
	unit     time.Duration
}

var units = map[string]time.Duration{
	"MICROSECOND": time.Microsecond, "MILLISECOND": time.Millisecond, "SECOND": time.Second,
	"MINUTE": time.Minute, "HOUR": time.Hour, "DAY": 24 * time.Hour, "WEEK": 7 * 24 * time.Hour,
}

func asDifference(e expr.Expr) (d difference, ok bool) {
	call, ok := e.(*expr.Call)
	switch {
	case !ok:
		return d, false
	case call.Name == expr.Negate:
		d, ok = asDifference(call.Args[0])
		return d.negated(), ok
	case call.Name == expr.Subtract:
		d = difference{call.Args[0], call.Args[1], Tick}
	case call.Name == "TIMESTAMPDIFF":
		d = difference{call.Args[2], call.Args[1], units[call.Args[0].(*expr.Literal).Value.Bytes]}
	}
	return d, d.unit != 0 && d.to.Type().IsTimestamp() && d.to.Type().Kind == d.from.Type().Kind
}

func (d difference) negated() difference { return difference{d.from, d.to, d.unit} }

// atMost returns the bound that follows from d <= limit, or with strict, d < limit.
func (d difference) atMost(limit expr.Expr, strict bool) []Bound {
	length, isConstant := constant(limit, d.unit)
	switch {
	case isConstant:
		if strict {
			length -= d.unit
		}
		if length >= 0 {
			length += d.unit - Tick // what rounding may have taken off
		}
	case expr.IsLiteral(limit):
		return nil
	case limit.Type().Kind == types.KindInterval:
		d.from = add(expr.Add, d.from, limit)
	case limit.Type().IsInteger():
		scaled := &expr.Call{Name: expr.Multiply, Args: []expr.Expr{expr.Interval(d.unit), limit}, Of: types.Interval}
		d.from, length = add(expr.Add, d.from, scaled), d.unit-Tick
	default:
		return nil
	}
	to, toOffset := Split(d.to)
	from, fromOffset := Split(d.from)
	return []Bound{{Time: to, Base: from, Offset: length + fromOffset - toOffset}}
}
