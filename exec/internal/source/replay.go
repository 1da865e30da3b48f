package source

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
)

// Replay has a merge read the past again, and stop at a checkpoint without ending its input.
//
// Each partition starts at a mark of its own. That does not disturb the order of the rows that are needed,
// since a row's place in the merge depends only on the greatest time in its own partition.
type Replay struct {
	// Progress is where to stop. A stream that it lacks is read from its start, for as long as its rows
	// come before the last of the others', and is then added to it.
	Progress *Progress
	// From has the earliest time that is needed of each stream. None is needed of one that is missing.
	From map[*schema.Table]int64
	// RenewOffsets replaces the offsets of the stored tables, which depend on the columns that are read.
	RenewOffsets bool
}

// ReplayError says that a table's past could not be read again.
type ReplayError struct {
	Table *schema.Table
	Err   error
}

func (e *ReplayError) Error() string { return e.Err.Error() }
func (e *ReplayError) Unwrap() error { return e.Err }

// shortfallPatience is how long a live partition may stay caught up before records that it once had count
// as gone. A followed file is caught up for a moment as its reader moves on to the next rotated copy.
const shortfallPatience = 2 * time.Second

// replaying is a merge's replay under way.
type replaying struct {
	*Replay
	// unfinished counts the partitions that have not come to the checkpoint.
	unfinished int
	over       bool
}

// ReplayTo makes the merge a replay. Call it before Start.
func (m *Merge) ReplayTo(replay *Replay) {
	m.replay = &replaying{Replay: replay}
	m.sources.digests = replay.Progress.digests
}

func (m *Merge) startReplay() error {
	for _, s := range m.streams {
		saved, known := m.replay.Progress.streams[s.table]
		if !known {
			if err := m.startStream(s); err != nil {
				return err
			}
			continue
		}
		if err := m.rewind(s, saved); err != nil {
			return &ReplayError{Table: s.table, Err: err}
		}
	}
	return nil
}

// rewind gives a stream the partitions that it had at the checkpoint. It opens the table only if some
// of their records are needed.
func (m *Merge) rewind(s *stream, saved savedStream) error {
	from, needed := m.replay.From[s.table]
	if !needed {
		from = flow.AfterTime
	}
	records, err := m.replay.Progress.Records(s.table, from)
	if err != nil {
		return err
	}
	var shards []shard
	s.ceiling, s.resumed = saved.Watermark, true
	if records > 0 {
		shards, err = s.open(false)
		if err != nil {
			return err
		}
	}
	unlisted := maps.Clone(saved.Partitions)
	shards = slices.DeleteFunc(shards, func(listed shard) bool {
		_, wasRead := unlisted[listed.name]
		delete(unlisted, listed.name)
		return !wasRead
	})
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		shards = append(shards, shard{name: name})
	}
	for _, shard := range shards {
		if err := m.rewindPartition(s, shard, saved.Partitions[shard.name], from); err != nil {
			return err
		}
	}
	return nil
}

func (m *Merge) rewindPartition(s *stream, shard shard, stop savedPartition, from int64) error {
	start, _ := stop.startFor(from)
	p := s.newPartition(shard)
	p.stop, p.offset, p.greatest, p.key = &stop, start.Offset, start.Greatest, start.Greatest
	p.history = history{Records: start.Records, Marks: []mark{start}}
	switch {
	case stop.History.Records == 0 && !stop.History.Partial:
		p.key = flow.BeforeTime // its greatest time is that of a row that is still to come
	case p.isAtStop():
		p.history.Last, p.history.LastSum = stop.History.Last, stop.History.LastSum
	case shard.open == nil:
		return fmt.Errorf("%s is gone", shard.name)
	case s.traits.Files && shard.file == nil:
		if err := checkUnchanged(shard, stop.Offset, false); err != nil {
			return err
		}
	}
	s.updateLeader(p)
	s.unended++
	p.stopIdling()
	m.due.Push(p)
	m.replay.unfinished++
	return nil
}

// isAtStop reports whether a replay has dealt with all the records that the checkpoint had.
func (p *partition) isAtStop() bool {
	return p.stop != nil && p.history.Records >= p.stop.History.Records
}

// rowsToStop returns how many more rows a replay may take, given a limit.
func (p *partition) rowsToStop(most int) int {
	if p.stop == nil {
		return most
	}
	return int(min(int64(most), p.stop.History.Records-p.history.Records))
}

// arrive leaves a partition that is at its stop as the checkpoint has it.
func (m *Merge) arrive(p *partition) error {
	p.findLast()
	got, want := p.history, p.stop.History
	if got.Records != want.Records || want.Last.Known && (got.Last != want.Last || got.LastSum != want.LastSum) {
		return p.shortfall()
	}
	if s := p.stream; m.replay.RenewOffsets && s.table.Kind != schema.External && p.head != nil {
		p.stop.Offset = p.resumeOffset()
		m.replay.Progress.streams[s.table].Partitions[p.name] = *p.stop
	}
	if p.input != nil {
		p.park()
	}
	p.stopped, p.greatest = true, p.stop.Greatest
	if p.stop.Ended {
		p.ended = true
		p.stream.unended--
	}
	p.stream.raise(p, m.event())
	m.replay.unfinished--
	return nil
}

func (p *partition) shortfall() error {
	return fmt.Errorf("%s no longer has all the records that the job read from it, as after a rotation, a "+
		"compaction or a deletion", p.name)
}

// loadPast is load for a partition that is being replayed, which neither ends nor falls silent.
func (m *Merge) loadPast(p *partition, wait time.Duration) error {
	if p.isAtStop() {
		return m.arrive(p)
	}
	if p.input == nil {
		p.input = p.open(p.offset)
	}
	switch err := m.fetch(p, wait); {
	case err == nil:
		p.caughtUp = time.Time{}
		return m.prepareFirst(p)
	case errors.Is(err, io.EOF):
		return p.shortfall()
	case errors.Is(err, connector.ErrCaughtUp) && p.undecided:
		p.trusted = true // the job has judged this row, with no row after it
		return m.prepareFirst(p)
	case errors.Is(err, connector.ErrCaughtUp) && !p.stream.traits.RateLimited:
		p.caughtUp = time.Now()
		return errPending
	case errors.Is(err, errPending) && !p.caughtUp.IsZero() && time.Since(p.caughtUp) > shortfallPatience:
		return p.shortfall()
	case isQuiet(err):
		return errPending
	default:
		return err
	}
}

// blame names the table of a partition whose replay has failed.
func (p *partition) blame(err error) error {
	if p.stop == nil || p.stream.sources.ctx.Err() != nil {
		return err
	}
	return &ReplayError{Table: p.stream.table, Err: err}
}

// isAtCheckpoint reports whether a replay has taken all that it should. A new live table without event time
// is read until it has caught up, as it would have been at the start.
func (m *Merge) isAtCheckpoint() bool {
	if m.replay == nil || m.replay.unfinished > 0 {
		return false
	}
	if m.due.Len() == 0 {
		return true
	}
	next := m.due.Top()
	return !next.loading || !next.stream.live || next.stream.timed()
}

// finishReplay takes the watermarks to where the checkpoint has them, which silence may have done then.
func (m *Merge) finishReplay() {
	m.replay.over = true
	progress, at := m.replay.Progress, m.event()
	for _, s := range m.streams {
		if saved, known := progress.streams[s.table]; known {
			s.watermark.Raise(at, saved.Watermark)
		} else {
			progress.streams[s.table] = s.saved()
		}
	}
	progress.next = max(progress.next, m.next)
}

// Replayed returns how many records a replay has read.
func (m *Merge) Replayed() (records int64) {
	for _, s := range m.streams {
		records += s.counts.Rows + s.counts.Unreadable + s.counts.Jumps
	}
	return records
}

// guardReplayedFiles is GuardJoinedFiles for a replay: it checks the tables that the job has read, and
// records the others.
func (m *Merge) guardReplayedFiles(tables []*boundedTable) error {
	files := m.replay.Progress.files
	for _, b := range tables {
		if saved := files[b.table.Name]; saved != nil {
			if err := saved.check(b.shards); err != nil {
				return &ReplayError{Table: b.table, Err: err}
			}
			continue
		}
		b.saved = &savedTable{Files: map[string]savedFile{}}
		files[b.table.Name] = b.saved
	}
	return nil
}
