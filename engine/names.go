package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/state/tables"
)

// names is the catalog as one statement or view sees it. It implements planner.Catalog.
type names struct {
	ctx      context.Context
	db       *DB
	catalog  *catalog.Catalog
	owner    catalog.Owner
	settings *settings.Settings
	// objects leads back from every table that has been handed out.
	objects map[*schema.Table]*catalog.Object
	// called has the functions that have been handed out, other than for the columns of a table.
	called []*catalog.Object
	// tx and notifier are those of the statement, or nil.
	tx       *storage.Transaction
	notifier *notify.Notifier
	// arguments are the values of the parameters, if the statement runs a generic plan.
	arguments []types.Value
	// virtual has the virtual tables that have been handed out, by name.
	virtual       map[string]*schema.Table
	introspection introspection
}

func (db *DB) newNames(ctx context.Context, c *catalog.Catalog, owner catalog.Owner, s *settings.Settings) *names {
	return &names{ctx: ctx, db: db, catalog: c, owner: owner, settings: s, objects: map[*schema.Table]*catalog.Object{}}
}

func (n *names) planner() *planner.Planner {
	return &planner.Planner{
		Catalog: n, Settings: n.settings, Statistics: n.statistics, Function: n.function, Macros: n.macro,
	}
}

func (n *names) Table(name string) (*schema.Table, error) {
	object := n.catalog.Find(n.owner, name)
	if object == nil {
		// The virtual tables are in every database.
		return n.virtualTable(strings.TrimPrefix(name, n.settings.Database+".")), nil
	}
	return n.bind(object)
}

func (n *names) ViewQuery(view *schema.Table) (*ast.Query, error) {
	declaration, err := declarationOf[*ast.CreateView](n.objects[view])
	if err != nil {
		return nil, err
	}
	return declaration.Query, nil
}

func (n *names) Names() (all []string) {
	for _, object := range n.catalog.Visible(n.owner) {
		all = append(all, object.Name)
	}
	return all
}

// object finds what a statement names, or says that there is no such thing.
func (n *names) object(name ast.Ident) (*catalog.Object, error) {
	full := name.In(n.settings.Database)
	if object := n.catalog.Find(n.owner, full); object != nil {
		return object, nil
	}
	return nil, diag.UndefinedTable.Errorf(name.Pos, "there is no table, stream or view named %q", full).
		Suggest(full, n.Names())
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
	table, err := object.Table(func() (*schema.Table, error) { return n.bindAnew(object) })
	if err != nil {
		return nil, unplaced(object.String(), err)
	}
	n.objects[table] = object
	return table, nil
}

func declarationOf[T ast.Statement](object *catalog.Object) (declaration T, err error) {
	statement, err := object.Declaration()
	if err != nil {
		return declaration, err
	}
	declaration, ok := statement.(T)
	if !ok {
		return declaration, diag.DataCorrupted.Errorf(0, "the catalog does not have the declaration of %s", object)
	}
	return declaration, nil
}

func (n *names) bindAnew(object *catalog.Object) (*schema.Table, error) {
	if isView(object.Kind) {
		return object.View(), nil
	}
	declaration, err := declarationOf[*ast.CreateTable](object)
	if err != nil {
		return nil, err
	}
	defer func(before []*catalog.Object) { n.called = before }(n.called)
	binder := n.planner()
	binder.FilesIn = object.FilesIn
	table, err := stored.BindTable(n.ctx, binder, object.Spelled(declaration), object)
	if err != nil {
		return nil, err
	}
	object.Complete(table)
	return table, nil
}

// unplaced says what a fault is about, and drops its place, which is not in the script at hand.
func unplaced(about string, err error) error {
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		return &diag.Error{Message: about + ": " + placed.Message, Hint: placed.Hint, State: placed.State}
	}
	return fmt.Errorf("%s: %w", about, err)
}

// statistics prefers a stored table's true count to what ANALYZE found, and that to a sample.
func (n *names) statistics(table *schema.Table) (sizes connector.Statistics) {
	object := n.objects[table]
	if object != nil && object.Statistics != nil {
		analyzed := object.Statistics
		sizes = connector.Statistics{Rows: analyzed.Rows, RowBytes: analyzed.RowBytes, Distinct: analyzed.Distinct}
	} else if table.Kind == schema.External {
		sizes = table.Connector.Estimate(n.ctx, table.Layout())
	}
	if object == nil || !object.Stored() {
		return sizes
	}
	rowCount := n.db.storage.RowCount
	if n.tx != nil {
		rowCount = n.tx.RowCount
	}
	// A table that cannot be opened will say so when it is read.
	if rows, known := rowCount(object.ID); known {
		sizes.Rows = float64(max(rows, 1)) // zero would mean unknown
	}
	return sizes
}

// storedInputs returns the stored tables, streams and materialized views that plans read.
func (n *names) storedInputs(plans ...*planner.Plan) map[*schema.Table]catalog.ID {
	inputs := map[*schema.Table]catalog.ID{}
	for _, planned := range plans {
		for _, table := range planned.Reads {
			if object := n.objects[table]; object != nil && object.Stored() {
				inputs[table] = object.ID
			}
		}
	}
	return inputs
}

// continuous returns the plan of a view or a cursor as the storage takes it.
func (n *names) continuous(planned *planner.Plan) *storage.Plan {
	return &storage.Plan{Plan: planned, Settings: n.settings, Inputs: n.storedInputs(planned)}
}

// await waits for the views that plans read, if they are catching up or may have recovered.
func (n *names) await(plans ...*planner.Plan) error {
	return n.tx.Await(n.ctx, slices.Sorted(maps.Values(n.storedInputs(plans...))))
}

// newRun takes the snapshots that plans read, all as of one moment.
func (n *names) newRun(name string, plans ...*planner.Plan) (*run.Run, error) {
	if err := n.await(plans...); err != nil {
		return nil, err
	}
	r := &run.Run{
		Host: n.db.host, Notifier: n.notifier, Name: name, Kind: run.Query, Settings: n.settings,
		Arguments: n.arguments, Snapshots: map[*schema.Table]*tables.Snapshot{},
	}
	for _, planned := range plans {
		r.Roots = append(r.Roots, planned.Root)
	}
	for table, id := range n.storedInputs(plans...) {
		snapshot, err := n.tx.Read(n.ctx, id)
		if err != nil {
			r.DropSnapshots()
			return nil, err
		}
		r.Snapshots[table] = snapshot
	}
	return r, nil
}
