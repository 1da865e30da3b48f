package flow

import (
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Timers is a queue of values that wait for event time. It spills and is checkpointed.
//
// A timer is named by its time and an id of the caller's choice. Timers fire in order of time, and
// then of their ids' bytes. The stored key is the time followed by the id.
type Timers struct {
	queue *state.SortedMap
	// earliest is at most the time of every timer. It saves a search when nothing is due, and lets a
	// search start after the timers that have been deleted.
	earliest int64
	key      []byte
}

// TimerIDAt is the place of a timer's id in its stored key.
const TimerIDAt = 8

// NewTimers opens the queue that has a name in the operator's scope.
func NewTimers(env *Env, name string) (*Timers, error) {
	queue, err := env.Scope.SortedMap(name)
	return &Timers{queue: queue, earliest: BeforeTime}, err
}

func (t *Timers) keyOf(time int64, id []byte) []byte {
	t.key = append(vector.AppendIntKey(t.key[:0], time), id...)
	return t.key
}

// Set adds a timer, or replaces its value. It copies id and value.
func (t *Timers) Set(time int64, id, value []byte) {
	t.earliest = min(t.earliest, time)
	t.queue.Put(t.keyOf(time, id), value)
}

// Cancel removes a timer, if it is set.
func (t *Timers) Cancel(time int64, id []byte) { t.queue.Delete(t.keyOf(time, id)) }

// Trim spills the queue if it holds too much. Call it after each batch that set timers.
func (t *Timers) Trim() error { return t.queue.Trim() }

// FireBelow removes the timers whose times are below a limit, and visits them in order. The slices are
// valid during the call of visit, which may set only timers that are not below the limit.
func (t *Timers) FireBelow(limit int64, visit func(time int64, id, value []byte) error) error {
	if limit <= t.earliest {
		return nil
	}
	due := state.Range{From: vector.AppendIntKey(nil, t.earliest), To: vector.AppendIntKey(nil, limit)}
	t.earliest = limit
	return Drain(t.queue, due, func(key, value []byte) error {
		return visit(vector.IntKey(key), key[TimerIDAt:], value)
	})
}

// FireInTurn is FireBelow for timers without values, and for a visit that may set any timer that is later than its
// own. It finds out at once that nothing is due. id is valid until a timer is set.
func (t *Timers) FireInTurn(limit int64, visit func(time int64, id []byte) error) error {
	for t.earliest < limit {
		first, _, err := t.queue.First(state.Range{From: t.keyOf(t.earliest, nil)})
		if first == nil {
			t.earliest = AfterTime
			return err
		}
		t.earliest = vector.IntKey(first)
		if t.earliest >= limit {
			break
		}
		t.key = append(t.key[:0], first...)
		t.queue.Delete(t.key)
		if err := visit(t.earliest, t.key[TimerIDAt:]); err != nil {
			return err
		}
	}
	return nil
}

// FireReached is FireBelow for the timers whose times a step's watermark reaches. It gives visit the
// position at which that happened.
func (t *Timers) FireReached(watermark Watermark, visit func(at vector.Position, id, value []byte) error) error {
	return t.FireBelow(Shift(watermark.End(), 1), func(time int64, id, value []byte) error {
		return visit(watermark.Reaches(time), id, value)
	})
}

// Each visits the timers in order, and leaves them set. The value is valid during the call of visit.
func (t *Timers) Each(visit func(time int64, value []byte) error) error {
	return EachEntry(t.queue, func(key, value []byte) error { return visit(vector.IntKey(key), value) })
}
