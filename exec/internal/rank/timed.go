package rank

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// arrivalTimers are timers that fire, at equal times, in the order of the rows that set them. A timer's id is
// that row's position and then its number, which is the last column of the input.
type arrivalTimers struct {
	*flow.Timers
	id []byte
}

const (
	timersName = "timers"
	// numberAt is the place of the row's number in an id.
	numberAt = 8
)

// timed returns the description of a keyed operator that is driven by arrivalTimers, and its input. The output
// of a copy has so many columns, and then those that order it: see arrivalTimers.fire.
func timed(env *flow.Env, node *plan.Rank, width int, input flow.Operator) (flow.Keyed, flow.Operator) {
	keyed := flow.Keyed{
		Input: append(plan.Types(node.Input.Columns()), types.BigInt), Order: []int{width, width + 1}, Width: width,
	}
	return keyed, flow.Numbered(flow.Counter(env.Scope, "timer turns"), input)
}

func newTimers(env *flow.Env) (*arrivalTimers, error) {
	timers, err := flow.NewTimers(env, timersName)
	return &arrivalTimers{Timers: timers}, err
}

// set sets a timer for a row of a numbered batch.
func (t *arrivalTimers) set(time int64, batch *vector.Batch, row int, value []byte) {
	number := batch.Columns[len(batch.Columns)-1].Ints[row]
	t.id = vector.AppendIntKey(vector.AppendIntKey(t.id[:0], int64(batch.Positions[row])), number)
	t.Set(time, t.id, value)
}

// fire visits the values that are due by the end of a step, each with the position that made it due. visit adds rows
// to out, and calls endRow after each, which adds two columns: the timer's time and its row's number.
//
// A row whose time equals the watermark is due as it comes, so that position is never before the row's.
// Rows on time never set a timer below the watermark, so this may follow all of the step's rows.
func (t *arrivalTimers) fire(
	watermark flow.Watermark, columns []types.Type, emit vector.Emit,
	visit func(out *flow.Output, value []byte, at vector.Position, endRow func() error) error,
) error {
	out := flow.NewOutput(append(slices.Clip(columns), types.BigInt, types.BigInt), emit)
	var due, number int64
	endRow := func() error {
		out.Columns[len(columns)].AppendInt(due)
		out.Columns[len(columns)+1].AppendInt(number)
		return out.FlushIfFull()
	}
	err := t.FireBelow(flow.Shift(watermark.End(), 1), func(time int64, id, value []byte) error {
		due, number = time, vector.IntKey(id[numberAt:])
		return visit(out, value, max(watermark.Reaches(time), vector.Position(vector.IntKey(id))), endRow)
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// newTimeOrder returns an operator that gives its input's rows in order of event time. No row has to do with
// another, so they are sharded by their numbers.
func newTimeOrder(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	width := len(node.Input.Columns())
	keyed, numbered := timed(env, node, width, input)
	keyed.Key = []int{width}
	keyed.Locate = map[string]func(key, value []byte) []byte{timersName: func(key, _ []byte) []byte {
		number := vector.FromInts([]int64{vector.IntKey(key[flow.TimerIDAt+numberAt:])})
		return vector.AppendKey(nil, []*vector.Vector{number}, 0)
	}}
	keyed.Open = func(env *flow.Env, input flow.Operator) (flow.Operator, error) {
		return openTimeOrder(env, node, input)
	}
	return flow.Shard(env, keyed, numbered)
}

func openTimeOrder(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	layout := node.Input.Columns()
	timePlace := plan.IndexOf(layout, node.Order[0].Column.ID)
	waiting, err := newTimers(env)
	var encoded []byte
	give := func(out *flow.Output, row []byte, at vector.Position, endRow func() error) error {
		vector.DecodeRow(out.Columns[:len(layout)], row)
		out.EndChange(vector.Insert, at)
		return endRow()
	}
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		err := input.Run(step, func(batch *vector.Batch) error {
			for row := range batch.Len {
				encoded = vector.AppendRow(encoded[:0], batch.Columns[:len(layout)], row)
				waiting.set(batch.Columns[timePlace].Ints[row], batch, row, encoded)
			}
			return waiting.Trim()
		})
		if err != nil {
			return err
		}
		return waiting.fire(step.Watermark(node.Input.Props().Clock), plan.Types(layout), emit, give)
	}), err
}

// windowTopN gives each partition's leaders once, when its window closes.
type windowTopN struct {
	*leaders
	env     *flow.Env
	input   flow.Operator
	closing *arrivalTimers // Their values are partitions.
}

func newWindowTopN(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	keyed, numbered := timed(env, node, len(node.Columns()), input)
	keyed.Key = plan.Indexes(node.Input.Columns(), node.Partition)
	keyed.Locate = map[string]func(key, value []byte) []byte{timersName: func(_, value []byte) []byte { return value }}
	keyed.Open = func(env *flow.Env, input flow.Operator) (flow.Operator, error) {
		return openWindowTopN(env, node, input)
	}
	return flow.Shard(env, keyed, numbered)
}

func openWindowTopN(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	leaders, err := newLeaders(env, node)
	if err != nil {
		return nil, err
	}
	if byArrival(node) {
		leaders.orderPlaces, leaders.orders = nil, nil
	}
	closing, err := newTimers(env)
	return &windowTopN{leaders: leaders, env: env, input: flow.Gathered(env, input), closing: closing}, err
}

func (w *windowTopN) Run(step *flow.Step, emit vector.Emit) error {
	watermark := step.Watermark(w.node.Input.Props().Clock)
	met := watermark.Follow()
	if err := w.input.Run(step, func(batch *vector.Batch) error { return w.take(step, &met, batch) }); err != nil {
		return err
	}
	return w.closing.fire(watermark, w.columns, emit, w.close)
}

func (w *windowTopN) close(out *flow.Output, partition []byte, at vector.Position, endRow func() error) error {
	list, _, err := w.lists.Get(partition)
	if err := cmp.Or(err, w.list.load(partition, list)); err != nil {
		return err
	}
	err = w.list.each(w.list.whole(), func(e entry, _ place, number int64) error {
		if number <= w.node.Skip {
			return nil
		}
		w.write(out.Batch, vector.Insert, e.row, number, at)
		return endRow()
	})
	if err == nil && w.list.long {
		err = w.list.store.drop(partition)
	}
	w.lists.Delete(partition)
	return cmp.Or(err, w.lists.Trim())
}

func (w *windowTopN) take(step *flow.Step, met *flow.Follower, batch *vector.Batch) error {
	ends := batch.Columns[plan.IndexOf(w.node.Input.Columns(), w.node.WindowEnd.ID)].Ints
	err := w.each(batch, func(row int, list []byte) error {
		at := batch.Positions[row]
		switch {
		case ends[row] <= met.Before(at):
			w.env.Actuals.LateRows++
			return step.LeaveOut(at)
		case w.outranked(list, false):
			return nil
		case len(list) == 0:
			w.closing.set(ends[row], batch, row, w.partition)
		}
		w.changed.row = vector.AppendRow(w.changed.row[:0], batch.Columns[:len(batch.Columns)-1], row)
		if err := w.list.load(w.partition, list); err != nil {
			return err
		}
		_, _, err := w.list.insert(w.changed, w.laterWins)
		if err == nil {
			err = w.cut(nil)
		}
		w.save()
		return err
	})
	return cmp.Or(err, w.closing.Trim())
}
