package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Progress is how far a job had read each of its tables at a checkpoint, and how it got there. It
// carries that over from one plan to another.
type Progress struct {
	next    vector.Position
	streams map[*schema.Table]savedStream
	// files and digests tell, by name, what the bounded tables held.
	files   map[string]*savedTable
	digests tableDigests
}

// ReadProgress reads the last commit of a job's scope. Streams are those of its plan, as plan.Streams gives them.
func ReadProgress(store *state.DB, scope string, streams []*schema.Table) (*Progress, error) {
	var saved savedMerge
	p := &Progress{streams: map[*schema.Table]savedStream{}, files: map[string]*savedTable{}, digests: tableDigests{}}
	for name, into := range map[string]any{savedMergeName: &saved, savedTablesName: &p.files} {
		encoded, err := store.CommittedValue(scope, name)
		if err == nil && encoded != nil {
			err = json.Unmarshal(encoded, into)
		}
		if err != nil {
			return nil, fmt.Errorf("the checkpoint's source offsets are unreadable: %w", err)
		}
	}
	if len(saved.Streams) != len(streams) {
		return nil, fmt.Errorf("the checkpoint has %d sources and the query has %d", len(saved.Streams), len(streams))
	}
	p.next = saved.Next
	maps.Copy(p.digests, saved.Digests)
	for i, table := range streams {
		saved.Streams[i].completeHistory(table)
		p.streams[table] = saved.Streams[i]
	}
	return p, nil
}

// For returns the progress of another plan, given the table that takes the place of each of this one's.
// Two such tables have the same records and the same event time.
func (p *Progress) For(successors map[*schema.Table]*schema.Table) *Progress {
	carried := &Progress{
		next: p.next, streams: map[*schema.Table]savedStream{}, files: map[string]*savedTable{},
		digests: tableDigests{},
	}
	for old, table := range successors {
		if files := p.files[old.Name]; files != nil {
			carried.files[table.Name] = files
		}
		if digests := p.digests[old.Name]; digests != nil && sameColumns(old, table) {
			carried.digests[table.Name] = maps.Clone(digests)
		}
		stream, isStream := p.streams[old]
		if !isStream {
			continue
		}
		stream.Partitions = maps.Clone(stream.Partitions)
		if table.Watermark != nil {
			stream.shiftWatermarks((old.Watermark.Delay - table.Watermark.Delay).Microseconds())
		}
		carried.streams[table] = stream
	}
	return carried
}

func sameColumns(a, b *schema.Table) bool {
	return slices.EqualFunc(a.Columns, b.Columns, func(a, b schema.Column) bool { return a.Type.Equal(b.Type) })
}

func (s *savedStream) shiftWatermarks(by int64) {
	s.Watermark = flow.Shift(s.Watermark, by)
	for name, partition := range s.Partitions {
		partition.IdleWatermark = flow.Shift(partition.IdleWatermark, by)
		s.Partitions[name] = partition
	}
}

// Watermark returns a stream's watermark, and false if the job has not read that stream.
func (p *Progress) Watermark(table *schema.Table) (int64, bool) {
	stream, known := p.streams[table]
	return stream.Watermark, known
}

// AddUnread adds a stream of which nothing has been read.
func (p *Progress) AddUnread(table *schema.Table) {
	p.streams[table] = savedStream{Watermark: flow.BeforeTime}
}

// Partitions returns how many files or partitions the job has read of a stream.
func (p *Progress) Partitions(table *schema.Table) int { return len(p.streams[table].Partitions) }

var errNoHistory = errors.New("the job read that far back under a release that kept no history of its offsets")

// Records returns how many records of a stream a replay from some time reads.
func (p *Progress) Records(table *schema.Table, from int64) (records int64, err error) {
	for _, partition := range p.streams[table].Partitions {
		start, found := partition.startFor(from)
		if !found {
			return 0, errNoHistory
		}
		records += partition.History.Records - start.Records
	}
	return records, nil
}

// Save puts the progress in a scope, from which a plan with these streams then resumes. It must have each of them.
func (p *Progress) Save(scope *state.Scope, streams []*schema.Table) error {
	saved := savedMerge{Next: p.next, Digests: p.digests}
	for _, table := range streams {
		saved.Streams = append(saved.Streams, p.streams[table])
	}
	for name, value := range map[string]any{savedMergeName: saved, savedTablesName: p.files} {
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		scope.SetValue(name, encoded)
	}
	return nil
}
