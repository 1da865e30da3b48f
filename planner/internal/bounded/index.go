package bounded

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

// indexJoins returns a way to look up the build side through each index that the keys cover.
func (p *Planner) indexJoins(join *plan.Join, side plan.Side) []candidate {
	scan, filter := storedScan(join.Sides[side])
	if scan == nil || join.Kind.GivesAlone(side) {
		return nil
	}
	table, probe := p.Estimator.Rows(scan), p.Estimator.Rows(join.Sides[side.Other()])
	var candidates []candidate
	for _, index := range indexesOf(scan.Table) {
		used, others := coveringKeys(join.Keys, side, scan, index.Columns)
		if len(used) == 0 || len(used) < len(index.Columns) {
			continue
		}
		unfiltered := &plan.Join{Sides: join.Sides}
		unfiltered.Sides[side] = scan
		candidates = append(candidates, candidate{
			algorithm: plan.IndexNestedLoopJoin, build: side,
			work:   cost.Lookups(table, probe, p.Estimator.Candidates(unfiltered, used)),
			reason: "few rows probe an index of " + plan.Label(scan),
			prepare: func() {
				join.Sides[side], join.Keys = scan, slices.Concat(used, others)
				join.Condition = expr.Conjoin(filter, join.Condition)
				join.Lookup = &plan.IndexLookup{Name: index.Name, Columns: index.Columns}
			},
		})
	}
	return candidates
}

// storedScan returns node as a scan of a stored table without computed columns, and a filter on it, if it is that.
func storedScan(node plan.Node) (scan *plan.Scan, condition expr.Expr) {
	if project, ok := node.(*plan.Project); ok && project.OnlySelects() {
		node = project.Input
	}
	if filter, ok := node.(*plan.Filter); ok && expr.Deterministic(filter.Condition) {
		node, condition = filter.Input, filter.Condition
	}
	scan, ok := node.(*plan.Scan)
	if !ok || scan.Table.Kind != schema.StoredTable && scan.Table.Kind != schema.MaterializedView {
		return nil, nil
	}
	if slices.ContainsFunc(scan.Ordinals, func(ordinal int) bool {
		return ordinal != schema.RowID && !scan.Table.Columns[ordinal].Physical()
	}) {
		return nil, nil
	}
	return scan, condition
}

// coveringKeys finds a key for each of the index's columns in turn, until one has none.
func coveringKeys(keys []plan.JoinKey, side plan.Side, scan *plan.Scan, ordinals []int) (used, others []plan.JoinKey) {
	others = slices.Clone(keys)
	for _, ordinal := range ordinals {
		i := slices.IndexFunc(others, func(key plan.JoinKey) bool {
			return !key.NullsMatch && scan.Ordinals[plan.IndexOf(scan.Output, key.Columns[side].ID)] == ordinal
		})
		if i < 0 {
			break
		}
		used = append(used, others[i])
		others = slices.Delete(others, i, i+1)
	}
	return used, others
}
