package plan

import "github.com/streamsql/streamsql/internal/expr"

// AwaitWindow holds each row of an append-only stream until its window closes, which is when a
// window join may emit it. A row whose window has closed is left out as late.
type AwaitWindow struct {
	Unary
	End *expr.Column
}

func (a *AwaitWindow) Copy(m Mapping) Node          { return &AwaitWindow{Unary: a.Unary, End: m.column(a.End)} }
func (*AwaitWindow) Traits() Traits                 { return Traits{KeepsAppendOnly: true} }
func (a *AwaitWindow) DeriveKeys() []Key            { return a.Input.Props().UniqueKeys }
func (*AwaitWindow) NeverNull(Key) bool             { return false }
func (*AwaitWindow) DeriveOrder() []SortKey         { return nil }
func (a *AwaitWindow) Estimate(e Estimator) float64 { return e.Rows(a.Input) }
func (a *AwaitWindow) Describe() Description        { return titled(a, "until "+expr.String(a.End)) }

func (a *AwaitWindow) Prune(needed expr.ColumnSet, p Pruner) {
	a.Input = p.Only(a.Input, needed.With(a.End))
}
