package exec

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/keyset"
	"github.com/streamsql/streamsql/exec/join"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// links connect bounded operators that are not parent and child, by the numbers in their nodes. Those of one root
// replace those of the root before.
type links struct {
	keys        map[int]*keyset.Slot
	definitions map[int]*definition
	// rounds has the rows of each recursion's last round, and invariants the parts of its step that do not read them.
	rounds     map[int]*state.Spool
	invariants map[plan.Node]*definition
}

// declare makes what a node shares with those below it, before they are built.
func (l *links) declare(node plan.Node) {
	if l.keys == nil {
		l.keys, l.definitions = map[int]*keyset.Slot{}, map[int]*definition{}
		l.rounds, l.invariants = map[int]*state.Spool{}, map[plan.Node]*definition{}
	}
	switch node := node.(type) {
	case *plan.With:
		l.definitions[node.Number] = &definition{columns: node.Definition.Columns()}
	case *plan.Join:
		for _, key := range node.Keys {
			if key.Filter != 0 {
				l.keys[key.Filter] = &keyset.Slot{}
			}
		}
	}
}

func (l *links) keysFor(scan *plan.Scan) (slots []*keyset.Slot) {
	for _, filter := range scan.KeyFilters {
		slots = append(slots, l.keys[filter.Number])
	}
	return slots
}

// newOperator builds the operators that only bounded nodes have, and leaves the rest to the function of that name.
func (l *links) newOperator(env *flow.Env, node plan.Node, inputs []flow.Operator) (flow.Operator, error) {
	if node.Props().Streaming {
		return newOperator(env, node, inputs)
	}
	switch node := node.(type) {
	case *plan.With:
		defined := l.definitions[node.Number]
		defined.env, defined.operator = env, inputs[0]
		return inputs[1], nil
	case *plan.Reuse:
		return l.definitions[node.Number].reuse(node.Sources), nil
	case *plan.Previous:
		return newPrevious(node, l.rounds[node.Number]), nil
	case *plan.Join:
		slots := make([]*keyset.Slot, len(node.Keys))
		for i, key := range node.Keys {
			slots[i] = l.keys[key.Filter]
		}
		return join.NewBounded(env, node, inputs[0], inputs[1], slots)
	default:
		return newOperator(env, node, inputs)
	}
}

// definition is the first input of a With, or an invariant. Its first use runs it, and keeps its rows in a spool.
type definition struct {
	columns  []*expr.Column
	env      *flow.Env
	operator flow.Operator
	rows     *state.Spool
}

func (d *definition) reuse(columns []*expr.Column) flow.Operator {
	places := plan.Indexes(d.columns, columns)
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		if d.rows == nil {
			d.rows = d.env.Scope.NewSpool(state.SpoolOptions{})
			if err := d.operator.Run(step, d.rows.Append); err != nil {
				return err
			}
		}
		return d.rows.Each(func(batch *vector.Batch) error { return emit(batch.WithColumns(batch.Pick(places))) })
	})
}
