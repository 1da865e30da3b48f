package aggregate

import (
	"math/bits"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

const (
	partitionBits = 5
	// partitionBytes is how much a partition gathers before it writes.
	partitionBytes = 64 << 10
	// maxTableBytes keeps a table's keys within a vector's 32-bit offsets.
	maxTableBytes = 2 << 30
)

// New returns the operator of a GROUP BY.
func New(env *flow.Env, node *plan.Aggregate, input flow.Operator) (flow.Operator, error) {
	if node.Streaming {
		return newStreaming(env, node, input)
	}
	layout := node.Input.Columns()
	g := &grouping{env: env, key: plan.Indexes(layout, node.Groups), output: plan.Types(node.Columns())}
	g.newCalls = func() calls { return newCalls(node.Calls, layout, false).limitLists(env.Settings.MemoryLimit) }
	g.hasDistinct = slices.ContainsFunc(g.newCalls(), func(c *call) bool { return c.distinct })
	shareable := node.Traits().IgnoresOrder && (len(g.key) > 0 || !g.hasDistinct)
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		if shareable {
			return g.runShared(input, step, emit)
		}
		t := g.newTable(0)
		if err := flow.Spread(env, input, step, flow.PassOn, t.add); err != nil {
			return err
		}
		return t.finish(emit)
	}), nil
}

// grouping is what the tables of a bounded aggregate have in common.
type grouping struct {
	env      *flow.Env
	key      []int
	output   []types.Type // the key, then the results
	newCalls func() calls
	// hasDistinct says that tables cannot be merged.
	hasDistinct bool
}

// table aggregates bounded rows. Once memory is short it keeps the groups that it has, and sets the
// rows of all others aside in partitions, each for a later table. So a group's rows are always
// folded in one place and in input order, and no key needs more room than its state.
type table struct {
	*grouping
	depth  int
	held   *memory.Reservation
	groups *index
	calls  calls
	// sets has, for each DISTINCT call, a table whose key is a group's number and a value.
	sets       []*table
	partitions []partition
	// neverSpills is set for a table that its owner keeps small.
	neverSpills bool
}

type partition struct {
	pending *vector.Batch
	spool   *state.Spool
}

func (g *grouping) newTable(depth int) *table {
	groups := newIndex(g.output[:len(g.key)])
	t := &table{grouping: g, depth: depth, held: g.env.Reserve(), groups: groups, calls: g.newCalls()}
	t.sets = make([]*table, len(t.calls))
	for i, c := range t.calls {
		if c.distinct {
			pairs := &grouping{
				env: g.env, key: []int{0, 1}, output: []types.Type{types.Int, c.of},
				newCalls: func() calls { return nil },
			}
			t.sets[i] = pairs.newTable(0)
		}
	}
	if len(g.key) == 0 {
		t.groups.find(nil, 0)
		t.calls.resize(1)
	}
	return t
}

func (t *table) add(batch *vector.Batch) (err error) {
	groups := t.groups.find(batch.Pick(t.key), batch.Len)
	if t.groups.closed {
		batch, groups, err = t.setAside(batch, groups)
		if err != nil {
			return err
		}
	}
	t.calls.resize(t.groups.room())
	t.calls.bind(batch)
	for i, c := range t.calls {
		switch sum, isExact := c.accumulator.(*exactSum); {
		case c.distinct:
			err = t.sets[i].add(pairs(c, groups))
		case isExact && c.passes == nil && c.values.Nulls == nil:
			sum.addColumn(groups, c.values)
		default:
			err = c.addAll(groups)
		}
		if err != nil {
			return err
		}
	}
	// Growing copies the table, so it needs room for that too.
	size := t.groups.size() + t.calls.size()
	t.held.Set(size)
	if !t.neverSpills && len(t.key) > 0 && t.groups.len() > 0 && (!t.held.Fits(size) || size > maxTableBytes) {
		t.groups.closed = true
	}
	return nil
}

// pairs returns the group and the value of each row that a call takes.
func pairs(c *call, groups []int32) *vector.Batch {
	rows, numbers := make([]int32, 0, len(groups)), make([]int64, 0, len(groups))
	for row, group := range groups {
		if c.takes(row) {
			rows, numbers = append(rows, int32(row)), append(numbers, int64(group))
		}
	}
	return &vector.Batch{Len: len(rows), Columns: []*vector.Vector{vector.FromInts(numbers), c.values.Take(rows)}}
}

// setAside puts the rows without a group in partitions, and returns the others.
func (t *table) setAside(batch *vector.Batch, groups []int32) (*vector.Batch, []int32, error) {
	for len(t.partitions) < 1<<partitionBits {
		spool := t.env.Scope.NewSpool(state.SpoolOptions{OnDisk: true})
		t.partitions = append(t.partitions, partition{batch.Empty(0), spool})
	}
	var kept []int32
	var others [1 << partitionBits][]int32
	for row, group := range groups {
		if group != noGroup {
			kept = append(kept, int32(row))
			continue
		}
		// Each depth takes other bits of the hash, from the top, since the index starts at the bottom.
		p := bits.RotateLeft64(t.groups.rowHashes[row], partitionBits*(t.depth+1)) % (1 << partitionBits)
		others[p] = append(others[p], int32(row))
	}
	for i, rows := range others {
		p := &t.partitions[i]
		p.pending.AppendRows(batch, rows)
		if p.pending.Len >= vector.BatchRows || p.pending.Size() >= partitionBytes {
			if err := p.flush(); err != nil {
				return nil, nil, err
			}
		}
	}
	return batch.Take(kept), slices.DeleteFunc(groups, func(group int32) bool { return group == noGroup }), nil
}

func (p *partition) flush() error {
	full := p.pending
	p.pending = full.Empty(0)
	return p.spool.Append(full)
}

// finish emits every group, its partitions' too, and releases the table.
func (t *table) finish(emit vector.Emit) error {
	for i := range t.partitions {
		if err := t.partitions[i].flush(); err != nil {
			return err
		}
	}
	if err := t.addSets(); err != nil {
		return err
	}
	if err := emitGroups(t.groups.keys, t.calls, t.output[len(t.key):], emit); err != nil {
		return err
	}
	t.groups, t.calls = nil, nil
	t.held.Release()
	for _, p := range t.partitions {
		if err := t.finishPartition(p.spool, emit); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) addSets() error {
	for i, c := range t.calls {
		if !c.distinct {
			continue
		}
		err := t.sets[i].finish(func(pairs *vector.Batch) error {
			for row, group := range pairs.Columns[0].Ints {
				if err := c.add(int32(group), pairs.Columns[1], row, 1); err != nil {
					return err
				}
			}
			return t.env.Context.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *table) finishPartition(rows *state.Spool, emit vector.Emit) error {
	if rows.Rows() == 0 {
		rows.Close()
		return nil
	}
	next := t.newTable(t.depth + 1)
	err := rows.Each(func(batch *vector.Batch) error {
		if err := t.env.Context.Err(); err != nil {
			return err
		}
		return next.add(batch)
	})
	rows.Close()
	if err != nil {
		return err
	}
	return next.finish(emit)
}

// emitGroups emits each group's key and results. The batches do not keep all the keys alive.
func emitGroups(keys *vector.Batch, calls calls, results []types.Type, emit vector.Emit) error {
	keyBytes := int(keys.Size()) / max(keys.Len, 1)
	for from := 0; from < keys.Len; {
		most := min(keys.Len-from, vector.RowsPerBatch(keyBytes))
		out := vector.NewBatch(results, most)
		for ; out.Len < most && !out.Full(); out.Len++ {
			if err := calls.appendResults(out.Columns, int32(from+out.Len)); err != nil {
				return err
			}
		}
		part := keys.Empty(out.Len)
		part.AppendRange(keys, from, from+out.Len)
		from += out.Len
		if err := emit(out.WithColumns(append(part.Columns, out.Columns...))); err != nil {
			return err
		}
	}
	return nil
}
