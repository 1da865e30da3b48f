package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

// systemDatabases hold virtual tables, and nothing else.
var systemDatabases = []string{"pg_catalog", "information_schema", "system"}

// database returns a database's name as it was declared, which is empty for the default one.
func (n *names) database(name ast.Ident) (string, error) {
	if ast.IsDefaultDatabase(name.Name) {
		return "", nil
	}
	if found := n.catalog.Database(name.Name); found != nil {
		return found.Database, nil
	}
	return "", diag.UndefinedDatabase.Errorf(name.Pos, "there is no database named %q", name.Name).
		WithHint("SHOW DATABASES lists them, and CREATE DATABASE adds one").Suggest(name.Name, n.catalog.Databases())
}

// qualify spells out the database of a name that is to be given to an object. The database must exist.
func (n *names) qualify(name ast.Ident) (ast.Ident, error) {
	database, err := n.database(ast.Ident{Pos: name.Pos, Name: cmp.Or(name.Database, n.settings.Database)})
	name.Database = cmp.Or(database, ast.DefaultDatabase)
	return name, err
}

// createDatabase keeps a database that an earlier process has made, so that a script can be run again.
func (st *statement) createDatabase(node *ast.CreateDatabase) error {
	name, database := node.Name, catalog.NewDatabase(node)
	old := st.names.catalog.Owned(catalog.Shared, database.Name)
	builtIn := ast.IsDefaultDatabase(name.Name) || slices.Contains(systemDatabases, strings.ToLower(name.Name))
	switch {
	case strings.Contains(name.Name, "."):
		return diag.Errorf(name.Pos, "the name of a database cannot have a dot in it")
	case old == nil && !builtIn:
		database.ID = st.names.catalog.NewID()
		return st.put(database)
	case node.IfNotExists:
		return nil
	case old != nil && old.IsDatabase() && old.Loaded():
		return st.put(old.Respelled(database))
	default:
		return diag.DuplicateDatabase.Errorf(name.Pos, "database %s already exists", name.Name).
			WithHint("write IF NOT EXISTS to keep it")
	}
}

// checkFullName keeps a name with a dot in it from standing for a member of a database.
func (st *statement) checkFullName(object *catalog.Object) error {
	known := st.names.catalog
	if database := object.SeemsIn(); database != "" && known.Database(database) != nil {
		return diag.Errorf(0, "the name %q would be taken for one in the database %s", object.Name, database).
			WithHint("leave the dot outside the quotes, or choose another name")
	}
	if !object.IsDatabase() {
		return nil
	}
	if members := known.SeemingMembers(object); len(members) > 0 {
		return diag.Errorf(0, "%q would be taken for a name in the database %s", members[0].Name, object.Database).
			WithHint("rename it first, or give the database another name")
	}
	return nil
}

func (st *statement) dropDatabase(node *ast.Drop) error {
	name, err := st.names.database(node.Name)
	switch {
	case err != nil && node.IfExists:
		return nil
	case err != nil:
		return err
	case name == "":
		return diag.WrongObjectType.Errorf(node.Name.Pos, "the default database cannot be dropped")
	case strings.EqualFold(name, st.settings.Database):
		return diag.ObjectInUse.Errorf(node.Name.Pos, "database %s is the current one", name).
			WithHint("USE %s first", ast.DefaultDatabase)
	}
	database := st.names.catalog.Database(name)
	members := st.names.catalog.Members(database)
	if len(members) > 0 && !node.Cascade {
		return diag.DependentObjects.Errorf(node.Name.Pos, "database %s still has %s", name, members[0]).
			WithHint("drop it with all that it has by DROP DATABASE %s CASCADE", name)
	}
	for _, member := range members {
		st.tx.Drop(append(st.tx.Catalog().Readers(member), member)...)
	}
	st.tx.Drop(database)
	return nil
}

func (st *statement) useDatabase(node *ast.Use) error {
	if node.Modules {
		return nil
	}
	name, err := st.names.database(node.Database)
	if err != nil {
		return err
	}
	return st.session.adjust(node.Pos, func(s *settings.Settings) error {
		s.Database = name
		return nil
	})
}

func (st *statement) showCurrent(node *ast.ShowCurrent) error {
	name := ast.DefaultCatalog
	if node.Kind == ast.DatabaseObject {
		name = cmp.Or(st.settings.Database, ast.DefaultDatabase)
	}
	header := Header{Fields: textFields("current " + strings.ToLower(string(node.Kind)) + " name")}
	return st.showRows(header, [][]types.Value{{{Bytes: name}}})
}
