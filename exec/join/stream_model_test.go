package join

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

var streamSeeds = flag.Int("stream-seeds", 100, "how many random streaming joins to check")

// streamCase is a random join and its input.
type streamCase struct {
	node                 *plan.Join
	updating, unique     [2]bool
	nullsMatch, residual bool
	// With timed, low <= right time - left time <= high.
	timed     bool
	low, high int64
	changes   []streamChange
}

// drawStreamCase makes about n changes over so many keys, to rows of up to twice the given width.
func drawStreamCase(t *testing.T, random *rand.Rand, n int, keys, width int64) *streamCase {
	flip := func() bool { return random.IntN(2) == 0 }
	c := &streamCase{nullsMatch: random.IntN(4) == 0, residual: flip(), updating: [2]bool{flip(), flip()}}
	c.node = streamPlan(plan.SymmetricHashJoin, plan.JoinKind(random.IntN(6)))
	c.node.Keys[0].NullsMatch = c.nullsMatch
	if c.residual {
		c.node.Condition = streamCall(t, expr.LessOrEqual,
			streamInput(c.node, 0, valuePlace), streamInput(c.node, 1, valuePlace))
	}
	switch random.IntN(8) {
	case 0, 1, 2:
		c.timed, c.updating, c.low = true, [2]bool{}, random.Int64N(int64(n/2))-int64(n/3)
		c.high = c.low + random.Int64N(int64(n/2))
		boundTimes(t, c.node, c.low, c.high)
		if flip() {
			c.node.Stores[0].Reach, c.node.Stores[1].Reach = nil, nil
		}
	case 3:
		c.node.Algorithm, c.node.Build = plan.BroadcastHashJoin, plan.Side(random.IntN(2))
		c.updating[c.node.Build] = false
	case 4:
		c.node.Algorithm, c.updating[0] = plan.LookupJoin, false
		c.node.Kind = plan.JoinKind(random.IntN(2))
	}
	for side, input := range c.node.Sides {
		c.unique[side] = random.IntN(4) == 0
		input.Props().Updating, c.node.Stores[side].Unique = c.updating[side], c.unique[side]
	}
	c.drawChanges(random, n, keys, width)
	return c
}

// drawChanges makes rows that are up to 20 out of order, and often equal.
func (c *streamCase) drawChanges(random *rand.Rand, n int, keys, width int64) {
	var live [2][]streamRow
	at, watermark := vector.Position(0), flow.BeforeTime
	for i := range int64(n) {
		side := plan.Side(random.IntN(2))
		if c.node.Algorithm == plan.BroadcastHashJoin {
			side = c.node.Build
			if i > int64(n/2) {
				side = side.Other()
			}
		}
		if random.IntN(4) > 0 || len(c.changes) == 0 || c.changes[len(c.changes)-1].side > side {
			at, watermark = at+2, max(watermark, i-20)
		}
		add := func(kind vector.Kind, row streamRow) {
			c.changes = append(c.changes, streamChange{row, side, kind, at, watermark})
		}
		row := streamRow{key: random.Int64N(keys+1) - 1, value: random.Int64N(3)}
		row.width = row.value * width
		if c.timed {
			row.time = i - random.Int64N(20)
		}
		if c.unique[side] && slices.ContainsFunc(live[side], func(r streamRow) bool { return r.key == row.key }) {
			continue
		}
		kind := vector.Insert
		if c.updating[side] && len(live[side]) > 0 && random.IntN(5) < 2 {
			old := random.IntN(len(live[side]))
			deletes := random.IntN(2) == 0
			add(map[bool]vector.Kind{true: vector.Delete, false: vector.UpdateBefore}[deletes], live[side][old])
			live[side], kind = slices.Delete(live[side], old, old+1), vector.UpdateAfter
			if deletes {
				continue
			}
		}
		add(kind, row)
		live[side] = append(live[side], row)
	}
	if c.node.Algorithm == plan.BroadcastHashJoin {
		for i := range c.changes {
			if c.changes[i].side == c.node.Build {
				c.changes[i].at, c.changes[i].watermark = 0, flow.BeforeTime
			}
		}
	}
}

func (c *streamCase) matches(rows [2]streamRow) bool {
	l, r := rows[0], rows[1]
	return l.key == r.key && (l.key >= 0 || c.nullsMatch) && (!c.residual || l.value <= r.value) &&
		(!c.timed || r.time-l.time >= c.low && r.time-l.time <= c.high)
}

func bothRows(side plan.Side, own, partner streamRow) (rows [2]streamRow) {
	rows[side], rows[side.Other()] = own, partner
	return rows
}

// naiveJoin takes one change at a time, and keeps its rows in lists.
type naiveJoin struct {
	*streamCase
	rows      [2][]*naiveRow
	watermark int64
	results   []streamResult
}

type naiveRow struct {
	streamRow
	side    plan.Side
	expiry  int64
	matches int
}

func (c *streamCase) changelog() []streamResult {
	n := &naiveJoin{streamCase: c, watermark: flow.BeforeTime}
	for i, change := range c.changes {
		n.take(change)
		if c.timed && (i+1 == len(c.changes) || c.changes[i+1].at > change.at) {
			n.expire(change.watermark, change.at)
		}
	}
	n.expire(flow.AfterTime, c.changes[len(c.changes)-1].at+2)
	return n.results
}

func (n *naiveJoin) stores(side plan.Side) bool {
	return n.node.Algorithm == plan.SymmetricHashJoin ||
		n.node.Algorithm == plan.BroadcastHashJoin && side == n.node.Build ||
		n.node.Algorithm == plan.LookupJoin && side == plan.RightSide
}

func (n *naiveJoin) waits(side plan.Side) bool {
	return n.node.Kind.Preserves(side) && (n.timed || n.node.Algorithm == plan.BroadcastHashJoin && n.stores(side))
}

func (n *naiveJoin) take(c streamChange) {
	kind, side, other, retracts := n.node.Kind, c.side, c.side.Other(), c.kind.Retracts()
	give := func(kind vector.Kind, own, partner streamRow) {
		n.results = append(n.results, streamResult{kind, c.at, bothRows(side, own, partner)})
	}
	plain, delta := vector.Insert, 1
	if retracts {
		plain, delta = vector.Delete, -1
	}
	own := &naiveRow{streamRow: c.streamRow, side: side, expiry: [2]int64{c.time + n.high, c.time - n.low}[side]}
	for _, partner := range n.rows[other] {
		if partner.key != c.key || !n.matches(bothRows(side, c.streamRow, partner.streamRow)) {
			continue
		}
		own.matches++
		partner.matches += delta
		changed := partner.matches == max(delta, 0)
		repads := changed && kind.Preserves(other) && !n.waits(other)
		if repads && !retracts {
			give(vector.Delete, noRow, partner.streamRow)
		}
		switch {
		case kind == plan.Semi && side == plan.RightSide && changed:
			give(c.kind, noRow, partner.streamRow)
		case kind == plan.Semi || kind == plan.Anti:
		case kind == plan.Inner || retracts && !kind.Preserves(side):
			give(c.kind, c.streamRow, partner.streamRow)
		default:
			give(plain, c.streamRow, partner.streamRow)
		}
		if repads && retracts {
			give(vector.Insert, noRow, partner.streamRow)
		}
	}
	kept := n.stores(side) && !retracts && (!n.timed || own.expiry >= n.watermark)
	switch {
	case kept && n.waits(side):
	case side == plan.LeftSide && (kind == plan.Semi && own.matches > 0 || kind == plan.Anti && own.matches == 0):
		give(c.kind, c.streamRow, noRow)
	case kind.Preserves(side) && own.matches == 0:
		give(plain, c.streamRow, noRow)
	}
	if kept {
		n.rows[side] = append(n.rows[side], own)
	}
	for i, row := range slices.Backward(n.rows[side]) {
		if retracts && row.streamRow == c.streamRow {
			n.rows[side] = slices.Delete(n.rows[side], i, i+1)
			break
		}
	}
}

func (n *naiveJoin) expire(watermark int64, at vector.Position) {
	n.watermark = watermark
	var due []*naiveRow
	for side := range n.rows {
		n.rows[side] = slices.DeleteFunc(n.rows[side], func(row *naiveRow) bool {
			if row.expiry < watermark && row.matches == 0 && n.waits(row.side) {
				due = append(due, row)
			}
			return row.expiry < watermark
		})
	}
	slices.SortStableFunc(due, func(a, b *naiveRow) int { return cmp.Compare(a.expiry, b.expiry) })
	for _, row := range due {
		n.results = append(n.results, streamResult{vector.Insert, at, bothRows(row.side, row.streamRow, noRow)})
	}
}

// table returns the result in batch mode, with the count of each row.
func (c *streamCase) table() map[[2]streamRow]int {
	inputs := [2]map[streamRow]int{{}, {}}
	for _, change := range c.changes {
		inputs[change.side][change.streamRow]++
		if change.kind.Retracts() {
			inputs[change.side][change.streamRow] -= 2
		}
	}
	table, kind := map[[2]streamRow]int{}, c.node.Kind
	for _, side := range streamSides {
		for row, copies := range inputs[side] {
			partners := 0
			for partner, partnerCopies := range inputs[side.Other()] {
				if rows := bothRows(side, row, partner); c.matches(rows) {
					partners += partnerCopies
					if kind != plan.Semi && kind != plan.Anti {
						table[rows] = copies * partnerCopies
					}
				}
			}
			if partners == 0 && kind.Preserves(side) || partners > 0 && kind == plan.Semi && side == plan.LeftSide {
				table[bothRows(side, row, noRow)] = copies
			}
		}
	}
	maps.DeleteFunc(table, func(_ [2]streamRow, n int) bool { return n == 0 })
	return table
}

func applyResults(t *testing.T, results []streamResult) map[[2]streamRow]int {
	table := map[[2]streamRow]int{}
	for _, result := range results {
		switch n := table[result.rows]; {
		case !result.kind.Retracts():
			table[result.rows]++
		case n == 0:
			t.Fatalf("%v retracts a row that is not there", result)
		case n == 1:
			delete(table, result.rows)
		default:
			table[result.rows]--
		}
	}
	return table
}

// runRandomly takes changes in random steps and batches, under a random memory limit, and now and
// then restarts from a checkpoint. It returns the output, and whether state spilled.
func runRandomly(
	t *testing.T, random *rand.Rand, node *plan.Join, changes []streamChange,
) (results []streamResult, spilled bool) {
	limit, dir := []int64{1 << 30, 512 << 10, 64 << 10}[random.IntN(3)], ""
	if random.IntN(6) == 0 {
		dir = t.TempDir()
	}
	rig := newStreamRig(t, node, limit, dir)
	stepRows, batchRows := 1+len(changes)/[]int{200, 15, 1}[random.IntN(3)], []int{1, 7, 1000}[random.IntN(3)]
	for rest := changes; len(rest) > 0; {
		n := min(1+random.IntN(stepRows), len(rest))
		for n < len(rest) && rest[n].at.Change() == rest[n-1].at.Change() {
			n++
		}
		rig.must(rig.join.Run(rig.prepare(rest[:n], batchRows, n == len(rest)), rig.emit))
		rest, spilled = rest[n:], spilled || rig.scope.Spilled()
		if dir != "" && random.IntN(len(changes)) < 6*n {
			rig.checkpoint()
			if random.IntN(2) == 0 {
				rig.restart()
			}
		}
	}
	return rig.results, spilled
}

func expectResults(t *testing.T, got, want []streamResult) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d is %v, want %v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d rows, want %d", len(got), len(want))
	}
}

func TestSymmetricJoinAgreesWithNaiveJoin(t *testing.T) {
	ran, spills := 0, 0
	for seed := range uint64(*streamSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			keys := []int64{3, 40, 400}[random.IntN(3)]
			c := drawStreamCase(t, random, 50+random.IntN(min(700, 70*int(keys))), keys, 2000)
			t.Logf("%v %v, timed %v, updating %v, unique %v",
				c.node.Kind, c.node.Algorithm, c.timed, c.updating, c.unique)
			results, spilled := runRandomly(t, random, c.node, c.changes)
			expectResults(t, results, c.changelog())
			if table := applyResults(t, results); c.node.Algorithm != plan.LookupJoin && !maps.Equal(table, c.table()) {
				t.Error("the applied changelog is not the batch result")
			}
			ran++
			if spilled {
				spills++
			}
		})
	}
	if ran >= 100 && spills < ran/8 {
		t.Errorf("only %d of %d joins spilled", spills, ran)
	}
}

// These are long enough to fill chunks, and for workers to share a round.
func TestLongSymmetricJoinAgreesWithNaiveJoin(t *testing.T) {
	for seed := range uint64(*streamSeeds / 20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			c := drawStreamCase(t, random, 18000, 3000, 10)
			want := c.changelog()
			results, _ := runRandomly(t, random, c.node, c.changes)
			expectResults(t, results, want)

			inOneStep := newStreamRig(t, c.node, plenty, "")
			inOneStep.must(inOneStep.step(c.changes, true))
			expectResults(t, inOneStep.results, want)
		})
	}
}
