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
	// A segment's size follows the size of all blocks, so that there are few of either kind: open
	// stores, which cost memory, and dead blocks, which cost disk.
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
	s.db, err = openBadger(segmentOptions(s.dir).WithValueLogFileSize(capacity+1<<20), badger.OpenManaged)
	return err
}

func (s *segment) open() (db *badger.DB, err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.db == nil {
		if _, err := os.Stat(s.dir); errors.Is(err, os.ErrNotExist) {
			return nil, damaged("%s is missing", s.dir)
		}
		s.db, err = openBadger(segmentOptions(s.dir), badger.OpenManaged)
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
	return syncFolders(s.dir, segments, filepath.Dir(segments))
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
}

// lane appends blocks to one segment after another. Blocks that may be committed and blocks that
// never will have a lane each, so that a commit does not sync a sort's spill.
type lane struct {
	durable bool

	mu         sync.Mutex
	segment    *segment
	bytesLeft  int64
	blocksLeft int
	buffer     []byte
}

// appendTo writes a block to a lane. The caller must release the segment that it returns.
func (s *Store) appendTo(l *lane, id ID, data []byte) (*segment, error) {
	if len(data) > maxBlockBytes {
		return nil, fmt.Errorf("cannot store a value or batch of %d bytes; the limit is 1 GiB", len(data))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	size := int64(sealedSize(len(data)) + entryOverhead)
	if l.segment == nil || size > l.bytesLeft || l.blocksLeft == 0 {
		if err := s.roll(l, size); err != nil {
			return nil, err
		}
	}
	if err := requireSpace(s.dir, len(data)); err != nil {
		return nil, err
	}
	sealed := seal(l.buffer[:0], id, data)
	if len(sealed) <= 1<<20 {
		l.buffer = sealed
	}
	l.bytesLeft, l.blocksLeft = l.bytesLeft-size, l.blocksLeft-1
	if err := l.segment.put(id, sealed); err != nil {
		return nil, fmt.Errorf("cannot write to %s: %s", l.segment.dir, firstLine(err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l.segment.written += int64(len(data))
	l.segment.unsynced = l.durable
	l.segment.users++
	return l.segment, nil
}

// roll gives a lane a new segment with room for at least size bytes.
func (s *Store) roll(l *lane, size int64) error {
	s.mu.Lock()
	s.leave(l)
	if s.dir == "" {
		dir, err := os.MkdirTemp("", "streamsql-")
		if err != nil {
			s.mu.Unlock()
			return fmt.Errorf("cannot spill to a temporary folder: %w; set TMPDIR, or give --db", err)
		}
		s.dir = dir
	}
	s.lastSegment++
	created := &segment{number: s.lastSegment, dir: segmentDir(s.dir, s.lastSegment), users: 1}
	live, _ := s.segmentBytes()
	s.mu.Unlock()

	capacity := max(min(live/6, maxSegmentBytes), minSegmentBytes, size)
	if err := created.create(capacity); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments[created.number], s.untidy = created, true
	l.segment, l.bytesLeft, l.blocksLeft = created, capacity, maxSegmentBlocks
	return nil
}

// leave ends a lane's use of its segment. The caller holds both locks.
func (s *Store) leave(l *lane) {
	if l.segment != nil {
		s.unuse(l.segment)
		l.segment = nil
	}
}

// unuse ends one use of a segment. The caller holds mu.
func (s *Store) unuse(used *segment) {
	used.users--
	s.removeIfDead(used)
}

func (s *Store) removeIfDead(candidate *segment) {
	if candidate.blocks == 0 && candidate.users == 0 && s.segments[candidate.number] != nil {
		delete(s.segments, candidate.number)
		s.background.Go(candidate.remove)
	}
}

func (s *Store) segmentBytes() (live, written int64) {
	for _, segment := range s.segments {
		live, written = live+segment.live, written+segment.written
	}
	return live, written
}
