package kafka

import (
	"cmp"
	"context"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamsql/streamsql/connector/internal/backoff"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
)

// source lists a table's partitions, at first and as they are added.
type source struct {
	table   *topicTable
	request connector.ReadRequest
	decoder *messageDecoder
	admin   *kadm.Client
	listed  bool

	mu         sync.Mutex // guards partitions
	partitions map[partitionID]*partition
}

func openSource(ctx context.Context, table *topicTable, request connector.ReadRequest) (connector.Source, error) {
	decoder, err := table.decoder(ctx, request)
	if err != nil {
		return nil, err
	}
	client, err := table.cluster.connect(request.Host)
	if err != nil {
		return nil, err
	}
	return &source{
		table: table, request: request, decoder: decoder, admin: kadm.NewClient(client),
		partitions: map[partitionID]*partition{},
	}, nil
}

func (s *source) Partitions(ctx context.Context) ([]connector.Partition, error) {
	// A partition that turns up after the job first started holds only new records.
	fromBeginning := boundary{mode: earliest}
	if !s.listed {
		s.listed = true
		if s.request.Resumed {
			return s.discover(ctx, fromBeginning, s.table.cluster.firstContact)
		}
		return s.discover(ctx, s.table.start, s.table.cluster.firstContact)
	}
	for s.table.end == nil && s.table.discoveryInterval > 0 {
		if err := backoff.Sleep(ctx, s.table.discoveryInterval); err != nil {
			return nil, err
		}
		if found, err := s.discover(ctx, fromBeginning, forever); len(found) > 0 || err != nil {
			return found, err
		}
	}
	return nil, io.EOF
}

// discover returns the partitions that are new, each set to begin at start.
func (s *source) discover(ctx context.Context, start boundary, patience time.Duration) ([]connector.Partition, error) {
	var found listing
	err := s.table.cluster.retry(ctx, patience, func(ctx context.Context) (err error) {
		found, err = s.list(ctx, start, patience != forever)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	byName := func(a, b partitionID) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.number, b.number))
	}
	var added []connector.Partition
	for _, id := range slices.SortedFunc(maps.Keys(found.first), byName) {
		if s.partitions[id] == nil {
			p, err := s.newPartition(id, start, found)
			if err != nil {
				return nil, err
			}
			s.partitions[id], added = p, append(added, p)
		}
		known := s.partitions[id]
		if err := identityOf(id.topic, found.existing).checkContinues(known.extent.of, id.topic); err != nil {
			return nil, err
		}
		known.written.Store(found.readable[id])
	}
	return added, nil
}

func (s *source) newPartition(id partitionID, start boundary, found listing) (*partition, error) {
	from, note, err := start.startIn(id, found.starts, found.survey)
	if err != nil {
		return nil, err
	}
	if note != "" {
		s.request.Warn("reset "+id.String(), note)
	}
	end, given := found.ends[id]
	if s.table.end == nil {
		end = math.MaxInt64
	} else if !given {
		end = found.readable[id]
	}
	p := &partition{source: s, id: id, extent: extent{next: from, end: end, of: identityOf(id.topic, found.existing)}}
	p.read.Store(from)
	return p, nil
}

// listing is what the brokers say of the table's partitions, and where reading them starts and ends.
type listing struct {
	existing kadm.Metadata
	survey
	starts, ends offsets
}

// list asks the brokers once. Only the first listing insists that the named topics exist, because a
// broker that has just restarted may not know its topics yet.
func (s *source) list(ctx context.Context, start boundary, first bool) (found listing, err error) {
	found.existing, err = s.admin.Metadata(ctx)
	if err != nil {
		return found, err
	}
	found.existing.Topics.FilterInternal()
	topics := s.topics(found.existing.Topics)
	for _, topic := range s.table.topics {
		if first && !slices.Contains(topics, topic) {
			return found, lasting(diag.Errorf(0, "%s has no topic %s that this user may read", s.table.cluster, topic).
				Suggest(topic, found.existing.Topics.Names()))
		}
	}
	if len(topics) == 0 {
		return found, nil
	}
	found.survey, err = s.survey(ctx, topics)
	if err != nil {
		return found, err
	}
	found.starts, err = start.resolve(ctx, s.admin, topics, found.survey)
	if err == nil && s.table.end != nil {
		found.ends, err = s.table.end.resolve(ctx, s.admin, topics, found.survey)
	}
	return found, err
}

// topics returns those of the table's topics that exist.
func (s *source) topics(existing kadm.TopicDetails) []string {
	return slices.DeleteFunc(existing.Names(), func(name string) bool {
		if s.table.pattern != nil {
			return !s.table.pattern.MatchString(name)
		}
		return !slices.Contains(s.table.topics, name)
	})
}

// survey lists the starts first, so that a partition which is added meanwhile is left for the next time.
func (s *source) survey(ctx context.Context, topics []string) (now survey, err error) {
	now.first, err = listed(s.admin.ListStartOffsets(ctx, topics...))
	if err != nil {
		return now, err
	}
	now.written, err = listed(s.admin.ListEndOffsets(ctx, topics...))
	now.readable = now.written
	if err == nil && s.table.cluster.readCommitted {
		now.readable, err = listed(s.admin.ListCommittedOffsets(ctx, topics...))
	}
	return now, err
}

func (s *source) Progress() (done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.partitions {
		read := p.read.Load()
		done, total = done+read, total+max(read, min(p.written.Load(), p.extent.end))
	}
	return done, total
}

// fetchBytes shares a part of the memory limit among the partitions, leaving room for decompression.
func (s *source) fetchBytes() int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int32(min(max(s.request.MemoryLimit/128/int64(len(s.partitions)), 32<<10), 1<<20))
}

func (s *source) Close() error {
	s.admin.Close()
	return nil
}
