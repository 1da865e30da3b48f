package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql"
)

// shares are parts of a query's CPU time that more cores cannot relieve.
type shares struct {
	// stepLoop is the goroutine that drives the query, with the coroutines that it takes turns with.
	stepLoop float64
	// unevenShards is what the busiest shard does more than the next, as when all rows have one key.
	unevenShards float64
	// readers are the goroutines that read files and cut them into pieces.
	readers float64
}

// profileShares runs a script in this process, under the profiler.
func (l *lab) profileShares(script string) (s shares, err error) {
	path := l.path("cpu.profile")
	if err := profile(script, path); err != nil {
		return s, err
	}
	s.stepLoop, err = shareOf(path, `-focus=exec\.\(\*Pipeline\)\.Step$|^iter\.Pull`, "-tagignore=shard=.")
	if err != nil {
		return s, err
	}
	s.readers, err = shareOf(path, `-focus=source\.\(\*readAhead\)\.read$`)
	if err != nil {
		return s, err
	}
	shards := make([]float64, max(runtime.NumCPU(), 2))
	for shard := range shards {
		shards[shard], err = shareOf(path, fmt.Sprintf("-tagfocus=shard=^%d$", shard))
		if err != nil {
			return s, err
		}
	}
	slices.Sort(shards)
	s.unevenShards = shards[len(shards)-1] - shards[len(shards)-2]
	return s, nil
}

func profile(script, path string) error {
	// As in the command, ballast keeps the collector from running after every few batches.
	ballast := make([]byte, 64<<20)
	defer runtime.KeepAlive(ballast)
	db, err := streamsql.Open("", &streamsql.Options{Settings: map[string]string{"memory.limit": "8GiB"}})
	if err != nil {
		return err
	}
	defer db.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	_, err = db.Exec(context.Background(), script)
	return err
}

var accountedFor = regexp.MustCompile(`accounting for \S+, ([\d.]+)% of`)

// shareOf returns the share of a profile's samples that pass some of pprof's filters.
func shareOf(path string, filters ...string) (float64, error) {
	arguments := slices.Concat([]string{"tool", "pprof", "-top", "-nodefraction=0"}, filters, []string{path})
	listing, err := measure(exec.Command("go", arguments...))
	if err != nil {
		return 0, err
	}
	match := accountedFor.FindStringSubmatch(listing.output)
	if match == nil {
		return 0, fmt.Errorf("pprof gives no total: %.200s", listing.output)
	}
	percent, err := strconv.ParseFloat(match[1], 64)
	return percent / 100, err
}
