package plan

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/expr"
)

// These nodes change the form of a changelog. The planner adds them, and no query names them.

// ToStream turns bounded rows into inserts that come before every source row.
type ToStream struct{ Unary }

func (t *ToStream) Copy(Mapping) Node            { return &ToStream{Unary: t.Unary} }
func (*ToStream) Traits() Traits                 { return Traits{KeepsAppendOnly: true} }
func (t *ToStream) DeriveKeys() []Key            { return t.Input.Props().UniqueKeys }
func (t *ToStream) NeverNull(key Key) bool       { return t.Input.NeverNull(key) }
func (*ToStream) DeriveOrder() []SortKey         { return nil }
func (t *ToStream) Estimate(e Estimator) float64 { return e.Rows(t.Input) }
func (t *ToStream) Describe() Description        { return titled(t, "") }

func (t *ToStream) Prune(needed expr.ColumnSet, p Pruner) { t.Input = p.AtLeast(t.Input, needed) }

// DropLate leaves out, and reports, the late rows of an append-only stream. It stands below each
// operator that frees state by time, except windows.
type DropLate struct{ Unary }

func (d *DropLate) Copy(Mapping) Node            { return &DropLate{Unary: d.Unary} }
func (*DropLate) Traits() Traits                 { return Traits{KeepsAppendOnly: true} }
func (d *DropLate) DeriveKeys() []Key            { return d.Input.Props().UniqueKeys }
func (d *DropLate) NeverNull(key Key) bool       { return d.Input.NeverNull(key) }
func (*DropLate) DeriveOrder() []SortKey         { return nil }
func (d *DropLate) Estimate(e Estimator) float64 { return e.Rows(d.Input) }
func (d *DropLate) Describe() Description        { return titled(d, "") }

func (d *DropLate) Prune(needed expr.ColumnSet, p Pruner) { d.Input = p.AtLeast(d.Input, needed) }

// Normalize applies a source's changes by Key, so that each retraction is of the row that is there.
// A -U is ignored, an addition under a live key becomes -U and +U, and a -D needs only its key.
type Normalize struct {
	Unary
	Key []*expr.Column
}

func (n *Normalize) Copy(m Mapping) Node          { return &Normalize{Unary: n.Unary, Key: m.columns(n.Key)} }
func (*Normalize) Traits() Traits                 { return Traits{} }
func (n *Normalize) DeriveKeys() []Key            { return n.Input.Props().UniqueKeys }
func (n *Normalize) NeverNull(key Key) bool       { return n.Input.NeverNull(key) }
func (*Normalize) DeriveOrder() []SortKey         { return nil }
func (n *Normalize) Estimate(e Estimator) float64 { return e.Rows(n.Input) }
func (n *Normalize) Describe() Description        { return titled(n, clause("by ", n.Key)) }

func (n *Normalize) Prune(needed expr.ColumnSet, p Pruner) {
	n.Input = p.Only(n.Input, needed.With(n.Key...))
}

// Materialize applies a finite changelog and gives the bounded table that is left. The streaming
// nodes below it are a pipeline of their own, which it runs to the end.
type Materialize struct{ Unary }

func (m *Materialize) Copy(Mapping) Node            { return &Materialize{Unary: m.Unary} }
func (*Materialize) Traits() Traits                 { return Traits{KeepsAppendOnly: true, RowOrder: FixedOrder} }
func (m *Materialize) DeriveKeys() []Key            { return m.Input.Props().UniqueKeys }
func (*Materialize) NeverNull(Key) bool             { return false }
func (*Materialize) DeriveOrder() []SortKey         { return nil }
func (m *Materialize) Estimate(e Estimator) float64 { return e.Rows(m.Input) }
func (m *Materialize) Describe() Description        { return titled(m, "") }

func (m *Materialize) Prune(needed expr.ColumnSet, p Pruner) { m.Input = p.Only(m.Input, needed) }

// Upsert nets what each source change causes, by Key: at most one +I, +U or -D for each key.
type Upsert struct {
	Unary
	Key []*expr.Column
}

func (u *Upsert) Copy(m Mapping) Node          { return &Upsert{Unary: u.Unary, Key: m.columns(u.Key)} }
func (*Upsert) Traits() Traits                 { return Traits{KeepsAppendOnly: true} }
func (u *Upsert) DeriveKeys() []Key            { return u.Input.Props().UniqueKeys }
func (*Upsert) NeverNull(Key) bool             { return false }
func (*Upsert) DeriveOrder() []SortKey         { return nil }
func (u *Upsert) Estimate(e Estimator) float64 { return e.Rows(u.Input) }
func (u *Upsert) Describe() Description        { return titled(u, clause("by ", u.Key)) }

func (u *Upsert) Prune(needed expr.ColumnSet, p Pruner) {
	u.Input = p.Only(u.Input, needed.With(u.Key...))
}

// MiniBatch drops the changes that cancel within each run of Size source changes.
type MiniBatch struct {
	Unary
	Size int
}

func (b *MiniBatch) Copy(Mapping) Node            { return &MiniBatch{Unary: b.Unary, Size: b.Size} }
func (*MiniBatch) Traits() Traits                 { return Traits{KeepsAppendOnly: true} }
func (b *MiniBatch) DeriveKeys() []Key            { return b.Input.Props().UniqueKeys }
func (*MiniBatch) NeverNull(Key) bool             { return false }
func (*MiniBatch) DeriveOrder() []SortKey         { return nil }
func (b *MiniBatch) Estimate(e Estimator) float64 { return e.Rows(b.Input) }
func (b *MiniBatch) Describe() Description        { return titled(b, fmt.Sprintf("of %d", b.Size)) }

func (b *MiniBatch) Prune(needed expr.ColumnSet, p Pruner) { b.Input = p.Only(b.Input, needed) }
