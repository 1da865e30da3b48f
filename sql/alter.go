package sql

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/types"
)

// alter reads what follows ALTER, in Flink's forms and PostgreSQL's.
func (c *cursor) alter() *ast.Alter {
	alter := &ast.Alter{
		Kind:     c.objectKind(ast.TableObject, ast.StreamObject, ast.ViewObject, ast.MaterializedViewObject),
		IfExists: c.accept("IF EXISTS"), Name: c.objectName(),
	}
	switch {
	case c.accept("RENAME TO"):
		alter.NewName = c.objectName()
	case alter.Kind == ast.ViewObject || alter.Kind == ast.MaterializedViewObject:
		if !c.is("AS") {
			fail(c.expected("RENAME TO or AS"))
		}
		alter.As = c.viewDefinition(&ast.CreateView{})
	default:
		c.list(func() { alter.Changes = append(alter.Changes, c.alterations()...) })
	}
	return alter
}

func (c *cursor) alterations() []ast.Alteration {
	c.refuse("ADD PARTITION (", "DROP PARTITION (", "ADD IF NOT EXISTS PARTITION (", "DROP IF EXISTS PARTITION (",
		"PARTITION (", "ADD DISTRIBUTION BY", "ADD DISTRIBUTION INTO", "MODIFY DISTRIBUTION BY", "OWNER TO")
	switch modify := c.is("MODIFY"); {
	case c.accept("ADD COLUMN", "ADD", "MODIFY COLUMN", "MODIFY"):
		return c.oneOrSeveral(func() []ast.Alteration { return c.putElement(modify) })
	case c.accept("DROP"):
		return c.oneOrSeveral(func() []ast.Alteration { return []ast.Alteration{c.dropElement()} })
	case c.accept("RENAME COLUMN", "RENAME"):
		column := c.name()
		c.expect("TO")
		return []ast.Alteration{ast.RenameColumn{Column: column, To: c.name()}}
	case c.accept("ALTER COLUMN", "ALTER"):
		return []ast.Alteration{c.alterColumn(c.name())}
	}
	var options ast.PutOptions
	switch {
	case c.accept("SET"):
		c.inParentheses(func() { options.Set = c.options() })
	case c.accept("RESET"):
		c.inParentheses(func() { c.list(func() { options.Reset = append(options.Reset, c.optionText()) }) })
	default:
		fail(c.expected("ADD, MODIFY, ALTER, DROP, RENAME, SET or RESET"))
	}
	return []ast.Alteration{options}
}

// oneOrSeveral reads an item, or a list of them in parentheses.
func (c *cursor) oneOrSeveral(item func() []ast.Alteration) (changes []ast.Alteration) {
	if !c.is("(") {
		return item()
	}
	c.inParentheses(func() { c.list(func() { changes = append(changes, item()...) }) })
	return changes
}

// putElement reads an element as CREATE TABLE has it. A column may bring its own constraints.
func (c *cursor) putElement(modify bool) (changes []ast.Alteration) {
	put := ast.PutColumn{Modify: modify, IfNotExists: c.accept("IF NOT EXISTS")}
	var constraint ast.Ident
	if c.is("CONSTRAINT") && c.isAt(c.at+2, "UNIQUE") {
		c.at++
		constraint = c.name()
	}
	end := c.find(",")
	switch {
	case end-c.at > 2 && c.isAt(end-1, "FIRST") && !c.isAt(end-2, "AFTER", "AS"):
		end--
	case end-c.at > 3 && c.isAt(end-2, "AFTER") && c.isNameAt(end-1):
		end -= 2
	}
	var table ast.CreateTable
	c.upTo(end, func() { c.tableElement(&table) })
	for _, put.Column = range table.Columns {
		put.First = c.accept("FIRST")
		if c.accept("AFTER") {
			put.After = c.name()
		}
		changes = append(changes, put)
	}
	if table.Key != nil {
		changes = append(changes, ast.PutKey{Key: table.Key, Modify: modify})
	}
	if table.Watermark != nil {
		changes = append(changes, ast.PutWatermark{Watermark: table.Watermark, Modify: modify})
	}
	for _, columns := range table.Unique {
		changes = append(changes, ast.AddUnique{Name: constraint, Columns: columns})
	}
	return changes
}

func (c *cursor) dropElement() ast.Alteration {
	defer c.accept("RESTRICT", "CASCADE")
	switch {
	case c.accept("PRIMARY KEY"):
		return ast.PutKey{Modify: true}
	case c.accept("WATERMARK"):
		return ast.PutWatermark{Modify: true}
	case c.accept("CONSTRAINT"):
		return ast.DropConstraint{IfExists: c.accept("IF EXISTS"), Name: c.name()}
	}
	c.accept("COLUMN")
	return ast.DropColumn{IfExists: c.accept("IF EXISTS"), Column: c.name()}
}

func (c *cursor) alterColumn(column ast.Ident) ast.Alteration {
	switch {
	case c.accept("SET NOT NULL"):
		return ast.SetNotNull{Column: column, NotNull: true}
	case c.accept("DROP NOT NULL"):
		return ast.SetNotNull{Column: column}
	case c.accept("DROP DEFAULT"):
		return ast.SetDefault{Column: column}
	case c.accept("SET DEFAULT"):
		var def ast.ColumnDef
		c.defaultValue(&def)
		return ast.SetDefault{Column: column, Default: def.Default, Formula: def.Formula}
	case !c.accept("SET DATA TYPE", "TYPE"):
		fail(c.expected("TYPE, or SET or DROP and then DEFAULT or NOT NULL"))
	}
	change := ast.SetType{Column: column, Type: c.dataType(0)}
	if c.accept("USING") {
		change.Using = c.expression(c.find(","))
	}
	return change
}

// Respell returns a declaration of a table or a view whose text says what its fields do, and whose positions are
// in that text. A table must have neither LIKE nor AS.
func Respell[T *ast.CreateTable | *ast.CreateView](declaration T) (T, error) {
	var text string
	switch declaration := any(declaration).(type) {
	case *ast.CreateTable:
		text = spellTable(declaration)
	case *ast.CreateView:
		text = spellView(declaration)
	}
	statement, err := NewScript(text).Next()
	if err != nil {
		return nil, err
	}
	return statement.(T), nil
}

func spellView(view *ast.CreateView) string {
	return "CREATE " + choose(view.Temporary, "TEMPORARY ", "") + choose(view.Materialized, "MATERIALIZED ", "") +
		"VIEW " + spellObjectName(view.Name) + choose(view.Columns != nil, " "+spellNames(view.Columns), "") +
		spellComment(view.Comment) + " AS " + view.QueryText
}

// RenameIn returns the text of an expression with another name for a column.
func RenameIn(formula, column, to string) (renamed string, err error) {
	defer catchFault(&err)
	c := newCursor(formula, 0, 0)
	uses := map[int]bool{}
	ast.Walk(c.expression(c.limit), func(part ast.Expr) bool {
		if name, ok := part.(*ast.Name); ok && strings.EqualFold(name.Parts[0].Name, column) {
			uses[name.Parts[0].Pos.Offset()] = true
		}
		return true
	})
	copied := 0
	for _, token := range c.tokens {
		if uses[int(token.start)] {
			renamed, copied = renamed+formula[copied:token.start]+types.QuoteName(to), int(token.end)
		}
	}
	return renamed + formula[copied:], nil
}
