package engine

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/connector"
)

// Status is how a job, a materialized view, a cursor or a query fares.
type Status struct {
	*run.Report
	// State is "running", "catching up", "retrying", "failed", "stopped" or "finished".
	State string
	// Error is why it has failed, is retrying or does not catch up. LastError stays when that is over.
	Error string
}

// Statuses returns every job and materialized view, then the open cursors, and then the long queries that are
// running or else the last one. It waits for no statement.
func (db *DB) Statuses() ([]Status, error) {
	_, leave, err := db.enter(db.ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	jobs, err := db.jobRecords()
	if err != nil {
		return nil, err
	}
	reports := db.host.Reports()
	var statuses []Status
	add := func(kind run.Kind, name, state, fault string) *run.Report {
		found := &run.Report{Activity: Activity{Kind: kind}}
		if i := slices.IndexFunc(reports, func(r *run.Report) bool {
			return r.Kind == kind && strings.EqualFold(r.Name, name)
		}); i >= 0 {
			found = reports[i]
		}
		found.Name = name
		statuses = append(statuses, Status{Report: found, State: state, Error: connector.HideSecretValues(fault)})
		return found
	}
	for _, record := range jobs {
		state, fault := db.statusOf(record)
		if job := add(run.Job, record.Name, state, fault); !job.Running {
			job.RowsOut, job.StateBytes = record.RowsWritten, db.store.StoredBytes(record.ScopeName())
			job.Watermark = record.Watermark
			if db.durable() {
				job.Checkpointed = record.Checkpointed
			}
		}
	}
	for _, view := range db.storage.ViewConditions() {
		add(run.View, view.Name, view.State, view.Fault)
	}
	for _, r := range reports {
		switch {
		case r.Running && !r.Kind.IsNamedUniquely():
			statuses = append(statuses, Status{Report: r, State: "running"})
		case r.Kind == run.Query:
			statuses = append(statuses, Status{Report: r, State: "finished"})
		}
	}
	return statuses, nil
}
