package state_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	. "github.com/streamsql/streamsql/state/internal/statetest"
)

// scattered returns the key for the i-th row of a stream with so many distinct keys.
func scattered(dst []byte, i, distinct int) []byte {
	mixed := uint64(i) * 0x9e3779b97f4a7c15
	mixed = (mixed ^ mixed>>31) * 0xbf58476d1ce4e5b9
	return vector.AppendIntKey(append(dst, 1), int64(mixed>>20%uint64(distinct)))
}

// inEachSize runs a benchmark of a few keys, of many, and of more than its memory holds.
func inEachSize(b *testing.B, run func(b *testing.B, h *Harness, distinct int)) {
	for _, size := range []struct {
		distinct int
		limit    int64
	}{{1000, AmpleMemory}, {1 << 20, AmpleMemory}, {1 << 24, 64 << 20}} {
		b.Run(fmt.Sprint(size.distinct), func(b *testing.B) { run(b, New(b, "", size.limit), size.distinct) })
	}
}

func BenchmarkMapUpdate(b *testing.B) {
	inEachSize(b, func(b *testing.B, h *Harness, distinct int) {
		const step = 1 << 16
		m := Must(h.Scope.Map("m"))
		var key []byte
		for i := range b.N {
			if i%step == 0 {
				Check(b, m.Trim())
				Check(b, m.Prefetch(step, func(dst []byte, row int) []byte { return scattered(dst, i+row, distinct) }))
			}
			key = scattered(key[:0], i, distinct)
			value, _, err := m.Update(key, 32)
			if err != nil {
				b.Fatal(err)
			}
			binary.LittleEndian.PutUint64(value, uint64(i))
		}
	})
}

func BenchmarkSortedMapPutAndFirst(b *testing.B) {
	inEachSize(b, func(b *testing.B, h *Harness, distinct int) {
		m := Must(h.Scope.SortedMap("m"))
		key, value := []byte(nil), make([]byte, 32)
		for i := range b.N {
			if i%vector.BatchRows == 0 {
				Check(b, m.Trim())
			}
			key = scattered(key[:0], i, distinct)
			m.Put(key, value)
			if _, _, err := m.First(state.Range{Prefix: key[:8]}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
