// Package reorder chooses the order of joins by cost, and which joins of streams run as one multi-way join.
//
// A run of joins is flattened into a graph of relations and conditions. The right side of a left,
// semi or anti join stays one relation, which can be joined only as a right side, and only to rows
// that have all that its condition reads. Such a join commutes with every other in the run, so any
// tree that keeps to this is legal. A full join ends the run.
//
// Tables and streams share the graph and the search. They differ in what a join costs.
package reorder

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

type graph struct {
	estimator  *cost.Estimator
	relations  []relation
	conditions []condition
	// classes are the sets of columns that the conditions make equal. Any two of a class can be
	// joined on, whether or not the query compares them.
	classes [][]member
	// equalities are the conditions that the classes replace.
	equalities []condition
	owners     map[expr.ColumnID]int
	// streams is nil for a run of tables.
	streams *streamModel
}

type relation struct {
	node  plan.Node
	rows  float64
	hints []plan.Hint
	// origin is the left, semi or anti join whose right side this is, or nil.
	origin *plan.Join
	kind   plan.JoinKind
	// on is that join's condition, and conjuncts are its parts.
	on        condition
	conjuncts []condition
}

// condition is tested at the first join that has all the relations that it needs.
type condition struct {
	expr        expr.Expr
	needs       set
	selectivity float64
	hashable    bool
}

type member struct {
	column   *expr.Column
	relation int
	distinct float64
	// namesWindow is set for the start or end of a window that is equated with another stream's.
	namesWindow bool
}

// Joins reorders every run of three or more bounded relations, except those that are part of a run of streams.
// Joins with hints stay as written.
func Joins(node plan.Node, estimator *cost.Estimator) plan.Node {
	run := flatten(&node, movesAmongTables)
	inputs := run.Inputs()
	reorders := len(inputs) >= 3 && len(inputs) <= maxRelations
	if streams := StreamRun(node); streams != nil {
		inputs = streams.Inputs()
	} else if !reorders {
		inputs = node.Inputs()
	}
	for _, input := range inputs {
		*input = Joins(*input, estimator)
	}
	if !reorders {
		return node
	}
	g := newGraph(run, estimator)
	g.findClasses()
	return tree.Select(g.build(g.search(), node.Props().Pos), node.Columns())
}

func newGraph(run *Run, estimator *cost.Estimator) *graph {
	g := &graph{estimator: estimator, owners: map[expr.ColumnID]int{}}
	g.add(run)
	return g
}

func (g *graph) add(run *Run) {
	if run.join == nil {
		node := *run.input
		for _, column := range node.Columns() {
			g.owners[column.ID] = len(g.relations)
		}
		g.relations = append(g.relations, relation{node: node, rows: g.estimator.Rows(node), hints: run.hints})
		return
	}
	first := len(g.relations)
	g.add(run.left)
	g.add(run.right)
	var conjuncts []condition
	for _, e := range expr.Conjuncts(run.join.Condition) {
		conjuncts = append(conjuncts, g.newCondition(e, first))
	}
	if run.kind == plan.Inner {
		g.conditions = append(g.conditions, conjuncts...)
		return
	}
	added := &g.relations[len(g.relations)-1]
	added.origin, added.kind = run.join, run.kind
	added.on, added.conjuncts = g.newCondition(run.join.Condition, first), conjuncts
}

// reads returns the relations whose columns an expression reads.
func (g *graph) reads(e expr.Expr) (relations set) {
	for _, column := range expr.Columns(e) {
		relations = relations.with(only(g.owners[column.ID]))
	}
	return relations
}

// newCondition describes a condition of the join over the relations from first on.
func (g *graph) newCondition(e expr.Expr, first int) condition {
	c := condition{expr: e, needs: g.reads(e)}
	rows := 1.0
	for owner := range c.needs.each {
		rows = max(rows, g.relations[owner].rows)
	}
	c.selectivity = g.estimator.Selectivity(e, rows)
	c.hashable = slices.ContainsFunc(expr.Conjuncts(e), func(e expr.Expr) bool {
		comparison, ok := expr.AsComparison(e)
		return ok && comparison.IsEquality() && !expr.IsLiteral(comparison.Right)
	})
	links := c.needs.size() > 1
	if e != nil && (expr.NeedsGuard(e) || !links && expr.CanFail(e) || c.needs.size() == 0) {
		c.needs = span(first, len(g.relations)) // it meets no row that it would not have met as written
	}
	return c
}

// findClasses replaces the equalities between columns with classes.
func (g *graph) findClasses() {
	classOf := map[expr.ColumnID]int{}
	find := func(column *expr.Column) int {
		if _, known := classOf[column.ID]; !known {
			owner := g.owners[column.ID]
			classOf[column.ID] = len(g.classes)
			distinct := g.estimator.Distinct(column, g.relations[owner].rows)
			g.classes = append(g.classes, []member{{column: column, relation: owner, distinct: distinct}})
		}
		return classOf[column.ID]
	}
	g.conditions = slices.DeleteFunc(g.conditions, func(c condition) bool {
		a, b, ok := expr.EquatedColumns(c.expr)
		if !ok || g.relations[g.owners[a.ID]].origin != nil || g.relations[g.owners[b.ID]].origin != nil {
			return false // the columns of an outer join's padded side are compared only after that join
		}
		g.equalities = append(g.equalities, c)
		into, from := find(a), find(b)
		if into != from {
			for _, m := range g.classes[from] {
				classOf[m.column.ID] = into
			}
			g.classes[into], g.classes[from] = append(g.classes[into], g.classes[from]...), nil
		}
		return true
	})
	g.classes = slices.DeleteFunc(g.classes, func(class []member) bool { return class == nil })
}

// representative returns the member of a class, among the relations, that has the fewest values. One that names
// a window comes first, since only a join on it can free rows as their window closes.
func representative(class []member, relations set) (best *member) {
	for i, m := range class {
		switch {
		case !relations.has(m.relation):
		case best == nil, m.namesWindow && !best.namesWindow:
			best = &class[i]
		case m.namesWindow == best.namesWindow && m.distinct < best.distinct:
			best = &class[i]
		}
	}
	return best
}
