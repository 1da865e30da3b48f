package block

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// copiesFolder holds the copies that openReadOnly makes. It is removed at Open and at Close.
const copiesFolder = "tmp"

// openReadOnly opens a store that a kill or a bad disk may have left in any condition, and leaves
// its files as they are.
//
// Badger takes damage for a torn write. When it opens a store it cuts each log off at the first bad
// entry, and even in read-only mode it deletes the tables that it finds no record of. So it is given
// a copy, in the folder copyDir, of everything but the value log, which is the bulk of a segment and
// is only mapped for reading.
func openReadOnly(settings badger.Options, copyDir string, open opener) (*badger.DB, error) {
	original := settings.Dir
	if err := errors.Join(os.RemoveAll(copyDir), os.MkdirAll(copyDir, 0o755)); err != nil {
		return nil, err
	}
	wasClosed, err := copyIndex(original, copyDir)
	if err != nil {
		return nil, err
	}
	settings = settings.WithDir(copyDir).WithNumCompactors(0).WithNumLevelZeroTablesStall(1000)
	if !wasClosed {
		// Read-only mode cannot replay a write-ahead log. Opening and closing turns it into a table.
		db, err := openBadger(settings.WithValueDir(copyDir).WithCompactL0OnClose(false), original, open)
		if err != nil {
			return nil, err
		}
		if err := db.Close(); err != nil {
			return nil, err
		}
	}
	// Badger refuses a value log that a kill left with no length.
	if err := removeEmptyFiles(original, ".vlog"); err != nil {
		return nil, err
	}
	return openBadger(settings.WithReadOnly(true), original, open)
}

// copyIndex copies the files that a store finds its keys by, and reports whether it was closed cleanly.
func copyIndex(from, to string) (wasClosed bool, err error) {
	files, err := os.ReadDir(from)
	if err != nil {
		return false, err
	}
	hasManifest, hasLog := false, false
	for _, file := range files {
		name, path := file.Name(), filepath.Join(from, file.Name())
		info, err := file.Info()
		if err != nil {
			return false, err
		}
		// Badger would panic over a bad table on a goroutine of its own. If the store needs the table, it
		// fails to open without it. If not, the table was still being written.
		isSoundTable := filepath.Ext(name) == ".sst" && checkTable(path) == nil
		isManifest, isLog := name == badger.ManifestFilename, filepath.Ext(name) == ".mem"
		if info.Size() == 0 || !isSoundTable && !isManifest && !isLog {
			continue
		}
		if err := requireSpace(to, int(info.Size())); err != nil {
			return false, err
		}
		if err := copyFile(path, filepath.Join(to, name)); err != nil {
			return false, err
		}
		hasManifest, hasLog = hasManifest || isManifest, hasLog || isLog
	}
	return hasManifest && !hasLog, nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func checkTable(path string) (err error) {
	mapped, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return nil //nolint:nilerr // This is not damage, and copying the file will report it.
	}
	defer mapped.Close(-1) //nolint:errcheck // It is only read, and a failed OpenTable has closed it.
	defer recoverDamage(path, &err)
	_, err = table.OpenTable(mapped, table.Options{BlockSize: 4 << 10, ChkMode: options.OnTableRead})
	return err
}

// removeEmptyFiles removes the files of no length whose names have an ending.
func removeEmptyFiles(dir, ending string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		info, err := file.Info()
		if err == nil && info.Size() == 0 && strings.HasSuffix(file.Name(), ending) {
			err = os.Remove(filepath.Join(dir, file.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
