package join

import (
	"cmp"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// asofForward is the ASOF join by event time in which a row's partner is the next right row.
//
// Left rows wait in order of key and time. A right row is a timer, which a later one of the same key and time
// replaces. When the watermark passes it, it takes all of its key's earlier rows that still wait.
type asofForward struct {
	node   *plan.AsofJoin
	tagged *taggedInput
	// waiting has an entry for each left row: its key, a reason, its time and its arrival number.
	waiting *state.SortedMap
	// timers have a key and a reason for an id.
	timers    *flow.Timers
	arrivals  *int64
	leftWidth int

	watermark flow.Watermark
	output    *flow.Output
	entry     []byte
}

// These are the reasons for which rows stop waiting. At one time, a key's timers fire in this order.
const (
	partnerCame byte = iota
	toleranceRanOut
	// cannotMatch is for rows with a NULL key or time, which wait only for the watermark to move.
	cannotMatch
)

// afterReason is the length of the time and the arrival number that end the entry of a waiting row.
const afterReason = 2 * intKeyBytes

func newAsofForward(env *flow.Env, node *plan.AsofJoin, left, right flow.Operator) (flow.Operator, error) {
	tagged, width := asofInput(node, left, right), len(node.Columns())
	// The rows of one position are ordered by the time at which they were due, and then by key.
	columns := flow.WithTurns(plan.Types(node.Columns()))
	var shards []*asofForward
	operator, err := tagged.shard(env, flow.Keyed{
		Order: []int{width, width + 1}, Width: width,
		Locate: map[string]func(key, value []byte) []byte{"timers": flow.After(flow.TimerIDAt)},
		Open: func(env *flow.Env, input flow.Operator) (_ flow.Operator, err error) {
			j := &asofForward{
				node: node, tagged: tagged, arrivals: flow.Counter(env.Scope, "arrivals"),
				leftWidth: len(node.Given(plan.LeftSide)),
			}
			shards = append(shards, j)
			j.waiting, err = env.Scope.SortedMap("left")
			if err == nil {
				j.timers, err = flow.NewTimers(env, "timers")
			}
			return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
				j.watermark, j.output = step.Watermark(node.InputClock()), flow.NewOutput(columns, emit)
				return j.run(step, input)
			}), err
		},
	})
	return flow.Keeping(operator, map[int]flow.Kept{
		int(plan.LeftSide): keptAsof(node, plan.LeftSide, shards, (*asofForward).showWaiting),
	}), err
}

func (j *asofForward) run(step *flow.Step, input flow.Operator) error {
	err := input.Run(step, func(batch *vector.Batch) error {
		return cmp.Or(j.tagged.each(batch, j.take), j.waiting.Trim(), j.timers.Trim())
	})
	if err == nil {
		err = j.timers.FireBelow(j.watermark.End(), j.fire)
	}
	if err == nil && j.watermark.End() > lastInstant {
		err = j.endWaiting()
	}
	if err != nil {
		return err
	}
	return cmp.Or(j.output.Flush(), j.waiting.Trim())
}

func (j *asofForward) take(r *taggedRow) error {
	time, waitsFor := r.values[0].Ints[r.index], partnerCame
	switch {
	case r.side == plan.RightSide:
		j.setTimer(time, r.key, partnerCame, r.carried)
		return nil
	case r.nullKey || r.values[0].IsNull(r.index):
		time, waitsFor = j.watermark.Before(r.at), cannotMatch
		j.setTimer(time, r.key, cannotMatch, nil)
	case j.node.Within > 0:
		j.setTimer(j.deadline(time), r.key, toleranceRanOut, nil)
	}
	*j.arrivals++
	j.entry = append(append(j.entry[:0], r.key...), waitsFor)
	j.waiting.Put(vector.AppendIntKey(vector.AppendIntKey(j.entry, time), *j.arrivals), r.carried)
	return nil
}

// deadline returns the latest time that the partner of a row can have, in a join with a tolerance.
func (j *asofForward) deadline(time int64) int64 {
	return min(flow.Shift(time, j.node.Within.Microseconds()-1), lastInstant)
}

func (j *asofForward) setTimer(time int64, key []byte, reason byte, value []byte) {
	j.entry = append(append(j.entry[:0], key...), reason)
	j.timers.Set(time, j.entry, value)
}

func (j *asofForward) fire(time int64, id, partner []byte) error {
	key, reason := id[:len(id)-1], id[len(id)-1]
	waitsFor, end := partnerCame, time+1
	switch {
	case reason == cannotMatch:
		waitsFor = cannotMatch
	case reason == partnerCame && j.node.Strict:
		end = time
	case reason == toleranceRanOut && time != lastInstant:
		end -= j.node.Within.Microseconds() - 1
	}
	j.entry = append(append(j.entry[:0], key...), waitsFor)
	rows, at := state.Range{Prefix: j.entry, To: vector.AppendIntKey(j.entry, end)}, j.watermark.Passes(time)
	return flow.Drain(j.waiting, rows, func(_, left []byte) error {
		return j.give(left, partner, reason == partnerCame, flow.Turn{At: at, Time: time, ID: key})
	})
}

// endWaiting gives the rows that still wait when the input ends. Without a tolerance they have no timers.
func (j *asofForward) endWaiting() error {
	return flow.Drain(j.waiting, state.Range{}, func(entry, left []byte) error {
		key := entry[:len(entry)-afterReason-1]
		return j.give(left, nil, false, flow.Turn{At: j.watermark.Passes(lastInstant), Time: lastInstant, ID: key})
	})
}

// give emits a left row that has stopped waiting, if it has a partner or is to be padded.
func (j *asofForward) give(left, partner []byte, paired bool, turn flow.Turn) error {
	if !paired && j.node.Kind == plan.Inner {
		return nil
	}
	columns := j.output.Columns
	vector.DecodeRow(columns[:j.leftWidth], left)
	appendPartner(columns[j.leftWidth:len(columns)-2], partner, paired)
	return turn.EndRow(j.output)
}
