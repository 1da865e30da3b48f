package source

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/settings"
)

// A jump is a row that is more than 'scan.watermark.max-jump' ahead of both its neighbours in its
// partition: the greatest time before it, and the row after it. A first or last row has one neighbour,
// and a row with none is no jump. The verdict depends on the partition's content alone, so it is the
// same wherever chunks, steps and checkpoints fall.

// isFarAhead reports whether a time is too far ahead of the rows taken so far, or there are none.
// Time that an idle timeout has let pass counts too.
func (p *partition) isFarAhead(t int64) bool {
	return t > flow.Shift(p.watermark(), p.stream.delay+p.stream.maxJump)
}

// isAtJump judges the partition's next row. If that takes a row that has not been read, it sets undecided.
func (p *partition) isAtJump() bool {
	p.undecided = false
	if p.stream.maxJump == 0 || !p.hasRow() || p.trusted || !p.isFarAhead(p.head.times.Ints[p.row]) {
		return false
	}
	if following, ok := p.followingTime(); ok {
		return p.head.times.Ints[p.row] > flow.Shift(following, p.stream.maxJump)
	}
	p.undecided = !p.endsAhead
	return p.endsAhead && p.greatest != flow.BeforeTime
}

// followingTime returns the time of the row after the next, if that has been read.
func (p *partition) followingTime() (int64, bool) {
	if p.row+1 < p.head.Rows.Len {
		return p.head.times.Ints[p.row+1], true
	}
	for _, later := range p.ahead {
		if later.Rows.Len > 0 {
			return later.times.Ints[0], true
		}
	}
	return 0, false
}

// lookAhead reads one more chunk, and keeps it until the head is done.
func (p *partition) lookAhead(wait time.Duration) error {
	later, err := p.input.next(wait)
	switch {
	case errors.Is(err, io.EOF):
		p.endsAhead = true
	case err != nil:
		return err
	default:
		p.ahead = append(p.ahead, later)
	}
	return nil
}

// acceptFirstRow is for a live partition that has caught up. If it has only one row, the clock stands
// in for a neighbour, so that the row need not wait for a second one.
func (p *partition) acceptFirstRow(now time.Time) bool {
	if !p.undecided || p.greatest != flow.BeforeTime || !p.stream.live {
		return false
	}
	// A time without a zone may be this far ahead of the clock, which is in UTC.
	const greatestZoneOffset = 14 * time.Hour
	p.trusted = p.head.times.Ints[p.row] <= flow.Shift(now.Add(greatestZoneOffset).UnixMicro(), p.stream.maxJump)
	return p.trusted
}

// rejectJump passes over the partition's next row.
func (m *Merge) rejectJump(p *partition) error {
	if err := m.skipUnreadable(p); err != nil {
		return err
	}
	if p.isAtStop() {
		return nil
	}
	s := p.stream
	s.counts.Jumps++
	m.reject(report.Rejected{
		Table: s.table, Partition: p.name, Record: p.head.Origin.Record(p.row),
		Picked: s.locator.placeOf(p.head, p.row),
		Reason: fmt.Sprintf("its time %s is more than %s ahead of its neighbours ('scan.watermark.max-jump')",
			spellTime(p.head.times.Ints[p.row]), settings.FormatDuration(s.traits.MaxJump)),
	})
	p.row++
	p.countRows(1)
	return nil
}
