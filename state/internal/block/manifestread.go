package block

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
)

// manifestContent is what the manifest holds when it is opened.
type manifestContent struct {
	log    []byte
	blocks map[ID]bool
	// unusedParts are the keys of parts outside the log, which a kill left behind.
	unusedParts [][]byte
}

// read reads and checks the manifest without changing it. A new database has none yet.
func (m *manifest) read() (stored manifestContent, err error) {
	if _, err := os.Stat(m.dir); errors.Is(err, os.ErrNotExist) {
		return stored, m.checkWitness()
	}
	db, err := openReadOnly(m.options(), filepath.Join(m.root(), copiesFolder, manifestFolder), badger.Open)
	if err != nil {
		return stored, err
	}
	defer db.Close()
	defer recoverDamage(m.dir, &err)
	err = viewValue(db, []byte{headPrefix}, func(head []byte) error {
		m.first, m.end = decodeHead(head)
		return m.checkWitness()
	})
	if err != nil {
		return stored, err
	}
	for part := m.first; part < m.end; part++ {
		key := numberedKey(partPrefix, part)
		err := viewValue(db, key, func(value []byte) error {
			data, intact := withoutSum(key, value)
			if !intact {
				return m.damaged(fmt.Sprintf("has lost part %d of its log", part))
			}
			stored.log = append(stored.log, data...)
			return nil
		})
		if err != nil {
			return stored, err
		}
	}
	err = db.View(func(txn *badger.Txn) error {
		stored.blocks, stored.unusedParts = m.listKeys(txn)
		return nil
	})
	return stored, err
}

// checkWitness fails if the folder shows signs of commits that the head does not cover.
func (m *manifest) checkWitness() error {
	witnessed, err := os.ReadFile(filepath.Join(m.root(), witnessFile))
	isMissing := errors.Is(err, os.ErrNotExist)
	if err != nil && !isMissing {
		return err
	}
	// The witness is created before the first segment, and is empty until the first commit.
	segments, _ := os.ReadDir(filepath.Join(m.root(), segmentsFolder))
	wasUsed := len(witnessed) > 0 || isMissing && len(segments) > 0
	if _, end := decodeHead(witnessed); end > m.end || m.end == 0 && wasUsed {
		return m.damaged("has lost its latest commits")
	}
	return nil
}

func (m *manifest) listKeys(txn *badger.Txn) (blocks map[ID]bool, unusedParts [][]byte) {
	blocks = map[ID]bool{}
	items := txn.NewIterator(badger.IteratorOptions{})
	defer items.Close()
	for items.Rewind(); items.Valid(); items.Next() {
		key := items.Item().Key()
		if len(key) != numberedKeyBytes {
			continue
		}
		switch number := binary.BigEndian.Uint64(key[1:]); {
		case key[0] == blockPrefix:
			blocks[number] = true
		case key[0] == partPrefix && (number < m.first || number >= m.end):
			unusedParts = append(unusedParts, bytes.Clone(key))
		}
	}
	return blocks, unusedParts
}

func (m *manifest) damaged(how string) error {
	return fmt.Errorf("%w: %s %s; restore the --db folder from a copy", ErrDamaged, m.dir, how)
}
