package gateway

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Page is a part of a result.
type Page struct {
	Fields []types.Field
	Rows   *vector.Batch
	// JobID names the job that the statement has started, if the gateway tells.
	JobID string
}

type resultReply struct {
	ResultType    string
	JobID         string
	NextResultURI string
	Results       struct {
		Columns []struct {
			Name        string
			LogicalType logicalType
		}
		Data []struct {
			Kind   string
			Fields []json.RawMessage
		}
	}
}

type logicalType struct {
	Type             string
	Precision, Scale int
	Fields           []struct {
		Name      string
		FieldType logicalType
	}
	ElementType, KeyType, ValueType *logicalType
}

var plainTypes = map[string]types.Type{
	"BOOLEAN": types.Boolean, "TINYINT": types.TinyInt, "SMALLINT": types.SmallInt, "INTEGER": types.Int,
	"BIGINT": types.BigInt, "FLOAT": types.Float, "DOUBLE": types.Double,
	"BINARY": types.Bytes, "VARBINARY": types.Bytes, "DATE": types.Date,
	"INTERVAL_DAY_TIME": types.Interval, "INTERVAL_YEAR_MONTH": types.MonthInterval,
}

// ours returns the type that shows a value of Flink's. Any that has no match is text.
func (l logicalType) ours() types.Type {
	digits := min(max(l.Precision, 0), types.MaxTimePrecision)
	switch l.Type {
	case "DECIMAL":
		if 0 <= l.Scale && l.Scale <= l.Precision && l.Precision > 0 && l.Precision <= types.MaxDecimalPrecision {
			return types.Decimal(l.Precision, l.Scale)
		}
	case "TIME_WITHOUT_TIME_ZONE":
		return types.Time(digits)
	case "TIMESTAMP_WITHOUT_TIME_ZONE", "TIMESTAMP_WITH_LOCAL_TIME_ZONE":
		// The gateway gives a TIMESTAMP_LTZ in the session's time zone, although it adds a Z.
		return types.Timestamp(digits)
	case "ARRAY":
		if l.ElementType != nil {
			return types.Array(l.ElementType.ours())
		}
	case "MULTISET":
		if l.ElementType != nil && !l.ElementType.ours().IsNested() {
			return types.Multiset(l.ElementType.ours())
		}
	case "MAP":
		if l.KeyType != nil && l.ValueType != nil && !l.KeyType.ours().IsNested() {
			return types.Map(l.KeyType.ours(), l.ValueType.ours())
		}
	case "ROW":
		var fields []types.Field
		for _, field := range l.Fields {
			fields = append(fields, types.Field{Name: field.Name, Type: field.FieldType.ours()})
		}
		if fields != nil {
			return types.Row(fields...)
		}
	}
	if plain, ok := plainTypes[l.Type]; ok {
		return plain
	}
	return types.String
}

var rowKinds = map[string]vector.Kind{
	"INSERT": vector.Insert, "DELETE": vector.Delete,
	"UPDATE_BEFORE": vector.UpdateBefore, "UPDATE_AFTER": vector.UpdateAfter,
}

func (r *resultReply) page() (*Page, error) {
	page := &Page{JobID: r.JobID}
	for _, column := range r.Results.Columns {
		page.Fields = append(page.Fields, types.Field{Name: column.Name, Type: column.LogicalType.ours()})
	}
	page.Rows = vector.NewBatch(types.Of(page.Fields), len(r.Results.Data))
	values := make([]types.Value, len(page.Fields))
	for _, row := range r.Results.Data {
		kind, known := rowKinds[row.Kind]
		if !known || len(row.Fields) != len(values) {
			return nil, fmt.Errorf("the gateway sent a row of kind %q with %d values, for %d columns",
				row.Kind, len(row.Fields), len(values))
		}
		for i, field := range page.Fields {
			value, err := decode(field.Type, row.Fields[i])
			if err != nil {
				return nil, fmt.Errorf("the gateway sent a bad value for column %q: %w", field.Name, err)
			}
			values[i] = value
		}
		page.Rows.AppendValues(kind, values)
	}
	for i, field := range page.Fields {
		page.Rows.Columns[i] = vector.SortMaps(field.Type, page.Rows.Columns[i])
	}
	return page, nil
}

func decode(t types.Type, encoded json.RawMessage) (value types.Value, err error) {
	spelling := string(encoded)
	switch {
	case spelling == "null", spelling == "":
		return types.Value{Null: true}, nil
	case t.Kind == types.KindRow:
		return decodeRow(t, encoded)
	case t.IsCollection():
		return decodeCollection(t, encoded)
	case spelling[0] == '"':
		if err := json.Unmarshal(encoded, &spelling); err != nil {
			return value, err
		}
	}
	switch t.Kind {
	case types.KindString:
		return types.Value{Bytes: strings.ToValidUTF8(spelling, "\uFFFD")}, nil
	case types.KindBytes:
		decoded, err := base64.StdEncoding.DecodeString(spelling)
		return types.Value{Bytes: string(decoded)}, err
	case types.KindInterval: // in milliseconds
		value, err = text.ParseValue(types.BigInt, spelling, nil)
		value.Int *= types.Millisecond
		return value, err
	case types.KindMonthInterval:
		t = types.BigInt
	case types.KindDecimal: // Java writes 100 as 1E+2
		if _, exponent, ok := strings.Cut(spelling, "E"); ok && len(exponent) <= len("+38") {
			if number, ok := new(big.Rat).SetString(spelling); ok {
				spelling = number.FloatString(t.Scale)
			}
		}
	}
	return text.ParseValue(t, spelling, nil)
}

func decodeRow(t types.Type, encoded json.RawMessage) (row types.Value, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &members); err != nil {
		return row, err
	}
	row.Fields = make([]types.Value, len(t.Fields))
	for i, field := range t.Fields {
		row.Fields[i], err = decode(field.Type, members[field.Name])
		if err != nil {
			break
		}
	}
	return row, err
}

// decodeCollection reads an array, or an object whose entries it leaves in any order.
func decodeCollection(t types.Type, encoded json.RawMessage) (collection types.Value, err error) {
	var parts []json.RawMessage
	var members map[string]json.RawMessage
	if t.IsKeyed() {
		err = json.Unmarshal(encoded, &members)
	} else {
		err = json.Unmarshal(encoded, &parts)
	}
	for key, value := range members {
		parts = append(parts, text.AppendJSONString(nil, []byte(key)), value)
	}
	collection.Fields = make([]types.Value, len(parts))
	for i := 0; i < len(parts) && err == nil; i++ {
		collection.Fields[i], err = decode(t.Fields[i%len(t.Fields)].Type, parts[i])
	}
	return collection, err
}
