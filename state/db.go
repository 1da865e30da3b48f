// Package state keeps what outlives a batch: operator state, stored tables, spills and checkpoints.
//
// A DB holds scopes, and a Scope holds stores: maps, sorted maps and spools, which are in
// this package, and the stores of the packages rowlog and tables, which are built on Blocks. Stores keep
// what they can in memory, and write immutable blocks when the memory account or a commit asks.
// A commit writes only what has changed. docs/storage-format.md describes the files.
package state

import (
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/fault"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/state/internal/block"
)

// Each named scope, and each key of metadata, is an owner of blocks.
const (
	scopePrefix = "scope/"
	metaPrefix  = "meta/"
)

// DB is a folder of scopes and metadata. It is safe for concurrent use.
type DB struct {
	store       *block.Store
	account     *memory.Account
	checkpoints sync.WaitGroup

	mu   sync.Mutex
	open map[string]*Scope
}

// Open opens or creates the database in dir, which one process may have open at a time. An empty
// dir means a temporary database, which makes a folder only if it spills, and removes it at Close.
func Open(dir string, account *memory.Account) (*DB, error) { return OpenWithFaults(dir, account, nil) }

// OpenWithFaults is Open for a test that fails the database's writes.
func OpenWithFaults(dir string, account *memory.Account, faults *fault.Injector) (*DB, error) {
	store, err := block.Open(dir, account, faults)
	if err != nil {
		return nil, err
	}
	return &DB{store: store, account: account, open: map[string]*Scope{}}, nil
}

// Close waits for checkpoints under way. What was not committed is lost.
func (db *DB) Close() error {
	db.checkpoints.Wait()
	return db.store.Close()
}

// Meta returns the committed metadata whose keys start with prefix.
func (db *DB) Meta(prefix string) (map[string][]byte, error) {
	meta := map[string][]byte{}
	for _, name := range db.store.Names(metaPrefix + prefix) {
		value, found, err := db.store.Owner(name).Root()
		if err != nil {
			return nil, err
		}
		if found {
			meta[strings.TrimPrefix(name, metaPrefix)] = value
		}
	}
	return meta, nil
}

// Scope opens the named scope at its last commit, or empty. If it is open, it returns the same one.
func (db *DB) Scope(name string) (*Scope, error) {
	owner := db.store.Owner(scopePrefix + name)
	records, err := readRecords(owner)
	if err != nil {
		return nil, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.open[name] == nil {
		shared := &family{db: db, name: name, owner: owner, scratch: db.store.NewOwner(), records: records}
		db.open[name] = &Scope{family: shared}
	}
	return db.open[name], nil
}

// NewScope returns a transient scope, which cannot be committed.
func (db *DB) NewScope() *Scope {
	owner := db.store.NewOwner()
	return &Scope{family: &family{db: db, owner: owner, scratch: owner, records: map[string][]byte{}}}
}

// IsOpen reports whether a named scope is open.
func (db *DB) IsOpen(name string) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.open[name] != nil
}

// HasScope reports whether a named scope is open or has been committed.
func (db *DB) HasScope(name string) bool {
	return db.IsOpen(name) || slices.Contains(db.store.Names(scopePrefix+name), scopePrefix+name)
}

// StoredBytes returns the size of a named scope's last commit, open or not.
func (db *DB) StoredBytes(name string) int64 {
	return db.store.Owner(scopePrefix + name).CommittedBytes()
}

// opened returns the named scope if it is open.
func (db *DB) opened(name string) *Scope {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.open[name]
}
