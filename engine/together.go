package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/sql"
)

// onlyInsertsFollow reports whether the rest of a script may run beside an endless job: inserts, and between
// them what chooses their settings and their database.
func onlyInsertsFollow(rest sql.Script) bool {
	endsInInsert := false
	for rest.More() {
		node, err := rest.Next()
		if err != nil {
			return false
		}
		switch node.(type) {
		case *ast.Insert, *ast.StatementSet:
			endsInInsert = true
		case *ast.Set, *ast.Reset, *ast.Use:
			endsInInsert = false
		default:
			return false
		}
	}
	return endsInInsert
}

func blocks(outcome Outcome) bool {
	_, refused := errors.AsType[job.BlocksError](outcome.Err)
	return refused
}

// runTogether runs an endless job, and the rest of its script beside it. A statement that ends is waited for, as
// ever. A failure stops all the jobs, each with a checkpoint. It returns the outcomes once they all have ended.
func (s *Session) runTogether(
	ctx context.Context, script Script, first ast.Statement, rest *sql.Script, args []expr.Argument,
) []Outcome {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var running sync.WaitGroup
	var outcomes []*Outcome
	for next := first; ; {
		outcome, one, node, begun := new(Outcome), script, next, make(chan struct{})
		outcomes = append(outcomes, outcome)
		running.Go(func() {
			started := sync.OnceFunc(func() { close(begun) })
			defer started()
			*outcome = s.runBeside(ctx, one, node, started)
			if outcome.Err != nil {
				stop()
			}
		})
		<-begun
		if ctx.Err() != nil || !rest.More() {
			break
		}
		next, _ = rest.Next() // onlyInsertsFollow has parsed it
		script.Args, args = cut(args, next.Origin().Params, !rest.More())
	}
	running.Wait()
	return withOneFailure(outcomes, rest)
}

// runBeside runs a statement. If that is an endless job, it calls started once the job has its plan.
func (s *Session) runBeside(ctx context.Context, script Script, node ast.Statement, started func()) Outcome {
	script.Continued = true
	outcome := s.runOne(ctx, script, node, (*statement).execute)
	if !blocks(outcome) {
		return outcome
	}
	script.Continued, script.started = false, started
	return s.runOne(ctx, script, node, (*statement).execute)
}

// withOneFailure returns the successes and then one failure, if there is any: the one that stopped the others,
// unless all were interrupted.
func withOneFailure(all []*Outcome, script *sql.Script) (outcomes []Outcome) {
	var failure Outcome
	for _, outcome := range all {
		if outcome.Err == nil {
			outcomes = append(outcomes, *outcome)
			continue
		}
		failure.Changed += outcome.Changed
		if failure.Err == nil || errors.Is(failure.Err, context.Canceled) {
			failure.Statement, failure.Err = outcome.Statement, script.Locate(outcome.Err)
		}
	}
	if failure.Err == nil {
		return outcomes
	}
	return append(outcomes, failure)
}
