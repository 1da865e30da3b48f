// Package cost estimates how many rows each node gives, and how much work each way of joining takes.
package cost

import (
	"math"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

const (
	unknownRows = 1000 // in a table without statistics
	mostRows    = 1e30 // keeps the product of many tables finite
)

// Estimator estimates the nodes of one plan, each once. It assumes that columns are independent and
// their values evenly spread.
type Estimator struct {
	statistics func(*schema.Table) connector.Statistics
	tables     map[*schema.Table]connector.Statistics
	rows       map[plan.Node]float64
	// distinct counts a column's values where it is made. A column without an entry is taken as unique.
	distinct map[expr.ColumnID]float64
}

// NewEstimator returns an estimator that asks for a table's statistics when it first needs them.
// With nil, it takes all tables to be of one size.
func NewEstimator(statistics func(*schema.Table) connector.Statistics) *Estimator {
	return &Estimator{
		statistics: statistics, tables: map[*schema.Table]connector.Statistics{},
		rows: map[plan.Node]float64{}, distinct: map[expr.ColumnID]float64{},
	}
}

// Clamp keeps an estimate of rows finite, and at one or more.
func Clamp(rows float64) float64 { return min(max(rows, 1), mostRows) }

// Rows estimates how many rows a node gives. For a stream, that is the rows left at its end.
func (e *Estimator) Rows(node plan.Node) float64 {
	rows, known := e.rows[node]
	if !known {
		rows = Clamp(e.estimate(node))
		e.rows[node] = rows
	}
	return rows
}

// Bytes estimates the memory that holding a node's rows in a hash table takes.
func (e *Estimator) Bytes(node plan.Node) float64 {
	const slot, number, text = 16, 8, 24
	width := float64(slot)
	for _, column := range node.Columns() {
		if storage := column.Of.Storage(); storage == types.StoreInt || storage == types.StoreFloat {
			width += number
		} else {
			width += text
		}
	}
	return width * e.Rows(node)
}

// Distinct estimates how many values an expression has over so many rows of an estimated node.
func (e *Estimator) Distinct(value expr.Expr, rows float64) float64 {
	product := 1.0
	for _, column := range expr.Columns(value) {
		count, known := e.distinct[column.ID]
		if !known {
			return rows
		}
		product *= count
	}
	return min(product, rows)
}

func (e *Estimator) estimate(node plan.Node) float64 {
	rows := 0.0
	for _, input := range node.Inputs() {
		rows += e.Rows(*input)
	}
	switch node := node.(type) {
	case *plan.Scan:
		return e.scanRows(node)
	case *plan.Values:
		return float64(node.Rows)
	case *plan.Filter:
		return rows * e.Selectivity(node.Condition, rows)
	case *plan.Project:
		for i, column := range node.Output {
			if !expr.Same(column, node.Exprs[i]) {
				e.distinct[column.ID] = e.Distinct(node.Exprs[i], rows)
			}
		}
	case *plan.Join:
		return e.joinRows(node)
	case *plan.Aggregate:
		return e.groups(node.Groups, rows)
	case *plan.WindowAggregate:
		return math.Sqrt(rows * e.groups(node.Groups, rows)) // between one window, and one for every row
	case *plan.Window:
		if node.Slide > 0 {
			return rows * float64(node.Size) / float64(node.Slide)
		}
	case *plan.Rank:
		if node.Keep != plan.NoLimit {
			return min(rows, e.groups(node.Partition, rows)*float64(node.Keep-node.Skip))
		}
	case *plan.Sort:
		if node.Keep > 0 {
			return min(rows, float64(node.Keep))
		}
	case *plan.Limit:
		if rows -= float64(node.Offset); node.Count != plan.NoLimit {
			return min(rows, float64(node.Count))
		}
	}
	return rows
}

func (e *Estimator) scanRows(scan *plan.Scan) float64 {
	table := scan.Table
	statistics, known := e.tables[table]
	if !known && e.statistics != nil {
		statistics = e.statistics(table)
		e.tables[table] = statistics
	}
	rows := statistics.Rows
	if rows == 0 {
		rows = unknownRows
	}
	for i, ordinal := range scan.Ordinals {
		count := rows
		isKey := ordinal == schema.RowID || len(table.Key) == 1 && table.Key[0] == ordinal
		if !isKey && table.Columns[ordinal].Physical() {
			if field := table.FieldIndex(ordinal); field < len(statistics.Distinct) && statistics.Distinct[field] > 0 {
				count = statistics.Distinct[field]
			}
		}
		e.distinct[scan.Output[i].ID] = Clamp(min(count, rows))
	}
	return rows
}

func (e *Estimator) groups(columns []*expr.Column, rows float64) float64 {
	groups := 1.0
	for _, column := range columns {
		groups = min(groups*e.Distinct(column, rows), rows)
	}
	return groups
}

// Candidates estimates how many pairs of a join's rows agree on the keys.
func (e *Estimator) Candidates(join *plan.Join, keys []plan.JoinKey) float64 {
	pairs, groups := 1.0, 1.0
	for _, side := range tree.BothSides {
		rows := e.Rows(join.Sides[side])
		columns := (&plan.Join{Keys: keys}).KeyColumns(side)
		pairs, groups = pairs*rows, max(groups, e.groups(columns, rows))
	}
	return pairs / groups
}

func (e *Estimator) joinRows(join *plan.Join) float64 {
	left, right := e.Rows(join.Sides[plan.LeftSide]), e.Rows(join.Sides[plan.RightSide])
	if join.AsOf != nil && !join.AsOfNow {
		return left
	}
	pairs := e.Candidates(join, join.Keys) * e.Selectivity(join.Condition, max(left, right))
	return JoinRows(join.Kind, left, right, pairs)
}

// JoinRows estimates a join's output from its inputs' rows and the pairs that match.
func JoinRows(kind plan.JoinKind, left, right, pairs float64) float64 {
	const leastUnmatched = 0.1
	switch kind {
	case plan.Left:
		return max(pairs, left)
	case plan.Right:
		return max(pairs, right)
	case plan.Full:
		return max(pairs, left, right)
	case plan.Semi:
		return min(pairs, left)
	case plan.Anti:
		return max(left-pairs, left*leastUnmatched)
	default:
		return pairs
	}
}

// Selectivity estimates the share of rows, or of pairs, that meet a condition, which may be nil. No
// column that it reads has more than rows values.
func (e *Estimator) Selectivity(condition expr.Expr, rows float64) float64 {
	const nullShare, otherShare = 0.1, 1.0 / 3
	call, ok := condition.(*expr.Call)
	switch {
	case condition == nil:
		return 1
	case !ok:
		return otherShare
	}
	switch call.Name {
	case expr.And, expr.Or:
		all, none := 1.0, 1.0
		for _, arg := range call.Args {
			share := e.Selectivity(arg, rows)
			all, none = all*share, none*(1-share)
		}
		if call.Name == expr.And {
			return all
		}
		return 1 - none
	case expr.Not:
		return 1 - e.Selectivity(call.Args[0], rows)
	case expr.Equal, expr.NotDistinct:
		return 1 / max(e.Distinct(call.Args[0], rows), e.Distinct(call.Args[1], rows))
	case expr.In:
		return min(1, float64(len(call.Args)-1)/e.Distinct(call.Args[0], rows))
	case expr.IsNull:
		return nullShare
	case expr.IsNotNull, expr.NotEqual:
		return 1 - nullShare
	default:
		return otherShare
	}
}
