package flow

import (
	"cmp"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Keeper is a streaming operator that can show the input rows that it stores. It is asked between two steps, and
// its answer changes nothing.
type Keeper interface {
	// Kept returns the rows of one input that are still there at the operator's watermark, if it stores that input.
	Kept(input int, watermark int64) (rows Kept, ok bool)
}

// Kept is the stored rows of an input.
type Kept struct {
	// Columns are those of the input that are stored. One may be listed twice.
	Columns []*expr.Column
	// Each gives the rows, with some of those columns and then two BIGINTs. The first is the time that the watermark
	// must pass to free the row, or AfterTime. The second is 1 if the row is known to have had a partner.
	Each func(columns []*expr.Column, emit vector.Emit) error
}

// Keeping makes a Keeper of an operator, given the rows of each input that it shows.
func Keeping(operator Operator, kept map[int]Kept) Operator { return keeping{operator, kept} }

type keeping struct {
	Operator
	kept map[int]Kept
}

func (k keeping) Kept(input int, _ int64) (Kept, bool) {
	rows, ok := k.kept[input]
	return rows, ok
}

// KeptRows collects stored rows that must be decoded whole.
type KeptRows struct {
	out *Output
	// width is the number of stored columns.
	width int
}

// Columns returns the vectors to which the next row's values are added. EndRow may replace them.
func (k *KeptRows) Columns() []*vector.Vector { return k.out.Columns[:k.width] }

// EndRow ends a row that is freed when the watermark passes a time.
func (k *KeptRows) EndRow(expiry int64) error {
	k.out.Columns[k.width].AppendInt(expiry)
	k.out.Columns[k.width+1].AppendInt(0)
	k.out.EndRow(vector.Insert)
	return k.out.FlushIfFull()
}

// Decoded returns the Kept of the rows that a function decodes.
func Decoded(stored []*expr.Column, decode func(*KeptRows) error) Kept {
	return Kept{Columns: stored, Each: func(columns []*expr.Column, emit vector.Emit) error {
		places := append(plan.Indexes(stored, columns), len(stored), len(stored)+1)
		out := NewOutput(append(plan.Types(stored), types.BigInt, types.BigInt), func(rows *vector.Batch) error {
			return emit(rows.WithColumns(rows.Pick(places)))
		})
		if err := decode(&KeptRows{out, len(stored)}); err != nil {
			return err
		}
		return out.Flush()
	}}
}

// EachEntry visits the entries of a sorted map in order, until visit fails.
func EachEntry(store *state.SortedMap, visit func(key, value []byte) error) (failure error) {
	err := store.Ascend(state.Range{}, func(key, value []byte) bool {
		failure = visit(key, value)
		return failure == nil
	})
	return cmp.Or(err, failure)
}
