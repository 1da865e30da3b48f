package expr

import (
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func init() {
	define(map[string]function{
		Row:   {resolve: matching("value...", resolveRow), kernel: fixed(makeRows), seesNulls: true},
		Field: {resolve: matching("value, integer", resolveField), kernel: readField},
	})
}

func resolveRow(c *Call) (Expr, error) {
	fields := make([]types.Field, len(c.Args))
	for i, arg := range c.Args {
		fields[i] = types.Field{Name: fmt.Sprintf("EXPR$%d", i), Type: arg.Type()}
	}
	return typed(c, types.Row(fields...))
}

func makeRows(in *input) (*vector.Vector, error) {
	rows := &vector.Vector{Storage: types.StoreRow, Nulls: make([]bool, in.n)}
	for _, arg := range in.args {
		rows.Fields = append(rows.Fields, arg.expand(in.n))
	}
	return rows, nil
}

func resolveField(c *Call) (Expr, error) {
	fields, isRow := c.Args[0].Type().Fields, c.Args[0].Type().Kind == types.KindRow
	if index, ok := known(c.Args[1]); !isRow || !ok || index.Int < 0 || index.Int >= int64(len(fields)) {
		return nil, cannotApply(c)
	}
	return typed(c, fields[fieldIndex(c)].Type)
}

// resolveRowItem reads row['name'] or row[place].
func resolveRowItem(c *Call) (Expr, error) {
	sought, ok := known(c.Args[1])
	for i, field := range c.Args[0].Type().Fields {
		if ok && (isTextLiteral(c.Args[1]) && strings.EqualFold(field.Name, sought.Bytes) ||
			c.Args[1].Type().IsInteger() && sought.Int == int64(i+1)) {
			return NewCall(Field, c.Args[0], Int(int64(i)))
		}
	}
	return nil, diag.Errorf(0, "%s has no field %s", String(c.Args[0]), String(c.Args[1])).
		WithHint("it is %s; give a field's name in quotes, or its place from 1", c.Args[0].Type())
}

func fieldIndex(c *Call) int64 { return c.Args[1].(*Literal).Value.Int }

// readField relies on the fields of a NULL row being NULL.
func readField(c *Call, _ Env) (kernel, error) {
	index := fieldIndex(c)
	return func(in *input) (*vector.Vector, error) {
		return operand{Vector: in.args[0].Fields[index], mask: in.args[0].mask}.expand(in.n), nil
	}, nil
}
