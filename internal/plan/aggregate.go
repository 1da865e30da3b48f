package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// AggregateFunc is an aggregate function. All skip NULL arguments, unless the call KeepsNulls.
type AggregateFunc uint8

// The aggregate functions.
const (
	Count AggregateFunc = iota // of rows, when it has no argument
	Sum
	Avg
	Min
	Max
	FirstValue
	LastValue
	ListAgg
	StddevPop
	StddevSamp
	VarPop
	VarSamp
	ArrayAgg
	Collect
	Percentile
	JSONArrayAgg
	JSONObjectAgg
	Registered // by the program that embeds the engine
)

func (f AggregateFunc) String() string {
	return [...]string{
		"COUNT", "SUM", "AVG", "MIN", "MAX", "FIRST_VALUE", "LAST_VALUE", "LISTAGG",
		"STDDEV_POP", "STDDEV_SAMP", "VAR_POP", "VAR_SAMP", "ARRAY_AGG", "COLLECT",
		"PERCENTILE", "JSON_ARRAYAGG", "JSON_OBJECTAGG", "REGISTERED",
	}[f]
}

// AggregateCall is one aggregate of a group.
type AggregateCall struct {
	Func AggregateFunc
	// Arg is nil for COUNT(*). It is DOUBLE for the deviations and variances, and STRING for ListAgg. It is a
	// ROW of the key and the value for JSONObjectAgg, and of all the arguments for Registered. For Percentile it is a
	// DOUBLE, or a ROW of one and its frequency.
	Arg       *expr.Column
	Distinct  bool
	Filter    *expr.Column // BOOLEAN, or nil
	Separator string       // ListAgg only
	// KeepsNulls is for ArrayAgg and the two of JSON.
	KeepsNulls bool
	// Sorted is for an ArrayAgg or a ListAgg with ORDER BY. Arg is then a ROW of an expr.SortKey and the value.
	// Values with equal keys are in their own order.
	Sorted bool
	// IsJSON says that the values of JSONArrayAgg or JSONObjectAgg are JSON text already.
	IsJSON bool
	// Fractions is for Percentile: a DOUBLE, or an array of them.
	Fractions *expr.Literal
	Program   ProgramAggregate // Registered only
	Output    *expr.Column
}

// ProgramAggregate names an expr.Registered aggregate, and says what it was like when the call was planned.
type ProgramAggregate struct {
	Name, Signature string
	Retracts        bool
}

// FuncName returns the function's name in SQL.
func (c AggregateCall) FuncName() string { return cmp.Or(c.Program.Name, c.Func.String()) }

// GoesByArrival reports whether the call's result depends on the order of its rows.
func (c AggregateCall) GoesByArrival() bool {
	switch c.Func {
	case FirstValue, LastValue, ListAgg, ArrayAgg, JSONArrayAgg:
		return !c.Sorted
	default:
		return c.Func == Registered && !c.Program.Retracts
	}
}

// Aggregate gives a row for each group; with no Groups it has one row even when its input is empty.
// With no Calls it is DISTINCT. Streaming, it updates the group's row after every input row.
type Aggregate struct {
	Unary
	Groups []*expr.Column // of the input; they keep their IDs
	Calls  []AggregateCall
	// TTL, unless 0, is that of a STATE_TTL hint, and takes the place of 'table.exec.state.ttl'.
	TTL time.Duration
}

// KeptForEver is the TTL of a hint that turns expiry off.
const KeptForEver time.Duration = -1

// Columns returns the groups, then the calls.
func (a *Aggregate) Columns() []*expr.Column { return withCalls(a.Groups, a.Calls) }

func withCalls(groups []*expr.Column, calls []AggregateCall) []*expr.Column {
	columns := slices.Clone(groups)
	for _, call := range calls {
		columns = append(columns, call.Output)
	}
	return columns
}

func (a *Aggregate) Copy(m Mapping) Node {
	return &Aggregate{Unary: a.Unary, Groups: m.columns(a.Groups), Calls: m.calls(a.Calls), TTL: a.TTL}
}

func (m Mapping) calls(calls []AggregateCall) []AggregateCall {
	return mapEach(calls, func(call AggregateCall) AggregateCall {
		call.Arg, call.Filter, call.Output = m.column(call.Arg), m.column(call.Filter), m.column(call.Output)
		return call
	})
}

// Traits counts a sum of floats as depending on the order of its rows, since its rounding does.
func (a *Aggregate) Traits() Traits {
	exact := []AggregateFunc{Min, Max, Percentile}
	dependsOnOrder := func(call AggregateCall) bool {
		rounds := call.Output.Of.Storage() == types.StoreFloat && !slices.Contains(exact, call.Func)
		return rounds || call.GoesByArrival()
	}
	traits := Traits{FilterBy: a.Groups, IgnoresOrder: !slices.ContainsFunc(a.Calls, dependsOnOrder)}
	if len(a.Groups) == 0 {
		traits.RowOrder = FixedOrder
	}
	return traits
}

// Prune drops the calls that nothing reads, except that an aggregate without groups keeps one.
func (a *Aggregate) Prune(needed expr.ColumnSet, p Pruner) {
	kept := slices.DeleteFunc(slices.Clone(a.Calls), func(call AggregateCall) bool { return !needed[call.Output.ID] })
	if len(kept) == 0 && len(a.Groups) == 0 {
		kept = a.Calls[:min(len(a.Calls), 1)]
	}
	a.Calls = kept
	a.Input = p.AtLeast(a.Input, aggregateInputs(a.Groups, a.Calls))
}

func aggregateInputs(groups []*expr.Column, calls []AggregateCall) expr.ColumnSet {
	reads := expr.SetOf(groups)
	for _, call := range calls {
		reads.Add(call.Arg, call.Filter)
	}
	return reads
}

// Separate adds to the groups. If there were none, the caller must add a row for each value that has
// no input rows.
func (a *Aggregate) Separate(by []*expr.Column) { a.Groups = slices.Concat(a.Groups, by) }

func (a *Aggregate) DeriveKeys() []Key            { return []Key{expr.IDs(a.Groups)} }
func (a *Aggregate) NeverNull(key Key) bool       { return a.Input.NeverNull(key) }
func (*Aggregate) DeriveOrder() []SortKey         { return nil }
func (a *Aggregate) Estimate(e Estimator) float64 { return e.Groups(a.Groups, e.Rows(a.Input)) }

func (a *Aggregate) Describe() Description {
	text := aggregation(a.Groups, a.Calls)
	if a.Streaming && a.TTL > 0 {
		text += "; a group is freed by a TTL of " + a.TTL.String()
	}
	return titled(a, text)
}

func aggregation(groups []*expr.Column, calls []AggregateCall) string {
	return strings.TrimSpace(list(calls, aggregateCall) + clause(" by ", groups))
}

func aggregateCall(call AggregateCall) string {
	arg := "*"
	if call.Arg != nil {
		arg = expr.String(call.Arg)
	}
	if call.Distinct {
		arg = "DISTINCT " + arg
	}
	if call.Func == ArrayAgg && !call.KeepsNulls && !call.Sorted {
		arg += " IGNORE NULLS"
	}
	if call.Fractions != nil {
		arg += ", " + expr.String(call.Fractions)
	}
	text := call.FuncName() + "(" + arg + ")"
	if call.Filter != nil {
		text += " FILTER (WHERE " + expr.String(call.Filter) + ")"
	}
	return text
}
