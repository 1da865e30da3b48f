package json

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// This file has what Debezium takes from Kafka Connect: its schemas, and its spellings of values.

// readConnectValue appends a value that Connect spells in its own way, or else explains the fault.
// Only a date tells its unit; a decimal's scale and a time's unit are in the schema, if anywhere.
func readConnectValue(v *vector.Vector, t types.Type, value []byte, fault error) error {
	count, isCount := text.ParseInt(value)
	_, isNumber := text.ParseFloat(value, 64)
	switch {
	case t.Kind == types.KindDate && isCount && count >= types.MinTimestamp/types.Day && count <= types.MaxTimestamp/types.Day:
		v.AppendInt(count * types.Day)
		return nil
	case t.IsTimestamp() && isCount:
		return errors.New(text.Excerpt(value) + " is a count since 1970: declare the column BIGINT, and add one such as " +
			"ts AS TO_TIMESTAMP_LTZ(n, 3) for milliseconds, or (n, 6) for microseconds")
	case t.Kind == types.KindDecimal && !isNumber:
		return fmt.Errorf("%w; Debezium writes decimals in base64 unless its connector has decimal.handling.mode=string", fault)
	default:
		return fault
	}
}

var connectTypes = map[types.Kind]string{
	types.KindBoolean: "boolean", types.KindTinyInt: "int8", types.KindSmallInt: "int16", types.KindInt: "int32",
	types.KindBigInt: "int64", types.KindFloat: "float", types.KindDouble: "double", types.KindBytes: "bytes",
}

// envelopeSchema describes the events that debeziumEncoder writes.
func envelopeSchema(fields []types.Field) []byte {
	row := types.Row(fields...)
	event := types.Row(types.Field{Name: "before", Type: row}, types.Field{Name: "after", Type: row}, types.Field{Name: "op", Type: types.String})
	return append(appendSchema(nil, event), '}')
}

// appendSchema leaves its object open. Times are text, as they are written.
func appendSchema(dst []byte, t types.Type) []byte {
	dst = append(dst, `{"optional":true,"type":`...)
	switch name, plain := connectTypes[t.Kind]; {
	case plain:
		return strconv.AppendQuote(dst, name)
	case t.Kind == types.KindDecimal:
		return fmt.Appendf(dst, `"bytes","name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"%d"}`, t.Scale)
	case t.Kind != types.KindRow:
		return append(dst, `"string"`...)
	}
	dst = append(dst, `"struct","fields":[`...)
	for i, field := range t.Fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(text.AppendJSONString(append(appendSchema(dst, field.Type), `,"field":`...), []byte(field.Name)), '}')
	}
	return append(dst, ']')
}
