package reorder

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

// mostExhaustive is the most relations whose every order is tried, which takes 3^n steps.
const mostExhaustive = 10

// order is a way to join some relations: one relation, a join of two orders, or a multi-way join.
type order struct {
	relations   set
	relation    *relation
	left, right *order
	multi       *multiJoin
	// candidates is how many pairs agree on the keys.
	rows, candidates, work float64
	// connected is false for a cross product, and hashable is true for a join that has a key.
	connected, hashable bool
	// flow is set in a run of streams.
	flow
}

// dependent reports whether the order is the right side of a left, semi or anti join.
func (o *order) dependent() bool { return o.relation != nil && o.relation.origin != nil }

// hints returns those that name the order's one relation, for a join that has it on a side.
func (o *order) hints(side plan.Side) (hints []plan.Hint) {
	if o.relation != nil {
		for _, hint := range o.relation.hints {
			hint.Side = side
			hints = append(hints, hint)
		}
	}
	return hints
}

func (g *graph) leaf(index int) *order {
	r := &g.relations[index]
	leaf := &order{relations: only(index), relation: r, rows: r.rows}
	if g.streams != nil {
		leaf.flow = g.streams.describe(index, r)
	}
	return leaf
}

func (g *graph) leaves() []*order {
	leaves := make([]*order, len(g.relations))
	for i := range leaves {
		leaves[i] = g.leaf(i)
	}
	return leaves
}

func (g *graph) search() *order {
	if len(g.relations) <= mostExhaustive {
		return g.exhaustive(g.leaves())
	}
	return g.greedy(g.leaves(), preferConnectedAndSmall)
}

// better reports whether one order of some relations is to be preferred to another.
func (g *graph) better(a, b *order) bool {
	if g.streams != nil {
		if shape := g.streams.compareShapes(a, b); shape != 0 {
			return shape < 0
		}
	}
	return a.work < b.work
}

// exhaustive finds the cheapest order of every subset, smaller ones first.
func (g *graph) exhaustive(leaves []*order) *order {
	best := make([]*order, 1<<len(leaves))
	for i, leaf := range leaves {
		best[1<<i] = leaf
	}
	for subset := range best {
		// Each split is met once, with the subset's first relation on the left.
		rest := subset & (subset - 1)
		for right := rest; right > 0; right = (right - 1) & rest {
			if best[subset^right] == nil || best[right] == nil {
				continue
			}
			joined, ok := g.join(best[subset^right], best[right])
			if ok && (best[subset] == nil || g.better(&joined, best[subset])) {
				best[subset] = new(joined)
			}
		}
	}
	return best[len(best)-1]
}

// greedy keeps making the join that ranks first.
func (g *graph) greedy(leaves []*order, rank func(a, b *order) int) *order {
	var parts []*order
	var choices []*order
	add := func(part *order) {
		for _, other := range parts {
			if joined, ok := g.join(other, part); ok {
				choices = append(choices, new(joined))
			}
		}
		parts = append(parts, part)
	}
	for _, leaf := range leaves {
		add(leaf)
	}
	for len(parts) > 1 {
		chosen := slices.MinFunc(choices, rank)
		used := func(part *order) bool { return part == chosen.left || part == chosen.right }
		parts = slices.DeleteFunc(parts, used)
		choices = slices.DeleteFunc(choices, func(o *order) bool { return used(o.left) || used(o.right) })
		add(chosen)
	}
	return parts[0]
}

// preferConnectedAndSmall ranks the join with the fewest rows first, and a cross product last.
func preferConnectedAndSmall(a, b *order) int {
	switch {
	case a.connected == b.connected:
		return cmp.Compare(a.rows, b.rows)
	case a.connected:
		return -1
	default:
		return 1
	}
}

// join estimates the join of two orders, and reports whether it is legal.
func (g *graph) join(left, right *order) (order, bool) {
	if left.dependent() {
		left, right = right, left
	}
	joined := order{relations: left.relations.with(right.relations), left: left, right: right}
	joined.rows, joined.candidates = left.rows*right.rows, left.rows*right.rows
	if right.dependent() {
		on := right.relation.on
		if left.dependent() || !on.needs.within(joined.relations) || right.streams > 0 && left.streams == 0 {
			return joined, false
		}
		joined.rows = cost.JoinRows(right.relation.kind, left.rows, right.rows, joined.rows*on.selectivity)
		joined.connected = true
		for i := range right.relation.conjuncts {
			joined.narrowByKey(&right.relation.conjuncts[i])
		}
	}
	for _, class := range g.classes {
		a, b := representative(class, left.relations), representative(class, right.relations)
		if a != nil && b != nil {
			values := max(min(a.distinct, left.rows), min(b.distinct, right.rows))
			joined.rows, joined.candidates = joined.rows/values, joined.candidates/values
			joined.connected, joined.hashable = true, true
		}
	}
	for i := range g.conditions {
		if c := &g.conditions[i]; joined.tests(c) {
			joined.rows, joined.connected = joined.rows*c.selectivity, true
			joined.narrowByKey(c)
		}
	}
	joined.rows = cost.Clamp(joined.rows)
	build, probe := min(left.rows, right.rows), max(left.rows, right.rows)
	joined.work = left.work + right.work + joined.rows
	if joined.hashable {
		joined.work += cost.Hash(build, probe, joined.rows, 0)
	} else {
		joined.work += cost.BlockLoop(build, probe)
	}
	if g.streams != nil {
		g.streams.weigh(&joined)
	}
	return joined, true
}

func (o *order) narrowByKey(c *condition) {
	if c.hashable {
		o.hashable, o.candidates = true, o.candidates*c.selectivity
	}
}

// tests reports whether this is the first join that has all that the condition needs. A condition on
// one relation, which only a guard keeps out of it, waits for that relation's first join.
func (o *order) tests(c *condition) bool {
	testedBelow := func(input *order) bool { return input.relation == nil && c.needs.within(input.relations) }
	return c.needs.within(o.relations) && !testedBelow(o.left) && !testedBelow(o.right)
}

// build makes the plan for an order.
func (g *graph) build(o *order, pos diag.Pos) plan.Node {
	if o.relation != nil {
		return tree.Filter(o.relation.node, g.equalitiesWithin(o.relations)...)
	}
	if o.multi != nil {
		return o.multi.build(pos)
	}
	var conditions []expr.Expr
	for _, class := range g.classes {
		a, b := representative(class, o.left.relations), representative(class, o.right.relations)
		if a != nil && b != nil {
			conditions = append(conditions, equate(a, b))
		}
	}
	for i := range g.conditions {
		if o.tests(&g.conditions[i]) {
			conditions = append(conditions, g.conditions[i].expr)
		}
	}
	join := &plan.Join{Properties: plan.Properties{Pos: pos, Streaming: o.streams > 0}}
	join.Hints = append(o.left.hints(plan.LeftSide), o.right.hints(plan.RightSide)...)
	join.Sides = [2]plan.Node{g.build(o.left, pos), g.build(o.right, pos)}
	if !o.right.dependent() {
		join.Condition = expr.Conjoin(append(conditions, g.inferredBounds(o)...)...)
		return join
	}
	right := o.right.relation
	join.Pos, join.Kind, join.Condition = right.origin.Pos, right.kind, right.on.expr
	return tree.Filter(join, conditions...)
}

// inferredBounds spells the time bounds that free the rows of an inner join, where the query only implies them.
func (g *graph) inferredBounds(o *order) (conditions []expr.Expr) {
	if g.streams == nil {
		return nil
	}
	for _, b := range g.streams.freeing(o) {
		if b != nil && b.inferred {
			conditions = append(conditions, b.Condition())
		}
	}
	return conditions
}

// equalitiesWithin equates the members of each class that belong to one relation.
func (g *graph) equalitiesWithin(relation set) []expr.Expr {
	var equalities []expr.Expr
	for _, class := range g.classes {
		first := representative(class, relation)
		for i := range class {
			if m := &class[i]; m != first && relation.has(m.relation) {
				equalities = append(equalities, equate(first, m))
			}
		}
	}
	return equalities
}

func equate(a, b *member) expr.Expr {
	return expr.Comparison{Operator: expr.Equal, Left: a.column, Right: b.column}.Expr()
}
