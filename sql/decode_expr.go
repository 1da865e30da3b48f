package sql

import (
	"slices"
	"strconv"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// maxDepth bounds a tree that grows deep without parentheses, as a + b + c does.
const maxDepth = 5 * maxNesting

// decoder converts TiDB's tree of a rewritten text to ours.
type decoder struct {
	*rewriter
	windows map[string]*ast.Window // the named windows of the SELECT being decoded, in lower case
	depth   int
}

// tokenOf returns the token behind the piece that lies some steps before the start of a node.
func (d *decoder) tokenOf(node tidb.Node, stepsBack int) int {
	return int(d.pieces[max(d.pieceAt(node.OriginTextPosition())-stepsBack, 0)].token)
}

func (d *decoder) startOf(node tidb.Node) diag.Pos { return d.posOf(d.tokenOf(node, 0)) }

// operatorBefore returns the position of the operator whose right operand is node.
func (d *decoder) operatorBefore(node tidb.Node) diag.Pos { return d.posOf(d.tokenOf(node, 1)) }

// markerNumber returns the 7 of a marker such as f7.
func markerNumber(marker string) int {
	number, _ := strconv.Atoi(marker[1:])
	return number
}

func (d *decoder) exprs(nodes ...tidb.ExprNode) []ast.Expr {
	exprs := make([]ast.Expr, len(nodes))
	for i, node := range nodes {
		exprs[i] = d.expr(node)
	}
	return exprs
}

// expr decodes an expression, and nil as nil.
func (d *decoder) expr(node tidb.ExprNode) ast.Expr {
	if node == nil {
		return nil
	}
	if d.depth++; d.depth > maxDepth {
		d.checkNesting(d.depth, d.tokenOf(node, 0))
	}
	defer func() { d.depth-- }()
	switch node := node.(type) {
	case tidb.ValueExpr:
		return d.atoms[node.GetValue().(int64)]
	case *tidb.PositionExpr:
		return d.atoms[node.N]
	case *tidb.SubqueryExpr:
		return d.expr(node.Query.(*tidb.SelectStmt).Fields.Fields[0].Expr)
	case *tidb.ParenthesesExpr:
		return d.expr(node.Expr)
	case *tidb.FuncCallExpr:
		if node.FnName.L == "concat" {
			return call(d.operatorBefore(node.Args[1]), ast.Concat, d.exprs(node.Args...)...)
		}
		return d.builders[markerNumber(node.FnName.L)](d.exprs(node.Args...))
	case *tidb.WindowFuncExpr:
		function := requireCall(d.expr(node.Args[0]), "OVER")
		function.Over = d.windowSpec(&node.Spec, function.Pos)
		return function
	case *tidb.RowExpr:
		return call(d.startOf(node), ast.Row, d.exprs(node.Values...)...)
	case *tidb.UnaryOperationExpr:
		return d.unary(node)
	case *tidb.BinaryOperationExpr:
		return d.binary(node)
	case *tidb.CaseExpr:
		return d.choice(node)
	}
	return d.predicate(node)
}

func (d *decoder) predicate(node tidb.ExprNode) ast.Expr {
	pos := d.startOf(node)
	switch node := node.(type) {
	case *tidb.IsNullExpr:
		return call(pos, choose(node.Not, ast.IsNotNull, ast.IsNull), d.expr(node.Expr))
	case *tidb.IsTruthExpr:
		return negateIf(node.Not, call(pos, choose(node.True != 0, ast.IsTrue, ast.IsFalse), d.expr(node.Expr)))
	case *tidb.BetweenExpr:
		return negateIf(node.Not, d.between(node))
	case *tidb.PatternLikeOrIlikeExpr:
		return negateIf(node.Not, d.like(node))
	case *tidb.PatternRegexpExpr:
		if marker, isMarker := node.Pattern.(*tidb.ColumnNameExpr); isMarker {
			return negateIf(node.Not, isJSON(pos, d.expr(node.Expr), marker.Name.Name.O))
		}
		return negateIf(node.Not, d.regexpMatch(d.tokenOf(node.Pattern, 1), d.expr(node.Expr), d.expr(node.Pattern)))
	case *tidb.PatternInExpr:
		if node.Sel != nil {
			return negateIf(node.Not, d.quantified(node.Expr, ast.Equal, false, node.Sel))
		}
		args := d.exprs(slices.Insert(node.List, 0, node.Expr)...)
		if list, ok := args[1].(*constants); ok {
			args = append(args[:1], list.values...)
		}
		return negateIf(node.Not, call(pos, ast.In, args...))
	case *tidb.CompareSubqueryExpr:
		if node.Op != opcode.NullEQ {
			return d.quantified(node.L, binaryOperators[node.Op], node.All, node.R)
		}
	case *tidb.ExistsSubqueryExpr:
		subquery := d.expr(node.Sel).(*ast.Subquery)
		return negateIf(node.Not, &ast.Exists{Pos: subquery.Pos, Query: subquery.Query})
	}
	fail(diag.NotSupported.Errorf(pos, "this form of expression is not supported"))
	return nil
}

func choose(condition bool, ifTrue, ifFalse string) string {
	if condition {
		return ifTrue
	}
	return ifFalse
}

func negateIf(not bool, e ast.Expr) ast.Expr {
	if not {
		return call(e.Position(), ast.Not, e)
	}
	return e
}

func (d *decoder) quantified(left tidb.ExprNode, operator string, all bool, subquery tidb.ExprNode) ast.Expr {
	operands := d.exprs(left)
	if row, ok := operands[0].(*ast.Call); ok && row.Name == ast.Row {
		operands = row.Args
	}
	return &ast.Quantified{Pos: d.startOf(left), Left: operands, Operator: operator, All: all,
		Query: d.expr(subquery).(*ast.Subquery).Query}
}

func (d *decoder) unary(node *tidb.UnaryOperationExpr) ast.Expr {
	if node.Op == opcode.Plus {
		return d.expr(node.V)
	}
	return call(d.startOf(node), choose(node.Op == opcode.Minus, ast.Negate, ast.Not), d.expr(node.V))
}

var binaryOperators = map[opcode.Op]string{
	opcode.LogicAnd: ast.And, opcode.LogicOr: ast.Or, opcode.And: ast.BitAnd,
	opcode.EQ: ast.Equal, opcode.NE: ast.NotEqual, opcode.NullEQ: ast.NotDistinct,
	opcode.LT: ast.Less, opcode.LE: ast.LessOrEqual, opcode.GT: ast.Greater, opcode.GE: ast.GreaterOrEqual,
	opcode.Plus: ast.Add, opcode.Minus: ast.Subtract, opcode.Mul: ast.Multiply, opcode.Div: ast.Divide,
	opcode.Mod: ast.Modulo,
}

func (d *decoder) binary(node *tidb.BinaryOperationExpr) ast.Expr {
	operands := []tidb.ExprNode{node.R} // from the right, so that a long AND or OR needs no recursion
	for node.Op == opcode.LogicAnd || node.Op == opcode.LogicOr {
		left, ok := node.L.(*tidb.BinaryOperationExpr)
		if !ok || left.Op != node.Op {
			break
		}
		node = left
		operands = append(operands, node.R)
	}
	operands = append(operands, node.L)
	slices.Reverse(operands)
	operator := d.tokenOf(node.R, 1)
	isDistinct := node.Op == opcode.NullEQ && isWord(d.text(operator+1), "DISTINCT")
	operation := call(d.posOf(operator), binaryOperators[node.Op], d.exprs(operands...)...)
	return negateIf(isDistinct, overElements(operation))
}
