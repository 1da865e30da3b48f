package avro

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/avro"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/confluent"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// common has the options that all the Avro formats share.
type common struct {
	mapping
	// given is the 'schema' option, or nil.
	given          *schema
	skipUnreadable bool
}

func readCommon(options *connector.Options, prefix string) common {
	c := common{
		mapping:        mapping{legacy: options.Bool(prefix+"timestamp_mapping.legacy", true)},
		skipUnreadable: options.Bool(prefix+"ignore-parse-errors", false),
	}
	for _, key := range []string{prefix + "schema-registry.schema", prefix + "schema"} {
		text, given := options.Lookup(key)
		if !given {
			continue
		}
		var err error
		c.given, err = parseSchema(text)
		if err != nil {
			options.Fail(key, "%v", err)
		}
	}
	return c
}

// schemaOf returns the schema that a table's rows are written with.
func (c common) schemaOf(layout connector.Layout) (*schema, error) {
	if c.given != nil {
		return c.given, nil
	}
	return c.derive(layout)
}

// rootOf gives nil for nil.
func rootOf(s *schema) *node {
	if s == nil {
		return nil
	}
	return s.root
}

// readMessage reads a row that must take up the whole of a message.
func readMessage(read rowReader, c *cursor, message []byte, columns []*vector.Vector) error {
	*c = newCursor(message)
	err := read(c, columns)
	if err == nil && c.at < len(message) {
		c.fail(fmt.Errorf("%d bytes follow the record", len(message)-c.at))
	}
	if c.damage != nil {
		return fmt.Errorf("the message does not fit its Avro schema: %w", c.damage)
	}
	return err
}

// bare is the format of messages that hold a record and nothing else.
type bare struct {
	common
	prefix string
	isJSON bool
}

// New returns the 'avro' format of messages. Its options start with prefix, such as "avro.".
func New(options *connector.Options, prefix string) format.Codec {
	options.Accept(prefix + "codec")
	isJSON := options.Choice(prefix+"encoding", "binary", "binary", "json") == "json"
	return bare{readCommon(options, prefix), prefix, isJSON}
}

func (f bare) Traits() connector.Traits {
	return connector.Traits{Name: Name, SkipUnreadable: f.skipUnreadable}
}

func (f bare) Infer(context.Context, format.Topic) ([]types.Field, error) {
	if f.given == nil {
		return nil, fmt.Errorf("a message in 'avro' does not tell its schema: declare the table's columns, "+
			"or set '%sschema'", f.prefix)
	}
	return f.columns(f.given.root), nil
}

func (f bare) Decoder(_ context.Context, _ format.Topic, request format.Request) (format.MessageDecoder, error) {
	written, err := f.schemaOf(request.Layout)
	if err != nil {
		return nil, err
	}
	read := request.Validated(f.skipUnreadable)
	d := &bareDecoder{bare: f, written: written}
	d.fields, d.kept = format.FieldsAt(request.Fields, read), len(request.Wanted)
	d.read, err = resolver{request.TimeZone}.rows(written.root, nil, request.Fields, read)
	return d, err
}

type bareDecoder struct {
	bare
	written *schema
	read    rowReader
	fields  []types.Field
	kept    int
}

func (d *bareDecoder) Decode(messages [][]byte) format.Messages {
	var c cursor
	return format.DecodeEach(messages, d.fields, d.kept, func(message []byte, columns []*vector.Vector) (err error) {
		if d.isJSON {
			message, err = fromJSON(d.written.parsed, message)
			if err != nil {
				return fmt.Errorf("the message does not fit its Avro schema: %w", err)
			}
		}
		err = readMessage(d.read, &c, message, columns)
		if c.damage != nil {
			return fmt.Errorf("%w; %s", err, d.likelyCause(message))
		}
		return err
	})
}

func (d *bareDecoder) likelyCause(message []byte) string {
	const greatestLikelyID = 1 << 20
	if id, _, err := confluent.CutHeader(message); err == nil && id > 0 && id < greatestLikelyID {
		return "if it was written with a schema registry, set the format to 'avro-confluent'"
	}
	return fmt.Sprintf("'%sschema', or else the columns with their order and each NOT NULL, must be the writer's",
		d.prefix)
}

// In Avro's JSON encoding, a value of a union is in an object that names its branch.
var tagged = avro.TaggedUnions()

func fromJSON(codec *avro.Schema, message []byte) ([]byte, error) {
	var value any
	if err := codec.DecodeJSON(message, &value, tagged); err != nil {
		return nil, err
	}
	return codec.Encode(value, tagged)
}

func (f bare) Encoder(
	_ context.Context, _ format.Topic, layout connector.Layout, _ *time.Location,
) (format.MessageEncoder, error) {
	written, err := f.schemaOf(layout)
	if err != nil {
		return nil, err
	}
	write, err := writeRows(written.root, layout.Fields)
	return func(dst []byte, rows *vector.Batch, row int) ([]byte, error) {
		if !f.isJSON {
			return write(dst, rows.Columns, row)
		}
		encoded, err := write(nil, rows.Columns, row)
		if err != nil {
			return nil, err
		}
		var value any
		if _, err := written.parsed.Decode(encoded, &value, tagged); err != nil {
			return nil, err
		}
		return written.parsed.AppendEncodeJSON(dst, value, tagged)
	}, err
}

// registered is the format of messages that name their schema in a registry.
type registered struct {
	common
	registry *confluent.Registry
}

// NewConfluent returns the 'avro-confluent' format. Its options start with prefix.
func NewConfluent(options *connector.Options, prefix string) format.Codec {
	return readRegistered(options, prefix)
}

func readRegistered(options *connector.Options, prefix string) registered {
	f := registered{readCommon(options, prefix), confluent.Read(options, prefix)}
	if f.registry == nil {
		options.Required(prefix + "url")
	}
	return f
}

func (f registered) Traits() connector.Traits {
	return connector.Traits{Name: "avro-confluent", SkipUnreadable: f.skipUnreadable}
}

// current returns the 'schema' option, or else the subject's latest schema.
func (f registered) current(ctx context.Context, in format.Topic) (*schema, error) {
	if f.given != nil {
		return f.given, nil
	}
	latest, err := f.registry.Latest(ctx, in)
	if err != nil {
		return nil, err
	}
	return parseRegistered(latest)
}

func (f registered) Infer(ctx context.Context, in format.Topic) ([]types.Field, error) {
	current, err := f.current(ctx, in)
	if err != nil {
		return nil, err
	}
	return f.columns(current.root), nil
}

// expected returns the schema that a table's columns stand for, or nil if they were declared without one.
func (f registered) expected(ctx context.Context, in format.Topic, layout connector.Layout) (*node, error) {
	if !layout.Inferred {
		return rootOf(f.given), nil
	}
	current, err := f.current(ctx, in)
	if errors.Is(err, confluent.ErrNotFound) {
		err = nil // a subject may be deleted while its schemas live on
	}
	return rootOf(current), err
}

func (f registered) Decoder(
	ctx context.Context, in format.Topic, request format.Request,
) (format.MessageDecoder, error) {
	expected, err := f.expected(ctx, in, request.Layout)
	read := request.Validated(f.skipUnreadable)
	d := f.newDecoder(in, format.FieldsAt(request.Fields, read), func(written *node) (rowReader, error) {
		return resolver{request.TimeZone}.rows(written, expected, request.Fields, read)
	})
	d.kept = len(request.Wanted)
	return d, err
}

func (f registered) newDecoder(
	in format.Topic, fields []types.Field, compile func(written *node) (rowReader, error),
) *registeredDecoder {
	d := &registeredDecoder{fields: fields, kept: len(fields)}
	d.Registry, d.In = f.registry, in
	d.Compile = func(found confluent.Schema) (rowReader, error) {
		written, err := parseRegistered(found)
		if err != nil {
			return nil, err
		}
		return compile(written.root)
	}
	return d
}

type registeredDecoder struct {
	confluent.Readers[rowReader]
	fields []types.Field
	kept   int
}

func (d *registeredDecoder) Decode(messages [][]byte) format.Messages {
	var c cursor
	find := d.Finder()
	return format.DecodeEach(messages, d.fields, d.kept, func(message []byte, columns []*vector.Vector) error {
		read, body, err := find(message)
		if err != nil {
			return err
		}
		return readMessage(read, &c, body, columns)
	})
}

func (f registered) Encoder(
	ctx context.Context, in format.Topic, layout connector.Layout, _ *time.Location,
) (format.MessageEncoder, error) {
	written, id, err := f.target(ctx, in, layout, f.derive)
	if err != nil {
		return nil, err
	}
	write, err := writeRows(written.root, layout.Fields)
	if err != nil {
		return nil, err
	}
	header, err := f.header(ctx, in, written, id)
	return func(dst []byte, rows *vector.Batch, row int) ([]byte, error) {
		return write(append(dst, header...), rows.Columns, row)
	}, err
}

// unregistered is the id of a schema that has not come from the registry.
const unregistered = -1

// target returns the schema to write with. A table whose columns came from the subject adds no version to it.
func (f registered) target(
	ctx context.Context, in format.Topic, layout connector.Layout, derive func(connector.Layout) (*schema, error),
) (written *schema, id int, err error) {
	switch {
	case f.given != nil:
		return f.given, unregistered, nil
	case !layout.Inferred:
		written, err = derive(layout)
		return written, unregistered, err
	}
	latest, err := f.registry.Latest(ctx, in)
	if err != nil {
		return nil, 0, err
	}
	written, err = parseRegistered(latest)
	return written, latest.ID, err
}

// header returns what each message starts with. It is asked for only once the columns are known to fit the schema,
// since what is registered stays.
func (f registered) header(ctx context.Context, in format.Topic, written *schema, id int) (_ []byte, err error) {
	if id == unregistered {
		id, err = f.registry.Register(ctx, in, confluent.Schema{Language: confluent.Avro, Text: written.text}, nil)
	}
	return confluent.AppendHeader(nil, id), err
}
