package aggregate

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

const (
	// So many rows are folded in order by one goroutine, so that a small result is the same in every run.
	serialRows, mostWaitingBytes = 64 << 10, 8 << 20
	// A worker's own table grows to mostOwnBytes, which stays in its cache.
	mostOwnBytes = 1 << 20
)

// sharedTable lets all workers aggregate bounded rows whose order does not matter. While there are few groups,
// each worker folds into a table of its own, and those are merged at the end; so a handful of groups keeps all
// cores busy. Once there are many, the tables are merged into shards, each of which has a range of hashes and
// can spill; so no group is kept twice.
type sharedTable struct {
	*grouping
	first *table
	rows  int
	// waiting are the batches that holdBack has.
	waiting      []*vector.Batch
	waitingBytes int64
	// spread is set once the workers may add rows themselves.
	spread atomic.Bool

	// phase is held for writing while own tables turn into shards, and for reading while rows are added.
	phase  sync.RWMutex
	shards []shard
	mu     sync.Mutex
	idle   []*table
}

type shard struct {
	sync.Mutex
	*table
}

func (g *grouping) runShared(input flow.Operator, step *flow.Step, emit vector.Emit) error {
	s := &sharedTable{grouping: g, first: g.newTable(0)}
	// Batches are handed over in order until spread is set. Those on their way then are added like any other.
	stage := func(batch *vector.Batch, handOver vector.Emit) error {
		if !s.spread.Load() {
			return handOver(batch)
		}
		return s.add(batch)
	}
	if err := flow.Spread(g.env, input, step, stage, s.addInOrder); err != nil {
		return err
	}
	if s.shards == nil {
		if err := s.addWaiting(s.first.add); err != nil {
			return err
		}
		for _, own := range s.idle {
			if own != s.first {
				own.mergeInto([]shard{{table: s.first}})
			}
		}
		return s.first.finish(emit)
	}
	for i := range s.shards {
		if err := s.shards[i].finish(emit); err != nil {
			return err
		}
	}
	return nil
}

func (s *sharedTable) addInOrder(batch *vector.Batch) error {
	if s.spread.Load() {
		return s.add(batch)
	}
	s.rows += batch.Len
	starts := s.rows >= serialRows && s.env.Settings.Workers > 1
	if s.hasDistinct {
		return s.holdBack(batch, starts)
	}
	if err := s.first.add(batch); err != nil {
		return err
	}
	if starts && !s.first.groups.closed {
		s.first.neverSpills, s.idle = true, []*table{s.first}
		s.spread.Store(true)
	}
	return nil
}

// holdBack is addInOrder for tables that cannot be merged. The first rows wait until it is known whether they
// go to one table or to shards.
func (s *sharedTable) holdBack(batch *vector.Batch, many bool) error {
	s.waiting, s.waitingBytes = append(s.waiting, batch), s.waitingBytes+batch.Size()
	switch {
	case many && s.first.groups.len() == 0:
		s.makeShards()
		s.spread.Store(true)
		return s.addWaiting(s.addToShards)
	case s.waitingBytes > mostWaitingBytes:
		return s.addWaiting(s.first.add)
	default:
		return nil
	}
}

func (s *sharedTable) addWaiting(add vector.Emit) error {
	for _, batch := range s.waiting {
		if err := add(batch); err != nil {
			return err
		}
	}
	s.waiting = nil
	return nil
}

func (s *sharedTable) add(batch *vector.Batch) error {
	s.phase.RLock()
	if s.shards != nil {
		s.phase.RUnlock()
		return s.addToShards(batch)
	}
	own := s.borrow()
	err := own.add(batch)
	isLarge := len(s.key) > 0 && own.held.Held() > mostOwnBytes
	s.mu.Lock()
	s.idle = append(s.idle, own)
	s.mu.Unlock()
	s.phase.RUnlock()
	if isLarge {
		s.makeShards()
	}
	return err
}

func (s *sharedTable) borrow() *table {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.idle) - 1
	if last < 0 {
		own := s.newTable(0)
		own.neverSpills = true
		return own
	}
	own := s.idle[last]
	s.idle = s.idle[:last]
	return own
}

func (s *sharedTable) makeShards() {
	s.phase.Lock()
	defer s.phase.Unlock()
	if s.shards != nil {
		return
	}
	s.shards = make([]shard, flow.ShardCount(s.env))
	for i := range s.shards {
		s.shards[i].table = s.newTable(1) // The shard has taken the highest bits of the hash.
	}
	for _, own := range s.idle {
		own.mergeInto(s.shards)
	}
	s.first, s.idle = nil, nil
}

// addToShards leaves a shard that is in use for later, while there are others to do.
func (s *sharedTable) addToShards(batch *vector.Batch) error {
	rows := flow.Split(batch.Pick(s.key), batch.Len, len(s.shards))
	var waiting []int
	for i := range rows {
		if len(rows[i]) > 0 {
			waiting = append(waiting, i)
		}
	}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(i int) bool { return s.shards[i].TryLock() })
		if next < 0 {
			next = 0
			s.shards[waiting[0]].Lock()
		}
		if err := s.shards[waiting[next]].addAndUnlock(batch, rows[waiting[next]]); err != nil {
			return err
		}
		waiting = slices.Delete(waiting, next, next+1)
	}
	return nil
}

func (s *shard) addAndUnlock(batch *vector.Batch, rows []int32) error {
	defer s.Unlock()
	return s.add(batch.Take(rows))
}

// mergeInto moves the groups of a table that has not spilled into others that have not.
func (t *table) mergeInto(shards []shard) {
	parts := flow.Split(t.groups.keys.Columns, t.groups.len(), len(shards))
	var saved []byte
	for i, groups := range parts {
		into := shards[i].table
		found := into.groups.find(t.groups.keys.Take(groups).Columns, len(groups))
		into.calls.resize(into.groups.room())
		for k, group := range groups {
			saved = t.calls.save(saved[:0], group)
			into.calls.merge(found[k], wire.NewReader(saved))
		}
		into.held.Set(into.groups.size() + into.calls.size())
	}
	t.held.Release()
}
