package bounded

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// mostRowsInIndexOrder is the greatest LIMIT for which rows are fetched one by one, in the order of an index.
const mostRowsInIndexOrder = 10_000

// UseIndexes gives the scans of stored rows in a planned batch query the index ranges that the filters and
// sorts above them allow. It needs no estimates: a scan that finds its range to be wide reads the whole table.
func UseIndexes(root plan.Node) {
	plan.Walk(root, func(node plan.Node) {
		switch node := node.(type) {
		case *plan.Sort:
			useIndexOrder(node)
		case *plan.Filter:
			if scan := indexable(node.Input); scan != nil {
				scan.Range = narrowestRange(scan, expr.Conjuncts(node.Condition))
			}
		}
	})
}

// indexable returns a node as a bounded scan of stored rows that has no range yet, or nil.
func indexable(node plan.Node) *plan.Scan {
	scan, ok := node.(*plan.Scan)
	if !ok || scan.Streaming || scan.Table.Kind == schema.External || scan.Range != nil || scan.Condition != nil {
		return nil
	}
	return scan
}

func indexesOf(table *schema.Table) []schema.Index {
	return append([]schema.Index{{Columns: table.Key}}, table.Indexes...)
}

func narrowestRange(scan *plan.Scan, conjuncts []expr.Expr) (best *plan.IndexRange) {
	bestScore := 0
	for _, index := range indexesOf(scan.Table) {
		r, unused := rangeOf(scan, index, conjuncts)
		score := 2*len(r.Equal) + min(len(conjuncts)-len(unused)-len(r.Equal), 1)
		if len(r.Equal) > 0 && len(r.Equal) == len(index.Columns) && (index.Unique || index.Name == "") {
			return r
		}
		if score > bestScore {
			best, bestScore = r, score
		}
	}
	return best
}

// rangeOf returns the part of an index that some conjuncts leave, and those that it does not account for.
func rangeOf(scan *plan.Scan, index schema.Index, conjuncts []expr.Expr) (r *plan.IndexRange, unused []expr.Expr) {
	r, unused = &plan.IndexRange{Name: index.Name}, slices.Clone(conjuncts)
	take := func(ordinal int, operator string) []expr.Expr {
		for i, conjunct := range unused {
			if values := comparands(scan, conjunct, ordinal, operator); values != nil {
				unused = slices.Delete(unused, i, i+1)
				return values
			}
		}
		return nil
	}
	bound := func(ordinal int, exclusive, inclusive string) plan.Bound {
		for _, operator := range []string{exclusive, inclusive} {
			if values := take(ordinal, operator); values != nil {
				return plan.Bound{Value: values[0], Inclusive: operator == inclusive}
			}
		}
		return plan.Bound{}
	}
	for _, ordinal := range index.Columns {
		if values := take(ordinal, expr.Equal); values != nil {
			r.Equal = append(r.Equal, values[0])
			continue
		}
		r.Among = take(ordinal, expr.In)
		if r.Among == nil {
			r.Low = bound(ordinal, expr.Greater, expr.GreaterOrEqual)
			r.High = bound(ordinal, expr.Less, expr.LessOrEqual)
		}
		break
	}
	return r, unused
}

var mirrored = map[string]string{
	expr.Equal: expr.Equal, expr.Less: expr.Greater, expr.LessOrEqual: expr.GreaterOrEqual,
	expr.Greater: expr.Less, expr.GreaterOrEqual: expr.LessOrEqual,
}

// comparands returns the constants that a conjunct compares a column with by an operator, or nil.
func comparands(scan *plan.Scan, conjunct expr.Expr, ordinal int, operator string) []expr.Expr {
	call, ok := conjunct.(*expr.Call)
	var values []expr.Expr
	switch {
	case !ok:
	case call.Name == operator && isColumn(scan, call.Args[0], ordinal):
		values = call.Args[1:]
	case call.Name == mirrored[operator] && isColumn(scan, call.Args[1], ordinal):
		values = call.Args[:1]
	}
	if len(expr.Columns(values...)) > 0 || slices.ContainsFunc(values, isVolatile) {
		return nil
	}
	return values
}

func isVolatile(e expr.Expr) bool { return !expr.Deterministic(e) }

// isColumn reports whether e is a scan's column of that ordinal, and compares just as its keys sort.
func isColumn(scan *plan.Scan, e expr.Expr, ordinal int) bool {
	column, ok := e.(*expr.Column)
	if !ok || column.Of.IsNested() || column.Of.Storage() == types.StoreFloat {
		return false
	}
	at := plan.IndexOf(scan.Output, column.ID)
	return at >= 0 && scan.Ordinals[at] == ordinal
}

// useIndexOrder has a scan give only the first rows of an index, if those are all that a sort can keep.
func useIndexOrder(sort *plan.Sort) {
	if sort.Keep == 0 || sort.Keep > mostRowsInIndexOrder || len(sort.Keys) == 0 {
		return
	}
	keys := make([]expr.Expr, len(sort.Keys))
	for i, key := range sort.Keys {
		keys[i] = key.Column
	}
	input := sort.Input
	for project, ok := input.(*plan.Project); ok; project, ok = input.(*plan.Project) {
		for i, key := range keys {
			keys[i] = expr.Substitute(key, project.Definitions())
		}
		input = project.Input
	}
	var conjuncts []expr.Expr
	if filter, ok := input.(*plan.Filter); ok {
		input, conjuncts = filter.Input, expr.Conjuncts(filter.Condition)
	}
	scan := indexable(input)
	if scan == nil {
		return
	}
	for _, index := range indexesOf(scan.Table) {
		r, unused := rangeOf(scan, index, conjuncts)
		if len(unused) == 0 && r.Among == nil && sortsBy(scan, index.Columns[len(r.Equal):], keys, sort.Keys) {
			r.First, r.Descending = sort.Keep, sort.Keys[0].Descending
			scan.Range = r
			return
		}
	}
}

// sortsBy reports whether some columns of an index, read in one direction, give the order of sort keys.
func sortsBy(scan *plan.Scan, ordinals []int, values []expr.Expr, keys []plan.SortKey) bool {
	if len(ordinals) < len(keys) {
		return false
	}
	for i, key := range keys {
		if !isColumn(scan, values[i], ordinals[i]) || key.Descending != keys[0].Descending ||
			key.NullsHigh && !scan.Table.Columns[ordinals[i]].NotNull {
			return false
		}
	}
	return true
}
