package engine

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

func (st *statement) drop(node *ast.Drop) error {
	switch node.Kind {
	case ast.IndexObject:
		return st.dropIndex(node)
	case ast.JobObject:
		return st.db.jobs.Drop(node)
	}
	object, err := st.names.object(node.Name)
	if err == nil && node.Temporary && object.Owner == catalog.Shared {
		err = diag.Errorf(node.Name.Pos, "%s is not temporary", object)
	}
	switch {
	case err != nil && node.IfExists:
		return nil
	case err != nil:
		return err
	case isView(node.Kind) != isView(object.Kind):
		return diag.Errorf(node.Name.Pos, "%s is a %s", object.Name, strings.ToLower(string(object.Kind))).
			WithHint("write DROP %s %s", object.Kind, object.Name)
	}
	return st.write(func(tx *transaction) error { return tx.remove(object, node.Name.Pos, node.Cascade) })
}

// remove drops an object, and with cascade the views that read it, which fails their cursors. Without,
// a materialized view or a cursor is in the way; a plain view, as in Flink, is only left without its input.
func (tx *transaction) remove(object *catalog.Object, pos diag.Pos, cascade bool) error {
	tx.edit.Drop = append(tx.edit.Drop, object)
	readers := tx.db.catalog.Readers(object)
	if cascade {
		tx.edit.Drop = append(tx.edit.Drop, readers...)
		return nil
	}
	for _, reader := range readers {
		if reader.Upkeep != nil {
			return diag.Errorf(pos, "%s is read by %s", object, reader).
				WithHint("drop that first, or drop both with DROP %s %s CASCADE", object.Kind, object.Name)
		}
	}
	for _, c := range tx.db.cursors {
		if c.failure == nil && slices.Contains(c.reads, object.ID) {
			return diag.Errorf(pos, "%s is read by cursor %s", object, c.name).WithHint("CLOSE %s first", c.name)
		}
	}
	return nil
}
