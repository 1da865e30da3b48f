package flow

import (
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
)

// Stage does some work on bounded rows and emits what follows from them. It is safe for concurrent use.
type Stage func(batch *vector.Batch, emit vector.Emit) error

// PassOn is the Stage that does nothing.
func PassOn(batch *vector.Batch, emit vector.Emit) error { return emit(batch) }

// Then returns the stage that gives what s emits to next.
func (s Stage) Then(next Stage) Stage {
	return func(batch *vector.Batch, emit vector.Emit) error {
		return s(batch, func(result *vector.Batch) error { return next(result, emit) })
	}
}

// Spreader is a bounded operator that makes its rows on the workers, and can do its consumer's work there too.
// A worker thus takes some rows through a run of filters, projections and probes while they are in its cache.
type Spreader interface {
	Operator
	// Spread is Run, with each batch going through next. What that emits is emitted in order, on the
	// caller's goroutine.
	Spread(step *Step, next Stage, emit vector.Emit) error
}

// Spread runs a bounded input, and has all workers take its batches through a stage.
func Spread(env *Env, input Operator, step *Step, stage Stage, emit vector.Emit) error {
	if spreader, ok := input.(Spreader); ok {
		return spreader.Spread(step, stage, emit)
	}
	return HandOut(env, func(submit vector.Emit) error { return input.Run(step, submit) }, stage, emit)
}

// HandOut has all workers take the batches that produce gives through a stage.
func HandOut(env *Env, produce func(vector.Emit) error, stage Stage, emit vector.Emit) error {
	// A task is long enough to be worth waking a worker for, and is taken in runs that fit its cache.
	const taskRows, runRows = 32 << 10, 8 << 10
	workers := parallel.NewStreams(env.Settings.Workers, emit)
	defer workers.Abandon()
	err := produce(func(batch *vector.Batch) error {
		return inRuns(batch, taskRows, func(task *vector.Batch) error {
			return workers.Submit(func(give func(*vector.Batch) error) error {
				return inRuns(task, runRows, func(run *vector.Batch) error { return stage(run, give) })
			})
		})
	})
	if err != nil {
		return err
	}
	return workers.Drain()
}

// inRuns cuts a batch into equal runs of at most so many rows.
func inRuns(batch *vector.Batch, most int, emit vector.Emit) error {
	runs := (batch.Len + most - 1) / most
	for i := range runs {
		if err := emit(batch.Slice(i*batch.Len/runs, (i+1)*batch.Len/runs)); err != nil {
			return err
		}
	}
	return nil
}

// Staged makes a Spreader of an operator that does no more than take its input's batches through a stage.
func Staged(env *Env, operator, input Operator, stage Stage) Spreader {
	return staged{operator, env, input, stage}
}

type staged struct {
	Operator
	env   *Env
	input Operator
	stage Stage
}

func (s staged) Spread(step *Step, next Stage, emit vector.Emit) error {
	return Spread(s.env, s.input, step, s.stage.Then(next), emit)
}
