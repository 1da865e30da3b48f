// Package parquet reads and writes Parquet files a column at a time, through parquet-go.
package parquet

import (
	"fmt"
	"reflect"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
)

func annotation(column *pq.Column) pqformat.LogicalTypeValue {
	if logical := column.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// leafType returns the SQL type that holds a leaf's values.
func (c *columns) leafType(column *pq.Column) types.Type {
	if _, ok := c.elements[column.Index()].LogicalType.Value.(*pqformat.Float16Type); ok {
		return types.Float
	}
	switch logical := annotation(column).(type) {
	case *pqformat.StringType, *pqformat.EnumType, *pqformat.JsonType, *pqformat.UUIDType:
		return types.String
	case *pqformat.NullType:
		return types.Int
	case *pqformat.DateType:
		return types.Date
	case *pqformat.TimeType:
		return types.Time(precisionOf(logical.Unit))
	case *pqformat.TimestampType:
		if logical.IsAdjustedToUTC {
			return types.TimestampLTZ(precisionOf(logical.Unit))
		}
		return types.Timestamp(precisionOf(logical.Unit))
	case *pqformat.DecimalType:
		precision := int(logical.Precision)
		if precision < 1 || precision > types.MaxDecimalPrecision || logical.Scale < 0 ||
			int(logical.Scale) > precision {
			return types.String // no DECIMAL holds it, but its digits can be read as text
		}
		return types.Decimal(precision, int(logical.Scale))
	case *pqformat.IntType:
		bits := int(logical.BitWidth)
		if !logical.IsSigned {
			bits *= 2
		}
		if t, ok := integerOfBits[bits]; ok {
			return t
		}
	}
	return typeOfKind[column.Type().Kind()]
}

var (
	integerOfBits = map[int]types.Type{
		8: types.TinyInt, 16: types.SmallInt, 32: types.Int, 64: types.BigInt, 128: types.Decimal(20, 0),
	}
	typeOfKind = map[pq.Kind]types.Type{
		pq.Boolean: types.Boolean, pq.Int32: types.Int, pq.Int64: types.BigInt,
		pq.Int96: types.Timestamp(types.MaxTimePrecision),
		pq.Float: types.Float, pq.Double: types.Double, pq.ByteArray: types.Bytes, pq.FixedLenByteArray: types.Bytes,
	}
)

func precisionOf(unit pqformat.TimeUnit) int {
	if _, ok := unit.Value.(*pqformat.MilliSeconds); ok {
		return 3
	}
	return types.MaxTimePrecision
}

// fieldsOf describes the columns of a group.
func (c *columns) fieldsOf(group part) []types.Field {
	fields, names := make([]types.Field, len(group.Columns())), namesOf(group.Column)
	for i, child := range childrenOf(group) {
		fields[i] = types.Field{Name: names[i], Type: c.typeOf(child)}
	}
	return fields
}

func namesOf(group *pq.Column) []string {
	names := make([]string, len(group.Columns()))
	for i, column := range group.Columns() {
		names[i] = column.Name()
	}
	return format.UniqueNames(names)
}

// orderedGroup keeps the order of its fields, which a pq.Group sorts by name.
type orderedGroup struct {
	pq.Group
	fields []pq.Field
}

func (g orderedGroup) Fields() []pq.Field { return g.fields }

type namedNode struct {
	pq.Node
	name string
}

func (n namedNode) Name() string { return n.name }

func (n namedNode) Value(base reflect.Value) reflect.Value {
	return base.MapIndex(reflect.ValueOf(n.name))
}

// groupOf returns the schema in which fields are written.
func groupOf(fields []types.Field) (pq.Node, error) {
	group := orderedGroup{Group: pq.Group{}}
	for _, field := range fields {
		node, err := nodeOf(field)
		if err != nil {
			return nil, err
		}
		node = pq.Optional(node)
		group.Group[field.Name], group.fields = node, append(group.fields, namedNode{node, field.Name})
	}
	return group, nil
}

// The most digits of a DECIMAL that is written in four and in eight bytes, and the bytes of any other.
const (
	int32DecimalDigits = 9
	int64DecimalDigits = 18
	longDecimalBytes   = 16
)

func nodeOf(field types.Field) (pq.Node, error) {
	t, unit := field.Type, pq.Microsecond
	if t.Precision <= 3 {
		unit = pq.Millisecond
	}
	switch t.Kind {
	case types.KindBoolean:
		return pq.Leaf(pq.BooleanType), nil
	case types.KindTinyInt, types.KindSmallInt, types.KindInt, types.KindBigInt:
		return pq.Int(8 << (t.Kind - types.KindTinyInt)), nil
	case types.KindFloat:
		return pq.Leaf(pq.FloatType), nil
	case types.KindDouble:
		return pq.Leaf(pq.DoubleType), nil
	case types.KindDecimal:
		if t.Precision <= int32DecimalDigits {
			return pq.Decimal(t.Scale, t.Precision, pq.Int32Type), nil
		}
		if t.Precision <= int64DecimalDigits {
			return pq.Decimal(t.Scale, t.Precision, pq.Int64Type), nil
		}
		return pq.Decimal(t.Scale, t.Precision, pq.FixedLenByteArrayType(longDecimalBytes)), nil
	case types.KindString:
		return pq.Encoded(pq.String(), &pq.Plain), nil
	case types.KindBytes:
		return pq.Encoded(pq.Leaf(pq.ByteArrayType), &pq.Plain), nil
	case types.KindDate:
		return pq.Date(), nil
	case types.KindTime:
		return pq.TimeAdjusted(unit, false), nil
	case types.KindTimestamp, types.KindTimestampLTZ:
		return pq.TimestampAdjusted(unit, t.Kind == types.KindTimestampLTZ), nil
	case types.KindRow:
		return groupOf(t.Fields)
	case types.KindArray, types.KindMap, types.KindMultiset:
		return collectionNode(field)
	default:
		return nil, fmt.Errorf("column %s is %s, which Parquet cannot hold; cast it to a number or to STRING",
			field.Name, t)
	}
}

// AsStored returns the type in which a file gives back values that were written as t.
func AsStored(t types.Type) types.Type {
	if t.Kind == types.KindTime || t.IsTimestamp() {
		t.Precision = max(3, (t.Precision+2)/3*3)
	}
	if t.Kind == types.KindMultiset {
		t = types.Map(t.Element(), t.Mapped())
	}
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i].Type = AsStored(field.Type)
	}
	return t
}
