package rank

import (
	"bytes"
	"cmp"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// timers hold values until the watermark reaches their times.
type timers struct {
	// due maps time, position and turn to a value.
	due   *state.SortedMap
	turns *int64
	key   []byte
}

func newTimers(env *flow.Env) (*timers, error) {
	due, err := env.Scope.SortedMap("timers")
	return &timers{due: due, turns: flow.Counter(env.Scope, "timer turns")}, err
}

func (t *timers) set(time int64, at vector.Position, value []byte) {
	*t.turns++
	t.key = vector.AppendIntKey(vector.AppendIntKey(vector.AppendIntKey(t.key[:0], time), int64(at)), *t.turns)
	t.due.Put(t.key, value)
}

// fire visits the values that are due by the end of a step, each with the position that made it so.
// Rows on time never set a timer below the watermark, so this may follow all of the step's rows.
func (t *timers) fire(watermark flow.Watermark, visit func(value []byte, at vector.Position) error) error {
	for at := vector.Position(0); ; {
		key, value, err := t.due.First(state.Range{})
		if key == nil || vector.IntKey(key) > watermark.End() {
			return cmp.Or(err, t.due.Trim())
		}
		if time := vector.IntKey(key); time > watermark.Start {
			reached, _ := watermark.Passes(time - 1)
			at = max(at, reached)
		}
		at = max(at, vector.Position(vector.IntKey(key[8:])))
		t.key, value = append(t.key[:0], key...), bytes.Clone(value)
		t.due.Delete(t.key)
		if err := cmp.Or(visit(value, at), t.due.Trim()); err != nil {
			return err
		}
	}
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
			return waiting.due.Trim()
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
	closing *timers // of partitions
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
	if err := w.input.Run(step, func(batch *vector.Batch) error { return w.take(step, watermark, batch) }); err != nil {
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

func (w *windowTopN) take(step *flow.Step, watermark flow.Watermark, batch *vector.Batch) error {
	ends := batch.Columns[plan.IndexOf(w.node.Input.Columns(), w.node.WindowEnd.ID)].Ints
	err := w.each(batch, func(row int, list []byte) error {
		at := batch.Positions[row]
		switch {
		case ends[row] <= watermark.End() && ends[row] <= watermark.Before(at):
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
	return cmp.Or(err, w.closing.due.Trim())
}
