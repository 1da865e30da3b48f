package kafka

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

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

func openSource(table *topicTable, request connector.ReadRequest) (connector.Source, error) {
	decoder, err := table.layout.decoder(request)
	if err != nil {
		return nil, err
	}
	client, err := table.cluster.connect(request.Host)
	if err != nil {
		return nil, err
	}
	return &source{table: table, request: request, decoder: decoder, admin: kadm.NewClient(client), partitions: map[partitionID]*partition{}}, nil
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
		if err := sleep(ctx, s.table.discoveryInterval); err != nil {
			return nil, err
		}
		if found, err := s.discover(ctx, fromBeginning, 0); len(found) > 0 || err != nil {
			return found, err
		}
	}
	return nil, io.EOF
}

// survey is where each partition now ends, and where reading it starts and stops.
type survey struct{ last, start, end offsets }

func (s *source) discover(ctx context.Context, start boundary, patience time.Duration) (found []connector.Partition, err error) {
	var existing kadm.Metadata
	err = s.table.cluster.retry(ctx, patience, func(ctx context.Context) (err error) {
		existing, err = s.admin.Metadata(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	existing.Topics.FilterInternal()
	topics, err := s.topics(existing.Topics, patience > 0)
	if len(topics) == 0 || err != nil {
		return nil, err
	}
	var now survey
	err = s.table.cluster.retry(ctx, patience, func(ctx context.Context) (err error) {
		now, err = s.survey(ctx, topics, start)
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
	for _, id := range slices.SortedFunc(maps.Keys(now.last), byName) {
		of := incarnationOf(id.topic, existing)
		if s.partitions[id] == nil {
			from, ok := now.start[id]
			if !ok {
				return nil, fmt.Errorf("%s has no offset to start from; set '%sauto.offset.reset' to 'earliest' or 'latest'", id, propertyPrefix)
			}
			p := &partition{source: s, id: id, extent: extent{next: from, end: math.MaxInt64, of: of}}
			if end, bounded := now.end[id]; bounded {
				p.extent.end = end
			}
			p.read.Store(from)
			s.partitions[id], found = p, append(found, p)
		}
		if err := of.checkContinues(s.partitions[id].extent.of, id.topic); err != nil {
			return nil, err
		}
		s.partitions[id].written.Store(now.last[id])
	}
	return found, nil
}

// topics returns the table's topics. One that is named must exist.
func (s *source) topics(existing kadm.TopicDetails, first bool) (topics []string, err error) {
	if s.table.pattern != nil {
		return slices.DeleteFunc(existing.Names(), func(name string) bool { return !s.table.pattern.MatchString(name) }), nil
	}
	for _, topic := range s.table.topics {
		// A broker that has just restarted may not know its topics yet, so only the first listing judges.
		if existing.Has(topic) {
			topics = append(topics, topic)
		} else if first {
			return nil, diag.Errorf(0, "%s has no topic %s that this user may read", s.table.cluster, topic).Suggest(topic, existing.Names())
		}
	}
	return topics, nil
}

func (s *source) survey(ctx context.Context, topics []string, start boundary) (now survey, err error) {
	first, err := listed(s.admin.ListStartOffsets(ctx, topics...))
	if err != nil {
		return now, err
	}
	listEnds := s.admin.ListEndOffsets
	if s.table.cluster.readCommitted {
		listEnds = s.admin.ListCommittedOffsets
	}
	if now.last, err = listed(listEnds(ctx, topics...)); err != nil {
		return now, err
	}
	maps.DeleteFunc(now.last, func(id partitionID, _ int64) bool {
		_, listedBefore := first[id]
		return !listedBefore
	})
	if now.start, err = start.resolve(ctx, s.admin, topics, first, now.last); err != nil || s.table.end == nil {
		return now, err
	}
	now.end, err = s.table.end.resolve(ctx, s.admin, topics, first, now.last)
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
