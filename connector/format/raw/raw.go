// Package raw is the format in which a whole line, key or value is one STRING or BYTES column.
package raw

import (
	"bytes"
	"errors"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// inferredName is the column of a file that declares none.
const inferredName = "line"

type raw struct{ skipUnreadable bool }

// New returns the format. Its options start with prefix, such as "raw.".
func New(options *connector.Options, prefix string) format.Format {
	return raw{options.Bool(prefix+"ignore-parse-errors", false)}
}

// Check refuses columns that a format cannot hold because it is this one.
func Check(used format.Format, fields []types.Field) error {
	if _, isRaw := used.(raw); isRaw && (len(fields) != 1 || fields[0].Type.Storage() != types.StoreBytes) {
		return errors.New("the 'raw' format holds exactly one column, of type STRING or BYTES")
	}
	return nil
}

func (r raw) Traits() connector.Traits {
	return connector.Traits{Name: "raw", SkipUnreadable: r.skipUnreadable}
}

func byLine() *format.Stream {
	cut := func(data []byte) int { return bytes.LastIndexByte(data, '\n') + 1 }
	return &format.Stream{Newline: '\n', Appendable: true, Cut: cut}
}

func (r raw) Begin(_ []byte, _ bool, request format.Request) (*format.Stream, error) {
	stream := byLine()
	stream.Decode = func(data []byte, block *format.Block) {
		var start int32
		for line := range bytes.Lines(data) {
			end := start + int32(len(line))
			block.Spans, start = append(block.Spans, format.Span{Start: start, End: end}), end
		}
		decoder(request).finish(data, block, format.TrimLineEnd)
	}
	return stream, Check(r, request.Fields)
}

func (raw) Survey([]byte, bool) (*format.Stream, error) {
	stream := byLine()
	stream.Survey = func([]byte) *format.Shape {
		shape := &format.Shape{}
		shape.Field(inferredName).SeeText()
		return shape
	}
	return stream, nil
}

func (raw) Decoder(request format.Request) format.Decoder { return decoder(request) }

type decoder format.Request

// DecodesEmpty marks that an empty message is the empty string, and not a null.
func (decoder) DecodesEmpty() {}

func (d decoder) DecodeRecords(data []byte, records []format.Span, block *format.Block) {
	block.Spans = append(block.Spans, records...)
	// A message keeps its own line ends, and loses only the one that DecodeMessages added.
	d.finish(data, block, func(record []byte) []byte { return record[:len(record)-1] })
}

// finish makes a row of each of the block's spans.
func (d decoder) finish(data []byte, block *format.Block, value func(record []byte) []byte) {
	of := d.Fields[0].Type
	if of.Kind == types.KindString {
		block.RefuseBadText(data)
	}
	column := vector.New(of, len(block.Spans))
	for _, record := range block.Spans {
		column.AppendBytes(value(record.Of(data)))
	}
	block.Finish(&vector.Batch{Len: len(block.Spans), Columns: []*vector.Vector{column}[:len(d.Wanted)]})
}

func (raw) Encoder([]types.Field, *time.Location) format.Encoder { return encoder{} }

type encoder struct{}

func (encoder) Header() []byte { return nil }

func (encoder) AppendRow(dst []byte, rows *vector.Batch, row int) []byte {
	if rows.Columns[0].IsNull(row) {
		return dst
	}
	return append(dst, rows.Columns[0].Bytes(row)...)
}
