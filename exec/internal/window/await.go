package window

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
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
	held     *flow.Timers
	arrivals *int64
}

// NewAwait returns the operator that holds each row until its window closes.
func NewAwait(env *flow.Env, node *plan.AwaitWindow, input flow.Operator) (flow.Operator, error) {
	if node.Input.Props().Updating {
		return newSettler(env, node, input)
	}
	held, err := flow.NewTimers(env, "rows")
	a := &awaiter{
		env: env, input: input, clock: node.Input.Props().Clock, ends: newTimeColumn(node.Input, node.End),
		columns: plan.Types(node.Columns()), held: held, arrivals: flow.Counter(env.Scope, "arrivals"),
	}
	return flow.Keeping(a, map[int]flow.Kept{0: flow.Decoded(node.Columns(), a.showHeld)}), err
}

func (a *awaiter) Run(step *flow.Step, emit vector.Emit) error {
	watermark := step.Watermark(a.clock)
	met := watermark.Follow()
	if err := a.input.Run(step, func(batch *vector.Batch) error { return a.hold(step, batch, &met) }); err != nil {
		return err
	}
	out := flow.NewOutput(a.columns, emit)
	err := a.held.FireReached(watermark, func(at vector.Position, _, run []byte) error {
		for len(run) > 0 {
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

func (a *awaiter) hold(step *flow.Step, batch *vector.Batch, met *flow.Follower) error {
	ends, err := a.ends.of(batch)
	if err != nil {
		return err
	}
	byEnd := map[int64][]int{}
	for row, end := range ends {
		if at := batch.Positions[row]; end > met.Before(at) {
			byEnd[end] = append(byEnd[end], row)
		} else if err := leaveOut(a.env, step, at); err != nil {
			return err
		}
	}
	var run []byte
	for _, end := range slices.Sorted(maps.Keys(byEnd)) {
		rows := byEnd[end]
		for i, row := range rows {
			run = vector.AppendRow(run, batch.Columns, row)
			if len(run) >= runBytes || i == len(rows)-1 {
				a.held.Set(end, vector.AppendIntKey(nil, *a.arrivals), run)
				run = run[:0]
				*a.arrivals++
			}
		}
	}
	return a.held.Trim()
}

func (a *awaiter) showHeld(rows *flow.KeptRows) error {
	return a.held.Each(func(end int64, run []byte) error {
		for len(run) > 0 {
			run = vector.DecodeRow(rows.Columns(), run)
			if err := rows.EndRow(end - 1); err != nil {
				return err
			}
		}
		return nil
	})
}
