package over

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/exec/internal/flow/flowtest"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// The rows have a key, a time and a long text, so that a frame fills several pages.
func testNode(source *schema.Table, strategy plan.OverStrategy, frame plan.Frame) *plan.Over {
	var ids plan.IDs
	key, at, text := ids.Column("k", types.BigInt), ids.Column("t", types.BigInt), ids.Column("s", types.String)
	input := &plan.Values{Leaf: plan.Leaf{Output: []*expr.Column{key, at, text}}}
	input.Clock = plan.Clock{{Source: source}}
	count := plan.AggregateCall{Func: plan.Count, Output: ids.Column("n", types.BigInt)}
	least := plan.AggregateCall{Func: plan.Min, Arg: text, Output: ids.Column("least", types.String)}
	return &plan.Over{
		Unary: plan.Unary{Input: input}, Strategy: strategy,
		Partition: []*expr.Column{key}, Order: plan.Ascending([]*expr.Column{at}),
		Calls: []plan.OverCall{{AggregateCall: count, Frame: frame}, {AggregateCall: least, Frame: frame}},
	}
}

// runSteps returns the output for rows that are a little out of order.
func runSteps(t *testing.T, node *plan.Over, limit int64, resumes bool) (output []string, rig *flowtest.Rig) {
	stream := flowtest.Disordered{Input: node.Input, Steps: 12, RowsPerStep: 100}
	stream.Row = func(random *rand.Rand, _ int, at int64) []types.Value {
		text := fmt.Sprint(random.IntN(1000), strings.Repeat("x", 400))
		return []types.Value{{Int: random.Int64N(5)}, {Int: at}, {Bytes: text}}
	}
	rig = flowtest.New(t, node, New, limit)
	return rig.RunDisordered(stream, resumes), rig
}

func TestResumingAndSpillingCannotBeSeen(t *testing.T) {
	back, forward := plan.FrameBound{Offset: -30}, plan.FrameBound{Offset: 4}
	for name, c := range map[string]struct {
		strategy plan.OverStrategy
		frame    plan.Frame
	}{
		"rows":      {plan.OverByEventTime, plan.Frame{Start: back}},
		"following": {plan.OverByEventTime, plan.Frame{Start: back, End: forward}},
		"range":     {plan.OverByEventTime, plan.Frame{Range: true, Start: plan.FrameBound{Offset: -90}, End: forward}},
		"arrival":   {plan.OverByArrival, plan.Frame{Start: back}},
		"updating":  {plan.OverUpdating, plan.Frame{Start: back}},
		"running":   {plan.OverUpdating, plan.Frame{Range: true, Start: plan.FrameBound{Unbounded: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			node := testNode(&schema.Table{}, c.strategy, c.frame)
			want, rig := runSteps(t, node, flowtest.Ample, false)
			if len(want) < 1200 {
				t.Fatalf("only %d rows came out", len(want))
			}
			if _, freed := node.Retention(); freed && rig.Entries() > 0 {
				t.Errorf("%d entries outlast the end of the input", rig.Entries())
			}
			for _, limit := range []int64{flowtest.Ample, flowtest.Scarce} {
				got, _ := runSteps(t, node, limit, true)
				flowtest.Compare(t, fmt.Sprint("resumed under ", limit), got, want)
			}
		})
	}
}
