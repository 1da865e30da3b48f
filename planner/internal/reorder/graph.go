// Package reorder chooses the order of bounded joins by cost.
//
// A run of joins is flattened into a graph of relations and conditions. The right side of a left,
// semi or anti join stays one relation, which can be joined only as a right side, and only to rows
// that have all that its condition reads. Such a join commutes with every other in the run, so any
// tree that keeps to this is legal. A full join ends the run.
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
	owners  map[expr.ColumnID]int
}

type relation struct {
	node plan.Node
	rows float64
	// origin is the left, semi or anti join whose right side this is, or nil.
	origin *plan.Join
	kind   plan.JoinKind
	on     condition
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
}

// Joins reorders every run of three or more bounded relations. Joins with hints stay as written.
func Joins(node plan.Node, estimator *cost.Estimator) plan.Node {
	if count := countRelations(node); count < 3 || count > maxRelations {
		for _, input := range node.Inputs() {
			*input = Joins(*input, estimator)
		}
		return node
	}
	g := &graph{estimator: estimator, owners: map[expr.ColumnID]int{}}
	columns := node.Columns()
	g.add(node)
	g.findClasses()
	return tree.Select(g.build(g.search(), node.Props().Pos), columns)
}

// inRun returns node as a join that can be flattened, with its kind and sides turned to the left.
func inRun(node plan.Node) (kind plan.JoinKind, left, right plan.Node, ok bool) {
	join, ok := node.(*plan.Join)
	if !ok || join.Streaming || join.Kind == plan.Full || len(join.Hints) > 0 || !expr.Deterministic(join.Condition) {
		return 0, nil, nil, false
	}
	if join.Kind == plan.Right {
		return plan.Left, join.Sides[plan.RightSide], join.Sides[plan.LeftSide], true
	}
	return join.Kind, join.Sides[plan.LeftSide], join.Sides[plan.RightSide], true
}

func countRelations(node plan.Node) int {
	switch kind, left, right, ok := inRun(node); {
	case !ok:
		return 1
	case kind == plan.Inner:
		return countRelations(left) + countRelations(right)
	default:
		return countRelations(left) + 1
	}
}

func (g *graph) add(node plan.Node) {
	kind, left, right, ok := inRun(node)
	if !ok {
		g.addRelation(node)
		return
	}
	join, first := node.(*plan.Join), len(g.relations)
	g.add(left)
	if kind != plan.Inner {
		g.addRelation(right)
		added := &g.relations[len(g.relations)-1]
		added.origin, added.kind, added.on = join, kind, g.newCondition(join.Condition, first)
		return
	}
	g.add(right)
	for _, e := range expr.Conjuncts(join.Condition) {
		g.conditions = append(g.conditions, g.newCondition(e, first))
	}
}

func (g *graph) addRelation(node plan.Node) {
	node = Joins(node, g.estimator)
	for _, column := range node.Columns() {
		g.owners[column.ID] = len(g.relations)
	}
	g.relations = append(g.relations, relation{node: node, rows: g.estimator.Rows(node)})
}

// newCondition describes a condition of the join over the relations from first on.
func (g *graph) newCondition(e expr.Expr, first int) condition {
	c := condition{expr: e}
	rows := 1.0
	for _, column := range expr.Columns(e) {
		owner := g.owners[column.ID]
		c.needs, rows = c.needs.with(only(owner)), max(rows, g.relations[owner].rows)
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
			g.classes = append(g.classes, []member{{column, owner, distinct}})
		}
		return classOf[column.ID]
	}
	g.conditions = slices.DeleteFunc(g.conditions, func(c condition) bool {
		a, b, ok := expr.EquatedColumns(c.expr)
		if !ok || g.relations[g.owners[a.ID]].origin != nil || g.relations[g.owners[b.ID]].origin != nil {
			return false // the columns of an outer join's padded side are compared only after that join
		}
		if into, from := find(a), find(b); into != from {
			for _, m := range g.classes[from] {
				classOf[m.column.ID] = into
			}
			g.classes[into], g.classes[from] = append(g.classes[into], g.classes[from]...), nil
		}
		return true
	})
	g.classes = slices.DeleteFunc(g.classes, func(class []member) bool { return class == nil })
}

// representative returns the member of a class, among the relations, that has the fewest values.
func representative(class []member, relations set) (best *member) {
	for i, m := range class {
		if relations.has(m.relation) && (best == nil || m.distinct < best.distinct) {
			best = &class[i]
		}
	}
	return best
}
