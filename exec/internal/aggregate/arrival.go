package aggregate

import (
	"errors"
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// arrivals is a call that goes by arrival, such as FIRST_VALUE, over rows that may be retracted. It numbers a
// group's values as they come and keeps them in the store. A retraction does not say which of several
// equal values it means, so as in Flink it takes the oldest.
type arrivals struct {
	restartable
	store    *valueStore
	call     int
	function plan.AggregateFunc
	value    []byte
}

// restartable is an accumulator that can empty one group.
type restartable interface {
	accumulator
	restart(group int32)
}

// Each value has two entries after its call's key. Their tags differ from those that start an encoded
// value, which a DISTINCT call keeps there too.
const (
	byNumber = 0xfe // the number, to the value
	byValue  = 0xff // the value and the number, to nothing
)

func (a *arrivals) key(group int32, tag byte, parts ...[]byte) []byte {
	key := append(a.store.cache.appendCallKey(a.store.key[:0], group, a.call), tag)
	for _, part := range parts {
		key = append(key, part...)
	}
	a.store.key = key
	return key
}

func (a *arrivals) add(group int32, values *vector.Vector, row int, weight int64) error {
	a.value = vector.AppendKey(a.value[:0], []*vector.Vector{values}, row)
	if weight < 0 {
		return a.retract(group)
	}
	prefix := a.key(group, byNumber)
	last, _, err := a.store.counts.Last(state.Range{Prefix: prefix})
	if err != nil {
		return err
	}
	var next int64
	if last != nil {
		next = vector.IntKey(last[len(prefix):]) + 1
	}
	number := vector.AppendIntKey(nil, next)
	a.store.counts.Put(a.key(group, byNumber, number), a.value)
	a.store.counts.Put(a.key(group, byValue, a.value, number), nil)
	return a.restartable.add(group, values, row, weight)
}

func (a *arrivals) retract(group int32) error {
	prefix := a.key(group, byValue, a.value)
	oldest, _, err := a.store.counts.First(state.Range{Prefix: prefix})
	if oldest == nil {
		return err // the value has expired
	}
	number := slices.Clone(oldest[len(prefix):])
	a.store.counts.Delete(a.key(group, byValue, a.value, number))
	a.store.counts.Delete(a.key(group, byNumber, number))
	return a.recompute(group)
}

// recompute reads as many of the group's values as its result shows.
func (a *arrivals) recompute(group int32) (failure error) {
	scan := a.store.counts.Ascend
	if a.function == plan.LastValue {
		scan = a.store.counts.Descend
	}
	a.restart(group)
	err := scan(state.Range{Prefix: a.key(group, byNumber)}, func(_, value []byte) bool {
		failure = a.store.cache.calls[a.call].addEncoded(a.restartable, group, value)
		return failure == nil && a.function != plan.FirstValue && a.function != plan.LastValue
	})
	return errors.Join(failure, err)
}
