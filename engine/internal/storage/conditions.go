package storage

import (
	"slices"
	"strings"
)

// ViewCondition is the health of a materialized view, in words.
type ViewCondition struct {
	Name, State string
	// Fault is why the view has failed or does not catch up, if that is known.
	Fault string
}

// ViewConditions returns that of each materialized view, in order of name.
func (s *Store) ViewConditions() (conditions []ViewCondition) {
	current := s.current.Load()
	for _, view := range current.catalog.MaterializedViews() {
		condition, health := ViewCondition{Name: view.Name, State: "running"}, current.entries[view.ID].health
		switch failure := current.failureOf(view.ID); {
		case failure != nil:
			condition.State, condition.Fault = "failed", MessageOf(failure)
		case health.stall != nil:
			condition.State, condition.Fault = "retrying", MessageOf(health.stall)
		case health.behind:
			condition.State = "catching up"
		}
		conditions = append(conditions, condition)
	}
	slices.SortFunc(conditions, func(a, b ViewCondition) int { return strings.Compare(a.Name, b.Name) })
	return conditions
}
