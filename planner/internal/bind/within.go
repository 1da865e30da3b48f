package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// within spells WITHIN as two strict bounds on the right side's time.
func (j *joiner) within() error {
	if j.written.Within == nil {
		return nil
	}
	left, err := j.timeOf(plan.LeftSide)
	if err != nil {
		return err
	}
	right, err := j.timeOf(plan.RightSide)
	if err != nil {
		return err
	}
	for _, bound := range [][2]string{{expr.Greater, expr.Subtract}, {expr.Less, expr.Add}} {
		limit, err := expr.NewCall(bound[1], left, interval(j.written.Within))
		if err != nil {
			return at(j.written.Within.Pos, err)
		}
		condition, err := expr.NewCall(bound[0], right, limit)
		if err != nil {
			return at(j.written.Within.Pos, err)
		}
		j.require(condition)
	}
	return nil
}

// timeOf returns the time that WITHIN goes by on one side. In a chain of joins, it is that of the one
// stream which the condition equates with the other side.
func (j *joiner) timeOf(side plan.Side) (expr.Expr, error) {
	sources := j.sides[side].sources
	streams := slices.DeleteFunc(slices.Clone(sources), func(table *source) bool {
		return len(j.eventTimes(table)) == 0
	})
	if len(streams) == 0 {
		return nil, j.noWatermark(sources[len(sources)-1])
	}
	chosen := streams
	if tables := slices.DeleteFunc(slices.Clone(sources), isTableCall); len(tables) > 1 {
		chosen = slices.DeleteFunc(slices.Clone(streams), func(table *source) bool { return !j.isEquated(table, side) })
	}
	var problem string
	switch {
	case len(chosen) == 0:
		problem = "the condition equates no stream on its " + sideName(side) + " with the other side"
	case len(chosen) > 1:
		problem = fmt.Sprintf("the condition equates both %s and %s with the other side", describe(chosen[0]),
			describe(chosen[1]))
	case len(j.eventTimes(chosen[0])) > 1:
		problem = describe(chosen[0]) + " has more than one time column"
	default:
		return j.eventTimes(chosen[0])[0].value, nil
	}
	length := expr.String(interval(j.written.Within))
	return nil, diag.Errorf(j.written.Within.Pos, "WITHIN cannot tell which time to go by: %s", problem).
		WithHint("write the bound in ON instead: %[1]s BETWEEN %[2]s - %[3]s AND %[2]s + %[3]s",
			j.someTime(plan.RightSide), j.someTime(plan.LeftSide), length)
}

func sideName(side plan.Side) string { return [...]string{"left", "right"}[side] }

func describe(table *source) string { return cmp.Or(table.table, table.name, "the subquery") }

func (b *Binder) eventTimes(table *source) []field {
	return slices.DeleteFunc(slices.Clone(table.fields), func(f field) bool {
		return b.timeKindOf(f.value) != plan.EventTime
	})
}

// someTime spells a time column of a side, for an example.
func (j *joiner) someTime(side plan.Side) string {
	for _, table := range j.sides[side].sources {
		if times := j.eventTimes(table); len(times) > 0 {
			return strings.TrimPrefix(table.name+"."+times[0].name, ".")
		}
	}
	return sideName(side) + "_time"
}

func (j *joiner) isEquated(table *source, side plan.Side) bool {
	own, other := columnSet{}, setOf(j.sides[side.Other()].node.Columns())
	for _, f := range table.fields {
		own[f.value.(*expr.Column).ID] = true
	}
	return slices.ContainsFunc(j.equated, func(values []expr.Expr) bool {
		return own.isReadBy(values...) && other.isReadBy(values...)
	})
}

func (j *joiner) noWatermark(table *source) error {
	column := "ts"
	if i := slices.IndexFunc(table.fields, func(f field) bool { return f.value.Type().IsTimestamp() }); i >= 0 {
		column = table.fields[i].name
	}
	hint := fmt.Sprintf("WATERMARK FOR %[1]s AS %[1]s - INTERVAL '5' SECOND", column)
	err := diag.Errorf(j.written.Within.Pos, "WITHIN needs an event time on both sides, but %s has no watermark",
		describe(table))
	if table.table == "" {
		return err.WithHint("select, unchanged, a column that its table declares with %s", hint)
	}
	return err.WithHint("declare one among its columns: %s", hint)
}
