package format

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Codec is a format of messages, with its options checked. It is safe for concurrent use, as are its
// decoders and encoders.
type Codec interface {
	// Traits is as for a Format.
	Traits() connector.Traits
	// Infer returns the columns that the messages' schema gives, or ErrNoSchema.
	Infer(ctx context.Context, in Topic) ([]types.Field, error)
	Decoder(ctx context.Context, in Topic, request Request) (MessageDecoder, error)
	Encoder(ctx context.Context, in Topic, layout connector.Layout, zone *time.Location) (MessageEncoder, error)
}

// ErrNoSchema says that a format has nothing to infer columns from.
var ErrNoSchema = errors.New("the format has no schema to take columns from")

// Topic is where a Codec's messages are.
type Topic struct {
	// Name is empty unless the table has exactly one topic.
	Name string
	// InKey is set for the keys of messages.
	InKey bool
	// Warn, unless nil, is the host's.
	Warn func(topic, message string)
}

// MessageDecoder decodes the keys or the values of messages. A nil message gives nothing.
type MessageDecoder interface {
	Decode(messages [][]byte) Messages
}

// Learner is a MessageDecoder whose messages name their schemas. It decodes only messages that it has
// been given to Learn, which may have to wait for a registry.
type Learner interface {
	Learn(ctx context.Context, messages [][]byte) error
}

// MessageEncoder appends a row's message. It fails for a value that the schema cannot hold.
type MessageEncoder func(dst []byte, rows *vector.Batch, row int) ([]byte, error)

// TextCodec returns the Codec whose messages are each one record of a text format.
func TextCodec(f Format) Codec { return textCodec{f} }

// TextOf returns the Format of a TextCodec, and nil for any other Codec.
func TextOf(c Codec) Format {
	text, _ := c.(textCodec)
	return text.Format
}

type textCodec struct{ Format }

func (textCodec) Infer(context.Context, Topic) ([]types.Field, error) { return nil, ErrNoSchema }

func (c textCodec) Decoder(_ context.Context, _ Topic, request Request) (MessageDecoder, error) {
	return textDecoder{c.Format.Decoder(request)}, nil
}

type textDecoder struct{ Decoder }

func (d textDecoder) Decode(messages [][]byte) Messages { return DecodeMessages(d.Decoder, messages) }

func (c textCodec) Encoder(
	_ context.Context, in Topic, layout connector.Layout, zone *time.Location,
) (MessageEncoder, error) {
	encoder := c.Format.Encoder(layout.Fields, zone)
	if keyed, ok := c.Format.(Keyed); ok && in.InKey {
		encoder = keyed.KeyEncoder(layout.Fields)
	}
	return func(dst []byte, rows *vector.Batch, row int) ([]byte, error) {
		return encoder.AppendRow(dst, rows, row), nil
	}, nil
}

// DecodeEach makes a row of each message that is not nil. decode appends a value to each column, or fails and
// may leave them in any state. The first so many columns are kept.
func DecodeEach(
	messages [][]byte, fields []types.Field, kept int, decode func(message []byte, columns []*vector.Vector) error,
) Messages {
	row := types.Row(fields...)
	columns := vector.New(row, len(messages))
	result := Messages{Of: make([]int32, 0, len(messages))}
	for i, message := range messages {
		if message == nil {
			continue
		}
		if err := decode(message, columns.Fields); err != nil {
			columns.Truncate(len(result.Of))
			result.Unreadable = append(result.Unreadable, connector.Unreadable{
				Record: connector.Record{Offset: int64(i)}, Before: len(result.Of), Reason: err.Error(),
			})
			continue
		}
		columns.EndRow()
		result.Of = append(result.Of, int32(i))
	}
	result.Rows = &vector.Batch{Len: len(result.Of), Columns: vector.SortMaps(row, columns).Fields[:kept]}
	return result
}

// FieldsAt returns the fields with some indexes.
func FieldsAt(fields []types.Field, indexes []int) []types.Field {
	picked := make([]types.Field, len(indexes))
	for i, index := range indexes {
		picked[i] = fields[index]
	}
	return picked
}

// fieldError is a fault within a column, or within a field of one.
type fieldError struct {
	path  string
	cause error
}

func (e *fieldError) Error() string { return fmt.Sprintf("column %s: %v", e.path, e.cause) }

// InField says which field a fault is in. Calls from the inside outwards build up its path.
func InField(name string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{name + "." + inner.path, inner.cause}
	}
	return &fieldError{name, err}
}
