package engine

import (
	"context"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
)

// binder binds and plans for the storage, outside any session.
type binder struct{ db *DB }

func (b binder) Table(c *catalog.Catalog, object *catalog.Object) (*schema.Table, error) {
	initial := b.db.options.Settings
	return b.db.newNames(b.db.ctx, c, object.Owner, &initial).bind(object)
}

// viewPlanner plans the query of a materialized view, under the settings that it was made with.
type viewPlanner struct {
	*names
	view  *catalog.Object
	query *ast.Query
}

func (b binder) viewPlanner(ctx context.Context, c *catalog.Catalog, view *catalog.Object) (*viewPlanner, error) {
	declaration, err := declarationOf[*ast.CreateView](view)
	if err != nil {
		return nil, err
	}
	remembered, err := b.db.settingsOf(view)
	if err != nil {
		return nil, err
	}
	return &viewPlanner{names: b.db.newNames(ctx, c, view.Owner, remembered), view: view, query: declaration.Query}, nil
}

func (p *viewPlanner) planner() *planner.Planner {
	confined := p.names.planner()
	confined.FilesIn = p.view.FilesIn
	return confined
}

// settingsOf returns the database's settings, overridden by those that a view was made with.
func (db *DB) settingsOf(view *catalog.Object) (*settings.Settings, error) {
	remembered := db.options.Settings
	remembered.Database = view.NamesIn
	if !view.IsMaterialized() {
		return &remembered, nil
	}
	for key, value := range view.Materialized.Settings {
		if err := remembered.Set(key, value); err != nil {
			return nil, err
		}
	}
	if view.Materialized.Operators != "" {
		remembered.JoinReorder, remembered.Format1 = false, true
	}
	return &remembered, nil
}

func (b binder) View(ctx context.Context, c *catalog.Catalog, view *catalog.Object) (*storage.Plan, error) {
	p, err := b.viewPlanner(ctx, c, view)
	if err != nil {
		return nil, err
	}
	bound, err := p.bindQuery()
	if err != nil {
		return nil, err
	}
	whole, err := stored.Optimize(bound, p.settings)
	if err != nil {
		return nil, unplaced("planning it", err)
	}
	whole.NameState()
	return p.unsaved(whole, bound)
}

func (b binder) Resume(
	ctx context.Context, c *catalog.Catalog, view *catalog.Object, saved []byte,
) (*storage.Plan, error) {
	p, err := b.viewPlanner(ctx, c, view)
	if err != nil {
		return nil, err
	}
	bound, err := p.bindQuery()
	if err != nil {
		return nil, err
	}
	if saved == nil {
		migrated, err := stored.Migrate(view.Materialized.Operators, bound, p.settings)
		if err != nil {
			return nil, err
		}
		return p.unsaved(migrated, bound)
	}
	loaded, err := stored.Load(saved, bound, p.settings)
	if err != nil {
		return nil, err
	}
	return p.checked(loaded.Runnable(bound)[0])
}

func (b binder) Batch(ctx context.Context, c *catalog.Catalog, view *catalog.Object) (*storage.Plan, error) {
	p, err := b.viewPlanner(ctx, c, view)
	if err != nil {
		return nil, err
	}
	p.settings.RuntimeMode, p.settings.Emit = settings.Batch, settings.EmitChangelog
	planned, err := p.planner().Query(ctx, &ast.QueryStatement{Query: p.query})
	if err != nil {
		return nil, err
	}
	return p.checked(planned)
}

// bindQuery finds the tables that the query reads, and chooses no operators.
func (p *viewPlanner) bindQuery() ([]*planner.Plan, error) {
	binder := p.planner()
	binder.BindOnly = true
	bound, err := binder.Materialized(p.ctx, p.query)
	return []*planner.Plan{bound}, err
}

func (p *viewPlanner) unsaved(whole *stored.Plan, bound []*planner.Plan) (*storage.Plan, error) {
	planned, err := p.checked(whole.Runnable(bound)[0])
	if err != nil {
		return nil, err
	}
	planned.Unsaved, err = whole.Encode()
	return planned, err
}

// checked makes sure that a plan gives the view's columns, which it may not if a file's types have changed.
func (p *viewPlanner) checked(planned *planner.Plan) (*storage.Plan, error) {
	if !stored.HasTypes(planned.Root, p.view.View()) {
		return nil, diag.DatatypeMismatch.Errorf(0, "its query now gives other columns than when it was made")
	}
	return p.continuous(planned), nil
}
