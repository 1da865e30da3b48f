package aggregate

import (
	"errors"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Once groups or seen values have spilled, rows are gathered for each pass over them, up to so many
// keys to look up in one map, or so many bytes.
const (
	gatheredKeys  = 64 << 10
	gatheredBytes = 4 << 20
)

// streaming keeps each group's row current, with the row kinds of Flink: +I for a new group, -U and
// +U for a changed one, nothing for an unchanged one and -D for an emptied one.
type streaming struct {
	input   flow.Operator
	key     []int
	results []types.Type
	// With a ttl, a result is emitted again even if it is unchanged, so that it does not expire further down.
	ttl flow.TTL

	// store has for each group the time of its last row, its count of rows, and its calls' states.
	store  *state.Map
	values *valueStore
	cache  *cache
	live   cells[liveGroup]

	changes changes
	record  []byte
}

// liveGroup is what a cached group has besides its calls' states.
type liveGroup struct {
	rows int64
	// result is the number in changes of its present result, if that has not been emitted yet.
	result int64
}

func newStreaming(env *flow.Env, node *plan.Aggregate, input flow.Operator) (flow.Operator, error) {
	layout, retracts := node.Input.Columns(), node.Input.Props().Updating
	output, key := plan.Types(node.Columns()), plan.Indexes(layout, node.Groups)
	s := &streaming{input: input, key: key, results: output[len(key):], ttl: flow.NewTTL(env, len(key))}
	s.cache = newCache(output[:len(key)], newCalls(node.Calls, layout, retracts), env.Reserve())
	s.changes = changes{results: vector.NewBatch(s.results, 0), first: 1}
	var err error
	s.store, err = env.Scope.Map("groups")
	if err != nil {
		return nil, err
	}
	env.Scope.OnCheckpoint(s.writeBack)
	s.values, err = newValueStore(env.Scope, s.cache, node.Calls, retracts, s.ttl.On())
	return s, err
}

func (s *streaming) Run(step *flow.Step, emit vector.Emit) error {
	s.ttl.Begin(step)
	s.changes.emit = emit
	if step.First && len(s.key) == 0 {
		if err := s.announceEmpty(); err != nil {
			return err
		}
	}
	if err := s.gather(step); err != nil {
		return err
	}
	// Expiry and the reported size of the state both read the store, so it must be current for them.
	if !s.ttl.On() && !step.Quiet && !step.Last {
		return nil
	}
	if err := s.writeBack(); err != nil {
		return err
	}
	return s.ttl.Sweep(s.store, s.values.drop)
}

// announceEmpty emits the row that an aggregate without groups has from the start.
func (s *streaming) announceEmpty() error {
	if _, err := s.load(nil, 0); err != nil {
		return err
	}
	result, err := s.render(0)
	if err != nil {
		return err
	}
	s.changes.add(vector.Insert, 0, result, 0)
	return s.changes.flush(s.cache.groups.keys)
}

func (s *streaming) gather(step *flow.Step) error {
	var pending *vector.Batch
	gatheredRows := gatheredKeys / max(len(s.values.seenCalls), 1)
	err := s.input.Run(step, func(batch *vector.Batch) error {
		if pending == nil && !s.store.Spilled() && !s.values.seenSpilled() {
			return s.apply(batch)
		}
		if pending == nil {
			pending = batch.Empty(0)
		}
		pending.AppendRange(batch, 0, batch.Len)
		if pending.Len < gatheredRows && pending.Size() < gatheredBytes {
			return nil
		}
		batch, pending = pending, nil
		return s.apply(batch)
	})
	if err != nil || pending == nil {
		return err
	}
	return s.apply(pending)
}

func (s *streaming) apply(batch *vector.Batch) error {
	groups, err := s.load(batch.Pick(s.key), batch.Len)
	if err != nil {
		return err
	}
	s.cache.calls.bind(batch)
	if err := s.values.prefetch(groups); err != nil {
		return err
	}
	for row, group := range groups {
		if err := s.applyRow(batch, row, group); err != nil {
			return err
		}
		if s.changes.isFull() {
			if err := s.changes.flush(s.cache.groups.keys); err != nil {
				return err
			}
		}
	}
	if err := s.changes.flush(s.cache.groups.keys); err != nil {
		return err
	}
	if s.cache.isFull() {
		return s.writeBack()
	}
	return s.values.trim()
}

func (s *streaming) applyRow(batch *vector.Batch, row int, group int32) (err error) {
	live, weight := &s.live.of[group], int64(1)
	if batch.Kind(row).Retracts() {
		weight = -1
		if live.rows == 0 {
			return nil // what it retracts has expired
		}
	}
	existed, before := live.rows > 0 || len(s.key) == 0, live.result
	if existed && before < s.changes.first {
		before, err = s.render(group)
		if err != nil {
			return err
		}
	}
	for _, c := range s.cache.calls {
		if c.takes(row) {
			if err := c.add(group, c.values, row, weight); err != nil {
				return err
			}
		}
	}
	at := batch.Positions[row]
	live.rows += weight
	if live.rows == 0 && len(s.key) > 0 {
		s.changes.add(vector.Delete, group, before, at)
		return nil
	}
	after, err := s.render(group)
	switch {
	case err != nil:
	case !existed:
		s.changes.add(vector.Insert, group, after, at)
	case s.ttl.On() || !s.changes.same(before, after):
		s.changes.add(vector.UpdateBefore, group, before, at)
		s.changes.add(vector.UpdateAfter, group, after, at)
	}
	return err
}

// render computes a group's present result, and returns its number.
func (s *streaming) render(group int32) (int64, error) {
	results := s.changes.results
	number := s.changes.first + int64(results.Len)
	s.live.of[group].result = number
	results.Len++
	return number, s.cache.calls.appendResults(results.Columns, group)
}

// load returns the group of each row, and restores those that were not cached.
func (s *streaming) load(key []*vector.Vector, n int) ([]int32, error) {
	groups, firstNew := s.cache.find(key, n)
	s.live.resize(int(s.cache.len()))
	err := s.store.Prefetch(int(s.cache.len()-firstNew), func(dst []byte, i int) []byte {
		return append(dst, s.cache.key(firstNew+int32(i))...)
	})
	saved := &decoder{}
	for group := firstNew; group < s.cache.len() && err == nil; group++ {
		var found, expired bool
		saved.rest, found, err = s.store.Get(s.cache.key(group))
		if !found {
			continue
		}
		saved.rest, expired = s.ttl.CutStamp(saved.rest)
		if expired {
			err = s.values.drop(s.cache.key(group))
		} else {
			s.live.of[group].rows = saved.int()
			s.cache.calls.merge(group, saved)
		}
	}
	return groups, err
}

func (s *streaming) writeBack() error {
	for group, live := range s.live.of {
		if group%vector.BatchRows == 0 {
			s.store.Warm(min(vector.BatchRows, len(s.live.of)-group), func(dst []byte, i int) []byte {
				return append(dst, s.cache.key(int32(group+i))...)
			})
		}
		key := s.cache.key(int32(group))
		if live.rows > 0 {
			s.record = s.cache.calls.save(appendInts(s.ttl.AppendStamp(s.record[:0]), live.rows), int32(group))
			s.store.Put(key, s.record)
			continue
		}
		// Values outlast their group's rows only if expired rows were retracted in their place.
		s.store.Delete(key)
		if s.ttl.On() {
			if err := s.values.drop(key); err != nil {
				return err
			}
		}
	}
	s.cache.reset()
	s.live.resize(0)
	return errors.Join(s.store.Trim(), s.values.trim())
}
