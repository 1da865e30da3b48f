package sql

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// namedTypes holds each type's default parameters.
var namedTypes = map[string]types.Type{
	"BOOLEAN": types.Boolean, "BOOL": types.Boolean,
	"TINYINT": types.TinyInt, "SMALLINT": types.SmallInt, "INT": types.Int, "INTEGER": types.Int,
	"BIGINT": types.BigInt,
	"FLOAT":  types.Float, "REAL": types.Float, "DOUBLE": types.Double,
	"DECIMAL": types.Decimal(10, 0), "DEC": types.Decimal(10, 0), "NUMERIC": types.Decimal(10, 0),
	"STRING": types.String, "VARCHAR": types.String, "CHAR": types.String, "CHARACTER": types.String,
	"TEXT":  types.String,
	"BYTES": types.Bytes, "BINARY": types.Bytes, "VARBINARY": types.Bytes, "BLOB": types.Bytes, "BYTEA": types.Bytes,
	"DATE": types.Date, "TIME": types.Time(0), "TIMESTAMP": types.Timestamp(6), "DATETIME": types.Timestamp(6),
	"TIMESTAMP_LTZ": types.TimestampLTZ(6), "TIMESTAMPTZ": types.TimestampLTZ(6),
	"INTERVAL": types.Interval, "ROW": types.Row(),
	"ARRAY": {Kind: types.KindArray}, "MAP": {Kind: types.KindMap}, "MULTISET": {Kind: types.KindMultiset},
}

// castType reads the type of a cast. As in Flink, a cast to a DECIMAL with no precision rounds.
func (c *cursor) castType() types.Type { return rounding(c.dataType(0)) }

func rounding(t types.Type) types.Type {
	t.Whole = false
	for i := range t.Fields {
		t.Fields[i].Type = rounding(t.Fields[i].Type)
	}
	return t
}

// dataType reads a column's type, or one that lies within depth others.
func (c *cursor) dataType(depth int) types.Type {
	c.refuse("RAW", "VARIANT")
	t, ok := c.typeName()
	switch {
	case !ok && c.kind() == wordToken:
		fail(diag.Errorf(c.pos(), "unknown type %s", c.describe(c.at)).
			WithHint("the common types are BIGINT, DOUBLE, DECIMAL(p, s), STRING, BOOLEAN and TIMESTAMP(3)").
			Suggest(c.word(), slices.Sorted(maps.Keys(namedTypes))))
	case !ok:
		fail(c.expected("a type"))
	}
	c.at++
	switch t.Kind {
	case types.KindFloat:
		const floatBits, doubleBits = 24, 53
		c.optionalParentheses(func() {
			if c.integer("a number of bits", 1, doubleBits) > floatBits {
				t = types.Double
			}
		})
	case types.KindDouble:
		c.accept("PRECISION")
	case types.KindString, types.KindBytes:
		c.accept("VARYING")
		// as in Flink, only a cast enforces it
		c.optionalParentheses(func() { c.integer("a length", 1, math.MaxInt32) })
	case types.KindDecimal:
		t.Whole = true
		c.optionalParentheses(func() {
			t.Precision, t.Whole = c.integer("a precision", 1, types.MaxDecimalPrecision), false
			if c.accept(",") {
				t.Scale = c.integer("a scale", 0, t.Precision)
			}
		})
	case types.KindTime, types.KindTimestamp, types.KindTimestampLTZ:
		t = c.timeType(t)
	case types.KindInterval:
		if !c.isUnitAt(c.at) {
			break
		}
		if first, _ := c.intervalUnits(); first.months > 0 {
			t = types.MonthInterval
		}
	case types.KindRow:
		c.checkNesting(depth+1, c.at)
		t = c.rowType(depth + 1)
	case types.KindArray, types.KindMap, types.KindMultiset:
		if t.Guise == types.Vector {
			break
		}
		c.checkNesting(depth+1, c.at)
		t = c.collectionType(t.Kind, depth+1)
	}
	return c.collectionSuffixes(t, depth)
}

func (c *cursor) timeType(t types.Type) types.Type {
	const nanoseconds = 9
	c.optionalParentheses(func() { t.Precision = c.integer("a precision", 0, nanoseconds) })
	if t.Precision > types.MaxTimePrecision {
		c.notice("times are kept to microseconds, so a precision above 6 is taken as 6")
		t.Precision = types.MaxTimePrecision
	}
	if t.Kind == types.KindTimestamp && c.accept("WITH LOCAL TIME ZONE", "WITH TIME ZONE") {
		return types.TimestampLTZ(t.Precision)
	}
	c.accept("WITHOUT TIME ZONE")
	return t
}

// rowType reads the fields of ROW<..> or ROW(..).
func (c *cursor) rowType(depth int) types.Type {
	closer := ")"
	if !c.accept("(") {
		c.expect("<")
		closer = ">"
	}
	var fields []types.Field
	seen := map[string]bool{}
	c.list(func() {
		name := c.anyName()
		if seen[strings.ToLower(name.Name)] {
			fail(diag.Errorf(name.Pos, "field %s is declared twice", excerpt(name.Name)))
		}
		seen[strings.ToLower(name.Name)] = true
		fields = append(fields, types.Field{Name: name.Name, Type: c.dataType(depth)})
		c.accept("NOT NULL", "NULL")
		if c.accept("COMMENT") || c.kind() == stringToken {
			c.stringValue()
		}
	})
	c.expect(closer)
	return types.Row(fields...)
}
