package why

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/vector"
)

// closeness says how near a row has come to a partner: each value but the last names what the pair failed.
type closeness uint8

const (
	nullKey closeness = iota
	noKey
	// otherKey is for a key that differs only in case, spaces or leading zeros.
	otherKey
	outOfBound
	failsOn
	failsWhere
	partnerLate
	paired
)

// hop is the step from some rows to their partners in one input of a join. A join of two is one hop from either
// side, and a multi-way join is a path of them.
type hop struct {
	// input is the place of the partners among the join's inputs, and name is what people know them by.
	input int
	name  string
	keys  []hopKey
	// tests is all that a pair must meet besides its keys, in order of closeness.
	tests []test
	// optional lets a row go on, padded, without a partner. filter, unless nil, is tested after that.
	optional bool
	filter   expr.Expr
	// version, unless nil, has only the partner in bounds with its greatest value count.
	version expr.Expr
	// excuse says why a row that has a partner here may still not have been paired.
	excuse Fate

	// columns are the partners', and partners gives their rows.
	columns  []*expr.Column
	partners func(vector.Emit) error
	// nets is set if a retraction among those rows takes one back. Otherwise it is passed over.
	nets bool
}

// hopKey is an equality between a value of the row and one of its partner.
type hopKey struct {
	own, theirs expr.Expr
	nullsMatch  bool
}

// test is a condition, and how close a pair is that fails it.
type test struct {
	condition expr.Expr
	closeness closeness
}

// hopsFrom returns the path that the rows of one input take through a join, or nil for any other node.
func hopsFrom(node plan.Node, input int, clauses plan.Clauses) (hops []*hop) {
	switch node := node.(type) {
	case *plan.Join:
		hops = []*hop{joinHop(node, plan.Side(input))}
	case *plan.AsofJoin:
		hops = []*hop{asofHop(node, plan.Side(input))}
	case *plan.MultiJoin:
		hops = multiHops(node, input)
	}
	for _, h := range hops {
		partners := *node.Inputs()[h.input]
		h.name, h.columns = plan.Label(partners), partners.Columns()
		h.nets = partners.Props().Updating && h.nets
		for i, t := range h.tests {
			if t.closeness == failsOn && clauses.IsInWhere(t.condition) {
				h.tests[i].closeness = failsWhere
			}
		}
		h.sortTests()
	}
	return hops
}

func (h *hop) sortTests() {
	slices.SortStableFunc(h.tests, func(a, b test) int { return cmp.Compare(a.closeness, b.closeness) })
}

// addKey takes an equality of windows for what it is to people: a bound on time.
func (h *hop) addKey(key hopKey, windowed bool) {
	if windowed && key.own.Type().IsTimestamp() {
		h.tests = append(h.tests, test{key.condition(), outOfBound})
	} else {
		h.keys = append(h.keys, key)
	}
}

func (k hopKey) condition() expr.Expr {
	c := expr.Comparison{Operator: expr.Equal, Left: k.own, Right: k.theirs}
	if k.nullsMatch {
		c.Operator = expr.NotDistinct
	}
	return c.Expr()
}

func (h *hop) addKeys(keys []plan.JoinKey, side plan.Side, windowed bool) {
	for _, key := range keys {
		h.addKey(hopKey{key.Columns[side], key.Columns[side.Other()], key.NullsMatch}, windowed || isWindow(key))
	}
}

// isWindow knows the windows of a bounded join, which has no other record of them.
func isWindow(key plan.JoinKey) bool {
	return slices.Contains([]string{"window_start", "window_end", "window_time"}, key.Columns[plan.LeftSide].Name)
}

func (h *hop) addCondition(condition expr.Expr, partners plan.Node) {
	theirs := expr.SetOf(partners.Columns())
	spansSides := func(b timebound.Bound) bool { return theirs.Touches(b.Time) != theirs.Touches(b.Base) }
	for _, conjunct := range expr.Conjuncts(condition) {
		t := test{conjunct, failsOn}
		if !theirs.Covers(conjunct) && theirs.Touches(conjunct) &&
			slices.ContainsFunc(timebound.Implied(conjunct), spansSides) {
			t.closeness = outOfBound
		}
		h.tests = append(h.tests, t)
	}
}

var (
	freedByTTL = Fate{Verdict: NoPartner, Detail: "one of the two had been freed by its time to live"}
	notThere   = Fate{Verdict: NoPartner, Detail: "the two were not there at the same time"}
)

func joinHop(node *plan.Join, side plan.Side) *hop {
	h := &hop{input: int(side.Other()), optional: node.Kind.Preserves(side), excuse: notThere, nets: true}
	h.addKeys(node.Keys, side, node.Windowed)
	h.addCondition(node.Condition, node.Sides[side.Other()])
	switch {
	case node.Algorithm == plan.TemporalJoin:
		version := node.Stores[plan.RightSide].Version
		inForce := expr.Comparison{Operator: expr.LessOrEqual, Left: version, Right: node.AsOf}
		h.tests, h.nets = append(h.tests, test{inForce.Expr(), outOfBound}), false
		h.excuse = Fate{Verdict: OutsideBound, Detail: "another version was in force by then"}
		if side == plan.LeftSide {
			h.version, h.excuse = version, Fate{Verdict: NoPartner, Detail: "that version was not in force then"}
		}
	case node.Algorithm == plan.LookupJoin:
		h.nets = false
	case node.Stores[plan.LeftSide].TTL > 0 || node.Stores[plan.RightSide].TTL > 0:
		h.excuse = freedByTTL
	}
	return h
}

func asofHop(node *plan.AsofJoin, side plan.Side) *hop {
	h := &hop{
		input: int(side.Other()), optional: node.Kind.Preserves(side), nets: true,
		tests:  []test{{node.Nearness().Expr(), outOfBound}},
		excuse: Fate{Verdict: OutsideBound, Detail: "a nearer row was taken in its place"},
	}
	h.addKeys(node.Keys, side, false)
	if node.Within > 0 {
		later, earlier := node.Times[plan.LeftSide], node.Times[plan.RightSide]
		if node.Forward {
			later, earlier = earlier, later
		}
		near := expr.Comparison{Operator: expr.Less, Left: later, Right: timebound.Shift(earlier, node.Within)}
		h.tests = append(h.tests, test{near.Expr(), outOfBound})
	}
	return h
}

func multiHops(node *plan.MultiJoin, input int) (hops []*hop) {
	own := node.Members[input]
	path := own.Probes
	if own.Padding != nil {
		path = own.Padding
	}
	for _, probe := range path {
		member := node.Members[probe.Member]
		if probe.Kind == plan.RepadProbe {
			if len(hops) > 0 {
				last := hops[len(hops)-1]
				last.filter = expr.Conjoin(last.filter, probe.Filter)
			}
			continue
		}
		h := &hop{input: probe.Member, filter: probe.Filter, excuse: notThere, nets: true}
		// Where padded rows wait, only one member's path gives them.
		h.optional = probe.Kind == plan.OuterProbe || member.Optional && !own.Optional && node.PadsOnExpiry()
		if member.Store.TTL > 0 || own.Store.TTL > 0 {
			h.excuse = freedByTTL
		}
		for i, key := range probe.Keys {
			h.addKey(hopKey{key.Value, member.Indexes[probe.Index][i], key.NullsMatch}, node.Windowed)
		}
		h.addCondition(probe.Condition, member.Input)
		hops = append(hops, h)
	}
	return hops
}

// exprs returns a pointer to each of the hop's expressions that is not nil.
func (h *hop) exprs() (all []*expr.Expr) {
	for i := range h.keys {
		all = append(all, &h.keys[i].own, &h.keys[i].theirs)
	}
	for i := range h.tests {
		all = append(all, &h.tests[i].condition)
	}
	return slices.DeleteFunc(append(all, &h.filter, &h.version), func(e *expr.Expr) bool { return *e == nil })
}

// columnsRead returns the columns that a path reads.
func columnsRead(hops []*hop) expr.ColumnSet {
	read := expr.ColumnSet{}
	for _, h := range hops {
		for _, e := range h.exprs() {
			read.Add(expr.Columns(*e)...)
		}
	}
	return read
}

// lookBelow has one hop of a path find its partners below the filters and projections of its input, and returns
// the node that gives them. The planner moves conditions there, and a partner that failed one is worth telling of.
// dropsLate reports whether late rows are left out on the way.
func (h *hop) lookBelow(input plan.Node, path []*hop, clauses plan.Clauses) (base plan.Node, dropsLate bool) {
	defer h.sortTests()
	for ; ; input = *input.Inputs()[0] {
		if slices.ContainsFunc(plan.Expressions(input), func(e expr.Expr) bool { return !expr.Deterministic(e) }) {
			return input, dropsLate
		}
		switch node := input.(type) {
		case *plan.Project:
			definitions := node.Definitions()
			for _, other := range path {
				for _, e := range other.exprs() {
					*e = expr.Substitute(*e, definitions)
				}
			}
		case *plan.Filter:
			for _, conjunct := range expr.Conjuncts(node.Condition) {
				t := test{conjunct, failsWhere}
				if clauses.IsInOn(conjunct) {
					t.closeness = failsOn
				}
				h.tests = append(h.tests, t)
			}
		case *plan.DropLate, *plan.AwaitWindow:
			dropsLate = true
		case *plan.ToStream, *plan.Sort:
		default:
			return input, dropsLate
		}
	}
}
