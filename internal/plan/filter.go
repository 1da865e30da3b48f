package plan

import "github.com/streamsql/streamsql/internal/expr"

// Filter keeps the rows for which Condition is true.
type Filter struct {
	Unary
	Condition expr.Expr
}

func (f *Filter) Copy(m Mapping) Node { return &Filter{Unary: f.Unary, Condition: m.expr(f.Condition)} }

func (*Filter) Traits() Traits {
	return Traits{RowByRow: true, KeepsAppendOnly: true, IgnoresOrder: true, RowOrder: InputOrder}
}

func (f *Filter) Prune(needed expr.ColumnSet, p Pruner) {
	f.Input = p.AtLeast(f.Input, needed.With(expr.Columns(f.Condition)...))
}

func (f *Filter) Estimate(e Estimator) float64 {
	rows := e.Rows(f.Input)
	return rows * e.Selectivity(f.Condition, rows)
}

func (f *Filter) DeriveKeys() []Key      { return f.Input.Props().UniqueKeys }
func (f *Filter) NeverNull(key Key) bool { return f.Input.NeverNull(key) }
func (f *Filter) DeriveOrder() []SortKey { return f.Input.Props().Order }
func (*Filter) Separate([]*expr.Column)  {}

func (f *Filter) Describe() Description {
	d := titled(f, expr.String(f.Condition))
	if f.Remembers() {
		d.Details = []string{"remembers for each live row: whether it passed"}
	}
	if condition := f.PartitionCondition(); condition != nil {
		d.Details = append(d.Details, "needs only the partitions where "+expr.String(condition))
	}
	return d
}
