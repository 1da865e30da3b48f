package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/lazy"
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
	// reset is earliest or latest: where to start in a partition for which the group or the list has no
	// usable offset. If it is empty, such a partition is refused.
	reset string
}

func readStart(options *connector.Options, upsert bool) boundary {
	mode := earliest
	// An upsert table is the sum of all its messages, so a group's offsets would leave rows out.
	if _, hasGroup := options.Lookup(propertyPrefix + "group.id"); hasGroup && !upsert {
		mode = groupOffsets
	}
	mode = options.Choice("scan.startup.mode", mode, earliest, latest, groupOffsets, atTimestamp, specificOffsets)
	b := readBoundary(options, "scan.startup.", mode)
	reset := options.Choice(propertyPrefix+"auto.offset.reset", "earliest", "earliest", "latest", "none")
	b.reset = map[string]string{"earliest": earliest, "latest": latest}[reset]
	return b
}

func readEnd(options *connector.Options) *boundary {
	modes := []string{unbounded, latest, groupOffsets, atTimestamp, specificOffsets}
	mode := options.Choice("scan.bounded.mode", unbounded, modes...)
	b := readBoundary(options, "scan.bounded.", mode)
	if mode == unbounded {
		return nil
	}
	return &b
}

var specificOffset = lazy.Regexp(`^partition:\s*(\d{1,9})\s*,\s*offset:\s*(\d{1,18})$`)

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
			match := specificOffset().FindStringSubmatch(item)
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

// survey is the offsets of some partitions at one moment.
type survey struct {
	// first is where each partition begins. It can be read up to readable, and holds records up to written.
	first, readable, written offsets
}

// resolve finds the boundary in each partition. A partition that it does not cover is left out.
func (b boundary) resolve(ctx context.Context, admin *kadm.Client, topics []string, now survey) (offsets, error) {
	switch b.mode {
	case earliest, latest:
		return now.edge(b.mode), nil
	case atTimestamp:
		return listed(admin.ListOffsetsAfterMilli(ctx, b.millis, topics...))
	}
	var committed kadm.OffsetResponses
	if b.mode == groupOffsets {
		var err error
		committed, err = admin.FetchOffsets(ctx, b.group)
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, err
		}
	}
	result := offsets{}
	for id := range now.first {
		if offset, ok := b.specific[id.number]; ok {
			result[id] = offset
		} else if commit, ok := committed.Lookup(id.topic, id.number); ok && commit.At >= 0 {
			result[id] = commit.At
		}
	}
	return result, nil
}

// edge returns the earliest or the latest offsets.
func (s survey) edge(mode string) offsets {
	if mode == earliest {
		return s.first
	}
	return s.readable
}

// startIn returns where to start in a partition, given the resolved boundary. An offset that the
// partition does not hold is reset like a missing one, and the note then says so.
func (b boundary) startIn(id partitionID, resolved offsets, now survey) (offset int64, note string, err error) {
	offset, given := resolved[id]
	chosen := b.mode == groupOffsets || b.mode == specificOffsets
	if given && (!chosen || now.first[id] <= offset && offset <= now.written[id]) {
		return offset, "", nil
	}
	trouble := fmt.Sprintf("%s has no offset to start from", id)
	if given {
		trouble = fmt.Sprintf("%s does not have offset %d, as it now runs from %d to %d",
			id, offset, now.first[id], now.written[id])
	}
	if b.reset == "" {
		return 0, "", fmt.Errorf("%s; set '%sauto.offset.reset' to 'earliest' or 'latest'", trouble, propertyPrefix)
	}
	offset = now.edge(b.reset)[id]
	if given {
		note = fmt.Sprintf("%s; it is read from offset %d", trouble, offset)
	}
	return offset, note, nil
}
