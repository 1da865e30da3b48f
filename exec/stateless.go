package exec

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// eachBatch is an operator that maps each input batch to one output batch, which may be empty.
func eachBatch(input flow.Operator, apply func(*flow.Step, *vector.Batch) (*vector.Batch, error)) flow.Operator {
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return input.Run(step, func(batch *vector.Batch) error {
			result, err := apply(step, batch)
			if err != nil {
				return err
			}
			return emit(result)
		})
	})
}

// onWorkers is eachBatch for a function that is safe for concurrent use, and costs enough to run on all workers.
func onWorkers(env *flow.Env, input flow.Operator, apply func(*vector.Batch) (*vector.Batch, error)) flow.Operator {
	return spreadable(env, input, apply, flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		relay := flow.NewRelay(env, emit)
		return relay.Finish(input.Run(step, func(batch *vector.Batch) error {
			return relay.Submit(batch.Len, func() (*vector.Batch, error) { return apply(batch) })
		}))
	}))
}

// spreadable lets the workers that make an input's bounded rows apply a function to them, in operator's place.
func spreadable(
	env *flow.Env, input flow.Operator, apply func(*vector.Batch) (*vector.Batch, error), operator flow.Operator,
) flow.Operator {
	return flow.Staged(env, operator, input, func(batch *vector.Batch, emit vector.Emit) error {
		result, err := apply(batch)
		if err != nil {
			return err
		}
		return emit(result)
	})
}

func newFilter(env *flow.Env, node *plan.Filter, input flow.Operator) (flow.Operator, error) {
	if node.Remembers() {
		return newRememberingFilter(env, node, input)
	}
	condition, err := expr.Compile(node.Condition, node.Input.Columns(), env.Functions)
	if err != nil {
		return nil, err
	}
	return onWorkers(env, input, func(batch *vector.Batch) (*vector.Batch, error) {
		return keepMatching(batch, condition)
	}), nil
}

func keepMatching(batch *vector.Batch, condition *expr.Program) (*vector.Batch, error) {
	kept, err := condition.Select(batch)
	if err != nil || len(kept) == batch.Len {
		return batch, err
	}
	return batch.Take(kept), nil
}

func newProject(env *flow.Env, node *plan.Project, input flow.Operator) (flow.Operator, error) {
	if len(node.Remembered()) > 0 {
		return newRememberingProject(env, node, input)
	}
	return newProjection(env, node.Input.Columns(), node.Exprs, input)
}

func newProjection(
	env *flow.Env, layout []*expr.Column, exprs []expr.Expr, input flow.Operator,
) (flow.Operator, error) {
	programs, err := compileAll(exprs, layout, env.Functions)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(exprs, makesText) {
		return inPieces(env, input, programs), nil
	}
	apply := func(batch *vector.Batch) (*vector.Batch, error) { return project(batch, programs) }
	if slices.ContainsFunc(exprs, computes) {
		return onWorkers(env, input, apply), nil
	}
	inLine := eachBatch(input, func(_ *flow.Step, batch *vector.Batch) (*vector.Batch, error) { return apply(batch) })
	return spreadable(env, input, apply, inLine), nil
}

func compileAll(exprs []expr.Expr, layout []*expr.Column, env expr.Env) ([]*expr.Program, error) {
	programs := make([]*expr.Program, len(exprs))
	for i, e := range exprs {
		program, err := expr.Compile(e, layout, env)
		if err != nil {
			return nil, err
		}
		programs[i] = program
	}
	return programs, nil
}

func project(batch *vector.Batch, programs []*expr.Program) (*vector.Batch, error) {
	columns := make([]*vector.Vector, len(programs))
	for i, program := range programs {
		var err error
		columns[i], err = program.Eval(batch)
		if err != nil {
			return nil, err
		}
	}
	return batch.WithColumns(columns), nil
}

func computes(e expr.Expr) bool {
	_, isColumn := e.(*expr.Column)
	return !isColumn
}

func makesText(e expr.Expr) bool {
	return computes(e) && (e.Type().Storage() == types.StoreBytes || e.Type().Holds(types.Type.IsCollection))
}

// inPieces projects as many rows at a time as made a batch last time, starting with one, so that a
// batch of short rows does not turn into gigabytes of text.
func inPieces(env *flow.Env, input flow.Operator, programs []*expr.Program) flow.Operator {
	rows := 1
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		relay := flow.NewRelay(env, func(piece *vector.Batch) error {
			rows = min(8*rows, max(vector.BatchBytes*piece.Len/int(piece.Size()), 1))
			return emit(piece)
		})
		return relay.Finish(input.Run(step, func(batch *vector.Batch) error {
			for from := 0; from < batch.Len; {
				piece := batch.Slice(from, min(from+rows, batch.Len))
				from += piece.Len
				err := relay.Submit(piece.Len, func() (*vector.Batch, error) { return project(piece, programs) })
				if err != nil {
					return err
				}
			}
			return nil
		}))
	})
}

func newDropLate(env *flow.Env, input flow.Operator) flow.Operator {
	return eachBatch(input, func(step *flow.Step, batch *vector.Batch) (*vector.Batch, error) {
		next, _ := slices.BinarySearch(step.Late, batch.Positions[0])
		late := step.Late[next:]
		if len(late) == 0 || late[0] > batch.Positions[batch.Len-1] {
			return batch, nil
		}
		kept := make([]int32, 0, batch.Len)
		for row, at := range batch.Positions {
			for len(late) > 0 && late[0] < at {
				late = late[1:]
			}
			if len(late) == 0 || late[0] != at {
				kept = append(kept, int32(row))
			} else if err := step.LeaveOut(at); err != nil {
				return nil, err
			}
		}
		env.Actuals.LateRows += int64(batch.Len - len(kept))
		return batch.Take(kept), nil
	})
}

func newToStream(input flow.Operator) flow.Operator {
	atStart := eachBatch(input, func(_ *flow.Step, batch *vector.Batch) (*vector.Batch, error) {
		return &vector.Batch{Len: batch.Len, Columns: batch.Columns, Positions: make([]vector.Position, batch.Len)}, nil
	})
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		if !step.First {
			return nil
		}
		return atStart.Run(step, emit)
	})
}

func newValues(env *flow.Env, node *plan.Values) flow.Operator {
	columns := plan.Types(node.Output)
	return flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error {
		batch := vector.NewBatch(columns, min(node.Rows, vector.BatchRows))
		for row := range node.Rows {
			for i, column := range node.Data {
				if e := column.Computed[row]; e == nil {
					batch.Columns[i].AppendRange(column.Constants, row, row+1)
				} else if err := appendResult(batch.Columns[i], e, env.Functions); err != nil {
					return err
				}
			}
			batch.EndRow(vector.Insert)
			if batch.Full() {
				if err := emit(batch); err != nil {
					return err
				}
				batch = batch.Empty(batch.Len)
			}
		}
		return emit(batch)
	})
}

func appendResult(column *vector.Vector, e expr.Expr, functions expr.Env) error {
	program, err := expr.Compile(e, nil, functions)
	if err != nil {
		return err
	}
	result, err := program.Eval(&vector.Batch{Len: 1})
	if err != nil {
		return err
	}
	column.AppendRange(result, 0, 1)
	return nil
}
