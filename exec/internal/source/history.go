package source

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
)

// history is what a job remembers of a partition's past, in order to read a part of it again. It is
// stored in checkpoints.
//
// Offsets cannot be compared, so a replay finds its end by counting records, and checks the last one.
type history struct {
	// Records counts the rows and the unreadable records that have been dealt with.
	Records int64 `json:"records,omitempty"`
	// Last is the place of the latest of them and, in a followed file, LastSum is a hash of its text.
	Last    recordPlace `json:"last,omitzero"`
	LastSum uint64      `json:"last_sum,omitempty"`
	// Marks are oldest first. The first is where the job began, unless Partial is set.
	Marks []mark `json:"marks,omitempty"`
	// Partial says that the job had read some of the partition before it kept a history.
	Partial bool `json:"partial,omitempty"`
}

// mark is a place from which a partition can be read again.
type mark struct {
	Offset []byte `json:"offset,omitempty"`
	// Greatest is the greatest time before the place, and Records is how many records there are before it.
	Greatest int64 `json:"greatest"`
	Records  int64 `json:"records,omitempty"`
}

const (
	// markSpacing is the most by which a mark is older than the next, as a factor. So a replay reads at
	// most half as much again as it needs, and a history has a hundred marks or so however long it is.
	markSpacing = 1.5
	// thinEvery is how many marks may be added between two thinnings.
	thinEvery = 64
)

// hasMarks reports whether the stream can be read again from a time, and not only from its start. The
// offsets of a stored table depend on the columns that are read.
func (s *stream) hasMarks() bool {
	return s.sources.History && s.timed() && s.appendOnly && s.table.Kind == schema.External
}

// countRows adds to the history the rows that have just been passed.
func (p *partition) countRows(rows int) {
	p.history.Records += int64(rows)
	p.lastIsRow = p.lastIsRow || rows > 0
}

// countUnreadable adds a record that gave no row.
func (p *partition) countUnreadable(record connector.Record) {
	p.history.Records++
	p.setLast(record)
}

func (p *partition) setLast(record connector.Record) {
	p.history.Last, p.lastIsRow = placeOf(record), false
	if p.file != nil {
		p.history.LastSum = xxh3.HashString(record.Text)
	}
}

// findLast brings history.Last up to date. That is slow, so it is done once for a chunk or a checkpoint.
func (p *partition) findLast() {
	if p.lastIsRow && p.stream.sources.History {
		p.setLast(p.head.Origin.Record(p.row - 1))
	}
}

func (p *partition) lastMark() mark { return p.history.Marks[len(p.history.Marks)-1] }

// markHead adds a mark after the rows that have been taken from the head.
func (p *partition) markHead() {
	if p.head == nil || !p.stream.hasMarks() || p.history.Records == p.lastMark().Records {
		return
	}
	// An offset within a file's chunk takes a pass over the text, for which a busy job has no time.
	if !p.stream.traits.Files || p.isQuiet {
		p.markWithinHead()
	}
	p.history.Marks = append(p.history.Marks, mark{p.resumeOffset(), p.greatest, p.history.Records})
	if len(p.history.Marks) >= p.thinnedMarks+thinEvery {
		p.history.Marks = thin(p.history.Marks, p.greatest)
		p.thinnedMarks = len(p.history.Marks)
	}
}

// markWithinHead adds marks among the rows that have been taken from the head, the closer together the
// more recent.
func (p *partition) markWithinHead() {
	// Where jumps are rejected, the times alone do not tell the greatest.
	if p.head == nil || !p.stream.hasMarks() || p.stream.maxJump > 0 {
		return
	}
	var rows []int
	for back := 1; back < p.row; back = max(back+1, int(float64(back)*markSpacing)) {
		rows = append(rows, p.row-back)
	}
	greatest, scanned := p.beforeHead.Greatest, 0
	for _, row := range slices.Backward(rows) {
		greatest, scanned = max(greatest, slices.Max(p.head.times.Ints[scanned:row])), row
		unreadable, _ := slices.BinarySearchFunc(p.head.Unreadable, row, func(u connector.Unreadable, row int) int {
			return u.Before - row
		})
		records := p.beforeHead.Records + int64(row+unreadable)
		if records > p.lastMark().Records {
			p.history.Marks = append(p.history.Marks, mark{p.head.Origin.Offset(row), greatest, records})
		}
	}
}

// savedHistory returns the history for a checkpoint.
func (p *partition) savedHistory() history {
	if !p.stream.sources.History {
		return history{}
	}
	p.findLast()
	p.markWithinHead()
	now := p.greatest
	if p.ended {
		now = max(now, p.stream.leader.greatest)
	}
	p.history.Marks = thin(p.history.Marks, now)
	return p.history
}

// thin drops each mark whose neighbours are close enough in age without it. It keeps the first and the last.
func thin(marks []mark, now int64) []mark {
	age := func(m mark) float64 { return float64(now) - float64(m.Greatest) }
	kept := marks[:1]
	for i := 1; i < len(marks); i++ {
		if i == len(marks)-1 || age(kept[len(kept)-1]) > markSpacing*age(marks[i+1]) {
			kept = append(kept, marks[i])
		}
	}
	return kept
}

// completeHistory gives a history to the partitions of a checkpoint that has none, as in storage format 1.
// The stream's counts give the number of records of a lone file, whose offset has a checksum to show that
// it is unchanged. Any other partition can go back only as far as this checkpoint.
func (s savedStream) completeHistory(table *schema.Table) {
	loneFile := false
	if table.Kind == schema.External && len(s.Partitions) == 1 {
		loneFile = table.Connector.Traits().Files && !table.Connector.Traits().Endless
	}
	for name, p := range s.Partitions {
		switch {
		case p.History.Marks != nil:
			continue
		case loneFile || p.Offset == nil:
			p.History.Marks = []mark{{Greatest: flow.BeforeTime}}
			if p.Offset != nil {
				p.History.Records = s.Rows + s.Unreadable + s.Jumps
			}
		default:
			p.History = history{Marks: []mark{{Offset: p.Offset, Greatest: p.Greatest}}, Partial: true}
		}
		s.Partitions[name] = p
	}
}

// startFor returns the latest place before which no row has a time of from or later.
func (p savedPartition) startFor(from int64) (start mark, found bool) {
	if from == flow.AfterTime || p.Greatest < from {
		return mark{p.Offset, p.Greatest, p.History.Records}, true
	}
	for i, candidate := range slices.Backward(p.History.Marks) {
		if candidate.Greatest < from || i == 0 && !p.History.Partial {
			return candidate, true
		}
	}
	return mark{}, false
}
