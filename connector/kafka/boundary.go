package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamsql/streamsql/internal/connector"
)

// The values of 'scan.startup.mode' and 'scan.bounded.mode'.
const (
	earliest        = "earliest-offset"
	latest          = "latest-offset"
	groupOffsets    = "group-offsets"
	atTimestamp     = "timestamp"
	specificOffsets = "specific-offsets"
	unbounded       = "unbounded"
)

// boundary says where in each partition reading starts, or ends.
type boundary struct {
	mode     string
	millis   int64
	group    string
	specific map[int32]int64
	// otherwise is earliest or latest, for a partition that the group or the list lacks; empty refuses it.
	otherwise string
}

func readStart(options *connector.Options) boundary {
	mode := earliest
	if _, hasGroup := options.Lookup(propertyPrefix + "group.id"); hasGroup {
		mode = groupOffsets
	}
	mode = options.Choice("scan.startup.mode", mode, earliest, latest, groupOffsets, atTimestamp, specificOffsets)
	b := readBoundary(options, "scan.startup.", mode)
	reset := options.Choice(propertyPrefix+"auto.offset.reset", "earliest", "earliest", "latest", "none")
	b.otherwise = map[string]string{"earliest": earliest, "latest": latest}[reset]
	return b
}

func readEnd(options *connector.Options) *boundary {
	mode := options.Choice("scan.bounded.mode", unbounded, unbounded, latest, groupOffsets, atTimestamp, specificOffsets)
	b := readBoundary(options, "scan.bounded.", mode)
	if b.otherwise = latest; mode == unbounded {
		return nil
	}
	return &b
}

var specificOffset = regexp.MustCompile(`^partition:\s*(\d{1,9})\s*,\s*offset:\s*(\d{1,18})$`)

func readBoundary(options *connector.Options, prefix, mode string) boundary {
	timeKey, listKey := prefix+"timestamp-millis", prefix+"specific-offsets"
	options.Accept(timeKey, listKey)
	b := boundary{mode: mode, specific: map[int32]int64{}}
	switch mode {
	case groupOffsets:
		b.group = options.Required(propertyPrefix + "group.id")
	case atTimestamp:
		options.Required(timeKey)
		b.millis = options.Int(timeKey, 0, 0)
	case specificOffsets:
		for _, item := range splitList(options.Required(listKey), ";") {
			match := specificOffset.FindStringSubmatch(item)
			if match == nil {
				options.Fail(listKey, "'%s' must look like 'partition:0,offset:42;partition:1,offset:300'", listKey)
				break
			}
			partition, _ := strconv.ParseInt(match[1], 10, 32) // the pattern admits only numbers that fit
			b.specific[int32(partition)], _ = strconv.ParseInt(match[2], 10, 64)
		}
	}
	return b
}

// offsets has an offset for each partition of each topic.
type offsets map[partitionID]int64

type partitionID struct {
	topic  string
	number int32
}

func (p partitionID) String() string { return fmt.Sprintf("topic %s, partition %d", p.topic, p.number) }

func listed(list kadm.ListedOffsets, err error) (offsets, error) {
	result := offsets{}
	list.Each(func(o kadm.ListedOffset) { result[partitionID{o.Topic, o.Partition}] = o.Offset })
	return result, errors.Join(err, list.Error())
}

// resolve finds the boundary in each partition, given where they now begin and end. A partition
// that it does not cover is left out.
func (b boundary) resolve(ctx context.Context, admin *kadm.Client, topics []string, first, last offsets) (offsets, error) {
	ends := map[string]offsets{earliest: first, latest: last}
	switch b.mode {
	case earliest, latest:
		return ends[b.mode], nil
	case atTimestamp:
		return listed(admin.ListOffsetsAfterMilli(ctx, b.millis, topics...))
	}
	var committed kadm.OffsetResponses
	if b.mode == groupOffsets {
		var err error
		if committed, err = admin.FetchOffsets(ctx, b.group); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, err
		}
	}
	result := offsets{}
	for id := range first {
		if offset, ok := b.specific[id.number]; ok {
			result[id] = offset
		} else if commit, ok := committed.Lookup(id.topic, id.number); ok && commit.At >= 0 {
			result[id] = commit.At
		} else if b.otherwise != "" {
			result[id] = ends[b.otherwise][id]
		}
	}
	return result, nil
}
