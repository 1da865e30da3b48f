package aggregate

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// valueStore keeps the values of the streaming calls that cannot do with a summary: DISTINCT over values that
// may be retracted or expire and, over rows that may be retracted, MIN, MAX and those that go by arrival.
type valueStore struct {
	// counts is by group, call and value, and nil if no call needs it.
	counts   *state.SortedMap
	cache    *cache
	retracts bool
	key      []byte
	count    []byte
	// counted are the calls that look up each of their values, and sought the lookups of a batch.
	counted []int32
	sought  []argument
}

// argument is one call's value in one row of a batch.
type argument struct{ call, row int32 }

// newValueStore puts the store in front of each of the cache's accumulators that needs it.
func newValueStore(
	scope *state.Scope, name string, cache *cache, list []plan.AggregateCall, retracts bool,
) (_ *valueStore, err error) {
	v, needed := &valueStore{cache: cache, retracts: retracts}, false
	for i, c := range cache.calls {
		kept, isChoice := c.accumulator.(choice)
		switch function := list[i].Func; {
		case retracts && list[i].GoesByArrival():
			c.accumulator = &arrivals{restartable: c.accumulator.(restartable), store: v, call: i, function: function}
			needed = true
		case retracts && isChoice:
			c.accumulator, needed = &extreme{choice: kept, store: v, call: i, greatest: function == plan.Max}, true
		}
		if _, isExtreme := c.accumulator.(*extreme); isExtreme || c.distinct {
			v.counted = append(v.counted, int32(i))
		}
		if c.distinct {
			c.accumulator, needed = &distinct{accumulator: c.accumulator, store: v, call: i}, true
		}
	}
	if needed {
		v.counts, err = scope.SortedMap(name)
	}
	return v, err
}

// spilled reports whether looking a value up may need the disk.
func (v *valueStore) spilled() bool { return v.counts != nil && v.counts.Spilled() }

// prefetch loads in one pass the counts that some rows of the bound batch will ask for. groups has each row's group.
func (v *valueStore) prefetch(groups []int32, from, to int) error {
	if !v.spilled() {
		return nil
	}
	v.sought = v.sought[:0]
	for row := from; row < to; row++ {
		for _, call := range v.counted {
			if v.cache.calls[call].takes(row) {
				v.sought = append(v.sought, argument{call: call, row: int32(row)})
			}
		}
	}
	return v.counts.Prefetch(len(v.sought), func(dst []byte, i int) []byte {
		at := v.sought[i]
		return v.cache.appendValueKey(dst, groups[at.row], int(at.call), v.cache.calls[at.call].values, int(at.row))
	})
}

// change counts a value in or out, and reports whether it added the first copy or removed the last.
func (v *valueStore) change(call int, group int32, values *vector.Vector, row int, weight int64) (bool, error) {
	v.key = v.cache.appendValueKey(v.key[:0], group, call, values, row)
	saved, found, err := v.counts.Get(v.key)
	// Copies need no counting if none can be retracted, and the retraction of an expired value is ignored.
	if err != nil || found && !v.retracts || !found && weight < 0 {
		return false, err
	}
	count := weight
	if found {
		count += wire.NewReader(saved).Signed()
	}
	if count == 0 {
		v.counts.Delete(v.key)
	} else {
		v.count = appendInts(v.count[:0], count)
		v.counts.Put(v.key, v.count)
	}
	return !found || count == 0, nil
}

// drop deletes the values of a group.
func (v *valueStore) drop(groupKey []byte) error {
	if v.counts == nil {
		return nil
	}
	return flow.Drain(v.counts, state.Range{Prefix: groupKey}, nil)
}

func (v *valueStore) trim() error {
	if v.counts == nil {
		return nil
	}
	return v.counts.Trim()
}

// distinct passes on one copy of each value.
type distinct struct {
	accumulator
	store *valueStore
	call  int
}

func (d *distinct) add(group int32, values *vector.Vector, row int, weight int64) error {
	firstOrLast, err := d.store.change(d.call, group, values, row, weight)
	if !firstOrLast {
		return err
	}
	return d.accumulator.add(group, values, row, weight)
}

// extreme is a MIN or MAX that finds its next value in the store when the present one goes.
type extreme struct {
	choice
	store    *valueStore
	call     int
	greatest bool
}

func (e *extreme) add(group int32, values *vector.Vector, row int, weight int64) error {
	firstOrLast, err := e.store.change(e.call, group, values, row, weight)
	switch {
	case !firstOrLast:
		return err
	case weight > 0:
		return e.choice.add(group, values, row, weight)
	case !e.forget(group, values, row):
		return nil
	}
	// The search starts at the value that has gone, so it does not pass the deletions of those that went before it.
	prefix := e.store.key[:len(e.store.cache.key(group))+callKeyBytes]
	seek, within := e.store.counts.First, state.Range{Prefix: prefix, From: e.store.key}
	if e.greatest {
		seek, within = e.store.counts.Last, state.Range{Prefix: prefix, To: e.store.key}
	}
	key, _, err := seek(within)
	if key == nil {
		return err
	}
	return e.store.cache.calls[e.call].addEncoded(e.choice, group, key[len(prefix):])
}
