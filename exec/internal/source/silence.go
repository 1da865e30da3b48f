package source

import (
	"cmp"
	"fmt"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/schema"
)

const (
	// stallWarning is how long a live watermark may stand still before the user hears of it.
	stallWarning = time.Minute
	// Without an idle timeout, a followed file is idle once it has not been written for fileTimeout. One
	// that is farBehind another file of its table is most likely finished, and is given finishedTimeout.
	fileTimeout     = time.Minute
	finishedTimeout = 2 * time.Second
	farBehind       = time.Hour
)

// watchSilence finds the partitions that have become idle, which then do not hold back the others of
// their table. Under an idle timeout it also moves their watermarks on; without one it warns of stalls.
func (m *Merge) watchSilence(now time.Time) {
	for _, p := range m.silent() {
		if !p.stream.timed() || p.caughtUp.IsZero() {
			continue
		}
		becomesIdle := !p.idle && m.isIdle(p, now)
		if becomesIdle {
			p.idle = true
			m.warnOfIdleFile(p)
		}
		moved := m.letTimePass(p, now)
		if becomesIdle || moved {
			p.stream.raise(p, m.event())
		}
	}
	for _, s := range m.streams {
		switch timeout := m.idleTimeout(s); {
		case !s.live || !s.timed():
		case timeout == 0:
			m.warnOfStall(s, now)
		case s.unended == 0 && s.discovering() && now.Sub(s.readAt) >= timeout:
			m.letTimePassWithoutFiles(s, now)
		}
	}
}

func (m *Merge) idleTimeout(s *stream) time.Duration {
	return cmp.Or(s.traits.IdleTimeout, m.sources.Settings.IdleTimeout)
}

// isIdle judges a partition that has caught up. A file's silence counts from when it was last written.
func (m *Merge) isIdle(p *partition, now time.Time) bool {
	silence := now.Sub(p.caughtUp)
	if p.file != nil {
		silence = max(silence, now.Sub(p.file.Modified()))
	}
	switch timeout := m.idleTimeout(p.stream); {
	case timeout > 0:
		return silence >= timeout
	case p.file == nil:
		return false
	default:
		return silence >= fileTimeout || silence >= finishedTimeout && p.isFarBehind()
	}
}

func (p *partition) isFarBehind() bool {
	return p.greatest != flow.BeforeTime &&
		flow.Shift(p.greatest, farBehind.Microseconds()) < p.stream.leader.watermark()
}

// letTimePass moves a partition's watermark on by the time that it has been silent, once that reaches
// the idle timeout. It reports whether the watermark moved.
func (m *Merge) letTimePass(p *partition, now time.Time) bool {
	timeout, silence := m.idleTimeout(p.stream), now.Sub(p.caughtUp)
	if timeout == 0 || silence < timeout {
		return false
	}
	moved := flow.Shift(p.silentFrom, silence.Microseconds())
	if p.silentFrom == flow.BeforeTime {
		moved = m.borrowedWatermark(p.stream)
	}
	if moved <= p.idleWatermark {
		return false
	}
	p.idleWatermark = moved
	return true
}

// letTimePassWithoutFiles is letTimePass for a stream that waits for a file, having read all that it had.
func (m *Merge) letTimePassWithoutFiles(s *stream, now time.Time) {
	moved := flow.Shift(s.leastWatermark(), now.Sub(s.readAt).Microseconds())
	if moved == flow.BeforeTime {
		moved = m.borrowedWatermark(s)
	}
	s.watermark.Raise(m.event(), moved)
}

// borrowedWatermark is for an idle input that has never had a row, and so has no time to go on from.
// It keeps pace with the slowest stream that has had one or, if all of those have ended, the latest.
func (m *Merge) borrowedWatermark(borrower *stream) int64 {
	slowest, latestEnded := flow.AfterTime, flow.BeforeTime
	for _, s := range m.streams {
		switch watermark := s.watermark.End(); {
		case s.leader == nil || s.counts.Rows == 0 || watermark == flow.BeforeTime:
		case watermark == flow.AfterTime:
			latestEnded = max(latestEnded, s.leader.greatest)
		default:
			slowest = min(slowest, flow.Shift(watermark, s.delay))
		}
	}
	if slowest == flow.AfterTime {
		slowest = latestEnded
	}
	return flow.Shift(slowest, -borrower.delay)
}

// warnOfIdleFile tells of a file that fell silent while the query ran, and that another has overtaken.
func (m *Merge) warnOfIdleFile(p *partition) {
	s := p.stream
	if m.idleTimeout(s) == 0 && p.file.Modified().After(m.started) && !p.isFarBehind() &&
		p.watermark() < s.leader.watermark() {
		m.sources.Host.Warn("idle "+s.table.Name, fmt.Sprintf(
			"the watermark of %s has stopped waiting for %s, which has not been written for a minute; "+
				"SET 'table.exec.source.idle-timeout' to wait for longer", s.table.Name, p.name))
	}
}

func (m *Merge) warnOfStall(s *stream, now time.Time) {
	if s.table.Kind != schema.External || now.Sub(s.movedAt) < stallWarning {
		return
	}
	s.movedAt = now
	awaited := "a new file"
	if s.unended > 0 {
		p := cmp.Or(s.laggard(), s.leader)
		if !p.isQuiet {
			return
		}
		awaited = p.name
	}
	m.sources.Host.Warn("stalled "+s.table.Name, fmt.Sprintf(
		"the watermark of %s has not moved for a minute: it is waiting for %s; "+
			"SET 'table.exec.source.idle-timeout' lets it move on while an input is silent", s.table.Name, awaited))
}
