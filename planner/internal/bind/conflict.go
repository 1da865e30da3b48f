package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// onConflict adds an ON CONFLICT clause to the statement that gives the rows to insert.
func (b *Binder) onConflict(statement *Statement, insert *ast.Insert) (*Statement, error) {
	table, conflict := statement.Target, insert.Conflict
	switch {
	case insert.Overwrite:
		return nil, diag.Errorf(conflict.Pos, "INSERT OVERWRITE takes no ON CONFLICT")
	case table.Kind == schema.External && (table.Takes() == connector.AppendOnly || len(table.Key) == 0):
		return nil, diag.WrongObjectType.Errorf(conflict.Pos, "ON CONFLICT needs a table that is written by key, "+
			"which %s is not", table.Name).WithHint("leave the clause out")
	case conflict.Action == ast.DoUpdate && table.Kind != schema.StoredTable,
		conflict.Action == ast.DoDeduplicate && table.Kind == schema.StoredStream:
		return nil, diag.WrongObjectType.Errorf(conflict.Pos, "%s needs a stored table, which %s is not",
			conflict.Action, table.Name)
	}
	keys, err := arbiters(table, insert)
	if err != nil {
		return nil, err
	}
	if conflict.Action == ast.DoUpdate {
		root, err := b.insertOrUpdate(statement.Root, table, keys[0], insert)
		if err != nil {
			return nil, err
		}
		statement = b.statement(root, table)
	}
	statement.Arbiters = keys
	return statement, nil
}

// arbiters returns the unique keys whose conflicts a clause is about. The primary key has no name.
func arbiters(table *schema.Table, insert *ast.Insert) ([]schema.Index, error) {
	conflict := insert.Conflict
	keys := slices.DeleteFunc(slices.Clone(table.Indexes), func(index schema.Index) bool { return !index.Unique })
	if len(table.Key) > 0 {
		keys = slices.Insert(keys, 0, schema.Index{Columns: table.Key, Unique: true})
	}
	columns, err := ordinals(table, conflict.Columns)
	if err != nil {
		return nil, err
	}
	slices.Sort(columns)
	constraint, chosen := strings.ToLower(conflict.Constraint.Name), len(columns) > 0 || conflict.Constraint.Name != ""
	keys = slices.DeleteFunc(keys, func(key schema.Index) bool {
		name := "." + strings.ToLower(cmp.Or(key.Name, table.KeyName, table.Name+"_pkey"))
		return len(columns) > 0 && !slices.Equal(columns, slices.Sorted(slices.Values(key.Columns))) ||
			constraint != "" && !strings.HasSuffix(name, "."+constraint) ||
			key.Name != "" && conflict.Action == ast.DoDeduplicate
	})
	switch {
	case len(keys) == 0 && (chosen || conflict.Action != ast.DoNothing):
		return nil, diag.InvalidColumnReference.Errorf(conflict.Pos, "%s has no primary key or unique index that "+
			"suits this ON CONFLICT", table.Name)
	case len(keys) > 1 && !chosen && conflict.Action == ast.DoUpdate:
		return nil, diag.Errorf(conflict.Pos, "%s has several unique keys", table.Name).
			WithHint("list the columns of one, as in ON CONFLICT (%s)", table.Columns[keys[0].Columns[0]].Name)
	}
	return keys, nil
}

// insertOrUpdate joins the proposed records to the table's rows. It gives the schema.RowID of the row to update,
// which is NULL for one to insert, and then the record.
func (b *Binder) insertOrUpdate(
	proposed plan.Node, table *schema.Table, key schema.Index, insert *ast.Insert,
) (plan.Node, error) {
	conflict := insert.Conflict
	c, err := b.choose("DO UPDATE", &ast.Table{Name: insert.Table, Alias: ast.Alias{Name: insert.Alias}}, nil)
	if err != nil {
		return nil, err
	}
	excluded := fieldsOf(proposed)
	var matches []expr.Expr
	for _, ordinal := range key.Columns {
		offered := excluded[table.FieldIndex(ordinal)].value
		matches = append(matches, test(expr.Equal, offered, c.from.fields[ordinal].value))
	}
	c.from.sources = append(c.from.sources, &source{namespace: namespace{fields: excluded}, name: "excluded"})
	c.rows = b.newHost(joined(plan.Left, proposed, c.rows.node, matches...))
	isNew := test(expr.IsNull, c.rowID.value)
	if conflict.Where != nil {
		wanted, err := c.in("WHERE", c.rows).condition(conflict.Where)
		if err != nil {
			return nil, err
		}
		c.rows = b.newHost(filtered(c.rows.node, conflict.Pos, choice(isNew, &expr.Literal{
			Value: types.Value{Int: 1}, Of: types.Boolean,
		}, wanted)))
	}
	fields, err := c.assigned(conflict.Set)
	if err != nil {
		return nil, err
	}
	for i := range fields {
		fields[i].value = choice(isNew, excluded[i].value, fields[i].value)
	}
	return b.project(c.rows.node, conflict.Pos, append([]field{c.rowID}, fields...)), nil
}

func choice(condition, then, otherwise expr.Expr) expr.Expr {
	return &expr.Call{Name: expr.Case, Args: []expr.Expr{condition, then, otherwise}, Of: then.Type()}
}
