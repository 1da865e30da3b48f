package bind

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Insert binds the rows that an INSERT writes.
func (b *Binder) Insert(insert *ast.Insert) (*Statement, error) {
	table, err := b.rootScope().table(insert.Table)
	if err != nil {
		return nil, err
	}
	table, err = b.hinted(table, insert.Hints)
	if err != nil {
		return nil, err
	}
	if table.Kind == schema.View || table.Kind == schema.MaterializedView {
		return nil, diag.WrongObjectType.Errorf(insert.Table.Pos, "%s is a view, so it cannot be written", table.Name).
			WithHint("insert into the tables that it reads")
	}
	given, err := b.staticPartition(table, insert)
	if err != nil {
		return nil, err
	}
	statement, err := b.fill(table, insert.Table.Pos, insert.Columns, insert.Query, given)
	if err != nil || insert.Conflict.Action == "" {
		return statement, err
	}
	return b.onConflict(statement, insert)
}

// Fill binds a query as the named columns of a table, or as all that can be written. The others take
// their defaults.
func (b *Binder) Fill(table *schema.Table, pos diag.Pos, names []ast.Ident, query *ast.Query) (*Statement, error) {
	return b.fill(table, pos, names, query, map[string]expr.Expr{})
}

// OwnColumns returns the names of a query's columns if they are those that a table can be given, in any order.
// Otherwise it returns nil.
func (b *Binder) OwnColumns(table *schema.Table, query *ast.Query) []ast.Ident {
	// A fault of the query is met again when it is bound as the table's rows.
	columns, _ := b.queryColumns(query, ast.Ident{Name: table.Name}, nil)
	names := make([]ast.Ident, len(columns))
	for i, column := range columns {
		names[i] = ast.Ident{Pos: itemPosition(query, i), Name: column.Name}
	}
	all, _ := targetColumns(table, nil) // it fails only for a name
	if named, err := targetColumns(table, names); err != nil || len(named) != len(all) {
		return nil
	}
	return names
}

// fill is Fill where some columns have been given values already, by name.
func (b *Binder) fill(
	table *schema.Table, pos diag.Pos, names []ast.Ident, query *ast.Query, given map[string]expr.Expr,
) (*Statement, error) {
	if table.Kind == schema.External && !table.Connector.Traits().Writable {
		return nil, diag.WrongObjectType.Errorf(pos, "%s cannot be written: the %s connector only gives rows",
			table.Name,
			table.Connector.Traits().Name)
	}
	targets, err := targetColumns(table, names)
	if err != nil {
		return nil, err
	}
	targets = slices.DeleteFunc(targets, func(column schema.Column) bool { return given[column.Name] != nil })
	if query == nil {
		query = defaultRow(pos, len(targets))
	}
	rows, err := b.rowsFor(table, targets, query)
	if err != nil {
		return nil, err
	}
	for i, column := range rows.Columns() {
		given[targets[i].Name], err = b.assign(itemPosition(query, i), column, targets[i])
		if err != nil {
			return nil, err
		}
	}
	fields, metadata, err := record(table, given)
	if err != nil {
		return nil, at(pos, err)
	}
	statement := b.statement(b.project(rows, pos, fields), table)
	statement.Metadata = metadata
	return statement, nil
}

func isWritable(column schema.Column) bool { return column.Computed == nil && !column.Virtual }

func targetColumns(table *schema.Table, names []ast.Ident) ([]schema.Column, error) {
	if names == nil {
		return slices.DeleteFunc(slices.Clone(table.Columns), func(column schema.Column) bool {
			return !isWritable(column)
		}), nil
	}
	places, err := ordinals(table, names)
	if err != nil {
		return nil, err
	}
	targets := make([]schema.Column, len(places))
	for i, ordinal := range places {
		targets[i] = table.Columns[ordinal]
		if !isWritable(targets[i]) {
			return nil, diag.Errorf(names[i].Pos, "column %q is computed or VIRTUAL, so it cannot be written",
				names[i].Name).WithHint("leave it out")
		}
	}
	return targets, nil
}

// ordinals finds a list of different columns of a table.
func ordinals(table *schema.Table, names []ast.Ident) ([]int, error) {
	var columns namespace
	for _, column := range table.Columns {
		columns.fields = append(columns.fields, field{name: column.Name})
	}
	seen := map[int]bool{}
	return each(names, func(name ast.Ident) (int, error) {
		places := columns.find(name.Name)
		switch {
		case places == nil:
			return 0, noSuchColumn(table.Name, name, columns.names())
		case seen[places[0]]:
			return 0, diag.DuplicateColumn.Errorf(name.Pos, "column %q is named twice", name.Name).
				WithHint("remove one of them")
		}
		seen[places[0]] = true
		return places[0], nil
	})
}

// rowsFor binds a query that has a column for each target. The values of a plain VALUES list are
// converted one by one, so they need share no type but the target's.
func (b *Binder) rowsFor(table *schema.Table, targets []schema.Column, query *ast.Query) (plan.Node, error) {
	values, ok := query.Body.(*ast.Values)
	if ok && len(values.Rows[0]) == len(targets) && query.With == nil && !hasTail(query) {
		return b.rootScope().values(values, targets)
	}
	if block, ok := query.Body.(*ast.Select); ok && len(block.Items) == len(targets) {
		for i, item := range block.Items {
			b.expect(item.Expr, targets[i].Type)
		}
	}
	rows, err := b.rootScope().query(query)
	if err != nil || len(rows.Columns()) == len(targets) {
		return rows, err
	}
	var names []string
	for _, target := range targets {
		names = append(names, target.Name)
	}
	return nil, diag.Errorf(query.Pos, "%s takes %s here, but each row has %d", table.Name,
		count(len(targets), "value"), len(rows.Columns())).
		WithHint("give one for each of %s, or list the columns after the table's name", list(names))
}

// itemPosition is where a query's column is written, as nearly as can be told.
func itemPosition(query *ast.Query, place int) diag.Pos {
	block, ok := query.Body.(*ast.Select)
	if !ok || slices.ContainsFunc(block.Items, func(item ast.SelectItem) bool { return item.Expr == nil }) {
		return query.Pos
	}
	return block.Items[place].Pos
}

// assign converts a value for a column. It converts a literal now, so that the error of one that does
// not fit can name its place.
func (b *Binder) assign(pos diag.Pos, value expr.Expr, target schema.Column) (expr.Expr, error) {
	converted, err := expr.Coerce(value, target.Type)
	if err != nil {
		return nil, diag.DatatypeMismatch.Errorf(pos, "column %q is %s, but this value is %s", target.Name, target.Type,
			value.Type()).
			WithHint("convert it with CAST(... AS %s), or check the order of the columns", target.Type)
	}
	if _, isLiteral := value.(*expr.Literal); !isLiteral {
		return converted, nil
	}
	if cast, ok := converted.(*expr.Call); ok {
		converted, err = b.compute(cast)
	}
	if err != nil {
		return nil, diag.DataException.Errorf(pos, "this value does not fit column %q: %v", target.Name, err)
	}
	return converted, nil
}

func (b *Binder) compute(constant expr.Expr) (expr.Expr, error) {
	program, err := expr.Compile(constant, nil, b.env)
	if err != nil {
		return nil, err
	}
	result, err := program.Eval(&vector.Batch{Len: 1})
	if err != nil {
		return nil, err
	}
	return &expr.Literal{Value: result.Value(0), Of: constant.Type()}, nil
}

// record lays out the values given for a table's columns as its sink takes them: the physical columns,
// then those of metadata, whose keys it returns.
func record(table *schema.Table, given map[string]expr.Expr) (fields []field, metadata []string, err error) {
	var extra []field
	for _, column := range table.Columns {
		value := cmp.Or(given[column.Name], column.Default)
		switch {
		case column.Metadata != "" && value != nil:
			value, err = expr.NewCast(value, metadataType(table, column.Metadata), false)
			if err != nil {
				return nil, nil, err
			}
			extra, metadata = append(extra, field{name: column.Name, value: value}), append(metadata, column.Metadata)
		case !column.Physical():
		case value != nil:
			fields = append(fields, field{name: column.Name, value: value})
		case column.NotNull:
			return nil, nil, diag.NotNullViolation.Errorf(0, "column %q cannot be NULL, but is given no value",
				column.Name).
				WithHint("add it to the list of columns")
		default:
			fields = append(fields, field{name: column.Name, value: expr.Null(column.Type)})
		}
	}
	return append(fields, extra...), metadata, nil
}

// change is the rows that an UPDATE or a DELETE chooses.
type change struct {
	*scope
	table *schema.Table
	rows  *host
	rowID field
}

func (b *Binder) choose(verb string, written *ast.Table, where ast.Expr) (*change, error) {
	table, err := b.rootScope().table(written.Name)
	if err != nil {
		return nil, err
	}
	if table.Kind != schema.StoredTable {
		what := map[schema.Kind]string{schema.StoredStream: "an append-only stream",
			schema.External: "a connector's table"}[table.Kind]
		return nil, diag.WrongObjectType.Errorf(written.Name.Pos, "%s needs a stored table, but %s is %s", verb,
			table.Name,
			cmp.Or(what, "a view")).
			WithHint("a table whose rows can change is declared by CREATE TABLE without WITH")
	}
	from, err := b.rootScope().named(written)
	if err != nil {
		return nil, err
	}
	scan, rowID := from.node.(*plan.Scan), b.ids.Column("row id", types.BigInt)
	scan.Output, scan.Ordinals = append(scan.Output, rowID), append(scan.Ordinals, schema.RowID)
	s := b.rootScope().enter(from)
	rows, err := s.filter("WHERE", scan, where)
	if err != nil {
		return nil, err
	}
	return &change{scope: s, table: table, rows: b.newHost(rows), rowID: field{name: rowID.Name, value: rowID}}, nil
}

// Delete binds the schema.RowID of each row to remove.
func (b *Binder) Delete(statement *ast.Delete) (*Statement, error) {
	c, err := b.choose("DELETE", statement.Table, statement.Where)
	if err != nil {
		return nil, err
	}
	return b.statement(b.project(c.rows.node, statement.Pos, []field{c.rowID}), c.table), nil
}

// Update binds the schema.RowID and the new record of each row to change.
func (b *Binder) Update(statement *ast.Update) (*Statement, error) {
	c, err := b.choose("UPDATE", statement.Table, statement.Where)
	if err != nil {
		return nil, err
	}
	fields, err := c.assigned(statement.Set)
	if err != nil {
		return nil, err
	}
	return b.statement(b.project(c.rows.node, statement.Pos, append([]field{c.rowID}, fields...)), c.table), nil
}

// assigned returns the record that SET makes of a chosen row.
func (c *change) assigned(set []ast.Assignment) ([]field, error) {
	var names []ast.Ident
	for _, assignment := range set {
		names = append(names, assignment.Column)
	}
	targets, err := targetColumns(c.table, names)
	if err != nil {
		return nil, err
	}
	given := map[string]expr.Expr{}
	for ordinal, column := range c.table.Columns {
		given[column.Name] = c.from.fields[ordinal].value
	}
	for i, assignment := range set {
		value, err := c.in("SET", c.rows).valueFor(targets[i], assignment.Value)
		if err != nil {
			return nil, err
		}
		given[targets[i].Name], err = c.assign(assignment.Value.Position(), value, targets[i])
		if err != nil {
			return nil, err
		}
	}
	fields, _, err := record(c.table, given)
	return fields, err
}
