package bind

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// recursion is a recursive CTE as its own step sees it.
type recursion struct {
	node *plan.Recursive
	uses int
}

// cteRows binds one use of a CTE.
func (b *Binder) cteRows(entry *cte, pos diag.Pos) (plan.Node, error) {
	if r := entry.recursion; r != nil {
		r.uses++
		if r.uses > 1 {
			return nil, diag.Errorf(pos, "%s can read itself only once", entry.Name.Name)
		}
		return b.previous(r.node.Number, pos, r.node.Output), nil
	}
	union, isOperation := entry.Query.Body.(*ast.SetOperation)
	if entry.Recursive && isOperation && union.Operator == ast.Union {
		node, err := entry.scope.recursive(entry, union)
		if node != nil || err != nil {
			return node, err
		}
	}
	return entry.scope.query(entry.Query)
}

// previous returns a node with new columns like the given ones.
func (b *Binder) previous(number int, pos diag.Pos, like []*expr.Column) *plan.Previous {
	node := &plan.Previous{Leaf: plan.Leaf{Properties: plan.Properties{Pos: pos}}, Number: number}
	for place, column := range like {
		node.Output, node.Places = append(node.Output, b.ids.Column(column.Name, column.Of)), append(node.Places, place)
	}
	return node
}

// recursive binds an entry of WITH RECURSIVE. It gives nil if the right side of the union does not read the entry.
func (s *scope) recursive(entry *cte, union *ast.SetOperation) (plan.Node, error) {
	inner, err := s.with(entry.Query.With)
	if err != nil {
		return nil, err
	}
	start, err := inner.body(union.Left)
	if err != nil {
		return nil, err
	}
	s.recursions++
	node := &plan.Recursive{Properties: plan.Properties{Pos: union.Pos}, Number: s.recursions, Distinct: !union.All}
	fields := fieldsOf(start)
	if err := rename(fields, entry.Name, entry.Columns); err != nil {
		return nil, err
	}
	for _, f := range fields {
		node.Output = append(node.Output, s.ids.Column(f.name, f.value.Type()))
	}
	// The step may give wider types than it was given, and is then bound once more with those.
	for widened := false; ; widened = true {
		own := &recursion{node: node}
		within := inner.enter(&relation{})
		within.visibleCTEs = 1
		within.ctes = map[string]*cte{
			strings.ToLower(entry.Name.Name): {CTE: entry.CTE, scope: &scope{}, recursion: own},
		}
		step, err := within.body(union.Right)
		switch {
		case err != nil || own.uses == 0:
			return nil, err
		case hasTail(entry.Query):
			return nil, diag.NotSupported.Errorf(entry.Name.Pos, "a recursive CTE takes no ORDER BY or LIMIT").
				WithHint("put them on the query that reads it")
		}
		sides := []plan.Node{s.previous(node.Number, union.Pos, node.Output), start, step}
		if err := s.unify(union, []ast.Body{union.Left, union.Left, union.Right}, sides); err != nil {
			return nil, err
		}
		node.Start, node.Step = sides[1], sides[2]
		grown := widen(node.Output, plan.Types(node.Step.Columns()))
		if grown == nil {
			return node, s.expand(union.Pos, nodeSize)
		}
		if widened {
			return nil, diag.DatatypeMismatch.Errorf(union.Right.Position(),
				"the type of column %s of %s would grow with each round", grown.Name, entry.Name.Name).
				WithHint("CAST it to one type on both sides of the UNION")
		}
	}
}

// widen gives new columns the wanted types, and returns one that has changed, or nil. A DECIMAL that has to grow
// takes all the digits that there are.
func widen(columns []*expr.Column, wanted []types.Type) (grown *expr.Column) {
	for i, t := range wanted {
		if t.Equal(columns[i].Of) {
			continue
		}
		if t.Kind == types.KindDecimal {
			t.Precision = types.MaxDecimalPrecision
		}
		columns[i].Of, grown = t, columns[i]
	}
	return grown
}

// recursiveForEachValue has the rows of every round carry the value of the domain that they started with.
func (c *correlation) recursiveForEachValue(node *plan.Recursive) (plan.Node, []*expr.Column) {
	c.dependOnRounds(node.Step, node.Number)
	separate := *node
	for _, input := range separate.Inputs() {
		rows, domain := c.forEachValue(*input)
		*input = selected(rows, slices.Concat((*input).Columns(), domain))
	}
	domain := c.previous(node.Number, node.Pos, c.columns).Output
	separate.Output = slices.Concat(node.Output, domain)
	return &separate, domain
}

// dependOnRounds marks the nodes at and above a recursion's Previous as dependent.
func (c *correlation) dependOnRounds(node plan.Node, number int) bool {
	previous, ok := node.(*plan.Previous)
	reads := ok && previous.Number == number
	for _, input := range node.Inputs() {
		reads = c.dependOnRounds(*input, number) || reads
	}
	c.dependent[node] = c.dependent[node] || reads
	return reads
}

// previousForEachValue reads the columns that recursiveForEachValue adds, which come after all the others.
func (c *correlation) previousForEachValue(node *plan.Previous) (plan.Node, []*expr.Column) {
	separate := c.previous(node.Number, node.Pos, slices.Concat(node.Output, c.columns))
	copy(separate.Output, node.Output)
	return separate, separate.Output[len(node.Output):]
}
