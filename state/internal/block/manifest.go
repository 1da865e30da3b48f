package block

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/streamsql/streamsql/internal/fault"
)

const (
	manifestFolder = "manifest"
	// witnessFile repeats the end of the log after each commit. Badger takes damage in its
	// write-ahead log for a torn write and silently drops all that follows; this file tells.
	witnessFile = "HEAD"

	headPrefix = 'h'
	partPrefix = 'l'
	partBytes  = 32 << 10
	// The log is restarted from a full listing when it has this many parts more than twice the last listing.
	logSlack = 1000
)

// manifest is the Badger store that says what is committed. It holds a log of edits, in numbered
// parts, and a head that says which parts count. Writing the head is the commit, so a commit may
// be larger than a Badger transaction. Small blocks are kept here too, and cost no further sync.
type manifest struct {
	dir     string
	db      *badger.DB
	witness *os.File
	faults  *fault.Injector
	// The log is parts first to end-1.
	first, end   uint64
	listingParts uint64
	// failed is set once the outcome of a write is unknown, after which nothing may be built on it.
	failed error
}

type pair struct{ key, value []byte }

func (m *manifest) options() badger.Options {
	return leanOptions(m.dir).WithSyncWrites(true).WithMemTableSize(1 << 20).WithValueThreshold(2 * partBytes).
		WithNumCompactors(2).WithNumLevelZeroTables(1).WithCompactL0OnClose(true)
}

func (m *manifest) root() string { return filepath.Dir(m.dir) }

// open opens the manifest for writing. Badger then repairs it for good, so read must have succeeded.
func (m *manifest) open() (err error) {
	// Badger refuses a file that a kill left with no length.
	if err := removeEmptyFiles(m.dir, ""); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	m.db, err = openBadger(m.options(), m.dir, badger.Open)
	if err != nil {
		return err
	}
	m.witness, err = os.OpenFile(filepath.Join(m.root(), witnessFile), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return errors.Join(err, closeBadger(m.db))
	}
	if err := SyncFolders(m.dir, m.root()); err != nil {
		return errors.Join(err, m.close())
	}
	return nil
}

func (m *manifest) close() error { return errors.Join(closeBadger(m.db), m.witness.Close()) }

func withSum(key, data []byte) []byte {
	sum := crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, data)
	return binary.LittleEndian.AppendUint32(slices.Clip(data), sum)
}

func withoutSum(key, value []byte) (data []byte, intact bool) {
	data = value[:max(0, len(value)-sumSize)]
	return data, bytes.Equal(withSum(key, data), value)
}

func encodeHead(first, end uint64) pair {
	key := []byte{headPrefix}
	return pair{key, withSum(key, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, first), end))}
}

// decodeHead returns zeros, as for an empty log, if the head is missing or damaged.
func decodeHead(value []byte) (first, end uint64) {
	if data, intact := withoutSum([]byte{headPrefix}, value); intact && len(data) == 16 {
		return binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])
	}
	return 0, 0
}

func (m *manifest) wantsListing() bool { return m.end-m.first > 2*m.listingParts+logSlack }

// write commits a record, with the small blocks that it names, after deleting keys that no commit
// names. A listing replaces the log; any other record is added to it.
func (m *manifest) write(record []byte, isListing bool, blocks []pair, unused [][]byte) error {
	if m.failed != nil {
		return m.failed
	}
	if err := requireSpace(m.dir, len(record)); err != nil {
		return err
	}
	var writes []pair
	for _, key := range unused {
		writes = append(writes, pair{key: key})
	}
	writes = append(writes, blocks...)
	first, end := m.first, m.end
	if isListing {
		first = end
	}
	for part := range slices.Chunk(record, partBytes) {
		key := numberedKey(partPrefix, end)
		writes, end = append(writes, pair{key, withSum(key, part)}), end+1
	}
	head := encodeHead(first, end)
	writes = append(writes, head)
	for part := m.first; part < first; part++ {
		writes = append(writes, pair{key: numberedKey(partPrefix, part)})
	}
	if err := m.faults.Do("write the manifest", func() error { return m.apply(writes) }); err != nil {
		m.failed = fmt.Errorf("cannot write to %s: %w; open the database again", m.dir, plainError(err))
		return m.failed
	}
	m.first, m.end = first, end
	if isListing {
		m.listingParts = end - first
	}
	// The commit is durable without the witness, which may be older than the head but is never newer.
	_ = m.faults.Do("write the witness", func() error {
		_, err := m.witness.WriteAt(head.value, 0)
		return err
	})
	return nil
}

// apply makes the writes in order, in as few transactions as can hold them. A nil value deletes.
func (m *manifest) apply(writes []pair) error {
	for len(writes) > 0 {
		err := m.db.Update(func(txn *badger.Txn) (err error) {
			for ; len(writes) > 0; writes = writes[1:] {
				if next := writes[0]; next.value == nil {
					err = txn.Delete(next.key)
				} else {
					err = txn.Set(next.key, next.value)
				}
				if errors.Is(err, badger.ErrTxnTooBig) {
					return nil
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
