package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	duckDBPackage = "duckdb-cli"
	flinkVersion  = "2.3.0"
	flinkFolder   = "flink-" + flinkVersion
)

var flinkModules = []string{
	"clients", "table-api-java-bridge", "table-planner-loader", "table-runtime", "connector-files", "csv", "json",
	"statebackend-rocksdb",
}

// install builds streamsql, and fetches the peers that are not there yet.
func (l *lab) install() error {
	commands := [][]string{{"go", "build", "-o", l.path("streamsql"), "./cmd/streamsql"}}
	if !exists(l.path("duckdb")) {
		commands = append(commands, []string{
			"micromamba", "create", "--yes", "--channel", "conda-forge", "--prefix", l.path("duckdb"), duckDBPackage,
		})
	}
	if l.withFlink {
		fetch := []string{"scripts/maven-jars", l.path(flinkFolder)}
		for _, module := range flinkModules {
			fetch = append(fetch, "org.apache.flink:flink-"+module+":"+flinkVersion)
		}
		commands = append(commands, fetch)
	}
	for _, command := range commands {
		if _, err := measure(exec.Command(command[0], command[1:]...)); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// streamsql returns a command that runs a script. Unless flags say otherwise, it has memory enough not to spill.
func (l *lab) streamsql(script string, flags ...string) *exec.Cmd {
	return exec.Command(l.path("streamsql"),
		slices.Concat([]string{"--memory=8GiB", "--format=csv"}, flags, []string{"-c", script})...)
}

func (l *lab) timeStreamsql(script string, flags ...string) (measurement, error) {
	runs, err := medians(l.repeats, func() *exec.Cmd { return l.streamsql(script, flags...) })
	if err != nil {
		return measurement{}, err
	}
	return runs[0], nil
}

func (l *lab) duckDB(script string) *exec.Cmd {
	return exec.Command(l.path("duckdb", "bin", "duckdb"), "-csv", "-noheader", "-c", script)
}

// flinkSettings are the fastest found: state on the heap, no checkpoints, and records reused.
var flinkSettings = []string{
	fmt.Sprintf("parallelism.default=%d", runtime.NumCPU()), "pipeline.object-reuse=true", "table.local-time-zone=UTC",
	"table.exec.sink.upsert-materialize=NONE",
}

// flinkMiniBatch lets Flink fold the updates of an aggregate, which streamsql is not allowed here.
var flinkMiniBatch = []string{
	"table.exec.mini-batch.enabled=true", "table.exec.mini-batch.allow-latency=2s", "table.exec.mini-batch.size=50000",
}

var flinkRocksDB = []string{"state.backend.type=rocksdb", "taskmanager.memory.managed.size=256m"}

// flink runs a script in one JVM. It prints the last row of each SELECT, and the job time of each INSERT.
func (l *lab) flink(script string, settings ...string) (measurement, error) {
	jars := l.path(flinkFolder, "*") + ":" + l.path(flinkKafkaFolder, "*")
	command := exec.Command("java", slices.Concat(
		[]string{"-Xms8g", "-Xmx12g", "-XX:+UseParallelGC", "--add-opens=java.base/java.util=ALL-UNNAMED", "-cp", jars,
			"bench/RunFlink.java"},
		flinkSettings, settings)...)
	command.Stdin = strings.NewReader(script)
	return measure(command)
}

// timeFlink gives Flink's own job time as the wall time, which leaves out starting the JVM and planning.
func (l *lab) timeFlink(script string, settings ...string) (m measurement, err error) {
	if !l.withFlink {
		return m, nil
	}
	m, err = l.flink(script, settings...)
	if err != nil {
		return m, err
	}
	m.wall, err = time.ParseDuration(m.lastLine())
	return m, err
}
