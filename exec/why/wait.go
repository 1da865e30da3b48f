package why

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// Watermarks has the watermark of each stream of a query that goes on, in microseconds. It is nil once all
// have ended.
type Watermarks map[*schema.Table]int64

func (w Watermarks) at(source *schema.Table) int64 {
	if watermark, goesOn := w[source]; goesOn {
		return watermark
	}
	return flow.AfterTime
}

// mayChange reports whether a row of one input of a node can still meet a partner or, if the node has no other
// input, see the watermark move.
func (w Watermarks) mayChange(node plan.Node, input int) bool {
	goesOn := func(node plan.Node) bool {
		scan, ok := node.(*plan.Scan)
		return ok && scan.Streaming && w.at(scan.Table) != flow.AfterTime
	}
	// An ASOF or a temporal join waits for the lesser watermark even if no partner can come.
	if _, takesNearest := node.(*plan.AsofJoin); takesNearest || len(node.Inputs()) == 1 || isTemporal(node) {
		return tree.Any(node, goesOn)
	}
	for i, other := range node.Inputs() {
		if i != input && tree.Any(*other, goesOn) {
			return true
		}
	}
	return false
}

func isTemporal(node plan.Node) bool {
	join, ok := node.(*plan.Join)
	return ok && join.Algorithm == plan.TemporalJoin
}

// of returns a clock's watermark, and the source that holds it back. That is nil if the clock has no terms.
func (w Watermarks) of(clock plan.Clock) (watermark int64, holder *schema.Table) {
	watermark = flow.BeforeTime
	for _, term := range clock {
		step := flow.Step{Watermarks: map[*schema.Table]flow.Watermark{term.Source: {Start: w.at(term.Source)}}}
		if own := step.Watermark(plan.Clock{term}).Start; holder == nil || own < watermark {
			watermark, holder = own, term.Source
		}
	}
	return watermark, holder
}

// wait says how long a node holds the rows of one input.
type wait struct {
	// what says what may happen meanwhile.
	what string
	// until is the time that the watermark must pass, over the row's columns. If it is nil, the row waits for good.
	until expr.Expr
	clock plan.Clock
}

const (
	forPartner = "it is stored, and a partner may still come"
	forWindow  = "it waits for its window to close"
	forTurn    = "it waits for the rows that may come before it"
)

// waitAt returns how a node holds the rows of one input, if it does.
func waitAt(node plan.Node, input int) (w wait, ok bool) {
	if !node.Props().Streaming {
		return w, false
	}
	clock := (*node.Inputs()[input]).Props().Clock
	switch node := node.(type) {
	case *plan.Join:
		return waitAtJoin(node, plan.Side(input))
	case *plan.MultiJoin:
		return wait{forPartner, node.Members[input].Store.Expiry, node.InputClock()}, true
	case *plan.AsofJoin:
		return waitAtAsof(node, plan.Side(input))
	case *plan.AwaitWindow:
		return wait{forWindow, timebound.Shift(node.End, -timebound.Tick), clock}, true
	case *plan.Window:
		return wait{what: forWindow, clock: clock}, node.Kind == plan.Session
	case *plan.WindowAggregate:
		return wait{what: forWindow, clock: clock}, true
	case *plan.Over:
		return wait{what: forTurn, clock: clock}, node.Strategy == plan.OverByEventTime
	case *plan.Rank:
		if node.Strategy == plan.KeepFirst && len(node.Order) > 0 {
			return wait{forTurn, node.Order[0].Column, clock}, true
		}
		if node.Strategy == plan.WindowTopN {
			return wait{forWindow, timebound.Shift(node.WindowEnd, -timebound.Tick), clock}, true
		}
	}
	return w, false
}

func waitAtJoin(node *plan.Join, side plan.Side) (wait, bool) {
	w := wait{forPartner, node.Stores[side].Expiry, node.InputClock()}
	switch node.Algorithm {
	case plan.TemporalJoin:
		return wait{"it waits for the version in force at its time", node.AsOf, w.clock}, side == plan.LeftSide
	case plan.BroadcastHashJoin, plan.LookupJoin:
		return w, side == node.Build
	default:
		return w, true
	}
}

func waitAtAsof(node *plan.AsofJoin, side plan.Side) (wait, bool) {
	w := wait{what: forPartner, clock: node.InputClock()}
	switch {
	case node.Strategy != plan.AsofByWatermark:
		return w, node.Strategy == plan.AsofByRetraction || side == plan.RightSide
	case node.Forward != (side == plan.LeftSide):
		w.until = node.Times[side]
	case node.Within > 0:
		w.until = timebound.Shift(node.Times[side], node.Within-timebound.Tick)
	}
	return w, true
}

// waiting returns the fate of an input row that a node still holds, and whether it does.
func (e Env) waiting(node plan.Node, input int, rows rowSet, row int, watermarks Watermarks) (Fate, bool) {
	w, holds := waitAt(node, input)
	if !holds || !watermarks.mayChange(node, input) {
		return Fate{}, false
	}
	watermark, holder := watermarks.of(w.clock)
	if w.until == nil {
		if w.what == forPartner {
			holder = nil
		}
		return e.waitingFate(w.what, watermark, holder), holder == nil || watermark != flow.AfterTime
	}
	until, err := e.eval(w.until, rows.take(int32(row)))
	if err != nil || until.IsNull(0) || until.Ints[0] < watermark {
		return Fate{}, false
	}
	return e.waitingUntil(w.what, until.Ints[0], watermark, holder), true
}

// waitingUntil is the fate of a row that is held until the watermark has passed a time.
func (e Env) waitingUntil(what string, until, watermark int64, holder *schema.Table) Fate {
	if holder == nil {
		return Fate{Verdict: Waiting, Detail: what}
	}
	// A strict bound ends a tick before the time that people wrote.
	verb := "passes "
	if (until+1)%types.Millisecond == 0 {
		verb, until = "reaches ", until+1
	}
	return e.waitingFate(what+", until the watermark "+verb+e.spellTime(timeTypeOf(holder), until), watermark, holder)
}

func (e Env) waitingFate(what string, watermark int64, holder *schema.Table) Fate {
	switch {
	case holder == nil:
	case watermark == flow.BeforeTime:
		what += "; " + sourceName(holder) + " holds the watermark back, and has given no row"
	default:
		what += "; " + sourceName(holder) + " holds the watermark back at " + e.spellTime(timeTypeOf(holder), watermark)
	}
	return Fate{Verdict: Waiting, Detail: what}
}

func timeTypeOf(table *schema.Table) types.Type {
	if table.Watermark == nil {
		return types.Timestamp(0)
	}
	return table.Columns[table.Watermark.Column].Type
}

func sourceName(table *schema.Table) string { return connector.HideURLSecrets(table.Name) }
