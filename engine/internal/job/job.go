package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/change"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/state"
)

const (
	// stopGrace is how long an interrupted job may take to reach a checkpoint. After that it is cut
	// short, and will resume from the one before.
	stopGrace = 10 * time.Second
	// flushGap is the longest that an endless job that is never quiet keeps rows from its sinks' readers.
	flushGap = time.Second
)

// job runs inserts into connector tables.
//
// A checkpoint is two phases. The sinks make their rows durable and give positions; one commit stores
// those with the pipeline's state; then the sinks publish. After a crash a sink is handed its stored
// position, finishes publishing up to it and discards the rest, so each row is published once.
type job struct {
	host             *run.Host
	notifier         *notify.Notifier
	inserts          []Insert
	record           catalog.Job
	claim            *claim
	run              *run.Run
	sinks            sinks
	acknowledgements run.Acknowledgements
	// scope is nil in a temporary database, where nothing is checkpointed.
	scope *state.Scope
	// pending gives the outcome of the checkpoint that is being written, if there is one.
	pending <-chan error
	// rowsBefore were written by earlier runs.
	rowsBefore int64
	// unsavedPlan is the encoded plan, until a commit has taken it.
	unsavedPlan []byte
	// change is nil unless the checkpoint belongs to another query.
	change *change.Change
}

// execute runs the job until it ends, or until stop does.
func (j *job) execute(stop context.Context) (err error) {
	ctx, abort := context.WithCancel(context.WithoutCancel(stop))
	defer abort()
	grace := time.Duration(0) // a bounded job has no moment at which to checkpoint
	if isStreaming(j.run.Roots) {
		grace = stopGrace
	}
	defer context.AfterFunc(stop, func() { time.AfterFunc(grace, abort) })()

	defer func() { err = errors.Join(err, j.close(ctx)) }()
	if err := j.open(ctx, stop); err != nil {
		return err
	}
	if j.record.Stage == catalog.Unfinished {
		if err := j.drive(ctx, stop); err != nil {
			if grace > 0 && ctx.Err() != nil && errors.Is(err, context.Canceled) {
				j.warnOfCut()
			}
			return err
		}
	}
	j.record.Stage = catalog.Finished
	return j.save()
}

func isStreaming(roots []plan.Node) bool {
	return slices.ContainsFunc(roots, func(root plan.Node) bool { return root.Props().Streaming })
}

func (j *job) warnOfCut() {
	outcome := "its last rows may not have been written"
	if j.host.Durable {
		outcome = "it will resume from its last checkpoint"
	}
	j.notifier.Warnf("job %s did not come to a stop within %s, as when a sink cannot be reached; %s",
		j.record.Name, stopGrace, outcome)
}

// open opens the sources before the sinks, so that a missing input leaves no output behind.
func (j *job) open(ctx, stop context.Context) error {
	j.rowsBefore = j.record.RowsWritten
	if j.record.Stage == catalog.Unfinished {
		if err := j.openPipeline(ctx, stop); err != nil {
			return err
		}
	}
	if j.change != nil {
		j.run.SetCheckpointed(j.record.Checkpointed)
		return nil // the change has opened the sinks
	}
	if err := j.sinks.open(ctx, j.inserts, j.run.ConnectorHost(), j.record.Sinks, !j.host.Durable); err != nil {
		return j.resumeFault(err)
	}
	if j.record.Sinks != nil {
		j.notifier.Noticef("job %s resumes from its checkpoint of %s", j.record.Name, j.checkpointTime())
		j.run.SetCheckpointed(j.record.Checkpointed)
		return nil
	}
	if j.host.Durable {
		return j.publish(ctx, false)
	}
	return j.save()
}

func (j *job) openPipeline(ctx, stop context.Context) (err error) {
	if j.host.Durable {
		j.scope, err = j.host.Store.Scope(j.record.ScopeName())
		if err != nil {
			return j.resumeFault(err)
		}
	}
	if j.change != nil {
		if err := j.applyChange(ctx, stop); err != nil {
			return err
		}
	}
	j.run.Scope = j.scope
	if err := j.run.Open(ctx); err != nil {
		return j.resumeFault(err)
	}
	return nil
}

func (j *job) checkpointTime() string { return j.record.Checkpointed.Format(time.DateTime + " MST") }

func (j *job) resumeFault(err error) error {
	if j.record.Sinks == nil {
		return err
	}
	return fmt.Errorf("job %s cannot resume: %w", j.record.Name, err)
}

func (j *job) drive(ctx, stop context.Context) error {
	emits, interval := j.sinks.emits(ctx), j.run.Settings.CheckpointInterval
	checkpointed, flushed := time.Now(), time.Now()
	for {
		status, err := j.run.Step(emits...)
		switch {
		case err != nil:
			return err
		case status == exec.Done:
			return j.publish(ctx, true)
		case j.run.Pipeline.InTransaction():
			continue // a part of a transaction is neither checkpointed nor published
		case stop.Err() != nil:
			return j.pause(ctx, stop.Err())
		case status == exec.Quiet || j.run.Endless() && time.Since(flushed) > flushGap:
			err, flushed = j.sinks.flush(ctx), time.Now()
		}
		j.answer()
		if err == nil {
			err = j.sinks.advance(ctx, j.run.Pipeline.Watermark)
		}
		if err == nil && len(j.pending) > 0 {
			err = j.awaitCheckpoint(ctx)
		}
		if err == nil && j.scope != nil && j.pending == nil && interval > 0 && time.Since(checkpointed) >= interval {
			err, checkpointed = j.checkpoint(ctx), time.Now()
		}
		if err != nil {
			return err
		}
	}
}

// prepare is the first phase of a checkpoint.
func (j *job) prepare(ctx context.Context, last bool) error {
	if err := j.awaitCheckpoint(ctx); err != nil {
		return err
	}
	positions, err := j.sinks.prepare(ctx, last)
	if err != nil {
		return err
	}
	j.record.Sinks, j.record.Checkpointed = positions, time.Now().UTC()
	j.record.RowsWritten = j.rowsBefore + j.run.RowsOut()
	j.record.Watermark = watermarkOf(j.run.Pipeline.Report())
	j.acknowledgements.Note(j.run.Pipeline)
	return nil
}

// checkpoint starts one, which is written while the job goes on.
func (j *job) checkpoint(ctx context.Context) error {
	if err := j.prepare(ctx, false); err != nil {
		return err
	}
	return j.startCheckpoint()
}

// startCheckpoint has the record and the state written in the background.
func (j *job) startCheckpoint() error {
	j.record.Advanced = true
	saving, err := j.saving(j.scope)
	if err == nil {
		j.pending = j.host.Store.Checkpoint(saving)
	}
	return err
}

// awaitCheckpoint waits for the pending checkpoint, if there is one, and publishes it.
func (j *job) awaitCheckpoint(ctx context.Context) error {
	pending := j.pending
	j.pending = nil
	if pending == nil {
		return nil
	}
	if err := <-pending; err != nil {
		return fmt.Errorf("job %s could not checkpoint: %w", j.record.Name, err)
	}
	j.run.SetCheckpointed(j.record.Checkpointed)
	j.acknowledgements.Durable()
	return j.sinks.commit(ctx)
}

// publish is a checkpoint of the sinks alone, for when there is no state to go with it.
func (j *job) publish(ctx context.Context, last bool) error {
	if err := j.prepare(ctx, last); err != nil {
		return err
	}
	if last {
		j.record.Stage = catalog.Publishing
		if err := j.run.Close(); err != nil { // saving drops its scope
			return err
		}
	}
	if err := j.save(); err != nil {
		return err
	}
	if last && j.host.Durable {
		j.acknowledgements.Durable()
	}
	return j.sinks.commit(ctx)
}

// pause keeps what an interrupted job has done, and returns cause if that works.
func (j *job) pause(ctx context.Context, cause error) error {
	if j.scope == nil {
		return cmp.Or(j.publish(ctx, false), cause)
	}
	if err := j.checkpoint(ctx); err != nil {
		return err
	}
	if err := j.awaitCheckpoint(ctx); err != nil {
		return err
	}
	j.notifier.Noticef("job %s stopped with a checkpoint; run the same script again to resume it", j.record.Name)
	return cause
}

// saving returns the change that records the job. If its commit fails, so does the job.
func (j *job) saving(scopes ...*state.Scope) (state.Change, error) {
	encoded := j.unsavedPlan
	j.unsavedPlan = nil
	return j.record.Saving(encoded, scopes...)
}

func (j *job) save() error {
	saving, err := j.saving()
	if err != nil {
		return err
	}
	return j.host.Store.Commit(saving)
}

// close leaves no trace of a job that failed before it had anything to resume from, so that its query
// can be corrected and run again.
func (j *job) close(ctx context.Context) error {
	errs := []error{j.awaitCheckpoint(ctx)}
	j.acknowledgements.Flush()
	errs = append(errs, j.run.Close())
	if j.scope != nil {
		errs = append(errs, j.scope.Close())
	}
	forget := j.record.Stage == catalog.Unfinished && !j.record.Advanced && j.sinks.ready
	errs = append(errs, j.sinks.close(j.host.Durable && !forget && j.record.Sinks != nil))
	if err := errors.Join(errs...); err != nil || !forget {
		return err
	}
	return j.host.Store.Commit(j.record.Dropping())
}

// watermarkOf returns the least watermark of the sources that have one, or zero.
func watermarkOf(sources []report.Source) (least time.Time) {
	for _, source := range sources {
		if !source.Watermark.IsZero() && (least.IsZero() || source.Watermark.Before(least)) {
			least = source.Watermark
		}
	}
	return least
}
