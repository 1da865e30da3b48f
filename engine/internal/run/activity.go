package run

import (
	"time"

	"github.com/streamsql/streamsql/internal/report"
)

// Kind is what a run works for.
type Kind string

// The kinds. Query stands for any statement that is not a job.
const (
	Job    Kind = "job"
	View   Kind = "view"
	Cursor Kind = "cursor"
	Query  Kind = "query"
)

// IsNamedUniquely reports whether no two of the kind have the same name.
func (k Kind) IsNamedUniquely() bool { return k == Job || k == View }

// Activity is a running query, job, view or cursor, as of its last step.
type Activity struct {
	// Name is that of the job, view or cursor; any other statement is "query".
	Name string
	Kind Kind
	// Continuous is set for a view or cursor, which no statement is waiting for.
	Continuous bool
	Started    time.Time `json:",omitzero"`
	Sources    []SourceActivity
	RowsOut    int64
	// StateBytes is what its operators keep, in memory and on disk.
	StateBytes int64
	// Checkpointed is when its last checkpoint was taken, or zero.
	Checkpointed time.Time `json:",omitzero"`
	// Watermark is that of the source which holds it back or, when all have ended, the greatest.
	Watermark time.Time `json:",omitzero"`
}

// SourceActivity counts what an activity has read from one table.
type SourceActivity struct {
	Table                  string
	Rows, Late, Unreadable int64
	Watermark              time.Time `json:",omitzero"` // zero before there is one
	Endless                bool
	// Done and Total are in the connector's units, such as bytes, and their difference is the lag.
	// Total is 0 when unknown.
	Done, Total int64
	// Unit is "bytes" or "records".
	Unit string
	// RetainedBytes is how much of its log a server keeps for the source, as a replication slot does.
	RetainedBytes int64
	// HoldsWatermark is set for the source with the least watermark, of those that have one and have not ended.
	HoldsWatermark bool
	// Partitions counts a stream's files or partitions, and Slowest names the one that its watermark waits for.
	Partitions int
	Slowest    string
	// PartitionList is set only in a Report.
	PartitionList []report.Partition
}

// Lag is the input that has not been read yet, in Unit.
func (s SourceActivity) Lag() int64 { return max(s.Total-s.Done, 0) }

// Activities returns what is running now, oldest first. It does not wait for any statement.
func (h *Host) Activities() []Activity {
	h.mu.Lock()
	defer h.mu.Unlock()
	activities := make([]Activity, len(h.runs))
	for i, r := range h.runs {
		activities[i] = r.activity()
	}
	return activities
}

func (r *Run) activity() Activity {
	activity := Activity{
		Name: r.Name, Kind: r.Kind, Continuous: r.Continuous, Started: r.started,
		RowsOut: r.RowsOut(), StateBytes: r.Scope.Stats().Bytes,
	}
	if at := r.checkpointed.Load(); at != nil {
		activity.Checkpointed = *at
	}
	sources := r.Pipeline.Report()
	holder := watermarkHolder(sources)
	for i, source := range sources {
		activity.Sources = append(activity.Sources, SourceActivity{
			Table: source.Table.Name, Rows: source.Rows, Late: source.Late,
			Unreadable: source.Unreadable + source.Jumps, Unit: source.Unit(), RetainedBytes: source.RetainedBytes,
			Watermark: source.Watermark, Endless: source.Endless, Done: source.Done, Total: source.Total,
			HoldsWatermark: i == holder, Partitions: source.Partitions, Slowest: source.Slowest,
		})
		if i == holder || holder < 0 && source.Watermark.After(activity.Watermark) {
			activity.Watermark = source.Watermark
		}
	}
	return activity
}

// watermarkHolder returns the index of the source that the query's time waits for, or -1.
func watermarkHolder(sources []report.Source) int {
	holder := -1
	for i, source := range sources {
		waitedFor := source.Table.Watermark != nil && (source.Partitions > 0 || source.Endless) && !source.Ended
		if waitedFor && (holder < 0 || source.Watermark.Before(sources[holder].Watermark)) {
			holder = i
		}
	}
	return holder
}
