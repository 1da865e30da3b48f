package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/types"
)

// like reads what follows the LIKE of a CREATE TABLE.
func (c *cursor) like() *ast.TableLike {
	like := &ast.TableLike{Table: c.objectName()}
	parts := map[string]*bool{
		"CONSTRAINTS": &like.NoConstraints, "GENERATED": &like.NoGenerated, "METADATA": &like.NoMetadata,
		"OPTIONS": &like.NoOptions, "PARTITIONS": &like.NoPartitions, "WATERMARKS": &like.NoWatermarks,
	}
	named := map[string]bool{} // these outrank ALL, wherever it stands
	c.optionalParentheses(func() {
		for ; !c.done(); c.accept(",") {
			excluding := c.is("EXCLUDING")
			if !c.accept("INCLUDING", "EXCLUDING", "OVERWRITING") {
				fail(c.expected("INCLUDING, EXCLUDING or OVERWRITING"))
			}
			word := c.word()
			if parts[word] == nil && word != "ALL" {
				fail(c.expected("ALL, CONSTRAINTS, GENERATED, METADATA, OPTIONS, PARTITIONS or WATERMARKS"))
			}
			c.at++
			named[word] = true
			for name, excluded := range parts {
				if name == word || word == "ALL" && !named[name] {
					*excluded = excluding
				}
			}
		}
	})
	return like
}

// Inherit merges into a CREATE TABLE .. LIKE the declaration that it names, and returns a statement
// without LIKE, whose text says the same. Where both declare something, table wins.
func Inherit(table, base *ast.CreateTable) *ast.CreateTable {
	like, merged := table.Like, *table
	merged.Like = nil
	merged.Columns = inheritColumns(table, base)
	if !like.NoConstraints {
		merged.Key, merged.Unique = cmp.Or(table.Key, base.Key), slices.Concat(base.Unique, table.Unique)
	}
	if !like.NoWatermarks {
		merged.Watermark = cmp.Or(table.Watermark, base.Watermark)
	}
	if !like.NoPartitions && table.PartitionBy == nil {
		merged.PartitionBy = base.PartitionBy
	}
	if !like.NoOptions {
		merged.Options = inheritOptions(table, base)
	}
	merged.Text = spellTable(&merged)
	return &merged
}

func inheritColumns(table, base *ast.CreateTable) (columns []ast.ColumnDef) {
	derived := map[string]int{} // where each computed or metadata column is, as those can be replaced
	for _, column := range base.Columns {
		computed, metadata := column.Computed != nil, column.Metadata != ""
		if computed && table.Like.NoGenerated || metadata && table.Like.NoMetadata {
			continue
		}
		if computed || metadata {
			derived[strings.ToLower(column.Name.Name)] = len(columns)
		}
		column.Name.Pos = table.Like.Table.Pos
		columns = append(columns, column)
	}
	for _, column := range table.Columns {
		if i, ok := derived[strings.ToLower(column.Name.Name)]; ok {
			columns[i] = column
		} else {
			columns = append(columns, column)
		}
	}
	return columns
}

func inheritOptions(table, base *ast.CreateTable) (options []ast.Option) {
	for _, option := range base.Options {
		if !slices.ContainsFunc(table.Options, func(own ast.Option) bool { return own.Key == option.Key }) {
			option.Pos, option.ValuePos = table.Like.Table.Pos, table.Like.Table.Pos
			options = append(options, option)
		}
	}
	return append(options, table.Options...)
}

// spellTable writes a CREATE TABLE that has neither LIKE nor AS.
func spellTable(table *ast.CreateTable) string {
	var elements, options []string
	for _, column := range table.Columns {
		elements = append(elements, spellColumn(column))
	}
	if watermark := table.Watermark; watermark != nil {
		elements = append(elements, "WATERMARK FOR "+types.QuoteName(watermark.Column.Name)+" AS "+watermark.Formula)
	}
	if key := table.Key; key != nil {
		elements = append(elements, choose(key.Name != "", "CONSTRAINT "+types.QuoteName(key.Name)+" ", "")+
			"PRIMARY KEY "+spellNames(key.Columns)+choose(key.Enforced, "", " NOT ENFORCED"))
	}
	for _, columns := range table.Unique {
		elements = append(elements, "UNIQUE "+spellNames(columns))
	}
	for _, option := range table.Options {
		options = append(options, types.QuoteText(option.Key)+" = "+types.QuoteText(option.Value))
	}
	block := func(lines []string) string { return " (\n  " + strings.Join(lines, ",\n  ") + "\n)" }
	return "CREATE " + choose(table.Temporary, "TEMPORARY ", "") + choose(table.Stream, "STREAM ", "TABLE ") +
		spellObjectName(table.Name) + block(elements) + spellComment(table.Comment) +
		choose(table.PartitionBy != nil, " PARTITIONED BY "+spellNames(table.PartitionBy), "") +
		choose(options != nil, " WITH"+block(options), "")
}

func spellColumn(column ast.ColumnDef) string {
	definition := " AS " + column.Formula
	if column.Computed == nil {
		definition = " " + column.Type.Declared() + choose(column.NotNull, " NOT NULL", "") +
			choose(column.Default != nil, " DEFAULT "+column.Formula, "") +
			choose(column.Metadata != "", " METADATA FROM "+types.QuoteText(column.Metadata), "") +
			choose(column.Virtual, " VIRTUAL", "")
	}
	return types.QuoteName(column.Name.Name) + definition + spellComment(column.Comment)
}

func spellComment(comment string) string {
	return choose(comment != "", " COMMENT "+types.QuoteText(comment), "")
}

func spellObjectName(name ast.Ident) string {
	if ast.IsDefaultDatabase(name.Database) {
		return types.QuoteName(name.Name)
	}
	return types.QuoteName(name.Database) + "." + types.QuoteName(name.Name)
}

func spellNames(names []ast.Ident) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = types.QuoteName(name.Name)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}
