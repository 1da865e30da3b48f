// Package physical takes a bound query to a plan that can run.
package physical

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner/internal/bounded"
	"github.com/streamsql/streamsql/planner/internal/cost"
	"github.com/streamsql/streamsql/planner/internal/reorder"
	"github.com/streamsql/streamsql/planner/internal/rewrite"
	"github.com/streamsql/streamsql/planner/internal/stream"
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
	// WholeScans has each scan give all of its rows, and to one consumer, so that they can be followed.
	WholeScans bool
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
	Final      bool
	OnConflict ast.ConflictAction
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
	o := &optimizer{Options: options, ids: ids, mode: modeOf(root, options)}
	o.streams = stream.NewPlanner(options.Settings, o.mode, ids, o.warn)
	columns := slices.Clone(root.Columns())
	root, err := o.streams.ChooseSources(root)
	if err != nil {
		return Result{}, err
	}
	o.tables, o.estimator = o.boundedPlanner(), cost.NewEstimator(options.Statistics)
	root = o.simplify(tree.Select(o.streams.FollowClock(root), columns))
	streamed := stream.Mark(root)
	root = o.streams.ResolveSorts(stream.SinkClockFilters(root), options.Sink == nil)
	// A final sort that waits for the end of its stream has made the result a bounded table.
	sortedAtEnd := streamed && !stream.Mark(root)

	if options.Settings.JoinReorder {
		root = reorder.Joins(root, o.tables.Estimator)
	}
	root, err = o.choose(root)
	if err == nil {
		root, err = o.resolveConflicts(root)
	}
	if err != nil {
		return Result{}, err
	}
	if o.mode != stream.Batch && !sortedAtEnd {
		root, err = o.deliver(root)
		if err != nil {
			return Result{}, err
		}
	}
	o.result.Key = keyPlaces(root)
	if o.tunesBounded() {
		root = bounded.FilterScans(rewrite.Prune(root))
	}
	o.result.Root, o.result.Streaming = rewrite.Prune(root), root.Props().Streaming
	if o.mode == stream.Batch && !o.WholeScans {
		bounded.UseIndexes(o.result.Root)
	}
	if options.Explain {
		o.estimate(o.result.Root)
	}
	return o.result, nil
}

// Simplify is the part of Optimize that chooses no operator.
func Simplify(root plan.Node, s *settings.Settings) plan.Node {
	placeHints(root)
	return rewrite.Simplify(root, expr.Env{TimeZone: s.TimeZone})
}

// tunesBounded reports whether the query has no stream, and need not be planned as it is written.
func (o *optimizer) tunesBounded() bool {
	return o.mode == stream.Batch && o.Settings.JoinReorder && !o.WholeScans
}

func (o *optimizer) simplify(root plan.Node) plan.Node {
	if !o.tunesBounded() {
		return Simplify(root, o.Settings)
	}
	placeHints(root)
	return rewrite.SimplifyBounded(root, expr.Env{TimeZone: o.Settings.TimeZone}, o.tables.Estimator)
}

type optimizer struct {
	Options
	ids     *plan.IDs
	mode    stream.Mode
	streams *stream.Planner
	tables  *bounded.Planner
	// estimator has the statistics. The bounded part of a streaming query is planned without them.
	estimator *cost.Estimator
	result    Result
}

func (o *optimizer) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(o.result.Warnings, warning) {
		o.result.Warnings = append(o.result.Warnings, warning)
	}
}

func modeOf(root plan.Node, options Options) stream.Mode {
	readsStream := func(node plan.Node) bool {
		scan, ok := node.(*plan.Scan)
		return ok && scan.Table.Stream
	}
	switch asked := options.Settings.RuntimeMode; {
	case options.Continuous:
		return stream.Continuous
	case asked == settings.Batch:
		return stream.Batch
	case tree.Any(root, readsStream):
		return stream.Streams
	case options.Sink != nil && options.Sink.Final:
		return stream.Batch
	case asked == settings.Streaming || options.EmitChanges:
		return stream.Everything
	default:
		return stream.Batch
	}
}

// boundedPlanner returns the planner of the bounded nodes. In a streaming query it is told nothing
// that may differ when the job resumes.
func (o *optimizer) boundedPlanner() *bounded.Planner {
	known, statistics := *o.Settings, o.Statistics
	if o.mode != stream.Batch {
		known.Workers, known.MemoryLimit, statistics = 1, settings.Default().MemoryLimit, nil
	}
	return &bounded.Planner{Settings: &known, Estimator: cost.NewEstimator(statistics), IDs: o.ids, Warn: o.warn}
}

// placeHints leaves each hint on the lowest join over its table, and tells it the side.
func placeHints(root plan.Node) {
	placed := map[string]bool{}
	tree.Transform(root, func(node plan.Node) plan.Node {
		join, ok := node.(*plan.Join)
		if !ok || len(join.Hints) == 0 {
			return node
		}
		hints, sides := join.Hints, join.SideColumns()
		join.Hints = nil
		for _, hint := range hints {
			if !slices.ContainsFunc(hint.Columns, func(id expr.ColumnID) bool { return sides[plan.LeftSide][id] }) {
				hint.Side = plan.RightSide
			}
			if identity := fmt.Sprint(hint.Name, hint.Columns); !placed[identity] {
				placed[identity] = true
				join.Hints = append(join.Hints, hint)
			}
		}
		return node
	})
}

// choose plans every node, inputs first. Each keeps its columns.
func (o *optimizer) choose(node plan.Node) (plan.Node, error) {
	if run := o.streams.RunAt(node); run != nil {
		return o.chooseRun(run)
	}
	return o.chooseOver(node, o.choose)
}

// chooseRun plans the inputs of a run of stream joins, on whose properties its order depends, and then the joins.
func (o *optimizer) chooseRun(run *reorder.Run) (_ plan.Node, err error) {
	inputs := run.Inputs()
	for _, input := range inputs {
		*input, err = o.choose(*input)
		if err != nil {
			return nil, err
		}
	}
	var planJoins func(plan.Node) (plan.Node, error)
	planJoins = func(node plan.Node) (plan.Node, error) {
		if slices.ContainsFunc(inputs, func(input *plan.Node) bool { return *input == node }) {
			return node, nil
		}
		return o.chooseOver(node, planJoins)
	}
	return o.streams.PlanRun(run, o.estimator, planJoins)
}

// chooseOver plans one node, once planInput has planned its inputs.
func (o *optimizer) chooseOver(node plan.Node, planInput func(plan.Node) (plan.Node, error)) (_ plan.Node, err error) {
	if join, ok := node.(*plan.Join); ok {
		rewrite.ExtractKeys(join, o.ids)
	}
	columns := node.Columns()
	for _, input := range node.Inputs() {
		planned, err := planInput(*input)
		if err != nil {
			return nil, err
		}
		*input = planned
	}
	if node.Props().Streaming {
		node, err = o.streams.Plan(node)
	} else {
		node, err = o.tables.Plan(node)
	}
	if err != nil {
		return nil, err
	}
	return tree.Select(node, columns), nil
}

// deliver gives a streaming query's result the form that its reader takes.
func (o *optimizer) deliver(root plan.Node) (plan.Node, error) {
	if o.Sink != nil {
		return o.deliverToSink(root)
	}
	switch emit := o.Settings.Emit; {
	case o.Continuous || emit == settings.EmitChangelog:
	case emit == settings.EmitUpsert:
		if !root.Props().Streaming {
			root = o.streams.Changelog(root)
		}
		return o.streams.Upserts(root)
	case !root.Props().Streaming:
		return root, nil
	case root.Props().Endless:
		o.result.Redraw = true
	default:
		table, _ := o.streams.Table(root)
		return table, nil
	}
	return o.streams.Changelog(root), nil
}

func (o *optimizer) deliverToSink(root plan.Node) (plan.Node, error) {
	switch sink := o.Sink; {
	case !root.Props().Streaming:
		return root, nil
	case sink.Final:
		table, ends := o.streams.Table(root)
		if !ends {
			return nil, diag.Errorf(root.Props().Pos,
				"%s takes its rows when the query ends, and this query never does", sink.Name).
				WithHint("add a LIMIT, or insert into a table that has a connector")
		}
		return table, nil
	case sink.Takes == connector.AppendOnly:
		return o.streams.Appends(root, sink.Name)
	case sink.Takes == connector.Upserts:
		return o.streams.UpsertsBy(root, sink.keyOf(root)), nil
	default:
		return o.streams.Changelog(root), nil
	}
}

// keyPlaces returns the places of the root's shortest unique key, or nil.
func keyPlaces(root plan.Node) []int {
	columns := root.Columns()
	key, ok := plan.KeyWithin(root, columns)
	if !ok {
		return nil
	}
	places := make([]int, len(key))
	for i, id := range key {
		places[i] = plan.IndexOf(columns, id)
	}
	return places
}

// estimate fills in every node's estimated rows.
func (o *optimizer) estimate(root plan.Node) {
	estimator := o.tables.Estimator
	if o.mode != stream.Batch {
		estimator = o.estimator
	}
	plan.Walk(root, func(node plan.Node) { node.Props().EstimatedRows = estimator.Rows(node) })
}
