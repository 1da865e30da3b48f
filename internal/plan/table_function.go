package plan

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// TableFunction joins each input row to the rows that a function, such as UNNEST, gives for it. They come at
// once and have that row's kind, so the node has no state unless it Remembers. Without a table before it, its input
// is one row.
type TableFunction struct {
	Unary
	// Name finds the expr.TableFunction. Each of Args is a column or a literal.
	Name string
	Args []expr.Expr
	// Kept are the input's columns that go on, and Results the function's.
	Kept, Results []*expr.Column
	// Ordinality, if set, numbers the function's rows for each input row, from 1.
	Ordinality *expr.Column
	// Outer pads an input row that has no result, or none that meets Condition. Only then is there a Condition.
	Outer     bool
	Condition expr.Expr
	// Lookup, unless nil, stands in for Name: the results are a table's rows, fetched as it then is.
	Lookup *TableLookup
}

// TableLookup is the table of a lookup join that fetches rows by key. It is never changed, so copies share it.
type TableLookup struct {
	Table *schema.Table
	// Ordinals has the table's column for each of the Results, and Key that which equals each of the Args.
	Ordinals, Key []int
}

// isUnique reports whether a key has one row at most.
func (l *TableLookup) isUnique() bool {
	isMissing := func(ordinal int) bool { return !slices.Contains(l.Key, ordinal) }
	return len(l.Table.Key) > 0 && !slices.ContainsFunc(l.Table.Key, isMissing)
}

func (l *TableLookup) describe(args []expr.Expr) string {
	equalities := make([]string, len(args))
	for i, arg := range args {
		equalities[i] = l.Table.Columns[l.Key[i]].Name + " = " + expr.String(arg)
	}
	return "fetching " + l.Table.Name + " by " + strings.Join(equalities, " AND ")
}

// Call returns the function's resolved call.
func (f *TableFunction) Call() *expr.Call {
	call := &expr.Call{Name: f.Name, Args: f.Args, Of: types.Row()}
	for _, column := range f.Results {
		call.Of.Fields = append(call.Of.Fields, types.Field{Name: column.Name, Type: column.Of})
	}
	return call
}

// Made returns Results, and Ordinality if it is set.
func (f *TableFunction) Made() []*expr.Column {
	if f.Ordinality == nil {
		return f.Results
	}
	return append(slices.Clone(f.Results), f.Ordinality)
}

// Columns returns Kept, and then those that the node makes.
func (f *TableFunction) Columns() []*expr.Column { return slices.Concat(f.Kept, f.Made()) }

func (f *TableFunction) Copy(m Mapping) Node {
	return &TableFunction{
		Unary: f.Unary, Name: f.Name, Args: mapEach(f.Args, m.expr), Kept: m.columns(f.Kept),
		Results: m.columns(f.Results), Ordinality: m.column(f.Ordinality), Outer: f.Outer,
		Condition: m.expr(f.Condition), Lookup: f.Lookup,
	}
}

func (f *TableFunction) Traits() Traits {
	return Traits{FilterBy: f.Kept, KeepsAppendOnly: true, IgnoresOrder: true, RowOrder: InputOrder}
}

// DeriveKeys extends the input's keys by a column that tells apart the results for one row.
func (f *TableFunction) DeriveKeys() []Key {
	if f.Lookup != nil && f.Lookup.isUnique() {
		return f.Input.Props().UniqueKeys
	}
	var distinct []*expr.Column
	if f.Ordinality != nil {
		distinct = append(distinct, f.Ordinality)
	}
	if f.Name == expr.GenerateSeries || f.Name == expr.Unnest && f.Args[0].Type().Kind == types.KindMap {
		distinct = append(distinct, f.Results[0])
	}
	var keys []Key
	for _, key := range f.Input.Props().UniqueKeys {
		for _, column := range distinct {
			keys = append(keys, append(slices.Clone(key), column.ID))
		}
	}
	return keys
}

func (f *TableFunction) NeverNull(key Key) bool {
	kept := expr.SetOf(f.Kept)
	return f.Input.NeverNull(slices.DeleteFunc(slices.Clone(key), func(id expr.ColumnID) bool { return !kept[id] }))
}

// DeriveOrder returns the input's order, up to the first column that does not go on.
func (f *TableFunction) DeriveOrder() []SortKey {
	order := f.Input.Props().Order
	if end := slices.IndexFunc(order, func(key SortKey) bool { return IndexOf(f.Kept, key.Column.ID) < 0 }); end >= 0 {
		return order[:end]
	}
	return order
}

// Prune matters more than usual: an array that went on would be copied for each of its elements.
func (f *TableFunction) Prune(needed expr.ColumnSet, p Pruner) {
	needed = needed.With(expr.Columns(f.Condition)...)
	f.Kept = pick(f.Kept, neededPlaces(f.Kept, needed))
	if f.Lookup != nil {
		places := neededPlaces(f.Results, needed)
		f.Results = pick(f.Results, places)
		f.Lookup = &TableLookup{Table: f.Lookup.Table, Ordinals: pick(f.Lookup.Ordinals, places), Key: f.Lookup.Key}
	}
	f.Input = p.AtLeast(f.Input, expr.SetOf(f.Kept).With(expr.Columns(Expressions(f)...)...))
}

func (f *TableFunction) Separate(by []*expr.Column) { f.Kept = slices.Concat(f.Kept, by) }

// Remembers reports whether the node stores what each live row gave, since the table may change before its retraction.
func (f *TableFunction) Remembers() bool { return f.Lookup != nil && f.Input.Props().Updating }

func (f *TableFunction) Lookback() Lookback {
	l := passesOn(f)
	if f.Lookup != nil {
		l.Unrepeatable = "each row saw " + f.Lookup.Table.Name + " as it then was"
	}
	if f.Remembers() {
		l.Stateless, l.StateUnrepeatable, l.IgnoresTTL = false, true, true
	}
	return l
}

func (f *TableFunction) Estimate(e Estimator) float64 {
	each := 1.0
	if function, ok := expr.FindTableFunction(f.Name); ok {
		each = function.Estimate(f.Call())
	}
	if f.Outer {
		each = max(each, 1)
	}
	return e.Rows(f.Input) * each
}

func (f *TableFunction) Describe() Description {
	text := expr.String(f.Call())
	if f.Lookup != nil {
		text = f.Lookup.describe(f.Args)
	}
	if f.Ordinality != nil {
		text += " WITH ORDINALITY"
	}
	if f.Outer {
		text = "left " + text
	}
	if f.Condition != nil {
		text += " on " + expr.String(f.Condition)
	}
	description := titled(f, text)
	if f.Lookup != nil {
		description.Title = string(LookupJoin) + " " + text
	}
	if f.Remembers() {
		description.Details = []string{"remembers for each live row: what it gave"}
	}
	return description
}
