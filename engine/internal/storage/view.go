package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/engine/internal/continuous"
	"github.com/streamsql/streamsql/engine/internal/supervise"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// stateScope is the part of a view's scope that holds its query's state. The name is part of the storage
// format. The state is saved with the view's rows and with those of its inputs, so the three always agree.
const stateScope = "upkeep"

// cheapRebuildRows is the most stored input for which a failed view is rebuilt within each commit that
// may have mended it. With more, its goroutine does that, so that it does not slow every write.
const cheapRebuildRows = 100_000

// errNotReady is the failure of a view that has yet to take in a commit.
var errNotReady = diag.WrongObjectState.Errorf(0, "it has not caught up with its tables yet")

// view keeps a materialized view current. The committer gives it each commit's changes, in a turn. Its
// own goroutine does what may take long or wait: it reads live inputs, and mends the view after a fault.
//
// Operators cannot take back half of a step. So after an error the view returns to its checkpoint, and
// is then rebuilt from its inputs or, if it is live, resumed. It shows the error only if that fails too.
type view struct {
	store *Store
	id    catalog.ID
	reads []catalog.ID
	// live is set if an input changes without any statement.
	live bool
	supervisor

	// mu is held to use the rows or the query, and guards this paragraph. Only the committer replaces content.
	mu      sync.Mutex
	content *content
	query   *continuous.Query // nil until it is needed
	// output has the query's changes since the last turn, if anything may need them.
	output *changelog.Buffer
	// moved is set if the rows or the state have changed since the last turn.
	moved bool
	// fault is an error that the goroutine has met, for the next turn to deal with.
	fault error
	// usedAt is when the query last had input.
	usedAt time.Time

	// The rest belongs to the committer.
	health
	// stale is set if the view has no state to go on from, so that the next change rebuilds it.
	stale bool
	// rebuildDue has the next turn rebuild the view even if no input has changed.
	rebuildDue bool
	// replaced is set if the rows have changed in other ways than output shows.
	replaced bool
	// missed has changes that were committed while the view was being built.
	missed *changelog.Set
	// inputsChangedAt is the last epoch in which a stored input changed.
	inputsChangedAt int64
	// clocked is set if the view is not live, but its result may change as time passes.
	clocked bool
	// running is set while the query of a live or clocked view is open and has seen every commit. The
	// view's goroutine then polls it.
	running bool
	backlog *backlog // of a live view
	// lastFault is the error that last stopped a live view.
	lastFault error
	// indexed is the version of the object whose indexes the rows have.
	indexed *catalog.Object
	record  savedView
}

func (s *Store) newView(object *catalog.Object, c *content) *view {
	v := &view{store: s, id: object.ID, reads: object.Reads, live: object.Materialized.Endless, content: c}
	v.init(s.ctx)
	return v
}

// stop ends the view's query and its goroutine, without waiting for the goroutine.
func (v *view) stop() error {
	v.cancel()
	v.mu.Lock()
	defer v.mu.Unlock()
	err := v.closeQuery()
	if v.backlog != nil {
		err = errors.Join(err, v.backlog.scope.Close())
	}
	return err
}

func (v *view) closeQuery() error {
	query := v.query
	v.query, v.running = nil, false
	v.dropOutput()
	if query == nil {
		return nil
	}
	return query.Close()
}

func (v *view) dropOutput() {
	if v.output != nil {
		v.output.Close()
		v.output = nil
	}
}

// emitter returns where the query's output goes: to the rows, and with keep also to output.
func (v *view) emitter(keep bool) vector.Emit {
	return func(changes *vector.Batch) error {
		if err := v.content.rows.Apply(changes); err != nil || !keep {
			return err
		}
		if v.output == nil {
			v.output = changelog.NewBuffer(v.store.scratch)
		}
		return v.output.Append(changes)
	}
}

// takeTurn brings the view up to date with a round. It returns only errors of the round: the view's
// own become its failure.
func (v *view) takeTurn(r *round, turn *viewTurn) error {
	inputs := turn.inputs
	if v.missed != nil {
		defer v.missed.Close()
		inputs, v.missed = slices.Concat(v.missed.All(), inputs), nil
	}
	if len(inputs) > 0 {
		v.inputsChangedAt = r.next.epoch
	}
	var err error
	if v.live {
		err = v.updateLive(r, inputs)
	} else {
		err = v.update(r, inputs)
	}
	if err != nil {
		return err
	}
	return v.handOver(r, turn)
}

// update is the turn of a view whose inputs change only by statements.
func (v *view) update(r *round, inputs []changelog.Part) error {
	fault := v.fault
	switch {
	case v.rebuildDue:
	case !v.stale && (len(inputs) > 0 || fault != nil || v.clocked && !v.running):
		if fault == nil && v.advance(r, inputs) == nil {
			v.watchClock()
			return nil
		}
		if err := cmp.Or(r.ctx.Err(), v.rollBack()); err != nil {
			return err
		}
		v.stale, v.fault = true, nil
	case !v.stale || len(inputs) == 0 && !r.inputRecovered(v):
		return nil
	case v.failure != nil && !v.cheapToRebuild(r.next):
		v.outdated = true
		v.wake()
		return nil
	}
	return v.rebuildWithin(r)
}

// watchClock has the goroutine poll the open query of a view that is not live, if time alone can move it.
func (v *view) watchClock() {
	v.clocked = v.query.NeedsPolling()
	if v.clocked && !v.running {
		v.wake()
	}
	v.running = v.clocked
}

// advance gives changes to the query, which it resumes if need be.
func (v *view) advance(r *round, inputs []changelog.Part) error {
	if v.query == nil {
		if err := v.resume(r.ctx, r.catalog); err != nil {
			return err
		}
	}
	v.moved, v.usedAt = true, time.Now()
	return v.query.Apply(r.ctx, inputs, v.emitter(v.store.followed(v.id)))
}

// resume opens the query on its saved state.
func (v *view) resume(ctx context.Context, objects *catalog.Catalog) error {
	if err := v.content.open(); err != nil {
		return err
	}
	query, err := v.openQuery(ctx, objects)
	if err != nil {
		// The attempt may have opened stores, which the next one will open again.
		return errors.Join(err, v.content.rows.Rollback())
	}
	v.query = query
	return nil
}

func (v *view) openQuery(ctx context.Context, objects *catalog.Catalog) (*continuous.Query, error) {
	saved, save, err := v.content.savedPlan()
	if err != nil {
		return nil, err
	}
	object := objects.Get(v.id)
	planned, err := v.store.Binder.Resume(ctx, objects, object, saved)
	if err == nil && planned.Unsaved != nil {
		err = save(planned.Unsaved)
	}
	if err != nil {
		return nil, err
	}
	resumed := v.store.newRun(object.Name, planned, v.store.Notifier)
	resumed.Scope = v.content.scope.Child(stateScope)
	return continuous.Open(v.ctx, resumed, planned.Inputs)
}

// rollBack returns the rows and the state to the last checkpoint.
func (v *view) rollBack() error {
	wasOpen := v.query != nil
	// The query has failed already, and what its sources say on closing adds nothing.
	_ = v.closeQuery()
	if !wasOpen {
		return nil
	}
	v.replaced, v.moved, v.content.dirty = true, false, !v.content.saved
	return v.content.rows.Rollback()
}

func (v *view) cheapToRebuild(snapshot *Snapshot) bool {
	var rows int64
	for _, id := range v.reads {
		count, _ := snapshot.rowCount(id)
		rows += count
	}
	return rows <= cheapRebuildRows && !readsExternal(snapshot.catalog, v.reads)
}

func readsExternal(objects *catalog.Catalog, ids []catalog.ID) bool {
	return slices.ContainsFunc(ids, func(id catalog.ID) bool {
		object := objects.Get(id)
		return object != nil && object.External
	})
}

// rebuildWithin computes the view anew from the inputs as a round has left them.
func (v *view) rebuildWithin(r *round) error {
	v.rebuildDue = false
	built, err := v.store.build(r.ctx, r.catalog, r.catalog.Get(v.id), r.next.read, v.store.Notifier)
	if err == nil {
		return v.adopt(built, r.catalog)
	}
	v.fail(err, r.catalog)
	return r.ctx.Err()
}

// fail makes an error the view's result, and has its goroutine look after it.
func (v *view) fail(cause error, objects *catalog.Catalog) {
	_, inputFailed := errors.AsType[*failedView](cause)
	v.failure, v.stall, v.behind = cause, nil, false
	v.outdated = v.live || !inputFailed && (supervise.Passing(cause) || readsExternal(objects, v.reads))
	v.wake()
}

// adopt replaces the view's content and query by those of a build.
func (v *view) adopt(b *Build, objects *catalog.Catalog) error {
	_ = v.closeQuery()
	old := v.content
	v.content, v.query, v.indexed, v.stale = b.content, b.query, b.object, b.query == nil
	v.running, v.replaced, v.fault = v.live && !v.stale, true, nil
	v.health = health{attempt: v.attempt}
	v.rebuildDue, v.missed, v.usedAt = b.overtaken, b.handOver(), time.Now()
	if !v.live && !v.stale {
		v.watchClock()
	}
	var err error
	if v.backlog != nil {
		err = v.backlog.scope.Close()
	}
	if v.live {
		err = errors.Join(err, v.openBacklog(objects))
	}
	if old != nil {
		err = errors.Join(err, v.store.retire(old))
	}
	return err
}

// handOver gives the round the view's new rows, and the net changes that lead to them.
func (v *view) handOver(r *round, turn *viewTurn) (err error) {
	defer v.dropOutput()
	object := r.catalog.Get(v.id)
	if !v.moved && !v.replaced && v.indexed == object {
		return nil
	}
	if err := v.content.open(); err != nil {
		return err
	}
	if v.indexed != object {
		if err := v.store.syncIndexes(v.content.rows, r.catalog, object); err != nil {
			return err
		}
	}
	replaced := v.replaced
	v.content.dirty = v.content.dirty || v.moved || v.indexed != object
	v.moved, v.replaced, v.indexed = false, false, object
	rows, err := v.content.version()
	if err != nil {
		return err
	}
	turn.rows = rows
	collect := func(changes *vector.Batch) error {
		if turn.changes == nil {
			turn.changes = v.store.scratch.NewSpool(state.SpoolOptions{})
		}
		return turn.changes.Append(changes)
	}
	before := r.previous.catalog.Get(v.id)
	switch {
	case before == nil || !before.SameShape(object) || !v.store.followed(v.id):
		return nil
	case replaced:
		old, err := r.previous.entries[v.id].rows.open()
		if err != nil {
			return err
		}
		difference := changelog.Difference(old, rows.rows, len(object.Fields))
		return changelog.Net(v.store.scratch, difference, object.Materialized.Key, collect)
	case v.output != nil:
		return v.output.Net(object.Materialized.Key, collect)
	default:
		return nil
	}
}
