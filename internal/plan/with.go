package plan

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/expr"
)

// With gives the rows of Input, in which each Reuse of the same Number stands for Definition. That is bounded,
// and is computed once, when it is first read.
type With struct {
	Properties
	Number            int
	Definition, Input Node
}

// Inputs returns the definition, and then the input.
func (w *With) Inputs() []*Node { return []*Node{&w.Definition, &w.Input} }

// Columns returns the input's columns.
func (w *With) Columns() []*expr.Column { return w.Input.Columns() }

func (w *With) Copy(Mapping) Node { return new(*w) }

// Prune leaves the definition the columns that any of its uses still reads.
func (w *With) Prune(needed expr.ColumnSet, p Pruner) {
	w.Input = p.AtLeast(w.Input, needed)
	read := expr.ColumnSet{}
	Walk(w.Input, func(node Node) {
		if use, ok := node.(*Reuse); ok && use.Number == w.Number {
			read.Add(use.Sources...)
		}
	})
	w.Definition = p.Only(w.Definition, read)
}

func (*With) Traits() Traits                 { return Traits{KeepsAppendOnly: true, RowOrder: InputOrder} }
func (w *With) DeriveKeys() []Key            { return w.Input.Props().UniqueKeys }
func (w *With) NeverNull(key Key) bool       { return w.Input.NeverNull(key) }
func (w *With) DeriveOrder() []SortKey       { return w.Input.Props().Order }
func (w *With) Estimate(e Estimator) float64 { return e.Rows(w.Input) }
func (w *With) Describe() Description {
	return titled(w, fmt.Sprintf("#%d, the first input, computed once", w.Number))
}

// Reuse gives the rows of the definition of the With above it: Output[i] is that node's column Sources[i].
type Reuse struct {
	Leaf
	Number  int
	Sources []*expr.Column
	// Name is that of what it stands for, and Rows the estimate of that.
	Name string
	Rows float64
}

func (r *Reuse) Copy(m Mapping) Node {
	c := *r
	c.Output, c.Sources = m.columns(r.Output), m.columns(r.Sources)
	return &c
}

func (r *Reuse) Prune(needed expr.ColumnSet, _ Pruner) {
	places := neededPlaces(r.Output, needed)
	r.Output, r.Sources = pick(r.Output, places), pick(r.Sources, places)
}

func (*Reuse) Traits() Traits               { return Traits{KeepsAppendOnly: true, IgnoresOrder: true} }
func (*Reuse) DeriveKeys() []Key            { return nil }
func (*Reuse) NeverNull(Key) bool           { return false }
func (*Reuse) DeriveOrder() []SortKey       { return nil }
func (r *Reuse) Estimate(Estimator) float64 { return r.Rows }
func (r *Reuse) Describe() Description {
	return titled(r, fmt.Sprintf("#%d (%s)", r.Number, list(r.Output, func(c *expr.Column) string { return c.Name })))
}
