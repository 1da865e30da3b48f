package export

import (
	"cmp"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/sql"
)

// alter has Flink drop a table or a view and declare it anew, since its declaration there may have other columns
// and options than the script's.
func (e *Exporter) alter(written *ast.Alter) error {
	node, old := new(*written), e.catalog.named(e.fullName(written.Name))
	switch {
	case old == nil && node.IfExists:
		return nil
	case old == nil:
		return diag.UndefinedTable.Errorf(node.Name.Pos, "there is no table, stream or view named %q", node.Name.Name)
	case (old.query != nil) != (node.Kind == ast.ViewObject):
		return diag.WrongObjectType.Errorf(node.Name.Pos, "ALTER %s does not apply to %s", node.Kind, old.table.Name)
	}
	node.Name.Database = cmp.Or(node.Name.Database, e.settings.Database, ast.DefaultDatabase)
	name := node.Name
	if node.NewName.Name != "" {
		name = node.NewName
		name.Database = cmp.Or(name.Database, node.Name.Database)
	}
	if old.query != nil {
		return e.alterView(old, node, name)
	}
	altered, err := catalog.Alter(old.table, old.declaration, node)
	if err != nil {
		return err
	}
	e.remove(old)
	altered.Declaration.Name = name
	return diag.Moved(e.createTable(altered.Declaration), node.Name.Pos)
}

func (e *Exporter) alterView(old *object, node *ast.Alter, name ast.Ident) error {
	view := new(*cmp.Or(node.As, old.view))
	view.Name, view.Temporary = name, old.temporary
	view, err := sql.Respell(view)
	if err != nil {
		return err
	}
	if node.As == nil {
		defer func(current string) { e.settings.Database = current }(e.settings.Database)
		e.settings.Database = old.table.NamesIn
	}
	e.remove(old)
	view.Name = name
	return diag.Moved(e.createView(view), node.Name.Pos)
}
