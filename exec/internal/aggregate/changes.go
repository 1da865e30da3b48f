package aggregate

import (
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
)

// changes is the next output batch of a streaming aggregate. A result is computed once, although it
// is emitted and later retracted, and the batch is gathered column by column at the end.
type changes struct {
	emit vector.Emit
	// results are numbered from first on, and the numbers go on from one batch to the next.
	results *vector.Batch
	first   int64

	groups, rows []int32 // for each change: its group, and its row of results
	kinds        []vector.Kind
	positions    []vector.Position
}

func (c *changes) add(kind vector.Kind, group int32, result int64, at vector.Position) {
	c.groups, c.rows = append(c.groups, group), append(c.rows, int32(result-c.first))
	c.kinds, c.positions = append(c.kinds, kind), append(c.positions, at)
}

func (c *changes) same(a, b int64) bool {
	return sameRow(c.results.Columns, int(a-c.first), c.results.Columns, int(b-c.first))
}

func (c *changes) isFull() bool { return len(c.rows) >= vector.BatchRows || c.results.Full() }

// flush emits the changes so far. keys has the key of each group.
func (c *changes) flush(keys *vector.Batch) error {
	results, groups, rows := c.results, c.groups, c.rows
	out := &vector.Batch{Len: len(rows), Positions: slices.Clone(c.positions)}
	if slices.ContainsFunc(c.kinds, func(kind vector.Kind) bool { return kind != vector.Insert }) {
		out.Kinds = slices.Clone(c.kinds)
	}
	c.results, c.first = results.Empty(results.Len), c.first+int64(results.Len)
	c.groups, c.rows, c.kinds, c.positions = groups[:0], rows[:0], c.kinds[:0], c.positions[:0]
	if out.Len == 0 {
		return nil
	}
	out.Columns = append(keys.Take(groups).Columns, results.Take(rows).Columns...)
	return c.emit(out)
}
