package plan

import (
	"math"

	"github.com/streamsql/streamsql/internal/expr"
)

// WindowAggregate aggregates an append-only stream by window and Groups, and emits each result once,
// when its window closes. A row whose window has closed is left out as late.
type WindowAggregate struct {
	Unary
	// Windowing assigns the windows. When it is nil the rows have theirs already: End is one of Groups.
	Windowing *Windowing
	End       *expr.Column
	Groups    []*expr.Column
	Calls     []AggregateCall
}

// Columns returns the groups, the calls, and then the columns of Windowing, if any.
func (w *WindowAggregate) Columns() []*expr.Column {
	columns := withCalls(w.Groups, w.Calls)
	if w.Windowing != nil {
		columns = append(columns, w.Windowing.Bounds()...)
	}
	return columns
}

func (w *WindowAggregate) Copy(m Mapping) Node {
	c := &WindowAggregate{Unary: w.Unary, End: m.column(w.End), Groups: m.columns(w.Groups), Calls: m.calls(w.Calls)}
	if w.Windowing != nil {
		windowing := m.windowing(*w.Windowing)
		c.Windowing = &windowing
	}
	return c
}

func (w *WindowAggregate) DeriveKeys() []Key {
	if w.Windowing == nil {
		return []Key{expr.IDs(w.Groups)}
	}
	var keys []Key
	for _, column := range w.Windowing.identifying() {
		keys = append(keys, append(expr.IDs(w.Groups), column.ID))
	}
	return keys
}

func (w *WindowAggregate) Prune(_ expr.ColumnSet, p Pruner) {
	reads := aggregateInputs(w.Groups, w.Calls)
	reads.Add(w.End)
	if w.Windowing != nil {
		reads.Add(w.Windowing.Time)
		reads.Add(w.Windowing.Partition...)
	}
	w.Input = p.AtLeast(w.Input, reads)
}

// Estimate takes the geometric mean of two extremes: one window in all, and one for every row.
func (w *WindowAggregate) Estimate(e Estimator) float64 {
	rows := e.Rows(w.Input)
	return math.Sqrt(rows * e.Groups(w.Groups, rows))
}

func (w *WindowAggregate) Describe() Description {
	if w.Windowing == nil {
		return titled(w, aggregation(w.Groups, w.Calls))
	}
	return titled(w, aggregation(w.Groups, w.Calls)+" in "+windowing(w.Windowing))
}

func (*WindowAggregate) Traits() Traits         { return Traits{KeepsAppendOnly: true} }
func (*WindowAggregate) NeverNull(Key) bool     { return false }
func (*WindowAggregate) DeriveOrder() []SortKey { return nil }
