package catalog

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
)

// A database other than the default one is an Object too, so that it commits and conflicts as tables do.
// Its Name is the prefix of its members' full names, such as "sales.", and its Database is its own name.

// NewDatabase describes the database that a statement declares.
func NewDatabase(statement *ast.CreateDatabase) *Object {
	return declared(statement, statement.Name.Name+".", statement.Name.Name, ast.DatabaseObject)
}

// IsDatabase reports whether the object is a database.
func (o *Object) IsDatabase() bool { return o.Kind == ast.DatabaseObject }

// Loaded reports whether the object was declared by an earlier process, and not since.
func (o *Object) Loaded() bool { return o.declaration == nil }

// LocalName is the object's name within its database.
func (o *Object) LocalName() string {
	if o.Database == "" {
		return o.Name
	}
	return o.Name[len(o.Database)+len("."):]
}

// Ident returns a name that means the object whatever database is current.
func (o *Object) Ident() ast.Ident {
	if o.Database == "" {
		return ast.Ident{Database: ast.DefaultDatabase, Name: o.Name}
	}
	return ast.Ident{Database: o.Database, Name: o.LocalName()}
}

// Database returns the database of a name, or nil. The default one has no object.
func (c *Catalog) Database(name string) *Object {
	if found := c.Owned(Shared, name+"."); found != nil && found.IsDatabase() {
		return found
	}
	return nil
}

// Databases returns the names of all the databases, the default one among them, in order.
func (c *Catalog) Databases() []string {
	names := []string{ast.DefaultDatabase}
	for _, database := range c.where((*Object).IsDatabase) {
		names = append(names, database.Database)
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return names
}

// Members returns what any session has in a database, oldest first.
func (c *Catalog) Members(database *Object) []*Object {
	return c.where(func(object *Object) bool {
		return object != database && strings.EqualFold(object.Database, database.Database)
	})
}

// SeemsIn returns the database that the name of an object in the default one seems to place it in, as "sales.t"
// does, or "". No such database may exist, since the object would have the full name of one of its members.
func (o *Object) SeemsIn() string {
	prefix, _, dotted := strings.Cut(o.Name, ".")
	if !dotted || o.Database != "" || o.IsFunction() {
		return ""
	}
	return prefix
}

// SeemingMembers returns the objects of the default database that seem to be in another, oldest first.
func (c *Catalog) SeemingMembers(database *Object) []*Object {
	return c.where(func(object *Object) bool { return strings.EqualFold(object.SeemsIn(), database.Database) })
}

// orphan returns one of some objects whose database this catalog lacks, or nil.
func (c *Catalog) orphan(objects []*Object) *Object {
	for _, object := range objects {
		if object.Database != "" && c.Database(object.Database) == nil {
			return object
		}
	}
	return nil
}
