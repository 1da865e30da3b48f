package reorder

import (
	"math"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/planner/internal/rewrite"
)

const (
	// mostChained is the most relations among which bounds are inferred. There can be one for each pair.
	mostChained = 64
	// everyRow is the source of a bound that no left, semi or anti join's condition has a part in.
	everyRow = -1
	// horizonInBounds is how many times its longest time bound a run's streams are taken to last. Statistics do
	// not say, and only the ratios matter.
	horizonInBounds = 10
)

// bound limits a column of one relation by the columns of others.
type bound struct {
	timebound.Bound
	// limited is the relation of Time, and needs are those of Base.
	limited int
	needs   set
	// source is the dependent relation whose partners alone meet the bound, or everyRow.
	source int
	// fromTime says that Base is an event time, and inferred that the query does not state the bound.
	fromTime, inferred bool
}

func (g *graph) isEventTime(e expr.Expr) bool {
	column, ok := e.(*expr.Column)
	return ok && slices.Contains(g.relations[g.owners[column.ID]].node.Props().TimeColumns, column.ID)
}

// statedBy returns the bounds on columns that a condition implies.
func (g *graph) statedBy(c condition, source int) (bounds []bound) {
	for _, b := range timebound.Implied(c.expr) {
		if column, ok := b.Time.(*expr.Column); ok && !expr.NeedsGuard(c.expr) {
			bounds = append(bounds, bound{
				Bound: b, limited: g.owners[column.ID], needs: g.reads(b.Base), source: source,
				fromTime: g.isEventTime(b.Base),
			})
		}
	}
	return bounds
}

// findBounds returns the bounds that other relations put on each relation's event time.
func (g *graph) findBounds() [][]bound {
	var stated []bound
	for _, c := range slices.Concat(g.conditions, g.equalities) {
		stated = append(stated, g.statedBy(c, everyRow)...)
	}
	for i, r := range g.relations {
		for _, c := range r.conjuncts {
			stated = append(stated, g.statedBy(c, i)...)
		}
	}
	bounds := make([][]bound, len(g.relations))
	for _, b := range slices.Concat(stated, g.infer(stated)) {
		concerns := b.source == everyRow || b.source == b.limited || b.needs == only(b.source)
		if concerns && g.isEventTime(b.Time) && b.needs.size() > 0 && !b.needs.has(b.limited) {
			bounds[b.limited] = append(bounds[b.limited], b)
		}
	}
	return bounds
}

// infer follows the stated bounds from each event time. A dependent relation's condition holds only where that
// relation has a partner, so a chain uses it only to reach that relation, or if its start implies such a partner.
//
// No chain goes through an input that updates. Its join frees nothing by time, so late rows would be lost in vain.
func (g *graph) infer(stated []bound) (inferred []bound) {
	if len(g.relations) > mostChained {
		return nil
	}
	stated = slices.DeleteFunc(slices.Clone(stated), func(b bound) bool {
		return g.relations[b.limited].node.Props().Updating
	})
	for i, r := range g.relations {
		var links []timebound.Bound
		present := g.present(i)
		for _, b := range stated {
			if b.source == everyRow || b.source == b.limited || present.has(b.source) {
				links = append(links, b.Bound)
			}
		}
		for _, base := range r.node.Columns() {
			if !g.isEventTime(base) {
				continue
			}
			for _, found := range timebound.Chain(base, links) {
				b := bound{Bound: found, needs: only(i), source: everyRow, fromTime: true, inferred: true}
				b.limited = g.owners[found.Time.(*expr.Column).ID]
				if g.relations[b.limited].origin != nil {
					b.source = b.limited
				} else if r.origin != nil {
					b.source = i
				}
				inferred = append(inferred, b)
			}
		}
	}
	return inferred
}

// present returns the dependent relations that cannot be padded in a row in which the given one is not.
func (g *graph) present(relation int) (relations set) {
	for i := relation; i >= 0; i-- { // a condition reads only earlier relations
		if g.relations[i].origin == nil || i != relation && !relations.has(i) {
			continue
		}
		relations = relations.with(only(i))
		for _, c := range g.relations[i].conjuncts {
			for other := range g.reads(c.expr).each {
				r := &g.relations[other]
				if other != i && r.origin != nil && rewrite.RejectsNulls(c.expr, expr.SetOf(r.node.Columns())) {
					relations = relations.with(only(other))
				}
			}
		}
	}
	return relations
}

// losingLateRows returns the relations whose late rows are left out: the append-only streams that a time
// bound ties to another. It goes by the conditions alone, so no order of joins can change it.
func (g *graph) losingLateRows(bounds [][]bound) (losing set) {
	for _, b := range slices.Concat(bounds...) {
		var streams set
		updating := false
		for i := range b.needs.each {
			p := g.relations[i].node.Props()
			updating = updating || p.Updating
			if p.Streaming {
				streams = streams.with(only(i))
			}
		}
		// An outer join needs the bound to pad its rows for good, even if the bound comes from a table.
		if !updating && (streams.size() > 0 || b.source == b.limited) {
			losing = losing.with(streams).with(only(b.limited))
		}
	}
	return losing
}

// weighBounds sets the horizon, and has each time bound select pairs in proportion to its width.
func (g *graph) weighBounds() {
	m := g.streams
	m.horizon = time.Second
	for _, b := range slices.Concat(m.bounds...) {
		if !b.inferred {
			m.horizon = max(m.horizon, horizonInBounds*min(b.Offset.Abs(), math.MaxInt64/horizonInBounds))
		}
	}
	weigh := func(conditions []condition) (product float64) {
		product = 1
		for i := range conditions {
			if width, ok := m.widthAround(g.statedBy(conditions[i], everyRow)); ok && !conditions[i].hashable {
				conditions[i].selectivity = math.Sqrt(m.share(width)) // the opposite bound has the other half
			}
			product *= conditions[i].selectivity
		}
		return product
	}
	weigh(g.conditions)
	for i := range g.relations {
		g.relations[i].on.selectivity = weigh(g.relations[i].conjuncts)
	}
}

// widthAround returns the length of the range that a bound and its opposite allow.
func (m *streamModel) widthAround(stated []bound) (time.Duration, bool) {
	for _, b := range stated {
		for other := range b.needs.each {
			for _, opposite := range m.bounds[other] {
				if expr.Same(opposite.Time, b.Base) && expr.Same(opposite.Base, b.Time) {
					return b.Offset + opposite.Offset, true
				}
			}
		}
	}
	return 0, false
}

// share returns the part of a stream's rows that come within a length of time.
func (m *streamModel) share(length time.Duration) float64 {
	const least = 1e-4
	return min(max(float64(length)/float64(m.horizon), least), 1)
}

// held returns the share of an input's rows that are stored at once, if a bound frees them.
func (m *streamModel) held(b *bound) float64 {
	switch {
	case b == nil:
		return 1
	case b.fromTime:
		return m.share(b.Offset)
	default:
		return 1.0 / horizonInBounds
	}
}

// tightest returns the best usable bound that the rows of own put on an event time of other, or nil. One from an
// event time is best, since it keeps that time usable.
func (m *streamModel) tightest(own, other *order, usable func(*bound) bool) (best *bound) {
	keepsTime := func(b *bound) bool { return b.fromTime && b.needs.within(own.times) }
	for limited := range other.times.each {
		for i := range m.bounds[limited] {
			b := &m.bounds[limited][i]
			if !b.needs.within(own.relations) || !m.punctual.has(limited) || !usable(b) {
				continue
			}
			if best == nil || keepsTime(b) && (!keepsTime(best) || b.Offset < best.Offset) {
				best = b
			}
		}
	}
	return best
}

// freeing returns, for each side of a join, the bound that frees its rows, or nil.
func (m *streamModel) freeing(o *order) (bounds [2]*bound) {
	if !o.symmetric() || o.updating {
		return bounds
	}
	usable := func(b *bound) bool { return b.source == everyRow }
	if o.right.dependent() {
		usable = func(b *bound) bool { return !b.inferred && b.source != everyRow && o.right.relations.has(b.source) }
	}
	bounds[plan.LeftSide] = m.tightest(o.left, o.right, usable)
	bounds[plan.RightSide] = m.tightest(o.right, o.left, usable)
	return bounds
}
