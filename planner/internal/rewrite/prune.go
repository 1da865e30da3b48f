package rewrite

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// Prune drops the columns that nothing reads, and the projections that compute nothing. The root
// keeps its columns.
func Prune(root plan.Node) plan.Node { return pruneTo(root, root.Columns()) }

// pruneTo returns node with exactly the columns, in their order.
func pruneTo(node plan.Node, columns []*expr.Column) plan.Node {
	columns = slices.Clone(columns)
	return selectColumns(prune(node, tree.SetOf(columns)), columns)
}

// pruneStored returns node with only the needed columns, for a parent that stores its rows.
func pruneStored(node plan.Node, needed tree.ColumnSet) plan.Node {
	node = prune(node, needed)
	return selectColumns(node, needed.Among(node.Columns()))
}

func selectColumns(node plan.Node, columns []*expr.Column) plan.Node {
	selected := tree.Select(node, columns)
	if project, ok := selected.(*plan.Project); ok {
		mergeProjects(project)
	}
	return forgetDropped(selected)
}

// prune returns node with at least the needed columns. needed may hold columns of other nodes too.
func prune(node plan.Node, needed tree.ColumnSet) plan.Node {
	switch node := node.(type) {
	case *plan.Scan:
		places := neededPlaces(node.Output, needed)
		node.Output, node.Ordinals = pick(node.Output, places), pick(node.Ordinals, places)
	case *plan.Values:
		pruneValues(node, needed)
	case *plan.Union:
		places := neededPlaces(node.Output, needed)
		node.Output = pick(node.Output, places)
		for i, branch := range node.Branches {
			node.Branches[i] = pruneTo(branch, pick(branch.Columns(), places))
		}
	case *plan.Project:
		return pruneProject(node, needed)
	case *plan.Join:
		pruneJoin(node, needed)
	case *plan.Aggregate:
		node.Calls = neededCalls(node.Calls, needed, len(node.Groups) == 0)
		node.Input = prune(node.Input, aggregateInputs(node.Groups, node.Calls))
	case *plan.WindowAggregate:
		reads := aggregateInputs(node.Groups, node.Calls)
		if node.Windowing != nil {
			reads.Add(node.Windowing.Time)
			reads.Add(node.Windowing.Partition...)
		}
		node.Input = prune(node.Input, reads)
	default:
		prunePassing(node, needed)
	}
	return forgetDropped(node)
}

// prunePassing prunes a node that hands on its one input's columns.
func prunePassing(node plan.Node, needed tree.ColumnSet) {
	reads, pruneInput := maps.Clone(needed), pruneStored
	switch node := node.(type) {
	case *plan.Filter:
		reads.Add(expr.Columns(node.Condition)...)
		pruneInput = prune
	case *plan.Limit, *plan.DropLate, *plan.ToStream:
		pruneInput = prune
	case *plan.Sort:
		reads.Add(tree.SortColumns(node.Keys)...)
	case *plan.Rank:
		if node.Number != nil && !needed[node.Number.ID] {
			node.Number = nil
		}
		reads.Add(slices.Concat(node.Partition, tree.SortColumns(node.Order))...)
		reads.Add(node.WindowEnd)
	case *plan.Window:
		reads.Add(node.Time)
		reads.Add(node.Partition...)
	case *plan.AwaitWindow:
		reads.Add(node.End)
	case *plan.Normalize:
		reads.Add(node.Key...)
	case *plan.Upsert:
		reads.Add(node.Key...)
	}
	input := node.Inputs()[0]
	*input = pruneInput(*input, reads)
}

func pruneValues(values *plan.Values, needed tree.ColumnSet) {
	places := neededPlaces(values.Output, needed)
	values.Output, values.Data = pick(values.Output, places), pick(values.Data, places)
}

func pruneProject(project *plan.Project, needed tree.ColumnSet) plan.Node {
	places := neededPlaces(project.Output, needed)
	project.Output, project.Exprs = pick(project.Output, places), pick(project.Exprs, places)
	project.Input = prune(project.Input, tree.SetOf(expr.Columns(project.Exprs...)))
	if tree.OnlySelects(project) {
		return project.Input
	}
	mergeProjects(project)
	return forgetDropped(project)
}

// mergeProjects folds the projection below into this one, if that computes nothing twice.
func mergeProjects(project *plan.Project) {
	inner, ok := project.Input.(*plan.Project)
	if !ok {
		return
	}
	definitions, used, repeats := tree.Definitions(inner), tree.ColumnSet{}, false
	for _, e := range project.Exprs {
		expr.Walk(e, func(part expr.Expr) bool {
			if column, ok := part.(*expr.Column); ok {
				_, computed := definitions[column.ID].(*expr.Call)
				repeats = repeats || computed && (used[column.ID] || part != e)
				used.Add(column)
			}
			return true
		})
	}
	if repeats {
		return
	}
	for i, e := range project.Exprs {
		project.Exprs[i] = tree.Substitute(e, definitions)
	}
	project.Input = inner.Input
}

func pruneJoin(join *plan.Join, needed tree.ColumnSet) {
	join.Output = needed.Among(join.Columns())
	reads := tree.SetOf(join.Output)
	reads.Add(expr.Columns(tree.JoinConditions(join)...)...)
	reads.Add(join.AsOf)
	for _, store := range join.Stores {
		reads.Add(expr.Columns(store.Expiry)...)
		reads.Add(store.Version)
	}
	if band := join.Band; band != nil {
		reads.Add(band.Column, band.Low, band.High)
	}
	for _, side := range tree.BothSides {
		join.Sides[side] = pruneStored(join.Sides[side], reads)
	}
}

// neededCalls drops the calls that nothing reads. With keepOne it leaves the aggregate a column.
func neededCalls(calls []plan.AggregateCall, needed tree.ColumnSet, keepOne bool) []plan.AggregateCall {
	kept := slices.DeleteFunc(slices.Clone(calls), func(call plan.AggregateCall) bool { return !needed[call.Output.ID] })
	if len(kept) == 0 && keepOne {
		return calls[:min(len(calls), 1)]
	}
	return kept
}

func aggregateInputs(groups []*expr.Column, calls []plan.AggregateCall) tree.ColumnSet {
	reads := tree.SetOf(groups)
	for _, call := range calls {
		reads.Add(call.Arg, call.Filter)
	}
	return reads
}

// forgetDropped removes from a node's properties what speaks of columns that it no longer has.
func forgetDropped(node plan.Node) plan.Node {
	p := node.Props()
	if len(p.UniqueKeys)+len(p.TimeColumns)+len(p.Order) == 0 {
		return node
	}
	has := tree.SetOf(node.Columns())
	p.UniqueKeys = slices.DeleteFunc(slices.Clone(p.UniqueKeys), func(key []expr.ColumnID) bool { return !has.HasAll(key) })
	p.TimeColumns = slices.DeleteFunc(slices.Clone(p.TimeColumns), func(id expr.ColumnID) bool { return !has[id] })
	if end := slices.IndexFunc(p.Order, func(key plan.SortKey) bool { return !has[key.Column.ID] }); end >= 0 {
		p.Order = p.Order[:end]
	}
	return node
}

func neededPlaces(columns []*expr.Column, needed tree.ColumnSet) []int {
	var places []int
	seen := tree.ColumnSet{}
	for i, column := range columns {
		if needed[column.ID] && !seen[column.ID] {
			places = append(places, i)
			seen.Add(column)
		}
	}
	return places
}

func pick[T any](list []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = list[place]
	}
	return picked
}
