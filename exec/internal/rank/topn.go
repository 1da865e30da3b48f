package rank

import (
	"bytes"
	"cmp"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// topN emits the changes to each partition's leaders.
type topN struct {
	*leaders
	input flow.Operator
	// reserves are the live rows below the cut, which move up when a leader is retracted. It is nil for an
	// append-only input.
	reserves *rankedRows
	// byPlace gives -U and +U for each place that changes, rather than -D and +I for each row.
	byPlace bool
	// deduplicates says that each list has one row, which is shown, and that no row is retracted.
	deduplicates bool
	out          *changes
}

func newTopN(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	layout := node.Input.Columns()
	var shards []*topN
	operator, err := flow.Shard(env, flow.Keyed{
		Input: plan.Types(layout), Key: plan.Indexes(layout, node.Partition),
		Open: func(env *flow.Env, input flow.Operator) (flow.Operator, error) {
			t, err := openTopN(env, node, input)
			if err != nil {
				return nil, err
			}
			shards = append(shards, t)
			return flow.Selector(t.run), nil
		},
	}, input)
	if err != nil || !shards[0].deduplicates {
		return operator, err
	}
	return flow.Keeping(operator, map[int]flow.Kept{0: flow.Decoded(layout, func(rows *flow.KeptRows) error {
		for _, t := range shards {
			if err := t.showLeaders(rows); err != nil {
				return err
			}
		}
		return nil
	})}), nil
}

// showLeaders gives the one row of each partition of a deduplication.
func (t *topN) showLeaders(rows *flow.KeptRows) error {
	var only list
	return t.lists.Each(func(partition, stored []byte) error {
		expired := false
		if t.ttl.On() {
			stored, expired = t.ttl.CutStamp(stored)
		}
		if err := only.load(partition, stored); err != nil || expired || len(only.entries) == 0 {
			return err
		}
		vector.DecodeRow(rows.Columns(), only.entries[0].row)
		return rows.EndRow(flow.AfterTime)
	})
}

func openTopN(env *flow.Env, node *plan.Rank, input flow.Operator) (*topN, error) {
	leaders, err := newLeaders(env, node)
	if err != nil {
		return nil, err
	}
	leaders.ttl = flow.NewTTL(env, len(node.Partition))
	t := &topN{leaders: leaders, input: flow.Gathered(env, input)}
	updating := node.Input.Props().Updating
	t.byPlace = node.Func == plan.RowNumber && (node.Number != nil || node.Keep == 1 && !updating)
	t.deduplicates = node.Func == plan.RowNumber && node.Keep == 1 && node.Skip == 0 && !updating
	if updating {
		t.reserves, err = newRankedRows(env, "reserves", "turns", true)
	}
	return t, err
}

func (t *topN) run(step *flow.Step, emit func(flow.Selection) error) error {
	t.out = newChanges(t.columns, t.node.Number != nil, emit)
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
	if err := t.ttl.Sweep(t.lists, t.dropRows); err != nil {
		return err
	}
	return t.out.flush()
}

// unexpired returns a stored list without its stamp, or else nothing, having forgotten the partition.
func (t *topN) unexpired(stored []byte) ([]byte, error) {
	if !t.ttl.On() || len(stored) == 0 {
		return stored, nil
	}
	if list, expired := t.ttl.CutStamp(stored); !expired {
		return list, nil
	}
	return nil, t.dropRows(t.partition)
}

// dropRows deletes the rows of a partition that are not in its list's value.
func (t *topN) dropRows(partition []byte) error {
	if err := t.list.store.drop(partition); err != nil || t.reserves == nil {
		return err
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
	if outranked {
		if done, err := t.changeReserves(retracts); done || err != nil {
			t.renew(list)
			return cmp.Or(err, t.reserves.trimIfDue())
		}
	}
	if err := t.list.load(t.partition, list); err != nil {
		return err
	}
	switch {
	case retracts:
		err = t.remove(batch.Positions[row])
	case t.deduplicates:
		err = t.replace(batch.Positions[row])
	default:
		err = t.add(batch.Positions[row])
	}
	t.save()
	return err
}

// changeReserves adds an outranked row or removes it, and reports whether it has. A retracted row that ties with
// the last leader may be on either side of the cut.
func (t *topN) changeReserves(retracts bool) (done bool, err error) {
	switch {
	case retracts:
		key, err := t.reserves.find(t.partition, t.changed)
		if key == nil {
			return false, err
		}
		t.reserves.delete(key, t.changed.row)
	case t.laterWins:
		t.reserves.addFirst(t.partition, t.changed)
	default:
		t.reserves.addLast(t.partition, t.changed)
	}
	return true, nil
}

// add puts the changed row among the leaders.
func (t *topN) add(at vector.Position) error {
	target, shift, err := t.list.insert(t.changed, t.laterWins)
	if err == nil && t.keep > 0 {
		err = t.writeDifference(target, shift, true, at)
	}
	if err != nil {
		return err
	}
	return t.cut(t.reserves)
}

// replace is add for a row that takes the place of the only leader, if there is one.
func (t *topN) replace(at vector.Position) error {
	kind := vector.Insert
	if t.list.rows > 0 {
		t.out.add(vector.UpdateBefore, t.out.decode(t.list.entries[0].row), 1, at)
		kind = vector.UpdateAfter
	}
	t.out.add(kind, t.out.decode(t.changed.row), 1, at)
	t.list.setOnly(t.changed)
	if !t.out.isFull() {
		return nil
	}
	return t.out.flush()
}

// remove takes the changed row out of the leaders, and moves reserves up into the room that leaves.
func (t *topN) remove(at vector.Position) error {
	target, found, err := t.list.find(t.changed)
	if !found {
		return err
	}
	shift, err := t.list.shift(t.changed.order)
	if err == nil && t.list.numberAfterLast() > t.keep && t.list.numberAfterLast()-shift <= t.keep {
		err = t.promote()
	}
	if err == nil {
		err = t.writeDifference(target, shift, false, at)
	}
	if err != nil {
		return err
	}
	return t.list.delete(t.changed, target)
}

// promote moves the first reserve to the end of the list, with those that share its number.
func (t *topN) promote() error {
	for promoted := false; !promoted || t.node.Func != plan.RowNumber; promoted = true {
		e, key, err := t.reserves.first(t.partition, t.list.lastOrder)
		if key == nil || promoted && !bytes.Equal(e.order, t.list.lastOrder) {
			return err
		}
		t.reserves.delete(key, e.row)
		if _, _, err := t.list.insert(e, false); err != nil {
			return err
		}
		if err := cmp.Or(t.reserves.trimIfDue(), t.list.store.trimIfDue()); err != nil {
			return err
		}
	}
	return nil
}
