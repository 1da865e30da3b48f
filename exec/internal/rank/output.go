package rank

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// changes is the next output of a top-N. A row that moves to another place is emitted twice, but decoded once.
type changes struct {
	emit func(flow.Selection) error
	// decoded has the rows without their numbers, and bytes is the size of their encodings.
	decoded  *vector.Batch
	bytes    int
	numbered bool

	// These have an entry for each change.
	rows      []int32
	numbers   []int64
	kinds     []vector.Kind
	positions []vector.Position
}

func newChanges(columns []types.Type, numbered bool, emit func(flow.Selection) error) *changes {
	if numbered {
		columns = columns[:len(columns)-1]
	}
	return &changes{emit: emit, decoded: vector.NewBatch(columns, 0), numbered: numbered}
}

// decode returns what add takes for an encoded row, which is good until the next flush.
func (c *changes) decode(row []byte) int32 {
	vector.DecodeRow(c.decoded.Columns, row)
	c.decoded.Len++
	c.bytes += len(row)
	return int32(c.decoded.Len - 1)
}

func (c *changes) add(kind vector.Kind, row int32, number int64, at vector.Position) {
	c.rows, c.kinds, c.positions = append(c.rows, row), append(c.kinds, kind), append(c.positions, at)
	if c.numbered {
		c.numbers = append(c.numbers, number)
	}
}

func (c *changes) isFull() bool {
	return max(len(c.rows), c.decoded.Len) >= vector.BatchRows-1 || c.bytes >= vector.BatchBytes/2
}

// flushKeeping is flush, and returns what a decoded row is called after it.
func (c *changes) flushKeeping(row int32) (int32, error) {
	kept := c.decoded
	err := c.flush()
	c.decoded.AppendRange(kept, int(row), int(row)+1)
	return int32(c.decoded.Len - 1), err
}

func (c *changes) flush() error {
	full, n := *c, len(c.rows)
	*c = changes{
		emit: c.emit, decoded: c.decoded.Successor(), numbered: c.numbered, rows: make([]int32, 0, n),
		numbers: make([]int64, 0, len(c.numbers)), kinds: make([]vector.Kind, 0, n),
		positions: make([]vector.Position, 0, n),
	}
	if n == 0 {
		return nil
	}
	return c.emit(full.selection())
}

func (c *changes) selection() flow.Selection {
	batch := &vector.Batch{Len: len(c.rows), Columns: slices.Clip(c.decoded.Columns), Positions: c.positions}
	if slices.Max(c.kinds) != vector.Insert {
		batch.Kinds = c.kinds
	}
	if c.numbered {
		batch.Columns = append(batch.Columns, vector.FromInts(c.numbers))
	}
	inOrder := c.decoded.Len == len(c.rows)
	for i, row := range c.rows {
		inOrder = inOrder && int(row) == i
	}
	all := flow.SelectAll(batch)
	if inOrder {
		return all
	}
	for column := range c.decoded.Columns {
		all.Rows[column] = c.rows
	}
	return flow.Selection{Columns: all.Columns, Rows: all.Rows, Kinds: all.Kinds, Positions: all.Positions}
}
