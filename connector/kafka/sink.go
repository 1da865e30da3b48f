package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// Messages that no broker has acknowledged take one part in so many of the memory limit.
const producerBufferShare = 32

type producerOptions struct {
	partitioner, compression string
	maxBatchBytes            int64
	wantsTransactions        bool
}

func readProducerOptions(options *connector.Options) producerOptions {
	options.Accept("sink.transactional-id-prefix", "sink.buffer-flush.max-rows", "sink.buffer-flush.interval")
	return producerOptions{
		partitioner:       options.Choice("sink.partitioner", "default", "default", "fixed", "round-robin"),
		compression:       options.Choice(propertyPrefix+"compression.type", "none", "none", "gzip", "snappy", "lz4", "zstd"),
		maxBatchBytes:     options.Int(propertyPrefix+"max.request.size", 1_000_012, 512),
		wantsTransactions: options.Choice("sink.delivery-guarantee", "", "none", "at-least-once", "exactly-once") == "exactly-once",
	}
}

// sink writes at least once: a checkpoint waits until the brokers have every message before it.
type sink struct {
	client             *kgo.Client
	topic              string
	upsert             bool
	key, value         part
	keyCodec, rowCodec format.Encoder // keyCodec may be nil
	// timestampPlace is the column that holds the message's time, or -1.
	timestampPlace int
	buffer         []byte
	failure        atomic.Pointer[error]
}

func openSink(ctx context.Context, table *topicTable, request connector.WriteRequest) (connector.Sink, error) {
	key, value, err := table.layout.split(request.Layout)
	switch {
	case err != nil:
		return nil, err
	case len(table.topics) != 1:
		return nil, errors.New("a Kafka table that is written needs exactly one 'topic'")
	case request.Overwrite:
		return nil, errors.New("a Kafka topic cannot be overwritten; use INSERT INTO")
	case slices.ContainsFunc(request.Metadata, func(name string) bool { return name != "timestamp" }):
		return nil, errors.New("of a message's metadata only 'timestamp' can be written; declare the other columns METADATA VIRTUAL")
	case table.producing.wantsTransactions:
		request.Warn("exactly-once "+request.Table, request.Table+" asks for 'exactly-once', but Kafka is written at least once: a crash may repeat messages")
	}
	s := &sink{
		topic: table.topics[0], upsert: table.layout.upsert, key: key, value: value, timestampPlace: -1,
		rowCodec: table.layout.value.Encoder(value.fields, request.TimeZone),
	}
	if table.layout.key != nil {
		s.keyCodec = table.layout.key.Encoder(key.fields, request.TimeZone)
	}
	if len(request.Metadata) > 0 {
		s.timestampPlace = len(request.Fields)
	}
	if s.client, err = table.cluster.connect(request.Host, table.producerSettings(request.MemoryLimit)...); err != nil {
		return nil, err
	}
	if err := table.cluster.retry(ctx, table.cluster.firstContact, s.client.Ping); err != nil {
		s.client.Close()
		return nil, err
	}
	return s, nil
}

func (t *topicTable) producerSettings(memoryLimit int64) []kgo.Opt {
	partitioner := kgo.StickyKeyPartitioner(nil)
	// Change events without a key stay in order only if they share a partition.
	switch changes := t.layout.value.Traits().Takes != connector.AppendOnly; {
	case t.producing.partitioner == "fixed", changes && t.layout.key == nil:
		partitioner = kgo.ManualPartitioner()
	case t.producing.partitioner == "round-robin" && t.layout.key == nil:
		partitioner = kgo.RoundRobinPartitioner()
	}
	compression := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[t.producing.compression]
	batchBytes := min(t.producing.maxBatchBytes, 64<<20)
	return []kgo.Opt{
		kgo.DefaultProduceTopic(t.topics[0]), kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(20), kgo.ProducerLinger(time.Millisecond),
		kgo.RecordPartitioner(partitioner), kgo.ProducerBatchCompression(compression), kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.MaxBufferedBytes(int(max(memoryLimit/producerBufferShare, batchBytes))),
	}
}

func (s *sink) Write(ctx context.Context, rows *vector.Batch) error {
	keys, values := rows.WithColumns(rows.Pick(s.key.places)), rows.WithColumns(rows.Pick(s.value.places))
	records, acknowledged := make([]kgo.Record, rows.Len), s.acknowledged
	for row := range records {
		record := &records[row]
		if s.keyCodec != nil {
			record.Key = s.encode(s.keyCodec, keys, row)
		}
		if !s.upsert || !rows.Kind(row).Retracts() {
			record.Value = s.encode(s.rowCodec, values, row)
		}
		if s.timestampPlace >= 0 && !rows.Columns[s.timestampPlace].IsNull(row) {
			record.Timestamp = time.UnixMicro(rows.Columns[s.timestampPlace].Ints[row])
		}
		s.client.Produce(ctx, record, acknowledged)
	}
	return s.err()
}

func (s *sink) encode(codec format.Encoder, rows *vector.Batch, row int) []byte {
	s.buffer = codec.AppendRow(s.buffer[:0], rows, row)
	return bytes.Clone(s.buffer)
}

func (s *sink) acknowledged(_ *kgo.Record, err error) {
	if err != nil {
		failure := fmt.Errorf("writing to topic %s: %w", s.topic, err)
		s.failure.CompareAndSwap(nil, &failure)
	}
}

func (s *sink) err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Flush has nothing to hand on: the client sends within a millisecond.
func (s *sink) Flush(context.Context) error { return s.err() }

func (s *sink) Prepare(ctx context.Context, _ bool) ([]byte, error) {
	if err := s.client.Flush(ctx); err != nil {
		return nil, err
	}
	return []byte{}, s.err()
}

func (s *sink) Commit(context.Context) error { return nil }

func (s *sink) Close(bool) error {
	s.client.Close()
	return nil
}
