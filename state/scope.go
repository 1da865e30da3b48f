package state

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/state/internal/block"
	"github.com/streamsql/streamsql/state/internal/wire"
)

// Scope is a tree of stores that are checkpointed together. Each store is used by one goroutine
// at a time; different stores may be made and used by different goroutines.
type Scope struct {
	family *family
	parent *Scope
	path   string

	// These are guarded by family.mu.
	children      map[string]*Scope
	stores        map[*Blocks]struct{}
	hooks         []func() error
	stats         Stats
	spilledStores int
	table         *Table
}

// family is what a scope and all its descendants share.
type family struct {
	db   *DB
	name string
	// owner has the blocks of the named stores, and scratch those of the others.
	owner, scratch *block.Owner

	mu sync.Mutex
	// records holds the values, and what each named store last saved, by recordKey.
	records map[string][]byte
}

// The kinds of record.
const (
	valueRecord  = "value"
	mapRecord    = "map"
	sortedRecord = "sorted"
	spoolRecord  = "spool"
	tableRecord  = "table"
	blocksRecord = "blocks"
)

// recordKey is part of the storage format. A path is "/name" for each child, escaped.
func (s *Scope) recordKey(kind, name string) string { return s.path + "/?" + kind + "=" + name }

// Stats measures the stores of a scope and its children, in memory or not. Once a map has spilled,
// its rows are an upper bound.
type Stats struct{ Bytes, Rows, PeakBytes, PeakRows, SpilledBytes int64 }

// Child returns the part of the scope with the given name.
func (s *Scope) Child(name string) *Scope {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	if s.children == nil {
		s.children = map[string]*Scope{}
	}
	if s.children[name] == nil {
		s.children[name] = &Scope{family: s.family, parent: s, path: s.path + "/" + url.PathEscape(name)}
	}
	return s.children[name]
}

// Stats may be called from any goroutine.
func (s *Scope) Stats() Stats {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	return s.stats
}

// Spilled reports whether a store of the scope or its children has more than its memory holds.
func (s *Scope) Spilled() bool {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	return s.spilledStores > 0
}

// OnCheckpoint has save called at the start of each commit, to put what it holds in the scope.
func (s *Scope) OnCheckpoint(save func() error) {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	s.hooks = append(s.hooks, save)
}

// Value returns a small value, or nil.
func (s *Scope) Value(name string) []byte { return s.family.record(s.recordKey(valueRecord, name)) }

// SetValue keeps value, which the caller must not change. Nil deletes it. Every commit writes
// every value.
func (s *Scope) SetValue(name string, value []byte) {
	s.family.setRecord(s.recordKey(valueRecord, name), value)
}

func (f *family) record(key string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.records[key]
}

func (f *family) setRecord(key string, value []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if value == nil {
		delete(f.records, key)
	} else {
		f.records[key] = value
	}
}

// contents returns the hooks and the stores of the scope and its children.
func (s *Scope) contents() (hooks []func() error, stores []*Blocks) {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	for scopes := []*Scope{s}; len(scopes) > 0; scopes = scopes[1:] {
		next := scopes[0]
		hooks, stores = append(hooks, next.hooks...), slices.AppendSeq(stores, maps.Keys(next.stores))
		scopes = slices.AppendSeq(scopes, maps.Values(next.children))
	}
	return hooks, stores
}

// capture has every store write its changes, and returns the scope's root block.
func (s *Scope) capture() (root []byte, err error) {
	f := s.family
	hooks, _ := s.contents()
	for _, hook := range hooks {
		if err := hook(); err != nil {
			return nil, err
		}
	}
	_, stores := s.contents() // a hook may have opened or closed some
	for _, store := range stores {
		if store.key != "" {
			saved, err := store.save()
			if err != nil {
				return nil, err
			}
			f.setRecord(store.key, saved)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	root = []byte{}
	for key, value := range f.records {
		root = wire.AppendBytes(wire.AppendBytes(root, key), value)
	}
	return root, nil
}

func readRecords(owner *block.Owner) (map[string][]byte, error) {
	root, _, err := owner.Root()
	if err != nil {
		return nil, err
	}
	records := map[string][]byte{}
	in := wire.NewReader(root)
	for in.More() {
		key := string(in.Bytes())
		records[key] = in.Bytes()
	}
	return records, in.Err()
}

// Rollback puts a named scope back at its last commit. Its Table stays usable; its children and
// other stores are closed, and must be opened again.
func (s *Scope) Rollback() error {
	f := s.family
	table := s.empty((*Blocks).detach)
	f.owner.Rollback()
	f.scratch.Rollback()
	records, err := readRecords(f.owner)
	if err != nil {
		// What is left must not be committed in place of what could not be read.
		_ = s.Close()
		return err
	}
	f.mu.Lock()
	f.records, s.table = records, table
	f.mu.Unlock()
	if table != nil {
		if err := table.load(s); err != nil {
			_ = s.Close()
			return err
		}
	}
	return nil
}

// Close releases the memory and the uncommitted blocks of the scope and its children. Closing a
// child of a named scope deletes the child's values and open stores from the next commit.
func (s *Scope) Close() error {
	f := s.family
	if s.parent != nil {
		s.empty((*Blocks).close)
		f.mu.Lock()
		defer f.mu.Unlock()
		maps.DeleteFunc(f.records, func(key string, _ []byte) bool { return strings.HasPrefix(key, s.path+"/") })
		return nil
	}
	s.empty((*Blocks).detach)
	f.scratch.Rollback()
	// A scope that was closed before must leave alone the blocks of its successor.
	if f.db.opened(f.name) == s {
		f.owner.Rollback()
		f.db.mu.Lock()
		defer f.db.mu.Unlock()
		delete(f.db.open, f.name)
	}
	return nil
}

// empty ends the scope's stores, forgets its hooks and children, and returns the table that it had.
func (s *Scope) empty(end func(*Blocks)) (table *Table) {
	_, stores := s.contents()
	for _, store := range stores {
		end(store)
	}
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	table, s.table, s.children, s.hooks = s.table, nil, nil, nil
	return table
}
