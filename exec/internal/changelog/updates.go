package changelog

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// The roles of a row. Any other row has 0.
const (
	// replaced is a -U whose +U has the same key, and replaces whatever is there.
	replaced int64 = 1 + iota
	// moves is either half of an update that changes the key and leaves out a value, which must move with it.
	moves
)

// updateMarker adds a column with each row's role. It does so before the rows are sharded by key, which may
// part the halves of an update.
type updateMarker struct {
	input flow.Operator
	// keys and omissible are the places of the key's columns, and of those that may be unchanged.
	keys, omissible []int
	// moving is set while a batch with rows that move is emitted, in pieces. Each piece then ends a round, so the
	// shard of an update's first half can leave the old row in moved for that of the second.
	moving bool
	moved  []byte
}

func (u *updateMarker) Run(step *flow.Step, emit vector.Emit) error {
	return u.input.Run(step, func(batch *vector.Batch) error {
		roles, keys := make([]int64, batch.Len), batch.Pick(u.keys)
		var cuts []int
		for row := 1; row < len(batch.Kinds); row++ {
			switch {
			case batch.Kinds[row-1] != vector.UpdateBefore || batch.Kinds[row] != vector.UpdateAfter:
			case vector.CompareRows(keys, row-1, keys, row) == 0:
				roles[row-1] = replaced
			case u.omitsValues(batch, row):
				roles[row-1], roles[row], cuts = moves, moves, append(cuts, row, row+1)
			}
		}
		marked := batch.WithColumns(append(slices.Clip(batch.Columns), vector.FromInts(roles)))
		from := 0
		for _, to := range append(cuts, batch.Len) {
			if to == from {
				continue
			}
			u.moving = len(cuts) > 0
			if err := emit(marked.Slice(from, to)); err != nil {
				return err
			}
			from = to
		}
		return nil
	})
}

func (u *updateMarker) omitsValues(batch *vector.Batch, row int) bool {
	return slices.ContainsFunc(u.omissible, func(i int) bool { return connector.IsUnchanged(batch.Columns[i], row) })
}
