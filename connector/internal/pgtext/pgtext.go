// Package pgtext connects to PostgreSQL, maps its types to ours, and reads values from the text that it prints.
package pgtext

import (
	"bytes"
	"encoding/hex"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Type is a column's type in PostgreSQL, with a domain replaced by what it is based on.
type Type struct {
	// OID and Modifier are those of the element, in an array.
	OID      uint32
	Modifier int32
	// Dimensions is 0 if the type is not an array.
	Dimensions int
}

// Nearest returns the type of ours that holds the values. Any type without a counterpart is read as text.
func (t Type) Nearest() types.Type {
	nearest := t.nearestElement()
	for range t.Dimensions {
		nearest = types.Array(nearest)
	}
	return nearest
}

var counterparts = map[uint32]types.Type{
	pgtype.BoolOID: types.Boolean, pgtype.Int2OID: types.SmallInt, pgtype.Int4OID: types.Int,
	pgtype.Int8OID: types.BigInt, pgtype.OIDOID: types.BigInt, pgtype.Float4OID: types.Float,
	pgtype.Float8OID: types.Double, pgtype.ByteaOID: types.Bytes, pgtype.DateOID: types.Date,
}

func (t Type) nearestElement() types.Type {
	precision := types.MaxTimePrecision
	if t.Modifier >= 0 {
		precision = int(t.Modifier)
	}
	switch t.OID {
	case pgtype.NumericOID:
		return numeric(t.Modifier)
	case pgtype.TimeOID:
		return types.Time(precision)
	case pgtype.TimestampOID:
		return types.Timestamp(precision)
	case pgtype.TimestamptzOID:
		return types.TimestampLTZ(precision)
	}
	if counterpart, ok := counterparts[t.OID]; ok {
		return counterpart
	}
	return types.String
}

// numeric follows Flink for a NUMERIC without a precision. One that no DECIMAL can hold is read as text.
func numeric(modifier int32) types.Type {
	const header, scaleOfUnconstrained = 4, 18
	if modifier < header {
		return types.Decimal(types.MaxDecimalPrecision, scaleOfUnconstrained)
	}
	// A negative scale shows here as one above 1,000.
	precision, scale := int(modifier-header)>>16, int(modifier-header)&0x7ff
	if precision > types.MaxDecimalPrecision || scale > precision {
		return types.String
	}
	return types.Decimal(precision, scale)
}

// NewParser returns the parser of values of type from into a column of type to. It is not safe for
// concurrent use. If it refuses an array, it may leave a part of it in the vector.
func NewParser(from Type, to types.Type, zone *time.Location) text.Parser {
	switch {
	case to.Kind == types.KindArray:
		return newArrayParser(from, to, zone).parse
	case to.Kind == types.KindBytes && from.OID == pgtype.ByteaOID:
		return parseBytea
	default:
		return text.NewParser(to, zone)
	}
}

func parseBytea(v *vector.Vector, value []byte) bool {
	decoded, err := hex.AppendDecode(v.Data, bytes.TrimPrefix(value, []byte(`\x`)))
	if err != nil {
		return false
	}
	v.Data = decoded
	v.EndBytes()
	return true
}
