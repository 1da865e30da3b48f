// Package block stores immutable, checksummed blocks in Badger, and commits sets of them atomically.
//
// Every block has an Owner. A named owner has a root block, which is where its user starts reading,
// and a commit replaces the root together with the set of blocks. Blocks live in a cache, in
// segments or in the manifest, and keep their IDs when they move.
package block

import (
	"errors"
	"math"
	"os"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/streamsql/streamsql/internal/fault"
)

// ID names a block. It is never 0.
type ID = uint64

// The places of a block, other than a segment's number.
const (
	inManifest = 0
	onlyCached = math.MaxUint32
)

type entry struct {
	place     uint32
	size      uint32
	committed bool // the last commit has it
}

var errClosed = errors.New("the database is closed")

// Store is the blocks of one database. It and its owners are safe for concurrent use.
type Store struct {
	lock     *flock.Flock
	faults   *fault.Injector // nil outside tests
	manifest *manifest       // nil in a temporary store
	// Locks are taken in this order: an owner's committing, writing, a lane's, mu.
	writing          sync.Mutex // held to write the manifest or to move blocks
	durable, scratch lane
	background       sync.WaitGroup

	mu            sync.Mutex
	dir           string // of a temporary store, empty until it spills
	closed        bool
	named         map[string]*Owner
	anonymous     map[*Owner]struct{} // those that have blocks
	segments      map[uint32]*segment
	cache         cache
	lastID        ID
	lastSegment   uint32
	unusedKeys    [][]byte // in the manifest, to be deleted with its next write
	compactionDue bool     // a segment was begun since the last look for mostly dead ones
}

// Close loses what is not committed. Nothing may be using the store.
func (s *Store) Close() (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	wasClosed := s.closed
	s.closed = true
	if !wasClosed {
		s.releaseAll()
	}
	s.mu.Unlock()
	if wasClosed {
		return nil
	}
	s.background.Wait()
	for _, segment := range s.segments {
		err = errors.Join(err, segment.close())
	}
	if s.manifest == nil {
		return errors.Join(err, os.RemoveAll(s.dir))
	}
	return errors.Join(err, s.manifest.close(), removeCopies(s.dir), s.lock.Unlock())
}

// releaseAll gives up every block that need not outlast the process.
func (s *Store) releaseAll() {
	s.leave(&s.durable)
	s.leave(&s.scratch)
	for owner := range s.owners {
		for id, e := range owner.blocks {
			if !e.committed || s.manifest == nil {
				owner.forget(id)
			}
			s.cache.remove(id)
		}
	}
}

// owners visits every owner that has blocks. The caller holds mu.
func (s *Store) owners(visit func(*Owner) bool) {
	for _, owner := range s.named {
		if !visit(owner) {
			return
		}
	}
	for owner := range s.anonymous {
		if !visit(owner) {
			return
		}
	}
}

// Owner returns the owner with a name, which has no blocks if it was never committed.
func (s *Store) Owner(name string) *Owner {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.named[name] == nil {
		s.named[name] = s.NewOwner()
		s.named[name].name = name
	}
	return s.named[name]
}

// NewOwner returns an owner that cannot be committed. Rollback frees its blocks.
func (s *Store) NewOwner() *Owner {
	return &Owner{store: s, blocks: map[ID]entry{}, born: map[ID]struct{}{}}
}

// Names returns the committed owners' names that start with prefix.
func (s *Store) Names(prefix string) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, owner := range s.named {
		if owner.root != 0 && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}
