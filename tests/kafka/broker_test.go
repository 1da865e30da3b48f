// Package kafka tests the Kafka connectors: on an in-process fake, and on a real broker when
// STREAMSQL_KAFKA is set.
package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

type broker struct {
	t   *testing.T
	ctx context.Context
	// giveUp ends ctx, and so whatever the test is waiting for.
	giveUp  func()
	address string
	// fake is nil for a real broker.
	fake   *kfake.Cluster
	client *kgo.Client
	admin  *kadm.Client
}

func connect(t *testing.T, address string, options ...kgo.Opt) *broker {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))...)
	harness.Must(t, err)
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return &broker{t: t, ctx: ctx, giveUp: cancel, address: address, client: client, admin: kadm.NewClient(client)}
}

func startFake(t *testing.T, options ...kfake.Opt) *broker {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(2, "in", "out"))...)
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	b := connect(t, cluster.ListenAddrs()[0])
	b.fake = cluster
	return b
}

// fake starts a broker with the topics in and out, of two partitions each.
func fake(t *testing.T) *broker {
	t.Parallel()
	return startFake(t)
}

// onBoth runs a test on the fake and, if that is switched on, on the real broker, which the tests share.
func onBoth(t *testing.T, test func(*broker)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { test(fake(t)) })
	t.Run("real", func(t *testing.T) {
		t.Parallel()
		test(realBroker(t))
	})
}

var topicCount atomic.Int64

// topic makes a topic of two partitions, under a new name.
func (b *broker) topic(settings map[string]string) string {
	name := fmt.Sprint("topic", topicCount.Add(1))
	b.create(name, settings)
	return name
}

func (b *broker) create(topic string, settings map[string]string) {
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	_, err := b.admin.CreateTopic(b.ctx, 2, 1, configs, topic)
	harness.Must(b.t, err)
	b.await(func() bool {
		ends, err := b.admin.ListEndOffsets(b.ctx, topic)
		return err == nil && ends.Error() == nil
	})
}

func (b *broker) await(condition func() bool) {
	b.t.Helper()
	for !condition() {
		harness.Must(b.t, b.ctx.Err())
		time.Sleep(20 * time.Millisecond)
	}
}

// send writes messages spelled as "value", or as "key|value" with "key|" for a tombstone.
func (b *broker) send(topic string, partition int32, messages ...string) {
	b.t.Helper()
	var records []*kgo.Record
	for _, message := range messages {
		record := &kgo.Record{Topic: topic, Partition: partition, Value: []byte(message)}
		if key, value, keyed := strings.Cut(message, "|"); keyed {
			record.Key, record.Value = []byte(key), append([]byte(nil), value...)
		}
		records = append(records, record)
	}
	harness.Must(b.t, b.client.ProduceSync(b.ctx, records...).FirstErr())
}

// recreate returns a new client, as the old one remembers the topic that was deleted.
func (b *broker) recreate(topic string) *broker {
	_, err := b.admin.DeleteTopic(b.ctx, topic)
	harness.Must(b.t, err)
	fresh := connect(b.t, b.address)
	fresh.create(topic, nil)
	return fresh
}

// with returns a WITH clause; more holds keys and values in turn.
func (b *broker) with(connector, topic string, more ...string) string {
	clause := fmt.Sprintf(" WITH ('connector' = '%s', 'topic' = '%s', 'properties.bootstrap.servers' = '%s'",
		connector, topic, b.address)
	for option := range slices.Chunk(more, 2) {
		clause += fmt.Sprintf(", '%s' = '%s'", option[0], option[1])
	}
	return clause + ");"
}

const (
	bounded = "scan.bounded.mode"
	latest  = "latest-offset"
)

func (b *broker) open(dir, declarations string) *harness.Database {
	b.t.Helper()
	return harness.OpenUntil(b.ctx, b.t, dir, declarations)
}

// at spells a second of event time.
func at(second int) string { return time.Unix(int64(second), 0).UTC().Format(time.DateTime) }

const (
	timedColumns  = "(id BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)"
	idleAtOnce    = "SET 'table.exec.source.idle-timeout' = '50 ms';"
	countBySecond = `SELECT COUNT(*) FROM TUMBLE(TABLE s, DESCRIPTOR(ts), INTERVAL '1' SECOND)
		GROUP BY window_start, window_end`
)
