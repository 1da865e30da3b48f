// Package pgtypes says which of PostgreSQL's types stands for each of ours, on the wire and in pg_catalog.
package pgtypes

import "github.com/streamsql/streamsql/internal/types"

// OID is the number of a type in pg_type.
type OID uint32

// The types that a client may send or be sent, apart from arrays.
const (
	Bool        OID = 16
	Bytea       OID = 17
	Char        OID = 18
	Name        OID = 19
	Int8        OID = 20
	Int2        OID = 21
	Int2Vector  OID = 22
	Int4        OID = 23
	Text        OID = 25
	ObjectID    OID = 26
	OIDVector   OID = 30
	JSON        OID = 114
	Float4      OID = 700
	Float8      OID = 701
	Unknown     OID = 705
	Bpchar      OID = 1042
	Varchar     OID = 1043
	Date        OID = 1082
	Time        OID = 1083
	Timestamp   OID = 1114
	Timestamptz OID = 1184
	Interval    OID = 1186
	Numeric     OID = 1700
	UUID        OID = 2950
	JSONB       OID = 3802
)

// Type is a row of pg_type.
type Type struct {
	OID OID
	// Array is the type of its arrays, whose name is Name after an underscore. It is 0 if there is none.
	Array OID
	// Name is typname, and SQLName what format_type gives.
	Name, SQLName string
	// Size is typlen: the bytes of a value, or a negative number if that varies.
	Size int16
	// Category is typcategory.
	Category byte
	// Ours is the type of an argument that is declared with this one. It is NULL's type where the argument's
	// place decides, as it does for a literal.
	Ours types.Type
}

const micros = types.MaxTimePrecision

// All lists the types, in order of OID.
var All = []Type{
	{Bool, 1000, "bool", "boolean", 1, 'B', types.Boolean},
	{Bytea, 1001, "bytea", "bytea", -1, 'U', types.Bytes},
	{Char, 1002, "char", `"char"`, 1, 'Z', types.String},
	{Name, 1003, "name", "name", 64, 'S', types.String},
	{Int8, 1016, "int8", "bigint", 8, 'N', types.BigInt},
	{Int2, 1005, "int2", "smallint", 2, 'N', types.SmallInt},
	{Int2Vector, 0, "int2vector", "int2vector", -1, 'A', types.Array(types.SmallInt)},
	{Int4, 1007, "int4", "integer", 4, 'N', types.Int},
	{Text, 1009, "text", "text", -1, 'S', types.String},
	{ObjectID, 1028, "oid", "oid", 4, 'N', types.OID},
	{OIDVector, 0, "oidvector", "oidvector", -1, 'A', types.Array(types.OID)},
	{JSON, 199, "json", "json", -1, 'U', types.Null},
	{Float4, 1021, "float4", "real", 4, 'N', types.Float},
	{Float8, 1022, "float8", "double precision", 8, 'N', types.Double},
	{Unknown, 0, "unknown", "unknown", -2, 'X', types.Null},
	{Bpchar, 1014, "bpchar", "character", -1, 'S', types.String},
	{Varchar, 1015, "varchar", "character varying", -1, 'S', types.String},
	{Date, 1182, "date", "date", 4, 'D', types.Date},
	{Time, 1183, "time", "time without time zone", 8, 'D', types.Time(micros)},
	{Timestamp, 1115, "timestamp", "timestamp without time zone", 8, 'D', types.Timestamp(micros)},
	{Timestamptz, 1185, "timestamptz", "timestamp with time zone", 8, 'D', types.TimestampLTZ(micros)},
	{Interval, 1187, "interval", "interval", 16, 'T', types.Interval},
	{Numeric, 1231, "numeric", "numeric", -1, 'N', types.Decimal(types.MaxDecimalPrecision, micros)},
	{UUID, 2951, "uuid", "uuid", 16, 'U', types.String},
	{JSONB, 3807, "jsonb", "jsonb", -1, 'U', types.Null},
}

// Find returns the type with an OID. For that of an array it returns the type of the elements.
func Find(oid OID) (t *Type, isArray bool) {
	for i := range All {
		if t := &All[i]; t.OID == oid || t.Array == oid && oid != 0 {
			return t, t.OID != oid
		}
	}
	return nil, false
}

var ofKind = [types.Kinds]OID{
	types.KindNull: Text, types.KindBoolean: Bool, types.KindTinyInt: Int2, types.KindSmallInt: Int2,
	types.KindInt: Int4, types.KindBigInt: Int8, types.KindFloat: Float4, types.KindDouble: Float8,
	types.KindDecimal: Numeric, types.KindString: Text, types.KindBytes: Bytea, types.KindDate: Date,
	types.KindTime: Time, types.KindTimestamp: Timestamp, types.KindTimestampLTZ: Timestamptz,
	types.KindInterval: Interval, types.KindMonthInterval: Interval,
	types.KindRow: JSON, types.KindArray: JSON, types.KindMap: JSON, types.KindMultiset: JSON,
}

// IsArray reports whether t is sent as one of PostgreSQL's arrays. An ARRAY of nested values is sent as JSON,
// as are a ROW, a MAP and a MULTISET, since the arrays within one of PostgreSQL's must all be of one length.
func IsArray(t types.Type) bool { return t.Kind == types.KindArray && !t.Element().IsNested() }

// Of returns the type in which values of t are sent.
func Of(t types.Type) OID {
	if t.Guise == types.Vector && t.Element().IsOID() {
		return OIDVector
	}
	if t.Guise == types.Vector {
		return Int2Vector
	}
	if IsArray(t) {
		element, _ := Find(Of(t.Element()))
		return element.Array
	}
	if t.IsOID() {
		return ObjectID
	}
	return ofKind[t.Kind]
}

// Size returns the typlen of Of(t).
func Size(t types.Type) int16 {
	if IsArray(t) {
		return -1
	}
	found, _ := Find(Of(t))
	return found.Size
}

// modifierHeader is added to the modifier of a type whose values vary in length.
const modifierHeader = 4

// Modifier returns the atttypmod that gives the precision and scale of t, or -1 if it has none.
func Modifier(t types.Type) int32 {
	switch {
	case IsArray(t):
		return Modifier(t.Element())
	case t.Kind == types.KindDecimal:
		return int32(t.Precision<<16|t.Scale) + modifierHeader
	case (t.Kind == types.KindTime || t.IsTimestamp()) && t.Precision < micros:
		return int32(t.Precision)
	default:
		return -1
	}
}
