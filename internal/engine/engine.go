// Package engine runs statements. It ties the parser, the planner, the pipelines and the state store
// together into a database with sessions, for the command line and for the Go API.
package engine

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/streamsql/streamsql/internal/settings"
)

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
type DB struct{ options Options }

// Open opens a database, or makes a new one.
func Open(options Options) (*DB, error) { return &DB{options: options}, nil }

// Close stops what is running and releases the database.
func (db *DB) Close() error { return nil }

// Activities returns what is running now, oldest first. It does not wait for any statement.
func (db *DB) Activities() []Activity { return nil }

// Session has its own settings, temporary objects and cursors. It is safe for concurrent use.
type Session struct{ db *DB }

// NewSession starts a session.
func (db *DB) NewSession() *Session { return &Session{db: db} }

// Close drops the session's cursors and temporary objects.
func (s *Session) Close() error { return nil }

// Settings returns a copy of the session's settings.
func (s *Session) Settings() settings.Settings { return s.db.options.Settings }

// Set does what SET 'key' = 'value' does.
func (s *Session) Set(key, value string) error { return errors.ErrUnsupported }

// Objects returns the tables, streams and views that the session can name, sorted by name.
func (s *Session) Objects() []Object { return nil }

// Run runs a script's statements one by one, each when the loop asks for its outcome. Leave the loop
// to stop at a failure.
//
// Cancelling ctx stops the statement under way, whose outcome is the last and has ctx.Err() in its
// error. A job takes a checkpoint first; any other statement changes nothing.
func (s *Session) Run(ctx context.Context, script Script) iter.Seq[Outcome] {
	return func(yield func(Outcome) bool) { yield(Outcome{Err: errors.ErrUnsupported}) }
}

// Exec runs a script up to its first failure, and returns the sum of its statements' Changed.
func (s *Session) Exec(ctx context.Context, script Script) (changed int64, err error) {
	for outcome := range s.Run(ctx, script) {
		if changed += outcome.Changed; outcome.Err != nil {
			return changed, outcome.Err
		}
	}
	return changed, nil
}
