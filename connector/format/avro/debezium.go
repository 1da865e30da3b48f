package avro

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/debezium"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// events is the format of Debezium's change events, with their schemas in a registry.
type events struct{ registered }

// NewDebezium returns the 'debezium-avro-confluent' format. Its options start with prefix.
func NewDebezium(options *connector.Options, prefix string) format.Codec {
	return events{readRegistered(options, prefix)}
}

func (f events) Traits() connector.Traits {
	return connector.Traits{
		Name: "debezium-avro-confluent", Gives: connector.Retractions, Takes: connector.Retractions,
		SkipUnreadable: f.skipUnreadable, Metadata: debezium.Metadata,
	}
}

// The fields of an event, in the order of eventFields.
const (
	beforeField = iota
	afterField
	opField
	timeField
	sourceField
)

func eventFields(before, after []types.Field) []types.Field {
	instant := types.TimestampLTZ(3)
	return []types.Field{
		{Name: "before", Type: types.Row(before...)}, {Name: "after", Type: types.Row(after...)},
		{Name: "op", Type: types.String}, {Name: "ts_ms", Type: instant},
		{Name: "source", Type: types.Row(
			types.Field{Name: "ts_ms", Type: instant}, types.Field{Name: "db", Type: types.String},
			types.Field{Name: "schema", Type: types.String}, types.Field{Name: "table", Type: types.String})},
	}
}

// rowOf returns the record of the rows in an event's schema.
func rowOf(root *node) (*node, error) {
	event := root.bare()
	places := placesIn(event, eventFields(nil, nil))
	if places[afterField] < 0 || places[opField] < 0 || event.parts[places[afterField]].bare().kind != recordKind {
		return nil, errors.New(`the Avro schema is not that of Debezium's change events, with "after" and "op"; ` +
			`for plain rows, set the format to 'avro-confluent'`)
	}
	return event.parts[places[afterField]].bare(), nil
}

func (f events) Infer(ctx context.Context, in format.Topic) ([]types.Field, error) {
	current, err := f.current(ctx, in)
	if err != nil {
		return nil, err
	}
	row, err := rowOf(current.root)
	if err != nil {
		return nil, err
	}
	return f.columns(row), nil
}

func (f events) Decoder(ctx context.Context, in format.Topic, request format.Request) (format.MessageDecoder, error) {
	expected, err := f.expected(ctx, in, request.Layout)
	d := &eventDecoder{request: request, keyed: len(request.Key) > 0}
	var before, after []types.Field
	for _, index := range request.Validated(f.skipUnreadable) {
		field := request.Fields[index]
		column := eventColumn{Field: field, before: -1, isKey: slices.Contains(request.Key, index)}
		// With a key, Debezium may fill the rest of "before" with what is no value of the declared types.
		if !d.keyed || column.isKey || field.Type.Storage() == types.StoreBytes {
			column.before, before = len(before), append(before, field)
		}
		d.columns, after = append(d.columns, column), append(after, field)
	}
	fields := eventFields(before, after)
	if len(request.Metadata) == 0 {
		fields = fields[:timeField]
	}
	d.registeredDecoder = f.newDecoder(in, fields, func(written *node) (rowReader, error) {
		if _, err := rowOf(written); err != nil {
			return nil, err
		}
		return resolver{request.TimeZone}.rows(written, expected, fields, format.Every(len(fields)))
	})
	return d, err
}

// eventDecoder reads each event as one row, and then makes changes of those.
type eventDecoder struct {
	*registeredDecoder
	request format.Request
	keyed   bool
	// columns are the fields of "after".
	columns []eventColumn
}

type eventColumn struct {
	types.Field
	// before is its place in "before", or -1 if it is not read there.
	before int
	isKey  bool
}

func (d *eventDecoder) Decode(messages [][]byte) format.Messages {
	messages = slices.Clone(messages)
	for i, message := range messages {
		if len(message) == 0 {
			messages[i] = nil // a tombstone
		}
	}
	decoded := d.registeredDecoder.Decode(messages)
	result := format.Messages{Rows: &vector.Batch{}, Unreadable: decoded.Unreadable}
	changes := vector.New(d.fields[afterField].Type, decoded.Rows.Len)
	var eventOf []int32
	for event, message := range decoded.Of {
		kinds, err := d.appendEvent(changes.Fields, decoded.Rows.Columns, event)
		if err != nil {
			changes.Truncate(len(eventOf))
			unreadable := connector.Unreadable{Record: connector.Record{Offset: int64(message)}, Reason: err.Error()}
			result.Unreadable = append(result.Unreadable, unreadable)
		}
		for _, kind := range kinds {
			changes.EndRow()
			result.Rows.EndRow(kind)
			result.Of, eventOf = append(result.Of, message), append(eventOf, int32(event))
		}
	}
	slices.SortFunc(result.Unreadable, func(a, b connector.Unreadable) int { return int(a.Offset - b.Offset) })
	for i, unreadable := range result.Unreadable {
		result.Unreadable[i].Before, _ = slices.BinarySearch(result.Of, int32(unreadable.Offset))
	}
	result.Rows.Columns = changes.Fields[:len(d.request.Wanted)]
	for _, key := range d.request.Metadata {
		all := slices.Concat(decoded.Rows.Columns[timeField:sourceField], decoded.Rows.Columns[sourceField].Fields)
		place := slices.IndexFunc(debezium.Metadata, func(f types.Field) bool { return f.Name == key })
		result.Rows.Columns = append(result.Rows.Columns, all[place].Take(eventOf))
	}
	return result
}

// appendEvent appends the rows of one event, and returns their kinds.
func (d *eventDecoder) appendEvent(dst, events []*vector.Vector, event int) ([]vector.Kind, error) {
	before, after := events[beforeField], events[afterField]
	kinds, err := debezium.Kinds(events[opField].Bytes(event), !before.IsNull(event), !after.IsNull(event), d.keyed)
	for _, kind := range kinds {
		for i, column := range d.columns {
			var old *vector.Vector
			if column.before >= 0 {
				old = before.Fields[column.before]
			}
			from := after.Fields[i]
			if kind.Retracts() {
				from = old
			}
			switch {
			case kind.Retracts() && d.keyed && !column.isKey:
				dst[i].AppendNull()
			case !isUnavailable(from, event):
				dst[i].AppendRange(from, event, event+1)
			case kind == vector.UpdateAfter && old != nil && isKnown(old, event):
				dst[i].AppendRange(old, event, event+1)
			case d.keyed && !column.isKey:
				connector.AppendUnchanged(dst[i])
			default:
				return nil, debezium.LeftOut(column.Name)
			}
		}
	}
	return kinds, err
}

// isUnavailable finds Debezium's placeholder as text, as bytes, and in an array of either or of its bytes.
func isUnavailable(v *vector.Vector, row int) bool {
	if v.Storage == types.StoreBytes {
		return string(v.Bytes(row)) == debezium.Unavailable
	}
	if v.Storage != types.StoreList || len(v.Fields) != 1 {
		return false
	}
	from, to := v.Entries(row)
	if elements := v.Fields[0]; elements.Storage == types.StoreInt {
		return slices.EqualFunc(elements.Ints[from:to], []byte(debezium.Unavailable),
			func(n int64, b byte) bool { return n == int64(b) })
	}
	return to == from+1 && isUnavailable(v.Fields[0], from)
}

// isKnown is false of the NULL and the empty value that may fill "before".
func isKnown(v *vector.Vector, row int) bool {
	return v.Offsets[row] < v.Offsets[row+1] && !isUnavailable(v, row)
}

// deriveEvents returns the schema that Flink makes for a table's changes.
func (f events) deriveEvents(layout connector.Layout) (*schema, error) {
	var fields []derivedField
	for _, name := range []string{"before", "after"} {
		row, err := f.deriveRecord(layout.Fields, derivedName+"_"+name, notNullOf(layout))
		if err != nil {
			return nil, err
		}
		fields = append(fields, optionalField(name, row))
	}
	fields = append(fields, optionalField("op", "string"))
	event := derivedType{Type: "record", Name: derivedName, Namespace: derivedNamespace, Fields: &fields}
	return parseDerived(optional(event))
}

// Encoder writes an update as a delete and a create, as Flink does.
func (f events) Encoder(
	ctx context.Context, in format.Topic, layout connector.Layout, _ *time.Location,
) (format.MessageEncoder, error) {
	written, id, err := f.target(ctx, in, layout, f.deriveEvents)
	if err != nil {
		return nil, err
	}
	write, err := writeRows(written.root, eventFields(layout.Fields, layout.Fields)[:timeField])
	if err != nil {
		return nil, err
	}
	header, err := f.header(ctx, in, written, id)
	absent := vector.Constant(types.Row(layout.Fields...), types.Value{Null: true}, 1)
	creates := vector.Constant(types.String, types.Value{Bytes: "c"}, 1)
	deletes := vector.Constant(types.String, types.Value{Bytes: "d"}, 1)
	return func(dst []byte, rows *vector.Batch, row int) ([]byte, error) {
		image := &vector.Vector{Storage: types.StoreRow, Fields: rows.Slice(row, row+1).Columns[:len(layout.Fields)]}
		event := []*vector.Vector{absent, image, creates}
		if rows.Kind(row).Retracts() {
			event = []*vector.Vector{image, absent, deletes}
		}
		return write(append(dst, header...), event, 0)
	}, err
}
