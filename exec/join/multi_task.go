package join

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// change is a row that arrives or is retracted, or a row of the anchor that has expired.
type change struct {
	row rowlog.Row
	at  vector.Position
	// The change sees the rows that came before its turn, and that have not expired at its watermark.
	watermark int64
	turn      uint32
	// path is the row's member, or for an expired row the number of members.
	path uint8
	kind vector.Kind
}

// tally counts what probing took.
type tally struct {
	// searched counts keys and the rows found for them, and hidden the rows that were passed on the way.
	searched, hidden int
	fullBatches      int
}

// taskQueue cuts the changes of a piece into tasks, and emits their results in order.
type taskQueue struct {
	*multiJoin
	running *parallel.Streams[*vector.Batch]
	length  int
	// filling is the task that takes changes, and submitted counts those before it.
	filling   *multiTask
	submitted int
	// probeBytes is the memory that each probe may use for cold rows, and again for partial rows.
	probeBytes int64
}

// newTaskQueue takes the number of changes in the piece. Once state has spilled, each probe of a task costs a
// pass over the cold rows, so there is one task, as long as can be.
func (j *multiJoin) newTaskQueue(changes int) *taskQueue {
	q, workers := &taskQueue{multiJoin: j, length: j.taskRows}, j.env.Settings.Workers
	switch {
	case j.spilled():
		probes := int64(len(j.members) * (len(j.members) - 1))
		q.length, q.probeBytes, workers = max(changes, int(j.room()/8/arrivalBytes)), max(j.room()/4/probes, 1), 1
	case changes <= j.taskRows && j.anchor == nil || changes < leastPieceRows && !j.step.Last:
		workers = 1
	}
	if len(j.tasks) != j.env.Settings.Workers+1 {
		j.tasks = make([]*multiTask, j.env.Settings.Workers+1)
	}
	q.running = parallel.NewStreams(workers, j.emit)
	return q
}

func (q *taskQueue) add(c change) error {
	if q.filling == nil {
		slot := &q.tasks[q.submitted%len(q.tasks)]
		if *slot == nil {
			*slot = newMultiTask(q.multiJoin)
		}
		q.filling = *slot
		q.filling.probeBytes = q.probeBytes
	}
	q.filling.changes = append(q.filling.changes, c)
	if len(q.filling.changes) < q.length {
		return nil
	}
	return q.submit()
}

// addDue adds the anchor's rows that expire below a watermark, before the change of a turn.
func (q *taskQueue) addDue(due *rowlog.Due, watermark int64, turn uint32) error {
	for due != nil {
		row, expiry, err := due.Peek()
		if err != nil || expiry >= watermark {
			return err
		}
		due.Take()
		c := change{row: row, watermark: expiry, turn: turn, path: uint8(len(q.members))}
		c.at = q.watermark.Passes(expiry)
		if err := q.add(c); err != nil {
			return err
		}
	}
	return nil
}

func (q *taskQueue) submit() error {
	task := q.filling
	if task == nil {
		return nil
	}
	q.filling = nil
	q.submitted++
	return q.running.Submit(task.run)
}

// finish emits all that is left, and returns what the tasks counted.
func (q *taskQueue) finish() (sum tally, err error) {
	if err := q.submit(); err != nil {
		return sum, err
	}
	if err := q.running.Drain(); err != nil {
		return sum, err
	}
	for _, task := range q.tasks {
		if task != nil {
			sum = tally{sum.searched + task.searched, sum.hidden + task.hidden, sum.fullBatches + task.fullBatches}
			task.tally = tally{}
		}
	}
	if q.probeBytes > 0 {
		clear(q.tasks) // their buffers have grown too large to keep
	}
	return sum, nil
}

// multiTask makes the result of a run of changes. It runs on one worker, and only reads the logs.
type multiTask struct {
	join    *multiJoin
	changes []change
	// probeBytes is as in taskQueue. It is 0 while nothing has spilled.
	probeBytes int64
	tally
	// paths has one for each member and one for the anchor's expired rows, each made when it is first needed.
	paths []*multiPath

	// result is the batch that is being filled.
	result partialRows
	bytes  int
	give   func(*vector.Batch) error
}

// multiPath is a task's own copy of a path.
type multiPath struct {
	start   partialRows
	member  int
	probers []*multiProber
	// give takes the rows that have passed every probe.
	give func(*partialRows) error
}

func newMultiTask(j *multiJoin) *multiTask {
	return &multiTask{join: j, paths: make([]*multiPath, len(j.members)+1), result: newPartialRows(len(j.members))}
}

func (t *multiTask) path(number uint8) *multiPath {
	if t.paths[number] != nil {
		return t.paths[number]
	}
	members := t.join.members
	p := &multiPath{start: newPartialRows(len(members)), member: int(number)}
	next := func(rows *partialRows) error { return p.give(rows) }
	var steps []*probeStep
	if p.member < len(members) {
		steps = members[p.member].probes
	} else {
		p.member, steps = t.join.anchor.place, t.join.anchor.padding
	}
	p.probers = make([]*multiProber, len(steps))
	for i, step := range slices.Backward(steps) {
		p.probers[i] = newMultiProber(t, step, next)
		next = p.probers[i].probe
	}
	t.paths[number] = p
	return p
}

func (p *multiPath) run(give func(*partialRows) error) error {
	defer p.start.reset()
	p.give = give
	if err := p.probers[0].probe(&p.start); err != nil {
		return err
	}
	for _, prober := range p.probers {
		if err := prober.handOn(); err != nil {
			return err
		}
	}
	return nil
}

// run follows each change along its path, and gives the results in the order of the changes.
func (t *multiTask) run(give func(*vector.Batch) error) error {
	t.give = give
	var taken []*multiPath
	for i := range t.changes {
		c := &t.changes[i]
		p := t.path(c.path)
		if p.start.len() == 0 {
			taken = append(taken, p)
		}
		p.start.origins = append(p.start.origins, origin{change: int32(i)})
		p.start.records[p.member] = append(p.start.records[p.member], c.row.Record())
	}
	var err error
	if len(taken) == 1 {
		err = taken[0].run(func(rows *partialRows) error { return t.collect(rows, 0, rows.len()) })
	} else {
		err = t.interleave(taken)
	}
	if err == nil {
		err = t.flush()
	}
	clear(t.changes)
	t.changes = t.changes[:0]
	return err
}

var errPathStopped = errors.New("the rest of the path is not wanted")

// pathCursor reads the rows that a path gives, as it runs.
type pathCursor struct {
	next func() (*partialRows, bool)
	rows *partialRows
	at   int
	// change is that of the row at the cursor, or noChange after the last.
	change int32
	err    error
}

const noChange = math.MaxInt32

// move goes to a place in the rows, or to the next rows if it is past them.
func (c *pathCursor) move(to int) error {
	c.at = to
	if c.rows == nil || to == c.rows.len() {
		c.rows, _ = c.next()
		c.at = 0
	}
	c.change = noChange
	if c.rows != nil {
		c.change = c.rows.origins[c.at].change
	}
	return c.err
}

// interleave runs several paths by turns, each until it has rows, and merges those by change.
func (t *multiTask) interleave(paths []*multiPath) error {
	cursors := make([]pathCursor, len(paths))
	for i, p := range paths {
		c := &cursors[i]
		next, stop := iter.Pull(func(yield func(*partialRows) bool) {
			c.err = p.run(func(rows *partialRows) error {
				if !yield(rows) {
					return errPathStopped
				}
				return nil
			})
		})
		defer stop()
		c.next = next
		if err := c.move(0); err != nil {
			return err
		}
	}
	for {
		first, second := &cursors[0], int32(noChange)
		for i := 1; i < len(cursors); i++ {
			c := &cursors[i]
			second = min(second, max(c.change, first.change))
			if c.change < first.change {
				first = c
			}
		}
		if first.change == noChange {
			return nil
		}
		end := first.at + 1
		for end < first.rows.len() && first.rows.origins[end].change < second {
			end++
		}
		if err := t.collect(first.rows, first.at, end); err != nil {
			return err
		}
		if err := first.move(end); err != nil {
			return err
		}
	}
}

// collect adds finished rows to the result. An expired row gives only those that its arrival left out.
func (t *multiTask) collect(rows *partialRows, from, to int) error {
	result := &t.result
	for i := from; i < to; i++ {
		o := rows.origins[i]
		if !o.padded && int(t.changes[o.change].path) == len(t.join.members) {
			continue
		}
		result.origins = append(result.origins, o)
		for _, member := range t.join.output.members {
			record := rows.records[member][i]
			result.records[member] = append(result.records[member], record)
			t.bytes += len(record)
		}
		if result.len() < vector.BatchRows && t.bytes < vector.BatchBytes {
			continue
		}
		t.fullBatches++
		if err := t.flush(); err != nil {
			return err
		}
	}
	return nil
}

// kindOf returns the kind of a row that a change causes. It is what two-way joins give in the order written: an
// update becomes a delete and an insert on the left of a left join, and its second half an insert on the right.
func (j *multiJoin) kindOf(c *change, opposite bool) vector.Kind {
	switch member := int(c.path); {
	case opposite && c.kind.Retracts():
		return vector.Insert
	case opposite:
		return vector.Delete
	case member < j.lastOptional || member == j.lastOptional && !c.kind.Retracts():
		return streamPadKind(c.kind)
	default:
		return c.kind
	}
}

// flush gives the result so far.
func (t *multiTask) flush() error {
	rows := t.result.len()
	if rows == 0 {
		return nil
	}
	batch := t.join.output.unpack(t.result.records, rows)
	batch.Positions = make([]vector.Position, rows)
	for i, o := range t.result.origins {
		c := &t.changes[o.change]
		batch.Positions[i] = c.at
		if kind := t.join.kindOf(c, o.opposite); kind != vector.Insert {
			if batch.Kinds == nil {
				batch.Kinds = make([]vector.Kind, rows)
			}
			batch.Kinds[i] = kind
		}
	}
	t.result.reset()
	t.bytes = 0
	return t.give(batch)
}
