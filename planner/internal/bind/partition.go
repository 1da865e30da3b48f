package bind

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// addPartitionColumns gives a table whose columns were inferred those that only its folders hold, as text.
func addPartitionColumns(table *schema.Table, create *ast.CreateTable) {
	for _, name := range create.PartitionBy {
		_, isInferred := table.Ordinal(name.Name)
		isDeclared := slices.ContainsFunc(create.Columns, func(def ast.ColumnDef) bool {
			return strings.EqualFold(def.Name.Name, name.Name)
		})
		if !isInferred && !isDeclared {
			table.Columns = append(table.Columns, schema.Column{Name: name.Name, Type: types.String})
		}
	}
}

func definePartitions(table *schema.Table, create *ast.CreateTable) (err error) {
	if len(create.PartitionBy) == 0 {
		return nil
	}
	first := create.PartitionBy[0].Pos
	if table.Kind != schema.External || !table.Connector.Traits().Partitionable {
		return diag.NotSupported.Errorf(first, "only a table of files can be PARTITIONED BY").WithHint("remove it")
	}
	table.PartitionBy, err = ordinals(table, create.PartitionBy)
	for i, ordinal := range table.PartitionBy {
		switch column, pos := table.Columns[ordinal], create.PartitionBy[i].Pos; {
		case !column.Physical():
			return diag.Errorf(pos, "a table cannot be partitioned by %q, which is a computed or METADATA column",
				column.Name).WithHint("make it a plain column, and compute it in the INSERT")
		case !canNameFolder(column.Type):
			return diag.DatatypeMismatch.Errorf(pos, "a value of %s cannot be a folder's name", column.Type).
				WithHint("partition by text, a number, a boolean, a date or a time")
		}
	}
	if err == nil && len(table.PartitionBy) == len(table.Layout().Fields) {
		return diag.Errorf(first, "%s is partitioned by all its columns, which leaves none for its files", table.Name)
	}
	return err
}

func canNameFolder(t types.Type) bool {
	return t.IsNumeric() || t.IsTimestamp() ||
		slices.Contains([]types.Kind{types.KindString, types.KindBoolean, types.KindDate, types.KindTime}, t.Kind)
}

// staticPartition binds the PARTITION clause of an INSERT. It returns the values by column name.
func (b *Binder) staticPartition(table *schema.Table, insert *ast.Insert) (map[string]expr.Expr, error) {
	var names []ast.Ident
	for _, assignment := range insert.Partition {
		names = append(names, assignment.Column)
	}
	// This also refuses a column that is in the list of columns too.
	places, err := ordinals(table, append(names, insert.Columns...))
	if err != nil {
		return nil, err
	}
	values := map[string]expr.Expr{}
	for i, assignment := range insert.Partition {
		column := table.Columns[places[i]]
		if !slices.Contains(table.PartitionBy, places[i]) {
			return nil, diag.Errorf(names[i].Pos, "%s is not PARTITIONED BY %q", table.Name, column.Name).
				WithHint("give the value in the query")
		}
		b.expect(assignment.Value, column.Type)
		value, err := b.rootScope().enter(&relation{}).in("PARTITION").bind(assignment.Value)
		if err != nil {
			return nil, err
		}
		// Flink's scripts quote the values of any type.
		if literal, ok := value.(*expr.Literal); ok && literal.Of.Kind == types.KindString {
			value, err = expr.NewCast(literal, column.Type, false)
			if err != nil {
				return nil, at(assignment.Value.Position(), err)
			}
		}
		values[column.Name], err = b.assign(assignment.Value.Position(), value, column)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}
