package exec

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// The instants that a clockFilter knows of: 2^42 milliseconds from the start of 2000, which last into 2139.
const (
	firstInstant = 946_684_800 * types.Second
	instantsSpan = 1 << 42 * types.Millisecond
)

// clockFilter passes the rows that meet a condition now, and has a timer for each time that one will enter or leave.
//
// It finds those times by bisection, which works for months, rounding and time zones alike. They depend on the row
// alone, so a retraction finds the timers of its insert, and a row with none ahead is not stored.
type clockFilter struct {
	input flow.Operator
	types []types.Type
	// The programs read a row followed by an instant. Turns are those of expr.Turns.
	condition *expr.Program
	turns     []*expr.Program
	// timers has the rows under a time and the kind of change that is due then. None is at or before fired.
	timers      flow.Multiset
	fired       int64
	prefix, row []byte
}

// verdicts says whether each row of a batch meets the condition at an instant of its own.
type verdicts struct {
	instants []int64
	met      *vector.Vector
}

// turn is a verdict on one row, which holds until the next.
type turn struct {
	at  int64
	met bool
}

func newClockFilter(env *flow.Env, node *plan.ClockFilter, input flow.Operator) (_ flow.Operator, err error) {
	instant := &expr.Column{ID: -1, Of: types.TimestampLTZ(types.MaxTimePrecision)}
	layout := append(slices.Clip(node.Columns()), instant)
	turns, _ := expr.Turns(node.Condition)
	programs := make([]*expr.Program, len(turns)+1)
	for i, e := range append(turns, node.Condition) {
		programs[i], err = expr.Compile(expr.AtInstant(e, instant), layout, env.Functions)
		if err != nil {
			return nil, err
		}
	}
	f := &clockFilter{
		input: input, types: plan.Types(node.Columns()), condition: programs[len(turns)], turns: programs[:len(turns)],
	}
	f.timers.SortedMap, err = env.Scope.SortedMap("timers")
	return f, err
}

func (f *clockFilter) Run(step *flow.Step, emit vector.Emit) error {
	if err := f.fire(step, emit); err != nil {
		return err
	}
	return f.input.Run(step, func(batch *vector.Batch) error {
		kept, err := f.take(batch)
		if err != nil {
			return err
		}
		return emit(batch.Take(kept))
	})
}

// fire gives the changes that have become due. The clock moves before a step's rows.
func (f *clockFilter) fire(step *flow.Step, emit vector.Emit) error {
	output, clock, now := flow.NewOutput(f.types, emit), step.Watermark(plan.WallClock()), step.Now.UnixMicro()
	due := state.Range{From: vector.AppendIntKey(nil, f.fired), To: vector.AppendIntKey(nil, now+1)}
	f.fired = now
	err := flow.Drain(f.timers.SortedMap, due, func(key, value []byte) error {
		row, count := flow.CountedRow(key, value)
		kind, at := vector.Kind(key[flow.TimerIDAt]), clock.Reaches(vector.IntKey(key))
		for range count {
			if err := output.AddEncoded(kind, row, at); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return output.Flush()
}

// take sets or cancels the timers of a batch's rows, and returns those that pass now.
func (f *clockFilter) take(batch *vector.Batch) (kept []int32, err error) {
	all, err := f.judge(batch)
	if err != nil {
		return nil, err
	}
	turns := make([]turn, len(all))
	for row := range batch.Len {
		for i, v := range all {
			turns[i] = turn{v.instants[row], truthOf(v.met, row) == 1}
		}
		slices.SortFunc(turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
		ahead := 1
		for ahead < len(turns) && turns[ahead].at <= f.fired {
			ahead++
		}
		if turns[ahead-1].met {
			kept = append(kept, int32(row))
		}
		for i := ahead; i < len(turns); i++ {
			if turns[i].met == turns[i-1].met {
				continue
			}
			if err := f.changeTimer(turns[i], batch, row); err != nil {
				return nil, err
			}
		}
	}
	return kept, f.timers.Trim()
}

func (f *clockFilter) changeTimer(t turn, batch *vector.Batch, row int) error {
	due := vector.Delete
	if t.met {
		due = vector.Insert
	}
	f.prefix = append(vector.AppendIntKey(f.prefix[:0], t.at), byte(due))
	f.row = vector.AppendRow(f.row[:0], batch.Columns, row)
	_, err := f.timers.Change(f.prefix, f.row, batch.Kind(row))
	return err
}

// judge tests the condition at the first instant, and wherever it may turn.
func (f *clockFilter) judge(batch *vector.Batch) (all []verdicts, err error) {
	all = []verdicts{{instants: slices.Repeat([]int64{firstInstant}, batch.Len)}}
	for _, part := range f.turns {
		instants, err := bisect(part, batch)
		if err != nil {
			return nil, err
		}
		all = append(all, verdicts{instants: instants})
	}
	for i := range all {
		all[i].met, err = evalAt(f.condition, batch, all[i].instants)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// bisect returns, for each row, the instant at which a part of the condition turns, or the last one if it does not.
func bisect(part *expr.Program, batch *vector.Batch) ([]int64, error) {
	instants := slices.Repeat([]int64{firstInstant}, batch.Len)
	atFirst, err := evalAt(part, batch, instants)
	if err != nil {
		return nil, err
	}
	// Each instant creeps up to the last one at which the part is still as it was at first.
	for stride := instantsSpan / 2; stride >= types.Millisecond; stride /= 2 {
		for row := range instants {
			instants[row] += stride
		}
		truths, err := evalAt(part, batch, instants)
		if err != nil {
			return nil, err
		}
		for row := range instants {
			if truthOf(truths, row) != truthOf(atFirst, row) {
				instants[row] -= stride
			}
		}
	}
	for row := range instants {
		instants[row] += types.Millisecond
	}
	return instants, nil
}

func evalAt(program *expr.Program, batch *vector.Batch, instants []int64) (*vector.Vector, error) {
	return program.Eval(batch.WithColumns(append(slices.Clip(batch.Columns), vector.FromInts(instants))))
}

// truthOf returns 1 for true, 0 for false and -1 for NULL.
func truthOf(truths *vector.Vector, row int) int64 {
	if truths.IsNull(row) {
		return -1
	}
	return truths.Ints[row]
}
