package changelog

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// netting holds back the changes that a run of source changes causes, and gives those that did not cancel.
type netting struct {
	input   flow.Operator
	columns []types.Type
	// keyPlaces is a unique key. Without keyed, all retractions come first, and then all additions.
	keyPlaces []int
	keyed     bool
	// upserts leaves out the -U of an update.
	upserts bool
	// runLength is how many source changes are netted together.
	runLength int64

	// pending maps a key, followed by a row, to the row's net count and the key's length.
	pending *state.SortedMap
	// runEnd is the last position of the run that pending belongs to, or 0 if there is none. If that is
	// inside a transaction, the run goes on to the transaction's end.
	runEnd       *int64
	step         *flow.Step
	out          *flow.Output
	entry, value []byte
}

// NewUpsert returns the operator that gives at most one change a key for each source change.
func NewUpsert(env *flow.Env, node *plan.Upsert, input flow.Operator) (flow.Operator, error) {
	n, err := newNetting(env, node, 1, input)
	n.keyPlaces, n.keyed, n.upserts = plan.Indexes(node.Columns(), node.Key), true, true
	return n, err
}

// NewMiniBatch returns the operator that drops the changes that cancel within a mini-batch.
func NewMiniBatch(env *flow.Env, node *plan.MiniBatch, input flow.Operator) (flow.Operator, error) {
	n, err := newNetting(env, node, int64(node.Size), input)
	// Going by one of several keys could put two live rows under another.
	if keys := node.Input.Props().UniqueKeys; len(keys) == 1 {
		n.keyed = true
		for _, id := range keys[0] {
			n.keyPlaces = append(n.keyPlaces, plan.IndexOf(node.Columns(), id))
		}
	}
	return n, err
}

func newNetting(env *flow.Env, node plan.Node, runLength int64, input flow.Operator) (*netting, error) {
	pending, err := env.Scope.SortedMap("pending")
	return &netting{
		input: input, columns: plan.Types(node.Columns()), runLength: runLength,
		pending: pending, runEnd: flow.Counter(env.Scope, "run end"),
	}, err
}

func (n *netting) Run(step *flow.Step, emit vector.Emit) error {
	n.step, n.out = step, flow.NewOutput(n.columns, emit)
	if err := n.input.Run(step, n.add); err != nil {
		return err
	}
	end := step.TransactionEnd(vector.Position(*n.runEnd))
	if end <= step.End || step.Last || step.Quiet && step.TransactionEnd(step.End) != flow.Uncommitted {
		if err := n.release(min(end, step.End)); err != nil {
			return err
		}
	}
	return n.out.Flush()
}

func (n *netting) add(batch *vector.Batch) error {
	keys := batch.Pick(n.keyPlaces)
	for row, at := range batch.Positions {
		if end := n.step.TransactionEnd(vector.Position(*n.runEnd)); *n.runEnd == 0 || at > end {
			if err := n.release(end); err != nil {
				return err
			}
			*n.runEnd = 2*(at.Change()/n.runLength+1)*n.runLength - 1
		}
		if err := n.count(batch, keys, row, 1); err != nil {
			return err
		}
	}
	return n.pending.Trim()
}

// count adds a change, times a weight, to what is pending.
func (n *netting) count(batch *vector.Batch, keys []*vector.Vector, row int, weight int64) error {
	n.entry = vector.AppendKey(n.entry[:0], keys, row)
	keyLength := len(n.entry)
	n.entry = vector.AppendRow(n.entry, batch.Columns, row)
	value, found, err := n.pending.Get(n.entry)
	if err != nil {
		return err
	}
	count := weight * sign(batch.Kind(row))
	if found {
		count += decodeNet(n.entry, value).count
	}
	if count == 0 {
		n.pending.Delete(n.entry)
	} else {
		n.value = binary.AppendUvarint(binary.AppendVarint(n.value[:0], count), uint64(keyLength))
		n.pending.Put(n.entry, n.value)
	}
	return nil
}

// net is a pending entry.
type net struct {
	key, row []byte
	count    int64
}

func decodeNet(entry, value []byte) net {
	count, width := binary.Varint(value)
	keyLength, _ := binary.Uvarint(value[width:])
	return net{key: entry[:keyLength], row: entry[keyLength:], count: count}
}

// release emits and forgets what is pending.
func (n *netting) release(at vector.Position) error {
	if *n.runEnd == 0 {
		return nil
	}
	*n.runEnd = 0
	if !n.keyed {
		var failure error
		err := n.pending.Ascend(state.Range{}, func(entry, value []byte) bool {
			change := decodeNet(entry, value)
			failure = n.repeat(vector.Delete, change.row, -change.count, at)
			return failure == nil
		})
		err = cmp.Or(err, failure)
		if err != nil {
			return err
		}
	}
	for {
		first, ok, err := n.takeFirst(nil)
		switch {
		case !ok:
			return err
		case n.keyed:
			err = n.releaseKey(first, at)
		default:
			err = n.repeat(vector.Insert, first.row, first.count, at)
		}
		err = cmp.Or(err, n.pending.Trim())
		if err != nil {
			return err
		}
	}
}

func (n *netting) takeFirst(key []byte) (first net, ok bool, err error) {
	entry, value, err := n.pending.First(state.Range{Prefix: key})
	if value == nil || err != nil {
		return net{}, false, err
	}
	entry = bytes.Clone(entry)
	first = decodeNet(entry, value)
	n.pending.Delete(entry)
	return first, true, nil
}

// releaseKey emits a key's net change: it has lost a row, gained one, or both.
func (n *netting) releaseKey(old net, at vector.Position) error {
	replacement, both, err := n.takeFirst(old.key)
	switch {
	case err != nil:
		return err
	case !both:
		return cmp.Or(n.repeat(vector.Delete, old.row, -old.count, at), n.repeat(vector.Insert, old.row, old.count, at))
	case old.count > 0:
		old, replacement = replacement, old
	}
	if !n.upserts {
		err = n.out.AddEncoded(vector.UpdateBefore, old.row, at)
	}
	return cmp.Or(err, n.out.AddEncoded(vector.UpdateAfter, replacement.row, at))
}

func (n *netting) repeat(kind vector.Kind, row []byte, times int64, at vector.Position) error {
	for range times {
		if err := n.out.AddEncoded(kind, row, at); err != nil {
			return err
		}
	}
	return nil
}
