package export

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// Flink is told of no database. It knows each object by its full name, such as `sales.orders`, in the
// database that its session has.

func (e *Exporter) fullName(name ast.Ident) string { return name.In(e.settings.Database) }

func (e *Exporter) checkDatabase(pos diag.Pos, name string) error {
	if ast.IsDefaultDatabase(name) || e.databases.has(name) {
		return nil
	}
	return diag.UndefinedDatabase.Errorf(pos, "there is no database named %q", name)
}

func (e *Exporter) use(node *ast.Use) error {
	if node.Modules {
		return nil
	}
	e.settings.Database = node.Database.Name
	if ast.IsDefaultDatabase(node.Database.Name) {
		e.settings.Database = ""
	}
	e.initial.Database = e.settings.Database // RESET keeps it
	return e.checkDatabase(node.Database.Pos, node.Database.Name)
}

func (e *Exporter) dropDatabase(node *ast.Drop) error {
	name := strings.ToLower(node.Name.Name)
	if err := e.checkDatabase(node.Name.Pos, name); err != nil && !node.IfExists {
		return err
	}
	for _, o := range slices.Backward(slices.Clone(e.catalog.objects)) {
		switch {
		case o.unnamed || !strings.HasPrefix(strings.ToLower(o.table.Name), name+"."):
		case node.Cascade:
			e.remove(o)
		default:
			return diag.DependentObjects.Errorf(node.Name.Pos, "database %s still has %s", name, o.table.Name)
		}
	}
	delete(e.databases, name)
	return nil
}
