package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// messageEncoder makes a record of each row.
type messageEncoder struct {
	upsert     bool
	key, value *partEncoder // key is nil if messages have none
	// timestampPlace is the column that holds the message's time, or -1.
	timestampPlace int
}

func (t *topicTable) encoder(ctx context.Context, request connector.WriteRequest) (*messageEncoder, error) {
	l := t.layout
	key, value, err := l.split(request.Layout)
	if err != nil {
		return nil, err
	}
	e := &messageEncoder{upsert: l.upsert, timestampPlace: -1}
	if len(request.Metadata) > 0 {
		e.timestampPlace = len(request.Fields)
	}
	keys, values := t.parts(request.Warn)
	e.value, err = newPartEncoder(ctx, l.value, values, value, request)
	if err == nil && l.key != nil {
		e.key, err = newPartEncoder(ctx, l.key, keys, key, request)
	}
	return e, err
}

func (e *messageEncoder) encode(rows *vector.Batch) (records []kgo.Record, err error) {
	records = make([]kgo.Record, rows.Len)
	if e.key != nil {
		keys := rows.WithColumns(rows.Pick(e.key.places))
		for row := range records {
			records[row].Key, err = e.key.encode(keys, row)
			if err != nil {
				return nil, fmt.Errorf("the key of a message cannot be written: %w", err)
			}
		}
	}
	values := rows.WithColumns(rows.Pick(e.value.places))
	for row := range records {
		if !e.upsert || !rows.Kind(row).Retracts() {
			records[row].Value, err = e.value.encode(values, row)
		}
		if err != nil {
			return nil, fmt.Errorf("a message cannot be written: %w", err)
		}
		if e.timestampPlace >= 0 && !rows.Columns[e.timestampPlace].IsNull(row) {
			records[row].Timestamp = time.UnixMicro(rows.Columns[e.timestampPlace].Ints[row])
		}
	}
	return records, nil
}

// partEncoder writes the keys or the values of messages.
type partEncoder struct {
	places []int
	append format.MessageEncoder
	// nullable is set for the raw format, in which a NULL is a null key or value and not an empty one.
	nullable bool
	// free is the unused end of a buffer that many messages share, to save an allocation for each.
	free []byte
}

func newPartEncoder(
	ctx context.Context, codec format.Codec, in format.Topic, of part, request connector.WriteRequest,
) (*partEncoder, error) {
	encoder, err := codec.Encoder(ctx, in, of.within(request.Layout), request.TimeZone)
	return &partEncoder{places: of.places, append: encoder, nullable: codec.Traits().Name == "raw"}, err
}

// encode returns nil only for a null. The bytes are never written to again.
func (e *partEncoder) encode(rows *vector.Batch, row int) ([]byte, error) {
	const bufferBytes, leastFree = 32 << 10, 512
	if e.nullable && rows.Columns[0].IsNull(row) {
		return nil, nil
	}
	if cap(e.free) < leastFree {
		e.free = make([]byte, 0, bufferBytes)
	}
	encoded, err := e.append(e.free, rows, row)
	if err != nil {
		return nil, err
	}
	e.free = encoded[len(encoded):]
	return encoded[:len(encoded):len(encoded)], nil
}
