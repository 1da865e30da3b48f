package exec

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/streamsql/streamsql/exec/internal/aggregate"
	"github.com/streamsql/streamsql/exec/internal/changelog"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/match"
	"github.com/streamsql/streamsql/exec/internal/over"
	"github.com/streamsql/streamsql/exec/internal/rank"
	"github.com/streamsql/streamsql/exec/internal/sorter"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/exec/internal/window"
	"github.com/streamsql/streamsql/exec/join"
	"github.com/streamsql/streamsql/exec/why"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// builder turns plan nodes into operators.
type builder struct {
	ctx       context.Context
	config    Config
	functions expr.Env
	sources   *source.Sources
	stopwatch stopwatch
	// meters has one for each node, in the order built.
	meters []*meter
	// retirements has, for each streaming scan built so far, the function that gives it up.
	retirements []func()
	links       links
	watches     []*why.Watch
	keepers     map[plan.Node]flow.Keeper
}

func newBuilder(ctx context.Context, config Config) *builder {
	functions := expr.Env{TimeZone: config.Settings.TimeZone, Now: time.Now, Arguments: config.Arguments}
	reading := source.Config{
		Roots:    config.Roots,
		Settings: config.Settings, Memory: config.Memory, Host: config.Host, Functions: functions,
		Snapshot: config.Snapshot, Reject: config.Reject, LateRowsWanted: config.LateRowsWanted,
		History: config.History,
	}
	if trace := config.Trace; trace != nil {
		// Without the roots no source is spared the rows that a filter will drop.
		reading.Roots, reading.Located = nil, trace.Located
		reading.Reject, reading.LateRowsWanted = trace.Reject, nil
	}
	return &builder{
		ctx: ctx, config: config, functions: functions, sources: source.New(ctx, reading),
		keepers: map[plan.Node]flow.Keeper{},
	}
}

func (b *builder) stepLoop(scope *state.Scope, roots []plan.Node, merge *source.Merge) (*stepLoop, error) {
	loop := &stepLoop{nodes: roots, merge: merge}
	for _, root := range roots {
		operator, err := b.build(root, scope, loop.merge)
		if err != nil {
			return nil, err
		}
		loop.roots = append(loop.roots, operator)
	}
	return loop, loop.merge.Start()
}

// newMeter returns the meter of a node, with the Env of its operator.
func (b *builder) newMeter(node plan.Node, scope *state.Scope) *meter {
	m := &meter{node: node, stopwatch: &b.stopwatch, account: b.config.Memory}
	name := cmp.Or(node.Props().StateName, strconv.Itoa(len(b.meters))) // a plan that is not stored has no names
	m.env = flow.Env{
		Context: b.ctx, Settings: b.config.Settings, Functions: b.functions, Snapshot: b.config.Snapshot,
		Scope: b.config.Scratch.scopeOf(node, scope).Child(name), Actuals: &m.measured, Reserve: m.reserve,
		Inspectable: b.config.History || b.config.Continuous,
	}
	b.meters = append(b.meters, m)
	return m
}

func (b *builder) build(node plan.Node, scope *state.Scope, merge *source.Merge) (*meter, error) {
	m := b.newMeter(node, scope)
	if kept := b.links.invariants[node]; kept != nil {
		m.operator = kept.reuse(kept.columns)
		return m, nil
	}
	var err error
	if node, ok := node.(*plan.Materialize); ok {
		m.operator, err = b.materialize(&m.env, node)
		m.operator = b.config.Trace.Tap(&m.env, node, m.operator)
		return m, err
	}
	b.links.declare(node)
	if node, ok := node.(*plan.Recursive); ok {
		m.operator, err = b.recursion(&m.env, node, scope, merge)
		m.operator = b.config.Trace.Tap(&m.env, node, m.operator)
		return m, err
	}
	scansBefore := len(b.retirements)
	inputs, meters := make([]flow.Operator, len(node.Inputs())), make([]*meter, len(node.Inputs()))
	for i, input := range node.Inputs() {
		meters[i], err = b.build(*input, scope, merge)
		if err != nil {
			return nil, err
		}
		inputs[i] = meters[i]
	}
	sampleKeys(node, meters)
	watch := b.watch(node)
	inputs = watch.Inputs(&m.env, inputs)
	switch node := node.(type) {
	case *plan.Scan:
		if len(node.Remembered()) > 0 {
			m.operator, err = b.rememberingScan(&m.env, node, merge)
		} else {
			m.operator, err = b.scan(&m.env, node, merge)
		}
	case *plan.Normalize:
		m.operator, err = changelog.NewNormalize(&m.env, node, inputs[0], b.config.Host.Warn)
	case *plan.TableFunction:
		m.operator, err = b.tableFunction(&m.env, node, inputs[0])
	case *plan.ReadClock:
		merge.UseWallClock()
		m.operator = newReadClock(node, inputs[0])
	case *plan.ClockFilter:
		merge.FollowWallClock()
		m.operator, err = newClockFilter(&m.env, node, inputs[0])
	case *plan.Limit:
		if b.config.Trace.Follows(node) {
			scansBefore = len(b.retirements)
		}
		m.operator = newLimit(&m.env, node, inputs[0], b.retirements[scansBefore:])
	default:
		m.operator, err = b.links.newOperator(&m.env, node, inputs)
	}
	if keeper, ok := m.operator.(flow.Keeper); ok {
		b.keepers[node] = keeper
	}
	m.operator = b.config.Trace.Tap(&m.env, node, watch.Output(&m.env, m.operator))
	if b.config.Settings.CheckChangelogs && node.Props().Streaming {
		m.operator = newChecker(&m.env, node, m.operator)
	}
	return m, err
}

func newOperator(env *flow.Env, node plan.Node, inputs []flow.Operator) (flow.Operator, error) {
	switch node := node.(type) {
	case *plan.Values:
		return newValues(env, node), nil
	case *plan.Filter:
		return newFilter(env, node, inputs[0])
	case *plan.Project:
		return newProject(env, node, inputs[0])
	case *plan.Union:
		return newUnion(node, inputs), nil
	case *plan.Aggregate:
		return aggregate.New(env, node, inputs[0])
	case *plan.Window:
		return window.New(env, node, inputs[0])
	case *plan.WindowAggregate:
		return window.NewAggregate(env, node, inputs[0])
	case *plan.AwaitWindow:
		return window.NewAwait(env, node, inputs[0])
	case *plan.ReadWatermark:
		return newReadWatermark(node, inputs[0]), nil
	case *plan.ToStream:
		return newToStream(inputs[0]), nil
	case *plan.DropLate:
		return newDropLate(env, inputs[0]), nil
	case *plan.Upsert:
		return changelog.NewUpsert(env, node, inputs[0])
	case *plan.MiniBatch:
		return changelog.NewMiniBatch(env, node, inputs[0])
	case *plan.Sort:
		return sorter.New(env, node.Columns(), node.Keys, node.Keep, inputs[0]), nil
	case *plan.Rank:
		return rank.New(env, node, inputs[0])
	case *plan.AsofJoin:
		return join.NewAsof(env, node, inputs[0], inputs[1])
	case *plan.Match:
		return match.New(env, node, inputs[0])
	case *plan.Over:
		return over.New(env, node, inputs[0])
	case *plan.MultiJoin:
		return join.NewMulti(env, node, inputs)
	case *plan.Join:
		return join.NewStreaming(env, node, inputs[0], inputs[1])
	default:
		return nil, plan.Unhandled("the operator builder", node)
	}
}

func (b *builder) scan(env *flow.Env, node *plan.Scan, merge *source.Merge) (flow.Operator, error) {
	if !node.Streaming {
		return b.sources.Scan(env, node, b.links.keysFor(node))
	}
	scan, retire := merge.Scan(changelog.Widen(node))
	b.retirements = append(b.retirements, retire)
	return scan, nil
}

// materialize gives the changelog a step loop of its own, since it must end within one step of ours.
func (b *builder) materialize(env *flow.Env, node *plan.Materialize) (flow.Operator, error) {
	outerRetirements := b.retirements
	b.retirements = nil
	loop, err := b.stepLoop(env.Scope, []plan.Node{node.Input}, b.sources.NewMerge(env.Scope, false))
	b.retirements = outerRetirements
	if err != nil {
		return nil, err
	}
	wholeChangelog := flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error {
		for {
			if status, err := loop.step([]vector.Emit{emit}); status == Done {
				return err
			}
		}
	})
	return changelog.NewMaterialize(env, node, wholeChangelog)
}
