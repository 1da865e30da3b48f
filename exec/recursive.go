package exec

import (
	"errors"
	"maps"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// recursion runs a plan.Recursive. A bounded operator runs only once, so each round builds anew those of the step
// that read the round before. The other parts of the step run once, and their rows are kept for every round.
type recursion struct {
	env   *flow.Env
	node  *plan.Recursive
	outer *builder
	start flow.Operator
	// seen has the rows that a Distinct recursion has given, as keys.
	seen *state.Map
}

func (b *builder) recursion(
	env *flow.Env, node *plan.Recursive, scope *state.Scope, merge *source.Merge,
) (_ flow.Operator, err error) {
	r := &recursion{env: env, node: node, outer: b}
	r.start, err = b.build(node.Start, scope, merge)
	if err != nil {
		return nil, err
	}
	return r, b.keepInvariants(env, node.Step, scope, merge)
}

// keepInvariants builds the largest parts of a step that are the same in every round.
func (b *builder) keepInvariants(env *flow.Env, node plan.Node, scope *state.Scope, merge *source.Merge) error {
	if plan.ReadsRound(node) {
		for _, input := range node.Inputs() {
			if err := b.keepInvariants(env, *input, scope, merge); err != nil {
				return err
			}
		}
		return nil
	}
	if b.links.invariants[node] != nil { // an enclosing recursion has kept it
		return nil
	}
	operator, err := b.build(node, scope, merge)
	b.links.invariants[node] = &definition{columns: node.Columns(), env: env, operator: operator}
	return err
}

func (r *recursion) Run(step *flow.Step, emit vector.Emit) (err error) {
	if r.node.Distinct {
		r.seen, err = r.env.Scope.Map("")
		if err != nil {
			return err
		}
		defer r.seen.Close()
	}
	rows := r.env.Scope.NewSpool(state.SpoolOptions{})
	err = r.start.Run(step, r.collector(rows, emit))
	for err == nil && rows.Rows() > 0 {
		previous := rows
		rows = r.env.Scope.NewSpool(state.SpoolOptions{})
		err = r.runRound(step, previous, r.collector(rows, emit))
		previous.Close()
	}
	rows.Close()
	return err
}

func (r *recursion) runRound(step *flow.Step, previous *state.Spool, emit vector.Emit) error {
	outer, scope := r.outer, r.env.Scope.Child("round")
	b := &builder{ctx: outer.ctx, config: outer.config, functions: outer.functions, sources: outer.sources}
	b.links = outer.links
	b.links.rounds = maps.Clone(outer.links.rounds)
	b.links.rounds[r.node.Number] = previous
	operator, err := b.build(r.node.Step, scope, nil)
	if err == nil {
		err = operator.Run(step, emit)
	}
	for _, m := range b.meters {
		m.release()
	}
	return errors.Join(err, scope.Close())
}

// collector passes on the rows of a round, and keeps them for the next.
func (r *recursion) collector(round *state.Spool, emit vector.Emit) vector.Emit {
	return func(batch *vector.Batch) (err error) {
		if r.seen != nil {
			batch, err = r.unseen(batch)
		}
		if err == nil {
			err = round.Append(batch)
		}
		if err != nil {
			return err
		}
		return emit(batch)
	}
}

func (r *recursion) unseen(batch *vector.Batch) (*vector.Batch, error) {
	var key []byte
	rows := []int32{}
	for row := range batch.Len {
		key = vector.AppendKey(key[:0], batch.Columns, row)
		_, found, err := r.seen.Update(key, 1)
		if err != nil {
			return nil, err
		}
		if !found {
			rows = append(rows, int32(row))
		}
	}
	return batch.Take(rows), r.seen.Trim()
}

func newPrevious(node *plan.Previous, rows *state.Spool) flow.Operator {
	return flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error {
		return rows.Each(func(batch *vector.Batch) error { return emit(batch.WithColumns(batch.Pick(node.Places))) })
	})
}
