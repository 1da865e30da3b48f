package aggregate

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// maxMetBytes keeps the values met lately within the processor's cache.
const maxMetBytes = 512 << 10

// valueStore keeps the values of the streaming calls that cannot do with a summary: DISTINCT and, over
// rows that may be retracted, MIN, MAX and those that go by arrival.
type valueStore struct {
	counts   *state.SortedMap // by group, call and value; nil if no call needs it
	cache    *cache
	retracts bool
	key      []byte
	count    []byte
	// met has, for each DISTINCT call over rows that are never retracted, the pairs of a cached group
	// and a value that the store is known to have.
	met map[*call]*index
}

// newValueStore puts the store in front of each of the cache's accumulators that needs it.
func newValueStore(scope *state.Scope, cache *cache, list []plan.AggregateCall, retracts bool) (_ *valueStore, err error) {
	v, needed := &valueStore{cache: cache, retracts: retracts, met: map[*call]*index{}}, false
	for i, c := range cache.calls {
		kept, isChoice := c.accumulator.(choice)
		switch function := list[i].Func; {
		case retracts && list[i].GoesByArrival():
			c.accumulator, needed = &arrivals{restartable: c.accumulator.(restartable), store: v, call: i, function: function}, true
		case retracts && isChoice:
			c.accumulator, needed = &extreme{choice: kept, store: v, call: i, greatest: function == plan.Max}, true
		}
		if c.distinct {
			c.accumulator, needed = &distinct{accumulator: c.accumulator, store: v, call: i}, true
			if !retracts {
				v.met[c] = newIndex([]types.Type{types.Int, c.of})
			}
		}
	}
	if needed {
		v.counts, err = scope.SortedMap("values")
	}
	return v, err
}

// screen filters out of the bound batch the values that their groups have met lately, which costs far
// less than asking the store about each.
func (v *valueStore) screen(groups []int32) {
	for c, met := range v.met {
		taken, rows := pairs(c, groups)
		passes, nextNew := make([]int64, len(groups)), int32(met.len())
		for i, pair := range met.find(taken.Columns, taken.Len) {
			if pair == nextNew {
				passes[rows[i]], nextNew = 1, nextNew+1
			}
		}
		c.passes = vector.FromInts(passes)
		if met.size() > maxMetBytes {
			met.reset()
		}
	}
}

// forgetGroups must be called when the cache numbers its groups anew.
func (v *valueStore) forgetGroups() {
	for _, met := range v.met {
		met.reset()
	}
}

// change counts a value in or out, and reports whether it was the first copy to come or the last to go.
func (v *valueStore) change(call int, group int32, values *vector.Vector, row int, weight int64) (bool, error) {
	v.key = appendValueKey(append(v.key[:0], v.cache.key(group)...), call, values, row)
	saved, found, err := v.counts.Get(v.key)
	// Copies need no counting if none can go, and a value that has expired cannot go again.
	if err != nil || found && !v.retracts || !found && weight < 0 {
		return false, err
	}
	count := weight
	if found {
		count += (&decoder{saved}).int()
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
	if matters, err := d.store.change(d.call, group, values, row, weight); !matters {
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
	switch matters, err := e.store.change(e.call, group, values, row, weight); {
	case !matters:
		return err
	case weight > 0:
		return e.choice.add(group, values, row, weight)
	case !e.forget(group, values, row):
		return nil
	}
	seek, prefix := e.store.counts.First, e.store.key[:len(e.store.cache.key(group))+callKeyBytes]
	if e.greatest {
		seek = e.store.counts.Last
	}
	key, _, err := seek(state.Range{Prefix: prefix})
	if key == nil {
		return err
	}
	return e.store.cache.calls[e.call].addEncoded(e.choice, group, key[len(prefix):])
}
