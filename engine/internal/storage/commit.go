package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/tables"
)

// Exclusively runs and commits the statement of an implicit transaction while no other writes. Body reads
// the latest rows and writes the tables themselves, so it cannot conflict and buffers nothing. The
// statement must have been planned with the given objects.
func (tx *Transaction) Exclusively(ctx context.Context, ids []catalog.ID, body func() error) error {
	if err := tx.Await(ctx, ids); err != nil {
		return err
	}
	readsViews := len(tx.viewsUnder(ids)) > 0
	return tx.store.submit(ctx, &request{alone: readsViews, notifier: tx.notifier, apply: func(t *turn) error {
		if err := tx.refreshFor(ids); err != nil {
			return err
		}
		tx.turn = t
		defer func() { tx.turn = nil }()
		return cmp.Or(body(), ctx.Err())
	}})
}

// Commit ends the transaction. It makes it durable, and returns once every view and cursor has seen it.
// It fails with SQLSTATE 40001 if another has changed the same rows or objects since the snapshot.
func (tx *Transaction) Commit(ctx context.Context) error {
	if !tx.Changed() {
		return nil
	}
	defer tx.Close()
	editsCatalog := tx.catalog != tx.snapshot.catalog
	return tx.store.submit(ctx, &request{alone: editsCatalog, notifier: tx.notifier, apply: func(t *turn) error {
		return tx.apply(ctx, t)
	}})
}

// Supersede runs a body that drops a stored table and copies its rows to a new one, so that no write comes in
// between. An implicit transaction keeps other writers waiting, and commits. An explicit one conflicts with them.
func (tx *Transaction) Supersede(ctx context.Context, table catalog.ID, body func() error) error {
	if tx.explicit {
		tx.superseded = append(tx.superseded, table)
		return body()
	}
	defer tx.Close()
	return tx.store.submit(ctx, &request{alone: true, notifier: tx.notifier, apply: func(t *turn) error {
		if err := tx.refreshFor([]catalog.ID{table}); err != nil {
			return err
		}
		if err := body(); err != nil {
			return err
		}
		return tx.apply(ctx, t)
	}})
}

// apply is the transaction's turn on the committer.
func (tx *Transaction) apply(ctx context.Context, t *turn) error {
	edit := tx.catalog.Since(tx.snapshot.catalog)
	if err := tx.checkCatalog(t.group.catalog, edit); err != nil {
		return err
	}
	if err := tx.checkRows(t); err != nil {
		return err
	}
	if err := tx.writeTables(ctx, t, edit); err != nil {
		return err
	}
	if tx.catalog != tx.snapshot.catalog {
		t.group.fault = tx.install(t.group, edit)
	}
	return nil
}

func conflict(format string, args ...any) error {
	return diag.SerializationFailure.Errorf(0, "the transaction conflicts with another, which "+format, args...).
		WithHint("nothing of it has been kept; run it again")
}

// checkCatalog makes sure that the objects that the transaction depends on are as it saw them.
func (tx *Transaction) checkCatalog(current *catalog.Catalog, edit catalog.Edit) error {
	for id := range tx.written {
		if current.Get(id) == nil {
			return conflict("has dropped %s", tx.snapshot.catalog.Get(id))
		}
	}
	for _, id := range tx.superseded {
		if table := tx.store.tables[id]; table != nil && table.writtenAt > tx.snapshot.epoch {
			return conflict("has written to %s", table.object)
		}
	}
	contested := current.Contested(tx.snapshot.catalog, edit)
	for _, build := range tx.builds {
		if build != nil && build.check() != nil {
			contested = build.object
		}
	}
	switch {
	case contested == nil:
		return nil
	case tx.explicit:
		return conflict("has changed %s, or a view or table that is tied to it", contested)
	default:
		return ErrReplan
	}
}

// eachWrite visits the journal's writes to the tables that the transaction has not dropped.
func (tx *Transaction) eachWrite(visit func(write) error) error {
	return tx.journal.each(func(w write) error {
		if tx.catalog.Get(w.table) == nil {
			return nil
		}
		return visit(w)
	})
}

// checkRows makes sure that each row that the transaction has replaced or deleted is as it saw it.
func (tx *Transaction) checkRows(t *turn) error {
	// seen has the snapshot's version of each table that another transaction has written since.
	seen := map[catalog.ID]*tables.Table{}
	for id := range tx.written {
		if !tx.explicit || tx.store.tables[id].writtenAt <= tx.snapshot.epoch {
			continue
		}
		f, err := tx.newFork(id)
		if err != nil {
			return err
		}
		defer f.scope.Close()
		seen[id] = f.rows
	}
	if len(seen) == 0 {
		return nil
	}
	return tx.eachWrite(func(w write) error {
		if seen[w.table] == nil {
			return nil
		}
		current, err := t.rowsOf(w.table)
		if err != nil {
			return err
		}
		same, err := w.findsSameRows(seen[w.table], current)
		if err == nil && !same {
			return conflict("has changed the same row of %s", tx.catalog.Get(w.table))
		}
		return err
	})
}

// findsSameRows reports whether the rows that a write replaces are the same in two versions of its table.
func (w write) findsSameRows(seen, current *tables.Table) (bool, error) {
	switch {
	case w.op == Upsert:
		return seen.SameUnderKeys(current, w.rows)
	case w.op.takesIDs():
		own := func(id int64) bool { return id >= seen.NextID() }
		return seen.SameRows(current, slices.DeleteFunc(slices.Clone(w.rows.Columns[0].Ints), own))
	default:
		return true, nil
	}
}

// writeTables applies the journal to the tables that others can see, and changes their indexes.
func (tx *Transaction) writeTables(ctx context.Context, t *turn, edit catalog.Edit) error {
	var reindexed []*catalog.Object
	for _, object := range edit.Put {
		if tx.store.tables[object.ID] == nil {
			continue
		}
		rows, err := t.writable(object.ID)
		if err == nil {
			_, err = tx.store.dropOldIndexes(rows, tx.catalog, object)
		}
		if err != nil {
			return err
		}
		reindexed = append(reindexed, object)
	}
	err := tx.replayJournal(ctx, t)
	for _, object := range reindexed {
		if err == nil {
			err = tx.store.syncIndexes(tx.store.tables[object.ID].rows, tx.catalog, object)
		}
	}
	// The forks have accepted every key, so a duplicate is another transaction's.
	if duplicate, ok := errors.AsType[*DuplicateError](err); ok && tx.explicit {
		return conflict("has written the same key to %s", duplicate.Table)
	}
	return cmp.Or(err, ctx.Err())
}

func (tx *Transaction) replayJournal(ctx context.Context, t *turn) error {
	// The rows that the transaction has added were numbered from first in its fork. Those that others have
	// added meanwhile come before them, so they are numbered higher by shift.
	type renumbering struct{ first, shift int64 }
	renumberings := map[catalog.ID]renumbering{}
	for id := range tx.written {
		seen, err := tx.snapshot.entries[id].rows.open()
		if err != nil {
			return err
		}
		current, err := t.rowsOf(id)
		if err != nil {
			return err
		}
		renumberings[id] = renumbering{first: seen.NextID(), shift: current.NextID() - seen.NextID()}
	}
	return tx.eachWrite(func(w write) error {
		if by := renumberings[w.table]; w.op.takesIDs() && by.shift != 0 {
			ids := slices.Clone(w.rows.Columns[0].Ints)
			w.rows = w.rows.WithColumns(append([]*vector.Vector{vector.FromInts(ids)}, w.rows.Columns[1:]...))
			for i, id := range ids {
				if id >= by.first {
					ids[i] += by.shift
				}
			}
		}
		return cmp.Or(ctx.Err(), t.write(w))
	})
}

// install makes the transaction's edits to the catalog those of its group. It cannot be undone.
func (tx *Transaction) install(g *group, edit catalog.Edit) (err error) {
	s := tx.store
	g.catalog, g.checkpoint = g.catalog.With(edit), true
	defer s.arrangeViews(g.catalog)
	for _, object := range edit.Drop {
		err = errors.Join(err, s.uninstall(object.ID))
		if object.Materialized != nil {
			s.Host.Forget(run.View, object.Name)
		}
	}
	for _, object := range edit.Put {
		build, redefined := tx.builds[object.ID]
		switch {
		case redefined:
			err = errors.Join(err, s.uninstall(object.ID), s.installView(g, object, build))
		case tx.created[object.ID] != nil:
			s.tables[object.ID], g.written[object.ID] = tx.created[object.ID], true
			delete(tx.created, object.ID)
		case object.Materialized != nil:
			g.due[s.views[object.ID]] = true
		}
	}
	return err
}

// uninstall closes the rows of an object that is dropped or replaced.
func (s *Store) uninstall(id catalog.ID) error {
	table, v := s.tables[id], s.views[id]
	delete(s.tables, id)
	delete(s.views, id)
	switch {
	case table != nil:
		return s.retire(table)
	case v != nil:
		return errors.Join(v.stop(), s.retire(v.content))
	default:
		return nil
	}
}

// installView adds a view, which takes its first turn in the group's round.
func (s *Store) installView(g *group, object *catalog.Object, build *Build) error {
	if build == nil {
		empty, err := s.newContent(g.catalog, object)
		if err != nil {
			return err
		}
		build = &Build{object: object, content: empty, overtaken: true}
	}
	v := s.newView(object, nil)
	err := v.adopt(build, g.catalog)
	s.views[object.ID], g.due[v] = v, true
	v.start()
	return err
}
