package window

import (
	"errors"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

const (
	timeKeyBytes = 8
	maxLatest    = 4096
)

// sessions holds rows until their session closes, and then emits them by time. Sessions that touch
// merge, so one closes only when the watermark has passed its end: a row at the very end is still on
// time, and would extend it. Over bounded rows, all close at the end.
type sessions struct {
	env       *flow.Env
	node      *plan.Window
	input     flow.Operator
	times     timeColumn
	partition []int
	gap       int64

	rows     *state.SortedMap // partition, time, arrival -> row
	open     *state.SortedMap // partition, end -> start
	due      *flow.Timers     // end, partition -> start
	arrivals *int64

	// latest has the last session of some partitions, so that a row that only lengthens it need not
	// touch open and due. It is empty between steps.
	latest map[string]*session

	step      *flow.Step
	out       *flow.Output
	watermark flow.Watermark
	closed    int64 // the sessions that end below this have been emitted
	// Buffers.
	key, value []byte
}

// session is an open session, which the stores know by storedEnd.
type session struct{ start, end, storedEnd int64 }

func newSessions(env *flow.Env, node *plan.Window, input flow.Operator) (flow.Operator, error) {
	open := func(env *flow.Env, input flow.Operator) (flow.Operator, error) { return openSessions(env, node, input) }
	if !node.Streaming {
		return open(env, input)
	}
	layout := node.Input.Columns()
	partition, endPlace := plan.Indexes(layout, node.Partition), len(layout)+1
	return flow.Shard(env, flow.Keyed{
		Input: plan.Types(layout), Key: partition, Open: open,
		Order: append([]int{endPlace}, partition...), Width: len(node.Columns()),
		Locate: map[string]func(key, value []byte) []byte{"due": flow.After(flow.TimerIDAt)},
	}, input)
}

func openSessions(env *flow.Env, node *plan.Window, input flow.Operator) (flow.Operator, error) {
	s := &sessions{
		env: env, node: node, input: input, times: newTimeColumn(node.Input, node.Time), gap: node.Size.Microseconds(),
		partition: plan.Indexes(node.Input.Columns(), node.Partition), arrivals: flow.Counter(env.Scope, "arrivals"),
		latest: map[string]*session{},
	}
	var errs [3]error
	s.rows, errs[0] = env.Scope.SortedMap("rows")
	s.open, errs[1] = env.Scope.SortedMap("open")
	s.due, errs[2] = flow.NewTimers(env, "due")
	return s, errors.Join(errs[:]...)
}

func (s *sessions) Run(step *flow.Step, emit vector.Emit) error {
	s.step, s.out = step, flow.NewOutput(plan.Types(s.node.Columns()), emit)
	if s.node.Streaming {
		s.watermark = step.Watermark(s.node.Input.Props().Clock)
	} else {
		s.watermark = flow.Watermark{Start: flow.BeforeTime, Rises: []flow.Rise{{To: flow.AfterTime}}}
	}
	s.closed = s.watermark.Start
	met := s.watermark.Follow()
	if err := s.input.Run(step, func(batch *vector.Batch) error { return s.add(batch, &met) }); err != nil {
		return err
	}
	s.flushAllLatest()
	if err := s.closeBefore(s.watermark.End()); err != nil {
		return err
	}
	return s.out.Flush()
}

func (s *sessions) add(batch *vector.Batch, met *flow.Follower) error {
	times, err := s.times.of(batch)
	if err != nil {
		return err
	}
	partition := batch.Pick(s.partition)
	for row, t := range times {
		watermark := flow.BeforeTime
		if s.node.Streaming {
			watermark = met.Before(batch.Positions[row])
		}
		if t < watermark {
			if err := s.closeBefore(watermark); err != nil {
				return err
			}
		}
		s.key = vector.AppendKey(s.key[:0], partition, row)
		isOpen, err := s.extend(t, watermark)
		if err == nil && !isOpen {
			err = leaveOut(s.env, s.step, batch.Positions[row])
		} else if err == nil {
			s.key = vector.AppendIntKey(vector.AppendIntKey(s.key, t), *s.arrivals)
			s.value = vector.AppendRow(s.value[:0], batch.Columns, row)
			s.rows.Put(s.key, s.value)
			*s.arrivals++
		}
		if err != nil {
			return err
		}
	}
	if len(s.latest) > maxLatest {
		s.flushAllLatest()
	}
	return errors.Join(s.rows.Trim(), s.open.Trim(), s.due.Trim())
}

// extend merges a row's own session with those it touches in the partition s.key, and reports
// whether the result is open.
func (s *sessions) extend(t, watermark int64) (bool, error) {
	start, end, isLatest := t, t+s.gap, true
	if latest := s.latest[string(s.key)]; latest != nil {
		if latest.start <= t && t <= latest.end {
			latest.end = max(latest.end, end)
			return true, nil
		}
		s.flushLatest(latest)
	}
	var touched [2]int64 // their ends; there are at most two, since each is at least a gap long
	count := 0
	err := s.open.Ascend(state.Range{Prefix: s.key, From: s.at(t)}, func(key, value []byte) bool {
		if vector.IntKey(value) > t+s.gap {
			isLatest = false
			return false
		}
		touched[count] = vector.IntKey(key[len(s.key):])
		start, end = min(start, vector.IntKey(value)), max(end, touched[count])
		count++
		return true
	})
	if err != nil || end < watermark {
		return false, err
	}
	s.replace(touched[:count], start, end)
	if isLatest {
		s.latest[string(s.key)] = &session{start, end, end}
	}
	return true, nil
}

// replace stores a session of the partition s.key in place of those with the given ends.
func (s *sessions) replace(ends []int64, start, end int64) {
	for _, old := range ends {
		s.open.Delete(s.at(old))
		s.due.Cancel(old, s.key)
	}
	s.value = vector.AppendIntKey(s.value[:0], start)
	s.open.Put(s.at(end), s.value)
	s.due.Set(end, s.key, s.value)
}

// flushLatest writes the latest session of the partition s.key to the stores, and forgets it.
func (s *sessions) flushLatest(latest *session) {
	delete(s.latest, string(s.key))
	if latest.end != latest.storedEnd {
		s.replace([]int64{latest.storedEnd}, latest.start, latest.end)
	}
}

func (s *sessions) flushAllLatest() {
	for partition, latest := range s.latest {
		s.key = append(s.key[:0], partition...)
		s.flushLatest(latest)
	}
}

// at returns the partition s.key followed by a time, until the next call.
func (s *sessions) at(t int64) []byte {
	s.key = slices.Grow(s.key, timeKeyBytes)
	return vector.AppendIntKey(s.key, t)
}

// closeBefore emits the sessions that end below a watermark.
func (s *sessions) closeBefore(watermark int64) error {
	if watermark <= s.closed {
		return nil
	}
	s.flushAllLatest()
	s.closed = watermark
	return s.due.FireBelow(watermark, func(end int64, partition, start []byte) error {
		return s.close(slices.Clip(partition), vector.IntKey(start), end)
	})
}

func (s *sessions) close(partition []byte, start, end int64) error {
	rows := state.Range{From: vector.AppendIntKey(partition, start), To: vector.AppendIntKey(partition, end)}
	s.open.Delete(rows.To)
	at, added := s.watermark.Passes(end), [...]int64{start, end, lastInstant(end)}
	err := flow.Drain(s.rows, rows, func(_, row []byte) error {
		width := len(s.out.Columns) - len(added)
		vector.DecodeRow(s.out.Columns[:width], row)
		for i, value := range added {
			s.out.Columns[width+i].AppendInt(value)
		}
		if s.node.Streaming {
			s.out.Positions = append(s.out.Positions, at)
		}
		s.out.EndRow(vector.Insert)
		return s.out.FlushIfFull()
	})
	return errors.Join(err, s.open.Trim())
}
