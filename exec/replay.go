package exec

import (
	"context"
	"errors"
	"math"

	"github.com/streamsql/streamsql/exec/internal/changelog"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// What it takes to change the plan of a job that has a checkpoint.
type (
	// Progress is how far a job had read each of its tables at a checkpoint, and how it got there.
	Progress = source.Progress
	// Replay has a pipeline read the past again. It is Done at the checkpoint, with its input not ended.
	Replay = source.Replay
	// ReplayError says that a table's past could not be read again.
	ReplayError = source.ReplayError
	// Difference finds the changes that turn one result into another.
	Difference = changelog.Difference
)

// The times before every row and after every row.
const (
	BeforeTime = flow.BeforeTime
	AfterTime  = flow.AfterTime
)

// The functions that go with the types above.
var (
	ReadProgress  = source.ReadProgress
	NewDifference = changelog.NewDifference
	ShiftTime     = flow.Shift
)

// Scratch puts the state of some nodes in another scope than the pipeline's.
type Scratch struct {
	Scope *state.Scope
	Nodes map[plan.Node]bool
}

// scopeOf returns the scope that holds a node's own, given that of its pipeline.
func (s Scratch) scopeOf(node plan.Node, scope *state.Scope) *state.Scope {
	if s.Nodes[node] {
		return s.Scope
	}
	return scope
}

// Replayed returns how many records a pipeline with a Replay has read.
func (p *Pipeline) Replayed() int64 { return p.loop.merge.Replayed() }

// Discard deletes from the scope's next commit the state of the nodes under the roots, apart from those
// of config.Scratch. Only an operator knows its stores, so each is built and then closed.
func Discard(ctx context.Context, config Config) error {
	return withBuilder(ctx, config, func(b *builder) (err error) {
		merge := b.sources.NewMerge(config.Scope, false)
		for _, root := range config.Roots {
			if _, err := b.build(root, config.Scope, merge); err != nil {
				return err
			}
		}
		var kept []*schema.Table
		for _, m := range b.meters {
			err = errors.Join(err, m.env.Scope.Close())
			if scan, ok := m.node.(*plan.Scan); ok && config.Scratch.Nodes[scan] {
				kept = append(kept, scan.Table)
			}
		}
		return errors.Join(err, merge.DiscardReloaded(kept))
	})
}

// Held gives, through a projection, the changes that the mini-batch below it was holding back at the last
// commit of config.Scope. It then rolls the scope back.
func Held(ctx context.Context, config Config, node *plan.Project, emit vector.Emit) error {
	err := withBuilder(ctx, config, func(b *builder) (err error) {
		var operator flow.Operator = flow.OperatorFunc(func(*flow.Step, vector.Emit) error { return nil })
		for _, next := range []plan.Node{node.Input, node} {
			operator, err = newOperator(&b.newMeter(next, config.Scope).env, next, []flow.Operator{operator})
			if err != nil {
				return err
			}
		}
		return operator.Run(&flow.Step{Last: true, End: math.MaxInt64 - 1}, emit)
	})
	return errors.Join(err, config.Scope.Rollback())
}

// withBuilder lends a builder for operators that take no input.
func withBuilder(ctx context.Context, config Config, use func(*builder) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	idle := &Pipeline{builder: newBuilder(ctx, config), cancel: cancel}
	defer func() { err = errors.Join(err, idle.Close()) }()
	defer diag.Recover(&err)
	return use(idle.builder)
}
