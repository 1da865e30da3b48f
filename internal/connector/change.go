package connector

import (
	"math"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// A source of changes need not know every value of a row. The engine keeps each table's live rows, and
// completes a change from them:
//
//   - In a table with a key, only the key of a -U or a -D is looked at. Its other values may be anything,
//     and nothing is computed from them.
//   - In a table without a key, a retraction is matched by all of Layout.Fields, and not by metadata. One
//     that matches no row and may hold only a key is an error that asks for the PRIMARY KEY.
//   - In a table with a key whose source gives Retractions, a STRING, BYTES or ARRAY field that is not
//     part of the key may be Unchanged.
//   - A vector.Truncate row, whose values are NULL, deletes all the live rows.

// Unchanged stands for the value that a field had before the change, such as a long value that
// PostgreSQL leaves out of its log. It is not UTF-8, and its bytes were drawn at random.
const Unchanged = "\xff\x9c\x1e\x47\xd2\x08\xb5\x6a\xe3\x71\x2f\xc4\x90\x5d\xa8\x36\xfb"

// unchangedBits stand for Unchanged in a number. They were drawn at random too.
const unchangedBits = 0x5d9c1e47d208b56a

// AppendUnchanged adds Unchanged to a STRING or BYTES column. An ARRAY has it as its only element.
func AppendUnchanged(column *vector.Vector) {
	switch column.Storage {
	case types.StoreList:
		AppendUnchanged(column.Fields[0])
		column.EndList()
	case types.StoreBytes:
		column.AppendBytes([]byte(Unchanged))
	default:
		column.AppendValue(unchangedNumber)
	}
}

var unchangedNumber = types.Value{
	Int: unchangedBits, Float: math.Float64frombits(unchangedBits), Decimal: decimal.FromInt64(unchangedBits),
}

// IsUnchanged reports whether a value is one that AppendUnchanged adds.
func IsUnchanged(column *vector.Vector, row int) bool {
	switch column.Storage {
	case types.StoreList:
		from, to := column.Entries(row)
		return to == from+1 && IsUnchanged(column.Fields[0], from)
	case types.StoreBytes:
		return string(column.Bytes(row)) == Unchanged
	case types.StoreInt:
		return column.Ints[row] == unchangedNumber.Int
	case types.StoreFloat:
		return column.Floats[row] == unchangedNumber.Float
	default:
		return column.Storage == types.StoreDecimal && column.Decimals[row] == unchangedNumber.Decimal
	}
}
