package planner

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
)

// TableSize is what was known of a table when a query was planned.
type TableSize struct {
	Table      string
	Statistics connector.Statistics
}

// sizer returns the function that sizes tables for a plan, and notes there what it has said.
func (p *Planner) sizer(planned *Plan) func(*schema.Table) connector.Statistics {
	return func(table *schema.Table) connector.Statistics {
		size := TableSize{Table: table.Name}
		isTable := func(known TableSize) bool { return strings.EqualFold(known.Table, table.Name) }
		if i := slices.IndexFunc(p.known, isTable); i >= 0 {
			size = p.known[i]
		} else if p.Statistics != nil {
			size.Statistics = p.Statistics(table)
		}
		planned.Sizes = append(planned.Sizes, size)
		return size.Statistics
	}
}

// Optimized returns a plan that can run: this one, or what a BindOnly one becomes. The Root of that one
// must not be used afterwards, and the planner's catalog must still be usable. Tables whose sizes
// are known are not sized again, so a query that has changed elsewhere keeps the order of its joins.
func (p *Plan) Optimized(known []TableSize) (*Plan, error) {
	if p.optimize == nil {
		return p, nil
	}
	optimized, err := p.optimize(known)
	if err != nil {
		return nil, err
	}
	optimized.replan = p.replan
	return optimized, nil
}

// Replan plans the statement of an Insert, a Fill or a Continuous query again, in full and under other
// settings. The planner's catalog must still be usable.
func (p *Plan) Replan(s *settings.Settings) (*Plan, error) { return p.replan(s) }

func (p *Planner) replannable(planWith func(*Planner) (*Plan, error)) (*Plan, error) {
	planned, err := planWith(p)
	if err != nil {
		return nil, err
	}
	planned.replan = func(s *settings.Settings) (*Plan, error) { return p.inFull(s).replannable(planWith) }
	return planned, nil
}

// inFull returns a planner like this one that goes beyond binding.
func (p *Planner) inFull(s *settings.Settings) *Planner {
	full := *p
	full.Settings, full.BindOnly = s, false
	return &full
}
