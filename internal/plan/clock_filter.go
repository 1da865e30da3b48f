package plan

import "github.com/streamsql/streamsql/internal/expr"

// ClockFilter keeps the rows for which Condition is true now. As time passes it retracts some rows and lets
// others in. It is a stream even if its input is not, and never ends.
type ClockFilter struct {
	Unary
	// Condition is one that expr.Turns can take apart.
	Condition expr.Expr
}

func (f *ClockFilter) Copy(m Mapping) Node {
	return &ClockFilter{Unary: f.Unary, Condition: m.expr(f.Condition)}
}

func (f *ClockFilter) Prune(needed expr.ColumnSet, p Pruner) {
	f.Input = p.Only(f.Input, needed.With(expr.Columns(f.Condition)...))
}

func (f *ClockFilter) Estimate(e Estimator) float64 {
	return (&Filter{Unary: f.Unary, Condition: f.Condition}).Estimate(e)
}

func (f *ClockFilter) Traits() Traits         { return Traits{FilterBy: f.Columns(), IgnoresOrder: true} }
func (f *ClockFilter) DeriveKeys() []Key      { return f.Input.Props().UniqueKeys }
func (f *ClockFilter) NeverNull(key Key) bool { return f.Input.NeverNull(key) }
func (*ClockFilter) DeriveOrder() []SortKey   { return nil }

func (*ClockFilter) Lookback() Lookback {
	return Lookback{IgnoresTTL: true, Unrepeatable: "its rows came and went by the clock", StateUnrepeatable: true}
}

func (f *ClockFilter) Describe() Description {
	d := titled(f, expr.String(f.Condition))
	d.Details = []string{"follows the clock; a row is freed when it has entered or left for the last time"}
	return d
}
