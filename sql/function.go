package sql

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// noJava refuses a statement that needs a JVM, and shows what serves in its place.
func (c *cursor) noJava(what string) *diag.Error {
	return diag.NotSupported.Errorf(c.pos(), "%s is not supported: streamsql runs no Java, Scala or Python", what).
		WithHint("write the function in SQL, as in CREATE FUNCTION f(x INT) RETURNS INT RETURN x + 1, " +
			"or in Go, with streamsql.RegisterScalar, RegisterTable or RegisterAggregate")
}

// functionDefinition reads what follows CREATE FUNCTION.
func (c *cursor) functionDefinition(function *ast.CreateFunction) *ast.CreateFunction {
	function.IfNotExists = c.accept("IF NOT EXISTS")
	function.Name = c.objectName()
	if c.is("AS") {
		fail(c.noJava("a function that is a class"))
	}
	if name := function.Name; name.Database != "" && !ast.IsDefaultDatabase(name.Database) {
		fail(diag.Errorf(name.Pos, "a function is in no database, so its name has one part"))
	}
	if !isPlainName(function.Name.Name) {
		fail(diag.Errorf(function.Name.Pos, "a function's name is a word of letters, digits and underscores"))
	}
	first := c.at
	c.inParentheses(func() {
		if !c.done() {
			c.list(func() { function.Parameters = append(function.Parameters, c.parameterOf(function)) })
		}
	})
	c.expect("RETURNS")
	if c.isAny("TABLE", "SETOF") {
		fail(c.unsupported("a table function in SQL").WithHint("return an ARRAY, and UNNEST it"))
	}
	function.Result = c.dataType(0)
	for c.accept("LANGUAGE SQL", "DETERMINISTIC", "NOT DETERMINISTIC", "IMMUTABLE", "STABLE", "VOLATILE") {
		continue // the body shows all that
	}
	if c.is("LANGUAGE") {
		fail(c.noJava("a language other than SQL"))
	}
	if !c.accept("RETURN") {
		fail(c.expected("RETURN").WithHint("write CREATE FUNCTION f(x INT) RETURNS INT RETURN x + 1"))
	}
	function.Body, function.Definition = c.expression(c.limit), c.normal(first)
	return function
}

func (c *cursor) parameterOf(function *ast.CreateFunction) types.Field {
	name := c.name()
	isNamesake := func(other types.Field) bool { return strings.EqualFold(other.Name, name.Name) }
	if slices.ContainsFunc(function.Parameters, isNamesake) {
		fail(diag.Errorf(name.Pos, "parameter %s is declared twice", excerpt(name.Name)))
	}
	if c.done() || c.is(",") {
		fail(c.expected("a type").WithHint("a parameter has a name and a type, as in x INT"))
	}
	return types.Field{Name: name.Name, Type: c.dataType(0)}
}
