package rank

import (
	"fmt"
	"testing"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/flow/flowtest"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestIdlePartitionsExpire(t *testing.T) {
	var ids plan.IDs
	layout := []*expr.Column{ids.Column("k", types.Int), ids.Column("n", types.BigInt)}
	type event struct {
		second int64
		kind   vector.Kind
		key, n int64
		want   []string
	}
	for name, c := range map[string]struct {
		strategy plan.RankStrategy
		order    []plan.SortKey
		updating bool
		events   []event
	}{
		"a duplicate does not renew the first row": {plan.KeepFirst, nil, false, []event{
			{0, vector.Insert, 1, 5, []string{"2 +I 1 5"}},
			{9, vector.Insert, 1, 6, nil},
			{10, vector.Insert, 1, 7, []string{"2 +I 1 7"}},
			{19, vector.Insert, 1, 8, nil},
		}},
		"each last row renews": {plan.KeepLast, nil, false, []event{
			{0, vector.Insert, 1, 5, []string{"2 +I 1 5"}},
			{9, vector.Insert, 1, 6, []string{"2 -U 1 5", "2 +U 1 6"}},
			{18, vector.Insert, 1, 7, []string{"2 -U 1 6", "2 +U 1 7"}},
			{28, vector.Insert, 1, 8, []string{"2 +I 1 8"}},
		}},
		"reserves renew a partition, and go with it": {plan.TopN, plan.Ascending(layout[1:]), true, []event{
			{0, vector.Insert, 1, 5, []string{"2 +I 1 5"}},
			{1, vector.Insert, 2, 5, []string{"2 +I 2 5"}},
			{2, vector.Insert, 2, 6, nil},
			{9, vector.Insert, 1, 6, nil},
			{10, vector.Insert, 1, 7, nil},
			{12, vector.Delete, 2, 5, nil},
			{19, vector.Delete, 1, 7, nil},
			{28, vector.Delete, 1, 5, []string{"2 -D 1 5", "2 +I 1 6"}},
			{29, vector.Insert, 1, 9, nil},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			input := &plan.Values{Leaf: plan.Leaf{Properties: plan.Properties{Updating: c.updating}, Output: layout}}
			node := &plan.Rank{
				Unary: plan.Unary{Input: input}, Func: plan.RowNumber, Partition: layout[:1], Order: c.order,
				Keep: 1, Strategy: c.strategy,
			}
			withTTL := func(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
				env.Settings.StateTTL = 10 * time.Second
				return New(env, node, input)
			}
			rig := flowtest.New(t, node, withTTL, flowtest.Ample)
			for _, e := range c.events {
				rows := vector.NewBatch(plan.Types(layout), 1)
				rows.AppendValues(e.kind, []types.Value{{Int: e.key}, {Int: e.n}})
				rows.Positions = []vector.Position{2}
				rig.Resume()
				got := rig.Run(&flow.Step{Now: time.Unix(e.second, 0)}, rows)
				flowtest.Compare(t, fmt.Sprint("second ", e.second), got, e.want)
			}
			rig.Run(&flow.Step{Now: time.Unix(60, 0)}, vector.NewBatch(plan.Types(layout), 0))
			if rows := rig.Entries(); rows != 0 {
				t.Errorf("%d entries are left after every partition has expired", rows)
			}
		})
	}
}
