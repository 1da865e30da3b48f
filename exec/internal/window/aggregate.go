package window

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/aggregate"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// aggregator folds each row into the slice for its cell, and combines a window's slices when it
// closes. A window goes by the number of its last cell.
type aggregator struct {
	env    *flow.Env
	input  flow.Operator
	clock  plan.Clock
	times  timeColumn
	grid   grid
	slices *aggregate.Slices
	// assigned says that the rows came with their windows, and that times holds the ends. Then every
	// microsecond is a cell and a window.
	assigned bool

	step      *flow.Step
	emit      vector.Emit
	watermark flow.Watermark
	next      int64 // the first window that has not been emitted
}

// NewAggregate returns the operator of a window aggregate.
func NewAggregate(env *flow.Env, node *plan.WindowAggregate, input flow.Operator) (flow.Operator, error) {
	a := aggregator{clock: node.Input.Props().Clock, assigned: node.Windowing == nil}
	switch w := node.Windowing; {
	case a.assigned:
		a.times, a.grid = newTimeColumn(node.Input, node.End), grid{size: 1, step: 1}
	case w.Kind == plan.Session:
		return assignThenAggregate(env, node, input)
	default:
		a.times, a.grid = newTimeColumn(node.Input, w.Time), newGrid(w, env.Settings.TimeZone)
		needsArrivalOrder := slices.ContainsFunc(node.Calls, plan.AggregateCall.GoesByArrival)
		if !a.grid.isSliced() || w.Kind != plan.Tumble && needsArrivalOrder {
			return assignThenAggregate(env, node, input)
		}
	}
	if env.Settings.Workers > 1 && aggregate.FoldsInParts(node.Calls) {
		input = &firstPhase{env: env, node: node, input: input, windows: a}
	}
	open := func(env *flow.Env, input flow.Operator) (_ flow.Operator, err error) {
		shard := a
		shard.env, shard.input = env, input
		shard.slices, err = aggregate.NewSlices(env, node)
		if err != nil {
			return nil, err
		}
		shard.slices.Results.Emit = shard.emitResults
		if a.grid.kind == plan.Hop {
			err = shard.slices.Slide(env.Scope, a.grid.size/a.grid.step)
		}
		return &shard, err
	}
	// A copy gives the groups, the results and the window's bounds, by the window's end and then by group.
	layout, order := node.Input.Columns(), []int{len(node.Groups) + len(node.Calls) + 1}
	for place := range node.Groups {
		order = append(order, place)
	}
	return flow.Shard(env, flow.Keyed{
		Input: plan.Types(layout), Key: plan.Indexes(layout, node.Groups), Open: open,
		Order: order, Width: len(node.Columns()), Locate: aggregate.SliceKeys,
	}, input)
}

// assignThenAggregate is for what slices cannot do: it aggregates a copy of each row for each window.
func assignThenAggregate(env *flow.Env, node *plan.WindowAggregate, input flow.Operator) (flow.Operator, error) {
	w := node.Windowing
	assigning := &plan.Window{Unary: plan.Unary{Input: node.Input}, Windowing: *w}
	assigning.Streaming, assigning.Clock = true, w.ClosingClock(node.Input.Props().Clock)
	rows, err := New(env, assigning, input)
	if err != nil {
		return nil, err
	}
	byWindow := &plan.WindowAggregate{
		Unary: plan.Unary{Input: assigning}, End: w.End, Groups: slices.Concat(node.Groups, w.Bounds()),
		Calls: node.Calls,
	}
	results, err := NewAggregate(env, byWindow, rows)
	order := plan.Indexes(byWindow.Columns(), node.Columns())
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return results.Run(step, func(batch *vector.Batch) error { return emit(batch.WithColumns(batch.Pick(order))) })
	}), err
}

func (a *aggregator) Run(step *flow.Step, emit vector.Emit) error {
	a.step, a.emit, a.watermark = step, emit, step.Watermark(a.clock)
	a.next = a.grid.cell(a.watermark.Start)
	met := a.watermark.Follow()
	if err := a.input.Run(step, func(batch *vector.Batch) error { return a.add(batch, &met) }); err != nil {
		return err
	}
	if open := a.grid.cell(a.watermark.End()); open > a.next || step.Quiet {
		return a.closeBefore(open)
	}
	return nil
}

func (a *aggregator) add(batch *vector.Batch, met *flow.Follower) error {
	times, err := a.times.of(batch)
	if err != nil {
		return err
	}
	rows, cells := make([]int32, 0, batch.Len), make([]int64, 0, batch.Len)
	for row, t := range times {
		if a.assigned {
			t--
		}
		cell, watermark := a.grid.cell(t), met.Before(batch.Positions[row])
		if t < watermark && cell < a.grid.cell(watermark) {
			open := a.grid.cell(watermark)
			if err := leaveOut(a.env, a.step, batch.Positions[row]); err != nil {
				return err
			}
			switch {
			case cell < a.grid.first(open):
				continue
			case a.grid.kind == plan.Cumulate:
				cell = open
			case a.next < open:
				// The row's slice is also in windows that have closed, so those go out first.
				if err := a.addRows(batch, rows, cells); err != nil {
					return err
				}
				if err := a.closeBefore(open); err != nil {
					return err
				}
				rows, cells = rows[:0], cells[:0]
			}
		}
		rows, cells = append(rows, int32(row)), append(cells, cell)
	}
	return a.addRows(batch, rows, cells)
}

func (a *aggregator) addRows(batch *vector.Batch, rows []int32, cells []int64) error {
	switch len(rows) {
	case 0:
		return nil
	case batch.Len:
		return a.slices.Add(batch, cells)
	default:
		return a.slices.Add(batch.Take(rows), cells)
	}
}

// closeBefore emits the windows below open that have rows.
func (a *aggregator) closeBefore(open int64) error {
	if err := a.slices.Flush(); err != nil {
		return err
	}
	var err error
	if a.grid.size == a.grid.step {
		err = a.slices.Take(a.next, open)
	} else {
		err = a.closeEachBefore(open)
	}
	a.next = max(a.next, open)
	if err != nil {
		return err
	}
	return a.slices.Results.Flush()
}

func (a *aggregator) closeEachBefore(open int64) error {
	for last := a.next; last < open; last++ {
		slice, found, err := a.slices.Next(a.grid.first(last))
		if !found || slice >= open {
			return err
		}
		last = max(last, slice)
		if err := a.close(last); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregator) close(last int64) error {
	first := a.grid.first(last)
	// A CUMULATE window's slices gather in its first, so that each is combined once.
	if a.grid.kind == plan.Cumulate && last > first {
		if err := a.slices.Move(last, first); err != nil {
			return err
		}
	}
	err := a.slices.Combine(first, last)
	if err != nil || a.grid.first(last+1) == first {
		return err
	}
	return a.slices.Drop(first)
}

// emitResults adds to each result its window's bounds, and the position at which that closed.
func (a *aggregator) emitResults(batch *vector.Batch, lastCells []int64) error {
	window := newBounds(batch.Len)
	batch.Positions = make([]vector.Position, batch.Len)
	var start, end int64
	var at vector.Position
	for row, last := range lastCells {
		if row == 0 || last != lastCells[row-1] {
			start, end = a.grid.start(a.grid.first(last)), a.grid.start(last+1)
			at = a.watermark.Reaches(end)
		}
		window.add(start, end)
		batch.Positions[row] = at
	}
	return a.emit(window.appendTo(batch))
}
