package ast

// Savepoint is a statement about a moment of a transaction.
type Savepoint struct {
	Source
	Name   Ident
	Action SavepointAction
}

// SavepointAction is what such a statement does.
type SavepointAction uint8

// The statements SAVEPOINT, RELEASE and ROLLBACK TO.
const (
	SetSavepoint SavepointAction = iota
	ReleaseSavepoint
	RollbackToSavepoint
)
