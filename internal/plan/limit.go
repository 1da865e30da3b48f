package plan

import "github.com/streamsql/streamsql/internal/expr"

// Limit skips Offset rows and keeps Count, or NoLimit. A streaming input must be append-only.
type Limit struct {
	Unary
	Offset, Count int64
}

func (l *Limit) Copy(Mapping) Node { return &Limit{Unary: l.Unary, Offset: l.Offset, Count: l.Count} }

func (l *Limit) DeriveKeys() []Key {
	if l.Count == 0 || l.Count == 1 {
		return []Key{{}}
	}
	return l.Input.Props().UniqueKeys
}

func (l *Limit) Estimate(e Estimator) float64 {
	rows := e.Rows(l.Input) - float64(l.Offset)
	if l.Count == NoLimit {
		return rows
	}
	return min(rows, float64(l.Count))
}

func (l *Limit) Describe() Description {
	if l.Count == NoLimit {
		return titled(l, places(l.Offset, NoLimit))
	}
	return titled(l, places(l.Offset, l.Offset+l.Count))
}

func (*Limit) Traits() Traits                          { return Traits{KeepsAppendOnly: true, RowOrder: InputOrder} }
func (*Limit) NeverNull(Key) bool                      { return false }
func (l *Limit) DeriveOrder() []SortKey                { return l.Input.Props().Order }
func (l *Limit) Prune(needed expr.ColumnSet, p Pruner) { l.Input = p.AtLeast(l.Input, needed) }
