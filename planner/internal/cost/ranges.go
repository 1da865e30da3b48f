package cost

import (
	"math"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// rangeShare estimates the share of rows that meet those conditions which bound a column of known range by a
// constant, and returns the other conditions.
func (e *Estimator) rangeShare(conditions []expr.Expr) (share float64, others []expr.Expr) {
	// Statistics may be of a sample, so no range is taken to be empty.
	const leastShare = 0.001
	type part struct {
		low, high float64
	}
	var parts []*part
	partOf := map[expr.ColumnID]*part{}
	for _, condition := range conditions {
		c, _ := expr.AsComparison(condition)
		isUpper := c.Operator == expr.Less || c.Operator == expr.LessOrEqual
		if !isUpper && c.Operator != expr.Greater && c.Operator != expr.GreaterOrEqual {
			others = append(others, condition)
			continue
		}
		column, place := e.placeInRange(c)
		if math.IsNaN(place) {
			others = append(others, condition)
			continue
		}
		if partOf[column] == nil {
			partOf[column] = &part{high: 1}
			parts = append(parts, partOf[column])
		}
		if p := partOf[column]; isUpper {
			p.high = min(p.high, place)
		} else {
			p.low = max(p.low, place)
		}
	}
	share = 1
	for _, p := range parts {
		share *= max(p.high-p.low, leastShare)
	}
	return share, others
}

// placeInRange returns where a constant lies among the values of the column that it is compared with: 0 at the
// least and 1 at the greatest. It is NaN if that is not known.
func (e *Estimator) placeInRange(c expr.Comparison) (expr.ColumnID, float64) {
	column := expr.StoredColumn(c.Left)
	literal, isLiteral := c.Right.(*expr.Literal)
	if column == nil || !isLiteral || e.values[column.ID] == nil {
		return 0, math.NaN()
	}
	bounds := e.values[column.ID]().Bounds
	if bounds == nil {
		return 0, math.NaN()
	}
	least, greatest := number(bounds.Value(0)), number(bounds.Value(1))
	if greatest <= least {
		return 0, math.NaN()
	}
	return column.ID, (number(literal.Value) - least) / (greatest - least)
}

// number returns what is stored for a value, or 0 if that is not a number.
func number(value types.Value) float64 {
	if unscaled, fits := value.Decimal.Int64(); fits {
		return float64(value.Int) + value.Float + float64(unscaled)
	}
	return math.NaN()
}
