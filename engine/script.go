package engine

import (
	"time"

	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Script is SQL text, with what it needs to run.
type Script struct {
	Text string
	// Args are the values of the text's `?`, in order through all its statements.
	Args []expr.Argument
	// Output receives the results. If it is nil they are computed and dropped.
	Output Output
	// Continued says that more SQL waits after Text, so that an endless job may not come last in it.
	Continued bool
	// Live lets an endless result under EmitTable be shown again as it changes, not only at its end.
	Live bool

	// started, unless nil, is called when the statement's job has its plan.
	started func()
}

// Outcome is how a statement ended.
type Outcome struct {
	Statement ast.Statement // nil if it could not be parsed
	// Changed counts the rows that were inserted, updated or deleted, or that a job wrote.
	Changed int64
	// Err is nil on success. A *diag.Error in it has been located in the script.
	Err error
}

// Output receives results, one after another, on the goroutine that runs the script. An error from
// it fails the statement, and is in the outcome's.
type Output interface {
	// Begin starts a result. A query that fails before it has run at all has no result.
	Begin(Header) error
	// Write takes rows, which are immutable and may be kept.
	Write(*vector.Batch) error
	// Flush says that no more rows are at hand for now, so those written should be shown.
	Flush() error
	// End follows every Begin, also when the statement fails or is cancelled.
	End() error
}

// Header describes a result.
type Header struct {
	Fields []types.Field
	// Origins has an entry for each field of a query that a Client runs.
	Origins []Origin
	// Changelog is set if the rows' kinds are part of the result, to be shown as a first column, op.
	Changelog bool
	// Endless results go on until they are cancelled, or until a pipe closes.
	Endless bool
	// Text is set for EXPLAIN and SHOW CREATE: one column whose rows are lines, best shown bare.
	Text bool
	// Replaces is set if this is a newer state of the previous result, to be drawn over it.
	Replaces bool
	// TimeZone is the one in which to show TIMESTAMP_LTZ.
	TimeZone *time.Location
}

// Object is a table, stream or view.
type Object struct {
	Name    string
	Kind    ast.ObjectKind
	Columns []string
}

type (
	// Message is a notice or a warning.
	Message = notify.Message
	// Activity is a running query, job, view or cursor, as of its last step.
	Activity = run.Activity
	// SourceActivity counts what an activity has read from one table.
	SourceActivity = run.SourceActivity
)
