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
	// The log is parts first to end-1.
	first, end   uint64
	listingParts uint64
	// failed is set once the outcome of a write is unknown, after which nothing may be built on it.
	failed error
}

type pair struct{ key, value []byte }

func openManifest(root string) (m *manifest, log []byte, err error) {
	m = &manifest{dir: filepath.Join(root, manifestFolder)}
	settings := leanOptions(m.dir).WithSyncWrites(true).WithMemTableSize(1 << 20).WithValueThreshold(2 * partBytes).
		WithNumCompactors(2).WithNumLevelZeroTables(1).WithCompactL0OnClose(true)
	if m.db, err = openBadger(settings, badger.Open); err != nil {
		return nil, nil, err
	}
	if m.witness, err = os.OpenFile(filepath.Join(root, witnessFile), os.O_RDWR|os.O_CREATE, 0o644); err != nil {
		return nil, nil, errors.Join(err, closeBadger(m.db))
	}
	if log, err = m.readLog(); err == nil {
		err = syncFolders(m.dir, root)
	}
	if err != nil {
		return nil, nil, errors.Join(err, m.close())
	}
	return m, log, nil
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

// decodeHead takes a head that is missing or damaged for that of an empty log.
func decodeHead(value []byte) (first, end uint64) {
	if data, intact := withoutSum([]byte{headPrefix}, value); intact && len(data) == 16 {
		return binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])
	}
	return 0, 0
}

func (m *manifest) readLog() (log []byte, err error) {
	defer recoverDamage(m.dir, &err)
	err = viewValue(m.db, []byte{headPrefix}, func(head []byte) error {
		m.first, m.end = decodeHead(head)
		return nil
	})
	if err != nil {
		return nil, err
	}
	witnessed, err := os.ReadFile(m.witness.Name())
	if err != nil {
		return nil, err
	}
	if _, end := decodeHead(witnessed); end > m.end {
		return nil, fmt.Errorf("%w: %s has lost its latest commits; restore the --db folder from a copy", ErrDamaged, m.dir)
	}
	for part := m.first; part < m.end && err == nil; part++ {
		key := numberedKey(partPrefix, part)
		err = viewValue(m.db, key, func(value []byte) error {
			data, intact := withoutSum(key, value)
			if !intact {
				return fmt.Errorf("%w: part %d of %s is missing or fails its checksum; restore the --db folder from a copy", ErrDamaged, part, m.dir)
			}
			log = append(log, data...)
			return nil
		})
	}
	return log, err
}

// strays returns the keys that a kill left behind: parts outside the log, and blocks not in use.
func (m *manifest) strays(inUse map[ID]bool) (keys [][]byte, err error) {
	defer recoverDamage(m.dir, &err)
	err = m.db.View(func(txn *badger.Txn) error {
		items := txn.NewIterator(badger.IteratorOptions{})
		defer items.Close()
		for items.Rewind(); items.Valid(); items.Next() {
			if key := items.Item().Key(); len(key) == 9 {
				number := binary.BigEndian.Uint64(key[1:])
				if key[0] == blockPrefix && !inUse[number] || key[0] == partPrefix && (number < m.first || number >= m.end) {
					keys = append(keys, bytes.Clone(key))
				}
			}
		}
		return nil
	})
	return keys, err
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
	if err := m.apply(writes); err != nil {
		m.failed = fmt.Errorf("cannot write to %s: %s; open the database again", m.dir, firstLine(err))
		return m.failed
	}
	m.first, m.end = first, end
	if isListing {
		m.listingParts = end - first
	}
	// The commit stands without the witness, which may lag but never leads.
	_, _ = m.witness.WriteAt(head.value, 0)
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
