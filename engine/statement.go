package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
)

// statement is one statement while it runs.
type statement struct {
	ctx      context.Context
	db       *DB
	session  *Session
	notifier *notify.Notifier
	script   Script        // with only this statement's Args
	node     ast.Statement // nil outside a script
	// prepared and supervisor are set if the statement runs on behalf of one.
	prepared   *Prepared
	supervisor *jobSupervisor

	settings        settings.Settings
	settingsVersion int64
	tx              *storage.Transaction
	readOnly        bool
	names           *names
	// release lets go of the transaction, which must not be used afterwards. A statement that only reads
	// calls it before it gives its result, so that a slow reader holds nothing but the rows that it reads.
	release func()
	// changed counts the rows that a job has written, and written those that the transaction has been given.
	changed, written int64
}

func (st *statement) execute(node ast.Statement) error {
	switch node := node.(type) {
	case *ast.QueryStatement:
		return st.query(node)
	case *ast.Insert:
		return st.insert([]*ast.Insert{node})
	case *ast.StatementSet:
		return st.insert(node.Inserts)
	case *ast.Update:
		return st.update(node)
	case *ast.Delete:
		return st.delete(node)
	case *ast.CreateTable:
		return st.createTable(node)
	case *ast.CreateView:
		st.noteLogTables()
		return st.createView(node)
	case *ast.CreateFunction:
		return st.createFunction(node)
	case *ast.CreateIndex:
		return st.createIndex(node)
	case *ast.Alter:
		return st.alter(node)
	case *ast.CreateDatabase:
		return st.createDatabase(node)
	case *ast.Use:
		return st.useDatabase(node)
	case *ast.ShowCurrent:
		return st.showCurrent(node)
	case *ast.Drop:
		return st.drop(node)
	case *ast.Analyze:
		return st.analyze(node)
	case *ast.Declare:
		return st.declare(node)
	case *ast.Subscribe:
		return st.follow("subscribe", node.Query, true)
	case *ast.Fetch:
		return st.fetch(node)
	case *ast.Close:
		return st.close(node)
	case *ast.ControlJob:
		return st.controlJob(node)
	case *ast.Backup:
		return st.backup(node)
	case *ast.ExplainWhy:
		return st.explainWhy(node)
	case *ast.Explain:
		return st.explain(node)
	case *ast.Set:
		return st.set(node)
	case *ast.Reset:
		return st.reset(node)
	case *ast.Show:
		return st.show(node)
	case *ast.ShowCreate:
		return st.showCreate(node)
	case *ast.Describe:
		return st.describe(node)
	case ast.OfConnection:
		return diag.NotSupported.Errorf(node.Origin().Pos, "only a PostgreSQL client of streamsql serve can run this")
	default:
		return fmt.Errorf("internal error: cannot run %T", node)
	}
}

func (st *statement) checkArgs(source *ast.Source) error {
	if given := len(st.script.Args); given != source.Params {
		return diag.InvalidParameter.Errorf(source.Pos,
			"the statement takes %d %s (one for each ?), and has been given %d",
			source.Params, run.Plural(int64(source.Params), "argument"), given)
	}
	return nil
}

func (st *statement) planner() *planner.Planner {
	p := st.names.planner()
	p.Args, p.Admit, p.FilesIn = st.script.Args, st.session.admit, st.session.options.Files
	return p
}

// warned passes on what the planner returned, after giving its warnings.
func (st *statement) warned(planned *planner.Plan, err error) (*planner.Plan, error) {
	if err == nil {
		st.warn(planned)
	}
	return planned, err
}

func (st *statement) warn(planned *planner.Plan) {
	for _, warning := range planned.Warnings {
		st.notifier.Warnf("%s", warning)
	}
}

func (st *statement) set(node *ast.Set) error {
	option := node.Option
	if option == nil {
		return st.showSettings()
	}
	if node.Local {
		return diag.NotSupported.Errorf(node.Pos, "SET LOCAL is not supported for '%s'", option.Key).WithHint("use SET")
	}
	if strings.EqualFold(option.Key, settings.PipelineNameKey) {
		st.session.turns.Restart(option.Value)
	}
	return st.session.adjust(option.Pos, func(s *settings.Settings) error { return s.Set(option.Key, option.Value) })
}

func (st *statement) reset(node *ast.Reset) error {
	initial := st.session.initialSettings()
	initial.Database = st.settings.Database
	return st.session.adjust(node.Key.Pos, func(s *settings.Settings) error {
		if node.Key == (ast.Ident{}) {
			*s = initial
			return nil
		}
		return s.Reset(node.Key.Name, &initial)
	})
}

// put adds an object to the catalog, or replaces the one with its ID.
func (st *statement) put(object *catalog.Object) error {
	if err := st.checkFullName(object); err != nil {
		return err
	}
	if err := st.checkComputedColumns(object); err != nil {
		return err
	}
	err := st.tx.Put(object)
	st.names.catalog = st.tx.Catalog()
	return err
}
