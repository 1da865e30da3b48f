// Package engine runs statements. It ties the parser, the planner, the pipelines and the state store
// together into a database with sessions, for the command line and for the Go API.
//
// Every statement runs in a transaction of the package storage: its session's, or else one of its own. It is
// planned against that transaction's snapshot of the catalog, and a reader waits for no writer.
package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/engine/internal/holds"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/state"
)

// ErrClosed is the error of a statement that met a closed database.
var ErrClosed = diag.Shutdown.Wrap(errors.New("the database is closed"))

// Options say where a database lives and what the process lends it.
type Options struct {
	// Dir keeps the catalog, stored rows and checkpoints. If empty, a temporary folder is used and
	// removed by Close.
	Dir string
	// Settings are those that a session starts with, and that RESET goes back to.
	Settings settings.Settings
	// Stdin and Stdout serve the stdin and print connectors. Nil is empty input, or discarded output.
	Stdin  io.Reader
	Stdout io.Writer
	// Notify receives notices and warnings, from any goroutine but one at a time. It may be nil.
	Notify func(Message)
	// Rejects, unless nil, receives late and unreadable rows as JSON Lines, in whole lines.
	Rejects io.Writer
}

// DB is an open database. It is safe for concurrent use.
type DB struct {
	notifier   *notify.Notifier
	options    Options
	memory     *memory.Account
	store      *state.DB
	host       *run.Host
	storage    *storage.Store
	jobs       *job.Manager
	background *backgroundJobs

	// ctx ends when the database closes, which then waits for users.
	ctx    context.Context
	cancel context.CancelCauseFunc
	users  sync.WaitGroup
	closed func() error

	// mu is held to join users.
	mu sync.Mutex

	// sessions counts those that have been started. InTransaction has, as its keys, those after a BEGIN.
	sessions      atomic.Int64
	inTransaction sync.Map
}

// Open opens a database, or makes a new one.
func Open(options Options) (*DB, error) {
	if options.Stdin == nil {
		options.Stdin = strings.NewReader("")
	}
	if options.Stdout == nil {
		options.Stdout = io.Discard
	}
	db := &DB{
		notifier: notify.New(options.Notify), options: options, memory: memory.NewAccount(options.Settings.MemoryLimit),
	}
	var err error
	db.store, err = state.Open(options.Dir, db.memory)
	if err != nil {
		return nil, err
	}
	db.host = &run.Host{
		Store: db.store, Memory: db.memory, Durable: db.durable(), Stdin: options.Stdin, Stdout: options.Stdout,
	}
	db.host.Holds, err = holds.Load(db.store)
	if err != nil {
		return nil, errors.Join(err, db.store.Close())
	}
	db.host.LogRejectsTo(options.Rejects)
	db.jobs = job.NewManager(db.host)
	db.ctx, db.cancel = context.WithCancelCause(context.Background())
	db.closed = sync.OnceValue(db.close)
	db.storage = storage.New(storage.Config{
		Host: db.host, Binder: binder{db}, Notifier: db.notifier, ShrinkIdle: db.shrinkIdleTransactions,
		CheckpointInterval: cmp.Or(options.Settings.CheckpointInterval, settings.Default().CheckpointInterval),
	})
	db.background, err = loadBackgroundJobs(db)
	if err == nil {
		err = db.storage.Open()
	}
	if err != nil {
		db.cancel(err)
		return nil, errors.Join(err, db.store.Close())
	}
	return db, nil
}

// Close stops what is running and releases the database.
func (db *DB) Close() error { return db.closed() }

func (db *DB) close() error {
	db.mu.Lock()
	db.cancel(ErrClosed)
	db.mu.Unlock()
	db.users.Wait()
	return errors.Join(db.storage.Close(), db.store.Close())
}

// Activities returns what is running now, oldest first. It does not wait for any statement.
func (db *DB) Activities() []Activity { return db.host.Activities() }

// durable reports whether anything outlives the process.
func (db *DB) durable() bool { return db.options.Dir != "" }

// enter keeps the database open until leave is called. Its context also ends when Close is.
func (db *DB) enter(parent context.Context) (ctx context.Context, leave func(), err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.ctx.Err() != nil {
		return nil, nil, ErrClosed
	}
	db.users.Add(1)
	ctx, cancel := context.WithCancel(parent)
	unwatch := context.AfterFunc(db.ctx, cancel)
	return ctx, func() { unwatch(); cancel(); db.users.Done() }, nil
}
