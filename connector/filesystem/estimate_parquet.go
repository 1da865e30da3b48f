package filesystem

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format/parquet"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// So many row groups are asked for their counts of distinct values. If they have none, as many runs of sampledRows
// are read.
const countedGroups, sampledRows = 6, 2048

// parquetSample is some of a table's files, whose footers have been read and which are closed.
type parquetSample struct {
	parquetFormat
	fsys    vfs.FS
	layout  connector.Layout
	paths   []string
	footers []*parquet.Reader
	// rows is the whole table's.
	rows float64
}

func (p parquetFormat) estimate(
	_ context.Context, fsys vfs.FS, files []file, share float64, layout connector.Layout,
) connector.Statistics {
	s := &parquetSample{parquetFormat: p, fsys: fsys, layout: layout}
	for _, f := range files {
		footer, err := openParquet(fsys, f.path)
		if err != nil {
			return connector.Statistics{}
		}
		_ = footer.Close() // it was only read
		s.paths, s.footers = append(s.paths, f.path), append(s.footers, footer)
		s.rows += float64(footer.Rows()) / share
	}
	// Each scan of the table asks.
	fields := make([]func() connector.Values, len(layout.Fields))
	for i, field := range layout.Fields {
		fields[i] = sync.OnceValue(func() connector.Values { return withinRange(s.describe(i), field.Type) })
	}
	values := func(field int) connector.Values { return fields[field]() }
	return connector.Statistics{Rows: s.rows, RowBytes: s.footers[0].RowBytes(), Values: values}
}

// eachFile visits a new reader of one field of each file that can be read.
func (s *parquetSample) eachFile(field int, visit func(*parquet.Reader)) {
	for i, path := range s.paths {
		opened, err := s.fsys.Open(path)
		if err != nil {
			continue
		}
		reader := s.footers[i].Again(opened)
		if reader.Select(s.style, connector.ReadRequest{Layout: s.layout, Wanted: []int{field}}, nil) == nil {
			visit(reader)
		}
		_ = reader.Close() // it was only read
	}
}

func (s *parquetSample) describe(field int) connector.Values {
	perFile := max(countedGroups/len(s.paths), 1)
	var groups []parquet.Group
	s.eachFile(field, func(reader *parquet.Reader) {
		own, _ := reader.Groups(field, perFile) // a damaged file tells nothing
		groups = append(groups, own...)
	})
	values := connector.Values{Distinct: distinctOfGroups(groups, s.rows)}
	if values.Distinct == 0 {
		var runs []*vector.Vector
		s.eachFile(field, func(reader *parquet.Reader) {
			for _, row := range scattered(0, max(reader.Rows()-sampledRows, 0), perFile, len(runs)) {
				if run, err := reader.Sample(row, sampledRows); err == nil {
					runs = append(runs, run.Columns[0])
				}
			}
		})
		values = describeSample(runs, s.rows)
	}
	for _, group := range groups {
		values.Bounds = widen(values.Bounds, group.Bounds)
	}
	return values
}

// distinctOfGroups estimates the values in so many rows from the counts of some row groups, or returns 0. A group
// draws its values from a pool, which it shares with the groups whose ranges overlap its own: all of them if the
// column is in no order, and none if it is sorted.
func distinctOfGroups(groups []parquet.Group, rows float64) float64 {
	var known float64
	for _, group := range groups {
		known += group.Rows
	}
	var estimates []float64
	for i, group := range groups {
		if group.Distinct == 0 || group.Rows <= 0 {
			continue
		}
		sharing := 0.0
		for k, other := range groups {
			if k == i || overlap(group.Bounds, other.Bounds) {
				sharing += other.Rows
			}
		}
		if sharing > known/2 { // the files that were not looked at are likely to share it too
			sharing *= rows / known
		}
		// The pool is at most what its groups would have if they had no value in common.
		pool := poolSize(group.Distinct, group.Rows, group.Distinct*sharing/group.Rows)
		estimates = append(estimates, pool*rows/sharing)
	}
	if len(estimates) == 0 {
		return 0
	}
	slices.Sort(estimates)
	return estimates[len(estimates)/2]
}

// overlap is true of unknown ranges, and false of two that only meet at one end.
func overlap(a, b *vector.Vector) bool {
	if a == nil || b == nil {
		return true
	}
	same := vector.Compare(a, 0, b, 0) == 0 && vector.Compare(a, 1, b, 1) == 0
	return same || vector.Compare(a, 0, b, 1) < 0 && vector.Compare(b, 0, a, 1) < 0
}

// poolSize returns how many equally likely values there are, up to most, if so many draws give so many distinct ones.
func poolSize(distinct, draws, most float64) float64 {
	const halvings = 40
	least := distinct
	for range halvings {
		if middle := math.Sqrt(least * most); -middle*math.Expm1(-draws/middle) < distinct {
			least = middle
		} else {
			most = middle
		}
	}
	return most
}
