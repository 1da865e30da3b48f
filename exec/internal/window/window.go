// Package window assigns rows to windows of event time, and holds rows or aggregates until their
// windows close.
//
// A window closes when the watermark reaches its end. Its output takes the position at which that
// happened, so an operator may put closing off until the end of the step, except where a late row
// would otherwise get into a window that has closed.
package window

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// New returns the operator of a window table function.
func New(env *flow.Env, node *plan.Window, input flow.Operator) (flow.Operator, error) {
	if node.Kind == plan.Session {
		return newSessions(env, node, input)
	}
	g, times := newGrid(&node.Windowing, env.Settings.TimeZone), newTimeColumn(node.Input, node.Time)
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return input.Run(step, func(batch *vector.Batch) error {
			values, err := times.of(batch)
			if err != nil {
				return err
			}
			return assign(g, batch, values, emit)
		})
	}), nil
}

// assign emits each row once for each of its windows.
func assign(g grid, batch *vector.Batch, times []int64, emit vector.Emit) error {
	most := vector.RowsPerBatch(int(batch.Size()) / max(batch.Len, 1))
	if g.kind == plan.Tumble {
		most = batch.Len
	}
	rows, found := make([]int32, 0, most), newBounds(most)
	flush := func() error {
		out := batch
		if g.kind != plan.Tumble {
			out = batch.Take(rows)
		}
		out = found.appendTo(out)
		rows, found = rows[:0], bounds{}
		return emit(out)
	}
	for row, t := range times {
		err := g.windows(t, func(start, end int64) error {
			rows = append(rows, int32(row))
			found.add(start, end)
			if len(rows) < most {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return flush()
}

// bounds is the columns window_start, window_end and window_time.
type bounds struct{ starts, ends, lastInstants []int64 }

func newBounds(capacity int) bounds {
	return bounds{make([]int64, 0, capacity), make([]int64, 0, capacity), make([]int64, 0, capacity)}
}

func (b *bounds) add(start, end int64) {
	b.starts, b.ends = append(b.starts, start), append(b.ends, end)
	b.lastInstants = append(b.lastInstants, lastInstant(end))
}

func (b *bounds) appendTo(batch *vector.Batch) *vector.Batch {
	added := []*vector.Vector{vector.FromInts(b.starts), vector.FromInts(b.ends), vector.FromInts(b.lastInstants)}
	return batch.WithColumns(slices.Concat(batch.Columns, added))
}

func lastInstant(end int64) int64 { return end - types.Millisecond }

// timeColumn is the input column that decides a row's window.
type timeColumn struct {
	column *expr.Column
	place  int
}

func newTimeColumn(input plan.Node, column *expr.Column) timeColumn {
	return timeColumn{column: column, place: plan.IndexOf(input.Columns(), column.ID)}
}

func (c timeColumn) of(batch *vector.Batch) ([]int64, error) {
	times := batch.Columns[c.place]
	if slices.Contains(times.Nulls, true) {
		return nil, fmt.Errorf("a row has no window, because its %s is NULL; filter such rows out first",
			expr.String(c.column))
	}
	return times.Ints, nil
}

func leaveOut(env *flow.Env, step *flow.Step, at vector.Position) error {
	env.Actuals.LateRows++
	return step.LeaveOut(at)
}
