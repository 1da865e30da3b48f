package reorder

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// Run is a tree of joins that can be reordered, as it is written: one input, or a join of two runs.
type Run struct {
	// input is the field that holds the input, and hints are those that name it.
	input *plan.Node
	hints []plan.Hint

	join *plan.Join
	// A right join is turned into a left one.
	kind        plan.JoinKind
	left, right *Run
}

// StreamRun returns the run of streams, and of tables joined to them, that starts at node. It is nil if
// there is none, or if it has only two inputs and no hint asks for a multi-way join.
func StreamRun(node plan.Node) *Run {
	if !node.Props().Streaming {
		return nil
	}
	run := flatten(&node, movesAmongStreams)
	if count := len(run.Inputs()); count > maxRelations || count < 3 && !run.hinted(isMultiJoin) {
		return nil
	}
	return run
}

func movesAmongTables(join *plan.Join) bool { return !join.Streaming && len(join.Hints) == 0 }

func movesAmongStreams(join *plan.Join) bool {
	switch threshold, filters := join.Threshold(); {
	case join.AsOf != nil || join.AsOfNow || join.EarlyFire > 0 && join.Kind != plan.Inner:
		return false
	case filters && len(threshold.Aggregate.Groups) == 0 && threshold.Aggregate.Streaming:
		return false // In another order its columns would be carried on, and each change would update every row.
	case !join.Streaming:
		return join.Kind == plan.Inner && !slices.ContainsFunc(join.Hints, isOtherHint)
	case join.Kind == plan.Inner:
		return true
	case join.Kind == plan.Right:
		return join.Sides[plan.RightSide].Props().Streaming
	default: // A table's unmatched rows come when the stream ends, which would not be so after another join.
		return join.Sides[plan.LeftSide].Props().Streaming
	}
}

func flatten(slot *plan.Node, moves func(*plan.Join) bool) *Run {
	join, ok := (*slot).(*plan.Join)
	if !ok || join.Kind == plan.Full || !expr.Deterministic(join.Condition) || !moves(join) {
		return &Run{input: slot}
	}
	run, left := &Run{join: join, kind: join.Kind}, plan.LeftSide
	if join.Kind == plan.Right {
		run.kind, left = plan.Left, plan.RightSide
	}
	branch := func(side plan.Side, whole bool) *Run {
		hints := slices.DeleteFunc(slices.Clone(join.Hints), func(hint plan.Hint) bool {
			return hint.Side != side || isMultiJoin(hint)
		})
		if whole || len(hints) > 0 {
			return &Run{input: &join.Sides[side], hints: hints}
		}
		return flatten(&join.Sides[side], moves)
	}
	run.left, run.right = branch(left, false), branch(left.Other(), run.kind != plan.Inner)
	return run
}

func isMultiJoin(hint plan.Hint) bool { return hint.Name == plan.MultiJoinHint }

func isOtherHint(hint plan.Hint) bool { return !isMultiJoin(hint) }

// hinted reports whether some join of the run has a hint that passes the test.
func (r *Run) hinted(test func(plan.Hint) bool) bool {
	return r.join != nil && (slices.ContainsFunc(r.join.Hints, test) || r.left.hinted(test) || r.right.hinted(test))
}

// Inputs returns the fields that hold the run's inputs, in the order written.
func (r *Run) Inputs() []*plan.Node {
	if r.join == nil {
		return []*plan.Node{r.input}
	}
	return append(r.left.Inputs(), r.right.Inputs()...)
}

// Written returns the run's topmost join.
func (r *Run) Written() *plan.Join { return r.join }
