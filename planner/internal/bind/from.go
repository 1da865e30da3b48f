package bind

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

func (s *scope) fromClause(block *ast.Select) (*relation, error) {
	from := &relation{node: oneRow(block.Pos)}
	var joins []joinedSources
	if block.From != nil {
		var err error
		from, err = s.relation(block.From, nil, &joins)
		if err != nil {
			return nil, err
		}
	}
	s.sources = append(s.sources, from.sources...)
	return from, s.placeHints(block.Hints, from, joins)
}

// relation binds a part of a FROM clause, and adds its joins to joins. A LATERAL subquery or a table
// function in it can read the tables of before, which is nil or what the clause has to the left of this part.
func (s *scope) relation(written ast.Relation, before *relation, joins *[]joinedSources) (*relation, error) {
	switch written := written.(type) {
	case *ast.Join:
		return s.join(written, before, joins)
	case *ast.Table:
		return s.named(written)
	case *ast.File:
		return s.file(written)
	case *ast.Match:
		return s.matchRecognize(written)
	case *ast.WindowTable:
		return s.window(written)
	case *ast.TableCall:
		if before != nil {
			s = s.enter(before)
		}
		return s.tableCall(written)
	default:
		derived := written.(*ast.Derived)
		if derived.Lateral && before != nil {
			s = s.enter(before)
		}
		node, err := s.query(derived.Query)
		if err != nil {
			return nil, err
		}
		return aliased(node, fieldsOf(node), ast.Ident{Pos: derived.Pos}, derived.Alias)
	}
}

// aliased makes a relation of one source, known by its alias or else by its name.
func aliased(node plan.Node, fields []field, name ast.Ident, alias ast.Alias) (*relation, error) {
	if err := rename(fields, alias.Name, alias.Columns); err != nil {
		return nil, err
	}
	known := cmp.Or(alias.Name, name)
	only := &source{namespace: namespace{fields: fields}, name: known.Name, table: name.Name, pos: known.Pos}
	only.database = known.Database
	return &relation{namespace: only.namespace, node: node, sources: []*source{only}}, nil
}

// rename applies the column list of an alias, a CTE or a view, if it has one.
func rename(fields []field, owner ast.Ident, names []ast.Ident) error {
	if len(names) > 0 && len(names) != len(fields) {
		return diag.Errorf(names[0].Pos, "%s has %s, but this list names %d", owner.Name, count(len(fields), "column"),
			len(names)).
			WithHint("name every column, or leave the list out")
	}
	for i, name := range names {
		fields[i].name = name.Name
	}
	return nil
}

// named binds a CTE, a view or a table.
func (s *scope) named(written *ast.Table) (*relation, error) {
	name := written.Name
	if entry := s.findCTE(name.Name); entry != nil && name.Database == "" {
		node, err := s.cteRows(entry, name.Pos)
		if err != nil {
			return nil, err
		}
		fields := fieldsOf(node)
		if err := rename(fields, entry.Name, entry.Columns); err != nil {
			return nil, err
		}
		return aliased(node, fields, name, written.Alias)
	}
	table, err := s.table(name)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(s.reads, table) {
		s.reads = append(s.reads, table)
	}
	name.Database = cmp.Or(name.Database, s.database, ast.DefaultDatabase)
	var rows *relation
	if table.Kind == schema.View {
		rows, err = s.view(table, &ast.Table{Name: name, Alias: written.Alias})
	} else {
		rows, err = s.read(table, name, written.Alias, written.Hints)
	}
	if err != nil {
		return nil, err
	}
	for ordinal, column := range rows.node.Columns() {
		s.origins[column.ID] = schema.Origin{Table: table, Ordinal: ordinal}
	}
	return rows, nil
}

func (s *scope) table(name ast.Ident) (*schema.Table, error) {
	name.Name = name.In(s.database)
	table, err := s.catalog.Table(name.Name)
	if table != nil || err != nil {
		return table, at(name.Pos, err)
	}
	names, unknown := s.catalog.Names(), diag.UndefinedTable.Errorf(name.Pos, "unknown table %q", name.Name)
	for outer := s; outer != nil; outer = outer.parent {
		if outer.ctes[strings.ToLower(name.Name)] != nil {
			return nil, unknown.WithHint(
				"a CTE can read only those before it, and itself only after the UNION of WITH RECURSIVE")
		}
		names = slices.Concat(names, slices.Sorted(maps.Keys(outer.ctes)))
	}
	if name.Database != "" {
		return nil, unknown.WithHint("SHOW TABLES FROM %s lists that database; for a file, write %s", name.Database,
			types.QuoteText(name.Name)).Suggest(name.Name, names)
	}
	if len(names) == 0 || s.database == "" && strings.ContainsAny(name.Name, "./") {
		return nil, unknown.WithHint(
			"declare it with CREATE TABLE or CREATE STREAM, or name a file in single quotes: FROM 'data.csv'")
	}
	return nil, unknown.WithHint("the tables are %s", list(names)).Suggest(name.Name, names)
}

// view expands a view. Its positions are in another text, so they all become that of its name here.
func (b *Binder) view(view *schema.Table, written *ast.Table) (*relation, error) {
	pos := written.Name.Pos
	node, err := b.viewQuery(view)
	var fault *diag.Error
	if errors.As(err, &fault) {
		fault.Pos = pos
		if len(b.openViews) == 0 {
			fault.Message = fmt.Sprintf("in view %s: %s", view.Name, fault.Message)
		}
	}
	if err != nil {
		return nil, err
	}
	MarkViewOrder(node)
	plan.Walk(node, func(part plan.Node) {
		part.Props().Pos = pos
		if join, ok := part.(*plan.Join); ok {
			for i := range join.Hints {
				join.Hints[i].Pos = pos
			}
		}
	})
	fields := fieldsOf(node)
	if len(fields) != len(view.Columns) {
		return nil, diag.Errorf(pos, "view %s had %s, but its query now gives %d", view.Name,
			count(len(view.Columns), "column"), len(fields)).
			WithHint("define it again with CREATE OR REPLACE VIEW")
	}
	for i, column := range view.Columns {
		fields[i].name = column.Name
	}
	return aliased(node, fields, written.Name, written.Alias)
}

// MarkViewOrder marks the ORDER BY that ends the query of a view, if it has one and no LIMIT.
func MarkViewOrder(query plan.Node) {
	switch node := query.(type) {
	case *plan.Project:
		MarkViewOrder(node.Input)
	case *plan.Sort:
		node.OfView = true
	}
}

func (b *Binder) viewQuery(view *schema.Table) (plan.Node, error) {
	if slices.ContainsFunc(b.openViews,
		func(open *schema.Table) bool { return strings.EqualFold(open.Name, view.Name) }) {
		return nil, diag.Errorf(0, "view %s would read itself", view.Name).WithHint("give the new view another name")
	}
	query, err := b.catalog.ViewQuery(view)
	if err != nil {
		return nil, err
	}
	outer := b.database
	b.openViews, b.database = append(b.openViews, view), view.NamesIn
	defer func() { b.openViews, b.database = b.openViews[:len(b.openViews)-1], outer }()
	return b.rootScope().query(query)
}

// file binds FROM 'path'. Without an alias it goes by the file's name, less its endings.
func (b *Binder) file(written *ast.File) (*relation, error) {
	name := ast.Ident{Pos: written.Pos, Name: written.Path}
	options := withOptions([]connector.Option{{Key: "path", Value: written.Path, Pos: written.Pos}},
		b.hintedOptions(written.Hints))
	table, err := b.once("", options, func() (*schema.Table, error) { return b.inferredTable(name, options) })
	if err != nil {
		return nil, err
	}
	name.Name, _, _ = strings.Cut(filepath.Base(written.Path), ".")
	return b.read(table, name, written.Alias, nil)
}

func (b *Binder) read(table *schema.Table, name ast.Ident, alias ast.Alias, hints []ast.Hint) (*relation, error) {
	table, err := b.hinted(table, hints)
	if err != nil {
		return nil, err
	}
	if table.Kind == schema.External && !table.Connector.Traits().Readable {
		return nil, diag.WrongObjectType.Errorf(name.Pos, "%s cannot be read: the %s connector only takes rows",
			table.Name, table.Connector.Traits().Name).
			WithHint("select from the tables that are inserted into it")
	}
	scan := b.scan(table, cmp.Or(alias.Name, name))
	if err := b.expand(name.Pos, nodeSize+len(scan.Output)); err != nil {
		return nil, err
	}
	return aliased(scan, fieldsOf(scan), name, alias)
}

func (b *Binder) scan(table *schema.Table, name ast.Ident) *plan.Scan {
	scan := &plan.Scan{Leaf: plan.Leaf{Properties: plan.Properties{Pos: name.Pos}}, Table: table, Alias: name.Name,
		Rank: b.scans}
	b.scans++
	for ordinal, declared := range table.Columns {
		column := b.ids.Column(declared.Name, declared.Type)
		column.Table = name.Name
		scan.Output, scan.Ordinals = append(scan.Output, column), append(scan.Ordinals, ordinal)
		if declared.ProcessingTime {
			b.times[column.ID] = plan.ProcessingTime
		}
	}
	if table.Watermark != nil {
		b.times[scan.Output[table.Watermark.Column].ID] = plan.EventTime
	}
	return scan
}
