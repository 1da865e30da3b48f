package aggregate

import (
	"bytes"
	"math"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// sliceKeyBytes is the length of a BIGINT in a key: a tag, and the number.
const sliceKeyBytes = 9

// Slices aggregates inserted rows by group within numbered slices of time, and combines a run of
// slices on demand. So a row is folded once, however many windows it is in.
//
// The store has each group's states under the slice and the group's key. The values of DISTINCT
// calls follow under longer keys, and are folded only when slices are combined.
type Slices struct {
	// Results gets the windows that Take and Combine close.
	Results WindowResults

	key []int
	// width is the number of the input's own columns. One more may follow: see Fold.
	width   int
	store   *state.SortedMap
	cache   *cache
	scratch []byte

	// summaries has the spans in summarized, which are of levels 1 to levels, and end by summarizedEnd.
	summaries     *state.SortedMap
	summarized    map[span]bool
	summarizedEnd int64
	levels        int
}

// SliceKeys says where the store of a Slices has the keys of groups, for flow.Keyed.
var SliceKeys = map[string]func(key, value []byte) []byte{"slices": flow.After(sliceKeyBytes)}

// NewSlices opens the slices of a window aggregate.
func NewSlices(env *flow.Env, node *plan.WindowAggregate) (*Slices, error) {
	layout := node.Input.Columns()
	output := plan.Types(node.Columns())[:len(node.Groups)+len(node.Calls)]
	s := &Slices{key: plan.Indexes(layout, node.Groups), width: len(layout), summarizedEnd: math.MinInt64}
	s.Results = WindowResults{
		keys: vector.NewBatch(output[:len(s.key)], 0), results: output[len(s.key):],
		calls: newCalls(node.Calls, layout, false),
	}
	sliceAndKey := append([]types.Type{types.BigInt}, output[:len(s.key)]...)
	calls := newCalls(node.Calls, layout, false).limitLists(env.Settings.MemoryLimit)
	s.cache = newCache(sliceAndKey, calls, env.Reserve())
	env.Scope.OnCheckpoint(s.Flush)
	var err error
	s.store, err = env.Scope.SortedMap("slices")
	return s, err
}

func sliceKey(slice int64) []byte {
	return vector.AppendKey(nil, []*vector.Vector{vector.FromInts([]int64{slice})}, 0)
}

// Add folds each row into its slice. Call Flush before anything else.
func (s *Slices) Add(batch *vector.Batch, slices []int64) error {
	for _, slice := range slices {
		if slice < s.summarizedEnd {
			if err := s.forgetSummaries(slice); err != nil {
				return err
			}
		}
	}
	groups, firstNew := s.cache.find(append([]*vector.Vector{vector.FromInts(slices)}, batch.Pick(s.key)...), batch.Len)
	for group := firstNew; group < s.cache.len(); group++ {
		if err := s.restore(group, s.cache.key(group)); err != nil {
			return err
		}
	}
	s.cache.calls.bind(batch)
	if err := s.addToGroups(batch, groups); err != nil {
		return err
	}
	if s.cache.isFull() {
		return s.Flush()
	}
	return s.store.Trim()
}

func (s *Slices) addToGroups(batch *vector.Batch, groups []int32) error {
	if added := batch.Columns[s.width:]; len(added) > 0 && added[0].Offsets[batch.Len] > added[0].Offsets[0] {
		return s.cache.calls.addFolded(groups, added[0])
	}
	for i, c := range s.cache.calls {
		if c.distinct {
			s.putValues(i, groups)
		} else if err := c.addAll(groups); err != nil {
			return err
		}
	}
	return nil
}

func (s *Slices) restore(group int32, key []byte) error {
	saved, found, err := s.store.Get(key)
	if found {
		s.cache.calls.merge(group, wire.NewReader(saved))
	}
	return err
}

func (s *Slices) putValues(call int, groups []int32) {
	c := s.cache.calls[call]
	for row, group := range groups {
		if c.takes(row) {
			s.scratch = s.cache.appendValueKey(s.scratch[:0], group, call, c.values, row)
			s.store.Put(s.scratch, nil)
		}
	}
}

// Flush stores what has been added.
func (s *Slices) Flush() error {
	for group := range s.cache.len() {
		s.scratch = s.cache.calls.save(s.scratch[:0], group)
		s.store.Put(s.cache.key(group), s.scratch)
	}
	s.cache.reset()
	return s.store.Trim()
}

// Next returns the first slice that has rows and is not below from.
func (s *Slices) Next(from int64) (slice int64, found bool, err error) {
	key, _, err := s.store.First(state.Range{From: sliceKey(from)})
	if key == nil {
		return 0, false, err
	}
	return vector.IntKey(key[1:]), true, nil
}

// Drop deletes a slice.
func (s *Slices) Drop(slice int64) error {
	if err := s.forgetSummaries(slice); err != nil {
		return err
	}
	return flow.Drain(s.store, state.Range{Prefix: sliceKey(slice)}, nil)
}

// Move merges a slice into an earlier one.
func (s *Slices) Move(slice, into int64) error {
	target := sliceKey(into)
	var group groupKey
	return flow.Drain(s.store, state.Range{Prefix: sliceKey(slice)}, func(key, saved []byte) error {
		target = append(target[:sliceKeyBytes], key[sliceKeyBytes:]...)
		if !group.advance(key[sliceKeyBytes:]) {
			s.store.Put(target, nil)
			return nil
		}
		s.cache.calls.resize(1)
		defer s.cache.calls.resize(0)
		if err := s.restore(0, target); err != nil {
			return err
		}
		s.cache.calls.merge(0, wire.NewReader(saved))
		s.scratch = s.cache.calls.save(s.scratch[:0], 0)
		s.store.Put(target, s.scratch)
		return nil
	})
}

// groupKey follows which group the entries of a slice belong to, as they come in order.
type groupKey struct {
	key     []byte
	started bool
}

// has reports whether an entry is of the present group. It relies on no group's key being a prefix of another's.
func (g *groupKey) has(key []byte) bool { return g.started && bytes.HasPrefix(key, g.key) }

// advance reports whether an entry starts a new group.
func (g *groupKey) advance(key []byte) bool {
	if g.has(key) {
		return false
	}
	g.key, g.started = append(g.key[:0], key...), true
	return true
}
