package engine

import (
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
)

// saveViewPlan names the state of a plan that has not run yet, and puts the plan in a view's record,
// which must not be in the catalog yet.
func (n *names) saveViewPlan(view *catalog.Object, planned *planner.Plan) error {
	whole, err := stored.Optimize([]*planner.Plan{planned}, n.settings)
	if err != nil {
		return err
	}
	whole.NameState()
	return setViewPlan(view, whole)
}

func setViewPlan(view *catalog.Object, whole *stored.Plan) (err error) {
	view.Upkeep.Operators = ""
	view.Upkeep.Plan, err = whole.Encode()
	return err
}

// viewSettings returns the database's settings, overridden by those that a view was made with.
func (db *DB) viewSettings(view *catalog.Object) (*settings.Settings, error) {
	remembered := db.options.Settings
	for key, value := range view.Upkeep.Settings {
		if err := remembered.Set(key, value); err != nil {
			return nil, err
		}
	}
	return &remembered, nil
}

// loadViewPlan returns the plan that a view's state belongs to. The names must have the viewSettings.
// The query is only bound, to find the tables that it reads.
//
// A view of storage format 1 has no stored plan, and is planned as it was then. Migrated is its record
// with that plan, to be put in the catalog with the view's next commit. It is nil for any other view.
func (n *names) loadViewPlan(
	view *catalog.Object, query *ast.Query,
) (planned *planner.Plan, migrated *catalog.Object, err error) {
	binder := n.planner()
	binder.BindOnly = true
	planned, err = binder.Continuous(n.ctx, query)
	if err != nil {
		return nil, nil, err
	}
	bound := []*planner.Plan{planned}
	if view.Upkeep.Plan != nil {
		loaded, err := stored.Load(view.Upkeep.Plan, bound, n.settings)
		if err != nil {
			return nil, nil, err
		}
		return loaded.Runnable(bound)[0], nil, nil
	}
	whole, err := stored.Migrate(view.Upkeep.Operators, bound, n.settings)
	if err != nil {
		return nil, nil, err
	}
	if !stored.HasTypes(whole.Queries[0].Root, view.View()) {
		return nil, nil, stored.ErrPlannedDifferently
	}
	migrated = view.Clone()
	return whole.Runnable(bound)[0], migrated, setViewPlan(migrated, whole)
}
