// Package kafka holds the kafka and upsert-kafka connectors, under Flink's option names.
package kafka

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
)

// topicTable is a table in one or more topics.
type topicTable struct {
	connector.Unsupported
	cluster cluster
	topics  []string
	pattern *regexp.Regexp // in place of topics
	layout  messageLayout
	start   boundary
	// end is nil for an endless table.
	end               *boundary
	discoveryInterval time.Duration
	producing         producerOptions
	// group is where a job's offsets are committed, if anywhere.
	group string
}

// New returns the kafka connector, whose messages are rows or change events.
func New(options *connector.Options) connector.Connector { return newTable(options, false) }

// NewUpsert returns the upsert-kafka connector, whose messages replace or delete the row with their key.
func NewUpsert(options *connector.Options) connector.Connector { return newTable(options, true) }

func newTable(options *connector.Options, upsert bool) *topicTable {
	t := &topicTable{
		cluster:           readCluster(options),
		layout:            readMessageLayout(options, upsert),
		producing:         readProducerOptions(options),
		group:             readGroup(options),
		start:             readStart(options, upsert),
		end:               readEnd(options),
		discoveryInterval: options.Duration("scan.topic-partition-discovery.interval", 10*time.Second),
	}
	if pattern, ok := options.Lookup("topic-pattern"); ok {
		var err error
		t.pattern, err = regexp.Compile("^(?:" + pattern + ")$")
		if err != nil {
			options.Fail("topic-pattern", "'topic-pattern' is not a regular expression: %v", err)
		}
	} else {
		t.topics = splitList(options.Required("topic"), ";")
	}
	return t
}

func splitList(list, separator string) []string {
	items := strings.Split(list, separator)
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// The metadata of a message. That of its value's format follows, with valuePrefix.
var messageMetadata = []types.Field{
	{Name: "topic", Type: types.String},
	{Name: "partition", Type: types.Int},
	{Name: "offset", Type: types.BigInt},
	{Name: "leader-epoch", Type: types.Int},
	{Name: "timestamp", Type: types.TimestampLTZ(3)},
	{Name: "timestamp-type", Type: types.String},
}

func (t *topicTable) Traits() connector.Traits {
	traits := t.layout.value.Traits()
	ofValue := traits.Metadata
	traits.Name, traits.Readable, traits.Writable = "kafka", true, true
	traits.Endless, traits.Metadata = t.end == nil, slices.Clone(messageMetadata)
	for _, field := range ofValue {
		traits.Metadata = append(traits.Metadata, types.Field{Name: valuePrefix + field.Name, Type: field.Type})
	}
	if t.layout.upsert {
		traits.Name, traits.Gives, traits.Takes = "upsert-kafka", connector.Upserts, connector.Upserts
	}
	return traits
}

func (t *topicTable) OpenSource(ctx context.Context, request connector.ReadRequest) (connector.Source, error) {
	t.cluster.warnOfForeignProperties(request.Host, request.Table)
	return openSource(ctx, t, request)
}

func (t *topicTable) OpenSink(ctx context.Context, request connector.WriteRequest) (connector.Sink, error) {
	t.cluster.warnOfForeignProperties(request.Host, request.Table)
	return openSink(ctx, t, request)
}
