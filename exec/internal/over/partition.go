package over

import (
	"bytes"
	"errors"
	"slices"
	"unsafe"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/tape"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// partition is the evaluator's state for one partition, while that is in memory.
type partition struct {
	key []byte
	// group is its number in the frames' aggregates.
	group int32
	// count is the number of rows added. last and lastOrder are those of the latest.
	count     int64
	last      point
	lastOrder []byte
	// lastTime is its event time or processing time, where the strategy goes by one.
	lastTime int64
	// sealed is a point up to which no more rows will come, and ended says that none will.
	sealed point
	ended  bool

	waiting, arguments tape.Tape
	// front is on the first row that waits.
	front   tape.Reader
	readers []tape.Reader
	// rank and denseRank are those of the rows at the point ranked.
	rank, denseRank int64
	ranked          point

	// accounted is what size last returned. expiring says that the partition has a timer in expiries.
	accounted int64
	expiring  bool
}

func (p *partition) size() int64 {
	const mapEntry = 64
	bytes := mapEntry + int(unsafe.Sizeof(*p)) + 2*len(p.key) + cap(p.lastOrder)
	bytes += p.waiting.Size() + p.arguments.Size() + p.front.Size()
	for i := range p.readers {
		bytes += int(unsafe.Sizeof(p.front)) + p.readers[i].Size()
	}
	return int64(bytes)
}

// start makes p empty but for its key, or else gives it a state that save wrote.
func (e *evaluator) start(p *partition, saved []byte) {
	*p = partition{
		key: p.key, group: e.groups, lastOrder: p.lastOrder[:0], sealed: point{class: beforeAll},
		waiting: p.waiting.Emptied(), arguments: p.arguments.Emptied(),
		readers: append(p.readers[:0], make([]tape.Reader, e.readers)...), accounted: p.accounted,
	}
	e.groups++
	if saved == nil {
		for _, f := range e.frames {
			f.aggregates.Open(p.key, nil)
		}
		return
	}
	p.last, saved = cutPoint(saved)
	p.sealed, saved = cutPoint(saved)
	p.ranked, saved = cutPoint(saved)
	r := wire.NewReader(saved)
	p.count, p.rank, p.denseRank, p.front.Index, p.front.Offset = r.Int(), r.Int(), r.Int(), r.Int(), r.Int()
	p.lastTime, p.expiring, p.lastOrder = r.Signed(), r.Bool(), append(p.lastOrder, r.Bytes()...)
	p.waiting.Restore(r)
	p.arguments.Restore(r)
	for i := range p.readers {
		p.readers[i].Index, p.readers[i].Offset = r.Int(), r.Int()
	}
	for _, f := range e.frames {
		f.aggregates.Open(p.key, r.Bytes())
	}
}

// save appends a partition's state, but for its pages and its aggregates' values. It is part of the storage format.
func (e *evaluator) save(dst []byte, p *partition) []byte {
	dst = p.ranked.append(p.sealed.append(p.last.append(dst)))
	for _, n := range [...]int64{p.count, p.rank, p.denseRank, p.front.Index, p.front.Offset} {
		dst = wire.AppendInt(dst, n)
	}
	dst = wire.AppendBytes(wire.AppendBool(wire.AppendSigned(dst, p.lastTime), p.expiring), p.lastOrder)
	dst = p.arguments.Save(p.waiting.Save(dst))
	for i := range p.readers {
		dst = wire.AppendInt(wire.AppendInt(dst, p.readers[i].Index), p.readers[i].Offset)
	}
	for _, f := range e.frames {
		e.scratch = f.aggregates.Save(e.scratch[:0], p.group)
		dst = wire.AppendBytes(dst, e.scratch)
	}
	return dst
}

// savesAll reports whether save gives the whole of a partition's state.
func (e *evaluator) savesAll(p *partition) bool {
	return !p.waiting.HasPages() && !p.arguments.HasPages() &&
		!slices.ContainsFunc(e.frames, func(f frame) bool { return f.aggregates.StoresValues() })
}

// dropStored deletes the rest of it.
func (e *evaluator) dropStored(key []byte) error {
	for _, f := range e.frames {
		if err := f.aggregates.DropValues(key); err != nil {
			return err
		}
	}
	return e.pages.Drop(key)
}

// closeAll ends the use of every partition that has been started.
func (e *evaluator) closeAll() {
	e.groups = 0
	for _, f := range e.frames {
		f.aggregates.CloseAll()
	}
}

// The cache of partitions is written back when it reaches a share of its allowance, within these limits.
const (
	minCacheBytes = 256 << 10
	maxCacheBytes = 128 << 20
	cacheShare    = 4
)

const expiriesName = "expiries"

// partitions is an evaluator with the partitions of a stream. Those that were used lately are in memory, and the
// moment at which they are written back has no effect on any result.
type partitions struct {
	*evaluator
	output []types.Type
	store  *state.Map
	ttl    flow.TTL

	cached      map[string]*partition
	cachedBytes int64
	// uses counts the calls of release.
	uses   int
	record []byte

	// expiries is nil unless a partition can be dropped once the clock is past its last row by retention. It has a
	// timer for each partition, at or before that time.
	expiries  *flow.Timers
	retention int64
}

func openPartitions(env *flow.Env, node *plan.Over) (_ *partitions, err error) {
	s := &partitions{output: plan.Types(node.Columns()), cached: map[string]*partition{}}
	if node.Expires() {
		s.ttl = flow.NewTTL(env, len(node.Partition))
	}
	s.evaluator, err = newEvaluator(env, node)
	if err != nil {
		return nil, err
	}
	if retention, freed := node.Retention(); freed {
		s.retention = retention.Microseconds()
		s.expiries, err = flow.NewTimers(env, expiriesName)
		if err != nil {
			return nil, err
		}
	}
	env.Scope.OnCheckpoint(s.writeBack)
	s.store, err = env.Scope.Map("partitions")
	return s, err
}

// find returns a partition, which may be empty. It is valid until release.
func (s *partitions) find(key []byte) (*partition, error) {
	if p := s.cached[string(key)]; p != nil {
		return p, nil
	}
	saved, found, err := s.store.Get(key)
	if found {
		var expired bool
		saved, expired = s.ttl.CutStamp(saved)
		if expired {
			saved, err = nil, s.dropStored(key)
		}
	}
	p := &partition{key: slices.Clip(bytes.Clone(key))}
	s.start(p, saved)
	s.cached[string(key)] = p
	return p, err
}

// release ends a use of a partition.
func (s *partitions) release(p *partition) error {
	if s.expiries != nil && !p.expiring && p.count > 0 {
		p.expiring = true
		s.expiries.Set(flow.Shift(p.lastTime, s.retention), p.key, nil)
	}
	size := p.size()
	s.cachedBytes, p.accounted = s.cachedBytes+size-p.accounted, size
	// Asking the account is too dear to do for every row, unless rows are large.
	const usesPerCheck = 64
	s.uses++
	if s.uses%usesPerCheck != 0 && size < 4*tape.PageBytes {
		return nil
	}
	s.held.Set(s.cachedBytes + s.size())
	if s.held.Held() <= min(max(s.held.Allowance()/cacheShare, minCacheBytes), maxCacheBytes) {
		return nil
	}
	return s.writeBack()
}

// restart empties a partition, or takes it back to a state that save gave whole.
func (s *partitions) restart(p *partition, saved []byte) error {
	s.start(p, saved)
	return s.dropStored(p.key)
}

func (s *partitions) writeBack() error {
	unspilled := 0
	for _, p := range s.cached {
		if p.count == 0 {
			s.store.Delete(p.key)
			continue
		}
		s.record = s.save(s.ttl.AppendStamp(s.record[:0]), p)
		s.store.Put(p.key, s.record)
		unspilled += len(s.record)
		if unspilled >= vector.BatchBytes {
			unspilled = 0
			if err := s.store.Trim(); err != nil {
				return err
			}
		}
	}
	s.cached, s.cachedBytes = map[string]*partition{}, 0
	s.closeAll()
	s.held.Release()
	err := errors.Join(s.store.Trim(), s.trim())
	if err != nil || s.expiries == nil {
		return err
	}
	return s.expiries.Trim()
}

// endStep drops the partitions that no later row can read. No row to come has a time below the clock.
func (s *partitions) endStep(step *flow.Step, clock int64) error {
	if s.expiries != nil {
		err := s.expiries.FireBelow(clock, func(_ int64, key, _ []byte) error { return s.expire(key, clock) })
		if err != nil {
			return err
		}
	}
	// A time to live and the reported size of the state both read the store, so it must be current for them.
	if !s.ttl.On() && !step.Quiet && !step.Last {
		return nil
	}
	if err := s.writeBack(); err != nil {
		return err
	}
	return s.ttl.Sweep(s.store, s.dropStored)
}

func (s *partitions) expire(key []byte, clock int64) error {
	p, err := s.find(key)
	if err != nil {
		return err
	}
	p.expiring = false
	if flow.Shift(p.lastTime, s.retention) < clock {
		if err := s.restart(p, nil); err != nil {
			return err
		}
	}
	return s.release(p)
}
