package engine

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

func (st *statement) drop(node *ast.Drop) error {
	st.noteLogTables()
	switch node.Kind {
	case ast.IndexObject:
		return st.dropIndex(node)
	case ast.DatabaseObject:
		return st.dropDatabase(node)
	case ast.FunctionObject:
		return st.dropFunction(node)
	case ast.JobObject:
		if err := st.refuseInTransaction(node.Pos, "DROP JOB"); err != nil {
			return err
		}
		return st.db.background.drop(node)
	}
	object, err := st.names.object(node.Name)
	if err == nil && node.Temporary && object.Owner == catalog.Shared {
		err = diag.WrongObjectType.Errorf(node.Name.Pos, "%s is not temporary", object)
	}
	switch {
	case err != nil && node.IfExists:
		return nil
	case err != nil:
		return err
	case isView(node.Kind) != isView(object.Kind):
		return diag.WrongObjectType.Errorf(node.Name.Pos,
			"%s is a %s", object.Name, strings.ToLower(string(object.Kind))).
			WithHint("write DROP %s %s", object.Kind, object.Name)
	}
	return st.remove(object, node.Name.Pos, node.Cascade)
}

// remove drops an object, and with cascade the views that read it, which fails their cursors. Without,
// a materialized view or a cursor is in the way; a plain view, as in Flink, is only left without its input.
func (st *statement) remove(object *catalog.Object, pos diag.Pos, cascade bool) error {
	readers := st.tx.Catalog().Readers(object)
	if cascade {
		st.tx.Drop(append(readers, object)...)
		return nil
	}
	if at := slices.IndexFunc(readers, (*catalog.Object).IsMaterialized); at >= 0 {
		return diag.DependentObjects.Errorf(pos, "%s is read by %s", object, readers[at]).
			WithHint("drop that first, or drop both with DROP %s %s CASCADE", object.Kind, object.Name)
	}
	if name, found := st.db.storage.CursorOn(object.ID); found {
		return diag.ObjectInUse.Errorf(pos, "%s is read by cursor %s", object, name).WithHint("CLOSE %s first", name)
	}
	st.tx.Drop(object)
	return nil
}
