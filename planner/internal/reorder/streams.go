package reorder

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

// Inputs is what ordering a run needs from the planner of its inputs.
type Inputs interface {
	// ClosesAfter reports whether a column names its row's window, and how long after it that window closes.
	ClosesAfter(input plan.Node, column *expr.Column) (time.Duration, bool)
	// AwaitWindow returns an input whose rows come when the window that a column names closes.
	AwaitWindow(input plan.Node, column *expr.Column) plan.Node
	// DropLate returns an input without its late rows, and Punctual reports whether an input has none.
	DropLate(input plan.Node) plan.Node
	Punctual(input plan.Node) bool
}

// Options is what the order of a run of streams depends on, besides the run.
type Options struct {
	Estimator *cost.Estimator
	Inputs    Inputs
	// NoMultiJoin is set if that operator is disabled, and TTL if state has a time to live.
	NoMultiJoin, TTL bool
	Warn             func(format string, args ...any)
}

// streamModel is what is known of a run of streams beyond its graph.
type streamModel struct {
	Options
	// bounds has, for each relation, the bounds on its event time.
	bounds  [][]bound
	horizon time.Duration
	// windows are the sets of relations whose windows are equated.
	windows []set
	// punctual has the relations without late rows, and timesRead those whose event time is read above the run.
	punctual, timesRead set
	endless             bool
	// forced is set by the MULTI_JOIN hint, and obstacle is why a multi-way join could not be made.
	forced   bool
	obstacle string
}

// flow describes the rows of an order in a run of streams.
type flow struct {
	streams  int
	updating bool
	// times has the relations whose event times keep up with the watermark, and windowed those whose rows still
	// come as their window closes.
	times, windowed set
	width           float64
	// churn is how many changes it takes to leave one row.
	churn float64
	// crosses counts the cross products, and stores the operators that store two or more streams.
	crosses, stores int
	// partial is how many rows of partial results are stored.
	partial float64
}

// Streams returns the cheapest plan of a run whose inputs are planned. It may replace those inputs. The joins
// above them are yet to be planned, and must not leave out late rows, which is done at the inputs.
//
// It returns nil, and changes nothing, if the run must be planned as it is written.
func Streams(run *Run, options Options) plan.Node {
	g := newGraph(run, options.Estimator)
	m := &streamModel{Options: options, forced: run.hinted(isMultiJoin)}
	g.streams = m
	if g.padsByWindow() {
		return nil
	}
	g.findClasses()
	g.awaitWindows()
	m.bounds = g.findBounds()
	g.prepareInputs(run)
	g.weighBounds()

	next := 0
	chosen := g.asWritten(run, &next)
	if m.forced || !run.hinted(isOtherHint) {
		for _, candidate := range []*order{chosen, g.search(), g.greedy(g.leaves(), gatherStreams)} {
			if fused, _ := g.fuse(candidate); m.worthChanging(chosen, fused) {
				chosen = fused
			}
		}
	}
	if m.forced && !chosen.hasMultiJoin() {
		m.Warn("hint %s is ignored: %s", plan.MultiJoinHint,
			cmp.Or(m.obstacle, "it needs streams that are joined on equalities, by inner or left joins"))
	}
	return g.build(chosen, run.join.Pos)
}

// prepareInputs leaves out late rows where the query calls for it, and notes what the inputs are then like.
func (g *graph) prepareInputs(run *Run) {
	m, slots := g.streams, run.Inputs()
	losing, output := g.losingLateRows(m.bounds), expr.SetOf(run.join.Columns())
	for i := range g.relations {
		r := &g.relations[i]
		if losing.has(i) {
			r.node = m.Inputs.DropLate(r.node)
		}
		*slots[i] = r.node
		if m.Inputs.Punctual(r.node) {
			m.punctual = m.punctual.with(only(i))
		}
		if slices.ContainsFunc(r.node.Props().TimeColumns, func(id expr.ColumnID) bool { return output[id] }) {
			m.timesRead = m.timesRead.with(only(i))
		}
		m.endless = m.endless || r.node.Props().Endless
	}
}

// closesAfter is Inputs.ClosesAfter for a column of an append-only stream of the run.
func (g *graph) closesAfter(column *expr.Column) (time.Duration, bool) {
	node := g.relations[g.owners[column.ID]].node
	after, ok := g.streams.Inputs.ClosesAfter(node, column)
	return after, ok && !node.Props().Updating
}

// padsByWindow reports whether a left, semi or anti join equates windows. Whether its result updates would
// depend on the joins below it.
func (g *graph) padsByWindow() bool {
	return slices.ContainsFunc(g.relations, func(r relation) bool {
		return slices.ContainsFunc(r.conjuncts, func(c condition) bool {
			a, b, ok := expr.EquatedColumns(c.expr)
			if !ok {
				return false
			}
			_, first := g.closesAfter(a)
			_, second := g.closesAfter(b)
			return first && second
		})
	})
}

// awaitWindows has each stream whose window is equated with another's wait for that window. Which of its rows
// are late is then decided before any join.
func (g *graph) awaitWindows() {
	m := g.streams
	for _, class := range g.classes {
		for i := range class {
			own := &class[i]
			after, isWindow := g.closesAfter(own.column)
			var group set
			for _, other := range class {
				if theirs, ok := g.closesAfter(other.column); isWindow && ok && theirs == after {
					group = group.with(only(other.relation))
				}
			}
			if group.size() < 2 {
				continue
			}
			r := &g.relations[own.relation]
			own.namesWindow, r.node = true, m.Inputs.AwaitWindow(r.node, own.column)
			if !slices.Contains(m.windows, group) {
				m.windows = append(m.windows, group)
			}
		}
	}
}

// asWritten returns the order of a run whose first relation is *next, and moves that past the run.
func (g *graph) asWritten(run *Run, next *int) *order {
	if run.join == nil {
		*next++
		return g.leaf(*next - 1)
	}
	left := g.asWritten(run.left, next)
	joined, _ := g.join(left, g.asWritten(run.right, next))
	return &joined
}

// describe returns the flow of one relation.
func (m *streamModel) describe(index int, r *relation) flow {
	p := r.node.Props()
	f := flow{updating: p.Updating, width: m.Estimator.Bytes(r.node) / r.rows, churn: 1}
	if p.Streaming {
		f.streams = 1
	}
	if len(p.TimeColumns) > 0 {
		f.times = only(index)
	}
	if slices.ContainsFunc(m.windows, func(group set) bool { return group.has(index) }) {
		f.windowed = only(index)
	}
	if p.Updating { // Each row below it may retract one row and add another.
		plan.Walk(r.node, func(node plan.Node) { f.churn = max(f.churn, 2*m.Estimator.Rows(node)/r.rows) })
	}
	return f
}

// symmetric reports whether a join stores both its sides.
func (o *order) symmetric() bool { return o.left.streams > 0 && o.right.streams > 0 }

// sharesWindows reports whether the orders' windows are all equated.
func (m *streamModel) sharesWindows(orders ...*order) bool {
	return slices.ContainsFunc(m.windows, func(group set) bool {
		return !slices.ContainsFunc(orders, func(o *order) bool { return o.updating || !o.windowed.meets(group) })
	})
}

// weigh sets the flow of a join and, if it has a stream, its work. It foresees what package stream will plan.
func (m *streamModel) weigh(o *order) {
	left, right := o.left, o.right
	o.flow = flow{
		streams: left.streams + right.streams, updating: left.updating || right.updating,
		width: left.width + right.width, churn: left.churn + right.churn - 1,
		crosses: left.crosses + right.crosses, stores: left.stores + right.stores,
		partial: left.partial + right.partial,
	}
	if !o.connected {
		o.crosses++
	}
	leftOnly := right.dependent() && right.relation.kind.LeftOnly()
	if leftOnly {
		o.width = left.width
	}
	if o.streams == 0 {
		return
	}
	o.work = left.work + right.work + cost.Give(o.rows*o.churn, o.width)
	if o.symmetric() {
		m.weighSymmetric(o)
	} else {
		stream, table := left, right
		if left.streams == 0 {
			stream, table = right, left
		}
		o.times, o.windowed = stream.times, stream.windowed
		o.work += cost.Keep(table.rows, table.rows, table.width, 1) +
			cost.Probe(stream.rows*stream.churn, o.candidates*stream.churn)
		if table.relation == nil {
			o.work += cost.Sort(table.rows) // the order of a bounded join's rows must not show in a changelog
		}
	}
	if leftOnly {
		o.times = o.times.common(left.relations)
	}
}

// partialRisk weighs the storing of a partial result. Its size is only an estimate, which skew or a correlation
// can make far too low, and a running query cannot change its plan.
const partialRisk = 2

func (m *streamModel) weighSymmetric(o *order) {
	o.stores++
	bounds, windowed := m.freeing(o), m.sharesWindows(o.left, o.right)
	for side, input := range [...]*order{o.left, o.right} {
		b := bounds[side]
		held := m.held(b)
		switch {
		case windowed:
			held, o.times, o.windowed = 1.0/horizonInBounds, o.times.with(input.times), o.windowed.with(input.windowed)
		case b != nil && b.fromTime && b.needs.within(input.times):
			o.times = o.times.with(input.times)
		}
		changes := input.rows * input.churn
		keeping := cost.Keep(changes, held*input.rows, input.width, 1)
		if input.streams > 1 {
			o.partial, keeping = o.partial+held*input.rows, keeping*partialRisk
		}
		o.work += keeping + cost.Probe(changes, o.candidates*o.churn*held/2)
	}
	if o.right.dependent() && o.right.relation.kind.Preserves(plan.LeftSide) && bounds[plan.LeftSide] == nil {
		o.updating, o.times = true, set{}
	}
}

// compareShapes ranks two orders of the same relations by what comes before cost: that event times stay usable,
// so that the query above sees no difference, and that there is no cross product.
func (m *streamModel) compareShapes(a, b *order) int {
	return cmp.Or(
		cmp.Compare(b.times.common(m.timesRead).size(), a.times.common(m.timesRead).size()),
		cmp.Compare(a.crosses, b.crosses),
	)
}

// worthChanging reports whether another plan of the run is clearly better. Estimates are rough, so it must save
// a share of the work; and over inputs that end, more than a few dozen rows' worth.
func (m *streamModel) worthChanging(from, to *order) bool {
	const leastShare, leastWork = 0.02, 500
	if shape := m.compareShapes(to, from); shape != 0 {
		return shape < 0
	}
	if m.forced && (to.stores != from.stores || to.hasMultiJoin() != from.hasMultiJoin()) {
		return to.stores < from.stores || to.stores == from.stores && to.hasMultiJoin()
	}
	saved := from.work - to.work
	return saved > leastShare*from.work && (m.endless || saved > leastWork)
}

// gatherStreams ranks joins so that those of streams come together, and can run as one. Tables are joined to
// single streams before them, and all that cannot be part of a multi-way join comes after.
func gatherStreams(a, b *order) int {
	rank := func(o *order) int {
		switch {
		case o.hashable && o.streams == 1:
			return 0
		case o.fusable():
			return 1
		default:
			return 2
		}
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), preferConnectedAndSmall(a, b))
}
