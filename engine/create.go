package engine

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

// creation is what CREATE TABLE and CREATE VIEW have in common.
type creation struct {
	node      ast.Statement
	name      ast.Ident
	owner     catalog.Owner
	orReplace bool
	// old is what has the name now, or nil.
	old *catalog.Object
}

func (st *statement) newCreation(node ast.Statement, name ast.Ident, temporary, orReplace bool) creation {
	c := creation{node: node, name: name, orReplace: orReplace}
	if temporary {
		c.owner = st.session.owner
	}
	c.old = st.db.catalog.Owned(c.owner, name.Name)
	return c
}

// repeats reports whether object is what is there already, so that a script can be run again. A stored
// table is never that: the INSERTs that follow it would be repeated too.
func (c creation) repeats(object *catalog.Object) bool {
	return c.comparable(object) && slices.Equal(c.old.Signature, object.Signature)
}

func (c creation) comparable(object *catalog.Object) bool {
	return c.old != nil && (c.old.External && object.External || isView(c.old.Kind) && isView(object.Kind))
}

func isView(kind ast.ObjectKind) bool {
	return kind == ast.ViewObject || kind == ast.MaterializedViewObject
}

// redeclare takes from a repeated declaration what may differ in it: addresses and credentials.
func (st *statement) redeclare(c creation, object *catalog.Object) error {
	r := st.db.relation(c.old)
	r.declaration, r.table = c.node, nil
	if c.old.SQL == object.SQL {
		return nil
	}
	respelled := c.old.Clone()
	respelled.SQL, respelled.Redacted = object.SQL, object.Redacted
	return st.db.catalog.Commit(catalog.Edit{Put: []*catalog.Object{respelled}})
}

// add puts a new object in the catalog. populate, unless nil, gives it its first rows.
func (st *statement) add(c creation, object *catalog.Object, populate func(*transaction, *relation) error) error {
	if err := st.checkFree(c, object); err != nil {
		return err
	}
	object.ID, object.Owner = st.db.catalog.NewID(), c.owner
	return st.write(func(tx *transaction) error {
		if c.old != nil {
			if err := tx.remove(c.old, c.name.Pos, false); err != nil {
				return err
			}
		}
		r := st.db.relation(object)
		r.declaration = c.node
		if tx.edit.Put = append(tx.edit.Put, object); populate == nil {
			return nil
		}
		return populate(tx, r)
	})
}

func (st *statement) checkFree(c creation, object *catalog.Object) error {
	if c.old == nil || c.orReplace && isView(c.old.Kind) == isView(object.Kind) || st.replacesOnChange(c, object) {
		return nil
	}
	drop := "DROP " + string(c.old.Kind) + " " + c.old.Name
	if c.comparable(object) {
		return diag.Errorf(c.name.Pos, "%s already exists with another definition:%s", c.old, c.old.Signature.Difference(object.Signature)).
			WithHint("declare it as it was, or %s first", drop)
	}
	return diag.Errorf(c.name.Pos, "%s already exists", c.old).WithHint("write IF NOT EXISTS to keep it, or %s first", drop)
}

// createTableLike declares a table that spells out all it takes from another, and so outlasts that.
func (st *statement) createTableLike(node *ast.CreateTable) error {
	name := node.Like.Table
	object, err := st.names.object(name)
	if err != nil {
		return err
	}
	if isView(object.Kind) {
		return diag.Errorf(name.Pos, "LIKE needs a table or a stream, not %s", object).WithHint("write AS SELECT * FROM %s", name.Name)
	}
	base, err := declarationOf[*ast.CreateTable](st.db.relation(object))
	if err != nil {
		return diag.Errorf(name.Pos, "%s: %v", object, err)
	}
	return st.createTable(sql.Inherit(node, object.Spelled(base)))
}

func (st *statement) createTable(node *ast.CreateTable) error {
	if node.Like != nil {
		return st.createTableLike(node)
	}
	c := st.newCreation(node, node.Name, node.Temporary, node.OrReplace)
	if c.old != nil && node.IfNotExists && (!c.old.External || len(node.Options) == 0) {
		return nil
	}
	if repeated := st.repeatedTable(c, node); repeated != nil {
		if err := st.redeclare(c, repeated); err != nil || node.As == nil {
			return err
		}
		return st.resumeFilling(node)
	}
	if c.old != nil && node.IfNotExists {
		return nil
	}
	table, err := st.planner().Table(st.ctx, node)
	if err != nil {
		return err
	}
	object, filling := catalog.NewTable(node, table), job.Insert{Source: node.Origin()}
	if node.As != nil {
		if filling.Plan, err = st.warned(st.planner().Fill(st.ctx, table, node.As)); err != nil {
			return err
		}
	}
	if object.External {
		if err := st.add(c, object, nil); err != nil || node.As == nil {
			return err
		}
		return st.runJob([]job.Insert{filling})
	}
	return st.add(c, object, func(tx *transaction, r *relation) error {
		if err := tx.createRows(r, table); err != nil || node.As == nil {
			return err
		}
		return tx.fill(r, filling)
	})
}

// repeatedTable returns the object that node declares, if that is the connector table already there.
// Inferred columns are not inferred again, since the files may have grown or gone; OR REPLACE does that.
func (st *statement) repeatedTable(c creation, node *ast.CreateTable) *catalog.Object {
	if c.old == nil || !c.old.External || c.old.Inferred && c.orReplace {
		return nil
	}
	declaration := node
	if c.old.Inferred {
		declaration = c.old.Spelled(node)
	}
	table, err := st.planner().Table(st.ctx, declaration)
	if err != nil {
		return nil // and the error is met again when node is bound as a new table
	}
	if object := catalog.NewTable(node, table); c.repeats(object) {
		return object
	}
	return nil
}

// resumeFilling runs the job of a repeated CREATE TABLE .. WITH .. AS.
func (st *statement) resumeFilling(node *ast.CreateTable) error {
	table, err := st.names.lookUp(node.Name)
	if err != nil {
		return err
	}
	planned, err := st.warned(st.planner().Fill(st.ctx, table, node.As))
	if err != nil {
		return err
	}
	return st.runJob([]job.Insert{{Plan: planned, Source: node.Origin()}})
}

func (st *statement) createView(node *ast.CreateView) error {
	c := st.newCreation(node, node.Name, node.Temporary, node.OrReplace)
	if c.old != nil && node.IfNotExists && !c.old.Redacted {
		return nil
	}
	if node.Params > 0 {
		return diag.Errorf(node.Pos, "a view cannot have a ? in it, because its query is kept as text")
	}
	view, reads, err := st.planner().View(st.ctx, node)
	if err != nil {
		return err
	}
	object, err := catalog.NewView(node, view)
	switch {
	case err != nil:
		return err
	case c.repeats(object) && (!c.orReplace || c.old.Upkeep == nil || c.old.Upkeep.Failure == ""):
		return st.redeclare(c, object)
	case c.old != nil && node.IfNotExists:
		return nil
	}
	if object.Reads, err = st.viewInputs(c, node, reads); err != nil {
		return err
	}
	if !node.Materialized {
		return st.add(c, object, nil)
	}
	planned, err := st.warned(st.planner().Continuous(st.ctx, node.Query))
	if err != nil {
		return err
	}
	object.Upkeep = st.upkeepOf(planned)
	return st.add(c, object, func(tx *transaction, r *relation) error { return tx.populateView(r, planned) })
}

func (st *statement) upkeepOf(planned *planner.Plan) *catalog.Upkeep {
	upkeep := &catalog.Upkeep{Settings: st.settings.QueryValues(), Key: planned.Key}
	upkeep.Operators = run.OperatorsOf(planned.Root)
	upkeep.Endless = len(run.EndlessSources(planned.Root)) > 0
	return upkeep
}

// viewInputs checks what a new view reads, and returns the IDs of those that are in the catalog.
func (st *statement) viewInputs(c creation, node *ast.CreateView, reads []*schema.Table) (ids []catalog.ID, err error) {
	for _, table := range reads {
		input := st.names.relations[table]
		switch {
		case input == nil:
			continue
		case strings.EqualFold(table.Name, c.name.Name):
			return nil, diag.Errorf(c.name.Pos, "view %s would read itself", c.name.Name).WithHint("give it another name")
		case node.Materialized && input.object.Owner != catalog.Shared && c.owner == catalog.Shared:
			return nil, diag.Errorf(c.name.Pos, "materialized view %s would outlast %s, which is temporary", c.name.Name, input.object).
				WithHint("make both of them TEMPORARY, or neither")
		}
		ids = append(ids, input.object.ID)
	}
	return ids, nil
}
