package engine

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
)

func (st *statement) createView(written *ast.CreateView) (err error) {
	node := new(*written)
	node.Name, err = st.names.qualify(node.Name)
	if err != nil {
		return err
	}
	c := st.newCreation(node.Name, node.Temporary, node.OrReplace)
	if c.old != nil && node.IfNotExists && !c.old.Redacted {
		return nil
	}
	if node.Params > 0 {
		return diag.Errorf(node.Pos, "a view cannot have a ? in it, because its query is kept as text")
	}
	view, err := st.names.defineView(st.planner(), node, c.owner)
	switch {
	case err != nil:
		return err
	case c.repeats(view):
		return st.redeclare(c, view)
	case c.old != nil && node.IfNotExists:
		return nil
	}
	if err := st.checkViewInputs(c, view); err != nil {
		return err
	}
	if !node.Materialized {
		return st.add(c, view)
	}
	planned, err := st.warned(st.planner().Materialized(st.ctx, node.Query))
	if err != nil {
		return err
	}
	if st.names.introspection.description != nil {
		return diag.NotSupported.Errorf(node.Name.Pos,
			"a materialized view cannot ask about the catalog or the session, since it would not see them change").
			WithHint("use a plain view, or CREATE TABLE .. AS")
	}
	view.Materialized = materializationOf(planned, &st.settings)
	if err := st.names.await(planned); err != nil {
		return err
	}
	if c.orReplace && c.old != nil && c.old.IsMaterialized() {
		return st.replaceView(c, view)
	}
	if err := st.makeRoom(c, view); err != nil {
		return err
	}
	return st.build(view, nil)
}

// defineView binds a view's declaration, and returns its record without an ID or a Materialization.
func (n *names) defineView(p *planner.Planner, node *ast.CreateView, owner catalog.Owner) (*catalog.Object, error) {
	table, reads, err := p.View(n.ctx, node)
	if err != nil {
		return nil, err
	}
	view, err := catalog.NewView(node, table)
	if err != nil {
		return nil, err
	}
	view.Owner = owner
	for _, read := range reads {
		if input := n.objects[read]; input != nil {
			view.Reads = append(view.Reads, input.ID)
		}
	}
	for _, function := range n.called {
		view.Reads = append(view.Reads, function.ID)
	}
	return view, nil
}

func materializationOf(planned *planner.Plan, s *settings.Settings) *catalog.Materialization {
	return &catalog.Materialization{
		Settings: s.QueryValues(), Key: planned.Key, Endless: len(run.EndlessSources(planned.Root)) > 0,
	}
}

// checkViewInputs refuses a view that would read itself, or outlast what it reads.
func (st *statement) checkViewInputs(c creation, view *catalog.Object) error {
	objects := st.names.catalog
	for _, id := range view.Reads {
		input := objects.Get(id)
		switch {
		case strings.EqualFold(input.Name, view.Name) && !input.IsFunction() ||
			slices.Contains(objects.Lineage(input), c.old):
			return diag.Errorf(c.name.Pos, "view %s would read itself", view.Name).WithHint("give it another name")
		case view.Kind == ast.MaterializedViewObject && input.Owner != catalog.Shared && c.owner == catalog.Shared:
			return diag.Errorf(c.name.Pos, "%s would outlast %s, which is temporary", view, input).
				WithHint("make both of them TEMPORARY, or neither")
		}
	}
	return nil
}

// build computes a materialized view while others go on reading and writing, and commits it. The views on
// top of it that are redefined with it, and any view of a longer transaction, are computed by the commit.
func (st *statement) build(view *catalog.Object, onTop []*catalog.Object) error {
	var built *storage.Build
	if !st.tx.Explicit() {
		objects := st.tx.Catalog().With(catalog.Edit{Put: []*catalog.Object{view}})
		var err error
		built, err = st.db.storage.Build(st.ctx, objects, view)
		if err != nil {
			return err
		}
		defer built.Discard()
	}
	st.tx.PutView(view, built)
	for _, reader := range onTop {
		st.tx.PutView(reader, nil)
	}
	return st.commit()
}

// replaceView gives a materialized view a new query. If its columns and key stay the same, the views and
// cursors on top of it take the difference in its rows as one change. If not, those views are defined anew.
func (st *statement) replaceView(c creation, view *catalog.Object) error {
	if st.tx.Catalog().Get(c.old.ID) != c.old {
		return storage.ErrReplan
	}
	succeed(view, c.old)
	objects := st.tx.Catalog().With(catalog.Edit{Put: []*catalog.Object{view}})
	reshaped := map[catalog.ID]bool{view.ID: !view.SameShape(c.old)}
	var onTop []*catalog.Object
	for _, reader := range objects.MaterializedViews() {
		if !slices.ContainsFunc(reader.Reads, func(id catalog.ID) bool { return reshaped[id] }) {
			continue
		}
		redefined, err := st.redefine(objects, reader)
		if err != nil {
			cause := unplaced(reader.String()+" would no longer work", err)
			return diag.DependentObjects.Errorf(c.name.Pos, "%s", storage.MessageOf(cause)).
				WithHint("keep the columns that it reads, or drop it first")
		}
		objects = objects.With(catalog.Edit{Put: []*catalog.Object{redefined}})
		onTop, reshaped[reader.ID] = append(onTop, redefined), !redefined.SameShape(reader)
	}
	return st.build(view, onTop)
}

// redefine returns a view as its own declaration defines it over other inputs.
func (st *statement) redefine(objects *catalog.Catalog, old *catalog.Object) (*catalog.Object, error) {
	declaration, err := declarationOf[*ast.CreateView](old)
	if err != nil {
		return nil, err
	}
	remembered, err := st.db.settingsOf(old)
	if err != nil {
		return nil, err
	}
	remembered.Format1 = false
	n := st.db.newNames(st.ctx, objects, old.Owner, remembered)
	view, err := n.defineView(n.planner(), declaration, old.Owner)
	if err != nil {
		return nil, err
	}
	if old.IsMaterialized() {
		planned, err := n.planner().Materialized(st.ctx, declaration.Query)
		if err != nil {
			return nil, err
		}
		view.Materialized = materializationOf(planned, remembered)
	}
	succeed(view, old)
	return view, nil
}

// succeed gives a view the identity of the one that it replaces, and the indexes whose columns it still has.
func succeed(view, old *catalog.Object) {
	view.ID, view.Name, view.Database = old.ID, old.Name, old.Database
	table := view.View()
	for _, index := range old.Indexes {
		var names []ast.Ident
		for _, ordinal := range index.Columns {
			names = append(names, ast.Ident{Name: old.Fields[ordinal].Name})
		}
		if columns, err := indexColumns(table, names); err == nil {
			view.Indexes = append(view.Indexes, catalog.Index{Name: index.Name, Columns: columns})
		}
	}
}
