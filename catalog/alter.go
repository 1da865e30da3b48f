package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/sql"
)

// Altered is a table as an ALTER TABLE leaves it.
type Altered struct {
	Declaration *ast.CreateTable
	// Values computes each stored column from a row of the table as it was, by the column's name in lower case.
	// A new column has no entry.
	Values map[string]ast.Expr
	// Converts is set if any value is more than a column.
	Converts bool

	old     *schema.Table
	indexes []namedIndex
}

// namedIndex is an index whose columns may still move.
type namedIndex struct {
	Index
	columns []ast.Ident
}

// Alter applies a statement's changes to a table, whose declaration spells out all its columns. It checks that
// what they name is there; the rest is checked when the new declaration is bound.
func Alter(table *schema.Table, declaration *ast.CreateTable, node *ast.Alter) (_ *Altered, err error) {
	d := new(*declaration)
	d.Columns, d.Options, d.Unique = slices.Clone(d.Columns), slices.Clone(d.Options), nil
	d.PartitionBy = slices.Clone(d.PartitionBy)
	a := &Altered{Declaration: d, Values: map[string]ast.Expr{}, old: table}
	for _, column := range table.Columns {
		a.Values[strings.ToLower(column.Name)] = &ast.Name{Parts: []ast.Ident{{Pos: node.Pos, Name: column.Name}}}
	}
	for _, index := range table.Indexes {
		named := namedIndex{Index: Index{Name: index.Name, Unique: index.Unique}}
		for _, ordinal := range index.Columns {
			named.columns = append(named.columns, ast.Ident{Name: table.Columns[ordinal].Name})
		}
		a.indexes = append(a.indexes, named)
	}
	for _, change := range node.Changes {
		if err := a.apply(change, node.Name.Pos); err != nil {
			return nil, err
		}
	}
	for _, index := range a.indexes {
		if index.Unique && table.Kind == schema.StoredTable {
			d.Unique = append(d.Unique, index.columns)
		}
	}
	if node.NewName.Name != "" {
		d.Name = node.NewName
	}
	a.Declaration, err = sql.Respell(d)
	if err != nil {
		return nil, err
	}
	a.Declaration.Name.Database = d.Name.Database
	return a, nil
}

// Indexes returns those of the table that the new declaration gives.
func (a *Altered) Indexes(table *schema.Table) (indexes []Index, err error) {
	for _, index := range a.indexes {
		for _, name := range index.columns {
			ordinal, found := table.Ordinal(name.Name)
			if !found || !table.Columns[ordinal].Physical() {
				return nil, diag.DependentObjects.Errorf(0, "index %s needs %s to be stored", index.Name, name.Name)
			}
			index.Columns = append(index.Columns, ordinal)
		}
		indexes = append(indexes, index.Index)
	}
	return indexes, nil
}

func (a *Altered) apply(change ast.Alteration, pos diag.Pos) (err error) {
	d := a.Declaration
	switch change := change.(type) {
	case ast.PutColumn:
		return a.putColumn(change)
	case ast.DropColumn:
		return a.dropColumn(change)
	case ast.RenameColumn:
		return a.renameColumn(change)
	case ast.SetType:
		return a.edit(change.Column, func(c *ast.ColumnDef) {
			a.convert(*c, change)
			c.Type = change.Type
		})
	case ast.SetDefault:
		return a.edit(change.Column, func(c *ast.ColumnDef) { c.Default, c.Formula = change.Default, change.Formula })
	case ast.SetNotNull:
		return a.edit(change.Column, func(c *ast.ColumnDef) { c.NotNull = change.NotNull })
	case ast.PutKey:
		err, d.Key = a.checkHas(pos, "PRIMARY KEY", d.Key != nil, change.Modify), change.Key
	case ast.PutWatermark:
		err, d.Watermark = a.checkHas(pos, "WATERMARK", d.Watermark != nil, change.Modify), change.Watermark
	case ast.AddUnique:
		return a.addUnique(change)
	case ast.DropConstraint:
		return a.dropConstraint(change)
	case ast.PutOptions:
		return a.putOptions(change, pos)
	}
	return err
}

func (a *Altered) checkHas(pos diag.Pos, what string, has, should bool) error {
	switch {
	case has == should:
		return nil
	case has:
		return diag.Errorf(pos, "%s already has a %s", a.old.Name, what).WithHint("MODIFY it, or DROP it first")
	default:
		return diag.UndefinedObject.Errorf(pos, "%s has no %s", a.old.Name, what)
	}
}

func called(name ast.Ident) func(ast.Ident) bool {
	return func(other ast.Ident) bool { return strings.EqualFold(other.Name, name.Name) }
}

// find returns the place of a column.
func (a *Altered) find(name ast.Ident) (int, error) {
	var names []string
	for i, column := range a.Declaration.Columns {
		if called(name)(column.Name) {
			return i, nil
		}
		names = append(names, column.Name.Name)
	}
	return 0, diag.UndefinedColumn.Errorf(name.Pos, "%s has no column %q", a.old.Name, name.Name).
		Suggest(name.Name, names)
}

func (a *Altered) checkFree(name ast.Ident) error {
	if _, err := a.find(name); err == nil {
		return diag.DuplicateColumn.Errorf(name.Pos, "%s already has a column %q", a.old.Name, name.Name)
	}
	return nil
}

// edit changes a column that is not computed.
func (a *Altered) edit(name ast.Ident, change func(*ast.ColumnDef)) error {
	at, err := a.find(name)
	if err != nil {
		return err
	}
	if a.Declaration.Columns[at].Computed != nil {
		return diag.Errorf(name.Pos, "column %q is computed", name.Name).WithHint("write MODIFY %s AS ..", name.Name)
	}
	change(&a.Declaration.Columns[at])
	return nil
}

// convert has the values of a column take another type.
func (a *Altered) convert(was ast.ColumnDef, change ast.SetType) {
	key := strings.ToLower(was.Name.Name)
	value := cmp.Or(change.Using, a.Values[key])
	if value != nil && (change.Using != nil || !was.Type.Equal(change.Type)) {
		a.Values[key], a.Converts = &ast.Cast{Pos: change.Column.Pos, Operand: value, To: change.Type}, true
	}
}

func (a *Altered) putColumn(change ast.PutColumn) (err error) {
	d, column := a.Declaration, change.Column
	at := len(d.Columns)
	if change.Modify {
		at, err = a.find(column.Name)
		if err != nil {
			return err
		}
		if column.Computed == nil {
			a.convert(d.Columns[at], ast.SetType{Column: column.Name, Type: column.Type})
		}
		d.Columns = slices.Delete(d.Columns, at, at+1)
	}
	switch taken := a.checkFree(column.Name); {
	case taken != nil && change.IfNotExists:
		return nil
	case taken != nil:
		return taken
	case change.First:
		at = 0
	case change.After.Name != "":
		at, err = a.find(change.After)
		if err != nil {
			return err
		}
		at++
	}
	d.Columns = slices.Insert(d.Columns, at, column)
	return nil
}

// dropColumn drops the column's indexes with it.
func (a *Altered) dropColumn(change ast.DropColumn) error {
	d, name := a.Declaration, change.Column
	at, err := a.find(name)
	switch {
	case err != nil && change.IfExists:
		return nil
	case err != nil:
		return err
	case d.Key != nil && slices.ContainsFunc(d.Key.Columns, called(name)):
		return diag.DependentObjects.Errorf(name.Pos, "column %q is in the primary key", name.Name).
			WithHint("DROP PRIMARY KEY first")
	case len(d.Columns) == 1:
		return diag.Errorf(name.Pos, "%q is the only column of %s", name.Name, a.old.Name)
	}
	d.Columns = slices.Delete(d.Columns, at, at+1)
	a.indexes = slices.DeleteFunc(a.indexes, func(index namedIndex) bool {
		return slices.ContainsFunc(index.columns, called(name))
	})
	delete(a.Values, strings.ToLower(name.Name))
	return nil
}

func (a *Altered) renameColumn(change ast.RenameColumn) error {
	d, from, to := a.Declaration, change.Column, change.To
	at, err := a.find(from)
	if err == nil && !called(from)(to) {
		err = a.checkFree(to)
	}
	if err != nil {
		return err
	}
	d.Columns[at].Name = to
	value := a.Values[strings.ToLower(from.Name)]
	delete(a.Values, strings.ToLower(from.Name))
	a.Values[strings.ToLower(to.Name)] = value

	lists := [][]ast.Ident{d.PartitionBy}
	var formulas []*string
	if d.Key != nil {
		d.Key = new(*d.Key)
		d.Key.Columns = slices.Clone(d.Key.Columns)
		lists = append(lists, d.Key.Columns)
	}
	for _, index := range a.indexes {
		lists = append(lists, index.columns)
	}
	for _, names := range lists {
		if i := slices.IndexFunc(names, called(from)); i >= 0 {
			names[i] = to
		}
	}
	if d.Watermark != nil && called(from)(d.Watermark.Column) {
		d.Watermark = new(*d.Watermark)
		d.Watermark.Column, formulas = to, append(formulas, &d.Watermark.Formula)
	}
	for i, column := range d.Columns {
		if column.Computed != nil {
			formulas = append(formulas, &d.Columns[i].Formula)
		}
	}
	for _, formula := range formulas {
		*formula, err = sql.RenameIn(*formula, from.Name, to.Name)
		if err != nil {
			return err
		}
	}
	return nil
}

// indexNamed returns the place of an index, or -1. Its name is taken to be in the table's database.
func (a *Altered) indexNamed(name string) int {
	full := ast.Ident{Name: name}.In(a.Declaration.Name.Database)
	return slices.IndexFunc(a.indexes, func(index namedIndex) bool { return strings.EqualFold(index.Name, full) })
}

func (a *Altered) addUnique(change ast.AddUnique) error {
	pos, name := change.Columns[0].Pos, change.Name.Name
	switch {
	case a.old.Kind != schema.StoredTable:
		return diag.Errorf(pos, "UNIQUE can be enforced only on a stored table")
	case name != "" && a.indexNamed(name) >= 0:
		return diag.DuplicateTable.Errorf(change.Name.Pos, "index %s already exists", name)
	}
	for n := 1; name == "" || a.indexNamed(name) >= 0; n++ {
		name = fmt.Sprintf("%s_unique_%d", a.Declaration.Name.Name, n)
	}
	index := Index{Name: ast.Ident{Name: name}.In(a.Declaration.Name.Database), Unique: true}
	a.indexes = append(a.indexes, namedIndex{Index: index, columns: slices.Clone(change.Columns)})
	return nil
}

func (a *Altered) dropConstraint(change ast.DropConstraint) error {
	d, name := a.Declaration, change.Name
	switch at := a.indexNamed(name.Name); {
	case at >= 0 && a.indexes[at].Unique:
		a.indexes = slices.Delete(a.indexes, at, at+1)
	case d.Key.IsCalled(name.Name, d.Name.Name):
		d.Key = nil
	case !change.IfExists:
		return diag.UndefinedObject.Errorf(name.Pos, "%s has no constraint named %q", a.old.Name, name.Name)
	}
	return nil
}

func (a *Altered) putOptions(change ast.PutOptions, pos diag.Pos) error {
	d := a.Declaration
	if a.old.Kind != schema.External {
		return diag.WrongObjectType.Errorf(pos, "%s has no connector, so it takes no options", a.old.Name)
	}
	for _, option := range change.Set {
		at := slices.IndexFunc(d.Options, func(old ast.Option) bool { return strings.EqualFold(old.Key, option.Key) })
		if at < 0 {
			d.Options = append(d.Options, option)
		} else {
			d.Options[at] = option
		}
	}
	for _, key := range change.Reset {
		d.Options = slices.DeleteFunc(d.Options, func(old ast.Option) bool { return strings.EqualFold(old.Key, key) })
		if len(d.Options) == 0 || strings.EqualFold(key, "connector") {
			return diag.Errorf(pos, "%s cannot do without the option '%s'", a.old.Name, key)
		}
	}
	return nil
}

// Renamed returns a view under another name, which must have its Database.
func (o *Object) Renamed(declaration *ast.CreateView, name ast.Ident) (*Object, error) {
	declaration = new(*declaration)
	declaration.Name = name
	declaration, err := sql.Respell(declaration)
	if err != nil {
		return nil, err
	}
	as := declared(declaration, name.In(""), name.Database, o.Kind)
	renamed := o.Respelled(as)
	renamed.Name, renamed.Database = as.Name, as.Database
	return renamed, nil
}
