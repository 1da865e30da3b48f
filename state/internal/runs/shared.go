package runs

import "sync"

// shared is the one list of runs behind the Sets of a map's shards.
//
// A key belongs to one shard, which alone writes it. So a copy of the list is right about a shard's keys
// until that shard next writes, whatever the others add or merge meanwhile. A shard therefore reads its own
// copy without a lock, and only has to keep the copy's blocks from being freed.
type shared struct {
	shards int64
	// writing is held while the next list is made.
	writing sync.Mutex
	// mu guards runs. A run is freed only after it has left them, and a reader pins them under mu.
	mu   sync.Mutex
	runs []*run
}

// reader is the pin under which a shard reads.
type reader struct {
	unpin func()
	// writes is the Set's count when the pin was taken.
	writes int
}

// Share returns n sets that have the runs of s in common. Each may be used by a goroutine of its own, and
// is right only about the keys that no other writes. Call Release after reading one.
func (s *Set) Share(n int) []Set {
	if n == 1 {
		return []Set{*s}
	}
	common, sets := &shared{shards: int64(n), runs: s.runs}, make([]Set, n)
	for i := range sets {
		sets[i] = Set{owner: s.owner, runs: s.runs, shared: common, reader: &reader{}}
	}
	return sets
}

// beginRead makes sure that the runs of a shared set stay readable until Release.
func (s *Set) beginRead() {
	if s.shared == nil || s.reader.unpin != nil && s.reader.writes == s.writes {
		return
	}
	s.Release()
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	s.runs, *s.reader = s.shared.runs, reader{unpin: s.owner.Pin(), writes: s.writes}
}

// Release lets go of the runs that a shared set has read, and reports whether that has ended its cursors.
func (s *Set) Release() bool {
	if s.shared == nil || s.reader.unpin == nil {
		return false
	}
	s.reader.unpin()
	s.reader.unpin = nil
	return true
}

// write calls change on the latest runs, and then frees those that it has made obsolete.
func (s *Set) write(change func() error) error {
	if s.shared != nil {
		s.shared.writing.Lock()
		defer s.shared.writing.Unlock()
		s.runs = s.shared.runs
	}
	err := change()
	s.writes++
	s.publish()
	return err
}

func (s *Set) publish() {
	if s.shared != nil {
		s.shared.mu.Lock()
		s.shared.runs = s.runs
		s.shared.mu.Unlock()
	}
	for _, r := range s.obsolete {
		r.free(s.writer())
	}
	s.obsolete = nil
}

// shards returns the number of sets that have these runs in common.
func (s *Set) shards() int64 {
	if s.shared == nil {
		return 1
	}
	return s.shared.shards
}
