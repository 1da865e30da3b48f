package client

import (
	"cmp"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/pgsettings"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/server"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// typeOf undoes pgtypes.Of and pgtypes.Modifier. JSON and intervals, which stand for several types, stay text.
func typeOf(field pgconn.FieldDescription) types.Type {
	const headerBytes = 4
	known, isArray := pgtypes.Find(pgtypes.OID(field.DataTypeOID))
	if known == nil || known.Ours.Kind == types.KindNull || known.OID == pgtypes.Interval {
		return types.String
	}
	t := known.Ours
	switch modifier := int(field.TypeModifier); {
	case modifier < 0:
	case t.Kind == types.KindDecimal:
		t.Precision = min((modifier-headerBytes)>>16, types.MaxDecimalPrecision)
		t.Scale = min((modifier-headerBytes)&0xffff, t.Precision)
	case t.Kind == types.KindTime || t.IsTimestamp():
		t.Precision = min(modifier, types.MaxTimePrecision)
	}
	if isArray {
		return types.Array(t)
	}
	return t
}

func (s *Session) headerOf(node ast.Statement, fields []pgconn.FieldDescription) engine.Header {
	var header engine.Header
	header.TimeZone, _ = text.Zone(pgsettings.FlipOffset(s.conn.ParameterStatus(pgsettings.TimeZone))) // nil is UTC
	if first := fields[0]; first.TableOID == 0 && first.TableAttributeNumber != 0 {
		header.Changelog, header.Endless = true, first.TableAttributeNumber == server.EndlessChangelog
		fields = fields[1:]
	}
	for _, field := range fields {
		header.Fields = append(header.Fields, types.Field{Name: field.Name, Type: typeOf(field)})
	}
	switch node.(type) {
	case *ast.Explain, *ast.ShowCreate:
		header.Text = len(fields) == 1
	case *ast.Subscribe:
		header.Endless = true
	}
	return header
}

// show passes a result to output, a batch whenever that is full or no more rows have arrived.
func (s *Session) show(node ast.Statement, rows *pgconn.ResultReader, output engine.Output) (err error) {
	header := s.headerOf(node, rows.FieldDescriptions())
	var decoders []pgvalue.Decoder
	for _, field := range header.Fields {
		decoders = append(decoders, pgvalue.NewDecoder(field.Type, pgvalue.Text, header.TimeZone))
	}
	if err := output.Begin(header); err != nil {
		return err
	}
	batch := vector.NewBatch(types.Of(header.Fields), 0)
	// A notice may be all that follows the rows, so it has them shown too.
	s.showRows = func() {
		if batch.Len > 0 && err == nil {
			err = output.Write(batch)
			batch = batch.Empty(0)
		}
		if header.Endless && err == nil {
			err = output.Flush()
		}
	}
	for err == nil && rows.NextRow() {
		err = cmp.Or(err, appendRow(batch, decoders, rows.Values()))
		if batch.Full() || header.Endless && s.conn.Frontend().ReadBufferLen() == 0 {
			s.showRows()
		}
	}
	s.showRows()
	s.showRows = nil
	return cmp.Or(err, output.End())
}

var kinds = map[string]vector.Kind{
	"+I": vector.Insert, "-U": vector.UpdateBefore, "+U": vector.UpdateAfter, "-D": vector.Delete,
}

// appendRow takes a value for each decoder, after the row's kind if it is of a changelog.
func appendRow(batch *vector.Batch, decoders []pgvalue.Decoder, values [][]byte) error {
	kind := vector.Insert
	if len(values) > len(decoders) {
		kind, values = kinds[string(values[0])], values[1:]
	}
	if len(values) != len(decoders) {
		return errors.New("the server has sent a row that does not have the result's columns")
	}
	for i, value := range values {
		if err := decoders[i].Append(batch.Columns[i], value); err != nil {
			return err
		}
	}
	batch.EndRow(kind)
	return nil
}
