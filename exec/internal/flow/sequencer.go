package flow

import (
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// Sequencer holds the rows of a keyed operator, each in a timer, until the watermark has put them in order of time.
// No row may be late.
//
// A row whose time equals the watermark can still come. Where that could change the results of the rows with the
// same time, because they are its peers or may sort after it, those wait for ties: until the watermark has passed
// them. Otherwise they are due as soon as it reaches them.
//
// If rows wait for ties, a timer's id is the row's partition, a tag, the rest of its sort key and its number, so that
// the rows which tie in one partition fire together. Otherwise the row's position and number come first. The value is
// the partition and the row. A timer without a row only wakes its partition.
type Sequencer struct {
	timers       *Timers
	waitsForTies bool
	id, value    []byte
}

const (
	sequencerName = "timers"
	// A partition's wake comes after its rows of the same time.
	rowTag, wakeTag = 0, 1
	// arrivalBytes is the length of a position and a number.
	arrivalBytes = 16
)

// EndOfInput is the time of a timer that fires only when there are no more rows.
const EndOfInput = AfterTime - 1

// Sequence completes the description of an operator whose copies each have a Sequencer, and returns its input, which
// has one more column that numbers the rows. The copies give so many columns, and then those of Turn.EndRow.
func (k *Keyed) Sequence(env *Env, input Operator, width int, waitsForTies bool) Operator {
	k.Input, k.Width, k.Order = append(k.Input, types.BigInt), width, []int{width, width + 1}
	k.Locate[sequencerName] = After(TimerIDAt + arrivalBytes)
	if waitsForTies {
		k.Locate[sequencerName] = After(TimerIDAt)
	}
	return Numbered(Counter(env.Scope, "arrivals"), input)
}

// NewSequencer opens the sequencer of one copy.
func NewSequencer(env *Env, waitsForTies bool) (*Sequencer, error) {
	timers, err := NewTimers(env, sequencerName)
	return &Sequencer{timers: timers, waitsForTies: waitsForTies}, err
}

// Hold keeps what stands for a row of a numbered batch. Rows of one partition and time go
// by tieBreak, if they wait for ties, and then by arrival.
func (s *Sequencer) Hold(batch *vector.Batch, row int, time int64, partition, tieBreak, content []byte) {
	number := batch.Columns[len(batch.Columns)-1].Ints[row]
	s.startID(batch.Positions[row], number, partition, rowTag)
	if s.waitsForTies {
		s.id = vector.AppendIntKey(append(s.id, tieBreak...), number)
	}
	s.value = append(wire.AppendBytes(s.value[:0], partition), content...)
	s.timers.Set(time, s.id, s.value)
}

// Wake gives a partition a turn without a row.
func (s *Sequencer) Wake(time int64, partition []byte) {
	s.startID(0, 0, partition, wakeTag)
	s.value = wire.AppendBytes(s.value[:0], partition)
	s.timers.Set(time, s.id, s.value)
}

func (s *Sequencer) startID(at vector.Position, number int64, partition []byte, tag byte) {
	s.id = s.id[:0]
	if !s.waitsForTies {
		s.id = vector.AppendIntKey(vector.AppendIntKey(s.id, int64(at)), number)
	}
	s.id = append(append(s.id, partition...), tag)
}

// Trim spills the rows if they take too much memory. Call it after each batch.
func (s *Sequencer) Trim() error { return s.timers.Trim() }

// Fire visits, in order, what is due by the end of a step. It may follow all of the step's rows, since none is due
// before it comes. content is empty for a wake. The slices are valid during the call of visit.
func (s *Sequencer) Fire(watermark Watermark, visit func(turn Turn, partition, content []byte) error) error {
	limit := watermark.End()
	if !s.waitsForTies {
		limit = Shift(limit, 1)
	}
	var reader wire.Reader
	return s.timers.FireBelow(limit, func(time int64, id, value []byte) error {
		turn := Turn{Time: time, ID: id}
		if s.waitsForTies {
			turn.At = watermark.Passes(time)
		} else {
			turn.At = max(watermark.Reaches(time), vector.Position(vector.IntKey(id)))
		}
		reader.Reset(value)
		partition := reader.Bytes()
		return visit(turn, partition, reader.Rest())
	})
}

// Turn is the firing of a timer. At is the position that made it due. Time and ID order the turns of one position.
type Turn struct {
	At   vector.Position
	Time int64
	ID   []byte
}

// WithTurns adds to an operator's columns those by which its copies are merged.
func WithTurns(columns []types.Type) []types.Type {
	return append(slices.Clip(columns), types.BigInt, types.Bytes)
}

// EndRow completes a row that the turn gives.
func (t *Turn) EndRow(out *Output) error {
	order := out.Columns[len(out.Columns)-2:]
	order[0].AppendInt(t.Time)
	order[1].AppendBytes(t.ID)
	out.EndChange(vector.Insert, t.At)
	return out.FlushIfFull()
}
