package engine

import "time"

// Activity is a running query, job, view or cursor, as of its last step.
type Activity struct {
	// Name is that of the job, view or cursor; any other statement is "query".
	Name string
	// Standing is set for a view or cursor, which no statement is waiting for.
	Standing bool
	Started  time.Time
	Sources  []SourceActivity
	RowsOut  int64
	// StateBytes is what its operators keep, in memory and on disk.
	StateBytes int64
	// Checkpointed is when its last checkpoint was taken, or zero.
	Checkpointed time.Time
}

// SourceActivity counts what an activity has read from one table.
type SourceActivity struct {
	Table                  string
	Rows, Late, Unreadable int64
	Watermark              time.Time // zero before there is one
	Endless                bool
	// Done and Total are in the connector's units, such as bytes, and their difference is the lag.
	// Total is 0 when unknown.
	Done, Total int64
}
