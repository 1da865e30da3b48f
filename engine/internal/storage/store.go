// Package storage keeps a database's catalog, stored rows and materialized views consistent while many
// sessions read and write them.
//
// Readers take an immutable Snapshot and wait for no writer. Writers queue for one goroutine, the
// committer. It applies a group of transactions to the tables, has the views over them catch up, syncs
// one record to the change log, and then publishes the next snapshot, whose epoch is one greater.
//
// A checkpoint saves all the tables and views that have changed, as of one epoch, and empties the log.
// Opening a database replays the log on top of the last checkpoint. A group that changes the catalog,
// or is too large for the log, is made durable by a checkpoint in place of a log record.
package storage

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/state"
)

// Plan is a planned query of a view or a cursor.
type Plan struct {
	*planner.Plan
	Settings *settings.Settings
	// Inputs has the ID of each stored table or materialized view that the plan reads.
	Inputs map[*schema.Table]catalog.ID
	// Unsaved is the plan as a view stores it, unless it has been loaded from there.
	Unsaved []byte
}

// Binder turns the objects of a catalog into tables and plans. It must be safe for concurrent use.
type Binder interface {
	// Table returns the table that a stored object declares.
	Table(c *catalog.Catalog, object *catalog.Object) (*schema.Table, error)
	// View returns a new continuous plan of a materialized view.
	View(ctx context.Context, c *catalog.Catalog, view *catalog.Object) (*Plan, error)
	// Resume returns the plan that a view's state belongs to. Saved is nil for one of storage format 1.
	Resume(ctx context.Context, c *catalog.Catalog, view *catalog.Object, saved []byte) (*Plan, error)
	// Batch returns the plan that computes a materialized view's rows once, in batch mode.
	Batch(ctx context.Context, c *catalog.Catalog, view *catalog.Object) (*Plan, error)
}

// Config is what a store works with.
type Config struct {
	Host   *run.Host
	Binder Binder
	// Notifier receives the warnings that no statement is waiting for.
	Notifier *notify.Notifier
	// CheckpointInterval is the longest that a change waits for a checkpoint.
	CheckpointInterval time.Duration
	// ShrinkIdle spills what idle holders outside the store keep in memory. It must not wait for any.
	ShrinkIdle func() error
}

// Store is the catalog and the stored rows of one database. It is safe for concurrent use.
type Store struct {
	Config
	current     atomic.Pointer[Snapshot]
	requests    chan *request
	generations generations
	// scratch holds changes on their way to views and cursors.
	scratch *state.Scope

	// ctx ends when the store has closed, which then waits for goroutines.
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	// saving is held while a checkpoint reads the scopes of the views, so that none is made to spill then.
	saving sync.Mutex
	// mu guards subscriptions, to which only the committer adds, and retired.
	mu            sync.Mutex
	subscriptions []*subscription
	// retired has the contents that have been closed, whose scopes the next checkpoint drops.
	retired []*content

	// The rest belongs to the committer.
	log    *changeLog
	tables map[catalog.ID]*content
	views  map[catalog.ID]*view
	// levels has the views in an order of work: those of one level read only those of earlier levels.
	levels [][]*view
	// readByViews has the objects whose changes a view needs.
	readByViews map[catalog.ID]bool
	// unsaved is set when something has changed since the last checkpoint.
	unsaved bool
	// broken is why no write can be taken any more, or nil.
	broken error
}

// New returns a store that has yet to be opened.
func New(config Config) *Store {
	s := &Store{Config: config, requests: make(chan *request), scratch: config.Host.Store.NewScope()}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Open recovers what the last checkpoint and the log hold, and starts the views.
func (s *Store) Open() error {
	objects, err := catalog.Load(s.Host.Store)
	if err == nil {
		err = s.recover(objects)
	}
	if err != nil {
		s.cancel()
		return errors.Join(err, s.closeAll())
	}
	s.goroutines.Go(s.commitLoop)
	s.goroutines.Go(s.relieveShortages)
	if err := s.dropTemporaryLeftovers(); err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

// dropTemporaryLeftovers drops the temporary objects of a process that has ended.
func (s *Store) dropTemporaryLeftovers() error {
	tx := s.Begin(s.Notifier, false)
	defer tx.Close()
	var leftovers []*catalog.Object
	for object := range tx.Catalog().All() {
		if object.Owner != catalog.Shared {
			leftovers = append(leftovers, object)
		}
	}
	tx.Drop(leftovers...)
	return tx.Commit(s.ctx)
}

// closeGrace is how long the views may take to reach the last checkpoint. Without it, the log still has
// every commit.
const closeGrace = 10 * time.Second

// Close takes a last checkpoint and stops the views. No transaction may be running.
func (s *Store) Close() error {
	overdue := time.AfterFunc(closeGrace, s.cancel)
	defer overdue.Stop()
	err := s.submit(s.ctx, &request{alone: true, apply: func(t *turn) error {
		t.group.checkpoint = s.unsaved
		return nil
	}})
	if s.ctx.Err() != nil {
		err = nil
	}
	s.cancel()
	s.goroutines.Wait()
	for _, sub := range s.subscribers() {
		sub.fail(diag.Shutdown.Errorf(0, "the database is closed"))
	}
	return errors.Join(err, s.closeAll(), s.scratch.Close())
}

// closeAll stops the views, and drops from memory all that the last checkpoint and the log do not hold.
func (s *Store) closeAll() (err error) {
	for _, v := range s.views {
		err = errors.Join(err, v.stop(), v.content.close())
	}
	for _, table := range s.tables {
		err = errors.Join(err, table.close())
	}
	if s.log != nil {
		err = errors.Join(err, s.log.scope.Close())
	}
	s.tables, s.views, s.levels, s.retired, s.log = nil, nil, nil, nil, nil
	return err
}

// Catalog returns the current catalog.
func (s *Store) Catalog() *catalog.Catalog { return s.current.Load().catalog }

// RowCount returns how many rows a stored object has now, if it is there and can be opened.
func (s *Store) RowCount(id catalog.ID) (rows int64, known bool) {
	snapshot := s.snapshot()
	defer snapshot.release()
	return snapshot.rowCount(id)
}

// arrangeViews sets levels and readByViews for a catalog.
func (s *Store) arrangeViews(c *catalog.Catalog) {
	s.levels, s.readByViews = nil, map[catalog.ID]bool{}
	// depth has, for each view, how many levels it takes to bring it up to date.
	depth := map[catalog.ID]int{}
	for _, object := range c.MaterializedViews() {
		level := 0
		for _, id := range object.Reads {
			s.readByViews[id], level = true, max(level, depth[id])
		}
		if level == len(s.levels) {
			s.levels = append(s.levels, nil)
		}
		s.levels[level], depth[object.ID] = append(s.levels[level], s.views[object.ID]), level+1
	}
}

// followed reports whether a view or a subscription needs an object's changes.
func (s *Store) followed(id catalog.ID) bool {
	if s.readByViews[id] {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.subscriptions, func(sub *subscription) bool { return slices.Contains(sub.inputs, id) })
}

// MessageOf is an error's text without a place or a hint, for showing outside its script.
func MessageOf(err error) string {
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		return placed.Message
	}
	return err.Error()
}
