package expr

import (
	"slices"

	"github.com/streamsql/streamsql/internal/types"
)

// isClock reports whether a call gives the present time or date. PROCTIME and CURRENT_ROW_TIMESTAMP do not count:
// they are the time at which a row came.
func isClock(c *Call) bool {
	return slices.Contains([]string{"NOW", "CURRENT_TIMESTAMP", "LOCALTIMESTAMP", "CURRENT_DATE"}, c.Name)
}

// ReadsClock reports whether e calls NOW or the like.
func ReadsClock(e Expr) bool { return anyCall(e, isClock) }

// AtInstant returns e as it is when the clock shows an instant, which is a TIMESTAMP_LTZ.
func AtInstant(e, instant Expr) Expr {
	return Rewrite(e, func(part Expr) Expr {
		if call, ok := part.(*Call); ok && isClock(call) {
			return &Call{Name: Cast, Args: []Expr{instant}, Of: call.Of}
		}
		return part
	})
}

// Turns takes apart how a condition depends on the clock. For a given row, each part that it returns changes its
// value once at most as time passes, and the condition changes only when a part does. It returns false if the
// condition has another form, or is not deterministic at a given instant.
func Turns(condition Expr) (parts []Expr, ok bool) {
	call, isCall := condition.(*Call)
	if !isCall || !ReadsClock(call) {
		return nil, Deterministic(condition)
	}
	switch call.Name {
	case And, Or, Not, IsTrue, IsFalse, IsNotTrue, IsNotFalse:
		return turnsOfArguments(call)
	case Less, LessOrEqual, Greater, GreaterOrEqual:
		return []Expr{call}, movesByOneArgument(call)
	case Equal, NotEqual, NotDistinct:
		below, above := *call, *call
		below.Name, above.Name = Less, Greater
		return []Expr{&below, &above}, movesByOneArgument(call)
	default:
		return nil, false
	}
}

// turnsOfArguments keeps each part behind the earlier arguments of an AND or an OR, which may guard it.
func turnsOfArguments(call *Call) (parts []Expr, ok bool) {
	var guards []Expr
	for _, arg := range call.Args {
		own, ok := Turns(arg)
		if !ok {
			return nil, false
		}
		for _, part := range own {
			if len(guards) > 0 {
				part = &Call{Name: call.Name, Args: append(slices.Clip(guards), part), Of: call.Of}
			}
			parts = append(parts, part)
		}
		if len(own) == 0 {
			guards = append(guards, arg)
		}
	}
	return parts, true
}

// movesByOneArgument reports whether one argument of a call is monotonic, and the others stay as they are.
func movesByOneArgument(call *Call) bool {
	moving := slices.DeleteFunc(slices.Clone(call.Args), Deterministic)
	return len(moving) == 1 && monotonic(moving[0])
}

// monotonic reports whether e goes only one way as time passes, apart from the changes of a zone's clocks.
func monotonic(e Expr) bool {
	call, ok := e.(*Call)
	if !ok || call.Of.Kind == types.KindTime || call.Of.Kind == types.KindString {
		return false
	}
	switch call.Name {
	case Add, Subtract, Multiply, Negate, Cast, Clamp, Coalesce,
		"FLOOR", "CEIL", "LAST_DAY", "LEAST", "GREATEST", "TIMESTAMPDIFF":
		return movesByOneArgument(call)
	case Divide:
		return Deterministic(call.Args[1]) && monotonic(call.Args[0])
	case "EXTRACT":
		field := unitName(call, 0)
		return (field == "EPOCH" || field == "YEAR") && monotonic(call.Args[1])
	default:
		return isClock(call)
	}
}

// Lapses reports whether a condition that Turns accepts is known to be false from some time on, for every row.
func Lapses(condition Expr) bool {
	c, ok := AsComparison(condition)
	if ok && !ReadsClock(c.Left) {
		c = c.Mirror()
	}
	return ok && (c.Operator == Less || c.Operator == LessOrEqual || c.Operator == Equal) && rises(c.Left)
}

// rises reports whether a monotonic expression is known to rise without bound.
func rises(e Expr) bool {
	call, ok := e.(*Call)
	if !ok {
		return false
	}
	switch call.Name {
	case Subtract:
		return rises(call.Args[0])
	case "TIMESTAMPDIFF":
		return rises(call.Args[2])
	case Add, Cast, "FLOOR", "CEIL", "EXTRACT":
		return slices.ContainsFunc(call.Args, rises)
	default:
		return isClock(call)
	}
}
