package timebound

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
)

// Chain returns the tightest bound by base on each time that the bounds limit, directly or through other
// times: from b <= a + 1 and c <= b + 2, that c <= a + 3.
//
// Bounds that contradict each other get tighter with every pass. No row meets them, so any of those is right.
func Chain(base expr.Expr, bounds []Bound) []Bound {
	found := []Bound{{Time: base, Base: base}}
	place := func(t expr.Expr) int {
		return slices.IndexFunc(found, func(b Bound) bool { return expr.Same(b.Time, t) })
	}
	for pass, changed := 0, true; changed && pass < len(found); pass++ {
		changed = false
		for _, link := range bounds {
			from := place(link.Base)
			if from < 0 {
				continue
			}
			next := Bound{Time: link.Time, Base: base, Offset: Sum(found[from].Offset, link.Offset)}
			switch to := place(link.Time); {
			case next.Offset.Abs() > longest || to == 0:
			case to < 0:
				found, changed = append(found, next), true
			case next.Offset < found[to].Offset:
				found[to], changed = next, true
			}
		}
	}
	return found[1:]
}

// Sum adds the offsets of two bounds. Two strict ones make a strict one, which is a tick looser than it could be.
func Sum(a, b time.Duration) time.Duration {
	if isStrict(a) && isStrict(b) {
		return a + b + Tick
	}
	return a + b
}

// isStrict reports whether an offset stops a tick short of a round time.
func isStrict(offset time.Duration) bool { return (offset+Tick)%time.Millisecond == 0 }

// Condition spells the bound as a comparison.
func (b Bound) Condition() expr.Expr {
	if isStrict(b.Offset) {
		return expr.Comparison{Operator: expr.Less, Left: b.Time, Right: Shift(b.Base, b.Offset+Tick)}.Expr()
	}
	return expr.Comparison{Operator: expr.LessOrEqual, Left: b.Time, Right: b.Latest()}.Expr()
}
