package sql

import (
	"slices"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// These forms share their MySQL with others, and are told apart by their tokens or by a marker.

// operatorHas reports whether a word is among the first three of the operator before an operand.
func (d *decoder) operatorHas(operand tidb.Node, word string) bool {
	const longest = 3 // NOT BETWEEN SYMMETRIC
	first := d.tokenOf(operand, 1)
	for i := first; i < min(first+longest, d.tokenOf(operand, 0)); i++ {
		if isWord(d.text(i), word) {
			return true
		}
	}
	return false
}

func (d *decoder) between(node *tidb.BetweenExpr) ast.Expr {
	name := choose(d.operatorHas(node.Left, "SYMMETRIC"), ast.BetweenSymmetric, ast.Between)
	return call(d.operatorBefore(node.Left), name, d.exprs(node.Expr, node.Left, node.Right)...)
}

// like decodes LIKE, ILIKE, SIMILAR TO or OVERLAPS.
func (d *decoder) like(node *tidb.PatternLikeOrIlikeExpr) ast.Expr {
	like := call(d.operatorBefore(node.Pattern), choose(node.IsLike, ast.Like, ast.ILike),
		d.exprs(node.Expr, node.Pattern)...)
	if node.EscapeExplicit {
		like.Args = append(like.Args, &ast.Literal{Pos: like.Pos, Kind: ast.String, Text: string(rune(node.Escape))})
	}
	switch {
	case d.operatorHas(node.Pattern, "SIMILAR"):
		like.Name = "SIMILAR"
	case d.operatorHas(node.Pattern, ast.Overlaps):
		var ends []ast.Expr
		for _, period := range like.Args {
			pair, ok := period.(*ast.Call)
			if !ok || pair.Name != ast.Row || len(pair.Args) != 2 {
				fail(diag.Errorf(period.Position(), "OVERLAPS needs a period on each side").
					WithHint("write (start, end) or (start, INTERVAL '1' HOUR)"))
			}
			ends = slices.Concat(ends, pair.Args)
		}
		like.Name, like.Args = ast.Overlaps, ends
	}
	return like
}

func (d *decoder) choice(node *tidb.CaseExpr) ast.Expr {
	result := &ast.Case{Pos: d.startOf(node), Operand: d.expr(node.Value), Else: d.expr(node.ElseClause)}
	var values []ast.Expr
	for _, when := range node.WhenClauses {
		values = append(values, d.expr(when.Expr))
		if _, goesOn := when.Result.(*tidb.ColumnNameExpr); goesOn {
			continue
		}
		branch := ast.When{Condition: values[0], Result: d.expr(when.Result)}
		if len(values) > 1 {
			branch.Others = values[1:]
		}
		result.Whens, values = append(result.Whens, branch), nil
	}
	return result
}
