package source

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
)

// sharedLog is the streams of a merge that one connector.Log feeds. Each has one partition. Only the one
// that has the turn is due or quiet; the others wait for it outside the merge's lists.
type sharedLog struct {
	streams []*stream
	// offset is that of the last commit, which is where all the streams resume.
	offset []byte
}

// openLogs opens together the streams that share a log. A table that is looked up has the first turn, so
// that a snapshot gives its rows before those that look it up.
func (m *Merge) openLogs() error {
	var logs []*sharedLog
	byRank := func(a, b *stream) int { return cmp.Compare(a.rank, b.rank) }
	for _, s := range slices.SortedStableFunc(slices.Values(m.streams), byRank) {
		if s.traits.Log == nil {
			continue
		}
		at := slices.IndexFunc(logs, func(l *sharedLog) bool {
			return l.streams[0].traits.Log.Name() == s.traits.Log.Name()
		})
		if at < 0 {
			at, logs = len(logs), append(logs, &sharedLog{})
		}
		s.log, logs[at].streams = logs[at], append(logs[at].streams, s)
	}
	for _, log := range logs {
		if err := log.open(); err != nil {
			return err
		}
	}
	return nil
}

func (l *sharedLog) open() error {
	tables := make([]connector.LogTable, len(l.streams))
	for i, s := range l.streams {
		request, err := s.fixColumns()
		if err != nil {
			return err
		}
		tables[i] = connector.LogTable{Log: s.traits.Log, Request: request}
		for _, saved := range s.unclaimed {
			l.offset = saved.Offset
		}
	}
	first := l.streams[0]
	opened, err := first.traits.Log.Open(first.sources.ctx, tables)
	if err != nil {
		return first.named(err)
	}
	for i, s := range l.streams {
		s.setOpened(opened[i])
	}
	return nil
}

// startsWaiting reports whether another partition of the same log has the first turn.
func (p *partition) startsWaiting() bool {
	return p.stream.log != nil && p.stream != p.stream.log.streams[0]
}

// waiting visits the other partitions of the log in which p has the turn.
func (p *partition) waiting(visit func(*partition) bool) {
	if p.stream.log == nil {
		return
	}
	for _, s := range p.stream.log.streams {
		if s != p.stream && !visit(s.partitions[0]) {
			return
		}
	}
}

// isHandingOver reports whether the log's next row is another partition's.
func (p *partition) isHandingOver() bool { return len(p.handovers) > 0 && p.handovers[0].Rows <= p.row }

// handOver passes the turn on, with any open transaction, and returns the partition that now has it.
func (p *partition) handOver() *partition {
	next := p.stream.log.streams[p.handovers[0].To].partitions[0]
	p.handovers = p.handovers[1:]
	next.inTransaction, next.turn, p.inTransaction = p.inTransaction, p.turn, false
	next.wake()
	next.updateUrgency()
	return next
}

// feedsLookup reports whether a lookup join waits for this partition's present content, or for that of
// another in its log.
func (p *partition) feedsLookup() bool {
	if log := p.stream.log; log != nil {
		return log.streams[0].isLookedUp()
	}
	return p.stream.isLookedUp()
}

// silent returns the partitions that have had nothing since their reader last caught up.
func (m *Merge) silent() []*partition {
	silent := slices.Clip(m.quiet)
	for _, s := range m.streams {
		if s.log != nil && s.partitions[0].isQuiet && !slices.Contains(silent, s.partitions[0]) {
			silent = append(silent, s.partitions[0])
		}
	}
	return silent
}
