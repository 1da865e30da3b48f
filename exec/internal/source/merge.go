package source

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/heap"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

const (
	// A step ends at so many rows, or at one part in so many of the memory limit. Once state has
	// spilled each step costs a pass over it, so steps are then as long as memory allows.
	stepRows         = 32 << 10
	stepShare        = 32
	spilledStepRows  = 1 << 20
	spilledStepShare = 8
	// patience is the longest that a step waits for input. It bounds how late a checkpoint or a
	// stop can be, and is the tick of idle timeouts and TTL.
	patience = 100 * time.Millisecond
)

// Merge puts the rows of several streams in one order, and cuts that order into steps.
//
// The order is by (greatest time so far in the row's partition, turn in the query, partition, row).
// A partition is due until it has ended or said that it is caught up, and the merge takes no row
// while a due partition might have an earlier one. So over files the order depends on nothing but
// their content. Whatever else moves a watermark (a partition's first row coming into view, its
// end, its silence) takes a position of its own in that order.
//
// Two things come before that order: the rest of a transaction that has begun, and then the present
// content of a live table that a lookup join reads.
type Merge struct {
	sources *Sources
	scope   *state.Scope
	// continuous keeps stored inputs open for Push, and never waits for input.
	continuous bool
	streams    []*stream
	due        *heap.Heap[*partition]
	quiet      []*partition

	// next is the position of the next change; 0 only before the first step.
	next     vector.Position
	finished bool
	wasQuiet bool
	// turns takes endless partitions without event time in rotation, a chunk each.
	turns int64
	// loading counts the partitions that have that flag set.
	loading int
	started time.Time
	// wallClock is the processing time of the last step, or nil if nothing goes by it.
	wallClock       *int64
	outlastsStreams bool

	transactions transactions
	// replay is nil unless the merge reads a job's past again.
	replay *replaying

	current stepInput
}

// stepInput is what the merge has gathered for the step under way.
type stepInput struct {
	rows, maxRows   int
	bytes, maxBytes int64
	deadline        time.Time
	rejects         rejects
	foreseen        []vector.Position
	// failure was met after the step's rows. They are still processed, and then it is returned.
	failure error
}

// NewMerge returns a merge of no streams yet, whose progress is kept in scope.
func (s *Sources) NewMerge(scope *state.Scope, continuous bool) *Merge {
	return &Merge{sources: s, scope: scope, continuous: continuous, started: time.Now(), due: heap.New(takenBefore)}
}

func takenBefore(a, b *partition) bool {
	if a.urgency != b.urgency {
		return a.urgency > b.urgency
	}
	if a.key != b.key {
		return a.key < b.key
	}
	return winsTie(a, b)
}

// winsTie must be a total order, or else two partitions would wait for each other. Ranks alone can
// be equal, since each statement of a set numbers its own scans.
func winsTie(a, b *partition) bool {
	return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.stream.rank, b.stream.rank),
		cmp.Compare(a.stream.number, b.stream.number), cmp.Compare(a.index, b.index)) < 0
}

// Scan returns the operator of a streaming scan, and a function that says that the query needs no
// more of it. When no scan is needed the input ends. Call it before Start.
func (m *Merge) Scan(node *plan.Scan) (scan flow.Operator, retire func()) {
	at := slices.IndexFunc(m.streams, func(s *stream) bool { return s.table == node.Table })
	if at < 0 {
		at = len(m.streams)
		m.streams = append(m.streams, newStream(m.sources.newReading(node.Table), node.Rank, at))
	}
	s := m.streams[at]
	s.rank = min(s.rank, node.Rank)
	s.needed[node] = struct{}{}
	places := s.want(node.Ordinals)
	run := func(_ *flow.Step, emit vector.Emit) error {
		for _, batch := range s.batches {
			if err := emit(batch.WithColumns(batch.Pick(places))); err != nil {
				return err
			}
		}
		return nil
	}
	return flow.OperatorFunc(run), func() { delete(s.needed, node) }
}

// Start opens the streams, at the checkpoint if the scope has one.
func (m *Merge) Start() error {
	if m.replay != nil {
		return m.startReplay()
	}
	if err := m.restore(); err != nil || m.finished {
		return err
	}
	m.scope.OnCheckpoint(m.save)
	if err := m.openLogs(); err != nil {
		return err
	}
	for _, s := range m.streams {
		if err := m.startStream(s); err != nil {
			return err
		}
	}
	return nil
}

func (m *Merge) startStream(s *stream) error {
	s.scope, s.live = m.scope, s.isLive(m.continuous)
	shards, err := s.open(m.continuous)
	if err != nil {
		return err
	}
	if err := m.admit(s, shards); err != nil {
		return err
	}
	return s.begin()
}

func (m *Merge) admit(s *stream, shards []shard) error {
	for _, shard := range shards {
		if known := s.followed[shard.file]; known != nil {
			known.unpark()
			continue
		}
		p, err := s.addPartition(shard)
		if err != nil {
			return err
		}
		if p.ended {
			continue
		}
		if s.log != nil {
			p.offset = s.log.offset
		}
		if !s.discovering() && !s.traits.Volatile {
			p.loading = true
			m.loading++
		}
		p.updateUrgency()
		if !p.startsWaiting() {
			m.due.Push(p)
		}
	}
	return nil
}

// Push queues changes for the stored table of that name, if it is one of the streams.
func (m *Merge) Push(table string, changes *vector.Batch) {
	for _, s := range m.streams {
		if s.table.Kind != schema.External && s.table.Name == table && !m.finished {
			s.partitions[0].input.(*storedInput).push(changes)
		}
	}
}

// Next gathers a step's input, or returns nil after the last step. Follow it with EndStep.
func (m *Merge) Next() (*flow.Step, error) {
	if m.finished {
		return nil, nil
	}
	step := &flow.Step{First: m.next == 0, LeaveOut: m.leaveOut}
	tickAt := m.reserveTick(step)
	if step.First {
		m.event()
	} else if err := m.gather(step); err != nil {
		return nil, err
	}
	step.End, step.Now, step.Late = m.next-1, time.Now(), m.current.rejects.positions
	step.Transactions, step.Foreseen = m.transactions.ofStep(), m.current.foreseen
	step.Watermarks = make(map[*schema.Table]flow.Watermark, len(m.streams))
	for _, s := range m.streams {
		if step.Last {
			s.watermark.Raise(step.End, flow.AfterTime)
		}
		step.Watermarks[s.table] = s.watermark
		s.assemble()
	}
	m.tick(step, tickAt)
	m.sources.held.Set(m.current.bytes)
	m.finished, m.wasQuiet = step.Last || m.replay != nil && m.replay.over, step.Quiet
	return step, m.sources.ctx.Err()
}

// EndStep reports the step's rejected rows and lets go of its input.
func (m *Merge) EndStep() error {
	ended := m.current
	m.current = stepInput{}
	err := ended.rejects.report(m.sources.Reject, m.sources.LateRowsWanted)
	for _, s := range m.streams {
		s.endStep()
	}
	m.sources.held.Release()
	return cmp.Or(err, ended.failure)
}

// event takes a position that no row has.
func (m *Merge) event() vector.Position {
	m.next += 2
	return m.next - 2
}

func (m *Merge) gather(step *flow.Step) error {
	if m.wasQuiet && !m.continuous {
		select {
		case <-m.sources.wake:
		case <-time.After(patience):
		case <-m.sources.ctx.Done():
			return m.sources.ctx.Err()
		}
	}
	needed := slices.ContainsFunc(m.streams, func(s *stream) bool { return len(s.needed) > 0 })
	if needed {
		m.limitStep()
		m.current.failure = m.fill()
		if m.current.failure != nil {
			return nil //nolint:nilerr // the step keeps its failure, so that the rows before it still go out
		}
	}
	if m.replay != nil {
		if !needed || m.isAtCheckpoint() {
			m.finishReplay()
		}
		return nil
	}
	m.commitPushed()
	step.Quiet = m.due.Len() == 0
	step.Last = !needed || step.Quiet && len(m.quiet) == 0 && !slices.ContainsFunc(m.streams, (*stream).discovering)
	if m.outlastsStreams {
		step.Quiet, step.Last = step.Quiet || step.Last, false
	}
	if step.Last {
		m.event()
	}
	return nil
}

func (m *Merge) limitStep() {
	rows, share := stepRows, int64(stepShare)
	if m.scope.Spilled() {
		rows, share = spilledStepRows, spilledStepShare
	}
	m.current.maxRows = cmp.Or(m.sources.Settings.StepRows, rows)
	m.current.maxBytes = m.sources.Memory.Limit() / share
	m.current.deadline = time.Now().Add(patience)
}

// fill takes rows, in order, until the step is full or the next row is not at hand.
func (m *Merge) fill() error {
	if err := m.pollQuiet(); err != nil {
		return err
	}
	for m.due.Len() > 0 && m.current.rows < m.current.maxRows && m.current.bytes < m.current.maxBytes {
		if m.isAtCheckpoint() {
			return nil
		}
		p := m.due.Top()
		var err error
		if p.hasRow() {
			err = m.takeRun(p)
		} else {
			err = m.load(p, m.waitFor(p))
		}
		switch {
		case errors.Is(err, errPending):
			return nil
		case err != nil:
			return p.blame(err)
		case p.ended || p.stopped:
			m.due.Pop()
		case p.isHandingOver():
			m.due.Pop()
			m.due.Push(p.handOver())
		case p.isQuiet:
			m.due.Pop()
			m.quiet = append(m.quiet, p)
		default:
			m.due.Sink()
			m.parkIfSmall(p)
		}
	}
	return nil
}

// waitFor returns how long to wait for a due partition. A file will not keep the step waiting
// long, and a spilled query is better off with a full step.
func (m *Merge) waitFor(p *partition) time.Duration {
	if p.stream.traits.Endless || p.stream.traits.RateLimited {
		return time.Until(m.current.deadline)
	}
	return patience
}

// pollQuiet takes in what has happened to live inputs since the last step.
func (m *Merge) pollQuiet() error {
	for _, s := range m.streams {
		shards, err := s.discovered(m.event)
		if err == nil {
			err = m.admit(s, shards)
		}
		if err != nil {
			return err
		}
	}
	stillQuiet := m.quiet[:0]
	for _, p := range m.quiet {
		if p.isQuiet && p.input != nil {
			if err := m.load(p, 0); err != nil && !errors.Is(err, errPending) {
				return err
			}
		}
		switch {
		case p.ended:
		case p.isHandingOver():
			m.due.Push(p.handOver())
		case p.isQuiet:
			m.parkIfCrowded(p)
			stillQuiet = append(stillQuiet, p)
		default:
			m.due.Push(p)
		}
	}
	m.quiet = stillQuiet
	m.watchSilence(time.Now())
	return nil
}

// CaughtUp reports whether every partition that was there at the start has been read to its end or has
// caught up once.
func (m *Merge) CaughtUp() bool { return m.finished || m.next > 0 && m.loading == 0 }

// NeedsPolling reports whether a step may have input although nothing has been pushed.
func (m *Merge) NeedsPolling() bool {
	if m.wallClock != nil {
		return !m.finished
	}
	return !m.finished && slices.ContainsFunc(m.streams, func(s *stream) bool {
		return s.traits.Endless || s.traits.RateLimited || s.live && s.timed() && m.idleTimeout(s) > 0
	})
}
