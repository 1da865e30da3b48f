package state

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/streamsql/streamsql/internal/vector"
)

// scattered returns the key for the i-th row of a stream with so many distinct keys.
func scattered(dst []byte, i, distinct int) []byte {
	mixed := uint64(i) * 0x9e3779b97f4a7c15
	mixed = (mixed ^ mixed>>31) * 0xbf58476d1ce4e5b9
	return vector.AppendIntKey(append(dst, 1), int64(mixed>>20%uint64(distinct)))
}

// inEachSize runs a benchmark of a few keys, of many, and of more than its memory holds.
func inEachSize(b *testing.B, run func(b *testing.B, h *harness, distinct int)) {
	for _, size := range []struct {
		distinct int
		limit    int64
	}{{1000, ampleMemory}, {1 << 20, ampleMemory}, {1 << 24, 64 << 20}} {
		b.Run(fmt.Sprint(size.distinct), func(b *testing.B) { run(b, newHarness(b, "", size.limit), size.distinct) })
	}
}

func BenchmarkMapUpdate(b *testing.B) {
	inEachSize(b, func(b *testing.B, h *harness, distinct int) {
		const step = 1 << 16
		m := must(h.scope.Map("m"))
		var key []byte
		for i := range b.N {
			if i%step == 0 {
				check(b, m.Trim())
				check(b, m.Prefetch(step, func(dst []byte, row int) []byte { return scattered(dst, i+row, distinct) }))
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
	inEachSize(b, func(b *testing.B, h *harness, distinct int) {
		m := must(h.scope.SortedMap("m"))
		key, value := []byte(nil), make([]byte, 32)
		for i := range b.N {
			if i%vector.BatchRows == 0 {
				check(b, m.Trim())
			}
			key = scattered(key[:0], i, distinct)
			m.Put(key, value)
			if _, _, err := m.First(Range{Prefix: key[:8]}); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkCommitOneRow(b *testing.B) {
	for name, dir := range map[string]func() string{"temporary": func() string { return "" }, "durable": b.TempDir} {
		b.Run(name, func(b *testing.B) {
			h := newHarness(b, dir(), ampleMemory)
			table, rows := itemTable(h, itemKey), make([]item, 1000)
			for range 1000 {
				for i := range rows {
					rows[i].key = table.Rows() + int64(i)
				}
				check(b, table.Insert(itemBatch(rows...)))
			}
			h.commit()
			for b.Loop() {
				check(b, table.Insert(itemBatch(item{key: table.Rows()})))
				h.commit()
			}
		})
	}
}
