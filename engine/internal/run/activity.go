package run

import "time"

// Activity is a running query, job, view or cursor, as of its last step.
type Activity struct {
	// Name is that of the job, view or cursor; any other statement is "query".
	Name string
	// Continuous is set for a view or cursor, which no statement is waiting for.
	Continuous bool
	Started    time.Time
	Sources    []SourceActivity
	RowsOut    int64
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
	// Unit is "bytes" or "records".
	Unit string
	// RetainedBytes is how much of its log a server keeps for the source, as a replication slot does.
	RetainedBytes int64
}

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
		Name: r.Name, Continuous: r.Continuous, Started: r.started,
		RowsOut: r.RowsOut(), StateBytes: r.Scope.Stats().Bytes,
	}
	if at := r.checkpointed.Load(); at != nil {
		activity.Checkpointed = *at
	}
	for _, source := range r.Pipeline.Report() {
		activity.Sources = append(activity.Sources, SourceActivity{
			Table: source.Table.Name, Rows: source.Rows, Late: source.Late,
			Unreadable: source.Unreadable + source.Jumps, Unit: source.Unit(), RetainedBytes: source.RetainedBytes,
			Watermark: source.Watermark, Endless: source.Endless, Done: source.Done, Total: source.Total,
		})
	}
	return activity
}
