package join

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// streamRow is a row of either input. A key of -1 is NULL. width is the length of a text column.
type streamRow struct{ key, value, time, width int64 }

// streamChange is a change to one input, and the watermark after it.
type streamChange struct {
	streamRow
	side      plan.Side
	kind      vector.Kind
	at        vector.Position
	watermark int64
}

// streamResult is a row of a join's changelog. A side that it lacks is noRow.
type streamResult struct {
	kind vector.Kind
	at   vector.Position
	rows [2]streamRow
}

var noRow = streamRow{-1, -1, -1, -1}

func (r streamResult) String() string { return fmt.Sprintf("%v@%d %v", r.kind, r.at, r.rows) }

// The places of a streamRow's columns.
const (
	keyPlace = iota
	valuePlace
	timePlace
	textPlace
)

var streamSource = &schema.Table{Name: "source"}

// streamPlan returns a join on key of two inputs that share a watermark.
func streamPlan(algorithm plan.Algorithm, kind plan.JoinKind) *plan.Join {
	node := &plan.Join{Kind: kind, Algorithm: algorithm}
	var ids plan.IDs
	for side := range node.Sides {
		input := &plan.Values{}
		input.Output = []*expr.Column{
			ids.Column("key", types.BigInt), ids.Column("value", types.BigInt),
			ids.Column("time", types.BigInt), ids.Column("text", types.String),
		}
		input.Streaming, input.Clock = true, plan.Clock{{Source: streamSource}}
		node.Sides[side] = input
	}
	keys := [2]*expr.Column{streamInput(node, 0, keyPlace), streamInput(node, 1, keyPlace)}
	node.Keys = []plan.JoinKey{{Columns: keys}}
	return node
}

func streamInput(node *plan.Join, side plan.Side, place int) *expr.Column {
	return node.Sides[side].Columns()[place]
}

func streamCall(t testing.TB, name string, args ...expr.Expr) expr.Expr {
	call, err := expr.NewCall(name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return call
}

// boundTimes requires low <= right time - left time <= high, and frees rows accordingly.
func boundTimes(t testing.TB, node *plan.Join, low, high int64) {
	left, right := streamInput(node, 0, timePlace), streamInput(node, 1, timePlace)
	node.Stores[0].Expiry = streamCall(t, expr.Add, left, expr.BigInt(high))
	node.Stores[1].Expiry = streamCall(t, expr.Subtract, right, expr.BigInt(low))
	node.Stores[0].Reach = new(time.Duration(high) * time.Microsecond)
	node.Stores[1].Reach = new(time.Duration(-low) * time.Microsecond)
	node.Stores[0].Span = time.Duration(high-low) * time.Microsecond
	node.Stores[1].Span = node.Stores[0].Span
	node.Condition = expr.Conjoin(node.Condition,
		streamCall(t, expr.LessOrEqual, right, node.Stores[0].Expiry),
		streamCall(t, expr.LessOrEqual, left, node.Stores[1].Expiry))
}

// streamRig drives a join step by step.
type streamRig struct {
	t       testing.TB
	node    *plan.Join
	random  *rand.Rand
	dir     string
	limit   int64
	account *memory.Account
	db      *state.DB
	scope   *state.Scope
	join    flow.Operator

	inputs    [2][]*vector.Batch
	started   bool
	watermark int64
	end       vector.Position
	now       time.Time
	// emit takes the output. By default it is added to results.
	emit    vector.Emit
	results []streamResult
}

// newStreamRig opens a join under a memory limit. Only with a dir can it restart.
func newStreamRig(t testing.TB, node *plan.Join, limit int64, dir string) *streamRig {
	r := &streamRig{
		t: t, node: node, limit: limit, dir: dir, watermark: flow.BeforeTime,
		random: rand.New(rand.NewPCG(uint64(limit), uint64(crc32.ChecksumIEEE([]byte(t.Name()))))),
	}
	r.emit = r.collect
	r.open()
	t.Cleanup(r.close)
	return r
}

func (r *streamRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *streamRig) open() {
	var err error
	r.account = memory.NewAccount(r.limit)
	r.db, err = state.Open(r.dir, r.account)
	r.must(err)
	r.scope, err = r.db.Scope("job")
	r.must(err)
	chosen := settings.Default()
	chosen.MemoryLimit, chosen.KeyBuckets = r.limit, 1+r.random.IntN(64)
	chosen.Workers = 1 + r.random.IntN(6)
	env := &flow.Env{
		Context: context.Background(), Settings: &chosen, Scope: r.scope, Actuals: &plan.Actuals{},
		Reserve: r.account.Reserve,
	}
	r.join, err = NewStreaming(env, r.node, r.input(0), r.input(1))
	r.must(err)
}

func (r *streamRig) close() {
	if r.db != nil {
		r.must(r.db.Close())
		r.db = nil
	}
}

func (r *streamRig) checkpoint() { r.must(r.db.Commit(state.Change{Scopes: []*state.Scope{r.scope}})) }

// restart goes on from the last checkpoint.
func (r *streamRig) restart() {
	r.close()
	r.open()
}

func (r *streamRig) input(side plan.Side) flow.Operator {
	return flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error {
		for _, batch := range r.inputs[side] {
			if err := emit(batch); err != nil {
				return err
			}
		}
		return nil
	})
}

// prepare makes a step of changes, in batches of up to batchRows.
func (r *streamRig) prepare(changes []streamChange, batchRows int, last bool) *flow.Step {
	watermark := flow.Watermark{Start: r.watermark}
	r.inputs = [2][]*vector.Batch{}
	for _, c := range changes {
		batches := &r.inputs[c.side]
		if n := len(*batches); n == 0 || (*batches)[n-1].Len >= batchRows {
			*batches = append(*batches, vector.NewBatch(plan.Types(r.node.Sides[c.side].Columns()), 0))
		}
		batch := (*batches)[len(*batches)-1]
		if c.key < 0 {
			batch.Columns[keyPlace].AppendNull()
		} else {
			batch.Columns[keyPlace].AppendInt(c.key)
		}
		batch.Columns[valuePlace].AppendInt(c.value)
		batch.Columns[timePlace].AppendInt(c.time)
		batch.Columns[textPlace].AppendBytes([]byte(strings.Repeat("x", int(c.width))))
		batch.EndChange(c.kind, c.at)
		watermark.Raise(c.at, c.watermark)
		r.end = c.at
	}
	if last {
		r.end += 2
		watermark.Raise(r.end, flow.AfterTime)
	}
	step := &flow.Step{
		First: !r.started, Last: last, End: r.end, Now: r.now,
		Watermarks: map[*schema.Table]flow.Watermark{streamSource: watermark},
	}
	r.started, r.watermark = true, watermark.End()
	return step
}

func (r *streamRig) step(changes []streamChange, last bool) error {
	return r.join.Run(r.prepare(changes, vector.BatchRows, last), r.emit)
}

// feed runs changes in steps of so many.
func (r *streamRig) feed(changes []streamChange, stepRows int) {
	r.t.Helper()
	for step := range slices.Chunk(changes, stepRows) {
		r.must(r.step(step, false))
	}
}

func (r *streamRig) collect(batch *vector.Batch) error {
	for i := range batch.Len {
		result := streamResult{kind: batch.Kind(i), at: batch.Positions[i], rows: [2]streamRow{noRow, noRow}}
		for side := range len(batch.Columns) / 4 {
			if c := batch.Columns[4*side:]; !c[valuePlace].IsNull(i) {
				result.rows[side] = streamRow{
					c[keyPlace].Ints[i], c[valuePlace].Ints[i], c[timePlace].Ints[i], int64(len(c[textPlace].Bytes(i))),
				}
				if c[keyPlace].IsNull(i) {
					result.rows[side].key = -1
				}
			}
		}
		r.results = append(r.results, result)
	}
	return nil
}

// count makes the rig count its output instead of keeping it, and fail on a batch that is too large.
func (r *streamRig) count() *int {
	rows := new(int)
	r.emit = func(batch *vector.Batch) error {
		*rows += batch.Len
		if batch.Len > vector.BatchRows || batch.Size() > 4*vector.BatchBytes {
			return fmt.Errorf("a batch of %d rows and %d bytes", batch.Len, batch.Size())
		}
		return nil
	}
	return rows
}

// inserts returns n changes that row gives, each of which raises the watermark to its time.
func inserts(n int, row func(i int64) (plan.Side, streamRow)) []streamChange {
	changes := make([]streamChange, n)
	for i := range changes {
		c := &changes[i]
		c.side, c.streamRow = row(int64(i))
		c.at, c.watermark = vector.Position(2*i+2), c.time
	}
	return changes
}
