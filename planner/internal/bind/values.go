package bind

import (
	"cmp"
	"fmt"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

// values binds a VALUES list. With targets, each value is converted for its column of a table;
// otherwise a column has the type that its values share.
func (s *scope) values(values *ast.Values, targets []schema.Column) (plan.Node, error) {
	if err := checkWidth(values.Pos, len(values.Rows[0])); err != nil {
		return nil, err
	}
	node := &plan.Values{Leaf: plan.Leaf{Properties: plan.Properties{Pos: values.Pos}}}
	// A plan.Values reads no column, so a row with a subquery or an outer column is a query of its own.
	inputs, inner := map[int]plan.Node{}, s.enter(&relation{}).in("VALUES", s.newHost(oneRow(values.Pos)))
	for i, written := range values.Rows {
		row, err := inner.bindAll(written)
		if err != nil {
			return nil, err
		}
		if node.Rows = append(node.Rows, row); len(expr.Columns(row...)) > 0 {
			inputs[i], inner.hosts[0] = inner.hosts[0].node, s.newHost(oneRow(values.Pos))
		}
	}
	for place := range values.Rows[0] {
		column, err := s.valuesColumn(values, node.Rows, place, targets)
		if err != nil {
			return nil, err
		}
		node.Output = append(node.Output, column)
	}
	if len(inputs) == 0 {
		return node, nil
	}
	union := &plan.Union{Properties: node.Properties, Output: node.Output}
	for i, row := range node.Rows {
		fields := fieldsOf(node)
		for place := range fields {
			fields[place].value = row[place]
		}
		union.Branches = append(union.Branches, s.project(cmp.Or(inputs[i], oneRow(values.Pos)), values.Pos, fields))
	}
	return union, nil
}

// valuesColumn gives one type to the values at a place of each row, and returns their column.
func (b *Binder) valuesColumn(values *ast.Values, rows [][]expr.Expr, place int, targets []schema.Column) (*expr.Column, error) {
	target := schema.Column{Name: fmt.Sprintf("EXPR$%d", place)}
	if targets != nil {
		target = targets[place]
	}
	for i := 0; i < len(rows) && targets == nil; i++ {
		shared, ok := expr.CommonType(target.Type, rows[i][place].Type())
		if !ok {
			return nil, diag.Errorf(values.Rows[i][place].Position(), "this value is %s, but those above it are %s", rows[i][place].Type(), target.Type).
				WithHint("convert it with CAST(... AS %s)", target.Type)
		}
		target.Type = shared
	}
	for i, row := range rows {
		var err error
		if row[place], err = assign(values.Rows[i][place].Position(), row[place], target); err != nil {
			return nil, err
		}
	}
	return b.ids.Column(target.Name, target.Type), nil
}
