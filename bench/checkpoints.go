package main

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const everySecond = "--set=execution.checkpointing.interval=1s"

// checkpoints measures what they cost in time and in bytes, how long resuming takes, and whether a long job levels off.
func (l *lab) checkpoints() error {
	defer l.emptyDB()
	for _, table := range []func() error{l.checkpointTime, l.checkpointBytes, l.twentyIntervals} {
		if err := table(); err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

// emptyDB removes the database, and returns the flag that makes it again.
func (l *lab) emptyDB() string {
	_ = os.RemoveAll(l.path("db")) // if it stays, the next run is seen to take no time
	return "--db=" + l.path("db")
}

func (l *lab) checkpointTime() error {
	printHeader("Query", "No checkpoints"+figures, "One every second", "Time ÷ without")
	for _, file := range [][2]string{{"joins", "interval"}, {"state", "unbounded"}, {"state", "group_by"}} {
		if !l.only.MatchString(file[1]) {
			continue
		}
		q, err := l.query(file[0], file[1], 2*l.scale)
		if err != nil {
			return err
		}
		runs, err := medians(l.repeats,
			func() *exec.Cmd { return l.streamsql(q.job(l)) },
			func() *exec.Cmd { return l.streamsql(q.job(l), l.emptyDB(), everySecond) })
		if err != nil {
			return err
		}
		without, with := runs[0], runs[1]
		printRow(q.name, without.String(), with.String(), ratio(with.wall, without.wall))
	}
	return nil
}

const (
	// gibibyteRows of notes make more than 1 GiB of state in either query of checkpointBytes.
	gibibyteRows = 2_600_000
	// followedJob prints a line when it reaches a row with a negative id.
	followedJob = `CREATE STREAM notes (id BIGINT, note STRING) WITH ('path' = '%s', 'follow' = 'true');
		CREATE TABLE sink (a STRING, b STRING) WITH ('connector' = 'blackhole');
		CREATE TABLE reached (id BIGINT) WITH ('connector' = 'print');
		EXECUTE STATEMENT SET BEGIN INSERT INTO sink %s; INSERT INTO reached SELECT id FROM notes WHERE id < 0; END`
)

// checkpointBytes grows a job's state, and at two sizes resumes it for a few rows and one checkpoint.
func (l *lab) checkpointBytes() error {
	defer os.Remove(l.path("notes.csv"))
	printHeader("Query", "State MiB", "New rows", "Start to their results, s", "Written by the process, MiB")
	for _, query := range [][2]string{
		{"resumed join", "SELECT a.note, b.note FROM notes a JOIN notes b ON a.id = b.id"},
		{"resumed aggregate", "SELECT MIN(note), MAX(note) FROM notes GROUP BY id"},
	} {
		if !l.only.MatchString(query[0]) {
			continue
		}
		db, script := l.emptyDB(), fmt.Sprintf(followedJob, l.path("notes.csv"), query[1])
		if err := os.WriteFile(l.path("notes.csv"), nil, 0o644); err != nil {
			return err
		}
		ids := 0
		for _, size := range []int{scaled(gibibyteRows/10, l.scale), scaled(gibibyteRows, l.scale)} {
			if _, _, err := l.feed(script, db, ids, size); err != nil {
				return err
			}
			ids = size
			for _, rows := range []int{0, 10_000, 100_000} {
				state, err := l.stateBytes(db)
				if err != nil {
					return err
				}
				took, written, err := l.feed(script, db, 0, rows)
				if err != nil {
					return err
				}
				printRow(query[0], mebibytes(state), fmt.Sprint(rows), seconds(took),
					fmt.Sprintf("%.1f", float64(written)/(1<<20)))
			}
		}
	}
	return nil
}

// feed appends the notes of a range of ids, runs the job until it has read them, and stops it with its only checkpoint.
func (l *lab) feed(script, db string, from, to int) (took time.Duration, written int64, err error) {
	if err := l.appendNotes(from, to); err != nil {
		return 0, 0, err
	}
	before := bytesWritten()
	took, _, err = l.untilFirstLine(script, db)
	return took, bytesWritten() - before, err
}

// untilFirstLine runs a job until it prints a line, and stops it with its only checkpoint.
func (l *lab) untilFirstLine(script, db string) (took time.Duration, notices string, err error) {
	var stderr strings.Builder
	command := l.streamsql(script, db, "--set=execution.checkpointing.interval=1h")
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	if err != nil {
		return 0, "", err
	}
	start := time.Now()
	if err := command.Start(); err != nil {
		return 0, "", err
	}
	_, err = bufio.NewReader(stdout).ReadString('\n')
	took = time.Since(start)
	if err := errors.Join(err, command.Process.Signal(syscall.SIGTERM), command.Wait()); err != nil {
		return 0, "", fmt.Errorf("%w\n%s", err, &stderr)
	}
	return took, stderr.String(), nil
}

func (l *lab) appendNotes(from, to int) error {
	return appendTo(l.path("notes.csv"), func(out *bufio.Writer) {
		for n := from; n < to; n++ {
			fmt.Fprintf(out, "%d,%0200d\n", orderID(n), to)
		}
		fmt.Fprintln(out, "-1,end")
	})
}

var writeBytesLine = regexp.MustCompile(`(?m)^write_bytes: (\d+)`)

// bytesWritten returns what this process and its ended children have sent to disk, through mapped files too.
func bytesWritten() (bytes int64) {
	counts, _ := os.ReadFile("/proc/self/io") // without it the figure is seen to be 0
	if match := writeBytesLine.FindSubmatch(counts); match != nil {
		bytes, _ = strconv.ParseInt(string(match[1]), 10, 64)
	}
	return bytes
}

func (l *lab) stateBytes(db string) (int64, error) {
	jobs, err := measure(l.streamsql("SHOW JOBS", db))
	if err != nil {
		return 0, err
	}
	rows, err := csv.NewReader(strings.NewReader(jobs.output)).ReadAll()
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[1][slices.Index(rows[0], "state_bytes")], 10, 64)
}

// twentyIntervals samples a join whose rows stay for a twentieth of the input, and do not fit in memory.
func (l *lab) twentyIntervals() error {
	if !l.only.MatchString("twenty intervals") {
		return nil
	}
	q, err := l.query("state", "long_interval", 2*l.scale)
	if err != nil {
		return err
	}
	interval := max(scaled(orderRows, 2*l.scale)/eventsPerSecond/20, 1)
	q.sql = strings.ReplaceAll(q.sql, "'15' MINUTE", fmt.Sprintf("'%d' SECOND", interval))
	type sample struct{ anonymous, disk int64 }
	var samples []sample
	command := l.streamsql(q.job(l), l.emptyDB(), "--memory=64MiB", "--set=execution.checkpointing.interval=200ms")
	_, err = watch(command, func() {
		var now measurement
		now.pollMemory(command.Process.Pid)
		samples = append(samples, sample{now.anonymous, diskBytes(l.path("db"))})
	})
	if err != nil {
		return err
	}
	printHeader("Twenty intervals at 64 MiB, fifth of the run", "Peak anonymous MiB", "Peak disk MiB")
	for fifth := range 5 {
		var peak sample
		for _, s := range samples[fifth*len(samples)/5 : (fifth+1)*len(samples)/5] {
			peak = sample{max(peak.anonymous, s.anonymous), max(peak.disk, s.disk)}
		}
		printRow(fmt.Sprint(fifth+1), mebibytes(peak.anonymous), mebibytes(peak.disk))
	}
	return nil
}

// diskBytes returns the space that a folder takes, which is less than the length of its sparse files.
func diskBytes(folder string) (bytes int64) {
	listing, _ := exec.Command("du", "--summarize", "--block-size=1", folder).Output() // files come and go
	_, _ = fmt.Sscan(string(listing), &bytes)
	return bytes
}
