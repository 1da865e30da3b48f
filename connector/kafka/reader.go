package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sort"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamsql/streamsql/internal/connector"
)

const (
	// fetchWait is how long a broker holds a fetch for which it has nothing.
	fetchWait = 500 * time.Millisecond
	pollWait  = 100 * time.Millisecond
	// silenceLimit is how long a broker may leave a fetch unanswered before it counts as unreachable.
	silenceLimit = 4 * fetchWait
	// After so many empty fetches a partition has been read, though compaction took its last offsets.
	drainedFetches = 4
	pieceRecords   = 4096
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

// Open gives the partition a client of its own. It then fetches only when asked, so a partition
// that is ahead pauses without delaying another's fetches.
func (p *partition) Open(_ context.Context, offset []byte) (connector.Reader, error) {
	r := &reader{partition: p, rest: p.extent}
	if offset != nil {
		stored := decodeExtent(offset)
		if err := p.extent.of.checkContinues(stored.of, p.id.topic); err != nil {
			return nil, err
		}
		r.rest.next, r.rest.end = stored.next, stored.end
	}
	p.read.Store(r.rest.next)
	isolation := kgo.ReadUncommitted()
	if p.source.table.cluster.readCommitted {
		isolation = kgo.ReadCommitted()
	}
	var err error
	r.client, err = p.source.table.cluster.connect(p.source.request.Host,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.id.topic: {p.id.number: kgo.NoResetOffset().At(r.rest.next)}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchIsolationLevel(isolation),
		kgo.FetchMaxWait(fetchWait), kgo.FetchMaxPartitionBytes(p.source.fetchBytes()),
		kgo.KeepControlRecords(), kgo.KeepRetryableFetchErrors(), kgo.WithHooks(&r.link))
	return r, err
}

// link watches a client's fetches, of which an empty one is otherwise invisible.
type link struct {
	// answered counts the fetches answered in a row, since the last record or failure.
	answered   atomic.Int64
	answeredAt atomic.Int64 // in Unix nanoseconds
	failed     atomic.Bool
}

func (l *link) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		l.fail()
	}
}

func (l *link) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	switch {
	case key != kmsg.Fetch.Int16():
	case e2e.Err() != nil:
		l.fail()
	default:
		l.answeredAt.Store(time.Now().UnixNano())
		// The first answer may yet turn out to hold an error.
		if l.answered.Add(1) > 1 {
			l.failed.Store(false)
		}
	}
}

func (l *link) fail() {
	l.failed.Store(true)
	l.answered.Store(0)
}

func (l *link) isDown(waitingSince time.Time) bool {
	return l.failed.Load() || min(time.Since(waitingSince), time.Since(time.Unix(0, l.answeredAt.Load()))) > silenceLimit
}

type reader struct {
	*partition
	client *kgo.Client
	link   link
	rest   extent
	begun  bool
	// said is what was last returned in place of a piece.
	said error
}

func (r *reader) Next(ctx context.Context) (connector.Piece, error) {
	if !r.begun {
		// An empty piece puts the starting offset in the next checkpoint, even if no record comes.
		r.begun = true
		return r.piece(nil), nil
	}
	for since := time.Now(); ctx.Err() == nil; {
		down, drained := r.link.isDown(since), r.link.answered.Load() >= drainedFetches
		var status error
		switch {
		case r.rest.next >= r.rest.end, drained && !down && r.rest.end <= r.written.Load():
			return nil, io.EOF
		case r.source.table.end != nil:
		case down:
			status = connector.ErrDisconnected
		case drained || r.rest.next >= r.written.Load() && (r.said == nil || r.link.answered.Load() > 1):
			status = connector.ErrCaughtUp
		}
		if status != nil && !errors.Is(status, r.said) {
			r.said = status
			return nil, status
		}
		if records, err := r.poll(ctx); len(records) > 0 || err != nil {
			r.said = nil
			return r.piece(records), err
		}
	}
	return nil, ctx.Err()
}

func (r *reader) poll(ctx context.Context) (records []*kgo.Record, err error) {
	wait, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	r.client.PollRecords(wait, pieceRecords).EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) > 0 {
			records = append(records, fetched.Records...)
			r.link.failed.Store(false)
			r.link.answered.Store(0)
			if r.written.Store(fetched.HighWatermark); r.source.table.cluster.readCommitted {
				r.written.Store(fetched.LastStableOffset)
			}
		}
		if fetched.Err != nil && wait.Err() == nil {
			err = errors.Join(err, r.judge(fetched.Err))
		}
	})
	return records, err
}

// judge returns the errors of a fetch that waiting cannot mend.
func (r *reader) judge(err error) error {
	var loss *kgo.ErrDataLoss
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange), errors.As(err, &loss):
		return fmt.Errorf("%s no longer has offset %d: its records expired or were deleted before they were read; "+
			"to go on without them, DROP JOB and choose a 'scan.startup.mode'", r.id, r.rest.next)
	case isFatal(err):
		return fmt.Errorf("%s: %w", r.id, err)
	}
	r.link.fail()
	r.source.request.Warn("fetch "+r.id.topic, fmt.Sprintf("%s cannot be read now, and will be tried again: %v", r.id, err))
	return nil
}

func (r *reader) piece(records []*kgo.Record) connector.Piece {
	before := r.rest
	if len(records) > 0 {
		r.rest.next = min(records[len(records)-1].Offset+1, r.rest.end)
		r.read.Store(r.rest.next)
	}
	after := r.rest
	records = records[:sort.Search(len(records), func(i int) bool { return records[i].Offset >= after.end })]
	return func() (*connector.Chunk, error) {
		chunk, of := r.source.decoder.decode(records)
		chunk.Origin = &origin{records: records, of: of, before: before, after: after}
		return chunk, nil
	}
}

func (r *reader) Close() error {
	r.client.Close()
	return nil
}

// origin leads from rows back to their records.
type origin struct {
	records []*kgo.Record
	// of has the index of each row's record.
	of            []int32
	before, after extent
}

func (o *origin) Record(row int) connector.Record { return describe(o.records[o.of[row]]) }

func describe(record *kgo.Record) connector.Record {
	return connector.Record{Offset: record.Offset, Text: string(record.Value)}
}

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
