package sql

import (
	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// query parses the remaining tokens as a query.
func (c *cursor) query() *ast.Query {
	query := &ast.Query{Pos: c.pos(), With: c.with()}
	w := &rewriter{cursor: c}
	for w.term(); w.setOperator(); {
		w.term()
	}
	w.orderBy()
	w.rowLimit(query)
	w.refuse("FOR UPDATE", "FOR SHARE", "INTO", "ON DUPLICATE KEY", "RETURNING", "EMIT FINAL")
	switch {
	case w.is("EMIT CHANGES"):
		fail(w.unexpected(w.at).WithHint("EMIT CHANGES goes at the very end of the statement"))
	case w.isAny("WHERE", "GROUP", "HAVING", "ORDER", "UNION", "INTERSECT", "EXCEPT", "JOIN", "FROM"):
		fail(w.unexpected(w.at).
			WithHint("the order is SELECT, FROM, JOIN, WHERE, GROUP BY, HAVING, UNION, ORDER BY, LIMIT"))
	case !w.done():
		fail(w.unexpected(w.at))
	}
	w.parse(func(tree tidb.StmtNode) { (&decoder{rewriter: w}).query(query, tree) })
	return query
}

func (c *cursor) subquery() (query *ast.Query) {
	c.inParentheses(func() { query = c.query() })
	return query
}

func (c *cursor) with() (with []ast.CTE) {
	recursive := c.is("WITH RECURSIVE") && c.isNameAt(c.at+2)
	for more := recursive && c.accept("WITH RECURSIVE") || c.accept("WITH"); more; more = c.accept(",") {
		cte := ast.CTE{Name: c.name(), Columns: c.optionalNames(), Recursive: recursive}
		c.expect("AS")
		c.accept("MATERIALIZED", "NOT MATERIALIZED") // the planner decides
		cte.Query = c.subquery()
		with = append(with, cte)
	}
	return with
}

func (w *rewriter) setOperator() bool {
	if !w.pass("UNION", "INTERSECT", "EXCEPT") {
		return false
	}
	w.pass("ALL", "DISTINCT")
	return true
}

// term copies one operand of a set operator. Any but a SELECT is complete here, and TiDB sees
// only a stand-in for it.
func (w *rewriter) term() {
	if w.is("SELECT") {
		w.selectBlock()
		return
	}
	w.emit("TABLE term")
	switch pos := w.pos(); {
	case w.is("("):
		w.terms = append(w.terms, w.subquery())
	case w.accept("VALUES"):
		w.terms = append(w.terms, w.values(pos))
	case w.accept("TABLE"):
		w.terms = append(w.terms,
			&ast.Select{Pos: pos, Items: []ast.SelectItem{{Pos: pos}}, From: &ast.Table{Name: w.objectName()}})
	default:
		fail(w.expected("SELECT or VALUES").Suggest(w.word(), []string{"SELECT", "VALUES"}))
	}
}

func (c *cursor) values(pos diag.Pos) *ast.Values {
	values := &ast.Values{Pos: pos}
	width := 0
	c.list(func() {
		rowPos, row := c.pos(), make([]ast.Expr, 0, width)
		if c.accept("ROW"); c.is("(") && !c.atQuery() {
			c.inParentheses(func() { c.list(func() { row = append(row, c.expression(c.find(","))) }) })
		} else {
			row = append(row, c.expression(c.find(",", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT")))
		}
		if width > 0 && len(row) != width {
			fail(diag.Errorf(rowPos, "the rows differ in length: this one has %d and the first has %d", len(row),
				width))
		}
		values.Rows, width = append(values.Rows, row), len(row)
	})
	return values
}

// qualifyMarker names the window whose ORDER BY carries the condition of QUALIFY.
const qualifyMarker = "qualify"

func (w *rewriter) selectBlock() {
	block := &ast.Select{Pos: w.pos()}
	w.terms = append(w.terms, block)
	w.pass("SELECT")
	block.Hints = w.hints()
	w.refuse("DISTINCT ON")
	if w.is("TOP") && w.kindAt(w.at+1) == numberToken {
		fail(w.unsupported("TOP").WithHint("end the query with LIMIT %s", w.text(w.at+1)))
	}
	w.pass("DISTINCT", "ALL")
	for more := true; more; more = w.pass(",") {
		block.Items = append(block.Items, w.selectItem())
	}
	if w.pass("FROM") {
		w.from()
	} else {
		w.emit("FROM no_table") // without a table, MySQL allows only some of the clauses
	}
	if w.pass("WHERE") {
		w.rewriteExpression()
	}
	w.groupBy()
	if w.pass("HAVING") {
		w.rewriteExpression()
	}
	w.windowClauses()
}

// selectItem copies an item, and returns all of it but the expression.
func (w *rewriter) selectItem() ast.SelectItem {
	first := w.at
	item := ast.SelectItem{Pos: w.pos()}
	star := first
	for w.isAt(star+1, ".") {
		star += 2
	}
	if w.isAt(star, "*") {
		for w.at < star {
			item.Qualifier = append(item.Qualifier, w.anyName())
			w.expect(".")
		}
		w.replace("t.*", "*") // MySQL allows a bare star only as the first item
		w.refuse("EXCLUDE", "REPLACE (")
		return item
	}
	w.rewriteExpression()
	item.Text, item.Alias = w.since(first), w.aliasName()
	return item
}

// aliasName reads AS name, or a bare name that does not start a clause, if either comes next.
func (c *cursor) aliasName() ast.Ident {
	if c.accept("AS") {
		if c.is("FROM") && c.isNameAt(c.at+1) {
			fail(c.expected("a name"))
		}
		return c.anyName()
	}
	if !c.isNameAt(c.at) || c.startsClause() {
		return ast.Ident{}
	}
	return c.name()
}

// startsClause reports whether the next word, which is not reserved, is a keyword here.
func (c *cursor) startsClause() bool {
	switch c.word() {
	case "LIMIT", "OFFSET", "FETCH", "QUALIFY", "WINDOW", "WITHIN", "FOR", "SET", "EMIT", "RETURNING",
		"LEFT", "RIGHT", "FULL", "OUTER", "MATCH_RECOGNIZE", "TABLESAMPLE", "STRAIGHT_JOIN":
		return c.kindAt(c.at+1) != endToken && !c.isAt(c.at+1, ",", "FROM") || c.isAny("LIMIT", "WITHIN")
	case "SEMI", "ANTI", "ASOF", "POSITIONAL":
		return c.isAt(c.at+1, "JOIN", "LEFT") ||
			c.is("ASOF") && c.isAt(c.at+1, "INNER", "RIGHT", "FULL", "SEMI", "ANTI")
	case "INSERT", "CREATE", "DROP", "DELETE", "UPDATE", "EXPLAIN":
		return c.kindAt(c.at+1) == wordToken && !c.isAt(c.at+1, "FROM")
	}
	return false
}

func (w *rewriter) groupBy() {
	if w.is("GROUP BY ( )") && !w.isAt(w.at+4, ",") {
		w.expect("GROUP BY ( )")
		return
	}
	if w.is("GROUP") && !w.is("GROUP BY") || w.is("ORDER") && !w.is("ORDER BY") {
		w.at++
		fail(w.expected("BY"))
	}
	for more := w.pass("GROUP BY"); more; more = w.pass(",") {
		if first := w.at; w.atGroupingSets() {
			w.atom(w.groupingElement(), first)
			continue
		}
		if w.is("ALL") {
			fail(w.unsupported("GROUP BY ALL").WithHint("list the columns, or their positions"))
		}
		w.rewriteExpression()
	}
	w.refuse("WITH ROLLUP", "WITH CUBE")
}

// windowClauses copies WINDOW and QUALIFY, in either order, as one list of windows.
func (w *rewriter) windowClauses() {
	separator, qualified := "WINDOW", false
	for ; ; separator = "," {
		switch {
		case w.replace(separator, "WINDOW"):
			for more := true; more; more = w.pass(",") {
				w.nameMarker()
				w.expect("AS")
				w.emit("AS")
				w.window()
			}
		case !qualified && w.replace(separator+" "+qualifyMarker+" AS ( ORDER BY", "QUALIFY"):
			w.rewriteExpression()
			w.emit(")")
			qualified = true
		default:
			return
		}
	}
}

// rowLimit reads LIMIT, OFFSET and FETCH, of which MySQL knows only some combinations.
func (c *cursor) rowLimit(query *ast.Query) {
	for {
		switch {
		case query.Limit == nil && c.accept("LIMIT ALL"):
		case query.Limit == nil && c.accept("LIMIT"):
			query.Limit = c.rowCount()
			if query.Offset == nil && c.accept(",") {
				query.Offset, query.Limit = query.Limit, c.rowCount()
			}
		case query.Offset == nil && c.accept("OFFSET"):
			query.Offset = c.rowCount()
			c.accept("ROWS", "ROW")
		case query.Limit == nil && c.accept("FETCH FIRST", "FETCH NEXT"):
			query.Limit = (&ast.Literal{Pos: c.pos(), Kind: ast.Integer, Text: "1"})
			if !c.isAny("ROW", "ROWS") {
				query.Limit = c.rowCount()
			}
			c.accept("ROWS", "ROW")
			c.refuse("WITH TIES", "PERCENT")
			c.expect("ONLY")
		default:
			return
		}
	}
}

func (c *cursor) rowCount() ast.Expr {
	if !isParameter(c.text(c.at)) && (c.kind() != numberToken || numberKind(c.text(c.at)) != ast.Integer) {
		fail(c.expected("a whole number of rows"))
	}
	return c.constant()
}
