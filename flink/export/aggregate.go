package export

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

// windowBound says which end of a window a column is.
type windowBound uint8

const (
	noBound windowBound = iota
	windowStart
	windowEnd
)

// namesWindow reports whether the columns have both bounds of a window, as Flink's window operators need.
func (q *query) namesWindow(columns []*expr.Column) bool {
	has := func(bound windowBound) bool {
		return slices.ContainsFunc(columns, func(c *expr.Column) bool { return q.bounds[c.ID] == bound })
	}
	return has(windowStart) && has(windowEnd)
}

func (q *query) window(window *plan.Window) *block {
	columns := window.Input.Columns()
	names := namesOf(columns, window.Bounds()...)
	input := q.wrap(q.block(window.Input), columns, window.Bounds()...)
	if q.streaming && (input.updater != "" || !input.scope[window.Time.ID].rowtime && !window.ByProcessingTime) {
		q.refuse("on Flink, %s is no longer an event time where %s needs it: "+
			"a join keeps one only if it bounds both sides' times", window.Time.Name, window.Kind).
			WithHint("apply the window first, or SET 'execution.runtime-mode' = 'batch'")
	}
	if !window.ByProcessingTime {
		q.warnOfLateRows()
	}
	nameOf := func(c *expr.Column) string { return quoteName(names[plan.IndexOf(columns, c.ID)]) }
	args := []string{"TABLE " + input.table, "DESCRIPTOR(" + nameOf(window.Time) + ")"}
	if len(window.Partition) > 0 {
		args[0] += " PARTITION BY (" + strings.Join(mapped(window.Partition, nameOf), ", ") + ")"
	}
	if window.Slide != 0 {
		args = append(args, q.interval(window.Slide.Microseconds()))
	}
	args = append(args, q.interval(window.Size.Microseconds()))
	if window.Offset != 0 {
		args = append(args, q.interval(window.Offset.Microseconds()))
	}
	b := q.open("TABLE("+window.Kind.String()+"("+strings.Join(args, ", ")+"))", "windowed",
		window.Columns(), append(names, "window_start", "window_end", "window_time"))
	b.window = &window.Windowing
	b.setRowtime(window.LastInstant, q.streaming && !window.ByProcessingTime)
	q.bounds[window.Start.ID], q.bounds[window.End.ID] = windowStart, windowEnd
	return b
}

func (q *query) aggregate(aggregate *plan.Aggregate) *block {
	b, calls := q.upTo(filtered, aggregate.Input, aggregate.Groups...), aggregate.Calls
	if len(aggregate.Groups) == 0 && len(calls) == 0 {
		return q.values(&plan.Values{Rows: 1})
	}
	switch {
	case len(aggregate.Groups) > 0 || !q.streaming:
	case slices.ContainsFunc(calls, needsFilterForEmptyRow):
		q.warn("on Flink, an aggregate of JSON without GROUP BY has no row until its input has one")
	default:
		b, calls = q.withEmptyRow(b, calls)
	}
	if aggregate.TTL != 0 && q.streaming {
		b = q.withTTL(b, aggregate)
	}
	groups := wholeWindow(b, aggregate.Groups)
	for _, group := range b.spelled(groups) {
		if !slices.Contains(b.groupBy, group) {
			b.groupBy = append(b.groupBy, group)
		}
	}
	for _, call := range calls {
		b.scope[call.Output.ID] = term{sql: q.aggregateCall(call, b.scope)}
	}
	b.stage = grouped
	if b.updater != "" || !q.namesWindow(groups) {
		q.updates(b, "a DISTINCT or an aggregate that does not group by window_start and window_end")
		b.forgetTimes()
		for _, column := range groups {
			delete(q.bounds, column.ID)
		}
	}
	return b
}

// withTTL passes on the STATE_TTL of an aggregate, which Flink takes for a join's if the block has one.
func (q *query) withTTL(b *block, aggregate *plan.Aggregate) *block {
	if b.joins != "" {
		b = q.wrap(b, aggregate.Input.Columns())
	}
	if strings.Contains(b.alias, "*/") {
		q.refuse("the name %q cannot stand in a hint", b.alias)
	}
	b.hints = append(b.hints, quoteText(b.alias)+" = "+quoteText(settings.FormatDuration(max(aggregate.TTL, 0))))
	return b
}

// wholeWindow adds both bounds of the block's window to the groups, if one of those already identifies
// the window. The result is the same, and Flink then plans a window aggregate.
func wholeWindow(b *block, groups []*expr.Column) []*expr.Column {
	w, spelled := b.window, b.spelled(groups)
	has := func(c *expr.Column) bool { return slices.Contains(spelled, b.scope[c.ID].sql) }
	if w != nil && w.Kind != plan.Session &&
		(has(w.End) || has(w.LastInstant) || has(w.Start) && w.Kind != plan.Cumulate) {
		return append(slices.Clone(groups), w.Start, w.End)
	}
	return groups
}

// withEmptyRow adds a row of NULLs, which every aggregate skips. Flink gives no result until it has a row.
func (q *query) withEmptyRow(b *block, calls []plan.AggregateCall) (*block, []plan.AggregateCall) {
	row := &expr.Column{ID: q.newID(), Name: "row", Of: types.Int}
	isRow := &expr.Column{ID: q.newID(), Name: "is_row", Of: types.Boolean}
	b.scope[row.ID], b.scope[isRow.ID], calls = term{sql: "1"}, term{sql: "TRUE"}, slices.Clone(calls)
	var read []expr.Expr
	for i, call := range calls {
		calls[i].Arg = cmp.Or(call.Arg, row)
		if call.KeepsNulls {
			calls[i].Filter = cmp.Or(call.Filter, isRow)
		}
		read = append(read, calls[i].Arg)
		if calls[i].Filter != nil {
			read = append(read, calls[i].Filter)
		}
	}
	columns := expr.Columns(read...)
	b.materialize(columns...)
	names, nulls := namesOf(columns), mapped(columns, func(c *expr.Column) string { return q.literal(expr.Null(c.Of)) })
	padded := q.step(b.selecting(columns, names)+"\nUNION ALL\nSELECT "+strings.Join(nulls, ", "), columns, names)
	padded.updater = b.updater
	return padded, calls
}

func (q *query) aggregateCall(call plan.AggregateCall, in scope) string {
	arg := "*"
	if call.Arg != nil {
		arg = q.aggregateArguments(call, in[call.Arg.ID].sql)
	}
	switch call.Func {
	case plan.Sum:
		if call.Arg.Of.IsInteger() {
			q.warnOfOverflow()
			if call.Arg.Of.Kind != types.KindBigInt {
				arg = cast(arg, types.BigInt)
			}
		}
	case plan.ListAgg:
		arg += ", " + quoteText(call.Separator)
		fallthrough
	case plan.FirstValue, plan.LastValue, plan.ArrayAgg, plan.JSONArrayAgg:
		q.warn("%s goes by arrival, whose order on Flink depends on its timing", call.Func)
	}
	if call.Sorted {
		q.refuse("Flink ignores an ORDER BY inside %s", call.Func).WithHint("use ARRAY_SORT(ARRAY_AGG(..))")
	}
	if call.Func == plan.ArrayAgg && !call.KeepsNulls {
		arg += " IGNORE NULLS"
	}
	if call.Distinct {
		arg = "DISTINCT " + arg
	}
	sql := call.Func.String() + "(" + arg + ")"
	if call.Filter != nil {
		sql += " FILTER (WHERE " + in[call.Filter.ID].sql + ")"
	}
	return sql
}
