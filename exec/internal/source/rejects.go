package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
)

// rejects are a step's late rows, which an operator may leave out, and its skipped records.
type rejects struct {
	// positions[i] is the position of late[i]. They ascend.
	positions []vector.Position
	late      []lateRow
	skipped   []placedReject
}

type lateRow struct {
	partition       *partition
	origin          connector.Origin
	row             int
	time, watermark int64
	leftOut         bool
	mover           mover
}

// mover is the row whose time made a watermark. Its partition is nil if silence moved the watermark.
type mover struct {
	partition *partition
	time      int64
	// The row is in origin, if that is not nil, and otherwise at place.
	origin connector.Origin
	row    int
	place  recordPlace
}

// recordPlace is a connector.Record without its text. It is stored in checkpoints.
type recordPlace struct {
	Line   int64 `json:"line,omitempty"`
	Offset int64 `json:"offset,omitempty"`
	// Known is false in a checkpoint of storage format 1.
	Known bool `json:"known,omitempty"`
}

func placeOf(record connector.Record) recordPlace {
	return recordPlace{Line: record.Line, Offset: record.Offset, Known: true}
}

// moverOf finds the row that made the watermark which a partition's next row meets.
func moverOf(p *partition, watermark int64) mover {
	for _, candidate := range [...]*partition{p, p.stream.leader} {
		if flow.Shift(candidate.greatest, -p.stream.delay) != watermark {
			continue
		}
		found := mover{partition: candidate, time: candidate.greatest, place: candidate.mover}
		if candidate.moverRow != noRow {
			candidate.headIsLate = true
			found.origin, found.row = candidate.head.Origin, candidate.moverRow
		}
		return found
	}
	return mover{}
}

// String names the row and its time. It is empty if the row is not known.
func (m mover) String() string {
	place := m.place
	if m.origin != nil {
		place = placeOf(m.origin.Record(m.row))
	}
	if !place.Known {
		return ""
	}
	record := connector.Record{Line: place.Line, Offset: place.Offset}
	return record.Place(m.partition.name) + ", whose time is " + spellTime(m.time)
}

func spellTime(t int64) string { return time.UnixMicro(t).UTC().Format("2006-01-02 15:04:05.000") }

type placedReject struct {
	at vector.Position
	report.Rejected
}

func (r *rejects) addLate(at vector.Position, p *partition, row int, watermark int64) {
	p.headIsLate = true
	r.positions = append(r.positions, at)
	r.late = append(r.late, lateRow{
		partition: p, origin: p.head.Origin, row: row, time: p.head.times.Ints[row], watermark: watermark,
		mover: moverOf(p, watermark),
	})
}

// reject adds a record that takes no position to the step's rejects.
func (m *Merge) reject(rejected report.Rejected) {
	m.current.rejects.skipped = append(m.current.rejects.skipped, placedReject{m.next - 1, rejected})
	m.current.bytes += int64(len(rejected.Text) + len(rejected.Reason))
}

func (m *Merge) leaveOut(at vector.Position) error {
	i, found := slices.BinarySearch(m.current.rejects.positions, at)
	if !found {
		return errors.New("internal error: an operator left out a row that is not late")
	}
	late := &m.current.rejects.late[i]
	late.leftOut = true
	if m.sources.Settings.LateRows == settings.Fail {
		rejected := late.rejected(at)
		return fmt.Errorf("%s: %s; %s ('late-rows' is 'fail')", rejected.Place(rejected.Partition), rejected.Reason,
			report.LateAdvice(late.neededDelay(), late.mover.String()))
	}
	return nil
}

func (l *lateRow) neededDelay() time.Duration {
	const longest = flow.AfterTime / int64(time.Microsecond)
	return time.Duration(min(l.watermark+l.partition.stream.delay-l.time, longest)) * time.Microsecond
}

func (l *lateRow) rejected(at vector.Position) report.Rejected {
	return report.Rejected{
		Table: l.partition.stream.table, Partition: l.partition.name, Record: l.origin.Record(l.row), Late: true,
		Reason: fmt.Sprintf("late: its time %s is below the watermark %s", spellTime(l.time), spellTime(l.watermark)),
		At:     at, Lateness: l.lateness,
	}
}

func (l *lateRow) lateness() string {
	needed := l.neededDelay()
	by := needed - time.Duration(l.partition.stream.delay)*time.Microsecond
	return fmt.Sprintf("its time %s is %s s below the watermark %s; %s", spellTime(l.time),
		humanize.Commaf(by.Seconds()), spellTime(l.watermark), report.LateAdvice(needed, l.mover.String()))
}

// report counts the late rows that were left out and, unless reject is nil, hands it those and the
// skipped records in order of position.
func (r *rejects) report(reject func(report.Rejected) error, wanted func(offered int) int) error {
	var leftOut []int
	for i, late := range r.late {
		if !late.leftOut {
			continue
		}
		counts := &late.partition.stream.counts
		counts.Late++
		if needed := late.neededDelay(); needed > counts.NeededDelay {
			counts.NeededDelay, counts.MovedBy = needed, late.mover.String()
		}
		leftOut = append(leftOut, i)
	}
	if reject == nil {
		return nil
	}
	if wanted != nil && len(leftOut) > 0 {
		leftOut = leftOut[len(leftOut)-wanted(len(leftOut)):]
	}
	all := r.skipped
	for _, i := range leftOut {
		all = append(all, placedReject{r.positions[i], r.late[i].rejected(r.positions[i])})
	}
	slices.SortStableFunc(all, func(a, b placedReject) int { return cmp.Compare(a.at, b.at) })
	for _, rejected := range all {
		if err := reject(rejected.Rejected); err != nil {
			return err
		}
	}
	return nil
}
