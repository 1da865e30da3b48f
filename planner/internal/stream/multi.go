package stream

import (
	"cmp"
	"maps"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
)

// multiJoin completes a multi-way join, whose paths and expiries package reorder has chosen.
func (p *Planner) multiJoin(join *plan.MultiJoin) error {
	var inputs []plan.Node
	var kept []string
	var updater string
	for i := range join.Members {
		member := &join.Members[i]
		inputs, updater = append(inputs, member.Input), cmp.Or(updater, p.factsOf(member.Input).updater)
		putUniqueIndexFirst(join, i)
		grows, err := p.freeMember(member)
		if err != nil {
			return err
		}
		if grows {
			kept = append(kept, plan.Label(member.Input))
		}
	}
	switch {
	case join.Updating:
		p.updates(join, updater)
	case join.Pads() && !join.PadsOnExpiry():
		p.updates(join, "the LEFT JOIN without a time bound (MultiJoin)")
	case join.Windowed:
		p.keepWindows(join)
	default:
		p.keepTimes(join)
	}
	return p.reportUnbounded(join, kept, p.whyUnbounded(inputs...))
}

// putUniqueIndexFirst gives a member a single-value store if one of its indexes is unique.
func putUniqueIndexFirst(join *plan.MultiJoin, place int) {
	member := &join.Members[place]
	unique := 0
	for unique < len(member.Indexes) && !member.UniqueOn(unique) {
		unique++
	}
	if unique == len(member.Indexes) {
		return
	}
	member.Store.Unique = true
	member.Indexes[0], member.Indexes[unique] = member.Indexes[unique], member.Indexes[0]
	for _, other := range join.Members {
		for _, path := range [...][]plan.Probe{other.Probes, other.Padding} {
			for i := range path {
				if probe := &path[i]; probe.Member == place && (probe.Index == 0 || probe.Index == unique) {
					probe.Index = unique - probe.Index
				}
			}
		}
	}
}

// freeMember sets the time to live of a member without an expiry, and reports whether its store can only grow.
func (p *Planner) freeMember(member *plan.Member) (grows bool, err error) {
	hints := member.Hints
	member.Hints = nil
	for _, hint := range hints {
		if hint.Name != "STATE_TTL" || member.Store.Expiry != nil {
			p.warn("hint %s(%s) is ignored: it does not apply to that input of a MultiJoin", hint.Name, hint.Table)
		}
	}
	if member.Store.Expiry != nil {
		return false, nil
	}
	member.Store.TTL, err = p.timeToLive(hints, plan.LeftSide)
	_, single := plan.KeyWithin(member.Input, nil)
	return member.Store.TTL == 0 && !single && !passesInTime(member.Input), err
}

// keepTimes keeps the event times of the members whose rows stay for a fixed time, and holds the watermark back
// by the longest such time.
func (p *Planner) keepTimes(join *plan.MultiJoin) {
	var lag, spread, distance time.Duration
	for i := range join.Members {
		input, store := join.Members[i].Input, &join.Members[i].Store
		base, offset := timebound.Split(store.Expiry)
		if !isTime(input, base) {
			continue
		}
		stay, own := max(offset, 0), p.factsOf(input).spread
		store.Span, store.Reach = stay.Round(time.Millisecond), &stay
		if len(input.Props().TimeColumns) > 1 {
			lag = max(lag, stay+own)
		}
		lag, spread, distance = max(lag, stay), spread+own, max(distance, offset.Abs())
		join.TimeColumns = append(join.TimeColumns, input.Props().TimeColumns...)
	}
	join.Clock = delayed(join.Clock, lag)
	p.facts[join] = facts{
		punctual: true, spread: spread + distance,
		untimed: "the join below it does not bound how long that input's rows wait",
	}
}

// keepWindows records that the rows of a join of equal windows come as those close.
func (p *Planner) keepWindows(join *plan.MultiJoin) {
	f := facts{closes: map[expr.ColumnID]time.Duration{}, atClose: true, punctual: true, untimed: afterWindow}
	for _, member := range join.Members {
		maps.Copy(f.closes, p.factsOf(member.Input).closes)
		join.TimeColumns = append(join.TimeColumns, p.windowTimes(member.Input)...)
	}
	p.facts[join] = f
}
