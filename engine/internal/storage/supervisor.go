package storage

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/supervise"
	"github.com/streamsql/streamsql/internal/diag"
)

// patience is how long a reader, or a CREATE, waits for a view that is making no progress.
const patience = 5 * time.Second

// supervisor is the part of a view that its goroutine runs on, and that readers may use.
type supervisor struct {
	ctx    context.Context // ends when the view stops
	cancel context.CancelFunc
	// woken says that the view's health has changed, and awaited that a reader is waiting for it.
	woken, awaited chan struct{}
	// attempts counts the attempts to mend the view that have begun.
	attempts     atomic.Int64
	lastProgress atomic.Pointer[time.Time]
}

func (s *supervisor) init(parent context.Context) {
	s.ctx, s.cancel = context.WithCancel(parent)
	s.woken, s.awaited = make(chan struct{}, 1), make(chan struct{}, 1)
	s.noteProgress()
}

func signal(event chan struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}

func (s *supervisor) wake()         { signal(s.woken) }
func (s *supervisor) noteProgress() { s.lastProgress.Store(new(time.Now())) }

// pause waits so long, or until a reader needs the view or the view stops.
func (s *supervisor) pause(length time.Duration) { s.pauseUntil(nil, length) }

// pauseUntil is pause, and also ends at an event.
func (s *supervisor) pauseUntil(event <-chan struct{}, length time.Duration) {
	select {
	case <-event:
	case <-time.After(length):
	case <-s.awaited:
	case <-s.ctx.Done():
	}
}

// start starts the view's goroutine. The view must be in the published snapshot, or about to be.
func (v *view) start() { v.store.goroutines.Go(v.supervise) }

// supervise keeps a live view running, and mends any view that needs it, pausing longer after each failure.
func (v *view) supervise() {
	var backoff supervise.Backoff
	for v.ctx.Err() == nil {
		began := time.Now()
		need, objects := v.diagnose()
		switch need {
		case needsNothing:
			backoff = supervise.Backoff{}
			select {
			case <-v.woken:
			case <-v.ctx.Done():
			}
		case needsFollowing:
			v.follow()
			if time.Since(began) > patience {
				backoff = supervise.Backoff{}
			}
			v.pause(backoff.Pause(0))
		case needsInputChange:
			v.pause(backoff.Pause(0))
		default:
			if v.mend(need, objects) != nil {
				v.pause(backoff.Pause(time.Since(began)))
			}
		}
	}
}

// need is what a view's goroutine has to do next.
type need int

const (
	needsNothing need = iota
	// needsInputChange is that of a view whose stored inputs make it fail.
	needsInputChange
	needsFollowing
	needsResuming
	needsRebuilding
)

// diagnose asks the committer what the view needs, and returns the catalog of that moment with it.
func (v *view) diagnose() (found need, objects *catalog.Catalog) {
	// An error leaves the view needing nothing, as the store has then closed or takes no more writes.
	_ = v.store.submit(v.ctx, &request{apply: func(t *turn) error {
		objects = t.group.catalog
		switch {
		case v.running:
			found = needsFollowing
		case v.live && !v.stale:
			found = needsResuming
		case v.clocked && !v.stale:
			// The turn opens the query, and wakes the goroutine.
			t.group.due[v] = true
		case v.live || v.outdated:
			found = needsRebuilding
		case v.failure != nil:
			found = needsInputChange
		}
		return nil
	}})
	return found, objects
}

// requestTurn runs prepare, unless that is nil, on the committer, and gives the view a turn in the same group.
func (v *view) requestTurn(prepare func(*turn)) error {
	return v.store.submit(v.ctx, &request{apply: func(t *turn) error {
		if prepare != nil {
			prepare(t)
		}
		t.group.due[v] = true
		return nil
	}})
}

// mend makes one attempt to get the view going, and publishes why that failed if it does.
func (v *view) mend(need need, objects *catalog.Catalog) (err error) {
	attempt, epoch := v.attempts.Add(1), v.store.current.Load().epoch
	v.noteProgress()
	defer func() {
		if err != nil && v.ctx.Err() == nil {
			// If this fails the view has stopped, and readers no longer wait for it.
			_ = v.requestTurn(func(t *turn) { v.noteFailedAttempt(err, attempt, epoch, t.group.catalog) })
		}
	}()
	defer diag.Recover(&err)
	if need == needsResuming {
		return v.reopen(objects)
	}
	return v.rebuild(objects)
}

// noteFailedAttempt records the error of an attempt that began at an epoch.
func (v *view) noteFailedAttempt(cause error, attempt, epoch int64, objects *catalog.Catalog) {
	v.attempt = attempt
	switch {
	case v.running || !v.live && v.failure == nil:
		// A commit has mended the view meanwhile.
	case v.stale:
		v.fail(cause, objects)
		v.outdated = v.outdated || v.inputsChangedAt > epoch
	case v.failure != nil:
		v.failure = cause
	default:
		v.stall = cause
	}
	if v.live && !v.stale && !v.running {
		// A saved state that twice could not be opened for a lasting reason never will be.
		v.stale, v.lastFault = !supervise.Passing(cause) && sameError(cause, v.lastFault), cause
	}
}

// rebuild computes the view anew beside the commits, and has the committer adopt the result.
func (v *view) rebuild(objects *catalog.Catalog) error {
	built, err := v.store.buildBeside(v.ctx, objects, objects.Get(v.id), v.store.Notifier, v.noteProgress)
	if err != nil {
		return err
	}
	defer built.Discard()
	err = v.store.submit(v.ctx, &request{alone: true, apply: func(t *turn) error {
		if err := built.check(); err != nil {
			return err
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		t.group.due[v], t.group.checkpoint = true, true
		t.group.fault = v.adopt(built, t.group.catalog)
		return nil
	}})
	if err == nil && v.live {
		v.store.Notifier.Warnf("%s was rebuilt from what its inputs hold now", built.object)
	}
	return err
}

// await waits until a view that was failed or behind is well, or until a new attempt to mend it has
// failed, whose error it returns. It also gives up on a view that makes no progress.
func (s *Store) await(ctx context.Context, object *catalog.Object, v *view, notifier *notify.Notifier) error {
	wanted, began, told := v.attempts.Load()+1, time.Now(), false
	signal(v.awaited)
	for {
		current := s.current.Load()
		e := current.entries[v.id]
		switch {
		case e.view != v || e.failure == nil && !e.behind:
			return nil
		case e.failure != nil && (!e.outdated || e.attempt >= wanted):
			return e.failure
		case e.attempt >= wanted || time.Since(began) > time.Second && time.Since(*v.lastProgress.Load()) > patience:
			return nil
		case !told && time.Since(began) > time.Second:
			told = true
			notifier.Noticef("waiting for %s to catch up with its inputs", object)
		}
		select {
		case <-current.superseded:
		case <-time.After(pollGap):
			signal(v.awaited)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
