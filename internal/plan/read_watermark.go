package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// ReadWatermark adds a column with the watermark that each row meets, for CURRENT_WATERMARK. It is NULL until the
// input has a watermark, and so for all bounded rows.
type ReadWatermark struct {
	Unary
	// Time must be an event time of a streaming input.
	Time, Watermark *expr.Column
}

// Columns returns the input's, and then Watermark.
func (r *ReadWatermark) Columns() []*expr.Column {
	return append(slices.Clip(r.Input.Columns()), r.Watermark)
}

func (r *ReadWatermark) Copy(m Mapping) Node {
	return &ReadWatermark{Unary: r.Unary, Time: m.column(r.Time), Watermark: m.column(r.Watermark)}
}

func (r *ReadWatermark) Prune(needed expr.ColumnSet, p Pruner) {
	r.Input = p.AtLeast(r.Input, needed.With(r.Time))
}

func (r *ReadWatermark) Lookback() Lookback {
	l := passesOn(r)
	l.Unrepeatable = "CURRENT_WATERMARK depends on how the inputs' rows were interleaved"
	return l
}

func (r *ReadWatermark) Traits() Traits {
	return Traits{FilterBy: r.Input.Columns(), KeepsAppendOnly: true, IgnoresOrder: true, RowOrder: InputOrder}
}

func (*ReadWatermark) Separate([]*expr.Column)        {}
func (r *ReadWatermark) DeriveKeys() []Key            { return r.Input.Props().UniqueKeys }
func (r *ReadWatermark) NeverNull(key Key) bool       { return r.Input.NeverNull(key) }
func (r *ReadWatermark) DeriveOrder() []SortKey       { return r.Input.Props().Order }
func (r *ReadWatermark) Estimate(e Estimator) float64 { return e.Rows(r.Input) }
func (r *ReadWatermark) Describe() Description        { return titled(r, "of "+expr.String(r.Time)) }
