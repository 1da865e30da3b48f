package explain

import (
	"cmp"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

func describeJoin(join *plan.Join) description {
	d := description{title: string(join.Algorithm) + variant(join) + " " + join.Kind.String() + " join"}
	conditions := tree.JoinConditions(join)
	if keys := expr.Conjoin(conditions[:len(join.Keys)]...); keys != nil {
		d.title += " on " + expr.String(keys)
	}
	if join.Condition != nil {
		d.details = append(d.details, "condition: "+expr.String(join.Condition))
	}
	d.details = append(d.details, "why: "+join.Reason)
	if !join.Streaming {
		d.details = append(d.details, build(join))
		return d
	}
	for side, name := range [2]string{"left", "right"} {
		d.details = append(d.details, name+" ("+tree.Label(join.Sides[side])+"): "+store(join, plan.Side(side)))
	}
	return d
}

func variant(join *plan.Join) string {
	switch {
	case join.Algorithm == plan.HashJoin && join.Partitioned:
		return " (partitioned)"
	case join.Algorithm == plan.HashJoin:
		return " (broadcast)"
	case join.Algorithm != plan.SymmetricHashJoin:
		return ""
	case join.Windowed:
		return " (window)"
	case join.Stores[plan.LeftSide].Expiry != nil || join.Stores[plan.RightSide].Expiry != nil:
		return " (interval)"
	default:
		return " (unbounded)"
	}
}

// build says what a bounded join does with its Build side.
func build(join *plan.Join) string {
	name := tree.Label(join.Sides[join.Build])
	switch {
	case join.Lookup != nil:
		return "lookup: " + name + " by " + cmp.Or(join.Lookup.Name, "its primary key")
	case join.Band != nil:
		return "band: " + expr.String(join.Band.Column) + end(" from ", join.Band.Low) + end(" to ", join.Band.High)
	default:
		return "build: " + name
	}
}

func end(lead string, column *expr.Column) string {
	if column == nil {
		return ""
	}
	return lead + expr.String(column)
}

// store says how a streaming join keeps a side's rows, and what frees them.
func store(join *plan.Join, side plan.Side) string {
	s, kind := join.Stores[side], "multi-value store"
	if s.Unique {
		kind = "single-value store"
	}
	switch {
	case join.Algorithm == plan.TemporalJoin && side == plan.LeftSide:
		return "queue; a row is freed when the watermark passes " + expr.String(join.AsOf)
	case join.Algorithm == plan.TemporalJoin:
		return "versions by " + expr.String(s.Version) + "; one is freed when a newer one is below the watermark"
	case join.Algorithm != plan.SymmetricHashJoin && side != join.Build:
		return "stores nothing"
	case join.Algorithm == plan.BroadcastHashJoin:
		return kind + "; freed at the end"
	case join.Algorithm == plan.LookupJoin:
		return kind + "; a row is freed when the table loses it"
	case join.Windowed:
		return kind + "; a row is freed when its window closes"
	case s.Expiry != nil:
		return kind + "; a row is freed when the watermark " + deadline(s.Expiry)
	case s.TTL > 0:
		return kind + "; a row is freed by a TTL of " + s.TTL.String()
	case join.Sides[side].Props().Updating:
		return kind + "; unbounded: a row is freed only when it is retracted"
	default:
		return kind + "; unbounded: a row is never freed"
	}
}

// deadline spells a strict bound as the round time that it stops a tick short of.
func deadline(expiry expr.Expr) string {
	if base, offset := timebound.Split(expiry); (offset+timebound.Tick)%time.Millisecond == 0 {
		return "reaches " + expr.String(timebound.Shift(base, offset+timebound.Tick))
	}
	return "passes " + expr.String(expiry)
}
