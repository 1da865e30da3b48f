package bounded

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
)

// FilterScans has the scans of a planned bounded query leave rows out as they read: by the conditions above
// them, and by the keys of the joins that they probe. Prune the plan afterwards.
func FilterScans(root plan.Node) plan.Node {
	scans := map[*schema.Table]int{}
	plan.Walk(root, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok {
			scans[scan.Table]++
			scan.InSource = !scan.Streaming && scan.Table.Kind == schema.External &&
				scan.Table.Connector.Traits().Filters
		}
	})
	root = tree.Transform(root, func(node plan.Node) plan.Node {
		filter, ok := node.(*plan.Filter)
		if !ok || filter.Streaming {
			return node
		}
		// Other sources gain only if they are kept for a second scan, since less is then kept.
		scan, ok := filter.Input.(*plan.Scan)
		if !ok || scan.Table.Kind != schema.External || !scan.InSource && scans[scan.Table] == 1 {
			return node
		}
		return absorb(scan, filter.Condition)
	})
	filters := 0
	plan.Walk(root, func(node plan.Node) {
		// The scans of a recursion are read once, for all its rounds.
		if join, ok := node.(*plan.Join); ok && !plan.ReadsRound(join) {
			offerKeys(join, &filters)
		}
	})
	return root
}

// physicalOrdinal returns the ordinal of a scan's column, if it is a field that is stored in the table's records.
func physicalOrdinal(scan *plan.Scan, column *expr.Column) (ordinal int, ok bool) {
	ordinal = scan.Ordinals[plan.IndexOf(scan.Output, column.ID)]
	isField := ordinal != schema.RowID && scan.Table.Columns[ordinal].Physical()
	return ordinal, isField && !slices.Contains(scan.Table.PartitionBy, ordinal)
}

// absorb returns the scan filtered by a condition, with the parts that cannot fail in the scan itself.
func absorb(scan *plan.Scan, condition expr.Expr) plan.Node {
	isComputed := func(column *expr.Column) bool {
		_, ok := physicalOrdinal(scan, column)
		return !ok
	}
	var inside, above []expr.Expr
	for _, e := range expr.Conjuncts(condition) {
		columns := expr.Columns(e)
		if len(columns) == 0 || !expr.Deterministic(e) || expr.CanFail(e) || slices.ContainsFunc(columns, isComputed) {
			above = append(above, e)
		} else {
			inside = append(inside, e)
		}
	}
	filtered := scan.Copy(plan.Mapping{}).(*plan.Scan)
	filtered.Condition, filtered.Tested = expr.Conjoin(inside...), expr.Columns(inside...)
	for _, column := range filtered.Tested {
		ordinal, _ := physicalOrdinal(scan, column)
		filtered.TestedOrdinals = append(filtered.TestedOrdinals, ordinal)
	}
	return tree.Filter(filtered, above...)
}

// offerKeys numbers each key of a hash join that some scan below its probe side can be filtered by.
func offerKeys(join *plan.Join, filters *int) {
	probe := join.Build.Other()
	if join.Streaming || join.Algorithm != plan.HashJoin && join.Algorithm != plan.HybridHashJoin ||
		join.Kind.Preserves(probe) {
		return
	}
	for i, key := range join.Keys {
		if key.NullsMatch {
			continue
		}
		eachOrigin(join.Sides[probe], key.Columns[probe], route{}, func(scan *plan.Scan, ordinal int, r route) {
			if join.Keys[i].Filter == 0 {
				*filters++
				join.Keys[i].Filter = *filters
			}
			scan.KeyFilters = append(scan.KeyFilters, plan.KeyFilter{
				Number: *filters, Ordinal: ordinal, Keys: expr.String(key.Columns[join.Build]), Always: r.groups,
			})
		})
	}
}

// route says what lies between a join and a scan below it.
type route struct {
	// joins is set by another join, and groups by a node that works on all the rows with one value together.
	joins, groups bool
}

type originVisitor func(scan *plan.Scan, ordinal int, r route)

// eachOrigin visits the scans from which leaving out the rows with some value does no more than take the rows
// with that value in column out of node. A source that does not filter itself is visited only if that saves work
// on the way.
func eachOrigin(node plan.Node, column *expr.Column, r route, visit originVisitor) {
	if node.Props().Streaming {
		return
	}
	switch node := node.(type) {
	case *plan.Scan:
		if ordinal, ok := physicalOrdinal(node, column); ok && (r != route{} || node.InSource) {
			visit(node, ordinal, r)
		}
	case *plan.Filter:
		if expr.Deterministic(node.Condition) {
			eachOrigin(node.Input, column, r, visit)
		}
	case *plan.Project:
		if source := expr.StoredColumn(node.Exprs[plan.IndexOf(node.Output, column.ID)]); source != nil {
			eachOrigin(node.Input, source, r, visit)
		}
	case *plan.Union:
		for _, branch := range node.Branches {
			eachOrigin(branch, branch.Columns()[plan.IndexOf(node.Output, column.ID)], r, visit)
		}
	case *plan.Join:
		eachOriginInJoin(node, column, route{joins: true, groups: r.groups}, visit)
	default:
		if plan.IndexOf(node.Traits().FilterBy, column.ID) >= 0 {
			eachOrigin(*node.Inputs()[0], column, route{groups: true}, visit)
		}
	}
}

// eachOriginInJoin follows the column into its own side, and into the other through a key that equals it.
func eachOriginInJoin(join *plan.Join, column *expr.Column, r route, visit originVisitor) {
	if join.AsOf != nil || !slices.Contains(plan.BoundedAlgorithms, join.Algorithm) {
		return
	}
	follow := func(side plan.Side, column *expr.Column) {
		// A table that is looked up is not scanned. A preserved row that lost its partner would be padded.
		if (join.Lookup == nil || side != join.Build) && !join.Kind.Preserves(side.Other()) {
			eachOrigin(join.Sides[side], column, r, visit)
		}
	}
	side := plan.LeftSide
	if plan.IndexOf(join.Sides[side].Columns(), column.ID) < 0 {
		side = plan.RightSide
	}
	follow(side, column)
	if i := plan.IndexOf(join.KeyColumns(side), column.ID); i >= 0 {
		follow(side.Other(), join.Keys[i].Columns[side.Other()])
	}
}
