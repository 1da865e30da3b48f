package run

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/report"
)

// rejectLog writes rejected rows as JSON Lines, for all the queries of a database.
type rejectLog struct {
	mu      sync.Mutex
	out     io.Writer
	pending bytes.Buffer
}

// rejectLine has a file and a line, or else a partition and an offset.
type rejectLine struct {
	Source    string `json:"source"`
	File      string `json:"file,omitempty"`
	Line      int64  `json:"line,omitempty"`
	Partition string `json:"partition,omitempty"`
	Offset    *int64 `json:"offset,omitempty"`
	Reason    string `json:"reason"`
	Text      string `json:"text"`
}

func (l *rejectLog) add(rejected report.Rejected) error {
	const mostPending = 64 << 10
	line := rejectLine{Source: rejected.Table.Name, Reason: rejected.Reason, Text: rejected.Text}
	if rejected.Line > 0 {
		line.File, line.Line = rejected.Partition, rejected.Line
	} else {
		line.Partition, line.Offset = rejected.Partition, &rejected.Offset
	}
	l.mu.Lock()
	encoder := json.NewEncoder(&l.pending)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(line)
	full := l.pending.Len() >= mostPending
	l.mu.Unlock()
	if err == nil && full {
		return l.flush()
	}
	return err
}

func (l *rejectLog) flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending.Len() == 0 {
		return nil
	}
	if _, err := l.pending.WriteTo(l.out); err != nil {
		return fmt.Errorf("writing rejected rows: %w", err)
	}
	return nil
}

func lateWarning(source report.Source, finite bool) string {
	text := fmt.Sprintf("%s: %d late %s (%s of %d) left out; a watermark delay of %s would have kept them all",
		source.Table.Name, source.Late, Plural(source.Late, "row"), percent(source.Late, source.Rows), source.Rows,
		IntervalAtLeast(source.NeededDelay))
	if finite {
		text += ", and so would SET 'execution.runtime-mode' = 'batch'"
	}
	return text
}

func unreadableWarning(source report.Source) string {
	all := source.Rows + source.Unreadable
	return fmt.Sprintf("%s: %d unreadable %s (%s of %d) skipped",
		source.Table.Name, source.Unreadable, Plural(source.Unreadable, "row"),
		percent(source.Unreadable, all), all)
}

// Plural gives a noun the ending that goes with a count.
func Plural(count int64, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

func percent(part, whole int64) string {
	share := 100 * float64(part) / float64(max(whole, part))
	if share < 0.1 {
		return "under 0.1%"
	}
	return strconv.FormatFloat(share, 'f', 1, 64) + "%"
}

// IntervalAtLeast spells a delay as SQL, rounded up to a millisecond, in the largest unit that is exact.
func IntervalAtLeast(delay time.Duration) string {
	const second, minute, hour, day = 1000, 60 * 1000, 60 * 60 * 1000, 24 * 60 * 60 * 1000
	count, unit := delay.Milliseconds(), "MILLISECOND"
	if delay%time.Millisecond != 0 {
		count++
	}
	switch {
	case count%day == 0:
		count, unit = count/day, "DAY"
	case count%hour == 0:
		count, unit = count/hour, "HOUR"
	case count%minute == 0:
		count, unit = count/minute, "MINUTE"
	case count%second == 0:
		count, unit = count/second, "SECOND"
	}
	return fmt.Sprintf("INTERVAL '%d' %s", count, unit)
}
