package flow

import (
	"math"
	"sort"

	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// A round ends at so many rows, or at one part in so many of the memory limit. Once state has spilled,
	// each round costs a pass over it, and is longer.
	roundRows        = 64 << 10
	spilledRoundRows = 256 << 10
	roundShare       = 64
	// sharedRows is the fewest rows of a round that are worth waking other workers for.
	sharedRows = 2048
)

// Round is a run of an operator's input within one step, which its shards take together.
type Round struct {
	Batches []*vector.Batch
	Rows    int
	// Ends is set for the last round of the step, which may have no rows.
	Ends bool
	// Workers is how many are worth using for the round.
	Workers int
}

// Rounds cuts an input into rounds.
type Rounds struct {
	env   *Env
	input Operator
	held  *memory.Reservation
	// endsAfter is as in Keyed.
	endsAfter func() bool
}

// NewRounds returns the rounds of an input.
func NewRounds(env *Env, input Operator) *Rounds {
	return &Rounds{env: env, input: input, held: env.Reserve()}
}

// Run runs the input for a step, and passes each round to take. If the input fails, the rows before that are
// still taken.
func (r *Rounds) Run(step *Step, take func(Round) error) error {
	defer r.held.Release()
	most := roundRows
	if r.env.Scope.Spilled() {
		most = spilledRoundRows
	}
	round, failed := Round{Workers: 1}, false
	err := r.input.Run(step, func(batch *vector.Batch) error {
		round.Batches, round.Rows = append(round.Batches, batch), round.Rows+batch.Len
		if round.Rows >= sharedRows {
			round.Workers = r.env.Settings.Workers
		}
		r.held.Add(batch.Size())
		cut := r.endsAfter != nil && r.endsAfter()
		if !cut && round.Rows < most && r.held.Held() < r.env.Settings.MemoryLimit/roundShare {
			return nil
		}
		err := take(round)
		round, failed = Round{Workers: 1}, err != nil
		r.held.Release()
		return err
	})
	if failed || err != nil && round.Rows == 0 {
		return err
	}
	round.Ends = err == nil
	if earlier := take(round); earlier != nil {
		return earlier
	}
	return err
}

// stepCutter makes a step of each round, so that a shard needs to know nothing of rounds.
type stepCutter struct {
	whole *Step
	begun bool
	// from is the position of the last row so far. More rows may have it, so the watermark has not moved on.
	from vector.Position
}

func (c *stepCutter) cut(round Round) *Step {
	part, from, to := *c.whole, c.from, vector.Position(math.MaxInt64)
	part.First = part.First && !c.begun
	if !round.Ends {
		to = lastPosition(round.Batches[len(round.Batches)-1])
		part.Last, part.Quiet, part.End = false, false, to
	}
	if c.begun || !round.Ends {
		part.Watermarks = make(map[*schema.Table]Watermark, len(c.whole.Watermarks))
		for source, watermark := range c.whole.Watermarks {
			part.Watermarks[source] = watermark.between(from, to)
		}
	}
	c.begun, c.from = true, to
	return &part
}

// between returns the watermark from the row at one position up to the row at another.
func (w Watermark) between(from, to vector.Position) Watermark {
	first := sort.Search(len(w.Rises), func(i int) bool { return w.Rises[i].At >= from })
	end := sort.Search(len(w.Rises), func(i int) bool { return w.Rises[i].At >= to })
	return Watermark{Start: w.after(first), Rises: w.Rises[first:end:end]}
}
