package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/state/tables"
)

// names is the catalog as one statement sees it. It implements planner.Catalog, and needs the lock.
type names struct {
	ctx      context.Context
	db       *DB
	owner    catalog.Owner
	settings *settings.Settings
	// relations leads back from every table that has been handed out.
	relations map[*schema.Table]*relation
}

func (db *DB) newNames(ctx context.Context, owner catalog.Owner, s *settings.Settings) *names {
	return &names{ctx: ctx, db: db, owner: owner, settings: s, relations: map[*schema.Table]*relation{}}
}

func (n *names) planner() *planner.Planner {
	return &planner.Planner{Catalog: n, Settings: n.settings, Statistics: n.statistics}
}

func (n *names) Table(name string) (*schema.Table, error) {
	object := n.db.catalog.Find(n.owner, name)
	if object == nil {
		return nil, nil
	}
	return n.bind(object)
}

func (n *names) ViewQuery(view *schema.Table) (*ast.Query, error) {
	declaration, err := declarationOf[*ast.CreateView](n.relations[view])
	if err != nil {
		return nil, err
	}
	return declaration.Query, nil
}

func (n *names) Names() (all []string) {
	for _, object := range n.db.catalog.Visible(n.owner) {
		all = append(all, object.Name)
	}
	return all
}

// object finds what a statement names, or says that there is no such thing.
func (n *names) object(name ast.Ident) (*catalog.Object, error) {
	if object := n.db.catalog.Find(n.owner, name.Name); object != nil {
		return object, nil
	}
	return nil, diag.Errorf(name.Pos, "there is no table, stream or view named %q", name.Name).Suggest(name.Name, n.Names())
}

// lookUp is object and bind together.
func (n *names) lookUp(name ast.Ident) (*schema.Table, error) {
	object, err := n.object(name)
	if err != nil {
		return nil, err
	}
	return n.bind(object)
}

// bind returns the table that an object declares.
func (n *names) bind(object *catalog.Object) (*schema.Table, error) {
	r := n.db.relation(object)
	if r.table == nil && isView(object.Kind) {
		r.table = object.View()
	} else if r.table == nil {
		var err error
		if r.table, err = n.bindTable(r); err != nil {
			return nil, unplaced(object.String(), err)
		}
	}
	n.relations[r.table] = r
	return r.table, nil
}

func (n *names) bindTable(r *relation) (*schema.Table, error) {
	declaration, err := declarationOf[*ast.CreateTable](r)
	if err != nil {
		return nil, err
	}
	table, err := n.planner().Table(n.ctx, r.object.Spelled(declaration))
	if err != nil {
		return nil, err
	}
	r.object.Complete(table)
	return table, nil
}

// unplaced says what a fault is about, and drops its place, which is not in the script at hand.
func unplaced(about string, err error) error {
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		return &diag.Error{Message: about + ": " + placed.Message, Hint: placed.Hint}
	}
	return fmt.Errorf("%s: %w", about, err)
}

// statistics prefers a stored table's true count to what ANALYZE found, and that to a sample.
func (n *names) statistics(table *schema.Table) (sizes connector.Statistics) {
	r := n.relations[table]
	if r != nil && r.object.Statistics != nil {
		sizes = connector.Statistics(*r.object.Statistics)
	} else if table.Kind == schema.External {
		sizes = table.Connector.Estimate(n.ctx, table.Layout())
	}
	// A table that cannot be opened will say so when it is read.
	if r != nil && r.object.Stored() && r.open(n.db.store, table) == nil {
		sizes.Rows = float64(max(r.rows.Rows(), 1)) // zero would mean unknown
	}
	return sizes
}

// newRun takes the snapshots that plans read.
func (n *names) newRun(name string, plans ...*planner.Plan) (*run.Run, error) {
	r := &run.Run{
		Host: n.db.host, Notifier: n.db.notifier, Name: name, Settings: n.settings,
		Snapshots: map[*schema.Table]*tables.Snapshot{},
	}
	for _, planned := range plans {
		r.Roots = append(r.Roots, planned.Root)
		for _, table := range planned.Reads {
			if input := n.relations[table]; input != nil && input.object.Stored() && r.Snapshots[table] == nil {
				snapshot, err := input.snapshot(n.db.store, table)
				if err != nil {
					r.DropSnapshots()
					return nil, err
				}
				r.Snapshots[table] = snapshot
			}
		}
	}
	return r, nil
}
