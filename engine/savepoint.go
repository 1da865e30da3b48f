package engine

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

type savepoint struct {
	name string
	storage.Savepoint
}

// controlSavepoint runs SAVEPOINT, RELEASE or ROLLBACK TO. Of two savepoints with one name, the later hides the
// earlier. A fault fails the transaction, and ROLLBACK TO mends one that has failed.
func (t *transaction) controlSavepoint(node *ast.Savepoint) (err error) {
	switch {
	case t == nil:
		return diag.NoActiveTransaction.Errorf(node.Pos, "a savepoint can only be part of a transaction").
			WithHint("BEGIN first")
	case t.failed.Load() && node.Action != ast.RollbackToSavepoint:
		return errInFailedTransaction()
	case node.Action == ast.SetSavepoint:
		t.savepoints = append(t.savepoints, savepoint{name: node.Name.Name, Savepoint: t.Savepoint()})
		return nil
	}
	defer func() { t.failed.Store(err != nil) }()
	for i, point := range slices.Backward(t.savepoints) {
		switch {
		case !strings.EqualFold(point.name, node.Name.Name):
		case node.Action == ast.ReleaseSavepoint:
			t.savepoints = t.savepoints[:i]
			return nil
		default:
			t.savepoints = t.savepoints[:i+1]
			err = t.RollbackTo(point.Savepoint)
			if err != nil {
				t.savepoints = nil // the transaction may have lost earlier writes
			}
			return err
		}
	}
	return diag.InvalidSavepoint.Errorf(node.Name.Pos, "there is no savepoint named %q", node.Name.Name)
}
