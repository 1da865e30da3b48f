// Package vfs is the file system under the filesystem connector: the local disk, or an S3 bucket.
//
// A path is written as users write it, so one in a bucket starts with s3://.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// FS is what reading and writing a table needs. An error for a missing file is fs.ErrNotExist.
type FS interface {
	// List returns, in the order of their paths, a file, the files below a folder, or those of a glob.
	// It leaves out hidden ones, unless the path names them.
	List(path string) ([]Info, error)
	// Names returns the names in a folder that start with a prefix, hidden or not.
	Names(folder, prefix string) ([]string, error)
	Stat(path string) (Info, error)
	Open(path string) (File, error)

	// Create begins a file, which replaces any that has the path.
	Create(path string) (Writer, error)
	// Rename replaces a file in one step, so that no reader sees a part of it. If it fails, or the
	// process does, the file may be at both paths.
	Rename(from, to string) error
	// Remove succeeds if the file is not there.
	Remove(path string) error
	// MakeFolder makes a folder and those above it.
	MakeFolder(path string) error
	// SyncFolder makes durable the names that a folder has gained and lost.
	SyncFolder(path string) error
}

// Info is a file as it was at one moment.
type Info struct {
	Path     string
	Size     int64
	Modified time.Time
	// Tag changes with the content. It is empty on the local disk.
	Tag string
}

// File is open for reading. ReadAt may be called concurrently.
type File interface {
	io.ReadSeekCloser
	io.ReaderAt
	Name() string
}

// Writer is a file that is being written. It must be either closed or abandoned.
type Writer interface {
	// Close makes the content durable.
	io.WriteCloser
	// Abandon gives the file up. A part of it may stay.
	Abandon()
}

// missingError is an fs.ErrNotExist with a message of its own.
type missingError string

func (e missingError) Error() string      { return string(e) }
func (missingError) Is(target error) bool { return target == fs.ErrNotExist }

const (
	errNoMatch  = missingError("no file matches")
	errNotFound = missingError("no such file or folder")
)

// Exists tells a file that is not there from one that cannot be examined.
func Exists(fsys FS, path string) (bool, error) {
	_, err := fsys.Stat(path)
	return err == nil, UnlessMissing(err)
}

// SizeOf gives 0 for a file that is not there.
func SizeOf(fsys FS, path string) (int64, error) {
	info, err := fsys.Stat(path)
	return info.Size, UnlessMissing(err)
}

// UnlessMissing returns nil for an error that only says that a file is not there.
func UnlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// IsHidden reports whether a folder's entry is not data: a marker, or a file still being written.
func IsHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, ".tmp")
}

// isHiddenEntry is IsHidden, except that only a dot hides a partition's folder, such as name=a.tmp.
func isHiddenEntry(name string, isFolder bool) bool {
	if isFolder && strings.Contains(name, "=") {
		return strings.HasPrefix(name, ".")
	}
	return IsHidden(name)
}

// Join adds a name, which may hold slashes or be empty, to a folder.
func Join(folder, name string) string {
	if IsS3(folder) {
		return strings.TrimSuffix(strings.TrimSuffix(folder, "/")+"/"+name, "/")
	}
	return filepath.Join(folder, name)
}

// Dir returns the folder that holds a file.
func Dir(path string) string {
	if IsS3(path) {
		return path[:strings.LastIndexByte(path, '/')]
	}
	return filepath.Dir(path)
}

// Absolute returns a path that does not depend on the working directory, if that can be found.
func Absolute(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil || IsS3(path) {
		return path
	}
	return absolute
}

const wildcards = "*?["

// IsGlob reports whether a path is a pattern. A local file whose name has such characters is none.
func IsGlob(path string) bool {
	if !strings.ContainsAny(path, wildcards) {
		return false
	}
	found, _ := Exists(Local{}, path) // a name that cannot be examined is taken for a pattern
	return !found
}

func sortedByPath(files []Info) []Info {
	slices.SortFunc(files, func(a, b Info) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b Info) bool { return a.Path == b.Path })
}
