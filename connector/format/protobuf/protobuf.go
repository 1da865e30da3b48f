// Package protobuf reads and writes messages in Protocol Buffers, by a .proto file, a descriptor set or a registry.
//
// Libraries compile schemas and read the wire's numbers. Messages are taken apart and put together here, by functions
// that are compiled from a message's type and a table's columns, so that values go straight to and from vectors.
package protobuf

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/confluent"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

type codec struct {
	prefix string
	// file is empty if the schema is in the registry, which is nil unless messages name their schemas.
	file, importFolder string
	registry           *confluent.Registry
	// name picks the message, unless it is empty.
	name                                  string
	defaults, unsetAsNull, skipUnreadable bool
	nullText                              string
}

// New returns the 'protobuf' format. Its options start with prefix, such as "protobuf.".
func New(options *connector.Options, prefix string) format.Codec { return newCodec(options, prefix) }

func newCodec(options *connector.Options, prefix string) *codec {
	c := &codec{
		prefix: prefix, file: options.String(prefix+"schema-file", ""), registry: confluent.Read(options, prefix),
		importFolder:   options.String(prefix+"import-path", ""),
		name:           options.String(prefix+"message-class-name", ""),
		defaults:       options.Bool(prefix+"read-default-values", false),
		unsetAsNull:    options.Bool(prefix+"read-unset-as-null", false),
		skipUnreadable: options.Bool(prefix+"ignore-parse-errors", false),
		nullText:       options.String(prefix+"write-null-string-literal", ""),
	}
	if c.file == "" && c.registry == nil {
		options.Fail(prefix+"message-class-name", "'protobuf' needs the messages' schema, and loads no Java class").
			WithHint("set '%sschema-file' to a .proto file or a descriptor set, or '%[1]surl' to a schema registry",
				prefix)
	}
	return c
}

func (c *codec) Traits() connector.Traits {
	return connector.Traits{Name: "protobuf", SkipUnreadable: c.skipUnreadable}
}

// current is the table's own message, from its file or else from the subject's latest schema.
type current struct {
	*schema
	message protoreflect.MessageDescriptor
	// id is set if the schema is the registry's.
	id int
}

func (c *codec) current(ctx context.Context, in format.Topic) (found current, err error) {
	if c.file != "" {
		found.schema, err = loadSchema(ctx, c.file, c.importFolder)
	} else {
		var latest confluent.Schema
		latest, err = c.registry.Latest(ctx, in)
		if err == nil {
			found.id = latest.ID
			found.schema, err = compileRegistered(latest)
		}
	}
	if err != nil {
		return found, err
	}
	found.message, err = found.find(c.name)
	if err == nil && c.name == "" && c.file != "" && found.message.ParentFile().Messages().Len() > 1 {
		err = fmt.Errorf("%s has several messages; set '%smessage-class-name' to one, such as '%s'", c.file, c.prefix,
			found.message.FullName())
	}
	return found, err
}

func (c *codec) Infer(ctx context.Context, in format.Topic) ([]types.Field, error) {
	found, err := c.current(ctx, in)
	if err != nil {
		return nil, err
	}
	return inferColumns(found.message)
}

// JavaClass returns the class that protoc generates for the message in the schema file of some checked options.
func JavaClass(ctx context.Context, options []connector.Option, prefix string) (string, error) {
	found, err := newCodec(connector.NewOptions(options), prefix).current(ctx, format.Topic{})
	if err != nil {
		return "", err
	}
	return javaClass(found.message), nil
}

// rows describes what a decoder gives.
type rows struct {
	fields []types.Field
	kept   int
}

func (c *codec) Decoder(ctx context.Context, in format.Topic, request format.Request) (format.MessageDecoder, error) {
	read := request.Validated(c.skipUnreadable)
	given := rows{format.FieldsAt(request.Fields, read), len(request.Wanted)}
	compile := func(message protoreflect.MessageDescriptor) (*messageReader, error) {
		return compiler{
			zone: request.TimeZone, defaults: c.defaults, lenient: c.file == "",
			// Flink takes no notice of "optional" and "oneof" in proto3.
			scalarDefaults: message.Syntax() == protoreflect.Proto3 && !c.unsetAsNull,
		}.message(message, request.Fields, read)
	}
	if c.file == "" {
		return newRegisteredDecoder(c.registry, in, given, compile), nil
	}
	found, err := c.current(ctx, in)
	if err != nil {
		return nil, err
	}
	reader, err := compile(found.message)
	return &fileDecoder{rows: given, codec: c, reader: reader}, err
}

// fileDecoder reads every message as the one type in the table's file, whichever version it names.
type fileDecoder struct {
	rows
	codec  *codec
	reader *messageReader
}

func (d *fileDecoder) Decode(messages [][]byte) format.Messages {
	var s scratch
	return format.DecodeEach(messages, d.fields, d.kept, func(message []byte, columns []*vector.Vector) (err error) {
		if d.codec.registry != nil {
			message, err = withoutHeader(message)
		}
		if err == nil {
			err = d.reader.read(&s, message, columns)
		}
		if errors.Is(err, errDamaged) && d.codec.registry == nil && message[0] == 0 {
			return fmt.Errorf("%w; if it was written with a schema registry, set '%surl'", err, d.codec.prefix)
		}
		return err
	})
}

func (c *codec) Encoder(
	ctx context.Context, in format.Topic, layout connector.Layout, _ *time.Location,
) (format.MessageEncoder, error) {
	found, err := c.current(ctx, in)
	if err != nil {
		return nil, err
	}
	write, err := writers{c.nullText}.message(found.message, layout.Fields)
	if err != nil {
		return nil, err
	}
	var header []byte
	if c.registry != nil {
		header, err = c.header(ctx, in, found)
	}
	return func(dst []byte, rows *vector.Batch, row int) ([]byte, error) {
		return write(append(dst, header...), rows.Columns, row)
	}, err
}
