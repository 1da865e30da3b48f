package over

import (
	"bytes"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// byEventTime holds each row until the watermark has put it in order. It has a partition woken when one of its rows
// has frames that may be complete.
type byEventTime struct {
	*partitions
	input           flow.Operator
	clock           plan.Clock
	rows            *encoder
	sequencer       *flow.Sequencer
	waitsForTies    bool
	tieBreak, value []byte

	// These are for the step under way. turn is the last one, and open its partition, if that has not yet given its
	// rows.
	out  *flow.Output
	turn flow.Turn
	open *partition
}

func waitsForTies(node *plan.Over) bool {
	_, ahead := node.Extents()
	return ahead.Range || len(node.Order) > 1
}

func openByEventTime(env *flow.Env, node *plan.Over, input flow.Operator) (_ flow.Operator, err error) {
	t := &byEventTime{
		input: input, clock: node.Input.Props().Clock, rows: newEncoder(node), waitsForTies: waitsForTies(node),
	}
	t.partitions, err = openPartitions(env, node)
	if err != nil {
		return nil, err
	}
	t.output = flow.WithTurns(t.output)
	t.sequencer, err = flow.NewSequencer(env, t.waitsForTies)
	return t, err
}

func (t *byEventTime) Run(step *flow.Step, emit vector.Emit) error {
	t.ttl.Begin(step)
	if err := t.input.Run(step, t.hold); err != nil {
		return err
	}
	watermark := step.Watermark(t.clock)
	t.out = flow.NewOutput(t.output, emit)
	err := t.sequencer.Fire(watermark, t.fire)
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
	for row, time := range t.rows.order[0].Ints {
		key := t.rows.partitionKey(row)
		if distance := t.ahead.Distance.Offset; distance > 0 {
			t.sequencer.Wake(flow.Shift(time, distance), key)
		}
		if t.ahead.Rows > 0 {
			t.sequencer.Wake(flow.EndOfInput, key)
		}
		t.tieBreak, t.value = t.rows.appendOrder(t.tieBreak[:0], 1, row), t.rows.entry(row).append(t.value[:0])
		t.sequencer.Hold(batch, row, time, key, t.tieBreak, t.value)
	}
	return t.sequencer.Trim()
}

func (t *byEventTime) fire(turn flow.Turn, key, row []byte) (err error) {
	if t.open != nil && (turn.Time != t.turn.Time || !bytes.Equal(key, t.open.key)) {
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
	turn.ID = append(t.turn.ID[:0], turn.ID...)
	t.turn = turn
	if len(row) > 0 {
		t.add(t.open, decodeEntry(row))
		t.open.lastTime = turn.Time
	}
	if !t.waitsForTies {
		return t.closeTies()
	}
	return t.trimIfDue()
}

// closeTies gives the rows that are ready once the open partition has had all its rows up to the last turn's time.
func (t *byEventTime) closeTies() error {
	p := t.open
	if p == nil {
		return nil
	}
	t.open, p.ended, p.sealed = nil, t.turn.Time == flow.EndOfInput, p.last
	if t.measures {
		p.sealed = pointOf(t.turn.Time)
	}
	if err := t.giveReady(p, t.out, t.endRow); err != nil {
		return err
	}
	return t.release(p)
}

func (t *byEventTime) endRow() error { return t.turn.EndRow(t.out) }
