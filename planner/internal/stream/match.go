package stream

import (
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

func (p *Planner) match(match *plan.Match) error {
	const operator = "MATCH_RECOGNIZE"
	if match.Updating {
		return diag.Errorf(match.Pos, "%s needs an append-only input, but %s updates its rows", operator,
			p.factsOf(match.Input).updater).
			WithHint("look for the pattern before that step, or SET 'execution.runtime-mode' = 'batch'")
	}
	first := match.Order[0]
	if first.Descending {
		return diag.Errorf(match.Pos, "over a stream, the ORDER BY of %s must start with a time, ascending", operator)
	}
	if match.ByProcessingTime && !isTime(match.Input, first.Column) {
		match.Input = p.readClock(match.Input, first.Column)
		inherit(match)
	}
	if !isTime(match.Input, first.Column) {
		return p.notEventTime(match.Pos, operator, match.Input, first.Column)
	}
	match.Input, match.TimeColumns = p.dropLate(match.Input), nil
	if match.RowTime != nil {
		match.TimeColumns = []expr.ColumnID{match.RowTime.ID}
	}
	p.facts[match] = facts{punctual: true, untimed: "after " + operator + ", only MATCH_ROWTIME() is an event time"}
	return nil
}
