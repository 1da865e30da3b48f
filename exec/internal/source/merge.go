package source

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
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
	// manyFiles is the number past which a file is closed again until its first row's turn comes.
	manyFiles = 4
)

// Merge puts the rows of several streams in one order, and cuts that order into steps.
//
// The order is by (greatest time so far in the row's partition, turn in the query, partition, row).
// A partition is due until it has ended or said that it is caught up, and the merge takes no row
// while a due partition might have an earlier one. So over files the order depends on nothing but
// their content. Whatever else moves a watermark (a partition's first row coming into view, its
// end, its silence) takes a position of its own in that order.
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

	current stepInput
}

// stepInput is what the merge has gathered for the step under way.
type stepInput struct {
	rows, maxRows   int
	bytes, maxBytes int64
	deadline        time.Time
	rejects         rejects
	// failure is met after the step's rows, so they are still processed.
	failure error
}

// NewMerge returns a merge of no streams yet, whose progress is kept in scope.
func (s *Sources) NewMerge(scope *state.Scope, continuous bool) *Merge {
	return &Merge{sources: s, scope: scope, continuous: continuous, due: heap.New(takenBefore)}
}

func takenBefore(a, b *partition) bool {
	if a.key != b.key {
		return a.key < b.key
	}
	return winsTie(a, b)
}

// winsTie is a total order, or else two partitions would wait for each other. Ranks alone are not,
// since each statement of a set counts its own.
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
	if err := m.restore(); err != nil || m.finished {
		return err
	}
	m.scope.OnCheckpoint(m.save)
	for _, s := range m.streams {
		shards, err := s.open(m.continuous)
		if err != nil {
			return err
		}
		if err := m.admit(s, shards); err != nil {
			return err
		}
		if err := s.begin(); err != nil {
			return err
		}
	}
	return nil
}

func (m *Merge) admit(s *stream, shards []shard) error {
	for _, shard := range shards {
		p, err := s.addPartition(shard)
		if err != nil {
			return err
		}
		if !p.ended {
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
	if step.First {
		m.event()
	} else if err := m.gather(step); err != nil {
		return nil, err
	}
	step.End, step.Now, step.Late = m.next-1, time.Now(), m.current.rejects.positions
	step.Watermarks = make(map[*schema.Table]flow.Watermark, len(m.streams))
	for _, s := range m.streams {
		if step.Last {
			s.watermark.Raise(step.End, flow.AfterTime)
		}
		step.Watermarks[s.table] = s.watermark
		s.assemble()
	}
	m.sources.held.Set(m.current.bytes)
	m.finished, m.wasQuiet = step.Last, step.Quiet
	return step, m.sources.ctx.Err()
}

// EndStep reports the step's rejected rows and lets go of its input.
func (m *Merge) EndStep() error {
	ended := m.current
	m.current = stepInput{}
	err := ended.rejects.report(m.sources.Reject)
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
		if m.current.failure = m.fill(); m.current.failure != nil {
			return nil //nolint:nilerr // the step keeps its failure, so that the rows before it still go out
		}
	}
	step.Quiet = m.due.Len() == 0
	step.Last = !needed || step.Quiet && len(m.quiet) == 0 && !slices.ContainsFunc(m.streams, (*stream).discovering)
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

func (m *Merge) fill() error {
	if err := m.pollQuiet(); err != nil {
		return err
	}
	for m.due.Len() > 0 && m.current.rows < m.current.maxRows && m.current.bytes < m.current.maxBytes {
		p := m.due.Top()
		var err error
		if p.hasRow() {
			m.takeRun(p)
			err = m.settle(p)
		} else {
			err = m.load(p, m.waitFor(p))
		}
		switch {
		case errors.Is(err, errPending):
			return nil
		case err != nil:
			return err
		case p.ended:
			m.due.Pop()
		case p.isQuiet:
			m.due.Pop()
			m.quiet = append(m.quiet, p)
		default:
			m.due.Sink()
		}
	}
	return nil
}

// waitFor returns how long to wait for a due partition. A file will not keep the step waiting
// long, and a spilled query is better off with a full step.
func (m *Merge) waitFor(p *partition) time.Duration {
	if p.stream.traits.Endless {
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
		switch err := m.load(p, 0); {
		case err != nil && !errors.Is(err, errPending):
			return err
		case p.ended:
		case p.isQuiet:
			stillQuiet = append(stillQuiet, p)
		default:
			m.due.Push(p)
		}
	}
	m.quiet = stillQuiet
	m.watchSilence(time.Now())
	return nil
}

// load moves a partition that has no row at hand on to whatever comes next.
func (m *Merge) load(p *partition, wait time.Duration) error {
	if p.input == nil {
		p.input = p.open(p.offset)
	}
	next, err := p.input.next(wait)
	switch {
	case errors.Is(err, io.EOF):
		p.end()
		p.stream.raise(m.event())
		return nil
	case isQuiet(err):
		p.fallSilent(errors.Is(err, connector.ErrCaughtUp))
		return nil
	case err != nil:
		return err
	}
	p.setHead(next)
	if p.stream.traits.Endless && !p.stream.timed() {
		m.turns++
		p.turn = m.turns
	}
	unseen := p.greatest == flow.BeforeTime
	if err := m.settle(p); err != nil {
		return err
	}
	if unseen && p.key != flow.BeforeTime {
		p.greatest = p.key
		p.stream.raise(m.event())
		if len(p.stream.partitions) > manyFiles && !p.stream.traits.Endless && len(next.Unreadable) == 0 {
			p.park()
		}
	}
	return nil
}

// settle deals with the unreadable records before a partition's next row, and finds that row's key.
func (m *Merge) settle(p *partition) error {
	for ; len(p.unreadable) > 0 && p.unreadable[0].Before <= p.row; p.unreadable = p.unreadable[1:] {
		rejected, err := p.stream.skip(p.name, p.unreadable[0])
		if err != nil {
			return err
		}
		m.current.rejects.addUnreadable(m.next-1, rejected)
		m.current.bytes += int64(len(rejected.Text) + len(rejected.Reason))
	}
	p.key = p.greatest
	if p.hasRow() && p.head.times != nil && !p.head.times.IsNull(p.row) {
		p.key = max(p.key, p.head.times.Ints[p.row])
	}
	return nil
}

// takeRun takes rows of the top partition, at least one, until another partition's turn comes.
func (m *Merge) takeRun(p *partition) {
	from, end := p.row, min(p.head.Rows.Len, p.row+m.current.maxRows-m.current.rows)
	if len(p.unreadable) > 0 {
		end = min(end, p.unreadable[0].Before)
	}
	lastTime := flow.AfterTime
	if rival, ok := m.due.RunnerUp(); ok && p.stream.timed() {
		if lastTime = rival.key; !winsTie(p, rival) {
			lastTime--
		}
	}
	if p.head.Rows.Kinds != nil {
		m.takeChanges(p, end, lastTime)
	} else {
		m.takeInserts(p, end, lastTime)
	}
	p.stream.addRun(p.head, from, p.row)
	m.current.rows += p.row - from
	m.current.bytes += int64(p.row-from) * p.rowBytes
}

// takeInserts takes rows up to end, or to the first whose time is after lastTime.
func (m *Merge) takeInserts(p *partition, end int, lastTime int64) {
	s, row := p.stream, end
	if s.timed() {
		times, floor := p.head.times.Ints, p.lateBelow()
		for row = p.row; row < end && times[row] <= lastTime; row++ {
			switch t, at := times[row], m.next+2*vector.Position(row-p.row); {
			case t < floor && s.appendOnly:
				m.current.rejects.addLate(at, p, row, floor)
			case t > p.greatest:
				p.greatest = t
				s.raise(at)
				floor = p.lateBelow()
			}
		}
	}
	for ; p.row < row; p.row++ {
		s.positions = append(s.positions, m.event())
	}
}

// takeChanges is takeInserts for rows that are never late, and whose updates must stay whole.
func (m *Merge) takeChanges(p *partition, end int, lastTime int64) {
	s, kinds, times := p.stream, p.head.Rows.Kinds, p.head.times
	for first := p.row; p.row < len(kinds); p.row++ {
		timed := times != nil && !times.IsNull(p.row)
		at := m.next - 1
		if p.row == first || kinds[p.row] != vector.UpdateAfter || kinds[p.row-1] != vector.UpdateBefore {
			if p.row >= end || timed && times.Ints[p.row] > lastTime {
				return
			}
			at = m.event()
		}
		s.positions = append(s.positions, at)
		if timed && times.Ints[p.row] > p.greatest {
			p.greatest = times.Ints[p.row]
			s.raise(at)
		}
	}
}
