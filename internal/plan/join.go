package plan

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
)

// JoinKind says which rows a join gives. A cross join is an Inner one without a condition. NOT IN is
// two Anti joins: one on equality, and one against whether the subquery has a row or a NULL.
type JoinKind uint8

// The kinds of join. Semi and Anti give left rows only.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Anti
)

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "semi", "anti"}[k]
}

// Side is one of a join's inputs.
type Side uint8

// The sides, which also index arrays.
const (
	LeftSide Side = iota
	RightSide
)

// BothSides lists a join's sides, left first.
var BothSides = [2]Side{LeftSide, RightSide}

// Other returns the opposite side.
func (s Side) Other() Side { return 1 - s }

// Preserves reports whether a row of that side comes out when it has no partner.
func (k JoinKind) Preserves(side Side) bool {
	return k == Full || side == LeftSide && (k == Left || k == Anti) || side == RightSide && k == Right
}

// LeftOnly reports whether the join gives only left rows.
func (k JoinKind) LeftOnly() bool { return k == Semi || k == Anti }

// GivesAlone reports whether the join gives rows of that side without a partner's columns.
func (k JoinKind) GivesAlone(side Side) bool {
	return k.Preserves(side) || k == Semi && side == LeftSide
}

// Algorithm is a join operator, under the name that EXPLAIN and the settings use.
type Algorithm string

// The bounded operators, then the streaming ones.
const (
	NestedLoopJoin      Algorithm = "NestedLoopJoin"
	BlockNestedLoopJoin Algorithm = "BlockNestedLoopJoin"
	IndexNestedLoopJoin Algorithm = "IndexNestedLoopJoin"
	HashJoin            Algorithm = "HashJoin"
	GraceHashJoin       Algorithm = "GraceHashJoin"
	HybridHashJoin      Algorithm = "HybridHashJoin"
	SortMergeJoin       Algorithm = "SortMergeJoin"

	SymmetricHashJoin Algorithm = "SymmetricHashJoin"
	BroadcastHashJoin Algorithm = "BroadcastHashJoin"
	LookupJoin        Algorithm = "LookupJoin"
	TemporalJoin      Algorithm = "TemporalJoin"
	ThresholdJoin     Algorithm = "ThresholdJoin"
)

// BoundedAlgorithms lists the operators for bounded inputs.
var BoundedAlgorithms = []Algorithm{
	NestedLoopJoin, BlockNestedLoopJoin, IndexNestedLoopJoin, HashJoin, GraceHashJoin, HybridHashJoin, SortMergeJoin,
}

// Join pairs the rows of two inputs that agree on Keys and for which Condition is true.
type Join struct {
	Properties
	Kind  JoinKind
	Sides [2]Node
	// Condition may be nil. The binder puts the whole ON clause here, with WITHIN spelled as
	// inequalities. The optimizer moves equalities to Keys and leaves the rest, time bounds included.
	Condition expr.Expr
	// AsOf is the left column of FOR SYSTEM_TIME AS OF, or nil. With AsOfNow set, it is processing time.
	AsOf    *expr.Column
	AsOfNow bool
	// Hints are those of the query block that name a table on either side.
	Hints []Hint
	// EarlyFire is the delay of the query block's EARLY_FIRE hint, or 0.
	EarlyFire time.Duration

	// The optimizer sets the rest.

	// Output is the columns that are needed above, or nil before pruning. When pruned it is not nil,
	// even if empty.
	Output    []*expr.Column
	Keys      []JoinKey
	Algorithm Algorithm
	Reason    string // why this algorithm, for EXPLAIN
	// Build is the side that a bounded algorithm or a BroadcastHashJoin stores, loops over or looks up.
	// It may be either side for every Kind, except that an index lookup cannot give its own side's
	// unmatched, Semi or Anti rows.
	Build Side
	// Partitioned makes a HashJoin build one table for each partition, in parallel, rather than one.
	Partitioned bool
	// Band bounds a SortMergeJoin's candidates within equal keys. Condition still holds the comparisons.
	Band *Band
	// Lookup is how an IndexNestedLoopJoin finds rows. Its Build side is then a Scan of a stored table.
	Lookup *IndexLookup
	// Stores describe the sides of a streaming join.
	Stores [2]Store
	// Windowed is set for a streaming join of equal windows, whose rows expire as their window closes.
	Windowed bool
}

// JoinKey is an equality between a column of each side. Both have the same storage and scale.
type JoinKey struct {
	Columns [2]*expr.Column
	// NullsMatch is set for IS NOT DISTINCT FROM.
	NullsMatch bool
	// Filter, unless 0, is the Number of the KeyFilters that take the build side's values of this key.
	Filter int
}

// Condition spells the key as the comparison that it came from.
func (k JoinKey) Condition() expr.Expr {
	c := expr.Comparison{Operator: expr.Equal, Left: k.Columns[LeftSide], Right: k.Columns[RightSide]}
	if k.NullsMatch {
		c.Operator = expr.NotDistinct
	}
	return c.Expr()
}

// Band says that a probe row's partners have Low <= Column <= High. Column is on the Build side; Low
// and High are on the other, have its type, and either may be nil. They need not rise together.
//
// A SortMergeJoin's inputs come sorted, ascending with NULL lowest: by Keys, and then, with a Band,
// the Build side by Column and the other by Low (or, without Low, by High).
type Band struct {
	Column, Low, High *expr.Column
	// These leave out an end. They are for a ThresholdJoin, which tests nothing but its keys and its band.
	OpenLow, OpenHigh bool
}

// IndexLookup names the index whose columns, in order, the first len(Columns) Keys cover.
type IndexLookup struct {
	Name    string // empty for the primary key
	Columns []int  // ordinals
}

// Store says how a streaming join keeps one side's rows, and what frees them.
//
// A BroadcastHashJoin and a LookupJoin store one side only. A TemporalJoin has a left row wait for
// the watermark, and keeps the right side's versions by Keys.
type Store struct {
	// Unique is set for a single-value store: a second live row under a key is an error.
	Unique bool
	// Expiry is the latest event time that a row's partner can have, as a timestamp over the row's own
	// columns. The row is freed once the join's watermark, the lesser of its inputs', is above that;
	// with a NULL expiry it has no partner. A nil Expiry leaves the side unbounded.
	//
	// A preserved or Semi side with an Expiry never retracts: its unmatched row is emitted when it is
	// freed. Without one, that row is emitted at once and retracted when a partner comes.
	Expiry expr.Expr
	// Reach, if set on both sides, is how far Expiry is after the event time that the other side's
	// Expiry bounds. Rows are then ruled out as partners by their expiries alone.
	Reach *time.Duration
	// Early, unless 0, has an unmatched row emitted when the watermark passes so long before its Expiry, and
	// retracted if a partner then comes.
	Early time.Duration
	// Span is roughly how long a row stays, in event time, or 0 if unknown. It sizes time buckets.
	Span time.Duration
	// TTL frees a row after so much processing time; 0 is never.
	TTL time.Duration
	// Version is the event time of a TemporalJoin's right side.
	Version *expr.Column
}

// EarlyFireHint is the name of the hint that sets Join.EarlyFire.
const EarlyFireHint = "EARLY_FIRE"

// Hint is a join hint for one table, such as BROADCAST(users) or STATE_TTL('users' = '1 d').
type Hint struct {
	Name  string // in upper case
	Table string // the alias or name, as written
	// Columns are those that the table has in the query, which tell its side.
	Columns []expr.ColumnID
	Value   string
	Pos     diag.Pos
	// Side is set by the optimizer, which leaves each hint on the lowest join over its table.
	Side Side
}

// Inputs returns the two sides.
func (j *Join) Inputs() []*Node { return []*Node{&j.Sides[LeftSide], &j.Sides[RightSide]} }

// Columns returns Output, or before pruning every column that the kind of join gives.
func (j *Join) Columns() []*expr.Column {
	switch {
	case j.Output != nil:
		return j.Output
	case j.Kind.LeftOnly():
		return j.Sides[LeftSide].Columns()
	default:
		return slices.Concat(j.Sides[LeftSide].Columns(), j.Sides[RightSide].Columns())
	}
}

// KeyColumns returns one side's columns of Keys.
func (j *Join) KeyColumns(side Side) []*expr.Column { return keyColumns(j.Keys, side) }

func keyColumns(keys []JoinKey, side Side) []*expr.Column {
	columns := make([]*expr.Column, len(keys))
	for i, key := range keys {
		columns[i] = key.Columns[side]
	}
	return columns
}

// SideColumns returns the columns of each input.
func (j *Join) SideColumns() [2]expr.ColumnSet {
	return [2]expr.ColumnSet{expr.SetOf(j.Sides[LeftSide].Columns()), expr.SetOf(j.Sides[RightSide].Columns())}
}

// Conditions returns all that a pair of rows must meet: the keys, then the rest.
func (j *Join) Conditions() []expr.Expr {
	var conditions []expr.Expr
	for _, key := range j.Keys {
		conditions = append(conditions, key.Condition())
	}
	return append(conditions, expr.Conjuncts(j.Condition)...)
}

// InputClock returns the watermark that a streaming join's state goes by: the lesser of its inputs'.
func (j *Join) InputClock() Clock {
	return slices.Concat(j.Sides[LeftSide].Props().Clock, j.Sides[RightSide].Props().Clock)
}
