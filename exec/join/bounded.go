// Package join holds the join operators.
//
// The bounded algorithms differ only in how they find candidates: each gives, for every probe row,
// a span of build rows. Checking keys and residuals, padding, semi and anti logic and building the
// output exist once, in pairing. The streaming joins share one symmetric hash join.
package join

import (
	"fmt"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/keyset"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// boundedJoin is what every bounded algorithm works with.
type boundedJoin struct {
	*pairing
	env *flow.Env
	// held is the build rows in memory, their index, and the buffers of partitions.
	held *memory.Reservation
	// keySlots has, for each key, where to put the build side's values for the scans that want them, or nil.
	keySlots []*keyset.Slot
	inputs   [2]flow.Operator

	// The join's output goes through next, and what that gives goes to deliver. emit does both.
	next          flow.Stage
	deliver, emit vector.Emit
}

// rowSource gives an input's rows, once.
type rowSource func(vector.Emit) error

// NewBounded returns the operator for a join of two bounded inputs. keySlots has an entry for each key, which is
// nil unless it has a Filter.
func NewBounded(
	env *flow.Env, node *plan.Join, left, right flow.Operator, keySlots []*keyset.Slot,
) (flow.Spreader, error) {
	pairing, err := newPairing(env, node)
	if err != nil {
		return nil, err
	}
	inputs := [2]flow.Operator{left, right}
	return &boundedJoin{pairing: pairing, env: env, held: env.Reserve(), keySlots: keySlots, inputs: inputs}, nil
}

func (j *boundedJoin) Run(step *flow.Step, emit vector.Emit) error {
	return j.Spread(step, flow.PassOn, emit)
}

func (j *boundedJoin) Spread(step *flow.Step, next flow.Stage, emit vector.Emit) error {
	j.next, j.deliver = next, emit
	j.emit = func(batch *vector.Batch) error { return next(batch, emit) }
	build := func(emit vector.Emit) error {
		return flow.Spread(j.env, j.inputs[j.buildSide], step, flow.PassOn, emit)
	}
	probe := func(emit vector.Emit) error { return j.inputs[j.probeSide].Run(step, emit) }
	switch j.node.Algorithm {
	case plan.NestedLoopJoin:
		return j.nestedLoop(build, probe)
	case plan.BlockNestedLoopJoin:
		return j.blockLoop(build, probe, everyRow)
	case plan.IndexNestedLoopJoin:
		return j.indexLoop(probe)
	case plan.HashJoin, plan.HybridHashJoin:
		return j.hybridHash(build, probe, 0, func(block *vector.Batch) error { return j.probeWhole(block, step) })
	case plan.GraceHashJoin:
		return j.graceHash(build, probe)
	case plan.SortMergeJoin:
		return j.sortMerge(build, probe)
	default:
		return fmt.Errorf("internal error: %q is not a bounded join", j.node.Algorithm)
	}
}

// finder gives the candidates of each row of a probe batch. It is safe for concurrent use.
type finder func(probe *vector.Batch) candidates

// probeBlock pairs a block with every probe batch, on all workers, and then gives the block's own
// rows. side returns a batch's marks, and whether this block is the last that the batch meets.
func (j *boundedJoin) probeBlock(
	block markedRows, find finder, probe rowSource, side func(*vector.Batch) (markedRows, bool),
) error {
	workers := parallel.NewStreams(j.env.Settings.Workers, j.deliver)
	defer workers.Abandon()
	err := probe(func(batch *vector.Batch) error {
		rows, last := side(batch)
		return workers.Submit(func(give func(*vector.Batch) error) error {
			return j.probeBatch(rows, block, find, last, give)
		})
	})
	if err != nil {
		return err
	}
	if err := workers.Drain(); err != nil {
		return err
	}
	return j.finish(block, j.emit)
}

// probeBatch runs on a worker.
func (j *boundedJoin) probeBatch(rows, block markedRows, find finder, last bool, give vector.Emit) error {
	emit := func(batch *vector.Batch) error { return j.next(batch, give) }
	if err := j.pair(rows, block, find(rows.Batch), emit); err != nil || !last {
		return err
	}
	return j.finish(rows, emit)
}

// probeWhole is probeOnce for a hash join whose whole build side is in one block. The scans of the probe side are
// told its keys, and the workers that make the probe rows go on to probe with them.
func (j *boundedJoin) probeWhole(rows *vector.Batch, step *flow.Step) error {
	j.publishKeys(rows)
	find, err := j.hashed(rows)
	if err != nil {
		return err
	}
	block := j.marked(j.buildSide, rows)
	probe := func(batch *vector.Batch, give vector.Emit) error {
		return j.probeBatch(j.marked(j.probeSide, batch), block, find, true, give)
	}
	if err := flow.Spread(j.env, j.inputs[j.probeSide], step, probe, j.deliver); err != nil {
		return err
	}
	return flow.HandOut(j.env, func(emit vector.Emit) error { return j.finish(block, emit) }, j.next, j.deliver)
}

// probeOnce is probeBlock for a block that has every partner that the probe rows can have.
func (j *boundedJoin) probeOnce(block *vector.Batch, index indexer, probe rowSource) error {
	find, err := index(block)
	if err != nil {
		return err
	}
	return j.probeBlock(j.marked(j.buildSide, block), find, probe, func(batch *vector.Batch) (markedRows, bool) {
		return j.marked(j.probeSide, batch), true
	})
}

// indexer prepares the finder for a block of build rows.
type indexer func(block *vector.Batch) (finder, error)

// pile collects batches that will become one block.
type pile struct {
	batches []*vector.Batch
	rows    int
	// bytes counts the rows and the index that they will have.
	bytes int64
}

const (
	indexBytesPerRow = 16
	// maxBlockBytes keeps a block's row numbers and text offsets within 32 bits.
	maxBlockBytes = 2 << 30
)

func (p *pile) add(batch *vector.Batch) (bytes int64) {
	bytes = batch.Size() + indexBytesPerRow*int64(batch.Len)
	p.batches, p.rows, p.bytes = append(p.batches, batch), p.rows+batch.Len, p.bytes+bytes
	return bytes
}

// overBudget reports whether the join holds more build rows than it may.
func (j *boundedJoin) overBudget() bool { return !j.held.Fits(0) || j.held.Held() > maxBlockBytes }

// block empties a pile into one batch of the build side's columns.
func (j *boundedJoin) block(p *pile) *vector.Batch {
	batches := p.batches
	*p = pile{}
	return vector.Concat(plan.Types(j.node.Sides[j.buildSide].Columns()), batches)
}
