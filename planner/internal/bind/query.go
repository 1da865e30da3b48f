package bind

import (
	"cmp"
	"math"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// cte is an entry of a WITH clause, with the scope in which its query stands.
type cte struct {
	ast.CTE
	scope *scope
	// recursion is set where the name stands for the rows of the round before.
	recursion *recursion
}

// query binds a query that stands in s. The result's columns have the query's names.
func (s *scope) query(query *ast.Query) (plan.Node, error) {
	if s.nesting > maxNesting {
		return nil, diag.LimitExceeded.Errorf(query.Pos,
			"queries, views and CTEs are nested too deeply: the limit is %d", maxNesting)
	}
	s.nesting++
	defer func() { s.nesting-- }()
	inner, err := s.with(query.With)
	if err != nil {
		return nil, err
	}
	if block, ok := query.Body.(*ast.Select); ok {
		from, err := inner.fromClause(block)
		if err != nil {
			return nil, err
		}
		result, err := inner.enter(from).block(block, query)
		if err != nil {
			return nil, err
		}
		return result, s.placeTTL(block.Hints, from, result)
	}
	node, err := inner.body(query.Body)
	if err != nil || !hasTail(query) {
		return node, err
	}
	all := &ast.Select{Pos: query.Pos, Items: []ast.SelectItem{{Pos: query.Pos}}}
	return inner.enter(&relation{node: node, namespace: namespace{fields: fieldsOf(node)}}).block(all, query)
}

// with returns a scope that has the entries. Each sees those before it, and not itself.
func (s *scope) with(entries []ast.CTE) (*scope, error) {
	if len(entries) == 0 {
		return s, nil
	}
	clause := s.enter(&relation{})
	clause.ctes = map[string]*cte{}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name.Name)
		if clause.ctes[name] != nil {
			return nil, diag.Errorf(entry.Name.Pos, "WITH defines %q twice", entry.Name.Name).
				WithHint("rename one of them")
		}
		before := *clause
		clause.ctes[name] = &cte{CTE: entry, scope: &before}
		clause.visibleCTEs++
	}
	return clause, nil
}

func (s *scope) findCTE(name string) *cte {
	for outer := s; outer != nil; outer = outer.parent {
		if entry := outer.ctes[strings.ToLower(name)]; entry != nil && entry.scope.visibleCTEs < outer.visibleCTEs {
			return entry
		}
	}
	return nil
}

func (s *scope) body(body ast.Body) (plan.Node, error) {
	switch body := body.(type) {
	case *ast.Query:
		return s.query(body)
	case *ast.SetOperation:
		return s.setOperation(body)
	case *ast.Values:
		return s.values(body, nil)
	default:
		return s.query(&ast.Query{Pos: body.Position(), Body: body})
	}
}

// limit applies a query's LIMIT and OFFSET.
func (b *Binder) limit(input plan.Node, query *ast.Query) (plan.Node, error) {
	if query.Limit == nil && query.Offset == nil {
		return input, nil
	}
	rows, err := b.rowCount("LIMIT", query.Limit, plan.NoLimit)
	if err != nil {
		return nil, err
	}
	skipped, err := b.rowCount("OFFSET", query.Offset, 0)
	if err != nil {
		return nil, err
	}
	if rows > math.MaxInt64-skipped {
		rows = plan.NoLimit
	}
	pos := cmp.Or(query.Limit, query.Offset).Position()
	return &plan.Limit{Unary: above(input, pos), Offset: skipped, Count: rows}, nil
}

func (b *Binder) rowCount(clause string, e ast.Expr, absent int64) (int64, error) {
	if e == nil {
		return absent, nil
	}
	b.expect(e, types.BigInt)
	rows, err := b.constant(clause, e)
	if err != nil {
		return 0, err
	}
	if !rows.Of.IsInteger() || rows.Value.Null || rows.Value.Int < 0 {
		return 0, diag.Errorf(e.Position(), "%s must be a whole number from 0 to %d, not %s", clause, math.MaxInt64,
			expr.String(rows))
	}
	return rows.Value.Int, nil
}

// hasTail reports whether a query has ORDER BY, LIMIT or OFFSET.
func hasTail(query *ast.Query) bool {
	return len(query.OrderBy) > 0 || query.Limit != nil || query.Offset != nil
}
