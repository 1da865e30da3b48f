package vector

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/streamsql/streamsql/internal/types"
)

// Compare orders value i of a and value j of b, which have the same type. NULL is lowest and equals
// NULL; 0.0 equals -0.0; NaN is highest and equals NaN. Hash and AppendKey agree with it.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		return compareFlags(bNull, aNull)
	}
	switch a.Storage {
	case types.StoreInt:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	case types.StoreFloat:
		return CompareFloats(a.Floats[i], b.Floats[j])
	case types.StoreDecimal:
		return a.Decimals[i].Compare(b.Decimals[j])
	case types.StoreBytes:
		return bytes.Compare(a.Bytes(i), b.Bytes(j))
	case types.StoreList:
		return compareLists(a, i, b, j)
	default:
		return CompareRows(a.Fields, i, b.Fields, j)
	}
}

// CompareRows orders row i of a and row j of b, column by column.
func CompareRows(a []*Vector, i int, b []*Vector, j int) int {
	for c := range a {
		if order := Compare(a[c], i, b[c], j); order != 0 {
			return order
		}
	}
	return 0
}

// CompareFloats orders two floats as Compare does.
func CompareFloats(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return compareFlags(math.IsNaN(a), math.IsNaN(b))
	}
	return cmp.Compare(a, b)
}

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

// canonicalBits gives floats that compare equal the same bits.
func canonicalBits(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return 0x7ff8 << 48
	default:
		return math.Float64bits(f)
	}
}

// Hash returns the hash of each of the n rows of columns, reusing dst. All 64 bits are well mixed.
// Hashes are stored, so changing this function changes the storage format.
func Hash(dst []uint64, columns []*Vector, n int) []uint64 {
	dst = dst[:0]
	clear(extend(&dst, n))
	for _, column := range columns {
		column.mixInto(dst)
	}
	return dst
}

// mixInto hashes a NULL as the zero value in its slot; comparing keys tells the two apart.
func (v *Vector) mixInto(hashes []uint64) {
	switch v.Storage {
	case types.StoreInt:
		for i, value := range v.Ints[:len(hashes)] {
			hashes[i] = mix(hashes[i], uint64(value))
		}
	case types.StoreFloat:
		for i, value := range v.Floats[:len(hashes)] {
			hashes[i] = mix(hashes[i], canonicalBits(value))
		}
	case types.StoreDecimal:
		for i, value := range v.Decimals[:len(hashes)] {
			hashes[i] = mix(mix(hashes[i], uint64(value.Hi)), value.Lo)
		}
	case types.StoreBytes:
		for i := range hashes {
			hashes[i] = mix(hashes[i], xxh3.Hash(v.Bytes(i)))
		}
	case types.StoreRow:
		for _, field := range v.Fields {
			field.mixInto(hashes)
		}
	case types.StoreList:
		v.mixListsInto(hashes)
	}
}

// mix folds the two halves of a 128-bit product, twice: once leaves patterns in the low bits for
// keys that count up in large strides, such as times.
func mix(hash, value uint64) uint64 {
	const a, b = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93
	hi, lo := bits.Mul64(hash^value^b, a)
	hi, lo = bits.Mul64(hi^lo, b)
	return hi ^ lo
}
