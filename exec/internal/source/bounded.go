package source

import (
	"errors"
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/keyset"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// boundedTable is a table read from start to end, shard after shard, with no positions.
type boundedTable struct {
	*reading
	shards []shard
	// scope is where a connector's table is kept if several scans share its one reading.
	scope *state.Scope
	scans []*scanFilters
	kept  *state.Spool
	// saved, unless nil, is where to record how far each file has been read.
	saved  *savedTable
	digest uint64
}

// Scan returns the operator of a bounded scan. keys has an entry for each of its KeyFilters. Call it before
// OpenBounded.
func (s *Sources) Scan(env *flow.Env, node *plan.Scan, keys []*keyset.Slot) (flow.Operator, error) {
	filters, err := newScanFilters(node, keys, s.Functions)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(s.bounded, func(b *boundedTable) bool { return b.table == node.Table })
	if at < 0 || node.Table.Kind != schema.External || node.InSource {
		at = len(s.bounded)
		s.bounded = append(s.bounded, &boundedTable{reading: s.newReading(node.Table), scope: env.Scope})
	}
	b := s.bounded[at]
	b.scans = append(b.scans, filters)
	b.within = node.Range
	if b.traits.SkipUnreadable && node.Table.Watermark != nil {
		// A stream would skip the rows that have no event time, and both must give one answer.
		b.want([]int{node.Table.Watermark.Column})
	}
	places := b.want(node.Ordinals)
	chunks := flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error { return b.scan(emit) })
	switch {
	case node.InSource:
		b.filters = filters.ready
	case node.Condition != nil || len(keys) > 0:
		filters.readFrom(b.reading)
		stage := func(chunk *vector.Batch, emit vector.Emit) error { return filters.apply(chunk, places, emit) }
		inLine := flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error {
			return b.scan(func(chunk *vector.Batch) error { return stage(chunk, emit) })
		})
		return flow.Staged(env, inLine, chunks, stage), nil
	}
	return flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error {
		return b.scan(func(batch *vector.Batch) error { return emit(batch.WithColumns(batch.Pick(places))) })
	}), nil
}

// OpenBounded finds the shards of every bounded scan, so that a missing file is known at once.
func (s *Sources) OpenBounded() (err error) {
	for _, b := range s.bounded {
		b.shards, err = b.open(false)
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *boundedTable) scan(emit vector.Emit) error {
	if len(b.scans) == 1 {
		return b.read(emit)
	}
	if b.kept == nil {
		b.kept = b.scope.NewSpool(state.SpoolOptions{})
		if err := b.read(b.keep); err != nil {
			return err
		}
	}
	return b.kept.Each(emit)
}

// keep buffers the rows of a chunk that pass the filters of some scan.
func (b *boundedTable) keep(chunk *vector.Batch) error {
	wanted, err := passingAny(b.scans, chunk)
	if err != nil {
		return err
	}
	return b.kept.Append(wanted)
}

// read keeps a shard open for each worker, so that many small files are decoded in parallel too.
func (b *boundedTable) read(emit vector.Emit) error {
	var opened []input
	defer func() {
		for _, input := range opened {
			input.close()
		}
	}()
	for i, shard := range b.shards {
		for len(opened) < b.sources.Settings.Workers && i+len(opened) < len(b.shards) {
			opened = append(opened, b.shards[i+len(opened)].open(nil))
		}
		if err := b.readShard(shard.name, opened[0], emit); err != nil {
			return err
		}
		opened[0].close()
		opened = opened[1:]
	}
	if b.saved != nil {
		b.saved.Whole = true
	}
	return b.recordDigest()
}

func (b *boundedTable) readShard(name string, input input, emit vector.Emit) error {
	var last *chunk
	ended := false
	defer func() { b.finishShard(name, last, ended) }()
	for {
		next, err := input.next(patience)
		switch {
		case errors.Is(err, io.EOF):
			ended = true
			return nil
		case errors.Is(err, errPending), isQuiet(err):
			continue
		case err != nil:
			return err
		}
		if last != nil {
			last.Origin.Release()
		}
		last = next
		for _, record := range next.Unreadable {
			rejected, err := b.skip(name, record)
			if err == nil && b.sources.Reject != nil {
				err = b.sources.Reject(rejected)
			}
			if err != nil {
				return err
			}
		}
		b.counts.Rows += int64(next.Rows.Len)
		b.addToDigest(next.Rows)
		b.publish()
		if err := emit(next.Rows); err != nil {
			return err
		}
	}
}

// finishShard records where the reading of a shard stopped, and releases its last chunk if it had one.
func (b *boundedTable) finishShard(name string, last *chunk, ended bool) {
	file := savedFile{Ended: ended}
	if last != nil {
		defer last.Origin.Release()
	}
	if b.saved == nil {
		return
	}
	if last != nil {
		file.Offset = last.Origin.Offset(last.Rows.Len)
	}
	b.saved.Files[name] = file
}
