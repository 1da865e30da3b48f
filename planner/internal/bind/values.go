package bind

import (
	"cmp"
	"fmt"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// values binds a VALUES list. With targets, each value is converted for its column of a table;
// otherwise a column has the type that its values share.
func (s *scope) values(values *ast.Values, targets []schema.Column) (plan.Node, error) {
	width := len(values.Rows[0])
	if err := checkWidth(values.Pos, width); err != nil {
		return nil, err
	}
	node := &plan.Values{Leaf: plan.Leaf{Properties: plan.Properties{Pos: values.Pos}}, Rows: len(values.Rows),
		Data: make([]plan.ValuesColumn, width)}
	for place := range node.Data {
		node.Data[place].Computed = map[int]expr.Expr{}
	}
	// A plan.Values reads no column, so a row with a subquery or an outer column is a query of its own.
	inputs, inner := map[int]plan.Node{}, s.enter(&relation{}).in("VALUES", s.newHost(oneRow(values.Pos)))
	for i, row := range values.Rows {
		readsColumns := false
		for place, written := range row {
			if _, isLiteral := written.(*ast.Literal); isLiteral {
				continue
			}
			value, err := inner.cell(written, targets, place)
			if err != nil {
				return nil, err
			}
			node.Data[place].Computed[i], readsColumns = value, readsColumns || len(expr.Columns(value)) > 0
		}
		if readsColumns {
			inputs[i], inner.hosts[0] = inner.hosts[0].node, s.newHost(oneRow(values.Pos))
		}
	}
	for place := range node.Data {
		column := valuesColumn{scope: inner, written: values, place: place, ValuesColumn: &node.Data[place]}
		target, err := column.target(targets)
		if err != nil {
			return nil, err
		}
		if err := column.convert(target); err != nil {
			return nil, err
		}
		node.Output = append(node.Output, s.ids.Column(target.Name, target.Type))
	}
	if len(inputs) == 0 {
		return node, nil
	}
	return s.unionOfRows(node, inputs), nil
}

func (s *scope) cell(written ast.Expr, targets []schema.Column, place int) (expr.Expr, error) {
	if targets == nil {
		return s.bind(written)
	}
	return s.valueFor(targets[place], written)
}

// unionOfRows makes a query of each row, over its input if it has one.
func (s *scope) unionOfRows(values *plan.Values, inputs map[int]plan.Node) plan.Node {
	union := &plan.Union{Properties: values.Properties, Output: values.Output}
	for row := range values.Rows {
		fields := fieldsOf(values)
		for place, column := range values.Data {
			fields[place].value = column.Computed[row]
			if fields[place].value == nil {
				fields[place].value = &expr.Literal{Value: column.Constants.Value(row), Of: values.Output[place].Of}
			}
		}
		union.Branches = append(union.Branches, s.project(cmp.Or(inputs[row], oneRow(values.Pos)), values.Pos, fields))
	}
	return union
}

// valuesColumn is a column whose Computed values are bound. Its literals are bound each time that they
// are needed, since a bound one is several times the size of its syntax and its value together.
type valuesColumn struct {
	*plan.ValuesColumn
	scope   *scope
	written *ast.Values
	place   int
}

func (c valuesColumn) pos(row int) diag.Pos { return c.written.Rows[row][c.place].Position() }

func (c valuesColumn) value(row int) (expr.Expr, error) {
	if value := c.Computed[row]; value != nil {
		return value, nil
	}
	return c.scope.expression(c.written.Rows[row][c.place])
}

// target returns the column of the table, or without one a column of the type that the values share.
func (c valuesColumn) target(targets []schema.Column) (schema.Column, error) {
	if targets != nil {
		return targets[c.place], nil
	}
	target := schema.Column{Name: fmt.Sprintf("EXPR$%d", c.place)}
	for row := range c.written.Rows {
		value, err := c.value(row)
		if err != nil {
			return target, err
		}
		shared, ok := expr.CommonType(target.Type, value.Type())
		if !ok {
			return target, diag.DatatypeMismatch.Errorf(c.pos(row), "this value is %s, but those above it are %s",
				value.Type(),
				target.Type).
				WithHint("convert it with CAST(... AS %s)", target.Type)
		}
		target.Type = shared
	}
	return target, nil
}

// convert gives every value the target's type, and packs the constants.
func (c valuesColumn) convert(target schema.Column) error {
	c.Constants = vector.New(target.Type, len(c.written.Rows))
	for row := range c.written.Rows {
		value, err := c.value(row)
		if err == nil {
			value, err = c.scope.assign(c.pos(row), value, target)
		}
		if err != nil {
			return err
		}
		if constant, ok := value.(*expr.Literal); ok {
			c.Constants.AppendValue(constant.Value)
			delete(c.Computed, row)
		} else {
			c.Constants.AppendNull()
			c.Computed[row] = value
		}
	}
	return nil
}
