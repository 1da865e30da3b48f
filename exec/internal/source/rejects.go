package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
)

// rejects are a step's late rows, which an operator may leave out, and its skipped records.
type rejects struct {
	// positions[i] is the position of late[i]. They ascend.
	positions  []vector.Position
	late       []lateRow
	unreadable []placedReject
}

type lateRow struct {
	partition       *partition
	origin          connector.Origin
	row             int
	time, watermark int64
	leftOut         bool
}

type placedReject struct {
	at vector.Position
	report.Rejected
}

func (r *rejects) addLate(at vector.Position, p *partition, row int, watermark int64) {
	p.headIsLate = true
	r.positions = append(r.positions, at)
	r.late = append(r.late, lateRow{
		partition: p, origin: p.head.Origin, row: row, time: p.head.times.Ints[row], watermark: watermark,
	})
}

func (r *rejects) addUnreadable(at vector.Position, rejected report.Rejected) {
	r.unreadable = append(r.unreadable, placedReject{at, rejected})
}

func (m *Merge) leaveOut(at vector.Position) error {
	i, found := slices.BinarySearch(m.current.rejects.positions, at)
	if !found {
		return errors.New("internal error: an operator left out a row that is not late")
	}
	late := &m.current.rejects.late[i]
	late.leftOut = true
	if m.sources.Settings.LateRows == settings.Fail {
		rejected := late.rejected()
		return fmt.Errorf("%s: %s; a watermark delay of %s on %s would have kept it ('late-rows' is 'fail')",
			rejected.Place(rejected.Partition), rejected.Reason, late.neededDelay(), rejected.Table.Name)
	}
	return nil
}

func (l *lateRow) neededDelay() time.Duration {
	const longest = flow.AfterTime / int64(time.Microsecond)
	return time.Duration(min(l.watermark+l.partition.stream.delay-l.time, longest)) * time.Microsecond
}

func (l *lateRow) rejected() report.Rejected {
	const layout = "2006-01-02 15:04:05.000"
	return report.Rejected{
		Table: l.partition.stream.table, Partition: l.partition.name, Record: l.origin.Record(l.row), Late: true,
		Reason: fmt.Sprintf("late: its time %s is below the watermark %s",
			time.UnixMicro(l.time).UTC().Format(layout), time.UnixMicro(l.watermark).UTC().Format(layout)),
	}
}

// report counts the late rows that were left out and, unless reject is nil, hands it those and the
// skipped records in order of position.
func (r *rejects) report(reject func(report.Rejected) error) error {
	all := r.unreadable
	for i, late := range r.late {
		if !late.leftOut {
			continue
		}
		counts := &late.partition.stream.counts
		counts.Late++
		counts.NeededDelay = max(counts.NeededDelay, late.neededDelay())
		if reject != nil {
			all = append(all, placedReject{r.positions[i], late.rejected()})
		}
	}
	if reject == nil {
		return nil
	}
	slices.SortStableFunc(all, func(a, b placedReject) int { return cmp.Compare(a.at, b.at) })
	for _, rejected := range all {
		if err := reject(rejected.Rejected); err != nil {
			return err
		}
	}
	return nil
}
