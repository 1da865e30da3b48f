package storage

import (
	"errors"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/tables"
)

// ErrReplan says that the catalog has changed under a statement that has done nothing yet, so that it
// should be planned and run again.
var ErrReplan = errors.New("the catalog has changed since the statement was planned")

// Transaction reads one snapshot and its own writes, and commits all of them or none. One goroutine uses
// it at a time. After an error from a method that changes anything, it can only be closed.
//
// An explicit transaction spans statements. It applies its writes to private forks of the tables, and
// keeps them in a journal for the committer. An implicit one is a single statement, which needs no forks:
// it keeps only the journal or, in Exclusively, writes the tables themselves.
type Transaction struct {
	store    *Store
	notifier *notify.Notifier
	explicit bool
	snapshot *Snapshot
	// pinned is set once anything has been read or changed, after which the snapshot stays the same.
	pinned bool
	// changes counts the calls that may have changed something, and have not been undone.
	changes int64
	// catalog is the snapshot's, with the transaction's own edits.
	catalog *catalog.Catalog

	journal journal
	// written has the tables that the journal writes.
	written map[catalog.ID]bool
	forks   map[catalog.ID]*fork
	// created has the rows of the new tables, which no one else can see, so they are written in place.
	created map[catalog.ID]*content
	// superseded has the tables whose rows have been copied to others that take their place.
	superseded []catalog.ID
	// builds has the materialized views that are new or redefined. One with a nil build is built at commit.
	builds map[catalog.ID]*Build
	// evaluated has the views that have been computed for the transaction since its last change.
	evaluated map[catalog.ID]*tables.Snapshot
	// turn is set while the transaction runs on the committer.
	turn *turn
}

// fork is a transaction's private copy of a table.
type fork struct {
	scope *state.Scope
	rows  *tables.Table
}

// Begin starts a transaction, whose warnings go to notifier. Close it when done, committed or not.
func (s *Store) Begin(notifier *notify.Notifier, explicit bool) *Transaction {
	tx := &Transaction{store: s, notifier: notifier, explicit: explicit}
	tx.snapshot = s.snapshot()
	tx.catalog = tx.snapshot.catalog
	return tx
}

// Close ends the transaction, and undoes it unless it has committed. Rows that Read has returned stay valid.
func (tx *Transaction) Close() {
	if tx.snapshot == nil {
		return
	}
	tx.forgetEvaluated()
	// Nothing here is durable, so nothing is lost if closing it fails.
	if tx.journal.scope != nil {
		_ = tx.journal.scope.Close()
	}
	for _, f := range tx.forks {
		_ = f.scope.Close()
	}
	for _, c := range tx.created {
		_ = c.discard()
	}
	tx.snapshot.release()
	tx.snapshot = nil
}

// Catalog returns the catalog as the transaction sees it.
func (tx *Transaction) Catalog() *catalog.Catalog { return tx.catalog }

// Explicit reports whether the transaction spans statements.
func (tx *Transaction) Explicit() bool { return tx.explicit }

// Changed reports whether the transaction has anything to commit.
func (tx *Transaction) Changed() bool {
	return tx.snapshot != nil && (len(tx.written) > 0 || tx.catalog != tx.snapshot.catalog)
}

// Refresh moves to the current snapshot, unless the transaction has begun to read or write.
func (tx *Transaction) Refresh() {
	if !tx.pinned {
		tx.snapshot.release()
		tx.snapshot = tx.store.snapshot()
		tx.catalog = tx.snapshot.catalog
	}
}

// refreshFor is Refresh for a statement that has been planned with some objects.
func (tx *Transaction) refreshFor(ids []catalog.ID) error {
	planned := tx.catalog
	tx.Refresh()
	if slices.ContainsFunc(ids, func(id catalog.ID) bool { return tx.catalog.Get(id) != planned.Get(id) }) {
		return ErrReplan
	}
	return nil
}

// change notes that the transaction is about to change something.
func (tx *Transaction) change() {
	tx.pinned = true
	tx.changes++
	tx.forgetEvaluated()
}

// Write changes rows of a stored table or stream. It may return a *DuplicateError, as may Commit.
func (tx *Transaction) Write(table catalog.ID, op Operation, rows *vector.Batch) error {
	tx.change()
	w := write{table: table, op: op, rows: rows}
	if tx.turn != nil {
		return tx.turn.write(w)
	}
	if tx.explicit || tx.created[table] != nil {
		private, err := tx.private(table)
		if err != nil {
			return err
		}
		if err := w.apply(private, nil); err != nil || tx.created[table] != nil {
			return naming(tx.catalog.Get(table), err)
		}
	}
	put(&tx.written, table, true)
	return tx.journal.add(tx.store.Host.Store, w)
}

// put sets a key of a map that is made when it is first needed, since most transactions only read.
func put[V any](m *map[catalog.ID]V, id catalog.ID, value V) {
	if *m == nil {
		*m = map[catalog.ID]V{}
	}
	(*m)[id] = value
}

// private returns rows of a stored object that only this transaction sees.
func (tx *Transaction) private(id catalog.ID) (*tables.Table, error) {
	if c := tx.created[id]; c != nil {
		return c.rows, nil
	}
	if tx.forks[id] == nil {
		f, err := tx.newFork(id)
		if err != nil {
			return nil, err
		}
		put(&tx.forks, id, f)
	}
	return tx.forks[id].rows, nil
}

// newFork returns a copy of an object's rows in the snapshot.
func (tx *Transaction) newFork(id catalog.ID) (*fork, error) {
	base, err := tx.snapshot.entries[id].rows.open()
	if err != nil {
		return nil, err
	}
	scope := tx.store.Host.Store.NewScope()
	return &fork{scope: scope, rows: base.Fork(scope)}, nil
}

// Put adds an object to the catalog, or replaces the one with its ID. A new stored table gets empty rows,
// and one that is there gets the object's indexes. A materialized view's query must stay the same.
func (tx *Transaction) Put(object *catalog.Object) error {
	tx.change()
	old := tx.catalog.Get(object.ID)
	tx.catalog = tx.catalog.With(catalog.Edit{Put: []*catalog.Object{object}})
	_, redefined := tx.builds[object.ID]
	switch {
	case !object.Stored() || redefined:
		return nil
	case old == nil:
		c, err := tx.store.newContent(tx.catalog, object)
		if err == nil {
			put(&tx.created, object.ID, c)
		}
		return err
	case !tx.explicit:
		return nil
	}
	private, err := tx.private(object.ID)
	if err != nil {
		return err
	}
	return tx.store.syncIndexes(private, tx.catalog, object)
}

// PutView adds a materialized view, or replaces the one with its ID. Without a build, the view is built
// as part of the commit, while other writers wait.
func (tx *Transaction) PutView(view *catalog.Object, build *Build) {
	tx.change()
	tx.catalog = tx.catalog.With(catalog.Edit{Put: []*catalog.Object{view}})
	put(&tx.builds, view.ID, build)
}

// Drop removes objects from the catalog, with their rows.
func (tx *Transaction) Drop(objects ...*catalog.Object) {
	if len(objects) > 0 {
		tx.change()
		tx.catalog = tx.catalog.With(catalog.Edit{Drop: objects})
	}
}

// Shrink spills what the transaction holds in memory. It is for one that is waiting for its next statement.
func (tx *Transaction) Shrink() (err error) {
	if tx.journal.scope != nil {
		err = tx.journal.scope.Shrink()
	}
	for _, f := range tx.forks {
		err = errors.Join(err, f.scope.Shrink())
	}
	for _, c := range tx.created {
		err = errors.Join(err, c.scope.Shrink())
	}
	return err
}
