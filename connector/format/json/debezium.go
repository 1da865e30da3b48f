package json

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/debezium"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

type debeziumFormat struct {
	common
	// withSchema is for writing. In reading, each event shows whether it has the envelope.
	withSchema bool
}

// NewDebezium returns the format of Debezium's change events. Its options start with prefix.
func NewDebezium(options *connector.Options, prefix string) format.Format {
	f := debeziumFormat{readCommon(options, prefix), options.Bool(prefix+"schema-include", false)}
	f.fromConnect = true
	return f
}

var debeziumMetadata = append([]types.Field{{Name: "schema", Type: types.String}}, debezium.Metadata...)

func (f debeziumFormat) Traits() connector.Traits {
	return connector.Traits{
		Name: "debezium-json", Gives: connector.Retractions, Takes: connector.Retractions,
		SkipUnreadable: f.skipUnreadable, Metadata: debeziumMetadata,
	}
}

func (f debeziumFormat) Begin(head []byte, whole bool, request format.Request) (*format.Stream, error) {
	framed, err := frame(head, whole)
	return framed.begin(f.Decoder(request)), err
}

func (f debeziumFormat) Survey(head []byte, whole bool) (*format.Stream, error) {
	return survey(head, whole, func(data []byte, records []format.Span) []format.Span {
		return findChanges(data, records, true, &format.Block{}).images
	})
}

func (f debeziumFormat) Decoder(request format.Request) format.Decoder {
	d := &debeziumDecoder{object: f.rowObject(request), request: request, keyed: len(request.Key) > 0}
	for _, field := range request.Validated(f.skipUnreadable) {
		d.isKey = append(d.isKey, slices.Contains(request.Key, field))
	}
	return d
}

func (f debeziumFormat) Encoder(fields []types.Field, zone *time.Location) format.Encoder {
	e := debeziumEncoder{encoder: f.rowEncoder(fields, zone)}
	if f.withSchema {
		e.opening, e.closing = `{"schema":`+string(envelopeSchema(fields))+`,"payload":`, "}"
	}
	return e
}

// debeziumEncoder writes an update as a delete and an insert, as Flink does.
type debeziumEncoder struct {
	*encoder
	opening, closing string // of the envelope, if there is one
}

func (e debeziumEncoder) AppendRow(dst []byte, rows *vector.Batch, row int) []byte {
	head, tail := `{"before":null,"after":`, `,"op":"c"}`
	if rows.Kind(row).Retracts() {
		head, tail = `{"before":`, `,"after":null,"op":"d"}`
	}
	dst = e.encoder.AppendRow(append(append(dst, e.opening...), head...), rows, row)
	return append(append(dst, tail...), e.closing...)
}

// The members of an event, or of the envelope around it, in the order of eventObject's columns.
const (
	opMember = iota
	beforeMember
	afterMember
	payloadMember
	schemaMember
)

var (
	eventObject = newObject([]types.Field{
		{Name: "op"}, {Name: "before"}, {Name: "after"}, {Name: "payload"}, {Name: "schema"},
	}, "", readRules{})

	envelopeObject = newObject([]types.Field{{Name: "schema", Type: types.String}}, "", readRules{})
	originObject   = newObject([]types.Field{
		{Name: "ts_ms", Type: types.BigInt},
		{Name: "source", Type: types.Row(
			types.Field{Name: "ts_ms", Type: types.BigInt}, types.Field{Name: "db", Type: types.String},
			types.Field{Name: "schema", Type: types.String}, types.Field{Name: "table", Type: types.String})},
	}, "", readRules{})
)

// changes has, for each row of a block, its kind, its values, its event and the schema in its envelope.
type changes struct {
	kinds                   []vector.Kind
	images, events, schemas []format.Span
}

// findChanges lists in block the record of each row. A tombstone gives none.
func findChanges(data []byte, records []format.Span, keyed bool, block *format.Block) changes {
	var c changes
	finder := eventObject.newFinder(1)
	defer finder.release()
	for _, record := range records {
		event := record
		if trimmed := bytes.TrimSpace(record.Of(data)); len(trimmed) == 0 || string(trimmed) == "null" {
			continue
		}
		cells, err := finder.find(data, event, 0)
		schema := withoutNull(data, cells[schemaMember])
		if payload := cells[payloadMember]; payload.End > 0 && cells[opMember].End == 0 {
			event = withoutNull(data, payload)
			if event.End == 0 {
				continue
			}
			cells, err = finder.find(data, event, 0)
		}
		if err == nil {
			before, after := withoutNull(data, cells[beforeMember]), withoutNull(data, cells[afterMember])
			err = c.add(cells[opMember].Of(data), before, after, keyed)
		}
		if err != nil {
			block.Refuse(record, err.Error())
		}
		for len(c.events) < len(c.images) {
			c.events, c.schemas = append(c.events, event), append(c.schemas, schema)
			block.Spans = append(block.Spans, record)
		}
	}
	return c
}

func (c *changes) add(op []byte, before, after format.Span, keyed bool) error {
	if len(op) == 0 {
		return errors.New(`this is not a Debezium change event: it has no "op"; ` +
			`for plain rows, set the format to 'json'`)
	}
	kinds, err := debezium.Kinds(bytes.Trim(op, `"`), before.End > 0, after.End > 0, keyed)
	for _, kind := range kinds {
		image := after
		if kind.Retracts() {
			image = before
		}
		c.kinds, c.images = append(c.kinds, kind), append(c.images, image)
	}
	return err
}

type debeziumDecoder struct {
	*object
	request format.Request
	keyed   bool
	isKey   []bool // for each of the object's columns
	schemas schemaCache
}

func (d *debeziumDecoder) DecodeRecords(data []byte, records []format.Span, block *format.Block) {
	c := findChanges(data, records, d.keyed, block)
	block.RefuseBadText(data)
	f := d.findAll(data, c.images, "", block)
	defer f.release()
	unchanged := d.findUnchanged(f, data, c.kinds, block)
	if d.keyed {
		d.dropFillers(f, c.kinds)
	}
	columns := f.vectors(data, d.rowSchemas(data, c.schemas), block)[:len(d.request.Wanted)]
	for i, column := range columns {
		columns[i] = withUnchanged(column, unchanged[i])
	}
	if len(d.request.Metadata) > 0 {
		all := readMetadata(data, c.events, block)
		for _, key := range d.request.Metadata {
			place := slices.IndexFunc(debeziumMetadata, func(f types.Field) bool { return f.Name == key })
			columns = append(columns, all[place])
		}
	}
	block.Finish(&vector.Batch{Len: len(c.images), Columns: columns, Kinds: c.kinds})
}

// rowSchemas returns the schema of each row, or nil if none has one.
func (d *debeziumDecoder) rowSchemas(data []byte, encoded []format.Span) []*connectSchema {
	if !slices.ContainsFunc(encoded, func(s format.Span) bool { return s.End > 0 }) {
		return nil
	}
	schemas := make([]*connectSchema, len(encoded))
	for row, span := range encoded {
		if row > 0 && bytes.Equal(span.Of(data), encoded[row-1].Of(data)) {
			schemas[row] = schemas[row-1]
		} else {
			schemas[row] = d.schemas.rowSchema(span.Of(data))
		}
	}
	return schemas
}

// readMetadata returns the columns of debeziumMetadata.
func readMetadata(data []byte, events []format.Span, block *format.Block) []*vector.Vector {
	origin := originObject.read(data, events, block)
	columns := slices.Concat(envelopeObject.read(data, block.Spans, block), origin[:1], origin[1].Fields)
	for i, field := range debeziumMetadata {
		if field.Type.IsTimestamp() {
			countsToTimes(columns[i], "ts_ms", types.Millisecond, block)
		}
	}
	return columns
}

// countsToTimes turns a member's counts of some unit since 1970 into timestamps.
func countsToTimes(column *vector.Vector, member string, unit int64, block *format.Block) {
	for row, count := range column.Ints {
		if count < types.MinTimestamp/unit || count > types.MaxTimestamp/unit {
			block.Refuse(block.Spans[row], fmt.Sprintf("%s %d is not a time", member, count))
		}
		column.Ints[row] *= unit
	}
}
