package ast

import "github.com/streamsql/streamsql/internal/diag"

// Query is a query expression with the clauses that apply to it as a whole.
type Query struct {
	Pos     diag.Pos
	With    []CTE
	Body    Body
	OrderBy []OrderItem
	// Limit and Offset are each nil, an Integer literal or a Param.
	Limit, Offset Expr
}

// CTE is one entry of a WITH clause.
type CTE struct {
	Name    Ident
	Columns []Ident // nil if none were listed
	Query   *Query
	// Recursive is set under WITH RECURSIVE, where the query may read its own rows.
	Recursive bool
}

// Nulls says where NULL sorts.
type Nulls uint8

// The places of NULL.
const (
	NullsDefault Nulls = iota
	NullsFirst
	NullsLast
)

// OrderItem is one sort key. A position, as in ORDER BY 1, is an Integer literal.
type OrderItem struct {
	Expr       Expr
	Descending bool
	Nulls      Nulls
}

// Body is a *Select, a *SetOperation, a *Values, or a *Query that was written in parentheses.
type Body interface {
	Position() diag.Pos
	isBody()
}

// Select is one query block. Absent clauses are nil.
type Select struct {
	Pos      diag.Pos
	Hints    []Hint
	Distinct bool
	Items    []SelectItem
	From     Relation
	Where    Expr
	GroupBy  []Expr // a position is an Integer literal
	Having   Expr
	Qualify  Expr
}

// SelectItem is an expression, `*` or `qualifier.*`.
type SelectItem struct {
	Pos       diag.Pos
	Expr      Expr    // nil for a star
	Qualifier []Ident // of a star
	Alias     Ident
	Text      string // the expression as written, to name a column that has no alias
}

// Hint is one hint of a /*+ .. */ comment: BROADCAST(a, b) or STATE_TTL('a' = '1d').
type Hint struct {
	Name    Ident // in upper case
	Args    []Ident
	Options []Option
}

// Option is 'key' = 'value'.
type Option struct {
	Pos        diag.Pos
	ValuePos   diag.Pos
	Key, Value string
}

// SetOperator combines the rows of two queries.
type SetOperator uint8

// The set operators.
const (
	Union SetOperator = iota
	Intersect
	Except
)

func (o SetOperator) String() string { return [...]string{"UNION", "INTERSECT", "EXCEPT"}[o] }

// SetOperation is UNION, INTERSECT or EXCEPT, with precedence already applied.
type SetOperation struct {
	Pos         diag.Pos
	Operator    SetOperator
	All         bool
	Left, Right Body
}

// Values is a VALUES list. It has at least one row, and all rows have the same length.
type Values struct {
	Pos  diag.Pos
	Rows [][]Expr
}

// Position implements Body.
func (b *Query) Position() diag.Pos        { return b.Pos }
func (b *Select) Position() diag.Pos       { return b.Pos }
func (b *SetOperation) Position() diag.Pos { return b.Pos }
func (b *Values) Position() diag.Pos       { return b.Pos }

func (*Query) isBody()        {}
func (*Select) isBody()       {}
func (*SetOperation) isBody() {}
func (*Values) isBody()       {}

// Relation is a *Table, a *File, a *Derived, a *TableCall, a *WindowTable, a *Match or a *Join.
type Relation interface {
	Position() diag.Pos
	isRelation()
}

// Alias renames a relation and perhaps its columns. The zero value means no alias.
type Alias struct {
	Name    Ident
	Columns []Ident
}

// Table names a table, a view or a CTE.
type Table struct {
	Name  Ident
	Alias Alias
	Hints []Hint // written after the name, such as OPTIONS('k' = 'v')
}

// File is FROM 'path'.
type File struct {
	Pos   diag.Pos
	Path  string
	Alias Alias
	Hints []Hint
}

// Derived is a subquery in FROM.
type Derived struct {
	Pos     diag.Pos
	Query   *Query
	Lateral bool
	Alias   Alias
}

// TableCall is a call of a table function other than a window's. It can read the tables before it, with or
// without LATERAL.
type TableCall struct {
	Pos        diag.Pos
	Name       string // in upper case
	Args       []Expr
	Ordinality bool
	Alias      Alias
}

// WindowKind names a window table function.
type WindowKind uint8

// The window table functions.
const (
	Tumble WindowKind = iota
	Hop
	Cumulate
	Session
)

func (k WindowKind) String() string { return [...]string{"TUMBLE", "HOP", "CUMULATE", "SESSION"}[k] }

// WindowTable is a call of a window table function, its positional and named arguments sorted out.
type WindowTable struct {
	Pos         diag.Pos
	Kind        WindowKind
	Input       Relation // a *Table, a *File or a *Derived, without an alias
	PartitionBy []Ident  // Session only
	Time        Ident
	Size        Expr // for Session, the gap
	Slide       Expr // for Cumulate, the step; nil for Tumble and Session
	Offset      Expr // or nil
	Alias       Alias
}

// JoinKind says which unmatched rows a join keeps.
type JoinKind uint8

// The kinds of join. Cross is also the comma.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Cross
	Semi
	Anti
)

// Join has exactly one of On, Using and Natural, unless it is Cross or has only a Within.
type Join struct {
	Pos         diag.Pos // of the first word of the join, or of the comma
	Kind        JoinKind
	Left, Right Relation
	On          Expr
	Using       []Ident
	Natural     bool
	Within      *Interval // positive and not Calendar, or nil
	AsOf        Expr      // the right side's FOR SYSTEM_TIME AS OF, or nil
	Nearest     bool      // ASOF JOIN, which is Inner or Left and has On or Using
}

// Position implements Relation.
func (r *Table) Position() diag.Pos       { return r.Name.Pos }
func (r *File) Position() diag.Pos        { return r.Pos }
func (r *Derived) Position() diag.Pos     { return r.Pos }
func (r *TableCall) Position() diag.Pos   { return r.Pos }
func (r *WindowTable) Position() diag.Pos { return r.Pos }
func (r *Join) Position() diag.Pos        { return r.Pos }

func (*Table) isRelation()       {}
func (*File) isRelation()        {}
func (*Derived) isRelation()     {}
func (*TableCall) isRelation()   {}
func (*WindowTable) isRelation() {}
func (*Join) isRelation()        {}
