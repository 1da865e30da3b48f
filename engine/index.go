package engine

import (
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/tables"
)

// createRows makes the empty rows of a new stored object, with its indexes.
func (tx *transaction) createRows(r *relation, table *schema.Table) error {
	if err := tx.touch(r, table); err != nil {
		return err
	}
	key := schema.Index{Name: tables.PrimaryKey, Columns: table.Key, Unique: table.KeyEnforced || replacesByKey(table)}
	if table.Kind == schema.MaterializedView && len(key.Columns) == 0 {
		for ordinal := range table.Columns { // a retraction must find its row by something
			key.Columns = append(key.Columns, ordinal)
		}
	}
	for _, index := range append([]schema.Index{key}, table.Indexes...) {
		if len(index.Columns) == 0 {
			continue
		}
		if err := r.rows.CreateIndex(storedIndex(table, index)); err != nil {
			return err
		}
	}
	return nil
}

func storedIndex(table *schema.Table, index schema.Index) tables.Index {
	stored := tables.Index{Name: index.Name, Unique: index.Unique}
	for _, ordinal := range index.Columns {
		stored.Columns = append(stored.Columns, table.FieldIndex(ordinal))
	}
	return stored
}

func (st *statement) createIndex(node *ast.CreateIndex) error {
	if holder, _ := st.db.catalog.FindIndex(st.session.owner, node.Name.Name); holder != nil {
		if node.IfNotExists {
			return nil
		}
		return diag.Errorf(node.Name.Pos, "index %s already exists, on %s", node.Name.Name, holder)
	}
	table, err := st.names.lookUp(node.Table)
	if err != nil {
		return err
	}
	r := st.names.relations[table]
	switch {
	case !r.object.Stored():
		return diag.Errorf(node.Table.Pos, "%s has no stored rows to index", r.object).
			WithHint("copy it into a stored table with CREATE TABLE .. AS SELECT")
	case node.Unique && table.Kind == schema.MaterializedView:
		return diag.Errorf(node.Pos, "an index of a materialized view cannot be UNIQUE")
	}
	index := schema.Index{Name: node.Name.Name, Unique: node.Unique}
	if index.Columns, err = indexColumns(table, node.Columns); err != nil {
		return err
	}
	indexed, object := *table, r.object.Clone()
	object.Indexes = append(object.Indexes, catalog.Index(index))
	object.Complete(&indexed)
	return st.write(func(tx *transaction) error {
		if err := tx.touch(r, table); err != nil {
			return err
		}
		tx.edit.Put = append(tx.edit.Put, object)
		return st.explainDuplicate(&indexed, r.rows.CreateIndex(storedIndex(table, index)))
	})
}

func indexColumns(table *schema.Table, columns []ast.Ident) (ordinals []int, err error) {
	for _, name := range columns {
		ordinal, found := table.Ordinal(name.Name)
		switch {
		case !found:
			var candidates []string
			for _, column := range table.Columns {
				candidates = append(candidates, column.Name)
			}
			return nil, diag.Errorf(name.Pos, "%s has no column %q", table.Name, name.Name).Suggest(name.Name, candidates)
		case !table.Columns[ordinal].Physical():
			return nil, diag.Errorf(name.Pos, "column %s is computed, so it cannot be indexed", name.Name)
		case !slices.Contains(ordinals, ordinal):
			ordinals = append(ordinals, ordinal)
		}
	}
	return ordinals, nil
}

func (st *statement) dropIndex(node *ast.Drop) error {
	holder, at := st.db.catalog.FindIndex(st.session.owner, node.Name.Name)
	if holder == nil {
		if node.IfExists {
			return nil
		}
		return diag.Errorf(node.Name.Pos, "there is no index named %q", node.Name.Name)
	}
	table, err := st.names.bind(holder)
	if err != nil {
		return err
	}
	return st.write(func(tx *transaction) error {
		r, object := st.names.relations[table], holder.Clone()
		if err := tx.touch(r, table); err != nil {
			return err
		}
		r.rows.DropIndex(holder.Indexes[at].Name)
		object.Indexes = slices.Delete(object.Indexes, at, at+1)
		tx.edit.Put = append(tx.edit.Put, object)
		return nil
	})
}

// analyze reads a table whole, and records its statistics.
func (st *statement) analyze(node *ast.Analyze) error {
	table, err := st.names.lookUp(node.Table)
	if err != nil {
		return err
	}
	object := st.names.relations[table].object.Clone()
	if table.Kind == schema.View || table.Kind == schema.External && table.Connector.Traits().Endless {
		return diag.Errorf(node.Table.Pos, "%s cannot be analyzed: only stored rows and files can", object)
	}
	fields, body := table.Layout().Fields, &ast.Select{Pos: node.Pos, From: &ast.Table{Name: node.Table}}
	for _, field := range fields {
		body.Items = append(body.Items, ast.SelectItem{Expr: &ast.Name{Parts: []ast.Ident{{Name: field.Name}}}})
	}
	st.settings.RuntimeMode = settings.Batch
	planned, err := st.planner().Query(st.ctx, &ast.QueryStatement{Query: &ast.Query{Pos: node.Pos, Body: body}})
	if err != nil {
		return err
	}
	r, err := st.names.newRun(queryName, planned)
	if err != nil {
		return err
	}
	analyzer := catalog.NewAnalyzer(len(fields))
	if err := r.Complete(st.ctx, func(rows *vector.Batch) error { analyzer.Add(rows); return nil }); err != nil {
		return err
	}
	object.Statistics = analyzer.Statistics()
	return st.db.catalog.Commit(catalog.Edit{Put: []*catalog.Object{object}})
}
