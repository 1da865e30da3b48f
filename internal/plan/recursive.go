package plan

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// Recursive gives the rows of Start, and then those of Step, round after round, until a round has none. In Step, a
// Previous of the same Number stands for the rows of the round before. Both inputs are bounded, and have the types of
// Output, column for column.
type Recursive struct {
	Properties
	Number      int
	Start, Step Node
	Output      []*expr.Column
	// Distinct leaves out each row that has been given before, in this round or another.
	Distinct bool
}

// Inputs returns Start and Step.
func (r *Recursive) Inputs() []*Node { return []*Node{&r.Start, &r.Step} }

// Columns returns Output.
func (r *Recursive) Columns() []*expr.Column { return r.Output }

func (r *Recursive) Copy(m Mapping) Node {
	c := *r
	c.Output = m.columns(r.Output)
	return &c
}

// Prune keeps every column, since any may decide what the next round gives.
func (r *Recursive) Prune(_ expr.ColumnSet, p Pruner) {
	r.Start, r.Step = p.Exactly(r.Start, r.Start.Columns()), p.Exactly(r.Step, r.Step.Columns())
}

func (r *Recursive) Estimate(e Estimator) float64 {
	const usualRounds = 5
	return e.Rows(r.Start) + usualRounds*e.Rows(r.Step)
}

func (r *Recursive) Describe() Description {
	rows := "rows"
	if r.Distinct {
		rows = "new rows"
	}
	return titled(r, fmt.Sprintf("#%d, the first input, and then the second while it gives %s", r.Number, rows))
}

func (*Recursive) Traits() Traits         { return Traits{KeepsAppendOnly: true, RowOrder: InputOrder} }
func (*Recursive) DeriveKeys() []Key      { return nil }
func (*Recursive) NeverNull(Key) bool     { return false }
func (*Recursive) DeriveOrder() []SortKey { return nil }

// Previous gives the rows of the last round of the Recursive above it: Output[i] is that node's column Places[i].
type Previous struct {
	Leaf
	Number int
	Places []int
}

func (p *Previous) Copy(m Mapping) Node {
	c := *p
	c.Output, c.Places = m.columns(p.Output), slices.Clone(p.Places)
	return &c
}

func (p *Previous) Prune(needed expr.ColumnSet, _ Pruner) {
	places := neededPlaces(p.Output, needed)
	p.Output, p.Places = pick(p.Output, places), pick(p.Places, places)
}

func (*Previous) Estimate(Estimator) float64 {
	const usualRows = 100
	return usualRows
}

func (*Previous) Traits() Traits          { return Traits{KeepsAppendOnly: true, IgnoresOrder: true} }
func (*Previous) DeriveKeys() []Key       { return nil }
func (*Previous) NeverNull(Key) bool      { return false }
func (*Previous) DeriveOrder() []SortKey  { return nil }
func (p *Previous) Describe() Description { return titled(p, fmt.Sprintf("round of #%d", p.Number)) }

// ReadsRound reports whether a node has below it a Previous without its Recursive, so that its rows may differ from
// round to round.
func ReadsRound(node Node) bool { return readsRound(node, nil) }

func readsRound(node Node, enclosed []int) bool {
	switch node := node.(type) {
	case *Previous:
		return !slices.Contains(enclosed, node.Number)
	case *Recursive:
		enclosed = append(slices.Clip(enclosed), node.Number)
	}
	return slices.ContainsFunc(node.Inputs(), func(input *Node) bool { return readsRound(*input, enclosed) })
}
