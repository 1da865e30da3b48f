package bind

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// field is something that a query can name. Its value is a column, except for one merged by USING.
type field struct {
	name  string
	value expr.Expr
	// merges holds the columns that USING made into this field.
	merges []expr.Expr
}

func fieldsOf(node plan.Node) []field {
	columns := node.Columns()
	fields := make([]field, len(columns))
	for i, column := range columns {
		fields[i] = field{name: column.Name, value: column}
	}
	return fields
}

// namespace finds fields by name, ignoring case.
type namespace struct {
	fields []field
	// places indexes the first few fields. A search adds the rest, so fields may be appended at any time.
	places  map[string][]int
	indexed int
}

func (n *namespace) find(name string) []int {
	if n.places == nil {
		n.places = make(map[string][]int, len(n.fields))
	}
	for ; n.indexed < len(n.fields); n.indexed++ {
		key := strings.ToLower(n.fields[n.indexed].name)
		n.places[key] = append(n.places[key], n.indexed)
	}
	return n.places[strings.ToLower(name)]
}

func (n *namespace) names() []string {
	names := make([]string, len(n.fields))
	for i, f := range n.fields {
		names[i] = f.name
	}
	return names
}

// source is one table, view or subquery of a FROM clause.
type source struct {
	namespace
	name  string // its alias, if it has one; empty for an unnamed subquery
	table string // the name that an alias hides
	pos   diag.Pos
	// database is that of a table or a view without an alias.
	database string
	// isCall is set for a table function, whose rows have the times of the tables before it.
	isCall bool
}

func isTableCall(table *source) bool { return table.isCall }

// relation is all or part of a FROM clause. Its own fields are those that `*` and bare names see.
type relation struct {
	namespace
	node    plan.Node
	sources []*source
}

func (r *relation) source(name string) *source {
	for _, candidate := range r.sources {
		if strings.EqualFold(candidate.name, name) {
			return candidate
		}
	}
	return nil
}

// scope is the place where a part of a query stands: what it can name, and what it may contain.
type scope struct {
	*Binder
	parent *scope // the place where the enclosing query has this one
	from   *relation
	// ctes holds the entries of a WITH clause, of which the first visibleCTEs can be named here.
	ctes        map[string]*cte
	visibleCTEs int
	// clause names the place, for errors.
	clause string
	// hosts take the joins that subqueries become. Without one, a subquery is not allowed.
	hosts []*host
	// grouping is set in the clauses that follow the grouping of rows.
	grouping *grouping
	// computed holds the group keys, aggregates and ranks that the rows already have.
	computed map[ast.Expr]*expr.Column
	// aliases are the select items that a name means if it is no column.
	aliases map[string]ast.Expr
}

func (b *Binder) rootScope() *scope { return &scope{Binder: b, from: &relation{}} }

// enter returns the scope of a query block that stands in s.
func (s *scope) enter(from *relation) *scope { return &scope{Binder: s.Binder, parent: s, from: from} }

// in returns the scope of one clause of the same block.
func (s *scope) in(clause string, hosts ...*host) *scope {
	inner := *s
	inner.clause, inner.hosts = clause, hosts
	return &inner
}

// match is what a dotted name starts with. The rest of it names fields of a ROW.
type match struct {
	value expr.Expr
	name  string
	rest  []ast.Ident
}

// lookUp finds a name in s alone. It gives a nil value if the name is not there.
func (s *scope) lookUp(parts []ast.Ident) (match, error) {
	names, name, rest := &s.from.namespace, parts[0], parts[1:]
	table, after := s.from.qualifier(parts)
	if table != nil && len(after) > 0 && s.placesIn(&table.namespace, after[0].Name) != nil {
		if len(after) == len(rest) && s.from.hasNamesake(table) {
			return match{}, diag.AmbiguousColumn.Errorf(name.Pos, "two tables are called %q here", name.Name).
				WithHint("write the database before it, or give the tables aliases")
		}
		names, name, rest = &table.namespace, after[0], after[1:]
	}
	places := s.placesIn(names, name.Name)
	if len(places) == 0 || len(rest) > 0 && names.fields[places[0]].value.Type().Kind != types.KindRow {
		return match{}, nil
	}
	if len(places) > 1 {
		return match{}, s.ambiguous(name)
	}
	return match{value: names.fields[places[0]].value, name: names.fields[places[0]].name, rest: rest}, nil
}

// owner returns the nearest scope that has a name, or nil.
func (s *scope) owner(name *ast.Name) (*scope, match, error) {
	for owner := s; owner != nil; owner = owner.parent {
		if found, err := owner.lookUp(name.Parts); err != nil || found.value != nil {
			return owner, found, err
		}
		if len(name.Parts) > 1 && owner.from.source(name.Parts[0].Name) != nil {
			break
		}
	}
	return nil, match{}, nil
}

// name binds a column of this query, else an alias of its select list, else a column of an enclosing query.
func (s *scope) name(name *ast.Name) (expr.Expr, error) {
	if aliased := s.aliasOf(name); aliased != nil {
		return s.alias(name.Position(), aliased)
	}
	owner, found, err := s.owner(name)
	if err != nil {
		return nil, err
	}
	if owner == nil {
		return s.unknownOrBare(name)
	}
	owner.grouping.noteUse(found.value, name.Position())
	value := found.value
	for _, part := range found.rest {
		value, err = rowField(value, part)
		if err != nil {
			return nil, err
		}
	}
	if owner != s {
		return owner.grouping.lift(value)
	}
	return value, nil
}

// aliasOf returns the select item that a name means, or nil.
func (s *scope) aliasOf(name *ast.Name) ast.Expr {
	if len(s.aliases) == 0 || len(name.Parts) > 1 || s.from.find(name.Parts[0].Name) != nil {
		return nil
	}
	return s.aliases[strings.ToLower(name.Parts[0].Name)]
}

func (s *scope) alias(pos diag.Pos, aliased ast.Expr) (expr.Expr, error) {
	plain := *s
	plain.aliases = nil
	value, err := plain.expression(aliased)
	if err != nil {
		return nil, err
	}
	return value, s.repeat(pos, value, 1)
}

func rowField(row expr.Expr, name ast.Ident) (expr.Expr, error) {
	if row.Type().Kind != types.KindRow {
		return nil, diag.DatatypeMismatch.Errorf(name.Pos, "%s has no field %q: it is %s, not a ROW", expr.String(row),
			name.Name,
			row.Type())
	}
	var names []string
	for i, f := range row.Type().Fields {
		if strings.EqualFold(f.Name, name.Name) {
			return expr.NewCall(expr.Field, row, expr.Int(int64(i)))
		}
		names = append(names, f.Name)
	}
	return nil, diag.UndefinedColumn.Errorf(name.Pos, "%s has no field %q", expr.String(row), name.Name).
		WithHint("its fields are %s", list(names)).Suggest(name.Name, names)
}

func (s *scope) ambiguous(name ast.Ident) error {
	var choices []string
	for _, table := range s.from.sources {
		if table.name != "" && len(table.find(name.Name)) == 1 {
			choices = append(choices, table.name+"."+name.Name)
		}
	}
	err := diag.AmbiguousColumn.Errorf(name.Pos, "column %q is ambiguous", name.Name)
	if len(choices) < 2 {
		return err.WithHint("give the columns of that name different aliases")
	}
	return err.WithHint("write %s", strings.Join(choices, " or "))
}

func (s *scope) unknownName(parts []ast.Ident) error {
	if len(parts) == 1 {
		return s.unknownColumn(parts[0])
	}
	for outer := s; outer != nil; outer = outer.parent {
		if table := outer.from.source(parts[0].Name); table != nil {
			return noSuchColumn(table.name, parts[1], table.names())
		}
	}
	if places := s.from.find(parts[0].Name); places != nil {
		_, err := rowField(s.from.fields[places[0]].value, parts[1])
		return err
	}
	return s.unknownSource(parts[0])
}

func (s *scope) unknownColumn(name ast.Ident) error {
	var visible []string
	for outer := s; outer != nil; outer = outer.parent {
		visible = append(visible, outer.from.names()...)
	}
	err := diag.UndefinedColumn.Errorf(name.Pos, "unknown column %q", name.Name)
	if len(visible) == 0 {
		return err.WithHint("if it is text, write it in single quotes: %s", types.QuoteText(name.Name))
	}
	if strings.HasPrefix(strings.ToLower(name.Name), "window_") {
		err = err.WithHint("window columns come from a window function, as in FROM TUMBLE(TABLE t, DESCRIPTOR(ts), " +
			"INTERVAL '1' MINUTE)")
	} else {
		err = err.WithHint("the columns here are %s; text takes single quotes", list(visible))
	}
	return err.Suggest(name.Name, visible)
}

func noSuchColumn(table string, name ast.Ident, columns []string) error {
	return diag.UndefinedColumn.Errorf(name.Pos, "%s has no column %q", table, name.Name).
		WithHint("its columns are %s", list(columns)).Suggest(name.Name, columns)
}

func (s *scope) unknownSource(name ast.Ident) error {
	err := diag.UndefinedTable.Errorf(name.Pos, "no table is called %q here", name.Name)
	var visible []string
	for outer := s; outer != nil; outer = outer.parent {
		for _, table := range outer.from.sources {
			if strings.EqualFold(table.table, name.Name) {
				return err.WithHint("%s has the alias %s, so use that", table.table, table.name)
			}
			if table.name != "" {
				visible = append(visible, table.name)
			}
		}
	}
	if len(visible) == 0 {
		return err.WithHint("add it to FROM; a subquery in FROM sees the tables before it only with LATERAL")
	}
	return err.WithHint("the tables here are %s", list(visible))
}
