// Package export turns a script into Flink SQL that gives the same rows.
//
// Each statement is bound, and then written anew from its plan, so no text of the script is copied.
// What Flink cannot run is refused, and what it may answer differently gives a warning.
package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

// Kind says what a statement gives.
type Kind uint8

// The kinds of statement.
const (
	Command Kind = iota // nothing
	Query               // rows
	Text                // one value, which is lines of text
	Job                 // the ID of a job that has started
	// Wait is the setting that makes Flink's client wait for each job.
	// A client that does that by itself leaves it out.
	Wait
)

// Statement is one statement of Flink SQL.
type Statement struct {
	// SQL has no final semicolon, and no semicolon in it ends a line.
	SQL  string
	Kind Kind
	// Changelog describes the result of a Query, and Endless a Query or a Job.
	Changelog, Endless bool
}

// Exporter translates the scripts of one session.
type Exporter struct {
	Statements []Statement
	// Warnings tell, once each, how Flink may differ.
	Warnings []string
	// Secrets are the passwords and keys that the statements hold.
	Secrets []string

	ctx               context.Context
	settings, initial settings.Settings
	// told holds the settings that Flink has been given so far.
	told    map[string]string
	catalog scriptCatalog
	// functions has those of CREATE FUNCTION, by their names in upper case.
	functions map[string]*ast.CreateFunction
	// written holds, in lower case, the tables that the script inserts into.
	written   map[string]bool
	databases nameSet
	endless   endlessJob
}

// New returns an exporter. Its context bounds the reading of files.
func New(ctx context.Context, initial settings.Settings) *Exporter {
	return &Exporter{
		ctx: ctx, settings: initial, initial: initial, told: map[string]string{}, written: map[string]bool{},
		functions: map[string]*ast.CreateFunction{},
		databases: nameSet{},
	}
}

// Add translates a script. After an error the exporter is of no further use.
func (e *Exporter) Add(text string) (err error) {
	defer diag.Recover(&err)
	script := sql.NewScript(text)
	var statements []ast.Statement
	for script.More() {
		statement, err := script.Next()
		if err != nil {
			return err
		}
		statements = append(statements, statement)
		e.noteTargets(statement)
	}
	e.settings.Database = e.initial.Database // as it was before noteTargets
	for _, statement := range statements {
		if err := e.statement(statement); err != nil {
			if fault, ok := errors.AsType[*diag.Error](err); ok && fault.Pos == 0 {
				fault.Pos = statement.Origin().Pos
			}
			return script.Locate(err)
		}
	}
	return nil
}

// String is the whole script.
func (e *Exporter) String() string {
	var script strings.Builder
	for _, statement := range e.Statements {
		script.WriteString(statement.SQL + ";\n")
	}
	return script.String()
}

func (e *Exporter) noteTargets(statement ast.Statement) {
	switch statement := statement.(type) {
	case *ast.Use:
		if !statement.Modules {
			e.settings.Database = statement.Database.Name
		}
	case *ast.Insert:
		e.written[strings.ToLower(e.fullName(statement.Table))] = true
	case *ast.CreateTable:
		if statement.As != nil {
			e.written[strings.ToLower(e.fullName(statement.Name))] = true
		}
	case *ast.StatementSet:
		for _, insert := range statement.Inserts {
			e.noteTargets(insert)
		}
	case *ast.Explain:
		e.noteTargets(statement.Statement)
	}
}

func (e *Exporter) statement(node ast.Statement) error {
	switch node := node.(type) {
	case *ast.CreateTable:
		return e.createTable(node)
	case *ast.CreateView:
		return e.createView(node)
	case *ast.Alter:
		return e.alter(node)
	case *ast.CreateDatabase:
		e.databases.claim(node.Name.Name)
		return nil
	case *ast.Use:
		return e.use(node)
	case *ast.CreateFunction:
		return e.createFunction(node)
	case *ast.Drop:
		if node.Kind == ast.FunctionObject {
			return e.dropFunction(node)
		}
		return e.drop(node)
	case *ast.Set:
		return e.set(node)
	case *ast.Reset:
		return e.reset(node)
	case *ast.Explain:
		return e.explain(node)
	case *ast.QueryStatement:
		return e.run(e.query(node))
	case *ast.Insert:
		return e.runJob(node)
	case *ast.StatementSet:
		return e.runJob(node.Inserts...)
	case *ast.Show, *ast.ShowCreate, *ast.ShowCurrent, *ast.Describe, *ast.Analyze:
		e.warn("%s is left out: it is about this engine's catalog", verb(node))
		return nil
	case *ast.ExplainWhy:
		e.warn("EXPLAIN WHY is left out: Flink has no such statement")
		return nil
	case *ast.Declare, *ast.Fetch, *ast.Close:
		return diag.Errorf(0, "Flink has no cursors, so %s cannot be exported", verb(node)).
			WithHint("write the query as a SELECT, which gives its changes")
	default:
		return diag.Errorf(0, "Flink has no stored tables, so %s cannot be exported", verb(node))
	}
}

// verb names a statement by its first word.
func verb(node ast.Statement) string {
	if _, ok := node.(*ast.CreateIndex); ok {
		return "CREATE INDEX"
	}
	text := node.Origin().Text
	return strings.ToUpper(text[:len(text)-len(strings.TrimLeftFunc(text, isLetter))])
}

func isLetter(r rune) bool { return r|0x20 >= 'a' && r|0x20 <= 'z' }

func (e *Exporter) planner() *planner.Planner {
	current := e.settings
	current.Emit = settings.EmitChangelog
	return &planner.Planner{Catalog: &e.catalog, Settings: &current, Function: e.definedFunction}
}

func (e *Exporter) command(format string, args ...any) {
	e.Statements = append(e.Statements, Statement{SQL: fmt.Sprintf(format, args...)})
}

// run adds a query or a job. Here those run one after another, and Flink must be told to do the same.
func (e *Exporter) run(statement Statement, err error) error {
	if err != nil {
		return err
	}
	first := slices.IndexFunc(e.Statements, func(s Statement) bool { return s.Kind == Job || s.Kind == Wait })
	if first >= 0 && e.Statements[first].Kind == Job {
		e.Statements = slices.Insert(e.Statements, first, Statement{SQL: setSQL(syncKey, "true"), Kind: Wait})
	}
	e.Statements = append(e.Statements, statement)
	return nil
}

func (e *Exporter) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(e.Warnings, warning) {
		e.Warnings = append(e.Warnings, warning)
	}
}
