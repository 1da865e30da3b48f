package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamsql/streamsql/connector/kafka"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

const guarantee, exactlyOnce = "sink.delivery-guarantee", "exactly-once"

// sinkRun is one run of a job's exactly-once sink. A run that is no longer called has been killed.
type sinkRun struct {
	b    *broker
	sink connector.Sink
}

func (b *broker) openSink(topic string, resume []byte, more ...string) (sinkRun, error) {
	var options []connector.Option
	for option := range slices.Chunk(append(more, "topic", topic, "properties.bootstrap.servers", b.address,
		"format", "raw", "sink.partitioner", "fixed", guarantee, exactlyOnce), 2) {
		options = append(options, connector.Option{Key: option[0], Value: option[1]})
	}
	sink, err := kafka.New(connector.NewOptions(options)).OpenSink(b.ctx, connector.WriteRequest{
		Host:   connector.Host{Warn: func(_, message string) { b.t.Log(message) }, MemoryLimit: 64 << 20},
		Layout: connector.Layout{Fields: []types.Field{{Name: "word", Type: types.String}}},
		Resume: resume,
	})
	if err == nil {
		b.t.Cleanup(func() { harness.Must(b.t, sink.Close(true)) })
	}
	return sinkRun{b, sink}, err
}

func (b *broker) runSink(topic string, resume []byte, more ...string) sinkRun {
	b.t.Helper()
	run, err := b.openSink(topic, resume, more...)
	harness.Must(b.t, err)
	return run
}

func (r sinkRun) tryToPrepare(words string, last bool) ([]byte, error) {
	rows := vector.NewBatch([]types.Type{types.String}, 0)
	for _, word := range strings.Fields(words) {
		rows.AppendValues(vector.Insert, []types.Value{{Bytes: word}})
	}
	if err := r.sink.Write(r.b.ctx, rows); err != nil {
		return nil, err
	}
	return r.sink.Prepare(r.b.ctx, last)
}

// prepare writes words, and returns the position that a checkpoint after them would store.
func (r sinkRun) prepare(words string) []byte {
	r.b.t.Helper()
	position, err := r.tryToPrepare(words, false)
	harness.Must(r.b.t, err)
	return position
}

func (r sinkRun) commit(words string) []byte {
	r.b.t.Helper()
	position := r.prepare(words)
	harness.Must(r.b.t, r.sink.Commit(r.b.ctx))
	return position
}

// expectCommitted checks all that a read_committed consumer sees of partition 0.
func (b *broker) expectCommitted(topic, want string) {
	b.t.Helper()
	b.send(topic, 0, "end")
	var got []string
	for _, record := range b.consume(topic, len(strings.Fields(want))+1) {
		got = append(got, string(record.Value))
	}
	if strings.Join(got, " ") != want+" end" {
		b.t.Errorf("the topic has %q, not %q", got, want)
	}
}

func TestAKillBetweenCheckpointAndCommit(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		stored := b.runSink(topic, nil).prepare("a b")
		b.runSink(topic, stored).prepare("lost") // this run is killed before its first checkpoint is stored
		b.runSink(topic, stored).commit("c")
		b.expectCommitted(topic, "a b c")
	})
}

func TestAKillBeforeACheckpointIsStored(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		var stored []byte
		for range 2 {
			run := b.runSink(topic, stored)
			for _, words := range []string{"a", "b", "", "c"} {
				stored = run.commit(words)
			}
			run.prepare("lost")
			run.prepare("later") // as if it wrote on while the checkpoint was being stored
		}
		b.runSink(topic, stored).commit("d")
		b.expectCommitted(topic, "a b c a b c d")
	})
}

func TestANewRunFencesAnOlderOne(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic, prefix := b.topic(nil), []string{"sink.transactional-id-prefix", "job"}
		older := b.runSink(topic, nil, prefix...)
		older.commit("a")
		older.prepare("aborted")
		b.runSink(topic, nil, prefix...).commit("b")
		_, writing := older.tryToPrepare("refused", false)
		for _, err := range []error{older.sink.Commit(b.ctx), writing} {
			if !strings.Contains(fmt.Sprint(err), "another run has taken over") {
				b.t.Errorf("the older run got %v", err)
			}
		}
		b.expectCommitted(topic, "a b")
	})
}

func TestATransactionThatTimedOutIsSentAgain(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		run := b.runSink(topic, nil, "properties.transaction.timeout.ms", "4000")
		stored, err := run.tryToPrepare("a b", true)
		harness.Must(b.t, err)
		b.send(topic, 0, "other")
		b.consume(topic, 1) // which waits until the broker has aborted the transaction
		b.runSink(topic, stored)
		b.expectCommitted(topic, "other a b")
	})
}

func TestAForgottenTransactionIsLookedUpInTheTopic(t *testing.T) {
	b := fake(t)
	stored := b.runSink("out", nil).commit("a b")
	b.fake.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.EndTxnResponse)
		response.ErrorCode = kerr.InvalidProducerIDMapping.Code
		return response, nil, true
	})
	b.runSink("out", stored).commit("c")
	b.expectCommitted("out", "a b c")
}

func TestAnAbortedTransactionThatHasExpiredIsRefused(t *testing.T) {
	b, prefix := fake(t), []string{"sink.transactional-id-prefix", "job"}
	stored := b.runSink("out", nil, prefix...).prepare("a b")
	b.runSink("out", nil, prefix...)
	b.expire("out", 2)
	if _, err := b.openSink("out", stored); !strings.Contains(fmt.Sprint(err), "has kept only 0 of its 2 messages") {
		t.Errorf("got %v", err)
	}
}

func TestExactlyOnceJobs(t *testing.T) {
	onBoth(t, func(b *broker) {
		in, out, dir := b.topic(nil), b.topic(nil), b.t.TempDir()
		declarations := b.copying(in, out, guarantee, exactlyOnce)
		copied := b.open("", declarations).Select("SELECT * FROM copy")
		for _, word := range []string{"one", "two"} {
			b.send(in, 0, word)
			db := b.open(dir, "SET 'execution.checkpointing.interval' = '50 ms';"+declarations)
			b.runUntil(db, copyJob, func() { copied.Expect("+I[" + word + "]") })
		}
		// Without checkpoints, a job commits whenever its input is quiet.
		b.runUntil(b.open("", declarations), copyJob, func() { copied.Expect("+I[one]", "+I[two]") })
	})
}

func (b *broker) awaitCommit(group, topic string, offset int64) {
	b.await(func() bool {
		committed, _ := b.admin.FetchOffsets(b.ctx, group) // it fails until the group exists
		found, ok := committed.Lookup(topic, 0)
		return ok && found.At == offset
	})
}

func TestOffsetsAreCommittedAfterACheckpoint(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		declare := func(more ...string) string {
			more = append(more, "format", "raw", "properties.group.id", topic)
			return "CREATE STREAM s (word STRING)" + b.with("kafka", topic, more...) +
				"CREATE TABLE copy (word STRING) WITH ('connector' = 'blackhole');"
		}
		b.send(topic, 0, "a", "b")
		db := b.open(b.t.TempDir(), "SET 'execution.checkpointing.interval' = '50 ms';"+declare())
		b.runUntil(db, copyJob, func() { b.awaitCommit(topic, topic, 2) })

		b.send(topic, 0, "c")
		b.open("", declare(bounded, latest)+copyJob) // with no checkpoint, nothing is committed
		b.open(b.t.TempDir(), declare(bounded, latest, "properties.commit.offsets.on.checkpoint", "false")+copyJob)
		b.expectCount(topic, 1, "properties.group.id", topic)
		b.open(b.t.TempDir(), declare(bounded, latest)+copyJob)
		b.awaitCommit(topic, topic, 3)
	})
}

func TestPartitionsAddedWhileAJobRunsOrIsStopped(t *testing.T) {
	onBoth(t, func(b *broker) {
		in, out, dir := b.topic(nil), b.topic(nil), b.t.TempDir()
		// A corrected property does not keep the job from resuming.
		declare := func(client string) string {
			return "SET 'execution.checkpointing.interval' = '50 ms'; CREATE STREAM s (word STRING)" +
				b.with("kafka", in, "format", "raw", "scan.startup.mode", latest, "properties.client.id", client,
					"properties.group.id", in, "scan.topic-partition-discovery.interval", "100 ms") +
				"CREATE STREAM copy (word STRING)" + b.with("kafka", out, "format", "raw", "sink.partitioner", "fixed")
		}
		addPartition := func(number int32, word string) {
			_, err := b.admin.CreatePartitions(b.ctx, 1, in)
			harness.Must(b.t, err)
			b.await(func() bool {
				ends, err := b.admin.ListEndOffsets(b.ctx, in)
				return err == nil && ends.Error() == nil && len(ends[in]) > int(number)
			})
			connect(b.t, b.address).send(in, number, word)
		}
		b.send(in, 0, "before")
		copied := b.open("", declare("reader")).Select("SELECT * FROM copy")
		b.runUntil(b.open(dir, declare("first")), copyJob, func() {
			b.awaitCommit(in, in, 1)
			addPartition(2, "running")
			copied.Expect("+I[running]")
		})
		addPartition(3, "stopped")
		b.runUntil(b.open(dir, declare("second")), copyJob, func() { copied.Expect("+I[stopped]") })
	})
}

func TestWritingOutlastsPassingFaults(t *testing.T) {
	b := fake(t)
	// Each of these requests loses its connection the first time that it is sent.
	for _, key := range []kmsg.Key{kmsg.InitProducerID, kmsg.Produce, kmsg.DescribeConfigs, kmsg.EndTxn} {
		b.fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			return nil, kerr.NetworkException, true
		})
	}
	b.runSink("out", nil).commit("a b c")
	b.expectCommitted("out", "a b c")
}
