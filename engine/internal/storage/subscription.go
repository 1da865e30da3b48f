package storage

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
)

// subscription follows the commits to some objects, from one snapshot on. It queues their changes until
// it is given a receiver.
type subscription struct {
	store  *Store
	inputs []catalog.ID
	// cursor is the name of the cursor that the subscription is for, or empty for a build.
	cursor string

	mu       sync.Mutex
	queued   *changelog.Set
	queuedTo int64 // the epoch of the last changes that were queued
	receiver receiver
	err      error
}

// receiver takes each commit's changes on the committer's goroutine.
type receiver interface {
	receive(epoch int64, changes []changelog.Part) error
	// shrinkIfIdle spills what the receiver holds in memory, unless it is in use.
	shrinkIfIdle() error
	// end says that no more changes will come.
	end(cause error)
}

// subscribe returns the current snapshot, which the caller releases, and a subscription to what follows
// it. The inputs must still be as they are in objects.
func (s *Store) subscribe(
	ctx context.Context, objects *catalog.Catalog, inputs []catalog.ID, cursor string,
) (sub *subscription, snapshot *Snapshot, err error) {
	err = s.submit(ctx, &request{alone: true, apply: func(t *turn) error {
		if !t.group.catalog.SameDefinitions(objects, inputs) {
			return ErrReplan
		}
		sub = &subscription{store: s, inputs: inputs, cursor: cursor, queued: changelog.NewSet(s.scratch)}
		snapshot = s.snapshot()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.subscriptions = append(s.subscriptions, sub)
		return nil
	}})
	return sub, snapshot, err
}

func (s *Store) subscribers() []*subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.subscriptions)
}

// CursorOn returns the name of a working cursor that reads an object, if there is one.
func (s *Store) CursorOn(id catalog.ID) (name string, found bool) {
	for _, sub := range s.subscribers() {
		if sub.cursor != "" && slices.Contains(sub.inputs, id) {
			return sub.cursor, true
		}
	}
	return "", false
}

// deliver gives a published round to the subscriptions, and returns a warning for each cursor that fails.
func (s *Store) deliver(r *round) []string {
	subscribers := s.subscribers()
	warnings := make([]string, len(subscribers))
	_ = parallel.Each(runtime.GOMAXPROCS(0), len(subscribers), func(i int) error {
		sub := subscribers[i]
		if err := sub.deliver(r); err != nil {
			sub.fail(err)
			if sub.cursor != "" {
				warnings[i] = cursorFailure(sub.cursor, err).Error()
			}
		}
		return nil
	})
	return slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
}

func (sub *subscription) deliver(r *round) (err error) {
	defer diag.Recover(&err)
	if err := sub.checkInputs(r); err != nil {
		return err
	}
	changes := r.changes.Of(sub.inputs)
	sub.mu.Lock()
	defer sub.mu.Unlock()
	switch {
	case len(changes) == 0 || sub.err != nil:
		return nil
	case sub.receiver != nil:
		return sub.receiver.receive(r.next.epoch, changes)
	}
	sub.queuedTo = r.next.epoch
	for _, part := range changes {
		err := part.Rows.Each(func(rows *vector.Batch) error { return sub.queued.Append(part.Of, rows) })
		if err != nil {
			return err
		}
	}
	return nil
}

// checkInputs returns why a round ends the subscription, or nil. A view outlasts the failure of an
// input, but a cursor cannot take back what has been fetched from it.
func (sub *subscription) checkInputs(r *round) error {
	for _, id := range sub.inputs {
		before, after := r.previous.catalog.Get(id), r.catalog.Get(id)
		switch {
		case before == nil:
		case after == nil:
			return diag.UndefinedTable.Errorf(0, "%s was dropped", before)
		case before != after && !before.SameShape(after):
			return diag.WrongObjectState.Errorf(0, "%s was replaced by one with other columns", before)
		case sub.cursor != "":
			if err := r.next.failureOf(id); err != nil {
				return err
			}
		}
	}
	return nil
}

// take returns the queued changes, which the caller closes.
func (sub *subscription) take() *changelog.Set {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	queued := sub.queued
	sub.queued = changelog.NewSet(sub.store.scratch)
	return queued
}

// attach gives a receiver the queued changes, and from then on each commit's.
func (sub *subscription) attach(to receiver) error {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if sub.err != nil {
		return sub.err
	}
	defer sub.queued.Close()
	sub.receiver = to
	if len(sub.queued.All()) == 0 {
		return nil
	}
	return to.receive(sub.queuedTo, sub.queued.All())
}

func (sub *subscription) failure() error {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	return sub.err
}

// fail ends the subscription, unless it has ended already.
func (sub *subscription) fail(cause error) {
	s := sub.store
	s.mu.Lock()
	s.subscriptions = slices.DeleteFunc(s.subscriptions, func(other *subscription) bool { return other == sub })
	s.mu.Unlock()
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if sub.err != nil {
		return
	}
	sub.err = cause
	sub.queued.Close()
	if sub.receiver != nil {
		sub.receiver.end(cause)
	}
}

var errUnsubscribed = errors.New("it was closed")

func (sub *subscription) close() { sub.fail(errUnsubscribed) }
