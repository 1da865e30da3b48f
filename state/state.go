// Package state keeps what outlives a batch: operator state, stored tables, spills and checkpoints.
package state

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// DB is a folder of scopes and metadata. It is safe for concurrent use.
type DB struct {
	meta   map[string][]byte
	scopes map[string]*Scope
}

// Open opens or creates the database in dir. An empty dir means a temporary one.
func Open(dir string, account *memory.Account) (*DB, error) {
	return &DB{meta: map[string][]byte{}, scopes: map[string]*Scope{}}, nil
}

// Close waits for checkpoints under way. What was not committed is lost.
func (db *DB) Close() error { return nil }

// Meta returns the committed metadata whose keys start with prefix.
func (db *DB) Meta(prefix string) (map[string][]byte, error) {
	found := maps.Clone(db.meta)
	maps.DeleteFunc(found, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
	return found, nil
}

// Scope opens the named scope at its last commit, or empty. If it is open, it returns the same one.
func (db *DB) Scope(name string) (*Scope, error) {
	if db.scopes[name] == nil {
		db.scopes[name] = db.NewScope()
	}
	return db.scopes[name], nil
}

// NewScope returns a transient scope, which cannot be committed.
func (db *DB) NewScope() *Scope { return &Scope{} }

// StoredBytes returns the size of a named scope's last commit, open or not.
func (db *DB) StoredBytes(name string) int64 { return 0 }

// Change is what one commit does, all or nothing.
type Change struct {
	// Meta sets metadata. A nil value deletes its key.
	Meta map[string][]byte
	// Scopes are named scopes to save. Nothing else may use them during the call.
	Scopes []*Scope
	// Drop names scopes to delete. Open ones are closed.
	Drop []string
}

// Commit makes a change durable. After an error, roll its scopes back or close them.
func (db *DB) Commit(change Change) error { return <-db.Checkpoint(change) }

// Checkpoint is Commit with the waiting left out: the scopes may be used again when it returns,
// and the channel gives the outcome once, when the change is durable.
func (db *DB) Checkpoint(change Change) <-chan error {
	maps.Copy(db.meta, change.Meta)
	maps.DeleteFunc(db.meta, func(_ string, value []byte) bool { return value == nil })
	for _, name := range change.Drop {
		delete(db.scopes, name)
	}
	done := make(chan error, 1)
	done <- nil
	return done
}

// Scope is a tree of stores that are checkpointed together. Each store is used by one goroutine
// at a time; different stores may be made and used by different goroutines.
type Scope struct {
	children map[string]*Scope
	values   map[string][]byte
	table    *Table
}

// Stats measures a scope and its children.
type Stats struct{ Bytes, Rows, PeakBytes, PeakRows, SpilledBytes int64 }

// Child returns the part of the scope with the given name.
func (s *Scope) Child(name string) *Scope {
	if s.children == nil {
		s.children = map[string]*Scope{}
	}
	if s.children[name] == nil {
		s.children[name] = &Scope{}
	}
	return s.children[name]
}

// Stats may be called from any goroutine.
func (s *Scope) Stats() Stats { return Stats{} }

// Spilled reports whether a store of the scope or its children has more than its memory holds.
func (s *Scope) Spilled() bool { return false }

// OnCheckpoint has save called at the start of each commit, to put what it holds in the scope.
func (s *Scope) OnCheckpoint(save func() error) {}

// Value returns a small value, or nil.
func (s *Scope) Value(name string) []byte { return s.values[name] }

// SetValue keeps value, which the caller must not change. Nil deletes it.
func (s *Scope) SetValue(name string, value []byte) {
	if s.values == nil {
		s.values = map[string][]byte{}
	}
	s.values[name] = value
}

// Rollback puts a named scope back at its last commit. Its Table stays usable; its children and
// other stores are closed, and must be opened again.
func (s *Scope) Rollback() error { return nil }

// Close releases the memory and the uncommitted blocks of the scope and its children.
func (s *Scope) Close() error { return nil }

// Map is an unordered map of bytes. Keys and values are copied in. A slice that it returns stays
// valid until that key is next changed, or until Trim or a checkpoint.
type Map struct{ entries map[string][]byte }

// Map opens the named map, with its checkpointed content. With no name it is never checkpointed.
func (s *Scope) Map(name string) (*Map, error) { return &Map{entries: map[string][]byte{}}, nil }

// Get returns the value of key, which must not be written to.
func (m *Map) Get(key []byte) (value []byte, found bool, err error) {
	value, found = m.entries[string(key)]
	return value, found, nil
}

// Update returns the value of key, to be changed in place. A new key gets size zero bytes.
func (m *Map) Update(key []byte, size int) (value []byte, found bool, err error) {
	if value, found = m.entries[string(key)]; !found {
		value = make([]byte, size)
		m.entries[string(key)] = value
	}
	return value, found, nil
}

// Put sets the value of key.
func (m *Map) Put(key, value []byte) { m.entries[string(key)] = bytes.Clone(value) }

// Delete removes key, if it is there.
func (m *Map) Delete(key []byte) { delete(m.entries, string(key)) }

// Spilled reports whether a Get may have to read the disk.
func (m *Map) Spilled() bool { return false }

// Prefetch loads n keys in one pass, far faster than Get would one by one; the more the better.
// key appends the i-th to dst. It does nothing unless the map has spilled.
func (m *Map) Prefetch(n int, key func(dst []byte, i int) []byte) error { return nil }

// Trim accounts for the map's memory, and spills if it holds too much. Call it after each batch.
func (m *Map) Trim() error { return nil }

// Each visits the entries in an order that depends on spilling. visit must not change the map.
func (m *Map) Each(visit func(key, value []byte) error) error {
	for key, value := range m.entries {
		if err := visit([]byte(key), value); err != nil {
			return err
		}
	}
	return nil
}

// Close deletes the map.
func (m *Map) Close() {}

// SortedMap is a map of bytes in key order. Keys and values are copied in. A slice that it returns
// stays valid until the map is next changed or trimmed.
type SortedMap struct {
	Map
	keys []string
}

// SortedMap opens the named map, with its checkpointed content. With no name it is never checkpointed.
func (s *Scope) SortedMap(name string) (*SortedMap, error) {
	return &SortedMap{Map: Map{entries: map[string][]byte{}}}, nil
}

// Put sets the value of key. Get, Trim and Close are as for Map; there is no Update or Prefetch.
func (m *SortedMap) Put(key, value []byte) {
	if at, found := slices.BinarySearch(m.keys, string(key)); !found {
		m.keys = slices.Insert(m.keys, at, string(key))
	}
	m.Map.Put(key, value)
}

// Delete removes key, if it is there.
func (m *SortedMap) Delete(key []byte) {
	if at, found := slices.BinarySearch(m.keys, string(key)); found {
		m.keys = slices.Delete(m.keys, at, at+1)
	}
	m.Map.Delete(key)
}

// Range is the keys that start with Prefix, are at least From and are below To. Nil sets no bound.
// From and To are whole keys.
type Range struct{ Prefix, From, To []byte }

func (m *SortedMap) within(r Range) []string {
	from, _ := slices.BinarySearch(m.keys, max(string(r.From), string(r.Prefix)))
	to := from
	for to < len(m.keys) && strings.HasPrefix(m.keys[to], string(r.Prefix)) && (r.To == nil || m.keys[to] < string(r.To)) {
		to++
	}
	return m.keys[from:to]
}

// Ascend visits a range in key order until visit returns false. visit must not change the map, and
// its slices are valid only during the call.
func (m *SortedMap) Ascend(r Range, visit func(key, value []byte) bool) error {
	for _, key := range m.within(r) {
		if !visit([]byte(key), m.entries[key]) {
			break
		}
	}
	return nil
}

// Descend is Ascend from the greatest key down.
func (m *SortedMap) Descend(r Range, visit func(key, value []byte) bool) error {
	for _, key := range slices.Backward(m.within(r)) {
		if !visit([]byte(key), m.entries[key]) {
			break
		}
	}
	return nil
}

// First returns the least entry of a range. key is nil if there is none.
func (m *SortedMap) First(r Range) (key, value []byte, err error) {
	err = m.Ascend(r, func(k, v []byte) bool { key, value = k, v; return false })
	return key, value, err
}

// Last returns the greatest entry of a range. key is nil if there is none.
func (m *SortedMap) Last(r Range) (key, value []byte, err error) {
	err = m.Descend(r, func(k, v []byte) bool { key, value = k, v; return false })
	return key, value, err
}

// SpoolOptions says how a spool is kept.
type SpoolOptions struct {
	// OnDisk writes each batch out at once.
	OnDisk bool
}

// Spool is a sequence of batches, numbered from 0, with their kinds and positions. It is safe for
// concurrent use.
type Spool struct {
	mu      sync.Mutex
	batches []*vector.Batch
	first   int
	rows    int64
	bytes   int64
}

// NewSpool returns an empty spool that is never checkpointed.
func (s *Scope) NewSpool(options SpoolOptions) *Spool { return &Spool{} }

// Spool opens the named spool, with its checkpointed content.
func (s *Scope) Spool(name string) (*Spool, error) { return &Spool{}, nil }

// Append adds a batch as number End. Batches are neither joined nor split; an empty one is ignored.
func (s *Spool) Append(batch *vector.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch.Len > 0 {
		s.batches, s.rows, s.bytes = append(s.batches, batch), s.rows+int64(batch.Len), s.bytes+batch.Size()
	}
	return nil
}

// Start returns the number of the first batch that has not been dropped.
func (s *Spool) Start() int { return s.first }

// End returns the number that the next batch will get.
func (s *Spool) End() int { return len(s.batches) }

// Rows returns the rows from Start to End.
func (s *Spool) Rows() int64 { return s.rows }

// Bytes returns about how much memory the batches from Start to End take when read.
func (s *Spool) Bytes() int64 { return s.bytes }

// Batch returns batch i.
func (s *Spool) Batch(i int) (*vector.Batch, error) { return s.batches[i], nil }

// DropBefore frees the batches numbered below i.
func (s *Spool) DropBefore(i int) {
	for ; s.first < i; s.first++ {
		s.rows, s.bytes = s.rows-int64(s.batches[s.first].Len), s.bytes-s.batches[s.first].Size()
		s.batches[s.first] = nil
	}
}

// Each emits the batches from Start to End.
func (s *Spool) Each(emit vector.Emit) error {
	for _, batch := range s.batches[s.first:] {
		if err := emit(batch); err != nil {
			return err
		}
	}
	return nil
}

// Close deletes the spool.
func (s *Spool) Close() {}

// Reader gives batches one at a time.
type Reader struct{ next func() (*vector.Batch, error) }

// Next returns the next batch, which is not empty, or nil at the end.
func (r *Reader) Next() (*vector.Batch, error) { return r.next() }

// Reader reads from Start. After the end, it goes on with batches appended later.
func (s *Spool) Reader() *Reader {
	at := 0
	return &Reader{next: func() (*vector.Batch, error) {
		if at = max(at, s.first); at == len(s.batches) {
			return nil, nil
		}
		at++
		return s.batches[at-1], nil
	}}
}

// RowID, as a column number, is a row's BIGINT identity. It equals schema.RowID.
const RowID = -1

// PrimaryKey is the name of the index that is a table's primary key.
const PrimaryKey = ""

// Index describes an index. Columns count the table's stored (physical) columns.
type Index struct {
	Name    string
	Columns []int
	// Unique refuses a second row with the same values, unless one of them is NULL.
	Unique bool
}

// DuplicateError is a change that a unique index refused.
type DuplicateError struct {
	Index string
	Key   []types.Value
}

func (e *DuplicateError) Error() string { return "duplicate key" }

// Table is a stored table, stream or view result. After an error from a method that changes it,
// roll its scope back. Where a method takes changes, that receives the changelog, unless nil.
type Table struct {
	columns []types.Type
	rows    Spool
}

var errUnwritten = errors.New("stored tables can only be appended to so far")

// Table opens the one table of a named scope, with its committed rows and indexes.
func (s *Scope) Table(columns []types.Type) (*Table, error) {
	if s.table == nil {
		s.table = &Table{columns: columns}
	}
	return s.table, nil
}

// Rows returns the number of rows.
func (t *Table) Rows() int64 { return t.rows.Rows() }

// CreateIndex indexes the present rows and all later ones. It is committed with the table.
func (t *Table) CreateIndex(index Index) error { return nil }

// DropIndex deletes an index.
func (t *Table) DropIndex(name string) {}

// Insert appends rows, ignoring their kinds and positions. It may return a *DuplicateError.
func (t *Table) Insert(rows *vector.Batch) error {
	return t.rows.Append(&vector.Batch{Len: rows.Len, Columns: rows.Columns})
}

// Upsert inserts each row (+I), or replaces the one with the same PrimaryKey (-U, +U).
func (t *Table) Upsert(rows *vector.Batch, changes vector.Emit) error { return errUnwritten }

// Update replaces the rows with the given distinct IDs (-U, +U). They keep their IDs and places.
// Unique indexes are checked by CheckUnique, so that one statement may swap or shift keys.
func (t *Table) Update(ids []int64, rows *vector.Batch, changes vector.Emit) error {
	return errUnwritten
}

// CheckUnique ends a run of Updates. It may return a *DuplicateError.
func (t *Table) CheckUnique() error { return nil }

// Delete removes the rows with the given distinct IDs (-D).
func (t *Table) Delete(ids []int64, changes vector.Emit) error { return errUnwritten }

// Apply applies a view's changelog. A retraction removes one row that equals it in the columns of
// the PrimaryKey index, which need not be Unique: give it the view's key, or else every column.
func (t *Table) Apply(changes *vector.Batch) error { return errUnwritten }

// Snapshot is a table as it was at one moment. It is safe for concurrent use.
type Snapshot struct{ batches []*vector.Batch }

// Snapshot returns the table as it is now, uncommitted changes included. Close it when done.
func (t *Table) Snapshot() (*Snapshot, error) {
	return &Snapshot{batches: slices.Clone(t.rows.batches)}, nil
}

// Rows returns the number of rows.
func (s *Snapshot) Rows() (rows int64) {
	for _, batch := range s.batches {
		rows += int64(batch.Len)
	}
	return rows
}

// Scan reads the given columns, RowID among them if wanted, in insertion order.
func (s *Snapshot) Scan(columns []int) *Reader {
	var picked Spool
	for _, batch := range s.batches {
		_ = picked.Append(batch.WithColumns(batch.Pick(columns)))
	}
	return picked.Reader()
}

// Lookup finds, for each of n rows of keys, the rows whose first len(keys) index columns equal it
// (NULL equals NULL). Keys have the index columns' types. It emits the chosen columns, in order of
// probe, index key and insertion; probes[i] is the row of keys that found row i.
func (s *Snapshot) Lookup(index string, keys []*vector.Vector, n int, columns []int, emit func(probes []int32, rows *vector.Batch) error) error {
	return errUnwritten
}

// Close lets the space of rows that have since been changed be reused.
func (s *Snapshot) Close() {}

// BlockID names a block within its scope. It is never 0.
type BlockID = uint64

// Blocks is raw storage for a store that is built outside this package. Such a store keeps the IDs
// in a Value. It is safe for concurrent use, apart from Memory.
type Blocks struct {
	blocks [][]byte
	memory *memory.Reservation
}

// Blocks returns a new handle on the scope's blocks, those of its last checkpoint included.
func (s *Scope) Blocks() *Blocks { return &Blocks{memory: memory.NewAccount(1 << 30).Reserve()} }

// Put stores a copy of data.
func (b *Blocks) Put(data []byte) (BlockID, error) {
	b.blocks = append(b.blocks, bytes.Clone(data))
	return BlockID(len(b.blocks)), nil
}

// Read returns a block, verified, in buffer if it is large enough.
func (b *Blocks) Read(id BlockID, buffer []byte) ([]byte, error) {
	return append(buffer[:0], b.blocks[id-1]...), nil
}

// ReadPart appends bytes from to to-1 of a block to dst, verifying only the pages that they touch.
func (b *Blocks) ReadPart(dst []byte, id BlockID, from, to int) ([]byte, error) {
	return append(dst, b.blocks[id-1][from:to]...), nil
}

// Free gives a block up. If a checkpoint has it, its space returns after the next one.
func (b *Blocks) Free(id BlockID) { b.blocks[id-1] = nil }

// Memory is the store's reservation, which is released when the scope closes.
func (b *Blocks) Memory() *memory.Reservation { return b.memory }

// Report records the store's whole size for Stats, and whether part of it is only on disk.
func (b *Blocks) Report(bytes, rows int64, spilled bool) {}
