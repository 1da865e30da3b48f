package reorder

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

// mostMembers is the most inputs of one multi-way join. Each has a probe for every other.
const mostMembers = 32

// multiJoin is a way to join some orders, its parts, in one operator.
type multiJoin struct {
	*graph
	// parts are in the order written, and members has all of each one's plan but its input.
	parts   []*order
	members []plan.Member
	// conjuncts are the conditions that no part tests by itself.
	conjuncts []conjunct
	// held is the share of each part's rows that is stored at once.
	held     []float64
	windowed bool
	reason   string
}

// fusable reports whether a join can be part of a multi-way join.
func (o *order) fusable() bool {
	return o.left != nil && o.symmetric() && o.hashable && (!o.right.dependent() || o.right.relation.kind == plan.Left)
}

func (o *order) hasMultiJoin() bool {
	return o.multi != nil || o.left != nil && (o.left.hasMultiJoin() || o.right.hasMultiJoin())
}

// fuse returns the cheapest way to run a tree of two-way joins, in which adjacent ones may become a multi-way
// join. It also returns the parts that the tree would add to such a join above it.
func (g *graph) fuse(o *order) (best *order, parts []*order) {
	if o.left == nil {
		return o, []*order{o}
	}
	left, leftParts := g.fuse(o.left)
	right, rightParts := g.fuse(o.right)
	twoWay, _ := g.join(left, right)
	parts = slices.Concat(leftParts, rightParts)
	if !o.fusable() || len(parts) > mostMembers {
		return &twoWay, []*order{&twoWay}
	}
	m := g.streams
	if len(parts) < 3 && !m.forced {
		return &twoWay, parts
	}
	fused, obstacle := g.multiWay(o, parts)
	if fused == nil {
		m.obstacle = obstacle
		return &twoWay, parts
	}
	if m.forced || cmp.Or(m.compareShapes(fused, &twoWay), cmp.Compare(fused.work, twoWay.work)) < 0 {
		return fused, parts
	}
	return &twoWay, parts
}

// multiWay plans the parts of a tree of two-way joins as one operator, or says why that cannot be done.
func (g *graph) multiWay(tree *order, parts []*order) (fused *order, obstacle string) {
	if g.streams.NoMultiJoin {
		return nil, string(plan.MultiJoinName) + " is in 'table.exec.disabled-operators'"
	}
	j := &multiJoin{graph: g, members: make([]plan.Member, len(parts)), held: slices.Repeat([]float64{1}, len(parts))}
	j.parts = slices.SortedFunc(slices.Values(parts), func(a, b *order) int {
		return a.relations.first() - b.relations.first()
	})
	fused = &order{relations: tree.relations, rows: tree.rows, connected: true, multi: j}
	fused.flow = flow{streams: tree.streams, width: tree.width, churn: tree.churn, stores: 1}
	for i, part := range j.parts {
		j.members[i].Optional = part.dependent()
		fused.updating = fused.updating || part.updating
		fused.crosses, fused.stores = fused.crosses+part.crosses, fused.stores+part.stores
		fused.work, fused.partial = fused.work+part.work, fused.partial+part.partial
	}
	anchor, obstacle := j.planFreeing(fused)
	if obstacle != "" {
		return nil, obstacle
	}
	j.collectConjuncts(tree.relations)
	fused.work += j.planPaths(anchor) + cost.Give(fused.rows*fused.churn, fused.width)
	for i, part := range j.parts {
		fused.work += cost.Keep(part.rows*part.churn, j.held[i]*part.rows, part.width, len(j.members[i].Indexes))
	}
	j.reason = fmt.Sprintf("it stores each input once, and costs less than two-way joins that would also store "+
		"partial results (estimated rows: %.0f); each input probes the others by fewest estimated rows",
		max(tree.partial-fused.partial, 1))
	if g.streams.forced {
		j.reason = "hint " + plan.MultiJoinHint + "; each input probes the others by fewest estimated rows"
	}
	return fused, ""
}

// noAnchor says that padded rows, if there are any, come at once and are retracted.
const noAnchor = -1

// planFreeing sets what frees each part's rows, and what that leaves of the result's event times. If padded
// rows must wait until no partner can come, it returns the anchor: the part whose expiring rows give them.
func (j *multiJoin) planFreeing(fused *order) (anchor int, obstacle string) {
	m := j.streams
	optional, timed := 0, 0
	for _, part := range j.parts {
		if part.dependent() {
			optional++
			if !fused.updating && j.padsOnExpiry(part) {
				timed++
			}
		}
	}
	hasTTL := m.TTL || slices.ContainsFunc(j.parts, func(p *order) bool { return len(p.hints(plan.LeftSide)) > 0 })
	switch {
	case timed > 0 && !m.forced:
		return noAnchor, "it would give padded rows at other times than two-way joins do"
	case optional > 0 && timed == optional:
		return j.planAnchor(fused)
	case optional > 0 && hasTTL:
		return noAnchor, "after a time to live, it could not tell which rows of a LEFT JOIN it had padded"
	case optional > 0 || fused.updating:
		fused.updating = true
	case m.sharesWindows(j.parts...):
		j.freeByWindow(fused)
	default:
		for i := range j.parts {
			if bounds, ok := j.boundsOnOthers(i); ok {
				j.freeBy(fused, i, bounds)
			}
		}
	}
	return noAnchor, ""
}

// padsOnExpiry reports whether a left join's condition bounds the event time of its right side.
func (j *multiJoin) padsOnExpiry(optional *order) bool {
	index := optional.relations.first()
	return j.streams.punctual.has(index) && slices.ContainsFunc(j.streams.bounds[index], func(b bound) bool {
		return b.source == index && !b.inferred
	})
}

// boundBetween returns the best bound that one part's rows put on the event time of another's, or nil.
func (j *multiJoin) boundBetween(own, other *order) *bound {
	// Within a larger part, a dependent relation may be padded, and its NULL bounds nothing.
	neverPadded := func(part *order, relations set) bool {
		for i := range relations.each {
			if j.relations[i].origin != nil && !part.dependent() {
				return false
			}
		}
		return true
	}
	return j.streams.tightest(own, other, func(b *bound) bool {
		return neverPadded(own, b.needs) && neverPadded(other, only(b.limited))
	})
}

// boundsOnOthers returns the bound that a part puts on each of the others, if it bounds them all.
func (j *multiJoin) boundsOnOthers(part int) (bounds []bound, ok bool) {
	for other := range j.parts {
		if other == part {
			continue
		}
		b := j.boundBetween(j.parts[part], j.parts[other])
		if b == nil {
			return nil, false
		}
		bounds = append(bounds, *b)
	}
	return bounds, true
}

// freeBy has a part's rows expire when the watermark has passed all the bounds.
func (j *multiJoin) freeBy(fused *order, part int, bounds []bound) {
	slices.SortStableFunc(bounds, func(a, b bound) int { return cmp.Compare(b.Offset, a.Offset) })
	var latest []expr.Expr
	for i, b := range bounds {
		if !slices.ContainsFunc(bounds[:i], func(wider bound) bool { return expr.Same(wider.Base, b.Base) }) {
			latest = append(latest, b.Latest())
		}
	}
	widest, store := &bounds[0], &j.members[part].Store
	store.Expiry, j.held[part] = latest[0], j.streams.held(widest)
	if len(latest) > 1 {
		store.Expiry = &expr.Call{Name: "GREATEST", Args: latest, Of: timebound.Shift(widest.Base, 1).Type()}
	} else if widest.fromTime && widest.needs.within(j.parts[part].times) {
		fused.times = fused.times.with(j.parts[part].times)
	}
}

// planAnchor finds the part that bounds all the others soonest. Once one of its rows expires, all that row's
// partners have come. They must stay until then, since nothing else remembers which of them matched.
func (j *multiJoin) planAnchor(fused *order) (anchor int, obstacle string) {
	anchor = noAnchor
	var final bound
	for i, part := range j.parts {
		bounds, ok := j.boundsOnOthers(i)
		if !ok || part.dependent() || slices.ContainsFunc(bounds, func(b bound) bool {
			return !b.fromTime || !b.needs.within(part.times) || !expr.Same(b.Base, bounds[0].Base)
		}) {
			continue
		}
		widest := slices.MaxFunc(bounds, func(a, b bound) int { return cmp.Compare(a.Offset, b.Offset) })
		if anchor == noAnchor || widest.Offset < final.Offset {
			anchor, final = i, widest
		}
	}
	if anchor == noAnchor {
		return noAnchor, "a LEFT JOIN has a time bound, but no input's event time bounds those of all the others"
	}
	final.Offset = max(final.Offset, 0)
	for i, part := range j.parts {
		if i == anchor {
			j.freeBy(fused, i, []bound{final})
		} else if b := j.boundBetween(part, j.parts[anchor]); b != nil && expr.Same(b.Time, final.Base) {
			longer := *b
			longer.Offset = timebound.Sum(b.Offset, final.Offset)
			j.freeBy(fused, i, []bound{longer})
		}
	}
	return anchor, ""
}

// freeByWindow has the rows of all parts expire as their common window closes.
func (j *multiJoin) freeByWindow(fused *order) {
	for _, class := range j.classes {
		expiries := make([]expr.Expr, 0, len(j.parts))
		var first time.Duration
		for i, part := range j.parts {
			m := representative(class, part.windowed)
			if m == nil || !m.namesWindow {
				break
			}
			after, _ := j.closesAfter(m.column)
			if i > 0 && after != first {
				break
			}
			first, expiries = after, append(expiries, timebound.Shift(m.column, after-timebound.Tick))
		}
		if len(expiries) < len(j.parts) {
			continue
		}
		j.windowed = true
		for i, part := range j.parts {
			j.members[i].Store.Expiry, j.held[i] = expiries[i], 1.0/horizonInBounds
			fused.times, fused.windowed = fused.times.with(part.times), fused.windowed.with(part.windowed)
		}
		return
	}
}

// build makes the plan node.
func (j *multiJoin) build(pos diag.Pos) plan.Node {
	node := &plan.MultiJoin{Members: slices.Clone(j.members), Windowed: j.windowed, Reason: j.reason}
	node.Pos, node.Streaming = pos, true
	for i, part := range j.parts {
		node.Members[i].Input, node.Members[i].Hints = j.graph.build(part, pos), part.hints(plan.LeftSide)
		node.Output = append(node.Output, node.Members[i].Input.Columns()...)
	}
	return node
}
