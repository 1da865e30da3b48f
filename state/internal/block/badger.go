package block

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/internal/diag"
)

// leanOptions are for a store whose values have their own checksums, under the folder's own lock.
func leanOptions(dir string) badger.Options {
	return badger.DefaultOptions(dir).
		WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false).WithBypassLockGuard(true).
		WithCompression(options.None).WithBlockCacheSize(0).WithNumMemtables(1).
		WithBaseTableSize(512 << 10).WithValueLogFileSize(1 << 20).
		WithChecksumVerificationMode(options.OnTableRead)
}

// opener is badger.Open or badger.OpenManaged.
type opener func(badger.Options) (*badger.DB, error)

// openBadger opens or creates a store. Errors call it by name, which is its folder or the one it is a copy of.
func openBadger(settings badger.Options, name string, open opener) (db *badger.DB, err error) {
	if err := requireSpace(filepath.Dir(settings.Dir), 0); err != nil {
		return nil, err
	}
	defer recoverDamage(name, &err)
	db, err = open(settings)
	if err == nil {
		return db, nil
	}
	switch cause := systemError(err); {
	case errors.Is(cause, syscall.EFBIG):
		// Badger makes each log twice as long as it means to fill it.
		needed := humanize.IBytes(uint64(2 * max(settings.ValueLogFileSize, settings.MemTableSize)))
		return nil, diag.LimitExceeded.Wrap(fmt.Errorf(
			"cannot open %s: %w: it needs files of %s; raise the file size limit (ulimit -f)", name, cause, needed))
	case cause != nil:
		return nil, &fs.PathError{Op: "cannot open", Path: name, Err: cause}
	default:
		return nil, damaged("%s cannot be opened (%s)", name, firstLine(err))
	}
}

// systemErrors are the faults of the machine that a store can meet, which say nothing about its content.
var systemErrors = []syscall.Errno{
	syscall.EFBIG, syscall.ENOSPC, syscall.EDQUOT, syscall.ENFILE, syscall.EMFILE, syscall.ENOMEM,
	syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.ENODEV, syscall.EIO,
}

// systemError returns the one of systemErrors behind err, or nil. Badger keeps only its text.
func systemError(err error) error {
	for _, errno := range systemErrors {
		if strings.Contains(err.Error(), errno.Error()) {
			return errno
		}
	}
	return nil
}

// plainError returns an error of Badger's in a form that is fit to show.
func plainError(err error) error { return cmp.Or(systemError(err), errors.New(firstLine(err))) }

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

const numberedKeyBytes = 9

func numberedKey(prefix byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, numberedKeyBytes), prefix), number)
}

const blockPrefix = 'b'

// viewStored calls use with a block of the given size that db holds.
func viewStored(db *badger.DB, id ID, size int, use func(View) error) error {
	return viewValue(db, numberedKey(blockPrefix, id), func(sealed []byte) error {
		return viewSealed(id, size, sealed, use)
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
