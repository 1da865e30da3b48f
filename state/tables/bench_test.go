package tables

import (
	"testing"

	. "github.com/streamsql/streamsql/state/internal/statetest"
)

func BenchmarkCommitOneRow(b *testing.B) {
	for name, dir := range map[string]func() string{"temporary": func() string { return "" }, "durable": b.TempDir} {
		b.Run(name, func(b *testing.B) {
			h := New(b, dir(), AmpleMemory)
			table, rows := itemTable(h, itemKey), make([]item, 1000)
			for range 1000 {
				for i := range rows {
					rows[i].key = table.Rows() + int64(i)
				}
				Check(b, table.Insert(itemBatch(rows...)))
			}
			h.Commit()
			for b.Loop() {
				Check(b, table.Insert(itemBatch(item{key: table.Rows()})))
				h.Commit()
			}
		})
	}
}
