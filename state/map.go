package state

import (
	"encoding/binary"

	"github.com/streamsql/streamsql/state/internal/hashtable"
	"github.com/streamsql/streamsql/state/internal/runs"
)

// hashBytes is the length of the hash that goes before each key in a Map's runs.
const hashBytes = 4

// Map is an unordered map of bytes. Keys and values are copied in. A slice that it returns stays
// valid until that key is next changed, or until Trim, Prefetch or a commit.
type Map struct {
	blocks *Blocks
	// table overrides runs. Until the map spills, it has every entry.
	table   hashtable.Table
	runs    runs.Set
	spilled bool
	// owns tells the entries of runs that are this shard's from those of the others.
	owns func(key, value []byte) bool
	// usualSize is the room kept for the value of a key that was looked for and not found.
	usualSize      int
	runKey, loaded []byte
}

// Map opens the named map, with its checkpointed content. With no name it is never checkpointed.
func (s *Scope) Map(name string) (*Map, error) {
	return openPart(s, name, openMap, func() map[string][]*Map { return s.sharding.maps })
}

func openMap(scopes []*Scope, name string, shardOf func(key, value []byte) int) ([]*Map, error) {
	parts := make([]*Map, len(scopes))
	var saved []byte
	for i, scope := range scopes {
		m := &Map{owns: scope.owns(name)}
		m.blocks, saved = scope.attach(mapRecord, name, m.save)
		m.blocks.clear, m.blocks.release, parts[i] = m.clear, func() { m.runs.Release() }, m
		m.blocks.trim = m.Trim
	}
	err := loadMap(parts, saved, shardOf)
	for _, m := range parts {
		if err != nil {
			m.blocks.detach()
		} else {
			m.account()
		}
	}
	return parts, err
}

func loadMap(parts []*Map, saved []byte, shardOf func(key, value []byte) int) error {
	first := parts[0].blocks
	stored, err := runs.Load(first.owner, saved, first.filterRoom())
	if err != nil {
		return err
	}
	fits := first.fitsInMemory(stored.Size())
	for i, set := range stored.Share(len(parts)) {
		parts[i].runs, parts[i].spilled = set, !fits
		if fits {
			parts[i].table.Reserve(int(set.Size().Entries))
		}
	}
	if !fits {
		return nil
	}
	return eachStored(&stored, func(key []byte, hash uint32, value []byte) error {
		parts[shardOf(key, value)].cache(key, hash, value, true)
		return nil
	})
}

func appendRunKey(dst, key []byte, hash uint32) []byte {
	return append(binary.BigEndian.AppendUint32(dst, hash), key...)
}

// cache notes in the table what the runs have for a key.
func (m *Map) cache(key []byte, hash uint32, value []byte, found bool) (hashtable.Entry, hashtable.Ref) {
	if !found {
		return m.table.Add(key, hash, m.usualSize, hashtable.Absent)
	}
	entry, ref := m.table.Add(key, hash, len(value), hashtable.Stored)
	copy(entry.Value(), value)
	return entry, ref
}

// find returns the entry of key, which is nil or Absent if the key has no value.
func (m *Map) find(key []byte, hash uint32) (entry hashtable.Entry, ref hashtable.Ref, err error) {
	entry, ref = m.table.Find(key, hash)
	if entry != nil || !m.spilled {
		return entry, ref, nil
	}
	m.runKey = appendRunKey(m.runKey[:0], key, hash)
	var found bool
	m.loaded, found, err = m.runs.Get(m.loaded[:0], m.runKey)
	if err != nil {
		return nil, 0, err
	}
	entry, ref = m.cache(key, hash, m.loaded, found)
	return entry, ref, nil
}

// Get returns the value of key, which must not be written to.
func (m *Map) Get(key []byte) (value []byte, found bool, err error) {
	entry, _, err := m.find(key, hashtable.Hash(key))
	if entry == nil || entry.Is(hashtable.Absent) {
		return nil, false, err
	}
	return entry.Value(), true, nil
}

// Update returns the value of key, to be changed in place. A new key gets size zero bytes.
func (m *Map) Update(key []byte, size int) (value []byte, found bool, err error) {
	hash := hashtable.Hash(key)
	entry, ref, err := m.find(key, hash)
	switch {
	case err != nil:
		return nil, false, err
	case entry == nil || entry.Is(hashtable.Absent):
		value = m.reserve(entry, ref, key, hash, size)
		clear(value)
		return value, false, nil
	case !entry.Is(hashtable.Dirty):
		m.table.SetFlags(entry, ref, entry.Flags()|hashtable.Dirty)
	}
	return entry.Value(), true, nil
}

// reserve gives a key, whose entry may be nil, a value of size bytes for the caller to fill.
func (m *Map) reserve(entry hashtable.Entry, ref hashtable.Ref, key []byte, hash uint32, size int) []byte {
	const maxUsualSize = 256
	m.usualSize = min(size, maxUsualSize)
	if entry != nil {
		return m.table.Resize(entry, ref, hash, size, entry.Flags()&hashtable.Stored|hashtable.Dirty).Value()
	}
	flags := hashtable.Dirty
	if m.spilled {
		flags |= hashtable.Stored
	}
	entry, _ = m.table.Add(key, hash, size, flags)
	return entry.Value()
}

// Put sets the value of key.
func (m *Map) Put(key, value []byte) {
	hash := hashtable.Hash(key)
	entry, ref := m.table.Find(key, hash)
	copy(m.reserve(entry, ref, key, hash, len(value)), value)
}

// Delete removes key, if it is there.
func (m *Map) Delete(key []byte) {
	hash := hashtable.Hash(key)
	switch entry, ref := m.table.Find(key, hash); {
	case entry == nil && m.spilled:
		m.table.Add(key, hash, 0, hashtable.Absent|hashtable.Dirty|hashtable.Stored)
	case entry == nil:
	case entry.Is(hashtable.Stored):
		m.table.SetFlags(entry, ref, hashtable.Absent|hashtable.Dirty|hashtable.Stored)
	default:
		m.table.SetFlags(entry, ref, hashtable.Absent)
	}
}

// Spilled reports whether a Get may have to read the disk.
func (m *Map) Spilled() bool { return m.spilled }

// Trim accounts for the map's memory, and spills if it holds too much. Call it after each batch.
func (m *Map) Trim() error {
	m.runs.Release()
	if !m.spilled && m.table.Wasteful() {
		m.table.Compact()
	}
	m.account()
	if m.blocks.fits() && !m.table.NearlyFull() || m.table.Bytes() < minEviction {
		return nil
	}
	return m.evict()
}

// minEviction keeps a map whose runs' index fills its allowance from writing a run for each batch.
const minEviction = 128 << 10

func (m *Map) account() {
	const sortingBytes = 16 // for each entry, while the table is written
	stored := m.runs.Size()
	held, rows := m.table.Bytes(), m.table.Len()
	m.blocks.memory.Set(held + sortingBytes*rows + stored.Memory)
	if m.spilled {
		held, rows = held+stored.Bytes, rows+stored.Entries-stored.Deleted
	}
	m.blocks.Report(held, rows, m.spilled)
}

func (m *Map) evict() error {
	if err := m.flush(true); err != nil {
		return err
	}
	m.table, m.spilled = hashtable.Table{}, !m.runs.Empty()
	m.account()
	return nil
}

// flush writes the changes as a run.
func (m *Map) flush(spilling bool) error {
	var order []uint64
	var resident int64
	if spilling {
		order = make([]uint64, 0, m.table.Len())
	} else if !m.spilled {
		resident = m.table.Len()
	}
	m.table.EachDirty(func(entry hashtable.Entry, ref hashtable.Ref) {
		order = append(order, uint64(hashtable.Hash(entry.Key()))<<32|uint64(ref))
	})
	sortByHash(order, func(item uint64) []byte { return m.table.At(hashtable.Ref(item)).Key() })
	const warmedEntries = 64
	var change runs.Entry
	return m.blocks.addRun(&m.runs, func() (*runs.Entry, error) {
		if len(order) == 0 {
			return nil, nil
		}
		if len(order)%warmedEntries == 0 {
			m.table.WarmEntries(order[:warmedEntries])
		}
		entry := m.table.At(hashtable.Ref(order[0]))
		change.Key = appendRunKey(change.Key[:0], entry.Key(), uint32(order[0]>>32))
		change.Value, change.Deleted, order = entry.Value(), entry.Is(hashtable.Absent), order[1:]
		return &change, nil
	}, len(order), spilling, resident)
}

func (m *Map) save() ([]byte, error) {
	m.runs.Release()
	if err := m.blocks.awaitWrites(); err != nil {
		return nil, err
	}
	if !m.spilled && m.blocks.canSetAside(m.table.DirtyBytes()) {
		m.setChangesAside()
		return nil, nil
	}
	if err := m.flush(false); err != nil {
		return nil, err
	}
	m.table.TakeDirty(func(hashtable.Entry) {})
	m.account()
	return m.runs.Save()
}

// setChangesAside copies the changes for the commit to write.
func (m *Map) setChangesAside() {
	var changes runs.Buffer
	var order []uint64
	var change runs.Entry
	m.table.TakeDirty(func(entry hashtable.Entry) {
		hash := hashtable.Hash(entry.Key())
		change.Key = appendRunKey(change.Key[:0], entry.Key(), hash)
		change.Value, change.Deleted = entry.Value(), entry.Is(hashtable.Absent)
		order = append(order, uint64(hash)<<32|uint64(changes.Add(&change)))
	})
	keyOf := func(item uint64) []byte {
		changes.Read(uint32(item), &change)
		return change.Key
	}
	m.blocks.saveLater(&m.runs, &changes, order, func() { sortByHash(order, keyOf) }, m.table.Len())
}

// Each visits the entries in an order that depends on spilling. visit must not use the map, and
// its slices are valid only during the call.
func (m *Map) Each(visit func(key, value []byte) error) error {
	if m.spilled {
		if err := m.evict(); err != nil {
			return err
		}
		return eachStored(&m.runs, func(key []byte, _ uint32, value []byte) error {
			if !m.owns(key, value) {
				return nil
			}
			return visit(key, value)
		})
	}
	for entry := range m.table.All() {
		if !entry.Is(hashtable.Absent) {
			if err := visit(entry.Key(), entry.Value()); err != nil {
				return err
			}
		}
	}
	return nil
}

func eachStored(stored *runs.Set, visit func(key []byte, hash uint32, value []byte) error) error {
	for next := stored.All(); ; {
		entry, err := next()
		if entry != nil && !entry.Deleted {
			err = visit(entry.Key[hashBytes:], binary.BigEndian.Uint32(entry.Key), entry.Value)
		}
		if entry == nil || err != nil {
			return err
		}
	}
}

func (m *Map) clear() {
	m.runs.Clear()
	m.table, m.spilled = hashtable.Table{}, false
}

// Close deletes the map.
func (m *Map) Close() { m.blocks.close() }
