package sql

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// argumentWords lists, for each function, the words that may stand in place of its commas.
var argumentWords = map[string][]string{
	"EXTRACT":     {"FROM"},
	"POSITION":    {"IN", "FROM"},
	"SUBSTRING":   {"FROM", "FOR"},
	"SUBSTR":      {"FROM", "FOR"},
	"OVERLAY":     {"PLACING", "FROM", "FOR"},
	"JSON_OBJECT": {"VALUE", ":"}, "JSON_OBJECTAGG": {"VALUE", ":"},
}

// call copies a function call, with its FILTER and OVER.
func (w *rewriter) call() {
	start, first := len(w.pieces), w.at
	function := call(w.pos(), strings.ToUpper(w.anyName().Name))
	var build builder
	w.inParentheses(func() { build = w.arguments(function) })
	w.wrap(start, first, build)

	w.withinGroup(function)
	w.nullTreatment(function)
	if w.is("FILTER (") {
		w.replace(",", "FILTER")
		w.inParentheses(func() {
			w.expect("WHERE")
			w.rewriteExpression()
		})
		w.wrap(start, first, func(args []ast.Expr) ast.Expr {
			function.Filter = args[1]
			return requireCall(args[0], "FILTER")
		})
	}
	if w.is("OVER") && (w.isAt(w.at+1, "(") || w.isNameAt(w.at+1)) {
		if function.OrderBy != nil {
			fail(w.unsupported("OVER after a call with ORDER BY inside").WithHint("put the ORDER BY after OVER"))
		}
		// MySQL allows OVER after only a few functions, so one of them carries the call.
		w.pieces[start].text = "FIRST_VALUE( f"
		w.replace(") OVER", "OVER")
		w.window()
	}
}

func requireCall(e ast.Expr, clause string) *ast.Call {
	function, ok := e.(*ast.Call)
	if !ok {
		fail(diag.Errorf(e.Position(), "%s must follow an aggregate or window function", clause))
	}
	return function
}

// arguments copies what is inside a call's parentheses, as a plain list.
func (w *rewriter) arguments(function *ast.Call) builder {
	build := func(args []ast.Expr) ast.Expr {
		function.Args = args
		return function
	}
	switch function.Name {
	case "CAST", "TRY_CAST":
		w.rewriteExpression()
		w.expect("AS")
		build = w.castBuilder(function.Pos, function.Name == "TRY_CAST", firstArgument)
		w.accept("NOT NULL", "NULL")
		return build
	case "TRIM":
		return w.trimArguments(function, build)
	case "EXTRACT", "TIMESTAMPDIFF", "TIMESTAMPADD":
		w.unitArgument()
		if !w.replace(",", ",", "FROM") {
			fail(w.expected(`FROM or ","`))
		}
	}
	function.Star = w.accept("*")
	if function.Star || w.done() {
		return build
	}
	function.Distinct = !w.accept("ALL") && w.accept("DISTINCT")
	w.plainArguments(function.Name)
	switch {
	case (function.Name == "FLOOR" || function.Name == "CEIL" || function.Name == "CEILING") && w.replace(",", "TO"):
		w.unitArgument()
	case jsonFallbacks[function.Name] != nil:
		build = w.jsonClauses(function, build)
	case function.Name == "JSON_OBJECT" || function.Name == "JSON_ARRAY":
		w.jsonNulls(function)
	case function.Name == "JSON_OBJECTAGG" || function.Name == "JSON_ARRAYAGG":
		w.jsonAggregateClauses(function)
	default:
		w.aggregateClauses(function)
	}
	return build
}

func (w *rewriter) plainArguments(function string) {
	words := argumentWords[function]
	for {
		if slices.Contains(words, "VALUE") && !w.isAt(w.at+1, ",", "VALUE", ":") && w.at+1 < w.limit {
			w.accept("KEY")
		}
		if w.rewriteExpression(words...); !w.pass(",") && !w.replace(",", words...) {
			return
		}
	}
}

func firstArgument(args []ast.Expr) ast.Expr { return args[0] }

// castBuilder reads a type, to which it casts what operand builds.
func (w *rewriter) castBuilder(pos diag.Pos, try bool, operand builder) builder {
	first := w.at
	to := w.castType()
	fit, lastWord, unsized := w.textFitter(pos, first, to), w.wordAt(w.at-1), w.isUnsized(first, to)
	return func(args []ast.Expr) ast.Expr {
		cast := &ast.Cast{Pos: pos, Operand: operand(args), To: to, Try: try, Unsized: unsized}
		return fit(castConstant(cast, lastWord))
	}
}

// textFitter returns what cuts text to VARCHAR(n), or cuts or pads it to CHAR(n), if the type just
// read from token first on is one of them. A length counts only in a cast.
func (c *cursor) textFitter(pos diag.Pos, first int, to types.Type) func(ast.Expr) ast.Expr {
	if to.Kind != types.KindString || !c.isAt(c.at-1, ")") {
		return func(text ast.Expr) ast.Expr { return text }
	}
	function := choose(c.isAt(first, "CHAR", "CHARACTER") && c.isAt(first+1, "("), "RPAD", "LEFT")
	length := &ast.Literal{Pos: pos, Kind: ast.Integer, Text: c.text(c.at - 2)}
	return func(text ast.Expr) ast.Expr { return call(pos, function, text, length) }
}

// unitArgument copies a bare or quoted unit, such as HOUR or EPOCH, as text.
func (w *rewriter) unitArgument() {
	first := w.at
	var name string
	if w.kind() == stringToken {
		name = w.stringValue()
	} else {
		name = w.name().Name
	}
	name = strings.TrimPrefix(strings.ToUpper(name), "SQL_TSI_")
	if unit, ok := findUnit(name); ok {
		name = unit.name
	}
	w.atom(&ast.Literal{Pos: w.posOf(first), Kind: ast.String, Text: name}, first)
}

// trimArguments copies [side] [characters] [FROM] text, or a plain list.
func (w *rewriter) trimArguments(function *ast.Call, build builder) builder {
	switch {
	case w.at+1 == w.limit, w.accept("BOTH"):
	case w.accept("LEADING"):
		function.Name = "LTRIM"
	case w.accept("TRAILING"):
		function.Name = "RTRIM"
	}
	w.accept("FROM")
	if w.rewriteExpression(); !w.replace(",", "FROM") {
		if w.pass(",") {
			w.rewriteList()
		}
		return build
	}
	w.rewriteExpression()
	return func(args []ast.Expr) ast.Expr { return build([]ast.Expr{args[1], args[0]}) }
}

// window copies a window's name or its definition in parentheses.
func (w *rewriter) window() {
	if !w.is("(") {
		w.nameMarker()
		return
	}
	w.emit("(")
	w.inParentheses(func() {
		if w.isNameAt(w.at) && !w.isAny("PARTITION", "ROWS", "RANGE", "GROUPS") {
			w.nameMarker()
		}
		if w.pass("PARTITION BY") {
			w.rewriteList()
		}
		w.orderBy()
		w.refuse("GROUPS")
		if w.pass("ROWS", "RANGE") {
			w.frame()
		}
	})
	w.emitMarker(")", noMarker, w.at-1)
}

func (w *rewriter) nameMarker() {
	w.emitMarker("n", w.at, w.at)
	w.name()
}

func (w *rewriter) frame() {
	for !w.done() {
		w.refuse("EXCLUDE")
		if !w.pass("BETWEEN", "AND", "UNBOUNDED", "CURRENT ROW", "PRECEDING", "FOLLOWING") {
			first := w.at
			w.atom(w.expression(w.find("PRECEDING", "FOLLOWING")), first)
		}
	}
}

// The sort items that stand for NULLS FIRST and NULLS LAST on the item before them.
const (
	nullsFirstMarker = "nulls_first"
	nullsLastMarker  = "nulls_last"
)

func (w *rewriter) orderBy() {
	for more := w.pass("ORDER BY"); more; more = w.pass(",") {
		w.rewriteExpression()
		w.pass("ASC", "DESC")
		if !w.replace(", "+nullsFirstMarker, "NULLS FIRST") {
			w.replace(", "+nullsLastMarker, "NULLS LAST")
		}
	}
}
