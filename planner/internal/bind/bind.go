// Package bind resolves a statement's names and types, and says what it means as a tree of plan nodes.
//
// A query block becomes, from the bottom: its FROM clause, WHERE, grouping, HAVING, window functions,
// QUALIFY, the select list, DISTINCT, ORDER BY and LIMIT. Views and CTEs are expanded at each use. Subqueries
// become joins as they are met (subquery.go), so no later stage knows of them.
package bind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

// Limits of a statement.
const (
	maxNesting = 1000
	maxColumns = 10_000
	// maxExpansion bounds the columns and expression parts made by repeating what was written once.
	// Views, CTEs and subqueries can double a plan at each level.
	maxExpansion = 2_000_000
	// nodeSize is how much of that a node takes, besides its columns.
	nodeSize = 20
)

// Catalog is planner.Catalog.
type Catalog interface {
	Table(name string) (*schema.Table, error)
	ViewQuery(view *schema.Table) (*ast.Query, error)
	Names() []string
}

// Binder binds one statement.
type Binder struct {
	// Generic, Admit, FilesIn, Function and Macros are those of planner.Planner.
	Generic  bool
	Admit    func([]connector.Option) error
	FilesIn  string
	Function func(name string) (*ast.CreateFunction, error)
	Macros   func(name string) *expr.Macro

	ctx     context.Context
	catalog Catalog
	args    []expr.Argument
	env     expr.Env
	newCall func(name string, args ...expr.Expr) (expr.Expr, error)
	// database is the current one or, within a view, the one that was current when that was made.
	database string
	// memoryLimit bounds the records that are read to infer columns.
	memoryLimit int64

	ids   plan.IDs
	times map[expr.ColumnID]plan.TimeKind
	// origins has the columns that are those of a table or a view, perhaps renamed.
	origins map[expr.ColumnID]schema.Origin
	// expected has the type that each parameter's place asks for, where one does.
	expected map[*ast.Param]types.Type
	// unnamed has, for each name such as EXPR$1, the texts of the select items that Flink would call so.
	unnamed map[string]map[string]bool
	// alone has the items of a statement that is only a select list.
	alone map[ast.Expr]bool
	// made holds the tables of files and of OPTIONS hints, so that each is one source however often it is named.
	made map[string]*schema.Table
	// sources are those of every FROM clause so far, the inner ones first.
	sources   []*source
	reads     []*schema.Table
	warnings  []string
	openViews []*schema.Table
	// openFunctions has the names of those whose bodies are being bound.
	openFunctions []string
	// defining is the view that the statement defines, or nil.
	defining   *schema.Table
	scans      int
	recursions int
	nesting    int
	expansion  int
	// format1 binds as storage format 1 did: an inferred collection is a STRING, and an aggregate has no TTL.
	format1 bool
}

// Statement is a bound query, or the rows that a statement writes. See planner.Plan.
type Statement struct {
	Root     plan.Node
	IDs      *plan.IDs
	Columns  []types.Field
	Origins  []schema.Origin
	Warnings []string
	Reads    []*schema.Table
	Target   *schema.Table
	Metadata []string
	Arbiters []schema.Index
}

// New returns a binder. Its context bounds the reading of files whose columns are inferred.
func New(ctx context.Context, catalog Catalog, args []expr.Argument, session *settings.Settings) *Binder {
	b := &Binder{
		ctx: ctx, catalog: catalog, args: args, env: expr.Env{TimeZone: session.TimeZone}, newCall: expr.NewCall,
		memoryLimit: session.MemoryLimit, times: map[expr.ColumnID]plan.TimeKind{}, made: map[string]*schema.Table{},
		expected: map[*ast.Param]types.Type{}, origins: map[expr.ColumnID]schema.Origin{}, database: session.Database,
	}
	if session.Format1 {
		b.newCall, b.format1 = expr.NewFormat1Call, true
	}
	return b
}

// Query binds a query.
func (b *Binder) Query(query *ast.Query) (*Statement, error) {
	b.alone = itemsComputedOnce(query)
	root, err := b.rootScope().query(query)
	if err == nil {
		root, err = b.showResult(root)
	}
	if err != nil {
		return nil, err
	}
	return b.statement(root, nil), nil
}

func (b *Binder) statement(root plan.Node, target *schema.Table) *Statement {
	statement := &Statement{Root: root, IDs: &b.ids, Warnings: b.warnings, Reads: b.reads, Target: target}
	for _, column := range root.Columns() {
		statement.Columns = append(statement.Columns, types.Field{Name: column.Name, Type: column.Of})
		statement.Origins = append(statement.Origins, b.origins[column.ID])
	}
	return statement
}

func (b *Binder) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(b.warnings, warning) {
		b.warnings = append(b.warnings, warning)
	}
}

// expand accounts for size more columns or expression parts.
func (b *Binder) expand(pos diag.Pos, size int) error {
	if b.expansion += size; b.expansion > maxExpansion {
		return diag.Errorf(pos, "the query is too large once its views, CTEs and subqueries are written out").
			WithHint("keep a part that is used many times in a table, with CREATE TABLE ... AS")
	}
	return nil
}

// repeat accounts for using e so many times more.
func (b *Binder) repeat(pos diag.Pos, e expr.Expr, times int) error {
	arguments := -1
	expr.Walk(e, func(expr.Expr) bool { arguments++; return true })
	return b.expand(pos, arguments*times)
}

func checkWidth(pos diag.Pos, columns int) error {
	if columns > maxColumns {
		return diag.Errorf(pos, "%d columns are too many: the limit is %d", columns, maxColumns)
	}
	return nil
}

// at gives a position to an error that has none.
func at(pos diag.Pos, err error) error {
	var located *diag.Error
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
	case !errors.As(err, &located):
		return diag.Errorf(pos, "%v", err)
	case located.Pos == 0:
		located.Pos = pos
	}
	return err
}

// count spells "1 column" or "2 columns".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// list joins the first few names, for a hint.
func list(names []string) string {
	const mostShown = 12
	if len(names) > mostShown {
		return strings.Join(names[:mostShown], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}
