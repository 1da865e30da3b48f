package vfs

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/streamsql/streamsql/internal/fault"
)

// Local is the machine's own file system.
type Local struct {
	// NoSync is set where nothing need survive a crash.
	NoSync bool
	// Faults is nil outside tests. Every call that changes the disk goes through it.
	Faults *fault.Injector
}

// Names implements FS.
func (Local) Names(folder, prefix string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names, UnlessMissing(err)
}

// Stat implements FS.
func (Local) Stat(path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return Info{Path: path, Size: info.Size(), Modified: info.ModTime()}, nil
}

// Open implements FS.
func (Local) Open(path string) (File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// Create implements FS.
func (l Local) Create(path string) (Writer, error) { return l.openWriter(path, os.O_TRUNC) }

// Append is Create for adding to the end of a file.
func (l Local) Append(path string) (Writer, error) { return l.openWriter(path, os.O_APPEND) }

func (l Local) openWriter(path string, flag int) (Writer, error) {
	w := &localWriter{disk: l}
	err := l.Faults.Do("create", func() (err error) {
		w.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o666)
		return err
	})
	if err != nil {
		w.Abandon()
		return nil, err
	}
	w.Writer = l.Faults.Writer(w.file)
	return w, nil
}

// Truncate cuts a file down to a size, durably.
func (l Local) Truncate(path string, size int64) error {
	if err := l.Faults.Do("truncate", func() error { return os.Truncate(path, size) }); err != nil {
		return err
	}
	w, err := l.Append(path)
	if err != nil {
		return err
	}
	return w.Close()
}

// Rename implements FS. The file takes the permissions of the one that it replaces.
func (l Local) Rename(from, to string) error {
	if replaced, err := os.Stat(to); err == nil {
		if err := os.Chmod(from, replaced.Mode().Perm()); err != nil {
			return err
		}
	}
	return l.Faults.Do("rename", func() error { return os.Rename(from, to) })
}

// Remove implements FS.
func (l Local) Remove(path string) error {
	return l.Faults.Do("remove", func() error { return UnlessMissing(os.Remove(path)) })
}

// MakeFolder implements FS.
func (l Local) MakeFolder(path string) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	if found, err := Exists(l, path); found || err != nil || parent == path {
		return err
	}
	if err := l.MakeFolder(parent); err != nil {
		return err
	}
	if err := l.Faults.Do("mkdir", func() error { return os.MkdirAll(path, 0o777) }); err != nil {
		return err
	}
	return l.SyncFolder(parent)
}

// SyncFolder implements FS.
func (l Local) SyncFolder(path string) error {
	return l.Faults.Do("sync folder", func() error {
		if l.NoSync || runtime.GOOS == "windows" {
			return nil
		}
		folder, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(folder.Sync(), folder.Close())
	})
}

type localWriter struct {
	io.Writer
	disk Local
	file *os.File
}

// ReadFrom lets the kernel copy from one file to another.
func (w *localWriter) ReadFrom(r io.Reader) (int64, error) { return io.Copy(w.Writer, r) }

func (w *localWriter) Close() error {
	err := w.disk.Faults.Do("sync", func() error {
		if w.disk.NoSync {
			return nil
		}
		return w.file.Sync()
	})
	return errors.Join(err, w.file.Close())
}

func (w *localWriter) Abandon() { _ = w.file.Close() } // nothing of it is needed
