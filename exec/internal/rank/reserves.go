package rank

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

const turnBytes = 8

// reserves are the live rows below the cut, which move up when a leader is retracted.
type reserves struct {
	// ranked maps partition, order and turn to the row.
	ranked *state.SortedMap
	// byRow has partition, order, row and turn, so that a retraction need not search the ties.
	byRow *state.SortedMap
	// turns orders ties. It is negated for a row that goes before its equals, such as a former leader.
	turns *int64
}

func newReserves(env *flow.Env) (*reserves, error) {
	ranked, err := env.Scope.SortedMap("reserves")
	if err != nil {
		return nil, err
	}
	byRow, err := env.Scope.SortedMap("reserves by row")
	return &reserves{ranked: ranked, byRow: byRow, turns: flow.Counter(env.Scope, "turns")}, err
}

func (r *reserves) addLast(partition []byte, e entry)  { r.add(partition, e, 1) }
func (r *reserves) addFirst(partition []byte, e entry) { r.add(partition, e, -1) }

func (r *reserves) add(partition []byte, e entry, direction int64) {
	*r.turns++
	key := vector.AppendIntKey(slices.Concat(partition, e.order), direction**r.turns)
	r.ranked.Put(key, e.row)
	r.byRow.Put(withRow(key, e.row), nil)
}

func withRow(key, row []byte) []byte {
	turn := len(key) - turnBytes
	return slices.Concat(key[:turn], row, key[turn:])
}

// remove takes out the last copy of a row, if there is one.
func (r *reserves) remove(partition []byte, e entry) (removed bool, err error) {
	found, _, err := r.byRow.Last(state.Range{Prefix: slices.Concat(partition, e.order, e.row)})
	if found != nil {
		r.delete(slices.Concat(partition, e.order, found[len(found)-turnBytes:]), e.row)
	}
	return found != nil, err
}

// first returns a copy of a partition's best reserve, and its key, which is nil if there is none.
func (r *reserves) first(partition []byte) (best entry, key []byte, err error) {
	key, row, err := r.ranked.First(state.Range{Prefix: partition})
	if key == nil {
		return entry{}, nil, err
	}
	key = bytes.Clone(key)
	return entry{order: key[len(partition) : len(key)-turnBytes], row: bytes.Clone(row), was: -1}, key, nil
}

func (r *reserves) delete(key, row []byte) {
	r.ranked.Delete(key)
	r.byRow.Delete(withRow(key, row))
}

func (r *reserves) drop(partition []byte) error {
	within := state.Range{Prefix: partition}
	return cmp.Or(flow.Drain(r.ranked, within, nil), flow.Drain(r.byRow, within, nil), r.trim())
}

func (r *reserves) trim() error { return cmp.Or(r.ranked.Trim(), r.byRow.Trim()) }
