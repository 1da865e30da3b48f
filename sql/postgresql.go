package sql

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/types"
)

// This file has the syntax that is PostgreSQL's alone. None of it means anything in Flink's SQL.

// postgresTypes are read wherever namedTypes are, but are never suggested.
var postgresTypes = map[string]types.Type{
	"INT2": types.SmallInt, "INT4": types.Int, "INT8": types.BigInt, "FLOAT4": types.Float, "FLOAT8": types.Double,
	"BPCHAR": types.String, "NAME": types.String, "JSON": types.String, "JSONB": types.String, "UUID": types.String,
	"OID": types.OID, "REGCLASS": types.Int.As(types.RegClass), "REGTYPE": types.Int.As(types.RegType),
	"REGNAMESPACE": types.Int.As(types.RegNamespace), "REGROLE": types.Int.As(types.RegRole),
	"REGPROC":    types.Int.As(types.RegProc),
	"INT2VECTOR": types.Array(types.SmallInt).As(types.Vector), "OIDVECTOR": types.Array(types.OID).As(types.Vector),
}

// typeName passes any pg_catalog before the name of a type, and looks that up without reading it.
func (c *cursor) typeName() (types.Type, bool) {
	c.accept("PG_CATALOG .")
	name := c.word()
	if strings.HasPrefix(c.text(c.at), `"`) {
		name = strings.ToUpper(unquote(c.text(c.at)))
	}
	if t, ok := postgresTypes[name]; ok {
		return t, true
	}
	t, ok := namedTypes[name]
	return t, ok
}

// skipSchemaOfFunction passes the schema in a call such as pg_catalog.version().
func (c *cursor) skipSchemaOfFunction() {
	if c.isAt(c.at+3, "(") {
		c.accept("PG_CATALOG .", "INFORMATION_SCHEMA .")
	}
}

var bytewiseCollations = []string{"default", "C", "POSIX", "ucs_basic"}

// collations passes any COLLATE that asks for the order which text has anyway.
func (c *cursor) collations() {
	for c.is("COLLATE") && (c.kindAt(c.at+1) == wordToken || c.kindAt(c.at+1) == quotedToken) {
		refusal := c.unsupported("this collation").WithHint(`text compares by bytes, as with COLLATE "C"`)
		c.accept("COLLATE PG_CATALOG .", "COLLATE")
		name := c.anyName().Name
		if !slices.ContainsFunc(bytewiseCollations, func(known string) bool { return isWord(name, known) }) {
			fail(refusal)
		}
	}
}

// postgresOperator copies OPERATOR(..), & or one of the four that match a regular expression, if it comes next.
func (w *rewriter) postgresOperator() bool {
	if !w.is("OPERATOR (") {
		return w.pass("&") || w.replace("REGEXP", "~", "~*") || w.replace("NOT REGEXP", "!~", "!~*")
	}
	w.at++
	w.inParentheses(func() {
		w.accept("PG_CATALOG .")
		if w.kind() != symbolToken || !w.operator() {
			fail(w.expected("an operator"))
		}
	})
	return true
}

// regexpMatch builds the match that the token of ~ or the like asks for, without any negation.
func (c *cursor) regexpMatch(operator int, text, pattern ast.Expr) ast.Expr {
	pos := c.posOf(operator)
	if strings.HasSuffix(c.text(operator), "*") {
		pattern = call(pos, ast.Concat, &ast.Literal{Pos: pos, Kind: ast.String, Text: "(?i)"}, pattern)
	}
	return call(pos, "REGEXP", text, pattern)
}

var comparisons = wordSet(`= <> != < <= > >=`)

// atQuantifiedArray reports whether ANY (array) or ALL (array) comes next. It is copied as a call.
func (w *rewriter) atQuantifiedArray() bool {
	return w.isAny("ANY", "SOME", "ALL") && w.isAt(w.at+1, "(") && comparisons[w.pieces[len(w.pieces)-1].text]
}

// overElements turns a comparison with such a call into one with the array's elements. It leaves any other call.
func overElements(comparison *ast.Call) *ast.Call {
	right, isCall := comparison.Args[1].(*ast.Call)
	if !isCall || !comparisons[comparison.Name] || len(right.Args) == 0 {
		return comparison
	}
	elements := right.Args[0]
	if len(right.Args) > 1 { // a list, as Flink has it
		elements = call(right.Pos, "ARRAY", right.Args...)
	}
	switch right.Name {
	case "ANY", "SOME":
		return call(comparison.Pos, comparison.Name+ast.AnyElement, comparison.Args[0], elements)
	case "ALL":
		return call(comparison.Pos, comparison.Name+ast.AllElements, comparison.Args[0], elements)
	default:
		return comparison
	}
}

// zonedLiteral reads TIMESTAMPTZ '..' or its longer form, or returns nil if neither comes next.
func (c *cursor) zonedLiteral() ast.Expr {
	first := c.at
	if !c.accept("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE") || c.kind() != stringToken {
		c.at = first
		return nil
	}
	return &ast.Cast{Pos: c.posOf(first), Operand: c.constant(), To: types.TimestampLTZ(types.MaxTimePrecision)}
}

var unsizedNames = wordSet(`NUMERIC DECIMAL FLOAT TIME`)

// isUnsized is ast.Cast's Unsized, for the type that has just been read from token first on.
func (c *cursor) isUnsized(first int, t types.Type) bool {
	return c.text(first-1) == "::" && unsizedNames[c.wordAt(first)] && !c.isAt(first+1, "(") && !t.IsNested()
}

// castConstant gives the constant that '90 minutes'::interval or '\x00'::bytea stands for, going by the last
// word of the type. It leaves any other cast, such as one to BYTES, in which a backslash is no escape.
func castConstant(cast *ast.Cast, lastWord string) ast.Expr {
	literal, isLiteral := cast.Operand.(*ast.Literal)
	switch {
	case !isLiteral || literal.Kind != ast.String:
		return cast
	case lastWord == "INTERVAL":
		return intervalConstant(literal)
	case lastWord != "BYTEA":
		return cast
	}
	decoded, ok := pgtypes.AppendBytea(nil, []byte(literal.Text))
	if !ok {
		fail(diag.InvalidText.Errorf(literal.Pos, "%s is not a valid bytea", excerpt(literal.Text)))
	}
	return &ast.Literal{Pos: literal.Pos, Kind: ast.Bytes, Text: string(decoded)}
}

func intervalConstant(literal *ast.Literal) *ast.Interval {
	const mostMicros = math.MaxInt64 / int64(time.Microsecond)
	months, micros, ok := pgtypes.ParseInterval(literal.Text)
	if !ok || months != 0 && micros != 0 || micros > mostMicros || micros < -mostMicros {
		fail(diag.InvalidDatetime.Errorf(literal.Pos, "%s is not a valid interval", excerpt(literal.Text)).
			WithHint("write, for example, '1 hour 30 minutes' or '1:30:00'; months cannot be mixed with days"))
	}
	length := time.Duration(micros) * time.Microsecond
	return &ast.Interval{Pos: literal.Pos, Calendar: months != 0, Months: months, Length: length}
}

// escapedText measures E'..', in which a backslash also keeps a quote from ending the text.
func escapedText(text string) (tokenKind, int) {
	for i := len("E'"); i < len(text); i++ {
		switch {
		case text[i] == '\\', strings.HasPrefix(text[i:], "''"):
			i++
		case text[i] != '\'':
		case utf8.ValidString(unquote(text[:i+1])):
			return stringToken, i + 1
		default:
			return invalidToken, i + 1
		}
	}
	return unclosedToken, len(text)
}

// unescape returns what the inside of E'..' stands for, which may not be valid UTF-8.
func unescape(inside string) string {
	var text []byte
	for inside != "" {
		length := 1
		switch inside[0] {
		case '\\':
			text, length = appendEscape(text, inside)
		case '\'':
			text, length = append(text, '\''), len("''")
		default:
			text = append(text, inside[0])
		}
		inside = inside[length:]
	}
	return string(text)
}

// appendEscape decodes the escape at the start of rest, and returns its length. A bad one gives invalid UTF-8.
func appendEscape(text []byte, rest string) ([]byte, int) {
	const invalidByte = 0xff
	if control := strings.IndexByte("bfnrt", rest[1]); control >= 0 {
		return append(text, "\b\f\n\r\t"[control]), 2
	}
	if code, digits := leadingNumber(rest[1:], 8, 3); digits > 0 {
		return append(text, byte(code)), 1 + digits
	}
	if code, digits := leadingNumber(rest[2:], 16, 2); rest[1] == 'x' && digits > 0 {
		return append(text, byte(code)), 2 + digits
	}
	wanted := map[byte]int{'u': 4, 'U': 8}[rest[1]]
	if wanted == 0 {
		return append(text, rest[1]), 2
	}
	code, digits := leadingNumber(rest[2:], 16, wanted)
	length := 2 + digits
	if after, ok := strings.CutPrefix(rest[length:], `\u`); ok && utf16.IsSurrogate(code) {
		low, more := leadingNumber(after, 16, 4)
		if pair := utf16.DecodeRune(code, low); pair != utf8.RuneError {
			code, length = pair, length+2+more
		}
	}
	if digits < wanted || !utf8.ValidRune(code) {
		return append(text, invalidByte), length
	}
	return utf8.AppendRune(text, code), length
}

// leadingNumber reads as many digits as text starts with, up to most.
func leadingNumber(text string, base, most int) (value rune, digits int) {
	for digits = min(most, len(text)); digits > 0; digits-- {
		if n, err := strconv.ParseUint(text[:digits], base, 32); err == nil {
			return rune(n), digits
		}
	}
	return 0, 0
}

// DottedName returns the parts of a name such as sales."Big orders", or nil if the text is anything else.
func DottedName(text string) (parts []string) {
	if !readsAs(text, func(c *cursor) {
		for more := true; more; more = c.accept(".") {
			parts = append(parts, c.anyName().Name)
		}
	}) {
		return nil
	}
	return parts
}

// TypeNamed reads a type as a cast would.
func TypeNamed(text string) (t types.Type, ok bool) {
	ok = readsAs(text, func(c *cursor) { t = c.castType() })
	return t, ok
}

// readsAs reports whether read takes all of a text without a fault.
func readsAs(text string, read func(*cursor)) bool {
	err := func() (err error) {
		defer catchFault(&err)
		c := newCursor(text, 0, 0)
		c.upTo(c.limit, func() { read(c) })
		return nil
	}()
	return err == nil
}
