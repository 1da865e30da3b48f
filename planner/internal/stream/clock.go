package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// FollowClock gives the comparisons with NOW in the filters of a view or a cursor to ClockFilters. It runs before
// any rewrite, which would mix a WHERE with the conditions of joins.
func (p *Planner) FollowClock(root plan.Node) plan.Node {
	if p.mode != Continuous || p.settings.Format1 {
		return root
	}
	return p.followClock(root, "")
}

// followClock is told what, if anything, above the node cannot take rows that come and go.
func (p *Planner) followClock(node plan.Node, obstacle string) plan.Node {
	switch node := node.(type) {
	case *plan.Materialize:
		return node
	case *plan.Window:
		obstacle = "a window"
	case *plan.Match:
		obstacle = "MATCH_RECOGNIZE"
	case *plan.Join:
		if node.AsOf != nil {
			obstacle = "FOR SYSTEM_TIME AS OF"
		}
	}
	for _, input := range node.Inputs() {
		*input = p.followClock(*input, obstacle)
	}
	filter, ok := node.(*plan.Filter)
	if !ok || !expr.ReadsClock(filter.Condition) {
		return node
	}
	const once = "%s is tested once for each row and does not follow the clock, because "
	var following, rest []expr.Expr
	for _, condition := range expr.Conjuncts(filter.Condition) {
		switch _, turns := expr.Turns(condition); {
		case !expr.ReadsClock(condition):
		case obstacle != "":
			p.warn(once+"its rows go into %s", expr.String(condition), obstacle)
		case !turns:
			p.warn(once+"it does not compare a row's value with one that only rises or falls", expr.String(condition))
		default:
			following = append(following, condition)
			continue
		}
		rest = append(rest, condition)
	}
	return clockFilter(tree.Filter(filter.Input, rest...), following)
}

func clockFilter(input plan.Node, conditions []expr.Expr) plan.Node {
	if len(conditions) == 0 {
		return input
	}
	filter := &plan.ClockFilter{Unary: tree.Over(input), Condition: expr.Conjoin(conditions...)}
	filter.Streaming = true
	return filter
}

// SinkClockFilters moves ClockFilters below joins, so that those too free the rows that leave. It needs Mark.
func SinkClockFilters(root plan.Node) plan.Node {
	return tree.Transform(root, func(node plan.Node) plan.Node {
		if filter, ok := node.(*plan.ClockFilter); ok {
			return sinkClock(filter.Input, expr.Conjuncts(filter.Condition))
		}
		return node
	})
}

// sinkClock returns node filtered by conditions that follow the clock.
func sinkClock(node plan.Node, conditions []expr.Expr) plan.Node {
	// sink moves to an input the conditions that it can test, and leaves the others.
	sink := func(input *plan.Node, renamed map[expr.ColumnID]expr.Expr) {
		var below, above []expr.Expr
		columns := expr.SetOf((*input).Columns())
		for _, condition := range conditions {
			if e := expr.Substitute(condition, renamed); columns.Covers(e) && !needsGuard(e) {
				below = append(below, e)
			} else {
				above = append(above, condition)
			}
		}
		*input, conditions = sinkClock(*input, below), above
	}
	if len(conditions) == 0 || !node.Props().Streaming || !tree.Any(node, keepsRows) {
		return clockFilter(node, conditions)
	}
	switch node := node.(type) {
	case *plan.ClockFilter:
		return sinkClock(node.Input, slices.Concat(expr.Conjuncts(node.Condition), conditions))
	case *plan.Filter:
		if expr.Deterministic(node.Condition) {
			sink(&node.Input, nil)
		}
	case *plan.Project:
		if renamed, ok := renamedColumns(node); ok {
			sink(&node.Input, renamed)
		}
	case *plan.Join:
		for _, side := range plan.BothSides {
			if keepsRows(node) && node.Sides[side].Props().Streaming && !node.Kind.Preserves(side.Other()) {
				sink(&node.Sides[side], nil)
			}
		}
	}
	return clockFilter(node, conditions)
}

// needsGuard reports whether a value of the row can make a condition fail.
func needsGuard(condition expr.Expr) (needs bool) {
	expr.Walk(condition, func(part expr.Expr) bool {
		needs = needs || !expr.ReadsClock(part) && expr.NeedsGuard(part)
		return expr.ReadsClock(part)
	})
	return needs
}

// renamedColumns returns the source of each column that a projection only passes on, unless it has a volatile call.
func renamedColumns(project *plan.Project) (map[expr.ColumnID]expr.Expr, bool) {
	renamed := map[expr.ColumnID]expr.Expr{}
	for i, e := range project.Exprs {
		if !expr.Deterministic(e) {
			return nil, false
		}
		if _, isColumn := e.(*expr.Column); isColumn {
			renamed[project.Output[i].ID] = e
		}
	}
	return renamed, true
}

// keepsRows reports whether a node is a join that only retractions free. One that goes by event time would lose
// that with an input that updates.
func keepsRows(node plan.Node) bool {
	join, ok := node.(*plan.Join)
	if !ok || join.AsOf != nil || join.AsOfNow || !expr.Deterministic(join.Condition) {
		return false
	}
	return !slices.ContainsFunc(expr.Conjuncts(join.Condition), func(condition expr.Expr) bool {
		return len(timebound.Implied(condition)) > 0
	})
}

func (p *Planner) clockFilter(filter *plan.ClockFilter) {
	filter.Input, filter.Endless = p.toStream(filter.Input), true
	p.updates(filter, "the comparison with the clock")
}

// passesInTime reports whether the clock retracts each of a node's rows in the end.
func passesInTime(node plan.Node) bool {
	for node.Traits().RowByRow {
		node = *node.Inputs()[0]
	}
	filter, ok := node.(*plan.ClockFilter)
	return ok && (slices.ContainsFunc(expr.Conjuncts(filter.Condition), expr.Lapses) || passesInTime(filter.Input))
}
