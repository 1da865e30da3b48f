package source

import (
	"errors"
	"io"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
)

// chunkOverhead is about what a chunk holds besides its rows' values. It keeps a step over many small
// files within its share of memory.
const chunkOverhead = 4 << 10

// load moves a partition that has no row at hand on to whatever comes next.
func (m *Merge) load(p *partition, wait time.Duration) error {
	if p.stop != nil {
		return m.loadPast(p, wait)
	}
	if p.input == nil {
		p.input = p.open(p.offset)
	}
	switch err := m.fetch(p, wait); {
	case errors.Is(err, io.EOF):
		m.finishLoading(p)
		m.commit(p)
		p.end()
		p.stream.raise(p, m.event())
		return nil
	case isQuiet(err):
		return m.pause(p, errors.Is(err, connector.ErrCaughtUp))
	case err != nil:
		return err
	}
	p.wake()
	if p.stream.live && p.stream.table.Kind == schema.External && !p.stream.timed() && !m.tooManyFiles(p) {
		m.turns++
		p.turn = m.turns
	}
	return m.prepareFirst(p)
}

// fetch gets a partition its next chunk: as its head, or to look ahead from a row that may be a jump.
func (m *Merge) fetch(p *partition, wait time.Duration) error {
	if p.undecided {
		return p.lookAhead(wait)
	}
	next, err := p.nextChunk(wait)
	if err == nil {
		p.setHead(next)
		m.current.bytes += chunkOverhead
	}
	return err
}

// prepareFirst is prepare for a row that may be the partition's first. A partition counts with that
// row's time from the moment that it is known.
func (m *Merge) prepareFirst(p *partition) error {
	if err := m.prepare(p); err != nil {
		return err
	}
	if p.greatest == flow.BeforeTime && p.key != flow.BeforeTime {
		p.greatest, p.moverRow, p.foreseen = p.key, p.row, true
		p.stream.raise(p, m.event())
		m.parkUntilItsTurn(p)
	}
	return nil
}

// pause handles a reader that has nothing for now. It returns errPending if the merge must wait for it.
func (m *Merge) pause(p *partition, caughtUp bool) error {
	if caughtUp && p.acceptFirstRow(time.Now()) {
		p.wake()
		return m.prepareFirst(p)
	}
	if caughtUp {
		m.finishLoading(p)
		for other := range p.waiting {
			m.finishLoading(other)
		}
	}
	if p.urgency > ordinary || !p.stream.live {
		return errPending
	}
	p.fallSilent(caughtUp)
	for other := range p.waiting {
		other.fallSilent(caughtUp)
	}
	m.parkIfCrowded(p)
	return nil
}

func (m *Merge) finishLoading(p *partition) {
	if p.loading {
		p.loading = false
		m.loading--
		p.updateUrgency()
	}
}

// prepare deals with what comes before a partition's next row (commits, unreadable records and rows that
// jump too far), and finds that row's key.
func (m *Merge) prepare(p *partition) error {
	for {
		for ; len(p.commits) > 0 && p.commits[0] <= p.row; p.commits = p.commits[1:] {
			m.commit(p)
			if log := p.stream.log; log != nil {
				log.offset = p.head.Origin.Offset(p.row)
			}
		}
		// An offset does not pass the records before a row until it passes that row. So they are skipped
		// together with it, or a job that resumed in between would count them twice.
		if p.row == p.head.Rows.Len || !p.stream.traits.SkipUnreadable {
			if err := m.skipUnreadable(p); err != nil {
				return err
			}
		}
		if !p.isAtJump() {
			break
		}
		if err := m.rejectJump(p); err != nil {
			return err
		}
	}
	p.key = p.greatest
	if p.hasRow() {
		p.key = max(p.key, p.head.changeTime(p.row))
	}
	return nil
}

// skipUnreadable counts the unreadable records before a partition's next row, or fails at the first.
func (m *Merge) skipUnreadable(p *partition) error {
	for ; len(p.unreadable) > 0 && p.unreadable[0].Before <= p.row && !p.isAtStop(); p.unreadable = p.unreadable[1:] {
		rejected, err := p.stream.skip(p.name, p.unreadable[0])
		if err != nil {
			return err
		}
		m.reject(rejected)
		p.countUnreadable(rejected.Record)
	}
	return nil
}
