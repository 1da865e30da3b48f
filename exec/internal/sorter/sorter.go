// Package sorter is a stable external merge sort: workers sort runs, which spill if they must, and
// one goroutine merges them.
package sorter

import (
	"bytes"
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

const (
	// maxRunRows keeps a run's keys near the cache, and gives every worker some.
	maxRunRows = 128 << 10
	// A run being sorted takes about so many times its rows' bytes, with their keys and sorted copy.
	sortingOverhead = 4
	maxRunBytes     = 64 << 20
)

// sorter is one sort under way.
type sorter struct {
	env     *flow.Env
	columns []types.Type
	keys    ordering
	keep    int // 0 for all
	held    *memory.Reservation

	pending      []*vector.Batch
	pendingRows  int
	pendingBytes int64
	runBytes     int64
	workers      *parallel.Ordered[*vector.Batch]
	runs         []*state.Spool
	// largestBatch is the size of the largest batch in any run.
	largestBatch int64
	// cutoff, once known, is a key at or below which keep rows have been seen, so later rows must be below it.
	cutoff []byte
}

// New returns the operator that sorts a bounded input, and gives its first keep rows, or all if that is 0.
func New(env *flow.Env, layout []*expr.Column, keys []plan.SortKey, keep int64, input flow.Operator) flow.Operator {
	s := &sorter{
		env: env, columns: plan.Types(layout), keys: newOrdering(layout, keys), keep: int(keep), held: env.Reserve(),
	}
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		s.workers = parallel.NewOrdered(env.Settings.Workers, s.addRun)
		defer s.workers.Abandon()
		if err := input.Run(step, s.add); err != nil {
			return err
		}
		return s.finish(emit)
	})
}

func (s *sorter) add(batch *vector.Batch) error {
	inFlight := int64(s.env.Settings.Workers+1) * sortingOverhead
	if s.runBytes == 0 {
		// Half is left for the finished runs.
		s.runBytes = min(s.held.Allowance()/2/inFlight, maxRunBytes)
	}
	batch = s.belowCutoff(batch)
	if batch.Len == 0 {
		return nil
	}
	s.pending = append(s.pending, batch)
	s.pendingRows, s.pendingBytes = s.pendingRows+batch.Len, s.pendingBytes+batch.Size()
	s.held.Set(max(s.held.Held(), min(s.pendingBytes, s.runBytes)*inFlight))
	if s.pendingRows < maxRunRows && s.pendingBytes < s.runBytes {
		return nil
	}
	return s.startRun()
}

func (s *sorter) belowCutoff(batch *vector.Batch) *vector.Batch {
	if s.cutoff == nil {
		return batch
	}
	var kept []int32
	var key []byte
	columns := batch.Pick(s.keys.places)
	for row := range batch.Len {
		key = vector.AppendOrderedKey(key[:0], columns, s.keys.orders, row)
		if bytes.Compare(key, s.cutoff) < 0 {
			kept = append(kept, int32(row))
		}
	}
	return batch.Take(kept)
}

func (s *sorter) startRun() error {
	batches, oversized := s.pending, s.pendingBytes > s.runBytes+vector.BatchBytes
	s.pending, s.pendingRows, s.pendingBytes = nil, 0, 0
	if oversized {
		// Very wide rows take the room of all the workers, so their run is sorted alone.
		if err := s.workers.Drain(); err != nil {
			return err
		}
		return s.addRun(s.sorted(batches))
	}
	return s.workers.Submit(func() (*vector.Batch, error) { return s.sorted(batches), nil })
}

func (s *sorter) sorted(batches []*vector.Batch) *vector.Batch {
	rows := vector.Concat(s.columns, batches)
	if rows.Len == 1 {
		return rows
	}
	order := s.keys.sort(rows)
	if s.keep > 0 {
		order = order[:min(s.keep, len(order))]
	}
	return rows.Take(order)
}

func (s *sorter) addRun(rows *vector.Batch) error {
	if rows.Len == s.keep {
		last := vector.AppendOrderedKey(nil, rows.Pick(s.keys.places), s.keys.orders, rows.Len-1)
		if s.cutoff == nil || bytes.Compare(last, s.cutoff) < 0 {
			s.cutoff = last
		}
	}
	// A run's batches share its memory, so one that stayed resident would keep all of it.
	run := s.env.Scope.NewSpool(state.SpoolOptions{OnDisk: !s.held.Fits(rows.Size())})
	s.runs = append(s.runs, run)
	return rows.Split(s.appendTo(run))
}

func (s *sorter) appendTo(run *state.Spool) vector.Emit {
	return func(batch *vector.Batch) error {
		s.largestBatch = max(s.largestBatch, batch.Size())
		return run.Append(batch)
	}
}

// fanIn returns how many runs to merge at once. Each has one batch in memory, and the key of one row.
func (s *sorter) fanIn() int {
	const leastRoom = 32 * vector.BatchBytes
	return int(max(max(s.held.Held(), leastRoom)/(2*max(s.largestBatch, vector.BatchBytes)), 2))
}

func (s *sorter) finish(emit vector.Emit) error {
	if err := s.workers.Drain(); err != nil {
		return err
	}
	last := s.sorted(s.pending)
	s.pending = nil
	if len(s.runs) == 0 {
		return last.Split(emit)
	}
	if last.Len > 0 {
		if err := s.addRun(last); err != nil {
			return err
		}
	}
	for len(s.runs) > s.fanIn() {
		var merged []*state.Spool
		for group := range slices.Chunk(s.runs, s.fanIn()) {
			run := s.env.Scope.NewSpool(state.SpoolOptions{OnDisk: true})
			merged = append(merged, run)
			if err := s.merge(group, s.appendTo(run)); err != nil {
				return err
			}
		}
		s.runs = merged
	}
	return s.merge(s.runs, emit)
}
