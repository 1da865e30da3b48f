package plan

import (
	"math"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// Lookback says how much of its inputs' past a streaming node depends on. When a running job is changed,
// its sources are read again from no further back than that. The zero value is always safe: it says that
// the node has state, and needs every input from the start.
type Lookback struct {
	// Stateless says that the node remembers nothing between steps.
	Stateless bool
	// State has a Reach for each input. The node's state is right once it has seen the rows whose event
	// time is at most that far behind its watermark.
	State []Reach
	// Output has a Reach for each input. An output row is right if the node has seen the rows whose
	// event time is at most that far behind the row's own.
	Output []Reach
	// Unrepeatable, unless empty, says why the same input need not give the same output again.
	Unrepeatable string
	// StateUnrepeatable says that this is so for the node's state too.
	StateUnrepeatable bool
	// ByArrival says that the order in which rows come decides more than ties.
	ByArrival bool
	// IgnoresTTL says that 'table.exec.state.ttl' does not apply to state that goes back to the start.
	IgnoresTTL bool
}

// ForgetsByClock is why a node with a time to live is Unrepeatable.
const ForgetsByClock = "its time to live has forgotten rows by the clock"

// Reach is a distance back in event time, or one of two constants.
type Reach time.Duration

const (
	// FromStart needs every row that the input has given.
	FromStart Reach = math.MaxInt64
	// NoRows needs none of them.
	NoRows Reach = -1
)

// StateReach returns how far back the node's state needs an input.
func (l Lookback) StateReach(input int) Reach {
	if l.Stateless {
		return NoRows
	}
	return reachOf(l.State, input)
}

// OutputReach returns how far back an output row needs an input.
func (l Lookback) OutputReach(input int) Reach { return reachOf(l.Output, input) }

func reachOf(reaches []Reach, input int) Reach {
	if input >= len(reaches) {
		return FromStart
	}
	return reaches[input]
}

// Lookback gives the safe answer for a node that has no better one.
func (*Properties) Lookback() Lookback { return Lookback{} }

// passesOn is the answer of a node whose every output row comes at once from one input row, through
// some expressions.
func passesOn(node Node, expressions ...expr.Expr) Lookback {
	return Lookback{Stateless: true, Output: make([]Reach, len(node.Inputs())), Unrepeatable: volatile(expressions...)}
}

func volatile(expressions ...expr.Expr) string {
	for _, e := range expressions {
		if !expr.Deterministic(e) {
			return expr.String(e) + " has another value each time"
		}
	}
	return ""
}

// computes is passesOn for a node that remembers volatile values if its rows can be retracted.
func computes(node Node, expressions ...expr.Expr) Lookback {
	l := passesOn(node, expressions...)
	l.Stateless = l.Unrepeatable == "" || !node.Props().Updating
	return l
}

// openWindows is the answer of a node that holds rows, which have their windows already, until those close.
// The event time of such a row is window_time, which is a millisecond before the window's end.
func openWindows(inputs int) Lookback {
	return Lookback{State: slices.Repeat([]Reach{Reach(time.Millisecond)}, inputs), Output: make([]Reach, inputs)}
}

// reach returns how far a window's rows can be behind its end. A session can be of any length, and a
// window that follows a zone's clocks can be longer than its size.
func (w *Windowing) reach() Reach {
	const greatestClockChange = 2 * time.Hour
	switch {
	case w.Kind == Session:
		return FromStart
	case w.Time.Of.Kind == types.KindTimestampLTZ && w.Size > time.Hour:
		return Reach(w.Size + greatestClockChange)
	default:
		return Reach(w.Size)
	}
}

func (s *Scan) Lookback() Lookback {
	var computed []expr.Expr
	for _, ordinal := range s.Ordinals {
		if ordinal >= 0 {
			computed = append(computed, s.Table.Columns[ordinal].Computed)
		}
	}
	return computes(s, computed...)
}

func (f *Filter) Lookback() Lookback    { return computes(f, f.Condition) }
func (p *Project) Lookback() Lookback   { return computes(p, p.Exprs...) }
func (u *Union) Lookback() Lookback     { return passesOn(u) }
func (t *ToStream) Lookback() Lookback  { return passesOn(t) }
func (d *DropLate) Lookback() Lookback  { return passesOn(d) }
func (*Normalize) Lookback() Lookback   { return Lookback{IgnoresTTL: true} }
func (*Limit) Lookback() Lookback       { return Lookback{IgnoresTTL: true, ByArrival: true} }
func (*AwaitWindow) Lookback() Lookback { return openWindows(1) }

func (a *Aggregate) Lookback() Lookback {
	l := Lookback{
		IgnoresTTL: len(a.Groups) == 0 || a.TTL != 0,
		ByArrival:  slices.ContainsFunc(a.Calls, AggregateCall.GoesByArrival),
	}
	if a.TTL > 0 {
		l.Unrepeatable, l.StateUnrepeatable = ForgetsByClock, true
	}
	return l
}

func (w *Window) Lookback() Lookback {
	return Lookback{Stateless: w.Kind != Session, Output: []Reach{w.reach()}, IgnoresTTL: true}
}

func (w *WindowAggregate) Lookback() Lookback {
	l := openWindows(1)
	if w.Windowing != nil {
		l.State, l.Output = []Reach{w.Windowing.reach()}, []Reach{w.Windowing.reach()}
	}
	l.IgnoresTTL, l.ByArrival = true, slices.ContainsFunc(w.Calls, AggregateCall.GoesByArrival)
	return l
}

func (r *Rank) Lookback() Lookback {
	l := Lookback{IgnoresTTL: len(r.Partition) == 0}
	if r.Strategy == WindowTopN {
		l = openWindows(1)
	}
	l.ByArrival = len(r.Order) == 0
	return l
}

func (j *Join) Lookback() Lookback {
	l := Lookback{IgnoresTTL: true, Unrepeatable: volatile(j.Condition)}
	switch j.Algorithm {
	case SymmetricHashJoin:
		l.State, l.Output = j.symmetricReaches()
	case BroadcastHashJoin:
		if !j.Kind.GivesAlone(j.Build) { // otherwise the table's rows remember whether they had a partner
			l.State, l.Output = []Reach{NoRows, NoRows}, []Reach{0, 0}
		}
	case LookupJoin:
		l.State, l.Output = []Reach{NoRows, FromStart}, []Reach{0, FromStart}
		if j.Sides[RightSide].Props().Endless {
			l.Unrepeatable = "each row saw " + Label(j.Sides[RightSide]) + " as it then was"
		}
		if j.Sides[LeftSide].Props().Updating { // what each row gave is state too
			l.State, l.Output, l.StateUnrepeatable = nil, nil, l.Unrepeatable != ""
		}
	case TemporalJoin:
		l.State, l.Output = []Reach{0, FromStart}, []Reach{0, FromStart}
	default:
		l.IgnoresTTL = false
	}
	if j.Stores[LeftSide].TTL > 0 || j.Stores[RightSide].TTL > 0 {
		l.Unrepeatable, l.StateUnrepeatable = ForgetsByClock, true
	}
	return l
}

func (j *Join) symmetricReaches() (state, output []Reach) {
	left, right := j.Stores[LeftSide].Reach, j.Stores[RightSide].Reach
	switch {
	case j.Windowed:
		l := openWindows(2)
		return l.State, l.Output
	case left == nil || right == nil:
		return nil, nil
	}
	bound := Reach(max(left.Abs(), right.Abs()))
	if bound > FromStart/2 {
		return nil, nil
	}
	if j.Kind == Inner {
		return []Reach{bound, bound}, []Reach{bound, bound}
	}
	// A stored row must know whether it has had a partner, which may be older still.
	return []Reach{2 * bound, 2 * bound}, []Reach{bound, bound}
}

// Streams returns the tables that the streaming part of some plans reads, each once, in the order in which
// a checkpoint lists them.
func Streams(roots ...Node) (tables []*schema.Table) {
	for _, scan := range StreamScans(roots...) {
		if !slices.Contains(tables, scan.Table) {
			tables = append(tables, scan.Table)
		}
	}
	return tables
}

// StreamScans returns the scans of the streaming part of some plans, left to right.
func StreamScans(roots ...Node) (scans []*Scan) {
	for _, node := range roots {
		if !node.Props().Streaming {
			continue
		}
		if scan, ok := node.(*Scan); ok {
			scans = append(scans, scan)
		}
		for _, input := range node.Inputs() {
			scans = append(scans, StreamScans(*input)...)
		}
	}
	return scans
}
