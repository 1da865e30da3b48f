package source

import (
	"io"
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
	// offset is where to open the shard. While there is a head, the head's origin gives the offset instead.
	offset []byte

	// head is the latest chunk, of which row is the first row not taken.
	head     *chunk
	row      int
	rowBytes int64
	// unreadable, commits and handovers are those of head that have not been dealt with.
	unreadable []connector.Unreadable
	commits    []int
	handovers  []connector.Handover
	// ahead holds the chunks after head that were read to judge a jump.
	ahead []*chunk

	// key is the next row's greatest time so far. With no row at hand it is a lower bound.
	key  int64
	turn int64
	// greatest is the greatest time taken; before any, it is the first row's, once that is known.
	greatest int64
	// foreseen is set from when the first row's time counts until that row is taken.
	foreseen bool
	// The row that has the greatest time is moverRow of head. If that is noRow, it is at mover.
	moverRow int
	mover    recordPlace
	// idleWatermark is how far silence has moved the watermark.
	idleWatermark int64

	// caughtUp is when the reader last said that it had read everything, or zero if it is disconnected.
	// silentFrom is the watermark at that time.
	caughtUp   time.Time
	silentFrom int64

	history history
	// thinnedMarks is how many marks the history had after it was last thinned.
	thinnedMarks int
	// beforeHead has the history's greatest time and count of records as they were when the head was set.
	beforeHead mark
	// lastIsRow says that the history's latest record is the head's last row taken, and not its Last.
	lastIsRow bool
	// stop is where a replay of the partition ends, or nil. stopped is set once it has.
	stop    *savedPartition
	stopped bool

	urgency urgency
	ended   bool
	// loading is set until a partition that was there at the start has ended or caught up.
	loading       bool
	inTransaction bool
	// isQuiet is set while the reader has nothing, and idle once it has been so for long enough that its
	// stream's watermark does not wait for it.
	isQuiet, idle bool
	// inLowest is set while the partition has an entry in its stream's heap of watermarks.
	inLowest bool
	// headIsLate keeps head's text until the step's late rows have been reported.
	headIsLate bool
	// undecided is set while the next row may be a jump, and trusted if it is known not to be one.
	// endsAhead says that the input ends after the chunks in ahead.
	undecided, trusted, endsAhead bool
}

const noRow = -1

// urgency puts a partition before all that have a lower one, whatever their times.
type urgency uint8

const (
	ordinary urgency = iota
	loadingLookupTable
	finishingTransaction
)

// updateUrgency may be called for a due partition only while it is the top one.
func (p *partition) updateUrgency() {
	switch {
	case p.inTransaction:
		p.urgency = finishingTransaction
	case p.loading && p.stream.live && p.feedsLookup():
		p.urgency = loadingLookupTable
	default:
		p.urgency = ordinary
	}
}

func (p *partition) hasRow() bool {
	return p.head != nil && p.row < p.head.Rows.Len && !p.undecided && !p.isAtStop()
}

// watermark returns the partition's own, whether or not it has ended.
func (p *partition) watermark() int64 {
	return max(flow.Shift(p.greatest, -p.stream.delay), p.idleWatermark)
}

// lateBelow is the time below which the next row is late. The stream's watermark is above the
// partition's only if it moved on while the partition was idle or not yet there.
func (p *partition) lateBelow() int64 { return max(p.watermark(), p.stream.watermark.End()) }

// resumeOffset returns the offset after the rows taken.
func (p *partition) resumeOffset() []byte {
	if log := p.stream.log; log != nil {
		return log.offset
	}
	if p.head == nil {
		return p.offset
	}
	return p.head.Origin.Offset(p.row)
}

// nextChunk returns the chunk after head.
func (p *partition) nextChunk(wait time.Duration) (*chunk, error) {
	switch {
	case len(p.ahead) > 0:
		next := p.ahead[0]
		p.ahead = p.ahead[1:]
		return next, nil
	case p.endsAhead:
		return nil, io.EOF
	default:
		return p.input.next(wait)
	}
}

func (p *partition) setHead(next *chunk) {
	p.dropHead()
	p.head, p.row, p.unreadable, p.commits = next, 0, next.Unreadable, next.Commits
	p.handovers = next.Handovers
	p.beforeHead = mark{Greatest: p.greatest, Records: p.history.Records}
	const positionAndWatermarkBytes = 16
	p.rowBytes = next.Rows.Size()/int64(max(next.Rows.Len, 1)) + positionAndWatermarkBytes
}

func (p *partition) dropHead() {
	p.mover, p.moverRow = p.moverPlace(), noRow
	p.findLast()
	p.markHead()
	switch {
	case p.headIsLate:
		p.stream.retained = append(p.stream.retained, p.head.Origin)
	case p.head != nil:
		p.head.Origin.Release()
	}
	p.head, p.headIsLate, p.trusted = nil, false, false
}

// moverPlace returns the place of the row that has the greatest time.
func (p *partition) moverPlace() recordPlace {
	if p.moverRow == noRow {
		return p.mover
	}
	return placeOf(p.head.Origin.Record(p.moverRow))
}

func (p *partition) end() {
	p.park()
	p.ended = true
	p.stream.unended--
	p.stream.readAt = time.Now()
	delete(p.stream.followed, p.file)
}

func (p *partition) fallSilent(caughtUp bool) {
	switch {
	case !caughtUp:
		p.caughtUp = time.Time{}
		p.stopIdling()
	case !p.isQuiet || p.caughtUp.IsZero():
		p.caughtUp, p.silentFrom = time.Now(), p.watermark()
	}
	p.isQuiet = true
}

// wake is for a partition that has given a chunk.
func (p *partition) wake() {
	p.isQuiet = false
	p.stopIdling()
}

// stopIdling has the stream's watermark wait for the partition again.
func (p *partition) stopIdling() {
	p.idle = false
	if !p.inLowest {
		p.inLowest = true
		p.stream.lowest.Push(&watermarkBound{partition: p, atLeast: p.watermark()})
	}
}
