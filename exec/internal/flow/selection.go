package flow

import "github.com/streamsql/streamsql/internal/vector"

// Selection is a batch that has yet to be gathered: its column c is the values Rows[c] of Columns[c]. Like a
// batch, it does not change once it has been handed on.
type Selection struct {
	Columns []*vector.Vector
	Rows    [][]int32
	// Kinds is nil when every row is an Insert.
	Kinds     []vector.Kind
	Positions []vector.Position
	// batch, unless nil, has the rows already.
	batch *vector.Batch
}

// Selector is an operator that leaves it to others to gather its output. As the copy of a Keyed operator, it
// has that done on all workers, even if all its rows have one key.
type Selector func(step *Step, emit func(Selection) error) error

// Run gathers each selection as it comes.
func (s Selector) Run(step *Step, emit vector.Emit) error {
	return s(step, func(rows Selection) error { return emit(rows.gather()) })
}

// SelectAll returns the selection of a whole batch, which needs no gathering.
func SelectAll(batch *vector.Batch) Selection {
	all := allRows(batch.Len)
	s := Selection{Columns: batch.Columns, Kinds: batch.Kinds, Positions: batch.Positions, batch: batch}
	for range batch.Columns {
		s.Rows = append(s.Rows, all)
	}
	return s
}

func (s *Selection) len() int { return len(s.Positions) }

func (s *Selection) slice(from, to int) Selection {
	part := Selection{Columns: s.Columns, Rows: make([][]int32, len(s.Rows)), Positions: s.Positions[from:to:to]}
	for c, rows := range s.Rows {
		part.Rows[c] = rows[from:to]
	}
	if s.Kinds != nil {
		part.Kinds = s.Kinds[from:to:to]
	}
	if s.batch != nil {
		part.batch = s.batch.Slice(from, to)
	}
	return part
}

func (s *Selection) gather() *vector.Batch {
	if s.batch != nil {
		return s.batch.WithColumns(s.batch.Columns)
	}
	batch := &vector.Batch{Len: s.len(), Kinds: s.Kinds, Positions: s.Positions}
	for c, column := range s.Columns {
		batch.Columns = append(batch.Columns, column.Take(s.Rows[c]))
	}
	return batch
}
