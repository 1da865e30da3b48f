package over

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// byEventTime holds each row in a timer until the watermark has put it in order.
//
// A row whose time equals the watermark can still come. Where that could change the results of the rows with the
// same time, because they are its peers or may sort after it, those wait until the watermark has passed them.
// Otherwise they are due as soon as it reaches them.
//
// If rows wait for ties, a timer's id is the row's partition, a tag, the rest of its sort key and its number, so that
// the rows which tie in one partition fire together. Otherwise the row's position and number come first. The value is
// the partition and the entry.
// A timer without an entry only wakes its partition, which has a row whose frames may now be complete.
type byEventTime struct {
	*partitions
	input        flow.Operator
	clock        plan.Clock
	rows         *encoder
	timers       *flow.Timers
	waitsForTies bool
	id, value    []byte

	// These are for the step under way. firing is the last timer that fired, and open its partition, if that has
	// not yet given its rows.
	out    *flow.Output
	firing struct {
		time int64
		id   []byte
		at   vector.Position
	}
	open *partition
}

const (
	timersName = "timers"
	// A partition's wake comes after its rows of the same time.
	rowTag, wakeTag = 0, 1
	// endOfInput is the time of a timer that fires only when there are no more rows.
	endOfInput = flow.AfterTime - 1
)

func waitsForTies(node *plan.Over) bool {
	_, ahead := node.Extents()
	return ahead.Range || len(node.Order) > 1
}

// describeTimed says how the copies of a byEventTime are merged: by two more columns, the time and the id of the
// timer that made a row due. Their input has one more column, which numbers its rows.
func describeTimed(keyed *flow.Keyed, node *plan.Over) {
	keyed.Input, keyed.Width = append(keyed.Input, types.BigInt), len(node.Columns())
	keyed.Order = []int{keyed.Width, keyed.Width + 1}
	keyed.Locate = map[string]func(key, value []byte) []byte{
		expiriesName: flow.After(flow.TimerIDAt),
		timersName: func(key, _ []byte) []byte {
			if waitsForTies(node) {
				return key[flow.TimerIDAt:]
			}
			return key[flow.TimerIDAt+arrivalBytes:]
		},
	}
}

// arrivalBytes is the length of a position and a number.
const arrivalBytes = 16

func openByEventTime(env *flow.Env, node *plan.Over, input flow.Operator) (_ flow.Operator, err error) {
	t := &byEventTime{
		input: input, clock: node.Input.Props().Clock, rows: newEncoder(node), waitsForTies: waitsForTies(node),
	}
	t.partitions, err = openPartitions(env, node)
	if err != nil {
		return nil, err
	}
	t.output = append(slices.Clip(t.output), types.BigInt, types.Bytes)
	t.timers, err = flow.NewTimers(env, timersName)
	return t, err
}

func (t *byEventTime) Run(step *flow.Step, emit vector.Emit) error {
	t.ttl.Begin(step)
	if err := t.input.Run(step, t.hold); err != nil {
		return err
	}
	// No row is late, so none sets a timer that should have fired before it came.
	watermark := step.Watermark(t.clock)
	limit := watermark.End()
	if !t.waitsForTies {
		limit = flow.Shift(limit, 1)
	}
	t.out = flow.NewOutput(t.output, emit)
	err := t.timers.FireBelow(limit, func(time int64, id, value []byte) error {
		return t.fire(watermark, time, id, value)
	})
	if err == nil {
		err = t.closeTies()
	}
	if err == nil {
		err = t.out.Flush()
	}
	if err != nil {
		return err
	}
	return t.endStep(step, watermark.End())
}

func (t *byEventTime) hold(batch *vector.Batch) error {
	t.rows.bind(batch)
	numbers := batch.Columns[t.width].Ints
	for row, time := range t.rows.order[0].Ints {
		key := t.rows.partitionKey(row)
		t.value = wire.AppendBytes(t.value[:0], key)
		if distance := t.ahead.Distance.Offset; distance > 0 {
			t.timers.Set(flow.Shift(time, distance), t.newID(0, 0, key, wakeTag), t.value)
		}
		if t.ahead.Rows > 0 {
			t.timers.Set(endOfInput, t.newID(0, 0, key, wakeTag), t.value)
		}
		t.id = t.newID(batch.Positions[row], numbers[row], key, rowTag)
		if t.waitsForTies {
			t.id = vector.AppendIntKey(t.rows.appendOrder(t.id, 1, row), numbers[row])
		}
		t.value = t.rows.entry(row).append(t.value)
		t.timers.Set(time, t.id, t.value)
	}
	return t.timers.Trim()
}

func (t *byEventTime) newID(at vector.Position, number int64, partition []byte, tag byte) []byte {
	t.id = t.id[:0]
	if !t.waitsForTies {
		t.id = vector.AppendIntKey(vector.AppendIntKey(t.id, int64(at)), number)
	}
	t.id = append(append(t.id, partition...), tag)
	return t.id
}

func (t *byEventTime) fire(watermark flow.Watermark, time int64, id, value []byte) (err error) {
	key, row := cutBytes(value)
	if t.open != nil && (time != t.firing.time || !bytes.Equal(key, t.open.key)) {
		if err := t.closeTies(); err != nil {
			return err
		}
	}
	if t.open == nil {
		t.open, err = t.find(key)
		if err != nil {
			return err
		}
	}
	t.firing.time, t.firing.id = time, append(t.firing.id[:0], id...)
	if t.waitsForTies {
		t.firing.at = watermark.Passes(time)
	} else {
		t.firing.at = max(watermark.Reaches(time), vector.Position(vector.IntKey(id)))
	}
	if len(row) > 0 {
		t.add(t.open, decodeEntry(row))
		t.open.lastTime = time
	}
	if !t.waitsForTies {
		return t.closeTies()
	}
	return t.trimIfDue()
}

// closeTies gives the rows that are ready once the open partition has had all its rows up to the last timer's time.
func (t *byEventTime) closeTies() error {
	p := t.open
	if p == nil {
		return nil
	}
	t.open, p.ended, p.sealed = nil, t.firing.time == endOfInput, p.last
	if t.measures {
		p.sealed = pointOf(t.firing.time)
	}
	if err := t.giveReady(p, t.out, t.endRow); err != nil {
		return err
	}
	return t.release(p)
}

func (t *byEventTime) endRow() error {
	order := t.out.Columns[len(t.output)-2:]
	order[0].AppendInt(t.firing.time)
	order[1].AppendBytes(t.firing.id)
	t.out.EndChange(vector.Insert, t.firing.at)
	return t.out.FlushIfFull()
}
