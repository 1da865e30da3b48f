package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/connector"
)

const (
	// Messages that no broker has acknowledged take one part in so many of the memory limit.
	producerBufferShare = 32
	// usualRequestBytes is the default of 'max.request.size', and usualTopicBytes that of a topic's
	// 'max.message.bytes', which limits a whole batch of messages.
	usualRequestBytes = 1 << 20
	usualTopicBytes   = 1<<20 + 12
	// usualTransactionLimit is the default of the brokers' 'transaction.max.timeout.ms'.
	usualTransactionLimit = 15 * time.Minute
	// These are upper bounds of what the protocol adds to a batch, and to a message or a header.
	batchOverhead  = 80
	recordOverhead = 32
)

type producerOptions struct {
	partitioner, compression string
	maxRequestBytes          int
	exactlyOnce              bool
	transactionPrefix        string
	transactionTimeout       time.Duration
}

func readProducerOptions(options *connector.Options) producerOptions {
	options.Accept("sink.transaction-naming-strategy", "sink.buffer-flush.max-rows", "sink.buffer-flush.interval")
	guarantee := options.Choice("sink.delivery-guarantee", "", "none", "at-least-once", "exactly-once")
	compressions := []string{"none", "gzip", "snappy", "lz4", "zstd"}
	return producerOptions{
		partitioner:     options.Choice("sink.partitioner", "default", "default", "fixed", "round-robin"),
		compression:     options.Choice(propertyPrefix+"compression.type", "none", compressions...),
		maxRequestBytes: int(min(options.Int(propertyPrefix+"max.request.size", usualRequestBytes, 512), 64<<20)),
		exactlyOnce:     guarantee == "exactly-once",

		transactionPrefix:  options.String("sink.transactional-id-prefix", ""),
		transactionTimeout: readMillis(options, "transaction.timeout.ms", usualTransactionLimit),
	}
}

// producer sends records to a table's topic, in order, and keeps the first failure.
//
// The client fills batches up to 'max.request.size', which is also the largest message that it takes.
// If the topic's own limit is lower, the producer waits for the brokers each time it has sent that much,
// so that no batch can grow past it. Lowering the client's limit instead would refuse a large message
// that fits the topic once it is compressed.
type producer struct {
	table  *topicTable
	client *kgo.Client
	// topicBytes is the topic's limit, or 0 before it is known.
	topicBytes int
	// unflushed is an upper bound of the bytes sent since the last flush.
	unflushed int
	failure   atomic.Pointer[error]
	// spans says, by partition, where the acknowledged records are. The client's one callback goroutine
	// writes it, so it may be used only after a flush.
	spans []span
}

func newProducer(table *topicTable, host connector.Host, more ...kgo.Opt) (*producer, error) {
	client, err := table.cluster.connect(host, append(table.producerSettings(host.MemoryLimit), more...)...)
	return &producer{table: table, client: client}, err
}

func (t *topicTable) producerSettings(memoryLimit int64) []kgo.Opt {
	partitioner := kgo.StickyKeyPartitioner(nil) // hashes a key as Java's client does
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
	return []kgo.Opt{
		kgo.DefaultProduceTopic(t.topics[0]), kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(40),
		kgo.AlwaysRetryEOF(), // a broker that restarts may close a new connection, and that is no reason to fail
		kgo.ProducerLinger(time.Millisecond), kgo.RecordPartitioner(partitioner),
		kgo.ProducerBatchCompression(compression), kgo.ProducerBatchMaxBytes(int32(t.producing.maxRequestBytes)),
		kgo.MaxBufferedBytes(max(int(memoryLimit/producerBufferShare), t.producing.maxRequestBytes)),
	}
}

// send hands records to the client, which owns them from then on.
func (p *producer) send(ctx context.Context, records []kgo.Record) error {
	acknowledged := p.acknowledged
	for i := range records {
		size := recordBytes(&records[i])
		if err := p.makeRoom(ctx, size); err != nil {
			return err
		}
		p.unflushed += size
		p.client.Produce(ctx, &records[i], acknowledged)
	}
	return p.err()
}

func recordBytes(record *kgo.Record) int {
	size := recordOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += recordOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// makeRoom flushes if a record of some size could otherwise make a batch too large for the topic.
// The limit is looked up after the first record, because writing that may be what creates the topic.
func (p *producer) makeRoom(ctx context.Context, size int) error {
	if p.unflushed == 0 || p.topicBytes >= p.table.producing.maxRequestBytes ||
		batchOverhead+p.unflushed+size <= p.topicBytes {
		return nil
	}
	if err := p.flush(ctx); err != nil || p.topicBytes > 0 {
		return err
	}
	return p.table.cluster.retry(ctx, forever, p.lookUpLimit)
}

// lookUpLimit assumes the usual limit if this user may not ask.
func (p *producer) lookUpLimit(ctx context.Context) error {
	setting, err := topicSetting(ctx, p.client, p.table.topics[0], "max.message.bytes")
	if err != nil && !isLasting(err) {
		return err
	}
	p.topicBytes = usualTopicBytes
	if limit, err := strconv.Atoi(setting); err == nil && limit > 0 {
		p.topicBytes = limit
	}
	return nil
}

// flush waits until the brokers have acknowledged every record.
func (p *producer) flush(ctx context.Context) error {
	if err := p.client.Flush(ctx); err != nil {
		return err
	}
	p.unflushed = 0
	return p.err()
}

func (p *producer) acknowledged(record *kgo.Record, err error) {
	if err == nil {
		p.noteOffset(record)
		return
	}
	failure := fmt.Errorf("writing to topic %s: %w", record.Topic, err)
	if errors.Is(err, kerr.MessageTooLarge) {
		failure = fmt.Errorf("%w; a message (this one has %d bytes) must fit both '%smax.request.size', which is %d, "+
			"and the topic's max.message.bytes; if this user may not describe the topic's configs, "+
			"set the first no higher than the second",
			failure, len(record.Key)+len(record.Value), propertyPrefix, p.table.producing.maxRequestBytes)
	}
	p.failure.CompareAndSwap(nil, &failure)
}

func (p *producer) noteOffset(record *kgo.Record) {
	for len(p.spans) <= int(record.Partition) {
		p.spans = append(p.spans, span{Partition: int32(len(p.spans))})
	}
	in := &p.spans[record.Partition]
	if in.Count == 0 {
		in.First = record.Offset
	}
	in.Last = record.Offset
	in.Count++
}

// written returns the spans that hold records.
func (p *producer) written() []span {
	return slices.DeleteFunc(slices.Clone(p.spans), func(in span) bool { return in.Count == 0 })
}

func (p *producer) err() error {
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
