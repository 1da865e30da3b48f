package window

import (
	"cmp"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

const timeKeyBytes = 8

// sessions holds rows until their session closes, and then emits them by time. Sessions that touch
// merge, so one closes only when the watermark has passed its end: a row at the very end is still on
// time, and would extend it. Over bounded rows, all close at the end.
//
// Nearly every row lengthens the last session of its partition or starts the next, so that session is one value of a
// hash map, with its rows while they are few. Lengthening it moves no timer: a check at its former end does. All
// other sessions are in sorted maps, as every session of storage format 1 is.
type sessions struct {
	env       *flow.Env
	node      *plan.Window
	input     flow.Operator
	times     timeColumn
	partition []int
	gap       int64

	latest   *state.Map       // partition -> latestSession
	checks   *flow.Timers     // a latest session's time to be checked, partition
	rows     *state.SortedMap // partition, time, arrival -> row
	open     *state.SortedMap // partition, end -> start
	due      *flow.Timers     // end, partition -> start, or a latestSession that is about to close
	arrivals *int64

	step      *flow.Step
	out       *flow.Output
	watermark flow.Watermark
	closed    int64 // the sessions that end below this have been emitted
	rise      int   // of the watermark, at which the last of them closed
	// Buffers. checked has partitions, and checkedAt the times of their checks.
	key, value, row []byte
	inline          []timedRow
	checked         *vector.Vector
	checkedAt       []int64
}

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
		Locate: map[string]func(key, value []byte) []byte{
			"due": flow.After(flow.TimerIDAt), "checks": flow.After(flow.TimerIDAt),
		},
	}, input)
}

func openSessions(env *flow.Env, node *plan.Window, input flow.Operator) (flow.Operator, error) {
	s := &sessions{
		env: env, node: node, input: flow.Gathered(env, input),
		times: newTimeColumn(node.Input, node.Time), gap: node.Size.Microseconds(),
		partition: plan.Indexes(node.Input.Columns(), node.Partition), arrivals: flow.Counter(env.Scope, "arrivals"),
		checked: vector.New(types.Bytes, 0),
	}
	var errs [5]error
	s.rows, errs[0] = env.Scope.SortedMap("rows")
	s.open, errs[1] = env.Scope.SortedMap("open")
	s.due, errs[2] = flow.NewTimers(env, "due")
	s.latest, errs[3] = env.Scope.Map("latest")
	s.checks, errs[4] = flow.NewTimers(env, "checks")
	return s, errors.Join(errs[:]...)
}

func (s *sessions) Run(step *flow.Step, emit vector.Emit) error {
	s.step, s.out = step, flow.NewOutput(plan.Types(s.node.Columns()), emit)
	if s.node.Streaming {
		s.watermark = step.Watermark(s.node.Input.Props().Clock)
	} else {
		s.watermark = flow.Watermark{Start: flow.BeforeTime, Rises: []flow.Rise{{To: flow.AfterTime}}}
	}
	s.closed, s.rise = s.watermark.Start, 0
	met := s.watermark.Follow()
	if err := s.input.Run(step, func(batch *vector.Batch) error { return s.add(batch, &met) }); err != nil {
		return err
	}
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
	err = flow.EachPrefetched(s.latest, partition, batch.Len, func(row int) error {
		t, watermark := times[row], flow.BeforeTime
		if s.node.Streaming {
			watermark = met.Before(batch.Positions[row])
		}
		if t < watermark {
			if err := s.closeBefore(watermark); err != nil {
				return err
			}
		}
		s.key = vector.AppendKey(s.key[:0], partition, row)
		s.row = vector.AppendRow(s.row[:0], batch.Columns, row)
		isOpen, err := s.addRow(t, watermark)
		if err == nil && !isOpen {
			err = leaveOut(s.env, s.step, batch.Positions[row])
		}
		if err == nil && (row+1)%vector.BatchRows == 0 {
			err = s.trim()
		}
		return err
	})
	return cmp.Or(err, s.trim())
}

func (s *sessions) trim() error {
	return errors.Join(s.latest.Trim(), s.checks.Trim(), s.rows.Trim(), s.open.Trim(), s.due.Trim())
}

// addRow adds s.row to its session in the partition s.key, and reports whether that is open.
func (s *sessions) addRow(t, watermark int64) (bool, error) {
	stored, found, err := s.latest.Get(s.key)
	switch latest := latestSession(stored); {
	case err != nil:
		return false, err
	case !found:
	case latest.time(startAt) <= t && t <= latest.time(endAt):
		s.addToLatest(append(s.value[:0], latest...), t)
		return true, nil
	default:
		isLater := t > latest.time(endAt)
		s.demote(latest)
		if isLater {
			s.startLatest(t, t+s.gap, false, t)
			return true, nil
		}
	}
	return s.merge(t, watermark)
}

// startLatest makes a session the latest of the partition s.key, and adds s.row to it.
func (s *sessions) startLatest(start, end int64, rowsStored bool, t int64) {
	s.checks.Set(end, s.key, nil)
	s.addToLatest(appendLatest(s.value[:0], start, end, rowsStored), t)
}

// merge is addRow for a partition whose sessions are all in the sorted maps. It merges the row's own session with
// those that it touches.
func (s *sessions) merge(t, watermark int64) (bool, error) {
	start, end, isLatest := t, t+s.gap, true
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
	for _, old := range touched[:count] {
		s.open.Delete(s.at(old))
		s.due.Cancel(old, s.key)
	}
	if isLatest {
		s.startLatest(start, end, count > 0, t)
	} else {
		s.storeSession(start, end)
		s.storeRow(t, s.row)
	}
	return true, nil
}

// storeSession adds a session of the partition s.key to the sorted maps.
func (s *sessions) storeSession(start, end int64) {
	value := vector.AppendIntKey(make([]byte, 0, timeKeyBytes), start)
	s.open.Put(s.at(end), value)
	s.due.Set(end, s.key, value)
}

// storeRow adds a row of the partition s.key to the sorted map.
func (s *sessions) storeRow(t int64, row []byte) {
	s.rows.Put(vector.AppendIntKey(s.at(t), *s.arrivals), row)
	*s.arrivals++
}

// at returns the partition s.key followed by a time, with room for another number, until the next call.
func (s *sessions) at(t int64) []byte {
	s.key = slices.Grow(s.key, 2*timeKeyBytes)
	return vector.AppendIntKey(s.key, t)
}

// closeBefore emits the sessions that end below a watermark.
func (s *sessions) closeBefore(watermark int64) error {
	if watermark <= s.closed {
		return nil
	}
	s.closed = watermark
	if err := s.checkBefore(watermark); err != nil {
		return err
	}
	return s.due.FireBelow(watermark, s.close)
}

// close emits a session that is due.
func (s *sessions) close(end int64, partition, value []byte) error {
	partition = slices.Clip(partition)
	if len(value) == timeKeyBytes {
		s.open.Delete(vector.AppendIntKey(partition, end))
		return errors.Join(s.emitStored(partition, vector.IntKey(value), end), s.open.Trim())
	}
	latest := latestSession(value)
	if latest.rowsStored() {
		return s.emitStored(partition, latest.time(startAt), end)
	}
	s.inline = latest.appendRows(s.inline[:0])
	for _, r := range s.inline {
		if err := s.emit(r.row, latest.time(startAt), end); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions) emitStored(partition []byte, start, end int64) error {
	rows := state.Range{From: vector.AppendIntKey(partition, start), To: vector.AppendIntKey(partition, end)}
	return flow.Drain(s.rows, rows, func(_, row []byte) error { return s.emit(row, start, end) })
}

func (s *sessions) emit(row []byte, start, end int64) error {
	added := [...]int64{start, end, lastInstant(end)}
	width := len(s.out.Columns) - len(added)
	vector.DecodeRow(s.out.Columns[:width], row)
	for i, value := range added {
		s.out.Columns[width+i].AppendInt(value)
	}
	if s.node.Streaming {
		// Sessions close in order of their ends, so each search goes on from the last.
		for s.watermark.Rises[s.rise].To <= end {
			s.rise++
		}
		s.out.Positions = append(s.out.Positions, s.watermark.Rises[s.rise].At)
	}
	s.out.EndRow(vector.Insert)
	return s.out.FlushIfFull()
}
