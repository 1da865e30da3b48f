package rank

import (
	"bytes"
	"math"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// difference is what one row changes in a partition's result. Adding the row and removing it mirror each other, so
// both are read from the list that has the row, and also the rows that lead only without it.
type difference struct {
	*topN
	at     vector.Position
	target place
	// shift is how much the row adds to the numbers of those after it.
	shift int64
	// affected has every row whose number is shown and changes, or that comes or goes.
	affected  suffix
	hasTarget bool
}

// writeDifference emits what the changed row, which is at a place of the list, does by coming or going.
func (t *topN) writeDifference(target place, shift int64, comes bool, at vector.Position) (err error) {
	d, floor := difference{topN: t, at: at, target: target, shift: shift}, t.node.Skip
	if t.node.Number == nil && t.node.Skip == 0 && !t.byPlace {
		floor = min(t.keep, math.MaxInt64-1) + 1
	}
	d.affected, d.hasTarget, err = t.list.suffixFrom(target, floor)
	switch {
	case err != nil:
		return err
	case t.byPlace:
		return d.writePlaces(comes)
	}
	if err := d.writeRows(vector.Delete, !comes); err != nil {
		return err
	}
	return d.writeRows(vector.Insert, comes)
}

func (d *difference) isShown(number int64) bool { return number > d.node.Skip && number <= d.keep }

func (d *difference) give(kind vector.Kind, row []byte, number int64) error {
	d.out.add(kind, d.out.decode(row), number, d.at)
	if !d.out.isFull() {
		return nil
	}
	return d.out.flush()
}

// writeRows emits the rows that are shown only with the changed row, or only without it.
func (d *difference) writeRows(kind vector.Kind, with bool) error {
	// If the changed row is before the affected ones, it is skipped, or else nothing is and no number is shown.
	if with && !d.hasTarget && d.node.Skip == 0 {
		if err := d.give(kind, d.changed.row, 0); err != nil {
			return err
		}
	}
	return d.list.each(d.affected, func(e entry, at place, number int64) error {
		order := at.compare(d.target)
		if order == 0 && with && d.isShown(number) {
			return d.give(kind, e.row, number)
		}
		if order <= 0 || d.shift == 0 || d.node.Func != plan.RowNumber && bytes.Equal(e.order, d.changed.order) {
			return nil
		}
		other := number - d.shift
		if !with {
			number, other = other, number
		}
		if d.isShown(number) && (d.node.Number != nil || !d.isShown(other)) {
			return d.give(kind, e.row, number)
		}
		return nil
	})
}

// writePlaces emits each place from the changed row's on. With that row a place has one row of the list, and
// without it the next.
func (d *difference) writePlaces(comes bool) error {
	var last int64
	var previous int32
	err := d.list.each(d.affected, func(e entry, _ place, number int64) (err error) {
		row := d.out.decode(e.row)
		if d.isShown(last) {
			before, after := previous, row
			if comes {
				before, after = after, before
			}
			d.out.add(vector.UpdateBefore, before, last, d.at)
			d.out.add(vector.UpdateAfter, after, last, d.at)
		}
		last, previous = number, row
		if d.out.isFull() {
			previous, err = d.out.flushKeeping(row)
		}
		return err
	})
	if err != nil || !d.isShown(last) {
		return err
	}
	kind := vector.Delete
	if comes {
		kind = vector.Insert
	}
	d.out.add(kind, previous, last, d.at)
	return nil
}
