package join

import (
	"context"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// pairing turns a bounded join's candidate pairs into its output. It is safe for concurrent use.
type pairing struct {
	ctx                  context.Context
	node                 *plan.Join
	buildSide, probeSide plan.Side
	// keyPlaces are the places of each side's key columns.
	keyPlaces [2][]int
	// residual reads residualColumns. It is nil if there is no condition besides the keys.
	residual        *expr.Program
	residualColumns []pairColumn
	outputColumns   []pairColumn
	// givesPairs is false for semi and anti joins.
	givesPairs bool
	// pairs is flow.Env.Pairs.
	pairs *atomic.Int64
}

// pairColumn is a column of one of the two sides.
type pairColumn struct {
	side  plan.Side
	place int
}

func newPairing(env *flow.Env, node *plan.Join) (*pairing, error) {
	p := &pairing{
		ctx: env.Context, node: node, buildSide: node.Build, probeSide: node.Build.Other(), pairs: env.Pairs,
		outputColumns: pairColumns(node, node.Columns()), givesPairs: node.Kind != plan.Semi && node.Kind != plan.Anti,
	}
	for side, input := range node.Sides {
		p.keyPlaces[side] = plan.Indexes(input.Columns(), node.KeyColumns(plan.Side(side)))
	}
	if node.Condition == nil {
		return p, nil
	}
	layout := expr.Columns(node.Condition)
	p.residualColumns = pairColumns(node, layout)
	var err error
	p.residual, err = expr.Compile(node.Condition, layout, env.Functions)
	return p, err
}

func pairColumns(node *plan.Join, columns []*expr.Column) []pairColumn {
	left, right := node.Sides[plan.LeftSide].Columns(), node.Sides[plan.RightSide].Columns()
	result := make([]pairColumn, len(columns))
	for i, column := range columns {
		result[i] = pairColumn{plan.LeftSide, plan.IndexOf(left, column.ID)}
		if result[i].place < 0 {
			result[i] = pairColumn{plan.RightSide, plan.IndexOf(right, column.ID)}
		}
	}
	return result
}

// markedRows is rows of one side, and which of them have found a partner.
type markedRows struct {
	*vector.Batch
	side plan.Side
	// matched is nil when the kind of join does not ask.
	matched rowMarks
	// widest bounds the bytes of a row.
	widest int
	// spent[i], for the build rows of a semi or anti join, is how many candidates from the i-th on
	// are known to be matched. It keeps a hot key on both sides from costing their product.
	spent []atomic.Int32
}

func (p *pairing) marked(side plan.Side, batch *vector.Batch) markedRows {
	rows := markedRows{Batch: batch, side: side, widest: batch.WidestRow()}
	existential := !p.givesPairs && side == plan.LeftSide
	if existential || p.node.Kind.Preserves(side) {
		rows.matched = make(rowMarks, (batch.Len+63)/64)
	}
	if existential && side == p.buildSide {
		rows.spent = make([]atomic.Int32, batch.Len)
	}
	return rows
}

// rowMarks is a set of rows that several workers may add to.
type rowMarks []atomic.Uint64

func (m rowMarks) has(row int32) bool { return m[row>>6].Load()&(1<<(row&63)) != 0 }

func (m rowMarks) addAll(rows []int32) {
	if m == nil {
		return
	}
	for _, row := range rows {
		if !m.has(row) {
			m[row>>6].Or(1 << (row & 63))
		}
	}
}

// neverMatches reports whether a row's key has a NULL that equals nothing.
func (p *pairing) neverMatches(keys []*vector.Vector, row int) bool {
	for i, key := range keys {
		if key.IsNull(row) && !p.node.Keys[i].NullsMatch {
			return true
		}
	}
	return false
}

// finish gives the rows that come out on their own, once they have met all their candidates: the
// matched ones of a semi join, and the unmatched ones of a preserved side.
func (p *pairing) finish(rows markedRows, emit vector.Emit) error {
	if rows.matched == nil {
		return nil
	}
	limit := vector.RowsPerBatch(rows.widest)
	chosen := make([]int32, 0, min(rows.Len, limit))
	for row := range int32(rows.Len) {
		if rows.matched.has(row) == (p.node.Kind == plan.Semi) {
			chosen = append(chosen, row)
		}
		if len(chosen) == limit || len(chosen) > 0 && int(row) == rows.Len-1 {
			if err := emit(p.alone(rows, chosen)); err != nil {
				return err
			}
			chosen = chosen[:0]
		}
	}
	return nil
}

// alone returns output rows that have NULL for the other side.
func (p *pairing) alone(rows markedRows, chosen []int32) *vector.Batch {
	result := &vector.Batch{Len: len(chosen), Columns: make([]*vector.Vector, len(p.outputColumns))}
	layout := p.node.Columns()
	for i, column := range p.outputColumns {
		if column.side == rows.side {
			result.Columns[i] = rows.Columns[column.place].Take(chosen)
		} else {
			result.Columns[i] = vector.Nulls(layout[i].Of, len(chosen))
		}
	}
	return result
}
