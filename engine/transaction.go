package engine

import (
	"errors"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// transaction is what one statement changes: rows, the views over them and the catalog, all in one
// commit. Changes reach views only once the statement itself has succeeded, and cursors only once it
// has committed, so that neither ever has anything to take back.
type transaction struct {
	*statement
	edit    catalog.Edit
	touched []*relation
	// changes has the changelog of each touched relation that a view or cursor reads, inputs first.
	changes []changeLog
	scratch *state.Scope
	// failures are the warnings to give if the transaction commits.
	failures []string
}

type changeLog struct {
	of   catalog.ID
	rows *state.Spool
}

// write runs body in a transaction, and commits it unless body fails.
func (st *statement) write(body func(*transaction) error) (err error) {
	tx := &transaction{statement: st, scratch: st.db.store.NewScope()}
	committed := false
	defer func() { // deferred, to cover a panic too
		if !committed {
			err = errors.Join(err, tx.rollBack())
		}
		err = errors.Join(err, tx.scratch.Close())
	}()
	if err := body(tx); err != nil {
		return err
	}
	if err := tx.updateViews(); err != nil {
		return err
	}
	if err := tx.commit(); err != nil {
		return err
	}
	committed = true
	for _, failure := range tx.failures {
		st.db.notifier.Warnf("%s", failure)
	}
	for _, object := range tx.edit.Drop {
		err = errors.Join(err, st.db.relation(object).stopUpkeep())
		delete(st.db.relations, object.ID)
	}
	tx.updateCursors()
	st.db.startPolling()
	return err
}

func (tx *transaction) commit() error {
	if err := tx.ctx.Err(); err != nil {
		return err
	}
	for _, r := range tx.touched {
		tx.edit.Scopes = append(tx.edit.Scopes, r.scope)
	}
	if len(tx.edit.Scopes)+len(tx.edit.Put)+len(tx.edit.Drop) == 0 {
		return nil
	}
	return tx.db.catalog.Commit(tx.edit)
}

func (tx *transaction) rollBack() (err error) {
	tx.changed = 0
	for _, r := range tx.touched {
		err = errors.Join(err, r.rollBack())
		if kept := tx.db.catalog.Owned(r.object.Owner, r.object.Name); kept == nil || kept.ID != r.object.ID {
			delete(tx.db.relations, r.object.ID) // it was being created
			err = errors.Join(err, r.scope.Close())
		}
	}
	return err
}

// touch opens a relation's rows for writing.
func (tx *transaction) touch(r *relation, table *schema.Table) error {
	if err := r.open(tx.db.store, table); err != nil {
		return err
	}
	if !slices.Contains(tx.touched, r) {
		tx.touched = append(tx.touched, r)
	}
	return nil
}

// untouch leaves a relation out of the commit.
func (tx *transaction) untouch(r *relation) {
	tx.touched = slices.DeleteFunc(tx.touched, func(other *relation) bool { return other == r })
}

// changesOf returns where a relation's changes go, or nil if nothing reads them.
func (tx *transaction) changesOf(r *relation) vector.Emit {
	id := r.object.ID
	isRead := slices.ContainsFunc(tx.db.cursors, func(c *cursor) bool { return c.failure == nil && slices.Contains(c.reads, id) }) ||
		slices.ContainsFunc(tx.db.catalog.MaterializedViews(), func(view *catalog.Object) bool { return slices.Contains(view.Reads, id) })
	if !isRead {
		return nil
	}
	log := changeLog{of: id, rows: tx.scratch.NewSpool(state.SpoolOptions{})}
	tx.changes = append(tx.changes, log)
	return log.rows.Append
}

// changesAny reports whether the transaction has changed a row of any of the given objects.
func (tx *transaction) changesAny(ids []catalog.ID) bool {
	return slices.ContainsFunc(tx.changes, func(log changeLog) bool { return log.rows.Rows() > 0 && slices.Contains(ids, log.of) })
}

// failedInput returns a view among the given objects that has failed in this transaction, or nil.
func (tx *transaction) failedInput(ids []catalog.ID) *catalog.Object {
	for _, object := range tx.edit.Put {
		if object.Upkeep != nil && object.Upkeep.Failure != "" && slices.Contains(ids, object.ID) {
			return object
		}
	}
	return nil
}
