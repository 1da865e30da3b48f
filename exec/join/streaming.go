package join

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/record"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// NewStreaming returns the operator of a streaming join.
func NewStreaming(env *flow.Env, node *plan.Join, left, right flow.Operator) (flow.Operator, error) {
	switch {
	case node.Algorithm == plan.LookupJoin && node.Sides[plan.LeftSide].Props().Updating:
		return NewUpdatingLookup(env, node.Columns(), node.Kind == plan.Left, left, storedLookup(env, node, right))
	case node.Algorithm == plan.TemporalJoin:
		return newTemporalJoin(env, node, left, right)
	case node.Algorithm == plan.ThresholdJoin:
		return newThresholdJoin(env, node, [2]flow.Operator{left, right})
	default:
		return newSymmetricJoin(env, node, left, right)
	}
}

var streamSides = [...]plan.Side{plan.LeftSide, plan.RightSide}

// streamShape is the part of one side's rows that a streaming join keeps: the keys, and then the
// other columns that its condition or its output reads.
type streamShape struct {
	columns []*expr.Column
	// places has each column's place in the input.
	places []int
	layout *record.Layout
	// null stands in for a partner that is missing.
	null []byte
}

// newStreamShape puts extra columns, which the input does not have, after the rest.
func newStreamShape(node *plan.Join, side plan.Side, extra ...*expr.Column) *streamShape {
	input, columns := node.Sides[side].Columns(), node.KeyColumns(side)
	for _, column := range slices.Concat(expr.Columns(node.Condition), node.Columns()) {
		if plan.IndexOf(input, column.ID) >= 0 && plan.IndexOf(columns, column.ID) < 0 {
			columns = append(columns, column)
		}
	}
	layout := record.NewLayout(plan.Types(slices.Concat(columns, extra)))
	return &streamShape{columns: columns, places: plan.Indexes(input, columns), layout: layout, null: layout.Null()}
}

// streamPairs is a list of pairs of records, from which some columns are wanted.
type streamPairs struct {
	shapes  [2]*streamShape
	columns []streamColumn
	records [2][][]byte
	bytes   int
}

type streamColumn struct {
	side  plan.Side
	index int
}

func newStreamPairs(shapes [2]*streamShape, columns []*expr.Column) streamPairs {
	p := streamPairs{shapes: shapes}
	for _, column := range columns {
		for _, side := range streamSides {
			if index := plan.IndexOf(shapes[side].columns, column.ID); index >= 0 {
				p.columns = append(p.columns, streamColumn{side, index})
				break
			}
		}
	}
	return p
}

// add takes a record of one side and its partner.
func (p *streamPairs) add(side plan.Side, own, partner []byte) {
	p.records[side&1] = append(p.records[side&1], own)
	p.records[^side&1] = append(p.records[^side&1], partner)
	p.bytes += len(own) + len(partner)
}

func (p *streamPairs) len() int { return len(p.records[plan.LeftSide]) }

func (p *streamPairs) full() bool { return p.len() >= vector.BatchRows || p.bytes >= vector.BatchBytes }

func (p *streamPairs) reset() {
	for side, records := range p.records {
		clear(records)
		p.records[side] = records[:0]
	}
	p.bytes = 0
}

func (p *streamPairs) unpack() *vector.Batch {
	batch := &vector.Batch{Len: p.len(), Columns: make([]*vector.Vector, len(p.columns))}
	for i, column := range p.columns {
		batch.Columns[i] = p.shapes[column.side].layout.Column(column.index, p.records[column.side])
	}
	return batch
}

// streamCandidates are pairs that may match.
type streamCandidates struct {
	streamPairs
	keys      int
	condition *expr.Program
	matched   []bool
	// rejected, unless nil, counts the pairs that fail the condition.
	rejected *atomic.Int64
	// pairs is flow.Env.Pairs.
	pairs *atomic.Int64
}

func newStreamCandidates(env *flow.Env, node *plan.Join, shapes [2]*streamShape) (c *streamCandidates, err error) {
	columns := expr.Columns(node.Condition)
	c = &streamCandidates{streamPairs: newStreamPairs(shapes, columns), keys: len(node.Keys), pairs: env.Pairs}
	if node.Condition != nil {
		c.condition, err = expr.Compile(node.Condition, columns, env.Functions)
	}
	return c, err
}

// test reports, for each pair, whether its keys agree and the condition is true. The condition sees
// only pairs whose keys agree, so that a collision of hashes cannot make it fail.
func (c *streamCandidates) test() ([]bool, error) {
	defer c.countMatches()
	left, right := c.records[plan.LeftSide], c.records[plan.RightSide]
	leftLayout, rightLayout := c.shapes[plan.LeftSide].layout, c.shapes[plan.RightSide].layout
	c.matched = slices.Grow(c.matched[:0], len(left))[:len(left)]
	for i := range left {
		if i%rowlog.GroupRows == 0 {
			c.warm(i, min(i+rowlog.GroupRows, len(left)))
		}
		c.matched[i] = leftLayout.Agree(left[i], rightLayout, right[i], c.keys)
	}
	if c.condition == nil || len(left) == 0 {
		return c.matched, nil
	}
	batch := c.unpack()
	var agreeing []int32
	if slices.Contains(c.matched, false) {
		for i, agrees := range c.matched {
			if agrees {
				agreeing = append(agreeing, int32(i))
			}
		}
		batch = batch.Take(agreeing)
		if batch.Len == 0 {
			return c.matched, nil
		}
	}
	passed, err := c.condition.Select(batch)
	if c.rejected != nil {
		c.rejected.Add(int64(batch.Len - len(passed)))
	}
	clear(c.matched)
	for _, i := range passed {
		if agreeing != nil {
			i = agreeing[i]
		}
		c.matched[i] = true
	}
	return c.matched, err
}

func (c *streamCandidates) countMatches() {
	if c.pairs == nil {
		return
	}
	var count int64
	for _, matched := range c.matched {
		if matched {
			count++
		}
	}
	c.pairs.Add(count)
}

// warm reads both ends of the records of some pairs, in a loop so short that many cache misses overlap.
func (p *streamPairs) warm(from, to int) {
	var sum byte
	for _, records := range p.records {
		for _, record := range records[from:to] {
			if len(record) > 0 {
				sum += record[0] + record[len(record)-1]
			}
		}
	}
	runtime.KeepAlive(sum)
}

// streamPadKind is the kind of a padded row that comes or goes as a row of the given kind does.
func streamPadKind(kind vector.Kind) vector.Kind {
	if kind.Retracts() {
		return vector.Delete
	}
	return vector.Insert
}

// keyIsNull reports whether a row has a NULL in a key that NULL does not match.
func keyIsNull(keys []plan.JoinKey, values []*vector.Vector, row int) bool {
	for k, key := range keys {
		if !key.NullsMatch && values[k].IsNull(row) {
			return true
		}
	}
	return false
}
