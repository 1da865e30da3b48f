package connector

import (
	"context"

	"github.com/streamsql/streamsql/internal/vector"
)

// WriteRequest says what will be written. A batch's columns are the Fields, then the Metadata.
type WriteRequest struct {
	Host
	Layout
	Metadata []string
	// Overwrite replaces the table's content, when the job finishes and not before.
	Overwrite bool
	// Resume is the position in the job's last checkpoint, or nil. The sink completes that position's
	// commit if a crash cut it short, and discards whatever was written after it.
	Resume []byte
	// Transient says that the job keeps no checkpoints, so that nothing need survive a crash, and
	// Flush may publish.
	Transient bool
}

// Sink writes a job's rows. One goroutine calls it.
//
// A checkpoint is Prepare, then the engine's manifest with the position in it, then Commit. A job
// without checkpoints makes the same calls once, at its end. A job prepares once before its first
// row too, so that a crash at any moment finds a position to go back to.
type Sink interface {
	Write(ctx context.Context, rows *vector.Batch) error
	// Flush hands on what is buffered, because the input has gone quiet. It need not be durable.
	Flush(ctx context.Context) error
	// Prepare makes every row so far durable, and returns the position after them. Positions are
	// stored. With last set no row follows, and committing the position finishes the output.
	Prepare(ctx context.Context, last bool) (position []byte, err error)
	// Commit publishes the position last prepared.
	Commit(ctx context.Context) error
	// Close releases the sink. Unless resumable is set, it also removes what was never published.
	Close(resumable bool) error
}

// TimedSink is a Sink that acts as time passes.
type TimedSink interface {
	// Advance is called between transactions, some times a second even if no rows come. The watermark
	// is that of the rows written so far, in microseconds, or the least int64 if they have none.
	Advance(ctx context.Context, watermark int64) error
}
