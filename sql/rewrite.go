package sql

import (
	"slices"
	"unicode/utf8"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// rewriter turns the tokens of one query or expression into MySQL. A query in parentheses gets a
// rewriter of its own, because TiDB loses some of its clauses. The markers are:
//
//	7        atoms[7]: a name, a constant or a subquery
//	f7(a, b) builders[7] applied to a and b: a call, a cast or any other special form
//	n7       the name of a window, at token 7
//	r7       relations[7]: a table with its alias
//	j7       joins[7], as ON @j7 := condition or as USING (j7)
//
// Whether a word is a keyword or a name depends on whether an operand is due.
type rewriter struct {
	*cursor
	pieces []piece

	atoms     []ast.Expr
	builders  []builder
	relations []ast.Relation
	joins     []*ast.Join
	terms     []ast.Body // the operands of the set operators, in order

	inMatch    bool // set for an expression of a MATCH_RECOGNIZE
	operandDue bool
	openCases  []openCase
	operators  int // how many have been copied
}

// openCase is a CASE whose END has yet to come.
type openCase struct {
	start int // the piece at which it starts
	// hasOperand is set for CASE x WHEN, and inWhen between a WHEN and its THEN. With both, a list may stand there.
	hasOperand, inWhen bool
}

// moreValuesMarker, as the result of a WHEN, says that the next WHEN continues its list of values.
const moreValuesMarker = "more_values"

// builder makes an expression from the decoded arguments of its marker.
type builder func(args []ast.Expr) ast.Expr

// piece is a part of the rewritten text, and the token to blame for it.
type piece struct {
	text   string
	marker int32 // written directly after the text
	token  int32
	offset int32 // in the rewritten text
}

const noMarker = -1

// maxOperators bounds the depth to which TiDB recurses on a chain such as a OR b OR c.
const maxOperators = 500_000

// emit writes text on behalf of the next token.
func (w *rewriter) emit(text string) { w.emitMarker(text, noMarker, w.at) }

func (w *rewriter) emitMarker(prefix string, marker, token int) {
	w.budget.spend(costOfPiece, w.posOf(token))
	w.pieces = append(w.pieces, piece{text: prefix, marker: int32(marker), token: int32(token)})
}

// replace writes text in place of the first of the phrases that comes next, if any does.
func (w *rewriter) replace(text string, phrases ...string) bool {
	first := w.at
	if !w.accept(phrases...) {
		return false
	}
	w.emitMarker(text, noMarker, first)
	return true
}

// pass copies the first of the phrases that comes next, if any does.
func (w *rewriter) pass(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return w.replace(phrase, phrase) })
}

// atom writes the marker of an expression that started at token first.
func (w *rewriter) atom(e ast.Expr, first int) {
	w.emitMarker("", len(w.atoms), first)
	w.atoms = append(w.atoms, e)
}

// wrap makes the pieces from start on the arguments of a builder.
func (w *rewriter) wrap(start, first int, build builder) {
	w.pieces = slices.Insert(w.pieces, start,
		piece{text: "f", marker: int32(len(w.builders)), token: int32(first)},
		piece{text: "(", marker: noMarker, token: int32(first)})
	w.builders = append(w.builders, build)
	w.emitMarker(")", noMarker, w.at-1)
}

// expression parses the tokens before end as one expression.
func (c *cursor) expression(end int) ast.Expr {
	first := c.at
	if constant := c.constant(); constant != nil && c.at == end {
		c.budget.spend(costOfRowValue, constant.Position())
		return constant // the bulk of a long INSERT
	}
	c.at = first
	w := &rewriter{cursor: c}
	w.emit("DO")
	c.upTo(end, func() { w.rewriteExpression() })
	var decoded ast.Expr
	w.parse(func(tree tidb.StmtNode) { decoded = (&decoder{rewriter: w}).expr(tree.(*tidb.DoStmt).Exprs[0]) })
	return decoded
}

// rewriteExpression copies operands and operators, up to a token that can be neither or is one of
// the stops. It leaves their precedence, and whether they fit together, to TiDB.
func (w *rewriter) rewriteExpression(stops ...string) {
	outerCases := len(w.openCases)
	for w.operandDue = true; ; {
		inCase := len(w.openCases) > outerCases
		switch {
		case w.operandDue:
			w.operand()
		case inCase && w.caseWord():
		case (inCase || !w.isAny(stops...)) && w.operator():
			w.countOperator()
		case inCase:
			fail(w.expected("WHEN, THEN, ELSE or END"))
		default:
			return
		}
	}
}

func (w *rewriter) countOperator() {
	if w.operators++; w.operators > maxOperators {
		fail(diag.LimitExceeded.Errorf(w.pos(), "the query has more than the limit of %d operators", maxOperators).
			WithHint("put many values in an IN list or a table"))
	}
}

func (w *rewriter) rewriteList(stops ...string) {
	for w.rewriteExpression(stops...); w.pass(","); {
		w.rewriteExpression(stops...)
	}
}

func (w *rewriter) caseWord() bool {
	open, word := &w.openCases[len(w.openCases)-1], w.word()
	if w.pass("WHEN", "THEN", "ELSE") ||
		open.hasOperand && open.inWhen && w.replace("THEN "+moreValuesMarker+" WHEN", ",") {
		w.operandDue, open.inWhen = true, word == "WHEN" || word == ","
		return true
	}
	if !w.pass("END") {
		return false
	}
	start := open.start
	w.openCases = w.openCases[:len(w.openCases)-1]
	w.postfixes(start)
	return true
}

var infixes = wordSet(`+ - * / % = <> != < <= > >= || AND OR`)

// operator copies what may follow an operand, and reports whether there was any such thing.
func (w *rewriter) operator() bool {
	switch word := w.word(); {
	case infixes[word]:
		w.pass(word)
	case word == "IS":
		w.isOperator()
		return true
	case word == "==":
		fail(w.unexpected(w.at).WithHint("equality is written ="))
	case word == "ESCAPE" && w.kindAt(w.at+1) == stringToken:
		w.escape()
		return true
	case w.replace("IS NULL", "ISNULL"), w.replace("IS NOT NULL", "NOTNULL"):
		return true
	case w.pass("IN", "NOT IN"):
		if !w.is("(") {
			fail(w.expected("(").WithHint("write IN (a, b, c)"))
		}
		if w.constantList() {
			return true
		}
	case w.pass("BETWEEN", "NOT BETWEEN"):
		w.accept("ASYMMETRIC", "SYMMETRIC") // the decoder tells these, and SIMILAR TO and OVERLAPS, by their tokens
	case w.pass("LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE"):
	case w.replace("LIKE", "SIMILAR TO", "OVERLAPS"), w.replace("NOT LIKE", "NOT SIMILAR TO"):
	case w.postgresOperator():
	default:
		w.refuse("COLLATE", "AT TIME ZONE", "REGEXP", "RLIKE", "XOR", "DIV")
		return false
	}
	w.operandDue = true
	return true
}

// constants is the atom that stands for a whole IN list of constants.
type constants struct {
	ast.Expr // the first
	values   []ast.Expr
}

// constantList copies a list in parentheses as one atom if it holds only constants, and reports whether it does.
// TiDB would take several times as much memory for a long one.
func (w *rewriter) constantList() bool {
	open, end := w.at, int(w.tokens[w.at].partner)
	unspent := w.budget
	var values []ast.Expr
	for w.at == open || w.is(",") {
		w.at++
		constant := w.constant()
		if constant == nil {
			break
		}
		w.budget.spend(costOfListValue, constant.Position())
		values = append(values, constant)
		if w.at == end {
			w.emitMarker("(", noMarker, open)
			w.atom(&constants{Expr: values[0], values: values}, open+1)
			w.pass(")")
			return true
		}
	}
	w.at, w.budget = open, unspent
	return false
}

func (w *rewriter) isOperator() {
	switch {
	case w.replace("<=>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"): // the decoder tells them apart by their tokens
		w.operandDue = true
	case w.replace("IS NULL", "IS NULL", "IS UNKNOWN"), w.replace("IS NOT NULL", "IS NOT NULL", "IS NOT UNKNOWN"):
	case w.pass("IS TRUE", "IS FALSE", "IS NOT TRUE", "IS NOT FALSE"):
	case w.replace("REGEXP", "IS JSON"), w.replace("NOT REGEXP", "IS NOT JSON"):
		w.jsonKind()
	default:
		w.accept("IS NOT", "IS")
		fail(w.expected("NULL, TRUE, FALSE or DISTINCT FROM").WithHint("to compare two values, write = or <>"))
	}
}

func (w *rewriter) escape() {
	w.pass("ESCAPE")
	escape := w.stringValue()
	if len(escape) != 1 || escape[0] == 0 || escape[0] >= utf8.RuneSelf {
		fail(diag.Errorf(w.posOf(w.at-1), "ESCAPE needs one ASCII character"))
	}
	w.emitMarker(types.QuoteText(escape), noMarker, w.at-1)
}

// operand copies a prefix operator, or one operand with its postfixes.
func (w *rewriter) operand() {
	w.skipRunningOrFinal()
	start, first := len(w.pieces), w.at
	if constant := w.constant(); constant != nil {
		w.atom(constant, first)
	} else if w.prefix() {
		w.countOperator()
		return
	} else {
		w.primary()
	}
	w.postfixes(start)
	w.operandDue = false
}

func (w *rewriter) prefix() bool {
	switch {
	case w.is("CASE"):
		w.openCases = append(w.openCases, openCase{start: len(w.pieces), hasOperand: !w.is("CASE WHEN")})
		w.checkNesting(len(w.openCases), w.at)
		return w.pass("CASE WHEN", "CASE")
	case w.isAt(w.at+1, "(") && w.tokens[w.at+1].opensQuery && w.pass("EXISTS", "ANY", "SOME", "ALL"):
		return true
	}
	return w.pass("NOT", "-", "+")
}

var niladicFunctions = wordSet(`CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP`)

func (w *rewriter) primary() {
	w.skipSchemaOfFunction()
	first, word := w.at, w.word()
	switch {
	case w.atQuery():
		w.emit("( SELECT")
		w.atom(&ast.Subquery{Pos: w.pos(), Query: w.subquery()}, first)
		w.emitMarker(")", noMarker, w.at-1)
	case word == "(":
		w.emit("(")
		w.inParentheses(func() { w.rewriteList() })
		w.emitMarker(")", noMarker, w.at-1)
	case word == "INTERVAL" && w.intervalOperand():
	case word == "ARRAY" && w.isAt(first+1, "(") && w.tokens[first+1].opensQuery:
		w.at++
		w.atom(&ast.Subquery{Pos: w.posOf(first), Query: w.subquery(), Array: true}, first)
	case w.atQuantifiedArray():
		w.call()
	case !w.isNameAt(w.at) && (w.kind() != wordToken || !w.isAt(w.at+1, ".")):
		fail(w.unexpected(w.at))
	case w.isAt(w.at+1, "("):
		w.call()
	case w.isAny("ARRAY", "MAP", "MULTISET") && w.isAt(w.at+1, "["):
		w.constructor()
	case niladicFunctions[word]:
		w.at++
		w.atom(&ast.Call{Pos: w.posOf(first), Name: word}, first)
	default:
		name := &ast.Name{Parts: []ast.Ident{w.anyName()}}
		for w.accept(".") {
			name.Parts = append(name.Parts, w.anyName())
		}
		w.atom(name, first)
	}
}

// intervalOperand copies an interval, unless INTERVAL is a column's name here.
func (w *rewriter) intervalOperand() bool {
	start, first := len(w.pieces), w.at
	isAmount := func(i int) bool { return w.kindAt(i) == stringToken || w.kindAt(i) == numberToken }
	if isAmount(first+1) || w.isAt(first+1, "-", "+") && isAmount(first+2) && w.isUnitAt(first+3) {
		w.at++
		w.atom(w.interval(w.posOf(first)), first)
		return true
	}
	end := w.after(first + 1)
	for w.isAt(end, ".") {
		end += 2
	}
	if !w.isUnitAt(end) || !w.isNameAt(first+1) && !w.isAt(first+1, "(") && !isParameter(w.text(first+1)) {
		return false
	}
	w.at++
	w.upTo(end, w.operand)
	one := w.unit().one(w.posOf(first))
	w.wrap(start, first, func(args []ast.Expr) ast.Expr { return call(one.Pos, ast.Multiply, args[0], one) })
	return true
}

// postfixes applies any ::type, [subscript] and .field to the operand whose pieces begin at start.
func (w *rewriter) postfixes(start int) {
	first := int(w.pieces[start].token)
	for depth := 1; w.isAny("::", ".", "["); depth++ {
		w.checkNesting(depth, w.at)
		if w.is("[") {
			w.subscript(start, first)
			continue
		}
		if pos := w.pos(); w.accept("::") {
			w.wrap(start, first, w.castBuilder(pos, false, firstArgument))
			continue
		}
		w.expect(".")
		name := w.anyName()
		w.wrap(start, first, func(args []ast.Expr) ast.Expr { return &ast.Field{Operand: args[0], Name: name} })
	}
	w.collations()
}

func call(pos diag.Pos, name string, args ...ast.Expr) *ast.Call {
	return &ast.Call{Pos: pos, Name: name, Args: args}
}
