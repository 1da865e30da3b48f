// Package types defines the SQL types and how their values are stored.
package types

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a SQL type without its parameters.
type Kind uint8

// The kinds. Their numbers may change, so they are never written to disk.
const (
	KindNull Kind = iota // the type of a bare NULL, until its context gives it one
	KindBoolean
	KindTinyInt
	KindSmallInt
	KindInt
	KindBigInt
	KindFloat
	KindDouble
	KindDecimal
	KindString
	KindBytes
	KindDate
	KindTime
	KindTimestamp
	KindTimestampLTZ
	KindInterval      // a fixed length of time: milliseconds to days
	KindMonthInterval // months and years
	KindRow
	KindArray
	KindMap
	KindMultiset
	// Kinds is the number of kinds.
	Kinds
)

// Storage says which field of a Value, and which slice of a vector, holds a type's values.
type Storage uint8

const (
	// StoreInt holds booleans (0 or 1), integers, month counts, and every other time type as
	// microseconds: since 1970 for DATE (at midnight) and the timestamps, since midnight for TIME.
	StoreInt Storage = iota
	// StoreFloat holds DOUBLE, and FLOAT rounded to 32 bits.
	StoreFloat
	// StoreDecimal holds a DECIMAL's unscaled integer.
	StoreDecimal
	// StoreBytes holds STRING (valid UTF-8) and BYTES.
	StoreBytes
	// StoreRow holds a ROW as its fields.
	StoreRow
	// StoreList holds an ARRAY, a MAP or a MULTISET as a run of entries. Those of a MAP or a MULTISET are in
	// order of key, and no two have the same, so that equal values are held alike.
	StoreList
)

// Limits of the types' parameters.
const (
	MaxDecimalPrecision = 38
	MaxTimePrecision    = 6
)

// Type is a SQL type. Every type admits NULL.
type Type struct {
	Kind      Kind
	Precision int // digits of a DECIMAL; fractional digits of TIME and the timestamps
	Scale     int // DECIMAL only
	// Fields are those of a ROW, or the parts of one entry of a collection.
	Fields []Field
	// Whole marks the type of a column that was declared DECIMAL with no precision. It is DECIMAL(10, 0), and Equal
	// and String take it for that, but converting a fraction to it fails instead of rounding.
	Whole bool
	Guise Guise
}

// Field is a named part of a ROW, a table or a result.
type Field struct {
	Name string
	Type Type
}

// The types that take no parameters.
var (
	Null          = Type{Kind: KindNull}
	Boolean       = Type{Kind: KindBoolean}
	TinyInt       = Type{Kind: KindTinyInt}
	SmallInt      = Type{Kind: KindSmallInt}
	Int           = Type{Kind: KindInt}
	BigInt        = Type{Kind: KindBigInt}
	Float         = Type{Kind: KindFloat}
	Double        = Type{Kind: KindDouble}
	String        = Type{Kind: KindString}
	Bytes         = Type{Kind: KindBytes}
	Date          = Type{Kind: KindDate}
	Interval      = Type{Kind: KindInterval}
	MonthInterval = Type{Kind: KindMonthInterval}
)

// Decimal returns DECIMAL(precision, scale).
func Decimal(precision, scale int) Type {
	return Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// Time returns TIME(precision).
func Time(precision int) Type { return Type{Kind: KindTime, Precision: precision} }

// Timestamp returns TIMESTAMP(precision).
func Timestamp(precision int) Type { return Type{Kind: KindTimestamp, Precision: precision} }

// TimestampLTZ returns TIMESTAMP_LTZ(precision).
func TimestampLTZ(precision int) Type { return Type{Kind: KindTimestampLTZ, Precision: precision} }

// Row returns ROW<fields>.
func Row(fields ...Field) Type { return Type{Kind: KindRow, Fields: fields} }

// Of returns the type of each field.
func Of(fields []Field) []Type {
	result := make([]Type, len(fields))
	for i, field := range fields {
		result[i] = field.Type
	}
	return result
}

// Storage returns how the type's values are held.
func (t Type) Storage() Storage {
	switch t.Kind {
	case KindFloat, KindDouble:
		return StoreFloat
	case KindDecimal:
		return StoreDecimal
	case KindString, KindBytes:
		return StoreBytes
	case KindRow:
		return StoreRow
	case KindArray, KindMap, KindMultiset:
		return StoreList
	default:
		return StoreInt
	}
}

// IsInteger reports whether t is one of TINYINT to BIGINT.
func (t Type) IsInteger() bool { return t.Kind >= KindTinyInt && t.Kind <= KindBigInt }

// IsNumeric reports whether t is an integer, a float or a decimal.
func (t Type) IsNumeric() bool { return t.Kind >= KindTinyInt && t.Kind <= KindDecimal }

// IsTimestamp reports whether t is TIMESTAMP or TIMESTAMP_LTZ.
func (t Type) IsTimestamp() bool { return t.Kind == KindTimestamp || t.Kind == KindTimestampLTZ }

// Equal reports whether both types have the same kind and parameters.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool {
			return strings.EqualFold(a.Name, b.Name) && a.Type.Equal(b.Type)
		})
}

var kindNames = [...]string{
	KindNull: "NULL", KindBoolean: "BOOLEAN", KindTinyInt: "TINYINT", KindSmallInt: "SMALLINT",
	KindInt: "INT", KindBigInt: "BIGINT", KindFloat: "FLOAT", KindDouble: "DOUBLE",
	KindDecimal: "DECIMAL", KindString: "STRING", KindBytes: "BYTES", KindDate: "DATE",
	KindTime: "TIME", KindTimestamp: "TIMESTAMP", KindTimestampLTZ: "TIMESTAMP_LTZ",
	KindInterval: "INTERVAL DAY TO SECOND", KindMonthInterval: "INTERVAL YEAR TO MONTH", KindRow: "ROW",
	KindArray: "ARRAY", KindMap: "MAP", KindMultiset: "MULTISET",
}

// String is the name of a type of this kind, without parameters.
func (k Kind) String() string { return kindNames[k] }

// String spells the type as SQL, in a form that both this engine and Flink read.
func (t Type) String() string { return t.spell(Type.String) }

// Declared spells the type as a column's declaration, so that one which is Whole is read back as such.
func (t Type) Declared() string {
	if t.Whole {
		return kindNames[t.Kind]
	}
	return t.spell(Type.Declared)
}

// spell writes the type, and has nested write those within it.
func (t Type) spell(nested func(Type) string) string {
	name := kindNames[t.Kind]
	switch t.Kind {
	case KindDecimal:
		return fmt.Sprintf("%s(%d, %d)", name, t.Precision, t.Scale)
	case KindTime, KindTimestamp, KindTimestampLTZ:
		return fmt.Sprintf("%s(%d)", name, t.Precision)
	case KindRow:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = QuoteName(field.Name) + " " + nested(field.Type)
		}
		return name + "<" + strings.Join(fields, ", ") + ">"
	case KindArray, KindMultiset:
		return fmt.Sprintf("%s<%s>", name, nested(t.Element()))
	case KindMap:
		return fmt.Sprintf("%s<%s, %s>", name, nested(t.Element()), nested(t.Mapped()))
	default:
		return name
	}
}

// QuoteName spells any name as a quoted SQL identifier.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// QuoteText spells any text as a SQL literal.
func QuoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
