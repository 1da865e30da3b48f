package block

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"
)

const (
	// formatVersion rises with any change to what is stored, in this package or above it.
	formatVersion = 2
	formatLine    = "streamsql storage format %d\n"

	formatFile    = "FORMAT"
	newFormatFile = "FORMAT.new"
	lockFile      = "LOCK"
)

// bystanders may be in a folder that holds no database yet.
var bystanders = []string{lockFile, newFormatFile, "lost+found", ".DS_Store", ".gitkeep"}

// claimFolder makes sure that dir is a database of this format, or is empty and becomes one, and
// locks it against other processes. A database of an earlier format is marked as one of this format
// before anything else is written, so that an earlier release refuses it instead of misreading it.
func claimFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("cannot use %s as the database folder: %w", dir, err)
	}
	// A stranger's folder is refused before a lock file is put in it.
	if _, err := checkFormat(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock the database %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf(
			"the database %s is in use by another process; stop that process, or choose another --db", dir)
	}
	version, err := checkFormat(dir)
	if err == nil && version < formatVersion {
		err = writeFormat(dir)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lock, nil
}

// checkFormat returns the format of the database in dir, or 0 if there is none yet.
func checkFormat(dir string) (version int, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, err
	}
	line, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		for _, entry := range entries {
			if !slices.Contains(bystanders, entry.Name()) {
				return 0, fmt.Errorf("%s is not a streamsql database, and is not empty (it holds %q); "+
					"choose an empty or new folder for --db", dir, entry.Name())
			}
		}
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscanf(string(line), formatLine, &version); err != nil || version < 1 {
		return 0, fmt.Errorf("%s is not a streamsql database, or its %s file is corrupt", dir, formatFile)
	}
	if version > formatVersion {
		return 0, fmt.Errorf("the database %s has storage format %d, and this streamsql reads up to format %d; "+
			"use a newer version", dir, version, formatVersion)
	}
	return version, nil
}

func writeFormat(dir string) error {
	if err := requireSpace(dir, 0); err != nil {
		return err
	}
	path := filepath.Join(dir, newFormatFile)
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, formatLine, formatVersion)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(path, filepath.Join(dir, formatFile)); err != nil {
		return err
	}
	return SyncFolders(dir, filepath.Dir(filepath.Clean(dir)))
}

// SyncFolders makes the names in folders durable.
func SyncFolders(dirs ...string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	for _, dir := range dirs {
		folder, err := os.Open(dir)
		if errors.Is(err, fs.ErrPermission) {
			continue // a parent that we may enter but not list
		}
		if err != nil {
			return err
		}
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}
