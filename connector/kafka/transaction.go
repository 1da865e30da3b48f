package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// slots is how many transactional IDs a sink uses in turn. A checkpoint is written while the job goes
// on, so one transaction waits for its commit while the next is open. With only two IDs, a new
// transaction could begin under the ID that the last durable checkpoint still names, and a recovery
// would commit that one by mistake.
const slots = 3

// abortPatience is how long a closing sink tries to abort. The broker aborts the rest when they time out.
const abortPatience = 5 * time.Second

// sinkPosition is what a checkpoint stores of a transactional sink.
type sinkPosition struct {
	// Name starts the transactional IDs. It is the same for all the runs of a job.
	Name string `json:"name"`
	// Prepared is the transaction that the checkpoint commits, if any row came since the one before.
	Prepared *transaction `json:"prepared,omitempty"`
	// Last is set if the job has ended.
	Last bool `json:"last,omitempty"`
}

// transaction identifies one to its coordinator, and says where its records are.
type transaction struct {
	Slot       int    `json:"slot"`
	ProducerID int64  `json:"producer_id"`
	Epoch      int16  `json:"epoch"`
	Spans      []span `json:"spans"`
}

// span says that Count records of a transaction lie between two offsets of a partition, both included.
type span struct {
	Partition int32 `json:"partition"`
	First     int64 `json:"first"`
	Last      int64 `json:"last"`
	Count     int64 `json:"count"`
}

// transactionalSink writes exactly once. The rows between two checkpoints are one transaction, which is
// flushed before the second checkpoint is stored, and committed after that.
type transactionalSink struct {
	table   *topicTable
	request connector.WriteRequest
	encoder *messageEncoder
	name    string
	// producers has one for each slot that has been claimed.
	producers [slots]*producer
	// current is the slot that takes new rows. It has a transaction if begun is set.
	current int
	begun   bool
	// prepared is the producer whose transaction waits for Commit, or nil.
	prepared *producer
}

// open completes the checkpoint's transaction, and fences every earlier run of the job: its open
// transactions are aborted, and if it is still running, it can write no more.
func (s *transactionalSink) open(ctx context.Context) error {
	var stored sinkPosition
	if len(s.request.Resume) > 0 {
		if err := json.Unmarshal(s.request.Resume, &stored); err != nil {
			return fmt.Errorf("the checkpoint's Kafka transaction is unreadable: %w", err)
		}
	}
	prefix := cmp.Or(s.table.producing.transactionPrefix, "streamsql-"+rand.Text())
	s.name = cmp.Or(stored.Name, prefix+"-"+s.table.topics[0])
	for slot := range slots {
		// Claiming the checkpoint's own slot would abort its transaction or, once that is committed, make
		// the coordinator forget the outcome. It is claimed at its next turn, after a newer checkpoint.
		if stored.Prepared != nil && slot == stored.Prepared.Slot {
			s.current = (slot + 1) % slots
		} else if err := s.claim(ctx, slot, s.table.cluster.firstContact); err != nil {
			return err
		}
	}
	if stored.Prepared == nil {
		return nil
	}
	if err := s.recover(ctx, stored.Prepared); err != nil || !stored.Last {
		return err
	}
	return s.publish(ctx) // no checkpoint will follow to commit what was sent again
}

func (s *transactionalSink) transactionalID(slot int) string { return fmt.Sprint(s.name, "-", slot) }

// claim takes a slot's transactional ID from whoever had it.
func (s *transactionalSink) claim(ctx context.Context, slot int, patience time.Duration) error {
	p, err := newProducer(s.table, s.request.Host,
		kgo.TransactionalID(s.transactionalID(slot)), kgo.TransactionTimeout(s.table.producing.transactionTimeout))
	if err != nil {
		return err
	}
	s.producers[slot] = p
	return s.explain(s.table.cluster.retry(ctx, patience, func(ctx context.Context) error {
		_, _, err := p.client.ProducerID(ctx)
		return err
	}))
}

func (s *transactionalSink) Write(ctx context.Context, rows *vector.Batch) error {
	records, err := s.encoder.encode(rows)
	if err != nil {
		return err
	}
	return s.send(ctx, records)
}

func (s *transactionalSink) send(ctx context.Context, records []kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	if !s.begun {
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	return s.explain(s.producers[s.current].send(ctx, records))
}

func (s *transactionalSink) begin(ctx context.Context) error {
	if s.producers[s.current] == nil {
		if err := s.claim(ctx, s.current, forever); err != nil {
			return err
		}
	}
	p := s.producers[s.current]
	if err := p.client.BeginTransaction(); err != nil {
		return s.explain(err)
	}
	p.spans, s.begun = nil, true
	return nil
}

// Flush commits at once in a job without checkpoints, whose rows would otherwise be seen only at its end.
func (s *transactionalSink) Flush(ctx context.Context) error {
	switch {
	case !s.begun:
		return nil
	case s.request.Transient:
		return s.publish(ctx)
	default:
		return s.explain(s.producers[s.current].err())
	}
}

func (s *transactionalSink) publish(ctx context.Context) error {
	if _, err := s.Prepare(ctx, false); err != nil {
		return err
	}
	return s.Commit(ctx)
}

func (s *transactionalSink) Prepare(ctx context.Context, last bool) ([]byte, error) {
	position := sinkPosition{Name: s.name, Last: last}
	if s.begun {
		p := s.producers[s.current]
		if err := p.flush(ctx); err != nil {
			return nil, s.explain(err)
		}
		id, epoch, err := p.client.ProducerID(ctx)
		if err != nil {
			return nil, s.explain(err)
		}
		position.Prepared = &transaction{Slot: s.current, ProducerID: id, Epoch: epoch, Spans: p.written()}
		s.prepared, s.current, s.begun = p, (s.current+1)%slots, false
	}
	return json.Marshal(position)
}

// Commit waits out an outage: the client repeats the request until the coordinator answers.
func (s *transactionalSink) Commit(ctx context.Context) error {
	if s.prepared == nil {
		return nil
	}
	if err := s.prepared.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return s.explain(fmt.Errorf("committing to topic %s: %w", s.table.topics[0], err))
	}
	s.prepared = nil
	return nil
}

// Close aborts the open transaction, which would hold up the topic's readers until it timed out.
// A prepared one is left to the next run, because the last checkpoint may name it.
func (s *transactionalSink) Close(resumable bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), abortPatience)
	defer cancel()
	for _, p := range s.producers {
		if p == nil {
			continue
		}
		if (p != s.prepared || !resumable) && p.client.AbortBufferedRecords(ctx) == nil {
			_ = p.client.EndTransaction(ctx, kgo.TryAbort) // if this fails, the next run or the timeout aborts it
		}
		p.client.Close()
	}
	return nil
}

// isFenced reports whether the coordinator no longer takes a producer for the owner of its transaction.
func isFenced(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) ||
		errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.InvalidProducerIDMapping)
}

// explain adds the likely cause and the fix to the errors that only transactions have.
func (s *transactionalSink) explain(err error) error {
	const timeoutKey = propertyPrefix + "transaction.timeout.ms"
	switch {
	case isFenced(err):
		return fmt.Errorf("%w; either another run has taken over the transactional IDs %s-*, "+
			"or no checkpoint came within '%s' (%s)", err, s.name, timeoutKey, s.table.producing.transactionTimeout)
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		return fmt.Errorf("%w; set '%s' no higher than the brokers' transaction.max.timeout.ms", err, timeoutKey)
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return fmt.Errorf("%w; this user needs the right to write the transactional IDs %s-*, "+
			"whose start 'sink.transactional-id-prefix' sets", err, s.name)
	default:
		return err
	}
}
