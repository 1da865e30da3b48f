package join

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/record"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

const (
	// roundRows is the length of a round while nothing has spilled. After that a round costs a pass
	// over the cold rows, and is as long as memory allows.
	roundRows = 32 << 10
	// A round may take one part in roundShare of the memory limit.
	roundShare = 4
	// arrivalBytes is what a row of a round takes besides its record.
	arrivalBytes = 24 + 24
	// bucketsPerSpan is the number of time buckets that a row stays for, unless their length is set.
	bucketsPerSpan = 8
)

// arrival is a row of a round.
type arrival struct {
	at  vector.Position
	ref rowlog.Ref
	// key is NoKey if the row can have no partner.
	key  rowlog.Hash
	side plan.Side
	kind vector.Kind
	// kept says that the row stays in its log. The others are there, dead, only for the round.
	kept bool
}

// streamRound is rows of both sides that are in their logs and have yet to be joined.
type streamRound struct {
	env  *flow.Env
	logs [2]*rowlog.Log
	// arrivals are in the order that they are to be taken: by position, left before right.
	arrivals []arrival
	bytes    int64
	// last is at or after each side's rows whose turn has come, and before the others.
	last [2]rowlog.Ref
	// memory stays reserved between rounds, so that the logs leave room for the next.
	memory *memory.Reservation
	// sides has each side's arrivals, until they are merged.
	sides [2][]arrival
	refs  []rowlog.Ref
}

func newStreamRound(env *flow.Env) streamRound {
	return streamRound{env: env, memory: env.Reserve(), last: [2]rowlog.Ref{rowlog.Newest, rowlog.Newest}}
}

func openStreamLog(env *flow.Env, side plan.Side, layout *record.Layout, span time.Duration, options rowlog.Options) (*rowlog.Log, error) {
	options.Layout, options.KeyBuckets = layout, env.Settings.KeyBuckets
	options.TimeBucket = cmp.Or(env.Settings.TimeBucket, span/bucketsPerSpan, time.Minute).Microseconds()
	return rowlog.Open(env.Scope, [...]string{"left", "right"}[side], options)
}

// add appends one side's rows to its log. kept says which of them stay there.
func (r *streamRound) add(side plan.Side, batch *vector.Batch, keys []rowlog.Hash, expiries []int64, kept []bool) {
	log := r.logs[side]
	refs, bytes := log.Append(r.refs[:0], batch, keys, expiries)
	r.last[side] = min(r.last[side], refs[0]-1)
	arrivals := slices.Grow(r.sides[side], batch.Len)[:len(r.sides[side])+batch.Len]
	added := arrivals[len(r.sides[side]):]
	for i, ref := range refs {
		if !kept[i] {
			log.Row(ref).Kill()
		}
		a := &added[i]
		a.at, a.ref, a.key, a.side, a.kind, a.kept = batch.Positions[i], ref, keys[i], side, batch.Kind(i), kept[i]
	}
	r.refs, r.sides[side] = refs, arrivals
	r.bytes += int64(bytes + batch.Len*arrivalBytes)
}

func (r *streamRound) row(a *arrival) rowlog.Row { return r.logs[a.side&1].Row(a.ref) }

// merge puts the rows that were added in order. They must all come after the round's other rows.
func (r *streamRound) merge() {
	left, right := r.sides[plan.LeftSide], r.sides[plan.RightSide]
	merged := slices.Grow(r.arrivals, len(left)+len(right))
	// Which side is next cannot be predicted, so it is an index rather than a branch.
	var next [2]int
	for next[0] < len(left) && next[1] < len(right) {
		side := uint64(right[next[1]].at-left[next[0]].at) >> 63
		merged = append(merged, r.sides[side][next[side]])
		next[side]++
	}
	r.arrivals = append(append(merged, left[next[0]:]...), right[next[1]:]...)
	r.sides = [2][]arrival{left[:0], right[:0]}
}

func (r *streamRound) spilled() bool {
	return r.logs[plan.LeftSide].Spilled() || r.logs[plan.RightSide].Spilled()
}

// room returns the memory that a round may take: half for its rows, and half for the stored rows that it needs.
func (r *streamRound) room() int64 {
	return min(r.memory.Allowance(), r.env.Settings.MemoryLimit/roundShare)
}

func (r *streamRound) full() bool {
	return r.bytes >= r.room()/2 || len(r.arrivals) >= roundRows && !r.spilled()
}

// settle ends the round, which needed so many bytes of stored rows. Each log frees the rows below its floor.
func (r *streamRound) settle(floors [2]int64, recalled int64) error {
	r.memory.Set(max(r.bytes+recalled, r.memory.Held()*7/8))
	r.arrivals, r.bytes, r.last = r.arrivals[:0], 0, [2]rowlog.Ref{rowlog.Newest, rowlog.Newest}
	for side, log := range r.logs {
		if err := log.Settle(floors[side]); err != nil {
			return err
		}
	}
	return nil
}

// streamDues gives the rows of both logs that have no partner, in order, as the watermark passes them.
type streamDues struct {
	watermark flow.Watermark
	// queues is nil for a side that has no such rows.
	queues [2]*rowlog.Due
	// first is the side that comes first at equal times.
	first plan.Side
	// next is at most the time of the next row.
	next int64
}

// dues selects from the given sides' rows with from <= expiry < to.
func (r *streamRound) dues(watermark flow.Watermark, sides [2]bool, first plan.Side, from, to int64) *streamDues {
	d := &streamDues{watermark: watermark, first: first, next: from}
	for side, log := range r.logs {
		if sides[side] {
			d.queues[side] = log.Due(from, to, int(r.room()/8))
		}
	}
	return d
}

// until visits the rows whose time is below floor, each with the position at which the watermark passed it.
func (d *streamDues) until(floor int64, visit func(rowlog.Row, plan.Side, vector.Position) error) error {
	for d.next < floor {
		var earliest rowlog.Row
		var from plan.Side
		d.next = flow.AfterTime
		for _, side := range [...]plan.Side{d.first, d.first.Other()} {
			if d.queues[side] == nil {
				continue
			}
			row, expiry, err := d.queues[side].Peek()
			if err != nil {
				return err
			}
			if expiry < d.next {
				earliest, from, d.next = row, side, expiry
			}
		}
		if d.next >= floor {
			break
		}
		d.queues[from].Take()
		at, _ := d.watermark.Passes(d.next)
		if err := visit(earliest, from, at); err != nil {
			return err
		}
	}
	return nil
}

// streamClock follows a watermark through the rising positions of a step.
type streamClock struct {
	now   int64
	rises []flow.Rise
}

// before returns the watermark that the row at a position meets.
func (c *streamClock) before(at vector.Position) int64 {
	for len(c.rises) > 0 && c.rises[0].At < at {
		c.now, c.rises = c.rises[0].To, c.rises[1:]
	}
	return c.now
}
