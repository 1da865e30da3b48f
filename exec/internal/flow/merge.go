package flow

import (
	"cmp"
	"context"
	"runtime/pprof"
	"slices"
	"sort"
	"strconv"

	"github.com/streamsql/streamsql/internal/heap"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
)

// Number returns what a shard uses in place of the position of a round's i-th row. Unlike positions, these
// never tie, so they alone order the output. The last bit is the position's.
func Number(i int, at vector.Position) vector.Position { return 2*vector.Position(i) | at&1 }

// RunShards is for an operator that splits a round's rows among shards by itself, as a join does. It runs each
// shard on a goroutine, and emits their rows in the order of the input rows that caused them. positions has those
// of the input rows, and the shards give a Number in place of each.
func RunShards(
	env *Env, shards int, positions []vector.Position, run func(shard int, emit vector.Emit) error, emit vector.Emit,
) error {
	producers := make([]producer, shards)
	for shard := range producers {
		producers[shard] = func(give func(Selection) error) error {
			return run(shard, func(batch *vector.Batch) error { return give(SelectAll(batch)) })
		}
	}
	return merger{positions: positions}.run(env, producers, emit)
}

// producer gives a shard's output of one round.
type producer func(give func(Selection) error) error

// queue is a shard's output of one round.
type queue struct {
	output <-chan Selection
	task   *parallel.Task[struct{}]
	// head is the rows that have been received and not merged.
	head Selection
}

// merger puts the output of shards in the order in which one operator would have given it.
type merger struct {
	// order is as in Keyed, and positions as in splitRound.
	order     []int
	positions []vector.Position
}

// run runs the producers at once, and emits their merged output.
func (m merger) run(env *Env, producers []producer, emit vector.Emit) error {
	// A queue is long enough that a shard need not wait while another works through a burst of one key.
	const queueShare, longestQueue = 64, 32
	length := env.Settings.MemoryLimit / queueShare / vector.BatchBytes / int64(len(producers))
	abandoned, queues := make(chan struct{}), make([]*queue, len(producers))
	for shard, produce := range producers {
		queues[shard] = startQueue(shard, produce, int(min(max(length, 1), longestQueue)), abandoned)
	}
	defer func() {
		close(abandoned)
		for _, q := range queues {
			<-q.task.Done()
		}
	}()
	relay := NewRelay(env, func(merged *vector.Batch) error { return merged.Split(emit) })
	return relay.Finish(m.merge(queues, relay))
}

func startQueue(shard int, produce producer, length int, abandoned <-chan struct{}) *queue {
	output := make(chan Selection, length)
	give := func(rows Selection) error {
		if rows.len() == 0 {
			return nil
		}
		select {
		case output <- rows:
			return nil
		case <-abandoned:
			return errAbandoned
		}
	}
	return &queue{output: output, task: parallel.Start(func() (struct{}, error) {
		defer close(output)
		// The label lets a profile show how evenly the shards share the work.
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("shard", strconv.Itoa(shard))))
		return struct{}{}, produce(give)
	})}
}

func (m merger) compare(a *Selection, i int, b *Selection, j int) int {
	order := cmp.Compare(a.Positions[i], b.Positions[j])
	for k := 0; order == 0 && k < len(m.order); k++ {
		c := m.order[k]
		order = vector.Compare(a.Columns[c], int(a.Rows[c][i]), b.Columns[c], int(b.Rows[c][j]))
	}
	return order
}

// merge empties the queues. It finds the head that ends first, and has a worker merge all rows up to there.
// So its own work is for each batch, and not for each row.
func (m merger) merge(queues []*queue, relay *Relay) error {
	for {
		var err error
		queues, err = refill(queues)
		if err != nil || len(queues) == 0 {
			return err
		}
		bound := slices.MinFunc(queues, func(a, b *queue) int {
			return m.compare(&a.head, a.head.len()-1, &b.head, b.head.len()-1)
		}).head
		var parts []Selection
		rows := 0
		for _, q := range queues {
			n := sort.Search(q.head.len(), func(i int) bool {
				return m.compare(&q.head, i, &bound, bound.len()-1) > 0
			})
			if n > 0 {
				parts, q.head, rows = append(parts, q.head.slice(0, n)), q.head.slice(n, q.head.len()), rows+n
			}
		}
		if err := relay.Submit(rows, func() (*vector.Batch, error) { return m.build(parts, rows), nil }); err != nil {
			return err
		}
	}
}

// refill waits until each queue has a head or has ended, and returns those that have one.
func refill(queues []*queue) (live []*queue, err error) {
	for _, q := range queues {
		if q.head.len() == 0 {
			q.head = <-q.output
		}
		if q.head.len() > 0 {
			live = append(live, q)
		} else if _, err := q.task.Wait(); err != nil {
			return nil, err
		}
	}
	return live, nil
}

// build merges parts, which have so many rows in all.
func (m merger) build(parts []Selection, rows int) (batch *vector.Batch) {
	switch {
	case len(parts) == 1:
		batch = parts[0].gather()
	case m.order == nil:
		batch = interleave(parts, placeByNumber(parts), rows)
	default:
		batch = interleave(parts, m.placeByOrder(parts), rows)
	}
	if m.positions != nil {
		numbers := batch.Positions
		batch.Positions = make([]vector.Position, rows)
		for row, number := range numbers {
			batch.Positions[row] = m.positions[number>>1]&^1 | number&1
		}
	}
	return batch
}

// placeByNumber returns the place of each part's rows. The numbers of the input rows are dense, so this is a
// counting sort, which has no branch that depends on which shard comes next.
func placeByNumber(parts []Selection) [][]int32 {
	first, last := parts[0].Positions[0], parts[0].Positions[0]
	for _, part := range parts {
		first, last = min(first, part.Positions[0]), max(last, part.Positions[part.len()-1])
	}
	first &^= 1
	next := make([]int32, (last-first)>>1+1)
	for _, part := range parts {
		for _, number := range part.Positions {
			next[(number-first)>>1]++
		}
	}
	var start int32
	for i, count := range next {
		next[i] = start
		start += count
	}
	places := make([][]int32, len(parts))
	for p, part := range parts {
		own := make([]int32, part.len())
		for i, number := range part.Positions {
			own[i] = next[(number-first)>>1]
			next[(number-first)>>1]++
		}
		places[p] = own
	}
	return places
}

// placeByOrder is placeByNumber for rows that must be compared.
func (m merger) placeByOrder(parts []Selection) [][]int32 {
	places := make([][]int32, len(parts))
	unfinished := heap.New(func(a, b int) bool {
		return m.compare(&parts[a], len(places[a]), &parts[b], len(places[b])) < 0
	})
	for p := range parts {
		places[p] = make([]int32, 0, parts[p].len())
		unfinished.Push(p)
	}
	for place := int32(0); unfinished.Len() > 0; place++ {
		p := unfinished.Top()
		places[p] = append(places[p], place)
		if len(places[p]) == parts[p].len() {
			unfinished.Pop()
		} else {
			unfinished.Sink()
		}
	}
	return places
}

func interleave(parts []Selection, places [][]int32, rows int) *vector.Batch {
	batch := &vector.Batch{Len: rows, Positions: make([]vector.Position, rows)}
	for p, part := range parts {
		for i, place := range places[p] {
			batch.Positions[place] = part.Positions[i]
		}
		if part.Kinds != nil && batch.Kinds == nil {
			batch.Kinds = make([]vector.Kind, rows)
		}
		for i, kind := range part.Kinds {
			batch.Kinds[places[p][i]] = kind
		}
	}
	strands := make([]vector.Strand, len(parts))
	for c := range parts[0].Columns {
		for p, part := range parts {
			strands[p] = vector.Strand{From: part.Columns[c], Rows: part.Rows[c], Places: places[p]}
		}
		batch.Columns = append(batch.Columns, vector.Interleave(strands, rows))
	}
	return batch
}
