package exec

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestCheckerFindsMalformedChangelogs(t *testing.T) {
	type change struct {
		kind       vector.Kind
		at         vector.Position
		key, value int64
	}
	const add, remove = vector.Insert, vector.Delete
	for _, c := range []struct {
		fault    string
		updating bool
		changes  []change
	}{
		{"", true, []change{{add, 2, 1, 1}, {remove, 4, 1, 1}, {add, 4, 1, 2}}},
		{"follows position 4", true, []change{{add, 4, 1, 1}, {add, 2, 2, 1}}},
		{"past the step's end", true, []change{{add, 12, 1, 1}}},
		{"append-only", false, []change{{add, 2, 1, 1}, {remove, 4, 1, 1}}},
		{"not there", true, []change{{add, 2, 1, 1}, {remove, 4, 1, 2}}},
		{"not there", true, []change{{add, 2, 1, 1}, {remove, 4, 1, 1}, {remove, 6, 1, 1}}},
		{"second live row", true, []change{{add, 2, 1, 1}, {add, 4, 1, 2}}},
	} {
		node := &plan.Values{}
		node.Output = []*expr.Column{{ID: 1, Of: types.BigInt}, {ID: 2, Of: types.BigInt}}
		node.Updating, node.UniqueKeys = c.updating, []plan.Key{{1}}
		batch := vector.NewBatch(plan.Types(node.Output), 0)
		for _, change := range c.changes {
			batch.Columns[0].AppendInt(change.key)
			batch.Columns[1].AppendInt(change.value)
			batch.EndChange(change.kind, change.at)
		}
		operator := flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error { return emit(batch) })
		checked := newChecker(&flow.Env{Settings: &settings.Settings{}}, node, operator)
		err := checked.Run(&flow.Step{First: true, End: 10}, func(*vector.Batch) error { return nil })
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%v: want the fault %q, got %v", c.changes, c.fault, err)
		}
	}
}
