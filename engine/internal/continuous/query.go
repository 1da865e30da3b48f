// Package continuous moves on the query of a materialized view or a cursor: one that starts from the
// present rows of its stored inputs and is then given their changes, a commit at a time.
package continuous

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/exec/why"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// pushShare of the memory limit is pushed to a pipeline before it takes a step.
const pushShare = 64

// longestSilence is how long a source may give nothing in the middle of a transaction.
const longestSilence = 10 * time.Second

// Query is a running continuous query. One goroutine uses it at a time. After an error, which
// cancelling a method's context causes too, it can only be closed.
type Query struct {
	run    *run.Run
	inputs map[catalog.ID]*schema.Table // the stored ones that the plan scans
	// owed is how many stored rows the pipeline will have read when it has seen all that it was given.
	owed  int64
	live  bool
	done  bool
	abort context.CancelFunc

	acknowledgements run.Acknowledgements
}

// Open starts a run, which lasts until Close or until ctx ends. The run begins with its snapshots, unless
// it resumes from its scope. Inputs has the ID of each stored table that the run may read.
func Open(ctx context.Context, r *run.Run, inputs map[*schema.Table]catalog.ID) (*Query, error) {
	q := &Query{run: r, inputs: map[catalog.ID]*schema.Table{}, live: len(run.EndlessSources(r.Roots[0])) > 0}
	r.Continuous = true
	ctx, q.abort = context.WithCancel(ctx)
	if err := r.Open(ctx); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	for _, source := range r.Pipeline.Report() {
		if source.Table.Kind != schema.External {
			q.inputs[inputs[source.Table]] = source.Table
			q.owed += source.Rows
		}
		if snapshot := r.Snapshots[source.Table]; snapshot != nil {
			q.owed += snapshot.Rows()
		}
	}
	return q, nil
}

// NeedsPolling reports whether the result may change without any commit, by a live input or by the clock.
func (q *Query) NeedsPolling() bool { return !q.done && q.run.Pipeline.NeedsPolling() }

// News has a value when a live input may have more to Poll. The clock gives none.
func (q *Query) News() <-chan struct{} { return q.run.Pipeline.News() }

// CaughtUp reports whether every input has been read through the content that it had at Open.
func (q *Query) CaughtUp() bool { return q.done || q.run.Pipeline.CaughtUp() }

// Apply gives emit what one commit's changes do to the result. The first call also covers the rows
// that the query began with.
func (q *Query) Apply(ctx context.Context, changes []changelog.Part, emit vector.Emit) (err error) {
	defer q.abortWith(ctx, &err)()
	q.run.Pipeline.Begin()
	for i, part := range changes {
		// Statements that wrote different tables are seen in their order, which matters to a lookup join.
		if i > 0 && !part.Derived && part.Of != changes[i-1].Of {
			if err := q.drain(emit); err != nil {
				return err
			}
		}
		if err := q.push(part, emit); err != nil {
			return err
		}
	}
	q.run.Pipeline.Commit()
	if err := q.drain(emit); err != nil {
		return err
	}
	q.run.DropSnapshots()
	return q.finishTransaction(emit)
}

// Poll gives emit what a moment's worth of the live inputs does to the result. It reports whether any
// row went in or came out, and whether there is nothing more to read for now.
func (q *Query) Poll(ctx context.Context, emit vector.Emit) (moved, quiet bool, err error) {
	defer q.abortWith(ctx, &err)()
	// A reader that catches up after every few rows ends a step each time, with more waiting behind it.
	const mostShortSteps = 32
	for range mostShortSteps {
		before := q.Progress()
		quiet, err = q.step(emit)
		if err == nil {
			err = q.finishTransaction(emit)
		}
		if q.Progress() == before {
			break
		}
		moved = true
		if !quiet || err != nil {
			break
		}
	}
	return moved, quiet, err
}

// abortWith has the end of ctx fail the step under way, until the function that it returns is called.
func (q *Query) abortWith(ctx context.Context, err *error) func() {
	stop := context.AfterFunc(ctx, q.abort)
	return func() {
		if !stop() {
			*err = cmp.Or(*err, ctx.Err())
		}
	}
}

func (q *Query) push(part changelog.Part, emit vector.Emit) error {
	table := q.inputs[part.Of]
	if table == nil {
		return nil
	}
	var pending int64
	return part.Rows.Each(func(rows *vector.Batch) error {
		q.run.Pipeline.Push(table, rows)
		q.owed += int64(rows.Len)
		pending += rows.Size()
		if pending < q.run.Host.Memory.Limit()/pushShare {
			return nil
		}
		pending = 0
		return q.drain(emit)
	})
}

func (q *Query) step(emit vector.Emit) (quiet bool, err error) {
	if q.done {
		return true, nil
	}
	status, err := q.run.Step(emit)
	q.done = status == exec.Done
	return status != exec.Running, err
}

// drain steps until there is no more input. A live input may never run dry, so with one it is enough
// to have read every stored row.
func (q *Query) drain(emit vector.Emit) error {
	for {
		quiet, err := q.step(emit)
		if quiet || err != nil {
			return err
		}
		if q.live && q.storedRowsRead() >= q.owed {
			return nil
		}
	}
}

// finishTransaction steps on while the result holds only a part of a transaction, ours or a source's. Commits
// may be waiting for it, so it gives up on a source that falls silent.
func (q *Query) finishTransaction(emit vector.Emit) error {
	for heardAt := time.Now(); !q.done && q.run.Pipeline.InTransaction(); {
		before := q.Progress()
		quiet, err := q.step(emit)
		switch {
		case err != nil:
			return err
		case !quiet || q.Progress() != before || !q.run.Pipeline.InTransaction():
			heardAt = time.Now()
		case time.Since(heardAt) > longestSilence:
			return diag.IOError.Errorf(0, "a source has been silent for %s inside a transaction", longestSilence)
		default:
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

func (q *Query) storedRowsRead() (rows int64) {
	for _, source := range q.run.Pipeline.Report() {
		if source.Table.Kind != schema.External {
			rows += source.Rows
		}
	}
	return rows
}

// Progress grows whenever a row goes in or comes out.
func (q *Query) Progress() int64 {
	rows := q.run.RowsOut()
	for _, source := range q.run.Pipeline.Report() {
		rows += source.Rows + source.Unreadable
	}
	return rows
}

// Checkpointed says that the query's state, as it is now, has been made durable. Its sources are told.
func (q *Query) Checkpointed() {
	q.run.SetCheckpointed(time.Now())
	q.acknowledgements.Note(q.run.Pipeline)
	q.acknowledgements.Durable()
}

// Close stops the query. It leaves a scope that the run was given as it is.
func (q *Query) Close() error {
	defer q.abort()
	q.acknowledgements.Flush()
	return q.run.Close()
}

// Inspect shows ask the query's plan and state.
func (q *Query) Inspect(ctx context.Context, ask func(plan.Node, *why.State) error) error {
	return ask(q.run.Roots[0], q.run.Pipeline.State(ctx))
}
