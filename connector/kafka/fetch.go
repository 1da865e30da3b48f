package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchWait is how long a broker holds a fetch for which it has nothing.
const fetchWait = 500 * time.Millisecond

var decompressor = kgo.DefaultDecompressor()

// fetcher reads one partition from its leader, a request at a time.
//
// It sends the requests itself, because the library's consumer reports only records. A reader also
// needs what an answer without records says: how far aborted or compacted batches have moved the
// position, where the partition ends, and whether a quota kept the records back.
type fetcher struct {
	cluster cluster
	client  *kgo.Client
	id      partitionID
	of      topicIdentity
	// committedOnly leaves out aborted transactions, and stops before open ones.
	committedOnly bool

	// leader is nil until it has been looked up, and again after a failure.
	leader      *kgo.Broker
	leaderEpoch int32
	// lastEpoch is the leader epoch of the last record, or -1. By it the broker can tell that the log
	// has been truncated below the position.
	lastEpoch int32
	// missingSince is when the brokers began to say that the topic does not exist.
	missingSince time.Time
}

func (c cluster) newFetcher(client *kgo.Client, id partitionID, of topicIdentity) *fetcher {
	return &fetcher{cluster: c, client: client, id: id, of: of, committedOnly: c.readCommitted, lastEpoch: -1}
}

// fetched is a broker's answer to one fetch.
type fetched struct {
	records []*kgo.Record
	// next is the offset to fetch from next. It also passes markers and aborted records.
	next int64
	// readable is the offset after all that may be read now, and written is the offset after all that
	// exists. They differ while a transaction is open. Both are unknownOffset if the broker did not say.
	readable, written int64
}

const unknownOffset = -1

// errOffsetGone says that a partition does not hold the offset that was asked for.
var errOffsetGone = lasting(errors.New("the offset is not in the partition"))

// fetch asks for about maxBytes from an offset. The broker holds the request for up to wait if it has nothing.
func (f *fetcher) fetch(ctx context.Context, offset int64, maxBytes int32, wait time.Duration) (fetched, error) {
	if f.leader == nil {
		if err := f.findLeader(ctx); err != nil {
			return fetched{}, err
		}
	}
	response, err := f.request(offset, maxBytes, wait).RequestWith(ctx, f.leader)
	var answer fetched
	if err == nil {
		answer, err = f.parse(response, offset)
	}
	if err != nil {
		f.leader = nil
		return fetched{}, err
	}
	// A topic in tiered storage may also answer with nothing, when its store is slow, so only a
	// compacted topic is believed to have no records left between the position and its end.
	if answer.next == offset && offset < answer.readable && response.ThrottleMillis == 0 && f.isCompacted(ctx) {
		answer.next = answer.readable
	}
	return answer, nil
}

func (f *fetcher) request(offset int64, maxBytes int32, wait time.Duration) *kmsg.FetchRequest {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = f.id.number, offset, maxBytes
	partition.CurrentLeaderEpoch, partition.LastFetchedEpoch = f.leaderEpoch, f.lastEpoch
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID = f.id.topic, f.of.topic
	topic.Partitions = append(topic.Partitions, partition)
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes = int32(wait.Milliseconds()), 1
	request.Topics = append(request.Topics, topic)
	if f.committedOnly {
		request.IsolationLevel = 1
	}
	return request
}

func (f *fetcher) parse(response *kmsg.FetchResponse, offset int64) (fetched, error) {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return fetched{}, err
	}
	// A client that is over its quota gets an answer that names no partition.
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return fetched{next: offset, readable: unknownOffset, written: unknownOffset}, nil
	}
	raw := &response.Topics[0].Partitions[0]
	if raw.ErrorCode == kerr.OffsetOutOfRange.Code || raw.DivergingEpoch.Epoch >= 0 {
		return fetched{}, errOffsetGone
	}
	if err := kerr.ErrorForCode(raw.ErrorCode); err != nil {
		return fetched{}, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: f.id.topic, Partition: f.id.number}
	answer := fetched{readable: raw.HighWatermark, written: raw.HighWatermark}
	if f.committedOnly {
		options.IsolationLevel, answer.readable = kgo.ReadCommitted(), raw.LastStableOffset
	}
	parsed, next := kgo.ProcessFetchPartition(options, raw, decompressor, nil)
	if parsed.Err != nil {
		return fetched{}, lasting(fmt.Errorf("the records after offset %d are damaged: %w", offset, parsed.Err))
	}
	answer.records, answer.next = parsed.Records, next
	// The epoch must be that of the offset just before the position, so it is unknown after a marker.
	if next > offset {
		f.lastEpoch = -1
	}
	if last := len(parsed.Records) - 1; last >= 0 && parsed.Records[last].Offset+1 == next {
		f.lastEpoch = parsed.Records[last].LeaderEpoch
	}
	return answer, nil
}

// findLeader also checks that the topic is still the one that was being read.
func (f *fetcher) findLeader(ctx context.Context) error {
	existing, err := kadm.NewClient(f.client).Metadata(ctx, f.id.topic)
	if err != nil {
		return err
	}
	topic := existing.Topics[f.id.topic]
	if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
		return f.missing()
	}
	f.missingSince = time.Time{}
	if err := identityOf(f.id.topic, existing).checkContinues(f.of, f.id.topic); err != nil {
		return err
	}
	partition, listed := topic.Partitions[f.id.number]
	switch {
	case topic.Err != nil:
		return topic.Err
	case !listed || partition.Leader < 0:
		return kerr.LeaderNotAvailable
	}
	f.leader, f.leaderEpoch = f.client.Broker(int(partition.Leader)), partition.LeaderEpoch
	return nil
}

// missing waits a while before it calls a topic deleted, as a broker that has just started may not know it yet.
func (f *fetcher) missing() error {
	if f.missingSince.IsZero() {
		f.missingSince = time.Now()
	}
	if time.Since(f.missingSince) < f.cluster.firstContact {
		return kerr.UnknownTopicOrPartition
	}
	return lasting(fmt.Errorf("topic %s has been deleted", f.id.topic))
}

func (f *fetcher) isCompacted(ctx context.Context) bool {
	policy, err := topicSetting(ctx, f.client, f.id.topic, "cleanup.policy")
	return err == nil && strings.Contains(policy, "compact")
}
