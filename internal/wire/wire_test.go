package wire

import (
	"errors"
	"math"
	"testing"
)

func TestRecordReadsBackAndEveryPrefixIsMalformed(t *testing.T) {
	signed := []int64{0, -1, 1, math.MinInt64, math.MaxInt64}
	record := AppendBytes(AppendBool(AppendInt(nil, uint64(math.MaxUint64)), true), "text")
	for _, n := range signed {
		record = AppendSigned(record, n)
	}
	for length := range len(record) + 1 {
		in := NewReader(record[:length])
		same := in.Uint() == math.MaxUint64 && in.Bool() && string(in.Bytes()) == "text"
		for _, n := range signed {
			same = in.Signed() == n && same
		}
		if whole := length == len(record); whole != same || whole == errors.Is(in.Err(), ErrMalformed) || in.More() {
			t.Errorf("%d bytes of %d: same = %v, error = %v", length, len(record), same, in.Err())
		}
	}
}
