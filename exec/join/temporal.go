package join

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// temporalJoin pairs each left row with the version of its key that was valid at the row's time.
//
// The rows of both sides wait in logs until the watermark passes them, and are then taken in order
// of time, versions first. So each key needs only its current version, however many it has had. A
// version that comes after the watermark has passed it takes effect at once, unless a later one has.
// The rows that are due are taken by shards of the keys (temporal_shard.go).
type temporalJoin struct {
	env    *flow.Env
	node   *plan.Join
	inputs [2]flow.Operator
	// shapes end in a column for the row's kind.
	shapes [2]*streamShape
	// times has the place of each input's time column.
	times  [2]int
	round  streamRound
	shards []*temporalShard
	// These are for an ASOF join. With strict, a version is not yet valid at its own time. Unless lifetime is 0,
	// the condition refuses a version after so long. swept is the watermark at which those were last deleted.
	strict          bool
	lifetime, swept int64

	due      []dueRow
	dueBytes int

	// These are for the step under way. The rows below the clock's time have been taken.
	emit      vector.Emit
	watermark flow.Watermark
	clock     flow.Follower
}

// dueRow is a row that the watermark has passed, or that does not wait for it.
type dueRow struct {
	record []byte
	time   int64
	at     vector.Position
	side   plan.Side
	// hasVersion is set on a left row that is one of the candidates.
	hasVersion bool
}

func newTemporalJoin(env *flow.Env, node *plan.Join, left, right flow.Operator) (j *temporalJoin, err error) {
	j = &temporalJoin{env: env, node: node, round: newStreamRound(env), swept: flow.BeforeTime}
	for side, time := range [...]*expr.Column{node.AsOf, node.Stores[plan.RightSide].Version} {
		j.shapes[side] = newStreamShape(node, plan.Side(side), &expr.Column{Of: types.TinyInt})
		j.times[side] = plan.IndexOf(node.Sides[side].Columns(), time.ID)
		j.round.logs[side], err = openStreamLog(env, plan.Side(side), j.shapes[side].layout, node.Stores[side].Span,
			rowlog.Options{Timed: true})
		if err != nil {
			return nil, err
		}
	}
	if node.Sides[plan.RightSide].Props().Updating {
		right = withoutReplacedRows(right, j.shapes[plan.RightSide].places[:len(node.Keys)])
	}
	j.inputs = [2]flow.Operator{left, right}
	return j, j.openShards()
}

// withoutReplacedRows leaves out each -U whose +U has the same key: the old version stays valid until
// the new one's time. Any other retraction deletes its version.
func withoutReplacedRows(input flow.Operator, key []int) flow.Operator {
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		var held *vector.Batch // a -U that ended its batch
		replaces := func(old *vector.Batch, i int, next *vector.Batch, k int) bool {
			return next.Kind(k) == vector.UpdateAfter && vector.CompareRows(old.Pick(key), i, next.Pick(key), k) == 0
		}
		err := input.Run(step, func(batch *vector.Batch) error {
			if held != nil && !replaces(held, 0, batch, 0) {
				if err := emit(held); err != nil {
					return err
				}
			}
			held = nil
			kept := make([]int32, 0, batch.Len)
			for i := range batch.Len {
				switch before := batch.Kind(i) == vector.UpdateBefore; {
				case before && i == batch.Len-1:
					held = batch.Slice(i, i+1)
				case !before || !replaces(batch, i, batch, i+1):
					kept = append(kept, int32(i))
				}
			}
			if len(kept) == 0 {
				return nil
			}
			return emit(batch.Take(kept))
		})
		if err != nil || held == nil {
			return err
		}
		return emit(held)
	})
}

// Run takes in the step's rows, and joins the left rows that the watermark passes.
func (j *temporalJoin) Run(step *flow.Step, emit vector.Emit) error {
	j.emit = emit
	j.watermark = step.Watermark(j.node.InputClock())
	j.clock = j.watermark.Follow()
	err := flow.Zip(step, j.inputs[plan.LeftSide], j.inputs[plan.RightSide], func(left, right *vector.Batch) error {
		if !j.round.receive(left, right) {
			return nil
		}
		return j.runRound(j.watermark.Before(j.round.last))
	})
	if err != nil {
		return err
	}
	return j.runRound(j.watermark.End())
}

// admit adds a batch to the round. A row without a time is older than every version, and does not wait.
func (j *temporalJoin) admit(side plan.Side, input *vector.Batch) error {
	column := input.Columns[j.times[side]]
	times, kinds, waits := slices.Clone(column.Ints), make([]int64, input.Len), make([]bool, input.Len)
	clock := j.clock
	for i, at := range input.Positions {
		if column.IsNull(i) {
			times[i] = flow.BeforeTime
		} else if j.strict && side == plan.LeftSide {
			times[i]--
		}
		kinds[i], waits[i] = int64(input.Kind(i)), times[i] >= clock.Before(at) && !column.IsNull(i)
	}
	batch := input.WithColumns(append(input.Pick(j.shapes[side].places), vector.FromInts(kinds)))
	j.round.add(side, batch, make([]rowlog.Hash, input.Len), times, waits)
	return nil
}

// runRound takes the round's rows that do not wait, and in their turns those due below until.
func (j *temporalJoin) runRound(until int64) error {
	if err := j.round.admit(j.admit); err != nil {
		return err
	}
	if err := j.round.pack(); err != nil {
		return err
	}
	var chosen [2][]int32
	for side, s := range j.round.sides {
		for row, waits := range s.kept {
			if !waits {
				chosen[side] = append(chosen[side], int32(row))
			}
		}
	}
	j.round.arrivals = j.round.merge(j.round.arrivals, plan.LeftSide, chosen)
	dues, err := j.round.dues(j.watermark, [2]bool{true, true}, plan.RightSide, j.clock.Now, until)
	if err != nil {
		return err
	}
	for _, a := range j.round.arrivals {
		if err := dues.until(j.watermark.Before(a.at), j.addDue); err != nil {
			return err
		}
		row := j.round.row(&a)
		if err := j.addDue(&expiredRow{row: row, side: a.side, expiry: row.Expiry(), at: a.at}); err != nil {
			return err
		}
	}
	if err := dues.until(until, j.addDue); err != nil {
		return err
	}
	j.clock.Before(j.round.last)
	j.clock.Now = until
	if err := j.takeDue(); err != nil {
		return err
	}
	if err := j.sweep(until); err != nil {
		return err
	}
	return j.round.end([2]int64{until, until}, 0)
}

// sweep deletes the versions that no row can use any more. It does so once in a lifetime, and so looks at each
// version twice at most.
func (j *temporalJoin) sweep(watermark int64) error {
	floor := flow.Shift(watermark, -j.lifetime)
	if j.lifetime == 0 || floor <= j.swept {
		return nil
	}
	j.swept = watermark
	for _, shard := range j.shards {
		if err := shard.sweep(floor); err != nil {
			return err
		}
	}
	return nil
}

func (j *temporalJoin) addDue(e *expiredRow) error {
	j.due = append(j.due, dueRow{record: e.row.Record(), time: e.expiry, at: e.at, side: e.side})
	j.dueBytes += len(e.row.Record())
	if len(j.due) < roundRows && j.dueBytes < vector.BatchBytes {
		return nil
	}
	return j.takeDue()
}
