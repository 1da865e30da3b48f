package planner

import "github.com/streamsql/streamsql/internal/settings"

// Optimized returns a plan that can run: this one, or what a BindOnly one becomes. The Root of that one
// must not be used afterwards, and the planner's catalog must still be usable.
func (p *Plan) Optimized() (*Plan, error) {
	if p.optimize == nil {
		return p, nil
	}
	optimized, err := p.optimize()
	if err != nil {
		return nil, err
	}
	optimized.replan = p.replan
	return optimized, nil
}

// Replan plans the statement of an Insert, a Fill or a Continuous query again, in full and under other
// settings. Tables whose sizes are known are not sized again. The planner's catalog must still be usable.
func (p *Plan) Replan(s *settings.Settings, known Sizes) (*Plan, error) { return p.replan(s, known) }

func (p *Planner) replannable(planWith func(*Planner) (*Plan, error)) (*Plan, error) {
	planned, err := planWith(p)
	if err != nil {
		return nil, err
	}
	planned.replan = func(s *settings.Settings, known Sizes) (*Plan, error) {
		full := p.inFull(s)
		full.known = known
		return full.replannable(planWith)
	}
	return planned, nil
}

// inFull returns a planner like this one that goes beyond binding.
func (p *Planner) inFull(s *settings.Settings) *Planner {
	full := *p
	full.Settings, full.BindOnly = s, false
	return &full
}
