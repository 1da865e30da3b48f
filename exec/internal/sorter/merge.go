package sorter

import (
	"bytes"
	"cmp"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/heap"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// cursor is the next row of a run.
type cursor struct {
	run *state.Spool
	// turn breaks ties in favour of the earlier run.
	turn      int
	nextBatch int
	batch     *vector.Batch
	columns   []*vector.Vector // of the key
	row       int
	key       []byte
}

func comesFirst(a, b *cursor) bool { return cmp.Or(bytes.Compare(a.key, b.key), a.turn-b.turn) < 0 }

// advance moves to the run's next row, and reports whether it has one.
func (c *cursor) advance(keys ordering) (ok bool, err error) {
	c.row++
	if c.batch == nil || c.row == c.batch.Len {
		if c.nextBatch == c.run.End() {
			c.run.Close()
			c.batch, c.columns, c.key = nil, nil, nil
			return false, nil
		}
		c.batch, err = c.run.Batch(c.nextBatch)
		if err != nil {
			return false, err
		}
		c.nextBatch, c.columns, c.row = c.nextBatch+1, c.batch.Pick(keys.places), 0
	}
	c.key = vector.AppendOrderedKey(c.key[:0], c.columns, keys.orders, c.row)
	return true, nil
}

// merge emits the rows of the runs in order, up to the number to keep.
func (s *sorter) merge(runs []*state.Spool, emit vector.Emit) error {
	cursors := heap.New(comesFirst)
	for turn, run := range runs {
		c := &cursor{run: run, turn: turn}
		if _, err := c.advance(s.keys); err != nil {
			return err
		}
		cursors.Push(c)
	}
	out := flow.NewOutput(s.columns, emit)
	for given := 0; cursors.Len() > 0 && (s.keep == 0 || given < s.keep); given++ {
		c := cursors.Top()
		out.AppendRange(c.batch, c.row, c.row+1)
		if err := cmp.Or(out.FlushIfFull(), s.env.Context.Err()); err != nil {
			return err
		}
		ok, err := c.advance(s.keys)
		switch {
		case err != nil:
			return err
		case ok:
			cursors.Sink()
		default:
			cursors.Pop()
		}
	}
	return out.Flush()
}
