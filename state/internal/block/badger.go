package block

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
	"github.com/dustin/go-humanize"
)

const (
	// spareSpace must be free beyond what a write needs. Badger writes through mapped files, where
	// a full disk is a fatal signal and not an error, and it flushes and compacts in the background.
	spareSpace = 6 << 20
	// closingSpace is enough for the table that closing a store writes.
	closingSpace = 3 << 20
)

// measureSpace is replaced by tests of a full disk.
var measureSpace = freeSpace

func requireSpace(dir string, bytes int) error {
	free, err := measureSpace(dir)
	if err != nil {
		return fmt.Errorf("cannot find the free space of %s: %w", dir, err)
	}
	if needed := int64(bytes) + spareSpace; free < needed {
		return fmt.Errorf("the disk is full (%w): %s has %s free and needs %s; free some space and run again",
			syscall.ENOSPC, dir, humanize.IBytes(uint64(free)), humanize.IBytes(uint64(needed)))
	}
	return nil
}

// leanOptions are for a store whose values have their own checksums, under the folder's own lock.
func leanOptions(dir string) badger.Options {
	return badger.DefaultOptions(dir).
		WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false).WithBypassLockGuard(true).
		WithCompression(options.None).WithBlockCacheSize(0).WithNumMemtables(1).
		WithBaseTableSize(512 << 10).WithValueLogFileSize(1 << 20).
		WithChecksumVerificationMode(options.OnTableRead)
}

// openBadger opens a store that a kill or a bad disk may have left in any condition.
func openBadger(settings badger.Options, open func(badger.Options) (*badger.DB, error)) (db *badger.DB, err error) {
	if err := requireSpace(filepath.Dir(settings.Dir), 0); err != nil {
		return nil, err
	}
	defer recoverDamage(settings.Dir, &err)
	files, err := os.ReadDir(settings.Dir)
	isNew := errors.Is(err, os.ErrNotExist)
	if err != nil && !isNew {
		return nil, err
	}
	for _, file := range files {
		if err := vetFile(filepath.Join(settings.Dir, file.Name())); err != nil {
			return nil, err
		}
	}
	switch db, err = open(settings); {
	case err == nil:
		return db, nil
	case isNew:
		return nil, fmt.Errorf("cannot create %s: %s", settings.Dir, firstLine(err))
	default:
		return nil, fmt.Errorf("cannot open %s, which may be corrupt: %s", settings.Dir, firstLine(err))
	}
}

// vetFile removes a file that was created just before a kill and has no length yet, which Badger
// would refuse, and a table that Badger would panic over on a goroutine of its own. If the store
// needs that table it then fails to open; if not, the table was still being written.
func vetFile(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return os.Remove(path)
	}
	if filepath.Ext(path) == ".sst" && checkTable(path) != nil {
		return os.Rename(path, path+".unreadable")
	}
	return nil
}

func checkTable(path string) (err error) {
	mapped, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return nil //nolint:nilerr // not damage, and Badger will report it
	}
	defer mapped.Close(-1) //nolint:errcheck // read only, and a failed OpenTable has closed it
	defer recoverDamage(path, &err)
	_, err = table.OpenTable(mapped, table.Options{BlockSize: 4 << 10, ChkMode: options.OnTableRead})
	return err
}

// firstLine leaves out the stack trace that Badger puts in some errors.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func recoverDamage(where string, err *error) {
	if recover() != nil {
		*err = damaged("%s is unreadable", where)
	}
}

// closeBadger abandons the store if the disk is too full to close it. That is no worse than a kill.
func closeBadger(db *badger.DB) error {
	if free, err := measureSpace(db.Opts().Dir); err == nil && free < closingSpace {
		return nil
	}
	return db.Close()
}

func numberedKey(prefix byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 9), prefix), number)
}

const blockPrefix = 'b'

// viewStored calls use with a block of the given size that db holds.
func viewStored(db *badger.DB, id ID, size int, use func(View) error) error {
	return viewValue(db, numberedKey(blockPrefix, id), func(sealed []byte) error {
		view, err := unseal(id, size, sealed)
		if err != nil {
			return err
		}
		return use(view)
	})
}

// viewValue calls use with the value of key, which is empty if it is missing or unreadable.
func viewValue(db *badger.DB, key []byte, use func([]byte) error) error {
	return db.View(func(txn *badger.Txn) error {
		item, err := txn.Get(key)
		if err != nil {
			return use(nil)
		}
		return item.Value(use)
	})
}
