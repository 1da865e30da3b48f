// Package plan defines the tree that the planner builds and exec runs.
//
// One set of nodes serves both. The binder fills what a query means; the optimizer rewrites the
// tree, then fills Properties and the fields that say how a node runs. Nodes refer to columns by
// ID. A plan is a tree: no node has two parents.
//
// A node is plain data, and has a file of its own in which it answers the questions of the Node
// interface. The planner's passes ask those questions instead of knowing each kind of node.
package plan

import (
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// NoLimit, as a row count, keeps every row.
const NoLimit = -1

// Properties are what the optimizer derives for a node's output. Every node embeds them.
type Properties struct {
	// Pos is the part of the query that the node came from, for errors. The binder sets it.
	Pos diag.Pos
	// Streaming rows carry positions and come step by step. Other nodes give all theirs at once.
	Streaming bool
	// Updating output may retract rows.
	Updating bool
	// Endless output depends on a source that does not end by itself.
	Endless bool
	// UniqueKeys are sets of columns on which no two live rows agree. An empty set means at most one row.
	UniqueKeys []Key
	// TimeColumns never fall below Clock, except in late rows.
	TimeColumns []expr.ColumnID
	Clock       Clock
	// Order is the order that bounded rows are known to have.
	Order []SortKey
	// EstimatedRows is how many rows the optimizer expects.
	EstimatedRows float64
	// StateName names the node's part of the scope of a job or a view. It is given once the plan is complete.
	StateName string
}

// Props returns p, and makes it the Props of the node that embeds it.
func (p *Properties) Props() *Properties { return p }

// Clock defines a node's watermark: the least, over its terms, of a source's watermark less a lag.
// With no terms there is no watermark until every input has ended.
type Clock []ClockTerm

// ClockTerm is one source's part in a Clock.
type ClockTerm struct {
	Source *schema.Table // nil in WallClock
	Lag    time.Duration
	// Coarse rounds the source's watermark down to a millisecond first.
	Coarse bool
}

// TimeKind says whether a column is one of the two kinds of time that operators can go by.
type TimeKind uint8

// The kinds of time.
const (
	NotTime TimeKind = iota
	EventTime
	ProcessingTime
)

// SortKey is one column of an ordering.
type SortKey struct {
	Column *expr.Column
	vector.Order
}

// Actuals is what running a node measured, for EXPLAIN ANALYZE.
type Actuals struct {
	Rows         int64
	Time         time.Duration // without the inputs' time
	PeakBytes    int64
	PeakRows     int64 // stored by a stream operator
	SpilledBytes int64
	LateRows     int64
	Note         string // such as that a hash join went hybrid
}

// IDs hands out the column IDs of one statement.
type IDs struct{ last expr.ColumnID }

// Column returns a column with a new ID.
func (ids *IDs) Column(name string, of types.Type) *expr.Column {
	ids.last++
	return &expr.Column{ID: ids.last, Name: name, Of: of}
}

// Walk visits node and everything below it, parents first, left to right.
func Walk(node Node, visit func(Node)) {
	visit(node)
	for _, input := range node.Inputs() {
		Walk(*input, visit)
	}
}

// Types returns the type of each column.
func Types(columns []*expr.Column) []types.Type {
	result := make([]types.Type, len(columns))
	for i, column := range columns {
		result[i] = column.Of
	}
	return result
}

// IndexOf returns the place of a column in layout, or -1.
func IndexOf(layout []*expr.Column, id expr.ColumnID) int {
	for i, column := range layout {
		if column.ID == id {
			return i
		}
	}
	return -1
}

// Indexes returns the place in layout of each wanted column.
func Indexes(layout, wanted []*expr.Column) []int {
	result := make([]int, len(wanted))
	for i, column := range wanted {
		result[i] = IndexOf(layout, column.ID)
	}
	return result
}

// Ascending returns the keys that sort by columns, with NULL lowest.
func Ascending(columns []*expr.Column) []SortKey {
	keys := make([]SortKey, len(columns))
	for i, column := range columns {
		keys[i].Column = column
	}
	return keys
}

// SortColumns returns the columns of an ordering.
func SortColumns(keys []SortKey) []*expr.Column {
	columns := make([]*expr.Column, len(keys))
	for i, key := range keys {
		columns[i] = key.Column
	}
	return columns
}

// SortPlaces returns the place in layout, and the direction, of each key.
func SortPlaces(layout []*expr.Column, keys []SortKey) (places []int, orders []vector.Order) {
	for _, key := range keys {
		places, orders = append(places, IndexOf(layout, key.Column.ID)), append(orders, key.Order)
	}
	return places, orders
}
