package plan

import (
	"fmt"
	"reflect"

	"github.com/streamsql/streamsql/internal/expr"
)

// Node is an operation on tables. Unary and Leaf supply only its first three methods and the last, so a
// new kind of node does not compile until it has answered the rest.
type Node interface {
	// Inputs returns the node's input fields, so that a rewrite can replace them.
	Inputs() []*Node
	// Columns returns the output columns, in the order that batches hold them.
	Columns() []*expr.Column
	Props() *Properties

	// Copy returns a node like this one, in which every column and expression has gone through the
	// mapping. The copy has the same inputs and Properties, and shares nothing else that can change.
	Copy(Mapping) Node
	// Traits says which general rewrites are right for the node.
	Traits() Traits
	// DeriveKeys returns the node's unique keys, given the Properties of its inputs. They must hold
	// after every single change of a changelog, and count NULLs as equal. Passes call UniqueKeys.
	DeriveKeys() []Key
	// NeverNull reports whether some column of the key is known to have no NULL.
	NeverNull(Key) bool
	// DeriveOrder returns the order of the node's bounded rows, given the Properties of its inputs.
	DeriveOrder() []SortKey
	// Prune drops what the node computes for no needed column, and has the pruner narrow each input to
	// what the node still reads. The set may hold columns of other nodes too, and must not be changed.
	Prune(needed expr.ColumnSet, p Pruner)
	// Estimate returns how many rows the node is expected to give.
	Estimate(Estimator) float64
	// Describe returns the node's part of EXPLAIN.
	Describe() Description
	// Lookback says how much of its inputs' past a streaming node depends on. Properties supplies the safe
	// answer, and lookback.go has the better ones.
	Lookback() Lookback
}

// Kinds returns a zero node of every kind.
func Kinds() []Node {
	return []Node{
		&Scan{}, &Values{}, &Filter{}, &Project{}, &Union{}, &Join{}, &Sort{}, &Limit{}, &Aggregate{}, &Rank{},
		&Window{}, &WindowAggregate{}, &AwaitWindow{}, &TableFunction{}, &MultiJoin{},
		&ToStream{}, &DropLate{}, &Normalize{}, &Materialize{}, &Upsert{}, &MiniBatch{},
		&With{}, &Reuse{}, &AsofJoin{}, &ClockFilter{},
		&ReadClock{}, &Over{}, &Match{}, &ReadWatermark{},
		&Recursive{}, &Previous{},
	}
}

// KindOf returns the name of a node's type, such as "Filter".
func KindOf(node Node) string { return reflect.TypeOf(node).Elem().Name() }

// Unhandled is the error of a pass that needs code for each kind of node, and has none for this one.
func Unhandled(pass string, node Node) error {
	return fmt.Errorf("internal error: %s does not handle a %s node", pass, KindOf(node))
}

// Traits are what a node promises about itself. The zero value of each field promises nothing, so
// leaving one out can make a plan slower, or have it refused, but never wrong.
type Traits struct {
	// FilterBy lists the columns of the first input on which a filter has the same effect below the
	// node as above it.
	FilterBy []*expr.Column
	// RowByRow says that each output row comes at once from one input row, and has that row's columns
	// and kind. Over a stream such a node keeps all of its input's properties, and needs no planning.
	RowByRow bool
	// KeepsAppendOnly says that the node retracts nothing unless an input does.
	KeepsAppendOnly bool
	// IgnoresOrder says that the order of the inputs' rows cannot change which rows the node gives.
	IgnoresOrder bool
	// RowOrder says what decides the order in which the node gives bounded rows.
	RowOrder RowOrder
}

// RowOrder is what decides the order of a node's bounded rows.
type RowOrder uint8

const (
	// AnyOrder may depend on the number of workers or on memory.
	AnyOrder RowOrder = iota
	// InputOrder is the same in every run in which the order of the inputs is.
	InputOrder
	// FixedOrder is the same in every run.
	FixedOrder
)

// Separable is a node with one input that can be part of a correlated subquery.
type Separable interface {
	Node
	// Separate makes the node work on the rows of each value of some input columns as if there were
	// no other rows, and give those columns too.
	Separate(by []*expr.Column)
}

// Pruner narrows a node's inputs. Each method returns the node that takes the input's place.
type Pruner interface {
	// AtLeast may leave columns that are not needed, where dropping them would take a projection.
	AtLeast(input Node, needed expr.ColumnSet) Node
	// Only leaves just the needed columns. It is for a node that stores or copies its input's rows.
	Only(input Node, needed expr.ColumnSet) Node
	// Exactly leaves the columns in the given order.
	Exactly(input Node, columns []*expr.Column) Node
}

// Estimator is the cost model, as a node sees it.
type Estimator interface {
	// Rows estimates how many rows an input gives.
	Rows(input Node) float64
	// Selectivity estimates the share of so many rows that meet a condition.
	Selectivity(condition expr.Expr, rows float64) float64
	// Groups estimates how many combinations of values the columns have in so many rows.
	Groups(columns []*expr.Column, rows float64) float64
	// Define tells the estimator that a column is computed from so many rows.
	Define(column *expr.Column, value expr.Expr, rows float64)
	// ScanRows and JoinRows estimate those nodes from the tables' statistics.
	ScanRows(*Scan) float64
	JoinRows(*Join) float64
}

// Unary is embedded by nodes with one input. Unless they say otherwise they have its columns.
type Unary struct {
	Properties
	Input Node
}

// Inputs returns the one input.
func (u *Unary) Inputs() []*Node { return []*Node{&u.Input} }

// Columns returns the input's columns.
func (u *Unary) Columns() []*expr.Column { return u.Input.Columns() }

// Leaf is embedded by nodes with no input.
type Leaf struct {
	Properties
	Output []*expr.Column
}

// Inputs returns nothing.
func (*Leaf) Inputs() []*Node { return nil }

// Columns returns Output.
func (l *Leaf) Columns() []*expr.Column { return l.Output }

// neededPlaces returns the place of each needed column, or its first place if it is there twice.
func neededPlaces(columns []*expr.Column, needed expr.ColumnSet) []int {
	var places []int
	seen := expr.ColumnSet{}
	for i, column := range columns {
		if needed[column.ID] && !seen[column.ID] {
			places = append(places, i)
			seen.Add(column)
		}
	}
	return places
}

func pick[T any](list []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = list[place]
	}
	return picked
}
