package exec

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/join"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// tableFunction joins each input row to the rows that a function gives for it. However many those are, it holds
// only a batch of them at a time.
type tableFunction struct {
	env      *flow.Env
	node     *plan.TableFunction
	function expr.TableFunction
	call     *expr.Call
	args     []*expr.Program
	kept     []int
	// condition is nil if there is none.
	condition *expr.Program
}

func (b *builder) findTableFunction(node *plan.TableFunction) (expr.TableFunction, error) {
	if node.Lookup != nil {
		return b.sources.Lookup(node.Lookup)
	}
	function, ok := expr.FindTableFunction(node.Name)
	if !ok {
		return function, fmt.Errorf("unknown table function %s", node.Name)
	}
	return function, nil
}

func (b *builder) tableFunction(env *flow.Env, node *plan.TableFunction, input flow.Operator) (flow.Operator, error) {
	if node.Remembers() {
		return join.NewUpdatingLookup(env, node.Columns(), node.Outer, input, b.fetchedLookup(env, node))
	}
	function, err := b.findTableFunction(node)
	if err != nil {
		return nil, err
	}
	layout := node.Input.Columns()
	t := &tableFunction{
		env: env, node: node, function: function, call: node.Call(), kept: plan.Indexes(layout, node.Kept),
		args: make([]*expr.Program, len(node.Args)),
	}
	for i := 0; i < len(t.args) && err == nil; i++ {
		t.args[i], err = expr.Compile(node.Args[i], layout, env.Functions)
	}
	if node.Condition != nil && err == nil {
		t.condition, err = expr.Compile(node.Condition, node.Columns(), env.Functions)
	}
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return input.Run(step, func(batch *vector.Batch) error { return t.expand(batch, emit) })
	}), err
}

// fetchedLookup looks rows up by fetching them.
func (b *builder) fetchedLookup(env *flow.Env, node *plan.TableFunction) join.OpenLookup {
	return func(left flow.Operator, carried []*expr.Column, paired *expr.Column) (
		flow.Operator, []*expr.Column, error,
	) {
		inner := *node
		inner.Input = &plan.Values{Leaf: plan.Leaf{Output: slices.Concat(node.Input.Columns(), carried)}}
		inner.Kept, inner.Outer, inner.Ordinality = slices.Concat(node.Kept, carried), true, paired
		lookup, err := b.tableFunction(env, &inner, left)
		return lookup, inner.Columns(), err
	}
}

func (t *tableFunction) expand(batch *vector.Batch, emit vector.Emit) error {
	args, err := project(batch, t.args)
	if err != nil {
		return err
	}
	e := &expansion{tableFunction: t, input: batch.WithColumns(batch.Pick(t.kept)), emit: emit, numbered: -1}
	e.most = vector.RowsPerBatch(e.input.WidestRow())
	err = t.function.Expand(t.call, t.env.Functions, args.Columns, batch.Len, e.add)
	if err != nil || !t.node.Outer {
		return err
	}
	return e.emitPadded(vector.NewBatch(plan.Types(t.node.Made()), 0), nil, nil, int32(batch.Len))
}

// expansion makes the output of one input batch.
type expansion struct {
	*tableFunction
	// input has the columns that go on. So many copies of its rows make a batch.
	input *vector.Batch
	most  int
	emit  vector.Emit
	// ordinal is the number of the last result, which was for the input row numbered.
	numbered int32
	ordinal  int64
	// unmatched is the first input row after the last that has been emitted.
	unmatched int32
}

// add is an expr.EmitRows.
func (e *expansion) add(sources []int32, columns []*vector.Vector) error {
	results := &vector.Batch{Len: len(sources), Columns: columns}
	if e.node.Ordinality != nil {
		results.Columns = append(slices.Clip(columns), e.number(sources))
	}
	for from := 0; from < results.Len; from += e.most {
		to := min(from+e.most, results.Len)
		if err := e.addPiece(sources[from:to], results.Slice(from, to)); err != nil {
			return err
		}
	}
	return e.env.Context.Err()
}

func (e *expansion) number(sources []int32) *vector.Vector {
	ordinals := make([]int64, len(sources))
	for i, source := range sources {
		if source != e.numbered {
			e.numbered, e.ordinal = source, 0
		}
		e.ordinal++
		ordinals[i] = e.ordinal
	}
	return vector.FromInts(ordinals)
}

func (e *expansion) addPiece(sources []int32, results *vector.Batch) (err error) {
	if !e.node.Outer {
		return e.emit(e.joined(sources, results))
	}
	var matches []int32
	if e.condition != nil {
		matches, err = e.condition.Select(e.joined(sources, results))
		if err != nil {
			return err
		}
	} else {
		matches = make([]int32, len(sources))
		for i := range matches {
			matches[i] = int32(i)
		}
	}
	return e.emitPadded(results, sources, matches, 0)
}

func (e *expansion) joined(sources []int32, results *vector.Batch) *vector.Batch {
	output := e.input.Take(sources)
	output.Columns = append(output.Columns, results.Columns...)
	return output
}

// emitPadded emits the results that match. Among them it pads each input row that has none, and after them
// those before end.
func (e *expansion) emitPadded(results *vector.Batch, sources, matches []int32, end int32) error {
	rows, picks := make([]int32, 0, len(matches)), make([]int32, 0, len(matches))
	padBefore := func(end int32) {
		for ; e.unmatched < end; e.unmatched++ {
			rows, picks = append(rows, e.unmatched), append(picks, vector.NullRow)
		}
	}
	for _, match := range matches {
		padBefore(sources[match])
		rows, picks, e.unmatched = append(rows, sources[match]), append(picks, match), sources[match]+1
	}
	padBefore(end)
	if len(rows) == 0 {
		return nil
	}
	return e.emit(e.joined(rows, results.Take(picks)))
}
