package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/change"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// prepareChange works out how a job that has a checkpoint goes on with the request's query.
func prepareChange(store *state.DB, saved *catalog.Job, request Request) (*change.Change, error) {
	if saved.Operators != "" {
		return nil, errors.New("it was stopped by a release that stored no plan; run it once as it was, " +
			"and then change it")
	}
	data, err := saved.Plan(store)
	if err != nil {
		return nil, err
	}
	statements, err := stored.ReplanLike(data, plansOf(request.Inserts), request.Settings)
	if err != nil {
		return nil, err
	}
	return change.Prepare(change.Request{
		Store: store, Job: saved, Statements: statements, Overwrites: overwrites(request.Inserts),
		Settings: request.Settings, Table: request.Table,
	})
}

func overwrites(inserts []Insert) bool {
	return slices.ContainsFunc(inserts, func(one Insert) bool { return one.Overwrite })
}

// planChange returns the plan that the job runs once applyChange has been called.
func (j *job) planChange(request Request) (_ *stored.Plan, err error) {
	j.change, err = prepareChange(j.host.Store, &j.record, request)
	if err != nil {
		return nil, j.cannotChange(err)
	}
	j.record.Signature = request.Signature
	return j.change.Plan, j.replacePlan(j.change.Plan)
}

func (j *job) cannotChange(cause error) error {
	if placed, ok := errors.AsType[*diag.Error](cause); ok && placed.Pos != 0 {
		return cause
	}
	return diag.WrongObjectState.Errorf(j.inserts[0].Source.Pos, "job %s cannot be changed: %v", j.record.Name, cause).
		WithHint(waysOut, j.record.Name)
}

// applyChange takes the checkpoint over to the new plan, and opens the sinks. It gives up when stop ends.
func (j *job) applyChange(ctx, stop context.Context) error {
	j.notifier.Noticef("job %s has changed, and goes on from its checkpoint of %s", j.record.Name, j.checkpointTime())
	rebuilt := false
	err := j.change.Apply(stop, j.run, j.scope, func(correct change.Corrections) error {
		rebuilt = true
		return j.commitChange(ctx, correct)
	})
	switch {
	case err == nil:
		j.notifier.Noticef("job %s now runs the new query", j.record.Name)
		return nil
	case rebuilt:
		return err
	case stop.Err() != nil:
		j.notifier.Noticef("job %s stopped before it was changed, and keeps its checkpoint", j.record.Name)
		return stop.Err()
	default:
		return j.cannotChange(err)
	}
}

// commitChange is a checkpoint that holds the new plan, its state and the corrections.
func (j *job) commitChange(ctx context.Context, correct change.Corrections) error {
	for _, retired := range j.change.Retired {
		if err := j.retire(ctx, retired); err != nil {
			return j.cannotChange(fmt.Errorf("it must finish writing %s: %w", retired.Table.Name, err))
		}
	}
	if err := j.sinks.open(ctx, j.inserts, j.run.ConnectorHost(), j.change.Positions, false); err != nil {
		return j.cannotChange(err)
	}
	emits := j.sinks.emits(ctx)
	for i, emit := range emits {
		emits[i] = func(rows *vector.Batch) error {
			j.rowsBefore += int64(rows.Len)
			return emit(rows)
		}
	}
	if err := correct(emits); err != nil {
		return err
	}
	positions, err := j.sinks.prepare(ctx, false)
	if err != nil {
		return err
	}
	j.record.Sinks, j.record.Checkpointed, j.record.RowsWritten = positions, time.Now().UTC(), j.rowsBefore
	err = j.startCheckpoint()
	if err != nil || !j.change.Rebuilds() {
		return err
	}
	return j.awaitCheckpoint(ctx)
}

// retire has a sink that the job no longer writes publish its last checkpoint, which a crash may have
// kept it from doing.
func (j *job) retire(ctx context.Context, old change.Sink) error {
	sink, err := old.Table.Connector.OpenSink(ctx, connector.WriteRequest{
		Host: j.run.ConnectorHost(), Layout: old.Table.Layout(), Metadata: old.Metadata, Resume: old.Position,
	})
	if err != nil {
		return err
	}
	return sink.Close(true)
}

// ExplainChange says what running a request would do to the job of its name. It is empty unless that job
// has a checkpoint of another query. It changes the request's plans, which must not be used afterwards.
func (m *Manager) ExplainChange(request Request) (string, error) {
	if !m.host.Durable {
		return "", nil
	}
	stem, named := stemOf(request)
	name := numbered(stem, named, request.Turns.peek(stem, request, named))
	saved, err := catalog.FindJob(m.host.Store, name)
	if saved == nil || saved.Stage != catalog.Unfinished || !saved.Advanced ||
		saved.Signature.Difference(request.Signature) == "" {
		return "", err
	}
	var lines []string
	prepared, refusal := prepareChange(m.host.Store, saved, request)
	if refusal == nil {
		lines, refusal = prepared.Describe()
	}
	if refusal != nil {
		lines = []string{"cannot be changed: " + refusal.Error()}
	}
	heading := fmt.Sprintf("Job %s has a checkpoint of another query. It", saved.Name)
	if request.Settings.OnChange != settings.Continue {
		heading = fmt.Sprintf("Job %s has a checkpoint of another query, so this one is refused. With %s it",
			saved.Name, setContinue)
	}
	return heading + "\n  " + strings.Join(lines, "\n  "), nil
}
