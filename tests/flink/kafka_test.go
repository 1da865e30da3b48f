package flink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/flink"
)

// A job that never ends is started from the script that would run here, and is then cancelled.
func TestKafkaToKafka(t *testing.T) {
	needCluster(t)
	port, stop, err := serve("scripts/kafka-broker", t.TempDir(), 2)
	must(t, err)
	defer stop()
	broker := fmt.Sprint("127.0.0.1:", port)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics("shipped"), kgo.UnknownTopicRetries(-1))
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), giveUpAfter)
	defer cancel()
	_, err = kadm.NewClient(client).CreateTopics(ctx, 2, 1, nil, "orders", "shipments", "shipped")
	must(t, err)

	// Order n is shipped n seconds after it was placed, so the first ten pair up.
	var want []string
	for n := range 20 {
		shipment := fmt.Appendf(nil, `{"order_id": %d, "ts": "2025-01-01 00:%02[1]d:%02[1]d"}`, n)
		must(t, client.ProduceSync(ctx,
			&kgo.Record{Topic: "orders", Value: fmt.Appendf(nil, `{"id": %d, "ts": "2025-01-01 00:%02[1]d:00"}`, n)},
			&kgo.Record{Topic: "shipments", Value: shipment},
		).FirstErr())
		if n < 10 {
			want = append(want, fmt.Sprintf(`{"id":%d}`, n))
		}
	}
	script := exported(t, strings.ReplaceAll(`
		CREATE STREAM orders (id BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
		WITH ('topic' = 'orders', KAFKA);
		CREATE STREAM shipments (order_id BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
		WITH ('topic' = 'shipments', KAFKA);
		CREATE STREAM shipped (id BIGINT) WITH ('topic' = 'shipped', KAFKA);
		SET 'parallelism.default' = '2';
		INSERT INTO shipped
		SELECT o.id FROM orders o JOIN shipments s WITHIN INTERVAL '10' SECOND ON o.id = s.order_id`,
		"KAFKA", "'connector' = 'kafka', 'format' = 'json', 'properties.bootstrap.servers' = '"+broker+"'"))

	var notices []string
	runner := flink.Runner{Gateway: cluster, Output: &table{}}
	runner.Notify = func(notice string) { notices = append(notices, notice) }
	ended := make(chan error)
	go func() {
		err := runner.Run(ctx, script)
		cancel()
		ended <- err
	}()
	var got []string
	for len(got) < len(want) && ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(record *kgo.Record) { got = append(got, string(record.Value)) })
	}
	cancel()
	if err := <-ended; len(notices) != 1 || !strings.HasSuffix(notices[0], "has been cancelled") {
		t.Errorf("the job ended with %v, and the notices %q", err, notices)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the topic has %q, not %q", got, want)
	}
}
