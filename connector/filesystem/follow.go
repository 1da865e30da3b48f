package filesystem

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
)

// followedFile is a connector.FollowedFile: a path, and the files that have it one after another.
type followedFile struct {
	*partition
	mu      sync.Mutex
	readers int
	// furthest is the offset after the last piece that any reader cut.
	furthest []byte
	// caughtUp is the file as it was when a reader last caught up. Its path is empty until then.
	caughtUp file
	complete bool
	// relisted is set from when the source lists the file again until a reader opens.
	relisted bool
}

// Modified implements connector.FollowedFile.
func (f *followedFile) Modified() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.complete {
		return time.Time{}
	}
	return f.caughtUp.modified
}

// relist reports, once, that the file has changed since its reader caught up and was closed.
func (f *followedFile) relist(now file) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers > 0 || f.relisted || f.caughtUp.path == "" {
		return false
	}
	f.relisted = now.size != f.caughtUp.size || !now.modified.Equal(f.caughtUp.modified)
	return f.relisted
}

func (f *followedFile) Open(ctx context.Context, offset []byte) (connector.Reader, error) {
	r := &follower{file: f, text: f.source.format.(*textFormat), request: f.formatRequest(), after: time.Now()}
	f.mu.Lock()
	f.readers, f.relisted = f.readers+1, false
	furthest := f.furthest
	f.mu.Unlock()
	if err := r.open(ctx, offset, furthest); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return f.readerOf(r)
}

// follower reads a log through its rotations: the rest of the rotated copy that holds its offset, then
// any later copies, and then the file that has the path.
type follower struct {
	file    *followedFile
	text    *textFormat
	request connector.ReadRequest

	reader *textio.Reader
	// tail is nil while reader reads a rotated copy.
	tail *tail
	// Copies that were modified later than after have not been read. previousEnd is the offset at which
	// the last finished file ended, by which a later copy of that same file is known.
	after       time.Time
	previousEnd []byte
	// atArchiveEnd is set once a compressed file has been read whole.
	atArchiveEnd bool
	hasCaughtUp  bool
}

// open starts at an offset, in whichever file has the text before it. An offset at the very start fits any
// file, so a file that also has the text before furthest is preferred.
//
// If no file has it, a job that resumes is refused. A query that is running goes on from the log's start.
func (f *follower) open(ctx context.Context, offset, furthest []byte) error {
	if offset == nil {
		f.use(f.newTail())
		return nil
	}
	if furthest != nil && !bytes.Equal(furthest, offset) && f.find(ctx, offset, furthest) == nil {
		return nil
	}
	err := f.find(ctx, offset, nil)
	if errors.Is(err, textio.ErrChanged) && f.file.checked.Load() {
		f.warnOfTruncation()
		f.use(f.newTail())
		return nil
	}
	return err
}

// find resumes at an offset in the log or in one of its copies. The file must also have the text before
// proof, unless that is nil. If there is no such file, find returns the reason why the log itself is not it.
func (f *follower) find(ctx context.Context, offset, proof []byte) error {
	var refusal error
	if proof != nil {
		check, _ := f.newTail()
		refusal = errors.Join(check.Resume(ctx, proof, textio.CheckEnds), check.Close())
	}
	if refusal == nil {
		reader, t := f.newTail()
		refusal = reader.Resume(ctx, offset, textio.CheckEnds)
		if refusal == nil {
			f.use(reader, t)
			return nil
		}
		_ = reader.Close() // it was only read
	}
	if f.findInCopies(ctx, offset, proof) {
		return nil
	}
	return errors.Join(refusal, ctx.Err())
}

func (f *follower) findInCopies(ctx context.Context, offset, proof []byte) bool {
	for _, rotated := range slices.Backward(rotatedCopies(f.file.path)) {
		if proof != nil {
			check, err := f.text.openText(ctx, f.file.source.fs, rotated.path, f.request, proof, textio.CheckEnds)
			if err != nil {
				continue
			}
			_ = check.Close() // it was only read
		}
		if f.openCopy(ctx, rotated, offset) == nil {
			return true
		}
	}
	return false
}

func (f *follower) newTail() (*textio.Reader, *tail) {
	t := &tail{source: f.file.source, path: f.file.path}
	t.wasCopied = func() bool { return len(f.unreadCopies()) > 0 }
	return textio.NewReader(textio.Growing(t, f.text.charset), textio.Decoding(t.path, f.text.Format, f.request)), t
}

func (f *follower) openCopy(ctx context.Context, rotated file, offset []byte) error {
	reader, err := f.text.openText(ctx, f.file.source.fs, rotated.path, f.request, offset, textio.CheckEnds)
	if err == nil {
		f.use(reader, nil)
		f.after = rotated.modified
	}
	return err
}

// use goes on with another reader.
func (f *follower) use(reader *textio.Reader, t *tail) {
	if f.reader != nil {
		_ = f.reader.Close() // it was only read
	}
	f.reader, f.tail, f.atArchiveEnd = reader, t, false
}

// unreadCopies returns the rotated copies that are yet to be read, oldest first.
func (f *follower) unreadCopies() []file {
	return slices.DeleteFunc(rotatedCopies(f.file.path), func(rotated file) bool {
		return !rotated.modified.After(f.after) || isBeingMade(rotated, f.file.path)
	})
}

func (f *follower) Next(ctx context.Context) (connector.Piece, error) {
	if f.hasPassedItsStart() {
		return nil, f.catchUp(ctx, file{size: -1, modified: time.Now()})
	}
	for {
		piece, err := f.read(ctx)
		switch {
		case err == nil:
			f.file.mu.Lock()
			f.file.furthest = f.reader.Offset()
			f.file.mu.Unlock()
			return piece, nil
		case errors.Is(err, connector.ErrCaughtUp):
			return nil, f.catchUp(ctx, file{size: f.tail.at, modified: f.tail.modified})
		case errors.Is(err, errTruncated):
			err = f.recoverFromTruncation(ctx)
		case errors.Is(err, textio.ErrReopen):
			err = f.open(ctx, f.reader.Offset(), nil)
		case errors.Is(err, io.EOF) && (f.tail == nil || f.tail.end != deleted):
			err = f.advance(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

// read is the reader's Next, except that the end of a compressed log counts as having caught up.
func (f *follower) read(ctx context.Context) (connector.Piece, error) {
	if f.atArchiveEnd {
		if err := f.tail.Wait(ctx); err != nil {
			return nil, err
		}
		if f.tail.findEnd() == deleted {
			f.tail.end = deleted
			return nil, io.EOF
		}
		return nil, textio.ErrReopen
	}
	piece, err := f.reader.Next(ctx)
	if errors.Is(err, io.EOF) && f.tail != nil && f.tail.end == notEnded {
		f.atArchiveEnd = true
		return nil, connector.ErrCaughtUp
	}
	return piece, err
}

// hasPassedItsStart reports, once, that all that the log held when it was opened has been read. A reader
// that is slower than the log's writer would otherwise never catch up.
func (f *follower) hasPassedItsStart() bool {
	if f.hasCaughtUp || f.tail == nil || f.tail.opened == nil || !f.reader.IsVerbatim() {
		return false
	}
	return f.reader.Done() > f.tail.opened.Size()
}

// catchUp records how far the file has been read, and returns connector.ErrCaughtUp.
func (f *follower) catchUp(ctx context.Context, read file) error {
	f.file.mu.Lock()
	defer f.file.mu.Unlock()
	if ctx.Err() == nil { // otherwise a later reader may have got there first
		read.path = f.file.path
		f.file.caughtUp, f.file.complete = read, f.atArchiveEnd
	}
	f.hasCaughtUp = true
	return connector.ErrCaughtUp
}

// recoverFromTruncation goes on in the copy that was made before the log was truncated, if there is one.
func (f *follower) recoverFromTruncation(ctx context.Context) error {
	offset := f.reader.Offset()
	if offset == nil && f.tail.wasCopied() {
		return f.advance(ctx)
	}
	if offset != nil && f.findInCopies(ctx, offset, nil) {
		return nil
	}
	// If there is a new copy, it was made before the last lines that were read, and has nothing more.
	if copies := f.unreadCopies(); len(copies) > 0 {
		f.after = copies[0].modified
	}
	f.warnOfTruncation()
	f.reader.End()
	return ctx.Err()
}

func (f *follower) warnOfTruncation() {
	if path := f.file.path; exists(path) {
		f.file.source.warn("truncated "+path, path+" was truncated or written over; reading it from its start")
	}
}

// advance opens the file that came after the one just read.
func (f *follower) advance(ctx context.Context) error {
	if f.tail != nil && f.tail.end == replaced {
		f.after = f.tail.modified
	}
	if end := f.reader.Offset(); end != nil {
		f.previousEnd = end
	}
	copies := f.unreadCopies()
	switch {
	case len(copies) == 0:
		f.use(f.newTail())
		f.tail.mayBeCopied = true
		return nil
	case f.previousEnd != nil && f.openCopy(ctx, copies[0], f.previousEnd) == nil:
		return nil
	default:
		return f.openCopy(ctx, copies[0], nil)
	}
}

func (f *follower) Done() int64 {
	if f.tail != nil && !f.reader.IsVerbatim() {
		return f.tail.at
	}
	return f.reader.Done()
}

func (f *follower) Close() error {
	f.file.mu.Lock()
	f.file.readers--
	f.file.mu.Unlock()
	if f.reader == nil {
		return nil
	}
	return f.reader.Close()
}
