package sql

import (
	"maps"
	"slices"
	"strings"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// query fills in a query's body and order.
func (d *decoder) query(query *ast.Query, node tidb.StmtNode) {
	switch node := node.(type) {
	case *tidb.SelectStmt:
		query.Body = d.body(0, node)
		query.OrderBy = d.orderItems(node.OrderBy)
	case *tidb.SetOprStmt:
		query.Body = d.setOperations(node.SelectList.Selects)
		query.OrderBy = d.orderItems(node.OrderBy)
	}
}

var setOperators = map[tidb.SetOprType]ast.SetOperation{
	tidb.Union: {Operator: ast.Union}, tidb.UnionAll: {Operator: ast.Union, All: true},
	tidb.Except: {Operator: ast.Except}, tidb.ExceptAll: {Operator: ast.Except, All: true},
	tidb.Intersect: {Operator: ast.Intersect}, tidb.IntersectAll: {Operator: ast.Intersect, All: true},
}

// setOperations builds a tree from TiDB's flat list, in which INTERSECT does not yet bind tightest.
func (d *decoder) setOperations(nodes []tidb.Node) ast.Body {
	if len(nodes) > maxDepth {
		fail(diag.LimitExceeded.Errorf(d.terms[maxDepth].Position(), "more than the limit of %d queries are combined",
			maxDepth))
	}
	root := d.body(0, nodes[0].(*tidb.SelectStmt))
	product := &root // the operand that an INTERSECT would extend
	for i := 1; i < len(nodes); i++ {
		node := nodes[i].(*tidb.SelectStmt)
		operation := setOperators[*node.AfterSetOperator]
		operation.Right = d.body(i, node)
		operation.Pos = operation.Right.Position()
		if operation.Operator == ast.Intersect {
			operation.Left, *product = *product, &operation
		} else {
			operation.Left, root, product = root, &operation, &operation.Right
		}
	}
	return root
}

// body completes the query's term with that index.
func (d *decoder) body(index int, node *tidb.SelectStmt) ast.Body {
	d.windows = nil
	if node.Kind != tidb.SelectStmtKindSelect {
		return d.terms[index]
	}
	block := d.terms[index].(*ast.Select)
	d.namedWindows(block, node.WindowSpecs)
	block.Distinct = node.Distinct
	for i, field := range node.Fields.Fields {
		block.Items[i].Expr = d.expr(field.Expr)
	}
	block.From = d.tableTree(node.From.TableRefs)
	block.Where = d.expr(node.Where)
	if node.GroupBy != nil {
		block.GroupBy = d.keys(node.GroupBy.Items)
	}
	if node.Having != nil {
		block.Having = d.expr(node.Having.Expr)
	}
	return block
}

// keys decodes a GROUP BY or PARTITION BY, where (a, b) means a, b.
func (d *decoder) keys(items []*tidb.ByItem) (keys []ast.Expr) {
	for _, item := range items {
		if row, ok := item.Expr.(*tidb.RowExpr); ok {
			keys = append(keys, d.exprs(row.Values...)...)
		} else {
			keys = append(keys, d.expr(item.Expr))
		}
	}
	return keys
}

func (d *decoder) tableTree(node tidb.ResultSetNode) ast.Relation {
	switch node := node.(type) {
	case *tidb.TableSource:
		return d.tableTree(node.Source)
	case *tidb.Join:
		return d.join(node)
	case *tidb.TableName:
		if node.Name.L != "no_table" {
			return d.relations[markerNumber(node.Name.L)]
		}
	}
	return nil
}

func (d *decoder) join(node *tidb.Join) ast.Relation {
	left := d.tableTree(node.Left)
	if node.Right == nil {
		return left
	}
	right := d.tableTree(node.Right)
	join := &ast.Join{Pos: right.Position(), Kind: ast.Cross}
	switch {
	case node.On != nil:
		marker := node.On.Expr.(*tidb.VariableExpr)
		join = d.joins[markerNumber(marker.Name)]
		join.On = d.expr(marker.Value)
	case node.Using != nil:
		join = d.joins[markerNumber(node.Using[0].Name.L)]
	}
	join.Left, join.Right = left, right
	return join
}

func (d *decoder) orderItems(clause *tidb.OrderByClause) (items []ast.OrderItem) {
	if clause == nil {
		return nil
	}
	for _, item := range clause.Items {
		switch marker, ok := item.Expr.(*tidb.ColumnNameExpr); {
		case !ok:
			items = append(items, ast.OrderItem{Expr: d.expr(item.Expr), Descending: item.Desc})
		case marker.Name.Name.L == nullsFirstMarker:
			items[len(items)-1].Nulls = ast.NullsFirst
		default:
			items[len(items)-1].Nulls = ast.NullsLast
		}
	}
	return items
}

// namedWindows decodes the WINDOW clause, and the QUALIFY that travels in it.
func (d *decoder) namedWindows(block *ast.Select, specs []tidb.WindowSpec) {
	d.windows = map[string]*ast.Window{}
	var qualify tidb.ExprNode
	for i, spec := range specs {
		if spec.Name.L == qualifyMarker {
			qualify = spec.OrderBy.Items[0].Expr
			continue
		}
		name := d.markedName(spec.Name.L)
		if d.windows[name.Name] != nil {
			fail(diag.Errorf(name.Pos, "window %s is defined twice", excerpt(name.Name)))
		}
		d.windows[name.Name] = d.windowSpec(&specs[i], name.Pos)
	}
	block.Qualify = d.expr(qualify)
}

// markedName returns the name behind a marker such as n7, in lower case.
func (d *decoder) markedName(marker string) ast.Ident {
	token := markerNumber(marker)
	name := d.text(token)
	if d.tokens[token].kind == quotedToken {
		name = unquote(name)
	}
	return ast.Ident{Pos: d.posOf(token), Name: strings.ToLower(name)}
}

func (d *decoder) windowSpec(spec *tidb.WindowSpec, pos diag.Pos) *ast.Window {
	var window ast.Window
	if base := choose(spec.OnlyAlias, spec.Name.L, spec.Ref.L); base != "" {
		name := d.markedName(base)
		if d.windows[name.Name] == nil {
			fail(diag.Errorf(name.Pos, "unknown window %s", excerpt(name.Name)).
				Suggest(name.Name, slices.Sorted(maps.Keys(d.windows))))
		}
		window = *d.windows[name.Name]
		if spec.PartitionBy != nil || spec.OrderBy != nil && window.OrderBy != nil ||
			spec.Frame != nil && window.Frame != nil {
			fail(diag.Errorf(name.Pos, "a window based on %s may only add the ORDER BY or frame that it lacks",
				excerpt(name.Name)))
		}
	}
	window.Pos = pos
	if spec.PartitionBy != nil {
		window.PartitionBy = d.keys(spec.PartitionBy.Items)
	}
	if spec.OrderBy != nil {
		window.OrderBy = d.orderItems(spec.OrderBy)
	}
	if frame := spec.Frame; frame != nil {
		window.Frame = &ast.Frame{Rows: frame.Type == tidb.Rows, Start: d.bound(&frame.Extent.Start),
			End: d.bound(&frame.Extent.End)}
	}
	return &window
}

func (d *decoder) bound(bound *tidb.FrameBound) ast.FrameBound {
	switch {
	case bound.Type == tidb.CurrentRow:
		return ast.FrameBound{Kind: ast.CurrentRow}
	case bound.Type == tidb.Preceding && bound.UnBounded:
		return ast.FrameBound{Kind: ast.UnboundedPreceding}
	case bound.Type == tidb.Preceding:
		return ast.FrameBound{Kind: ast.Preceding, Offset: d.expr(bound.Expr)}
	case bound.UnBounded:
		return ast.FrameBound{Kind: ast.UnboundedFollowing}
	}
	return ast.FrameBound{Kind: ast.Following, Offset: d.expr(bound.Expr)}
}
