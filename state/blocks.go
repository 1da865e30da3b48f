package state

import (
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/state/internal/block"
	"github.com/streamsql/streamsql/state/internal/runs"
)

// BlockID names a block within its scope. It is never 0.
type BlockID = block.ID

// BlockView is a block that is being read in place. Its Slice verifies only the pages that it
// touches, and is valid only while the block is in view.
type BlockView = block.View

// Blocks is what a store is built on: its immutable, checksummed blocks, and its part of the memory
// account and of its scope's commits. Several goroutines may read and write blocks at once.
type Blocks struct {
	scope  *Scope
	owner  *block.Owner
	memory *memory.Reservation
	// key names the store's record, if it is checkpointed, and save returns that record.
	key  string
	save func() ([]byte, error)
	// clear, unless nil, frees the store's blocks and lets go of its memory.
	clear func()
	// release, unless nil, gives up the blocks that the store has pinned.
	release func()
	// trim, unless nil, spills what the store holds beyond its allowance.
	trim func() error

	// These are for what a commit writes later: see frozen. promises is the last one that WriteLater was called for.
	promises    atomic.Pointer[frozen]
	setAside    *memory.Reservation
	setAsideFor *frozen
	adoptRuns   func()

	// What was last reported, guarded by family.mu.
	bytes, rows int64
	spilled     bool
}

// Blocks makes room for a store that is built outside this package. Each commit calls save, which
// writes what has changed and returns a small record of the store's blocks. saved is the record of
// the last commit, or nil.
func (s *Scope) Blocks(name string, save func() ([]byte, error)) (b *Blocks, saved []byte) {
	return s.attach(blocksRecord, name, save)
}

// OnClose has clear called when the store is deleted, to free its blocks.
func (b *Blocks) OnClose(clear func()) { b.clear = clear }

// TableBlocks is Blocks for the one table of a named scope, whose blocks are cached as they are read.
func (s *Scope) TableBlocks(save func() ([]byte, error)) (b *Blocks, saved []byte) {
	s.family.owner.KeepHot()
	return s.attach(tableRecord, "rows", save)
}

// attach adds a store to the scope. One with no name is never checkpointed.
func (s *Scope) attach(kind, name string, save func() ([]byte, error)) (b *Blocks, saved []byte) {
	f := s.family
	b = &Blocks{scope: s, owner: f.scratch, memory: f.db.account.Reserve(), save: save}
	b.setAside = f.db.account.Reserve()
	if name != "" {
		b.owner, b.key = f.owner, s.recordKey(kind, name)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.stores == nil {
		s.stores = map[*Blocks]struct{}{}
	}
	s.stores[b] = struct{}{}
	return b, f.records[b.key]
}

// Write stores a copy of data for the commit that is under way.
func (b *Blocks) Write(data []byte) (BlockID, error) { return b.owner.Write(data, true) }

// Spill stores a copy of data in order to free memory.
func (b *Blocks) Spill(data []byte) (BlockID, error) {
	b.countSpilled(len(data))
	return b.owner.Write(data, false)
}

// Read returns a copy of a block.
func (b *Blocks) Read(id BlockID) ([]byte, error) {
	if err := b.promises.Load().await(); err != nil {
		return nil, err
	}
	return b.owner.Read(nil, id)
}

// View calls use with a block, without copying it.
func (b *Blocks) View(id BlockID, use func(*BlockView) error) error {
	if err := b.promises.Load().await(); err != nil {
		return err
	}
	return b.owner.View(id, func(view block.View) error { return use(&view) })
}

// Free gives a block up. If a commit has it, its space returns after the next one.
func (b *Blocks) Free(id BlockID) { b.owner.Free(id) }

// Owner returns the holder of the store's blocks, for the packages below this one.
func (b *Blocks) Owner() *block.Owner { return b.owner }

// Memory is the store's reservation, which is released when the scope closes.
func (b *Blocks) Memory() *memory.Reservation { return b.memory }

// filterRoom is the part of a map's memory that the filters of its runs may take.
func (b *Blocks) filterRoom() int64 {
	if b.scope.sharding == nil {
		return b.memory.Allowance() / 4
	}
	// The runs are those of all the shards.
	return min(b.memory.Allowance()*int64(len(b.scope.sharding.scopes)), b.scope.family.db.account.Budget()) / 4
}

// addRun writes a map's changes, for a commit or else to free memory. resident is as in runs.Writing.
func (b *Blocks) addRun(set *runs.Set, changes runs.Source, count int, spilling bool, resident int64) error {
	if err := b.awaitWrites(); err != nil || count == 0 {
		return err
	}
	how := runs.Writing{Soon: !spilling, FilterRoom: b.filterRoom(), Resident: resident}
	written, err := set.Add(changes, count, how)
	if spilling {
		b.countSpilled(int(written))
	}
	return err
}

// fitsInMemory reports whether a map could load all its runs, and leave room for other stores.
func (b *Blocks) fitsInMemory(size runs.Size) bool {
	const entryOverhead = 32
	return 2*(size.Bytes+entryOverhead*size.Entries) <= b.memory.Allowance()
}

// detach takes the store out of its scope, leaving its blocks and its record as they are.
func (b *Blocks) detach() {
	_ = b.awaitWrites() // the commit reports its error
	if b.release != nil {
		b.release()
	}
	b.Report(0, 0, false)
	b.memory.Release()
	b.scope.family.mu.Lock()
	defer b.scope.family.mu.Unlock()
	delete(b.scope.stores, b)
}

// close deletes the store, unless it has ended already.
func (b *Blocks) close() {
	f := b.scope.family
	f.mu.Lock()
	_, attached := b.scope.stores[b]
	f.mu.Unlock()
	if !attached {
		return
	}
	_ = b.awaitWrites() // the commit reports its error
	if b.clear != nil {
		b.clear()
	}
	f.setRecord(b.key, nil)
	b.detach()
}
