// Package report holds what a running query tells about its inputs.
package report

import (
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// Source counts what has been read from one table. A resumed job counts from its first run.
type Source struct {
	Table *schema.Table
	Rows  int64
	// Late rows are those that an operator left out. NeededDelay is the least watermark delay that
	// would have kept them all.
	Late        int64
	NeededDelay time.Duration
	// MovedBy names the row that made the watermark which the latest of them met, if that is known.
	MovedBy string
	// Jumps are the rows that were rejected under 'scan.watermark.max-jump'.
	Jumps int64
	// Unreadable records were skipped under an 'ignore-parse-errors' option.
	Unreadable int64
	// Watermark is zero before there is one. The end of the input does not move it.
	Watermark time.Time
	Endless   bool
	// Done and Total are in the units that Unit names. Total is 0 when unknown.
	Done, Total int64
	// RetainedBytes is how much of its log a server keeps for the source.
	RetainedBytes int64
	// Partitions counts the files or partitions of a stream. Ended is set once they all have, and no more can come.
	Partitions int
	Ended      bool
	// Slowest names the partition that the stream's watermark waits for, if there is one.
	Slowest string
}

// Partition is one file or partition of a stream.
type Partition struct {
	Name    string
	Status  PartitionStatus
	Records int64
	// Watermark is zero before there is one.
	Watermark time.Time `json:",omitzero"`
}

// PartitionStatus says what a partition's reader is doing.
type PartitionStatus string

// The statuses. An idle partition has been silent for so long that the watermark does not wait for it.
const (
	Reading      PartitionStatus = "reading"
	CaughtUp     PartitionStatus = "caught up"
	Idle         PartitionStatus = "idle"
	Disconnected PartitionStatus = "disconnected"
	Ended        PartitionStatus = "ended"
)

// Unit names what Done and Total count.
func (s Source) Unit() string {
	if s.Table.Kind == schema.External && s.Table.Connector.Traits().Files {
		return "bytes"
	}
	return "records"
}

// Rejected is an input record that did not reach the result.
type Rejected struct {
	Table     *schema.Table
	Partition string
	connector.Record
	Late   bool // otherwise it was unreadable, or a jump
	Reason string
	// At is the position of a late row. Lateness says by how much it was late, and which row had moved the watermark.
	// It may be called only by the function that is given the record.
	At       vector.Position
	Lateness func() string
	// Picked is the schema.Place of a jump that EXPLAIN WHY has picked.
	Picked string
}
