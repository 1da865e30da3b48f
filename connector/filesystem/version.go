package filesystem

import (
	"io/fs"
	"os"
	"slices"
	"time"
)

// How long a reloaded file must have been left alone before it is taken for finished.
const (
	usualWait = 300 * time.Millisecond
	// midLineWait is for text that is empty or lacks its last line end, as half-written text usually does.
	midLineWait = 3 * time.Second
	// openWait is for a file that a process has open for writing. If it also stops in the middle of a line,
	// it is not read until it is closed.
	openWait = 10 * time.Second
)

// version is the files of a table at one moment.
type version struct {
	files []file
	// identities tell a file from another with the same size and time that was renamed over it.
	// Objects in a bucket have tags for that.
	identities []fs.FileInfo
	tags       []string
	// err is why the files could not be listed.
	err error
}

func (s *source) listVersion() version {
	files, err := s.listWanted()
	if err != nil {
		return version{err: err}
	}
	var v version
	for _, f := range files {
		v.files, v.tags = append(v.files, fileOf(f)), append(v.tags, f.Tag)
		if s.store != nil {
			continue
		}
		identity, err := os.Stat(f.Path)
		if err != nil {
			return version{err: err}
		}
		v.identities = append(v.identities, identity)
	}
	return v
}

func (v version) equal(other version) bool {
	sameState := func(a, b file) bool { return a.path == b.path && a.size == b.size && a.modified.Equal(b.modified) }
	return (v.err == nil) == (other.err == nil) && slices.EqualFunc(v.files, other.files, sameState) &&
		slices.EqualFunc(v.identities, other.identities, os.SameFile) && slices.Equal(v.tags, other.tags)
}

// newest returns the latest time at which one of the files was written.
func (v version) newest() (newest time.Time) {
	for _, f := range v.files {
		if f.modified.After(newest) {
			newest = f.modified
		}
	}
	return newest
}

// looksFinished judges files that have been unchanged for so long. A compressed or Parquet file that is
// cut short needs no guess, because reading it fails.
func (v version) looksFinished(unchanged time.Duration, isText bool) bool {
	if unchanged < usualWait {
		return false
	}
	midLine, open := len(v.files) == 0, false
	for _, f := range v.files {
		_, compression := endings(f.path)
		midLine = midLine || f.size == 0 || isText && compression == "" && !endsLine(f)
		open = open || isOpenForWriting(f.path)
	}
	switch {
	case open:
		return !midLine && unchanged >= openWait
	case midLine:
		return unchanged >= midLineWait
	default:
		return true
	}
}

func endsLine(f file) bool {
	last := string(bytesAt(f.path, f.size-1, 1))
	return last == "\n" || last == "\r"
}
