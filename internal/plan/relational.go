package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// NoLimit, as a row count, keeps every row.
const NoLimit = -1

// Scan reads a table: Output[i] is its column Ordinals[i], computed and metadata columns included.
// A source of changes is read as it comes; Normalize and Materialize make a table of it.
type Scan struct {
	Leaf
	Table    *schema.Table
	Alias    string
	Ordinals []int
	// Rank is the scan's turn in the query's text, which breaks ties between sources.
	Rank int
}

// Values is rows of expressions that read no column.
type Values struct {
	Leaf
	Rows int
	Data []ValuesColumn // one for each of Output
}

// ValuesColumn is one column of a Values. Constants are packed, as an INSERT may have millions.
type ValuesColumn struct {
	Constants *vector.Vector
	// Computed has, by row, the expressions that stand in place of a constant.
	Computed map[int]expr.Expr
}

// Filter keeps the rows for which Condition is true.
type Filter struct {
	Unary
	Condition expr.Expr
}

// Project computes Output[i] as Exprs[i]. A column that passes through may keep its ID.
type Project struct {
	Unary
	Exprs  []expr.Expr
	Output []*expr.Column
}

// Columns returns Output.
func (p *Project) Columns() []*expr.Column { return p.Output }

// Union is UNION ALL. Each branch has the types of Output, column for column.
type Union struct {
	Properties
	Branches []Node
	Output   []*expr.Column
}

// Inputs returns the branches.
func (u *Union) Inputs() []*Node {
	inputs := make([]*Node, len(u.Branches))
	for i := range u.Branches {
		inputs[i] = &u.Branches[i]
	}
	return inputs
}

// Columns returns Output.
func (u *Union) Columns() []*expr.Column { return u.Output }

// Sort orders bounded rows, keeping ties in input order.
type Sort struct {
	Unary
	Keys []SortKey
	// Keep is how many of the first rows are needed; 0 means all.
	Keep int64
}

// Limit skips Offset rows and keeps Count, or NoLimit. A streaming input must be append-only.
type Limit struct {
	Unary
	Offset, Count int64
}

// AggregateFunc is an aggregate function. All skip NULL arguments.
type AggregateFunc uint8

// The aggregate functions.
const (
	Count AggregateFunc = iota // of rows, when it has no argument
	Sum
	Avg
	Min
	Max
	FirstValue
	LastValue
	ListAgg
	StddevPop
	StddevSamp
	VarPop
	VarSamp
)

func (f AggregateFunc) String() string {
	return [...]string{
		"COUNT", "SUM", "AVG", "MIN", "MAX", "FIRST_VALUE", "LAST_VALUE", "LISTAGG",
		"STDDEV_POP", "STDDEV_SAMP", "VAR_POP", "VAR_SAMP",
	}[f]
}

// AggregateCall is one aggregate of a group.
type AggregateCall struct {
	Func AggregateFunc
	// Arg is nil for COUNT(*). It is DOUBLE for the deviations and variances, and STRING for ListAgg.
	Arg       *expr.Column
	Distinct  bool
	Filter    *expr.Column // BOOLEAN, or nil
	Separator string       // ListAgg only
	Output    *expr.Column
}

// GoesByArrival reports whether the call's result depends on the order of its rows.
func (c AggregateCall) GoesByArrival() bool {
	return c.Func == FirstValue || c.Func == LastValue || c.Func == ListAgg
}

// Aggregate gives a row for each group; with no Groups it has one row even when its input is empty.
// With no Calls it is DISTINCT. Streaming, it updates the group's row after every input row.
type Aggregate struct {
	Unary
	Groups []*expr.Column // of the input; they keep their IDs
	Calls  []AggregateCall
}

// Columns returns the groups, then the calls.
func (a *Aggregate) Columns() []*expr.Column { return withCalls(a.Groups, a.Calls) }

func withCalls(groups []*expr.Column, calls []AggregateCall) []*expr.Column {
	columns := slices.Clone(groups)
	for _, call := range calls {
		columns = append(columns, call.Output)
	}
	return columns
}

// RankFunc is a function that numbers the rows of a partition.
type RankFunc uint8

// The ranking functions.
const (
	RowNumber RankFunc = iota
	SparseRank
	DenseRank
)

func (f RankFunc) String() string { return [...]string{"ROW_NUMBER", "RANK", "DENSE_RANK"}[f] }

// RankStrategy is how a Rank runs. The zero value is for bounded input.
type RankStrategy uint8

const (
	// RankBySort sorts bounded input.
	RankBySort RankStrategy = iota
	// TopN keeps the first Keep rows of each partition current. Ties keep the earlier row.
	TopN
	// KeepLast keeps each partition's last row by event time, or by arrival if Order is empty.
	// Ties keep the later row. The input is append-only, and Keep is 1.
	KeepLast
	// KeepFirst emits each partition's first row, once: by event time when the watermark has passed
	// it, or at once if Order is empty. The input is append-only, and Keep is 1.
	KeepFirst
	// WindowTopN emits the first Keep rows of each partition when its window, WindowEnd, closes.
	WindowTopN
)

// Rank numbers the rows of each partition, and keeps those numbered above Skip and up to Keep.
type Rank struct {
	Unary
	Func      RankFunc
	Partition []*expr.Column
	Order     []SortKey
	// Number is the BIGINT result, or nil when nothing reads it.
	Number     *expr.Column
	Skip, Keep int64 // Keep may be NoLimit
	Strategy   RankStrategy
	WindowEnd  *expr.Column
}

// Columns returns the input's columns, then Number.
func (r *Rank) Columns() []*expr.Column {
	if r.Number == nil {
		return r.Input.Columns()
	}
	return append(slices.Clone(r.Input.Columns()), r.Number)
}
