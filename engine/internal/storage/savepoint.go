package storage

import (
	"github.com/streamsql/streamsql/internal/diag"
)

// Savepoint is a moment of an explicit transaction.
type Savepoint struct {
	changes int64
	writes  int
}

// Savepoint marks the transaction as it is now.
func (tx *Transaction) Savepoint() Savepoint {
	return Savepoint{changes: tx.changes, writes: len(tx.journal.writes)}
}

// RollbackTo undoes what has been written since a savepoint, also by a call that failed, and ends all later ones. It
// does the earlier writes again on new forks, which is possible only while the catalog is still the snapshot's.
func (tx *Transaction) RollbackTo(point Savepoint) error {
	if point.changes == tx.changes {
		return nil
	}
	if tx.catalog != tx.snapshot.catalog {
		return diag.NotSupported.Errorf(0,
			"a transaction that has changed the catalog cannot undo a part of its changes").
			WithHint("ROLLBACK all of it")
	}
	tx.change()
	// Nothing here is durable, so nothing is lost if closing it fails.
	for _, f := range tx.forks {
		_ = f.scope.Close()
	}
	old := tx.journal
	old.writes = old.writes[:point.writes]
	tx.journal, tx.forks, tx.written = journal{}, nil, nil
	err := old.each(func(w write) error { return tx.Write(w.table, w.op, w.rows) })
	if old.scope != nil {
		_ = old.scope.Close()
	}
	if err == nil {
		tx.changes = point.changes
	}
	return err
}
