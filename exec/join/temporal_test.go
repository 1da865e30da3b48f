package join

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

func temporalPlan(kind plan.JoinKind) *plan.Join {
	node := streamPlan(plan.TemporalJoin, kind)
	node.Sides[plan.RightSide].Props().Updating = true
	node.AsOf, node.Stores[1].Version = streamInput(node, 0, timePlace), streamInput(node, 1, timePlace)
	return node
}

// drawVersions makes left rows, and changes to a keyed table whose times rise for each key. Some
// versions come after the watermark has passed them.
func drawVersions(random *rand.Rand) (changes []streamChange) {
	keys, delay := 1+random.Int64N(60), 1+random.Int64N(300)
	table, latest := map[int64]streamRow{}, map[int64]int64{}
	for i := range int64(600) {
		row := streamRow{key: random.Int64N(keys), value: random.Int64N(3), time: i - random.Int64N(delay)}
		row.width = row.value * 2000
		at := vector.Position(2*i + 2)
		add := func(side plan.Side, kind vector.Kind, row streamRow, at vector.Position) {
			changes = append(changes, streamChange{row, side, kind, at, i - delay})
		}
		if random.IntN(2) == 0 {
			row.key--
			add(plan.LeftSide, vector.Insert, row, at)
			continue
		}
		row.time -= random.Int64N(30)
		if latest[row.key] != 0 {
			row.time = max(row.time, latest[row.key]-1000)
		}
		old, exists := table[row.key]
		switch {
		case !exists:
			add(plan.RightSide, vector.Insert, row, at)
		case random.IntN(4) == 0:
			add(plan.RightSide, vector.Delete, old, at)
			delete(table, row.key)
			continue
		default:
			add(plan.RightSide, vector.UpdateBefore, old, at)
			add(plan.RightSide, vector.UpdateAfter, row, at+1)
		}
		table[row.key], latest[row.key] = row, row.time+1000
	}
	return changes
}

// naiveTemporalJoin searches, when a left row is due, all the versions that have come by then.
func naiveTemporalJoin(kind plan.JoinKind, changes []streamChange) (results []streamResult) {
	end := streamChange{
		at: changes[len(changes)-1].at + 2, watermark: flow.AfterTime, side: plan.RightSide, kind: vector.UpdateBefore,
	}
	var waiting []streamRow
	var versions []streamChange
	for _, c := range append(slices.Clone(changes), end) {
		if c.side == plan.LeftSide {
			waiting = append(waiting, c.streamRow)
			slices.SortStableFunc(waiting, func(a, b streamRow) int { return cmp.Compare(a.time, b.time) })
		} else if c.kind != vector.UpdateBefore {
			versions = append(versions, c)
		}
		for ; len(waiting) > 0 && waiting[0].time < c.watermark; waiting = waiting[1:] {
			row, partner := waiting[0], noRow
			for _, version := range versions {
				if version.key == row.key && version.time <= row.time {
					partner = version.streamRow
					if version.kind == vector.Delete || row.value > version.value {
						partner = noRow
					}
				}
			}
			if partner != noRow || kind == plan.Left {
				results = append(results, streamResult{vector.Insert, c.at, [2]streamRow{row, partner}})
			}
		}
	}
	return results
}

func TestTemporalJoinAgreesWithNaiveJoin(t *testing.T) {
	for seed := range uint64(*streamSeeds / 4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			node := temporalPlan(plan.JoinKind(random.IntN(2)))
			node.Condition = streamCall(t, expr.LessOrEqual,
				streamInput(node, 0, valuePlace), streamInput(node, 1, valuePlace))
			changes := drawVersions(random)
			results, _ := runRandomly(t, random, node, changes)
			expectResults(t, results, naiveTemporalJoin(node.Kind, changes))
		})
	}
}

func TestTemporalJoinKeepsOneOldVersionOfEachKey(t *testing.T) {
	const keys = 10
	rig := newStreamRig(t, temporalPlan(plan.Inner), 1<<30, "")
	rows := rig.count()
	rig.feed(inserts(20000, func(i int64) (plan.Side, streamRow) {
		return plan.Side(1 - i%2), streamRow{key: i / 2 % keys, time: i}
	}), 50)
	rig.must(rig.step(nil, true))
	if peak := rig.scope.Stats().PeakRows; *rows != 10000 || peak > 200 {
		t.Errorf("%d rows came out, and %d were stored", *rows, peak)
	}
}
