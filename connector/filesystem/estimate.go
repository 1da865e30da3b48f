package filesystem

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// samplePieces is how many pieces of a table's largest file stand for the table.
const samplePieces = 2

func (t *table) Estimate(ctx context.Context, layout connector.Layout) connector.Statistics {
	fsys := t.files(ctx, nil)
	files, err := t.list(fsys)
	if err != nil || len(files) == 0 || t.pipe {
		return connector.Statistics{}
	}
	largest := slices.MaxFunc(files, func(a, b file) int { return cmp.Compare(a.size, b.size) })
	sample, rows, err := t.format.sample(ctx, fsys, largest, storedLayout(layout))
	if err != nil || sample.Len == 0 {
		return connector.Statistics{}
	}
	rows *= float64(totalSize(files)) / float64(largest.size)
	statistics := connector.Statistics{Rows: rows, RowBytes: float64(rowBytes(sample))}
	for _, column := range sample.Columns {
		statistics.Distinct = append(statistics.Distinct, distinct(column, rows))
	}
	statistics.Distinct = t.withDistinctPartitions(statistics.Distinct, layout, files)
	return statistics
}

// withDistinctPartitions puts the number of different values of each partition column among those of the others.
func (t *table) withDistinctPartitions(distinct []float64, layout connector.Layout, files []file) []float64 {
	by := t.partitioning(layout, time.UTC)
	if len(by.columns) == 0 {
		return distinct
	}
	seen := make([]map[string]bool, len(by.columns))
	for i := range seen {
		seen[i] = map[string]bool{}
	}
	for _, f := range files {
		values, _ := by.valuesOf(f.path) // reading the file will say what is wrong
		for i, spelled := range by.spell(values) {
			seen[i][spelled] = true
		}
	}
	for _, field := range slices.Sorted(slices.Values(layout.PartitionBy)) {
		distinct = slices.Insert(distinct, field, float64(len(seen[slices.Index(layout.PartitionBy, field)])))
	}
	return distinct
}

func rowBytes(sample *vector.Batch) int {
	size := 0
	for _, column := range sample.Columns {
		size += column.RangeBytes(0, sample.Len) / sample.Len
	}
	return size
}

// distinct estimates the different values among so many rows from a sample of them, by Chao's
// estimator: the more values are seen once and the fewer twice, the more have not been seen.
func distinct(sample *vector.Vector, rows float64) float64 {
	counts := map[uint64]int{}
	for _, hash := range vector.Hash(nil, []*vector.Vector{sample}, sample.Len()) {
		counts[hash]++
	}
	var seenTimes [3]float64
	for _, count := range counts {
		if count < len(seenTimes) {
			seenTimes[count]++
		}
	}
	seen, once, twice := float64(len(counts)), seenTimes[1], seenTimes[2]
	proportional := seen * rows / float64(sample.Len())
	if len(counts) == sample.Len() {
		return proportional
	}
	return min(seen+once*(once-1)/(2*(twice+1)), proportional)
}

// everything asks for all columns. It has no memory to spare, so a very long record ends a sample.
func everything(layout connector.Layout) connector.ReadRequest {
	return connector.ReadRequest{Layout: layout, Wanted: format.Every(len(layout.Fields))}
}

// firstRows returns a sample from a reader of everything, and whether that is all there is.
func firstRows(
	ctx context.Context, reader connector.Reader, layout connector.Layout,
) (rows *vector.Batch, whole bool, err error) {
	rows = vector.NewBatch(types.Of(layout.Fields), 0)
	for i := 0; i < samplePieces && err == nil; i++ {
		err = nextRows(ctx, reader, func(more *vector.Batch) error {
			rows.AppendRange(more, 0, more.Len)
			return nil
		})
	}
	if errors.Is(err, io.EOF) {
		return rows, true, nil
	}
	return rows, false, err
}

// nextRows decodes one piece there and then.
func nextRows(ctx context.Context, reader connector.Reader, emit vector.Emit) error {
	piece, err := reader.Next(ctx)
	if err != nil {
		return err
	}
	chunk, err := piece()
	if err != nil {
		return err
	}
	defer chunk.Origin.Release()
	return emit(chunk.Rows)
}
