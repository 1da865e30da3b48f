package block

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/dgraph-io/badger/v4"
)

const (
	segmentsFolder = "segments"
	// A segment's size grows with the total size of the blocks. Small segments would mean many open
	// stores, which cost memory, and large ones many dead blocks, which cost disk.
	minSegmentBytes = 16 << 20
	maxSegmentBytes = 512 << 20
	// The keys of a segment fit one memtable, so that Sync covers them all.
	maxSegmentBlocks = 5000
	segmentMemtable  = 512 << 10
	// Values go to the value log, except the few digits that end a transaction: Badger would send
	// those too, and then fail to replay the transaction after a kill.
	minLoggedValue = 8
	// entryOverhead bounds what Badger adds to a value in its log.
	entryOverhead = 64
	maxBlockBytes = 1 << 30
)

// segment is a Badger store that is filled once, and removed whole when its blocks are dead.
// Deleting keys would not return their space in any useful time.
type segment struct {
	number uint32
	dir    string
	// copyDir has the copy of its index by which a segment of an earlier process is read.
	copyDir string

	// These are guarded by Store.mu.
	live, written int64
	blocks        int  // that are live
	users         int  // reads and writes under way; being a lane's segment counts as one
	unsynced      bool // it has blocks that a commit may name

	opening sync.Mutex
	db      *badger.DB // nil until first used
}

func segmentDir(root string, number uint32) string {
	return filepath.Join(root, segmentsFolder, fmt.Sprintf("%08d", number))
}

func (s *Store) newSegment(number uint32) *segment {
	dir := segmentDir(s.dir, number)
	return &segment{number: number, dir: dir, copyDir: filepath.Join(s.dir, copiesFolder, filepath.Base(dir))}
}

func segmentOptions(dir string) badger.Options {
	return leanOptions(dir).WithValueThreshold(minLoggedValue).WithMemTableSize(segmentMemtable).
		WithNumCompactors(0).WithNumLevelZeroTablesStall(1000)
}

func (s *segment) hold(e entry) { s.live, s.blocks = s.live+int64(e.size), s.blocks+1 }

// create sizes the value log so that it is never rotated, which would wait for the disk.
func (s *segment) create(capacity int64) (err error) {
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o755); err != nil {
		return err
	}
	s.db, err = openBadger(segmentOptions(s.dir).WithValueLogFileSize(capacity+1<<20), s.dir, badger.OpenManaged)
	return err
}

// open returns the segment's store. Only the process that created a segment ever writes to it.
func (s *segment) open() (db *badger.DB, err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.db == nil {
		if _, err := os.Stat(s.dir); errors.Is(err, os.ErrNotExist) {
			return nil, damaged("%s is missing", s.dir)
		}
		s.db, err = openReadOnly(segmentOptions(s.dir), s.copyDir, badger.OpenManaged)
	}
	return s.db, err
}

func (s *segment) put(id ID, sealed []byte) error {
	txn := s.db.NewTransactionAt(1, true)
	defer txn.Discard()
	if err := txn.Set(numberedKey(blockPrefix, id), sealed); err != nil {
		return err
	}
	return txn.CommitAt(1, nil)
}

func (s *segment) sync() error {
	if err := s.db.Sync(); err != nil {
		return err
	}
	segments := filepath.Dir(s.dir)
	return SyncFolders(s.dir, segments, filepath.Dir(segments))
}

func (s *segment) close() error {
	if s.db == nil {
		return nil
	}
	return closeBadger(s.db)
}

// remove is best effort: the next Open removes what is left.
func (s *segment) remove() {
	// Closing would first write the dead blocks to disk, unless they are cut off.
	files, _ := os.ReadDir(s.dir)
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".vlog" {
			_ = os.Truncate(filepath.Join(s.dir, file.Name()), 0)
		}
	}
	_ = s.close()
	_ = os.RemoveAll(s.dir)
	_ = os.RemoveAll(s.copyDir)
}
