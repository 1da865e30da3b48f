package sql

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// copyStatement reads COPY FROM STDIN or COPY TO STDOUT.
func (c *cursor) copyStatement() ast.Statement {
	if other := c.find("FROM", "TO") + 1; c.isAt(other, "PROGRAM") || c.kindAt(other) == stringToken {
		fail(c.unsupported("COPY with a file"))
	}
	c.expect("COPY")
	if c.is("(") {
		var query ast.Statement
		c.inParentheses(func() {
			if !c.isAny("SELECT", "WITH", "VALUES", "TABLE", "(", "SUBSCRIBE") {
				fail(c.expected("a query or SUBSCRIBE"))
			}
			query = c.statement()
		})
		c.expect("TO STDOUT")
		return &ast.CopyTo{Query: query, Options: c.copyOptions()}
	}
	table, columns := c.objectName(), c.optionalNames()
	if c.accept("FROM") {
		c.expect("STDIN")
		return &ast.CopyFrom{Table: table, Columns: columns, Options: c.copyOptions()}
	}
	c.expect("TO STDOUT")
	return &ast.CopyTo{Query: selectionOf(table, columns), Options: c.copyOptions()}
}

// selectionOf returns the query for some columns of a table, or for all if there are none.
func selectionOf(table ast.Ident, columns []ast.Ident) *ast.QueryStatement {
	selection := &ast.Select{Pos: table.Pos, From: &ast.Table{Name: table}}
	for _, column := range columns {
		item := ast.SelectItem{Pos: column.Pos, Expr: &ast.Name{Parts: []ast.Ident{column}}, Text: column.Name}
		selection.Items = append(selection.Items, item)
	}
	if columns == nil {
		selection.Items = []ast.SelectItem{{Pos: table.Pos}}
	}
	return &ast.QueryStatement{Source: ast.Source{Pos: table.Pos}, Query: &ast.Query{Pos: table.Pos, Body: selection}}
}

// copyOptions reads a list in parentheses, or the older form without them, as in CSV HEADER.
func (c *cursor) copyOptions() (options []ast.CopyOption) {
	c.accept("WITH")
	if c.is("(") {
		c.inParentheses(func() { c.list(func() { options = append(options, c.copyOption()) }) })
	}
	for !c.done() {
		options = append(options, c.bareCopyOption())
	}
	return options
}

func (c *cursor) copyOption() ast.CopyOption {
	option := ast.CopyOption{Name: c.anyName(), Value: "true"}
	option.Name.Name = strings.ToLower(option.Name.Name)
	switch {
	case c.is("("):
		option.Columns = c.names()
	case !c.done() && !c.is(","):
		option.Value = c.copyValue()
	}
	return option
}

func (c *cursor) bareCopyOption() ast.CopyOption {
	pos, word := c.pos(), strings.ToLower(c.word())
	named := func(name, value string) ast.CopyOption {
		return ast.CopyOption{Name: ast.Ident{Pos: pos, Name: name}, Value: value}
	}
	switch {
	case c.accept("CSV", "BINARY"):
		return named("format", word)
	case c.accept("HEADER", "FREEZE"):
		return named(word, "true")
	case c.accept("DELIMITER", "NULL", "QUOTE", "ESCAPE", "ENCODING"):
		c.accept("AS")
		return named(word, c.copyValue())
	case c.accept("FORCE QUOTE"):
		return c.copyColumns(named("force_quote", "*"))
	case c.accept("FORCE NOT NULL"):
		return c.copyColumns(named("force_not_null", "*"))
	case c.accept("FORCE NULL"):
		return c.copyColumns(named("force_null", "*"))
	}
	fail(c.expected("an option of COPY"))
	return ast.CopyOption{}
}

func (c *cursor) copyColumns(option ast.CopyOption) ast.CopyOption {
	if !c.accept("*") {
		option.Value = ""
		c.list(func() { option.Columns = append(option.Columns, c.name()) })
	}
	return option
}

// copyValue reads a word or a text. E'\t' is the usual way to write a tab here.
func (c *cursor) copyValue() string {
	if c.kindAt(c.at+1) == stringToken && c.accept("E") {
		return strings.NewReplacer(`\t`, "\t", `\b`, "\b", `\\`, `\`).Replace(c.stringValue())
	}
	if c.done() {
		fail(diag.SyntaxError.Errorf(c.pos(), "the option needs a value"))
	}
	return c.settingText(c.at + 1)
}
