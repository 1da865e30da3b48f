package filesystem

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
)

const (
	// pollInterval is how often a followed file is looked at, for each filesPerPoll that are followed.
	pollInterval = 3 * time.Millisecond
	filesPerPoll = 16
	// goneAfter is how long a file of a followed folder may be missing before it counts as deleted.
	goneAfter = 5 * time.Second
	// rememberedBytes of what was last read show a file that was truncated and has grown again.
	rememberedBytes = 256
)

// errTruncated says that a followed file has lost what had been written to it, read or not.
var errTruncated = errors.New("the file was truncated")

// tailEnd says why a followed file has no more to give.
type tailEnd uint8

const (
	notEnded tailEnd = iota
	replaced
	truncated
	deleted
)

// tail is a textio.GrowingFile: the file that has a path when it is first read, until it is replaced,
// truncated or deleted.
type tail struct {
	source *source
	path   string
	// file is nil until there is one. opened describes it at that time.
	file   *os.File
	opened fs.FileInfo
	// last is the bytes before at.
	at   int64
	last []byte
	// wasCopied reports whether a new rotated copy has appeared. At the start of the file there are no
	// last bytes to compare, so that is the only sign of a truncation. It is asked if mayBeCopied is set.
	wasCopied   func() bool
	mayBeCopied bool
	// modified is the file's time when Read last reached its end.
	modified time.Time
	missing  time.Time
	end      tailEnd
}

func (t *tail) Read(p []byte) (int, error) {
	n, err := t.readAvailable(p)
	switch {
	case err != nil:
		return 0, err
	case t.end == truncated || !t.isUnchanged() || t.at == 0 && t.mayBeCopied && t.wasCopied():
		t.end = truncated
		return 0, errTruncated
	case n > 0:
		t.at += int64(n)
		t.last = append(t.last, p[max(0, n-rememberedBytes):n]...)
		t.last = t.last[max(0, len(t.last)-rememberedBytes):]
		return n, nil
	}
	if info := t.stat(); info != nil {
		t.modified = info.ModTime()
	}
	if t.end != notEnded {
		return 0, io.EOF
	}
	t.end = t.findEnd()
	if t.end != notEnded {
		return t.Read(p) // this takes what was written before the end was seen
	}
	return 0, connector.ErrCaughtUp
}

// readAvailable reads nothing, without an error, at the end of the file or while there is no file.
func (t *tail) readAvailable(p []byte) (int, error) {
	if t.file == nil {
		if err := t.source.checkWithin(t.path); err != nil {
			return 0, err
		}
		opened, err := os.Open(t.path)
		if errors.Is(err, fs.ErrNotExist) {
			return 0, nil
		}
		if err != nil {
			return 0, err
		}
		t.file = opened
		t.opened = t.stat()
	}
	n, err := t.file.ReadAt(p, t.at)
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, err
}

// stat returns nil if there is no file, or it cannot be examined.
func (t *tail) stat() fs.FileInfo {
	info, _ := t.file.Stat()
	return info
}

// Seek supports only io.SeekCurrent.
func (t *tail) Seek(offset int64, _ int) (int64, error) {
	t.at += offset
	t.last = make([]byte, min(t.at, rememberedBytes))
	if _, err := t.file.ReadAt(t.last, t.at-int64(len(t.last))); err != nil {
		t.last = nil // the file is shorter, as the next Read will find
	}
	return t.at, nil
}

func (t *tail) Wait(ctx context.Context) error {
	t.mayBeCopied = true
	for {
		select {
		case <-time.After(pollInterval * time.Duration(1+t.source.fileCount.Load()/filesPerPoll)):
		case <-ctx.Done():
			return ctx.Err()
		}
		if t.hasNews() {
			return nil
		}
	}
}

func (t *tail) hasNews() bool {
	if t.file == nil {
		return exists(t.path) || t.findEnd() != notEnded
	}
	info := t.stat()
	return info == nil || info.Size() != t.at || !info.ModTime().Equal(t.modified) || !t.isUnchanged() ||
		t.findEnd() != notEnded
}

func (t *tail) isUnchanged() bool {
	var now [rememberedBytes]byte
	n, _ := t.file.ReadAt(now[:len(t.last)], t.at-int64(len(t.last))) // a short read is a change too
	return bytes.Equal(now[:n], t.last)
}

// findEnd does not end a renamed file until its successor has content, since its writer may still be
// writing to it.
func (t *tail) findEnd() tailEnd {
	info, err := os.Stat(t.path)
	switch {
	case err == nil && info.Size() > 0 && t.opened != nil && !os.SameFile(t.opened, info):
		return replaced
	case err == nil:
		t.missing = time.Time{}
	case t.missing.IsZero():
		t.missing = time.Now()
	case t.path != t.source.path && time.Since(t.missing) > goneAfter:
		return deleted
	}
	return notEnded
}

func (t *tail) Close() error {
	if t.file == nil {
		return nil
	}
	return t.file.Close()
}
