package join

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/rowlog"
)

// temporalJoin pairs each left row with the version of its key that was valid at the row's time.
//
// The rows of both sides wait in logs until the watermark passes them, and are then taken in order
// of time, versions first. So each key needs only its current version, however many it has had. A
// version that comes after the watermark has passed it takes effect at once, unless a later one has.
type temporalJoin struct {
	env    *flow.Env
	node   *plan.Join
	inputs [2]flow.Operator
	// shapes end in a column for the row's kind.
	shapes [2]*streamShape
	// times has the place of each input's time column.
	times [2]int
	round streamRound
	// current has each key's version: its time, then its record.
	current *state.Map

	due        []dueRow
	dueBytes   int
	candidates *streamCandidates
	output     *streamOutput

	// These are for the step under way. The rows below the clock's time have been taken.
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
	j = &temporalJoin{env: env, node: node, round: newStreamRound(env)}
	for side, time := range [...]*expr.Column{node.AsOf, node.Stores[plan.RightSide].Version} {
		j.shapes[side] = newStreamShape(node, plan.Side(side), &expr.Column{Of: types.TinyInt})
		j.times[side] = plan.IndexOf(node.Sides[side].Columns(), time.ID)
		j.round.logs[side], err = openStreamLog(env, plan.Side(side), j.shapes[side].layout, node.Stores[side].Span,
			rowlog.Options{Timed: true})
		if err != nil {
			return nil, err
		}
	}
	j.inputs = [2]flow.Operator{left, withoutReplacedRows(right, j.shapes[plan.RightSide].places[:len(node.Keys)])}
	j.output = newStreamOutput(env, newStreamPairs(j.shapes, node.Columns()), nil)
	j.candidates, err = newStreamCandidates(env, node, j.shapes)
	if err != nil {
		return nil, err
	}
	j.current, err = env.Scope.Map("versions")
	return j, err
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
	defer j.output.begin(emit)()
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
	for _, s := range j.round.sides {
		s.heads = append(s.heads, make([]rowlog.Ref, len(s.refs))...)
		for row, waits := range s.kept {
			if !waits {
				s.chosen = append(s.chosen, int32(row))
			}
		}
	}
	j.round.merge(plan.LeftSide)
	dues := j.round.dues(j.watermark, [2]bool{true, true}, plan.RightSide, j.clock.Now, until)
	for _, a := range j.round.arrivals {
		if err := dues.until(j.watermark.Before(a.at), j.addDue); err != nil {
			return err
		}
		if err := j.addDue(j.round.row(&a), a.side, a.at); err != nil {
			return err
		}
	}
	if err := dues.until(until, j.addDue); err != nil {
		return err
	}
	j.clock.Before(j.round.last)
	j.clock.Now = until
	if err := cmp.Or(j.takeDue(), j.output.flush()); err != nil {
		return err
	}
	return j.round.end([2]int64{until, until}, 0)
}

func (j *temporalJoin) addDue(row rowlog.Row, side plan.Side, at vector.Position) error {
	j.due = append(j.due, dueRow{record: row.Record(), time: row.Expiry(), at: at, side: side})
	j.dueBytes += len(row.Record())
	if len(j.due) < roundRows && j.dueBytes < vector.BatchBytes {
		return nil
	}
	return j.takeDue()
}

// dueColumns is one side's due rows' keys and kinds.
type dueColumns struct {
	keys  []*vector.Vector
	kinds []int64
}

func (j *temporalJoin) unpackDue(side plan.Side) dueColumns {
	var records [][]byte
	for _, row := range j.due {
		if row.side == side {
			records = append(records, row.record)
		}
	}
	shape := j.shapes[side]
	columns := dueColumns{kinds: shape.layout.Column(len(shape.columns), records).Ints}
	for k := range j.node.Keys {
		columns.keys = append(columns.keys, shape.layout.Column(k, records))
	}
	return columns
}

// takeDue applies the due versions and joins the due left rows, in order.
func (j *temporalJoin) takeDue() error {
	sides := [2]dueColumns{j.unpackDue(plan.LeftSide), j.unpackDue(plan.RightSide)}
	for _, side := range sides {
		err := j.current.Prefetch(len(side.kinds), func(dst []byte, i int) []byte {
			return vector.AppendKey(dst, side.keys, i)
		})
		if err != nil {
			return err
		}
	}
	var key []byte
	var taken [2]int
	joined, leftKinds := 0, sides[plan.LeftSide].kinds
	for i := range j.due {
		row := &j.due[i]
		columns, n := sides[row.side], taken[row.side]
		taken[row.side]++
		if !streamKeyIsNull(j.node, columns.keys, n) {
			key = vector.AppendKey(key[:0], columns.keys, n)
			if err := j.takeRow(row, key, vector.Kind(columns.kinds[n])); err != nil {
				return err
			}
		}
		if j.candidates.full() || i == len(j.due)-1 {
			var err error
			leftKinds, err = j.emitResults(j.due[joined:i+1], leftKinds)
			if err != nil {
				return err
			}
			joined = i + 1
		}
	}
	clear(j.due)
	j.due, j.dueBytes = j.due[:0], 0
	return cmp.Or(j.output.err, j.current.Trim(), j.env.Context.Err())
}

// takeRow applies a version, or makes a left row and its version a candidate.
func (j *temporalJoin) takeRow(row *dueRow, key []byte, kind vector.Kind) error {
	const timeBytes = 8
	version, found, err := j.current.Get(key)
	switch {
	case err != nil:
		return err
	case found && vector.IntKey(version) > row.time:
	case row.side == plan.LeftSide:
		row.hasVersion = found
		if found {
			j.candidates.add(plan.LeftSide, row.record, bytes.Clone(version[timeBytes:]))
		}
	case !kind.Retracts():
		j.current.Put(key, append(vector.AppendIntKey(nil, row.time), row.record...))
	case found:
		// Another row may have taken the key over, as when an UPDATE shifts keys.
		shape := j.shapes[plan.RightSide]
		if shape.layout.Agree(row.record, shape.layout, version[timeBytes:], len(shape.columns)) {
			j.current.Delete(key)
		}
	}
	return nil
}

// emitResults emits the results of the left rows among rows. kinds starts with the kinds of those rows, and
// the rest of it is returned.
func (j *temporalJoin) emitResults(rows []dueRow, kinds []int64) ([]int64, error) {
	matched, err := j.candidates.test()
	if err != nil {
		return nil, err
	}
	versions := j.candidates.records[plan.RightSide]
	for _, row := range rows {
		if row.side != plan.LeftSide {
			continue
		}
		switch kind, paired := vector.Kind(kinds[0]), row.hasVersion && matched[0]; {
		case paired && j.node.Kind != plan.Anti:
			j.output.add(kind, row.at, plan.LeftSide, row.record, versions[0])
		case !paired && j.node.Kind.Preserves(plan.LeftSide):
			j.output.addAlone(kind, row.at, plan.LeftSide, row.record)
		}
		kinds = kinds[1:]
		if row.hasVersion {
			matched, versions = matched[1:], versions[1:]
		}
	}
	j.candidates.reset()
	return kinds, nil
}
