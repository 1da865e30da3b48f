package kafka

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// messageDecoder makes rows of records. It is safe for concurrent use.
type messageDecoder struct {
	upsert     bool
	key, value format.MessageDecoder // key is nil if no column comes from it
	columns    []columnOrigin
	// A value that is null, or is empty, gives a row of NULL in some formats, and no row in the others.
	nullIsRow, emptyIsRow bool
	// binary is set if values are not text.
	binary bool
}

// columnOrigin is a column of the decoded key or value, or else some metadata of the message.
type columnOrigin struct {
	inKey    bool
	index    int
	metadata string
}

func (t *topicTable) decoder(ctx context.Context, request connector.ReadRequest) (*messageDecoder, error) {
	l := t.layout
	key, value, err := l.split(request.Layout)
	if err != nil {
		return nil, err
	}
	valueFormat := l.value.Traits().Name
	d := &messageDecoder{
		upsert: l.upsert, nullIsRow: valueFormat == "raw", emptyIsRow: valueFormat == "csv" && len(value.fields) <= 1,
		binary: format.TextOf(l.value) == nil,
	}
	ofKey := format.Request{
		Layout: key.within(request.Layout), Wanted: format.Every(len(key.fields)), TimeZone: request.TimeZone,
	}
	ofValue := format.Request{Layout: value.within(request.Layout), TimeZone: request.TimeZone}
	for _, place := range request.Wanted {
		if index := slices.Index(key.places, place); index >= 0 && (l.upsert || !l.keysInValue) {
			d.columns = append(d.columns, columnOrigin{inKey: true, index: index})
		} else {
			d.columns = append(d.columns, columnOrigin{index: len(ofValue.Wanted)})
			ofValue.Wanted = append(ofValue.Wanted, slices.Index(value.places, place))
		}
	}
	for _, name := range request.Metadata {
		if ofFormat, ok := strings.CutPrefix(name, valuePrefix); ok {
			d.columns = append(d.columns, columnOrigin{index: len(ofValue.Wanted) + len(ofValue.Metadata)})
			ofValue.Metadata = append(ofValue.Metadata, ofFormat)
		} else {
			d.columns = append(d.columns, columnOrigin{metadata: name})
		}
	}
	keys, values := t.parts(request.Warn)
	if slices.ContainsFunc(d.columns, func(c columnOrigin) bool { return c.inKey }) {
		d.key, err = l.key.Decoder(ctx, keys, ofKey)
		if err != nil {
			return nil, err
		}
	}
	d.value, err = l.value.Decoder(ctx, values, ofValue)
	return d, err
}

func keyOf(record *kgo.Record) []byte   { return record.Key }
func valueOf(record *kgo.Record) []byte { return record.Value }

func messagesOf(records []*kgo.Record, bytesOf func(*kgo.Record) []byte) [][]byte {
	messages := make([][]byte, len(records))
	for i, record := range records {
		messages[i] = bytesOf(record)
	}
	return messages
}

// learn fetches the schemas that records name. It must come before they are decoded.
func (d *messageDecoder) learn(ctx context.Context, records []*kgo.Record) (err error) {
	if keys, ok := d.key.(format.Learner); ok {
		err = keys.Learn(ctx, messagesOf(records, keyOf))
	}
	if values, ok := d.value.(format.Learner); ok && err == nil {
		err = values.Learn(ctx, messagesOf(records, valueOf))
	}
	return err
}

// decodedPart is the keys or the values of some records, read in the records' order.
type decodedPart struct {
	format.Messages
	next int32
	// chosen has a row of Rows, or vector.NullRow, for each row of the result.
	chosen []int32
}

func decodePart(decoder format.MessageDecoder, records []*kgo.Record, bytesOf func(*kgo.Record) []byte) *decodedPart {
	if decoder == nil {
		return &decodedPart{}
	}
	return &decodedPart{Messages: decoder.Decode(messagesOf(records, bytesOf)), chosen: make([]int32, 0, len(records))}
}

// take returns the rows, from to to-1, that the next record gave, and why it was unreadable, if it was.
func (p *decodedPart) take(record int) (from, to int32, fault string) {
	for from = p.next; int(p.next) < len(p.Of) && int(p.Of[p.next]) == record; {
		p.next++
	}
	if len(p.Unreadable) > 0 && p.Unreadable[0].Offset == int64(record) {
		fault, p.Unreadable = p.Unreadable[0].Reason, p.Unreadable[1:]
	}
	return from, p.next, fault
}

// decode also returns the index of each row's record.
func (d *messageDecoder) decode(records []*kgo.Record) (chunk *connector.Chunk, of []int32) {
	keys := decodePart(d.key, records, keyOf)
	values := decodePart(d.value, records, valueOf)
	chunk = &connector.Chunk{Rows: &vector.Batch{}}
	for i, record := range records {
		key, afterKey, keyFault := keys.take(i)
		from, to, fault := values.take(i)
		if key == afterKey {
			key = vector.NullRow
		}
		add := func(kind vector.Kind, value int32) {
			keys.chosen, values.chosen = append(keys.chosen, key), append(values.chosen, value)
			of = append(of, int32(i))
			chunk.Rows.EndRow(kind)
		}
		switch {
		case keyFault != "":
			fault = "in the key: " + keyFault
		case fault != "":
		case !d.upsert && from == to && d.isNullRow(record.Value):
			add(vector.Insert, vector.NullRow)
		case !d.upsert:
			for row := from; row < to; row++ {
				add(values.Rows.Kind(int(row)), row)
			}
		case record.Key == nil, d.key != nil && key == vector.NullRow:
			fault = "the message has no key, which upsert-kafka needs"
		case from == to && record.Value != nil && d.isNullRow(record.Value):
			add(vector.UpdateAfter, vector.NullRow)
		case from == to:
			add(vector.Delete, vector.NullRow)
		default:
			add(vector.UpdateAfter, from)
		}
		if fault != "" {
			unreadable := connector.Unreadable{Record: d.describe(record), Before: len(of), Reason: fault}
			chunk.Unreadable = append(chunk.Unreadable, unreadable)
		}
	}
	for _, column := range d.columns {
		from := values
		if column.inKey {
			from = keys
		}
		if column.metadata != "" {
			chunk.Rows.Columns = append(chunk.Rows.Columns, metadataColumn(column.metadata, records, of))
		} else {
			chunk.Rows.Columns = append(chunk.Rows.Columns, from.Rows.Columns[column.index].Take(from.chosen))
		}
	}
	return chunk, of
}

// describe gives a binary value in base64, so that a report of it is text and loses nothing.
func (d *messageDecoder) describe(record *kgo.Record) connector.Record {
	if d.binary {
		return connector.Record{Offset: record.Offset, Text: base64.StdEncoding.EncodeToString(record.Value)}
	}
	return connector.Record{Offset: record.Offset, Text: string(record.Value)}
}

// isNullRow reports whether a value from which the format made no row stands for a row of NULL.
func (d *messageDecoder) isNullRow(value []byte) bool {
	if value == nil {
		return d.nullIsRow
	}
	return d.emptyIsRow && len(value) == 0
}

// timestampTypes are Java's names for the types -1, 0 and 1.
var timestampTypes = [...]string{"NoTimestampType", "CreateTime", "LogAppendTime"}

func metadataColumn(name string, records []*kgo.Record, of []int32) *vector.Vector {
	field := messageMetadata[slices.IndexFunc(messageMetadata, func(f types.Field) bool { return f.Name == name })]
	column := vector.New(field.Type, len(of))
	for _, i := range of {
		switch record := records[i]; name {
		case "topic":
			column.AppendBytes([]byte(record.Topic))
		case "partition":
			column.AppendInt(int64(record.Partition))
		case "offset":
			column.AppendInt(record.Offset)
		case "leader-epoch":
			column.AppendInt(int64(record.LeaderEpoch))
		case "timestamp":
			column.AppendInt(record.Timestamp.UnixMicro())
		default:
			column.AppendBytes([]byte(timestampTypes[record.Attrs.TimestampType()+1]))
		}
	}
	return column
}
