package sql

import (
	"math"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// patternFinder tells, as tokens are made, which are inside the PATTERN (..) of a MATCH_RECOGNIZE. There "?" is no
// parameter, and braces and the like are symbols.
type patternFinder struct {
	// clauses counts the clauses whose pattern is yet to come, and depth the pattern's open parentheses.
	clauses, depth int
	previous       string
}

// inside takes the next token.
func (f *patternFinder) inside(token string) bool {
	switch {
	case f.depth > 0 && token == ")":
		f.depth--
	case token != "(":
	case f.depth > 0:
		f.depth++
	case isWord(f.previous, "MATCH_RECOGNIZE"):
		f.clauses++
	case f.clauses > 0 && isWord(f.previous, "PATTERN"):
		f.clauses, f.depth = f.clauses-1, 1
	}
	f.previous = token
	return f.depth > 0
}

// matchRecognize reads the clause, which comes next.
func (c *cursor) matchRecognize(input ast.Relation) *ast.Match {
	match := &ast.Match{Pos: c.pos(), Input: input}
	c.expect("MATCH_RECOGNIZE")
	c.inParentheses(func() {
		if c.accept("PARTITION BY") {
			c.list(func() { match.PartitionBy = append(match.PartitionBy, c.matchExpression()) })
		}
		c.expect("ORDER BY")
		c.list(func() { match.OrderBy = append(match.OrderBy, c.matchOrderItem()) })
		if c.accept("MEASURES") {
			c.list(func() { match.Measures = append(match.Measures, c.measure()) })
		}
		if c.is("ALL ROWS") {
			fail(c.unsupported("ALL ROWS PER MATCH").WithHint("gather a match's rows with ARRAY_AGG, and UNNEST them"))
		}
		if c.is("ONE") {
			c.expect("ONE ROW PER MATCH")
		}
		c.afterMatch(match)
		c.expect("PATTERN")
		c.inParentheses(func() { match.Pattern = c.pattern() })
		if c.accept("WITHIN") {
			match.Within = c.matchExpression()
		}
		c.refuse("SUBSET")
		if !c.done() {
			c.expect("DEFINE")
			c.list(func() { match.Define = append(match.Define, c.definition()) })
		}
	})
	return match
}

// matchExpression reads as many tokens as make an expression, since the words that end one here are not reserved.
func (c *cursor) matchExpression() (decoded ast.Expr) {
	w := &rewriter{cursor: c, inMatch: true}
	w.emit("DO")
	w.rewriteExpression()
	w.parse(func(tree tidb.StmtNode) { decoded = (&decoder{rewriter: w}).expr(tree.(*tidb.DoStmt).Exprs[0]) })
	return decoded
}

// skipRunningOrFinal passes those words before a call. With one row for a match, they mean the same.
func (w *rewriter) skipRunningOrFinal() {
	if w.inMatch && w.isNameAt(w.at+1) && w.isAt(w.at+2, "(") && !w.isAt(w.at+1, "PATTERN") {
		w.accept("RUNNING", "FINAL")
	}
}

func (c *cursor) matchOrderItem() ast.OrderItem {
	item := ast.OrderItem{Expr: c.matchExpression()}
	item.Descending = !c.accept("ASC") && c.accept("DESC")
	if c.accept("NULLS FIRST") {
		item.Nulls = ast.NullsFirst
	} else if c.accept("NULLS LAST") {
		item.Nulls = ast.NullsLast
	}
	return item
}

func (c *cursor) measure() ast.SelectItem {
	item := ast.SelectItem{Pos: c.pos(), Expr: c.matchExpression()}
	if !c.accept("AS") {
		fail(c.expected("AS").WithHint("each measure needs a name"))
	}
	item.Alias = c.anyName()
	return item
}

func (c *cursor) definition() ast.Definition {
	variable := c.name()
	c.expect("AS")
	return ast.Definition{Variable: variable, Condition: c.matchExpression()}
}

func (c *cursor) afterMatch(match *ast.Match) {
	if !c.is("AFTER") {
		return
	}
	c.expect("AFTER MATCH SKIP")
	switch {
	case c.is("PAST"):
		c.expect("PAST LAST ROW")
		match.Skip = ast.SkipPastLastRow
	case c.accept("TO NEXT ROW"):
	case c.accept("TO FIRST"):
		match.Skip, match.SkipTo = ast.SkipToFirst, c.name()
	default:
		c.expect("TO")
		c.accept("LAST")
		match.Skip, match.SkipTo = ast.SkipToLast, c.name()
	}
}

func (c *cursor) pattern() (variables []ast.PatternVariable) {
	const mostVariables = 256
	for len(variables) == 0 || !c.done() {
		if c.isAny("(", "|", "^", "$", "{") || c.is("PERMUTE (") {
			fail(diag.NotSupported.Errorf(c.pos(),
				"a pattern has no groups, alternatives, anchors, exclusions or PERMUTE").
				WithHint("write a sequence of variables with quantifiers, and put alternatives in DEFINE with OR"))
		}
		if len(variables) == mostVariables {
			fail(diag.LimitExceeded.Errorf(c.pos(), "a pattern has at most %d variables", mostVariables))
		}
		variables = append(variables, c.patternVariable())
	}
	return variables
}

func (c *cursor) patternVariable() ast.PatternVariable {
	v := ast.PatternVariable{Name: c.name(), Min: 1, Max: 1}
	switch {
	case c.accept("*"):
		v.Min, v.Max = 0, ast.Unlimited
	case c.accept("+"):
		v.Max = ast.Unlimited
	case c.accept("?"):
		v.Min = 0
	case !c.is("{ -") && c.accept("{"):
		v.Min, v.Max = c.repetitions()
	default:
		return v
	}
	v.Reluctant = c.accept("?")
	return v
}

// repetitions reads the rest of {n}, {n,}, {,m} or {n,m}.
func (c *cursor) repetitions() (least, most int) {
	const what = "a number of rows"
	if !c.is(",") {
		least = c.integer(what, 0, math.MaxInt32)
	}
	switch {
	case least == 0 && c.is("}"):
		fail(diag.Errorf(c.pos(), "this variable can take no row").WithHint("leave it out of the pattern"))
	case !c.accept(","):
		most = least
	case c.is("}"):
		most = ast.Unlimited
	default:
		most = c.integer(what, max(least, 1), math.MaxInt32)
	}
	c.expect("}")
	return least, most
}
