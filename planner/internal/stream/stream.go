// Package stream plans the nodes that have a stream below them: what each stores, what frees it, and
// what its output is like.
//
// Nothing here may depend on workers or memory, which must not show in a changelog. Without
// Settings.JoinReorder and with Settings.Format1, the stateful operators and the columns that they store
// must stay those of storage format 1, whose jobs are planned again in that mode.
package stream

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/settings"
)

// Planner plans the streaming nodes of one query.
type Planner struct {
	settings *settings.Settings
	mode     Mode
	ids      *plan.IDs
	warn     func(format string, args ...any)
	facts    map[plan.Node]facts
	// inRun is set while the joins of a reordered run are planned. Its inputs have lost their late rows already.
	inRun bool
}

// NewPlanner returns a planner for one query.
func NewPlanner(s *settings.Settings, mode Mode, ids *plan.IDs, warn func(format string, args ...any)) *Planner {
	return &Planner{settings: s, mode: mode, ids: ids, warn: warn, facts: map[plan.Node]facts{}}
}

// facts are what is known of a node's output beyond its Properties, and is needed only to plan.
type facts struct {
	// updater names the operator that makes the output update, and untimed says why it has no time
	// column. Both are for refusals.
	updater, untimed string
	// closes has the columns that name a row's window, which closes at the column plus the duration.
	closes map[expr.ColumnID]time.Duration
	// atClose is set when rows come just as their window closes, and punctual when none is late.
	atClose, punctual bool
	// spread is the most by which two time columns of a row can differ.
	spread         time.Duration
	processingTime expr.ColumnSet
	// changingTimes are the event times of rows that change. An old row may be retracted at any time, so they
	// are no TimeColumns.
	changingTimes []expr.ColumnID
}

// factsOf returns a node's facts. A node without its own passes on its input's.
func (p *Planner) factsOf(node plan.Node) facts {
	if f, ok := p.facts[node]; ok || !node.Props().Streaming {
		return f
	}
	return p.factsOf(*node.Inputs()[0])
}

// Plan returns what runs in the place of a node whose inputs are planned. It has at least the
// node's columns.
func (p *Planner) Plan(node plan.Node) (planned plan.Node, err error) {
	inherit(node)
	planned = node
	switch node := node.(type) {
	case *plan.Scan:
		p.scan(node)
	case *plan.Project:
		p.project(node)
		p.identifyRows(node)
	case *plan.TableFunction:
		node.TimeColumns = slices.DeleteFunc(slices.Clone(node.TimeColumns), func(id expr.ColumnID) bool {
			return plan.IndexOf(node.Kept, id) < 0
		})
	case *plan.ClockFilter:
		p.clockFilter(node)
	case *plan.ReadWatermark:
		err = p.readWatermark(node)
	case *plan.Union:
		p.union(node)
	case *plan.Join:
		planned, err = p.joinWithVolatileCalls(node)
	case *plan.AsofJoin:
		err = p.asofJoin(node)
	case *plan.MultiJoin:
		err = p.multiJoin(node)
	case *plan.Window:
		planned, err = p.anyWindow(node)
	case *plan.Aggregate:
		planned = p.aggregate(node)
	case *plan.Rank:
		planned = p.rankOrSimpler(node)
	case *plan.Over:
		planned = p.over(node)
	case *plan.Match:
		err = p.match(node)
	case *plan.Sort:
		planned, err = p.sort(node)
	case *plan.Limit:
		planned = p.limit(node)
	case *plan.Recursive:
		err = diag.NotSupported.Errorf(node.Pos, "a recursive CTE cannot follow a stream or a table's changes").
			WithHint("over finite inputs, SET 'execution.runtime-mode' = 'batch'")
	case *plan.Normalize: // It has the properties of its source.
	default:
		if !node.Traits().RowByRow {
			err = plan.Unhandled("the stream planner", node)
		}
	}
	if err != nil {
		return nil, err
	}
	planned.Props().UniqueKeys = plan.UniqueKeys(planned)
	if rank, ok := planned.(*plan.Rank); ok && p.repeatsPartitions(rank) {
		rank.UniqueKeys = rank.Input.Props().UniqueKeys
	}
	if distinct, ok := planned.(*plan.Aggregate); ok && distinct.TTL > 0 && !distinct.Updating {
		distinct.UniqueKeys = distinct.Input.Props().UniqueKeys // a row comes again after its TTL
	}
	if over, ok := planned.(*plan.Over); ok && over.Expires() && p.settings.StateTTL > 0 {
		over.UniqueKeys = over.Input.Props().UniqueKeys // its numbers start again
	}
	return planned, nil
}

// inherit gives a node the properties that it has if it only passes on its inputs' rows.
func inherit(node plan.Node) {
	p := plan.Properties{Pos: node.Props().Pos, Streaming: true}
	inputs := node.Inputs()
	for _, input := range inputs {
		from := (*input).Props()
		p.Updating, p.Endless = p.Updating || from.Updating, p.Endless || from.Endless
		p.Clock = mergeClocks(p.Clock, from.Clock)
		if len(inputs) == 1 {
			p.TimeColumns = from.TimeColumns
		}
	}
	*node.Props() = p
}

// mergeClocks returns the lesser of two clocks, with one term for each source.
func mergeClocks(a, b plan.Clock) plan.Clock {
	merged := slices.Clone(a)
	for _, term := range b {
		if i := slices.IndexFunc(merged, func(t plan.ClockTerm) bool { return t.Source == term.Source }); i >= 0 {
			merged[i].Lag, merged[i].Coarse = max(merged[i].Lag, term.Lag), merged[i].Coarse || term.Coarse
		} else {
			merged = append(merged, term)
		}
	}
	return merged
}

func isTime(node plan.Node, e expr.Expr) bool {
	column, ok := e.(*expr.Column)
	return ok && slices.Contains(node.Props().TimeColumns, column.ID)
}

// updates records that a node retracts rows, so that no column of it keeps up with the watermark.
func (p *Planner) updates(node plan.Node, operator string) {
	node.Props().Updating, node.Props().TimeColumns = true, nil
	p.facts[node] = facts{updater: operator}
}

func (p *Planner) project(project *plan.Project) {
	input := p.factsOf(project.Input)
	f := input
	f.closes, f.processingTime, project.TimeColumns = map[expr.ColumnID]time.Duration{}, expr.ColumnSet{}, nil
	f.changingTimes = nil
	for i, e := range project.Exprs {
		output := project.Output[i]
		if call, ok := e.(*expr.Call); ok && call.Name == "PROCTIME" {
			f.processingTime.Add(output)
		}
		column, ok := withoutWidening(e).(*expr.Column)
		if !ok {
			continue
		}
		if isTime(project.Input, column) {
			project.TimeColumns = append(project.TimeColumns, output.ID)
		}
		if slices.Contains(input.changingTimes, column.ID) {
			f.changingTimes = append(f.changingTimes, output.ID)
		}
		if after, ok := input.closes[column.ID]; ok {
			f.closes[output.ID] = after
		}
		if input.processingTime[column.ID] {
			f.processingTime.Add(output)
		}
	}
	p.facts[project] = f
}

// withoutWidening removes a cast that only adds digits to a time, such as UNION makes. It keeps the value.
func withoutWidening(e expr.Expr) expr.Expr {
	if cast, ok := e.(*expr.Call); ok && timebound.Widens(cast) {
		return cast.Args[0]
	}
	return e
}

// union keeps a column's facts if they hold in every branch that is a stream. A bounded branch does not
// count, because its rows come before the first watermark.
func (p *Planner) union(union *plan.Union) {
	streams := slices.DeleteFunc(slices.Clone(union.Branches), func(branch plan.Node) bool {
		return !branch.Props().Streaming
	})
	f := facts{closes: map[expr.ColumnID]time.Duration{}, punctual: true}
	timed, windowed := expr.SetOf(union.Output), expr.SetOf(union.Output)
	for n, branch := range streams {
		own := p.factsOf(branch)
		f.updater, f.untimed = cmp.Or(f.updater, own.updater), cmp.Or(f.untimed, own.untimed)
		f.punctual, f.spread = f.punctual && own.punctual, max(f.spread, own.spread)
		for i, column := range branch.Columns() {
			id := union.Output[i].ID
			after, isWindow := own.closes[column.ID]
			timed[id] = timed[id] && isTime(branch, column)
			windowed[id] = windowed[id] && isWindow && (n == 0 || f.closes[id] == after)
			if windowed[id] {
				f.closes[id] = after
			} else {
				delete(f.closes, id)
			}
		}
	}
	union.TimeColumns = expr.IDs(timed.Among(union.Output))
	p.facts[union] = f
	for i, branch := range union.Branches {
		union.Branches[i] = p.toStream(branch)
	}
}

// toStream returns node as a stream, which it may be already.
func (p *Planner) toStream(node plan.Node) plan.Node {
	if node.Props().Streaming {
		return node
	}
	stream := &plan.ToStream{Unary: tree.Over(repeatable(node))}
	stream.Streaming, stream.Order = true, nil
	p.facts[stream] = facts{punctual: true, untimed: plan.Label(node) + " is not a stream"}
	return stream
}

// dropLate returns node without its late rows.
func (p *Planner) dropLate(node plan.Node) plan.Node {
	f := p.factsOf(node)
	if f.punctual || len(node.Props().Clock) == 0 {
		return node
	}
	dropped := &plan.DropLate{Unary: tree.Over(node)}
	f.punctual = true
	p.facts[dropped] = f
	return dropped
}
