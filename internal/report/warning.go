package report

import (
	"fmt"
	"strconv"
	"time"
)

const (
	day = 24 * time.Hour
	// longestDelay is the longest that is suggested. One past 292 years could not even be declared.
	longestDelay = 100 * 365 * day
)

// LateWarning tells of the source's late rows. Batch mode is suggested if the query's inputs are finite.
func (s Source) LateWarning(finite bool) string {
	advice := delayAdvice("them all", s.NeededDelay)
	switch {
	case finite && s.NeededDelay > longestDelay:
		advice += ", but SET 'execution.runtime-mode' = 'batch' would"
	case finite:
		advice += ", and so would SET 'execution.runtime-mode' = 'batch'"
	}
	return fmt.Sprintf("%s: %s left out; %s%s",
		s.Table.Name, share(s.Late, "late row", s.Rows), advice, moverAdvice(s.NeededDelay, s.MovedBy))
}

// UnreadableWarning tells of the records that were skipped as unreadable.
func (s Source) UnreadableWarning() string {
	return fmt.Sprintf("%s: %s skipped", s.Table.Name, share(s.Unreadable, "unreadable row", s.records()))
}

// JumpWarning tells of the rows that were rejected under 'scan.watermark.max-jump'.
func (s Source) JumpWarning() string {
	return fmt.Sprintf("%s: %s rejected as further ahead than 'scan.watermark.max-jump' allows",
		s.Table.Name, share(s.Jumps, "row", s.records()))
}

func (s Source) records() int64 { return s.Rows + s.Unreadable + s.Jumps }

// LateAdvice says what would have kept one late row. movedBy names the row that moved the watermark, or is empty.
func LateAdvice(needed time.Duration, movedBy string) string {
	return delayAdvice("it", needed) + moverAdvice(needed, movedBy)
}

func delayAdvice(rows string, needed time.Duration) string {
	if needed > longestDelay {
		return "no watermark delay would have kept " + rows
	}
	if needed > 7*day {
		needed = (needed + day - 1).Truncate(day)
	}
	return fmt.Sprintf("a watermark delay of %s would have kept %s", IntervalAtLeast(needed), rows)
}

func moverAdvice(needed time.Duration, movedBy string) string {
	if movedBy == "" {
		return ""
	}
	advice := "; the watermark was moved by " + movedBy
	if needed > day {
		advice += "; if that time is wrong, the table option 'scan.watermark.max-jump' = '1 d' rejects such a row"
	}
	return advice
}

// share spells a count and its part of a whole, as in "2 late rows (1.0% of 200)".
func share(count int64, noun string, whole int64) string {
	percent := "under 0.1"
	if part := 100 * float64(count) / float64(max(whole, count)); part >= 0.1 {
		percent = strconv.FormatFloat(part, 'f', 1, 64)
	}
	return fmt.Sprintf("%d %s (%s%% of %d)", count, Plural(count, noun), percent, whole)
}

// Plural gives a noun in the form that goes with a count.
func Plural(count int64, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// IntervalAtLeast spells a delay as SQL rounded up to a millisecond, in the largest unit that is exact.
func IntervalAtLeast(delay time.Duration) string {
	delay = (delay + time.Millisecond - 1).Truncate(time.Millisecond)
	units := []struct {
		length time.Duration
		name   string
	}{{day, "DAY"}, {time.Hour, "HOUR"}, {time.Minute, "MINUTE"}, {time.Second, "SECOND"}}
	for _, unit := range units {
		if delay%unit.length == 0 {
			return fmt.Sprintf("INTERVAL '%d' %s", delay/unit.length, unit.name)
		}
	}
	return fmt.Sprintf("INTERVAL '%d' MILLISECOND", delay.Milliseconds())
}
