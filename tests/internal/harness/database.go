package harness

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/streamsql/streamsql"
)

// Database is an open database whose methods end the test at an error.
type Database struct {
	*streamsql.DB
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	warnings string
}

// Open opens a database until the test ends, and runs some statements in it.
func Open(t testing.TB, dir, declarations string) *Database {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return OpenUntil(ctx, t, dir, declarations)
}

// OpenUntil is Open for a database whose statements end when ctx does.
func OpenUntil(ctx context.Context, t testing.TB, dir, declarations string) *Database {
	t.Helper()
	db := &Database{t: t, ctx: ctx}
	var err error
	db.DB, err = streamsql.Open(dir, &streamsql.Options{Notify: func(message string) {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.warnings += message + "\n"
	}})
	Must(t, err)
	t.Cleanup(func() { _ = db.Close() }) // some tests have closed it
	db.Run(declarations)
	return db
}

// Run runs statements.
func (db *Database) Run(sql string) {
	db.t.Helper()
	_, err := db.Exec(db.ctx, sql)
	Must(db.t, err)
}

// ExpectError runs statements that must fail with some text in the error.
func (db *Database) ExpectError(sql, text string) error {
	db.t.Helper()
	_, err := db.Exec(db.ctx, sql)
	if err == nil || !strings.Contains(err.Error(), text) {
		db.t.Fatalf("got %v, want an error with %q", err, text)
	}
	return err
}

// Warnings returns all the warnings so far, one on each line.
func (db *Database) Warnings() string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.warnings
}

// AwaitWarning waits for a warning with some text in it.
func (db *Database) AwaitWarning(text string) {
	db.t.Helper()
	Await(db.t, "a warning of "+text, func() bool { return strings.Contains(db.Warnings(), text) })
}

// Result is a running query. Its changes are spelled as in +I[1 a].
type Result struct {
	*streamsql.Rows
	t testing.TB
}

// Select starts a query.
func (db *Database) Select(sql string) Result {
	db.t.Helper()
	rows, err := db.Query(db.ctx, sql)
	Must(db.t, err)
	db.t.Cleanup(func() { _ = rows.Close() }) // an endless query ends by being cancelled
	return Result{rows, db.t}
}

// Take returns the next change.
func (r Result) Take() string {
	r.t.Helper()
	if !r.Next() {
		r.t.Fatalf("the result ended early: %v", r.Err())
	}
	return fmt.Sprint(r.Change().Op, r.Change().Values)
}

// Expect reads as many changes as are wanted.
func (r Result) Expect(want ...string) Result {
	r.t.Helper()
	for _, line := range want {
		if got := r.Take(); got != line {
			r.t.Fatalf("got %s, want %s", got, line)
		}
	}
	return r
}

// ExpectEnd makes sure that the result ends here.
func (r Result) ExpectEnd() {
	r.t.Helper()
	if r.Next() {
		r.t.Fatalf("got %v after the last change", r.Change())
	}
	Must(r.t, r.Err())
}

// ExpectError makes sure that the result fails here, with some text in the error.
func (r Result) ExpectError(text string) {
	r.t.Helper()
	if r.Next() {
		r.t.Fatalf("got %v, want an error with %q", r.Change(), text)
	}
	if err := r.Err(); err == nil || !strings.Contains(err.Error(), text) {
		r.t.Fatalf("got %v, want an error with %q", err, text)
	}
}
