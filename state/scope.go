package state

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/state/internal/block"
)

// Scope is a tree of stores that are checkpointed together. Each store is used by one goroutine
// at a time; different stores may be made and used by different goroutines.
type Scope struct {
	family *family
	parent *Scope
	path   string
	// sharding is nil unless the scope is the view of the shard with that number.
	sharding *sharding
	shard    int

	// These are guarded by family.mu.
	children      map[string]*Scope
	stores        map[*Blocks]struct{}
	hooks         []func() error
	stats         Stats
	spilledStores int
}

// family is what a scope and all its descendants share.
type family struct {
	db   *DB
	name string
	// owner has the blocks of the named stores, and scratch those of the others.
	owner, scratch *block.Owner

	// freezing is the commit for which the stores are being saved, and frozen the last for which they were.
	freezing *frozen
	frozen   atomic.Pointer[frozen]

	mu sync.Mutex
	// records holds the values, and what each named store last saved, by recordKey.
	records map[string][]byte
}

// Name returns that of the named scope which s is or is within. It is empty for a transient one.
func (s *Scope) Name() string { return s.family.name }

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

// OnCheckpoint has save called at the start of each commit, to put what it holds in the scope.
// The functions of different shards may be called at the same time.
func (s *Scope) OnCheckpoint(save func() error) {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	s.hooks = append(s.hooks, save)
}

// allStores returns the stores of the scope and its children.
func (s *Scope) allStores() (stores []*Blocks) {
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	for scopes := []*Scope{s}; len(scopes) > 0; scopes = scopes[1:] {
		next := scopes[0]
		stores = slices.AppendSeq(stores, maps.Keys(next.stores))
		scopes = slices.AppendSeq(scopes, maps.Values(next.children))
	}
	return stores
}

// Rollback puts a named scope back at its last commit. Its children and stores are
// closed, and must be opened again.
func (s *Scope) Rollback() error {
	f := s.family
	s.empty((*Blocks).detach)
	f.owner.Rollback()
	f.scratch.Rollback()
	f.frozen.Store(nil)
	records, err := readRecords(f.owner)
	if err != nil {
		// What is left must not be committed in place of what could not be read.
		_ = s.Close()
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.records = records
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

// empty ends the scope's stores, and forgets its hooks and children.
func (s *Scope) empty(end func(*Blocks)) {
	stores := s.allStores()
	for _, store := range stores {
		end(store)
	}
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	s.children, s.hooks = nil, nil
}
