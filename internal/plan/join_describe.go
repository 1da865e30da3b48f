package plan

import (
	"cmp"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan/timebound"
)

func (j *Join) Describe() Description {
	d := Description{Title: string(j.Algorithm) + j.variant() + " " + j.Kind.String() + " join"}
	conditions := j.Conditions()
	if keys := expr.Conjoin(conditions[:len(j.Keys)]...); keys != nil {
		d.Title += " on " + expr.String(keys)
	}
	if j.Condition != nil {
		d.Details = append(d.Details, "condition: "+expr.String(j.Condition))
	}
	d.Details = append(d.Details, "why: "+j.Reason)
	if !j.Streaming {
		d.Details = append(d.Details, j.describeBuild())
		return d
	}
	if len(j.Keys) == 0 && j.Condition != nil && j.Algorithm != ThresholdJoin && j.Algorithm != TemporalJoin {
		d.Details = append(d.Details, describeOverlaps(j.Overlaps()))
	}
	for side, name := range [2]string{"left", "right"} {
		d.Details = append(d.Details, name+" ("+Label(j.Sides[side])+"): "+j.describeStore(Side(side)))
	}
	return d
}

func (j *Join) variant() string {
	switch {
	case j.Algorithm == HashJoin && j.Partitioned:
		return " (partitioned)"
	case j.Algorithm == HashJoin:
		return " (broadcast)"
	case j.Algorithm != SymmetricHashJoin:
		return ""
	case j.Windowed:
		return " (window)"
	case j.Stores[LeftSide].Expiry != nil || j.Stores[RightSide].Expiry != nil:
		return " (interval)"
	default:
		return " (unbounded)"
	}
}

// describeBuild says what a bounded join does with its Build side.
func (j *Join) describeBuild() string {
	name := Label(j.Sides[j.Build])
	switch {
	case j.Lookup != nil:
		return "lookup: " + name + " by " + cmp.Or(j.Lookup.Name, "its primary key")
	case j.Band != nil:
		return "band: " + expr.String(j.Band.Column) + bandEnd(" from ", j.Band.Low) + bandEnd(" to ", j.Band.High)
	default:
		return "build: " + name
	}
}

func bandEnd(lead string, column *expr.Column) string {
	if column == nil {
		return ""
	}
	return lead + expr.String(column)
}

// describeStore says how a streaming join keeps a side's rows, and what frees them.
func (j *Join) describeStore(side Side) string {
	s, kind := j.Stores[side], j.Stores[side].kind()
	switch {
	case j.Algorithm == TemporalJoin && side == LeftSide:
		return "queue; a row is freed when the watermark passes " + expr.String(j.AsOf)
	case j.Algorithm == TemporalJoin:
		return "versions by " + expr.String(s.Version) + "; one is freed when a newer one is below the watermark"
	case j.Algorithm == ThresholdJoin && side == j.Build:
		return "sorted by " + expr.String(j.Band.Column) + "; " + s.freeing(j.Sides[side], false)
	case j.Algorithm == ThresholdJoin:
		return "the present bounds of each key"
	case j.Algorithm == LookupJoin && side == LeftSide && j.Sides[side].Props().Updating:
		return "what each row gave; " + s.freeing(j.Sides[side], false)
	case j.Algorithm != SymmetricHashJoin && side != j.Build:
		return "stores nothing"
	case j.Algorithm == BroadcastHashJoin:
		return kind + "; freed at the end"
	case j.Algorithm == LookupJoin:
		return kind + "; a row is freed when the table loses it"
	default:
		return kind + "; " + s.freeing(j.Sides[side], j.Windowed)
	}
}

func (s Store) kind() string {
	if s.Unique {
		return "single-value store"
	}
	return "multi-value store"
}

// freeing says what frees a row that waits for its partners.
func (s Store) freeing(input Node, windowed bool) string {
	switch {
	case windowed:
		return "a row is freed when its window closes"
	case s.Early > 0:
		base, stay := timebound.Split(s.Expiry)
		return "a row is padded when the watermark " + deadline(timebound.Shift(base, stay-s.Early)) +
			", and freed when it " + deadline(s.Expiry)
	case s.Expiry != nil:
		return "a row is freed when the watermark " + deadline(s.Expiry)
	case s.TTL > 0:
		return "a row is freed by a TTL of " + s.TTL.String()
	case input.Props().Updating:
		return "unbounded: a row is freed only when it is retracted"
	default:
		return "unbounded: a row is never freed"
	}
}

// deadline spells a strict bound as the round time that it stops a tick short of.
func deadline(expiry expr.Expr) string {
	if base, offset := timebound.Split(expiry); (offset+timebound.Tick)%time.Millisecond == 0 {
		return "reaches " + expr.String(timebound.Shift(base, offset+timebound.Tick))
	}
	return "passes " + expr.String(expiry)
}
