//go:build unix

package crash

import (
	"fmt"
	"testing"
	"time"
)

// killPartitionedJob kills a job that writes a folder, until it has finished. No run may leave a row twice.
func (f folder) killPartitionedJob(pathOf func(name string) string, options string) {
	const rows = 40_000
	f.writeInputs(rows, 16)
	declare := func(name string) string {
		return fmt.Sprintf(`CREATE TABLE result (id BIGINT, note STRING, shard BIGINT) PARTITIONED BY (shard)
			WITH ('path' = '%s', 'sink.partition-commit.policy.kind' = 'success-file', %s);`, pathOf(name), options)
	}
	args := func(name string) []string {
		return []string{
			"--db=db-" + name, "--set=execution.checkpointing.interval=10ms", "--set=debug.step-rows=3000",
			"-c", inputs + declare(name) + "INSERT INTO result SELECT id, note, MOD(id, 3) FROM a",
		}
	}
	expectWhole := func(name string) {
		got := f.succeed("--format=csv", "-c", declare(name)+
			"SELECT COUNT(*) AS n, COUNT(DISTINCT id) FILTER (WHERE shard = MOD(id, 3)) AS placed FROM result")
		if want := fmt.Sprintf("n,placed\n%d,%[1]d\n", rows); got != want {
			f.Fatalf("%s has\n%s", name, got)
		}
	}
	began := time.Now()
	f.succeed(args("undisturbed")...)
	took, random, round := time.Since(began), seeded(f.T), 0
	expectWhole("undisturbed")
	for left := kills(f.T); left > 0; {
		name := fmt.Sprint("round", round)
		if f.killAfter(moment(random, took), f.start(args(name)...)) {
			left--
			continue
		}
		expectWhole(name)
		round++
	}
	f.succeed(args(fmt.Sprint("round", round))...)
	expectWhole(fmt.Sprint("round", round))
}

// folderOptions make parts that span checkpoints, and parts that do not.
var folderOptions = map[string]string{
	"csv":     "'format' = 'csv', 'sink.rolling-policy.file-size' = '100KB', 'sink.partition-commit.delay' = '1 h'",
	"parquet": "'format' = 'parquet'",
}

func TestKilledJobsWriteEachPartitionedRowOnce(t *testing.T) {
	newFolder(t).killPartitionedJob(func(name string) string { return name }, folderOptions["csv"])
}

func TestLiveJobCommitsPartitionsAsTheWatermarkPasses(t *testing.T) {
	for _, flag := range []string{"--db=db", "--workers=2"} {
		f := newFolder(t)
		f.add("in.csv", "1,2024-01-01 10:00:00\n2,2024-01-02 10:00:00\n")
		p := f.startLive(flag, "--set=execution.checkpointing.interval=20ms", "-c", `
			CREATE STREAM i (n INT, ts TIMESTAMP(0), WATERMARK FOR ts AS ts)
			WITH ('path' = 'in.csv', 'follow' = 'true');
			CREATE TABLE o (n INT, dt STRING) PARTITIONED BY (dt) WITH ('path' = 'out', 'format' = 'csv',
				'sink.partition-commit.policy.kind' = 'success-file', 'sink.partition-commit.delay' = '1 d',
				'sink.partition-commit.trigger' = 'partition-time');
			INSERT INTO o SELECT n, DATE_FORMAT(ts, 'yyyy-MM-dd') FROM i`)
		p.await("out/dt=2024-01-01/_SUCCESS", "", 1)
		p.stop()
		if f.read("out/dt=2024-01-02/_SUCCESS") != nil {
			t.Fatal("a partition that may get more rows has its success file")
		}
		if got := f.succeed("--format=csv", "-c", "SELECT COUNT(*) AS n FROM 'out'"); got != "n\n2\n" {
			t.Fatalf("got %s", got)
		}
	}
}
