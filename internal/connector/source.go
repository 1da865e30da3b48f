package connector

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// ReadRequest says what to read. A chunk's columns are the wanted Fields, then the Metadata.
type ReadRequest struct {
	Host
	Layout
	Wanted   []int    // ascending indexes into Fields; may be empty
	Metadata []string // keys of Traits.Metadata, read with the types given there
	// Resumed is set when the query goes on from a checkpoint.
	Resumed bool
	// NeedsPartition, unless nil, says whether the query can have any use for the rows that have these
	// values in Layout.PartitionBy. It may be called from any goroutine.
	NeedsPartition func(values []types.Value) bool
	// Condition, unless nil, is true for every row that the query needs, so a source may leave out the others.
	// Its columns have indexes into Fields as their IDs.
	Condition expr.Expr
	// Filters is nil unless the source has Traits.Filters. It is called when a partition is opened, and only the
	// rows that pass all that it returns are given.
	Filters func() []*Filter
}

// Source is one reading of a table. It starts no work of its own: the engine calls each open
// Reader from one goroutine, and decodes the pieces on all workers.
type Source interface {
	// Partitions returns the files or partitions that it has not returned before, in the order that
	// breaks ties between them. The first call does not wait. Later calls wait for new ones, or
	// return io.EOF when there can be none.
	Partitions(ctx context.Context) ([]Partition, error)
	Close() error
}

// Partition is a sequence of records with a watermark of its own.
type Partition interface {
	// Name is shown to people, and finds the partition's offset in a checkpoint.
	Name() string
	// Open starts at an offset from Chunk.Origin, or at the beginning if that is nil. It may be
	// called again after Close. It refuses an offset if what came before it has changed or is gone.
	Open(ctx context.Context, offset []byte) (Reader, error)
}

// FollowedFile is a Partition that is read as it grows. The engine may close its Reader once that has
// caught up, to save memory. If the file then changes, Source.Partitions returns the same value again.
type FollowedFile interface {
	Partition
	// Modified returns when the file had last been written as its Reader caught up, or the zero time if
	// the file is complete, as an archive is. It may be called from any goroutine.
	Modified() time.Time
}

// A live Reader returns one of these, once, in place of waiting. The next call then waits.
var (
	// ErrCaughtUp says that every record written so far has been returned. A Reader that may
	// never keep up with its writer also returns it once it has passed what was there when it opened.
	ErrCaughtUp = errors.New("caught up")
	// ErrDisconnected says that there may be records that cannot be reached now.
	ErrDisconnected = errors.New("disconnected")
)

// Reader cuts a partition into pieces of whole records.
type Reader interface {
	// Next returns the next piece, io.EOF, ErrCaughtUp or ErrDisconnected. It does as little as it
	// can, being the serial part of reading, and returns soon after ctx ends. A live reader returns
	// a piece as soon as it has one whole record.
	Next(ctx context.Context) (Piece, error)
	Close() error
}

// Piece decodes some hundred kilobytes of records. Pieces run concurrently with each other and with
// Next. Where a partition is cut never changes the rows that it gives.
type Piece func() (*Chunk, error)

// Chunk is a decoded piece.
type Chunk struct {
	// Rows has no positions, and may be empty. A -U is followed by its +U in the same chunk.
	Rows *vector.Batch
	// Unreadable lists, in order, the records that gave no row.
	Unreadable []Unreadable
	Origin     Origin
	// Commits lists, ascending, the numbers of rows after which a transaction ends. A 0 ends the one that
	// earlier chunks began. No other partition's row is taken between the rows of one transaction.
	Commits []int
	// Handovers lists, ascending, where the turn passes to another table of a Log.
	Handovers []Handover
	// Restart begins a version of a source that Reloads. Any version that was not committed is void.
	Restart bool
}

// Origin leads from a chunk's rows back to their records. It is seldom asked, so it may be slow.
type Origin interface {
	// Record returns the record of a row. Calls with ascending rows take linear time in all.
	Record(row int) Record
	// Offset returns where to resume once so many rows, and the unreadable records before the last of
	// them, are done; with all the rows, that is the end of the chunk. Offsets are stored.
	Offset(rows int) []byte
	// Release says that the origin is no longer needed, so that its buffer can be used again.
	Release()
}

// Record is a record's place in its partition, and its text.
type Record struct {
	// Line counts from 1 in a file (rows, in Parquet and Avro). It is 0 in a Kafka partition, which has Offset.
	Line   int64
	Offset int64
	Text   string
}

// Place names the record within a partition, for a message.
func (r Record) Place(partition string) string {
	if r.Line == 0 {
		return fmt.Sprintf("%s, offset %d", partition, r.Offset)
	}
	return fmt.Sprintf("%s, line %d", partition, r.Line)
}

// Unreadable is a record that could not be decoded.
type Unreadable struct {
	Record
	// Before is how many of the chunk's rows come before it.
	Before int
	// Reason names the column, the value and, if there is one, the option that makes it readable.
	Reason string
}

// Progress is a Source that can tell how far it has come. Its method may be called from any goroutine.
type Progress interface {
	// Progress returns the units (bytes, or records) read and known to exist. The difference is the lag.
	Progress() (done, total int64)
}
