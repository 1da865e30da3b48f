package join

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// thresholdJoin passes the rows whose value is within bounds that change, as an average does.
//
// A symmetric join would retract every passing row for the old bounds and give it again for the new. This keeps
// the rows in order of key and value, and visits only those between the two.
type thresholdJoin struct {
	node *plan.Join
	// The rows are the left side of tagged, and the bounds its right. The values are a low and a high one.
	tagged *taggedInput
	rows   flow.Multiset
	// bounds has, for each key, the stretch of rows that pass.
	bounds *state.Map
	output *flow.Output
	entry  []byte
}

// stretch is the entries from one up to, but without, another. It is empty unless from is below to.
type stretch struct{ from, to []byte }

// aboveEveryValue follows a key in a bound that is above all its entries.
const aboveEveryValue = 0xff

func newThresholdJoin(env *flow.Env, node *plan.Join, inputs [2]flow.Operator) (flow.Operator, error) {
	rows, bounds, band := node.Build, node.Build.Other(), node.Band
	keys := slices.Clone(node.Keys)
	for i, key := range keys {
		keys[i].Columns = [2]*expr.Column{key.Columns[rows], key.Columns[bounds]}
	}
	layout := node.Sides[bounds].Columns()
	changes := withoutReplacedRows(inputs[bounds], plan.Indexes(layout, node.KeyColumns(bounds)))
	tagged := newTaggedInput(keys, [2]taggedSide{
		{inputs[rows], node.Sides[rows], []*expr.Column{band.Column, band.Column}, node.Columns()},
		{changes, node.Sides[bounds], []*expr.Column{cmp.Or(band.Low, band.High), cmp.Or(band.High, band.Low)}, nil},
	})
	return tagged.shard(env, flow.Keyed{Open: func(env *flow.Env, input flow.Operator) (_ flow.Operator, err error) {
		j := &thresholdJoin{node: node, tagged: tagged}
		j.rows.SortedMap, err = env.Scope.SortedMap("rows")
		if err == nil {
			j.bounds, err = env.Scope.Map("bounds")
		}
		return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error { return j.run(step, input, emit) }), err
	}})
}

func (j *thresholdJoin) run(step *flow.Step, input flow.Operator, emit vector.Emit) error {
	j.output = flow.NewOutput(plan.Types(j.node.Columns()), emit)
	err := input.Run(step, func(batch *vector.Batch) error {
		return cmp.Or(j.tagged.each(batch, j.take), j.rows.Trim(), j.bounds.Trim())
	})
	if err != nil {
		return err
	}
	return j.output.Flush()
}

func (j *thresholdJoin) take(r *taggedRow) error {
	isNull := r.values[0].IsNull(r.index) || r.values[1].IsNull(r.index)
	if r.nullKey || isNull && r.side == plan.LeftSide {
		return nil
	}
	passing, err := j.passing(r.key)
	switch {
	case err != nil:
		return err
	case r.side == plan.RightSide && (isNull || r.kind.Retracts()):
		return j.move(r, passing, stretch{})
	case r.side == plan.RightSide:
		return j.move(r, passing, j.stretchOf(r))
	}
	j.entry = append(vector.AppendKey(append(j.entry[:0], r.key...), r.values[:1], r.index), flow.Mark(false))
	_, err = j.rows.Change(j.entry, r.carried, r.kind)
	if err != nil || bytes.Compare(j.entry, passing.from) < 0 || bytes.Compare(j.entry, passing.to) >= 0 {
		return err
	}
	return j.output.AddEncoded(r.kind, r.carried, r.at)
}

// passing returns a key's stretch, which is valid until that is next changed.
func (j *thresholdJoin) passing(key []byte) (stretch, error) {
	stored, _, err := j.bounds.Get(key)
	length, width := binary.Uvarint(stored)
	return stretch{stored[width:][:length], stored[width:][length:]}, err
}

func (j *thresholdJoin) stretchOf(r *taggedRow) stretch {
	band, s := j.node.Band, stretch{slices.Clone(r.key), append(slices.Clone(r.key), aboveEveryValue)}
	if band.Low != nil {
		s.from = append(vector.AppendKey(s.from, r.values[:1], r.index), flow.Mark(band.OpenLow))
	}
	if band.High != nil {
		s.to = append(vector.AppendKey(s.to[:len(r.key)], r.values[1:], r.index), flow.Mark(!band.OpenHigh))
	}
	return s
}

func (j *thresholdJoin) move(r *taggedRow, before, after stretch) error {
	if err := j.giveOutside(vector.Delete, r.at, before, after); err != nil {
		return err
	}
	if err := j.giveOutside(vector.Insert, r.at, after, before); err != nil {
		return err
	}
	if after.to == nil {
		j.bounds.Delete(r.key)
		return nil
	}
	j.entry = append(append(binary.AppendUvarint(j.entry[:0], uint64(len(after.from))), after.from...), after.to...)
	j.bounds.Put(r.key, j.entry)
	return nil
}

// giveOutside gives the rows of a stretch that are not in another.
func (j *thresholdJoin) giveOutside(kind vector.Kind, at vector.Position, within, other stretch) error {
	if bytes.Compare(other.from, other.to) >= 0 {
		return j.give(kind, at, within)
	}
	below := stretch{within.from, slices.MinFunc([][]byte{within.to, other.from}, bytes.Compare)}
	if err := j.give(kind, at, below); err != nil {
		return err
	}
	return j.give(kind, at, stretch{slices.MaxFunc([][]byte{within.from, other.to}, bytes.Compare), within.to})
}

func (j *thresholdJoin) give(kind vector.Kind, at vector.Position, s stretch) error {
	if bytes.Compare(s.from, s.to) >= 0 {
		return nil
	}
	for cursor := flow.NewCursor(j.rows.SortedMap, state.Range{From: s.from, To: s.to}); ; {
		found, err := cursor.Next()
		if !found {
			return err
		}
		row, count := flow.CountedRow(cursor.Key, cursor.Value)
		for range count {
			if err := j.output.AddEncoded(kind, row, at); err != nil {
				return err
			}
		}
	}
}
