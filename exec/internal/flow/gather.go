package flow

import (
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Once a map has spilled, each pass over it has a fixed cost, so keys are gathered for it: up to so many, or as many
// as come with so many bytes.
const (
	GatheredKeys  = 64 << 10
	GatheredBytes = 4 << 20
)

// Gathered returns an input whose batches are joined into long ones while a scope has spilled. If the input fails,
// the rows before that are still given.
func Gathered(env *Env, input Operator) Operator {
	most := min(GatheredBytes, max(env.Settings.MemoryLimit/16/int64(env.Settings.Workers), vector.BatchBytes))
	return OperatorFunc(func(step *Step, emit vector.Emit) error {
		var pending *vector.Batch
		err := input.Run(step, func(batch *vector.Batch) error {
			if pending == nil && (!env.Scope.Spilled() || batch.Size() >= most) {
				return emit(batch)
			}
			if pending == nil {
				pending = batch.Empty(0)
			}
			pending.AppendRange(batch, 0, batch.Len)
			if pending.Len < GatheredKeys && pending.Size() < most {
				return nil
			}
			batch, pending = pending, nil
			return emit(batch)
		})
		if pending == nil {
			return err
		}
		if earlier := emit(pending); earlier != nil {
			return earlier
		}
		return err
	})
}

// EachPrefetched visits the rows of a batch in order, each once a map has its key at hand.
func EachPrefetched(store *state.Map, keys []*vector.Vector, rows int, visit func(row int) error) error {
	key := func(dst []byte, row int) []byte { return vector.AppendKey(dst, keys, row) }
	return store.EachPrefetched(rows, key, visit)
}
