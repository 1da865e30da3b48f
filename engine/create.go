package engine

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/sql"
)

// creation is what CREATE TABLE and CREATE VIEW have in common.
type creation struct {
	name      ast.Ident // in full
	owner     catalog.Owner
	orReplace bool
	// old is what has the name now, or nil.
	old *catalog.Object
}

func (st *statement) newCreation(name ast.Ident, temporary, orReplace bool) creation {
	name = ast.Ident{Pos: name.Pos, Name: name.In(st.settings.Database)}
	c := creation{name: name, orReplace: orReplace}
	if temporary {
		c.owner = st.session.owner
	}
	c.old = st.names.catalog.Owned(c.owner, name.Name)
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
	if c.old.SQL == object.SQL && !object.Redacted {
		return nil
	}
	return st.put(c.old.Respelled(object))
}

// add puts a new object in the catalog.
func (st *statement) add(c creation, object *catalog.Object) error {
	if err := st.makeRoom(c, object); err != nil {
		return err
	}
	return st.put(object)
}

// makeRoom gives a new object its identity, and drops the one that it replaces.
func (st *statement) makeRoom(c creation, object *catalog.Object) error {
	if err := st.checkFree(c, object); err != nil {
		return err
	}
	if st.tx.Catalog().Owned(c.owner, c.name.Name) != c.old {
		return storage.ErrReplan // the statement has waited for a view, and moved to a later snapshot
	}
	object.ID, object.Owner = st.names.catalog.NewID(), c.owner
	if c.old == nil {
		return nil
	}
	return st.remove(c.old, c.name.Pos, false)
}

func (st *statement) checkFree(c creation, object *catalog.Object) error {
	if c.old == nil || c.orReplace && isView(c.old.Kind) == isView(object.Kind) || st.replacesOnChange(c, object) {
		return nil
	}
	if object.External && slices.Equal(c.old.Original, object.Signature) {
		st.notifier.Noticef("%s had been altered, and is now as it was first declared", c.old)
		return nil
	}
	drop := "DROP " + string(c.old.Kind) + " " + c.old.Name
	if c.comparable(object) {
		return diag.DuplicateTable.Errorf(c.name.Pos,
			"%s already exists with another definition:%s", c.old, c.old.Signature.Difference(object.Signature)).
			WithHint("declare it as it was, or %s first", drop)
	}
	return diag.DuplicateTable.Errorf(c.name.Pos, "%s already exists", c.old).
		WithHint("write IF NOT EXISTS to keep it, or %s first", drop)
}

// createTableLike declares a table that spells out all it takes from another, and so outlasts that.
func (st *statement) createTableLike(node *ast.CreateTable) error {
	name := node.Like.Table
	object, err := st.names.object(name)
	if err != nil {
		return err
	}
	if isView(object.Kind) {
		return diag.WrongObjectType.Errorf(name.Pos, "LIKE needs a table or a stream, not %s", object).
			WithHint("write AS SELECT * FROM %s", name.Name)
	}
	base, err := declarationOf[*ast.CreateTable](object)
	if err != nil {
		return diag.Errorf(name.Pos, "%s: %v", object, err)
	}
	return st.createTable(sql.Inherit(node, object.Spelled(base)))
}

func (st *statement) createTable(written *ast.CreateTable) (err error) {
	node := new(*written)
	node.Name, err = st.names.qualify(node.Name)
	if err != nil {
		return err
	}
	if node.Like != nil {
		return st.createTableLike(node)
	}
	c := st.newCreation(node.Name, node.Temporary, node.OrReplace)
	if c.old != nil && node.IfNotExists && (!c.old.External || len(node.Options) == 0) {
		return nil
	}
	if repeated := st.repeatedTable(c, node); repeated != nil {
		if err := st.redeclare(c, repeated); err != nil || node.As == nil {
			return err
		}
		return st.fillByJob(node)
	}
	if c.old != nil && node.IfNotExists {
		return nil
	}
	table, err := st.planner().Table(st.ctx, node)
	if err != nil {
		return err
	}
	object := catalog.NewTable(node, table)
	if node.As == nil {
		return st.add(c, object)
	}
	planned, err := st.planner().Fill(st.ctx, table, node.As)
	if err != nil {
		return err
	}
	if object.External {
		if err := st.add(c, object); err != nil {
			return err
		}
		return st.fillByJob(node)
	}
	st.warn(planned)
	// The query may read the table that is being replaced.
	r, err := st.names.newRun(queryName, planned)
	if err != nil {
		return err
	}
	defer r.DropSnapshots()
	if err := st.add(c, object); err != nil {
		return err
	}
	return r.Complete(st.ctx, st.writerOf(object, table).insert)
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
	table, err := stored.BindTable(st.ctx, st.planner(), declaration, c.old)
	if err != nil {
		return nil // and the error is met again when node is bound as a new table
	}
	if object := catalog.NewTable(node, table); c.repeats(object) {
		return object
	}
	return nil
}

// fillByJob commits the table of a CREATE TABLE .. WITH .. AS, and then starts or resumes its job.
func (st *statement) fillByJob(node *ast.CreateTable) error {
	if err := cmp.Or(st.refuseInTransaction(node.Pos, "a job"), st.commit()); err != nil {
		return err
	}
	st.release()
	tx := st.db.storage.Begin(st.notifier, false)
	defer tx.Close()
	st.use(tx, tx.Close)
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
