package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/streamsql/streamsql"
)

const (
	capturePort = "54329"
	// captureScale is pgbench's, each unit of which is 100,000 accounts.
	captureScale        = 20
	captureTransactions = 100_000
)

var capturedTables = []string{"pgbench_accounts", "pgbench_branches", "pgbench_tellers", "marks"}

// captured is a PostgreSQL with pgbench's tables, and one of marks that show how far a reader has come.
type captured struct {
	*lab
	url string
}

// capture measures postgres-cdc beside PostgreSQL's own tools.
func (l *lab) capture() error {
	// A server that root starts runs as another user, who may not be able to reach the work folder.
	folder, err := os.MkdirTemp("", "capture")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	server := exec.Command("scripts/postgres-server", folder, capturePort, "synchronous_commit=off", "max_wal_size=4GB")
	if err := server.Start(); err != nil {
		return err
	}
	defer stop(server, os.Interrupt)
	c := captured{l, "postgres://postgres:postgres@127.0.0.1:" + capturePort + "/postgres"}
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		_, err = c.psql("CREATE TABLE marks (id serial PRIMARY KEY, sent timestamptz DEFAULT clock_timestamp())")
		if err == nil || time.Since(began) > time.Minute {
			break
		}
	}
	if err == nil {
		_, err = measure(exec.Command("pgbench", "-iq", "-s", fmt.Sprint(max(1, scaled(captureScale, l.scale))), c.url))
	}
	printHeader("Task", "streamsql s", "PostgreSQL's tool s", "Ratio")
	for _, part := range []func() error{c.snapshot, c.catchUp, c.commitToView} {
		if err == nil {
			err = part()
		}
	}
	return err
}

func stop(process *exec.Cmd, signal os.Signal) {
	_ = process.Process.Signal(signal) // it may have ended
	_ = process.Wait()                 // with that signal
}

func (c captured) psql(sql string) (measurement, error) {
	return measure(exec.Command("psql", "-qAtc", sql, c.url))
}

func (captured) declarations() (script string) {
	for _, table := range capturedTables {
		script += fmt.Sprintf(`CREATE TABLE %s WITH ('connector' = 'postgres-cdc', 'hostname' = '127.0.0.1',
			'port' = '%s', 'database-name' = 'postgres', 'username' = 'postgres', 'password' = 'postgres',
			'slot.name' = 'bench', 'table-name' = '%[1]s');`, table, capturePort)
	}
	return script
}

// untilMark runs a job that copies every table to nowhere until it has printed a new mark, and then stops it.
func (c captured) untilMark(flags ...string) (time.Duration, error) {
	mark, err := c.psql("INSERT INTO marks DEFAULT VALUES RETURNING id")
	if err != nil {
		return 0, err
	}
	sinks, inserts := "CREATE TABLE seen (id INT) WITH ('connector' = 'print');", ""
	for _, table := range capturedTables[:3] {
		sinks += fmt.Sprintf("CREATE TABLE no_%s WITH ('connector' = 'blackhole') LIKE %[1]s (EXCLUDING ALL);", table)
		inserts += fmt.Sprintf("INSERT INTO no_%s SELECT * FROM %[1]s;", table)
	}
	job := c.streamsql(c.declarations()+sinks+
		"EXECUTE STATEMENT SET BEGIN "+inserts+"INSERT INTO seen SELECT id FROM marks; END", flags...)
	var faults strings.Builder
	job.Stderr = &faults
	output, err := job.StdoutPipe()
	began := time.Now()
	if err == nil {
		err = job.Start()
	}
	if err != nil {
		return 0, err
	}
	defer stop(job, syscall.SIGTERM)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if lines.Text() == "+I["+mark.output+"]" {
			return time.Since(began), nil
		}
	}
	return 0, errors.New("the job ended: " + faults.String())
}

func (c captured) snapshot() error {
	theirs, err := medians(c.repeats, func() *exec.Cmd {
		return exec.Command("psql", "-o", os.DevNull, "-c", "COPY pgbench_accounts TO STDOUT", c.url)
	})
	ours := make([]time.Duration, c.repeats)
	for i := 0; i < len(ours) && err == nil; i++ {
		ours[i], err = c.untilMark()
	}
	if err != nil {
		return err
	}
	slices.Sort(ours)
	middle := ours[len(ours)/2]
	printRow("snapshot, beside COPY", seconds(middle), seconds(theirs[0].wall), ratio(middle, theirs[0].wall))
	return nil
}

// catchUp times a stopped job's resuming, which includes loading its state.
func (c captured) catchUp() error {
	database := "--db=" + c.path("capture-db")
	if err := os.RemoveAll(c.path("capture-db")); err != nil {
		return err
	}
	if _, err := c.untilMark(database); err != nil {
		return err
	}
	if _, err := c.psql("SELECT pg_create_logical_replication_slot('peer', 'pgoutput')"); err != nil {
		return err
	}
	transactions := fmt.Sprint(scaled(captureTransactions, c.scale) / 2)
	if _, err := measure(exec.Command("pgbench", "-n", "-M", "prepared", "-c", "2", "-t", transactions,
		c.url)); err != nil {
		return err
	}
	end, err := c.psql("CHECKPOINT; SELECT pg_current_wal_lsn()")
	if err != nil {
		return err
	}
	theirs, err := measure(exec.Command("pg_recvlogical", "-d", c.url, "--slot=peer", "--start", "--endpos="+end.output,
		"--fsync-interval=0", "-f", os.DevNull, "-o", "proto_version=1", "-o", "publication_names=streamsql_bench"))
	if err != nil {
		return err
	}
	ours, err := c.untilMark(database)
	printRow("catching up, beside pg_recvlogical", seconds(ours), seconds(theirs.wall), ratio(ours, theirs.wall))
	return err
}

// commitToView measures, while pgbench runs, the time from a mark's insert until a reader of a view has it.
func (c captured) commitToView() error {
	if _, err := c.psql("TRUNCATE marks"); err != nil {
		return err
	}
	db, err := streamsql.Open("", nil)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	_, err = db.Exec(ctx, c.declarations()+`SET 'state.unbounded' = 'allow';
		CREATE MATERIALIZED VIEW latest AS SELECT sent, CAST(NULL AS BIGINT) AS total FROM marks
		UNION ALL SELECT NULL, SUM(abalance) FROM pgbench_accounts`)
	if err != nil {
		return err
	}
	changes, err := db.Watch(ctx, "SELECT sent FROM latest WHERE sent IS NOT NULL")
	if err != nil {
		return err
	}
	defer changes.Close()
	load := exec.Command("pgbench", "-n", "-c", "2", "--rate=1000", "--time=300", c.url)
	marker := exec.Command("pgbench", "-n", "-f", "-", "--rate=100", "--time=300", c.url)
	marker.Stdin = strings.NewReader("INSERT INTO marks DEFAULT VALUES;")
	for _, process := range []*exec.Cmd{load, marker} {
		process.Env = append(os.Environ(), "PGOPTIONS=-c synchronous_commit=on")
		if err := process.Start(); err != nil {
			return err
		}
		defer stop(process, os.Kill)
	}
	var delays []time.Duration
	for len(delays) < 1000 && changes.Next() {
		if sent, ok := changes.Change().Values[0].(time.Time); ok {
			delays = append(delays, time.Since(sent))
		}
	}
	if err := changes.Err(); err != nil {
		return err
	}
	slices.Sort(delays)
	fmt.Printf("\nFrom a commit to a view's reader, under 1,000 transactions a second: half within %d ms, 99%% "+
		"within %d ms.\n",
		delays[len(delays)/2].Milliseconds(), delays[len(delays)*99/100].Milliseconds())
	return nil
}
