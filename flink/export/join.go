package export

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/settings"
)

var joinWords = map[plan.JoinKind]string{
	plan.Inner: "JOIN", plan.Left: "LEFT JOIN", plan.Right: "RIGHT JOIN", plan.Full: "FULL JOIN",
}

// joiner writes one join.
type joiner struct {
	*query
	*plan.Join
	left, right *block
}

func (q *query) join(join *plan.Join) *block {
	if q.streaming {
		join = streamsFirst(join)
	}
	j := &joiner{query: q, Join: join}
	j.left, j.right = q.block(join.Sides[plan.LeftSide]), q.block(join.Sides[plan.RightSide])
	versioned := join.AsOf != nil && !join.AsOfNow
	if !versioned && j.updater() != "" {
		// Flink would take time bounds for an interval join, and then refuse it because its input changes.
		j.left.materialize(join.Sides[plan.LeftSide].Columns()...)
		j.right.materialize(join.Sides[plan.RightSide].Columns()...)
	}
	j.prepareSides()
	if versioned {
		return j.temporalJoin()
	}
	if join.AsOfNow && (j.right.updater != "" || reads(join.Sides[plan.RightSide], isEndless)) {
		q.refuse("Flink cannot look rows up in %s by processing time", plan.Label(join.Sides[plan.RightSide])).
			WithHint("give it a PRIMARY KEY and a WATERMARK, and join AS OF the event time")
	}
	if interval, ok := j.interval(); ok && join.Kind != plan.Semi {
		return j.intervalJoin(interval)
	}
	return j.regularJoin()
}

func (j *joiner) updater() string { return cmp.Or(j.left.updater, j.right.updater) }

// hasHints does not count MULTI_JOIN, which cannot change a result and is left out.
func hasHints(join *plan.Join) bool {
	return slices.ContainsFunc(join.Hints, func(hint plan.Hint) bool { return hint.Name != plan.MultiJoinHint })
}

// prepareSides makes each side fit to be an item of FROM. A hint can name only a side that is one table.
func (j *joiner) prepareSides() {
	last := joined
	if hasHints(j.Join) || len(j.left.hints) > 0 {
		last = oneTable
	}
	left, right := j.Sides[plan.LeftSide], j.Sides[plan.RightSide]
	j.left = j.wrapIfNeeded(j.left, last, left, left.Columns()...)
	j.right = j.wrapIfNeeded(j.right, oneTable, right, right.Columns()...)
	maps.Copy(j.left.scope, j.right.scope)
	j.left.updater, j.left.window = j.updater(), nil
}

// add joins the right side to the left, and returns the block of both.
func (j *joiner) add(kind plan.JoinKind, asOf string, conditions []string) *block {
	b := j.left
	b.stage = joined
	b.joins += "\n" + joinWords[kind] + " " + j.right.table + asOf + j.right.as() +
		" ON " + cmp.Or(strings.Join(conditions, "\n  AND "), "TRUE")
	return b
}

func (j *joiner) temporalJoin() *block {
	versions := j.Sides[plan.RightSide]
	if !j.left.scope[j.AsOf.ID].rowtime {
		j.refuse("on Flink, %s is no longer an event time where FOR SYSTEM_TIME AS OF needs it", j.AsOf.Name).
			WithHint("make this the first join")
	}
	if scan, ok := versions.(*plan.Scan); ok {
		if o, _ := j.objectOf(scan.Table, j.pos); !o.keyed || scan.Table.Watermark == nil {
			j.refuse("Flink takes versions only from a table with a WATERMARK and a key that it can rely on, "+
				"which %s is not", scan.Table.Name).
				WithHint("join a view that keeps each key's last row by event time, with ROW_NUMBER")
		}
	}
	j.warnOfLateRows()
	asOf := " FOR SYSTEM_TIME AS OF " + j.left.scope[j.AsOf.ID].sql
	b := j.add(j.Kind, asOf, j.conditions(expr.Conjuncts(j.Condition), j.left.scope))
	for _, column := range versions.Columns() {
		b.setRowtime(column, false)
	}
	b.updater = ""
	return b
}

// interval says that low <= right - left <= high, for an event time of each side.
type interval struct {
	left, right *expr.Column
	low, high   time.Duration
	// rest are the conditions that the two bounds do not replace.
	rest []expr.Expr
}

// interval finds the bounds that Flink needs for an interval join: one each way, both fixed.
func (j *joiner) interval() (interval, bool) {
	for _, left := range j.times(plan.LeftSide) {
		for _, right := range j.times(plan.RightSide) {
			if found, ok := between(left, right, expr.Conjuncts(j.Condition)); ok {
				return found, true
			}
		}
	}
	return interval{}, false
}

func (j *joiner) times(side plan.Side) []*expr.Column {
	columns := slices.Clone(j.Sides[side].Columns())
	return slices.DeleteFunc(columns, func(c *expr.Column) bool { return !j.left.scope[c.ID].rowtime })
}

func between(left, right *expr.Column, conditions []expr.Expr) (interval, bool) {
	found := interval{left: left, right: right}
	var lows, highs []time.Duration
	for _, condition := range conditions {
		bounds, known := timebound.Implied(condition), len(lows)+len(highs)
		for _, bound := range bounds {
			switch {
			case expr.Same(bound.Time, right) && expr.Same(bound.Base, left):
				highs = append(highs, bound.Offset)
			case expr.Same(bound.Time, left) && expr.Same(bound.Base, right):
				lows = append(lows, -bound.Offset)
			}
		}
		// The bounds replace an inequality. An equality must stay: of ABS(d) = 5 they keep only ABS(d) <= 5.
		comparison, _ := expr.AsComparison(condition)
		if len(lows)+len(highs) == known || comparison.Operator == expr.Equal && !comparison.Left.Type().IsTimestamp() {
			found.rest = append(found.rest, condition)
		}
	}
	if len(lows) == 0 || len(highs) == 0 {
		return found, false
	}
	found.low, found.high = slices.Max(lows), slices.Min(highs)
	return found, left.Of.Kind == right.Of.Kind
}

// intervalJoin writes the two bounds in the only form that Flink recognises. An anti join becomes an
// outer join, of which only the padded rows are kept.
func (j *joiner) intervalJoin(i interval) *block {
	j.warnOfLateRows()
	j.carryHints(false)
	rest := j.withoutTimes(i.rest)
	left, right := j.left.scope[i.left.ID].sql, j.left.scope[i.right.ID].sql
	bound := func(operator string, offset, whole time.Duration) string {
		if offset == whole {
			operator += "="
		}
		return right + " " + operator + " " + j.shifted(left, whole)
	}
	conditions := append(j.conditions(rest, j.left.scope),
		bound(">", i.low, -roundUp(-i.low)), bound("<", i.high, roundUp(i.high)))
	if j.Kind != plan.Anti {
		return j.add(j.Kind, "", conditions)
	}
	b := j.add(plan.Left, "", conditions)
	b.stage, b.where = filtered, []string{right + " IS NULL"}
	return b
}

// withoutTimes rewrites conditions to read plain copies of the event times, since Flink gives up an interval
// join whose other conditions read one.
func (j *joiner) withoutTimes(conditions []expr.Expr) []expr.Expr {
	copies, read := map[expr.ColumnID]expr.Expr{}, expr.SetOf(expr.Columns(conditions...))
	for side, b := range []**block{&j.left, &j.right} {
		columns, times := slices.Clone(j.Sides[side].Columns()), read.Among(j.times(plan.Side(side)))
		for _, column := range times {
			plain := &expr.Column{ID: j.newID(), Name: column.Name, Of: column.Of}
			(*b).scope[plain.ID] = term{sql: cast((*b).scope[column.ID].sql, column.Of)}
			copies[column.ID], columns = plain, append(columns, plain)
		}
		if len(times) > 0 {
			*b = j.wrap(*b, columns)
		}
		maps.Copy(j.left.scope, j.right.scope)
	}
	return mapped(conditions, func(e expr.Expr) expr.Expr { return expr.Substitute(e, copies) })
}

func (j *joiner) regularJoin() *block {
	conjuncts, b := expr.Conjuncts(j.Condition), j.left
	windowed := j.equatesWindows(conjuncts)
	if j.streaming && !windowed {
		j.warnOfState()
		b.forgetTimes()
		for _, column := range j.Columns() {
			delete(j.bounds, column.ID)
		}
		if j.Kind != plan.Inner && j.Kind != plan.Semi {
			j.updates(b, "the "+strings.ToUpper(j.Kind.String())+" JOIN with "+plan.Label(j.Sides[plan.RightSide]))
		}
	}
	j.carryHints(!windowed && !j.Kind.LeftOnly())
	if j.Kind.LeftOnly() {
		return j.subquery(conjuncts)
	}
	return j.add(j.Kind, "", j.conditions(conjuncts, b.scope))
}

func (j *joiner) equatesWindows(conditions []expr.Expr) bool {
	var equated []*expr.Column
	for _, condition := range conditions {
		if a, b, ok := expr.EquatedColumns(condition); ok && j.bounds[a.ID] == j.bounds[b.ID] {
			equated = append(equated, a)
		}
	}
	return j.updater() == "" && j.namesWindow(equated)
}

// warnOfState warns of a join that frees rows by time here, or stores only a table, and does not on Flink.
func (j *joiner) warnOfState() {
	left, right := j.Sides[plan.LeftSide], j.Sides[plan.RightSide]
	timed := boundsTime(j.Join)
	var reason string
	switch {
	case j.updater() != "":
		return
	case timed && j.Kind == plan.Semi:
		reason = "it has no interval join for EXISTS or IN"
	case timed && (len(j.times(plan.LeftSide)) == 0 || len(j.times(plan.RightSide)) == 0):
		reason = "an interval join needs an event time on both sides, and any other join below it loses that"
	case timed:
		reason = "an interval join needs a fixed bound in both directions"
	case reads(left, isStream) != reads(right, isStream):
		reason = "it stores the stream as well as the table"
	default:
		return
	}
	j.warn("Flink keeps every row of the join of %s and %s, unless 'table.exec.state.ttl' is set: %s",
		plan.Label(left), plan.Label(right), reason)
}

// carryHints passes on STATE_TTL where it applies. The other hints cannot change a result.
func (j *joiner) carryHints(applies bool) {
	if j.EarlyFire > 0 && j.Kind != plan.Inner && j.streaming {
		j.warn("hint %s is left out, as Flink 2.3 lacks it: a row is padded only when no partner can come",
			plan.EarlyFireHint)
	}
	for _, hint := range j.Hints {
		ttl, err := settings.ParseDuration(hint.Value)
		if hint.Name != "STATE_TTL" || !applies || err != nil {
			j.warn("hint %s(%s) is left out", hint.Name, hint.Table)
			continue
		}
		alias := [2]string{j.left.alias, j.right.alias}[hint.Side]
		if strings.Contains(alias, "*/") {
			j.refuse("the name %q cannot stand in a hint", alias)
		}
		j.left.hints = append(j.left.hints, quoteText(alias)+" = "+quoteText(settings.FormatDuration(ttl)))
	}
}

func (q *query) asofJoin(join *plan.AsofJoin) *block {
	q.refuse("Flink has no ASOF JOIN").
		WithHint("for the latest row at or before an event time, keep each key's last row with ROW_NUMBER in a view, " +
			"and join that FOR SYSTEM_TIME AS OF the time")
	return q.join(&plan.Join{Properties: join.Properties, Kind: join.Kind, Sides: join.Sides, Output: join.Output})
}
