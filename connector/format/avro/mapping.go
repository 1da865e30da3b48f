package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/debezium"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/types"
)

// mapping relates SQL's types to Avro's, as Flink does.
type mapping struct {
	// legacy is 'timestamp_mapping.legacy', with which Avro's timestamp is a TIMESTAMP, and not a TIMESTAMP_LTZ.
	legacy bool
}

// soleColumn names the column of a schema that is not a record, such as that of most keys.
const soleColumn = "value"

// columns infers the columns of a schema's records.
func (m mapping) columns(root *node) []types.Field {
	if root = root.bare(); root.kind == recordKind {
		return m.fields(root)
	}
	return []types.Field{{Name: soleColumn, Type: m.sqlType(root)}}
}

func (m mapping) fields(record *node) []types.Field {
	fields := make([]types.Field, len(record.parts))
	for i, name := range format.UniqueNames(record.fieldNames()) {
		fields[i] = types.Field{Name: name, Type: m.sqlType(record.parts[i])}
	}
	return fields
}

// sqlType gives STRING, which is read as JSON, for what SQL has no type for.
func (m mapping) sqlType(n *node) types.Type {
	switch n = n.bare(); {
	case n.kind == arrayKind:
		return types.Array(m.sqlType(n.parts[0]))
	case n.kind == mapKind:
		return types.Map(types.String, m.sqlType(n.parts[0]))
	case n.kind == unionKind:
		return m.unionType(n.present())
	case n.kind == recordKind && len(n.parts) > 0 && !n.isVariableDecimal() && !n.holdsItself():
		return types.Row(m.fields(n)...)
	case n.timeCount() != debezium.TimeCount{}:
		isInstant := !m.legacy && strings.HasPrefix(n.LogicalType, "timestamp-")
		return timeType(n.timeCount(), isInstant)
	case n.connectName() == "io.debezium.time.ZonedTimestamp":
		return types.TimestampLTZ(types.MaxTimePrecision)
	default:
		return n.plainType()
	}
}

// holdsItself reports whether a record is recursive.
func (n *node) holdsItself() bool {
	seen := map[*node]bool{}
	var reaches func(*node) bool
	reaches = func(part *node) bool {
		if seen[part] {
			return false
		}
		seen[part] = true
		return part == n || slices.ContainsFunc(part.parts, reaches)
	}
	return slices.ContainsFunc(n.parts, reaches)
}

func (m mapping) unionType(branches []*node) types.Type {
	common := types.Null
	for _, branch := range branches {
		if branch.kind >= arrayKind {
			return types.String
		}
		t := m.sqlType(branch)
		wider, ok := expr.CommonType(common, t)
		if !ok || !t.IsNumeric() {
			return types.String
		}
		common = wider
	}
	if common.Kind == types.KindNull {
		return types.String
	}
	return common
}

func timeType(count debezium.TimeCount, isInstant bool) types.Type {
	precision := types.MaxTimePrecision
	if count.Micros == types.Millisecond {
		precision = 3
	}
	switch {
	case count == debezium.DayCount:
		return types.Date
	case count.OfDay:
		return types.Time(precision)
	case isInstant:
		return types.TimestampLTZ(precision)
	default:
		return types.Timestamp(precision)
	}
}

// plainType is the type of a scalar, leaving aside what it may say of times.
func (n *node) plainType() types.Type {
	switch {
	case n.isDecimal() && n.Precision <= types.MaxDecimalPrecision:
		return types.Decimal(n.Precision, n.Scale)
	case n.isDecimal(), n.kind == fixedKind && n.LogicalType == "uuid" && n.Size == uuidBytes:
		return types.String
	}
	switch n.kind {
	case booleanKind:
		return types.Boolean
	case intKind:
		return types.Int
	case longKind:
		return types.BigInt
	case floatKind:
		return types.Float
	case doubleKind:
		return types.Double
	case bytesKind, fixedKind:
		return types.Bytes
	default:
		return types.String
	}
}

// The JSON of a derived schema has its members in the order in which Flink's has them.
type (
	derivedType struct {
		Type        string          `json:"type"`
		Name        string          `json:"name,omitempty"`
		Namespace   string          `json:"namespace,omitempty"`
		Fields      *[]derivedField `json:"fields,omitempty"`
		Items       any             `json:"items,omitempty"`
		Values      any             `json:"values,omitempty"`
		LogicalType string          `json:"logicalType,omitempty"`
		Precision   int             `json:"precision,omitempty"`
		Scale       *int            `json:"scale,omitempty"`
	}
	derivedField struct {
		Name    string          `json:"name"`
		Type    any             `json:"type"`
		Default json.RawMessage `json:"default,omitempty"`
	}
)

const derivedName, derivedNamespace = "record", "org.apache.flink.avro.generated"

// derive returns the schema that Flink makes of a table's columns.
func (m mapping) derive(layout connector.Layout) (*schema, error) {
	record, err := m.deriveRecord(layout.Fields, derivedName, notNullOf(layout))
	if err != nil {
		return nil, err
	}
	record.Namespace = derivedNamespace
	return parseDerived(record)
}

func notNullOf(layout connector.Layout) []int { return slices.Concat(layout.NotNull, layout.Key) }

func parseDerived(root any) (*schema, error) {
	text, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	return parseSchema(string(text))
}

var (
	avroName   = lazy.Regexp(`^[\pL_][\pL\d_]*$`)
	errBadName = errors.New("a name in Avro has only letters, digits and _, and does not start with a digit")
)

func (m mapping) deriveRecord(fields []types.Field, name string, notNull []int) (derivedType, error) {
	derived := make([]derivedField, len(fields))
	for i, field := range fields {
		t, err := m.deriveType(field.Type, name+"_"+field.Name)
		if !avroName().MatchString(field.Name) {
			err = errBadName
		}
		if err != nil {
			return derivedType{}, format.InField(field.Name, err)
		}
		derived[i] = derivedField{Name: field.Name, Type: t}
		if !slices.Contains(notNull, i) {
			derived[i] = optionalField(field.Name, t)
		}
	}
	return derivedType{Type: "record", Name: name, Fields: &derived}, nil
}

func optional(t any) any { return []any{"null", t} }

func optionalField(name string, t any) derivedField {
	return derivedField{Name: name, Type: optional(t), Default: json.RawMessage("null")}
}

var plainTypes = [types.Kinds]string{
	types.KindBoolean: "boolean", types.KindTinyInt: "int", types.KindSmallInt: "int", types.KindInt: "int",
	types.KindBigInt: "long", types.KindFloat: "float", types.KindDouble: "double", types.KindString: "string",
	types.KindBytes: "bytes",
}

// deriveType returns a type's name or a derivedType. A record gets the name that is given.
func (m mapping) deriveType(t types.Type, name string) (any, error) {
	unit := "millis"
	if t.Precision > 3 {
		unit = "micros"
	}
	switch {
	case plainTypes[t.Kind] != "":
		return plainTypes[t.Kind], nil
	case t.Kind == types.KindDecimal:
		return derivedType{Type: "bytes", LogicalType: "decimal", Precision: t.Precision, Scale: &t.Scale}, nil
	case t.Kind == types.KindDate:
		return derivedType{Type: "int", LogicalType: "date"}, nil
	case t.Kind == types.KindTime && unit == "millis":
		return derivedType{Type: "int", LogicalType: "time-millis"}, nil
	case t.Kind == types.KindTime:
		return derivedType{Type: "long", LogicalType: "time-micros"}, nil
	case t.Kind == types.KindTimestamp && !m.legacy:
		return derivedType{Type: "long", LogicalType: "local-timestamp-" + unit}, nil
	case t.IsTimestamp():
		return derivedType{Type: "long", LogicalType: "timestamp-" + unit}, nil
	case t.Kind == types.KindRow:
		return m.deriveRecord(t.Fields, name, nil)
	case t.Kind == types.KindArray:
		items, err := m.deriveType(t.Element(), name)
		return derivedType{Type: "array", Items: optional(items)}, err
	case t.IsKeyed() && t.Element().Kind == types.KindString:
		values, err := m.deriveType(t.Mapped(), name)
		return derivedType{Type: "map", Values: optional(values)}, err
	case t.IsKeyed():
		return nil, fmt.Errorf("the keys of a map in Avro are strings, so it cannot hold %s", t)
	default:
		return nil, fmt.Errorf("no type of Avro's holds %s", t)
	}
}
