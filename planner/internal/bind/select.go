package bind

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// item is a column of a select list: an expression as written, or a field that a star stands for.
type item struct {
	field
	written ast.Expr
	pos     diag.Pos
}

// block binds a query block over s.from, with the ORDER BY and LIMIT of its query.
func (s *scope) block(block *ast.Select, query *ast.Query) (plan.Node, error) {
	items, err := s.items(block.Items)
	if err != nil {
		return nil, err
	}
	rows, err := s.filter("WHERE", s.from.node, block.Where)
	if err != nil {
		return nil, explainAlias(err, block.Where, block.Items)
	}
	s.computed = map[ast.Expr]*expr.Column{}
	late := lateExpressions(block, query)
	rows, err = s.group(rows, block, items, late)
	if err != nil {
		return nil, err
	}
	named := s.withAliases(block.Items)
	rows, err = named.filter("HAVING", rows, block.Having)
	if err != nil {
		return nil, err
	}
	rows, err = named.windowFunctions(rows, late)
	if err != nil {
		return nil, err
	}
	rows, err = named.filter("QUALIFY", rows, block.Qualify)
	if err != nil {
		return nil, err
	}
	return s.output(rows, block, items, query)
}

// lateExpressions lists what is computed after grouping, and so may hold aggregates and ranks.
func lateExpressions(block *ast.Select, query *ast.Query) []ast.Expr {
	var late []ast.Expr
	for _, item := range block.Items {
		late = append(late, item.Expr)
	}
	late = append(late, block.Having, block.Qualify)
	for _, key := range query.OrderBy {
		late = append(late, key.Expr)
	}
	return late
}

// findCalls returns the outermost calls that are wanted, without entering subqueries.
func findCalls(exprs []ast.Expr, wanted func(*ast.Call) bool) []*ast.Call {
	var found []*ast.Call
	for _, e := range exprs {
		ast.Walk(e, func(part ast.Expr) bool {
			if call, ok := part.(*ast.Call); ok && wanted(call) {
				found = append(found, call)
				return false
			}
			return true
		})
	}
	return found
}

func (s *scope) withAliases(items []ast.SelectItem) *scope {
	named := *s
	named.aliases = map[string]ast.Expr{}
	for _, item := range slices.Backward(items) {
		if item.Alias.Name != "" {
			named.aliases[strings.ToLower(item.Alias.Name)] = item.Expr
		}
	}
	return &named
}

// explainAlias gives the likely fix for an error in WHERE that points at an alias of the select list.
func explainAlias(err error, where ast.Expr, items []ast.SelectItem) error {
	var fault *diag.Error
	if !errors.As(err, &fault) || !strings.HasPrefix(fault.Message, "unknown column") {
		return err
	}
	ast.Walk(where, func(part ast.Expr) bool {
		if name, ok := part.(*ast.Name); ok && name.Position() == fault.Pos &&
			slices.ContainsFunc(items, func(item ast.SelectItem) bool {
				return strings.EqualFold(item.Alias.Name, name.Parts[0].Name)
			}) {
			fault.Hint = "WHERE comes before the select list and cannot see its aliases: repeat the expression, or " +
				"use HAVING for an aggregate and QUALIFY for a rank"
		}
		return true
	})
	return err
}

// items expands a select list's stars and names its columns.
func (s *scope) items(written []ast.SelectItem) ([]item, error) {
	var items []item
	for _, entry := range written {
		if entry.Expr != nil {
			s.noteUnnamed(entry, len(items))
			items = append(items, item{field: field{name: s.columnName(entry)}, written: entry.Expr, pos: entry.Pos})
		} else {
			fields, err := s.star(entry)
			if err != nil {
				return nil, err
			}
			for _, f := range fields {
				items = append(items, item{field: f, pos: entry.Pos})
			}
		}
		if err := checkWidth(entry.Pos, len(items)); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// columnName is an item's alias, the declared name of its column, or its text.
func (s *scope) columnName(entry ast.SelectItem) string {
	if entry.Alias.Name != "" {
		return entry.Alias.Name
	}
	switch e := entry.Expr.(type) {
	case *ast.Name:
		if owner, found, err := s.owner(e); err == nil && owner != nil && len(found.rest) == 0 &&
			strings.EqualFold(found.name, e.Parts[len(e.Parts)-1].Name) {
			return found.name
		}
		return e.Parts[len(e.Parts)-1].Name
	case *ast.Field:
		return e.Name.Name
	case *ast.Call:
		if givesSet(e) || s.Macros != nil && !expr.IsFunction(e.Name) && s.Macros(e.Name) != nil {
			return strings.ToLower(e.Name) // as PostgreSQL names it
		}
	}
	return entry.Text
}

func (s *scope) star(entry ast.SelectItem) ([]field, error) {
	if len(entry.Qualifier) == 0 {
		if len(s.from.fields) == 0 {
			return nil, diag.Errorf(entry.Pos, "* has no columns to stand for").WithHint("add a FROM clause")
		}
		return s.from.fields, nil
	}
	first := entry.Qualifier[0]
	if table, after := s.from.qualifier(entry.Qualifier); table != nil && len(after) == 0 {
		return table.fields, nil
	}
	if len(entry.Qualifier) == 1 && s.from.find(first.Name) == nil {
		return nil, s.unknownSource(first)
	}
	row, err := s.name(&ast.Name{Parts: entry.Qualifier})
	if err != nil {
		return nil, err
	}
	if row.Type().Kind != types.KindRow {
		return nil, diag.DatatypeMismatch.Errorf(first.Pos, "%s is %s, but .* needs a table or a ROW", expr.String(row),
			row.Type())
	}
	return each(row.Type().Fields, func(f types.Field) (field, error) {
		value, err := rowField(row, ast.Ident{Name: f.Name})
		return field{name: f.Name, value: value}, err
	})
}

func (s *scope) item(it item) (expr.Expr, error) {
	if it.written != nil {
		return s.bind(it.written)
	}
	s.grouping.noteUse(it.value, it.pos)
	return s.grouping.lift(it.value)
}

// output computes the select list, and applies DISTINCT, ORDER BY and LIMIT.
func (s *scope) output(rows plan.Node, block *ast.Select, items []item, query *ast.Query) (plan.Node, error) {
	h, result := s.newHost(rows), &selectList{distinct: block.Distinct}
	inSelect := s.in("the select list", h)
	if err := inSelect.expandSets(h, items); err != nil {
		return nil, err
	}
	for _, it := range items {
		value, err := inSelect.item(it)
		if err != nil {
			return nil, err
		}
		result.fields = append(result.fields, field{name: it.name, value: value})
	}
	inOrder := s.withAliases(block.Items).in("ORDER BY", h)
	places, err := each(query.OrderBy, func(key ast.OrderItem) (int, error) {
		return result.sortPlace(inOrder, key.Expr)
	})
	if err != nil {
		return nil, err
	}
	rows = s.project(h.node, block.Pos, slices.Concat(result.fields, result.hidden))
	columns := rows.Columns()
	if block.Distinct {
		rows = distinct(rows)
	}
	if len(places) > 0 {
		sort := &plan.Sort{Unary: above(rows, query.OrderBy[0].Expr.Position())}
		for i, place := range places {
			sort.Keys = append(sort.Keys, sortKey(columns[place], query.OrderBy[i]))
		}
		rows = sort
	}
	rows, err = s.limit(rows, query)
	if err != nil {
		return nil, err
	}
	if len(columns) > len(items) {
		rows = selected(rows, columns[:len(items)])
	}
	return rows, s.expand(block.Pos, nodeSize+len(columns))
}

// selectList is the fields that a block shows, and those that it only sorts by.
type selectList struct {
	namespace
	hidden   []field
	distinct bool
}

// sortPlace returns the field that an ORDER BY key means, adding it if need be. A bare name is a
// column of the result before it is one of the input.
func (l *selectList) sortPlace(s *scope, key ast.Expr) (int, error) {
	if place, ok, err := position(s.clause, key, len(l.fields)); ok {
		return place, err
	}
	if name, ok := key.(*ast.Name); ok && len(name.Parts) == 1 {
		if places := s.placesIn(&l.namespace, name.Parts[0].Name); places != nil {
			if slices.ContainsFunc(places,
				func(i int) bool { return !expr.Same(l.fields[i].value, l.fields[places[0]].value) }) {
				return 0, s.ambiguous(name.Parts[0])
			}
			return places[0], nil
		}
	}
	value, err := s.bind(key)
	if err != nil {
		return 0, err
	}
	if place := slices.IndexFunc(l.fields, func(f field) bool { return expr.Same(f.value, value) }); place >= 0 {
		return place, nil
	}
	if l.distinct {
		return 0, diag.Errorf(key.Position(), "SELECT DISTINCT can be ordered only by what it selects").
			WithHint("add this to the select list, or use GROUP BY and order by its MIN or MAX")
	}
	l.hidden = append(l.hidden, field{name: nameOf(value), value: value})
	return len(l.fields) + len(l.hidden) - 1, checkWidth(key.Position(), len(l.hidden))
}

// position reads a key such as the 1 of ORDER BY 1, as a place counted from 0.
func position(clause string, key ast.Expr, columns int) (place int, ok bool, err error) {
	number, ok := key.(*ast.Literal)
	if !ok || number.Kind != ast.Integer {
		return 0, false, nil
	}
	if n, err := strconv.Atoi(number.Text); err == nil && n >= 1 && n <= columns {
		return n - 1, true, nil
	}
	return 0, true, diag.Errorf(number.Pos, "%s %s is not a position in the select list, which has %s", clause,
		number.Text, count(columns, "column")).
		WithHint("positions start at 1")
}

func sortKey(column *expr.Column, key ast.OrderItem) plan.SortKey {
	nullsHigh := key.Nulls != ast.NullsDefault && (key.Nulls == ast.NullsFirst) == key.Descending
	return plan.SortKey{Column: column, Order: vector.Order{Descending: key.Descending, NullsHigh: nullsHigh}}
}

// nameOf names a column that the query did not name, for EXPLAIN.
func nameOf(value expr.Expr) string {
	const longest = 60
	if column, ok := value.(*expr.Column); ok {
		return column.Name
	}
	name := []rune(expr.String(value))
	if len(name) > longest {
		return string(name[:longest]) + "..."
	}
	return string(name)
}
