package stream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
)

func (p *Planner) join(join *plan.Join) error {
	left, right := join.Sides[plan.LeftSide].Props(), join.Sides[plan.RightSide].Props()
	var err error
	switch {
	case join.AsOf != nil:
		err = p.temporalJoin(join)
	case join.AsOfNow && left.Streaming && looksUp(join):
		err = p.lookupJoin(join)
	case !join.AsOfNow && p.isThreshold(join):
		err = p.thresholdJoin(join)
	case !right.Streaming && p.canBroadcast(join, plan.RightSide):
		p.broadcastJoin(join, plan.RightSide)
	case !left.Streaming && p.canBroadcast(join, plan.LeftSide):
		p.broadcastJoin(join, plan.LeftSide)
	default:
		err = p.symmetricJoin(join)
	}
	if err != nil {
		return err
	}
	p.fireEarly(join)
	if p.disabled(join.Algorithm) {
		return diag.Errorf(join.Pos, "only %s can run this join, and it is disabled", join.Algorithm).
			WithHint("take it out of 'table.exec.disabled-operators'")
	}
	for _, hint := range join.Hints {
		if hint.Name == plan.MultiJoinHint {
			p.warn("hint %s is ignored: %s", hint.Name, p.whyTwoWay(join))
		} else if !obeys(join, hint) {
			p.warn("hint %s(%s) is ignored: it does not apply to that side of a %s", hint.Name, hint.Table,
				join.Algorithm)
		}
	}
	return nil
}

// whyTwoWay says why a join that is not part of a reordered run cannot be part of a multi-way join.
func (p *Planner) whyTwoWay(join *plan.Join) string {
	if !p.settings.JoinReorder {
		return "'table.optimizer.join-reorder-enabled' is 'false'"
	}
	return "this " + join.Kind.String() + " join must run as a " + string(join.Algorithm)
}

func (p *Planner) disabled(algorithm plan.Algorithm) bool {
	return slices.Contains(p.settings.DisabledOperators, string(algorithm))
}

func obeys(join *plan.Join, hint plan.Hint) bool {
	switch hint.Name {
	case "STATE_TTL":
		return join.Algorithm == plan.SymmetricHashJoin && join.Stores[hint.Side].Expiry == nil
	case "BROADCAST":
		return (join.Algorithm == plan.BroadcastHashJoin || join.Algorithm == plan.LookupJoin) &&
			join.Build == hint.Side
	default:
		return false
	}
}

// canBroadcast reports whether a bounded side can be stored alone. If the join gives that side's rows by
// themselves, it knows which only when the stream ends, so the stream must end and must not retract.
func (p *Planner) canBroadcast(join *plan.Join, table plan.Side) bool {
	stream := join.Sides[table.Other()].Props()
	neverFinal := stream.Updating || p.mode == Continuous || stream.Endless && join.Kind.LeftOnly()
	return !p.disabled(plan.BroadcastHashJoin) && (!join.Kind.GivesAlone(table) || !neverFinal)
}

func (p *Planner) broadcastJoin(join *plan.Join, table plan.Side) {
	join.Algorithm, join.Build = plan.BroadcastHashJoin, table
	join.Reason = plan.Label(join.Sides[table]) +
		" is a bounded table, so it is built first and the stream only probes it"
	join.Sides[table] = repeatable(join.Sides[table])
	join.Stores[table].Unique = isUnique(join, table)
	if join.Kind.GivesAlone(table) {
		p.facts[join] = facts{
			untimed: "the join gives the unmatched rows of " + plan.Label(join.Sides[table]) + " last, without a time",
		}
		return
	}
	p.follows(join, table.Other())
}

// follows gives a join the properties of the side whose rows it hands on as they come.
func (p *Planner) follows(join *plan.Join, side plan.Side) {
	from := join.Sides[side].Props()
	join.Updating, join.Clock, join.TimeColumns = from.Updating, from.Clock, from.TimeColumns
	p.facts[join] = p.factsOf(join.Sides[side])
}

func isUnique(join *plan.Join, side plan.Side) bool {
	_, unique := plan.KeyWithin(join.Sides[side], join.KeyColumns(side))
	return unique
}

func (p *Planner) needAppendOnlyLeft(join *plan.Join) error {
	if left := join.Sides[plan.LeftSide]; left.Props().Updating {
		return diag.Errorf(join.Pos,
			"FOR SYSTEM_TIME AS OF needs an append-only left side, but %s updates its rows",
			p.factsOf(left).updater).
			WithHint("join AS OF PROCTIME(), or leave out FOR SYSTEM_TIME AS OF to follow the changes of both sides")
	}
	return nil
}

// looksUp reports whether a join AS OF processing time is a LookupJoin. A bounded table does not change, so a
// retraction can find its partners again in a BroadcastHashJoin.
func looksUp(join *plan.Join) bool {
	left, right := join.Sides[plan.LeftSide].Props(), join.Sides[plan.RightSide].Props()
	return right.Streaming || !left.Updating
}

func (p *Planner) lookupJoin(join *plan.Join) error {
	join.Algorithm, join.Build = plan.LookupJoin, plan.RightSide
	join.Reason = "FOR SYSTEM_TIME AS OF processing time: each row sees " + plan.Label(join.Sides[plan.RightSide]) +
		" as it then is"
	join.Sides[plan.RightSide] = p.toStream(join.Sides[plan.RightSide])
	join.Stores[plan.RightSide].Unique = isUnique(join, plan.RightSide)
	p.follows(join, plan.LeftSide)
	return nil
}

func (p *Planner) temporalJoin(join *plan.Join) error {
	left := join.Sides[plan.LeftSide]
	if err := p.needAppendOnlyLeft(join); err != nil {
		return err
	}
	if left.Props().Streaming && !isTime(left, join.AsOf) {
		return p.notEventTime(join.Pos, "FOR SYSTEM_TIME AS OF", left, join.AsOf)
	}
	if err := keyVersions(join); err != nil {
		return err
	}
	join.Algorithm, join.Updating = plan.TemporalJoin, false
	join.Reason = "FOR SYSTEM_TIME AS OF event time: each row sees the version in force at " + expr.String(join.AsOf)
	join.Sides[plan.LeftSide] = p.dropLate(p.toStream(left))
	join.TimeColumns = []expr.ColumnID{join.AsOf.ID}
	p.facts[join] = facts{punctual: true}
	return nil
}

// keyVersions leaves in Keys exactly the key of the versioned side. Any other equality is tested
// only once the version is chosen.
func keyVersions(join *plan.Join) error {
	right := join.Sides[plan.RightSide]
	key, ok := plan.KeyWithin(right, join.KeyColumns(plan.RightSide))
	if !ok {
		return diag.Errorf(join.Pos, "FOR SYSTEM_TIME AS OF needs ON to equate the whole key of %s", plan.Label(right)).
			WithHint("declare PRIMARY KEY (...) NOT ENFORCED on it, or keep each key's latest row with ROW_NUMBER, " +
				"and compare every column of that key with =")
	}
	var rest []expr.Expr
	taken := expr.ColumnSet{}
	join.Keys = slices.DeleteFunc(join.Keys, func(k plan.JoinKey) bool {
		column := k.Columns[plan.RightSide]
		if taken[column.ID] || !slices.Contains(key, column.ID) {
			rest = append(rest, k.Condition())
			return true
		}
		taken.Add(column)
		return false
	})
	join.Condition = expr.Conjoin(append(rest, join.Condition)...)
	return nil
}

func (p *Planner) symmetricJoin(join *plan.Join) error {
	join.Algorithm = plan.SymmetricHashJoin
	grows := [2]bool{}
	for _, side := range plan.BothSides {
		_, single := plan.KeyWithin(join.Sides[side], nil)
		grows[side] = join.Sides[side].Props().Streaming && !single && !passesInTime(join.Sides[side])
		join.Sides[side] = p.toStream(join.Sides[side])
		join.Stores[side].Unique = isUnique(join, side)
	}
	if join.Updating || !p.windowJoin(join) && !p.intervalJoin(join) {
		join.Reason = p.whyUnbounded(join.Sides[:]...)
		p.facts[join] = facts{untimed: "the join below it has no time bound, so it may give a row of any age"}
	}
	left, right := join.Sides[plan.LeftSide], join.Sides[plan.RightSide]
	if join.Updating {
		p.updates(join, cmp.Or(p.factsOf(left).updater, p.factsOf(right).updater))
	}
	var kept []string
	for _, side := range plan.BothSides {
		if join.Stores[side].Expiry != nil {
			continue
		}
		if join.Kind.Preserves(side) {
			p.updates(join, "the "+strings.ToUpper(join.Kind.String())+" JOIN without a time bound (SymmetricHashJoin)")
		}
		ttl, err := p.timeToLive(join.Hints, side)
		if err != nil {
			return err
		}
		join.Stores[side].TTL = ttl
		if grows[side] && ttl == 0 {
			kept = append(kept, plan.Label(join.Sides[side]))
		}
	}
	return p.reportUnbounded(join, kept, join.Reason)
}

func (p *Planner) whyUnbounded(inputs ...plan.Node) string {
	for _, input := range inputs {
		if input.Props().Updating {
			return p.factsOf(input).updater + " updates its rows, so time cannot free them"
		}
	}
	for _, input := range inputs {
		if cause := p.factsOf(input).untimed; cause != "" {
			return cause
		}
	}
	return "no condition bounds one side's event time by the other's"
}

// timeToLive returns how long a side keeps a row that no time bound frees, or 0 for ever.
func (p *Planner) timeToLive(hints []plan.Hint, side plan.Side) (ttl time.Duration, err error) {
	ttl = p.settings.StateTTL
	for _, hint := range hints {
		if hint.Name != "STATE_TTL" || hint.Side != side {
			continue
		}
		ttl, err = settings.ParseDuration(hint.Value)
		if err != nil {
			return 0, diag.Errorf(hint.Pos, "STATE_TTL of %s: %v", hint.Table, err)
		}
	}
	return ttl, nil
}

// reportUnbounded applies 'state.unbounded' to a join that never frees the rows of those inputs.
func (p *Planner) reportUnbounded(join plan.Node, kept []string, reason string) error {
	const fix = "bound it with WITHIN INTERVAL or BETWEEN on the event times, set 'table.exec.state.ttl', " +
		"or SET 'state.unbounded' = 'allow'"
	return p.reportKept(join, kept, reason, fix)
}

func (p *Planner) reportKept(join plan.Node, kept []string, reason, fix string) error {
	const fault = "this join's state is unbounded: it keeps the rows of %s for ever (%s)"
	switch names := strings.Join(kept, " and "); {
	case len(kept) == 0:
	case p.settings.UnboundedState == settings.Fail:
		return diag.Errorf(join.Props().Pos, fault, names, reason).WithHint("%s", fix)
	case p.settings.UnboundedState == settings.Warn && join.Props().Endless && !followsOnlyStoredTables(join):
		p.warn(fault+"; %s", names, reason, fix)
	}
	return nil
}
