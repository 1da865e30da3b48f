package source

import (
	"errors"
	"io"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/heap"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// stream is one table in a merge: its partitions, its watermark, and its rows of the current step.
type stream struct {
	*reading
	rank       int
	number     int // in the merge
	appendOnly bool
	// delay and maxJump are in microseconds. maxJump is 0 if no row is rejected as a jump.
	delay, maxJump int64
	// live is set if the merge goes on without a partition that has nothing for now.
	live   bool
	needed map[*plan.Scan]struct{}

	// log is nil unless the stream is read from a connector.Log.
	log        *sharedLog
	partitions []*partition
	unended    int
	// followed has the partitions that are followed files, which the connector may list more than once.
	followed map[connector.FollowedFile]*partition
	// unclaimed are checkpointed partitions that the connector has not listed yet.
	unclaimed map[string]savedPartition
	// discoveries brings an endless source's new shards. It is nil when there can be no more.
	discoveries chan discovery

	watermark flow.Watermark
	// ceiling is the watermark at which a replay stops, and otherwise AfterTime.
	ceiling int64
	// lowest finds the least watermark of the partitions that have not ended and are not idle. Watermarks
	// only rise, so an entry is a lower bound, and is brought up to date when it reaches the top.
	lowest *heap.Heap[*watermarkBound]
	// leader is the partition with the greatest watermark, ended or not.
	leader *partition
	// movedAt is when the watermark last rose, or was last warned of.
	movedAt time.Time
	// readAt is when a partition last ended, or else when the stream began.
	readAt time.Time
	// listedAt is when the partitions were last listed, and listedEnd says that all had ended by then.
	listedAt  time.Time
	listedEnd bool

	runs      []run
	positions []vector.Position
	batches   []*vector.Batch
	retained  []connector.Origin
}

type watermarkBound struct {
	partition *partition
	atLeast   int64
}

type discovery struct {
	shards []shard
	err    error
}

// run is rows from to to-1 of a chunk, which follow each other in their stream.
type run struct {
	chunk    *chunk
	from, to int
}

func newStream(r *reading, rank, number int) *stream {
	s := &stream{
		reading: r, rank: rank, number: number, appendOnly: r.table.AppendOnly(), needed: map[*plan.Scan]struct{}{},
		watermark: flow.Watermark{Start: flow.BeforeTime}, movedAt: time.Now(), readAt: time.Now(),
		followed: map[connector.FollowedFile]*partition{}, ceiling: flow.AfterTime,
		lowest: heap.New(func(a, b *watermarkBound) bool { return a.atLeast < b.atLeast }),
	}
	if s.timed() {
		s.delay = r.table.Watermark.Delay.Microseconds()
		s.want([]int{r.table.Watermark.Column})
	}
	if s.timed() && s.appendOnly {
		s.maxJump = r.traits.MaxJump.Microseconds()
	}
	return s
}

func (s *stream) timed() bool { return s.table.Watermark != nil }

func (s *stream) discovering() bool { return s.discoveries != nil }

// isLookedUp reports whether a lookup join reads the stream as its table. The planner gives it a negative rank.
func (s *stream) isLookedUp() bool { return s.rank < 0 }

// isLive reports whether the stream's rows are taken as they come. A rate-limited stream that ends is
// waited for if it has event time or is looked up, so that the result does not depend on its pace.
func (s *stream) isLive(continuous bool) bool {
	if s.table.Kind != schema.External {
		return continuous
	}
	return s.traits.Endless || s.traits.RateLimited && !s.timed() && !s.isLookedUp()
}

func (s *stream) newPartition(shard shard) *partition {
	p := &partition{
		shard: shard, stream: s, index: len(s.partitions), moverRow: noRow, offset: shard.beginning,
		key: flow.BeforeTime, greatest: flow.BeforeTime, idleWatermark: flow.BeforeTime,
		history: history{Marks: []mark{{Offset: shard.beginning, Greatest: flow.BeforeTime}}},
	}
	s.partitions = append(s.partitions, p)
	return p
}

func (s *stream) addPartition(shard shard) (*partition, error) {
	p := s.newPartition(shard)
	if err := s.claim(p); err != nil {
		return nil, err
	}
	s.updateLeader(p)
	if p.ended {
		return p, nil
	}
	s.unended++
	p.stopIdling()
	if p.file != nil {
		s.followed[p.file] = p
	}
	if s.table.Kind != schema.External {
		// The snapshot must be taken before any change is pushed.
		p.input = p.open(p.offset)
	}
	return p, nil
}

// begin is called once the first shards have been added. It starts to look for more if the source is
// endless, and otherwise checks that none of the checkpoint's is missing.
func (s *stream) begin() error {
	if !s.traits.Endless {
		if len(s.partitions) == 0 {
			s.watermark.Start = flow.AfterTime
		}
		return s.checkAllClaimed()
	}
	discoveries := make(chan discovery, 1)
	s.discoveries = discoveries
	s.sources.goroutines.Go(func() {
		for found := (discovery{}); found.err == nil; s.sources.signal() {
			found = s.awaitShards()
			select {
			case discoveries <- found:
			case <-s.sources.ctx.Done():
				return
			}
		}
	})
	return nil
}

func (s *stream) awaitShards() (found discovery) {
	defer diag.Recover(&found.err)
	found.shards, found.err = s.discover()
	return found
}

// discovered returns the shards found since the last call, without waiting.
func (s *stream) discovered(event func() vector.Position) ([]shard, error) {
	select {
	case found := <-s.discoveries:
		if errors.Is(found.err, io.EOF) {
			s.discoveries = nil
			s.watermark.Raise(event(), s.leastWatermark())
			return nil, nil
		}
		return found.shards, found.err
	default:
		return nil, nil
	}
}

// raise brings the watermark up to date at a position, after a partition has moved on, ended or become idle.
func (s *stream) raise(p *partition, at vector.Position) {
	if p != s.leader {
		s.updateLeader(p)
	}
	s.watermark.Raise(at, min(s.leastWatermark(), s.ceiling))
}

func (s *stream) updateLeader(p *partition) {
	if s.leader == nil || p.watermark() > s.leader.watermark() {
		s.leader = p
	}
}

// leastWatermark returns how far the partitions let the stream's watermark go.
func (s *stream) leastWatermark() int64 {
	switch holder := s.laggard(); {
	case holder != nil:
		return holder.watermark()
	case s.unended == 0 && !s.discovering():
		return flow.AfterTime
	case s.leader != nil:
		return s.leader.watermark()
	default:
		return flow.BeforeTime
	}
}

// laggard returns the partition with the least watermark, or nil if all have ended or are idle.
func (s *stream) laggard() *partition {
	for s.lowest.Len() > 0 {
		switch top := s.lowest.Top(); {
		case top.partition.ended || top.partition.idle:
			top.partition.inLowest = false
			s.lowest.Pop()
		case s.lowest.Len() == 1 || top.atLeast == top.partition.watermark():
			return top.partition
		default:
			top.atLeast = top.partition.watermark()
			s.lowest.Sink()
		}
	}
	return nil
}

func (s *stream) addRun(c *chunk, from, to int) {
	s.counts.Rows += int64(to - from)
	if last := len(s.runs) - 1; last >= 0 && s.runs[last].chunk == c && s.runs[last].to == from {
		s.runs[last].to = to
	} else {
		s.runs = append(s.runs, run{chunk: c, from: from, to: to})
	}
}

// assemble makes batches of the step's runs. Long runs are shared with their chunks; the short ones
// of interleaved partitions are copied together.
func (s *stream) assemble() {
	const longRun = vector.BatchRows / 8
	var copied *vector.Batch
	for i, r := range s.runs {
		if r.to-r.from >= longRun || len(s.runs) == 1 {
			rows := r.chunk.Rows.Slice(r.from, r.to)
			s.batches, copied = append(s.batches, rows.WithColumns(rows.Columns)), nil
			continue
		}
		if copied == nil || copied.Full() {
			copied = r.chunk.Rows.Empty(min(vector.BatchRows, (len(s.runs)-i)*(r.to-r.from)))
			s.batches = append(s.batches, copied)
		}
		copied.AppendRange(r.chunk.Rows, r.from, r.to)
	}
	rest := s.positions
	for _, batch := range s.batches {
		batch.Positions, rest = rest[:batch.Len:batch.Len], rest[batch.Len:]
	}
}

func (s *stream) endStep() {
	if end := s.watermark.End(); end != s.watermark.Start {
		s.movedAt = time.Now()
		for _, rise := range s.watermark.Rises[max(0, len(s.watermark.Rises)-2):] {
			if rise.To != flow.AfterTime {
				s.counts.Watermark = time.UnixMicro(rise.To).UTC()
			}
		}
		s.watermark = flow.Watermark{Start: end, Rises: make([]flow.Rise, 0, len(s.watermark.Rises))}
	}
	for _, origin := range s.retained {
		origin.Release()
	}
	s.runs, s.batches, s.retained = nil, nil, nil
	s.positions = make([]vector.Position, 0, len(s.positions)+len(s.positions)/8)
	s.publishStream()
}
