package why

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// tap wraps an operator of a traced plan. It notes the tagged rows of a stage, or keeps the partners of a hop.
//
// It also sees to it that those rows are all read. A LIMIT stops its input, and a join may never start one.
type tap struct {
	trace    *Trace
	node     plan.Node
	operator flow.Operator
	// inputs are the taps that must have run once this one has, and ran says that it has.
	inputs []*tap
	ran    bool

	// stage is nil unless the node is on the path, and above is the next stage, if there is one.
	stage, above *stage
	// name, unless nil, gives the tags, in place of the node's last column.
	name func(rows rowSet, row int) string

	// hop is nil unless the node gives partners. kept takes their columns at places and, with marksLate, one that
	// says whether they were on time.
	hop       *hop
	places    []int
	marksLate bool
	kept      *state.Spool
}

// Follows reports whether a node is tapped. It must then not give up its sources early.
func (t *Trace) Follows(node plan.Node) bool { return t != nil && t.taps[node] != nil }

// Tap returns what runs in the place of a node's operator. The trace may be nil.
func (t *Trace) Tap(env *flow.Env, node plan.Node, operator flow.Operator) flow.Operator {
	if !t.Follows(node) {
		return operator
	}
	tapped := t.taps[node]
	tapped.operator = operator
	if tapped.hop != nil {
		tapped.kept = env.Scope.Child("partners").NewSpool(state.SpoolOptions{})
	}
	return tapped
}

// Reject takes the rows that the sources have rejected, as exec.Config.Reject does.
func (t *Trace) Reject(rejected report.Rejected) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, wanted := t.lateness[rejected.At]; wanted && rejected.Late {
		t.lateness[rejected.At] = rejected.Lateness()
	}
	if rejected.Picked != "" {
		t.tags = append(t.tags, rejected.Picked)
		t.rejected[rejected.Picked] = Fate{Operator: "Scan", Verdict: Filtered, Detail: rejected.Reason, gone: true}
	}
	return nil
}

func (t *tap) Run(step *flow.Step, emit vector.Emit) error {
	t.ran = true
	for _, input := range t.inputs {
		input.ran = input.ran && !input.node.Props().Streaming
	}
	// refusal is the consumer's error, which waits until every row has been seen.
	var refusal error
	err := t.operator.Run(t.observing(step), func(batch *vector.Batch) error {
		batch, err := t.note(step, batch)
		if err == nil && refusal == nil {
			refusal = emit(batch)
		}
		return cmp.Or(err, t.trace.env.Context.Err())
	})
	for _, input := range t.inputs {
		if err == nil && !input.ran {
			err = input.Run(step, func(*vector.Batch) error { return nil })
		}
	}
	return cmp.Or(err, refusal)
}

// observing returns a step that tells the stage which of its tagged rows are left out as late.
func (t *tap) observing(step *flow.Step) *flow.Step {
	if t.stage == nil || len(step.Late) == 0 || !leavesOutLate(t.node) {
		return step
	}
	observed := *step
	observed.LeaveOut = func(at vector.Position) error {
		t.trace.mu.Lock()
		if _, tagged := t.stage.leftOut[at]; tagged {
			t.stage.leftOut[at], t.trace.lateness[at] = true, ""
		}
		t.trace.mu.Unlock()
		return step.LeaveOut(at)
	}
	return &observed
}

func leavesOutLate(node plan.Node) bool {
	switch node := node.(type) {
	case *plan.DropLate, *plan.AwaitWindow, *plan.Window, *plan.WindowAggregate:
		return true
	case *plan.Rank:
		return node.Strategy == plan.WindowTopN
	default:
		return false
	}
}

func (t *tap) note(step *flow.Step, batch *vector.Batch) (*vector.Batch, error) {
	if batch.Len == 0 {
		return batch, nil
	}
	if t.hop != nil {
		return batch, t.keep(step, batch)
	}
	if t.stage == nil || t.stage.tag == nil {
		return batch, nil
	}
	rows := rowSet{t.node.Columns(), batch}
	if t.name != nil {
		rows.Batch = t.named(rows)
	}
	if nulls := rows.column(t.stage.tag).Nulls; nulls != nil && !slices.Contains(nulls[:rows.Len], false) {
		return rows.Batch, nil
	}
	t.trace.mu.Lock()
	defer t.trace.mu.Unlock()
	tags := rows.column(t.stage.tag)
	for row := range rows.Len {
		if !tags.IsNull(row) {
			t.noteRow(step, rows, row, string(tags.Bytes(row)))
		}
	}
	return rows.Batch, t.trace.env.checkRoom(t.trace.held)
}

func (t *tap) named(rows rowSet) *vector.Batch {
	tags := vector.New(types.String, rows.Len)
	for row := range rows.Len {
		if name := t.name(rows, row); name != "" {
			tags.AppendBytes([]byte(name))
		} else {
			tags.AppendNull()
		}
	}
	return rows.WithColumns(append(slices.Clone(rows.Columns[:len(rows.Columns)-1]), tags))
}

func (t *tap) noteRow(step *flow.Step, rows rowSet, row int, tag string) {
	s, change := t.stage, int64(1)
	if rows.Kind(row).Retracts() {
		change = -1
	}
	if _, seen := s.counts[tag]; !seen {
		t.trace.held += int64(len(tag) + entryBytes)
		if s == t.trace.stages[0] {
			t.trace.tags = append(t.trace.tags, tag)
		}
		if len(s.markers) > 0 {
			s.pairs[tag] = make([]int64, len(s.markers))
		}
	}
	s.counts[tag] += change
	for i, marker := range s.markers {
		if !rows.column(marker).IsNull(row) {
			s.pairs[tag][i] += change
		}
	}
	if s.rows == nil {
		return
	}
	lateAt := onTime
	if leavesOutLate(t.above.node) && !t.node.Props().Updating && isLate(step, rows.Batch, row) {
		lateAt = rows.Positions[row]
		if _, seen := t.above.leftOut[lateAt]; !seen {
			t.above.leftOut[lateAt] = false
		}
	}
	t.trace.held += s.rows.change(rows.Batch, row, lateAt, change)
}

func isLate(step *flow.Step, batch *vector.Batch, row int) bool {
	if batch.Positions == nil {
		return false
	}
	_, late := slices.BinarySearch(step.Late, batch.Positions[row])
	return late
}

func (t *tap) keep(step *flow.Step, batch *vector.Batch) error {
	kept := &vector.Batch{Len: batch.Len, Columns: batch.Pick(t.places), Kinds: batch.Kinds}
	if t.marksLate {
		truths := slices.Repeat([]int64{1}, batch.Len)
		for row := 0; row < batch.Len && len(step.Late) > 0; row++ {
			if isLate(step, batch, row) {
				truths[row] = 0
			}
		}
		kept.Columns = append(kept.Columns, vector.FromInts(truths))
	}
	return t.kept.Append(kept)
}

func (t *tap) each(emit vector.Emit) error { return t.kept.Each(emit) }

// onTime stands in for the position of a row that is not late.
const onTime vector.Position = -1

// liveRows is the rows that a changelog has left, each once.
type liveRows struct {
	columns []*expr.Column
	// places leads from a row's encoding to its place in rows.
	places map[string]int
	rows   []liveRow
}

type liveRow struct {
	encoded string
	// lateAt is the row's position if its source row is late, and otherwise onTime.
	lateAt vector.Position
	count  int64
}

// change adds a row or takes it back, and returns how many more bytes are held.
func (l *liveRows) change(batch *vector.Batch, row int, lateAt vector.Position, by int64) (bytes int64) {
	encoded := string(vector.AppendIntKey(vector.AppendRow(nil, batch.Columns, row), int64(lateAt)))
	place, seen := l.places[encoded]
	if !seen {
		place, bytes = len(l.rows), int64(2*len(encoded)+entryBytes)
		l.places[encoded], l.rows = place, append(l.rows, liveRow{encoded: encoded, lateAt: lateAt})
	}
	l.rows[place].count += by
	return bytes
}

// decode returns the rows, and the lateAt of each.
func (l *liveRows) decode() (rows rowSet, lateAt []vector.Position) {
	rows = emptyRows(l.columns)
	for _, row := range l.rows {
		if row.count > 0 {
			vector.DecodeRow(rows.Columns, []byte(row.encoded))
			rows.EndRow(vector.Insert)
			lateAt = append(lateAt, row.lateAt)
		}
	}
	return rows, lateAt
}
