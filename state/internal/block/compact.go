package block

const (
	// Dead blocks may take as much disk as live ones, and this much more.
	garbageSlack = 2 * minSegmentBytes
	// Each process that writes leaves a segment; when there are many small ones they are gathered.
	smallSegmentBytes = minSegmentBytes / 8
	maxSmallSegments  = 4
)

// compact shrinks the cache, empties sparse segments and shortens the manifest's log, where that is
// due. The caller holds writing. Errors are dropped: the work is tried again the next time, and a
// cause that lasts will also fail a write, which reports it.
func (s *Store) compact() {
	s.shrinkCache()
	for range maxSmallSegments {
		if sparse := s.pickSparse(); sparse == nil || s.evacuate(sparse) != nil {
			break
		}
	}
	if s.manifest != nil && s.manifest.wantsListing() {
		s.mu.Lock()
		listing := s.listing()
		s.mu.Unlock()
		_ = s.log(listing, true, nil)
	}
}

// owned is a block with its owner.
type owned struct {
	owner *Owner
	id    ID
}

// find returns the blocks that match. The caller holds mu.
func (s *Store) find(match func(ID, entry) bool) (found []owned) {
	for owner := range s.owners {
		for id, e := range owner.blocks {
			if match(id, e) {
				found = append(found, owned{owner, id})
			}
		}
	}
	return found
}

func (s *Store) shrinkCache() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.cache.overfull() {
		return
	}
	for _, b := range s.find(func(id ID, _ entry) bool { return s.cache.blocks[id] != nil }) {
		if s.cache.hasRoom(0) {
			return
		}
		if data := s.cache.blocks[b.id]; b.owner.blocks[b.id].place == onlyCached {
			s.mu.Unlock()
			err := b.owner.place(b.id, data, true)
			s.mu.Lock()
			if err != nil {
				return
			}
		}
		s.cache.remove(b.id)
	}
}

// pickSparse starts a use of a segment that is worth emptying, if any is. Blocks that expire in the
// order of their writing take their segments with them, and are never copied.
func (s *Store) pickSparse() *segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.compactionDue = false
	var sparsest, smallest *segment
	small := 0
	for _, candidate := range s.segments {
		if candidate.users > 0 {
			continue
		}
		if 2*candidate.live < candidate.written && (sparsest == nil || candidate.liveShare() < sparsest.liveShare()) {
			sparsest = candidate
		}
		// A segment that was filled by many tiny blocks is not small: moving them would fill another.
		if candidate.live < smallSegmentBytes && candidate.blocks < maxSegmentBlocks/4 {
			small++
			if smallest == nil || candidate.live < smallest.live {
				smallest = candidate
			}
		}
	}
	picked := smallest
	if live, written := s.segmentBytes(); sparsest != nil && written > 2*live+garbageSlack {
		picked = sparsest
	} else if small <= maxSmallSegments {
		return nil
	}
	picked.users++
	return picked
}

func (s *segment) liveShare() float64 { return float64(s.live) / float64(s.written) }

// evacuate moves the live blocks out of a segment that is in use. If it fails the segment stays
// in use for good, because the manifest may still name it.
func (s *Store) evacuate(sparse *segment) error {
	s.mu.Lock()
	blocks := s.find(func(_ ID, e entry) bool { return e.place == sparse.number })
	s.mu.Unlock()
	var edits record
	for _, b := range blocks {
		data, err := b.owner.readStored(b.id)
		if err == nil {
			err = b.owner.place(b.id, data, true)
		}
		s.mu.Lock()
		e, live := b.owner.blocks[b.id]
		if e.committed {
			edits.owner(b.owner.name, b.owner.root)
			edits.block(b.id, e)
		}
		s.mu.Unlock()
		if err != nil && live {
			return err
		}
	}
	if edits != nil && s.manifest != nil {
		if err := s.log(edits, false, nil); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unuse(sparse)
	return nil
}
