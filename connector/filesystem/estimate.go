package filesystem

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// sampledFiles is how many of a table's files, evenly spread over their names, stand for the table.
const sampledFiles = 8

func (t *table) Estimate(ctx context.Context, layout connector.Layout) connector.Statistics {
	fsys := t.files(ctx, nil)
	files, err := t.list(fsys)
	files = slices.DeleteFunc(files, func(f file) bool { return f.size == 0 })
	if err != nil || len(files) == 0 || t.pipe {
		return connector.Statistics{}
	}
	// The largest is always among them, as it may hold nearly all the rows.
	largest := slices.MaxFunc(files, func(a, b file) int { return cmp.Compare(a.size, b.size) })
	var sampled []file
	for i, f := range files {
		if i*sampledFiles%len(files) < sampledFiles || f.path == largest.path {
			sampled = append(sampled, f)
		}
	}
	share := float64(totalSize(sampled)) / float64(totalSize(files))
	statistics := t.format.estimate(ctx, fsys, sampled, share, storedLayout(layout))
	if stored := statistics.Values; stored != nil {
		statistics.Values = func(field int) connector.Values {
			if at := slices.Index(layout.PartitionBy, field); at >= 0 {
				return connector.Values{Distinct: t.countPartitionValues(layout, files, at)}
			}
			return stored(storedIndexes(layout, []int{field})[0])
		}
	}
	return statistics
}

// countPartitionValues returns the number of different values of one of the partition columns.
func (t *table) countPartitionValues(layout connector.Layout, files []file, column int) float64 {
	by, seen := t.partitioning(layout, time.UTC), map[string]bool{}
	for _, f := range files {
		if values, err := by.valuesOf(f.path); err == nil { // reading the file will say what is wrong
			seen[by.spell(values)[column]] = true
		}
	}
	return float64(len(seen))
}

// describeSample describes a column of so many rows from runs of it that were taken in different places.
//
// Neighbours are often alike, so it counts in how many runs each value is seen, not how often, and applies Chao's
// estimator to that: the more values are in one run and the fewer in two, the more have not been seen. A sorted
// column has nearly every value in one run only, and comes out in proportion to its rows.
func describeSample(runs []*vector.Vector, rows float64) connector.Values {
	type sighting struct{ runs, lastRun int32 }
	sightings, sampled := map[uint64]sighting{}, 0
	var bounds *vector.Vector
	for i, run := range runs {
		sampled, bounds = sampled+run.Len(), widen(bounds, run)
		for _, hash := range vector.Hash(nil, []*vector.Vector{run}, run.Len()) {
			if s := sightings[hash]; s.lastRun != int32(i+1) {
				sightings[hash] = sighting{runs: s.runs + 1, lastRun: int32(i + 1)}
			}
		}
	}
	var seenIn [3]float64
	for _, s := range sightings {
		if int(s.runs) < len(seenIn) {
			seenIn[s.runs]++
		}
	}
	seen, once, twice := float64(len(sightings)), seenIn[1], seenIn[2]
	proportional := seen * max(rows/float64(max(sampled, 1)), 1)
	unseen := once * (once - 1) / (2 * (twice + 1))
	return connector.Values{Distinct: min(seen+unseen, proportional), Bounds: bounds}
}

// widen returns the least and the greatest of some bounds, which may be nil, and of a column of numbers or times.
func widen(bounds, column *vector.Vector) *vector.Vector {
	if column == nil || column.Offsets != nil || column.Fields != nil {
		return bounds
	}
	least, greatest := -1, -1
	for row := range column.Len() {
		if column.IsNull(row) || column.Storage == types.StoreFloat && math.IsNaN(column.Floats[row]) {
			continue
		}
		if least < 0 || vector.Compare(column, row, column, least) < 0 {
			least = row
		}
		if greatest < 0 || vector.Compare(column, row, column, greatest) > 0 {
			greatest = row
		}
	}
	if least < 0 {
		return bounds
	}
	own := column.Take([]int32{int32(least), int32(greatest)})
	if bounds == nil {
		return own
	}
	own.AppendRange(bounds, 0, 2)
	return widen(nil, own)
}

// withinRange limits a count of whole numbers or dates to how many there are between their bounds.
func withinRange(values connector.Values, t types.Type) connector.Values {
	if values.Bounds == nil || !t.IsInteger() && t.Kind != types.KindDate {
		return values
	}
	span := float64(values.Bounds.Ints[1]) - float64(values.Bounds.Ints[0])
	if t.Kind == types.KindDate {
		span /= float64(types.Day)
	}
	values.Distinct = min(values.Distinct, span+1)
	return values
}

// everything asks for all columns. It has no memory to spare, so a very long record ends a sample.
func everything(layout connector.Layout) connector.ReadRequest {
	return connector.ReadRequest{Layout: layout, Wanted: format.Every(len(layout.Fields))}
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

// scattered returns a place in each of so many equal parts of a range. They are unevenly spaced, so as not to fall
// in step with a column that repeats itself. They differ with the seed, and not from run to run, as plans should not.
func scattered(from, to int64, parts, seed int) []int64 {
	places := make([]int64, parts)
	for i := range places {
		_, within := math.Modf(float64(seed+i+1) * math.Phi)
		places[i] = from + int64(float64(to-from)*(float64(i)+within)/float64(parts))
	}
	return places
}
