package storage

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/engine/internal/continuous"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/engine/internal/supervise"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/state/tables"
)

// catchUpPasses is how often a build takes in the commits that it has missed, before it leaves the rest
// to the committer.
const catchUpPasses = 3

// Build is a materialized view that has been computed from its inputs, and that no reader sees yet.
type Build struct {
	object  *catalog.Object
	content *content
	// query is nil if the rows had to be computed in batch mode, or if the build has been overtaken.
	query *continuous.Query
	// overtaken is set if a commit during the build has made the query fail.
	overtaken bool
	// feed has the commits since the build's snapshot. It is nil for a build within a round.
	feed    *subscription
	adopted bool
}

// reader returns the rows of a stored object. The caller closes them.
type reader func(catalog.ID) (*tables.Snapshot, error)

func (s *Store) newRun(name string, planned *Plan, notifier *notify.Notifier) *run.Run {
	return &run.Run{
		Host: s.Host, Notifier: notifier, Name: name, Kind: run.View, Settings: planned.Settings,
		Roots: []plan.Node{planned.Root},
	}
}

// startRun returns a run that begins with the rows that read gives.
func (s *Store) startRun(name string, planned *Plan, read reader, notifier *notify.Notifier) (*run.Run, error) {
	r := s.newRun(name, planned, notifier)
	r.Snapshots = map[*schema.Table]*tables.Snapshot{}
	for _, table := range planned.Reads {
		id, stored := planned.Inputs[table]
		if !stored {
			continue
		}
		rows, err := read(id)
		if err != nil {
			r.DropSnapshots()
			return nil, err
		}
		r.Snapshots[table] = rows
	}
	return r, nil
}

// build computes a view from the rows that read gives.
//
// The continuous query takes its input a row at a time, and may fail on a state that it only passes
// through, such as a sum that is 0 for a moment. Whether a view fails is what batch mode says. If that
// gives rows, the view has them, but no state to go on from.
func (s *Store) build(
	ctx context.Context, objects *catalog.Catalog, view *catalog.Object, read reader, notifier *notify.Notifier,
) (*Build, error) {
	planned, err := s.Binder.View(ctx, objects, view)
	if err != nil {
		return nil, err
	}
	b, err := s.buildWith(objects, view, func(b *Build) error { return b.runContinuous(ctx, planned, read, notifier) })
	_, inputFailed := errors.AsType[*failedView](err)
	// Batch mode has no late rows, so it cannot tell whether one should have been an error.
	final := inputFailed || view.Materialized.Endless || planned.Settings.LateRows == settings.Fail
	if err == nil || final || ctx.Err() != nil || supervise.Passing(err) {
		return b, err
	}
	batch, planning := s.Binder.Batch(ctx, objects, view)
	if planning != nil {
		return nil, err
	}
	return s.buildWith(objects, view, func(b *Build) error {
		r, err := s.startRun(view.Name, batch, read, notifier)
		if err != nil {
			return err
		}
		return r.Complete(ctx, b.content.rows.Apply)
	})
}

// buildWith returns a build whose new content fill has given its rows.
func (s *Store) buildWith(objects *catalog.Catalog, view *catalog.Object, fill func(*Build) error) (*Build, error) {
	c, err := s.newContent(objects, view)
	if err != nil {
		return nil, err
	}
	b := &Build{object: view, content: c}
	if err := fill(b); err != nil {
		b.Discard()
		return nil, err
	}
	return b, nil
}

func (b *Build) runContinuous(ctx context.Context, planned *Plan, read reader, notifier *notify.Notifier) error {
	s := b.content.store
	if err := b.content.savePlan(planned.Unsaved); err != nil {
		return err
	}
	r, err := s.startRun(b.object.Name, planned, read, notifier)
	if err != nil {
		return err
	}
	r.Scope = b.content.scope.Child(stateScope)
	b.query, err = continuous.Open(s.ctx, r, planned.Inputs)
	if err != nil {
		return err
	}
	return b.query.Apply(ctx, nil, b.content.rows.Apply)
}

// Build computes a new materialized view, or a replacement, while commits go on. The view must be in
// objects. Give the build to a transaction's PutView, and Discard it afterwards.
func (s *Store) Build(ctx context.Context, objects *catalog.Catalog, view *catalog.Object) (*Build, error) {
	return s.buildBeside(ctx, objects, view, s.Notifier, func() {})
}

// buildBeside builds a view from the current snapshot, and then takes in most of what has been
// committed meanwhile. It calls progress whenever a live input has given rows.
func (s *Store) buildBeside(
	ctx context.Context, objects *catalog.Catalog, view *catalog.Object, notifier *notify.Notifier, progress func(),
) (*Build, error) {
	feed, snapshot, err := s.subscribe(ctx, objects, view.Reads, "")
	if err != nil {
		return nil, err
	}
	b, err := s.build(ctx, objects, view, snapshot.read, notifier)
	snapshot.release()
	if err != nil {
		feed.close()
		return nil, err
	}
	b.feed = feed
	if view.Materialized.Endless {
		err = b.readLiveInputs(ctx, progress)
	}
	for pass := 0; pass < catchUpPasses && err == nil && b.query != nil; pass++ {
		err = b.catchUp(ctx)
	}
	if err != nil {
		b.Discard()
		return nil, err
	}
	return b, nil
}

// readLiveInputs reads what the live inputs hold, unless they stop giving rows before that is done.
func (b *Build) readLiveInputs(ctx context.Context, progress func()) error {
	for movedAt := time.Now(); !b.query.CaughtUp() && time.Since(movedAt) < patience; {
		moved, quiet, err := b.query.Poll(ctx, b.content.rows.Apply)
		if err != nil {
			return err
		}
		if moved {
			movedAt = time.Now()
			progress()
		} else if quiet {
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

// catchUp takes in the commits so far. If they make the query fail, it is left to the view's first turn
// to find out whether the error lasts.
func (b *Build) catchUp(ctx context.Context) error {
	missed := b.feed.take()
	defer missed.Close()
	if len(missed.All()) == 0 || b.query.Apply(ctx, missed.All(), b.content.rows.Apply) == nil {
		return nil
	}
	_ = b.query.Close()
	b.query, b.overtaken = nil, true
	return cmp.Or(ctx.Err(), b.content.rows.Rollback())
}

// check returns ErrReplan if an input has been dropped or redefined during the build.
func (b *Build) check() error {
	if b.feed.failure() != nil {
		return ErrReplan
	}
	return nil
}

// handOver marks the build as its view's, and returns the commits that it has yet to see, or nil.
func (b *Build) handOver() *changelog.Set {
	b.adopted = true
	if b.feed == nil {
		return nil
	}
	defer b.feed.close()
	return b.feed.take()
}

// Discard frees a build, unless its view has adopted it. Nothing of it is durable, so nothing is lost
// if closing it fails.
func (b *Build) Discard() {
	if b.adopted {
		return
	}
	if b.feed != nil {
		b.feed.close()
	}
	if b.query != nil {
		_ = b.query.Close()
	}
	_ = b.content.discard()
}
