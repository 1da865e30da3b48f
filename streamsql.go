// Package streamsql embeds a SQL stream-processing engine in a Go program.
//
// Open a database, change it with Exec and Append, and read results with Query and Watch. Importing
// the package also registers the database/sql driver "streamsql".
//
// The package never exits or handles signals, and prints only through log/slog.
package streamsql

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
)

// Options adjust a database. A nil *Options is the defaults.
type Options struct {
	// Settings are applied as SET 'key' = 'value' would.
	Settings map[string]string
	// Notify receives notices and warnings, such as of late rows, one call at a time. It must not use
	// the database. If it is nil, they go to log/slog's default logger.
	Notify func(message string)
	// Rejects receives late and unreadable rows as JSON Lines.
	Rejects io.Writer
	// Stdin and Stdout serve the stdin and print connectors. Nil is empty input, or discarded output.
	Stdin  io.Reader
	Stdout io.Writer
}

// DB is an open database. It is safe for concurrent use; all its users share one set of settings,
// temporary tables and cursors.
type DB struct {
	engine  *engine.DB
	session *engine.Session
	// leftOpen has the transaction that a call has begun and not ended, or is nil.
	leftOpen atomic.Pointer[Conn]

	mu      sync.Mutex
	closing context.Context // ends the goroutines of open Rows
	close   context.CancelCauseFunc
	readers sync.WaitGroup
}

// ErrClosed is returned by whatever was running when its database was closed, or is started later.
var ErrClosed = engine.ErrClosed

// SQLState returns PostgreSQL's five-character code for the kind of an error, such as 23505 for a
// duplicate key or 40001 for a transaction that conflicts with another. It is empty for nil.
func SQLState(err error) string {
	if err == nil {
		return ""
	}
	return string(diag.StateOf(err))
}

// Open opens the database in a folder, making it if need be. One process owns a folder at a time.
// With an empty dir the database is temporary.
func Open(dir string, options *Options) (*DB, error) {
	if options == nil {
		options = &Options{}
	}
	config := engine.Options{
		Dir: dir, Settings: settings.Default(), Rejects: options.Rejects, Stdin: options.Stdin, Stdout: options.Stdout,
		Notify: logMessage,
	}
	if notify := options.Notify; notify != nil {
		config.Notify = func(message engine.Message) { notify(message.String()) }
	}
	for _, key := range slices.Sorted(maps.Keys(options.Settings)) {
		err := config.Settings.Set(key, options.Settings[key])
		if errors.Is(err, settings.ErrNoEffect) {
			config.Notify(engine.Message{Text: err.Error()})
		} else if err != nil {
			return nil, err
		}
	}
	opened, err := engine.Open(config)
	if err != nil {
		return nil, err
	}
	db := &DB{engine: opened, session: opened.NewSession()}
	db.closing, db.close = context.WithCancelCause(context.Background())
	return db, nil
}

// logMessage logs a warning at level Warn, and a notice at level Debug.
func logMessage(message engine.Message) {
	level := slog.LevelDebug
	if message.Warning {
		level = slog.LevelWarn
	}
	slog.Log(context.Background(), level, message.Text, "logger", "streamsql")
}

// Close stops what is running, a job with a checkpoint, and releases the database.
func (db *DB) Close() error {
	db.mu.Lock()
	db.close(ErrClosed)
	db.mu.Unlock()
	db.readers.Wait()
	return db.engine.Close()
}

// Exec runs one or more statements, up to the first that fails, and returns how many rows they
// inserted, updated or deleted. The args are the values of the `?` in the text.
//
// A job runs until its input ends. Cancelling ctx stops it with a checkpoint.
//
// A transaction that the text begins and does not end takes in all later calls of the DB, from any
// goroutine, until one ends it. Use a Conn to keep a transaction to itself.
func (db *DB) Exec(ctx context.Context, sql string, args ...any) (changed int64, err error) {
	err = db.withConn(func(c *Conn) error {
		changed, err = c.Exec(ctx, sql, args...)
		return err
	})
	return changed, err
}

// Query starts a statement that has a result. It ends when its inputs do, which for a stored table
// or stream is at its present content.
func (db *DB) Query(ctx context.Context, sql string, args ...any) (*Rows, error) {
	return db.startRows(ctx, sql, args, func(ctx context.Context, script engine.Script) error {
		return db.withConn(func(c *Conn) error {
			_, err := c.session.Exec(ctx, script)
			return err
		})
	})
}

// Watch starts a query that does not end: it gives the changes that the present content of its
// inputs causes, then those of every later statement. Writers never wait for its reader; unread
// changes go to disk.
func (db *DB) Watch(ctx context.Context, query string, args ...any) (*Rows, error) {
	return db.startRows(ctx, query, args, db.session.Watch)
}

// Append inserts rows into a stored table or stream as one atomic, durable statement, without going
// through SQL text. Each row has a value for every column that is not computed.
func (db *DB) Append(ctx context.Context, table string, rows ...[]any) error {
	return db.withConn(func(c *Conn) error { return c.Append(ctx, table, rows...) })
}
