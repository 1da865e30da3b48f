package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

const smallMemory = "--memory=128MiB"

// spill runs queries whose state is many times a small memory limit, and the same with memory to spare.
func (l *lab) spill() error {
	queries, err := l.queries("state", 2*l.scale)
	if err != nil {
		return err
	}
	printHeader("Query", "In memory"+figures, "At 128 MiB", "Anonymous MiB", "Time ÷ in memory")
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
	flags = append(slices.Clone(flags), smallMemory)
	cramped, err := measure(l.streamsql(q.job(l), flags...))
	if err != nil {
		return err
	}
	printRow(name, roomy.String(), cramped.String(), mebibytes(cramped.anonymous), ratio(cramped.wall, roomy.wall))
	return l.checkWithDuckDB(q, flags...)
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

// checkpoints measures what a checkpoint each second costs, and how long a large state takes to resume.
func (l *lab) checkpoints() error {
	db := l.path("db")
	defer os.RemoveAll(db)
	durable := []string{"--db=" + db, "--set=execution.checkpointing.interval=1s"}
	printHeader("Query", "Without"+figures, "Every second", "Time ÷ without")
	for _, name := range []string{"interval", "unbounded"} {
		q, err := l.query("joins", name, l.scale)
		if err != nil {
			return err
		}
		without, err := l.timeStreamsql(q.job(l))
		if err != nil {
			return err
		}
		with, err := median(l.repeats, func() *exec.Cmd {
			_ = os.RemoveAll(db) // if it stays, the run is seen to take no time
			return l.streamsql(q.job(l), durable...)
		})
		if err != nil {
			return err
		}
		printRow(name, without.String(), with.String(), ratio(with.wall, without.wall))
	}
	return l.resume(db, durable)
}

// resume interrupts a job once it has stored a gibibyte, and runs it again to its end.
func (l *lab) resume(db string, flags []string) error {
	q, err := l.query("state", "unbounded", 2*l.scale)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(db); err != nil {
		return err
	}
	first := l.streamsql(q.job(l), flags...)
	if err := first.Start(); err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- first.Wait() }()
	for diskBytes(db) < int64(l.scale*(1<<30)) {
		select {
		case err := <-ended:
			return errors.Join(errors.New("the job ended before its state was large enough to interrupt"), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
	if err := first.Process.Signal(os.Interrupt); err != nil {
		return err
	}
	<-ended // with the status of an interrupt
	rest, err := measure(l.streamsql(q.job(l), flags...))
	fmt.Printf("\nResuming `unbounded` from a checkpoint of at least %s MiB, and finishing it: %s s\n", mebibytes(int64(l.scale*(1<<30))), seconds(rest.wall))
	return err
}

// diskBytes returns the space that a folder takes, which is less than the length of its sparse files.
func diskBytes(folder string) (bytes int64) {
	listing, _ := exec.Command("du", "--summarize", "--block-size=1", folder).Output() // files come and go
	_, _ = fmt.Sscan(string(listing), &bytes)
	return bytes
}
