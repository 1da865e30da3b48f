package exec

import (
	"errors"
	"math"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// limit passes on the rows numbered from first to end-1, and then stops its input for good.
type limit struct {
	input      flow.Operator
	first, end int64
	seen       *int64
	// retirements give up the streams below, so that an endless query can end.
	retirements []func()
	// met is the error that stops the input. Each limit has its own, to tell it from that of a limit further up.
	met error
}

func newLimit(env *flow.Env, node *plan.Limit, input flow.Operator, retirements []func()) *limit {
	l := &limit{
		input: input, first: node.Offset, end: math.MaxInt64, retirements: retirements, met: errors.New("limit met"),
	}
	if node.Count != plan.NoLimit && node.Count <= l.end-node.Offset {
		l.end = node.Offset + node.Count
	}
	l.seen = flow.Counter(env.Scope, "seen")
	return l
}

func (l *limit) Run(step *flow.Step, emit vector.Emit) error {
	if *l.seen < l.end {
		err := l.input.Run(step, func(batch *vector.Batch) error { return l.take(batch, emit) })
		if !errors.Is(err, l.met) {
			return err
		}
	}
	for _, retire := range l.retirements {
		retire()
	}
	return nil
}

func (l *limit) take(batch *vector.Batch, emit vector.Emit) error {
	length := int64(batch.Len)
	from, to := min(max(l.first-*l.seen, 0), length), min(l.end-*l.seen, length)
	*l.seen += length
	if err := emit(batch.Slice(int(from), int(to))); err != nil || *l.seen < l.end {
		return err
	}
	return l.met
}
