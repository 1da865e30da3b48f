package stream

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/planner/internal/cost"
	"github.com/streamsql/streamsql/planner/internal/reorder"
	"github.com/streamsql/streamsql/planner/internal/rewrite"
)

// RunAt returns the run of joins that starts at a node and can be reordered, or nil.
func (p *Planner) RunAt(node plan.Node) *reorder.Run {
	// Without broadcast joins a table is stored as a stream is, which the costs of a run do not allow for.
	if !p.settings.JoinReorder || p.disabled(plan.BroadcastHashJoin) {
		return nil
	}
	return reorder.StreamRun(node)
}

// PlanRun orders a run whose inputs are planned. planJoins must plan the nodes of a tree that are above the
// run's inputs.
//
// No order may show in the answer. Late rows are therefore left out at the inputs, by a rule that reads only the
// query, and the result keeps every unique key that it has as written.
func (p *Planner) PlanRun(
	run *reorder.Run, estimator *cost.Estimator, planJoins func(plan.Node) (plan.Node, error),
) (plan.Node, error) {
	written := run.Written()
	columns, keys := written.Columns(), p.withKeys(written, run.Inputs()).Props().UniqueKeys
	ordered := reorder.Streams(run, reorder.Options{
		Estimator: estimator, Inputs: runInputs{p}, Warn: p.warn,
		NoMultiJoin: p.disabled(plan.MultiJoinName), TTL: p.settings.StateTTL > 0,
	})
	if ordered == nil {
		return planJoins(written)
	}
	p.inRun = true
	planned, err := planJoins(ordered)
	p.inRun = false
	if err != nil {
		return nil, err
	}
	for _, key := range planned.Props().UniqueKeys {
		if !slices.ContainsFunc(keys, func(other plan.Key) bool { return slices.Equal(key, other) }) {
			keys = append(keys, key)
		}
	}
	planned.Props().UniqueKeys = keys
	f := p.factsOf(planned)
	f.punctual = !slices.ContainsFunc(run.Inputs(), func(input *plan.Node) bool {
		return (*input).Props().Streaming && !p.factsOf(*input).punctual
	})
	p.facts[planned] = f
	return tree.Select(planned, columns), nil
}

// withKeys returns a copy of a tree of joins over planned inputs, with the unique keys of each join derived.
func (p *Planner) withKeys(written *plan.Join, inputs []*plan.Node) plan.Node {
	join := written.Copy(plan.Mapping{}).(*plan.Join)
	for side := range written.Sides {
		if slot := &written.Sides[side]; !slices.Contains(inputs, slot) {
			join.Sides[side] = p.withKeys((*slot).(*plan.Join), inputs)
		}
	}
	rewrite.ExtractKeys(join, p.ids)
	join.UniqueKeys = plan.UniqueKeys(join)
	return join
}

// runInputs is the reorder.Inputs.
type runInputs struct{ *Planner }

func (p runInputs) DropLate(input plan.Node) plan.Node { return p.dropLate(input) }
func (p runInputs) Punctual(input plan.Node) bool      { return p.factsOf(input).punctual }

func (p runInputs) ClosesAfter(input plan.Node, column *expr.Column) (time.Duration, bool) {
	after, ok := p.factsOf(input).closes[column.ID]
	return after, ok
}

func (p runInputs) AwaitWindow(input plan.Node, column *expr.Column) plan.Node {
	if p.factsOf(input).atClose {
		return input
	}
	end := p.windowEnd(&input, []*expr.Column{column})
	await := &plan.AwaitWindow{Unary: tree.Over(input), End: end}
	p.givesAtClose(await, input)
	return await
}
