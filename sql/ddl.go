package sql

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

func (c *cursor) create() ast.Statement {
	orReplace := c.accept("OR REPLACE")
	temporary := c.accept("TEMPORARY SYSTEM", "TEMPORARY", "TEMP")
	if !orReplace && !temporary && c.isAny("UNIQUE", "INDEX") {
		return c.createIndex()
	}
	kind := c.objectKind(ast.TableObject, ast.StreamObject, ast.ViewObject, ast.MaterializedViewObject,
		ast.FunctionObject)
	if kind == ast.FunctionObject {
		return c.functionDefinition(&ast.CreateFunction{Temporary: temporary, OrReplace: orReplace})
	}
	ifNotExists := c.accept("IF NOT EXISTS")
	name := c.objectName()
	if kind == ast.ViewObject || kind == ast.MaterializedViewObject {
		return c.viewDefinition(&ast.CreateView{
			Name: name, Materialized: kind == ast.MaterializedViewObject,
			Temporary: temporary, IfNotExists: ifNotExists, OrReplace: orReplace,
		})
	}
	return c.tableDefinition(&ast.CreateTable{
		Name: name, Stream: kind == ast.StreamObject,
		Temporary: temporary, IfNotExists: ifNotExists, OrReplace: orReplace,
	})
}

func (c *cursor) objectKind(kinds ...ast.ObjectKind) ast.ObjectKind {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
		if c.accept(names[i]) {
			return kind
		}
	}
	c.refuse("CATALOG", "DATABASE", "SCHEMA", "MODEL", "TRIGGER", "SEQUENCE", "PROCEDURE",
		"MATERIALIZED TABLE")
	fail(c.expected("one of "+strings.Join(names, ", ")).Suggest(c.word(), names))
	return ""
}

func (c *cursor) drop() *ast.Drop {
	drop := &ast.Drop{Temporary: c.accept("TEMPORARY SYSTEM", "TEMPORARY", "TEMP")}
	drop.Kind = c.objectKind(ast.TableObject, ast.StreamObject, ast.ViewObject, ast.MaterializedViewObject,
		ast.IndexObject, ast.JobObject, ast.FunctionObject)
	drop.IfExists = c.accept("IF EXISTS")
	if drop.Kind == ast.JobObject && !c.done() {
		drop.Name = ast.Ident{Pos: c.pos(), Name: c.settingText(c.limit)} // a job's name is free text
		return drop
	}
	drop.Name = c.objectName()
	if drop.Kind == ast.IndexObject && c.accept("ON") {
		c.objectName()
	}
	if drop.Kind == ast.FunctionObject && c.is("(") {
		c.at = c.after(c.at) // a name has only one function, whatever its parameters
	}
	drop.Cascade = !c.accept("RESTRICT") && c.accept("CASCADE")
	return drop
}

func (c *cursor) createIndex() *ast.CreateIndex {
	index := &ast.CreateIndex{Unique: c.accept("UNIQUE")}
	c.expect("INDEX")
	index.IfNotExists = c.accept("IF NOT EXISTS")
	index.Name = c.objectName()
	c.expect("ON")
	index.Table = c.objectName()
	c.inParentheses(func() {
		c.list(func() {
			index.Columns = append(index.Columns, c.name())
			c.accept("ASC", "DESC")
		})
	})
	return index
}

func (c *cursor) viewDefinition(view *ast.CreateView) *ast.CreateView {
	view.Columns, view.Comment = c.optionalNames(), c.comment()
	c.expect("AS")
	first := c.at
	view.Query, _ = c.finalQuery()
	view.QueryText = c.since(first)
	return view
}

func (c *cursor) comment() string {
	if !c.accept("COMMENT") {
		return ""
	}
	return c.stringValue()
}

func (c *cursor) tableDefinition(table *ast.CreateTable) *ast.CreateTable {
	if c.is("(") {
		c.inParentheses(func() {
			for !c.done() {
				if c.tableElement(table); !c.done() {
					c.expectElementEnd()
				}
			}
		})
	}
	table.Comment = c.comment()
	c.refuse("DISTRIBUTED")
	if c.accept("PARTITIONED BY") {
		table.PartitionBy = c.names()
	}
	if c.accept("WITH") {
		c.inParentheses(func() { table.Options = c.options() })
	}
	if c.accept("LIKE") {
		table.Like = c.like()
	} else if c.accept("AS") {
		table.As, _ = c.finalQuery()
	}
	return table
}

func (c *cursor) expectElementEnd() {
	if !c.accept(",") {
		fail(c.expected("a comma or a closing parenthesis").WithHint("is a comma missing before it?"))
	}
}

func (c *cursor) tableElement(table *ast.CreateTable) {
	var constraint ast.Ident
	if c.isAt(c.at+2, "PRIMARY", "UNIQUE", "CHECK", "FOREIGN") && c.accept("CONSTRAINT") {
		constraint = c.anyName()
	}
	c.refuse("FOREIGN KEY", "CHECK (", "PERIOD FOR")
	pos := c.pos()
	switch {
	case c.accept("PRIMARY KEY"):
		c.primaryKey(table, pos, c.names())
		table.Key.Name = constraint.Name
	case c.is("UNIQUE ("):
		c.at++
		table.Unique = append(table.Unique, c.names())
	case c.is("WATERMARK") && (c.isAt(c.at+1, "FOR") || c.isAt(c.at+2, "AS")):
		c.expect("WATERMARK FOR")
		if table.Watermark != nil {
			fail(diag.Errorf(pos, "a table has only one WATERMARK"))
		}
		table.Watermark = &ast.Watermark{Column: c.name()}
		if !c.accept("AS") {
			fail(c.expected("AS").WithHint("write WATERMARK FOR ts AS ts - INTERVAL '5' SECOND"))
		}
		if c.is(ast.SourceWatermark + " (") {
			c.notice("no connector has watermarks of its own, so SOURCE_WATERMARK() is the column, with no delay")
		}
		table.Watermark.Expr, table.Watermark.Formula = c.formula(c.find(","))
	default:
		table.Columns = append(table.Columns, c.column(table))
	}
}

// formula reads an expression, and returns its text too.
func (c *cursor) formula(end int) (ast.Expr, string) {
	first := c.at
	return c.expression(end), c.since(first)
}

func (c *cursor) primaryKey(table *ast.CreateTable, pos diag.Pos, columns []ast.Ident) {
	if table.Key != nil {
		fail(diag.Errorf(pos, "a table has only one PRIMARY KEY").
			WithHint("for a key of several columns, write PRIMARY KEY (a, b)"))
	}
	table.Key = &ast.PrimaryKey{Pos: pos, Columns: columns, Enforced: c.accept("ENFORCED") || !c.accept("NOT ENFORCED")}
}

func (c *cursor) column(table *ast.CreateTable) ast.ColumnDef {
	column := ast.ColumnDef{Name: c.name()}
	if c.accept("AS") {
		end := c.find(",")
		if c.isAt(end-2, "COMMENT") && c.kindAt(end-1) == stringToken {
			end -= 2
		}
		column.Computed, column.Formula = c.formula(end)
		column.Comment = c.comment()
		return column
	}
	column.Type = c.dataType(0)
	for c.columnAttribute(table, &column) {
		continue
	}
	c.refuse("CHECK", "REFERENCES", "AUTO_INCREMENT", "AUTOINCREMENT", "GENERATED", "COLLATE", "UNSIGNED")
	return column
}

// defaultValue reads the expression after DEFAULT, which runs up to the column's next attribute.
func (c *cursor) defaultValue(column *ast.ColumnDef) {
	end := c.find(",", "NOT", "CONSTRAINT", "PRIMARY", "UNIQUE", "METADATA", "COMMENT", "CHECK")
	if end-c.at > 1 && c.isAt(end-1, "NULL") && !c.isAt(end-2, "IS") {
		end--
	}
	column.Default, column.Formula = c.formula(end)
	if isWord(column.Formula, "NULL") {
		column.Default, column.Formula = nil, ""
	}
}

// columnAttribute reads one of the things that may follow a column's type, if any does.
func (c *cursor) columnAttribute(table *ast.CreateTable, column *ast.ColumnDef) bool {
	pos := c.pos()
	switch {
	case c.accept("NOT NULL"):
		column.NotNull = true
	case c.accept("NULL"):
	case c.accept("DEFAULT"):
		c.defaultValue(column)
	case c.accept("CONSTRAINT"):
		c.name()
	case c.is("PRIMARY KEY ("): // the table's key, after a forgotten comma
		return false
	case c.accept("PRIMARY KEY"):
		c.primaryKey(table, pos, []ast.Ident{column.Name})
	case c.accept("UNIQUE"):
		table.Unique = append(table.Unique, []ast.Ident{column.Name})
	case c.accept("METADATA"):
		column.Metadata = column.Name.Name
		if c.accept("FROM") {
			column.Metadata = c.stringValue()
		}
		column.Virtual = c.accept("VIRTUAL")
	case c.is("COMMENT"):
		column.Comment = c.comment()
	default:
		return false
	}
	return true
}
