package aggregate

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// maxRecentBytes bounds a shard's recent pairs. More would miss the processor's cache as the map does.
const maxRecentBytes = 16 << 20

// firstValues is the first phase of a streaming aggregate whose DISTINCT values are never retracted and never
// expire. For each such call it adds a column that is true in the first row of each value in its group, and
// the second phase takes that column for the call's FILTER.
//
// It is sharded by group and value together, so that even a single group is spread over all workers.
type firstValues struct {
	rounds    *flow.Rounds
	key       []int
	arguments []distinctArgument
	calls     int
	shards    []*seenShard
}

// distinctArgument is a column, and up to 64 of the DISTINCT calls that take it.
type distinctArgument struct {
	// pair has the places of the group's key and then of the argument.
	pair  []int
	types []types.Type
	calls []distinctCall
}

type distinctCall struct {
	// number is the call's place in the aggregate, and mark that of its column among those that are added.
	number, mark int
	filter       int
	keepsNulls   bool
}

// seenShard is one shard of the values that have been seen.
type seenShard struct {
	// seen has an empty entry under each group's key, call and value.
	seen *state.Map
	// recent saves most lookups in seen. It has, for each argument, pairs of a group and a value.
	recent []recentPairs
	held   *memory.Reservation

	// keys are to be looked up in seen, and the same entry of marks set to 1 for each that is not there.
	keys  *vector.Vector
	marks []*int64
	taken []uint64
}

type recentPairs struct {
	pairs *index
	// calls has, for each pair, a bit for each of the argument's calls that is known to have seen it.
	calls cells[uint64]
}

// markedBatch is a batch of a round.
type markedBatch struct {
	*vector.Batch
	// rows has, for each argument and each shard, the shard's rows.
	rows  [][][]int32
	marks [][]int64
}

// markFirstValues returns an input with the columns that firstValues adds, its layout, and calls that use those
// columns in place of DISTINCT.
func markFirstValues(
	env *flow.Env, input flow.Operator, layout []*expr.Column, key []int, list []plan.AggregateCall,
) (flow.Operator, []*expr.Column, []plan.AggregateCall, error) {
	f := &firstValues{key: key}
	marked, filtered := slices.Clone(layout), slices.Clone(list)
	for number, c := range newCalls(list, layout, false) {
		if !c.distinct {
			continue
		}
		argument := f.argument(layout, c.arg)
		argument.calls = append(argument.calls,
			distinctCall{number: number, mark: f.calls, filter: c.filter, keepsNulls: c.keepsNulls})
		f.calls++
		mark := &expr.Column{ID: expr.ColumnID(-f.calls), Of: types.Boolean}
		marked, filtered[number].Distinct, filtered[number].Filter = append(marked, mark), false, mark
	}
	if f.calls == 0 {
		return input, layout, list, nil
	}
	f.rounds = flow.NewRounds(env, input)
	count := flow.ShardCount(env)
	for _, scope := range env.Scope.Shards(count, func() state.Route { return f.newRoute(count) }) {
		seen, err := scope.Map("seen")
		if err != nil {
			return nil, nil, nil, err
		}
		shard := &seenShard{seen: seen, held: env.Reserve(), keys: vector.New(types.Bytes, 0)}
		for _, argument := range f.arguments {
			shard.recent = append(shard.recent, recentPairs{pairs: newIndex(argument.types)})
		}
		f.shards = append(f.shards, shard)
	}
	return f, marked, filtered, nil
}

// argument returns the entry for the column at a place that has room for another call.
func (f *firstValues) argument(layout []*expr.Column, place int) *distinctArgument {
	for i := range f.arguments {
		if a := &f.arguments[i]; a.pair[len(f.key)] == place && len(a.calls) < 64 {
			return a
		}
	}
	added := distinctArgument{pair: append(slices.Clone(f.key), place)}
	for _, place := range added.pair {
		added.types = append(added.types, layout[place].Of)
	}
	f.arguments = append(f.arguments, added)
	return &f.arguments[len(f.arguments)-1]
}

func (f *firstValues) newRoute(shards int) state.Route {
	routers := map[int]*flow.KeyRouter{}
	for _, argument := range f.arguments {
		router := flow.NewKeyRouter(argument.types, shards)
		for _, c := range argument.calls {
			routers[c.number] = router
		}
	}
	group := vector.NewBatch(f.arguments[0].types[:len(f.key)], 0).Columns
	var pair []byte
	return func(_ string, key, _ []byte) int {
		for _, column := range group {
			column.Truncate(0)
		}
		rest := vector.DecodeKey(group, key)
		pair = append(append(pair[:0], key[:len(key)-len(rest)]...), rest[callKeyBytes:]...)
		return routers[int(binary.BigEndian.Uint16(rest))].Shard(pair)
	}
}

func (f *firstValues) Run(step *flow.Step, emit vector.Emit) error {
	return f.rounds.Run(step, func(round flow.Round) error {
		// The marks may be far wider than the rows, so they are made for a few batches at a time.
		most := max(flow.GatheredBytes/(8*f.calls*vector.BatchRows), 1)
		for batches := range slices.Chunk(round.Batches, most) {
			if err := f.mark(batches, round.Workers, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *firstValues) mark(input []*vector.Batch, workers int, emit vector.Emit) error {
	batches := make([]markedBatch, len(input))
	err := parallel.Each(workers, len(batches), func(i int) error {
		batches[i] = f.split(input[i])
		return nil
	})
	if err != nil {
		return err
	}
	err = parallel.Each(workers, len(f.shards), func(shard int) error { return f.markShard(shard, batches) })
	if err != nil {
		return err
	}
	for _, batch := range batches {
		columns := slices.Clone(batch.Columns)
		for _, marks := range batch.marks {
			columns = append(columns, vector.FromInts(marks))
		}
		if err := emit(batch.WithColumns(columns)); err != nil {
			return err
		}
	}
	return nil
}

func (f *firstValues) split(batch *vector.Batch) markedBatch {
	split := markedBatch{Batch: batch, marks: make([][]int64, f.calls)}
	for i := range split.marks {
		split.marks[i] = make([]int64, batch.Len)
	}
	for _, argument := range f.arguments {
		split.rows = append(split.rows, flow.Split(batch.Pick(argument.pair), batch.Len, len(f.shards)))
	}
	return split
}

func (f *firstValues) markShard(number int, batches []markedBatch) error {
	s := f.shards[number]
	for _, batch := range batches {
		for i := range f.arguments {
			if rows := batch.rows[i][number]; len(rows) > 0 {
				s.seek(&f.arguments[i], &s.recent[i], batch, rows)
			}
			if s.seen.Spilled() && len(s.marks) < flow.GatheredKeys && len(s.keys.Data) < flow.GatheredBytes {
				continue
			}
			if err := s.lookUp(); err != nil {
				return err
			}
		}
		s.limitRecent(f.arguments)
	}
	return s.lookUp()
}

// seek lists the keys to look up for one argument in some rows: those that are not known to have been seen.
func (s *seenShard) seek(argument *distinctArgument, recent *recentPairs, batch markedBatch, rows []int32) {
	pairs := &vector.Batch{Len: batch.Len, Columns: batch.Pick(argument.pair)}
	if len(rows) < batch.Len {
		pairs = pairs.Take(rows)
	}
	group, value := pairs.Columns[:len(pairs.Columns)-1], pairs.Columns[len(pairs.Columns)-1:]
	s.taken = slices.Grow(s.taken[:0], len(rows))[:len(rows)]
	taken := s.taken
	clear(taken)
	var unfiltered, keepNulls uint64
	for bit, c := range argument.calls {
		if c.keepsNulls {
			keepNulls |= 1 << bit
		}
		if c.filter == noColumn {
			unfiltered |= 1 << bit
			continue
		}
		passes := batch.Columns[c.filter].Ints
		for i, row := range rows {
			taken[i] |= uint64(passes[row]) << (bit & 63)
		}
	}
	numbers := recent.pairs.find(pairs.Columns, pairs.Len)
	recent.calls.resize(recent.pairs.len())
	for i, pair := range numbers {
		unknown := (taken[i] | unfiltered) &^ recent.calls.of[pair]
		if value[0].IsNull(i) {
			unknown &= keepNulls
		}
		if unknown == 0 {
			continue
		}
		recent.calls.of[pair] |= unknown
		for ; unknown != 0; unknown &= unknown - 1 {
			c := argument.calls[bits.TrailingZeros64(unknown)]
			key := binary.BigEndian.AppendUint16(vector.AppendKey(s.keys.Data, group, i), uint16(c.number))
			s.keys.Data = vector.AppendKey(key, value, i)
			s.keys.EndBytes()
			s.marks = append(s.marks, &batch.marks[c.mark][rows[i]])
		}
	}
}

// lookUp adds the listed keys to seen, and marks the rows of those that are new.
func (s *seenShard) lookUp() error {
	if len(s.marks) == 0 {
		return nil
	}
	keyOf := func(dst []byte, i int) []byte { return append(dst, s.keys.Bytes(i)...) }
	err := s.seen.EachPrefetched(len(s.marks), keyOf, func(i int) error {
		_, found, err := s.seen.Get(s.keys.Bytes(i))
		if !found && err == nil {
			s.seen.Put(s.keys.Bytes(i), nil)
			*s.marks[i] = 1
		}
		return err
	})
	if err != nil {
		return err
	}
	clear(s.marks)
	s.marks = s.marks[:0]
	s.keys.Truncate(0)
	return s.seen.Trim()
}

// limitRecent forgets the recent pairs if they take too much memory.
func (s *seenShard) limitRecent(arguments []distinctArgument) {
	var bytes int64
	for i := range s.recent {
		bytes += s.recent[i].pairs.size() + s.recent[i].calls.size()
	}
	s.held.Set(bytes)
	if bytes <= min(max(s.held.Allowance()/cacheShare, minCacheBytes), maxRecentBytes) {
		return
	}
	for i := range s.recent {
		s.recent[i] = recentPairs{pairs: newIndex(arguments[i].types)}
	}
	s.held.Release()
}
