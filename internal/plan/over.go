package plan

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
)

// OverFunc is a kind of window function.
type OverFunc uint8

// The window functions.
const (
	OverAggregate OverFunc = iota
	// OverShift is LAG or LEAD: the argument of the row that is N after this one, or NULL if there is none.
	OverShift
	OverRowNumber
	OverRank
	OverDenseRank
	OverPercentRank
	OverCumeDist
	// OverNtile divides the partition into N parts.
	OverNtile
)

func (f OverFunc) String() string {
	return [...]string{
		"aggregate", "shift", "ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST", "NTILE",
	}[f]
}

// OverCall is one window function. An aggregate uses all of AggregateCall, a shift its Arg and Output, and the
// others only its Output.
type OverCall struct {
	Kind OverFunc
	AggregateCall
	// Frame is the rows that the result depends on. The binder sets it for every kind of call.
	Frame Frame
	N     int64
}

// OverStrategy is how an Over runs. The zero value is for bounded input.
type OverStrategy uint8

const (
	// OverSorted reads bounded input that is sorted by SortKeys.
	OverSorted OverStrategy = iota
	// OverByEventTime holds each row until the watermark has put it in order, and gives it once, when its frames
	// are complete. The input is append-only and has no late rows. Order starts with its event time, ascending.
	OverByEventTime
	// OverByArrival gives each row of an append-only input at once. No frame has a later row.
	OverByArrival
	// OverUpdating keeps every row, and updates the results that a change affects.
	OverUpdating
)

// Over adds to each row the results of window functions that share a partitioning and an order. Rows that tie in
// Order are in order of arrival.
type Over struct {
	Unary
	Partition []*expr.Column
	Order     []SortKey
	// ByProcessingTime says that Order is one processing time, ascending.
	ByProcessingTime bool
	Calls            []OverCall
	Strategy         OverStrategy
}

// Columns returns the input's columns, then the results.
func (o *Over) Columns() []*expr.Column { return slices.Concat(o.Input.Columns(), o.Results()) }

// Results returns the column of each call.
func (o *Over) Results() []*expr.Column {
	results := make([]*expr.Column, len(o.Calls))
	for i, call := range o.Calls {
		results[i] = call.Output
	}
	return results
}

// SortKeys returns the order that keeps each partition together.
func (o *Over) SortKeys() []SortKey { return slices.Concat(Ascending(o.Partition), o.Order) }

// Extents returns how far the frames reach before and after a row.
func (o *Over) Extents() (behind, ahead Extent) {
	for _, call := range o.Calls {
		behind.include(call.Frame.Range, call.Frame.Start.negated())
		ahead.include(call.Frame.Range, call.Frame.End)
	}
	return behind, ahead
}

// Measures reports whether a frame goes by a distance between values. Order then has one key.
func (o *Over) Measures() bool {
	return slices.ContainsFunc(o.Calls, func(call OverCall) bool { return call.Frame.Measures() })
}

// Retention returns for how long after a partition's last row its state can matter, if time alone decides that.
func (o *Over) Retention() (time.Duration, bool) {
	behind, ahead := o.Extents()
	timed := o.Strategy == OverByEventTime || o.Strategy == OverByArrival && o.Measures()
	return max(behind.Duration(), ahead.Duration()), timed && behind.ByValueAlone() && ahead.ByValueAlone()
}

// Expires reports whether a time to live applies to the partitions. It does not where a row may be waiting, or time
// frees them anyway.
func (o *Over) Expires() bool {
	_, ahead := o.Extents()
	_, freed := o.Retention()
	return o.Strategy != OverUpdating && len(o.Partition) > 0 && !freed && !ahead.PassesPeers()
}

func (o *Over) Copy(m Mapping) Node {
	c := *o
	c.Partition, c.Order = m.columns(o.Partition), m.sortKeys(o.Order)
	c.Calls = mapEach(o.Calls, func(call OverCall) OverCall {
		call.AggregateCall = m.calls([]AggregateCall{call.AggregateCall})[0]
		return call
	})
	return &c
}

// DeriveKeys adds the key of ROW_NUMBER, unless rows can change places: one is then in two places for a moment.
func (o *Over) DeriveKeys() []Key {
	keys := slices.Clone(o.Input.Props().UniqueKeys)
	for _, call := range o.Calls {
		if call.Kind == OverRowNumber && o.Strategy != OverUpdating {
			keys = append(keys, append(expr.IDs(o.Partition), call.Output.ID))
		}
	}
	return keys
}

// Prune may leave no call, and the planner then drops the node. Once a stream has been planned, one call stays.
func (o *Over) Prune(needed expr.ColumnSet, p Pruner) {
	kept := slices.DeleteFunc(slices.Clone(o.Calls), func(call OverCall) bool { return !needed[call.Output.ID] })
	switch {
	case len(kept) > 0:
	case o.Strategy == OverSorted:
		o.Partition, o.Order = nil, nil
	default:
		kept = o.Calls[:1]
	}
	o.Calls = kept
	reads := needed.With(SortColumns(o.SortKeys())...)
	for _, call := range o.Calls {
		reads.Add(call.Arg, call.Filter)
	}
	o.Input = p.Only(o.Input, reads)
}

func (o *Over) Lookback() Lookback {
	l := Lookback{IgnoresTTL: !o.Expires(), ByArrival: len(o.Order) == 0 || o.ByProcessingTime}
	behind, ahead := o.Extents()
	_, freed := o.Retention()
	switch {
	case o.ByProcessingTime:
		l.Unrepeatable, l.StateUnrepeatable = "its frames go by processing time", true
	case freed && behind.Duration() < math.MaxInt64-ahead.Duration():
		l.State, l.Output = []Reach{Reach(behind.Duration() + ahead.Duration())}, []Reach{Reach(behind.Duration())}
	}
	return l
}

func (o *Over) Traits() Traits               { return Traits{FilterBy: o.Partition, RowOrder: InputOrder} }
func (*Over) NeverNull(Key) bool             { return false }
func (o *Over) DeriveOrder() []SortKey       { return o.Input.Props().Order }
func (o *Over) Estimate(e Estimator) float64 { return e.Rows(o.Input) }
func (o *Over) Separate(by []*expr.Column)   { o.Partition = slices.Concat(by, o.Partition) }

var overStrategies = map[OverStrategy]string{
	OverByEventTime: " (by event time)", OverByArrival: " (by arrival)", OverUpdating: " (updating)",
}

func (o *Over) Describe() Description {
	d := Description{Title: "Over" + overStrategies[o.Strategy] + clause(" for each ", o.Partition)}
	if len(o.Order) > 0 {
		d.Title += " by " + ordering(o.Order)
	}
	for _, call := range o.Calls {
		d.Details = append(d.Details, o.describeCall(call))
	}
	if o.Strategy != OverSorted {
		d.Details = append(d.Details, "state: "+o.describeState())
	}
	return d
}

func (o *Over) describeCall(call OverCall) string {
	switch {
	case call.Kind == OverAggregate:
		return aggregateCall(call.AggregateCall) + " " + o.SpellFrame(call.Frame, expr.String)
	case call.Kind == OverShift && call.N > 0:
		return fmt.Sprintf("LEAD(%s, %d)", expr.String(call.Arg), call.N)
	case call.Kind == OverShift:
		return fmt.Sprintf("LAG(%s, %d)", expr.String(call.Arg), -call.N)
	case call.Kind == OverNtile:
		return fmt.Sprintf("NTILE(%d)", call.N)
	default:
		return call.Kind.String() + "()"
	}
}

func (o *Over) describeState() string {
	if o.Strategy == OverUpdating {
		return "unbounded: every row, until it is retracted"
	}
	if retention, freed := o.Retention(); freed {
		return "a partition's rows, for " + interval(retention)
	}
	return "for each partition, its totals and the rows that can still leave a frame"
}
