package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// Union is UNION ALL. Each branch has the types of Output, column for column.
type Union struct {
	Properties
	Branches []Node
	Output   []*expr.Column
}

// Inputs returns the branches.
func (u *Union) Inputs() []*Node {
	inputs := make([]*Node, len(u.Branches))
	for i := range u.Branches {
		inputs[i] = &u.Branches[i]
	}
	return inputs
}

// Columns returns Output.
func (u *Union) Columns() []*expr.Column { return u.Output }

func (u *Union) Copy(m Mapping) Node {
	return &Union{Properties: u.Properties, Branches: slices.Clone(u.Branches), Output: m.columns(u.Output)}
}

func (*Union) Traits() Traits {
	return Traits{KeepsAppendOnly: true, IgnoresOrder: true, RowOrder: InputOrder}
}

func (u *Union) Prune(needed expr.ColumnSet, p Pruner) {
	places := neededPlaces(u.Output, needed)
	u.Output = pick(u.Output, places)
	for i, branch := range u.Branches {
		u.Branches[i] = p.Exactly(branch, pick(branch.Columns(), places))
	}
}

func (u *Union) Estimate(e Estimator) float64 {
	rows := 0.0
	for _, branch := range u.Branches {
		rows += e.Rows(branch)
	}
	return rows
}

func (*Union) DeriveKeys() []Key       { return nil }
func (*Union) NeverNull(Key) bool      { return false }
func (*Union) DeriveOrder() []SortKey  { return nil }
func (u *Union) Describe() Description { return titled(u, "") }
