package export

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/sql"
)

// object is a table or a view, as the script has declared it and as Flink has been told of it.
type object struct {
	table *schema.Table
	// name is what Flink knows it by.
	name      string
	temporary bool
	// unnamed is set for a file in FROM, and for a table that an OPTIONS hint has changed.
	unnamed bool
	// declaration is a table's, with any inferred columns spelled out. View and query are a view's.
	declaration *ast.CreateTable
	view        *ast.CreateView
	query       *ast.Query
	signature   catalog.Signature
	// headerColumn, for files with a header, names the extra column that is true of that row.
	headerColumn string
	// keyed is set if Flink has been told of the primary key.
	keyed bool
}

// scriptCatalog holds the objects that have not been dropped. It implements planner.Catalog.
type scriptCatalog struct{ objects []*object }

func (c *scriptCatalog) find(test func(*object) bool) *object {
	if i := slices.IndexFunc(c.objects, test); i >= 0 {
		return c.objects[i]
	}
	return nil
}

func (c *scriptCatalog) owned(name string, temporary bool) *object {
	return c.find(func(o *object) bool {
		return !o.unnamed && o.temporary == temporary && strings.EqualFold(o.table.Name, name)
	})
}

// named finds an object, a temporary one first.
func (c *scriptCatalog) named(name string) *object {
	if found := c.owned(name, true); found != nil {
		return found
	}
	return c.owned(name, false)
}

func (c *scriptCatalog) of(table *schema.Table) *object {
	return c.find(func(o *object) bool { return o.table == table })
}

// uses reports whether Flink knows something by that name.
func (c *scriptCatalog) uses(name string) bool {
	return c.find(func(o *object) bool { return strings.EqualFold(o.name, name) }) != nil
}

func (c *scriptCatalog) Table(name string) (*schema.Table, error) {
	if found := c.named(name); found != nil {
		return found.table, nil
	}
	return nil, nil
}

func (c *scriptCatalog) ViewQuery(view *schema.Table) (*ast.Query, error) {
	return c.of(view).query, nil
}

func (c *scriptCatalog) Names() (names []string) {
	for _, o := range c.objects {
		if !o.unnamed {
			names = append(names, o.table.Name)
		}
	}
	return names
}

func (e *Exporter) createTable(node *ast.CreateTable) error {
	if err := e.checkDatabase(node.Name.Pos, node.Name.Database); err != nil {
		return err
	}
	if node.Like != nil {
		base := e.catalog.named(e.fullName(node.Like.Table))
		if base == nil || base.declaration == nil {
			return diag.Errorf(node.Like.Table.Pos, "there is no table or stream named %q", node.Like.Table.Name)
		}
		node = sql.Inherit(node, base.declaration)
	}
	if node.IfNotExists && e.catalog.owned(e.fullName(node.Name), node.Temporary) != nil {
		return nil
	}
	if len(node.Options) == 0 {
		return diag.Errorf(node.Name.Pos, "%s is a stored table, and Flink stores none", node.Name.Name).
			WithHint("keep its rows in a file or a topic, and declare that in a WITH clause")
	}
	table, err := e.planner().Table(e.ctx, node)
	if err != nil {
		return err
	}
	described := catalog.NewTable(node, table)
	o := &object{
		table: table, temporary: node.Temporary, declaration: described.Spelled(node), signature: described.Signature,
	}
	if isNew, err := e.claimName(o, node.Name.Pos, node.OrReplace); !isNew {
		return err
	}
	if err := e.declareTable(o, node.Name.Pos); err != nil || node.As == nil {
		return err
	}
	columns := e.planner().FilledColumns(e.ctx, table, node.As)
	return e.run(e.job(&ast.Insert{Source: node.Source, Table: node.Name, Columns: columns, Query: node.As}))
}

func (e *Exporter) createView(node *ast.CreateView) error {
	if err := e.checkDatabase(node.Name.Pos, node.Name.Database); err != nil {
		return err
	}
	if node.Materialized {
		return diag.Errorf(node.Name.Pos, "%s is a materialized view, and Flink stores none", node.Name.Name).
			WithHint("make it a plain view, or INSERT its query into a table that has a connector")
	}
	if node.IfNotExists && e.catalog.owned(e.fullName(node.Name), node.Temporary) != nil {
		return nil
	}
	view, _, err := e.planner().View(e.ctx, node)
	if err != nil {
		return err
	}
	described, err := catalog.NewView(node, view)
	if err != nil {
		return err
	}
	o := &object{table: view, temporary: node.Temporary, view: node, query: node.Query, signature: described.Signature}
	if isNew, err := e.claimName(o, node.Name.Pos, node.OrReplace); !isNew {
		return err
	}
	e.catalog.objects = append(e.catalog.objects, o)
	return e.declareView(o)
}

// claimName names a new object, and drops what it replaces. It reports false for one that is there already.
func (e *Exporter) claimName(o *object, pos diag.Pos, replace bool) (isNew bool, err error) {
	switch old := e.catalog.owned(o.table.Name, o.temporary); {
	case old == nil:
	case replace:
		e.remove(old)
	case slices.Equal(old.signature, o.signature):
		return false, nil
	default:
		return false, diag.Errorf(pos, "%s already exists with another definition", old.table.Name).
			WithHint("drop it first")
	}
	o.name = uniqueName(o.table.Name, e.catalog.uses)
	return true, nil
}

func (e *Exporter) drop(node *ast.Drop) error {
	if node.Kind == ast.DatabaseObject {
		return e.dropDatabase(node)
	}
	if node.Kind == ast.JobObject || node.Kind == ast.IndexObject {
		e.warn("DROP %s is left out: it is about this engine's database", node.Kind)
		return nil
	}
	if found := e.catalog.named(e.fullName(node.Name)); found != nil {
		e.remove(found)
	} else if !node.IfExists {
		return diag.Errorf(node.Name.Pos, "there is no table, stream or view named %q", node.Name.Name).
			Suggest(node.Name.Name, e.catalog.Names())
	}
	return nil
}

func (e *Exporter) remove(o *object) {
	e.catalog.objects = slices.DeleteFunc(e.catalog.objects, func(other *object) bool { return other == o })
	if o.query != nil {
		e.command("DROP %s IF EXISTS %s", o.kind("VIEW"), quoteName(o.name))
	} else {
		e.command("DROP %s %s", o.kind("TABLE"), quoteName(o.name))
	}
}

func (o *object) kind(word string) string {
	if o.temporary {
		return "TEMPORARY " + word
	}
	return word
}
