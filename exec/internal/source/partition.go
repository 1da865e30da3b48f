package source

import (
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
)

// partition is a shard's place in the merge.
type partition struct {
	shard
	stream *stream
	index  int
	// input is nil while the shard is not open.
	input input
	// offset is where to open the shard. While there is a head, that knows better.
	offset []byte
	ended  bool

	// head is the latest chunk, of which row is the first row not taken.
	head       *chunk
	row        int
	rowBytes   int64
	unreadable []connector.Unreadable // of head, not yet dealt with
	// headIsLate keeps head's text until the step's late rows have been reported.
	headIsLate bool

	// key is the next row's greatest time so far. With no row at hand it is a lower bound.
	key  int64
	turn int64
	// greatest is the greatest time taken; before any, it is the first row's, once that is known.
	greatest int64
	// idleWatermark is how far silence has moved the watermark.
	idleWatermark int64

	// isQuiet is set while the reader has nothing. caughtUp is when it last said that it had read
	// everything, or zero if it is disconnected; silentFrom is the watermark at that time.
	isQuiet    bool
	caughtUp   time.Time
	silentFrom int64
}

func (p *partition) hasRow() bool { return p.head != nil && p.row < p.head.Rows.Len }

func (p *partition) watermark() int64 {
	if p.ended {
		return flow.AfterTime
	}
	return max(flow.Shift(p.greatest, -p.stream.delay), p.idleWatermark)
}

// lateBelow is the time below which the next row is late. The stream's watermark is above the
// partition's only when the partition turned up after that had moved on.
func (p *partition) lateBelow() int64 { return max(p.watermark(), p.stream.watermark.End()) }

// resumeOffset returns the offset after the rows taken.
func (p *partition) resumeOffset() []byte {
	if p.head == nil {
		return p.offset
	}
	return p.head.Origin.Offset(p.row)
}

func (p *partition) setHead(next *chunk) {
	p.dropHead()
	p.head, p.row, p.unreadable, p.isQuiet = next, 0, next.Unreadable, false
	const positionAndWatermarkBytes = 16
	p.rowBytes = next.Rows.Size()/int64(max(next.Rows.Len, 1)) + positionAndWatermarkBytes
}

func (p *partition) dropHead() {
	switch {
	case p.headIsLate:
		p.stream.retained = append(p.stream.retained, p.head.Origin)
	case p.head != nil:
		p.head.Origin.Release()
	}
	p.head, p.headIsLate = nil, false
}

// park closes the shard until the merge comes back to it.
func (p *partition) park() {
	p.offset = p.resumeOffset()
	p.dropHead()
	p.input.close()
	p.input = nil
}

func (p *partition) end() {
	p.park()
	p.ended = true
}

func (p *partition) fallSilent(caughtUp bool) {
	switch {
	case !caughtUp:
		p.caughtUp = time.Time{}
	case !p.isQuiet || p.caughtUp.IsZero():
		p.caughtUp, p.silentFrom = time.Now(), p.watermark()
	}
	p.isQuiet = true
}
