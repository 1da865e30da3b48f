package join

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// asofSorted is the ASOF join that answers at once, and corrects itself when a row's nearest partner changes.
//
// A row's place is its key and then its time, descending for a forward join. A left row's partner is then
// always the last right row before it. Entries start with a place and a flow.Mark, and go on with the rest.
type asofSorted struct {
	node   *plan.AsofJoin
	tagged *taggedInput
	// lefts has entries that end in a stored row: its time as a number, and what it carries.
	lefts flow.Multiset
	// rights has entries that end in an arrival number, with the stored row as value. If they can be retracted,
	// twins has an entry for each that ends in the stored row and the arrival number.
	rights, twins *state.SortedMap
	arrivals      *int64
	leftWidth     int
	output        *flow.Output
	// Scratch space.
	place, stored, entry []byte
}

const intKeyBytes = 8

func asofInput(node *plan.AsofJoin, left, right flow.Operator) *taggedInput {
	var sides [2]taggedSide
	for side, input := range [...]flow.Operator{left, right} {
		sides[side] = taggedSide{input, node.Sides[side], []*expr.Column{node.Times[side]}, node.Given(plan.Side(side))}
	}
	return newTaggedInput(node.Keys, sides)
}

func newAsofSorted(env *flow.Env, node *plan.AsofJoin, left, right flow.Operator) (flow.Operator, error) {
	tagged := asofInput(node, left, right)
	var shards []*asofSorted
	open := func(env *flow.Env, input flow.Operator) (_ flow.Operator, err error) {
		j := &asofSorted{
			node: node, tagged: tagged, arrivals: flow.Counter(env.Scope, "arrivals"),
			leftWidth: len(node.Given(plan.LeftSide)),
		}
		shards = append(shards, j)
		for i, store := range []**state.SortedMap{&j.lefts.SortedMap, &j.rights, &j.twins} {
			*store, err = env.Scope.SortedMap([...]string{"left", "right", "twins"}[i])
			if err != nil {
				return nil, err
			}
		}
		return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error { return j.run(step, input, emit) }), nil
	}
	operator, err := tagged.shard(env, flow.Keyed{Open: open})
	return flow.Keeping(operator, map[int]flow.Kept{
		int(plan.LeftSide):  keptAsof(node, plan.LeftSide, shards, (*asofSorted).showLefts),
		int(plan.RightSide): keptAsof(node, plan.RightSide, shards, (*asofSorted).showRights),
	}), err
}

func (j *asofSorted) run(step *flow.Step, input flow.Operator, emit vector.Emit) error {
	j.output = flow.NewOutput(plan.Types(j.node.Columns()), emit)
	err := input.Run(step, func(batch *vector.Batch) error {
		if err := j.tagged.each(batch, j.take); err != nil {
			return err
		}
		return cmp.Or(j.lefts.Trim(), j.rights.Trim(), j.twins.Trim())
	})
	if err != nil {
		return err
	}
	return j.output.Flush()
}

func (j *asofSorted) take(r *taggedRow) error {
	times := r.values[0]
	j.place = append(j.place[:0], r.key...)
	j.place = vector.AppendOrderedKey(j.place, r.values, []vector.Order{{Descending: j.node.Forward}}, r.index)
	var time int64 // of use only to the tolerance
	if j.node.Within > 0 {
		time = times.Ints[r.index]
	}
	j.stored = append(vector.AppendIntKey(j.stored[:0], time), r.carried...)
	switch {
	case r.side == plan.RightSide:
		return j.takeRight(r)
	case r.nullKey || times.IsNull(r.index):
		return j.give(r.kind, r.at, j.stored, nil)
	}
	partner, err := j.lastRight(r.key, j.bound(!j.node.Strict))
	if err == nil && j.node.Strategy == plan.AsofByRetraction {
		_, err = j.lefts.Change(j.bound(false), j.stored, r.kind)
	}
	if err != nil {
		return err
	}
	return j.give(r.kind, r.at, j.stored, j.ifNear(j.stored, partner))
}

// bound returns the start of the entries at the present place, or their end. It is valid until the next call.
func (j *asofSorted) bound(past bool) []byte {
	j.entry = append(append(j.entry[:0], j.place...), flow.Mark(past))
	return j.entry
}

// lastRight returns the last stored right row of a key below a bound, or nil.
func (j *asofSorted) lastRight(key, bound []byte) ([]byte, error) {
	_, stored, err := j.rights.Last(state.Range{Prefix: key, To: bound})
	return stored, err
}

// ifNear returns a stored right row, unless it is nil or too far from a stored left one.
func (j *asofSorted) ifNear(left, right []byte) []byte {
	if right == nil || !isWithin(j.node, vector.IntKey(left), vector.IntKey(right)) {
		return nil
	}
	return right
}

func (j *asofSorted) takeRight(r *taggedRow) error {
	if j.node.Strategy == plan.AsofByTable {
		return j.changeRight(r.kind)
	}
	before, err := j.lastRight(r.key, j.bound(true))
	before = bytes.Clone(before)
	if err == nil {
		err = j.changeRight(r.kind)
	}
	if err != nil {
		return err
	}
	after, err := j.lastRight(r.key, j.bound(true))
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	// The left rows from this place up to that of the next right row change partners.
	next, _, err := j.rights.First(state.Range{Prefix: r.key, From: j.bound(true)})
	if err != nil {
		return err
	}
	affected := state.Range{Prefix: r.key, From: j.bound(j.node.Strict)}
	if next != nil {
		affected.To = append(slices.Clone(next[:len(next)-intKeyBytes-1]), flow.Mark(j.node.Strict))
	}
	return j.correct(affected, r.at, before, after)
}

func (j *asofSorted) changeRight(kind vector.Kind) error {
	var arrival []byte
	twin := slices.Concat(j.bound(false), j.stored)
	if !kind.Retracts() {
		*j.arrivals++
		arrival = vector.AppendIntKey(nil, *j.arrivals)
		j.rights.Put(append(j.bound(false), arrival...), j.stored)
		if j.node.Sides[plan.RightSide].Props().Updating {
			j.twins.Put(append(twin, arrival...), nil)
		}
		return nil
	}
	found, _, err := j.twins.Last(state.Range{Prefix: twin})
	if found != nil {
		arrival = slices.Clone(found[len(twin):])
		j.twins.Delete(append(twin, arrival...))
		j.rights.Delete(append(j.bound(false), arrival...))
	}
	return err
}

// correct gives the left rows of a range another partner.
func (j *asofSorted) correct(affected state.Range, at vector.Position, before, after []byte) error {
	for cursor := flow.NewCursor(j.lefts.SortedMap, affected); ; {
		found, err := cursor.Next()
		if !found {
			return err
		}
		left, count := flow.CountedRow(cursor.Key, cursor.Value)
		was, is := j.ifNear(left, before), j.ifNear(left, after)
		if was == nil && is == nil {
			return nil // the rest are further still
		}
		goes, comes := vector.UpdateBefore, vector.UpdateAfter
		switch {
		case was != nil && is != nil && bytes.Equal(was[intKeyBytes:], is[intKeyBytes:]):
			continue
		case j.node.Kind == plan.Inner && (was == nil || is == nil):
			goes, comes = vector.Delete, vector.Insert
		}
		for range count {
			if err := cmp.Or(j.give(goes, at, left, was), j.give(comes, at, left, is)); err != nil {
				return err
			}
		}
	}
}

// give outputs a stored left row with a stored right one, or with nil.
func (j *asofSorted) give(kind vector.Kind, at vector.Position, left, right []byte) error {
	if right == nil && j.node.Kind == plan.Inner {
		return nil
	}
	vector.DecodeRow(j.output.Columns[:j.leftWidth], left[intKeyBytes:])
	appendPartner(j.output.Columns[j.leftWidth:], right[min(intKeyBytes, len(right)):], right != nil)
	j.output.EndChange(kind, at)
	return j.output.FlushIfFull()
}

// appendPartner adds an encoded row to some columns if it is paired, and otherwise NULLs.
func appendPartner(columns []*vector.Vector, row []byte, paired bool) {
	if paired {
		vector.DecodeRow(columns, row)
		return
	}
	for _, column := range columns {
		column.AppendNull()
	}
}
