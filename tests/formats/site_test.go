// Package formats tests the formats with a schema, and those of MySQL's change events, as users reach them: in files,
// and in the topics of a fake broker.
package formats

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/tests/internal/harness"
)

// site is a database, a broker with the topics in and out, and a schema registry.
type site struct {
	*harness.Database
	t        *testing.T
	broker   string
	client   *kgo.Client
	registry *srfake.Registry
}

func newSite(t *testing.T) *site {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out"))
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	s := &site{t: t, broker: cluster.ListenAddrs()[0], registry: srfake.New()}
	t.Cleanup(s.registry.Close)
	s.client, err = kgo.NewClient(kgo.SeedBrokers(s.broker), kgo.ProducerLinger(0))
	harness.Must(t, err)
	t.Cleanup(s.client.Close)
	s.Database = harness.Open(t, "", "")
	return s
}

// with spells a WITH clause from keys and values in turn.
func with(options ...string) string {
	clause := ""
	for option := range slices.Chunk(options, 2) {
		clause += ", " + types.QuoteText(option[0]) + " = " + types.QuoteText(option[1])
	}
	return " WITH (" + clause[2:] + ");"
}

// topic spells the WITH clause of a bounded table in a topic.
func (s *site) topic(name string, options ...string) string {
	return s.topicOf("kafka", name, options...)
}

func (s *site) topicOf(connector, name string, options ...string) string {
	return with(append([]string{
		"connector", connector, "topic", name, "properties.bootstrap.servers", s.broker,
		"scan.bounded.mode", "latest-offset",
	}, options...)...)
}

func (s *site) send(topic string, values ...[]byte) {
	for _, value := range values {
		record := &kgo.Record{Topic: topic, Value: value}
		harness.Must(s.t, s.client.ProduceSync(s.t.Context(), record).FirstErr())
	}
}

// values returns those of all the messages in a topic.
func (s *site) values(topic string) (values [][]byte) {
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	defer cancel()
	ends, err := kadm.NewClient(s.client).ListEndOffsets(ctx, topic)
	harness.Must(s.t, err)
	s.client.AddConsumeTopics(topic)
	for int64(len(values)) < ends[topic][0].Offset {
		fetches := s.client.PollFetches(ctx)
		harness.Must(s.t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { values = append(values, record.Value) })
	}
	return values
}

// changes returns all that a query gives.
func changes(t *testing.T, db *harness.Database, query string) (lines []string) {
	t.Helper()
	result := db.Select(query)
	for result.Next() {
		lines = append(lines, fmt.Sprint(result.Change().Op, result.Change().Values))
	}
	harness.Must(t, result.Err())
	return lines
}

// columnTypes returns a table's columns as in "id BIGINT".
func columnTypes(t *testing.T, db *harness.Database, table string) (columns []string) {
	t.Helper()
	result := db.Select("DESCRIBE " + table)
	for result.Next() {
		columns = append(columns, fmt.Sprint(result.Change().Values[0], " ", result.Change().Values[1]))
	}
	harness.Must(t, result.Err())
	return columns
}
