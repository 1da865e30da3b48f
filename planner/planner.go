// Package planner turns statements into plans, and definitions into tables. It resolves names and
// types, rewrites the query, orders its joins and chooses each operator. It runs nothing.
package planner

import (
	"context"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner/internal/bind"
	"github.com/streamsql/streamsql/planner/internal/physical"
)

// Catalog is where a statement's names are looked up. Files named in FROM do not pass through it.
type Catalog interface {
	// Table finds a table, stream or view by its full name, ignoring case, or gives nil. Within a statement
	// it gives the same pointer for the same name.
	Table(name string) (*schema.Table, error)
	// ViewQuery returns the query that defines a table of kind schema.View.
	ViewQuery(view *schema.Table) (*ast.Query, error)
	// Names lists the tables, streams and views, from which to suggest one.
	Names() []string
}

// Planner holds what one statement is planned against. A fault in the statement is a *diag.Error.
type Planner struct {
	Catalog  Catalog
	Settings *settings.Settings
	// Statistics sizes a table, including one made for a file named in FROM. It may be nil.
	Statistics func(*schema.Table) connector.Statistics
	// Function finds what CREATE FUNCTION has given a name, which is in upper case, or gives nil. It may be nil.
	Function func(name string) (*ast.CreateFunction, error)
	// Args are the values of the statement's `?` marks.
	Args []expr.Argument
	// Generic takes only the types of Args, and leaves their values to the expr.Env of each run. A statement
	// that needs a value in order to be planned then fails.
	Generic bool
	// Macros, unless nil, finds the functions that describe the database and the session, by their names in upper case.
	Macros func(name string) *expr.Macro
	// Admit, unless nil, may refuse the options of each file, table or OPTIONS hint that the statement itself names.
	Admit func([]connector.Option) error
	// FilesIn is that of each schema.Table that the statement itself declares, or names by a path.
	FilesIn string
	// Explain has every node's rows estimated, even where no choice depends on them.
	Explain bool
	// BindOnly leaves a plan's Root as it was written: names and types resolved, subqueries turned
	// into joins, and nothing else rewritten or chosen. Such a plan cannot run.
	BindOnly bool
	// Simplify, with BindOnly, also folds constants, moves filters to the joins and scans that they
	// concern, and drops unread columns.
	Simplify bool

	// known are sizes that take the place of Statistics.
	known Sizes
}

// Plan is a statement ready to run.
type Plan struct {
	Root plan.Node
	// Columns names Root's columns, and Origins has an entry for each.
	Columns  []types.Field
	Origins  []schema.Origin
	Warnings []string
	// Reads lists, once each, the catalog's tables and views that the statement reads, directly or not.
	Reads []*schema.Table
	// Streaming rows come step by step with a kind, and are shown with an op column.
	Streaming bool
	// Redraw is set when a table was asked for over an endless input. Root gives a changelog, which
	// whoever shows it applies.
	Redraw bool
	// Key holds the places of a unique key among Columns. It is nil if none is known, and empty for a
	// result of one row at most.
	Key []int
	// Target is the table that an INSERT, UPDATE or DELETE changes.
	Target *schema.Table
	// Metadata holds the keys of the METADATA columns that an INSERT writes.
	Metadata []string
	// OnConflict is that of an INSERT, and Arbiters are the unique keys that it is about; the primary key has
	// no name. With DO UPDATE each record comes after the schema.RowID of the row that it replaces, or NULL.
	OnConflict ast.ConflictAction
	Arbiters   []schema.Index
	// Sizes has those of the tables whose statistics were asked for.
	Sizes Sizes

	// optimize completes a plan that is only bound, and replan starts again from the statement.
	optimize func() (*Plan, error)
	replan   func(*settings.Settings, Sizes) (*Plan, error)
}

// Query plans a query whose result is shown.
func (p *Planner) Query(ctx context.Context, statement *ast.QueryStatement) (*Plan, error) {
	bound, err := p.binder(ctx).Query(statement.Query)
	if err != nil {
		return nil, err
	}
	return p.optimize(bound, physical.Options{EmitChanges: statement.EmitChanges})
}

// Continuous plans the query of a cursor, which follows its inputs' changes.
func (p *Planner) Continuous(ctx context.Context, query *ast.Query) (*Plan, error) {
	return p.continuous(ctx, query, false)
}

// Materialized is Continuous for a materialized view, whose rows have no order.
func (p *Planner) Materialized(ctx context.Context, query *ast.Query) (*Plan, error) {
	return p.continuous(ctx, query, true)
}

func (p *Planner) continuous(ctx context.Context, query *ast.Query, isView bool) (*Plan, error) {
	return p.replannable(func(p *Planner) (*Plan, error) {
		bound, err := p.binder(ctx).Query(query)
		if err != nil {
			return nil, err
		}
		if isView {
			bind.MarkViewOrder(bound.Root)
		}
		return p.optimize(bound, physical.Options{Continuous: true})
	})
}

// Insert plans the rows to write: the fields of Target's Layout, and then Metadata. Whoever writes
// them enforces NOT NULL and keys.
func (p *Planner) Insert(ctx context.Context, statement *ast.Insert) (*Plan, error) {
	return p.replannable(func(p *Planner) (*Plan, error) {
		bound, err := p.binder(ctx).Insert(statement)
		if err != nil {
			return nil, err
		}
		sink := sinkOf(bound.Target)
		sink.OnConflict = statement.Conflict.Action
		return p.optimize(bound, physical.Options{EmitChanges: statement.EmitChanges, Sink: sink})
	})
}

// Fill is Insert for the table of a CREATE TABLE AS, which need not be in the catalog yet.
func (p *Planner) Fill(ctx context.Context, table *schema.Table, query *ast.Query) (*Plan, error) {
	return p.replannable(func(p *Planner) (*Plan, error) {
		return p.FillColumns(ctx, table, p.FilledColumns(ctx, table, query), query)
	})
}

// FilledColumns returns the columns that the query of a CREATE TABLE AS fills, if it names exactly the table's.
// Otherwise it returns nil, and they go by position, as they always do in a job of storage format 1.
func (p *Planner) FilledColumns(ctx context.Context, table *schema.Table, query *ast.Query) []ast.Ident {
	if p.Settings.Format1 {
		return nil
	}
	return p.binder(ctx).OwnColumns(table, query)
}

// FillColumns is Fill for a query that gives only the named columns.
func (p *Planner) FillColumns(
	ctx context.Context, table *schema.Table, names []ast.Ident, query *ast.Query,
) (*Plan, error) {
	return p.replannable(func(p *Planner) (*Plan, error) {
		bound, err := p.binder(ctx).Fill(table, query.Pos, names, query)
		if err != nil {
			return nil, err
		}
		return p.optimize(bound, physical.Options{Sink: sinkOf(table)})
	})
}

// Update plans, for each row to change, its schema.RowID and then all the fields of its new record.
func (p *Planner) Update(ctx context.Context, statement *ast.Update) (*Plan, error) {
	bound, err := p.binder(ctx).Update(statement)
	if err != nil {
		return nil, err
	}
	return p.inBatchMode().optimize(bound, physical.Options{})
}

// Delete plans the schema.RowID of each row to remove.
func (p *Planner) Delete(ctx context.Context, statement *ast.Delete) (*Plan, error) {
	bound, err := p.binder(ctx).Delete(statement)
	if err != nil {
		return nil, err
	}
	return p.inBatchMode().optimize(bound, physical.Options{})
}

// Table checks a CREATE TABLE or CREATE STREAM and returns what it defines. Columns that are not
// declared come from its AS query or are inferred by its connector. UNIQUE constraints become Indexes.
func (p *Planner) Table(ctx context.Context, statement *ast.CreateTable) (*schema.Table, error) {
	return p.binder(ctx).Table(statement)
}

// View checks a CREATE VIEW or CREATE MATERIALIZED VIEW. It returns the view, without a Key, and
// what the view reads, as in Plan.Reads.
func (p *Planner) View(
	ctx context.Context, statement *ast.CreateView,
) (view *schema.Table, reads []*schema.Table, err error) {
	return p.binder(ctx).View(statement)
}

// CheckFunction checks a CREATE FUNCTION.
func (p *Planner) CheckFunction(ctx context.Context, statement *ast.CreateFunction) error {
	return p.binder(ctx).CheckFunction(statement)
}

func (p *Planner) binder(ctx context.Context) *bind.Binder {
	b := bind.New(ctx, p.Catalog, p.Args, p.Settings)
	b.Generic, b.Admit, b.FilesIn, b.Function, b.Macros = p.Generic, p.Admit, p.FilesIn, p.Function, p.Macros
	return b
}

func (p *Planner) inBatchMode() *Planner {
	planner, batch := *p, *p.Settings
	batch.RuntimeMode, planner.Settings = settings.Batch, &batch
	return &planner
}

func (p *Planner) optimize(bound *bind.Statement, options physical.Options) (*Plan, error) {
	result := &Plan{
		Root: bound.Root, Columns: bound.Columns, Warnings: bound.Warnings, Reads: bound.Reads,
		Target: bound.Target, Metadata: bound.Metadata, Arbiters: bound.Arbiters, Origins: bound.Origins,
	}
	if options.Sink != nil {
		result.OnConflict = options.Sink.OnConflict
	}
	if p.BindOnly {
		if p.Simplify {
			result.Root = physical.Simplify(bound.Root, p.Settings)
		}
		result.optimize = func() (*Plan, error) { return p.inFull(p.Settings).optimize(bound, options) }
		return result, nil
	}
	options.Settings, options.Statistics, options.Explain = p.Settings, p.sizer(result), p.Explain
	optimized, err := physical.Optimize(bound.Root, bound.IDs, options)
	if err != nil {
		return nil, err
	}
	result.Root, result.Key = optimized.Root, optimized.Key
	result.Streaming, result.Redraw = optimized.Streaming, optimized.Redraw
	result.Warnings = append(result.Warnings, optimized.Warnings...)
	return result, nil
}

func sinkOf(table *schema.Table) *physical.Sink {
	sink := &physical.Sink{Name: table.Name, Key: table.Layout().Key, Final: table.Kind != schema.External}
	if table.Kind == schema.External {
		sink.Takes = table.Takes()
	}
	return sink
}

// Functions returns the sorted names of the scalar, aggregate and ranking functions.
func Functions() []string { return bind.Functions() }

// IsFunctionName reports whether a call of that name, in upper case, has a meaning without any CREATE FUNCTION.
func IsFunctionName(name string) bool { return bind.IsFunctionName(name) }
