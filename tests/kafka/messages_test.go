package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

var rawUpserts = []string{
	"key.format", "raw", "value.format", "raw", "value.fields-include", "EXCEPT_KEY", bounded, latest,
}

// consume returns the first committed records of a topic.
func (b *broker) consume(topic string, count int) (records []*kgo.Record) {
	client := connect(b.t, b.address, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())).client
	defer client.Close()
	for len(records) < count {
		records = append(records, client.PollFetches(b.ctx).Records()...)
		harness.Must(b.t, b.ctx.Err())
	}
	return records
}

func TestRawTellsEmptyFromNull(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		options := append([]string{"key.fields", "k", "sink.partitioner", "fixed"}, rawUpserts...)
		db := b.open("", "CREATE TABLE t (k STRING, v STRING)"+b.with("kafka", topic, options...)+
			"INSERT INTO t VALUES ('', ''), (NULL, NULL), ('', NULL), (NULL, '')")
		var nulls string
		for _, record := range b.consume(topic, 4) {
			nulls += fmt.Sprint(record.Key == nil, record.Value == nil, ";")
		}
		if want := "false false;true true;false true;true false;"; nulls != want {
			b.t.Errorf("the keys and values are null as in %q, not %q", nulls, want)
		}
		db.Select("SELECT CHAR_LENGTH(k), CHAR_LENGTH(v) FROM t").
			Expect("+I[0 0]", "+I[<nil> <nil>]", "+I[0 <nil>]", "+I[<nil> 0]").ExpectEnd()
	})
}

func TestAnEmptyUpsertDeletesNothing(t *testing.T) {
	b := fake(t)
	const columns = "(k STRING, v STRING, PRIMARY KEY (k) NOT ENFORCED)"
	asCSV := []string{"key.format", "csv", "value.format", "csv", "value.fields-include", "EXCEPT_KEY", bounded, latest}
	db := b.open("", "CREATE TABLE r "+columns+b.with("upsert-kafka", "in", rawUpserts...)+
		"CREATE TABLE c "+columns+b.with("upsert-kafka", "out", asCSV...)+
		"INSERT INTO r VALUES ('', ''); INSERT INTO c VALUES ('a', NULL)")
	db.Select("SELECT CHAR_LENGTH(k), CHAR_LENGTH(v) FROM r").Expect("+I[0 0]").ExpectEnd()
	db.Select("SELECT * FROM c").Expect("+I[a <nil>]").ExpectEnd()
}

// The bytes are those of Flink 2.3's JSON and CSV serializers. The partition, one of seven, is the one
// that Kafka 4.1's Java client chooses for the JSON.
func TestKeysHaveFlinksBytes(t *testing.T) {
	cases := []struct {
		of, value, json, csv string
		partition            int32
	}{
		{"DECIMAL(10, 2)", "100", `1E+2`, `1E+2`, 4},
		{"DECIMAL(10, 2)", "19.90", `19.9`, `19.9`, 6},
		{"DECIMAL(10, 2)", "0", `0`, `0`, 3},
		{"DECIMAL(10, 2)", "-1200", `-1.2E+3`, `-1.2E+3`, 2},
		{"DECIMAL(10, 2)", "7", `7`, `7`, 3},
		{"DECIMAL(18, 8)", "0.00000041", `4.1E-7`, `4.1E-7`, 6},
		{"DECIMAL(18, 8)", "0.000001", `0.000001`, `0.000001`, 1},
		{"DECIMAL(18, 8)", "0.0000001", `1E-7`, `1E-7`, 4},
		{"DECIMAL(30, 0)", "1230", `1.23E+3`, `1.23E+3`, 0},
		{"TIMESTAMP(6)", "'2024-01-01 00:00:00'", `"2024-01-01 00:00:00"`, `"2024-01-01 00:00:00"`, 4},
		{"TIMESTAMP(6)", "'2024-01-01 10:20:30.12'", `"2024-01-01 10:20:30.12"`, `"2024-01-01 10:20:30.12"`, 3},
		{"TIMESTAMP_LTZ(6)", "'2024-01-01 00:00:00'", `"2024-01-01 00:00:00Z"`, `"2024-01-01 00:00:00Z"`, 6},
		{"TIME(3)", "'01:02:00'", `"01:02:00"`, `01:02:00`, 5},
		{"TIME(3)", "'01:02:03.12'", `"01:02:03.12"`, `01:02:03.12`, 3},
		{"DATE", "'2024-01-01'", `"2024-01-01"`, `2024-01-01`, 1},
		{"DOUBLE", "1", `1.0`, `1.0`, 4},
		{"DOUBLE", "1e7", `1.0E7`, `1.0E7`, 0},
		{"DOUBLE", "1e-4", `1.0E-4`, `1.0E-4`, 0},
		{"FLOAT", "0.1", `0.1`, `0.1`, 3},
		{"BIGINT", "-5", `-5`, `-5`, 1},
		{"STRING", "'a b'", `"a b"`, `"a b"`, 6},
		{"STRING", "'a-b'", `"a-b"`, `a-b`, 0},
		{"STRING", `'a\b'`, `"a\\b"`, `"a\b"`, 5},
		{"STRING", "'😀'", `"\uD83D\uDE00"`, `😀`, 0},
		{"STRING", "'\x1f\b\f\t'", `"\u001F\b\f\t"`, "\"\x1f\b\f\t\"", 3},
		{"STRING", "'abcdefghijklmnopqrstuvwxy'", `"abcdefghijklmnopqrstuvwxy"`, `"abcdefghijklmnopqrstuvwxy"`, 5},
	}
	b := fake(t)
	db := b.open("", "")
	for i, c := range cases {
		for name, want := range map[string]string{"json": `{"k":` + c.json + "}", "csv": c.csv} {
			topic, value := fmt.Sprint(name, i), fmt.Sprintf("CAST(%s AS %s)", c.value, c.of)
			harness.Must(t, b.fake.CreateTopic(topic, 7, nil))
			db.Run("CREATE TABLE " + topic + " (k " + c.of + ", PRIMARY KEY (k) NOT ENFORCED)" +
				b.with("upsert-kafka", topic, "key.format", name, "value.format", "json", bounded, latest) +
				"INSERT INTO " + topic + " SELECT " + value)
			record := b.consume(topic, 1)[0]
			if string(record.Key) != want || name == "json" && record.Partition != c.partition {
				t.Errorf("%s is %s in partition %d, not %s", value, record.Key, record.Partition, want)
			}
			db.Select("SELECT k = " + value + " FROM " + topic).Expect("+I[true]").ExpectEnd()
		}
	}
}

func TestAnEmptyKeyIsHashed(t *testing.T) {
	b := fake(t)
	harness.Must(t, b.fake.CreateTopic("seven", 7, nil))
	b.open("", "CREATE TABLE t (k STRING, v STRING, PRIMARY KEY (k) NOT ENFORCED)"+
		b.with("upsert-kafka", "seven", rawUpserts...)+"INSERT INTO t VALUES ('', 'v')")
	if partition := b.consume("seven", 1)[0].Partition; partition != 2 {
		t.Errorf("the message is in partition %d, and Java's client chooses 2", partition)
	}
}

func TestBatchesFitTheTopic(t *testing.T) {
	onBoth(t, func(b *broker) {
		const requestSize, tenMB = "properties.max.request.size", "10000000"
		table := func(topic string, more ...string) *harness.Database {
			more = append(more, "format", "raw", "sink.partitioner", "fixed")
			return b.open("", "CREATE TABLE t (word STRING)"+b.with("kafka", topic, more...)+
				"CREATE TABLE g (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = '4000');")
		}
		const manyRows = "INSERT INTO t SELECT REPEAT('x', 1000) FROM g"
		usual, small := b.topic(nil), b.topic(map[string]string{"max.message.bytes": "65536"})
		table(usual, requestSize, tenMB).Run(manyRows)
		b.expectCount(usual, 4000)
		table(small).Run(manyRows)
		b.expectCount(small, 4000)

		oneLargeRow := "INSERT INTO t VALUES ('a'), ('b'), ('" + strings.Repeat("x", 2_000_000) + "')"
		table(usual, requestSize, tenMB, "properties.compression.type", "gzip").Run(oneLargeRow)
		b.expectCount(usual, 4003)
		table(b.topic(map[string]string{"max.message.bytes": tenMB}), requestSize, tenMB).Run(oneLargeRow)
		_ = table(usual).ExpectError(oneLargeRow, "must fit both 'properties.max.request.size'")
		_ = table(usual, requestSize, tenMB).ExpectError(oneLargeRow, "the topic's max.message.bytes")
	})
}

func TestAnAddressMayNameItsListener(t *testing.T) {
	b := fake(t)
	b.send("in", 0, "a")
	b.address = "PLAINTEXT://" + b.address + ", my_listener://" + b.address
	b.expectCount("in", 1)
}

func TestAPropertyOfAPluginOnlyWarns(t *testing.T) {
	b := fake(t)
	options := []string{"format", "raw", bounded, latest, "properties.linger.ms", "5", "properties.acme.region", "x"}
	db := b.open("", "CREATE TABLE t (word STRING)"+b.with("kafka", "in", options...)+"SELECT * FROM t")
	db.AwaitWarning("'properties.acme.region' of t is not a property of Kafka")
}
