package source

import (
	"cmp"
	"fmt"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
)

// stallWarning is how long a live watermark may stand still before the user hears of it.
const stallWarning = time.Minute

// watchSilence moves on the watermarks of partitions that have been idle for the timeout. Without
// a timeout, it warns of the watermarks that silence holds back.
func (m *Merge) watchSilence(now time.Time) {
	m.warnOfStalls(now)
	for _, p := range m.quiet {
		timeout := m.idleTimeout(p.stream)
		if timeout == 0 || !p.stream.traits.Endless || !p.stream.timed() || p.caughtUp.IsZero() || now.Sub(p.caughtUp) < timeout {
			continue
		}
		idle := flow.Shift(p.silentFrom, now.Sub(p.caughtUp).Microseconds())
		if p.silentFrom == flow.BeforeTime {
			idle = m.borrowedWatermark(p.stream)
		}
		if idle > p.idleWatermark {
			p.idleWatermark = idle
			p.stream.raise(m.event())
		}
	}
}

func (m *Merge) idleTimeout(s *stream) time.Duration {
	return cmp.Or(s.traits.IdleTimeout, m.sources.Settings.IdleTimeout)
}

// borrowedWatermark is for an idle partition that has never had a row, and so has no time to go on
// from. It keeps pace with the slowest partition that has.
func (m *Merge) borrowedWatermark(borrower *stream) int64 {
	slowest, latestEnded := flow.AfterTime, flow.BeforeTime
	for _, s := range m.streams {
		for _, p := range s.partitions {
			switch {
			case p.ended:
				latestEnded = max(latestEnded, p.greatest)
			case p.greatest != flow.BeforeTime:
				slowest = min(slowest, flow.Shift(p.watermark(), s.delay))
			}
		}
	}
	if slowest == flow.AfterTime {
		slowest = latestEnded
	}
	return flow.Shift(slowest, -borrower.delay)
}

func (m *Merge) warnOfStalls(now time.Time) {
	for _, s := range m.streams {
		if !s.traits.Endless || !s.timed() || m.idleTimeout(s) > 0 || now.Sub(s.movedAt) < stallWarning {
			continue
		}
		s.movedAt = now
		if p := s.laggard(); p != nil && p.isQuiet {
			m.sources.Host.Warn("stalled "+s.table.Name, fmt.Sprintf(
				"the watermark of %s has not moved for a minute: it is waiting for %s; "+
					"SET 'table.exec.source.idle-timeout' lets it move on while an input is silent", s.table.Name, p.name))
		}
	}
}
