// Package ast is the syntax tree of a statement: what was written, before any name is resolved.
//
// Names keep the user's spelling and are compared without regard to case. A tree is at most a
// small multiple of the parser's nesting limit deep, so it may be walked by recursion.
package ast

import (
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// Ident is a name without its quotes. The zero value means that none was written.
type Ident struct {
	Pos  diag.Pos
	Name string
	// Database is the qualifier of the name of a table or the like, if it has one.
	Database string
}

// Expr is a scalar expression. Parentheses leave no node.
type Expr interface {
	// Position is where an error about the expression should point.
	Position() diag.Pos
	isExpr()
}

// Name is a dotted name: a column, table.column, or either followed by fields of a ROW.
// A niladic function such as CURRENT_DATE is a Call instead.
type Name struct {
	Parts []Ident
}

// LiteralKind says how a literal was written.
type LiteralKind uint8

// The kinds of literal, each with what its Text holds.
const (
	Null      LiteralKind = iota
	Boolean               // "true" or "false"
	Integer               // any number of digits, perhaps after a minus sign
	Decimal               // digits with a point, perhaps after a minus sign: 1.50, .5, 1.
	Double                // with an exponent: 1e3
	String                // the text, unquoted
	Bytes                 // X'6162': the bytes themselves
	Date                  // DATE '..': the text, not yet checked; so too the two below
	Time                  // TIME '..'
	Timestamp             // TIMESTAMP '..'
)

// Literal is a constant. A minus sign directly before a number is part of it.
type Literal struct {
	Pos  diag.Pos
	Kind LiteralKind
	Text string
}

// Interval is a constant length of time. INTERVAL n DAY, for an n that is not a constant, is n
// times the interval of one day.
type Interval struct {
	Pos diag.Pos
	// Calendar is set for years, quarters and months; then Months holds the length, else Length.
	Calendar bool
	Months   int64
	Length   time.Duration
}

// Param is a `?`. Index counts them from 0 within the statement, in the order written.
type Param struct {
	Pos   diag.Pos
	Index int
}

// The operators, as names of calls.
const (
	And            = "AND" // two or more arguments
	Or             = "OR"  // two or more arguments
	Not            = "NOT"
	Equal          = "="
	NotEqual       = "<>"
	Less           = "<"
	LessOrEqual    = "<="
	Greater        = ">"
	GreaterOrEqual = ">="
	NotDistinct    = "IS NOT DISTINCT FROM" // IS DISTINCT FROM is its Not
	IsNull         = "IS NULL"              // also IS UNKNOWN
	IsNotNull      = "IS NOT NULL"
	IsTrue         = "IS TRUE" // IS NOT TRUE is its Not
	IsFalse        = "IS FALSE"
	In             = "IN"      // the value, then the list; NOT IN is its Not
	Between        = "BETWEEN" // value, low, high; NOT BETWEEN is its Not
	Like           = "LIKE"    // value, pattern and perhaps an escape; NOT LIKE is its Not
	ILike          = "ILIKE"   // as Like
	Add            = "+"
	Subtract       = "-"
	Multiply       = "*"
	Divide         = "/"
	Modulo         = "%"
	Negate         = "NEGATE" // a unary plus leaves no node
	Concat         = "||"
	Row            = "ROW"  // ROW(a, b) or (a, b)
	Item           = "ITEM" // a[b]
	JSONElements   = "JSON ELEMENTS"
	BitAnd         = "&"
	AnyElement     = " ANY" // after a comparison: x = ANY (array)
	AllElements    = " ALL"
	// These three are only entries of GROUP BY, or of each other. The empty set is a Row without arguments.
	GroupingSets = "GROUPING SETS"
	Rollup       = "ROLLUP"
	Cube         = "CUBE"
)

// More operators and functions that the binder knows by name.
const (
	BetweenSymmetric = "BETWEEN SYMMETRIC" // as Between
	Overlaps         = "OVERLAPS"          // the two parts of one period, then those of the other
	SourceWatermark  = "SOURCE_WATERMARK"
)

// Call applies an operator or a function. Functions with a syntax of their own arrive with plain
// arguments, a unit being a String literal in upper case and singular:
//
//	EXTRACT(unit FROM t)          EXTRACT(unit, t)
//	FLOOR(t TO unit), CEIL        FLOOR(t, unit), CEIL(t, unit)
//	TIMESTAMPDIFF(unit, a, b)     the same; also TIMESTAMPADD(unit, n, t)
//	POSITION(a IN b [FROM n])     POSITION(a, b[, n])
//	SUBSTRING(s FROM a FOR n)     SUBSTRING(s, a, n)
//	OVERLAY(s PLACING r FROM a FOR n)  OVERLAY(s, r, a, n)
//	TRIM([side] [chars] FROM s)   TRIM(s[, chars]), LTRIM(s[, chars]) or RTRIM(s[, chars])
//	JSON_VALUE(j, p RETURNING t)  a Cast of JSON_VALUE(j, p)
//	JSON_VALUE(j, p a ON EMPTY b ON ERROR)  JSON_VALUE(j, p, a is ERROR, a's result, b is ERROR, b's result);
//	                              so too JSON_EXISTS, and JSON_QUERY with its kind of wrapper last
//	JSON_OBJECT([KEY] k VALUE v)  JSON_OBJECT(k, v)
//	JSON_ARRAY(x NULL ON NULL)    "JSON_ARRAY NULL ON NULL"(x); so too "JSON_OBJECT ABSENT ON NULL"
//	JSON_ARRAYAGG(x NULL ON NULL) has RespectNulls, and with ABSENT ON NULL IgnoreNulls; so too JSON_OBJECTAGG(k, v)
//	JSON_QUERY(j, p RETURNING ARRAY<STRING>)  JSONElements of JSON_QUERY(j, p)
//	ARRAY[a, b], MAP, MULTISET    ARRAY(a, b), MAP(a, b), MULTISET(a, b)
//	a SIMILAR TO b                SIMILAR(a, b)
//	s IS JSON [kind]              IS_JSON(s[, kind])
type Call struct {
	Pos  diag.Pos // of the operator or the function's name
	Name string   // one of the operators, or a function's name in upper case
	Args []Expr

	Star     bool    // COUNT(*)
	Distinct bool    // f(DISTINCT ..)
	Filter   Expr    // FILTER (WHERE ..), or nil
	Over     *Window // nil without OVER; a named window is already looked up

	OrderBy      []OrderItem // f(.. ORDER BY ..) or f(..) WITHIN GROUP (ORDER BY ..)
	IgnoreNulls  bool        // f(.. IGNORE NULLS) or f(..) IGNORE NULLS
	RespectNulls bool        // the same with RESPECT
}

// Window is what follows OVER.
type Window struct {
	Pos         diag.Pos
	PartitionBy []Expr
	OrderBy     []OrderItem
	Frame       *Frame // nil if none was written
}

// Frame is ROWS or RANGE BETWEEN Start AND End.
type Frame struct {
	Rows       bool
	Start, End FrameBound
}

// BoundKind is the form of one end of a frame.
type BoundKind uint8

// The ends of a frame, in order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// FrameBound is one end of a frame. Offset is set for Preceding and Following.
type FrameBound struct {
	Kind   BoundKind
	Offset Expr
}

// Case is either form of CASE. Operand and Else may be nil.
type Case struct {
	Pos     diag.Pos
	Operand Expr
	Whens   []When
	Else    Expr
}

// When is one branch of a Case.
type When struct {
	Condition, Result Expr
	// Others are the further values of WHEN 1, 2, 3.
	Others []Expr
}

// Cast is CAST, TRY_CAST or `::`.
type Cast struct {
	Pos     diag.Pos
	Operand Expr
	To      types.Type
	Try     bool
	// Unsized is set for :: with a name to which PostgreSQL gives no limit, or a higher one than Flink: numeric, float
	// or time.
	Unsized bool
}

// Field reads a field of a ROW that is not a plain name: (expression).field.
type Field struct {
	Operand Expr
	Name    Ident
}

// Subquery is a scalar subquery, or ARRAY(query).
type Subquery struct {
	Pos   diag.Pos
	Query *Query
	Array bool
}

// Exists is EXISTS (query). NOT EXISTS is its Not.
type Exists struct {
	Pos   diag.Pos
	Query *Query
}

// Quantified compares with ANY or ALL rows of a query. IN is Equal with ANY, and NOT IN its Not.
type Quantified struct {
	Pos      diag.Pos
	Left     []Expr // more than one for (a, b) IN (..)
	Operator string // one of the six comparisons
	All      bool
	Query    *Query
}

// Position implements Expr.
func (e *Name) Position() diag.Pos       { return e.Parts[0].Pos }
func (e *Literal) Position() diag.Pos    { return e.Pos }
func (e *Interval) Position() diag.Pos   { return e.Pos }
func (e *Param) Position() diag.Pos      { return e.Pos }
func (e *Call) Position() diag.Pos       { return e.Pos }
func (e *Case) Position() diag.Pos       { return e.Pos }
func (e *Cast) Position() diag.Pos       { return e.Pos }
func (e *Field) Position() diag.Pos      { return e.Name.Pos }
func (e *Subquery) Position() diag.Pos   { return e.Pos }
func (e *Exists) Position() diag.Pos     { return e.Pos }
func (e *Quantified) Position() diag.Pos { return e.Pos }

func (*Name) isExpr()       {}
func (*Literal) isExpr()    {}
func (*Interval) isExpr()   {}
func (*Param) isExpr()      {}
func (*Call) isExpr()       {}
func (*Case) isExpr()       {}
func (*Cast) isExpr()       {}
func (*Field) isExpr()      {}
func (*Subquery) isExpr()   {}
func (*Exists) isExpr()     {}
func (*Quantified) isExpr() {}

// Walk calls visit on e and, where visit returns true, on what e contains, in the order written.
// It does not enter subqueries. A nil e is skipped.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	walk := func(children ...Expr) {
		for _, child := range children {
			Walk(child, visit)
		}
	}
	switch e := e.(type) {
	case *Call:
		walk(e.Args...)
		for _, item := range e.OrderBy {
			walk(item.Expr)
		}
		walk(e.Filter)
		if e.Over != nil {
			walk(e.Over.PartitionBy...)
			for _, item := range e.Over.OrderBy {
				walk(item.Expr)
			}
		}
	case *Case:
		walk(e.Operand)
		for _, when := range e.Whens {
			walk(when.Condition)
			walk(when.Others...)
			walk(when.Result)
		}
		walk(e.Else)
	case *Cast:
		walk(e.Operand)
	case *Field:
		walk(e.Operand)
	case *Quantified:
		walk(e.Left...)
	}
}
