package source

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/report"
)

// mostListed is the most partitions of one stream that are reported.
const mostListed = 1000

// Partitions returns, for each table of Report, its files or partitions as of a recent step.
func (s *Sources) Partitions() [][]report.Partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := make([][]report.Partition, len(s.readings))
	for i, r := range s.readings {
		result[i] = slices.Clone(r.listed)
	}
	return result
}

// publishStream lets other goroutines see how far a stream has come.
func (s *stream) publishStream() {
	s.counts.Partitions, s.counts.Ended, s.counts.Slowest = len(s.partitions), s.unended == 0 && !s.discovering(), ""
	if holder := s.laggard(); holder != nil && s.timed() {
		s.counts.Slowest = holder.name
	}
	s.publish()
	// A long list is made less often, so that it takes a small part of the time however short the steps are.
	const partitionsPerMillisecond = 20
	gap := time.Duration(len(s.partitions)/partitionsPerMillisecond) * time.Millisecond
	if gap == 0 || s.counts.Ended && !s.listedEnd || time.Since(s.listedAt) >= gap {
		s.listPartitions()
	}
}

// listPartitions prefers those that have not ended, and then the latest.
func (s *stream) listPartitions() {
	s.sources.mu.Lock()
	defer s.sources.mu.Unlock()
	s.listed, s.listedAt, s.listedEnd = s.listed[:0], time.Now(), s.counts.Ended
	surplus := len(s.partitions) - mostListed
	for _, p := range s.partitions {
		if p.ended && surplus > 0 {
			surplus--
		} else if len(s.listed) < mostListed {
			s.listed = append(s.listed, p.report())
		}
	}
}

func (p *partition) report() report.Partition {
	listed := report.Partition{Name: p.name, Records: p.history.Records, Status: report.Reading}
	switch {
	case p.ended:
		listed.Status = report.Ended
	case p.idle:
		listed.Status = report.Idle
	case p.isQuiet && p.caughtUp.IsZero():
		listed.Status = report.Disconnected
	case p.isQuiet:
		listed.Status = report.CaughtUp
	}
	if watermark := p.watermark(); p.stream.timed() && watermark != flow.BeforeTime && watermark != flow.AfterTime {
		listed.Watermark = time.UnixMicro(watermark).UTC()
	}
	return listed
}
