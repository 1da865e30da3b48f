package rank

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// topN emits the changes to each partition's leaders.
type topN struct {
	*leaders
	input flow.Operator
	// reserves is nil for an append-only input, whose rows never move up.
	reserves *reserves
	// byPlace gives -U and +U for each place that changes, rather than -D and +I for each row.
	byPlace bool
	out     *flow.Output
}

func newTopN(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	layout := node.Input.Columns()
	return flow.Shard(env, flow.Keyed{
		Input: plan.Types(layout), Key: plan.Indexes(layout, node.Partition),
		Open: func(env *flow.Env, input flow.Operator) (flow.Operator, error) { return openTopN(env, node, input) },
	}, input)
}

func openTopN(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	leaders, err := newLeaders(env, node)
	if err != nil {
		return nil, err
	}
	leaders.ttl = flow.NewTTL(env, len(node.Partition))
	t := &topN{leaders: leaders, input: input}
	updating := node.Input.Props().Updating
	t.byPlace = node.Func == plan.RowNumber && (node.Number != nil || node.Keep == 1 && !updating)
	if updating {
		t.reserves, err = newReserves(env)
	}
	return t, err
}

func (t *topN) Run(step *flow.Step, emit vector.Emit) error {
	t.out = flow.NewOutput(t.columns, emit)
	t.ttl.Begin(step)
	err := t.input.Run(step, func(batch *vector.Batch) error {
		err := t.each(batch, func(row int, list []byte) error { return t.change(batch, row, list) })
		if t.reserves == nil || err != nil {
			return err
		}
		return t.reserves.trim()
	})
	if err != nil {
		return err
	}
	if err := t.ttl.Sweep(t.lists, t.dropReserves); err != nil {
		return err
	}
	return t.out.Flush()
}

// unexpired returns a stored list without its stamp, or else nothing, having forgotten the partition.
func (t *topN) unexpired(stored []byte) ([]byte, error) {
	if !t.ttl.On() || len(stored) == 0 {
		return stored, nil
	}
	if list, expired := t.ttl.CutStamp(stored); !expired {
		return list, nil
	}
	return nil, t.dropReserves(t.partition)
}

func (t *topN) dropReserves(partition []byte) error {
	if t.reserves == nil {
		return nil
	}
	return t.reserves.drop(partition)
}

func (t *topN) change(batch *vector.Batch, row int, stored []byte) error {
	list, err := t.unexpired(stored)
	if err != nil {
		return err
	}
	retracts := batch.Kind(row).Retracts()
	outranked := t.outranked(list, retracts)
	if outranked && t.reserves == nil {
		return nil
	}
	t.changed.row = vector.AppendRow(t.changed.row[:0], batch.Columns, row)
	switch {
	case outranked && !retracts && t.laterWins:
		t.reserves.addFirst(t.partition, t.changed)
		t.renew(list)
		return nil
	case outranked && !retracts:
		t.reserves.addLast(t.partition, t.changed)
		t.renew(list)
		return nil
	case outranked:
		// A row that ties with the last leader may be on either side of the cut.
		removed, err := t.reserves.remove(t.partition, t.changed)
		if removed || err != nil {
			t.renew(list)
			return err
		}
		fallthrough
	case retracts:
		t.load(list)
		err = t.remove()
	default:
		t.load(list)
		for _, displaced := range slices.Backward(t.add()) {
			if t.reserves != nil {
				t.reserves.addFirst(t.partition, displaced)
			}
		}
	}
	t.writeDifference(batch.Positions[row])
	t.save()
	return cmp.Or(err, t.out.FlushIfFull())
}

// remove takes the changed row out of the leaders, and moves reserves up into the room that leaves.
func (t *topN) remove() error {
	for place, e := range slices.Backward(t.after) {
		if bytes.Equal(e.row, t.changed.row) {
			t.after = slices.Delete(t.after, place, place+1)
			break
		}
	}
	for {
		best, key, err := t.reserves.first(t.partition)
		if key != nil {
			t.after = append(t.after, best)
		}
		if kept := t.number(t.after); key == nil || kept < len(t.after) {
			t.after = t.after[:kept]
			return err
		}
		t.reserves.delete(key, best.row)
	}
}

func (t *topN) writeDifference(at vector.Position) {
	before, after := t.shown(t.before), t.shown(t.after)
	if t.byPlace {
		for i := range max(len(before), len(after)) {
			switch {
			case i >= len(before):
				t.write(t.out.Batch, vector.Insert, after[i], at)
			case i >= len(after):
				t.write(t.out.Batch, vector.Delete, before[i], at)
			case before[i].was != after[i].was:
				t.write(t.out.Batch, vector.UpdateBefore, before[i], at)
				t.write(t.out.Batch, vector.UpdateAfter, after[i], at)
			}
		}
		return
	}
	stays := make([]bool, len(t.before))
	for _, e := range after {
		if t.unchanged(e) {
			stays[e.was] = true
		}
	}
	for _, e := range before {
		if !stays[e.was] {
			t.write(t.out.Batch, vector.Delete, e, at)
		}
	}
	for _, e := range after {
		if !t.unchanged(e) {
			t.write(t.out.Batch, vector.Insert, e, at)
		}
	}
}

// unchanged reports whether a shown entry of after was shown in the same way before.
func (t *topN) unchanged(e entry) bool {
	if e.was < 0 {
		return false
	}
	number := t.before[e.was].number
	return number > t.node.Skip && (t.node.Number == nil || number == e.number)
}
