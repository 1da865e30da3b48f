package kafka

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// process is a command that can be stopped and started again.
type process struct {
	t       *testing.T
	args    []string
	running *exec.Cmd
}

func start(t *testing.T, args ...string) *process {
	p := &process{t: t, args: args}
	p.start()
	t.Cleanup(func() { p.stop(os.Kill) })
	return p
}

func (p *process) start() {
	p.running = exec.Command(p.args[0], p.args[1:]...)
	p.running.Stderr = p.t.Output()
	must(p.t, p.running.Start())
}

func (p *process) stop(signal os.Signal) {
	_ = p.running.Process.Signal(signal) // it may have ended
	_ = p.running.Wait()                 // with that signal
}

func realBroker(t *testing.T, topics ...string) (*broker, *process) {
	if os.Getenv("STREAMSQL_KAFKA") == "" {
		t.Skip("set STREAMSQL_KAFKA=1 to test on a real broker, which needs Java and Maven")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	address := listener.Addr().(*net.TCPAddr)
	server := start(t, "../../scripts/kafka-broker", t.TempDir(), fmt.Sprint(address.Port))
	b := connect(t, address.String())
	for {
		if _, err := b.admin.CreateTopics(b.ctx, 2, 1, nil, topics...); err == nil {
			return b, server
		}
		must(t, b.ctx.Err())
		time.Sleep(time.Second)
	}
}

func TestRealAlertFiresWhenAllIsQuiet(t *testing.T) {
	b, _ := realBroker(t, "orders", "payments")
	alertFiresWhenAllIsQuiet(b, "orders", "payments")
}

func TestRealJoinSurvivesKillsAndARestart(t *testing.T) {
	b, server := realBroker(t, "orders", "payments", "pairs")
	binary := filepath.Join(t.TempDir(), "streamsql")
	must(t, exec.Command("go", "build", "-o", binary, "../../cmd/streamsql").Run())
	pairs := "CREATE STREAM pairs (id BIGINT)" + b.with("kafka", "pairs", "format", "csv")
	job := start(t, binary, "--db", t.TempDir(), "--set", "execution.checkpointing.interval=200ms", "--set", "late-rows=fail", "-c",
		"CREATE STREAM orders "+timedColumns+b.with("kafka", "orders", "format", "csv")+
			"CREATE STREAM payments "+timedColumns+b.with("kafka", "payments", "format", "csv")+pairs+
			"INSERT INTO pairs SELECT o.id FROM orders o JOIN payments p WITHIN INTERVAL '1' HOUR ON o.id = p.id")

	// A round's orders are paid in the next, so every kill falls between the halves of some pairs.
	const rounds, perRound = 8, 1000
	for round := range rounds + 1 {
		var orders, payments []string
		for n := round * perRound; n < (round+1)*perRound; n++ {
			orders, payments = append(orders, fmt.Sprint(n, ",", at(n))), append(payments, fmt.Sprint(n-perRound, ",", at(n)))
		}
		b.send("orders", int32(round%2), orders...)
		b.send("payments", int32(round%2), payments...)
		time.Sleep(time.Duration(rand.IntN(1000)) * time.Millisecond)
		if round == rounds-1 {
			server.stop(syscall.SIGTERM)
			server.start()
		} else if round < rounds-1 {
			job.stop(os.Kill)
			job.start()
		}
	}
	b.open("", pairs).query(fmt.Sprintf(
		"SELECT * FROM (SELECT COUNT(DISTINCT id) AS n, MAX(id) AS last FROM pairs) WHERE n = %d", rounds*perRound)).
		expect(fmt.Sprintf("+U[%d %d]", rounds*perRound, rounds*perRound-1))
}
