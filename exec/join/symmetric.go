package join

import (
	"cmp"
	"math"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// symmetricJoin is the symmetric hash join. Both sides run the same code: store the row, or remove
// the one that it retracts; probe the other side; test the candidates; count matches; emit.
//
// Interval, window and unbounded joins differ only in a side's expiry. In a broadcast or lookup join
// one side stores nothing, so the other has nothing to probe.
//
// Rows are taken in rounds (see package rowlog). Every stage of one takes the rows of a key in order, so the
// result is that of taking one row at a time.
//
//  1. Each log, on a worker of its own, makes room for its side's rows (symmetric_side.go).
//  2. All workers write the records and, shard by shard, link them and look up the other side's keys
//     (symmetric_link.go).
//  3. The rows that found something are shared among probers (symmetric_share.go). Each walks the chains of its
//     rows, and removes those that are retracted (symmetric_probe.go). A batch behind, it tests the candidates
//     over vectors, counts the matches (symmetric_match.go) and builds its output (stream_output.go).
type symmetricJoin struct {
	env   *flow.Env
	node  *plan.Join
	sides [2]*symmetricSide
	// first is the side whose rows come first at equal positions.
	first plan.Side
	round streamRound
	// pieceRows is the most rows that are expected to find their cold partners in one recall.
	pieceRows int

	// probers are made as they are needed, from copies of these.
	probers    []*prober
	candidates *streamCandidates
	pairs      streamPairs
	turns      turns
	// ranges is nil if only the keys can be searched by.
	ranges *rangeSearch
	// notesMatches has an inner join mark the row of each pair that is freed later, so that EXPLAIN WHY can tell
	// that it had a partner.
	notesMatches bool

	// These are for the step under way.
	step      *flow.Step
	emit      vector.Emit
	watermark flow.Watermark
	// now is the watermark at the last row taken. The rows due below it have been given.
	now int64
}

func newSymmetricJoin(env *flow.Env, node *plan.Join, left, right flow.Operator) (*symmetricJoin, error) {
	j := &symmetricJoin{env: env, node: node, pieceRows: math.MaxInt32}
	j.round = newStreamRound(env)
	var shapes [2]*streamShape
	for side, input := range [...]flow.Operator{left, right} {
		s, err := newSymmetricSide(env, node, plan.Side(side), input)
		if err != nil {
			return nil, err
		}
		j.sides[side], j.round.logs[side], shapes[side] = s, s.log, s.shape
		j.round.early[side] = node.Stores[side].Early.Microseconds()
	}
	if node.Algorithm == plan.BroadcastHashJoin {
		j.first = node.Build
	}
	j.notesMatches = env.Inspectable && node.Kind == plan.Inner && !node.Windowed &&
		(node.Stores[plan.LeftSide].Expiry != nil || node.Stores[plan.RightSide].Expiry != nil)
	j.pairs = newStreamPairs(shapes, node.Columns())
	var err error
	j.candidates, err = newStreamCandidates(env, node, shapes)
	if err != nil {
		return nil, err
	}
	j.ranges, err = newRangeSearch(env, node, shapes)
	if j.ranges != nil {
		j.candidates.rejected = &j.ranges.waste
	}
	return j, err
}

// Run joins the step's rows, and gives the padded rows that the watermark makes due.
func (j *symmetricJoin) Run(step *flow.Step, emit vector.Emit) error {
	j.step, j.emit = step, emit
	clock, read := j.node.InputClock(), j.readBoth
	if j.node.Algorithm == plan.BroadcastHashJoin {
		clock, read = nil, j.readTableFirst
	}
	j.watermark = step.Watermark(clock)
	j.now = j.watermark.Start
	if err := read(); err != nil {
		return err
	}
	return j.runRound(j.watermark.End())
}

func (j *symmetricJoin) readBoth() error {
	return flow.Zip(j.step, j.sides[plan.LeftSide].input, j.sides[plan.RightSide].input, j.receive)
}

// readTableFirst has the table whole before any row of the stream, even one at position 0.
func (j *symmetricJoin) readTableFirst() error {
	for _, side := range [...]plan.Side{j.node.Build, j.node.Build.Other()} {
		if !j.step.First && !j.node.Sides[side].Props().Streaming {
			continue
		}
		err := j.sides[side].input.Run(j.step, func(batch *vector.Batch) error {
			var batches [2]*vector.Batch
			batches[side] = batch
			if batch.Positions == nil {
				batches[side] = batch.WithColumns(batch.Columns)
				batches[side].Positions = make([]vector.Position, batch.Len)
			}
			return j.receive(batches[plan.LeftSide], batches[plan.RightSide])
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *symmetricJoin) receive(left, right *vector.Batch) error {
	if !j.round.receive(left, right) {
		return nil
	}
	return j.runRound(j.watermark.Before(j.round.last))
}

// runRound takes the round's rows, in pieces if the cold rows that they need do not fit in memory
// together, and gives the padded rows that are due below until.
func (j *symmetricJoin) runRound(until int64) error {
	if err := j.round.admit(j.admit); err != nil {
		return err
	}
	if err := j.round.pack(j.linkTasks()...); err != nil {
		return err
	}
	if j.canShareByRange(until) {
		if err := j.shareByRange(); err != nil {
			return err
		}
		j.now = until
		return j.endRound(0)
	}
	j.round.arrivals = j.prober(0).list(j.round.arrivals, [2]int{}, j.round.lengths())
	var most int64
	limit := j.round.room() - min(j.round.bytes, j.round.room()/2)
	for rest := j.round.arrivals; len(rest) > 0; {
		piece := rest[:min(j.pieceRows, len(rest))]
		recalled, err := j.recall(piece, limit)
		if err != nil {
			return err
		}
		if recalled > limit && len(piece) > 1 {
			j.pieceRows = len(piece) / 2
			continue
		}
		if err := j.runPiece(piece, j.watermark.Before(piece[len(piece)-1].at)); err != nil {
			return err
		}
		if recalled <= limit/2 && len(piece) == j.pieceRows {
			j.pieceRows *= 2
		}
		rest, most = rest[len(piece):], max(most, recalled)
	}
	if err := j.runPiece(nil, until); err != nil {
		return err
	}
	return j.endRound(most)
}

func (j *symmetricJoin) endRound(recalled int64) error {
	if j.ranges != nil {
		j.ranges.endRound(j.round.rows)
	}
	return j.round.end([2]int64{j.floor(plan.LeftSide, j.now), j.floor(plan.RightSide, j.now)}, recalled)
}

// recall brings to memory the cold rows that a piece will look for, unless they take more than
// limit. A piece of one row needs no room for its partners, which are read a few at a time.
func (j *symmetricJoin) recall(piece []arrival, limit int64) (bytes int64, err error) {
	if !j.round.spilled() {
		return 0, nil
	}
	if len(piece) == 1 {
		limit = math.MaxInt64
	}
	var room atomic.Int64
	room.Store(limit)
	byRange := j.searchesRanges()
	err = j.round.eachSide(func(side plan.Side) error {
		return j.sides[side].log.Recall(j.want(j.sides[side], piece, byRange), &room)
	})
	bytes = limit - room.Load()
	if err != nil || bytes > limit {
		return bytes, cmp.Or(err, j.release())
	}
	return bytes, j.env.Context.Err()
}

// want tells a side's log what a piece will look for there, and returns the earliest expiry of use.
func (j *symmetricJoin) want(s *symmetricSide, piece []arrival, byRange bool) int64 {
	earliest := flow.AfterTime
	var spans []rowlog.Span
	for i := range piece {
		switch a := &piece[i]; {
		case a.key == rowlog.NoKey || !s.log.Spilled():
		case a.side != s.side && len(piece) == 1:
		case a.side != s.side:
			if byRange {
				spans = j.appendSpans(spans[:0], a)
				s.log.WantSpans(a.key, spans)
			} else {
				s.log.WantKey(a.key)
			}
			least, _ := j.partnerExpiries(a.side, j.round.row(a))
			earliest = min(earliest, least)
		case a.kind.Retracts():
			s.log.WantTwin(j.round.row(a))
			earliest = flow.BeforeTime
		case s.refusesDuplicates:
			s.log.WantKey(a.key)
			earliest = flow.BeforeTime
		}
	}
	return max(earliest, j.floor(s.side, j.now))
}

func (j *symmetricJoin) release() error {
	return cmp.Or(j.sides[plan.LeftSide].log.Release(), j.sides[plan.RightSide].log.Release())
}

// floor returns the time below which a side's rows are gone, at a watermark.
func (j *symmetricJoin) floor(side plan.Side, watermark int64) int64 {
	switch s := j.sides[side]; {
	case s.timed:
		return watermark
	case s.ttl > 0:
		return j.step.Now.UnixMicro()
	default:
		return flow.BeforeTime
	}
}
