package join

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// taggedInput is both sides of a join as one input, which flow.Shard can split by key. It is for the joins
// that keep their rows in sorted maps. At equal positions the right side's rows come first.
//
// Its columns are the keys, some values that the join compares, the side, and the rest of the row, encoded.
type taggedInput struct {
	inputs [2]flow.Operator
	types  []types.Type
	keys   []plan.JoinKey
	// shared has the places in each side of the keys and the values, and carried those of the rest.
	shared, carried [2][]int
}

// taggedSide is what a taggedInput takes of one side. Both have as many values, which are stored alike.
type taggedSide struct {
	input           flow.Operator
	node            plan.Node
	values, carried []*expr.Column
}

func newTaggedInput(keys []plan.JoinKey, sides [2]taggedSide) *taggedInput {
	t := &taggedInput{keys: keys}
	for side, s := range sides {
		var shared []*expr.Column
		for _, key := range keys {
			shared = append(shared, key.Columns[side])
		}
		shared = append(shared, s.values...)
		layout := s.node.Columns()
		t.shared[side], t.carried[side] = plan.Indexes(layout, shared), plan.Indexes(layout, s.carried)
		t.inputs[side], t.types = s.input, append(plan.Types(shared), types.TinyInt, types.Bytes)
	}
	return t
}

// shard runs a keyed operator over the input, on all workers.
func (t *taggedInput) shard(env *flow.Env, keyed flow.Keyed) (flow.Operator, error) {
	keyed.Input = t.types
	for place := range t.keys {
		keyed.Key = append(keyed.Key, place)
	}
	return flow.Shard(env, keyed, t)
}

func (t *taggedInput) Run(step *flow.Step, emit vector.Emit) error {
	return flow.Zip(step, t.inputs[plan.RightSide], t.inputs[plan.LeftSide], func(right, left *vector.Batch) error {
		return emit(t.merge([2]*vector.Batch{left, right}))
	})
}

func (t *taggedInput) merge(batches [2]*vector.Batch) *vector.Batch {
	var next, end [2]int
	var carried [2][]*vector.Vector
	for side, batch := range batches {
		if batch != nil {
			end[side], carried[side] = batch.Len, batch.Pick(t.carried[side])
		}
	}
	merged := vector.NewBatch(t.types, end[0]+end[1])
	sides, rows := merged.Columns[len(t.types)-2], merged.Columns[len(t.types)-1]
	for next != end {
		side := plan.RightSide
		if next[1] == end[1] || next[0] < end[0] && batches[0].Positions[next[0]] < batches[1].Positions[next[1]] {
			side = plan.LeftSide
		}
		batch, row := batches[side], next[side]
		next[side]++
		for i, place := range t.shared[side] {
			merged.Columns[i].AppendRange(batch.Columns[place], row, row+1)
		}
		sides.AppendInt(int64(side))
		rows.Data = vector.AppendRow(rows.Data, carried[side], row)
		rows.EndBytes()
		merged.EndChange(batch.Kind(row), batch.Positions[row])
	}
	return merged
}

// taggedRow is a row of a taggedInput.
type taggedRow struct {
	side plan.Side
	kind vector.Kind
	at   vector.Position
	// key is as vector.AppendKey encodes it, and carried as vector.AppendRow does.
	key, carried []byte
	// nullKey is set if the key has a NULL that matches nothing.
	nullKey bool
	// The row's values are at index in these.
	values []*vector.Vector
	index  int
}

// each visits the rows of one of the input's batches. What visit gets is valid only during the call.
func (t *taggedInput) each(batch *vector.Batch, visit func(*taggedRow) error) error {
	last := len(batch.Columns) - 1
	keys, r := batch.Columns[:len(t.keys)], taggedRow{values: batch.Columns[len(t.keys) : last-1]}
	for i := range batch.Len {
		r.side, r.kind, r.at = plan.Side(batch.Columns[last-1].Ints[i]), batch.Kind(i), batch.Positions[i]
		r.key, r.carried = vector.AppendKey(r.key[:0], keys, i), batch.Columns[last].Bytes(i)
		r.nullKey, r.index = keyIsNull(t.keys, keys, i), i
		if err := visit(&r); err != nil {
			return err
		}
	}
	return nil
}
