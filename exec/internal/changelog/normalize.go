// Package changelog holds the operators that reshape a changelog without changing the table that it
// describes: applying it by key, netting it, and applying it whole.
package changelog

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// normalizer keeps each key's live row.
type normalizer struct {
	live     *state.Map
	out      *flow.Output
	key, row []byte
}

// NewNormalize returns the operator that makes a source's changes well formed. Without a key, it can
// only drop the retraction of a row that is not there.
func NewNormalize(env *flow.Env, node *plan.Normalize, input flow.Operator) (flow.Operator, error) {
	live, err := env.Scope.Map("live")
	if len(node.Key) == 0 {
		return keyless(&multiset{counts: live}, input), err
	}
	n := &normalizer{live: live}
	columns, keyPlaces := plan.Types(node.Columns()), plan.Indexes(node.Columns(), node.Key)
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		n.out = flow.NewOutput(columns, emit)
		if err := input.Run(step, func(batch *vector.Batch) error { return n.apply(batch, batch.Pick(keyPlaces)) }); err != nil {
			return err
		}
		return n.out.Flush()
	}), err
}

func (n *normalizer) apply(batch *vector.Batch, keys []*vector.Vector) error {
	if err := flow.Prefetch(n.live, keys, batch.Len); err != nil {
		return err
	}
	for row := range batch.Len {
		if batch.Kind(row) == vector.UpdateBefore && row+1 < batch.Len && batch.Kind(row+1) == vector.UpdateAfter &&
			vector.CompareRows(keys, row, keys, row+1) == 0 {
			continue // the +U replaces whatever is there
		}
		n.key = vector.AppendKey(n.key[:0], keys, row)
		if err := n.change(batch, row); err != nil {
			return err
		}
	}
	return n.live.Trim()
}

func (n *normalizer) change(batch *vector.Batch, row int) error {
	at := batch.Positions[row]
	old, found, err := n.live.Get(n.key)
	if err != nil {
		return err
	}
	if batch.Kind(row).Retracts() {
		if found {
			err = n.out.AddEncoded(vector.Delete, old, at)
			n.live.Delete(n.key)
		}
		return err
	}
	switch n.row = vector.AppendRow(n.row[:0], batch.Columns, row); {
	case !found:
		err = n.out.AddEncoded(vector.Insert, n.row, at)
	case bytes.Equal(old, n.row):
		return nil
	default:
		err = cmp.Or(n.out.AddEncoded(vector.UpdateBefore, old, at&^1), n.out.AddEncoded(vector.UpdateAfter, n.row, at|1))
	}
	n.live.Put(n.key, n.row)
	return err
}

func keyless(live *multiset, input flow.Operator) flow.Operator {
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return input.Run(step, func(batch *vector.Batch) error {
			applied, err := live.apply(batch)
			if err != nil {
				return err
			}
			return emit(batch.Take(applied))
		})
	})
}

// multiset counts the copies of each row.
type multiset struct {
	counts *state.Map
	row    []byte
}

const countBytes = 8

// apply returns the rows that took effect: all but the retractions of what is not there.
func (m *multiset) apply(batch *vector.Batch) (applied []int32, err error) {
	err = m.counts.Prefetch(batch.Len, func(dst []byte, row int) []byte { return vector.AppendRow(dst, batch.Columns, row) })
	if err != nil {
		return nil, err
	}
	applied = make([]int32, 0, batch.Len)
	for row := range batch.Len {
		m.row = vector.AppendRow(m.row[:0], batch.Columns, row)
		value, _, err := m.counts.Update(m.row, countBytes)
		if err != nil {
			return nil, err
		}
		count := int64(binary.LittleEndian.Uint64(value)) + sign(batch.Kind(row))
		if count >= 0 {
			applied = append(applied, int32(row))
		}
		if binary.LittleEndian.PutUint64(value, uint64(count)); count <= 0 {
			m.counts.Delete(m.row)
		}
	}
	return applied, m.counts.Trim()
}

func sign(kind vector.Kind) int64 {
	if kind.Retracts() {
		return -1
	}
	return 1
}
