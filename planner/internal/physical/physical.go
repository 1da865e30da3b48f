// Package physical takes a bound query to a plan that can run.
package physical

import (
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
)

// Options is what a plan depends on besides the query.
type Options struct {
	// Settings.Emit is how a streaming result is shown, unless there is a Sink.
	Settings *settings.Settings
	// Statistics sizes a table. It is asked once a table at most, and only when a choice depends on
	// it. It may be nil.
	Statistics func(*schema.Table) connector.Statistics
	// Explain has every node's rows estimated, even where no choice depends on them.
	Explain bool
	// EmitChanges is set for a query that ends in EMIT CHANGES.
	EmitChanges bool
	// Continuous is set for a cursor or a materialized view. Stored tables and materialized views are
	// then changing streams, and the result is always a full changelog.
	Continuous bool
	// Sink is the table that takes the result, or nil when it is shown.
	Sink *Sink
}

// Sink describes the table that an INSERT writes.
type Sink struct {
	Name  string
	Takes connector.Changes
	// Key holds the places, among the query's columns, of the table's primary key.
	Key []int
	// Final is set for a table that takes only the rows left when the query ends, as a stored one does.
	Final bool
}

// Result is a runnable plan.
type Result struct {
	// Root has the columns of the bound query, in their order.
	Root     plan.Node
	Warnings []string
	// Streaming is Root's property: rows come step by step with a kind, and are shown with an op column.
	Streaming bool
	// Redraw is set when a table was asked for over an endless input. Root gives a changelog, which
	// whoever shows it applies.
	Redraw bool
	// Key holds the places of a unique key among Root's columns, the one that an upsert result goes
	// by. It is nil if none is known, and empty for a result of one row at most.
	Key []int
}

// Optimize rewrites a bound query, which it may change, and chooses how each node runs.
func Optimize(root plan.Node, ids *plan.IDs, options Options) (Result, error) {
	return Result{Root: root}, nil
}
