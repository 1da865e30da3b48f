package exec

import (
	"testing"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/flow/flowtest"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// There is a row for each second, and each passes until the clock reaches it.
func TestAClockFilterStoresOnlyTheRowsThatHaveYetToLeave(t *testing.T) {
	const start, rows = 1_700_000_000 * types.Second, 100_000
	ends := &expr.Column{ID: 1, Of: types.TimestampLTZ(3)}
	present := &expr.Call{Name: "NOW", Of: ends.Of}
	node := &plan.ClockFilter{
		Unary:     plan.Unary{Input: &plan.Values{Leaf: plan.Leaf{Output: []*expr.Column{ends}}}},
		Condition: expr.Comparison{Operator: expr.Greater, Left: ends, Right: present}.Expr(),
	}
	at := func(second int64) *flow.Step {
		now := start + second*types.Second
		clock := flow.Watermark{Rises: []flow.Rise{{At: 2, To: now}}}
		return &flow.Step{Now: time.UnixMicro(now), Watermarks: map[*schema.Table]flow.Watermark{nil: clock}}
	}
	for _, limit := range []int64{flowtest.Ample, flowtest.Scarce} {
		rig, input := flowtest.New(t, node, newClockFilter, limit), vector.NewBatch([]types.Type{ends.Of}, rows)
		nothing := input.Empty(0)
		for second := range int64(rows) {
			input.Columns[0].AppendInt(start + (second+1)*types.Second)
			input.EndChange(vector.Insert, 4)
		}
		if entered := len(rig.Run(at(100), input)); entered != rows-100 {
			t.Errorf("%d rows entered, want all but 100", entered)
		}
		rig.Resume()
		if left := len(rig.Run(at(700), nothing)); left != 600 {
			t.Errorf("%d rows left, want 600", left)
		}
		rig.Resume()
		if left := len(rig.Run(at(rows), nothing)); left != rows-700 {
			t.Errorf("%d more rows left, want all the rest", left)
		}
		if limit == flowtest.Scarce && !rig.Spilled() {
			t.Error("nothing has spilled")
		}
	}
	rig, past := flowtest.New(t, node, newClockFilter, flowtest.Ample), vector.NewBatch([]types.Type{ends.Of}, 2)
	for _, second := range []int64{1, 20, 30} {
		past.Columns[0].AppendInt(start + second*types.Second)
		past.EndChange(vector.Insert, 4)
	}
	rig.Run(at(10), past)
	rig.Run(at(20), past.Empty(0))
	if stored := rig.Entries(); stored != 1 {
		t.Errorf("%d rows are stored, want the one that has yet to leave", stored)
	}
}
