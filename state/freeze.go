package state

import (
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state/internal/block"
	"github.com/streamsql/streamsql/state/internal/runs"
)

// frozen is a scope as it was at a commit, while its blocks are sorted, encoded and written behind the query.
//
// A store that is whole in memory only sets aside what has changed: a map copies its changed entries, and a row
// log, whose rows never change, just names them. It does not read its blocks, so it can go on at once. If it has
// to spill, it first waits for the writing to end. A store that has spilled holds few changes, and writes them
// before the scope is used again.
type frozen struct {
	family  *family
	records map[string][]byte
	writes  []func(*block.Part) error

	// done is closed when the writes have ended, and err then says how. After an error the stores have lost
	// track of their changes, and only a rollback makes the scope usable again.
	done chan struct{}
	err  error
}

// freeze has every store write its changes or set them aside.
func (s *Scope) freeze() (_ *frozen, err error) {
	f := s.family
	if err := f.frozen.Load().await(); err != nil {
		return nil, err
	}
	whole, shards := s.splitShards()
	for _, scope := range whole {
		if err := scope.runHooks(); err != nil {
			return nil, err
		}
	}
	next := &frozen{family: f, done: make(chan struct{})}
	f.freezing = next
	defer func() {
		f.freezing = nil
		f.frozen.Store(next)
		if err != nil {
			next.end(err)
		}
	}()
	defer diag.Recover(&err)
	err = parallel.Each(runtime.GOMAXPROCS(0), len(shards), func(i int) error { return shards[i].freezeShard() })
	if err != nil {
		return nil, err
	}
	// A shard that has written its changes is saved again, as the last to be saved gives the map's record.
	stores := s.allStores() // a hook may have opened or closed some
	for _, store := range stores {
		if store.key == "" || store.setAsideFor == next {
			continue
		}
		saved, err := store.save()
		if err != nil {
			return nil, err
		}
		f.setRecord(store.key, saved)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	next.records = maps.Clone(f.records)
	return next, nil
}

// largeShard is the size of the state from which a shard is frozen on a goroutine of its own.
const largeShard = 256 << 10

// splitShards returns the scope and its descendants: the large shards, and apart from them the rest.
func (s *Scope) splitShards() (rest, shards []*Scope) {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	for scopes := []*Scope{s}; len(scopes) > 0; scopes = scopes[1:] {
		next := scopes[0]
		if next.IsShard() && next.stats.Bytes >= largeShard {
			shards = append(shards, next)
		} else {
			rest = append(rest, next)
		}
		scopes = slices.AppendSeq(scopes, maps.Values(next.children))
	}
	return rest, shards
}

// runHooks calls the scope's own hooks, and not those of its children.
func (s *Scope) runHooks() error {
	s.family.mu.Lock()
	hooks := s.hooks
	s.family.mu.Unlock()
	for _, hook := range hooks {
		if err := hook(); err != nil {
			return err
		}
	}
	return nil
}

// freezeShard has the shard's stores write their changes or set them aside.
func (s *Scope) freezeShard() error {
	if err := s.runHooks(); err != nil {
		return err
	}
	s.family.mu.Lock()
	stores := slices.Collect(maps.Keys(s.stores))
	s.family.mu.Unlock()
	for _, store := range stores {
		if store.key == "" {
			continue
		}
		if _, err := store.save(); err != nil {
			return err
		}
	}
	return nil
}

// later has the commit's goroutine call write.
func (z *frozen) later(write func(*block.Part) error) {
	z.family.mu.Lock()
	defer z.family.mu.Unlock()
	z.writes = append(z.writes, write)
}

// write adds to a commit the blocks that were set aside, and the scope's root block.
func (z *frozen) write(part *block.Part) (err error) {
	defer func() { z.end(err) }()
	defer diag.Recover(&err)
	for i, write := range z.writes {
		if err := write(part); err != nil {
			return err
		}
		z.writes[i] = nil
	}
	part.Root = []byte{}
	for key, value := range z.records {
		if value != nil {
			part.Root = wire.AppendBytes(wire.AppendBytes(part.Root, key), value)
		}
	}
	return nil
}

func (z *frozen) end(err error) {
	z.records, z.writes, z.err = nil, nil, err
	close(z.done)
}

// await waits for the writing to end. z may be nil.
func (z *frozen) await() error {
	if z == nil {
		return nil
	}
	<-z.done
	return z.err
}

var encodingBuffers = sync.Pool{New: func() any { return new([]byte) }}

// WriteLater is Write for a store's save, with the encoding left to the commit's own goroutine. encode appends
// the block to dst, and must read only what never changes.
func (b *Blocks) WriteLater(encode func(dst []byte) []byte) BlockID {
	z, id := b.scope.family.freezing, b.owner.Promise()
	b.promises.Store(z)
	z.later(func(part *block.Part) error {
		buffer := encodingBuffers.Get().(*[]byte)
		defer encodingBuffers.Put(buffer)
		*buffer = encode((*buffer)[:0])
		return part.Fill(id, *buffer)
	})
	return id
}

// canSetAside reports whether there is room for a copy of up to so many bytes of a map's changes.
func (b *Blocks) canSetAside(bytes int64) bool {
	return bytes > 0 && bytes <= runs.MaxBufferBytes && b.memory.Fits(bytes)
}

// saveLater is for the save of a map that has copied its changes. The commit's goroutine calls sort, adds the items
// as a run to a copy of set, and makes that the map's record. The copy replaces set at the next awaitWrites.
func (b *Blocks) saveLater(set *runs.Set, changes *runs.Buffer, items []uint64, sort func(), resident int64) {
	f := b.scope.family
	z, written := f.freezing, *set
	how := runs.Writing{Soon: true, FilterRoom: b.filterRoom(), Resident: resident}
	b.setAside.Set(changes.Bytes() + 2*8*int64(len(items)))
	b.setAsideFor, b.adoptRuns = z, func() { *set = written }
	z.later(func(part *block.Part) error {
		defer b.setAside.Release()
		sort()
		return written.Through(part, func() error {
			if _, err := written.Add(changes.InOrder(items), len(items), how); err != nil {
				return err
			}
			saved, err := written.Save()
			z.records[b.key] = saved
			f.setRecord(b.key, saved)
			return err
		})
	})
}

// awaitWrites waits until no commit is writing blocks for the scope. It may be for another shard of the same map.
func (b *Blocks) awaitWrites() error {
	err := b.scope.family.frozen.Load().await()
	b.setAside.Release()
	if b.adoptRuns != nil {
		b.adoptRuns()
		b.adoptRuns = nil
	}
	return err
}

// fits reports whether a map holds no more than it may, once the copy of its changes is out of the way.
func (b *Blocks) fits() bool {
	if !b.memory.Fits(0) && b.adoptRuns != nil {
		_ = b.awaitWrites() // the commit reports its error, and so does the next write
	}
	return b.memory.Fits(0)
}
