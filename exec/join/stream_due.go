package join

import (
	"sort"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// streamDues gives the rows of both logs that have no partner, in order, as the watermark passes them.
// It reads the expiries that the logs hold already. A flow.Timers would cost an entry for each row.
type streamDues struct {
	// rises are those of the watermark that have not been passed.
	rises []flow.Rise
	// queues is nil for a side that has no such rows.
	queues [2]*rowlog.Due
	// early has, for each side, how long before its expiry a row is due.
	early [2]int64
	// first is the side that comes first at equal times.
	first plan.Side
	// next is at most the time of the next row.
	next int64
	last expiredRow
}

// expiredRow is a row that the watermark passed at a position.
type expiredRow struct {
	row    rowlog.Row
	key    rowlog.Hash
	side   plan.Side
	expiry int64
	at     vector.Position
	// bytes is the memory that holding on to the row takes.
	bytes int
}

// dues selects from the given sides' rows that are due at a time with from <= time < to.
func (r *streamRound) dues(
	watermark flow.Watermark, sides [2]bool, first plan.Side, from, to int64,
) (*streamDues, error) {
	d := &streamDues{early: r.early, first: first, next: from}
	passed := sort.Search(len(watermark.Rises), func(i int) bool { return watermark.Rises[i].To > from })
	d.rises = watermark.Rises[passed:]
	for side, log := range r.logs {
		if sides[side] {
			d.queues[side] = log.Due(flow.Shift(from, d.early[side]), flow.Shift(to, d.early[side]), int(r.room()/8))
		}
	}
	if sides != [2]bool{true, true} || from >= to {
		return d, nil
	}
	// The first look does the selecting and sorting, so both sides take it at once.
	return d, r.eachSide(func(side plan.Side) error {
		_, _, err := d.queues[side].Peek()
		return err
	})
}

// until visits the rows whose time is below floor. What visit gets is valid only during the call.
func (d *streamDues) until(floor int64, visit func(*expiredRow) error) error {
	for d.next < floor {
		var earliest rowlog.Row
		var from plan.Side
		d.next = flow.AfterTime
		for _, side := range [...]plan.Side{d.first, d.first.Other()} {
			if d.queues[side] == nil {
				continue
			}
			row, expiry, err := d.queues[side].Peek()
			if err != nil {
				return err
			}
			if due := flow.Shift(expiry, -d.early[side]); due < d.next {
				earliest, from, d.next = row, side, due
			}
		}
		if d.next >= floor {
			break
		}
		e := &d.last
		e.row, e.side, e.expiry = earliest, from, d.next
		e.key, e.bytes = d.queues[from].Take()
		for d.rises[0].To <= d.next {
			d.rises = d.rises[1:]
		}
		e.at = d.rises[0].At
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}
