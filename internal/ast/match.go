package ast

import "github.com/streamsql/streamsql/internal/diag"

// Match is a table with a MATCH_RECOGNIZE clause.
type Match struct {
	Pos         diag.Pos
	Input       Relation // not a *Join
	PartitionBy []Expr
	OrderBy     []OrderItem  // at least one
	Measures    []SelectItem // each with an alias
	Skip        Skip
	SkipTo      Ident // for SkipToFirst and SkipToLast
	Pattern     []PatternVariable
	Within      Expr // or nil
	Define      []Definition
	Alias       Alias
}

// Skip says where the search goes on after a match.
type Skip uint8

// The forms of AFTER MATCH SKIP. The first is the default.
const (
	SkipToNextRow Skip = iota
	SkipPastLastRow
	SkipToFirst
	SkipToLast
)

// PatternVariable is a variable of a PATTERN, with its quantifier.
type PatternVariable struct {
	Name      Ident
	Min, Max  int // Max is Unlimited, or at least Min and 1
	Reluctant bool
}

// Unlimited is the Max of a quantifier that has none.
const Unlimited = -1

// Definition is an item of DEFINE.
type Definition struct {
	Variable  Ident
	Condition Expr
}

// Position implements Relation.
func (r *Match) Position() diag.Pos { return r.Pos }

func (*Match) isRelation() {}
