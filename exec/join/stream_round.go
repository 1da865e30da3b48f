package join

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/record"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

const (
	// roundRows is the length of a round while nothing has spilled. After that a round costs a pass
	// over the cold rows, and is as long as memory allows.
	roundRows = 64 << 10
	// A round may take one part in roundShare of the memory limit.
	roundShare = 4
	// arrivalBytes is what a row of a round takes besides its record.
	arrivalBytes = 64
	// sharedRows is the fewest rows that are worth waking another worker for.
	sharedRows = 4096
	// bucketsPerSpan is the number of time buckets that a row stays for, unless their length is set.
	bucketsPerSpan = 8
)

// streamRound is rows of both sides that are joined together.
type streamRound struct {
	env   *flow.Env
	logs  [2]*rowlog.Log
	sides [2]*roundSide
	// early is as in streamDues.
	early [2]int64
	rows  int
	bytes int64
	// last is the position of the last row.
	last vector.Position
	// arrivals are the chosen rows of both sides, in the order that they are to be taken.
	arrivals []arrival
	// memory stays reserved between rounds, so that the logs leave room for the next.
	memory *memory.Reservation
}

// roundSide is one side's rows of a round: first as batches, and then, once in their log, as columns.
type roundSide struct {
	batches []*vector.Batch

	positions []vector.Position
	kinds     []vector.Kind
	refs      []rowlog.Ref
	// A key is NoKey if its row can have no partner.
	keys []rowlog.Hash
	// kept says which rows stay in the log. The others are there, dead, only for the round.
	kept []bool
	// heads has, for each row, the head that its key had in the other log when its turn came.
	heads []rowlog.Ref
	// packings must be done before a record of the round is read.
	packings []rowlog.Packing
}

// arrival is a row of a roundSide.
type arrival struct {
	at        vector.Position
	ref, head rowlog.Ref
	key       rowlog.Hash
	side      plan.Side
	kind      vector.Kind
	kept      bool
	// expired says that the row is not one of the round, but has just expired. ref is its place in a list of those.
	expired bool
}

func newStreamRound(env *flow.Env) streamRound {
	return streamRound{env: env, memory: env.Reserve(), sides: [2]*roundSide{{}, {}}}
}

func openStreamLog(
	env *flow.Env, side plan.Side, layout *record.Layout, span time.Duration, options rowlog.Options,
) (*rowlog.Log, error) {
	options.Layout = layout
	return openLog(env, [...]string{"left", "right"}[side], span, options)
}

// openLog opens a log whose rows stay for about a span of time, or 0 if that is not known.
func openLog(env *flow.Env, name string, span time.Duration, options rowlog.Options) (*rowlog.Log, error) {
	options.KeyBuckets = env.Settings.KeyBuckets
	options.TimeBucket = cmp.Or(env.Settings.TimeBucket, span/bucketsPerSpan, time.Minute).Microseconds()
	return rowlog.Open(env.Scope, name, options)
}

// receive takes batches, either of which may be nil, and reports whether the round is long enough.
func (r *streamRound) receive(left, right *vector.Batch) (full bool) {
	for side, batch := range [...]*vector.Batch{left, right} {
		if batch != nil {
			r.sides[side].batches = append(r.sides[side].batches, batch)
			r.rows, r.bytes = r.rows+batch.Len, r.bytes+batch.Size()+int64(batch.Len*arrivalBytes)
			r.last = max(r.last, batch.Positions[batch.Len-1])
		}
	}
	// The joins of a chain gather their rounds at the same time, so each must see what the others have.
	r.memory.Set(max(r.bytes, r.memory.Held()))
	return r.bytes >= r.room()/2 || r.rows >= roundRows && !r.spilled()
}

// workers returns how many are worth using for the round.
func (r *streamRound) workers() int {
	if r.rows < sharedRows {
		return 1
	}
	return r.env.Settings.Workers
}

// eachSide runs work for both sides, at once if the round is long. A log has one user at a time.
func (r *streamRound) eachSide(work func(plan.Side) error) error {
	return parallel.Each(r.workers(), len(r.sides), func(side int) error { return work(plan.Side(side)) })
}

// admit passes each batch to a function that calls add.
func (r *streamRound) admit(admit func(plan.Side, *vector.Batch) error) error {
	return r.eachSide(func(side plan.Side) error {
		batches := r.sides[side].batches
		for i, batch := range batches {
			if err := admit(side, batch); err != nil {
				return err
			}
			batches[i] = nil
		}
		return nil
	})
}

// add appends one side's rows to its log. kept says which of them stay there.
func (r *streamRound) add(side plan.Side, batch *vector.Batch, keys []rowlog.Hash, expiries []int64, kept []bool) {
	log, s := r.logs[side], r.sides[side]
	first := len(s.refs)
	s.refs, s.packings = log.AppendUnpacked(s.refs, s.packings, batch, keys, expiries)
	log.KillAppended(s.refs[first:], kept)
	s.heads = append(s.heads, make([]rowlog.Ref, batch.Len)...)
	s.positions = append(s.positions, batch.Positions...)
	s.keys, s.kept = append(s.keys, keys...), append(s.kept, kept...)
	s.kinds = append(s.kinds, batch.Kinds...)
	if batch.Kinds == nil {
		s.kinds = append(s.kinds, make([]vector.Kind, batch.Len)...)
	}
}

// pack writes the round's records. It runs some other tasks first, on the same workers.
func (r *streamRound) pack(tasks ...func()) error {
	for _, s := range r.sides {
		for _, packing := range s.packings {
			tasks = append(tasks, packing.Do)
		}
	}
	return parallel.Each(r.workers(), len(tasks), func(i int) error {
		tasks[i]()
		return nil
	})
}

// merge returns, in dst's memory, the chosen rows of each side as arrivals: by position, and at equal
// positions one side first.
func (r *streamRound) merge(dst []arrival, first plan.Side, chosen [2][]int32) []arrival {
	sides, lists := [2]*roundSide{r.sides[first], r.sides[first.Other()]}, chosen
	if first == plan.RightSide {
		lists[0], lists[1] = lists[1], lists[0]
	}
	counts := [2]int{len(lists[0]), len(lists[1])}
	dst = slices.Grow(dst[:0], counts[0]+counts[1])[:counts[0]+counts[1]]
	var next [2]int
	for i := range dst {
		// Which side is next cannot be predicted, so it is an index rather than a branch.
		which := oneIf(next[0] == counts[0])
		if next[0] < counts[0] && next[1] < counts[1] {
			which = oneIf(sides[1].positions[lists[1][next[1]]] < sides[0].positions[lists[0][next[0]]])
		}
		s, a := sides[which], &dst[i]
		row := lists[which][next[which]]
		next[which]++
		a.at, a.ref, a.head, a.key = s.positions[row], s.refs[row], s.heads[row], s.keys[row]
		a.side, a.kind, a.kept = first^plan.Side(which), s.kinds[row], s.kept[row]
	}
	return dst
}

// cut returns the end of a range of the round that starts at from: on each side, a number of rows. The range has
// up to so many rows of each, and they all come before those that are left.
func (r *streamRound) cut(first plan.Side, from [2]int, rows int) (to [2]int) {
	for side, s := range r.sides {
		to[side] = min(from[side]+rows, len(s.positions))
	}
	for _, side := range streamSides {
		if next := r.sides[side].positions[to[side]:]; len(next) > 0 {
			other := side.Other()
			to[other] = r.sides[other].countBefore(next[0], other == first, from[other], to[other])
		}
	}
	return to
}

// countBefore counts the side's rows that come before a row of the other, given that the count is between from
// and to. The side wins ties if it is the first.
func (s *roundSide) countBefore(at vector.Position, first bool, from, to int) int {
	n, _ := slices.BinarySearch(s.positions[from:to], at+vector.Position(oneIf(first)))
	return from + n
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// lengths returns how many rows each side has.
func (r *streamRound) lengths() [2]int { return [2]int{len(r.sides[0].refs), len(r.sides[1].refs)} }

func (r *streamRound) row(a *arrival) rowlog.Row { return r.logs[a.side&1].Row(a.ref) }

func (r *streamRound) spilled() bool {
	return r.logs[plan.LeftSide].Spilled() || r.logs[plan.RightSide].Spilled()
}

// room returns the memory that a round may take: half for its rows, and half for the stored rows that it needs.
func (r *streamRound) room() int64 {
	return min(r.memory.Allowance(), r.env.Settings.MemoryLimit/roundShare)
}

// end finishes the round, which recalled so many bytes of stored rows. Each log frees the rows below its floor.
func (r *streamRound) end(floors [2]int64, recalled int64) error {
	r.memory.Set(max(r.bytes+recalled, r.memory.Held()*7/8))
	r.arrivals, r.rows, r.bytes = r.arrivals[:0], 0, 0
	for _, s := range r.sides {
		*s = roundSide{
			s.batches[:0], s.positions[:0], s.kinds[:0], s.refs[:0], s.keys[:0], s.kept[:0], s.heads[:0], nil,
		}
	}
	if int64(cap(r.sides[0].refs)+cap(r.sides[1].refs))*arrivalBytes > r.room() {
		// The lists are from a time when there was more room.
		r.arrivals, *r.sides[0], *r.sides[1] = nil, roundSide{}, roundSide{}
	}
	for side, log := range r.logs {
		if err := log.EndRound(floors[side]); err != nil {
			return err
		}
	}
	return nil
}
