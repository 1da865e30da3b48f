package match

import (
	"errors"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// streaming is one shard's operator for a stream.
//
// A partition whose threads can end without a row has an alarm. With WITHIN that is at or before the time at which
// its oldest thread expires. Without, it is at the end of the input, for as long as a match waits. An alarm comes
// before the rows of its own time.
type streaming struct {
	*matcher
	input      flow.Operator
	rows       *encoder
	sequencer  *flow.Sequencer
	alarms     *flow.Timers
	partitions *state.Map
	saved      []byte

	// These are for the step under way.
	watermark flow.Watermark
	turn      flow.Turn
}

const (
	alarmsName = "alarms"
	// These start the IDs of turns.
	alarmTag, rowTag = 0, 1
)

func waitsForTies(node *plan.Match) bool { return len(node.Order) > 1 }

func newStreaming(env *flow.Env, node *plan.Match, input flow.Operator) (flow.Operator, error) {
	layout := node.Input.Columns()
	keyed := flow.Keyed{
		Input: plan.Types(layout), Key: plan.Indexes(layout, node.Partition),
		Locate: map[string]func(key, value []byte) []byte{alarmsName: flow.After(flow.TimerIDAt)},
		Open:   func(env *flow.Env, input flow.Operator) (flow.Operator, error) { return openShard(env, node, input) },
	}
	input = keyed.Sequence(env, input, len(node.Columns()), waitsForTies(node))
	return flow.Shard(env, keyed, input)
}

func openShard(env *flow.Env, node *plan.Match, input flow.Operator) (_ flow.Operator, err error) {
	s := &streaming{input: input, rows: newEncoder(node)}
	s.matcher, err = newMatcher(env, node, "threads")
	if err != nil {
		return nil, err
	}
	s.endRow = func() error { return s.turn.EndRow(s.out) }
	s.sequencer, err = flow.NewSequencer(env, waitsForTies(node))
	if err != nil {
		return nil, err
	}
	s.alarms, err = flow.NewTimers(env, alarmsName)
	if err != nil {
		return nil, err
	}
	s.partitions, err = env.Scope.Map("partitions")
	s.trimOthers = s.trimStores
	return s, err
}

func (s *streaming) trimStores() error { return errors.Join(s.partitions.Trim(), s.alarms.Trim()) }

func (s *streaming) Run(step *flow.Step, emit vector.Emit) error {
	if err := s.input.Run(step, s.hold); err != nil {
		return err
	}
	s.watermark = step.Watermark(s.node.Input.Props().Clock)
	s.out = flow.NewOutput(flow.WithTurns(plan.Types(s.node.Columns())), emit)
	if err := s.sequencer.Fire(s.watermark, s.takeRow); err != nil {
		return err
	}
	if err := s.alarms.FireInTurn(flow.Shift(s.watermark.End(), 1), s.ring); err != nil {
		return err
	}
	if err := s.out.Flush(); err != nil {
		return err
	}
	return s.trim()
}

func (s *streaming) hold(batch *vector.Batch) error {
	s.rows.bind(batch)
	for row := range batch.Len {
		time, key := s.rows.time(row), s.rows.partitionKey(row)
		s.sequencer.Hold(batch, row, time, key, s.rows.tieBreak(row), s.rows.content(row))
	}
	return s.sequencer.Trim()
}

func (s *streaming) takeRow(turn flow.Turn, key, content []byte) error {
	if err := s.alarms.FireInTurn(turn.Time+1, s.ring); err != nil {
		return err
	}
	turn.ID = append(append(s.turn.ID[:0], rowTag), turn.ID...)
	s.turn = turn
	if err := s.load(key); err != nil {
		return err
	}
	if err := s.take(turn.Time, content); err != nil {
		return err
	}
	return s.store()
}

func (s *streaming) ring(time int64, key []byte) error {
	s.turn = flow.Turn{At: s.watermark.Reaches(time), Time: time, ID: append(append(s.turn.ID[:0], alarmTag), key...)}
	err := s.load(key)
	if err != nil {
		return err
	}
	s.hasAlarm = false
	if time == flow.EndOfInput {
		err = s.finish(s.watermark.Before(s.turn.At))
	} else {
		err = s.expire(time)
	}
	if err != nil {
		return err
	}
	return s.store()
}

func (s *streaming) load(key []byte) error {
	saved, _, err := s.partitions.Get(key)
	s.open(key, saved)
	return err
}

// store sets the open partition's alarm and saves it, or deletes it if it has nothing left.
func (s *streaming) store() error {
	switch {
	case s.node.Within > 0 && !s.hasAlarm && !s.isEmpty():
		oldest, err := s.first()
		if err != nil {
			return err
		}
		s.hasAlarm = true
		s.alarms.Set(s.deadline(oldest), s.key, nil)
	case s.node.Within == 0 && !s.hasAlarm && s.waiting > 0:
		s.hasAlarm = true
		s.alarms.Set(flow.EndOfInput, s.key, nil)
	case s.node.Within == 0 && s.hasAlarm && s.waiting == 0:
		s.hasAlarm = false
		s.alarms.Cancel(flow.EndOfInput, s.key)
	}
	if s.isEmpty() && !s.hasAlarm {
		s.partitions.Delete(s.key)
		return s.handled(len(s.key))
	}
	s.saved = s.save(s.saved[:0])
	s.partitions.Put(s.key, s.saved)
	return s.handled(len(s.key) + len(s.saved))
}
