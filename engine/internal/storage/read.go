package storage

import (
	"cmp"
	"context"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/state/tables"
)

// Await makes ready the stored objects that a statement has been planned with. It waits for the views
// among them that are catching up or may have recovered, and then moves to the newer snapshot if the
// transaction still can. It returns ErrReplan if the objects are not the same there.
func (tx *Transaction) Await(ctx context.Context, ids []catalog.ID) error {
	if tx.turn != nil {
		return nil
	}
	views := tx.viewsUnder(ids)
	waited := false
	for _, view := range views {
		e := tx.snapshot.entries[view.ID]
		if tx.pinned || !e.behind && !e.outdated {
			continue
		}
		waited = true
		if cause := tx.store.await(ctx, view, e.view, tx.notifier); cause != nil {
			return cmp.Or(ctx.Err(), tx.failureUnder(ids, view, cause))
		}
	}
	if waited {
		if err := tx.refreshFor(ids); err != nil {
			return err
		}
	}
	for _, view := range views {
		if e := tx.snapshot.entries[view.ID]; e.behind && e.failure == nil {
			tx.notifier.Warnf("%s has not caught up with its inputs, so it may lack their latest rows", view)
		}
	}
	return nil
}

// viewsUnder returns the materialized views among some objects, and those that they are computed from,
// each after its inputs.
func (tx *Transaction) viewsUnder(ids []catalog.ID) []*catalog.Object {
	var views []*catalog.Object
	for _, id := range ids {
		if object := tx.catalog.Get(id); object.Materialized != nil {
			views = append(views, object)
		}
	}
	return slices.DeleteFunc(tx.catalog.Lineage(views...), func(o *catalog.Object) bool { return !o.IsMaterialized() })
}

// failureUnder returns the error of the first of some objects that is computed from a failed view.
func (tx *Transaction) failureUnder(ids []catalog.ID, failed *catalog.Object, cause error) error {
	at := slices.IndexFunc(ids, func(id catalog.ID) bool {
		return slices.Contains(tx.catalog.Lineage(tx.catalog.Get(id)), failed)
	})
	return viewFailure(tx.catalog.Get(ids[at]), failed, cause)
}

// Read returns the rows of a stored object, or the error that is a view's result. Close them when done.
func (tx *Transaction) Read(ctx context.Context, id catalog.ID) (*tables.Snapshot, error) {
	tx.pinned = true
	object := tx.catalog.Get(id)
	if object.Materialized != nil {
		return tx.readView(ctx, object)
	}
	var rows *tables.Table
	var err error
	switch {
	case tx.turn != nil:
		rows, err = tx.turn.rowsOf(id)
	case tx.created[id] != nil || tx.forks[id] != nil:
		rows, err = tx.private(id)
	default:
		return tx.snapshot.read(id)
	}
	if err != nil {
		return nil, err
	}
	return rows.Snapshot()
}

// RowCount returns about how many rows a stored object has, if that is known.
func (tx *Transaction) RowCount(id catalog.ID) (rows int64, known bool) {
	if tx.snapshot == nil {
		return tx.store.RowCount(id)
	}
	if c := tx.created[id]; c != nil {
		return c.rows.Rows(), true
	}
	if f := tx.forks[id]; f != nil {
		return f.rows.Rows(), true
	}
	return tx.snapshot.rowCount(id)
}

// readView computes a view for this transaction alone if its published rows will not do. That cannot be
// done for a live view, whose inputs cannot be read again as they were.
func (tx *Transaction) readView(ctx context.Context, view *catalog.Object) (*tables.Snapshot, error) {
	_, redefined := tx.builds[view.ID]
	switch {
	case view.Materialized.Endless && redefined:
		return nil, diag.WrongObjectState.Errorf(0, "%s reads an endless input, so it starts at COMMIT", view)
	case !view.Materialized.Endless && slices.ContainsFunc(tx.catalog.Lineage(view), tx.differs):
		return tx.evaluate(ctx, view)
	case tx.forks[view.ID] != nil && tx.snapshot.failureOf(view.ID) == nil:
		return tx.forks[view.ID].rows.Snapshot()
	default:
		return tx.snapshot.read(view.ID)
	}
}

// differs reports whether an object may have other rows for the transaction than the snapshot shows.
func (tx *Transaction) differs(object *catalog.Object) bool {
	_, redefined := tx.builds[object.ID]
	return redefined || tx.written[object.ID] || tx.created[object.ID] != nil || tx.snapshot.entries[object.ID].outdated
}

func (tx *Transaction) evaluate(ctx context.Context, view *catalog.Object) (*tables.Snapshot, error) {
	if tx.evaluated[view.ID] == nil {
		read := func(id catalog.ID) (*tables.Snapshot, error) { return tx.Read(ctx, id) }
		built, err := tx.store.build(ctx, tx.catalog, view, read, tx.notifier)
		if err != nil {
			return nil, cmp.Or(ctx.Err(), viewFailure(view, view, err))
		}
		defer built.Discard()
		rows, err := built.content.rows.Snapshot()
		if err != nil {
			return nil, err
		}
		put(&tx.evaluated, view.ID, rows)
	}
	return tx.evaluated[view.ID].Retain(), nil
}

func (tx *Transaction) forgetEvaluated() {
	for _, rows := range tx.evaluated {
		rows.Close()
	}
	tx.evaluated = nil
}
