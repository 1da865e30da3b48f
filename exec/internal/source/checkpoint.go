package source

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// savedMergeName names the merge's record in its scope. The record is part of the storage format.
const savedMergeName = "sources"

type savedMerge struct {
	Next     vector.Position `json:"next"`
	Finished bool            `json:"finished"`
	Streams  []savedStream   `json:"streams"`
	Digests  tableDigests    `json:"digests,omitempty"`
}

type savedStream struct {
	Watermark   int64                     `json:"watermark"`
	Shown       time.Time                 `json:"shown_watermark"`
	Rows        int64                     `json:"rows"`
	Late        int64                     `json:"late"`
	NeededDelay time.Duration             `json:"needed_delay"`
	MovedBy     string                    `json:"moved_by,omitempty"`
	Jumps       int64                     `json:"jumps,omitempty"`
	Unreadable  int64                     `json:"unreadable"`
	Partitions  map[string]savedPartition `json:"partitions"`
	// Packed takes the place of Partitions in the record of a stream that has many.
	Packed []byte `json:"packed,omitempty"`
}

// hasOffsets is false for a checkpoint that was taken before every partition had been opened.
func (s savedStream) hasOffsets() bool {
	for _, p := range s.Partitions {
		if p.Offset == nil {
			return false
		}
	}
	return len(s.Partitions) > 0
}

type savedPartition struct {
	Offset        []byte      `json:"offset"`
	Greatest      int64       `json:"greatest"`
	IdleWatermark int64       `json:"idle_watermark"`
	Ended         bool        `json:"ended"`
	Mover         recordPlace `json:"mover,omitzero"`
	History       history     `json:"history,omitzero"`
}

func (m *Merge) save() error {
	saved := savedMerge{Next: m.next, Finished: m.finished, Digests: m.sources.digests}
	for _, s := range m.streams {
		stream, err := s.savedCompactly()
		if err != nil {
			return err
		}
		saved.Streams = append(saved.Streams, stream)
	}
	encoded, err := json.Marshal(saved)
	m.scope.SetValue(savedMergeName, encoded)
	return err
}

func (s *stream) saved() savedStream {
	saved := s.savedCounts()
	saved.Partitions = maps.Collect(s.savedPartitions)
	return saved
}

// savedPartitions yields them by name, with those of the last checkpoint that have not been listed again.
func (s *stream) savedPartitions(yield func(string, savedPartition) bool) {
	for name, saved := range s.unclaimed {
		if !yield(name, saved) {
			return
		}
	}
	for _, p := range s.partitions {
		saved := savedPartition{
			Offset: p.resumeOffset(), Greatest: p.greatest, IdleWatermark: p.idleWatermark, Ended: p.ended,
			Mover: p.moverPlace(), History: p.savedHistory(),
		}
		if !yield(p.name, saved) {
			return
		}
	}
}

func (s *stream) savedCounts() savedStream {
	return savedStream{
		Watermark: s.watermark.End(), Shown: s.counts.Watermark,
		Rows: s.counts.Rows, Late: s.counts.Late, Unreadable: s.counts.Unreadable, Jumps: s.counts.Jumps,
		NeededDelay: s.counts.NeededDelay, MovedBy: s.counts.MovedBy,
	}
}

func (m *Merge) restore() error {
	encoded := m.scope.Value(savedMergeName)
	if encoded == nil {
		return nil
	}
	var saved savedMerge
	if err := json.Unmarshal(encoded, &saved); err != nil {
		return fmt.Errorf("the checkpoint's source offsets are unreadable: %w", err)
	}
	if len(saved.Streams) != len(m.streams) {
		return fmt.Errorf("the checkpoint has %d sources and the query has %d", len(saved.Streams), len(m.streams))
	}
	m.next, m.finished = saved.Next, saved.Finished
	maps.Copy(m.sources.digests, saved.Digests)
	for i, s := range m.streams {
		from := saved.Streams[i]
		from.completeHistory(s.table)
		s.watermark.Start, s.unclaimed, s.resumed = from.Watermark, from.Partitions, from.hasOffsets()
		s.counts.Rows, s.counts.Late, s.counts.Unreadable = from.Rows, from.Late, from.Unreadable
		s.counts.NeededDelay, s.counts.Watermark = from.NeededDelay, from.Shown
		s.counts.MovedBy, s.counts.Jumps = from.MovedBy, from.Jumps
		s.publish()
	}
	return nil
}

// claim puts a partition where the checkpoint left it, if it is in the checkpoint.
func (s *stream) claim(p *partition) error {
	saved, ok := s.unclaimed[p.name]
	if !ok {
		return nil
	}
	delete(s.unclaimed, p.name)
	if len(s.unclaimed) == 0 {
		s.unclaimed = nil // an empty map keeps its memory
	}
	p.greatest, p.key, p.idleWatermark = saved.Greatest, saved.Greatest, saved.IdleWatermark
	if s.traits.Volatile {
		return nil // a new pipe, which starts at its own beginning
	}
	p.offset, p.ended, p.mover = saved.Offset, saved.Ended, saved.Mover
	p.history = saved.History
	if p.ended {
		// The end moved the watermark past every time, so rows added after it could not be joined rightly.
		return checkUnchanged(p.shard, p.offset, true)
	}
	return nil
}

// checkAllClaimed refuses to resume finite input that has lost a file that was not read to its end,
// or gained one after the stream had ended.
func (s *stream) checkAllClaimed() error {
	for _, name := range slices.Sorted(maps.Keys(s.unclaimed)) {
		if !s.unclaimed[name].Ended {
			return fmt.Errorf("%s, which the job had not read to its end, is gone; "+
				"put it back, or DROP JOB to start again", name)
		}
	}
	for _, p := range s.partitions {
		if !p.ended && s.watermark.Start == flow.AfterTime {
			return fmt.Errorf("%s was added after the job read %s to its end; remove it, or DROP JOB to start again",
				p.name, s.table.Name)
		}
	}
	return nil
}

// Watermarks returns each stream's after the last step, or nil if every input has ended.
func (m *Merge) Watermarks() map[*schema.Table]int64 {
	if m.finished {
		return nil
	}
	watermarks := map[*schema.Table]int64{}
	for _, s := range m.streams {
		watermarks[s.table] = s.watermark.End()
	}
	return watermarks
}

// SavedWatermarks is Watermarks for the checkpoint in a scope, whose merge had the streams of some tables.
func SavedWatermarks(scope *state.Scope, tables []*schema.Table) (map[*schema.Table]int64, error) {
	var saved savedMerge
	if err := json.Unmarshal(scope.Value(savedMergeName), &saved); err != nil {
		return nil, fmt.Errorf("the checkpoint's source offsets are unreadable: %w", err)
	}
	if len(saved.Streams) != len(tables) {
		return nil, fmt.Errorf("the checkpoint has %d sources and the query has %d", len(saved.Streams), len(tables))
	}
	watermarks := map[*schema.Table]int64{}
	for i, table := range tables {
		watermarks[table] = saved.Streams[i].Watermark
	}
	return watermarks, nil
}
