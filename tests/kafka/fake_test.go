package kafka

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

func TestBoundariesAndMetadata(t *testing.T) {
	b := fake(t)
	for n := range 4 {
		record := &kgo.Record{Topic: "in", Value: fmt.Appendf(nil, `{"n":%d}`, n), Timestamp: time.Unix(int64(n+1), 0)}
		harness.Must(t, b.client.ProduceSync(b.ctx, record).FirstErr())
	}
	var commit kadm.Offsets
	commit.AddOffset("in", 0, 3, -1)
	harness.Must(t, b.admin.CommitAllOffsets(b.ctx, "readers", commit))
	for _, c := range []struct{ options, want []string }{
		{[]string{bounded, latest}, []string{"+I[0 0]", "+I[1 1]", "+I[2 2]", "+I[3 3]"}},
		{[]string{bounded, latest, "scan.startup.mode", latest}, nil},
		{[]string{bounded, latest, "properties.group.id", "readers"}, []string{"+I[3 3]"}},
		{[]string{bounded, "timestamp", "scan.bounded.timestamp-millis", "3500", "scan.startup.mode", "timestamp",
			"scan.startup.timestamp-millis", "2000"}, []string{"+I[1 1]", "+I[2 2]"}},
		{[]string{bounded, "specific-offsets", "scan.bounded.specific-offsets", "partition:0,offset:3",
			"scan.startup.mode", "specific-offsets", "scan.startup.specific-offsets", "partition:0,offset:2"},
			[]string{"+I[2 2]"}},
	} {
		db := b.open("", "CREATE STREAM s (n INT, place BIGINT METADATA FROM 'offset' VIRTUAL)"+
			b.with("kafka", "in", append(c.options, "format", "json")...))
		db.Select("SELECT * FROM s").Expect(c.want...).ExpectEnd()
	}
}

func TestEachPartitionHasItsOwnWatermark(t *testing.T) {
	b := fake(t)
	b.send("in", 0, "1,"+at(100), "2,"+at(200))
	b.send("in", 1, "1,"+at(1), "2,"+at(199))
	b.open("", "CREATE STREAM s "+timedColumns+b.with("kafka", "in", "format", "csv", bounded, latest)+
		"SET 'late-rows' = 'fail'").
		Select("SELECT a.id FROM s a JOIN s b WITHIN INTERVAL '100' SECOND ON a.id = b.id AND a.ts < b.ts").
		Expect("+I[1]", "+I[2]").ExpectEnd()
}

func TestKeysRoundTrip(t *testing.T) {
	b := fake(t)
	options := []string{
		"key.format", "raw", "key.fields", "k", "value.format", "csv", "value.fields-include", "EXCEPT_KEY",
		bounded, latest,
	}
	db := b.open("", "CREATE TABLE t (k STRING, n INT, sent TIMESTAMP_LTZ(3) METADATA FROM 'timestamp')"+
		b.with("kafka", "out", options...)+
		"CREATE TABLE whole (line STRING)"+b.with("kafka", "out", "format", "raw", bounded, latest)+
		"INSERT INTO t VALUES ('a', 1, TO_TIMESTAMP_LTZ(5000, 3)), ('a', 2, TO_TIMESTAMP_LTZ(6000, 3))")
	db.Select("SELECT k, n, EXTRACT(SECOND FROM sent) FROM t").Expect("+I[a 1 5]", "+I[a 2 6]").ExpectEnd()
	db.Select("SELECT * FROM whole").Expect("+I[1]", "+I[2]").ExpectEnd()
}

func TestUpserts(t *testing.T) {
	b := fake(t)
	b.send("in", 0, `1|{"n":10}`, `2|{"n":5}`, `1|{"n":12}`, `1|{"n":12}`, `2|`, `3|`)
	const columns = "(id INT, n INT, PRIMARY KEY (id) NOT ENFORCED)"
	options := []string{"key.format", "csv", "value.format", "json", bounded, latest}
	db := b.open("", "CREATE TABLE t "+columns+b.with("upsert-kafka", "in", options...)+
		"CREATE TABLE doubled "+columns+b.with("upsert-kafka", "out", options...))
	db.Select("SELECT * FROM t").Expect("+I[1 10]", "+I[2 5]", "-U[1 10]", "+U[1 12]", "-D[2 5]").ExpectEnd()
	db.Run("INSERT INTO doubled SELECT id, 2 * n FROM t")
	db.Select("SELECT * FROM doubled ORDER BY id").Expect("+I[1 24]").ExpectEnd()
}

func TestChangeEvents(t *testing.T) {
	b := fake(t)
	b.send("in", 0, "a", "b", "a")
	b.open("", "CREATE STREAM words (word STRING)"+b.with("kafka", "in", "format", "raw", bounded, latest)+
		"CREATE TABLE counts (word STRING, n BIGINT)"+
		b.with("kafka", "out", "format", "debezium-json", bounded, latest)+
		"INSERT INTO counts SELECT word, COUNT(*) FROM words GROUP BY word").
		Select("SELECT * FROM counts ORDER BY word").Expect("+I[a 2]", "+I[b 1]").ExpectEnd()
}

func TestNewPartitionsAreFound(t *testing.T) {
	b := fake(t)
	b.send("in", 0, "first")
	options := []string{"format", "raw", "scan.topic-partition-discovery.interval", "50 ms"}
	rows := b.open("", "CREATE STREAM s (word STRING)"+b.with("kafka", "in", options...)).
		Select("SELECT * FROM s").Expect("+I[first]")
	_, err := b.admin.CreatePartitions(b.ctx, 1, "in")
	harness.Must(t, err)
	connect(t, b.address).send("in", 2, "second")
	rows.Expect("+I[second]")
}

func TestAlertFiresWhenAllIsQuiet(t *testing.T) { onBoth(t, alertFiresWhenAllIsQuiet) }

func alertFiresWhenAllIsQuiet(b *broker) {
	orders, payments := b.topic(nil), b.topic(nil)
	b.send(orders, 0, "1,"+at(10), "2,"+at(10))
	b.send(payments, 0, "1,"+at(10))
	b.open("", "SET 'table.exec.source.idle-timeout' = '200 ms';"+
		"CREATE STREAM orders "+timedColumns+b.with("kafka", orders, "format", "csv")+
		"CREATE STREAM payments "+timedColumns+b.with("kafka", payments, "format", "csv")).
		Select(`SELECT id FROM orders o WHERE NOT EXISTS (
			SELECT 1 FROM payments p WHERE p.id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '1' SECOND)`).
		Expect("+I[2]")
}

func TestATablesOwnIdleTimeoutClosesItsWindow(t *testing.T) {
	b := fake(t)
	b.send("in", 0, "1,"+at(10), "2,"+at(10))
	b.open("", "CREATE STREAM s "+timedColumns+
		b.with("kafka", "in", "format", "csv", "scan.watermark.idle-timeout", "200 ms")).
		Select(countBySecond).Expect("+I[2]")
}

func TestOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	dir := kfake.DataDir(t.TempDir())
	b := startFake(t, dir)
	b.send("in", 0, "before")
	db := b.open("", "CREATE STREAM s (word STRING)"+b.with("kafka", "in", "format", "raw"))
	rows := db.Select("SELECT * FROM s").Expect("+I[before]")
	b.fake.Close()
	db.AwaitWarning("will be tried again")
	address, err := net.ResolveTCPAddr("tcp", b.address)
	harness.Must(t, err)
	startFake(t, dir, kfake.Ports(address.Port)).send("in", 0, "after")
	rows.Expect("+I[after]")
}

func TestAJobStoppedInAnOutageSaysThatItTookNoCheckpoint(t *testing.T) {
	b := fake(t)
	db := b.open(t.TempDir(), "CREATE STREAM g (n INT) WITH ('connector' = 'datagen');"+
		"CREATE STREAM sink (n INT)"+b.with("kafka", "out", "format", "csv"))
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	go func() { _, _ = db.Exec(ctx, "INSERT INTO sink SELECT * FROM g") }() // it ends by being cancelled
	written := b.open("", "CREATE STREAM s (n INT)"+b.with("kafka", "out", "format", "csv")).
		Select("SELECT 1 FROM s")
	written.Expect("+I[1]")
	b.fake.Close()
	db.AwaitWarning("will be tried again")
	stop()
	db.AwaitWarning("it will resume from its last checkpoint")
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	defer lender.Close()
	trusted := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	b := startFake(t, kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates}),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "app", `se"cret`))
	table := func(password string, more ...string) string {
		return "CREATE TABLE t (word STRING)" + b.with("kafka", "in", append(more, "format", "raw", bounded, latest,
			"properties.default.api.timeout.ms", "3000", "properties.security.protocol", "SASL_SSL",
			"properties.sasl.mechanism", "SCRAM-SHA-512",
			"properties.sasl.jaas.config", `ScramLoginModule required username="app" password="`+password+`";`)...)
	}
	const trust = "properties.ssl.truststore.certificates"
	b.open("", table(`se\"cret`, trust, trusted)+"INSERT INTO t VALUES ('hello')").
		Select("SELECT * FROM t").Expect("+I[hello]").ExpectEnd()
	_ = b.open("", table(`se\"cret`)).ExpectError("SELECT * FROM t", "certificate")
	db := b.open("", table("guess", trust, trusted))
	if err := db.ExpectError("SELECT * FROM t", b.address); strings.Contains(err.Error(), "guess") {
		t.Errorf("the password is in %q", err)
	}
}

func TestMistakes(t *testing.T) {
	b := fake(t)
	b.send("in", 1, `{"n":1}`, `{"n":"x"}`)
	db := b.open("", "")
	for i, c := range []struct{ with, want string }{
		{b.with("kafka", "inn", "format", "json"), "has no topic inn"},
		{b.with("kafka", "in"), "needs a 'format'"},
		{b.with("kafka", "in", "format", "json", "scan.startup.mod", latest), "did you mean 'scan.startup.mode'"},
		{b.with("kafka", "in", "format", "json", "scan.startup.mode", "timestamp"), "timestamp-millis' is required"},
		{b.with("kafka", "in", "format", "json", "properties.group-id", "g"), "did you mean 'properties.group.id'"},
		{b.with("upsert-kafka", "in", "key.format", "json", "value.format", "json"), "PRIMARY KEY"},
		{b.with("kafka", "in", "format", "raw"), "STRING or BYTES"},
		{b.with("kafka", "in", "format", "json", bounded, latest), "topic in, partition 1, offset 1"},
	} {
		_ = db.ExpectError(fmt.Sprintf("CREATE TABLE t%[1]d (n INT) %[2]s SELECT * FROM t%[1]d", i, c.with), c.want)
	}
}
