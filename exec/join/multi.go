package join

import (
	"cmp"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

const (
	// A piece has at least leastPieceRows changes, unless its round has fewer.
	leastPieceRows = 256
	// A task has from leastTaskRows to mostTaskRows changes, and is meant to give taskBatches batches. A worker
	// that gives many more would wait for the tasks before its own.
	leastTaskRows, mostTaskRows, taskBatches = 32, 4096, 3
)

// multiJoin is the multi-way join. It keeps each input in a row log, and nothing else. Each change to an input
// follows that input's path of probes to make its own part of the result.
//
// The result is that of taking one change at a time, but the work is not done that way:
//
//  1. A round's rows are appended to their logs, and each change gets its turn.
//  2. A piece of the round is applied to all the logs, each on a worker of its own (multi_member.go).
//  3. The piece's changes are cut into tasks, which run on all workers (multi_task.go). The logs do not change
//     meanwhile, and each change sees them as they were at its turn (multi_probe.go).
//
// A search must pass the rows of the piece that its change cannot see, so pieces are kept short where keys repeat.
type multiJoin struct {
	env     *flow.Env
	node    *plan.MultiJoin
	members []*multiMember
	// anchor is the member whose expiring rows give the padded rows, or nil.
	anchor *multiMember
	// lastOptional is the place of the last member that is the right side of a left join, or -1.
	lastOptional int
	output       unpacker

	// turns has the member of each of the round's changes. The first change has turn 1.
	turns []uint8
	rows  int
	bytes int64
	// memory stays reserved between rounds, so that the logs leave room for the next.
	memory *memory.Reservation

	pieceRows, taskRows int
	// tasks are used in rotation. There is one more than can be running.
	tasks []*multiTask

	// These are for the step under way.
	step      *flow.Step
	emit      vector.Emit
	watermark flow.Watermark
	// clock is at the last change taken. The padded rows due below its time have been given.
	clock flow.Follower
}

// NewMulti returns the operator of a multi-way join.
func NewMulti(env *flow.Env, node *plan.MultiJoin, inputs []flow.Operator) (flow.Operator, error) {
	j := &multiJoin{env: env, node: node, memory: env.Reserve(), pieceRows: mostTaskRows, taskRows: mostTaskRows}
	for i, input := range inputs {
		m, err := newMultiMember(j, i, input)
		if err != nil {
			return nil, err
		}
		j.members = append(j.members, m)
	}
	j.output, j.lastOptional = j.unpacker(node.Output), -1
	for _, m := range j.members {
		if err := m.compilePaths(); err != nil {
			return nil, err
		}
		if m.Padding != nil {
			j.anchor = m
		}
		if m.Optional {
			j.lastOptional = m.place
		}
	}
	return j, nil
}

// Run joins the step's rows, and gives the padded rows that the watermark makes due.
func (j *multiJoin) Run(step *flow.Step, emit vector.Emit) error {
	j.step, j.emit, j.watermark = step, emit, step.Watermark(j.node.InputClock())
	j.clock = j.watermark.Follow()
	inputs := make([]flow.Operator, len(j.members))
	for i, m := range j.members {
		inputs[i] = m.input
	}
	if err := flow.ZipAll(step, inputs, j.receive); err != nil {
		return err
	}
	return j.runRound(j.watermark.End())
}

func (j *multiJoin) receive(batches []*vector.Batch) error {
	var last vector.Position
	for i, batch := range batches {
		if batch != nil {
			j.members[i].batches = append(j.members[i].batches, batch)
			j.rows, j.bytes = j.rows+batch.Len, j.bytes+batch.Size()+int64(batch.Len*arrivalBytes)
			last = max(last, batch.Positions[batch.Len-1])
		}
	}
	if j.bytes < j.room()/2 && (j.rows < roundRows || j.spilled()) {
		return nil
	}
	return j.runRound(j.watermark.Before(last))
}

// room returns the memory that a round may take: half for its rows, and half for what its probes hold.
func (j *multiJoin) room() int64 {
	return min(j.memory.Allowance(), j.env.Settings.MemoryLimit/roundShare)
}

func (j *multiJoin) spilled() bool {
	return slices.ContainsFunc(j.members, func(m *multiMember) bool { return m.log.Spilled() })
}

func (j *multiJoin) workersFor(rows int) int {
	if rows < sharedRows {
		return 1
	}
	return j.env.Settings.Workers
}

// eachMember runs work for every member, at once if there are many rows. A log has one writer at a time.
func (j *multiJoin) eachMember(rows int, work func(*multiMember) error) error {
	return parallel.Each(j.workersFor(rows), len(j.members), func(i int) error { return work(j.members[i]) })
}

// runRound takes the round's changes, and gives the padded rows that are due below until.
func (j *multiJoin) runRound(until int64) error {
	if err := j.eachMember(j.rows, (*multiMember).admit); err != nil {
		return err
	}
	if err := j.packAndOrder(); err != nil {
		return err
	}
	if j.spilled() {
		j.bytes += j.room() / 2
	}
	for from, to := 0, -1; to < len(j.turns); from = to {
		to = min(from+j.pieceRows, len(j.turns))
		if err := j.runPiece(from, to, until); err != nil {
			return err
		}
	}
	j.clock.Now = until
	j.memory.Set(max(j.bytes, j.memory.Held()*7/8))
	j.turns, j.rows, j.bytes = j.turns[:0], 0, 0
	for _, m := range j.members {
		if err := m.endRound(until); err != nil {
			return err
		}
	}
	return nil
}

// packAndOrder writes the round's records on all workers, while one of them assigns the turns.
func (j *multiJoin) packAndOrder() error {
	tasks := []func(){j.assignTurns}
	for _, m := range j.members {
		for _, packing := range m.packings {
			tasks = append(tasks, packing.Do)
		}
		m.packings = nil
	}
	return parallel.Each(j.workersFor(j.rows), len(tasks), func(i int) error {
		tasks[i]()
		return nil
	})
}

// assignTurns orders the round's changes by position, and at equal positions by member.
func (j *multiJoin) assignTurns() {
	const ended = flow.Uncommitted
	next := make([]vector.Position, len(j.members))
	advance := func(m *multiMember) {
		next[m.place] = ended
		if len(m.turns) < len(m.positions) {
			next[m.place] = m.positions[len(m.turns)]
		}
	}
	for _, m := range j.members {
		advance(m)
	}
	for range j.rows {
		first := 0
		for i, at := range next {
			if at < next[first] {
				first = i
			}
		}
		m := j.members[first]
		j.turns = append(j.turns, uint8(first))
		m.turns = append(m.turns, uint32(len(j.turns)))
		advance(m)
	}
}

// runPiece takes the changes whose turns are after from and up to to. The round's last piece also gives the
// padded rows that are due below until.
func (j *multiJoin) runPiece(from, to int, until int64) error {
	err := j.eachMember(to-from, func(m *multiMember) error {
		return m.apply(sort.Search(len(m.turns), func(i int) bool { return int(m.turns[i]) > to }))
	})
	if err != nil {
		return err
	}
	// The changes before a duplicate key still give their rows, however long the piece is.
	var refusal error
	for _, m := range j.members {
		if m.duplicate >= 0 && int(m.turns[m.duplicate]) <= to {
			to, refusal = int(m.turns[m.duplicate])-1, m.duplicateError()
		}
	}
	if refusal != nil || to < len(j.turns) {
		until = flow.BeforeTime
	}
	tally, err := j.runTasks(from, to, until)
	if err != nil || refusal != nil {
		return cmp.Or(err, refusal)
	}
	j.adapt(to-from, tally)
	for _, m := range j.members {
		if err := m.endPiece(); err != nil {
			return err
		}
	}
	return j.env.Context.Err()
}

// adapt sets the lengths of the next piece and its tasks by what this one, of so many changes, took.
func (j *multiJoin) adapt(changes int, t tally) {
	switch {
	case t.hidden > 4*t.searched:
		j.pieceRows = max(min(j.pieceRows, changes)/2, leastPieceRows)
	case t.hidden <= t.searched && changes == j.pieceRows:
		j.pieceRows *= 2
	}
	if changes >= leastPieceRows {
		j.taskRows = min(max(changes*taskBatches/max(t.fullBatches, 1), leastTaskRows), mostTaskRows)
	}
}

// runTasks probes for the changes of a piece, and for the anchor's rows as they come due between them.
func (j *multiJoin) runTasks(from, to int, until int64) (tally, error) {
	q := j.newTaskQueue(to - from)
	defer q.running.Abandon()
	var due *rowlog.Due
	if j.anchor != nil {
		due = j.anchor.log.Due(j.clock.Now, max(until, j.latestWatermark(to)), int(j.room()/8))
	}
	for turn := from + 1; turn <= to; turn++ {
		m := j.members[j.turns[turn-1]]
		row := m.taken
		m.taken++
		now := j.clock.Before(m.positions[row])
		if err := q.addDue(due, now, uint32(turn)); err != nil {
			return tally{}, err
		}
		if m.ignored[row] {
			continue
		}
		err := q.add(change{
			row: m.log.Row(m.refs[row]), at: m.positions[row], watermark: now, turn: uint32(turn),
			path: uint8(m.place), kind: m.kinds[row],
		})
		if err != nil {
			return tally{}, err
		}
	}
	if err := q.addDue(due, until, uint32(to+1)); err != nil {
		return tally{}, err
	}
	return q.finish()
}

// latestWatermark returns the watermark that the change of a turn meets, or for turn 0 the present one.
func (j *multiJoin) latestWatermark(turn int) int64 {
	if turn == 0 {
		return j.clock.Now
	}
	m := j.members[j.turns[turn-1]]
	row, _ := slices.BinarySearch(m.turns, uint32(turn))
	return j.watermark.Before(m.positions[row])
}
