package json

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// common is what plain JSON and the formats of change events share.
type common struct {
	style
	skipUnreadable bool
	missingOption  string
	fromConnect    bool
	plainDecimals  bool
}

func readCommon(options *connector.Options, prefix string) common {
	options.Accept(prefix + "decode.json-parser.enabled")
	return common{
		skipUnreadable: options.Bool(prefix+"ignore-parse-errors", false),
		plainDecimals:  options.Bool(prefix+"encode.decimal-as-plain-number", false),
		style: style{
			isoTimes:     options.Choice(prefix+"timestamp-format.standard", "SQL", "SQL", "ISO-8601") != "SQL",
			omitNulls:    options.Bool(prefix+"encode.ignore-null-fields", false),
			dropNullKeys: options.Choice(prefix+"map-null-key.mode", "LITERAL", "LITERAL", "DROP", "FAIL") == "DROP",
			nullKey:      text.AppendJSONString(nil, []byte(options.String(prefix+"map-null-key.literal", "null"))),
		},
	}
}

// rowObject returns the reader of the wanted fields, and then of those that are only checked.
func (c common) rowObject(request format.Request) *object {
	var fields []types.Field
	read := request.Validated(c.skipUnreadable || c.missingOption != "")
	for _, f := range read {
		fields = append(fields, request.Fields[f])
	}
	o := newObject(fields, "", readRules{
		zone: request.TimeZone, inferred: request.Inferred, missingOption: c.missingOption, fromConnect: c.fromConnect,
	})
	// Which field a key belongs to must not depend on the fields that the query reads.
	o.twins = twinKeys(request.Fields)
	for key, f := range o.twins {
		o.twins[key] = slices.Index(read, f)
	}
	return o
}

func (c common) rowEncoder(fields []types.Field, zone *time.Location) *encoder {
	c.Spelling = format.Spelling{Zone: zone, Portable: true}
	return newEncoder(c.style, fields, false)
}

// begin returns the stream that gives a file's records to a decoder.
func (f framing) begin(decoder format.Decoder) *format.Stream {
	f.stream.Decode = func(data []byte, block *format.Block) {
		decoder.DecodeRecords(data, f.records(make([]format.Span, 0, cap(block.Spans)), data), block)
	}
	return &f.stream
}

// rowFinder returns the objects within records that hold the values of rows.
type rowFinder func(data []byte, records []format.Span) []format.Span

// survey returns the stream that describes the objects that rows finds in each record.
func survey(head []byte, whole bool, rows rowFinder) (*format.Stream, error) {
	f, err := frame(head, whole)
	f.stream.Survey = func(data []byte) *format.Shape {
		shape, members := &format.Shape{}, new([]member)
		for _, row := range rows(data, f.records(nil, data)) {
			surveyObject(data, row, shape, members, 0)
		}
		return shape
	}
	return &f.stream, err
}

type plain struct{ common }

// New returns the format of one object a row. Its options start with prefix, such as "json.".
func New(options *connector.Options, prefix string) format.Format {
	f := plain{readCommon(options, prefix)}
	if key := prefix + "fail-on-missing-field"; options.Bool(key, false) {
		f.missingOption = key
	}
	return f
}

func (f plain) Traits() connector.Traits {
	return connector.Traits{Name: "json", SkipUnreadable: f.skipUnreadable}
}

func (f plain) Begin(head []byte, whole bool, request format.Request) (*format.Stream, error) {
	framed, err := frame(head, whole)
	if err != nil {
		return nil, err
	}
	data := head[framed.stream.Skip:]
	framed.stream.Notices = doubts(data, framed.records(nil, data), request)
	return framed.begin(f.Decoder(request)), nil
}

func (f plain) Survey(head []byte, whole bool) (*format.Stream, error) {
	return survey(head, whole, func(_ []byte, records []format.Span) []format.Span { return records })
}

func (f plain) Decoder(request format.Request) format.Decoder {
	return plainDecoder{object: f.rowObject(request), wanted: len(request.Wanted)}
}

func (f plain) Encoder(fields []types.Field, zone *time.Location) format.Encoder {
	return f.rowEncoder(fields, zone)
}

type plainDecoder struct {
	*object
	wanted int
}

func (d plainDecoder) DecodeRecords(data []byte, records []format.Span, block *format.Block) {
	block.Spans = append(block.Spans, records...)
	block.RefuseBadText(data)
	block.Finish(&vector.Batch{Len: len(records), Columns: d.read(data, records, block)[:d.wanted]})
}
