package rank

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/flow/flowtest"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

type scored struct{ score, id, number int64 }

// shown numbers rows, which are in order of arrival, by sorting them.
func shown(node *plan.Rank, rows []scored) []scored {
	rows = slices.SortedStableFunc(slices.Values(rows), func(a, b scored) int { return cmp.Compare(a.score, b.score) })
	counter := numbering{function: node.Func}
	var result []scored
	for i, row := range rows {
		if number := counter.next(i > 0 && row.score == rows[i-1].score); number > node.Skip && number <= node.Keep {
			if node.Number != nil {
				row.number = number
			}
			result = append(result, row)
		}
	}
	return result
}

// changelog spells the changes from one result to the next.
func changelog(node *plan.Rank, at vector.Position, before, after []scored) (lines []string) {
	give := func(kind string, row scored) {
		line := fmt.Sprint(at, " ", kind, " ", row.score, " ", row.id, " ", row.number)
		if node.Number == nil {
			line = strings.TrimSuffix(line, " 0")
		}
		lines = append(lines, line)
	}
	if node.Func == plan.RowNumber && node.Number != nil {
		for i := range max(len(before), len(after)) {
			switch {
			case i >= len(before):
				give("+I", after[i])
			case i >= len(after):
				give("-D", before[i])
			case before[i] != after[i]:
				give("-U", before[i])
				give("+U", after[i])
			}
		}
		return lines
	}
	for _, row := range before {
		if !slices.Contains(after, row) {
			give("-D", row)
		}
	}
	for _, row := range after {
		if !slices.Contains(before, row) {
			give("+I", row)
		}
	}
	return lines
}

func scoresNode(function plan.RankFunc, skip, keep int64, numbered bool) *plan.Rank {
	var ids plan.IDs
	layout := []*expr.Column{ids.Column("score", types.BigInt), ids.Column("id", types.BigInt)}
	input := &plan.Values{Leaf: plan.Leaf{Properties: plan.Properties{Updating: true}, Output: layout}}
	node := &plan.Rank{
		Unary: plan.Unary{Input: input}, Func: function, Order: plan.Ascending(layout[:1]), Skip: skip, Keep: keep,
		Strategy: plan.TopN,
	}
	if numbered {
		node.Number = ids.Column("number", types.BigInt)
	}
	return node
}

// checkChanges adds and removes rows at random, from those that are live, and at last removes them all.
func checkChanges(t *testing.T, rig *flowtest.Rig, node *plan.Rank, live []scored) {
	random := rand.New(rand.NewPCG(uint64(node.Keep), uint64(node.Skip)))
	result, id := shown(node, live), int64(1000)
	for step := 0; step < 4 || len(live) > 0; step++ {
		batch, want := vector.NewBatch(plan.Types(node.Input.Columns()), 0), []string(nil)
		for i := 0; i < 60 && (step < 4 || len(live) > 0); i++ {
			id++
			kind, row := vector.Insert, scored{score: random.Int64N(100), id: id}
			if len(live) > 0 && (step >= 4 || random.IntN(5) == 0) {
				at := random.IntN(len(live))
				kind, row = vector.Delete, live[at]
				live = slices.Delete(live, at, at+1)
			} else {
				live = append(live, row)
			}
			batch.AppendValues(kind, []types.Value{{Int: row.score}, {Int: row.id}})
			batch.Positions = append(batch.Positions, vector.Position(2*id))
			next := shown(node, live)
			want, result = append(want, changelog(node, vector.Position(2*id), result, next)...), next
		}
		flowtest.Compare(t, fmt.Sprint("step ", step), rig.Run(&flow.Step{}, batch), want)
		rig.Resume()
	}
}

func TestTopNAgreesWithSorting(t *testing.T) {
	for _, function := range []plan.RankFunc{plan.RowNumber, plan.SparseRank, plan.DenseRank} {
		for _, bounds := range [][2]int64{{0, 0}, {0, 1}, {0, 5}, {2, 5}, {0, longRows + 6}, {9, longRows + 6}} {
			for numbered, limit := range map[bool]int64{false: flowtest.Scarce, true: flowtest.Ample} {
				t.Run(fmt.Sprint(function, bounds, numbered), func(t *testing.T) {
					node := scoresNode(function, bounds[0], bounds[1], numbered)
					checkChanges(t, flowtest.New(t, node, New, limit), node, nil)
				})
			}
		}
	}
}

func TestAListOfFormat1BecomesLong(t *testing.T) {
	node := scoresNode(plan.RowNumber, 0, 2*longRows, true)
	var live []scored
	value := []byte{0, 0} // it is not full, and so has no last sort key
	for score := range int64(longRows + 20) {
		live = append(live, scored{score: score, id: score})
		columns := []*vector.Vector{vector.FromInts([]int64{score}), vector.FromInts([]int64{score})}
		value = wire.AppendBytes(value, vector.AppendOrderedKey(nil, columns[:1], orders(node), 0))
		value = wire.AppendBytes(value, vector.AppendRow(nil, columns, 0))
	}
	rig := flowtest.New(t, node, flowtest.AfterWriting(New, func(env *flow.Env) error {
		lists, err := env.Scope.Map("leaders")
		if err == nil {
			lists.Put(nil, value)
		}
		return err
	}), flowtest.Ample)
	rig.Resume()
	checkChanges(t, rig, node, live)
}

func orders(node *plan.Rank) []vector.Order {
	_, orders := plan.SortPlaces(node.Input.Columns(), node.Order)
	return orders
}
