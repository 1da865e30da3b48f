package join

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// lastInstant is the latest expiry. Only the end of the input passes it.
const lastInstant = flow.AfterTime - 1

// symmetricSide is one input of a symmetric join, and what is done with its rows.
type symmetricSide struct {
	side  plan.Side
	input flow.Operator
	shape *streamShape
	log   *rowlog.Log

	// stores is false for the stream of a broadcast or lookup join.
	stores bool
	// timed rows are freed by the watermark: at their expiry, or without one when the input ends.
	timed  bool
	expiry *expr.Program
	// ttl frees rows that are not timed, unless it is 0.
	ttl time.Duration

	// preserved rows come out padded when they have no partner: timed ones when they are freed, and
	// others at once, to be retracted if a partner comes.
	preserved bool
	// counted rows know whether they have partners, and how many if those can be retracted.
	counted, partnersRetract bool
	// refusesDuplicates is set for a single-value store of an append-only stream. An updating input
	// is not checked, since it may have two rows under a key while an UPDATE shifts keys.
	refusesDuplicates bool
	// onePerKey is set when only the existence of a key matters, so that its other rows need not be kept.
	onePerKey bool
	// settles is set when a row's first partner decides for good whether it comes out. It is then freed.
	settles bool

	// Scratch space.
	hashes   []uint64
	keys     []rowlog.Hash
	expiries []int64
	kept     []bool
}

func newSymmetricSide(
	env *flow.Env, node *plan.Join, side plan.Side, input flow.Operator,
) (s *symmetricSide, err error) {
	store, updating := node.Stores[side], node.Sides[side].Props().Updating
	existential := node.Kind == plan.Semi || node.Kind == plan.Anti
	s = &symmetricSide{
		side: side, input: input, shape: newStreamShape(node, side), preserved: node.Kind.Preserves(side),
		partnersRetract: node.Sides[side.Other()].Props().Updating,
	}
	s.counted = s.preserved || existential && side == plan.LeftSide
	switch {
	case node.Algorithm == plan.BroadcastHashJoin:
		s.stores = side == node.Build
		s.timed = s.stores && s.preserved
	case node.Algorithm == plan.LookupJoin && side == plan.LeftSide:
	case store.Expiry != nil:
		s.stores, s.timed, s.refusesDuplicates = true, true, store.Unique && !updating
		s.expiry, err = expr.Compile(store.Expiry, node.Sides[side].Columns(), env.Functions)
		if err != nil {
			return nil, err
		}
	default:
		s.stores, s.ttl, s.refusesDuplicates = true, store.TTL, store.Unique && !updating
	}
	s.onePerKey = existential && side == plan.RightSide && node.Condition == nil && !updating && s.ttl == 0
	s.settles = existential && side == plan.LeftSide && !updating && !s.partnersRetract && !s.refusesDuplicates
	s.log, err = openStreamLog(env, side, s.shape.layout, cmp.Or(s.ttl, store.Span), rowlog.Options{
		Timed: s.timed || s.ttl > 0, IndexRecords: s.stores && updating && !store.Unique,
	})
	return s, err
}

// waits reports whether the side's padded rows wait for the watermark.
func (s *symmetricSide) waits() bool { return s.preserved && s.timed }

// admit adds a batch to the round. A row is kept if a later one may need it, or it waits to be padded.
func (j *symmetricJoin) admit(side plan.Side, input *vector.Batch) error {
	s := j.sides[side]
	batch := input.WithColumns(input.Pick(s.shape.places))
	j.hashKeys(s, batch)
	s.kept = slices.Grow(s.kept[:0], batch.Len)[:batch.Len]
	for i, key := range s.keys {
		s.kept[i] = s.stores && (key != rowlog.NoKey || s.waits()) && !batch.Kind(i).Retracts()
	}
	s.expiries = s.expiries[:0]
	switch {
	case s.expiry != nil:
		if err := j.findExpiries(s, input); err != nil {
			return err
		}
	case s.timed:
		s.expiries = slices.Repeat([]int64{lastInstant}, batch.Len)
	case s.ttl > 0:
		s.expiries = slices.Repeat([]int64{j.step.Now.UnixMicro() + s.ttl.Microseconds()}, batch.Len)
	}
	j.round.add(s.side, batch, s.keys, s.expiries, s.kept)
	return nil
}

func (j *symmetricJoin) hashKeys(s *symmetricSide, batch *vector.Batch) {
	keys := batch.Columns[:len(j.node.Keys)]
	s.hashes = vector.Hash(s.hashes, keys, batch.Len)
	s.keys = slices.Grow(s.keys[:0], batch.Len)[:batch.Len]
	for i, hash := range s.hashes {
		s.keys[i] = rowlog.HashOf(hash)
	}
	if slices.ContainsFunc(keys, func(key *vector.Vector) bool { return key.Nulls != nil }) {
		for i := range s.keys {
			if keyIsNull(j.node.Keys, keys, i) {
				s.keys[i] = rowlog.NoKey
			}
		}
	}
}

// findExpiries does not keep a row whose last partner has already come, though it may yet find one.
func (j *symmetricJoin) findExpiries(s *symmetricSide, input *vector.Batch) error {
	expiries, err := s.expiry.Eval(input)
	if err != nil {
		return err
	}
	s.expiries = append(s.expiries, expiries.Ints[:input.Len]...)
	end := j.watermark.End()
	for i, expiry := range s.expiries {
		switch {
		case expiries.IsNull(i):
			s.keys[i], s.kept[i], s.expiries[i] = rowlog.NoKey, false, j.watermark.Start
		case expiry > lastInstant:
			s.expiries[i] = lastInstant
		case expiry < end && expiry < j.watermark.Before(input.Positions[i]):
			s.kept[i] = false
		}
	}
	return nil
}
