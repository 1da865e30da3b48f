// Package cost estimates how many rows each node gives, and how much work each way of joining takes.
package cost

import (
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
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
	// values describes a column where it is made, when first asked. One without an entry is taken as unique.
	values map[expr.ColumnID]func() connector.Values
}

// NewEstimator returns an estimator that asks for a table's statistics when it first needs them.
// With nil, it takes all tables to be of one size.
func NewEstimator(statistics func(*schema.Table) connector.Statistics) *Estimator {
	return &Estimator{
		statistics: statistics, tables: map[*schema.Table]connector.Statistics{},
		rows: map[plan.Node]float64{}, values: map[expr.ColumnID]func() connector.Values{},
	}
}

// Clamp keeps an estimate of rows finite, and at one or more.
func Clamp(rows float64) float64 { return min(max(rows, 1), mostRows) }

// Rows estimates how many rows a node gives. For a stream, that is the rows left at its end.
func (e *Estimator) Rows(node plan.Node) float64 {
	rows, known := e.rows[node]
	if !known {
		for _, input := range node.Inputs() {
			e.Rows(*input) // This records the values of the columns that the node reads.
		}
		rows = Clamp(node.Estimate(e))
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
	return distinctOf(e.describe(expr.Columns(value)), rows)
}

func (e *Estimator) describe(columns []*expr.Column) []func() connector.Values {
	described := make([]func() connector.Values, len(columns))
	for i, column := range columns {
		described[i] = e.values[column.ID]
	}
	return described
}

func distinctOf(columns []func() connector.Values, rows float64) float64 {
	product := 1.0
	for _, values := range columns {
		if values == nil {
			return rows
		}
		product *= values().Distinct
	}
	return min(product, rows)
}

// Define records the values of a column that is computed from so many rows.
func (e *Estimator) Define(column *expr.Column, value expr.Expr, rows float64) {
	sources, stored := e.describe(expr.Columns(value)), expr.StoredColumn(value) != nil
	e.values[column.ID] = sync.OnceValue(func() connector.Values {
		values := connector.Values{Distinct: distinctOf(sources, rows)}
		if stored && sources[0] != nil {
			values.Bounds = sources[0]().Bounds
		}
		return values
	})
}

// ScanRows estimates a table's rows, and records how many values each of its columns has.
func (e *Estimator) ScanRows(scan *plan.Scan) float64 {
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
	columns := slices.Concat(scan.Output, scan.Tested)
	for i, ordinal := range slices.Concat(scan.Ordinals, scan.TestedOrdinals) {
		e.values[columns[i].ID] = sync.OnceValue(func() connector.Values {
			values := valuesOf(table, ordinal, statistics)
			if values.Distinct == 0 || len(table.Key) == 1 && table.Key[0] == ordinal {
				values.Distinct = rows
			}
			values.Distinct = Clamp(min(values.Distinct, rows))
			return values
		})
	}
	return rows * e.Selectivity(scan.Condition, rows)
}

func valuesOf(table *schema.Table, ordinal int, statistics connector.Statistics) connector.Values {
	if ordinal == schema.RowID || !table.Columns[ordinal].Physical() {
		return connector.Values{}
	}
	switch field := table.FieldIndex(ordinal); {
	case statistics.Values != nil:
		return statistics.Values(field)
	case field < len(statistics.Distinct):
		return connector.Values{Distinct: statistics.Distinct[field]}
	default:
		return connector.Values{}
	}
}

// Groups estimates how many combinations of values the columns have in so many rows.
func (e *Estimator) Groups(columns []*expr.Column, rows float64) float64 {
	groups := 1.0
	for _, column := range columns {
		groups = min(groups*e.Distinct(column, rows), rows)
	}
	return groups
}

// Candidates estimates how many pairs of a join's rows agree on the keys.
func (e *Estimator) Candidates(join *plan.Join, keys []plan.JoinKey) float64 {
	pairs, groups := 1.0, 1.0
	for _, side := range plan.BothSides {
		rows := e.Rows(join.Sides[side])
		columns := (&plan.Join{Keys: keys}).KeyColumns(side)
		pairs, groups = pairs*rows, max(groups, e.Groups(columns, rows))
	}
	return pairs / groups
}

// JoinRows estimates how many rows a join gives.
func (e *Estimator) JoinRows(join *plan.Join) float64 {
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
	const nullShare, likeShare, otherShare = 0.1, 0.1, 1.0 / 3
	call, ok := condition.(*expr.Call)
	switch {
	case condition == nil:
		return 1
	case !ok:
		return otherShare
	}
	switch call.Name {
	case expr.And:
		all, others := e.rangeShare(call.Args)
		for _, arg := range others {
			all *= e.Selectivity(arg, rows)
		}
		return all
	case expr.Or:
		none := 1.0
		for _, arg := range call.Args {
			none *= 1 - e.Selectivity(arg, rows)
		}
		return 1 - none
	case expr.Less, expr.LessOrEqual, expr.Greater, expr.GreaterOrEqual:
		if share, others := e.rangeShare([]expr.Expr{call}); len(others) == 0 {
			return share
		}
		return otherShare
	case expr.Like, expr.ILike:
		return likeShare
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
