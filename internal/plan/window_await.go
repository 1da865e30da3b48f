package plan

import "github.com/streamsql/streamsql/internal/expr"

// AwaitWindow holds each row until its window closes, which is when a window join may emit it. Of rows that
// change it gives those that are left then. A change in a window that has closed is left out as late.
type AwaitWindow struct {
	Unary
	End *expr.Column
}

func (a *AwaitWindow) Copy(m Mapping) Node          { return &AwaitWindow{Unary: a.Unary, End: m.column(a.End)} }
func (*AwaitWindow) Traits() Traits                 { return Traits{KeepsAppendOnly: true} }
func (*AwaitWindow) NeverNull(Key) bool             { return false }
func (*AwaitWindow) DeriveOrder() []SortKey         { return nil }
func (a *AwaitWindow) Estimate(e Estimator) float64 { return e.Rows(a.Input) }
func (a *AwaitWindow) Describe() Description        { return titled(a, "until "+expr.String(a.End)) }

// DeriveKeys has none over rows that change, since a key may be left in one window and then move to another.
func (a *AwaitWindow) DeriveKeys() []Key {
	if a.Input.Props().Updating {
		return nil
	}
	return a.Input.Props().UniqueKeys
}

func (a *AwaitWindow) Prune(needed expr.ColumnSet, p Pruner) {
	a.Input = p.Only(a.Input, needed.With(a.End))
}
