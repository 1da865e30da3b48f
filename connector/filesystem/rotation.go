package filesystem

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
)

// rotationSuffix matches what log rotation adds to a name: .1, .2.gz, -20240131.
var rotationSuffix = regexp.MustCompile(`[-._]\d[-._\dT]*(\.gz|\.zst)?$`)

// rotatedFrom returns the path of which path may be an older part, or nothing.
func rotatedFrom(path string) string {
	name := filepath.Base(path)
	if at := rotationSuffix.FindStringIndex(name); at != nil {
		return path[:len(path)-len(name)+at[0]]
	}
	return ""
}

// rotatedCopies returns the older parts of a log, oldest first.
func rotatedCopies(path string) []file {
	entries, _ := os.ReadDir(filepath.Dir(path)) // without the folder there are none
	var copies []file
	for _, entry := range entries {
		if !entry.Type().IsRegular() || rotatedFrom(entry.Name()) != filepath.Base(path) {
			continue
		}
		if info, err := (vfs.Local{}).Stat(filepath.Join(filepath.Dir(path), entry.Name())); err == nil {
			copies = append(copies, fileOf(info))
		}
	}
	slices.SortFunc(copies, func(a, b file) int { return a.modified.Compare(b.modified) })
	return copies
}

// isBeingMade reports whether a rotated copy must be left alone for now. It is either being compressed
// from another copy, or being copied from a log that has not been truncated yet.
func isBeingMade(rotated file, log string) bool {
	if _, compression := endings(rotated.path); compression != "" {
		return exists(rotated.path[:len(rotated.path)-len(compression)])
	}
	return rotated.size == 0 || sameBytesAt(rotated.path, log, 0, rotated.size) &&
		sameBytesAt(rotated.path, log, max(0, rotated.size-rememberedBytes), rotated.size)
}

// sameBytesAt compares two files for rememberedBytes from one place, but not past another.
func sameBytesAt(a, b string, from, end int64) bool {
	length := min(end-from, rememberedBytes)
	found := bytesAt(a, from, length)
	return found != nil && bytes.Equal(found, bytesAt(b, from, length))
}

// bytesAt returns a part of a file, or nil if that cannot be read whole.
func bytesAt(path string, from, length int64) []byte {
	opened, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer opened.Close()
	part := make([]byte, length)
	if _, err := opened.ReadAt(part, from); err != nil {
		return nil
	}
	return part
}
