package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/connector/internal/backoff"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/parallel"
)

const (
	// silenceLimit is how long a broker may leave a fetch unanswered before it counts as unreachable.
	silenceLimit = 4 * fetchWait
	pieceRecords = 4096
)

type partition struct {
	source *source
	id     partitionID
	// extent is what a new job reads.
	extent extent
	// read and written are the offsets after the last record that was fetched, and that is known to exist.
	read, written atomic.Int64
}

func (p *partition) Name() string { return p.id.String() }

func (p *partition) Beginning() []byte { return p.extent.encode() }

// Open gives the partition a client of its own, so that a fetch which waits for records in one
// partition does not delay the fetches of another.
func (p *partition) Open(_ context.Context, offset []byte) (connector.Reader, error) {
	r := &reader{partition: p, rest: p.extent}
	if offset != nil {
		stored, err := decodeExtent(offset)
		if err != nil {
			return nil, err
		}
		if err := p.extent.of.checkContinues(stored.of, p.id.topic); err != nil {
			return nil, err
		}
		r.rest.next, r.rest.end = stored.next, stored.end
	}
	p.read.Store(r.rest.next)
	r.answer = fetched{next: r.rest.next, readable: unknownOffset, written: unknownOffset}
	cluster := p.source.table.cluster
	client, err := cluster.connect(p.source.request.Host)
	if err != nil {
		return nil, err
	}
	r.fetcher = cluster.newFetcher(client, p.id, p.extent.of)
	return r, nil
}

// reader cuts a partition into pieces. It is finished when its position reaches the end of its extent,
// and caught up when its position reaches the end that the broker has just reported. An answer without
// records means neither: a quota, an aborted transaction or slow storage gives one too.
type reader struct {
	*partition
	fetcher *fetcher
	// rest is what has not been returned yet.
	rest extent
	// answer is the last fetch's, less the records that have been returned.
	answer fetched
	// pending is the fetch under way, if there is one.
	pending *parallel.Task[fetched]
	// setbacks counts the fetches in a row that failed, or that brought nothing although more exists.
	setbacks int
	// silent is set while a fetch is overdue, or after one that was a setback.
	silent bool
	// said is what was last returned in place of a piece.
	said error
}

func (r *reader) Next(ctx context.Context) (connector.Piece, error) {
	for ctx.Err() == nil {
		switch status := r.status(); {
		case r.rest.next >= r.rest.end:
			return nil, io.EOF
		case r.rest.next < r.answer.next:
			r.said = nil
			return r.cut(), nil
		case status != nil && !errors.Is(status, r.said):
			r.said = status
			return nil, status
		}
		if err := r.await(ctx); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// status is what a live reader with no record at hand has to say, or nil if it must fetch to know.
func (r *reader) status() error {
	switch {
	case r.source.table.end != nil:
		return nil
	case r.silent:
		return connector.ErrDisconnected
	case r.isBehind():
		return nil
	case r.said != nil && r.rest.next < r.answer.written:
		// All that is committed has been read, and that has been said. But an open transaction holds
		// records that would be late if the partition were taken for idle.
		return connector.ErrDisconnected
	default:
		return connector.ErrCaughtUp
	}
}

func (r *reader) isBehind() bool {
	return r.answer.readable == unknownOffset || r.answer.next < r.answer.readable
}

// await starts a fetch unless one is under way, and waits for its answer, but no longer than silenceLimit.
func (r *reader) await(ctx context.Context) error {
	if r.pending == nil {
		r.pending = r.startFetch(ctx)
	}
	select {
	case <-r.pending.Done():
	case <-time.After(silenceLimit):
		r.silent = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	answer, err := r.pending.Wait()
	r.pending = nil
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errOffsetGone):
		return fmt.Errorf("%s no longer has offset %d: its records expired or were deleted before they were read; "+
			"to go on without them, DROP JOB and choose a 'scan.startup.mode'", r.id, r.rest.next)
	case isLasting(err):
		return fmt.Errorf("%s: %w", r.id, err)
	case err != nil:
		answer = fetched{next: r.rest.next, readable: unknownOffset, written: unknownOffset}
	}
	r.accept(answer, err)
	return nil
}

func (r *reader) startFetch(ctx context.Context) *parallel.Task[fetched] {
	offset, setbacks, wait := r.rest.next, r.setbacks, fetchWait
	if r.answer.readable == unknownOffset {
		wait = 0 // the end is wanted at once, even if there are no records
	}
	return parallel.Start(func() (fetched, error) {
		if err := backoff.Wait(ctx, setbacks); err != nil {
			return fetched{}, err
		}
		answer, err := r.fetcher.fetch(ctx, offset, r.source.fetchBytes(), wait)
		if err != nil {
			return answer, err
		}
		// Waiting here makes a registry's outage look like the broker's silence.
		if err := r.source.decoder.learn(ctx, answer.records); err != nil {
			return answer, lasting(err)
		}
		return answer, nil
	})
}

// accept takes in the outcome of a fetch that did not fail for good.
func (r *reader) accept(answer fetched, fault error) {
	// A change of leader costs one or two failures, and is not worth a warning.
	const setbacksInSilence = 3
	r.answer = answer
	if answer.readable != unknownOffset {
		r.written.Store(answer.readable)
	}
	r.silent = answer.next == r.rest.next && r.isBehind()
	if !r.silent {
		r.setbacks = 0
		return
	}
	r.setbacks++
	if r.setbacks <= setbacksInSilence {
		return
	}
	if fault == nil {
		fault = errors.New("the broker sends no records, as when a quota is used up")
	}
	message := fmt.Sprintf("%s cannot be read now, and will be tried again: %v", r.id, fault)
	r.source.request.Warn("fetch "+r.id.topic, message)
}

// cut returns the next records of the answer as a piece, and moves past them.
func (r *reader) cut() connector.Piece {
	before, count := r.rest, min(len(r.answer.records), pieceRecords)
	records := r.answer.records[:count]
	r.answer.records, r.rest.next = r.answer.records[count:], r.answer.next
	if len(r.answer.records) > 0 {
		r.rest.next = r.answer.records[0].Offset
	} else {
		r.answer.records = nil // lets the fetched bytes be collected
	}
	r.rest.next = min(r.rest.next, r.rest.end)
	r.read.Store(r.rest.next)
	after := r.rest
	records = records[:sort.Search(len(records), func(i int) bool { return records[i].Offset >= after.end })]
	return func() (*connector.Chunk, error) {
		chunk, of := r.source.decoder.decode(records)
		chunk.Origin = &origin{decoder: r.source.decoder, records: records, of: of, before: before, after: after}
		return chunk, nil
	}
}

// Close also makes a fetch that is under way fail.
func (r *reader) Close() error {
	r.fetcher.client.Close()
	return nil
}

// origin leads from rows back to their records.
type origin struct {
	decoder *messageDecoder
	records []*kgo.Record
	// of has the index of each row's record.
	of            []int32
	before, after extent
}

func (o *origin) Record(row int) connector.Record { return o.decoder.describe(o.records[o.of[row]]) }

func (o *origin) Offset(rows int) []byte {
	switch rows {
	case len(o.of):
		return o.after.encode()
	case 0:
		return o.before.encode()
	default:
		return extent{o.records[o.of[rows-1]].Offset + 1, o.after.end, o.after.of}.encode()
	}
}

func (o *origin) Release() {}
