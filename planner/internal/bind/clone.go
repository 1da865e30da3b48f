package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// clone copies a bound plan, giving new IDs to the columns that it makes, and returns their mapping.
// Past maxExpansion it stops copying, and the next call of expand fails.
func (b *Binder) clone(node plan.Node) (plan.Node, substitution) {
	c := cloner{Binder: b, substitution: substitution{}}
	return c.node(node), c.substitution
}

type cloner struct {
	*Binder
	substitution
}

// column returns the copy of a column, making it when it is first met, which is at its own node.
func (c cloner) column(column *expr.Column) *expr.Column {
	if column == nil {
		return nil
	}
	if c.substitution[column.ID] == nil {
		fresh := c.columnFor(column.Name, column)
		fresh.Table = column.Table
		c.substitution[column.ID] = fresh
	}
	return c.substitution[column.ID].(*expr.Column)
}

func (c cloner) columns(columns []*expr.Column) []*expr.Column {
	c.expansion += len(columns)
	copies := make([]*expr.Column, len(columns))
	for i, column := range columns {
		copies[i] = c.column(column)
	}
	return copies
}

func (c cloner) keys(keys []plan.SortKey) []plan.SortKey {
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i].Column = c.column(keys[i].Column)
	}
	return keys
}

func (c cloner) unary(u plan.Unary) plan.Unary { return above(c.node(u.Input), u.Pos) }

func (c cloner) node(node plan.Node) plan.Node {
	if c.expansion += nodeSize; c.expansion > maxExpansion {
		return node
	}
	switch n := node.(type) {
	case *plan.Scan:
		scan := *n
		scan.Output, scan.Ordinals = c.columns(n.Output), slices.Clone(n.Ordinals)
		return &scan
	case *plan.Values:
		return &plan.Values{Leaf: plan.Leaf{Properties: n.Properties, Output: c.columns(n.Output)}, Rows: n.Rows, Data: n.Data}
	case *plan.Filter:
		return &plan.Filter{Unary: c.unary(n.Unary), Condition: c.apply(n.Condition)}
	case *plan.Project:
		return &plan.Project{Unary: c.unary(n.Unary), Exprs: c.applyAll(n.Exprs), Output: c.columns(n.Output)}
	case *plan.Sort:
		return &plan.Sort{Unary: c.unary(n.Unary), Keys: c.keys(n.Keys)}
	case *plan.Limit:
		return &plan.Limit{Unary: c.unary(n.Unary), Offset: n.Offset, Count: n.Count}
	case *plan.Rank:
		rank := *n
		rank.Unary, rank.Partition, rank.Order, rank.Number = c.unary(n.Unary), c.columns(n.Partition), c.keys(n.Order), c.column(n.Number)
		return &rank
	case *plan.Window:
		window := *n
		window.Unary, window.Time, window.Partition = c.unary(n.Unary), c.column(n.Time), c.columns(n.Partition)
		window.Start, window.End, window.LastInstant = c.column(n.Start), c.column(n.End), c.column(n.LastInstant)
		return &window
	case *plan.Union:
		union := &plan.Union{Properties: n.Properties, Output: c.columns(n.Output)}
		for _, branch := range n.Branches {
			union.Branches = append(union.Branches, c.node(branch))
		}
		return union
	case *plan.Aggregate:
		return c.aggregate(n)
	default:
		return c.join(node.(*plan.Join))
	}
}

func (c cloner) aggregate(n *plan.Aggregate) plan.Node {
	aggregate := &plan.Aggregate{Unary: c.unary(n.Unary), Groups: c.columns(n.Groups)}
	for _, call := range n.Calls {
		call.Arg, call.Filter, call.Output = c.column(call.Arg), c.column(call.Filter), c.column(call.Output)
		aggregate.Calls = append(aggregate.Calls, call)
	}
	return aggregate
}

func (c cloner) join(n *plan.Join) plan.Node {
	join := *n
	join.Sides = [2]plan.Node{c.node(n.Sides[plan.LeftSide]), c.node(n.Sides[plan.RightSide])}
	join.Condition, join.AsOf, join.Hints = c.apply(n.Condition), c.column(n.AsOf), nil
	for _, hint := range n.Hints {
		ids := hint.Columns
		hint.Columns = nil
		for _, id := range ids {
			if column, ok := c.substitution[id].(*expr.Column); ok {
				hint.Columns = append(hint.Columns, column.ID)
			}
		}
		join.Hints = append(join.Hints, hint)
	}
	return &join
}
