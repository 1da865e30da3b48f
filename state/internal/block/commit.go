package block

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// smallBlocksPerCommit bounds the bytes of blocks that one commit puts in the manifest.
const smallBlocksPerCommit = 64 << 10

// Edit is one named owner's part in a commit.
type Edit struct {
	Owner *Owner
	// Root is the new root block. Nil drops the owner's blocks, all of them.
	Root []byte
}

// Commit is a set of edits between Prepare and Finish.
type Commit struct {
	store *Store
	parts []*Part
}

// Part is an edit with the blocks that it adds and frees.
type Part struct {
	Edit
	root       ID
	born, dead []ID
}

// Prepare fixes what a commit holds, after waiting for its owners' earlier commits. The owners,
// which must differ, may then be used again. Finish or Abort must follow.
func (s *Store) Prepare(edits []Edit) *Commit {
	c := &Commit{store: s}
	byName := func(a, b Edit) int { return cmp.Compare(a.Owner.name, b.Owner.name) }
	for _, edit := range slices.SortedFunc(slices.Values(edits), byName) {
		o := edit.Owner
		o.committing.Lock()
		s.mu.Lock()
		c.parts = append(c.parts, &Part{Edit: edit, born: slices.Sorted(maps.Keys(o.born)), dead: o.dead})
		o.born, o.dead = map[ID]struct{}{}, nil
		s.mu.Unlock()
	}
	return c
}

// Finish makes the commit durable. If it fails, the owners are as if it had never been prepared.
func (c *Commit) Finish() error {
	s := c.store
	err := c.writeRoots()
	s.writing.Lock()
	defer s.writing.Unlock()
	if err == nil && s.manifest != nil {
		err = c.persist()
	}
	s.mu.Lock()
	for _, p := range c.parts {
		if err == nil {
			p.succeed()
		} else {
			p.fail()
		}
		p.Owner.committing.Unlock()
	}
	s.mu.Unlock()
	if err == nil {
		s.compact()
	}
	return err
}

func (c *Commit) writeRoots() (err error) {
	for _, p := range c.parts {
		if p.Root == nil {
			continue
		}
		p.root, err = p.Owner.Write(p.Root, true)
		if err != nil {
			return err
		}
		c.store.mu.Lock()
		delete(p.Owner.born, p.root)
		c.store.mu.Unlock()
	}
	return nil
}

// added returns the blocks that the part commits.
func (p *Part) added() []ID {
	if p.Root == nil {
		return nil
	}
	return append(slices.Clip(p.born), p.root)
}

func (c *Commit) persist() error {
	s := c.store
	small, err := c.writeCached()
	if err != nil {
		return err
	}
	var edits record
	s.mu.Lock()
	for _, p := range c.parts {
		o := p.Owner
		edits.owner(o.name, p.root)
		for _, id := range p.added() {
			e := o.blocks[id]
			if e.place == onlyCached {
				e.place = inManifest
			}
			edits.block(id, e)
		}
		for _, id := range p.dead {
			edits.free(id)
		}
		edits.free(o.root)
	}
	s.mu.Unlock()
	return s.log(edits, false, small)
}

// writeCached puts in segments the commit's blocks that are only in the cache, apart from small
// ones, which it returns for the manifest.
func (c *Commit) writeCached() (small []pair, err error) {
	s, room := c.store, smallBlocksPerCommit
	for _, p := range c.parts {
		for _, id := range p.added() {
			s.mu.Lock()
			data, unwritten := s.cache.blocks[id], p.Owner.blocks[id].place == onlyCached
			s.mu.Unlock()
			switch {
			case !unwritten:
			case len(data) <= min(smallBlock, room):
				small = append(small, pair{numberedKey(blockPrefix, id), seal([]byte{}, id, data)})
				room -= len(data)
			default:
				if err := p.Owner.place(id, data, true); err != nil {
					return nil, err
				}
			}
		}
	}
	return small, nil
}

// log syncs the segments, and then commits edits to the manifest. The caller holds writing.
func (s *Store) log(edits record, isListing bool, small []pair) (err error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return errClosed
	}
	var unsynced []*segment
	for _, segment := range s.segments {
		if segment.unsynced {
			segment.unsynced, segment.users = false, segment.users+1
			unsynced = append(unsynced, segment)
			edits.segment(segment)
		}
	}
	unused := s.unusedKeys
	s.unusedKeys = nil
	s.mu.Unlock()

	for _, segment := range unsynced {
		if err := s.faults.Do("sync a segment", segment.sync); err != nil {
			// The system may have dropped the pages, so that a second try would succeed falsely.
			s.manifest.failed = fmt.Errorf("cannot sync %s: %w; open the database again", segment.dir, err)
		}
	}
	err = s.manifest.write(edits, isListing, small, unused)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.manifest.failed != nil {
		// The edits may have reached the disk after all, so no segment may be removed any more.
		for _, segment := range s.segments {
			segment.users++
		}
	}
	for _, segment := range unsynced {
		s.unuse(segment)
	}
	if err != nil {
		s.unusedKeys = append(unused, s.unusedKeys...)
	}
	return err
}

func (p *Part) succeed() {
	o, s := p.Owner, p.Owner.store
	if p.Root == nil {
		for id := range o.blocks {
			o.release(id)
		}
		o.root, o.born, o.dead = 0, map[ID]struct{}{}, nil
		return
	}
	for _, id := range p.added() {
		if e := o.blocks[id]; s.manifest != nil {
			if e.place == onlyCached {
				e.place = inManifest
				o.blocks[id] = e
			}
			if !o.hot {
				s.cache.remove(id)
			}
		}
		o.markCommitted(id, true)
	}
	for _, id := range append(p.dead, o.root) {
		o.release(id)
	}
	o.root = p.root
}

// fail leaves the blocks to the next commit, or to a rollback.
func (p *Part) fail() {
	o := p.Owner
	for _, id := range p.born {
		o.born[id] = struct{}{}
	}
	o.dead = append(p.dead, o.dead...)
	o.release(p.root)
}
