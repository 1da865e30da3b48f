package match

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow/flowtest"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// testNode is PATTERN (A B*? C*? D), where D's number is the sum of A's and that of the last B. There is a thread for
// each pair of rows, and each has a long text, so a partition's threads fill many pages.
func testNode(t *testing.T, skip plan.MatchSkip, within time.Duration) *plan.Match {
	var ids plan.IDs
	key, at := ids.Column("k", types.BigInt), ids.Column("t", types.Timestamp(6))
	number, text := ids.Column("n", types.BigInt), ids.Column("s", types.String)
	input := &plan.Values{Leaf: plan.Leaf{Output: []*expr.Column{key, at, number, text}}}
	input.Clock = plan.Clock{{Source: &schema.Table{}}}
	last := func(variable int, column *expr.Column) plan.MatchTerm {
		call := plan.AggregateCall{Arg: column, Output: ids.Column(column.Name, column.Of)}
		return plan.MatchTerm{Variable: variable, AggregateCall: call, Measured: true}
	}
	terms := []plan.MatchTerm{last(0, number), last(1, number), last(2, text)}
	sum, err := expr.NewCall(expr.Add, terms[0].Output, terms[1].Output)
	if err != nil {
		t.Fatal(err)
	}
	always, isSum := expr.Bool(true), &expr.Call{Name: expr.Equal, Args: []expr.Expr{number, sum}, Of: types.Boolean}
	node := &plan.Match{
		Unary: plan.Unary{Input: input}, Partition: []*expr.Column{key}, Order: plan.Ascending([]*expr.Column{at}),
		Skip: skip, Within: within, Terms: terms, RowTime: ids.Column("settled", at.Of),
		Pattern: []plan.PatternVariable{
			{Min: 1, Max: 1, Condition: always},
			{Max: plan.AnyNumber, Condition: always}, {Max: plan.AnyNumber, Condition: always},
			{Min: 1, Max: 1, Condition: isSum},
		},
	}
	node.Streaming = true
	return node
}

// runSteps returns the output for rows that are a little out of order.
func runSteps(t *testing.T, node *plan.Match, limit int64, resumes bool) (output []string, rig *flowtest.Rig) {
	stream := flowtest.Disordered{Input: node.Input, Steps: 8, RowsPerStep: 40}
	stream.Row = func(random *rand.Rand, number int, at int64) []types.Value {
		text := fmt.Sprint(number, strings.Repeat("x", 900))
		return []types.Value{{Int: random.Int64N(3)}, {Int: at}, {Int: random.Int64N(50)}, {Bytes: text}}
	}
	rig = flowtest.New(t, node, New, limit)
	return rig.RunDisordered(stream, resumes), rig
}

func TestResumingAndSpillingCannotBeSeen(t *testing.T) {
	for name, node := range map[string]*plan.Match{
		"next row":      testNode(t, plan.SkipToNextRow, 0),
		"past last row": testNode(t, plan.SkipPastLastRow, 0),
		"within":        testNode(t, plan.SkipToNextRow, 40*time.Microsecond),
	} {
		t.Run(name, func(t *testing.T) {
			want, rig := runSteps(t, node, flowtest.Ample, false)
			if len(want) < 10 {
				t.Fatalf("only %d rows came out", len(want))
			}
			if node.Within > 0 && rig.Entries() > 0 {
				t.Errorf("%d entries outlast the end of the input", rig.Entries())
			}
			for _, limit := range []int64{flowtest.Ample, flowtest.Scarce} {
				got, _ := runSteps(t, node, limit, true)
				flowtest.Compare(t, fmt.Sprint("resumed under ", limit), got, want)
			}
		})
	}
}
