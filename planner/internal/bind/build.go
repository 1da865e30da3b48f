package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// This file builds nodes and conditions whose types are already known to fit.

func above(input plan.Node, pos diag.Pos) plan.Unary {
	return plan.Unary{Properties: plan.Properties{Pos: pos}, Input: input}
}

// over is above, for a node that stands for no part of the text but its input's.
func over(input plan.Node) plan.Unary { return above(input, input.Props().Pos) }

// oneRow is what a query without FROM reads.
func oneRow(pos diag.Pos) plan.Node {
	return &plan.Values{Leaf: plan.Leaf{Properties: plan.Properties{Pos: pos}}, Rows: 1}
}

func filtered(input plan.Node, pos diag.Pos, conditions ...expr.Expr) plan.Node {
	condition := expr.Conjoin(conditions...)
	if condition == nil {
		return input
	}
	return &plan.Filter{Unary: above(input, pos), Condition: condition}
}

func joined(kind plan.JoinKind, left, right plan.Node, conditions ...expr.Expr) *plan.Join {
	return &plan.Join{
		Properties: plan.Properties{Pos: right.Props().Pos},
		Kind:       kind, Sides: [2]plan.Node{left, right}, Condition: expr.Conjoin(conditions...),
	}
}

// selected passes on some of input's columns.
func selected(input plan.Node, columns []*expr.Column) *plan.Project {
	return &plan.Project{Unary: over(input), Exprs: reads(columns), Output: slices.Clone(columns)}
}

func distinct(input plan.Node) plan.Node {
	return &plan.Aggregate{Unary: over(input), Groups: input.Columns()}
}

// project computes fields, each as a column of its name. A column of input that is neither renamed
// nor repeated keeps its ID.
func (b *Binder) project(input plan.Node, pos diag.Pos, fields []field) *plan.Project {
	node, unused := &plan.Project{Unary: above(input, pos)}, setOf(input.Columns())
	for _, f := range fields {
		column, ok := f.value.(*expr.Column)
		if ok && column.Name == f.name && unused[column.ID] {
			delete(unused, column.ID)
		} else {
			read := column
			column = b.columnFor(f.name, f.value)
			if ok {
				b.origins[column.ID] = b.origins[read.ID]
			}
		}
		addColumn(node, column, f.value)
	}
	return node
}

func addColumn(node *plan.Project, column *expr.Column, value expr.Expr) {
	node.Exprs, node.Output = append(node.Exprs, value), append(node.Output, column)
}

// columnFor returns a new column to hold value.
func (b *Binder) columnFor(name string, value expr.Expr) *expr.Column {
	column := b.ids.Column(name, value.Type())
	if kind := b.timeKindOf(value); kind != plan.NotTime {
		b.times[column.ID] = kind
	}
	return column
}

func (b *Binder) timeKindOf(e expr.Expr) plan.TimeKind {
	if column, ok := e.(*expr.Column); ok {
		return b.times[column.ID]
	}
	if isProcessingTime(e) {
		return plan.ProcessingTime
	}
	return plan.NotTime
}

func isProcessingTime(e expr.Expr) bool {
	call, ok := e.(*expr.Call)
	return ok && call.Name == "PROCTIME"
}

func reads(columns []*expr.Column) []expr.Expr {
	result := make([]expr.Expr, len(columns))
	for i, column := range columns {
		result[i] = column
	}
	return result
}

// test applies an operator that gives a BOOLEAN.
func test(operator string, args ...expr.Expr) expr.Expr {
	return &expr.Call{Name: operator, Args: args, Of: types.Boolean}
}

// alike says, column for column, that two rows of the same types do not differ.
func alike(left, right []*expr.Column) []expr.Expr {
	conditions := make([]expr.Expr, len(left))
	for i := range left {
		conditions[i] = test(expr.NotDistinct, left[i], right[i])
	}
	return conditions
}

func coalesce(first, second expr.Expr) expr.Expr {
	return &expr.Call{Name: expr.Coalesce, Args: []expr.Expr{first, second}, Of: first.Type()}
}

// columnSet is a set of columns.
type columnSet map[expr.ColumnID]bool

func setOf(columns []*expr.Column) columnSet {
	set := make(columnSet, len(columns))
	for _, column := range columns {
		set[column.ID] = true
	}
	return set
}

// readBy returns the set's columns that the expressions read, each once.
func (set columnSet) readBy(exprs ...expr.Expr) []*expr.Column {
	return slices.DeleteFunc(expr.Columns(exprs...), func(column *expr.Column) bool { return !set[column.ID] })
}

func (set columnSet) isReadBy(exprs ...expr.Expr) bool { return len(set.readBy(exprs...)) > 0 }

// substitution says what to read in place of some columns.
type substitution map[expr.ColumnID]expr.Expr

func (s substitution) apply(e expr.Expr) expr.Expr {
	return expr.Rewrite(e, func(part expr.Expr) expr.Expr {
		if column, ok := part.(*expr.Column); ok && s[column.ID] != nil {
			return s[column.ID]
		}
		return part
	})
}

func (s substitution) applyAll(exprs []expr.Expr) []expr.Expr {
	result := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		result[i] = s.apply(e)
	}
	return result
}
