package changelog

import (
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// memo keeps the values that some columns had when each live row was added.
//
// The rows of one identity form a stack. The identity is the key of the top entry, and the entry below
// it at depth n is under the identity followed by n. An entry is a TTL stamp, its depth and its values.
type memo struct {
	identity, remembered []int
	entries              *state.Map
	ttl                  flow.TTL
	key, entry           []byte
}

// NewMemo returns an operator that gives each retraction, in the remembered columns, the values of the
// addition that it takes back. Columns are given by their places. Of live rows that agree in identity,
// the latest is the one retracted. A retraction whose row has expired keeps its own values.
func NewMemo(env *flow.Env, identity, remembered []int, input flow.Operator) (flow.Operator, error) {
	entries, err := env.Scope.Map("memo")
	m := &memo{identity: identity, remembered: remembered, entries: entries, ttl: flow.NewTTL(env, len(identity))}
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		m.ttl.Begin(step)
		err := input.Run(step, func(batch *vector.Batch) error {
			result, err := m.apply(batch)
			if err != nil {
				return err
			}
			return emit(result)
		})
		if err != nil {
			return err
		}
		return m.ttl.Sweep(m.entries, func([]byte) error { return nil })
	}), err
}

func (m *memo) apply(batch *vector.Batch) (*vector.Batch, error) {
	identity, fresh := batch.Pick(m.identity), batch.Pick(m.remembered)
	if err := flow.Prefetch(m.entries, identity, batch.Len); err != nil {
		return nil, err
	}
	columns, values := slices.Clone(batch.Columns), make([]*vector.Vector, len(fresh))
	for i, place := range m.remembered {
		values[i] = fresh[i].Empty(batch.Len)
		columns[place] = values[i]
	}
	for row := range batch.Len {
		m.key = vector.AppendKey(m.key[:0], identity, row)
		depth, top, err := m.top()
		switch {
		case err != nil:
		case !batch.Kind(row).Retracts():
			m.push(depth, fresh, row)
			appendRow(values, fresh, row)
		case depth == 0:
			appendRow(values, fresh, row)
		default:
			vector.DecodeRow(values, top)
			err = m.pop(depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return batch.WithColumns(columns), m.entries.Trim()
}

func appendRow(to, from []*vector.Vector, row int) {
	for i, column := range from {
		to[i].AppendRange(column, row, row+1)
	}
}

// top copies the top entry of m.key to m.entry, and returns its depth and values. The depth of an empty
// stack is 0.
func (m *memo) top() (depth uint64, values []byte, err error) {
	entry, found, err := m.entries.Get(m.key)
	if !found {
		return 0, nil, err
	}
	m.entry = append(m.entry[:0], entry...)
	rest, _ := m.ttl.CutStamp(m.entry)
	depth, width := binary.Uvarint(rest)
	return depth, rest[width:], nil
}

// keyAt returns the key of the entry at a depth below the top, until the next call.
func (m *memo) keyAt(depth uint64) []byte {
	m.key = slices.Grow(m.key, binary.MaxVarintLen64)
	return binary.AppendUvarint(m.key, depth)
}

// push puts a row's values above the top entry, which is in m.entry.
func (m *memo) push(depth uint64, values []*vector.Vector, row int) {
	if depth > 0 {
		m.entries.Put(m.keyAt(depth), m.entry)
	}
	m.entry = binary.AppendUvarint(m.ttl.AppendStamp(m.entry[:0]), depth+1)
	m.entry = vector.AppendRow(m.entry, values, row)
	m.entries.Put(m.key, m.entry)
}

// pop replaces the top entry with the one below it, if there is one.
func (m *memo) pop(depth uint64) error {
	if depth == 1 {
		m.entries.Delete(m.key)
		return nil
	}
	below, found, err := m.entries.Get(m.keyAt(depth - 1))
	if !found {
		m.entries.Delete(m.key)
		return err
	}
	m.entry = append(m.entry[:0], below...)
	m.entries.Delete(m.keyAt(depth - 1))
	m.entries.Put(m.key, m.entry)
	return nil
}
