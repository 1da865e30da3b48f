package sql

import (
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// objectName reads the name of a table or the like: [[catalog.]database.]name.
func (c *cursor) objectName() ast.Ident {
	name := c.name()
	if !c.accept(".") {
		return name
	}
	database, local := name, c.anyName()
	if c.accept(".") {
		checkCatalog(name)
		database, local = local, c.anyName()
	}
	return ast.Ident{Pos: name.Pos, Database: database.Name, Name: local.Name}
}

// databaseName reads [catalog.]database.
func (c *cursor) databaseName() ast.Ident {
	name := c.name()
	if !c.accept(".") {
		return name
	}
	checkCatalog(name)
	return c.anyName()
}

func checkCatalog(name ast.Ident) {
	if !isWord(name.Name, ast.DefaultCatalog) {
		fail(diag.UndefinedObject.Errorf(name.Pos, "there is no catalog named %s", excerpt(name.Name)).
			WithHint("the only one is %s; a file's name takes single quotes", ast.DefaultCatalog))
	}
}

func checkModule(name ast.Ident) {
	if !isWord(name.Name, ast.CoreModule) {
		fail(diag.UndefinedObject.Errorf(name.Pos, "there is no module named %s", excerpt(name.Name)).
			WithHint("the only one is %s", ast.CoreModule))
	}
}

func (c *cursor) createDatabase() *ast.CreateDatabase {
	database := &ast.CreateDatabase{IfNotExists: c.accept("IF NOT EXISTS"), Name: c.databaseName()}
	c.comment()
	if c.accept("WITH") {
		c.inParentheses(func() { c.options() })
	}
	return database
}

func (c *cursor) dropDatabase() *ast.Drop {
	return &ast.Drop{
		Kind: ast.DatabaseObject, IfExists: c.accept("IF EXISTS"), Name: c.databaseName(),
		Cascade: !c.accept("RESTRICT") && c.accept("CASCADE"),
	}
}

// use reads what follows USE. As in Flink, choosing the catalog goes to its default database.
func (c *cursor) use() *ast.Use {
	if !c.isNameAt(c.at + 1) {
		return &ast.Use{Database: c.databaseName()}
	}
	if c.accept("MODULES") {
		c.list(func() { checkModule(c.name()) })
		return &ast.Use{Modules: true}
	}
	if !c.accept("CATALOG") {
		c.accept("DATABASE", "SCHEMA")
		return &ast.Use{Database: c.databaseName()}
	}
	catalog := c.name()
	checkCatalog(catalog)
	return &ast.Use{Database: ast.Ident{Pos: catalog.Pos, Name: ast.DefaultDatabase}}
}

// afterDotted returns the index that follows the dotted name that starts at token i.
func (c *cursor) afterDotted(i int) int {
	for c.isAt(i+1, ".") {
		i += 2
	}
	return i + 1
}
