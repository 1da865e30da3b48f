package window

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// settler is an awaiter for rows that change. When a window closes it gives the rows that are left in it, in
// order of arrival. Equal rows come together, in the place of the first.
type settler struct {
	env     *flow.Env
	input   flow.Operator
	clock   plan.Clock
	ends    timeColumn
	columns []types.Type
	// held has each distinct encoded row, by its window's end and then its arrival.
	held *flow.Timers
	// copies has, by encoded row, its arrival and its number of copies, as two integer keys.
	copies   *state.Map
	arrivals *int64
	row      []byte
}

const arrivalBytes = 8

func newSettler(env *flow.Env, node *plan.AwaitWindow, input flow.Operator) (flow.Operator, error) {
	held, err := flow.NewTimers(env, "rows")
	if err != nil {
		return nil, err
	}
	copies, err := env.Scope.Map("copies")
	return &settler{
		env: env, input: input, clock: node.Input.Props().Clock, ends: newTimeColumn(node.Input, node.End),
		columns: plan.Types(node.Columns()), held: held, copies: copies, arrivals: flow.Counter(env.Scope, "arrivals"),
	}, err
}

func (s *settler) Run(step *flow.Step, emit vector.Emit) error {
	watermark := step.Watermark(s.clock)
	met := watermark.Follow()
	if err := s.input.Run(step, func(batch *vector.Batch) error { return s.hold(step, batch, &met) }); err != nil {
		return err
	}
	out := flow.NewOutput(s.columns, emit)
	err := s.held.FireReached(watermark, func(at vector.Position, _, row []byte) error {
		entry, _, err := s.copies.Get(row)
		if err != nil {
			return err
		}
		count := vector.IntKey(entry[arrivalBytes:])
		s.copies.Delete(row)
		for range count {
			vector.DecodeRow(out.Columns, row)
			out.EndChange(vector.Insert, at)
			if err := out.FlushIfFull(); err != nil {
				return err
			}
		}
		return s.copies.Trim()
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

func (s *settler) hold(step *flow.Step, batch *vector.Batch, met *flow.Follower) error {
	ends, err := s.ends.of(batch)
	if err != nil {
		return err
	}
	for row, end := range ends {
		if at := batch.Positions[row]; end > met.Before(at) {
			s.row = vector.AppendRow(s.row[:0], batch.Columns, row)
			err = s.count(end, batch.Kind(row).Retracts())
		} else {
			err = s.skip(step, at)
		}
		if err != nil {
			return err
		}
	}
	if err := s.copies.Trim(); err != nil {
		return err
	}
	return s.held.Trim()
}

// skip leaves out a change in a closed window. It can report only one whose source row is itself late, which
// an update that moves a row out of that window is not.
func (s *settler) skip(step *flow.Step, at vector.Position) error {
	if _, late := slices.BinarySearch(step.Late, at); late {
		return leaveOut(s.env, step, at)
	}
	s.env.Actuals.LateRows++
	return nil
}

// count adds a copy of s.row, or takes one away if there is one.
func (s *settler) count(end int64, retracts bool) error {
	entry, found, err := s.copies.Get(s.row)
	if err != nil || retracts && !found {
		return err
	}
	arrival, copies := *s.arrivals, int64(0)
	if found {
		arrival, copies = vector.IntKey(entry), vector.IntKey(entry[arrivalBytes:])
	}
	id := vector.AppendIntKey(make([]byte, 0, 2*arrivalBytes), arrival)
	switch {
	case retracts && copies == 1:
		s.held.Cancel(end, id)
		s.copies.Delete(s.row)
	case retracts:
		s.copies.Put(s.row, vector.AppendIntKey(id, copies-1))
	case found:
		s.copies.Put(s.row, vector.AppendIntKey(id, copies+1))
	default:
		s.held.Set(end, id, s.row)
		s.copies.Put(s.row, vector.AppendIntKey(id, 1))
		*s.arrivals++
	}
	return nil
}
