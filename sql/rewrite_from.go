package sql

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// maxJoinedTables bounds the tables of one FROM clause.
const maxJoinedTables = 256

func (w *rewriter) from() {
	before := len(w.relations)
	for more := true; more; more = w.pass(",") {
		w.joinedTables(before)
	}
}

// joinedTables copies tables and the joins between them. Every join goes to TiDB as a plain JOIN
// with a marked condition: it would take FULL for an alias, and regroups joins without a condition.
// The FROM clause began when the query had the given number of relations.
func (w *rewriter) joinedTables(before int) {
	var open []int // the joins whose condition is yet to come
	w.tableFactor(before)
	if w.is("FOR SYSTEM_TIME") {
		fail(w.unexpected(w.at).WithHint("FOR SYSTEM_TIME AS OF follows the right table of a JOIN .. ON"))
	}
	for {
		switch {
		case w.isAny("ON", "USING") && !w.is("ON DUPLICATE"):
			if len(open) == 0 {
				fail(w.unexpected(w.at).
					WithHint("no JOIN here takes a condition: a comma, CROSS JOIN and NATURAL JOIN have none"))
			}
			w.joinCondition(open[len(open)-1])
			open = open[:len(open)-1]
		case w.joinWords():
			index := len(w.joins) - 1
			if w.rightTable(w.joins[index], before) {
				open = append(open, index)
			} else {
				w.usingMarker(index)
			}
		case len(open) > 0:
			if _, mistyped := w.mistypedKeyword(w.at - 1); mistyped && !w.done() {
				fail(w.unexpected(w.at))
			}
			fail(diag.Errorf(w.joins[open[len(open)-1]].Pos, "this JOIN has no condition").
				WithHint("add ON or USING, or write CROSS JOIN to pair every row with every other"))
		default:
			return
		}
	}
}

var outerJoins = map[string]ast.JoinKind{"LEFT": ast.Left, "RIGHT": ast.Right, "FULL": ast.Full}

var filteringJoins = map[string]ast.JoinKind{"SEMI": ast.Semi, "ANTI": ast.Anti}

// joinWords copies the words that start a join and records the join, if they come next.
func (w *rewriter) joinWords() bool {
	first := w.at
	join := &ast.Join{Pos: w.pos(), Nearest: w.accept("ASOF"), Natural: w.accept("NATURAL")}
	if kind, ok := outerJoins[w.word()]; ok {
		join.Kind = kind
		w.at++
		w.accept("OUTER")
	} else if !w.accept("INNER") && !join.Natural && w.accept("CROSS") {
		join.Kind = ast.Cross
	}
	if kind, ok := filteringJoins[w.word()]; ok && (w.at == first || w.isAt(w.at-1, "LEFT", "NATURAL")) {
		join.Kind = kind
		w.at++
	}
	join.Nearest = w.accept("ASOF") || join.Nearest
	w.refuse("POSITIONAL", "STRAIGHT_JOIN", "APPLY", "OUTER APPLY", "TABLESAMPLE")
	switch {
	case w.is("MATCH_RECOGNIZE"):
		fail(w.unexpected(w.at).WithHint("it follows one table or subquery: write (SELECT ..) MATCH_RECOGNIZE (..)"))
	case w.isAny("SEMI", "ANTI"):
		fail(w.unexpected(w.at).WithHint("write %[1]s JOIN or LEFT %[1]s JOIN, which give rows of the left", w.word()))
	case join.Nearest && (join.Natural || join.Kind != ast.Inner && join.Kind != ast.Left):
		fail(diag.Errorf(join.Pos, "this kind of join cannot be ASOF").WithHint("write ASOF JOIN or ASOF LEFT JOIN"))
	case w.is("OUTER"):
		fail(w.unexpected(w.at).WithHint("write LEFT, RIGHT or FULL OUTER JOIN"))
	case w.at == first && !w.is("JOIN"):
		return false
	}
	w.expect("JOIN")
	w.emitMarker("JOIN", noMarker, first)
	w.joins = append(w.joins, join)
	return true
}

// rightTable copies a join's right table, and reports whether a condition must follow.
func (w *rewriter) rightTable(join *ast.Join, before int) bool {
	alias := w.tableFactor(before)
	if alias != nil && w.accept("FOR SYSTEM_TIME") {
		if join.Nearest {
			fail(diag.Errorf(join.Pos, "an ASOF JOIN takes no FOR SYSTEM_TIME AS OF"))
		}
		w.expect("AS OF")
		join.AsOf = w.asOf()
		if alias.Name.Name == "" {
			*alias = w.alias()
		}
	}
	w.within(join)
	return join.Kind != ast.Cross && !join.Natural && (join.Within == nil || join.Nearest || w.isAny("ON", "USING"))
}

// asOf reads the time of FOR SYSTEM_TIME AS OF, which is a column or a call.
func (c *cursor) asOf() ast.Expr {
	end := c.at + 1
	for c.isAt(end, ".") {
		end += 2
	}
	if c.isAt(end, "(") {
		end = c.after(end)
	}
	if c.kindAt(end) == stringToken || c.isAt(end, "+", "-") {
		fail(c.unsupported("FOR SYSTEM_TIME AS OF anything but the left side's time column"))
	}
	return c.expression(min(end, c.limit))
}

func (w *rewriter) joinCondition(index int) {
	join := w.joins[index]
	if w.accept("USING") {
		join.Using = w.names()
		w.usingMarker(index)
	} else {
		w.emitMarker("ON @j", index, w.at)
		w.replace(":=", "ON")
		w.rewriteExpression()
	}
	if w.within(join) && w.isAny("AND", "OR") {
		fail(w.unexpected(w.at).WithHint("WITHIN goes before ON, or after the whole condition"))
	}
}

func (w *rewriter) usingMarker(index int) {
	w.emitMarker("USING ( j", index, w.at)
	w.emit(")")
}

// within reads a join's WITHIN INTERVAL, if it comes next.
func (c *cursor) within(join *ast.Join) bool {
	pos := c.pos()
	if !c.accept("WITHIN") {
		return false
	}
	if join.Within != nil {
		fail(diag.Errorf(pos, "a join has only one WITHIN"))
	}
	if !c.accept("INTERVAL") {
		example := "'10' SECOND"
		if unit, ok := findUnit(c.wordAt(c.at + 1)); ok {
			example = "'" + strings.Trim(c.text(c.at), "'") + "' " + unit.name
		}
		fail(c.expected("INTERVAL").WithHint("write WITHIN INTERVAL %s", example))
	}
	switch join.Within = c.interval(pos); {
	case join.Within.Calendar:
		fail(diag.Errorf(pos, "WITHIN needs a fixed length of time, which months and years are not").
			WithHint("use a unit from MILLISECOND to DAY"))
	case join.Within.Length <= 0:
		fail(diag.Errorf(pos, "WITHIN needs a length greater than zero").
			WithHint("the bound is strict; for equal times, compare them with = in ON"))
	}
	return true
}

// tableFactor copies one table and returns its alias, or copies joins in parentheses and returns nil.
func (w *rewriter) tableFactor(before int) *ast.Alias {
	if w.is("(") && !w.atQuery() {
		w.emit("(")
		w.inParentheses(func() { w.joinedTables(before) })
		w.emitMarker(")", noMarker, w.at-1)
		if w.is("AS") {
			fail(w.unsupported("an alias for a join").WithHint("write (SELECT * FROM ..) AS name"))
		}
		return nil
	}
	if len(w.relations)-before == maxJoinedTables {
		fail(diag.LimitExceeded.Errorf(w.pos(), "the query joins more than the limit of %d tables", maxJoinedTables))
	}
	w.emitMarker("r", len(w.relations), w.at)
	relation, alias := w.relation()
	*alias = w.alias()
	if table, ok := relation.(*ast.Table); ok {
		table.Hints = append(table.Hints, w.hints()...)
	}
	if w.is("MATCH_RECOGNIZE") {
		match := w.matchRecognize(relation)
		match.Alias = w.alias()
		relation, alias = match, &match.Alias
	}
	w.relations = append(w.relations, relation)
	return alias
}

// relation reads anything that FROM can name, and returns where its alias belongs.
func (c *cursor) relation() (ast.Relation, *ast.Alias) {
	pos := c.pos()
	lateral := (c.isAt(c.at+1, "(", "TABLE") || c.isAt(c.at+2, "(") || c.is("LATERAL PG_CATALOG .")) &&
		c.accept("LATERAL")
	c.skipSchemaOfFunction()
	switch {
	case c.atQuery():
		derived := &ast.Derived{Pos: pos, Query: c.subquery(), Lateral: lateral}
		return derived, &derived.Alias
	case c.kind() == stringToken:
		file := &ast.File{Pos: pos, Path: c.stringValue(), Hints: c.hints()}
		return file, &file.Alias
	case c.is("TABLE ("):
		c.at++
		var relation ast.Relation
		var alias *ast.Alias
		c.inParentheses(func() { relation, alias = c.tableCall() })
		c.ordinality(relation)
		return relation, alias
	case c.isNameAt(c.at) && c.isAt(c.at+1, "("):
		return c.tableCall()
	}
	table := &ast.Table{Name: c.objectName(), Hints: c.hints()}
	return table, &table.Alias
}

// table reads the table that an UPDATE or a DELETE changes.
func (c *cursor) table() *ast.Table {
	return &ast.Table{Name: c.objectName(), Hints: c.hints(), Alias: ast.Alias{Name: c.aliasName()}}
}

func (c *cursor) alias() ast.Alias {
	alias := ast.Alias{Name: c.aliasName()}
	if alias.Name.Name != "" {
		alias.Columns = c.optionalNames()
	}
	return alias
}
