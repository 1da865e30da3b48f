package storage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/engine/internal/continuous"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// CursorSpec says what a cursor follows.
type CursorSpec struct {
	Name string
	Plan *Plan
	// Catalog is the one that Plan was made from.
	Catalog  *catalog.Catalog
	Notifier *notify.Notifier
	// Net has the first rows, and then each commit's changes, netted by the result's key. The cursor then
	// gives only states that were true at an epoch.
	Net bool
	// Subscribed has each change come as a plain row that begins with its epoch and its op. Such a cursor
	// fails when its reader falls too far behind.
	Subscribed bool
}

// mostUnfetchedBytes is how far a subscriber may fall behind, not counting the largest epoch that it has had.
const mostUnfetchedBytes = 64 << 20

// Cursor is a continuous query and the changes that have not been fetched from it. Each commit moves it
// on before it returns. It is safe for concurrent use.
type Cursor struct {
	spec         CursorSpec
	store        *Store
	subscription *subscription
	live         bool
	// changed is signalled when there is more to fetch, or a failure.
	changed chan struct{}

	mu        sync.Mutex
	query     *continuous.Query
	scope     *state.Scope
	unfetched *state.Spool
	// taken is how many rows of the first unfetched batch have been fetched.
	taken   int
	failure error
	// epoch is that of the last changes, and largest is the size of the largest epoch's.
	epoch, largest int64
	// usedAt is when the cursor last had input or was fetched from.
	usedAt time.Time
}

// OpenCursor starts a cursor from the present content of its inputs.
func (s *Store) OpenCursor(ctx context.Context, spec CursorSpec) (*Cursor, error) {
	inputs := slices.Sorted(maps.Values(spec.Plan.Inputs))
	sub, snapshot, err := s.subscribe(ctx, spec.Catalog, inputs, spec.Name)
	if err != nil {
		return nil, err
	}
	c := &Cursor{spec: spec, store: s, subscription: sub, changed: make(chan struct{}, 1)}
	c.scope = s.Host.Store.NewScope()
	c.unfetched = c.scope.Child("unfetched").NewSpool(state.SpoolOptions{})
	err = c.start(ctx, snapshot)
	if err == nil {
		err = sub.attach(c)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cursor) start(ctx context.Context, snapshot *Snapshot) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, err := c.store.startRun(c.spec.Name, c.spec.Plan, snapshot.read, c.spec.Notifier)
	snapshot.release()
	if err != nil {
		return err
	}
	r.Kind, r.Scope = run.Cursor, c.scope
	c.query, err = continuous.Open(c.store.ctx, r, c.spec.Plan.Inputs)
	if err != nil {
		return err
	}
	c.live = c.query.NeedsPolling()
	return c.collect(snapshot.epoch, func(emit vector.Emit) error { return c.query.Apply(ctx, nil, emit) })
}

// collect keeps for fetching the changes that advance gives. They get an epoch of their own, which is the
// given one unless a live input has used that up.
func (c *Cursor) collect(epoch int64, advance func(vector.Emit) error) error {
	epoch, before := max(epoch, c.epoch+1), c.unfetched.Bytes()
	if c.spec.Subscribed && before > c.largest+mostUnfetchedBytes {
		return diag.LimitExceeded.Errorf(0, "its reader has fallen more than %d MiB behind", mostUnfetchedBytes>>20)
	}
	defer func() { c.largest = max(c.largest, c.unfetched.Bytes()-before) }()
	keep := func(changes *vector.Batch) error {
		signal(c.changed)
		c.epoch, c.usedAt = epoch, time.Now()
		if c.spec.Subscribed {
			return c.unfetched.Append(changelog.Labelled(changes, epoch))
		}
		return c.unfetched.Append(changelog.WithoutPositions(changes))
	}
	if !c.spec.Net {
		return advance(keep)
	}
	buffer := changelog.NewBuffer(c.store.scratch)
	defer buffer.Close()
	if err := advance(buffer.Append); err != nil {
		return err
	}
	return buffer.Net(c.spec.Plan.Key, keep)
}

// receive cannot be interrupted, short of closing the store: a cursor has no checkpoint to go back to.
func (c *Cursor) receive(epoch int64, changes []changelog.Part) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return nil
	}
	c.usedAt = time.Now()
	err := c.collect(epoch, func(emit vector.Emit) error { return c.query.Apply(c.store.ctx, changes, emit) })
	if err != nil {
		c.failWith(err)
	}
	return err
}

func cursorFailure(name string, cause error) error {
	if errors.Is(cause, errUnsubscribed) {
		return diag.InvalidCursorName.Errorf(0, "cursor %s was closed", name)
	}
	return diag.StateOf(cause).Errorf(0, "cursor %s has failed: %s", name, MessageOf(cause))
}

func (c *Cursor) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failWith(cause)
}

// failWith frees all that the cursor holds, none of which is durable.
func (c *Cursor) failWith(cause error) {
	if c.failure != nil {
		return
	}
	c.failure = cursorFailure(c.spec.Name, cause)
	if c.query != nil {
		_ = c.query.Close()
	}
	_ = c.scope.Close()
	signal(c.changed)
}

// Close ends the cursor.
func (c *Cursor) Close() {
	c.subscription.close()
	c.end(errUnsubscribed)
}

// Fields describes the cursor's rows.
func (c *Cursor) Fields() []types.Field {
	if c.spec.Subscribed {
		return changelog.LabelledFields(c.spec.Plan.Columns)
	}
	return c.spec.Plan.Columns
}

// Subscribed reports whether the rows have their epoch and op as columns.
func (c *Cursor) Subscribed() bool { return c.spec.Subscribed }

// Wait returns when there may be more to fetch, or when ctx ends.
func (c *Cursor) Wait(ctx context.Context) error {
	var poll <-chan time.Time
	if c.live {
		poll = time.After(pollGap)
	}
	select {
	case <-c.changed:
	case <-poll:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Fetch gives emit up to limit of the changes that the cursor has now, or all of them if that is 0.
// Commits never wait for emit.
func (c *Cursor) Fetch(limit int64, emit vector.Emit) error {
	waiting, err := c.refresh()
	if err != nil {
		c.subscription.fail(err)
		return err
	}
	if limit == 0 || limit > waiting {
		limit = waiting
	}
	for limit > 0 {
		rows, err := c.take(limit)
		if rows == nil || err != nil {
			return err
		}
		limit -= int64(rows.Len)
		if err := emit(rows); err != nil {
			return err
		}
	}
	return nil
}

// refresh reads the live inputs for a moment, and returns how many changes there are to fetch.
func (c *Cursor) refresh() (waiting int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil && c.live {
		if err := c.collect(c.store.current.Load().epoch, c.readLiveInputs); err != nil {
			c.failWith(err)
		}
	}
	return c.unfetched.Rows() - int64(c.taken), c.failure
}

func (c *Cursor) readLiveInputs(emit vector.Emit) error {
	for deadline := time.Now().Add(pollGap); time.Now().Before(deadline); {
		_, quiet, err := c.query.Poll(c.store.ctx, emit)
		if quiet || err != nil {
			return err
		}
	}
	return nil
}

// take removes and returns up to limit changes, or nil if another reader has had them.
func (c *Cursor) take(limit int64) (*vector.Batch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil || c.unfetched.Rows() == 0 {
		return nil, c.failure
	}
	first := c.unfetched.Start()
	rows, err := c.unfetched.Batch(first)
	if err != nil {
		return nil, err
	}
	from, to := c.taken, c.taken+int(min(limit, int64(rows.Len-c.taken)))
	c.taken = to
	if to == rows.Len {
		c.unfetched.DropBefore(first + 1)
		c.taken = 0
	}
	return rows.Slice(from, to), nil
}
