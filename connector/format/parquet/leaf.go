package parquet

import (
	"slices"

	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// leaf copies one physical column's values out of its pages, for one piece at a time.
type leaf struct {
	column *pq.Column
	t      types.Type
	// spans are the entries of the piece.
	spans []span

	// taken has an entry for each level of takenDefinitions and takenRepetitions, unless the leaf is flat.
	taken                              *vector.Vector
	takenDefinitions, takenRepetitions []byte
	picks                              []int32
	integers                           []int64
}

func (c *columns) newLeaf(column *pq.Column) *leaf {
	return &leaf{column: column, t: c.leafType(column)}
}

// isFlat reports whether the leaf is a column of the table by itself. It then has one entry for each row.
func (l *leaf) isFlat() bool { return l.column.Depth() == 1 && !l.column.Repeated() }

// take fills taken with so many rows: all of the piece's if chosen is nil, or else those, of a flat leaf.
func (l *leaf) take(rows int, chosen []int32) error {
	values := &vector.Vector{Storage: types.StoreInt, Ints: l.integers[:0]}
	if !l.isNarrow() {
		values = vector.New(l.t, rows)
	}
	l.takenDefinitions, l.takenRepetitions = l.takenDefinitions[:0], l.takenRepetitions[:0]
	err := l.eachSpan(chosen, func(s span, within []int32, shift int32) {
		switch {
		case chosen != nil:
			values.AppendRows(s.values, l.pick(s, within, shift))
		case s.indexes != nil:
			values.AppendRows(s.values, s.indexes[s.from:s.to])
		default:
			values.AppendRange(s.values, s.from, s.to)
		}
		if !l.isFlat() && l.column.MaxDefinitionLevel() > 0 {
			l.takenDefinitions = append(l.takenDefinitions, s.definitions[s.from:s.to]...)
		}
		if l.column.MaxRepetitionLevel() > 0 {
			l.takenRepetitions = append(l.takenRepetitions, s.repetitions[s.from:s.to]...)
		}
	})
	if l.isNarrow() {
		l.integers = values.Ints
	}
	l.taken = l.widened(values)
	l.spans[0].pager.rowBytes.Store(l.taken.Size()/int64(rows) + 1)
	return err
}

// eachSpan loads and visits the spans that have a chosen row, or all if chosen is nil. within is the span's part of
// chosen, and adding shift to one of those gives its entry.
func (l *leaf) eachSpan(chosen []int32, visit func(s span, within []int32, shift int32)) error {
	end := 0
	for _, s := range l.spans {
		end += s.to - s.from
		count, _ := slices.BinarySearch(chosen, int32(end))
		if chosen != nil && count == 0 {
			continue
		}
		if err := s.load(l); err != nil {
			return err
		}
		visit(s, chosen[:count], int32(s.to-end))
		chosen = chosen[count:]
	}
	return nil
}

// pick returns the places of some rows among a page's values.
func (l *leaf) pick(s span, rows []int32, shift int32) []int32 {
	picks, indexes := resize(&l.picks, len(rows)), s.indexes
	if indexes == nil {
		for i, row := range rows {
			picks[i] = row + shift
		}
		return picks
	}
	for i, row := range rows {
		picks[i] = indexes[row+shift]
	}
	return picks
}

// borrow is take for all the rows of a flat leaf, where they lie together in one page. It reports whether they do.
// They are not copied, so they must not outlive the piece.
func (l *leaf) borrow() bool {
	s := l.spans[0]
	if len(l.spans) > 1 || s.load(l) != nil || s.indexes != nil {
		return false
	}
	l.taken = l.widened(s.values.Slice(s.from, s.to))
	return true
}
