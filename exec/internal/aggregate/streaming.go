package aggregate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

// streaming keeps each group's row current, with the row kinds of Flink: +I for a new group, -U and
// +U for a changed one, nothing for an unchanged one and -D for an emptied one. It is one shard of the groups.
type streaming struct {
	input   flow.Operator
	key     []int
	results []types.Type
	// With a ttl, a result is emitted again even if it is unchanged, so that it does not expire further down.
	ttl flow.TTL

	// store has for each group the time of its last row, its count of rows, and its calls' states.
	store  *state.Map
	values *valueStore
	cache  *cache
	live   cells[liveGroup]

	changes changes
	// wide are the calls whose results vary in size, by their places.
	wide   []int
	emit   func(flow.Selection) error
	record []byte
}

// liveGroup is what a cached group has besides its calls' states.
type liveGroup struct {
	rows int64
	// result is the number of the fold that gave its present result.
	result int64
}

func newStreaming(env *flow.Env, node *plan.Aggregate, input flow.Operator) (flow.Operator, error) {
	if node.TTL != 0 {
		env = new(*env)
		env.Settings = new(*env.Settings)
		env.Settings.StateTTL = max(node.TTL, 0)
	}
	layout, list := node.Input.Columns(), node.Calls
	key := plan.Indexes(layout, node.Groups)
	if ttl := flow.NewTTL(env, len(key)); !ttl.On() && !node.Input.Props().Updating {
		var err error
		input, layout, list, err = markFirstValues(env, input, layout, key, list)
		if err != nil {
			return nil, err
		}
	}
	open := func(env *flow.Env, input flow.Operator) (flow.Operator, error) {
		s := &streaming{input: flow.Gathered(env, input), key: key, ttl: flow.NewTTL(env, len(key))}
		s.changes.first = 1
		return flow.Selector(s.run), s.open(env, node, layout, list)
	}
	return flow.Shard(env, flow.Keyed{Input: plan.Types(layout), Key: key, Open: open}, input)
}

func (s *streaming) open(
	env *flow.Env, node *plan.Aggregate, layout []*expr.Column, list []plan.AggregateCall,
) (err error) {
	output, retracts := plan.Types(node.Columns()), node.Input.Props().Updating
	s.results = output[len(s.key):]
	for i, result := range s.results {
		if !slices.Contains([]types.Storage{types.StoreInt, types.StoreFloat, types.StoreDecimal}, result.Storage()) {
			s.wide = append(s.wide, i)
		}
	}
	calls := newCalls(list, layout, retracts).limitLists(env.Settings.MemoryLimit)
	s.cache = newCache(output[:len(s.key)], calls, env.Reserve())
	s.store, err = env.Scope.Map("groups")
	if err != nil {
		return err
	}
	env.Scope.OnCheckpoint(s.writeBack)
	s.values, err = newValueStore(env.Scope, "values", s.cache, list, retracts)
	return err
}

func (s *streaming) run(step *flow.Step, emit func(flow.Selection) error) error {
	s.ttl.Begin(step)
	s.emit = emit
	if step.First && len(s.key) == 0 {
		if err := s.announceEmpty(); err != nil {
			return err
		}
	}
	if err := s.input.Run(step, s.apply); err != nil {
		return err
	}
	// Expiry and the reported size of the state both read the store, so it must be current for them.
	if !s.ttl.On() && !step.Quiet && !step.Last {
		return nil
	}
	if err := s.writeBack(); err != nil {
		return err
	}
	return s.ttl.Sweep(s.store, s.values.drop)
}

// announceEmpty emits the row that an aggregate without groups has from the start.
func (s *streaming) announceEmpty() error {
	if _, err := s.load(nil, 0); err != nil {
		return err
	}
	s.changes.begin(s.results, 1)
	s.changes.add(fold{outcome: appears})
	return s.finishRun([]vector.Position{0})
}

func (s *streaming) apply(batch *vector.Batch) error {
	groups, err := s.load(batch.Pick(s.key), batch.Len)
	if err != nil {
		return err
	}
	s.cache.calls.bind(batch)
	// A row may look a value up for each call, so the rows are taken in as many parts.
	partRows := max(flow.GatheredKeys/vector.BatchRows/max(len(s.values.counted), 1), 1) * vector.BatchRows
	for next, fetched := 0, 0; next < batch.Len; {
		if next >= fetched {
			fetched = min(next+partRows, batch.Len)
			if err := cmp.Or(s.values.trim(), s.values.prefetch(groups, next, fetched)); err != nil {
				return err
			}
		}
		next, err = s.planRun(batch, groups, next)
		if err != nil {
			return err
		}
		if err := s.finishRun(batch.Positions); err != nil {
			return err
		}
	}
	if s.cache.isFull() {
		return s.writeBack()
	}
	return s.values.trim()
}

// planRun lists the folds of a batch's rows from the given one on, and returns the row that it stopped at.
// It applies only the wide calls, as the size of their results decides where that is.
func (s *streaming) planRun(batch *vector.Batch, groups []int32, row int) (next int, err error) {
	c, end, keyed := &s.changes, min(batch.Len, row+vector.BatchRows), len(s.key) > 0
	c.begin(s.results, end-row)
	for full := false; row < end && !full; row++ {
		f := fold{group: groups[row], row: int32(row), weight: 1}
		live, applied := &s.live.of[f.group], len(c.folds)
		if batch.Kind(row).Retracts() {
			if live.rows == 0 {
				continue // what it retracts has expired
			}
			f.weight = -1
		}
		f.outcome = appears
		if live.rows > 0 || !keyed {
			if live.result < c.first {
				live.result = c.add(fold{group: f.group, row: f.row})
			}
			f.outcome, f.before = updates, int32(live.result-c.first)
		}
		live.rows += int64(f.weight)
		if live.rows == 0 && keyed {
			f.outcome = vanishes
		}
		live.result = c.add(f)
		for _, i := range s.wide {
			if err := s.cache.calls[i].scan(c.results[i], c.folds[applied:]); err != nil {
				return 0, err
			}
			full = full || c.results[i].Size() >= vector.BatchBytes
		}
	}
	return row, nil
}

// finishRun has each call apply the folds that it has not, and emits the changes. positions has those of the rows.
func (s *streaming) finishRun(positions []vector.Position) error {
	c := &s.changes
	for i, call := range s.cache.calls {
		if err := call.scan(c.results[i], c.folds[c.results[i].Len():]); err != nil {
			return err
		}
	}
	selection := c.selection(s.cache.groups.keys, positions, s.ttl.On())
	if len(selection.Positions) == 0 {
		return nil
	}
	return s.emit(selection)
}

// load returns the group of each row, and restores those that were not cached.
func (s *streaming) load(key []*vector.Vector, n int) ([]int32, error) {
	groups, firstNew := s.cache.find(key, n)
	s.live.resize(int(s.cache.len()))
	keyOf := func(dst []byte, i int) []byte { return append(dst, s.cache.key(firstNew+int32(i))...) }
	saved := wire.NewReader(nil)
	return groups, s.store.EachPrefetched(int(s.cache.len()-firstNew), keyOf, func(i int) error {
		group := firstNew + int32(i)
		stored, found, err := s.store.Get(s.cache.key(group))
		if !found {
			return err
		}
		stored, expired := s.ttl.CutStamp(stored)
		if expired {
			return s.values.drop(s.cache.key(group))
		}
		saved.Reset(stored)
		s.live.of[group].rows = saved.Signed()
		s.cache.calls.merge(group, saved)
		return nil
	})
}

func (s *streaming) writeBack() error {
	for group, live := range s.live.of {
		if group%vector.BatchRows == 0 {
			s.store.Warm(min(vector.BatchRows, len(s.live.of)-group), func(dst []byte, i int) []byte {
				return append(dst, s.cache.key(int32(group+i))...)
			})
		}
		key := s.cache.key(int32(group))
		if live.rows > 0 {
			s.record = s.cache.calls.save(appendInts(s.ttl.AppendStamp(s.record[:0]), live.rows), int32(group))
			s.store.Put(key, s.record)
			continue
		}
		// Values outlast their group's rows only if expired rows were retracted in their place.
		s.store.Delete(key)
		if s.ttl.On() {
			if err := s.values.drop(key); err != nil {
				return err
			}
		}
	}
	s.cache.reset()
	s.live.resize(0)
	return errors.Join(s.store.Trim(), s.values.trim())
}
