package join

import (
	"cmp"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// temporalShard has the versions of one shard of the keys, and takes the due rows that have those keys.
type temporalShard struct {
	*temporalJoin
	// current has each key's version: its time, then its record.
	current    *state.Map
	rows       []dueRow
	candidates streamCandidates
	output     *streamOutput
	// copies has the versions of the candidates, until the output is flushed.
	copies, version []byte
}

func (j *temporalJoin) openShards() error {
	candidates, err := newStreamCandidates(j.env, j.node, j.shapes)
	if err != nil {
		return err
	}
	count, key := flow.ShardCount(j.env), plan.Types(j.node.KeyColumns(plan.RightSide))
	newRoute := func() state.Route {
		router := flow.NewKeyRouter(key, count)
		return func(_ string, key, _ []byte) int { return router.Shard(key) }
	}
	for _, scope := range j.env.Scope.Shards(count, newRoute) {
		current, err := scope.Map("versions")
		if err != nil {
			return err
		}
		j.shards = append(j.shards, &temporalShard{
			temporalJoin: j, current: current, candidates: *candidates,
			output: newStreamOutput(j.env, newStreamPairs(j.shapes, j.node.Columns()), nil),
		})
	}
	return nil
}

// dueColumns is the keys and kinds of one side's due rows.
type dueColumns struct {
	keys  []*vector.Vector
	kinds []int64
}

func (j *temporalJoin) unpack(rows []dueRow, side plan.Side) dueColumns {
	records := make([][]byte, 0, len(rows))
	for i := range rows {
		if rows[i].side == side {
			records = append(records, rows[i].record)
		}
	}
	shape := j.shapes[side]
	columns := dueColumns{kinds: shape.layout.Column(len(shape.columns), records).Ints}
	for k := range j.node.Keys {
		columns.keys = append(columns.keys, shape.layout.Column(k, records))
	}
	return columns
}

// takeDue deals the due rows out to the shards, which take them.
func (j *temporalJoin) takeDue() error {
	defer func() {
		clear(j.due)
		j.due, j.dueBytes = j.due[:0], 0
	}()
	if len(j.due) == 0 {
		return nil
	}
	if len(j.shards) == 1 {
		return j.shards[0].take(j.due, j.emit)
	}
	var hashes [2][]uint64
	for _, side := range streamSides {
		columns := j.unpack(j.due, side)
		hashes[side] = vector.Hash(nil, columns.keys, len(columns.kinds))
	}
	positions := make([]vector.Position, len(j.due))
	for i, row := range j.due {
		s := j.shards[flow.ShardOf(hashes[row.side][0], len(j.shards))]
		hashes[row.side], positions[i], row.at = hashes[row.side][1:], row.at, flow.Number(i, row.at)
		s.rows = append(s.rows, row)
	}
	return flow.RunShards(j.env, len(j.shards), positions, func(shard int, emit vector.Emit) error {
		s := j.shards[shard]
		err := s.take(s.rows, emit)
		clear(s.rows)
		s.rows = s.rows[:0]
		return err
	}, j.emit)
}

// take applies the versions among due rows and joins the left ones, in order.
func (s *temporalShard) take(rows []dueRow, emit vector.Emit) error {
	defer s.output.begin(emit)()
	sides := [2]dueColumns{s.unpack(rows, plan.LeftSide), s.unpack(rows, plan.RightSide)}
	for _, side := range sides {
		if err := flow.Prefetch(s.current, side.keys, len(side.kinds)); err != nil {
			return err
		}
	}
	var key []byte
	var taken [2]int
	joined, leftKinds := 0, sides[plan.LeftSide].kinds
	for i := range rows {
		row := &rows[i]
		columns, n := sides[row.side], taken[row.side]
		taken[row.side]++
		if !keyIsNull(s.node.Keys, columns.keys, n) {
			key = vector.AppendKey(key[:0], columns.keys, n)
			if err := s.takeRow(row, key, vector.Kind(columns.kinds[n])); err != nil {
				return err
			}
		}
		if s.candidates.full() || i == len(rows)-1 {
			var err error
			leftKinds, err = s.emitResults(rows[joined:i+1], leftKinds)
			if err != nil {
				return err
			}
			joined = i + 1
		}
	}
	return cmp.Or(s.output.flush(), s.current.Trim(), s.env.Context.Err())
}

// takeRow applies a version, or makes a left row and its version a candidate.
func (s *temporalShard) takeRow(row *dueRow, key []byte, kind vector.Kind) error {
	const timeBytes = 8
	version, found, err := s.current.Get(key)
	switch {
	case err != nil:
		return err
	case found && vector.IntKey(version) > row.time:
	case row.side == plan.LeftSide:
		row.hasVersion = found
		if found {
			start := len(s.copies)
			s.copies = append(s.copies, version[timeBytes:]...)
			s.candidates.add(plan.LeftSide, row.record, s.copies[start:])
		}
	case !kind.Retracts():
		s.version = append(vector.AppendIntKey(s.version[:0], row.time), row.record...)
		s.current.Put(key, s.version)
	case found:
		// Another row may have taken the key over, as when an UPDATE shifts keys.
		shape := s.shapes[plan.RightSide]
		if shape.layout.Agree(row.record, shape.layout, version[timeBytes:], len(shape.columns)) {
			s.current.Delete(key)
		}
	}
	return nil
}

// emitResults emits the results of the left rows among rows. kinds starts with the kinds of those rows, and
// the rest of it is returned.
func (s *temporalShard) emitResults(rows []dueRow, kinds []int64) ([]int64, error) {
	matched, err := s.candidates.test()
	if err != nil {
		return nil, err
	}
	versions := s.candidates.records[plan.RightSide]
	for _, row := range rows {
		if row.side != plan.LeftSide {
			continue
		}
		s.output.causes++
		switch kind, paired := vector.Kind(kinds[0]), row.hasVersion && matched[0]; {
		case paired && s.node.Kind != plan.Anti:
			s.output.add(kind, row.at, plan.LeftSide, row.record, versions[0])
		case !paired && s.node.Kind.Preserves(plan.LeftSide):
			s.output.addAlone(kind, row.at, plan.LeftSide, row.record)
		}
		kinds = kinds[1:]
		if row.hasVersion {
			matched, versions = matched[1:], versions[1:]
		}
	}
	s.candidates.reset()
	err = s.output.flush()
	s.copies = s.copies[:0]
	return kinds, err
}

// sweep deletes the versions whose times are below a floor.
func (s *temporalShard) sweep(floor int64) error {
	return flow.DeleteWhere(s.env.Scope, s.current, func(version []byte) bool { return vector.IntKey(version) < floor },
		func([]byte) error { return nil })
}
