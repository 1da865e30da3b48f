package match

import (
	"bytes"
	"sort"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// sorted is the operator for bounded rows. It cuts them, between partitions, into pieces that its searchers take in
// turn. A partition that is too long for one piece stays with one searcher. The output is in the order of the input.
type sorted struct {
	input           flow.Operator
	partitionPlaces []int
	searchers       []*searcher
	// pieceLimit is the size at which a piece is cut within a partition.
	pieceLimit int64

	running    *parallel.Streams[*vector.Batch]
	piece      []*vector.Batch
	pieceBytes int64
	// turn is the searcher of the next piece. continues says that it had the last one too.
	turn      int
	continues bool
}

// The pieces in flight take one part in so many of the memory limit.
const pieceShare = 8

func newSorted(env *flow.Env, node *plan.Match, input flow.Operator) (flow.Operator, error) {
	count := flow.ShardCount(env)
	s := &sorted{
		input: input, partitionPlaces: plan.Indexes(node.Input.Columns(), node.Partition),
		pieceLimit: env.Settings.MemoryLimit / pieceShare / int64(count+1),
	}
	// The searchers' stores have no names, so they need no route.
	for _, scope := range env.Scope.Shards(count, func() state.Route { return nil }) {
		own := *env
		own.Scope = scope
		m, err := newMatcher(&own, node, "")
		if err != nil {
			return nil, err
		}
		s.searchers = append(s.searchers, &searcher{matcher: m, rows: newEncoder(node)})
	}
	return s, nil
}

func (s *sorted) Run(step *flow.Step, emit vector.Emit) error {
	s.running = parallel.NewStreams(len(s.searchers), emit)
	defer s.running.Abandon()
	if err := s.input.Run(step, s.add); err != nil {
		return err
	}
	if err := s.submit(true); err != nil {
		return err
	}
	return s.running.Drain()
}

func (s *sorted) add(batch *vector.Batch) error {
	key := batch.Pick(s.partitionPlaces)
	inLastPartition := func(row int) bool { return vector.CompareRows(key, row, key, batch.Len-1) == 0 }
	lastStart := sort.Search(batch.Len, inLastPartition)
	if lastStart > 0 {
		s.piece = append(s.piece, batch.Slice(0, lastStart))
		if err := s.submit(true); err != nil {
			return err
		}
	}
	s.piece, s.pieceBytes = append(s.piece, batch.Slice(lastStart, batch.Len)), s.pieceBytes+batch.Size()
	if s.pieceBytes < s.pieceLimit {
		return nil
	}
	return s.submit(false)
}

// submit hands the piece to a searcher. whole says that its last partition ends with it.
func (s *sorted) submit(whole bool) error {
	if s.continues {
		if err := s.running.Drain(); err != nil {
			return err
		}
	}
	piece, searcher := s.piece, s.searchers[s.turn]
	s.piece, s.pieceBytes, s.continues = nil, 0, !whole
	if whole {
		s.turn = (s.turn + 1) % len(s.searchers)
	}
	return s.running.Submit(func(give func(*vector.Batch) error) error { return searcher.search(piece, whole, give) })
}

// searcher is a matcher for sorted rows. It has one partition at a time.
type searcher struct {
	*matcher
	rows *encoder
}

func (s *searcher) search(piece []*vector.Batch, whole bool, emit vector.Emit) error {
	s.out = flow.NewOutput(plan.Types(s.node.Columns()), emit)
	s.endRow = func() error {
		s.out.EndRow(vector.Insert)
		return s.out.FlushIfFull()
	}
	for _, batch := range piece {
		if err := s.add(batch); err != nil {
			return err
		}
	}
	if whole {
		if err := s.finish(flow.BeforeTime); err != nil {
			return err
		}
	}
	return s.out.Flush()
}

func (s *searcher) add(batch *vector.Batch) error {
	s.rows.bind(batch)
	for row := range batch.Len {
		if key := s.rows.partitionKey(row); !bytes.Equal(key, s.key) {
			if err := s.finish(flow.BeforeTime); err != nil {
				return err
			}
			s.open(key, nil)
		}
		time := s.rows.time(row)
		if time == noTime && s.node.Within > 0 {
			continue
		}
		if err := s.expire(time); err != nil {
			return err
		}
		if err := s.take(time, s.rows.content(row)); err != nil {
			return err
		}
	}
	return nil
}
