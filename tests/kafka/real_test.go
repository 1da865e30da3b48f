package kafka

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// shared is the real broker, which is started when it is first needed.
var shared struct {
	server   harness.Process
	address  string
	starting sync.Once
}

func TestMain(m *testing.M) { harness.Main(m, func() { shared.server.Stop(os.Kill) }) }

func realBroker(t *testing.T) *broker {
	if os.Getenv("STREAMSQL_KAFKA") == "" {
		t.Skip("set STREAMSQL_KAFKA=1 to test on a real broker, which needs Java and Maven")
	}
	shared.starting.Do(func() {
		port := harness.FreePort(t)
		shared.address = "127.0.0.1:" + port
		shared.server.Args = []string{"../../scripts/kafka-broker", filepath.Join(harness.Folder, "broker"), port}
		shared.server.Start(t)
	})
	b := connect(t, shared.address)
	b.await(func() bool {
		brokers, err := b.admin.ListBrokers(b.ctx)
		return err == nil && len(brokers) > 0
	})
	return b
}

func TestRealQuotaLosesNoRows(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic, client := b.topic(nil), "slow"
	const rows = 40_000 // of 100 bytes each
	for partition := range int32(2) {
		for range 20 {
			b.send(topic, partition, repeated(strings.Repeat("0", 80)+"1,1970-01-01T00:00:10", rows/40)...)
		}
	}
	altered, err := b.admin.AlterClientQuotas(b.ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &client}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 250_000}},
	}})
	harness.Must(t, err)
	harness.Must(t, altered[0].Err)
	b.expectCount(topic, rows, "properties.client.id", client)
	db := b.open("", idleAtOnce+"CREATE STREAM s "+timedColumns+
		b.with("kafka", topic, "format", "csv", "properties.client.id", client))
	db.Select(countBySecond).Expect(fmt.Sprintf("+I[%d]", rows))
	db.AwaitWarning("quota")
}

// This test restarts the broker, so it does not run in parallel with the others.
func TestRealJoinSurvivesKillsAndARestart(t *testing.T) {
	b := realBroker(t)
	ordered, paid := b.topic(nil), b.topic(nil)
	pairs := "CREATE STREAM pairs (id BIGINT)" + b.with("kafka", b.topic(nil), "format", "csv")
	job := harness.StartJob(t, "SET 'execution.checkpointing.interval' = '200 ms'; SET 'late-rows' = 'fail';"+
		"CREATE STREAM orders "+timedColumns+b.with("kafka", ordered, "format", "csv")+
		"CREATE STREAM payments "+timedColumns+b.with("kafka", paid, "format", "csv")+pairs+
		"INSERT INTO pairs SELECT o.id FROM orders o JOIN payments p WITHIN INTERVAL '1' HOUR ON o.id = p.id")

	// A round's orders are paid in the next, so every kill falls between the halves of some pairs.
	const rounds, perRound = 8, 1000
	for round := range rounds + 1 {
		var orders, payments []string
		for n := round * perRound; n < (round+1)*perRound; n++ {
			orders = append(orders, fmt.Sprint(n, ",", at(n)))
			payments = append(payments, fmt.Sprint(n-perRound, ",", at(n)))
		}
		b.send(ordered, int32(round%2), orders...)
		b.send(paid, int32(round%2), payments...)
		time.Sleep(time.Duration(rand.IntN(1000)) * time.Millisecond)
		if round == rounds-1 {
			shared.server.Stop(syscall.SIGTERM)
			shared.server.Start(t)
		} else if round < rounds-1 {
			job.Stop(os.Kill)
			job.Start(t)
		}
	}
	b.open("", pairs).Select(fmt.Sprintf(
		"SELECT * FROM (SELECT COUNT(DISTINCT id) AS n, MAX(id) AS last FROM pairs) WHERE n = %d",
		rounds*perRound)).
		Expect(fmt.Sprintf("+U[%d %d]", rounds*perRound, rounds*perRound-1))
}
