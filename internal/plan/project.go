package plan

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
)

// Project computes Output[i] as Exprs[i]. A column that passes through may keep its ID.
type Project struct {
	Unary
	Exprs  []expr.Expr
	Output []*expr.Column
	// Identity lists input columns that are read only to tell rows apart. See Remembered.
	Identity []*expr.Column
}

// Columns returns Output.
func (p *Project) Columns() []*expr.Column { return p.Output }

// Definitions maps each output column to what computes it.
func (p *Project) Definitions() map[expr.ColumnID]expr.Expr {
	definitions := make(map[expr.ColumnID]expr.Expr, len(p.Output))
	for i, column := range p.Output {
		definitions[column.ID] = p.Exprs[i]
	}
	return definitions
}

// Renames maps each input column that is passed on unchanged to the columns that hold it.
func (p *Project) Renames() map[expr.ColumnID][]*expr.Column {
	renames := map[expr.ColumnID][]*expr.Column{}
	for i, e := range p.Exprs {
		if column, ok := e.(*expr.Column); ok {
			renames[column.ID] = append(renames[column.ID], p.Output[i])
		}
	}
	return renames
}

// OnlySelects reports whether the projection does no more than choose and order its input's columns.
func (p *Project) OnlySelects() bool {
	return slices.EqualFunc(p.Exprs, p.Output, func(e expr.Expr, c *expr.Column) bool { return expr.Same(e, c) })
}

func (p *Project) Copy(m Mapping) Node {
	c := *p
	c.Exprs, c.Output, c.Identity = mapEach(p.Exprs, m.expr), m.columns(p.Output), m.columns(p.Identity)
	return &c
}

func (*Project) Traits() Traits {
	return Traits{KeepsAppendOnly: true, IgnoresOrder: true, RowOrder: InputOrder}
}

// DeriveKeys returns the input's keys whose columns all pass through, under their new IDs. A cast
// between integers keeps values apart, so it counts as passing through.
func (p *Project) DeriveKeys() []Key {
	names := map[expr.ColumnID]expr.ColumnID{}
	for i, e := range slices.Backward(p.Exprs) {
		cast, ok := e.(*expr.Call)
		if ok && cast.Name == expr.Cast && cast.Of.IsInteger() && cast.Args[0].Type().IsInteger() {
			e = cast.Args[0]
		}
		if column, ok := e.(*expr.Column); ok {
			names[column.ID] = p.Output[i].ID
		}
	}
	var keys []Key
	for _, key := range p.Input.Props().UniqueKeys {
		if !slices.ContainsFunc(key, func(id expr.ColumnID) bool { _, kept := names[id]; return !kept }) {
			keys = append(keys, renameKey(key, names))
		}
	}
	return keys
}

func (p *Project) NeverNull(key Key) bool {
	var below Key
	for id, columns := range p.Renames() {
		if slices.Contains(key, columns[0].ID) {
			below = append(below, id)
		}
	}
	return p.Input.NeverNull(below)
}

// DeriveOrder returns the input's order, up to the first column that does not pass through.
func (p *Project) DeriveOrder() []SortKey {
	var order []SortKey
	renames := p.Renames()
	for _, key := range p.Input.Props().Order {
		if len(renames[key.Column.ID]) == 0 {
			break
		}
		order = append(order, SortKey{Column: renames[key.Column.ID][0], Order: key.Order})
	}
	return order
}

func (p *Project) Prune(needed expr.ColumnSet, pruner Pruner) {
	places := neededPlaces(p.Output, needed)
	p.Output, p.Exprs = pick(p.Output, places), pick(p.Exprs, places)
	p.Input = pruner.AtLeast(p.Input, expr.SetOf(expr.Columns(p.Exprs...)).With(p.Identity...))
}

func (p *Project) Separate(by []*expr.Column) {
	p.Exprs, p.Output = slices.Concat(p.Exprs, expr.FromColumns(by)), slices.Concat(p.Output, by)
}

func (p *Project) Estimate(e Estimator) float64 {
	rows := e.Rows(p.Input)
	for i, column := range p.Output {
		if !expr.Same(column, p.Exprs[i]) {
			e.Define(column, p.Exprs[i], rows)
		}
	}
	return rows
}

func (p *Project) Describe() Description {
	parts := make([]string, len(p.Exprs))
	for i, e := range p.Exprs {
		name := p.Output[i].Name
		parts[i] = expr.String(e)
		if column, ok := e.(*expr.Column); name != "" && name != parts[i] && (!ok || column.Name != name) {
			parts[i] += " AS " + name
		}
	}
	return titled(p, strings.Join(parts, ", ")).remembering(p.Output, p.Remembered())
}
