package vector

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// Keys are stored, so changing their encoding changes the storage format. A value is one tag byte
// and, unless it is NULL: a number in big-endian order with its sign bit flipped; or bytes with
// each 0x00 followed by 0xff, ending in 0x00 0x01; or a ROW's fields; or a collection's entries, each
// after 0x01, and then 0x00. No key is a prefix of another.
const (
	tagNullLow  = 0x00
	tagValue    = 0x01
	tagNullHigh = 0x02
	tagEnd      = 0x00
	tagEntry    = 0x01
	signBit     = 1 << 63
)

// Order is the direction of a sort key. The zero value is ascending with NULL lowest.
type Order struct {
	Descending bool
	// NullsHigh makes NULL the highest value: last when ascending, first when descending.
	NullsHigh bool
}

// AppendKey encodes row i of columns so that bytes.Compare orders keys as CompareRows orders rows.
func AppendKey(dst []byte, columns []*Vector, i int) []byte {
	for _, column := range columns {
		dst = column.appendKey(dst, i, tagNullLow)
	}
	return dst
}

// AppendOrderedKey is AppendKey with a direction for each column. It cannot be decoded.
func AppendOrderedKey(dst []byte, columns []*Vector, orders []Order, i int) []byte {
	for c, column := range columns {
		nullTag := byte(tagNullLow)
		if orders[c].NullsHigh {
			nullTag = tagNullHigh
		}
		start := len(dst)
		dst = column.appendKey(dst, i, nullTag)
		if orders[c].Descending {
			for at := start; at < len(dst); at++ {
				dst[at] = ^dst[at]
			}
		}
	}
	return dst
}

// AppendIntKey encodes n in eight bytes that sort as the numbers do.
func AppendIntKey(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^signBit)
}

// IntKey decodes the first eight bytes of key, as AppendIntKey wrote them.
func IntKey(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ signBit) }

func (v *Vector) appendKey(dst []byte, i int, nullTag byte) []byte {
	if v.IsNull(i) {
		return append(dst, nullTag)
	}
	dst = append(dst, tagValue)
	switch v.Storage {
	case types.StoreInt:
		return AppendIntKey(dst, v.Ints[i])
	case types.StoreFloat:
		return AppendIntKey(dst, flipNegative(int64(canonicalBits(v.Floats[i]))))
	case types.StoreDecimal:
		return binary.BigEndian.AppendUint64(AppendIntKey(dst, v.Decimals[i].Hi), v.Decimals[i].Lo)
	case types.StoreBytes:
		rest := v.Bytes(i)
		for zero := bytes.IndexByte(rest, 0); zero >= 0; zero = bytes.IndexByte(rest, 0) {
			dst, rest = append(append(dst, rest[:zero+1]...), 0xff), rest[zero+1:]
		}
		return append(append(dst, rest...), 0x00, 0x01)
	case types.StoreList:
		for entry, end := v.Entries(i); entry < end; entry++ {
			dst = AppendKey(append(dst, tagEntry), v.Fields, entry)
		}
		return append(dst, tagEnd)
	default:
		return AppendKey(dst, v.Fields, i)
	}
}

// flipNegative maps a float's bits to an integer of the same order, and back.
func flipNegative(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }

// DecodeKey appends to each column the value that AppendKey encoded (-0.0 comes back as 0.0), and
// returns the bytes after the key.
func DecodeKey(columns []*Vector, key []byte) []byte {
	for _, column := range columns {
		key = column.decodeKey(key)
	}
	return key
}

func (v *Vector) decodeKey(key []byte) []byte {
	tag, key := key[0], key[1:]
	if tag != tagValue {
		v.AppendNull()
		return key
	}
	switch v.Storage {
	case types.StoreInt:
		v.AppendInt(IntKey(key))
		return key[8:]
	case types.StoreFloat:
		v.AppendFloat(math.Float64frombits(uint64(flipNegative(IntKey(key)))))
		return key[8:]
	case types.StoreDecimal:
		v.AppendDecimal(decimal.Int128{Hi: IntKey(key), Lo: binary.BigEndian.Uint64(key[8:])})
		return key[16:]
	case types.StoreBytes:
		for {
			zero := bytes.IndexByte(key, 0)
			if key[zero+1] != 0xff {
				v.AppendBytes(key[:zero])
				return key[zero+2:]
			}
			v.Data, key = append(v.Data, key[:zero+1]...), key[zero+2:]
		}
	case types.StoreList:
		for key[0] == tagEntry {
			key = DecodeKey(v.Fields, key[1:])
		}
		v.EndList()
		return key[1:]
	default:
		v.markPresent()
		return DecodeKey(v.Fields, key)
	}
}
