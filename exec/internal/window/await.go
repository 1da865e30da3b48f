package window

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// runBytes is about the most that one entry of held rows takes.
const runBytes = 16 << 10

// awaiter holds rows until their windows close.
type awaiter struct {
	env     *flow.Env
	input   flow.Operator
	clock   plan.Clock
	ends    timeColumn
	columns []types.Type
	// held has runs of encoded rows, by their window's end and then their arrival.
	held     *state.SortedMap
	arrivals *int64
}

// NewAwait returns the operator that holds each row until its window closes.
func NewAwait(env *flow.Env, node *plan.AwaitWindow, input flow.Operator) (flow.Operator, error) {
	held, err := env.Scope.SortedMap("rows")
	return &awaiter{
		env: env, input: input, clock: node.Input.Props().Clock, ends: newTimeColumn(node.Input, node.End),
		columns: plan.Types(node.Columns()), held: held, arrivals: flow.Counter(env.Scope, "arrivals"),
	}, err
}

func (a *awaiter) Run(step *flow.Step, emit vector.Emit) error {
	watermark := step.Watermark(a.clock)
	met := follow(watermark)
	if err := a.input.Run(step, func(batch *vector.Batch) error { return a.hold(step, batch, met) }); err != nil {
		return err
	}
	out := flow.NewOutput(a.columns, emit)
	closed := state.Range{From: vector.AppendIntKey(nil, watermark.Start), To: vector.AppendIntKey(nil, flow.Shift(watermark.End(), 1))}
	err := flow.Drain(a.held, closed, func(key, run []byte) error {
		for at := closedAt(watermark, vector.IntKey(key)); len(run) > 0; {
			run = vector.DecodeRow(out.Columns, run)
			out.EndChange(vector.Insert, at)
		}
		return out.FlushIfFull()
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

func (a *awaiter) hold(step *flow.Step, batch *vector.Batch, met *follower) error {
	ends, err := a.ends.of(batch)
	if err != nil {
		return err
	}
	byEnd := map[int64][]int{}
	for row, end := range ends {
		if at := batch.Positions[row]; end > met.before(at) {
			byEnd[end] = append(byEnd[end], row)
		} else if err := leaveOut(a.env, step, at); err != nil {
			return err
		}
	}
	var run []byte
	for _, end := range slices.Sorted(maps.Keys(byEnd)) {
		rows := byEnd[end]
		for i, row := range rows {
			if run = vector.AppendRow(run, batch.Columns, row); len(run) >= runBytes || i == len(rows)-1 {
				a.held.Put(vector.AppendIntKey(vector.AppendIntKey(nil, end), *a.arrivals), run)
				run = run[:0]
				*a.arrivals++
			}
		}
	}
	return a.held.Trim()
}
