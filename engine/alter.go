package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/sql"
)

func (st *statement) alter(written *ast.Alter) error {
	st.noteLogTables()
	old, err := st.names.object(written.Name)
	switch {
	case err != nil && written.IfExists:
		return nil
	case err != nil:
		return err
	case isView(written.Kind) != isView(old.Kind):
		return diag.WrongObjectType.Errorf(written.Name.Pos, "%s is a %s", old.Name, strings.ToLower(string(old.Kind))).
			WithHint("write ALTER %s %s", old.Kind, old.Name)
	}
	node := new(*written)
	if node.NewName.Name != "" {
		node.NewName.Database = cmp.Or(node.NewName.Database, old.Ident().Database)
		node.NewName, err = st.names.qualify(node.NewName)
		if err != nil {
			return err
		}
	}
	if isView(old.Kind) {
		return st.alterView(old, node)
	}
	return st.alterTable(old, node)
}

func (st *statement) alterView(old *catalog.Object, node *ast.Alter) error {
	declaration, err := declarationOf[*ast.CreateView](old)
	if err != nil {
		return err
	}
	if node.As == nil {
		renamed, err := old.Renamed(declaration, node.NewName)
		if err != nil {
			return err
		}
		return st.supplant(old, renamed, node.Name.Pos)
	}
	replacement := new(*declaration)
	replacement.Name, replacement.Columns, replacement.QueryText = old.Ident(), nil, node.As.QueryText
	replacement, err = sql.Respell(replacement)
	if err != nil {
		return err
	}
	// The query as it was written has the positions that an error should show.
	replacement.Name, replacement.Query, replacement.OrReplace = old.Ident(), node.As.Query, true
	replacement.Name.Pos, replacement.Pos = node.Name.Pos, node.Pos
	return st.createView(replacement)
}

func (st *statement) alterTable(old *catalog.Object, node *ast.Alter) error {
	pos := node.Name.Pos
	was, err := st.names.bind(old)
	if err != nil {
		return err
	}
	declaration, err := declarationOf[*ast.CreateTable](old)
	if err != nil {
		return err
	}
	altered, err := catalog.Alter(was, old.Spelled(declaration), node)
	if err != nil {
		return err
	}
	table, err := st.planner().Table(st.ctx, altered.Declaration)
	if err != nil {
		return diag.Moved(err, pos)
	}
	object := catalog.NewTable(altered.Declaration, table)
	object.ID, object.Owner, object.Inferred = old.ID, old.Owner, old.Inferred
	object.Indexes, err = altered.Indexes(table)
	if err != nil {
		return diag.Moved(err, pos)
	}
	if old.External {
		object.Original = old.Original
		if object.Original == nil {
			object.Original = old.Signature
		}
	}
	if old.External || keepsRecords(was, table, altered) {
		return st.supplant(old, object, pos)
	}
	object.ID = st.names.catalog.NewID()
	return st.copyInto(old, object, table, altered, pos)
}

// keepsRecords reports whether the rows of a stored table suit its new declaration as they are.
func keepsRecords(was, now *schema.Table, altered *catalog.Altered) bool {
	return !altered.Converts && slices.EqualFunc(physicalColumns(was), physicalColumns(now),
		func(old, column schema.Column) bool {
			from, ok := altered.Values[strings.ToLower(column.Name)].(*ast.Name)
			return ok && from.Parts[0].Name == old.Name && (old.NotNull || !column.NotNull)
		})
}

func physicalColumns(table *schema.Table) []schema.Column {
	return slices.DeleteFunc(slices.Clone(table.Columns), func(column schema.Column) bool { return !column.Physical() })
}

// copyInto replaces a stored table by a new one, which takes its rows.
func (st *statement) copyInto(
	old, object *catalog.Object, table *schema.Table, altered *catalog.Altered, pos diag.Pos,
) error {
	names := []ast.Ident{}
	body := &ast.Select{Pos: pos, From: &ast.Table{Name: old.Ident()}}
	for _, column := range physicalColumns(table) {
		value := altered.Values[strings.ToLower(column.Name)]
		if value == nil && column.Default != nil {
			continue
		}
		// A NULL is refused only when there is a row to take it.
		value = cmp.Or[ast.Expr](value, &ast.Literal{Pos: pos, Kind: ast.Null})
		names, body.Items = append(names, ast.Ident{Name: column.Name}), append(body.Items, ast.SelectItem{Expr: value})
	}
	st.settings.RuntimeMode = settings.Batch
	planned, err := st.planner().FillColumns(st.ctx, table, names, &ast.Query{Pos: pos, Body: body})
	if err != nil {
		return err
	}
	return st.tx.Supersede(st.ctx, old.ID, func() error {
		r, err := st.names.newRun(queryName, planned)
		if err != nil {
			return err
		}
		defer r.DropSnapshots()
		if err := st.supplant(old, object, pos); err != nil {
			return err
		}
		w := st.writerOf(object, table)
		w.adding = storage.Insert // a new key must not cost any rows
		err = r.Complete(st.ctx, w.insert)
		st.written = 0
		return err
	})
}

// supplant puts an object in the place of another, and defines the views that read it anew.
func (st *statement) supplant(old, object *catalog.Object, pos diag.Pos) error {
	objects := st.tx.Catalog()
	if name, found := st.db.storage.CursorOn(old.ID); found {
		return diag.ObjectInUse.Errorf(pos, "%s is read by cursor %s", old, name).WithHint("CLOSE %s first", name)
	}
	if holder := objects.Owned(old.Owner, object.Name); holder != nil && holder.ID != old.ID {
		// A script that renames a connector table may be run again.
		if holder.Original == nil || !slices.Equal(holder.Original, object.Original) {
			return diag.DuplicateTable.Errorf(pos, "%s already exists", holder)
		}
		if err := st.remove(holder, pos, false); err != nil {
			return err
		}
	}
	if object.ID != old.ID {
		st.tx.Drop(old)
	}
	if err := st.put(object); err != nil {
		return err
	}
	for _, reader := range objects.InOrderOfReading(objects.Readers(old)) {
		if err := st.refresh(reader); err != nil {
			return diag.DependentObjects.Errorf(pos, "%s",
				storage.MessageOf(unplaced(reader.String()+" cannot follow this change", err))).
				WithHint("drop it first")
		}
	}
	return nil
}

// refresh defines a view anew. A plain one that no longer works is left as it is, as after a DROP.
func (st *statement) refresh(view *catalog.Object) error {
	if view.IsMaterialized() && view.Materialized.Endless {
		return diag.Errorf(0, "it has read an endless input, which may not be there to read again")
	}
	redefined, err := st.redefine(st.tx.Catalog(), view)
	switch {
	case err != nil && view.IsMaterialized():
		return err
	case err != nil:
		return st.ctx.Err()
	case view.IsMaterialized():
		st.tx.PutView(redefined, nil)
		return nil
	default:
		return st.put(redefined)
	}
}
