package block

import (
	"bytes"
	"sync"
)

// Owner is a set of blocks that are committed, rolled back and dropped together.
type Owner struct {
	store      *Store
	name       string     // empty if it cannot be committed
	committing sync.Mutex // held from Prepare to the end of Finish
	base       *Owner     // has the blocks that this one has borrowed, or is nil

	// These are guarded by Store.mu.
	blocks         map[ID]entry
	root           ID
	committedBytes int64
	born           map[ID]struct{} // written since the last commit began
	dead           []ID            // freed, but in the last commit or the one under way
	pins           []*pin          // oldest first
	hot            bool
	savepoint      *savepoint
}

// KeepHot has the owner's blocks cached, room allowing, whenever they are written or read.
func (o *Owner) KeepHot() {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	o.hot = true
}

// Write stores a copy of data. If soon is set, a commit is about to take the block, which may then
// wait in the cache for that commit to write it.
func (o *Owner) Write(data []byte, soon bool) (ID, error) {
	id := o.Promise()
	if err := o.fill(id, data, soon, soon); err != nil {
		o.Free(id)
		return 0, err
	}
	return id, nil
}

// newBlock adds a block that has no content yet. The caller holds mu.
func (o *Owner) newBlock() ID {
	s := o.store
	s.lastID++
	o.blocks[s.lastID] = entry{place: onlyCached}
	if o.name == "" {
		s.anonymous[o] = struct{}{}
	}
	return s.lastID
}

// fill gives a new block its content: in the cache, if that is asked for and has room, or else in a segment.
func (o *Owner) fill(id ID, data []byte, cache, compress bool) error {
	s := o.store
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return errClosed
	}
	o.blocks[id] = entry{place: onlyCached, size: uint32(len(data))}
	cached := (cache || o.hot) && s.cache.hasRoom(len(data))
	if cached {
		s.cache.add(id, bytes.Clone(data))
	}
	compactionDue := s.compactionDue
	s.mu.Unlock()
	if cached {
		return nil
	}
	if err := o.place(id, data, compress); err != nil {
		return err
	}
	if compactionDue && s.writing.TryLock() {
		defer s.writing.Unlock()
		s.compact()
	}
	return nil
}

// place writes a block to a segment, and makes that its place unless it has been freed meanwhile.
// Blocks that are read often are never compressed.
func (o *Owner) place(id ID, data []byte, compress bool) error {
	s := o.store
	lane := &s.durable
	if o.name == "" {
		lane = &s.scratch
	}
	s.mu.Lock()
	compress = compress && !o.hot
	s.mu.Unlock()
	target, err := s.appendTo(lane, id, data, compress)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, live := o.blocks[id]; live {
		s.vacate(id, e)
		e.place = target.number
		target.hold(e)
		o.blocks[id] = e
	}
	s.unuse(target)
	return nil
}

// View calls use with a block.
func (o *Owner) View(id ID, use func(View) error) error {
	s := o.store
	s.mu.Lock()
	e, known := o.blocks[id]
	data, cached := s.cache.blocks[id]
	admit := !cached && o.hot && s.cache.hasRoom(int(e.size))
	s.mu.Unlock()
	switch {
	case !known && o.base != nil:
		return o.base.View(id, use)
	case known && cached:
		return use(ViewOf(data))
	case !admit:
		return o.viewStored(id, use)
	}
	data, err := o.readStored(id)
	if err != nil {
		return err
	}
	s.mu.Lock()
	if _, live := o.blocks[id]; live {
		s.cache.add(id, data)
	}
	s.mu.Unlock()
	return use(ViewOf(data))
}

func (o *Owner) viewStored(id ID, use func(View) error) error {
	s := o.store
	s.mu.Lock()
	e, known := o.blocks[id]
	holder, closed := s.segments[e.place], s.closed
	if holder != nil && !closed {
		holder.users++
	}
	s.mu.Unlock()
	switch {
	case closed:
		return errClosed
	case !known:
		return damaged("block %d is missing", id)
	case holder == nil:
		return viewStored(s.manifest.db, id, int(e.size), use)
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unuse(holder)
	}()
	db, err := holder.open()
	if err != nil {
		return err
	}
	return viewStored(db, id, int(e.size), use)
}

func (o *Owner) readStored(id ID) (data []byte, err error) {
	err = o.viewStored(id, appendingTo(&data))
	return data, err
}

// Read appends a whole block to dst.
func (o *Owner) Read(dst []byte, id ID) ([]byte, error) {
	err := o.View(id, appendingTo(&dst))
	return dst, err
}

func appendingTo(dst *[]byte) func(View) error {
	return func(view View) error {
		data, err := view.Slice(0, view.Len())
		*dst = append(*dst, data...)
		return err
	}
}

// Root returns the root block of the last commit. found is false if there was none.
func (o *Owner) Root() (data []byte, found bool, err error) {
	o.committing.Lock()
	defer o.committing.Unlock()
	if o.root == 0 {
		return nil, false, nil
	}
	data, err = o.Read([]byte{}, o.root)
	return data, true, err
}

// CommittedBytes returns the size of the last commit's blocks.
func (o *Owner) CommittedBytes() int64 {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	return o.committedBytes
}

// Free gives a block up. One that is committed stays until the next commit.
func (o *Owner) Free(id ID) {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	if o.savepoint != nil && id <= o.savepoint.lastID {
		o.savepoint.freed = append(o.savepoint.freed, id)
		return
	}
	if _, uncommitted := o.born[id]; uncommitted {
		delete(o.born, id)
		o.release(id)
	} else if o.base == nil {
		o.dead = append(o.dead, id)
	}
}

// Rollback frees the blocks written since the last commit, and revives those freed since.
func (o *Owner) Rollback() {
	o.committing.Lock()
	defer o.committing.Unlock()
	s := o.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range o.born {
		o.release(id)
	}
	o.born, o.dead = map[ID]struct{}{}, nil
	// When the last spill is over, its segment need not wait to be filled. Against the order of
	// the locks, the lane's may only be tried.
	if len(s.anonymous) == 0 && s.scratch.mu.TryLock() {
		s.leave(&s.scratch)
		s.scratch.mu.Unlock()
	}
}

// release ends a block that no commit needs. The caller holds mu.
func (o *Owner) release(id ID) {
	o.markCommitted(id, false)
	o.retire(id, o.pins)
}

func (o *Owner) markCommitted(id ID, committed bool) {
	e, live := o.blocks[id]
	if !live || e.committed == committed {
		return
	}
	e.committed = committed
	o.blocks[id] = e
	if committed {
		o.committedBytes += int64(e.size)
	} else {
		o.committedBytes -= int64(e.size)
	}
}

func (o *Owner) forget(id ID) {
	if e, live := o.blocks[id]; live {
		delete(o.blocks, id)
		o.store.cache.remove(id)
		o.store.vacate(id, e)
	}
	if len(o.blocks) == 0 {
		delete(o.store.anonymous, o)
	}
}

// vacate gives up a block's place on disk. The caller holds mu.
func (s *Store) vacate(id ID, e entry) {
	if e.place == inManifest {
		s.unusedKeys = append(s.unusedKeys, numberedKey(blockPrefix, id))
	} else if holder := s.segments[e.place]; holder != nil {
		holder.live, holder.blocks = holder.live-int64(e.size), holder.blocks-1
		s.removeIfDead(holder)
	}
}
