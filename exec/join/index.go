package join

import (
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// indexLoop looks each probe row up in an index of the build side's stored table, which it never scans.
func (j *boundedJoin) indexLoop(probe rowSource) error {
	scan := j.node.Sides[j.buildSide].(*plan.Scan)
	snapshot := j.env.Snapshot(scan.Table)
	fields := make([]int, len(scan.Ordinals))
	for i, ordinal := range scan.Ordinals {
		fields[i] = ordinal
		if ordinal != schema.RowID {
			fields[i] = scan.Table.FieldIndex(ordinal)
		}
	}
	return probe(func(batch *vector.Batch) error {
		outer, keys := j.marked(j.probeSide, batch), batch.Pick(j.keyPlaces[j.probeSide])
		asking := make([]int32, 0, batch.Len)
		for row := range batch.Len {
			if !j.neverMatches(keys, row) {
				asking = append(asking, int32(row))
			}
		}
		indexKeys := batch.WithColumns(keys[:len(j.node.Lookup.Columns)]).Take(asking)
		pairFound := func(askers []int32, rows *vector.Batch) error {
			spans := make([]span, batch.Len)
			for i, asker := range askers {
				s := &spans[asking[asker]]
				if s.to == 0 {
					s.from = int32(i)
				}
				s.to = int32(i + 1)
			}
			return j.pair(outer, j.marked(j.buildSide, rows), candidates{spans: spans}, j.emit)
		}
		err := snapshot.Lookup(j.node.Lookup.Name, indexKeys.Columns, indexKeys.Len, fields, pairFound)
		if err != nil {
			return err
		}
		return j.finish(outer, j.emit)
	})
}
