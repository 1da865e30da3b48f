// Package flow is what operators have in common: their interface, the step that they run in, and
// the watermark as a function of position.
//
// A result is what one thread would give, taking one source row at a time. An operator consumes by
// position, left before right, and emits by input row. Timed output takes the position that made it
// due, follows that position's own output, and is ordered by due time and then arrival. Neither the
// length of a step nor where batches are cut may show in the output.
package flow

import (
	"context"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/tables"
)

// Operator runs one plan node.
//
// It owns nothing that needs closing: its stores, spools and reservations come from its Env and
// end with the query, and any workers that it starts end before Run returns.
type Operator interface {
	// Run runs the operator's inputs for the step and emits the step's output, in batches that are
	// not empty. A streaming operator runs once in every step, and runs each input once. A bounded
	// operator runs at most once in all, and ignores step.
	Run(step *Step, emit vector.Emit) error
}

// OperatorFunc is an Operator that is one function.
type OperatorFunc func(step *Step, emit vector.Emit) error

// Run calls f.
func (f OperatorFunc) Run(step *Step, emit vector.Emit) error { return f(step, emit) }

// Env is what one operator is given to work with.
type Env struct {
	// Context ends when the query is cancelled. It is checked whenever an operator emits, so only a
	// loop that can run long without emitting needs to look.
	Context  context.Context
	Settings *settings.Settings
	// Functions is what expressions are compiled with.
	Functions expr.Env
	// Scope is the operator's own. All that a streaming operator remembers between steps lives in
	// it, and is there again when a job resumes.
	Scope *state.Scope
	// Snapshot returns the query's view of a stored table.
	Snapshot func(*schema.Table) *tables.Snapshot
	// Actuals takes an operator's Note and LateRows. The rest is measured for it.
	Actuals *plan.Actuals
	// Pairs, unless nil, counts the pairs of rows that a join has matched.
	Pairs *atomic.Int64
	// Inspectable says that EXPLAIN WHY may look at the operator's state, as it may at a job's or a view's.
	Inspectable bool
	// Reserve opens a reservation for memory held outside Scope's stores.
	Reserve func() *memory.Reservation
}
