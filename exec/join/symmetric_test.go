package join

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

const plenty = 1 << 30

// keysOnce gives each key once on each side.
func keysOnce(i int64) (plan.Side, streamRow) {
	return plan.Side(i % 2), streamRow{key: i / 2, time: i / 2}
}

func TestIntervalJoinFreesKeysSeenOnce(t *testing.T) {
	for _, stepRows := range []int{1, 100, 50000} {
		node := streamPlan(plan.SymmetricHashJoin, plan.Full)
		boundTimes(t, node, -3, 3)
		rig := newStreamRig(t, node, plenty, "")
		rows := rig.count()
		rig.feed(inserts(40000, keysOnce), stepRows)
		if stats := rig.scope.Stats(); *rows != 20000 || stats.PeakRows > 200 {
			t.Errorf("steps of %d: %d rows came out, and %d were stored", stepRows, *rows, stats.PeakRows)
		}
	}
}

func TestLongLivedRowsDoNotKeepTheirNeighbours(t *testing.T) {
	node := streamPlan(plan.SymmetricHashJoin, plan.Inner)
	node.Stores[0].Expiry = streamInput(node, 0, valuePlace)
	rig := newStreamRig(t, node, plenty, "")
	rig.feed(inserts(200000, func(i int64) (plan.Side, streamRow) {
		if i%1000 == 0 {
			return plan.LeftSide, streamRow{key: i, time: i, value: 1 << 40}
		}
		return plan.LeftSide, streamRow{key: i, time: i, value: i + 10}
	}), 500)
	if peak := rig.scope.Stats().PeakRows; peak > 1000 {
		t.Errorf("%d rows were stored", peak)
	}
}

func TestExpiryReturnsSpilledRows(t *testing.T) {
	node := streamPlan(plan.SymmetricHashJoin, plan.Left)
	boundTimes(t, node, -20000, 20000)
	rig := newStreamRig(t, node, 1<<20, t.TempDir())
	rows := rig.count()
	var sizes []int64
	changes := inserts(400000, keysOnce)
	for ; len(changes) > 0; changes = changes[100000:] {
		rig.feed(changes[:100000], 10000)
		rig.checkpoint()
		sizes = append(sizes, rig.db.StoredBytes("job"))
	}
	if *rows != 200000 || !rig.scope.Spilled() || sizes[3] > sizes[0]*3/2 {
		t.Errorf("%d rows came out; spilled: %v; stored bytes: %v", *rows, rig.scope.Spilled(), sizes)
	}
}

// Were each retraction or probe to walk the key's rows, this would take hours.
func TestRetractionsOfAHotKeyAreCheap(t *testing.T) {
	const n = 200000
	for _, limit := range []int64{plenty, 8 << 20} {
		for _, distinct := range []int64{1, n} {
			node := streamPlan(plan.SymmetricHashJoin, plan.Inner)
			node.Sides[0].Props().Updating = true
			changes := inserts(3*n, func(i int64) (plan.Side, streamRow) {
				return plan.Side(i / (2 * n)), streamRow{value: i % n % distinct}
			})
			for i := n; i < 2*n-1; i++ {
				changes[i].kind = vector.Delete
			}
			changes = append(changes[:2*n-1], changes[2*n:]...)
			rig := newStreamRig(t, node, limit, "")
			rows := rig.count()
			rig.feed(changes, 30000)
			if stored := rig.scope.Stats().Rows; *rows != n || stored != n+1 {
				t.Errorf("limit %d, %d distinct: %d rows came out, and %d are stored", limit, distinct, *rows, stored)
			}
		}
	}
}

func TestSemiJoinKeepsOneRightRowOfEachKey(t *testing.T) {
	rig := newStreamRig(t, streamPlan(plan.SymmetricHashJoin, plan.Semi), plenty, "")
	rows := rig.count()
	rig.feed(inserts(200000, func(i int64) (plan.Side, streamRow) {
		return plan.Side(i % 2), streamRow{value: i}
	}), 30000)
	// A left row is freed as soon as it has come out.
	if stored := rig.scope.Stats().Rows; *rows != 100000 || stored != 1 {
		t.Errorf("%d rows came out, and %d are stored", *rows, stored)
	}
}

func TestOneKeyNeedNotFitInMemory(t *testing.T) {
	const limit, stored, probes = 4 << 20, 200000, 5
	rig := newStreamRig(t, streamPlan(plan.SymmetricHashJoin, plan.Left), limit, "")
	changes := inserts(stored+probes, func(i int64) (plan.Side, streamRow) {
		return plan.Side(i / stored), streamRow{value: i, width: 100}
	})
	rows := rig.count()
	counting := rig.emit
	var held int64
	rig.emit = func(batch *vector.Batch) error {
		held = max(held, rig.account.Used())
		return counting(batch)
	}
	rig.feed(changes, 10000)
	if want := (2 + probes) * stored; *rows != want || held > limit {
		t.Errorf("%d rows came out, want %d; %d bytes were held", *rows, want, held)
	}
}

func TestWideRowsComeInSmallBatches(t *testing.T) {
	rig := newStreamRig(t, streamPlan(plan.SymmetricHashJoin, plan.Inner), plenty, "")
	rows := rig.count()
	rig.feed(inserts(40, func(i int64) (plan.Side, streamRow) {
		return plan.Side(i % 2), streamRow{width: 100000}
	}), 40)
	if *rows != 400 {
		t.Errorf("%d rows came out", *rows)
	}
}

func TestSingleValueStoreRefusesASecondLiveRow(t *testing.T) {
	for _, limit := range []int64{plenty, 1 << 20} {
		node := streamPlan(plan.SymmetricHashJoin, plan.Inner)
		node.Stores[0].Unique = true
		boundTimes(t, node, 0, 30000)
		// Key 0 comes again after it has been freed, and key 20000 while it is live.
		changes := inserts(40002, func(i int64) (plan.Side, streamRow) {
			return plan.LeftSide, streamRow{key: i % 40000, time: i}
		})
		changes[40001].key = 20000
		rig := newStreamRig(t, node, limit, "")
		rig.feed(changes[:40001], 5000)
		if err := rig.step(changes[40001:], false); err == nil || !strings.Contains(err.Error(), "key = 20000") {
			t.Errorf("limit %d: got %v", limit, err)
		}
	}
}

func TestTimeToLive(t *testing.T) {
	node := streamPlan(plan.SymmetricHashJoin, plan.Inner)
	node.Sides[0].Props().Updating, node.Stores[0].TTL = true, time.Minute
	rig := newStreamRig(t, node, plenty, "")
	rig.now = time.Unix(1e9, 0)
	changes := inserts(4, func(i int64) (plan.Side, streamRow) { return plan.Side(min(i%3, 1)), streamRow{} })
	changes[3].kind = vector.Delete
	for i, wait := range []time.Duration{0, time.Minute, time.Second, 0} {
		rig.now = rig.now.Add(wait)
		rig.feed(changes[i:i+1], 1)
	}
	expectResults(t, rig.results, []streamResult{{vector.Insert, changes[1].at, [2]streamRow{}}})
	if stored := rig.scope.Stats().Rows; stored != 2 {
		t.Errorf("%d rows are stored, want the right side's 2", stored)
	}
}

func TestARowWithoutAnExpiryHasNoPartner(t *testing.T) {
	node := streamPlan(plan.SymmetricHashJoin, plan.Left)
	node.Stores[0].Expiry = expr.Null(streamInput(node, 0, timePlace).Of)
	rig := newStreamRig(t, node, plenty, "")
	rig.feed(inserts(2, keysOnce), 2)
	expectResults(t, rig.results, []streamResult{{vector.Insert, 2, [2]streamRow{{}, noRow}}})
}

// BenchmarkSymmetricJoin joins orders and shipments, nine in ten of which name a recent order.
func BenchmarkSymmetricJoin(b *testing.B) {
	const n, recent = 4_000_000, 500_000
	random := rand.New(rand.NewPCG(1, 1))
	var orders int64
	changes := inserts(n, func(i int64) (plan.Side, streamRow) {
		row := streamRow{key: orders, value: i, time: i / 20 * 10, width: 12}
		if random.IntN(2) == 0 {
			orders++
			return plan.LeftSide, row
		}
		row.key -= random.Int64N(min(recent, orders+1))
		if random.IntN(10) == 0 {
			row.key = n + i
		}
		return plan.RightSide, row
	})
	for _, bench := range []struct {
		name     string
		kind     plan.JoinKind
		interval bool
		limit    int64
	}{
		{"interval", plan.Inner, true, 4 * plenty},
		{"interval full", plan.Full, true, 4 * plenty},
		{"unbounded", plan.Inner, false, 4 * plenty},
		{"unbounded spilled", plan.Inner, false, 32 << 20},
	} {
		b.Run(bench.name, func(b *testing.B) {
			node := streamPlan(plan.SymmetricHashJoin, bench.kind)
			if bench.interval {
				boundTimes(b, node, -recent*6/5, recent*6/5)
			}
			left, right := node.Sides[0].Columns(), node.Sides[1].Columns()
			node.Output = []*expr.Column{left[valuePlace], left[textPlace], right[valuePlace], right[textPlace]}
			for b.Loop() {
				b.StopTimer()
				rig := newStreamRig(b, node, bench.limit, "")
				rig.count()
				for rest := changes; len(rest) > 0; {
					rows := min(len(rest), 32<<10)
					if rig.scope.Spilled() {
						rows = min(len(rest), int(bench.limit/8/50))
					}
					var step *flow.Step
					step, rest = rig.prepare(rest[:rows], vector.BatchRows, false), rest[rows:]
					b.StartTimer()
					rig.must(rig.join.Run(step, rig.emit))
					b.StopTimer()
				}
				rig.close()
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/n, "ns/row")
		})
	}
}
