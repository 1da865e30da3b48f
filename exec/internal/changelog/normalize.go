// Package changelog holds the operators that reshape a changelog without changing the table that it
// describes: applying it by key, netting it, and applying it whole.
package changelog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// NewNormalize returns the operator that makes a source's changes whole and well formed. Its input is the
// scan below it, run as Widen says. warn may be nil.
func NewNormalize(
	env *flow.Env, node *plan.Normalize, input flow.Operator, warn func(topic, message string),
) (flow.Operator, error) {
	scan, ok := node.Input.(*plan.Scan)
	if !ok {
		return nil, errors.New("internal error: a Normalize is not directly above its scan")
	}
	f, err := newFeed(scan, env.Functions, warn)
	if err != nil {
		return nil, err
	}
	t := &truncation{scope: env.Scope, scan: input, shown: f.types[:f.shown], rowOf: rowOfKeyed}
	if len(node.Key) == 0 {
		live, err := t.openMap(env)
		t.rowOf = rowOfKeyless
		return t.around(applying(f, newKeyless(f, live).apply, t)), err
	}
	updates := &updateMarker{
		input: t, keys: plan.Indexes(node.Columns(), node.Key), omissible: f.places(f.table.MayBeUnchanged),
	}
	open := func(env *flow.Env, input flow.Operator) (flow.Operator, error) {
		live, err := t.openMap(env)
		return applying(f, (&keyed{feed: f, updateMarker: updates, live: live}).apply, input), err
	}
	normalize, err := flow.Shard(env, flow.Keyed{
		Input: f.types, Key: updates.keys, Open: open, EndsRound: func() bool { return updates.moving },
	}, updates)
	return t.around(normalize), err
}

func applying(f *feed, apply func(*vector.Batch, *flow.Output) error, input flow.Operator) flow.Operator {
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		out := flow.NewOutput(f.types[:f.shown], emit)
		if err := input.Run(step, func(batch *vector.Batch) error { return apply(batch, out) }); err != nil {
			return err
		}
		return out.Flush()
	})
}

// keyed keeps each key's live row: the columns that are shown, and then the others. A row that was stored
// in format 1 has only the former.
type keyed struct {
	*feed
	*updateMarker
	live     *state.Map
	key, row []byte
}

func rowOfKeyed(value []byte) []byte { return value }

func (k *keyed) apply(marked *vector.Batch, out *flow.Output) error {
	batch, roles := marked.WithColumns(marked.Columns[:len(k.types)]), marked.Columns[len(k.types)].Ints
	keys := batch.Pick(k.keys)
	err := flow.EachPrefetched(k.live, keys, batch.Len, func(row int) error {
		if roles[row] == replaced {
			return nil
		}
		k.key = vector.AppendKey(k.key[:0], keys, row)
		change := k.put
		if batch.Kind(row).Retracts() {
			change = k.remove
		}
		return change(batch, row, roles[row] == moves, out)
	})
	if err != nil {
		return err
	}
	return k.live.Trim()
}

func (k *keyed) remove(batch *vector.Batch, row int, moving bool, out *flow.Output) error {
	old, found, err := k.live.Get(k.key)
	if err != nil {
		return err
	}
	if moving {
		k.moved = append(k.moved[:0], old...)
	}
	if !found {
		return k.checkKey(batch, row)
	}
	err = out.AddEncoded(vector.Delete, old, batch.Positions[row])
	k.live.Delete(k.key)
	return err
}

// checkKey refuses a delete that has found no row because it lacks part of the declared key.
func (k *keyed) checkKey(batch *vector.Batch, row int) error {
	lacksKey := slices.ContainsFunc(k.keys, func(i int) bool { return batch.Columns[i].IsNull(row) })
	if !lacksKey || batch.Kind(row) != vector.Delete || k.table.Connector.Traits().Gives != connector.Retractions {
		return nil
	}
	return k.refuse("a delete lacks part of its key: "+k.spell(batch, row, k.keys), "it is left out",
		"declare the PRIMARY KEY that the source table has or, "+replicaIdentity)
}

func (k *keyed) put(batch *vector.Batch, row int, moving bool, out *flow.Output) error {
	at := batch.Positions[row]
	old, found, err := k.live.Get(k.key)
	if err != nil {
		return err
	}
	previous := old
	if moving && len(k.moved) > 0 {
		previous = k.moved
	}
	if k.omitsValues(batch, row) {
		batch, err = k.complete(batch, row, previous)
		if err != nil {
			return err
		}
		row = 0
	}
	k.row = vector.AppendRow(k.row[:0], batch.Columns[:k.shown], row)
	switch {
	case !found:
		err = out.AddEncoded(vector.Insert, k.row, at)
	case !bytes.HasPrefix(old, k.row):
		err = cmp.Or(out.AddEncoded(vector.UpdateBefore, old, at&^1), out.AddEncoded(vector.UpdateAfter, k.row, at|1))
	}
	k.row = vector.AppendRow(k.row, batch.Columns[k.shown:], row)
	if !found || !bytes.Equal(old, k.row) {
		k.live.Put(k.key, k.row)
	}
	return err
}

// complete returns a batch of one row, whose unchanged values are taken from the stored row previous, and
// whose columns that are computed from those are filled in. previous is empty if there is none.
func (k *keyed) complete(batch *vector.Batch, row int, previous []byte) (*vector.Batch, error) {
	known := vector.NewBatch(k.types, 1).Columns
	for i := 0; len(previous) > 0 && i < len(known); i++ {
		previous = vector.DecodeRow(known[i:i+1], previous)
	}
	whole := batch.WithColumns(slices.Clone(batch.Columns)).Slice(row, row+1)
	var filled []int
	for _, i := range k.omissible {
		if !connector.IsUnchanged(batch.Columns[i], row) {
			continue
		}
		if known[i].Len() == 0 {
			problem := fmt.Sprintf("a change to %s leaves out the value of column %s, which is not known from before",
				k.spell(batch, row, k.keys), k.table.Columns[k.ordinals[i]].Name)
			advice := "read the changes from their start or, " + replicaIdentity
			if err := k.refuse(problem, "it is read as NULL", advice); err != nil {
				return nil, err
			}
			known[i].AppendValue(types.Value{Null: true})
		}
		whole.Columns[i], filled = known[i], append(filled, k.ordinals[i])
	}
	return k.compute(whole, func(ordinal int) bool {
		isFilled := func(input int) bool { return slices.Contains(filled, input) }
		return slices.ContainsFunc(k.table.Inputs(ordinal), isFilled)
	})
}
