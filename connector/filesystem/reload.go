package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// reloadPoll is how often a reloaded table's files are looked at, for each filesPerPoll of them.
// A listing of a bucket is paid for, and covers a thousand objects.
const (
	reloadPoll       = 50 * time.Millisecond
	bucketReloadPoll = 2 * time.Second
)

// reloadedTable is the one partition of a table with 'reload'.
type reloadedTable struct{ source *source }

func (t reloadedTable) Name() string { return t.source.path }

// Open starts with the present version. The engine keeps what came before, so there are no offsets.
func (t reloadedTable) Open(context.Context, []byte) (connector.Reader, error) {
	return &reloader{source: t.source}, nil
}

// reloader gives the whole content of a table's files, again whenever they have changed.
//
// A version is read once it looks finished, and is committed only if the files were not touched meanwhile
// and every row could be read. A first version that cannot be read is an error. A later one gives a
// warning, and the table keeps its content.
type reloader struct {
	source *source
	// version is the one being read or, if reading is not set, the last that was tried.
	version version
	reading bool
	// unread are its files that have not been opened, and file is the one that is open, if any.
	unread []file
	file   connector.Reader
	path   string
	// hasBegun is set once the version has given a chunk.
	hasBegun bool
	// fault is why the last version was not taken, or nil.
	fault                      error
	hasCommitted, saidCaughtUp bool
}

// Next decodes each piece itself, because a fault may void the version in place of failing the query.
func (r *reloader) Next(ctx context.Context) (connector.Piece, error) {
	for {
		if !r.reading {
			if err := r.awaitVersion(ctx); err != nil {
				return nil, err
			}
		}
		chunk, err := r.nextChunk(ctx)
		if err != nil {
			chunk, err = r.endVersion(ctx, err)
		}
		if err != nil {
			return nil, err
		}
		if chunk != nil {
			chunk.Restart, r.hasBegun = !r.hasBegun, true
			return func() (*connector.Chunk, error) { return chunk, nil }, nil
		}
	}
}

// awaitVersion waits until the files differ from the last version and look finished.
func (r *reloader) awaitVersion(ctx context.Context) error {
	if r.hasCommitted && !r.saidCaughtUp {
		r.saidCaughtUp = true
		return connector.ErrCaughtUp
	}
	seen := r.source.listVersion()
	unchangedSince := time.Now()
	if newest := seen.newest(); !r.hasCommitted && newest.Before(unchangedSince) {
		unchangedSince = newest
	}
	for waitingSince := time.Now(); ; {
		isNew := !r.hasCommitted || !seen.equal(r.version)
		if isNew && seen.err == nil && r.looksFinished(seen, time.Since(unchangedSince)) {
			r.version, r.unread, r.reading, r.hasBegun = seen, seen.files, true, false
			r.source.total.Add(totalSize(seen.files))
			return nil
		}
		if !isNew {
			waitingSince = time.Now()
		}
		r.warnOfDelay(seen, time.Since(waitingSince))
		select {
		case <-time.After(r.pollGap(seen)):
		case <-ctx.Done():
			return ctx.Err()
		}
		if now := r.source.listVersion(); !now.equal(seen) {
			seen, unchangedSince = now, time.Now()
		}
	}
}

// looksFinished has nothing to judge in a bucket, where an object appears whole.
func (r *reloader) looksFinished(seen version, unchanged time.Duration) bool {
	return r.source.store != nil || seen.looksFinished(unchanged, r.source.isText())
}

func (r *reloader) pollGap(seen version) time.Duration {
	if r.source.store != nil {
		return bucketReloadPoll
	}
	return reloadPoll * time.Duration(1+len(seen.files)/filesPerPoll)
}

func (r *reloader) warnOfDelay(seen version, waited time.Duration) {
	const patience = 15 * time.Second
	problem := r.fault
	if waited > patience {
		problem = cmp.Or(seen.err, errors.New(r.source.path+" is still being written"))
	}
	if problem != nil {
		r.source.warn("reload "+r.source.path, fmt.Sprintf("%s is not reloaded: %v", r.source.request.Table, problem))
	}
}

// nextChunk returns io.EOF after the version's last file.
func (r *reloader) nextChunk(ctx context.Context) (*connector.Chunk, error) {
	piece, err := r.nextPiece(ctx)
	if err != nil {
		return nil, err
	}
	chunk, err := piece()
	if err == nil && len(chunk.Unreadable) > 0 && !r.source.format.Traits().SkipUnreadable {
		chunk.Origin.Release()
		return nil, fmt.Errorf("%s: %s", chunk.Unreadable[0].Place(r.path), chunk.Unreadable[0].Reason)
	}
	return chunk, err
}

func (r *reloader) nextPiece(ctx context.Context) (connector.Piece, error) {
	for r.file != nil || len(r.unread) > 0 {
		if r.file == nil {
			opened, err := (&partition{source: r.source, file: r.unread[0]}).Open(ctx, nil)
			if err != nil {
				return nil, err
			}
			r.file, r.path, r.unread = opened, r.unread[0].path, r.unread[1:]
		}
		piece, err := r.file.Next(ctx)
		if err != io.EOF { //nolint:errorlint // a fault that wraps io.EOF is not the file's end
			return piece, err
		}
		_ = r.Close() // it was only read
	}
	return nil, io.EOF
}

// endVersion follows the end of a version's files, or a fault in them. It returns the chunk that commits
// the version, or nil if the version is void.
func (r *reloader) endVersion(ctx context.Context, cause error) (*connector.Chunk, error) {
	_ = r.Close() // it was only read
	r.reading, r.fault = false, nil
	r.source.done.Store(r.source.total.Load())
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !r.source.listVersion().equal(r.version):
		return nil, nil
	case cause == io.EOF: //nolint:errorlint // as in nextPiece
		r.hasCommitted, r.saidCaughtUp = true, false
		return &connector.Chunk{Rows: &vector.Batch{}, Origin: noRecords{}, Commits: []int{0}}, nil
	case !r.hasCommitted:
		return nil, cause
	default:
		r.fault, r.saidCaughtUp = cause, false
		return nil, nil
	}
}

func (r *reloader) Close() error {
	file := r.file
	r.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

// noRecords is the origin of a chunk that only commits.
type noRecords struct{}

func (noRecords) Record(int) connector.Record { return connector.Record{} }
func (noRecords) Offset(int) []byte           { return nil }
func (noRecords) Release()                    {}
