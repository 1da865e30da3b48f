package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/types"
)

// Overlap says that each side's Low is at most the other side's High. Each such pair is stored alike, or is nil
// and says nothing. A point has one expression for both ends.
type Overlap struct {
	Low, High [2]expr.Expr
	// Equal says more: both sides are points, and they are equal.
	Equal bool
}

// Overlaps returns ways to search for a row's partners, one of which holds of every pair that meets Condition.
// There are several for an OR, and none if the condition gives nothing to search by.
func (j *Join) Overlaps() []Overlap {
	overlaps, _ := bestOverlaps(j.Condition, j.SideColumns())
	return overlaps
}

// These rank overlaps by how few rows they are likely to leave. A time bound has often freed the rest already.
const (
	noOverlap = iota
	oneEnd
	twoEnds
	timeBand
	valueBand
	equality
)

func bestOverlaps(condition expr.Expr, sides [2]expr.ColumnSet) (best []Overlap, rank int) {
	const mostAlternatives, mostCompared = 8, 16
	consider := func(overlaps []Overlap, own int) {
		if own > rank && len(overlaps) <= mostAlternatives {
			best, rank = overlaps, own
		}
	}
	// atMost has, for each side, the comparisons in which it is the lesser. Their Left is that side's.
	var atMost [2][]expr.Comparison
	for _, conjunct := range expr.Conjuncts(condition) {
		if branches := branchesOf(conjunct); len(branches) > 0 && len(branches) <= mostAlternatives {
			consider(alternatives(branches, sides))
		}
		for _, c := range impliedComparisons(conjunct) {
			c, across := c.Across(sides[LeftSide], sides[RightSide])
			switch {
			case !across:
			case c.Operator == expr.Equal:
				point := [2]expr.Expr{c.Left, c.Right}
				consider([]Overlap{{Low: point, High: point, Equal: true}}, equality)
			case !hasScalarOrder(c.Left.Type()):
			case c.Operator == expr.Less || c.Operator == expr.LessOrEqual:
				atMost[LeftSide] = append(atMost[LeftSide], c)
			case c.Operator == expr.Greater || c.Operator == expr.GreaterOrEqual:
				atMost[RightSide] = append(atMost[RightSide], c.Mirror())
			}
		}
	}
	for side, comparisons := range atMost {
		atMost[side] = append(comparisons[:min(len(comparisons), mostCompared)], expr.Comparison{})
	}
	for _, left := range atMost[LeftSide] {
		for _, right := range atMost[RightSide] {
			o := Overlap{Low: [2]expr.Expr{left.Left, right.Left}, High: [2]expr.Expr{right.Right, left.Right}}
			consider([]Overlap{o}, o.rank())
		}
	}
	return best, rank
}

// branchesOf returns the operands of an OR, or the equalities of an IN list.
func branchesOf(condition expr.Expr) (branches []expr.Expr) {
	call, ok := condition.(*expr.Call)
	switch {
	case ok && call.Name == expr.Or:
		return call.Args
	case ok && call.Name == expr.In:
		for _, item := range call.Args[1:] {
			branches = append(branches, expr.Comparison{Operator: expr.Equal, Left: call.Args[0], Right: item}.Expr())
		}
	}
	return branches
}

func alternatives(branches []expr.Expr, sides [2]expr.ColumnSet) (all []Overlap, rank int) {
	rank = equality
	for _, branch := range branches {
		overlaps, own := bestOverlaps(branch, sides)
		all, rank = append(all, overlaps...), min(rank, own)
	}
	return all, rank
}

func hasScalarOrder(t types.Type) bool {
	storage := t.Storage()
	return storage == types.StoreInt || storage == types.StoreFloat || storage == types.StoreDecimal ||
		storage == types.StoreBytes
}

func (o Overlap) rank() int {
	isPoint := func(side Side) bool { return expr.Same(o.Low[side], o.High[side]) }
	switch left, right := o.Low[LeftSide], o.Low[RightSide]; {
	case left == nil && right == nil:
		return noOverlap
	case left == nil || right == nil:
		return oneEnd
	case !slices.ContainsFunc(BothSides[:], isPoint) && !o.readsAlike():
		return twoEnds
	case left.Type().IsTimestamp() && right.Type().IsTimestamp():
		return timeBand
	default:
		return valueBand
	}
}

// readsAlike reports whether both ends of some side come from the same columns, as those of a distance do.
func (o Overlap) readsAlike() bool {
	return slices.ContainsFunc(BothSides[:], func(side Side) bool {
		return slices.Equal(expr.IDs(expr.Columns(o.Low[side])), expr.IDs(expr.Columns(o.High[side])))
	})
}

// impliedComparisons returns the comparisons that a conjunct states or implies. Their operands may fail for some
// rows, which then cannot be narrowed down.
func impliedComparisons(conjunct expr.Expr) []expr.Comparison {
	c, ok := expr.AsComparison(conjunct)
	if !ok || !expr.Deterministic(conjunct) {
		return nil
	}
	found := append([]expr.Comparison{c}, distanceBounds(c)...)
	for _, bound := range timebound.Implied(conjunct) {
		found = append(found, expr.Comparison{Operator: expr.LessOrEqual, Left: bound.Time, Right: bound.Latest()})
	}
	return found
}

// distanceBounds turns a - b <= c, a - b >= c and ABS(a - b) <= c, for numbers and a constant, into bounds on a and b.
func distanceBounds(c expr.Comparison) (bounds []expr.Comparison) {
	difference, ok := c.Left.(*expr.Call)
	isUpper := c.Operator == expr.Less || c.Operator == expr.LessOrEqual
	absolute := ok && difference.Name == "ABS" && isUpper
	if absolute {
		difference, ok = difference.Args[0].(*expr.Call)
	}
	if !ok || difference.Name != expr.Subtract || !expr.IsLiteral(c.Right) || !difference.Of.IsNumeric() ||
		!isUpper && c.Operator != expr.Greater && c.Operator != expr.GreaterOrEqual {
		return nil
	}
	add := func(small, large, distance expr.Expr) {
		limit, err := expr.NewCall(expr.Add, large, distance)
		if err == nil {
			limit, err = expr.NewCall(expr.LessOrEqual, small, limit)
		}
		if bound, ok := expr.AsComparison(limit); err == nil && ok {
			bounds = append(bounds, bound)
		}
	}
	a, b, distance := difference.Args[0], difference.Args[1], c.Right
	if !isUpper {
		a, b, distance = b, a, &expr.Call{Name: expr.Negate, Args: []expr.Expr{distance}, Of: distance.Type()}
	}
	if difference.Of.Storage() == types.StoreFloat {
		// The difference may have been rounded down, though by less than its own size.
		size := &expr.Call{Name: "ABS", Args: []expr.Expr{distance}, Of: distance.Type()}
		distance = &expr.Call{Name: expr.Add, Args: []expr.Expr{distance, size}, Of: distance.Type()}
	}
	distance = expr.Fold(distance, expr.Env{})
	add(a, b, distance)
	if absolute {
		add(b, a, distance)
	}
	return bounds
}

// describeOverlaps says, for EXPLAIN, what a streaming join without a key searches by.
func describeOverlaps(overlaps []Overlap) string {
	if len(overlaps) == 0 {
		return "index: none, so each row is tested against every stored row"
	}
	ways := make([]string, len(overlaps))
	for i, o := range overlaps {
		columns := expr.Columns(cmp.Or(o.Low[0], o.High[0]), cmp.Or(o.High[0], o.Low[0]),
			cmp.Or(o.Low[1], o.High[1]), cmp.Or(o.High[1], o.Low[1]))
		ways[i] = clause("a range over ", columns)
		if o.Equal {
			ways[i] = expr.String(o.Low[LeftSide]) + " = " + expr.String(o.Low[RightSide])
		}
	}
	return "index: by " + strings.Join(ways, ", and by ")
}
