package explain

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

func describe(node plan.Node) description {
	switch node := node.(type) {
	case *plan.Join:
		return describeJoin(node)
	case *plan.Scan:
		return describeScan(node)
	case *plan.Rank:
		return describeRank(node)
	}
	name := reflect.TypeOf(node).Elem().Name()
	return description{title: strings.TrimSpace(name + " " + arguments(node))}
}

func arguments(node plan.Node) string {
	switch node := node.(type) {
	case *plan.Filter:
		return expr.String(node.Condition)
	case *plan.Project:
		return projections(node)
	case *plan.Sort:
		if node.Keep > 0 {
			return fmt.Sprintf("by %s, keeping %d", ordering(node.Keys), node.Keep)
		}
		return "by " + ordering(node.Keys)
	case *plan.Limit:
		if node.Count == plan.NoLimit {
			return places(node.Offset, plan.NoLimit)
		}
		return places(node.Offset, node.Offset+node.Count)
	case *plan.Aggregate:
		return aggregation(node.Groups, node.Calls)
	case *plan.Window:
		return windowing(&node.Windowing)
	case *plan.WindowAggregate:
		if node.Windowing != nil {
			return aggregation(node.Groups, node.Calls) + " in " + windowing(node.Windowing)
		}
		return aggregation(node.Groups, node.Calls)
	case *plan.AwaitWindow:
		return "until " + expr.String(node.End)
	case *plan.Normalize:
		return clause("by ", node.Key)
	case *plan.Upsert:
		return clause("by ", node.Key)
	case *plan.MiniBatch:
		return fmt.Sprintf("of %d", node.Size)
	default:
		return ""
	}
}

func describeScan(scan *plan.Scan) description {
	title := "Scan " + scan.Table.Name
	if scan.Alias != "" && !strings.EqualFold(scan.Alias, scan.Table.Name) {
		title += " AS " + scan.Alias
	}
	d := description{title: title + " (" + list(scan.Output, func(c *expr.Column) string { return c.Name }) + ")"}
	if len(scan.Clock) > 0 {
		watermark := scan.Table.Watermark
		line := "watermark: " + scan.Table.Columns[watermark.Column].Name
		if watermark.Delay > 0 {
			line += " - " + interval(watermark.Delay)
		}
		d.details = []string{line}
	}
	return d
}

var strategies = map[plan.RankStrategy]string{
	plan.TopN: " (top-N)", plan.KeepLast: " (keep last)", plan.KeepFirst: " (keep first)", plan.WindowTopN: " (window top-N)",
}

func describeRank(rank *plan.Rank) description {
	title := "Rank" + strategies[rank.Strategy] + " " + rank.Func.String() + clause(" for each ", rank.Partition)
	if len(rank.Order) > 0 {
		title += " by " + ordering(rank.Order)
	}
	if rank.Skip > 0 || rank.Keep != plan.NoLimit {
		title += ", " + places(rank.Skip, rank.Keep)
	}
	return description{title: title}
}

func places(skip, keep int64) string {
	if keep == plan.NoLimit {
		return fmt.Sprintf("rows from %d", skip+1)
	}
	return fmt.Sprintf("rows %d to %d", skip+1, keep)
}

func projections(project *plan.Project) string {
	parts := make([]string, len(project.Exprs))
	for i, e := range project.Exprs {
		name := project.Output[i].Name
		parts[i] = expr.String(e)
		if column, ok := e.(*expr.Column); name != "" && name != parts[i] && (!ok || column.Name != name) {
			parts[i] += " AS " + name
		}
	}
	return strings.Join(parts, ", ")
}

func aggregation(groups []*expr.Column, calls []plan.AggregateCall) string {
	return strings.TrimSpace(list(calls, aggregateCall) + clause(" by ", groups))
}

func aggregateCall(call plan.AggregateCall) string {
	arg := "*"
	if call.Arg != nil {
		arg = expr.String(call.Arg)
	}
	if call.Distinct {
		arg = "DISTINCT " + arg
	}
	text := call.Func.String() + "(" + arg + ")"
	if call.Filter != nil {
		text += " FILTER (WHERE " + expr.String(call.Filter) + ")"
	}
	return text
}

func windowing(w *plan.Windowing) string {
	text := w.Kind.String() + "(" + expr.String(w.Time) + clause(" PARTITION BY ", w.Partition)
	if w.Kind == plan.Hop || w.Kind == plan.Cumulate {
		text += ", " + interval(w.Slide)
	}
	if text += ", " + interval(w.Size); w.Offset != 0 {
		text += ", " + interval(w.Offset)
	}
	return text + ")"
}

func ordering(keys []plan.SortKey) string {
	return list(keys, func(key plan.SortKey) string {
		switch name := expr.String(key.Column); {
		case key.Descending && key.NullsHigh:
			return name + " DESC NULLS FIRST"
		case key.Descending:
			return name + " DESC"
		case key.NullsHigh:
			return name + " NULLS LAST"
		default:
			return name
		}
	})
}

func interval(d time.Duration) string { return expr.String(expr.Interval(d)) }

// clause lists the columns after a lead-in, or is empty if there are none.
func clause(lead string, columns []*expr.Column) string {
	if len(columns) == 0 {
		return ""
	}
	return lead + list(columns, func(c *expr.Column) string { return expr.String(c) })
}

func list[T any](items []T, spell func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = spell(item)
	}
	return strings.Join(parts, ", ")
}
