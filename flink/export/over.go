package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

const useBatchMode = "SET 'execution.runtime-mode' = 'batch'"

// over writes a step for each frame, since a SELECT over a stream can have only one on Flink.
func (q *query) over(node *plan.Over) *block {
	b, columns := q.block(node.Input), node.Input.Columns()
	if len(node.Calls) == 0 {
		return b
	}
	if q.streaming {
		q.checkStreamedOver(node, b)
	}
	b = q.wrapIfNeeded(b, filtered, node.Input, columns...)
	for rest := node.Calls; len(rest) > 0; {
		first := rest[0]
		var later []plan.OverCall
		for _, call := range rest {
			if q.streaming && (call.Frame != first.Frame || call.Kind != first.Kind) {
				later = append(later, call)
				continue
			}
			b.scope[call.Output.ID] = term{sql: q.overCall(node, call, b)}
			columns = append(slices.Clip(columns), call.Output)
		}
		b, rest = q.wrap(b, columns), later
	}
	return b
}

func (q *query) checkStreamedOver(node *plan.Over, b *block) {
	_, ahead := node.Extents()
	endsEarly := func(call plan.OverCall) bool { return call.Kind == plan.OverAggregate && call.Frame.End.Offset < 0 }
	switch {
	case b.updater != "":
		q.refuse("Flink cannot keep an OVER by time above %s, which updates its rows", b.updater).WithHint(useBatchMode)
	case ahead.PassesPeers() || slices.ContainsFunc(node.Calls, endsEarly):
		q.refuse("over a stream, Flink needs each frame of an OVER to end at the current row").WithHint(useBatchMode)
	case len(node.Order) == 0 || node.ByProcessingTime:
	case len(node.Order) > 1 || node.Order[0].Descending || !b.scope[node.Order[0].Column.ID].rowtime:
		q.refuse("over a stream, an OVER is exported only if it is ordered by one time, ascending").
			WithHint(useBatchMode)
	default:
		q.warnOfLateRows()
	}
}

func (q *query) overCall(node *plan.Over, call plan.OverCall, b *block) string {
	order := ordering(b, node.Order)
	wholePartition := call.Frame.Start.Unbounded && call.Frame.End.Unbounded && call.Kind == plan.OverAggregate
	switch {
	case len(order) > 0 || wholePartition:
	case q.streaming:
		order = []string{"PROCTIME()"}
	default:
		q.refuse("Flink needs an ORDER BY in this OVER")
	}
	window := clause("PARTITION BY", b.spelled(node.Partition), ", ") + clause("ORDER BY", order, ", ")
	function := call.Kind.String() + "()"
	switch {
	case call.Kind == plan.OverAggregate:
		function = q.aggregateCall(call.AggregateCall, b.scope)
		if call.Func == plan.JSONArrayAgg || call.Func == plan.JSONObjectAgg {
			q.refuse("Flink has no %s with OVER", call.Func)
		}
		if call.Filter != nil {
			q.refuse("Flink takes no FILTER with OVER").WithHint("aggregate CASE WHEN .. THEN .. END")
		}
		if len(order) > 0 {
			window += " " + node.SpellFrame(call.Frame, q.frameOffset)
		}
	case call.Kind == plan.OverShift && call.N > 0:
		function = fmt.Sprintf("LEAD(%s, %d)", b.scope[call.Arg.ID].sql, min(call.N, everyRow))
	case call.Kind == plan.OverShift:
		function = fmt.Sprintf("LAG(%s, %d)", b.scope[call.Arg.ID].sql, min(-call.N, everyRow))
	case call.Kind == plan.OverNtile:
		function = fmt.Sprintf("NTILE(%d)", call.N)
	}
	return function + " OVER (" + strings.TrimSpace(strings.ReplaceAll(window, "\n", " ")) + ")"
}

// frameOffset spells a number without a cast, which Flink does not take in a frame.
func (q *query) frameOffset(offset expr.Expr) string {
	if offset.Type().IsNumeric() {
		return expr.String(offset)
	}
	return q.spell(offset, nil)
}
