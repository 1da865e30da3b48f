package flow

import (
	"errors"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Keyed describes a streaming operator whose rows of one key have nothing to do with those of another.
//
// Shard runs one copy of it for each range of the keys' hashes, and merges what they give into what a single
// copy would have given. A copy is an ordinary operator, which sees only its own rows and its own entries of
// the maps that it opens. It may be run several times in a step, each time with a part of the step.
type Keyed struct {
	// Input has the types of the input's columns, and Key the places of the key among them.
	Input []types.Type
	Key   []int
	// Open builds one copy. It must open all its stores and reservations now.
	Open func(env *Env, input Operator) (Operator, error)

	// Order is nil if each output row is caused by one input row and has its position, or the other position
	// of the same change. The copy is then given other numbers in place of positions, and must not compare
	// them with the step's. Otherwise Order has the places of the output columns that order the rows of one
	// position, ascending. Rows of different keys must differ in one of them.
	Order []int
	// Width, if there is an Order, is the number of output columns that are passed on. The rest are only for it.
	Width int

	// Locate says where in an entry of a map its key is, by the map's name. It returns bytes that start with
	// the key, as vector.AppendKey encodes it. The entries of a map that is not listed start with the key.
	Locate map[string]func(key, value []byte) []byte
	// EndsRound, unless nil, is asked as the input emits each batch. If it says so, every copy finishes with
	// the rows so far before any sees a later one. That lets a rare row hand something to another key.
	EndsRound func() bool
}

// After locates a key that follows so many bytes of an entry's key.
func After(bytes int) func(key, value []byte) []byte {
	return func(key, _ []byte) []byte { return key[bytes:] }
}

// Numbered returns an input with one more BIGINT column, which counts its rows. It lets a keyed operator
// order rows of different keys by arrival.
func Numbered(count *int64, input Operator) Operator {
	return OperatorFunc(func(step *Step, emit vector.Emit) error {
		return input.Run(step, func(batch *vector.Batch) error {
			numbers := make([]int64, batch.Len)
			for row := range numbers {
				numbers[row] = *count + 1 + int64(row)
			}
			*count += int64(batch.Len)
			return emit(batch.WithColumns(append(slices.Clip(batch.Columns), vector.FromInts(numbers))))
		})
	})
}

// Shard returns the operator that runs a keyed one on all workers.
func Shard(env *Env, keyed Keyed, input Operator) (Operator, error) {
	if env.Settings.Workers == 1 {
		operator, err := keyed.Open(env, input)
		return OperatorFunc(func(step *Step, emit vector.Emit) error {
			return operator.Run(step, keyed.narrowing(emit))
		}), err
	}
	count := ShardCount(env)
	if len(keyed.Key) == 0 {
		count = 1
	}
	s := &sharded{Keyed: keyed, env: env, rounds: NewRounds(env, input)}
	s.rounds.endsAfter = keyed.EndsRound
	for number, scope := range env.Scope.Shards(count, func() state.Route { return keyed.newRoute(count) }) {
		part := &shard{env: *env, number: number}
		part.env.Scope, part.env.Actuals = scope, &plan.Actuals{}
		operator, err := keyed.Open(&part.env, OperatorFunc(part.readInput))
		if err != nil {
			return nil, err
		}
		part.operator, s.shards = operator, append(s.shards, part)
	}
	return s, nil
}

func (k *Keyed) newRoute(shards int) state.Route {
	key := make([]types.Type, len(k.Key))
	for i, place := range k.Key {
		key[i] = k.Input[place]
	}
	router := NewKeyRouter(key, shards)
	return func(name string, key, value []byte) int {
		if locate := k.Locate[name]; locate != nil {
			key = locate(key, value)
		}
		return router.Shard(key)
	}
}

// narrowing leaves out the columns that are only for Order.
func (k *Keyed) narrowing(emit vector.Emit) vector.Emit {
	if k.Order == nil {
		return emit
	}
	return func(batch *vector.Batch) error { return emit(batch.WithColumns(batch.Columns[:k.Width:k.Width])) }
}

// sharded runs the copies of a keyed operator, a round at a time. In a round each shard has a goroutine,
// which picks its rows, runs its copy and queues what that gives. The operator's own goroutine only cuts the
// queues into runs of rows, which other workers then merge (see merge.go).
type sharded struct {
	Keyed
	env    *Env
	rounds *Rounds
	shards []*shard
}

// shard is one copy of a keyed operator.
type shard struct {
	env      Env
	number   int
	operator Operator
	// rested is set if the copy has had no row since a Quiet step, and so holds nothing back.
	rested bool

	// These are for the round under way.
	round *splitRound
	late  []vector.Position
}

// splitRound is a round whose batches are split among the shards.
type splitRound struct {
	Round
	key     []int
	shards  int
	batches []splitBatch
	// positions is nil unless the shards are given numbers in place of positions. See Number.
	positions []vector.Position
}

type splitBatch struct {
	once sync.Once
	// first is the number of rows before the batch in its round.
	first int
	rows  [][]int32
}

// rows returns, for each shard, its rows of a batch. The first to ask does the work.
func (r *splitRound) rows(batch int) [][]int32 {
	b, split := r.Batches[batch], &r.batches[batch]
	split.once.Do(func() { split.rows = Split(b.Pick(r.key), b.Len, r.shards) })
	return split.rows
}

func (s *sharded) Run(step *Step, emit vector.Emit) error {
	steps := stepCutter{whole: step}
	return s.rounds.Run(step, func(round Round) error {
		split := &splitRound{
			Round: round, key: s.Key, shards: len(s.shards), batches: make([]splitBatch, len(round.Batches)),
		}
		for i := 1; i < len(round.Batches); i++ {
			split.batches[i].first = split.batches[i-1].first + round.Batches[i-1].Len
		}
		part := steps.cut(round)
		err := s.runRound(part, split, s.narrowing(emit))
		if refused := s.reportLate(step); refused != nil {
			return refused
		}
		return err
	})
}

func (s *sharded) runRound(step *Step, round *splitRound, emit vector.Emit) error {
	active := s.activate(step, round)
	if len(active) == 0 {
		return nil
	}
	if len(active) == 1 && round.Workers == 1 {
		return active[0].operator.Run(active[0].ownStep(step), emit)
	}
	if s.Order == nil && len(active) > 1 {
		round.positions = make([]vector.Position, 0, round.Rows)
		for _, batch := range round.Batches {
			round.positions = append(round.positions, batch.Positions...)
		}
	}
	producers := make([]producer, len(active))
	for i, part := range active {
		producers[i] = func(give func(Selection) error) error { return part.produce(step, give) }
	}
	return merger{order: s.Order, positions: round.positions}.run(s.env, producers, emit)
}

// activate hands a round to the shards that have something to do in it, and returns them.
func (s *sharded) activate(step *Step, round *splitRound) (active []*shard) {
	all := round.Workers > 1 || s.Order != nil || step.First || step.Last || s.env.Settings.StateTTL > 0
	for _, part := range s.shards {
		hasRows := round.Workers > 1
		for batch := 0; batch < len(round.Batches) && !hasRows; batch++ {
			hasRows = len(round.rows(batch)[part.number]) > 0
		}
		if all || hasRows || step.Quiet && !part.rested {
			part.round, part.rested = round, step.Quiet
			active = append(active, part)
		}
	}
	return active
}

// reportLate ends a round. It reports the rows that the shards left out, in order.
func (s *sharded) reportLate(step *Step) error {
	var late []vector.Position
	for _, part := range s.shards {
		late = append(late, part.late...)
		s.env.Actuals.LateRows += part.env.Actuals.LateRows
		part.round, part.late, part.env.Actuals.LateRows = nil, nil, 0
	}
	slices.Sort(late)
	for _, at := range late {
		if err := step.LeaveOut(at); err != nil {
			return err
		}
	}
	return nil
}

// errLate stops a shard under 'late-rows' = 'fail'. The step's own error is returned in its place.
var errLate = errors.New("a row is late")

// ownStep returns a step whose late rows are noted in the shard.
func (p *shard) ownStep(step *Step) *Step {
	own := *step
	own.LeaveOut = func(at vector.Position) error {
		p.late = append(p.late, at)
		if p.env.Settings.LateRows == settings.Fail {
			return errLate
		}
		return nil
	}
	return &own
}

// produce runs the copy for a round that other shards are running too.
func (p *shard) produce(step *Step, give func(Selection) error) error {
	for batch := p.number; batch < len(p.round.Batches) && p.round.shards > 1; batch += p.round.shards {
		p.round.rows(batch)
	}
	if selector, ok := p.operator.(Selector); ok {
		return selector(p.ownStep(step), give)
	}
	return p.operator.Run(p.ownStep(step), func(batch *vector.Batch) error { return give(SelectAll(batch)) })
}

// readInput is the input of the shard's copy: its rows of the round, gathered into batches of a useful length.
func (p *shard) readInput(_ *Step, emit vector.Emit) error {
	var own *vector.Batch
	for i, batch := range p.round.Batches {
		rows := p.round.rows(i)[p.number]
		switch {
		case len(rows) == 0:
			continue
		case len(rows) == batch.Len && own == nil:
			// There is nothing to pick, as when there is one shard or one key.
			whole := batch.WithColumns(batch.Columns)
			if p.round.positions != nil {
				whole.Positions = slices.Clone(batch.Positions)
				p.renumber(whole.Positions, i, rows)
			}
			if err := emit(whole); err != nil {
				return err
			}
			continue
		case own == nil:
			own = batch.Empty(p.coming(i))
		}
		own.AppendRows(batch, rows)
		if p.round.positions != nil {
			p.renumber(own.Positions[own.Len-len(rows):], i, rows)
		}
		if own.Len >= shardBatchRows || own.Full() {
			if err := emit(own); err != nil {
				return err
			}
			own = nil
		}
	}
	if own == nil {
		return nil
	}
	return emit(own)
}

// renumber puts a Number in place of each position of some rows of the round's given batch.
func (p *shard) renumber(positions []vector.Position, batch int, rows []int32) {
	first := p.round.batches[batch].first
	for i, row := range rows {
		positions[i] = Number(first+int(row), positions[i])
	}
}

// shardBatchRows is the length at which a shard's batch is not worth adding to.
const shardBatchRows = vector.BatchRows / 2

// coming returns the length of the shard's batch that starts with its rows of a given one.
func (p *shard) coming(batch int) (rows int) {
	for ; batch < len(p.round.Batches) && rows < shardBatchRows; batch++ {
		rows += len(p.round.rows(batch)[p.number])
	}
	return rows
}
