// Package match finds the patterns of MATCH_RECOGNIZE.
//
// A partition's state is a queue of threads: the ways in which its rows so far can be the start of a match. A thread
// is a record of bytes that has all which the conditions and measures will ask of its rows, so the rows themselves are
// not kept. Each row replaces every thread by its successors. The queue is a tape, so it may be of any length.
//
// Bounded rows come sorted. Those of a stream are put in order by the watermark.
package match

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// New returns the operator for a node.
func New(env *flow.Env, node *plan.Match, input flow.Operator) (flow.Operator, error) {
	if node.Streaming {
		return newStreaming(env, node, input)
	}
	return newSorted(env, node, input)
}

// encoder turns the rows of input batches into bytes. What a method returns is valid until its next call.
type encoder struct {
	partitionPlaces, orderPlaces, contentPlaces []int
	orders                                      []vector.Order
	timed                                       bool

	partition, order, read   []*vector.Vector
	key, sortKey, rowContent []byte
}

func newEncoder(node *plan.Match) *encoder {
	layout := node.Input.Columns()
	e := &encoder{
		partitionPlaces: plan.Indexes(layout, node.Partition), contentPlaces: plan.Indexes(layout, contentOf(node)),
		timed: node.Order[0].Column.Of.IsTimestamp(),
	}
	e.orderPlaces, e.orders = plan.SortPlaces(layout, node.Order)
	return e
}

func (e *encoder) bind(batch *vector.Batch) {
	e.partition, e.order, e.read = batch.Pick(e.partitionPlaces), batch.Pick(e.orderPlaces), batch.Pick(e.contentPlaces)
}

func (e *encoder) partitionKey(row int) []byte {
	e.key = vector.AppendKey(e.key[:0], e.partition, row)
	return e.key
}

// noTime is the time of a bounded row whose first sort key is NULL, or is no timestamp.
const noTime = flow.BeforeTime

func (e *encoder) time(row int) int64 {
	if !e.timed || e.order[0].IsNull(row) {
		return noTime
	}
	return e.order[0].Ints[row]
}

// tieBreak returns the sort keys after the first.
func (e *encoder) tieBreak(row int) []byte {
	e.sortKey = vector.AppendOrderedKey(e.sortKey[:0], e.order[1:], e.orders[1:], row)
	return e.sortKey
}

// content returns the columns of contentOf.
func (e *encoder) content(row int) []byte {
	e.rowContent = vector.AppendRow(e.rowContent[:0], e.read, row)
	return e.rowContent
}
