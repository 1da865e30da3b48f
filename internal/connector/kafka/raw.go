package kafka

import (
	"errors"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const rawName = "raw"

// raw is the format in which a whole key or value is one STRING or BYTES column.
type raw struct{ request format.Request }

func checkRaw(used messageFormat, fields []types.Field) error {
	if _, isRaw := used.(raw); isRaw && (len(fields) != 1 || fields[0].Type.Storage() != types.StoreBytes) {
		return errors.New("the 'raw' format holds exactly one column, of type STRING or BYTES")
	}
	return nil
}

func (raw) Traits() connector.Traits                               { return connector.Traits{Name: rawName} }
func (raw) Decoder(request format.Request) format.Decoder          { return raw{request} }
func (r raw) Encoder([]types.Field, *time.Location) format.Encoder { return r }
func (raw) Header() []byte                                         { return nil }

func (raw) AppendRow(dst []byte, rows *vector.Batch, row int) []byte {
	return append(dst, rows.Columns[0].Bytes(row)...)
}

func (r raw) DecodeRecords(data []byte, records []format.Span, block *format.Block) {
	of := r.request.Fields[0].Type
	if block.Spans = append(block.Spans, records...); of.Kind == types.KindString {
		block.RefuseBadText(data)
	}
	column := vector.New(of, len(records))
	for _, record := range records {
		const addedLineEnd = 1
		column.AppendBytes(data[record.Start : record.End-addedLineEnd])
	}
	block.Finish(&vector.Batch{Len: len(records), Columns: []*vector.Vector{column}[:len(r.request.Wanted)]})
}
