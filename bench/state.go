package main

import (
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"
)

const smallMemory = "--memory=128MiB"

// spill runs queries whose state is many times a small memory limit, and the same with memory to spare.
func (l *lab) spill() error {
	queries, err := l.queries("state", 2*l.scale)
	if err != nil {
		return err
	}
	printHeader("Query", "State MiB", "In memory"+figures, "At 128 MiB", "Anonymous MiB", "Time ÷ in memory")
	for _, q := range queries {
		if err := l.printSpilled(q, q.name); err != nil {
			return err
		}
		if q.name == "unbounded" {
			if err := l.printSpilled(q, q.name+", batch", batchMode); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lab) printSpilled(q *query, name string, flags ...string) error {
	roomy, err := measure(l.streamsql(q.job(l), flags...))
	if err != nil {
		return err
	}
	plan, err := measure(l.streamsql(q.declarations()+"EXPLAIN ANALYZE "+q.sql, flags...))
	if err != nil {
		return err
	}
	flags = append(slices.Clone(flags), smallMemory)
	cramped, err := measure(l.streamsql(q.job(l), flags...))
	if err != nil {
		return err
	}
	printRow(name, mebibytes(peakState(plan.output)), roomy.String(), cramped.String(), mebibytes(cramped.anonymous),
		ratio(cramped.wall, roomy.wall))
	return l.checkWithDuckDB(q, flags...)
}

var peakLine = regexp.MustCompile(`peak state: ([\d.]+ \w*B)`)

// peakState adds up what the operators of an analyzed plan held.
func peakState(plan string) (total int64) {
	for _, match := range peakLine.FindAllStringSubmatch(plan, -1) {
		bytes, _ := humanize.ParseBytes(match[1]) // the pattern has checked it
		total += int64(bytes)
	}
	return total
}

// rocksDB sets spilled state beside Flink's on RocksDB, on as much data as that can finish in minutes.
func (l *lab) rocksDB() error {
	printHeader("Query", "streamsql at 128 MiB"+figures, "Flink on RocksDB", "Speed ÷ Flink's")
	for _, name := range []string{"unbounded", "long_interval"} {
		q, err := l.query("state", name, l.scale/5)
		if err != nil {
			return err
		}
		ours, err := l.timeStreamsql(q.job(l), smallMemory)
		if err != nil {
			return err
		}
		flink, err := l.timeFlink(q.job(l), flinkRocksDB...)
		if err != nil {
			return err
		}
		printRow(name, ours.String(), flink.String(), ratio(flink.wall, ours.wall))
	}
	return nil
}
