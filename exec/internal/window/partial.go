package window

import (
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/aggregate"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// A batch is worth folding if it has so many rows, and keeps no more than one in so many.
	leastFoldedRows, leastReduction = 512, 4
	// restingBatches are not tried after one that had too many groups.
	restingBatches = 32
)

// firstPhase folds each batch on whichever worker is free, before the rows go to the shards of their groups. So
// a hot key or a handful of groups does not put all the work on one core.
//
// A folded row stands at the position of the first of its rows. That changes no result, since the rest are on
// time, and so none of their windows closes before they come.
type firstPhase struct {
	env     *flow.Env
	node    *plan.WindowAggregate
	input   flow.Operator
	windows aggregator
	resting atomic.Int32
}

func (p *firstPhase) Run(step *flow.Step, emit vector.Emit) error {
	watermark, relay := step.Watermark(p.windows.clock), flow.NewRelay(p.env, emit)
	return relay.Finish(p.input.Run(step, func(batch *vector.Batch) error {
		if batch.Len < leastFoldedRows || p.resting.Load() > 0 {
			p.resting.Store(max(p.resting.Load()-1, 0))
			return relay.Submit(0, func() (*vector.Batch, error) { return aggregate.Unfolded(batch), nil })
		}
		return relay.Submit(batch.Len, func() (*vector.Batch, error) { return p.fold(batch, watermark) })
	}))
}

func (p *firstPhase) fold(batch *vector.Batch, watermark flow.Watermark) (*vector.Batch, error) {
	times, err := p.windows.times.of(batch)
	if err != nil {
		return nil, err
	}
	met, cells := watermark.FollowFrom(batch.Positions[0]), make([]int64, batch.Len)
	for row, t := range times {
		if p.windows.assigned {
			t--
		}
		if t < met.Before(batch.Positions[row]) {
			return aggregate.Unfolded(batch), nil
		}
		cells[row] = p.windows.grid.cell(t)
	}
	folded, err := aggregate.Fold(p.node, batch, cells, batch.Len/leastReduction)
	if folded == nil && err == nil {
		p.resting.Store(restingBatches)
		return aggregate.Unfolded(batch), nil
	}
	return folded, err
}
