package kafka

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// Each seed is one kill, at a moment that it draws, while rows flow and checkpoints follow each other
// closely. The broker is restarted once too, so this test does not run in parallel with the others.
func TestRealExactlyOnceSurvivesKills(t *testing.T) {
	b := realBroker(t)
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("STREAMSQL_SEEDS"), "100"))
	harness.Must(t, err)
	in, out := b.topic(nil), b.topic(nil)
	job := harness.StartJob(t, "SET 'execution.checkpointing.interval' = '10 ms';"+
		"CREATE STREAM s (id BIGINT)"+b.with("kafka", in, "format", "csv")+
		"CREATE STREAM copy (id BIGINT)"+b.with("kafka", out, "format", "csv", guarantee, exactlyOnce,
		"sink.partitioner", "round-robin")+copyJob)
	sent := 0
	for seed := range uint64(seeds) {
		b = connect(t, b.address) // each round has its own time to give up
		random := rand.New(rand.NewPCG(seed, 0))
		send := func() {
			ids := make([]string, 1+random.IntN(100))
			for i := range ids {
				ids[i] = fmt.Sprint(sent + i)
			}
			b.send(in, random.Int32N(2), ids...)
			sent += len(ids)
			time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
		}
		// One run in four may be killed while it starts or recovers. The others have begun to write.
		for before := b.written(out); seed%4 > 0 && b.written(out) < before+20; {
			send()
		}
		if seed == uint64(seeds/2)|1 {
			shared.server.Stop(syscall.SIGTERM)
			shared.server.Start(t)
		}
		for range random.IntN(20) {
			send()
		}
		job.Stop(os.Kill)
		job.Start(t)
		b.client.Close()
	}

	// The last row of each input partition is copied after all the others.
	b = connect(t, b.address)
	b.send(in, 0, fmt.Sprint(sent))
	b.send(in, 1, fmt.Sprint(sent+1))
	seen := map[string]int{}
	consumer := connect(t, b.address, kgo.ConsumeTopics(out), kgo.FetchIsolationLevel(kgo.ReadCommitted())).client
	for len(seen) < sent+2 && b.ctx.Err() == nil {
		consumer.PollFetches(b.ctx).EachRecord(func(record *kgo.Record) { seen[string(record.Value)]++ })
	}
	for id := range sent + 2 {
		if times := seen[fmt.Sprint(id)]; times != 1 {
			t.Fatalf("row %d of %d was seen %d times", id, sent+2, times)
		}
	}
	b.expectCount(out, sent+2)
	t.Logf("%d rows took %d offsets, with markers and aborted rows", sent+2, b.written(out))
}

// written counts a topic's offsets, whether they are committed or not.
func (b *broker) written(topic string) (count int64) {
	b.await(func() bool {
		ends, err := b.admin.ListEndOffsets(b.ctx, topic)
		count = ends[topic][0].Offset + ends[topic][1].Offset
		return err == nil && ends.Error() == nil
	})
	return count
}
