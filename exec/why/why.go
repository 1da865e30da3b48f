// Package why says what became of a query's rows: which operator a row did not pass, and for what reason.
//
// It answers in three ways. A Trace runs the query's own plan with one more column, which tags the rows that are
// asked about, and notes after each operator which tags are still there (trace.go). FromState looks at the rows
// that a job's operators store (state.go). A Watch samples a join that matches little (watch.go). All three find a
// join's reason by comparing a few rows with the whole of its other side (hop.go, examine.go).
package why

import (
	"context"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Verdict is what became of a row, as EXPLAIN WHY spells it.
type Verdict string

// The verdicts.
const (
	Matched      Verdict = "matched"
	Filtered     Verdict = "filtered"
	Late         Verdict = "late"
	NullKey      Verdict = "null key"
	NoPartner    Verdict = "no partner"
	OutsideBound Verdict = "outside bound"
	Condition    Verdict = "condition"
	Waiting      Verdict = "waiting"
	// CannotTell is for a row that a job or a view does not store, or that goes into an operator that makes rows of
	// its own, as MATCH_RECOGNIZE does.
	CannotTell Verdict = "cannot tell"
)

// Line is the answer for one row.
type Line struct {
	Source, Place string
	Fate
}

// Fate is a verdict, with the operator that it is about.
type Fate struct {
	Operator string
	Verdict  Verdict
	Detail   string
	// gone is set if the row is not in the result, and reach counts the operators that it passed.
	gone  bool
	reach int
}

// beats reports whether a row that took two ways through the plan is better told of by this one.
func (f Fate) beats(other Fate) bool {
	if mine, theirs := f.grade(), other.grade(); mine != theirs {
		return mine > theirs
	}
	return f.reach > other.reach
}

func (f Fate) grade() int {
	switch {
	case f.Verdict == Matched:
		return 4
	case f.Verdict == "":
		return 0
	case !f.gone:
		return 3
	case f.Verdict == Waiting || f.Verdict == CannotTell:
		return 2
	default:
		return 1
	}
}

// Env is what an answer is worked out with.
type Env struct {
	Context   context.Context
	Functions expr.Env
	// MemoryLimit is the query's. The rows that are followed may take one part in memoryShare of it.
	MemoryLimit int64
}

const (
	memoryShare = 8
	// entryBytes is about what an entry of a map takes besides its key.
	entryBytes = 96
)

// checkRoom refuses to hold more bytes of followed rows than there is room for.
func (e Env) checkRoom(bytes int64) error {
	if bytes <= e.MemoryLimit/memoryShare {
		return nil
	}
	return diag.LimitExceeded.Errorf(0, "the rows that EXPLAIN WHY follows, with their partners, take over %d MiB",
		e.MemoryLimit/memoryShare>>20).WithHint("pick fewer rows, or raise --memory")
}

// rowSet is some rows, and the columns that they have.
type rowSet struct {
	columns []*expr.Column
	*vector.Batch
}

func emptyRows(columns []*expr.Column) rowSet {
	return rowSet{columns, vector.NewBatch(plan.Types(columns), 0)}
}

func (r rowSet) column(column *expr.Column) *vector.Vector {
	return r.Columns[plan.IndexOf(r.columns, column.ID)]
}

func (r rowSet) take(rows ...int32) rowSet { return rowSet{r.columns, r.Take(rows)} }

// formula evaluates an expression on rows that the query itself may have kept from it. It is NULL where it fails.
type formula struct {
	program *expr.Program
	of      types.Type
}

func (e Env) compile(value expr.Expr, layout []*expr.Column) (formula, error) {
	program, err := expr.Compile(value, layout, e.Functions)
	return formula{program, value.Type()}, err
}

func (f formula) eval(batch *vector.Batch) *vector.Vector {
	values, err := f.program.Eval(batch)
	switch {
	case err == nil:
		return values
	case batch.Len <= 1:
		return vector.Nulls(f.of, batch.Len)
	}
	values = vector.New(f.of, batch.Len)
	for _, half := range [...]*vector.Batch{batch.Slice(0, batch.Len/2), batch.Slice(batch.Len/2, batch.Len)} {
		values.AppendRange(f.eval(half), 0, half.Len)
	}
	return values
}

// eval is compile and eval together.
func (e Env) eval(value expr.Expr, rows rowSet) (*vector.Vector, error) {
	f, err := e.compile(value, rows.columns)
	if err != nil {
		return nil, err
	}
	return f.eval(rows.Batch), nil
}

func isTrue(truths *vector.Vector, row int) bool { return !truths.IsNull(row) && truths.Ints[row] != 0 }

// columnMaker makes the columns that a plan does not have. The planner's IDs are far below theirs.
type columnMaker struct{ made expr.ColumnID }

const firstAddedID = 1 << 30

func (m *columnMaker) column(name string, of types.Type) *expr.Column {
	m.made++
	return &expr.Column{ID: firstAddedID + m.made, Name: name, Of: of}
}

func isAdded(column *expr.Column) bool { return column.ID > firstAddedID }

// operatorOf names a node's operator as EXPLAIN does.
func operatorOf(node plan.Node) string {
	switch node := node.(type) {
	case *plan.Join:
		return string(node.Algorithm)
	case *plan.TableFunction:
		if node.Lookup != nil {
			return string(plan.LookupJoin)
		}
	}
	return plan.KindOf(node)
}

func micros(n int64) time.Duration {
	const longest = int64(1<<63-1) / int64(time.Microsecond)
	return time.Duration(min(max(n, -longest), longest)) * time.Microsecond
}
