package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// recover makes sure that the rows of the checkpoint's transaction are in the topic, once.
//
// Usually that is one request: a commit, which the coordinator also accepts if it has been done already.
// If the job was down for long, the coordinator has aborted the transaction or forgotten it. The topic
// then tells the outcome, and still holds the records of an aborted transaction, which are sent again.
func (s *transactionalSink) recover(ctx context.Context, t *transaction) error {
	client, topic := s.producers[s.current].client, s.table.topics[0]
	refusal := s.table.cluster.retry(ctx, forever, func(ctx context.Context) error {
		request := kmsg.NewPtrEndTxnRequest()
		request.TransactionalID, request.Commit = s.transactionalID(t.Slot), true
		request.ProducerID, request.ProducerEpoch = t.ProducerID, t.Epoch
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if !isFenced(refusal) {
		return s.explain(refusal)
	}
	committed := false
	err := s.scan(ctx, t, true, func([]kgo.Record) (more bool, err error) {
		committed = true
		return false, nil
	})
	if err != nil || committed {
		return err
	}
	var resent, written int64
	err = s.scan(ctx, t, false, func(records []kgo.Record) (more bool, err error) {
		resent += int64(len(records))
		return true, s.send(ctx, records)
	})
	for _, in := range t.Spans {
		written += in.Count
	}
	switch {
	case err != nil || resent == written:
		return err
	case resent == 0 && errors.Is(refusal, kerr.InvalidProducerIDMapping):
		s.request.Warn("transaction "+topic, fmt.Sprintf("Kafka has neither the outcome nor the messages of the "+
			"last transaction to topic %s any more; it is taken to have been committed", topic))
		return nil
	default:
		return fmt.Errorf("the checkpoint's transaction can no longer be committed, and topic %s has kept only %d "+
			"of its %d messages; to write all rows again, DROP JOB (%w)", topic, resent, written, refusal)
	}
}

// scan reads a transaction's records back from the topic, and passes copies to take for as long as it wants more.
func (s *transactionalSink) scan(ctx context.Context, t *transaction, committedOnly bool,
	take func([]kgo.Record) (more bool, err error),
) error {
	const fetchBytes = 256 << 10
	cluster, client, topic := s.table.cluster, s.producers[s.current].client, s.table.topics[0]
	var existing kadm.Metadata
	err := cluster.retry(ctx, forever, func(ctx context.Context) (err error) {
		existing, err = kadm.NewClient(client).Metadata(ctx, topic)
		return err
	})
	if err != nil {
		return err
	}
	for _, in := range t.Spans {
		if _, exists := existing.Topics[topic].Partitions[in.Partition]; !exists {
			continue
		}
		f := cluster.newFetcher(client, partitionID{topic, in.Partition}, identityOf(topic, existing))
		f.committedOnly = committedOnly
		for answer := (fetched{next: in.First, written: unknownOffset}); answer.next <= in.Last; {
			offset := answer.next
			err := cluster.retry(ctx, forever, func(ctx context.Context) (err error) {
				answer, err = f.fetch(ctx, offset, fetchBytes, fetchWait)
				return err
			})
			if errors.Is(err, errOffsetGone) || err == nil && answer.written == offset {
				break
			}
			if err != nil {
				return fmt.Errorf("reading the checkpoint's transaction back from topic %s: %w", topic, err)
			}
			if records := t.copies(answer.records, in); len(records) > 0 {
				if more, err := take(records); !more || err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// copies returns, ready to be sent, those of a partition's records that belong to the transaction.
func (t *transaction) copies(records []*kgo.Record, in span) (own []kgo.Record) {
	for _, r := range records {
		if r.ProducerID == t.ProducerID && r.Offset <= in.Last {
			own = append(own, kgo.Record{Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp})
		}
	}
	return own
}
