package aggregate

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// Running aggregates the rows of a frame as they enter and leave it, for any number of partitions. Its owner says
// which partitions are in memory, and stores the states of the others.
type Running struct {
	cache  *cache
	values *valueStore
}

// NewRunning returns the aggregates of some calls. Rows may leave only if it retracts. Calls that need their values
// keep them in a map of that name.
func NewRunning(
	scope *state.Scope, name string, list []plan.AggregateCall, layout []*expr.Column, retracts bool,
) (_ *Running, err error) {
	r := &Running{cache: newCache(nil, newCalls(list, layout, retracts), nil)}
	r.values, err = newValueStore(scope, name, r.cache, list, retracts)
	return r, err
}

// Bind sets the batch whose first row Change reads.
func (r *Running) Bind(batch *vector.Batch) { r.cache.calls.bind(batch) }

// Open adds a group for a partition, with a state that Save wrote, or else empty. Groups are numbered from 0.
func (r *Running) Open(key, saved []byte) {
	r.cache.stored.AppendBytes(key)
	groups := r.cache.stored.Len()
	r.cache.calls.resize(groups)
	if len(saved) > 0 {
		r.cache.calls.merge(int32(groups-1), wire.NewReader(saved))
	}
}

// Change adds the bound row to a group, or with a weight of -1 takes it out.
func (r *Running) Change(group int32, weight int64) error {
	for _, c := range r.cache.calls {
		if !c.takes(0) {
			continue
		}
		if err := c.add(group, c.values, 0, weight); err != nil {
			return err
		}
	}
	return nil
}

// AppendResult appends the present result of one call.
func (r *Running) AppendResult(out *vector.Vector, call int, group int32) error {
	return r.cache.calls[call].appendResult(out, group)
}

// Save appends a group's state.
func (r *Running) Save(dst []byte, group int32) []byte { return r.cache.calls.save(dst, group) }

// StoresValues reports whether a part of each group's state is in the map, and so not in what Save gives.
func (r *Running) StoresValues() bool { return r.values.counts != nil }

// DropValues deletes that part for a partition.
func (r *Running) DropValues(key []byte) error { return r.values.drop(key) }

// Trim spills the map if it holds too much.
func (r *Running) Trim() error { return r.values.trim() }

// Size returns the bytes that the open groups take.
func (r *Running) Size() int64 { return r.cache.calls.size() + int64(len(r.cache.stored.Data)) }

// CloseAll forgets the open groups.
func (r *Running) CloseAll() {
	r.cache.calls.resize(0)
	r.cache.stored.Truncate(0)
}
