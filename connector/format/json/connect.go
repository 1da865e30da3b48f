package json

import (
	"bytes"
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/debezium"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// This file reads times and decimals as Debezium and Kafka Connect spell them: as counts and in base64.

const decimalName = "org.apache.kafka.connect.data.Decimal"

func isTemporal(t types.Type) bool {
	return t.Kind == types.KindDate || t.Kind == types.KindTime || t.IsTimestamp()
}

// connectScalars is scalars for a column of numbers or times. schemas may be nil, and so may each of them.
func (c *column) connectScalars(
	data []byte, values []format.Span, schemas []*connectSchema, inferred bool, block *format.Block,
) *vector.Vector {
	v, temporal := vector.New(c.t, len(values)), isTemporal(c.t)
	for row, value := range values {
		var schema *connectSchema
		if schemas != nil {
			schema = schemas[row]
		}
		var err error
		switch {
		case value.End == 0:
			v.AppendNull()
		case temporal:
			err = c.appendConnectTime(v, data, value, schema)
		case data[value.Start] == '"' || data[value.Start] == '{':
			err = c.appendConnectNumber(v, data, value, schema)
		case !c.reader.AppendPlain(v, data, int(value.Start), int(value.End)):
			err = c.appendScalar(v, data, value)
		}
		if err != nil {
			v.AppendNull()
			block.Refuse(block.Spans[row], format.InColumn(c.path, inferred, err))
		}
	}
	return v
}

func (c *column) appendConnectTime(v *vector.Vector, data []byte, value format.Span, schema *connectSchema) error {
	bare := withoutQuotes(data, value).Of(data)
	count, isCount := text.ParseInt(bare)
	switch {
	case !isCount && c.t.Kind == types.KindTime && bytes.HasSuffix(bare, []byte("Z")): // a ZonedTime is in UTC
		return c.reader.Append(v, bare[:len(bare)-1])
	case !isCount:
		return c.appendScalar(v, data, value)
	}
	var unit debezium.TimeCount
	if schema != nil {
		unit = debezium.TimeCounts[schema.Name]
	}
	switch {
	case unit != debezium.TimeCount{}:
	case c.t.Kind == types.KindDate:
		unit = debezium.DayCount
	case c.t.Kind == types.KindTime:
		return fmt.Errorf("%d is a count since midnight, and no schema gives its unit: set schemas.enable=true in "+
			"the connector, or declare the column BIGINT, which holds milliseconds or microseconds", count)
	default:
		return fmt.Errorf("%d is a count since 1970, and no schema gives its unit: declare the column BIGINT, and "+
			"add one such as ts AS TO_TIMESTAMP_LTZ(n, 3) for milliseconds, or (n, 6) for microseconds", count)
	}
	least, greatest := unit.Range()
	units := types.FloorTo(count, unit.PerMicro) / unit.PerMicro
	if units < least || units > greatest || unit.OfDay != (c.t.Kind == types.KindTime) {
		return text.Invalid(c.t, bare)
	}
	tick := types.Day
	if c.t.Kind != types.KindDate {
		tick = types.Tick(c.t.Precision)
	}
	v.AppendInt(types.FloorTo(units*unit.Micros, tick))
	return nil
}

// appendConnectNumber appends a number that is written as a string or an object.
func (c *column) appendConnectNumber(v *vector.Vector, data []byte, value format.Span, schema *connectSchema) error {
	bare := unescaped(withoutQuotes(data, value).Of(data))
	switch {
	case data[value.Start] == '{':
		var variable struct { // Debezium's VariableScaleDecimal
			Scale *int64
			Value string
		}
		if stdjson.Unmarshal(value.Of(data), &variable) != nil || variable.Scale == nil {
			return errNotScalar
		}
		return c.appendBase64Decimal(v, []byte(variable.Value), *variable.Scale)
	case schema != nil && schema.Name == decimalName:
		scale, err := schema.Parameters.Scale.Int64()
		if err != nil {
			return fmt.Errorf("the schema gives no scale for the decimal %s", text.Excerpt(bare))
		}
		return c.appendBase64Decimal(v, bare, scale)
	case schema == nil && c.t.Kind == types.KindDecimal && isBase64AndNotDigits(bare):
		return fmt.Errorf("%s is in base64, and no schema gives its scale: "+
			"set decimal.handling.mode=string or schemas.enable=true in the connector", text.Excerpt(bare))
	default:
		return c.reader.Append(v, bare)
	}
}

// isBase64AndNotDigits is true of 1e10 and +123, as Debezium spells no decimal that way.
func isBase64AndNotDigits(value []byte) bool {
	if len(value)%4 != 0 || len(bytes.Trim(value, "-.0123456789")) == 0 {
		return false
	}
	_, err := base64.StdEncoding.AppendDecode(nil, value)
	return err == nil
}

func (c *column) appendBase64Decimal(v *vector.Vector, encoded []byte, scale int64) error {
	const mostBytes, greatestScale = 1000, 1000
	unscaled, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil || len(unscaled) == 0 || len(unscaled) > mostBytes || scale > greatestScale ||
		scale < -greatestScale {
		return fmt.Errorf("%s is not a decimal in base64", text.Excerpt(encoded))
	}
	return c.reader.Append(v, format.AppendBigDecimal(nil, unscaled, int(scale)))
}
