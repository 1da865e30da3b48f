package filesystem

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/connector/internal/textio"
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
		if entry.Type().IsRegular() && rotatedFrom(entry.Name()) == filepath.Base(path) {
			copies, _ = appendFiles(copies, filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	slices.SortFunc(copies, func(a, b file) int { return a.modified.Compare(b.modified) })
	return copies
}

// follower reads whichever file has a path, one after another as they are rotated.
type follower struct {
	fileReader
	partition *partition
	text      *textFormat
	request   connector.ReadRequest
	// tail is the file being read, unless that is a rotated copy, which was last modified at copied.
	tail   *tail
	copied time.Time
}

// follow starts at an offset in the file, or in the rotated copy that the offset belongs to.
func (p *partition) follow(ctx context.Context, text *textFormat, request connector.ReadRequest, offset []byte) (fileReader, error) {
	f := &follower{partition: p, text: text, request: request}
	if offset != nil {
		// Only a reading that ends can find that the file is shorter than the offset.
		check, refusal := text.open(ctx, p.file, request, offset, false)
		if refusal != nil {
			for _, older := range slices.Backward(rotatedCopies(p.path)) {
				if f.openCopy(ctx, older, offset) == nil {
					return f, nil
				}
			}
			return nil, refusal
		}
		_ = check.Close() // it was only read
	}
	return f, f.openTail(ctx, offset)
}

func (f *follower) openCopy(ctx context.Context, older file, offset []byte) error {
	reader, err := f.text.open(ctx, older, f.request, offset, false)
	if err == nil {
		f.fileReader, f.tail, f.copied = reader, nil, older.modified
	}
	return err
}

func (f *follower) openTail(ctx context.Context, offset []byte) error {
	opened, err := os.Open(f.partition.path)
	if err != nil {
		return err
	}
	t := &tail{source: f.partition.source, path: f.partition.path, file: opened, closed: make(chan struct{})}
	reader := textio.NewReader(textio.Live(t, f.text.charset), textio.Decoding(t.path, f.text.Format, f.request))
	if offset != nil {
		if err := reader.Resume(ctx, offset, false); err != nil {
			return errors.Join(err, reader.Close())
		}
	}
	f.fileReader, f.tail = reader, t
	return nil
}

func (f *follower) Next(ctx context.Context) (connector.Piece, error) {
	for {
		piece, err := f.fileReader.Next(ctx)
		if !errors.Is(err, io.EOF) || f.tail != nil && f.tail.end == deleted {
			return piece, err
		}
		finished := f.fileReader
		if err := f.advance(ctx); err != nil {
			return nil, err
		}
		_ = finished.Close() // it was only read
	}
}

// advance opens the file that came after the one just read.
func (f *follower) advance(ctx context.Context) error {
	path, after := f.partition.path, f.copied
	if f.tail != nil {
		if f.tail.end == truncated {
			f.partition.source.warn("truncated "+path, path+" was truncated or written over; reading it from its start")
			return f.openTail(ctx, nil)
		}
		after = f.tail.modified
	}
	for _, older := range rotatedCopies(path) {
		if older.modified.After(after) && (f.tail == nil || !f.tail.is(older.path)) {
			return f.openCopy(ctx, older, nil)
		}
	}
	return f.openTail(ctx, nil)
}

// tailEnd says why a followed file has no more to give.
type tailEnd uint8

const (
	replaced tailEnd = iota + 1
	truncated
	deleted
)

// tail reads one file, waiting at its end for as long as more may be written to it.
type tail struct {
	source *source
	path   string
	file   *os.File
	closed chan struct{}
	// last is the bytes before at.
	at      int64
	last    []byte
	missing time.Time
	// end and modified are set before Read returns io.EOF.
	end      tailEnd
	modified time.Time
}

func (t *tail) Read(p []byte) (int, error) {
	for {
		n, err := t.file.ReadAt(p, t.at)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return 0, err
		case !t.isUnchanged():
			t.end = truncated
			return 0, io.EOF
		case n > 0:
			t.at += int64(n)
			t.last = append(t.last, p[max(0, n-rememberedBytes):n]...)
			t.last = t.last[max(0, len(t.last)-rememberedBytes):]
			return n, nil
		case t.end != 0:
			if info, err := t.file.Stat(); err == nil {
				t.modified = info.ModTime()
			}
			return 0, io.EOF
		}
		// After the end has been seen, one more read takes what was written before it.
		if t.end = t.findEnd(); t.end == 0 {
			select {
			case <-time.After(pollInterval * time.Duration(1+t.source.files.Load()/filesPerPoll)):
			case <-t.closed:
				return 0, os.ErrClosed
			}
		}
	}
}

func (t *tail) isUnchanged() bool {
	var now [rememberedBytes]byte
	n, _ := t.file.ReadAt(now[:len(t.last)], t.at-int64(len(t.last))) // a short read tells
	return bytes.Equal(now[:n], t.last)
}

// findEnd leaves a renamed file open until its successor has content: its writer may not have moved on.
func (t *tail) findEnd() tailEnd {
	info, err := os.Stat(t.path)
	switch {
	case err == nil && info.Size() > 0 && !t.is(t.path):
		return replaced
	case err == nil:
		t.missing = time.Time{}
	case t.missing.IsZero():
		t.missing = time.Now()
	case t.path != t.source.path && time.Since(t.missing) > goneAfter:
		return deleted
	}
	return 0
}

// is reports whether path is this file, or may be.
func (t *tail) is(path string) bool {
	own, ownErr := t.file.Stat()
	other, otherErr := os.Stat(path)
	return ownErr != nil || otherErr != nil || os.SameFile(own, other)
}

func (t *tail) Close() error {
	close(t.closed)
	return t.file.Close()
}

// pipe is a named pipe. Opening one waits for its writer, so that is left to the first read.
type pipe struct {
	path   string
	mu     sync.Mutex
	file   *os.File
	closed bool
}

func (p *pipe) Read(data []byte) (int, error) {
	if p.file == nil {
		opened, err := os.Open(p.path)
		if err != nil {
			return 0, err
		}
		p.mu.Lock()
		if p.file = opened; p.closed {
			_ = opened.Close() // the read below reports it
		}
		p.mu.Unlock()
	}
	return p.file.Read(data)
}

func (p *pipe) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed = true; p.file != nil {
		return p.file.Close()
	}
	return nil
}
