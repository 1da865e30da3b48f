package plan

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
)

// Pick is the rows of one scan that EXPLAIN WHY asks about.
type Pick struct {
	Scan *Scan
	// Condition reads the columns of the scan's table, with their ordinals as IDs.
	Condition expr.Expr
}

// Table returns the table whose rows are picked.
func (p Pick) Table() *schema.Table { return p.Scan.Table }

// Clauses remembers which conditions a query has in ON and which in WHERE, wherever the planner moves them.
// It knows a condition by its spelling. The zero value knows none.
type Clauses struct{ on, where map[string]bool }

// ClausesOf reads a plan that is only bound.
func ClausesOf(root Node, env expr.Env) Clauses {
	c := Clauses{on: map[string]bool{}, where: map[string]bool{}}
	add := func(to map[string]bool, condition expr.Expr) {
		for _, conjunct := range expr.Conjuncts(condition) {
			to[expr.String(expr.Fold(conjunct, env))] = true
		}
	}
	Walk(root, func(node Node) {
		switch node := node.(type) {
		case *Join:
			add(c.on, node.Condition)
		case *Filter:
			add(c.where, node.Condition)
		}
	})
	return c
}

// IsInOn reports whether a conjunct is known to have been written in an ON clause, and in no filter.
func (c Clauses) IsInOn(conjunct expr.Expr) bool {
	return len(c.on) > 0 && c.on[expr.String(conjunct)] && !c.IsInWhere(conjunct)
}

// IsInWhere reports whether a conjunct is known to have been written in WHERE, HAVING or QUALIFY.
func (c Clauses) IsInWhere(conjunct expr.Expr) bool {
	return len(c.where) > 0 && c.where[expr.String(conjunct)]
}
