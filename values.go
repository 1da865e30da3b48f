package streamsql

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// goValues turns SQL values into those that Change describes.
func goValues(fields []types.Field, values []types.Value, zone *time.Location) []any {
	result := make([]any, len(values))
	for i, value := range values {
		if !value.Null {
			result[i] = goValue(fields[i].Type, value, zone)
		}
	}
	return result
}

func goValue(t types.Type, value types.Value, zone *time.Location) any {
	switch t.Kind {
	case types.KindBoolean:
		return value.Int != 0
	case types.KindFloat, types.KindDouble:
		return value.Float
	case types.KindDecimal:
		return text.Format(t, value, zone)
	case types.KindString:
		return value.Bytes
	case types.KindBytes:
		return []byte(value.Bytes)
	case types.KindDate, types.KindTimestamp:
		return time.UnixMicro(value.Int).UTC()
	case types.KindTimestampLTZ:
		return time.UnixMicro(value.Int).In(zone)
	case types.KindTime, types.KindInterval:
		return time.Duration(value.Int) * time.Microsecond
	case types.KindRow:
		return goValues(t.Fields, value.Fields, zone)
	case types.KindArray, types.KindMap, types.KindMultiset:
		return goCollection(t, value, zone)
	default:
		return value.Int
	}
}

func argumentsOf(args []any) ([]expr.Argument, error) {
	arguments := make([]expr.Argument, len(args))
	for i, arg := range args {
		if parts, ok := partsOf(arg); ok {
			arguments[i] = func(wanted types.Type) (*expr.Literal, error) { return parts.literal(wanted, 0) }
			continue
		}
		literal, err := literalOf(arg)
		if err != nil {
			return nil, diag.InvalidParameter.Wrap(fmt.Errorf("argument %d: %w", i+1, err))
		}
		arguments[i] = func(wanted types.Type) (*expr.Literal, error) { return typedAs(literal, wanted), nil }
	}
	return arguments, nil
}

// typedAs reads a Go value as the type that its place asks for, if goValue gives that type in the same
// form. A value that was read from a column can so be passed back for it.
func typedAs(literal expr.Literal, wanted types.Type) *expr.Literal {
	switch from, value := literal.Of.Kind, literal.Value; {
	case from == types.KindTimestamp && wanted.Kind == types.KindTimestampLTZ,
		from == types.KindInterval && wanted.Kind == types.KindTime && value.Int >= 0 && value.Int < types.Day:
		literal.Of = types.Type{Kind: wanted.Kind, Precision: types.MaxTimePrecision}
	case from == types.KindString && wanted.Kind == types.KindDecimal && plainNumber.MatchString(value.Bytes):
		if number, err := expr.Number(value.Bytes); err == nil {
			return number
		}
	}
	return &literal
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// literalOf gives a Go value the SQL type that is nearest to its own. A time.Time is a TIMESTAMP in UTC.
func literalOf(arg any) (expr.Literal, error) {
	switch arg := arg.(type) {
	case nil:
		return expr.Literal{Of: types.Null, Value: types.Value{Null: true}}, nil
	case bool:
		literal := expr.Literal{Of: types.Boolean}
		if arg {
			literal.Value.Int = 1
		}
		return literal, nil
	case int:
		return integerLiteral(int64(arg)), nil
	case int64:
		return integerLiteral(arg), nil
	case float64:
		return expr.Literal{Of: types.Double, Value: types.Value{Float: arg}}, nil
	case string:
		if !utf8.ValidString(arg) {
			return expr.Literal{}, errors.New("the string is not valid UTF-8; pass a []byte for BYTES")
		}
		return expr.Literal{Of: types.String, Value: types.Value{Bytes: arg}}, nil
	case []byte:
		return expr.Literal{Of: types.Bytes, Value: types.Value{Null: arg == nil, Bytes: string(arg)}}, nil
	case time.Time:
		if year := arg.UTC().Year(); year < 0 || year > 9999 {
			return expr.Literal{}, fmt.Errorf("%v is outside the years 0000 to 9999", arg)
		}
		return expr.Literal{Of: types.Timestamp(types.MaxTimePrecision), Value: types.Value{Int: arg.UnixMicro()}}, nil
	case time.Duration:
		return expr.Literal{Of: types.Interval, Value: types.Value{Int: arg.Microseconds()}}, nil
	}
	// Pointers, named types and Valuers come down to one of the cases above.
	plain, err := driver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		return expr.Literal{}, err
	}
	if !driver.IsValue(plain) {
		return expr.Literal{}, fmt.Errorf("unsupported type %T", arg)
	}
	return literalOf(plain)
}

// integerLiteral is typed as the same number written in SQL would be.
func integerLiteral(n int64) expr.Literal {
	if n < math.MinInt32 || n > math.MaxInt32 {
		return expr.Literal{Of: types.BigInt, Value: types.Value{Int: n}}
	}
	return expr.Literal{Of: types.Int, Value: types.Value{Int: n}}
}

// emitRows turns Go values into batches of a table's columns.
func emitRows(fields []types.Field, rows [][]any, zone *time.Location, emit vector.Emit) error {
	for next := 0; next < len(rows); {
		batch := vector.NewBatch(types.Of(fields), min(len(rows)-next, vector.BatchRows))
		for ; next < len(rows) && !batch.Full(); next++ {
			if len(rows[next]) != len(fields) {
				return fmt.Errorf("row %d has %d values for %d columns", next+1, len(rows[next]), len(fields))
			}
			for i, field := range fields {
				value, err := columnValue(field.Type, rows[next][i], zone)
				if err != nil {
					return fmt.Errorf("row %d, column %s: %w", next+1, field.Name, err)
				}
				batch.Columns[i].AppendValue(value)
			}
			batch.EndRow(vector.Insert)
		}
		for i, field := range fields {
			batch.Columns[i] = vector.SortMaps(field.Type, batch.Columns[i])
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
	return nil
}

// columnValue converts a Go value for a column of type t. It takes at least what goValue gives.
func columnValue(t types.Type, arg any, zone *time.Location) (types.Value, error) {
	if t.IsNested() {
		if parts, ok := partsOf(arg); ok {
			return parts.value(t, zone)
		}
	}
	literal, err := literalOf(arg)
	if err != nil || literal.Value.Null {
		return literal.Value, err
	}
	from, value := literal.Of, literal.Value
	switch {
	case from.IsInteger() && (t.IsInteger() || t.Kind == types.KindMonthInterval):
		if least, greatest := t.Range(); value.Int < least || value.Int > greatest {
			return value, fmt.Errorf("%d is out of range for %s", value.Int, t)
		}
		return value, nil
	case from.IsTimestamp() && t.IsTimestamp(),
		from.Kind == types.KindInterval && t.Kind == types.KindTime && value.Int >= 0 && value.Int < types.Day:
		return types.Value{Int: types.FloorTo(value.Int, types.Tick(t.Precision))}, nil
	case from.IsTimestamp() && t.Kind == types.KindDate:
		return types.Value{Int: types.FloorTo(value.Int, types.Day)}, nil
	case from.Kind == t.Kind:
		return value, nil
	case from.IsInteger() && t.IsNumeric():
		return text.ParseValue(t, strconv.FormatInt(value.Int, 10), zone)
	case from.Kind == types.KindDouble && t.IsNumeric() && !t.IsInteger():
		return text.ParseValue(t, strconv.FormatFloat(value.Float, 'f', -1, 64), zone)
	case from.Kind == types.KindString && t.Kind == types.KindDecimal:
		return text.ParseValue(t, value.Bytes, zone)
	}
	return value, fmt.Errorf("the %T %v is not a value of type %s", arg, arg, t)
}
