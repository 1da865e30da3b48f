package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

func openSink(ctx context.Context, table *topicTable, request connector.WriteRequest) (connector.Sink, error) {
	switch {
	case len(table.topics) != 1:
		return nil, errors.New("a Kafka table that is written needs exactly one 'topic'")
	case request.Overwrite:
		return nil, errors.New("a Kafka topic cannot be overwritten; use INSERT INTO")
	case slices.ContainsFunc(request.Metadata, func(name string) bool { return name != "timestamp" }):
		return nil, errors.New("of a message's metadata only 'timestamp' can be written; " +
			"declare the other columns METADATA VIRTUAL")
	}
	encoder, err := table.encoder(ctx, request)
	if err != nil {
		return nil, err
	}
	// Only a transactional sink stores a position, and its last transaction must be completed in any case.
	if table.producing.exactlyOnce || len(request.Resume) > 0 {
		s := &transactionalSink{table: table, request: request, encoder: encoder}
		if err := s.open(ctx); err != nil {
			return nil, errors.Join(err, s.Close(false))
		}
		return s, nil
	}
	producer, err := newProducer(table, request.Host)
	if err != nil {
		return nil, err
	}
	if err := table.cluster.retry(ctx, table.cluster.firstContact, producer.client.Ping); err != nil {
		producer.client.Close()
		return nil, err
	}
	return &sink{encoder, producer}, nil
}

// sink writes at least once: a checkpoint waits until the brokers have every message before it.
type sink struct {
	encoder  *messageEncoder
	producer *producer
}

func (s *sink) Write(ctx context.Context, rows *vector.Batch) error {
	records, err := s.encoder.encode(rows)
	if err != nil {
		return err
	}
	return s.producer.send(ctx, records)
}

// Flush has nothing to hand on: the client sends within a millisecond.
func (s *sink) Flush(context.Context) error { return s.producer.err() }

func (s *sink) Prepare(ctx context.Context, _ bool) ([]byte, error) {
	return []byte{}, s.producer.flush(ctx)
}

func (s *sink) Commit(context.Context) error { return nil }

func (s *sink) Close(bool) error {
	s.producer.client.Close()
	return nil
}
