package state

import (
	"bytes"

	"github.com/streamsql/streamsql/state/internal/hashtable"
	"github.com/streamsql/streamsql/state/internal/runs"
	"github.com/streamsql/streamsql/state/internal/tree"
)

// SortedMap is a map of bytes in key order. Keys and values are copied in. A slice that it returns
// stays valid until the map is next changed or trimmed.
type SortedMap struct {
	blocks *Blocks
	// live overrides deleted, which overrides runs. Until the map spills, live has every entry.
	// Deletions are kept apart so that a scan of live need not step over them.
	live, deleted tree.Tree
	runs          runs.Set
	spilled       bool
	// owns tells the entries of runs that are this shard's from those of the others.
	owns func(key, value []byte) bool
	// gaps maps the start of a range to its end, where deleted and runs together hold nothing but
	// deletions. A scan notes the gaps that it has crossed, and the next one jumps them.
	gaps tree.Tree
	// fetched has what the runs have for the keys of the last Prefetch.
	fetched hashtable.Table
	// idle are cursors on runs, ascending and descending, kept for the parts that they have loaded.
	idle [2]*runs.Cursor
}

// SortedMap opens the named map, with its checkpointed content. With no name it is never checkpointed.
func (s *Scope) SortedMap(name string) (*SortedMap, error) {
	return openPart(s, name, openSortedMap, func() map[string][]*SortedMap { return s.sharding.sortedMaps })
}

func openSortedMap(scopes []*Scope, name string, shardOf func(key, value []byte) int) ([]*SortedMap, error) {
	parts := make([]*SortedMap, len(scopes))
	var saved []byte
	for i, scope := range scopes {
		m := &SortedMap{owns: scope.owns(name)}
		m.blocks, saved = scope.attach(sortedRecord, name, m.save)
		m.blocks.clear, m.blocks.release, parts[i] = m.clear, m.releaseRuns, m
		m.blocks.trim = m.Trim
	}
	err := loadSortedMap(parts, saved, shardOf)
	for _, m := range parts {
		if err != nil {
			m.blocks.detach()
		} else {
			m.account()
		}
	}
	return parts, err
}

func loadSortedMap(parts []*SortedMap, saved []byte, shardOf func(key, value []byte) int) error {
	first := parts[0].blocks
	stored, err := runs.Load(first.owner, saved, first.filterRoom())
	if err != nil {
		return err
	}
	fits := first.fitsInMemory(stored.Size())
	for i, set := range stored.Share(len(parts)) {
		parts[i].runs, parts[i].spilled = set, !fits
	}
	if !fits {
		return nil
	}
	for next := stored.All(); ; {
		entry, err := next()
		if entry == nil {
			return err
		}
		if !entry.Deleted {
			parts[shardOf(entry.Key, entry.Value)].live.Put(entry.Key, entry.Value, tree.Stored)
		}
	}
}

// open is for an InnerMap, which reads its runs only when it is asked to.
func (m *SortedMap) open(blocks *Blocks, saved []byte) (err error) {
	m.blocks, blocks.clear, m.owns = blocks, m.clear, blocks.scope.owns("")
	blocks.trim = m.Trim
	m.runs, err = runs.Load(blocks.owner, saved, blocks.filterRoom())
	m.spilled = !m.runs.Empty()
	m.account()
	return err
}

func (m *SortedMap) releaseRuns() {
	if m.runs.Release() {
		m.idle = [2]*runs.Cursor{}
	}
}

// Get returns the value of key, which must not be written to.
func (m *SortedMap) Get(key []byte) (value []byte, found bool, err error) {
	value, found = m.live.Get(key)
	if found || !m.spilled {
		return value, found, nil
	}
	if _, deleted := m.deleted.Get(key); deleted {
		return nil, false, nil
	}
	return m.getStored(key)
}

// Put sets the value of key.
func (m *SortedMap) Put(key, value []byte) {
	flags := tree.Dirty
	if _, wasDeleted := m.deleted.Delete(key); wasDeleted || m.spilled {
		flags |= tree.Stored
	}
	m.live.Put(key, value, flags)
}

// Delete removes key, if it is there.
func (m *SortedMap) Delete(key []byte) {
	if flags, _ := m.live.Delete(key); flags&tree.Stored != 0 || m.spilled {
		m.deleted.Put(key, nil, 0)
	}
}

// Spilled reports whether reading may involve the disk.
func (m *SortedMap) Spilled() bool { return m.spilled }

// Ascend visits a range in key order until visit returns false. visit must not change the map, and
// its slices are valid only during the call.
func (m *SortedMap) Ascend(r Range, visit func(key, value []byte) bool) error {
	return m.scan(r, false, visit)
}

// Descend is Ascend from the greatest key down.
func (m *SortedMap) Descend(r Range, visit func(key, value []byte) bool) error {
	return m.scan(r, true, visit)
}

// First returns the least entry of a range. key is nil if there is none.
func (m *SortedMap) First(r Range) (key, value []byte, err error) { return m.extreme(r, false) }

// Last returns the greatest entry of a range. key is nil if there is none.
func (m *SortedMap) Last(r Range) (key, value []byte, err error) { return m.extreme(r, true) }

func (m *SortedMap) extreme(r Range, descending bool) (key, value []byte, err error) {
	err = m.scan(r, descending, func(k, v []byte) bool {
		key, value = k, v
		if m.spilled {
			both := append(append(make([]byte, 0, len(k)+len(v)), k...), v...)
			key, value = both[:len(k):len(k)], both[len(k):]
		}
		return false
	})
	return key, value, err
}

func (m *SortedMap) scan(r Range, descending bool, visit func(key, value []byte) bool) error {
	var buffer [64]byte
	var origin []byte
	var live tree.Cursor
	if descending {
		origin = r.end(buffer[:0])
		live = m.live.Descend(origin)
	} else {
		origin = r.lowest()
		live = m.live.Ascend(origin)
	}
	if m.spilled {
		return m.scanSpilled(r, live, m.newStoredScan(r.clone(), bytes.Clone(origin), descending), visit)
	}
	for ; live.Valid(); live.Next() {
		if key, value := live.Entry(); !r.contains(key) || !visit(key, value) {
			break
		}
	}
	return nil
}

// Trim accounts for the map's memory, and spills if it holds too much. Call it after each batch.
func (m *SortedMap) Trim() error {
	m.fetched = hashtable.Table{}
	m.releaseRuns()
	m.account()
	if m.blocks.fits() || m.held() < minEviction {
		return nil
	}
	return m.evict(true)
}

func (m *SortedMap) held() int64 { return m.live.Bytes() + m.deleted.Bytes() + m.gaps.Bytes() }

func (m *SortedMap) account() {
	stored := m.runs.Size()
	held, rows := m.held(), m.live.Len()
	m.blocks.memory.Set(held + stored.Memory)
	if m.spilled {
		held, rows = held+stored.Bytes, rows+stored.Entries-stored.Deleted
	}
	m.blocks.Report(held, rows, m.spilled)
}

// evict leaves everything to the runs.
func (m *SortedMap) evict(spilling bool) error {
	if err := m.flush(spilling, 0); err != nil {
		return err
	}
	m.live, m.gaps, m.spilled = tree.Tree{}, tree.Tree{}, !m.runs.Empty()
	m.account()
	return nil
}

// changes returns the changed entries, in order, and their number. A key is never both live and deleted.
func (m *SortedMap) changes() (next runs.Source, count int) {
	count, nextPut := m.live.Changes()
	key, value, more := nextPut()
	deletions := m.deleted.Ascend(nil)
	var change runs.Entry
	return func() (*runs.Entry, error) {
		if deletions.Valid() {
			if deleted, _ := deletions.Entry(); !more || bytes.Compare(deleted, key) < 0 {
				change = runs.Entry{Key: deleted, Deleted: true}
				deletions.Next()
				return &change, nil
			}
		}
		if !more {
			return nil, nil
		}
		change = runs.Entry{Key: key, Value: value}
		key, value, more = nextPut()
		return &change, nil
	}, count + int(m.deleted.Len())
}

// flush writes the changes as a run.
func (m *SortedMap) flush(spilling bool, resident int64) error {
	changes, count := m.changes()
	err := m.blocks.addRun(&m.runs, changes, count, spilling, resident)
	m.idle, m.fetched = [2]*runs.Cursor{}, hashtable.Table{}
	if err == nil {
		m.deleted = tree.Tree{}
	}
	return err
}

// setChangesAside copies the changes for the commit to write.
func (m *SortedMap) setChangesAside() {
	next, count := m.changes()
	var changes runs.Buffer
	order := make([]uint64, count)
	for i := range order {
		change, _ := next() // it reads only memory
		order[i] = uint64(changes.Add(change))
	}
	m.live.MarkWritten()
	m.deleted = tree.Tree{}
	m.account()
	m.blocks.saveLater(&m.runs, &changes, order, func() {}, m.live.Len())
}

func (m *SortedMap) save() ([]byte, error) {
	m.releaseRuns()
	if err := m.blocks.awaitWrites(); err != nil {
		return nil, err
	}
	if !m.spilled && m.blocks.canSetAside(m.live.DirtyBytes()+m.deleted.Bytes()) {
		m.setChangesAside()
		return nil, nil
	}
	var resident int64
	if !m.spilled {
		resident = m.live.Len()
	}
	if err := m.flush(false, resident); err != nil {
		return nil, err
	}
	m.live.MarkWritten()
	// A map that has shrunk to nothing, as one of timers may, is whole in memory again.
	m.spilled = m.spilled && !m.runs.Empty()
	m.account()
	return m.runs.Save()
}

func (m *SortedMap) clear() {
	m.runs.Clear()
	*m = SortedMap{blocks: m.blocks, runs: m.runs, owns: m.owns}
}

// Close deletes the map.
func (m *SortedMap) Close() { m.blocks.close() }
