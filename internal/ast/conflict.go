package ast

import "github.com/streamsql/streamsql/internal/diag"

// ConflictAction is what an INSERT does with a row whose key is taken.
type ConflictAction string

// The actions, spelled as after ON CONFLICT. Update is PostgreSQL's, Nothing is both's, and the others are Flink's.
const (
	DoNothing     ConflictAction = "DO NOTHING"
	DoUpdate      ConflictAction = "DO UPDATE"
	DoError       ConflictAction = "DO ERROR"
	DoDeduplicate ConflictAction = "DO DEDUPLICATE"
)

// OnConflict is the ON CONFLICT clause of an INSERT. Its zero value stands for none.
type OnConflict struct {
	Pos    diag.Pos
	Action ConflictAction
	// Columns or Constraint, if either is given, chooses one of the table's unique keys.
	Columns    []Ident
	Constraint Ident
	// Set and Where belong to DoUpdate. Where may be nil.
	Set   []Assignment
	Where Expr
}
