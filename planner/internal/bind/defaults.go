package bind

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
)

// defineDefaults binds each DEFAULT. It is converted by each statement that uses it, in that one's time zone.
func (b *Binder) defineDefaults(table *schema.Table, create *ast.CreateTable) error {
	first := len(table.Columns) - len(create.Columns)
	for i, def := range create.Columns {
		if def.Default == nil {
			continue
		}
		column := &table.Columns[first+i]
		value, err := b.rootScope().in("a DEFAULT").bind(def.Default)
		if err != nil {
			return err
		}
		if _, err := b.assign(def.Default.Position(), value, *column); err != nil {
			return err
		}
		column.Default, err = expr.Coerce(value, column.Type)
		if err != nil {
			return err
		}
	}
	return nil
}

// valueFor binds what VALUES or SET gives a column. DEFAULT is the column's default, unless it names a column.
func (s *scope) valueFor(target schema.Column, written ast.Expr) (expr.Expr, error) {
	name, isName := written.(*ast.Name)
	switch {
	case !isName || len(name.Parts) > 1 || !strings.EqualFold(name.Parts[0].Name, "DEFAULT") ||
		s.from.find("DEFAULT") != nil:
		s.expect(written, target.Type)
		return s.bind(written)
	case target.Default != nil:
		return target.Default, nil
	default:
		return expr.Null(target.Type), nil
	}
}

// defaultRow is the query of INSERT .. DEFAULT VALUES.
func defaultRow(pos diag.Pos, columns int) *ast.Query {
	row := make([]ast.Expr, columns)
	for i := range row {
		row[i] = &ast.Name{Parts: []ast.Ident{{Pos: pos, Name: "DEFAULT"}}}
	}
	return &ast.Query{Pos: pos, Body: &ast.Values{Pos: pos, Rows: [][]ast.Expr{row}}}
}
