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
	delay      int64
	needed     map[*plan.Scan]struct{}

	partitions []*partition
	// unclaimed are checkpointed partitions that the connector has not listed yet.
	unclaimed map[string]savedPartition
	// discoveries brings an endless source's new shards. It is nil when there can be no more.
	discoveries chan discovery

	watermark flow.Watermark
	// lowest finds the least of the partitions' watermarks. They only rise, so an entry is a lower
	// bound, and is brought up to date when it reaches the top.
	lowest *heap.Heap[*watermarkBound]
	// movedAt is when the watermark last rose, or was last warned of.
	movedAt time.Time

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
		watermark: flow.Watermark{Start: flow.BeforeTime}, movedAt: time.Now(),
		lowest: heap.New(func(a, b *watermarkBound) bool { return a.atLeast < b.atLeast }),
	}
	if s.timed() {
		s.delay = r.table.Watermark.Delay.Microseconds()
		s.want([]int{r.table.Watermark.Column})
	}
	return s
}

func (s *stream) timed() bool { return s.table.Watermark != nil }

func (s *stream) discovering() bool { return s.discoveries != nil }

func (s *stream) addPartition(shard shard) (*partition, error) {
	p := &partition{
		shard: shard, stream: s, index: len(s.partitions),
		key: flow.BeforeTime, greatest: flow.BeforeTime, idleWatermark: flow.BeforeTime,
	}
	s.partitions = append(s.partitions, p)
	s.lowest.Push(&watermarkBound{partition: p, atLeast: flow.BeforeTime})
	if err := s.claim(p); err != nil {
		return nil, err
	}
	if s.table.Kind != schema.External && !p.ended {
		// The snapshot must be taken before any change is pushed.
		p.input = p.open(p.offset)
	}
	return p, nil
}

// begin follows the first shards: it looks out for more, or checks that none is missing.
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
			s.raise(event())
			return nil, nil
		}
		return found.shards, found.err
	default:
		return nil, nil
	}
}

// raise brings the watermark up to date at a position, after a partition's has moved.
func (s *stream) raise(at vector.Position) {
	least := flow.AfterTime
	if holder := s.laggard(); holder != nil {
		least = holder.watermark()
	}
	if least == flow.AfterTime && s.discovering() {
		// Every file has ended, but another may come.
		least = flow.Shift(s.greatest(), -s.delay)
	}
	s.watermark.Raise(at, least)
}

// laggard returns the partition with the least watermark, if there are any.
func (s *stream) laggard() *partition {
	if s.lowest.Len() == 0 {
		return nil
	}
	for len(s.partitions) > 1 {
		top := s.lowest.Top()
		if top.atLeast == top.partition.watermark() {
			break
		}
		top.atLeast = top.partition.watermark()
		s.lowest.Sink()
	}
	return s.lowest.Top().partition
}

func (s *stream) greatest() int64 {
	greatest := flow.BeforeTime
	for _, p := range s.partitions {
		greatest = max(greatest, p.greatest)
	}
	return greatest
}

func (s *stream) addRun(c *chunk, from, to int) {
	s.counts.Rows += int64(to - from)
	if last := len(s.runs) - 1; last >= 0 && s.runs[last].chunk == c {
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
	s.publish()
}
