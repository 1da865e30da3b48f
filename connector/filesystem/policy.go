package filesystem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// rollingPolicy says when a folder's part is closed. The zero value closes it at every checkpoint.
type rollingPolicy struct {
	// size is 0 if no rolling option is given.
	size                 int64
	interval, inactivity time.Duration
}

// readRollingPolicy takes Flink's defaults for the other limits once one is given.
func readRollingPolicy(options *connector.Options) rollingPolicy {
	const prefix = "sink.rolling-policy."
	options.Duration(prefix+"check-interval", 0) // the limits are checked at each checkpoint
	policy := rollingPolicy{
		size:       options.Size(prefix+"file-size", 128<<20),
		interval:   options.Duration(prefix+"rollover-interval", 30*time.Minute),
		inactivity: options.Duration(prefix+"inactivity-interval", 30*time.Minute),
	}
	for _, key := range []string{"file-size", "rollover-interval", "inactivity-interval"} {
		if _, given := options.Lookup(prefix + key); given {
			return policy
		}
	}
	return rollingPolicy{}
}

func (p rollingPolicy) isDue(b *bucket, now time.Time) bool {
	return now.Sub(b.Begun) >= p.interval || now.Sub(b.Written) >= p.inactivity
}

// commitPolicy says when a partition is complete, and so gets its success file.
type commitPolicy struct {
	// successFile is empty if none is written.
	successFile string
	// A partition is complete once delay has passed: on the watermark since the time that its values
	// spell if byPartitionTime is set, and otherwise on the clock since its first row.
	byPartitionTime bool
	delay           time.Duration
	// pattern makes that time's text from the values, and layout, unless nil, reads it in zone.
	pattern string
	layout  text.Layout
	zone    *time.Location
}

const timePatternKey = "partition.time-extractor.timestamp-pattern"

func readCommitPolicy(options *connector.Options) commitPolicy {
	const (
		prefix       = "sink.partition-commit."
		nameKey      = prefix + "success-file.name"
		zoneKey      = prefix + "watermark-time-zone"
		formatterKey = "partition.time-extractor.timestamp-formatter"
	)
	options.Choice("partition.time-extractor.kind", "", "default")
	trigger := options.Choice(prefix+"trigger", "process-time", "process-time", "partition-time")
	policy := commitPolicy{
		successFile: options.String(nameKey, "_SUCCESS"), byPartitionTime: trigger == "partition-time",
		delay: options.Duration(prefix+"delay", 0), pattern: options.String(timePatternKey, ""),
	}
	if name := policy.successFile; !vfs.IsHidden(name) || strings.ContainsAny(name, `/\`) ||
		strings.Trim(name, ".") == "" {
		options.Fail(nameKey, "a success file needs a name that starts with _ or a dot, or it would be read as rows")
	}
	if options.Choice(prefix+"policy.kind", "", "success-file") == "" {
		policy.successFile = ""
	}
	var err error
	policy.zone = time.UTC
	if name, given := options.Lookup(zoneKey); given {
		policy.zone, err = text.Zone(name)
		if err != nil {
			options.Fail(zoneKey, "%v", err)
		}
	}
	if formatter, given := options.Lookup(formatterKey); given {
		policy.layout, err = text.NewLayout(formatter, text.DateTimeFormatter)
		if err != nil {
			options.Fail(formatterKey, "%v", err)
		}
	}
	return policy
}

// startOf returns when a partition's delay begins, in microseconds. One that has no time, because a
// value of it is NULL, is complete only when the job ends.
func (p commitPolicy) startOf(by partitioning, values []string, now time.Time) (int64, error) {
	if !p.byPartitionTime || p.successFile == "" || len(values) == 0 {
		return now.UnixMicro(), nil
	}
	// Longer names come first, so that $day does not take the start of $day_part.
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return len(by.columns[b].Name) - len(by.columns[a].Name) })
	var replacements []string
	for _, i := range order {
		replacements = append(replacements, "$"+by.columns[i].Name, values[i])
	}
	spelled := strings.NewReplacer(replacements...).Replace(cmp.Or(p.pattern, "$"+by.columns[0].Name))
	if start, ok := p.parseTime([]byte(spelled)); ok {
		return start, nil
	}
	if slices.Contains(values, by.nullName) {
		return types.MaxTimestamp, nil
	}
	return 0, fmt.Errorf("the partition %s gives the time %s, which cannot be read; set '%s', such as "+
		"'$day $hour:00:00'", by.folderOf(values), text.Excerpt([]byte(spelled)), timePatternKey)
}

func (p commitPolicy) parseTime(spelled []byte) (int64, bool) {
	if p.layout == nil {
		return text.ParseTimestamp(spelled, 6, p.zone)
	}
	parsed, ok := p.layout.Parse(spelled)
	return types.Instant(parsed.WallClock, p.zone), ok && len(parsed.Rest) == 0
}

// isComplete judges a partition before the job's end. A table without partitions is never complete before it.
func (p commitPolicy) isComplete(b *bucket, now time.Time, watermark int64) bool {
	switch end := b.Start + p.delay.Microseconds(); {
	case p.successFile == "" || b.Folder == "":
		return false
	case p.byPartitionTime:
		return watermark > end
	default:
		return now.UnixMicro() >= end
	}
}
