package expr

import (
	"math"
	"unicode/utf16"

	"github.com/streamsql/streamsql/internal/types"
)

func init() {
	define(map[string]function{"HASH_CODE": {resolve: matching("value", resolveHashCode), kernel: each(hashCode)}})
}

func resolveHashCode(c *Call) (Expr, error) {
	switch t := c.Args[0].Type(); {
	case t.IsInteger(), t.Storage() == types.StoreFloat, t.Kind == types.KindString, t.Kind == types.KindBoolean,
		t.Kind == types.KindDate, t.Kind == types.KindNull:
		return typed(c, types.Int)
	default:
		return nil, cannotApply(c).WithHint("CAST the value to STRING")
	}
}

// hashCode is Java's hashCode, and for a text its absolute value.
func hashCode(r *row) error {
	const ofTrue, ofFalse = 1231, 1237
	var hash int32
	switch r.call.Args[0].Type().Kind {
	case types.KindString:
		for _, unit := range utf16.Encode([]rune(r.text(0))) {
			hash = 31*hash + int32(unit)
		}
		hash = max(hash, -hash)
	case types.KindBoolean:
		hash = [...]int32{ofFalse, ofTrue}[r.int(0)]
	case types.KindFloat:
		hash = int32(math.Float32bits(float32(r.float(0))))
	case types.KindDouble:
		hash = foldHalves(math.Float64bits(r.float(0)))
	case types.KindBigInt:
		hash = foldHalves(uint64(r.int(0)))
	case types.KindDate:
		hash = int32(r.int(0) / types.Day)
	default:
		hash = int32(r.int(0))
	}
	return r.putInt(int64(hash))
}

func foldHalves(bits uint64) int32 { return int32(bits ^ bits>>32) }
