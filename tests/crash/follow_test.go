//go:build unix

package crash

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

func numberedLines(from, to int, rest string) string {
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&lines, "%d%s\n", n, rest)
	}
	return lines.String()
}

func TestFinishedFilesDoNotHoldBackALiveOne(t *testing.T) {
	for _, timeout := range []string{"0 s", "1 s"} {
		t.Run("idle timeout of "+timeout, func(t *testing.T) {
			f := newFolder(t)
			for day := 1; day <= 30; day++ {
				name, text := fmt.Sprintf("logs/june%02d.csv", day), fmt.Sprintf("%d,2024-06-%02d 12:00:00\n", day, day)
				if day%2 == 0 {
					name, text = name+".gz", f.gzipped(text)
				}
				f.add(name, text)
				must(t, os.Chtimes(f.path(name), time.Time{}, time.Now().Add(-time.Hour)))
			}
			f.add("logs/live.csv", "31,2024-07-01 12:00:00\n")
			p := f.startLive("--memory=64MiB", "--set=table.exec.source.idle-timeout="+timeout, "-c", `
				CREATE STREAM log (n INT, ts TIMESTAMP(0), WATERMARK FOR ts AS ts)
				WITH ('path' = 'logs', 'format' = 'csv', 'follow' = 'true');
				SELECT SUM(n) FROM TABLE(TUMBLE(TABLE log, DESCRIPTOR(ts), INTERVAL '1' DAY))
				GROUP BY window_start, window_end`)
			p.await("stdout", "+I", 30)
			f.add("logs/live.csv", "32,2024-07-02 12:00:00\n")
			p.await("stdout", "+I,31\n", 1)
			p.stop()
		})
	}
}

func TestLookupJoinWaitsForItsFollowedTable(t *testing.T) {
	f := newFolder(t)
	f.add("names.csv", numberedLines(0, 50_000, ",someone"))
	f.add("visits.csv", "49999\n")
	for range 5 {
		p := f.startLive("-c", `
			CREATE STREAM visits (id INT, pt AS PROCTIME()) WITH ('path' = 'visits.csv', 'follow' = 'true');
			CREATE TABLE names (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED)
			WITH ('path' = 'names.csv', 'follow' = 'true');
			SELECT v.id, n.name FROM visits v LEFT JOIN names FOR SYSTEM_TIME AS OF v.pt n ON v.id = n.id`)
		p.await("stdout", "+I", 1)
		p.stop()
		f.expectContent("stdout", []byte("op,id,name\n+I,49999,someone\n"))
	}
}

func TestCopyAndTruncateLosesNoLine(t *testing.T) {
	const rounds, lines = 10, 500
	f := newFolder(t)
	f.add("app.log", "-1\n")
	p := f.startLive("-c", `CREATE STREAM log (n INT) WITH ('path' = 'app.log', 'format' = 'csv', 'follow' = 'true');
		SELECT n FROM log`)
	p.await("stdout", "+I", 1)
	for round := range rounds {
		f.add("app.log", numberedLines(round*lines, round*lines+lines/2, ""))
		time.Sleep(time.Duration(10+round) * time.Millisecond)
		f.add("app.log", numberedLines(round*lines+lines/2, round*lines+lines, ""))
		f.write("app.log."+strconv.Itoa(round+1), f.read("app.log"))
		must(t, os.Truncate(f.path("app.log"), 0))
	}
	f.add("app.log", "5000\n")
	p.await("stdout", "+I,5000\n", 1)
	p.stop()
	got := strings.ReplaceAll(string(f.read("stdout")), "+I,", "")
	if want := "op,n\n" + numberedLines(-1, rounds*lines+1, ""); got != want {
		t.Fatalf("got %d lines, want %d\n%s", strings.Count(got, "\n"), strings.Count(want, "\n"), f.read("stderr"))
	}
}

func TestFollowWaitsForItsFile(t *testing.T) {
	for _, path := range []string{"logs/app.csv", "logs/*.csv", "logs"} {
		f := newFolder(t)
		p := f.startLive("-c", `CREATE STREAM log (n INT) WITH ('path' = '`+path+`', 'format' = 'csv',
			'follow' = 'true'); SELECT n FROM log`)
		p.await("stderr", "waiting for a file to appear", 1)
		f.add("logs/app.csv", "7\n")
		p.await("stdout", "+I,7\n", 1)
		p.stop()
	}
}

// procNumber reads a number from one of Linux's files about a running process.
func (l live) procNumber(file, name string) int {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", l.Process.Pid, file))
	must(l.T, err)
	n, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s+(\d+)`).FindSubmatch(content)[1]))
	must(l.T, err)
	return n
}

func TestResumingReadsOnlyTheEndsOfAFollowedFile(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux counts what a process reads")
	}
	f := newFolder(t)
	f.add("log.csv", numberedLines(0, 80_000, ","+strings.Repeat("x", 200)))
	args := []string{"--db=db", "-c", `
		CREATE STREAM log (n INT, s STRING) WITH ('path' = 'log.csv', 'follow' = 'true');
		CREATE TABLE o (n INT) WITH ('connector' = 'print'); INSERT INTO o SELECT n FROM log WHERE n >= 79999`}
	p := f.startLive(args...)
	p.await("stdout", "+I[79999]", 1)
	p.stop()

	f.add("log.csv", "80000,x\n")
	p = f.startLive(args...)
	p.await("stdout", "+I[80000]", 1)
	if read := p.procNumber("io", "rchar"); read > 2<<20 {
		t.Errorf("resuming read %d bytes", read)
	}
	p.stop()
	f.expectContent("stdout", []byte("+I[80000]\n"))

	for _, at := range []int{0, len(f.read("log.csv")) - 2} {
		content := f.read("log.csv")
		content[at] ^= 1
		f.write("log.csv", content)
		f.expect(1, "log.csv has changed", args...)
		content[at] ^= 1
		f.write("log.csv", content)
	}
}

func TestJoinOfRateLimitedSequencesPrintsAsItGoes(t *testing.T) {
	const slow = ` (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100',
		'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000');`
	p := newFolder(t).startLive("-c", "CREATE TABLE a"+slow+"CREATE TABLE b"+slow+
		"SET 'execution.runtime-mode' = 'streaming'; SELECT a.n FROM a JOIN b ON a.n = b.n")
	p.await("stdout", "+I,3\n", 1)
	p.stop()
}

func TestStreamOverManyFilesKeepsToItsMemory(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells a process's anonymous memory")
	}
	files := fromEnvironment(t, "STREAMSQL_FILES", 1100)
	f, start := newFolder(t), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for n := range files {
		at := start.Add(time.Duration(n) * time.Second).Format(time.DateTime)
		f.add(fmt.Sprintf("many/%06d.csv", n), fmt.Sprintf("%d,%s\n", n, at))
	}
	args := []string{"--db=db", "--memory=64MiB", "--set=execution.checkpointing.interval=2s", "-c", `
		CREATE STREAM s (n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('path' = 'many', 'follow' = 'true');
		CREATE TABLE o (n INT) WITH ('connector' = 'print'); INSERT INTO o SELECT n FROM s`}
	runUntil := func(line string) {
		p, most := f.startLive(args...), 0
		for !strings.Contains(string(f.read("stdout")), line) {
			most = max(most, p.procNumber("status", "RssAnon"))
			time.Sleep(50 * time.Millisecond)
		}
		p.stop()
		t.Logf("the process used up to %d KiB", most)
		if most > 112<<10 {
			t.Fail()
		}
	}
	runUntil(fmt.Sprintf("+I[%d]", files-1))
	f.add(fmt.Sprintf("many/%06d.csv", files-1), "-1,2025-01-01 00:00:00\n")
	runUntil("+I[-1]")
	f.expectContent("stdout", []byte("+I[-1]\n"))
}
