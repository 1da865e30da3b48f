package rank

import (
	"cmp"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// arrivalTimers are timers that fire, at equal times, in the order in which they were set. A timer's id
// is the position of the row that set it, and then a count.
type arrivalTimers struct {
	*flow.Timers
	turns *int64
	id    []byte
}

func newTimers(env *flow.Env) (*arrivalTimers, error) {
	timers, err := flow.NewTimers(env, "timers")
	return &arrivalTimers{Timers: timers, turns: flow.Counter(env.Scope, "timer turns")}, err
}

func (t *arrivalTimers) set(time int64, at vector.Position, value []byte) {
	*t.turns++
	t.id = vector.AppendIntKey(vector.AppendIntKey(t.id[:0], int64(at)), *t.turns)
	t.Set(time, t.id, value)
}

// fire visits the values that are due by the end of a step, each with the position that made it due.
// A row whose time equals the watermark is due as it comes, so that position is never before the row's.
// Rows on time never set a timer below the watermark, so this may follow all of the step's rows.
func (t *arrivalTimers) fire(watermark flow.Watermark, visit func(value []byte, at vector.Position) error) error {
	var at vector.Position
	return t.FireReached(watermark, func(reached vector.Position, id, value []byte) error {
		at = max(at, reached, vector.Position(vector.IntKey(id)))
		return visit(value, at)
	})
}

// newTimeOrder returns an operator that gives its input's rows in order of event time.
func newTimeOrder(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	layout := node.Input.Columns()
	timePlace := plan.IndexOf(layout, node.Order[0].Column.ID)
	waiting, err := newTimers(env)
	var encoded []byte
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		err := input.Run(step, func(batch *vector.Batch) error {
			for row, at := range batch.Positions {
				encoded = vector.AppendRow(encoded[:0], batch.Columns, row)
				waiting.set(batch.Columns[timePlace].Ints[row], at, encoded)
			}
			return waiting.Trim()
		})
		if err != nil {
			return err
		}
		out := flow.NewOutput(plan.Types(layout), emit)
		err = waiting.fire(step.Watermark(node.Input.Props().Clock), func(row []byte, at vector.Position) error {
			return out.AddEncoded(vector.Insert, row, at)
		})
		if err != nil {
			return err
		}
		return out.Flush()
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
	leaders, err := newLeaders(env, node)
	if err != nil {
		return nil, err
	}
	if byArrival(node) {
		leaders.orderPlaces, leaders.orders = nil, nil
	}
	closing, err := newTimers(env)
	return &windowTopN{leaders: leaders, env: env, input: input, closing: closing}, err
}

func (w *windowTopN) Run(step *flow.Step, emit vector.Emit) error {
	watermark := step.Watermark(w.node.Input.Props().Clock)
	met := watermark.Follow()
	if err := w.input.Run(step, func(batch *vector.Batch) error { return w.take(step, &met, batch) }); err != nil {
		return err
	}
	out := flow.NewOutput(w.columns, emit)
	err := w.closing.fire(watermark, func(partition []byte, at vector.Position) error {
		list, _, err := w.lists.Get(partition)
		w.load(list)
		for _, e := range w.shown(w.before) {
			w.write(out, vector.Insert, e, at)
		}
		w.lists.Delete(partition)
		return cmp.Or(err, out.FlushIfFull(), w.lists.Trim())
	})
	if err != nil {
		return err
	}
	return out.Flush()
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
			w.closing.set(ends[row], at, w.partition)
		}
		w.changed.row = vector.AppendRow(w.changed.row[:0], batch.Columns, row)
		w.load(list)
		w.add()
		w.save()
		return nil
	})
	return cmp.Or(err, w.closing.Trim())
}
