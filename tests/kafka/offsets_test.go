package kafka

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

const countWords = "SET 'execution.runtime-mode' = 'batch'; CREATE TABLE t (word STRING)"

// expectCount reads a topic to its present end.
func (b *broker) expectCount(topic string, want int, more ...string) {
	b.t.Helper()
	b.open("", countWords+b.with("kafka", topic, append(more, "format", "raw", bounded, latest)...)).
		Select("SELECT COUNT(*) FROM t").Expect(fmt.Sprintf("+I[%d]", want)).ExpectEnd()
}

// transaction writes to partition 0, and returns the function that ends it.
func (b *broker) transaction(id, topic string, messages ...string) func(kgo.TransactionEndTry) {
	writer := connect(b.t, b.address, kgo.TransactionalID(id))
	harness.Must(b.t, writer.client.BeginTransaction())
	writer.send(topic, 0, messages...)
	return func(outcome kgo.TransactionEndTry) {
		harness.Must(b.t, writer.client.EndTransaction(b.ctx, outcome))
		// The broker writes the marker after it has answered.
		b.await(func() bool {
			described, err := b.admin.DescribeTransactions(b.ctx, id)
			return err == nil && !strings.HasPrefix(described[id].State, "Prepare")
		})
	}
}

func repeated(message string, count int) []string {
	return strings.Fields(strings.Repeat(message+" ", count))
}

func TestAbortedRecordsAreLeftOut(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		b.transaction(topic, topic, repeated("kept", 100)...)(kgo.TryCommit)
		b.transaction(topic, topic, repeated(strings.Repeat("x", 100), 100_000)...)(kgo.TryAbort)
		b.transaction(topic, topic, repeated("kept", 100)...)(kgo.TryCommit) // the topic ends in a marker
		b.expectCount(topic, 200)
		b.expectCount(topic, 100_200, "properties.isolation.level", "read_uncommitted")
	})
}

func TestABoundedReadEndsBeforeAnOpenTransaction(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		b.send(topic, 0, "kept")
		endFirst := b.transaction(topic+"1", topic, "aborted")
		b.transaction(topic+"2", topic, "open")
		endFirst(kgo.TryAbort) // its marker lies behind the open transaction, where no reader gets to see it
		b.expectCount(topic, 1)
	})
}

func TestAPartitionWithAnOpenTransactionIsNotIdle(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		b.send(topic, 0, "1,"+at(10))
		end := b.transaction(topic, topic, "2,"+at(10))
		rows := b.open("", idleAtOnce+"CREATE STREAM s "+timedColumns+b.with("kafka", topic, "format", "csv")).
			Select(countBySecond)
		time.Sleep(1500 * time.Millisecond) // long enough for an idle partition to close the window
		end(kgo.TryCommit)
		rows.Expect("+I[2]")
	})
}

func TestCompactedTopic(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(map[string]string{
			"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0",
		})
		b.send(topic, 0, "kept|1")
		for range 3 {
			b.send(topic, 0, repeated("k|old", 100)...)
			time.Sleep(5 * time.Millisecond) // the next message then starts a segment
		}
		b.send(topic, 0, "k|new")
		time.Sleep(5 * time.Millisecond)
		b.send(topic, 0, "last|1")
		db := b.open("", countWords+b.with("kafka", topic, "format", "raw", bounded, latest))
		b.await(func() bool {
			if b.fake != nil {
				b.fake.Compact()
			}
			return db.Select("SELECT COUNT(*) FROM t").Take() == "+I[3]"
		})
		// This end lies in the gap that compaction has left.
		ends := []string{bounded, "specific-offsets", "scan.bounded.specific-offsets", "partition:0,offset:150"}
		b.open("", countWords+b.with("kafka", topic, append(ends, "format", "raw")...)).
			Select("SELECT * FROM t").Expect("+I[1]").ExpectEnd()
	})
}

// answerFetches has the fake answer those fetches for which answer returns true, once it has filled in
// the partition. A partition that it leaves with a negative high watermark is left out, as a quota does.
func (b *broker) answerFetches(answer func(offset int64, partition *kmsg.FetchResponseTopicPartition) bool) {
	b.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.fake.KeepControl()
		asked := request.(*kmsg.FetchRequest).Topics[0]
		partition := kmsg.NewFetchResponseTopicPartition()
		if asked.Partitions[0].Partition != 0 || !answer(asked.Partitions[0].FetchOffset, &partition) {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		if partition.HighWatermark < 0 {
			response.ThrottleMillis = 10
			return response, nil, true
		}
		partition.LastStableOffset = partition.HighWatermark
		response.Topics = []kmsg.FetchResponseTopic{
			{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}},
		}
		return response, nil, true
	})
}

func TestEmptyAnswersAreNotTheEnd(t *testing.T) {
	t.Parallel()
	for name, highWatermark := range map[string]int64{"quota": -1, "slow storage": 2} {
		t.Run(name, func(t *testing.T) {
			b := fake(t)
			b.send("in", 0, "1,"+at(10), "2,"+at(10))
			b.send("in", 1, "3,"+at(10))
			var withheld atomic.Int64
			b.answerFetches(func(_ int64, partition *kmsg.FetchResponseTopicPartition) bool {
				partition.HighWatermark = highWatermark
				return withheld.Add(-1) >= 0
			})
			withheld.Store(5)
			b.expectCount("in", 3)
			withheld.Store(5)
			b.open("", idleAtOnce+"CREATE STREAM s "+timedColumns+b.with("kafka", "in", "format", "csv")).
				Select(countBySecond).Expect("+I[3]")
		})
	}
}

// Older brokers keep no empty batch at the end of what they compact.
func TestCompactionTookTheLastOffsets(t *testing.T) {
	b := fake(t)
	topic := b.topic(map[string]string{"cleanup.policy": "compact"})
	b.send(topic, 0, "k|gone", "k|")
	b.answerFetches(func(_ int64, partition *kmsg.FetchResponseTopicPartition) bool {
		partition.HighWatermark = 2
		return true
	})
	b.expectCount(topic, 0)
}

func TestATruncatedLogEndsTheQuery(t *testing.T) {
	b := fake(t)
	b.send("in", 0, "unreplicated")
	b.answerFetches(func(offset int64, partition *kmsg.FetchResponseTopicPartition) bool {
		partition.HighWatermark, partition.DivergingEpoch.Epoch = 5, 0
		return offset == 1
	})
	_ = b.open("", "CREATE STREAM s (word STRING)"+b.with("kafka", "in", "format", "raw")).
		ExpectError("SELECT * FROM s", "no longer has offset 1")
}

// expire drops the records of partition 0 below an offset, as retention does.
func (b *broker) expire(topic string, offset int64) {
	var below kadm.Offsets
	below.AddOffset(topic, 0, offset, -1)
	deleted, err := b.admin.DeleteRecords(b.ctx, below)
	harness.Must(b.t, err)
	harness.Must(b.t, deleted.Error())
}

func (b *broker) commit(group, topic string, offset int64) {
	var commit kadm.Offsets
	commit.AddOffset(topic, 0, offset, -1)
	commit.AddOffset(topic, 1, 0, -1)
	b.await(func() bool { return b.admin.CommitAllOffsets(b.ctx, group, commit) == nil })
}

func TestAGroupsExpiredOffsetIsReset(t *testing.T) {
	onBoth(t, func(b *broker) {
		const group, reset = "properties.group.id", "properties.auto.offset.reset"
		topic := b.topic(nil)
		b.send(topic, 0, "a", "b", "c", "d", "e")
		b.commit(topic, topic, 1)
		b.expire(topic, 3)
		b.expectCount(topic, 2, group, topic, reset, "earliest")
		b.expectCount(topic, 0, group, topic, reset, "latest")
		db := b.open("", "CREATE STREAM s (word STRING)"+b.with("kafka", topic, "format", "raw", group, topic)+
			"CREATE STREAM strict (word STRING)"+b.with("kafka", topic, "format", "raw", group, topic, reset, "none"))
		_ = db.ExpectError("SELECT * FROM strict", "does not have offset 1, as it now runs from 3 to 5")
		db.Select("SELECT * FROM s").Expect("+I[d]")
		db.AwaitWarning("it is read from offset 3")
	})
}

func TestUpsertsStartAtTheEarliestWhateverTheGroup(t *testing.T) {
	b := fake(t)
	b.send("in", 0, "a|1", "b|2")
	b.commit("readers", "in", 1)
	b.open("", "CREATE TABLE t (k STRING, v STRING, PRIMARY KEY (k) NOT ENFORCED)"+
		b.with("upsert-kafka", "in", append(rawUpserts, "properties.group.id", "readers")...)).
		Select("SELECT * FROM t").Expect("+I[a 1]", "+I[b 2]").ExpectEnd()
}

// copying returns the declarations for copyJob.
func (b *broker) copying(from, to string, sinkOptions ...string) string {
	return "CREATE STREAM s (word STRING)" + b.with("kafka", from, "format", "raw") +
		"CREATE STREAM copy (word STRING)" +
		b.with("kafka", to, append(sinkOptions, "format", "raw", "sink.partitioner", "fixed")...)
}

const copyJob = "INSERT INTO copy SELECT * FROM s"

// runUntil runs a job until done returns, then stops it and closes the database.
func (b *broker) runUntil(db *harness.Database, job string, done func()) {
	ctx, stop := context.WithCancel(b.ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if _, err := db.Exec(ctx, job); ctx.Err() == nil {
			b.t.Error(err)
			b.giveUp()
		}
	}()
	defer func() {
		stop()
		<-stopped
		harness.Must(b.t, db.Close())
	}()
	done()
}

func TestJobResumesAtItsOffsets(t *testing.T) {
	onBoth(t, func(b *broker) {
		in, out, dir := b.topic(nil), b.topic(nil), b.t.TempDir()
		declarations := b.copying(in, out)
		copied := b.open("", declarations).Select("SELECT * FROM copy")
		for _, word := range []string{"one", "two"} {
			b.send(in, 0, word)
			b.runUntil(b.open(dir, declarations), copyJob, func() { copied.Expect("+I[" + word + "]") })
		}
		expectRefusal := func(declarations, text string) {
			db := b.open(dir, declarations)
			_ = db.ExpectError(copyJob, text)
			harness.Must(b.t, db.Close())
		}

		b.send(in, 0, "lost", "kept")
		b.expire(in, 3)
		expectRefusal(declarations, "topic "+in+", partition 0 no longer has offset 2")

		b.recreate(in).send(in, 0, "a", "b", "c")
		expectRefusal(declarations, "topic "+in+" was deleted and made again")

		other := startFake(b.t, kfake.ClusterID("other"), kfake.SeedTopics(2, in, out))
		other.send(in, 0, "a", "b", "c")
		expectRefusal(other.copying(in, out), "topic "+in+" was read from another Kafka cluster")
	})
}

func TestARecreatedTopicEndsTheQuery(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		b.send(topic, 0, "old")
		options := []string{"format", "raw", "scan.topic-partition-discovery.interval", "0"}
		rows := b.open("", "CREATE STREAM s (word STRING)"+b.with("kafka", topic, options...)).
			Select("SELECT * FROM s").Expect("+I[old]")
		b.recreate(topic).send(topic, 0, "a", "b", "c")
		if rows.Next() || !strings.Contains(fmt.Sprint(rows.Err()), "deleted") {
			b.t.Errorf("got %v, %v", rows.Change(), rows.Err())
		}
	})
}

func TestADeletedTopicEndsTheQuery(t *testing.T) {
	b := fake(t)
	b.send("in", 0, "old")
	options := []string{"format", "raw", "properties.default.api.timeout.ms", "3000"}
	rows := b.open("", "CREATE STREAM s (word STRING)"+b.with("kafka", "in", options...)).
		Select("SELECT * FROM s").Expect("+I[old]")
	harness.Must(t, b.fake.DeleteTopic("in"))
	if rows.Next() || !strings.Contains(fmt.Sprint(rows.Err()), "topic in has been deleted") {
		t.Errorf("got %v, %v", rows.Change(), rows.Err())
	}
}
