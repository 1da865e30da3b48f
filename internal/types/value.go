package types

import "github.com/streamsql/streamsql/internal/decimal"

// Value is one SQL value, for literals and other places off the hot path. Its type, kept
// beside it, says through Storage which field is in use.
type Value struct {
	Null    bool
	Int     int64
	Float   float64
	Decimal decimal.Int128
	Bytes   string
	// Fields are those of a ROW or the elements of an ARRAY. For a MAP they are key, value, key, value and so
	// on, and for a MULTISET element and count.
	Fields []Value
}
