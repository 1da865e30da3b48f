package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/sql"
)

// NewFunction describes the function that a statement declares.
func NewFunction(statement *ast.CreateFunction) *Object {
	object := declared(statement, statement.Name.Name, "", ast.FunctionObject)
	object.Signature = Signature{"function " + sql.Redact(statement.Definition)}
	return object
}

// IsFunction reports whether the object is a function. A table may have the same name.
func (o *Object) IsFunction() bool { return o.Kind == ast.FunctionObject }

func (o *Object) nameKey() objectName {
	name := nameOf(o.Owner, o.Name)
	name.ofFunction = o.IsFunction()
	return name
}

// Function returns the function that a name means to a session, or nil. A shared one comes first, so that no
// session can change what a shared table or view computes.
func (c *Catalog) Function(session Owner, name string) *Object {
	owned := func(owner Owner) *Object {
		return c.byName[objectName{owner: owner, lower: strings.ToLower(name), ofFunction: true}]
	}
	return cmp.Or(owned(Shared), owned(session))
}

// Functions returns those that a session can call, oldest first.
func (c *Catalog) Functions(session Owner) []*Object {
	return c.where(func(object *Object) bool { return c.Function(session, object.Name) == object })
}

// ComputesWith returns the functions that a table's computed columns call in a session, directly or not.
func (c *Catalog) ComputesWith(session Owner, table *Object) (called []*Object) {
	var visit func(ast.Expr) bool
	visit = func(e ast.Expr) bool {
		call, ok := e.(*ast.Call)
		if !ok {
			return true
		}
		if function := c.Function(session, call.Name); function != nil && !slices.Contains(called, function) {
			called = append(called, function)
			if definition, ok := function.outline().(*ast.CreateFunction); ok {
				ast.Walk(definition.Body, visit)
			}
		}
		return true
	}
	if declaration, ok := table.outline().(*ast.CreateTable); ok {
		for _, column := range declaration.Columns {
			ast.Walk(column.Computed, visit)
		}
	}
	return called
}

// outline returns the declaration, if need be without its secrets. It is nil for one that cannot be parsed.
func (o *Object) outline() ast.Statement {
	statement, err := o.Declaration()
	if err != nil {
		statement, _ = sql.NewScript(o.SQL).Next()
	}
	return statement
}
