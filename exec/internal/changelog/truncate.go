package changelog

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// truncation deletes all of a table's live rows at a vector.Truncate. It runs the Normalize once for the
// changes before such a row and once for those after it, so that the maps are at rest in between.
type truncation struct {
	scope *state.Scope
	scan  flow.Operator
	// shown has the types of the output, and rowOf finds such a row in a value of the maps.
	shown []types.Type
	rowOf func(value []byte) []byte
	// maps has the live rows, with one map for each shard.
	maps []*state.Map
	// pending is the input of the Normalize's next run.
	pending []*vector.Batch
}

func (t *truncation) openMap(env *flow.Env) (*state.Map, error) {
	live, err := env.Scope.Map("live")
	t.maps = append(t.maps, live)
	return live, err
}

// Run is the input of the Normalize.
func (t *truncation) Run(_ *flow.Step, emit vector.Emit) error {
	pending := t.pending
	t.pending = nil
	for _, batch := range pending {
		if batch.Len == 0 {
			continue
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
	return nil
}

func (t *truncation) around(normalize flow.Operator) flow.Operator {
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		err := t.scan.Run(step, func(batch *vector.Batch) error {
			for {
				at := slices.Index(batch.Kinds, vector.Truncate)
				if at < 0 {
					t.pending = append(t.pending, batch)
					return nil
				}
				t.pending = append(t.pending, batch.Slice(0, at))
				if err := normalize.Run(step, emit); err != nil {
					return err
				}
				for _, live := range t.maps {
					if err := t.empty(live, batch.Positions[at], emit); err != nil {
						return err
					}
				}
				batch = batch.Slice(at+1, batch.Len)
			}
		})
		if err != nil {
			return err
		}
		return normalize.Run(step, emit)
	})
}

// empty retracts a map's rows. It cannot be changed while it is visited, so its keys wait in a spool.
func (t *truncation) empty(live *state.Map, at vector.Position, emit vector.Emit) error {
	spool := t.scope.NewSpool(state.SpoolOptions{})
	defer spool.Close()
	rows, keys := flow.NewOutput(t.shown, emit), flow.NewOutput([]types.Type{types.Bytes}, spool.Append)
	key := vector.New(types.Bytes, 1)
	var encoded []byte
	err := live.Each(func(stored, value []byte) error {
		key.Truncate(0)
		key.AppendBytes(stored)
		encoded = vector.AppendRow(encoded[:0], []*vector.Vector{key}, 0)
		return cmp.Or(rows.AddEncoded(vector.Delete, t.rowOf(value), at), keys.AddEncoded(vector.Insert, encoded, at))
	})
	if err := cmp.Or(err, rows.Flush(), keys.Flush()); err != nil {
		return err
	}
	return spool.Each(func(batch *vector.Batch) error {
		for row := range batch.Len {
			live.Delete(batch.Columns[0].Bytes(row))
		}
		return live.Trim()
	})
}
