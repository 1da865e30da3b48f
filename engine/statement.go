package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/engine/internal/run"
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
	script   Script // with only this statement's Args
	settings settings.Settings
	names    *names
	// release gives up the database's lock, after which names must not be used.
	release func()
	changed int64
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
		return st.createView(node)
	case *ast.CreateIndex:
		return st.createIndex(node)
	case *ast.Drop:
		return st.drop(node)
	case *ast.Analyze:
		return st.analyze(node)
	case *ast.Declare:
		return st.declare(node)
	case *ast.Fetch:
		return st.fetch(node)
	case *ast.Close:
		return st.close(node)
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
	default:
		return fmt.Errorf("internal error: cannot run %T", node)
	}
}

func (st *statement) checkArgs(source *ast.Source) error {
	if given := len(st.script.Args); given != source.Params {
		return diag.Errorf(source.Pos, "the statement takes %d %s (one for each ?), and has been given %d",
			source.Params, run.Plural(int64(source.Params), "argument"), given)
	}
	return nil
}

func (st *statement) planner() *planner.Planner {
	p := st.names.planner()
	p.Args = st.script.Args
	return p
}

// warned passes on what the planner returned, after giving its warnings.
func (st *statement) warned(planned *planner.Plan, err error) (*planner.Plan, error) {
	if err == nil {
		for _, warning := range planned.Warnings {
			st.db.notifier.Warnf("%s", warning)
		}
	}
	return planned, err
}

func (st *statement) set(node *ast.Set) error {
	option := node.Option
	if option == nil {
		return st.showSettings()
	}
	if strings.EqualFold(option.Key, settings.PipelineNameKey) {
		st.session.turns.Restart(option.Value)
	}
	return st.session.adjust(option.Pos, func(s *settings.Settings) error { return s.Set(option.Key, option.Value) })
}

func (st *statement) reset(node *ast.Reset) error {
	initial := st.db.options.Settings
	return st.session.adjust(node.Key.Pos, func(s *settings.Settings) error {
		if node.Key == (ast.Ident{}) {
			*s = initial
			return nil
		}
		return s.Reset(node.Key.Name, &initial)
	})
}

// reacquire takes the lock again after release.
func (st *statement) reacquire() error {
	release, err := st.db.acquire(st.ctx)
	if err == nil {
		st.release = release
	}
	return err
}
