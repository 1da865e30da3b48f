package join

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// A round's rows are shared among probers in one of two ways.
//
// If taking a row changes nothing that another can see, each prober takes a range of the rows. Their outputs
// follow one another, and a hot key is spread over all of them. Otherwise rows of one key must be taken in order,
// so each prober takes the rows of one shard of the keys, and their outputs are merged.

const (
	// rangeRows is the most rows of one side in a range.
	rangeRows = vector.BatchRows
	// mostTurns is how many rows are dealt out by key before they are taken.
	mostTurns = 2 * roundRows
)

// canShareByRange reports whether the round's rows, after which the watermark is until, are independent.
func (j *symmetricJoin) canShareByRange(until int64) bool {
	for side, s := range j.sides {
		rows, span := j.round.sides[side], j.node.Stores[side].Span.Microseconds()
		switch {
		case !s.stores:
		case s.counted || s.log.Spilled() || s.onePerKey && len(rows.refs) > 0:
			return false
		case slices.ContainsFunc(rows.kinds, vector.Kind.Retracts):
			return false
		case s.expiry != nil && j.round.workers() > 1 && flow.Shift(j.now, span) < until:
			// Rows that expire during the round would have to stay in their chains, and might outnumber the rest.
			return false
		}
	}
	return true
}

func (j *symmetricJoin) shareByRange() error {
	// With more ranges in flight than workers, none is idle while this goroutine passes output on.
	inFlight := min(2*j.round.workers()-1, flow.ShardCount(j.env)*2)
	for _, s := range j.sides {
		s.log.SetShared(inFlight > 1)
		defer s.log.SetShared(false)
	}
	ranges := parallel.NewStreams(inFlight, j.emit)
	defer ranges.Abandon()
	for i, from := 0, [2]int{}; from != j.round.lengths(); i++ {
		// Submit waits for the range that last had this prober.
		p, start, end := j.prober(i%inFlight), from, j.round.cut(j.first, from, rangeRows)
		err := ranges.Submit(func(emit func(*vector.Batch) error) error {
			p.arrivals = p.list(p.arrivals, start, end)
			return p.run(p.arrivals, nil, false, emit)
		})
		if err != nil {
			return err
		}
		from = end
	}
	return ranges.Drain()
}

// turns are rows that have been dealt out by key: rows of the round, and stored rows that expire between them.
type turns struct {
	// shards has each shard's rows in order. With several, numbers has the place of each among all the rows.
	shards  [][]arrival
	numbers [][]int32
	// positions has one for each row.
	positions []vector.Position
	expired   []rowlog.Row
	// expiredBytes is the memory of expired, which may be copies of cold rows.
	expiredBytes int64
}

func (t *turns) add(a *arrival) {
	shard := int(uint64(a.key) * uint64(len(t.shards)) >> 32)
	t.shards[shard] = append(t.shards[shard], *a)
	t.numbers[shard] = append(t.numbers[shard], int32(len(t.positions)))
	t.positions = append(t.positions, a.at)
}

func (t *turns) reset(shards int) {
	t.shards, t.numbers = slices.Grow(t.shards[:0], shards)[:shards], slices.Grow(t.numbers[:0], shards)[:shards]
	for shard := range shards {
		t.shards[shard], t.numbers[shard] = t.shards[shard][:0], t.numbers[shard][:0]
	}
	clear(t.expired)
	t.positions, t.expired, t.expiredBytes = t.positions[:0], t.expired[:0], 0
}

// runPiece takes rows whose cold partners have been recalled, and gives the padded rows that are
// due below until, each in its turn.
func (j *symmetricJoin) runPiece(piece []arrival, until int64) error {
	waiting := [2]bool{j.sides[plan.LeftSide].waits(), j.sides[plan.RightSide].waits()}
	dues, err := j.round.dues(j.watermark, waiting, plan.LeftSide, j.now, until)
	if err != nil {
		return err
	}
	t, shards, readCold := &j.turns, 1, len(piece) == 1
	if len(piece) >= sharedRows || len(piece) == 0 && j.step.Last {
		shards = flow.ShardCount(j.env)
	}
	t.reset(shards)
	room := j.round.room() / 8
	expire := func(e *expiredRow) error {
		t.add(&arrival{at: e.at, ref: rowlog.Ref(len(t.expired)), key: e.key, side: e.side, expired: true})
		t.expired, t.expiredBytes = append(t.expired, e.row), t.expiredBytes+int64(e.bytes+arrivalBytes)
		if len(t.positions) < mostTurns && t.expiredBytes < room {
			return nil
		}
		return j.takeTurns(readCold)
	}
	var clock flow.Follower
	if len(piece) > 0 {
		clock = j.watermark.FollowFrom(piece[0].at)
	}
	for i := range piece {
		if now := clock.Before(piece[i].at); dues.next < now {
			if err := dues.until(now, expire); err != nil {
				return err
			}
		}
		t.add(&piece[i])
		if len(t.positions) >= mostTurns {
			if err := j.takeTurns(readCold); err != nil {
				return err
			}
		}
	}
	if err := dues.until(until, expire); err != nil {
		return err
	}
	if err := j.takeTurns(readCold); err != nil {
		return err
	}
	j.now = until
	return j.release()
}

// takeTurns has the probers take the rows that have been dealt out.
func (j *symmetricJoin) takeTurns(readCold bool) error {
	t := &j.turns
	defer t.reset(len(t.shards))
	switch {
	case len(t.positions) == 0:
		return nil
	case len(t.shards) == 1:
		return j.prober(0).run(t.shards[0], nil, readCold, j.emit)
	}
	j.prober(len(t.shards) - 1)
	return flow.RunShards(j.env, len(t.shards), t.positions, func(shard int, emit vector.Emit) error {
		return j.probers[shard].run(t.shards[shard], t.numbers[shard], false, emit)
	}, j.emit)
}
