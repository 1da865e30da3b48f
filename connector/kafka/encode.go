package kafka

import (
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

func (l messageLayout) encoder(request connector.WriteRequest) (*messageEncoder, error) {
	key, value, err := l.split(request.Layout)
	if err != nil {
		return nil, err
	}
	e := &messageEncoder{upsert: l.upsert, timestampPlace: -1}
	e.value = newPartEncoder(l.value, value, l.value.Encoder(value.fields, request.TimeZone))
	if keyed, ok := l.key.(format.Keyed); ok {
		e.key = newPartEncoder(l.key, key, keyed.KeyEncoder(key.fields))
	} else if l.key != nil {
		e.key = newPartEncoder(l.key, key, l.key.Encoder(key.fields, request.TimeZone))
	}
	if len(request.Metadata) > 0 {
		e.timestampPlace = len(request.Fields)
	}
	return e, nil
}

func (e *messageEncoder) encode(rows *vector.Batch) []kgo.Record {
	records := make([]kgo.Record, rows.Len)
	if e.key != nil {
		keys := rows.WithColumns(rows.Pick(e.key.places))
		for row := range records {
			records[row].Key = e.key.encode(keys, row)
		}
	}
	values := rows.WithColumns(rows.Pick(e.value.places))
	for row := range records {
		if !e.upsert || !rows.Kind(row).Retracts() {
			records[row].Value = e.value.encode(values, row)
		}
		if e.timestampPlace >= 0 && !rows.Columns[e.timestampPlace].IsNull(row) {
			records[row].Timestamp = time.UnixMicro(rows.Columns[e.timestampPlace].Ints[row])
		}
	}
	return records
}

// partEncoder writes the keys or the values of messages.
type partEncoder struct {
	places []int
	codec  format.Encoder
	// nullable is set for the raw format, in which a NULL is a null key or value and not an empty one.
	nullable bool
	// free is the unused end of a buffer that many messages share, to save an allocation for each.
	free []byte
}

func newPartEncoder(in format.Format, of part, codec format.Encoder) *partEncoder {
	return &partEncoder{places: of.places, codec: codec, nullable: in.Traits().Name == "raw"}
}

// encode returns nil only for a null. The bytes are never written to again.
func (e *partEncoder) encode(rows *vector.Batch, row int) []byte {
	const bufferBytes, leastFree = 32 << 10, 512
	if e.nullable && rows.Columns[0].IsNull(row) {
		return nil
	}
	if cap(e.free) < leastFree {
		e.free = make([]byte, 0, bufferBytes)
	}
	encoded := e.codec.AppendRow(e.free, rows, row)
	e.free = encoded[len(encoded):]
	return encoded[:len(encoded):len(encoded)]
}
