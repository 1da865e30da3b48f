package plan

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/expr"
)

// Sort orders bounded rows, keeping ties in input order.
type Sort struct {
	Unary
	Keys []SortKey
	// Keep is how many of the first rows are needed; 0 means all.
	Keep int64
	// OfView is set for the ORDER BY that ends a view. It is dropped from a stream that cannot be sorted.
	OfView bool
}

func (s *Sort) Copy(m Mapping) Node {
	return &Sort{Unary: s.Unary, Keys: m.sortKeys(s.Keys), Keep: s.Keep, OfView: s.OfView}
}

func (s *Sort) Traits() Traits {
	return Traits{FilterBy: s.Columns(), IgnoresOrder: s.Keep == 0, RowOrder: InputOrder}
}

func (s *Sort) Prune(needed expr.ColumnSet, p Pruner) {
	s.Input = p.Only(s.Input, needed.With(SortColumns(s.Keys)...))
}

func (s *Sort) Estimate(e Estimator) float64 {
	if s.Keep > 0 {
		return min(e.Rows(s.Input), float64(s.Keep))
	}
	return e.Rows(s.Input)
}

func (s *Sort) Describe() Description {
	if s.Keep > 0 {
		return titled(s, fmt.Sprintf("by %s, keeping %d", ordering(s.Keys), s.Keep))
	}
	return titled(s, "by "+ordering(s.Keys))
}

func (s *Sort) DeriveKeys() []Key      { return s.Input.Props().UniqueKeys }
func (*Sort) NeverNull(Key) bool       { return false }
func (s *Sort) DeriveOrder() []SortKey { return s.Keys }
