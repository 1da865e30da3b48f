package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/vector"
)

// Values is rows of expressions that read no column.
type Values struct {
	Leaf
	Rows int
	Data []ValuesColumn // one for each of Output
}

// ValuesColumn is one column of a Values. Constants are packed, as an INSERT may have millions.
type ValuesColumn struct {
	Constants *vector.Vector
	// Computed has, by row, the expressions that stand in place of a constant.
	Computed map[int]expr.Expr
}

// Copy shares the data of each column, which never changes and reads no column.
func (v *Values) Copy(m Mapping) Node {
	c := *v
	c.Output, c.Data = m.columns(v.Output), slices.Clone(v.Data)
	return &c
}

func (*Values) Traits() Traits {
	return Traits{KeepsAppendOnly: true, IgnoresOrder: true, RowOrder: FixedOrder}
}

func (v *Values) DeriveKeys() []Key {
	if v.Rows <= 1 {
		return []Key{{}}
	}
	return nil
}

func (v *Values) Prune(needed expr.ColumnSet, _ Pruner) {
	places := neededPlaces(v.Output, needed)
	v.Output, v.Data = pick(v.Output, places), pick(v.Data, places)
}

func (*Values) NeverNull(Key) bool           { return false }
func (*Values) DeriveOrder() []SortKey       { return nil }
func (v *Values) Estimate(Estimator) float64 { return float64(v.Rows) }
func (v *Values) Describe() Description      { return titled(v, "") }
