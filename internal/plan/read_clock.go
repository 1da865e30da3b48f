package plan

import "github.com/streamsql/streamsql/internal/expr"

// WallClock is the clock of processing time. It moves on whether or not rows come.
func WallClock() Clock { return Clock{{}} }

// ReadClock sets a processing-time column of a stream to the time of the step. The column then never falls below
// WallClock, so the nodes above go by it as they do by an event time.
type ReadClock struct {
	Unary
	Time *expr.Column
}

func (r *ReadClock) Copy(m Mapping) Node { return &ReadClock{Unary: r.Unary, Time: m.column(r.Time)} }

func (r *ReadClock) Prune(needed expr.ColumnSet, p Pruner) {
	r.Input = p.AtLeast(r.Input, needed.With(r.Time))
}

func (r *ReadClock) Lookback() Lookback {
	l := passesOn(r)
	l.Unrepeatable = "it goes by processing time"
	return l
}

func (*ReadClock) Traits() Traits                 { return Traits{KeepsAppendOnly: true} }
func (*ReadClock) DeriveKeys() []Key              { return nil }
func (*ReadClock) NeverNull(Key) bool             { return false }
func (*ReadClock) DeriveOrder() []SortKey         { return nil }
func (r *ReadClock) Estimate(e Estimator) float64 { return e.Rows(r.Input) }
func (r *ReadClock) Describe() Description        { return titled(r, "into "+expr.String(r.Time)) }
