package kafka

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// process is a command that can be stopped and started again.
type process struct {
	args    []string
	running *exec.Cmd
}

func (p *process) start(t *testing.T) {
	p.running = exec.Command(p.args[0], p.args[1:]...)
	p.running.Stderr = os.Stderr
	must(t, p.running.Start())
}

func (p *process) stop(signal os.Signal) {
	if p.running != nil {
		_ = p.running.Process.Signal(signal) // it may have ended
		_ = p.running.Wait()                 // with that signal
	}
}

// shared is what the tests on a real broker have in common. Each part is made when it is first needed.
var shared struct {
	folder          string
	server          process
	address         string
	starting, built sync.Once
}

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "kafka")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	defer shared.server.stop(os.Kill)
	shared.folder = folder
	m.Run()
}

func realBroker(t *testing.T) *broker {
	if os.Getenv("STREAMSQL_KAFKA") == "" {
		t.Skip("set STREAMSQL_KAFKA=1 to test on a real broker, which needs Java and Maven")
	}
	shared.starting.Do(func() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		must(t, listener.Close())
		shared.address = listener.Addr().String()
		port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
		shared.server.args = []string{"../../scripts/kafka-broker", filepath.Join(shared.folder, "broker"), port}
		shared.server.start(t)
	})
	b := connect(t, shared.address)
	b.await(func() bool {
		brokers, err := b.admin.ListBrokers(b.ctx)
		return err == nil && len(brokers) > 0
	})
	return b
}

// startJob runs a script in a process of its own, with a new database.
func startJob(t *testing.T, script string) *process {
	binary := filepath.Join(shared.folder, "streamsql")
	shared.built.Do(func() { must(t, exec.Command("go", "build", "-o", binary, "../../cmd/streamsql").Run()) })
	job := &process{args: []string{binary, "--db", t.TempDir(), "-c", script}}
	job.start(t)
	t.Cleanup(func() { job.stop(os.Kill) })
	return job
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
	must(t, err)
	must(t, altered[0].Err)
	b.expectCount(topic, rows, "properties.client.id", client)
	db := b.open("", idleAtOnce+"CREATE STREAM s "+timedColumns+
		b.with("kafka", topic, "format", "csv", "properties.client.id", client))
	db.query(countBySecond).expect(fmt.Sprintf("+I[%d]", rows))
	db.awaitWarning("quota")
}

// This test restarts the broker, so it does not run in parallel with the others.
func TestRealJoinSurvivesKillsAndARestart(t *testing.T) {
	b := realBroker(t)
	ordered, paid := b.topic(nil), b.topic(nil)
	pairs := "CREATE STREAM pairs (id BIGINT)" + b.with("kafka", b.topic(nil), "format", "csv")
	job := startJob(t, "SET 'execution.checkpointing.interval' = '200 ms'; SET 'late-rows' = 'fail';"+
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
			shared.server.stop(syscall.SIGTERM)
			shared.server.start(t)
		} else if round < rounds-1 {
			job.stop(os.Kill)
			job.start(t)
		}
	}
	b.open("", pairs).query(fmt.Sprintf(
		"SELECT * FROM (SELECT COUNT(DISTINCT id) AS n, MAX(id) AS last FROM pairs) WHERE n = %d",
		rounds*perRound)).
		expect(fmt.Sprintf("+U[%d %d]", rounds*perRound, rounds*perRound-1))
}
