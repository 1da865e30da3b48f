package why

import (
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Trace is one run of a plan in which some rows are tagged. A tag is a text that names a row, in a column that is
// NULL for every other row. The operators carry it as they would any column, so what they do with a row is what
// they do when no one asks.
//
// Tags go up one path of the plan: from a scan or an aggregate, to the root or to an operator that does not pass on
// the columns of that input.
type Trace struct {
	// Root is the plan to run, a copy of the query's. Its rows are of no use.
	Root plan.Node
	// Located, unless nil, is the pick whose source must fill the column schema.Place.
	Located *plan.Pick

	env     Env
	clauses plan.Clauses
	columnMaker
	// stages is the path, from the node that gives the tags upwards.
	stages []*stage
	taps   map[plan.Node]*tap

	// mu guards what the taps note.
	mu sync.Mutex
	// tags lists them as they were first given.
	tags []string
	held int64
	// lateness says how late the source row at a position was, if it matters to a tagged row.
	lateness map[vector.Position]string
	// rejected has the fates of the picked rows that their source did not give.
	rejected map[string]Fate
	// results has the fate of each tag, after Conclude.
	results map[string]*result
}

// stage is a node on the path.
type stage struct {
	node     plan.Node
	operator string
	// input is the place of the input through which the tags come.
	input int
	// tag is the column that has them in the node's output, or nil if it has none.
	tag *expr.Column
	// opaque is set if nothing is known of what the node does with a row.
	opaque bool
	// hops is the path through a join.
	hops []*hop
	// markers has a column for each input that a row may be padded in place of. It is NULL only in such a row.
	markers []*expr.Column

	// counts has the net number of output rows for each tag, and pairs those of them that have each marker.
	counts map[string]int64
	pairs  map[string][]int64
	// rows has those rows, if the next stage may need them.
	rows *liveRows
	// leftOut has the positions of the tagged input rows that are late at their source, and whether the node left
	// each out.
	leftOut map[vector.Position]bool
}

// route is a way down a plan: the place of the input to take at each node.
type route []int

func routeTo(root, target plan.Node) (route, bool) {
	if root == target {
		return nil, true
	}
	for i, input := range root.Inputs() {
		if rest, ok := routeTo(*input, target); ok {
			return append(route{i}, rest...), true
		}
	}
	return nil, false
}

// slots returns where each node on the route is held, the root first.
func (r route) slots(root *plan.Node) []*plan.Node {
	slots := []*plan.Node{root}
	for _, place := range r {
		slots = append(slots, (*slots[len(slots)-1]).Inputs()[place])
	}
	return slots
}

func clone(node plan.Node) plan.Node {
	node = node.Copy(plan.Mapping{})
	for _, input := range node.Inputs() {
		*input = clone(*input)
	}
	return node
}

func newTrace(env Env, root plan.Node, clauses plan.Clauses) *Trace {
	return &Trace{
		Root: clone(root), env: env, clauses: clauses, taps: map[plan.Node]*tap{},
		lateness: map[vector.Position]string{}, rejected: map[string]Fate{},
	}
}

// tagPicked has the trace start at the scan at the end of a route.
func (t *Trace) tagPicked(way route, condition expr.Expr) {
	slots := way.slots(&t.Root)
	scan := (*slots[len(way)]).(*plan.Scan)
	if !scan.Updating && (scan.Table.Kind == schema.External || len(scan.Table.Key) == 0) {
		t.Located = &plan.Pick{Scan: scan, Condition: condition}
		place := t.column("place", types.String)
		scan.Output, scan.Ordinals = append(scan.Output, place), append(scan.Ordinals, schema.Place)
		t.addStage(&stage{node: scan, operator: operatorOf(scan), tag: place})
		t.thread(slots, way)
		return
	}
	// A row that can change is known by its key, and is picked once its changes have been applied.
	if len(way) > 0 {
		if _, normalized := (*slots[len(way)-1]).(*plan.Normalize); normalized {
			slots, way = slots[:len(way)], way[:len(way)-1]
		}
	}
	var key []*expr.Column
	for _, ordinal := range scan.IdentifyingOrdinals() {
		key = append(key, t.scanColumn(scan, ordinal))
	}
	values := map[expr.ColumnID]expr.Expr{}
	for _, column := range expr.Columns(condition) {
		values[column.ID] = t.scanColumn(scan, int(column.ID))
	}
	slot, picked := slots[len(way)], t.column("picked", types.Boolean)
	*slot = extended(*slot, picked, expr.Substitute(condition, values))
	t.tagBy(slot, operatorOf(scan), func(rows rowSet, row int) string {
		if !isTrue(rows.column(picked), row) {
			return ""
		}
		return t.env.spellPlace(rows, row, key)
	})
	t.thread(slots, way)
}

// tagGroups has the trace start at the aggregate at the end of a route, with some of its groups.
func (t *Trace) tagGroups(way route, wanted *groups) {
	slots := way.slots(&t.Root)
	slot := slots[len(way)]
	t.tagBy(slot, operatorOf(*slot), wanted.tagOf)
	t.thread(slots, way)
}

// tagBy adds a column of tags to the node in a slot. A row that name gives the empty text for has none.
func (t *Trace) tagBy(slot *plan.Node, operator string, name func(rows rowSet, row int) string) {
	tag := t.column("tag", types.String)
	*slot = extended(*slot, tag, expr.Null(types.String))
	t.addStage(&stage{node: *slot, operator: operator, tag: tag}).name = name
}

func (t *Trace) scanColumn(scan *plan.Scan, ordinal int) *expr.Column {
	if i := slices.Index(scan.Ordinals, ordinal); i >= 0 {
		return scan.Output[i]
	}
	column := t.column(scan.Table.Columns[ordinal].Name, scan.Table.Columns[ordinal].Type)
	scan.Output, scan.Ordinals = append(scan.Output, column), append(scan.Ordinals, ordinal)
	return column
}

// extended returns a node's rows with one more column.
func extended(node plan.Node, column *expr.Column, value expr.Expr) plan.Node {
	columns := node.Columns()
	return &plan.Project{
		Unary: tree.Over(node), Exprs: append(expr.FromColumns(columns), value),
		Output: append(slices.Clone(columns), column),
	}
}

func (t *Trace) addStage(s *stage) *tap {
	s.counts, s.pairs, s.leftOut = map[string]int64{}, map[string][]int64{}, map[vector.Position]bool{}
	added := &tap{trace: t, node: s.node, stage: s}
	if len(t.stages) > 0 {
		below := t.stages[len(t.stages)-1]
		t.taps[below.node].above = s
		added.inputs = append(added.inputs, t.taps[below.node])
		if mayLose(s.node) || grouping(s.node) != nil {
			below.rows = &liveRows{columns: below.node.Columns(), places: map[string]int{}}
		}
	}
	t.stages, t.taps[s.node] = append(t.stages, s), added
	return added
}

// mayLose reports whether a node may give nothing for a row. It is safe to say so of one that never does.
func mayLose(node plan.Node) bool {
	switch node := node.(type) {
	case *plan.Project, *plan.Union, *plan.ToStream, *plan.Materialize, *plan.Aggregate, *plan.Upsert, *plan.MiniBatch:
		return false
	case *plan.Sort:
		return node.Keep > 0
	default:
		return true
	}
}

// thread takes the tag up from the first stage, which is in the last slot.
func (t *Trace) thread(slots []*plan.Node, way route) {
	below := t.taps[t.stages[0].node]
	for i := len(way) - 1; i >= 0; i-- {
		node, tag := *slots[i], t.stages[len(t.stages)-1].tag
		switch {
		case plan.ReadsRound(node):
			// Its operator is built anew for each round, so the path skips to the recursion, and ends there.
			*slots[i+1] = tree.Select(*slots[i+1], ownColumns(*slots[i+1]))
		case tag == nil:
			// Above the path's end, a tap only sees to it that the path is run.
			below = &tap{trace: t, node: node, inputs: []*tap{below}}
			t.taps[node] = below
		default:
			s := &stage{node: node, operator: operatorOf(node), input: way[i], hops: hopsFrom(node, way[i], t.clauses)}
			partners := t.tapPartners(s)
			t.carry(s, tag)
			below = t.addStage(s)
			below.inputs = append(below.inputs, partners...)
		}
	}
}

// tapPartners has the rows of a join's other inputs kept, as far as its hops read them.
func (t *Trace) tapPartners(s *stage) (taps []*tap) {
	for _, h := range s.hops {
		base, dropsLate := h.lookBelow(*s.node.Inputs()[h.input], s.hops, t.clauses)
		kept := &tap{trace: t, node: base, hop: h, marksLate: dropsLate && base.Props().Streaming}
		h.partners, h.nets = kept.each, h.nets && base.Props().Updating
		taps, t.taps[base] = append(taps, kept), kept
	}
	read := columnsRead(s.hops)
	for _, kept := range taps {
		h := kept.hop
		h.columns = read.Among(kept.node.Columns())
		kept.places = plan.Indexes(kept.node.Columns(), h.columns)
		if kept.marksLate {
			onTime := t.column("on time", types.Boolean)
			h.columns, h.tests = append(h.columns, onTime), append(h.tests, test{onTime, partnerLate})
		}
	}
	return taps
}

// carry makes a stage's node give the tag of its input, if it gives any column of that input.
func (t *Trace) carry(s *stage, tag *expr.Column) {
	s.tag = tag
	switch node := s.node.(type) {
	case *plan.Project:
		node.Exprs, node.Output = append(node.Exprs, tag), append(node.Output, tag)
	case *plan.Union:
		t.carryThroughUnion(s, node)
	case *plan.Aggregate, *plan.WindowAggregate:
		s.tag = nil
	case *plan.TableFunction:
		node.Kept = append(node.Kept, tag)
		if node.Outer && node.Lookup != nil {
			// A row that has been fetched by its key has no NULL there.
			lookup, key := *node.Lookup, node.Lookup.Key[0]
			lookup.Ordinals = append(slices.Clip(lookup.Ordinals), key)
			s.markers = []*expr.Column{t.column("found", lookup.Table.Columns[key].Type)}
			node.Lookup, node.Results = &lookup, append(node.Results, s.markers...)
		}
	case *plan.Join:
		t.carryThroughJoin(s, node)
	case *plan.AsofJoin:
		node.Output = slices.Concat(node.Output, []*expr.Column{tag}, t.mark(s))
		node.Output = slices.Concat(node.Given(plan.LeftSide), node.Given(plan.RightSide))
	case *plan.MultiJoin:
		node.Output = slices.Concat(node.Output, []*expr.Column{tag}, t.mark(s))
	}
	if s.tag != nil && plan.IndexOf(s.node.Columns(), s.tag.ID) < 0 {
		// The node makes rows of its own, and gets its input as it would have.
		slot := s.node.Inputs()[s.input]
		*slot, s.tag, s.opaque = tree.Select(*slot, ownColumns(*slot)), nil, true
	}
}

func (t *Trace) carryThroughJoin(s *stage, node *plan.Join) {
	if node.Algorithm == plan.IndexNestedLoopJoin {
		// It reads no more of its table than it finds, and the rest may hold the reason.
		node.Algorithm, node.Lookup = plan.HashJoin, nil
	}
	if node.Algorithm == plan.ThresholdJoin && s.input != int(node.Build) {
		// It gives no column of its bounds.
		node.Algorithm, node.Band = plan.SymmetricHashJoin, nil
	}
	switch {
	case !node.Kind.LeftOnly():
		node.Output = slices.Concat(node.Output, []*expr.Column{s.tag}, t.mark(s))
	case s.input == int(plan.LeftSide):
		node.Output = append(node.Output, s.tag)
	default:
		s.tag = nil
	}
}

// mark gives a marker to the partners of each optional hop, and returns the markers.
func (t *Trace) mark(s *stage) []*expr.Column {
	for _, h := range s.hops {
		if h.optional {
			slot, marker := s.node.Inputs()[h.input], t.column("found", types.Boolean)
			*slot, s.markers = extended(*slot, marker, expr.Bool(true)), append(s.markers, marker)
		}
	}
	return s.markers
}

// ownColumns returns the columns that a node had before the trace added any.
func ownColumns(node plan.Node) []*expr.Column {
	return slices.DeleteFunc(slices.Clone(node.Columns()), isAdded)
}

func (t *Trace) carryThroughUnion(s *stage, union *plan.Union) {
	for i, branch := range union.Branches {
		if i == s.input {
			union.Branches[i] = tree.Select(branch, append(ownColumns(branch), s.tag))
		} else {
			union.Branches[i] = extended(branch, t.column("tag", types.String), expr.Null(types.String))
		}
	}
	s.tag = t.column("tag", types.String)
	union.Output = append(union.Output, s.tag)
}
