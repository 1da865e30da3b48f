package engine

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
)

func (st *statement) createIndex(node *ast.CreateIndex) error {
	// An index is in its table's database.
	name := node.Name.In(cmp.Or(node.Table.Database, st.settings.Database))
	if holder, _ := st.names.catalog.FindIndex(st.session.owner, name); holder != nil {
		if node.IfNotExists {
			return nil
		}
		return diag.DuplicateTable.Errorf(node.Name.Pos, "index %s already exists, on %s", name, holder)
	}
	table, err := st.names.lookUp(node.Table)
	if err != nil {
		return err
	}
	object := st.names.objects[table].Clone()
	switch {
	case !object.Stored():
		return diag.WrongObjectType.Errorf(node.Table.Pos, "%s has no stored rows to index", object).
			WithHint("copy it into a stored table with CREATE TABLE .. AS SELECT")
	case node.Unique && table.Kind == schema.MaterializedView:
		return diag.NotSupported.Errorf(node.Pos, "an index of a materialized view cannot be UNIQUE")
	}
	columns, err := indexColumns(table, node.Columns)
	if err != nil {
		return err
	}
	object.Indexes = append(object.Indexes, catalog.Index{Name: name, Columns: columns, Unique: node.Unique})
	return st.put(object)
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
			return nil, diag.UndefinedColumn.Errorf(name.Pos, "%s has no column %q", table.Name, name.Name).
				Suggest(name.Name, candidates)
		case !table.Columns[ordinal].Physical():
			return nil, diag.Errorf(name.Pos, "column %s is computed, so it cannot be indexed", name.Name)
		case !slices.Contains(ordinals, ordinal):
			ordinals = append(ordinals, ordinal)
		}
	}
	return ordinals, nil
}

func (st *statement) dropIndex(node *ast.Drop) error {
	holder, at := st.names.catalog.FindIndex(st.session.owner, node.Name.In(st.settings.Database))
	if holder == nil {
		if node.IfExists {
			return nil
		}
		return diag.UndefinedObject.Errorf(node.Name.Pos, "there is no index named %q", node.Name.Name)
	}
	object := holder.Clone()
	object.Indexes = slices.Delete(object.Indexes, at, at+1)
	return st.put(object)
}

// analyze reads a table whole, and records its statistics.
func (st *statement) analyze(node *ast.Analyze) error {
	table, err := st.names.lookUp(node.Table)
	if err != nil {
		return err
	}
	object := st.names.objects[table].Clone()
	if table.Kind == schema.View || table.Kind == schema.External && table.Connector.Traits().Endless {
		return diag.WrongObjectType.Errorf(node.Table.Pos,
			"%s cannot be analyzed: only stored rows and files can", object)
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
	return st.put(object)
}
