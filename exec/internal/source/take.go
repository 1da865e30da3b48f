package source

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/vector"
)

// takeRun takes rows of the top partition, at least one, until another partition's turn comes.
func (m *Merge) takeRun(p *partition) error {
	if err := m.skipUnreadable(p); err != nil {
		return err
	}
	from, end := p.row, min(p.head.Rows.Len, p.row+p.rowsToStop(m.current.maxRows-m.current.rows))
	if len(p.unreadable) > 0 {
		end = min(end, p.unreadable[0].Before)
	}
	if len(p.commits) > 0 {
		end = min(end, p.commits[0])
	}
	if len(p.handovers) > 0 {
		end = min(end, p.handovers[0].Rows)
	}
	if p.stream.traits.Transactional {
		m.begin(p)
	}
	lastTime := flow.AfterTime
	if rival, ok := m.due.RunnerUp(); ok && p.stream.timed() && rival.urgency == p.urgency {
		lastTime = rival.key
		if !winsTie(p, rival) {
			lastTime--
		}
	}
	if p.foreseen && p.watermark() == p.stream.watermark.End() {
		m.current.foreseen = append(m.current.foreseen, m.next)
	}
	p.foreseen = false
	if p.head.Rows.Kinds != nil {
		m.takeChanges(p, end, lastTime)
	} else {
		m.takeInserts(p, end, lastTime)
	}
	p.stream.addRun(p.head, from, p.row)
	p.countRows(p.row - from)
	m.current.rows += p.row - from
	m.current.bytes += int64(p.row-from) * p.rowBytes
	return m.prepare(p)
}

// takeInserts takes rows up to end, or to the first whose time is after lastTime or may be a jump.
func (m *Merge) takeInserts(p *partition, end int, lastTime int64) {
	s, row := p.stream, end
	if s.timed() {
		times, floor := p.head.times.Ints, p.lateBelow()
		for row = p.row; row < end && times[row] <= lastTime; row++ {
			t, at := times[row], m.next+2*vector.Position(row-p.row)
			if s.maxJump > 0 && row > p.row && p.isFarAhead(t) {
				break
			}
			switch {
			case t < floor && s.appendOnly:
				m.current.rejects.addLate(at, p, row, floor)
			case t > p.greatest:
				p.greatest, p.moverRow = t, row
				s.raise(p, at)
				floor = p.lateBelow()
			}
		}
	}
	for ; p.row < row; p.row++ {
		s.positions = append(s.positions, m.event())
	}
}

// takeChanges is takeInserts for rows that are never late, and whose updates must stay whole.
func (m *Merge) takeChanges(p *partition, end int, lastTime int64) {
	s, kinds := p.stream, p.head.Rows.Kinds
	for p.row < end {
		t := p.head.changeTime(p.row)
		if t > lastTime {
			return
		}
		at := m.event()
		s.positions = append(s.positions, at)
		if startsUpdate(kinds, p.row) {
			p.row++
			at++
			s.positions = append(s.positions, at)
		}
		p.row++
		if t > p.greatest {
			p.greatest = t
			s.raise(p, at)
		}
	}
}

// startsUpdate reports whether a row and the next are the halves of one update.
func startsUpdate(kinds []vector.Kind, row int) bool {
	return row+1 < len(kinds) && kinds[row] == vector.UpdateBefore && kinds[row+1] == vector.UpdateAfter
}

// changeTime returns the time of the change that starts at a row, or BeforeTime if it has none. An update
// has the later of its halves' times.
func (c *chunk) changeTime(row int) int64 {
	t := flow.BeforeTime
	if c.times == nil {
		return t
	}
	if !c.times.IsNull(row) {
		t = c.times.Ints[row]
	}
	if startsUpdate(c.Rows.Kinds, row) && !c.times.IsNull(row+1) {
		t = max(t, c.times.Ints[row+1])
	}
	return t
}
